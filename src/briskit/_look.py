"""The one look of every drawing: its colours, and how a user's names become labels.

Matplotlib is imported inside the functions that need it, so the colours cost nothing. Its settings are only read.
"""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours for the colour-blind (2008), less their yellow and black, and with Paul Tol's wine.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#882255")
BLUE, RED = COLORS[:2]
GREY = "#767676"  # notes and reference lines: legible on white and on black
PALE = "#c4c4c4"  # whatever is only context

_LONGEST_NAME = 32


def color_of(index: int) -> str:
    """The colours repeat, so beyond a few classes something else must tell them apart."""
    return COLORS[index % len(COLORS)]


def tint(color: str, strength: float) -> str:
    """From white at 0 to `color` at 1. Both colours are written like #0072b2."""
    return "#" + bytes(round(255 - strength * (255 - part)) for part in bytes.fromhex(color[1:])).hex()


def ink_on(fill: str) -> str:
    """Black or white, whichever has more contrast by the measure of WCAG."""
    red, green, blue = (((part / 255 + 0.055) / 1.055) ** 2.4 for part in bytes.fromhex(fill[1:7]))
    return "#000000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 else "#ffffff"


def shorten(name: Any, longest: int = _LONGEST_NAME) -> str:
    """One line, about as wide as `longest` Latin letters at most. The middle goes, since names differ at their ends."""
    is_unwritable = ("Cc", "Cs", "Cn").__contains__  # SVG cannot hold some of these
    text = "".join(" " if is_unwritable(unicodedata.category(letter)) else letter for letter in str(name))
    text = " ".join(unicodedata.normalize("NFC", text).split())
    width = len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    if width <= longest:
        return text
    kept = (longest - 1) * len(text) // width
    return f"{text[: kept - kept // 3]}…{text[len(text) - kept // 3 :]}"


def literal(name: Any, longest: int = _LONGEST_NAME) -> str:
    """`shorten`, for Matplotlib: it reads a formula between dollar signs, and keeps `_name` out of a legend."""
    text = shorten(name, longest).replace("$", r"\$") or "(blank)"
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def literals(names: Iterable[Any], longest: int = _LONGEST_NAME) -> list[str]:
    """`literal` of each. Those that would read the same are numbered."""
    return numbered(literal(name, longest) for name in names)


def numbered(names: Iterable[str]) -> list[str]:
    texts = list(names)
    counts, seen = Counter(texts), Counter[str]()
    for position, text in enumerate(texts):
        if counts[text] > 1:
            seen[text] += 1
            texts[position] = f"{text} #{seen[text]}"
    return texts


def axes_or_new(ax: Axes | None, width: float = 6.4, height: float = 4.4) -> Axes:
    """Only a new figure, whose size is in inches, goes through pyplot."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def lend_fonts(ax: Axes) -> None:
    """Add installed fonts for the letters that the texts' own lack, as Matplotlib's lacks Chinese.

    Matplotlib falls back only on families that a text lists, and warns of each listed one that is not installed.
    """
    from matplotlib.font_manager import findfont
    from matplotlib.text import Text

    texts = [text for text in ax.findobj(Text) if not text.get_text().isascii()]
    lacking = [_lacking(findfont(text.get_fontproperties()), text.get_text().replace("\n", "")) for text in texts]
    families = _families_with(frozenset().union(*lacking))
    for text in texts:
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))


def _lacking(path: str, letters: Iterable[str]) -> frozenset[str]:
    from matplotlib.font_manager import get_font

    font = get_font(path)
    return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))


@lru_cache
def _families_with(letters: frozenset[str]) -> list[str]:
    """Upright ones without serifs come first. The font Last Resort has only a box for every letter."""
    from matplotlib.font_manager import fontManager

    families = []
    for font in sorted(
        fontManager.ttflist, key=lambda font: (font.style != "normal", "Sans" not in font.name, font.name)
    ):
        if (
            letters
            and "LastResort" not in font.name.replace(" ", "")
            and (left := _lacking(font.fname, letters)) < letters
        ):
            families.append(font.name)
            letters = left
    return families
