"""What all plots have in common: the frame, ticks, legends and notes."""

import re
from collections.abc import Sequence
from math import ceil, floor, log10
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, ScalarFormatter
from scipy.optimize import isotonic_regression

from briskit._look import COLORS, GREY, lend_fonts, literal, literals
from briskit._parameters import NONE, whole
from briskit.inspection._arguments import check

SMALL = 9  # points, as all sizes of text
LEAST_SIZE = 6
LONGEST_IN_LEGEND = 22  # letters
N_STYLES = len(COLORS)
REFERENCE: Any = {"color": GREY, "linewidth": 0.9, "linestyle": (0, (3, 3)), "zorder": 1.8}

_LETTER_WIDTH = 0.6  # over the size of the font


class PlainNumbers(ScalarFormatter):
    """Numbers in full, with thousands marked on an axis that goes beyond what could be a year."""

    def __init__(self) -> None:
        super().__init__(useOffset=False)
        self.set_powerlimits((-6, 10))

    def __call__(self, x: float, pos: int | None = None) -> str:
        whole_part, point, rest = super().__call__(x, pos).partition(".")
        if self.axis is not None and max(map(abs, self.axis.get_view_interval())) >= 10_000:
            whole_part = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole_part)
        return whole_part + point + rest


def percent_tick(share: float, _: Any) -> str:
    return f"{round(100 * share, 10):zg}%"


def _brief_tick(value: float, _: Any) -> str:
    return brief(value)


def ink() -> Any:
    """The colour of text, for marks that must stand out on the user's background."""
    return rcParams["text.color"]


def finish(ax: Axes, title: str, xlabel: str, ylabel: str, grid: Any = "both") -> Axes:
    """Every plot ends here. `grid` is "x", "y", "both" or None."""
    ax.set_title(title, fontsize=11, pad=9)
    ax.spines[:].set_visible(False)
    ax.tick_params(which="both", length=0, pad=4)
    ax.set_axisbelow(True)
    ax.grid(False)
    if grid:
        ax.grid(True, axis=grid, color=GREY, alpha=0.18, linewidth=0.7)
    for axis, label in ((ax.xaxis, xlabel), (ax.yaxis, ylabel)):
        axis.set_label_text(label, fontsize=10)
        if type(axis.get_major_formatter()) is ScalarFormatter:
            as_numbers(axis)
    lend_fonts(ax)
    return ax


def as_numbers(axis: Axis, are_whole: bool = False) -> None:
    """A horizontal axis gets as many ticks as its labels leave room for."""
    n_letters = len(f"{max(map(abs, axis.get_view_interval())):,.0f}") + 3
    room = 3 * SMALL if axis is axis.axes.yaxis else max(n_letters, 7) * SMALL * _LETTER_WIDTH
    n_bins = int(np.clip(_length(axis) // room, 2, 7))
    axis.set_major_locator(MaxNLocator(n_bins, steps=[1, 2, 5, 10], integer=are_whole, min_n_ticks=3 - 2 * are_whole))
    axis.set_major_formatter(PlainNumbers())
    axis.set_tick_params(labelsize=SMALL)


def as_counts(axis: Axis, counts: np.ndarray) -> None:
    """A short run of them gets a tick each."""
    as_numbers(axis, are_whole=True)
    if np.ptp(counts) < 15:
        axis.set_ticks(counts)


def as_percentages(axis: Axis) -> None:
    as_numbers(axis)
    axis.set_major_formatter(FuncFormatter(percent_tick))


def as_dates(axis: Axis) -> None:
    axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
    axis.set_major_formatter(ConciseDateFormatter(locator))
    axis.set_tick_params(labelsize=SMALL)


def as_logarithms(axis: Axis, values: np.ndarray) -> None:
    (axis.axes.set_yscale if axis is axis.axes.yaxis else axis.axes.set_xscale)("log")
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if values.max() < 150 * values.min() else (1,)))
    axis.set_major_formatter(FuncFormatter(_brief_tick))
    axis.set_minor_formatter(NullFormatter())
    axis.set_tick_params(labelsize=SMALL)


