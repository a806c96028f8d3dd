from dataclasses import replace
from io import StringIO
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from briskit._look import COLORS, ink_on, lend_fonts, literal, literals, shorten, tint

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
SIGHTS = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def least_difference(colors, sight):
    seen = (np.array([to_rgb(color) for color in colors]) ** 2.2 @ np.transpose(sight)).clip(0, 1) ** (1 / 2.2)
    return min(np.linalg.norm(first - second) for first, second in combinations(seen, 2))


@pytest.mark.parametrize("sight", SIGHTS.values(), ids=SIGHTS)
def test_the_colour_blind_see_the_closest_two_colours_further_apart_than_matplotlibs(sight):
    theirs = [f"C{index}" for index in range(len(COLORS))]
    assert least_difference(COLORS, sight) > least_difference(theirs, sight)


def test_tints_and_the_ink_on_them():
    assert [tint("#0072b2", strength) for strength in (0, 0.5, 1)] == ["#ffffff", "#80b8d8", "#0072b2"]
    assert [ink_on(fill) for fill in ("#80b8d8", "#0072b2")] == ["#000000", "#ffffff"]


@pytest.mark.parametrize("name", ["$1^^$", r"a\$b$", "_id", "<b>&", "50% of $"])
def test_a_name_reaches_the_picture_as_it_is(name):
    ax, file = Figure().subplots(), StringIO()
    ax.plot([], label=literal(name))
    ax.legend()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    assert name in [text.lstrip("\N{ZERO WIDTH SPACE}") for text in ElementTree.fromstring(file.getvalue()).itertext()]


def test_long_names_keep_their_ends_and_equal_ones_are_numbered():
    assert shorten("satisfaction_with_the_service_2024", 16) == "satisfacti…_2024"
    assert shorten("一二三四五六七八九十", 10) == "一二三…十"
    assert shorten("two\nlines\x00") == "two lines"
    assert literals(["a", "b", "a ", ""]) == ["a #1", "b", "a #2", "(blank)"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("weight", "letter"), [(400, "\N{HIRAGANA LETTER NO}"), (500, "\N{SCRIPT SMALL G}")])
def test_a_letter_that_the_font_lacks_is_taken_from_another(weight, letter, monkeypatch):
    """Matplotlib's own STIX has these letters. Some common Chinese fonts have no face of weight 400."""
    fonts = [font for font in fontManager.ttflist if font.name in ("DejaVu Sans", "STIXGeneral")]
    fonts = [replace(font, weight=weight) if font.name == "STIXGeneral" else font for font in fonts]
    monkeypatch.setattr(fontManager, "ttflist", fonts)
    ax = Figure().subplots()
    ax.set_title(letter)
    with pytest.warns(UserWarning, match="missing from font"):
        ax.figure.draw_without_rendering()
    lend_fonts(ax)
    ax.figure.draw_without_rendering()
