"""Lines: a colour and a dash for each that is named, and grey for the rest."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from briskit._look import COLORS, PALE, color_of
from briskit._table.wording import counted
from briskit.plot._axes import N_STYLES, largest

UNJOINED: dict[str, Any] = {"has_markers": True, "linestyle": "none", "markersize": 7}

_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (8, 1.5)), (0, (2, 2)), (0, (4, 1, 1, 1, 1, 1)))
_MARKERS = "o^sDvPX"
_SLICES = 600  # about one for each pixel


class Curve(NamedTuple):
    """`label` is ready to be drawn. Of too many curves, those of most `interest` are named."""

    label: str
    x: np.ndarray
    y: np.ndarray
    interest: float = 0.0


def line_style(index: int) -> Any:
    return {"color": color_of(index), "linestyle": _DASHES[_pattern(index)], "linewidth": 1.8}


def marker_of(index: int) -> str:
    return _MARKERS[_pattern(index)]


def _pattern(index: int) -> int:
    """Each time that the colours repeat, they meet other patterns."""
    return (index + index // N_STYLES) % N_STYLES


def next_style(ax: Axes) -> int:
    """So that a second plot on the same axes does not look like the first."""
    return sum(line.get_color() in COLORS for line in ax.lines)


def named_among(interests: Sequence[float], top: int | None) -> list[int]:
    """All in their order if they can be named; else the most interesting first."""
    n_items = len(interests)
    return list(range(n_items)) if top is None or n_items <= top else largest(interests, top).tolist()


def draw_curves(
    ax: Axes, curves: Sequence[Curve], top: int | None, noun: str, has_markers: bool = False, **options: Any
) -> dict[int, Any]:
    """Returns the line of each named curve, by its position in `curves`."""
    lines = {}
    for style, position in enumerate(named_among([curve.interest for curve in curves], top), next_style(ax)):
        label, x, y, _ = curves[position]
        marker: Any = {"marker": marker_of(style), "markersize": 5} if has_markers or len(x) == 1 else {}
        [lines[position]] = ax.plot(*thinned(x, y), label=label, **line_style(style) | marker | options)
    if rest := [curve for position, curve in enumerate(curves) if position not in lines]:
        draw_context(
            ax, [thinned(curve.x, curve.y, _SLICES // 4) for curve in rest], counted(len(rest), f"other {noun}")
        )
    return lines


def draw_context(ax: Axes, lines: Sequence[tuple[np.ndarray, np.ndarray]], label: str) -> None:
    look: Any = {"color": PALE, "linewidth": 0.6, "alpha": 0.8, "zorder": 1.6, "rasterized": len(lines) > 300}
    ax.add_collection(LineCollection(list(map(np.column_stack, lines)), label=label, **look))
    ax.autoscale_view()


def thinned(x: np.ndarray, y: np.ndarray, n_slices: int = _SLICES) -> tuple[np.ndarray, np.ndarray]:
    """The first, last, lowest and highest point in each thin slice of a rising `x`: no spike is lost.

    This is M4 (Jugel et al., 2014).
    """
    if len(x) <= 4 * n_slices or x[0] > x[-1]:
        return x, y
    starts = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], n_slices))).tolist()
    kept = np.unique(
        [
            (start, start + y[start:end].argmin(), start + y[start:end].argmax(), end - 1)
            for start, end in pairwise([*starts, len(x)])
        ]
    )
    return x[kept], y[kept]