def as_names(
    axis: Axis, names: Sequence[Any], positions: Any = None, longest: int = 32, are_distinct: bool = True
) -> None:
    """Labels shrink and turn to fit. Where even that is not enough, only every so many are written."""
    places = np.arange(len(names)) if positions is None else np.asarray(positions)
    room = _length(axis) / len(names)
    size, step = float(np.clip(room / 1.15, LEAST_SIZE, SMALL)), ceil(0.9 * LEAST_SIZE / room)
    is_upright = axis is axis.axes.yaxis
    across = _length(axis.axes.xaxis if is_upright else axis.axes.yaxis)
    longest = int(np.clip(0.7 * across / (size * _LETTER_WIDTH), 12, longest))
    texts = (literals(names, longest) if are_distinct else [literal(name, longest) for name in names])[::step]
    turn: dict[str, Any] = {}
    if not is_upright and (max(map(len, texts)) + 0.5) * size * _LETTER_WIDTH > room * step:
        turn = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if room > 1.6 * size else {"rotation": 90}
    axis.set_ticks(places[::step], texts, **turn)
    axis.set_tick_params(labelsize=size)


def _length(axis: Axis) -> float:
    """In points, less an allowance for the room that a layout will give to labels."""
    box = axis.axes.bbox
    return float(0.85 * (box.height if axis is axis.axes.yaxis else box.width) * 72 / axis.axes.figure.dpi)


def room_for(axis: Axis, n_items: int) -> float:
    """About how many points each gets."""
    return _length(axis) / n_items


def height_for(n_rows: int) -> float:
    """In inches, of a new figure with a name on each row."""
    return float(np.clip(1.3 + 0.24 * n_rows, 2.4, 11))


def legend(ax: Axes, where: str = "best", **options: Any) -> None:
    """`where` is one of Matplotlib's places, or "beside" the axes."""
    if ax.get_legend_handles_labels()[0]:
        place: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if where == "beside" else {"loc": where}
        look: Any = {"fontsize": SMALL, "title_fontsize": SMALL, "edgecolor": "none", "alignment": "left"}
        ax.legend(**place, **look, **{"handlelength": 2.8, **options})


def note(ax: Axes, text: str, at: tuple[Any, Any], offset: tuple[float, float] = (0, 0), **options: Any) -> Any:
    """Text that stays legible over whatever is drawn. `offset` is in points."""
    halo = [withStroke(linewidth=2.5, foreground=ax.get_facecolor())]
    look: Any = {"fontsize": SMALL, "va": "center", "path_effects": halo, "zorder": 5, "textcoords": "offset points"}
    return ax.annotate(text, at, offset, **look | options)


def spread(places: np.ndarray, gap: float, low: float, high: float) -> np.ndarray:
    """Places for labels, in the same order, `gap` apart and as near to `places` as they can be."""
    order = np.argsort(places, kind="stable")
    steps = np.arange(len(places)) * min(gap, (high - low) / max(len(places) - 1, 1))
    moved = np.empty(len(places))
    if len(places):
        moved[order] = isotonic_regression(places[order] - steps).x.clip(low, high - steps[-1]) + steps
    return moved


def brief(value: float, among: Any = None, sign: str = "") -> str:
    """To three digits, or to the decimal place of the third digit of the largest `among`."""
    largest = abs(value) if among is None else float(np.nanmax(np.abs(among)))
    if not 1e-4 <= largest < 1e12:
        text = f"{value:{sign}.3g}"
    else:
        text = f"{value:{sign}z,.{max(0, 2 - floor(log10(largest)))}f}"
        text = text.rstrip("0").rstrip(".") if among is None and "." in text else text
    return text.replace("-", "\N{MINUS SIGN}")


def percent(share: float, decimals: int = 0) -> str:
    """Never 0% or 100% unless it is."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.{decimals}%}"


def check_top(owner: str, top: int | None, least: int = 1) -> None:
    check(owner, "top", top, whole(least), NONE)


def largest(sizes: Any, top: int | None) -> np.ndarray:
    """The positions of the `top` largest, largest first. Ties go to the earlier, and NaN comes last."""
    return np.argsort(-np.asarray(sizes, np.float64), kind="stable")[:top]
