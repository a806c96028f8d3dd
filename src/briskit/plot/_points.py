"""Rows as points: by class, and in a way that stays legible however many there are."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LogNorm
from matplotlib.ticker import StrMethodFormatter

from briskit._look import BLUE, PALE, color_of, literals
from briskit._table.wording import counted
from briskit.plot._axes import LONGEST_IN_LEGEND, legend
from briskit.plot._colors import VISIBLE, color_key
from briskit.plot._columns import Groups, name_of
from briskit.plot._lines import marker_of, named_among

MOST_POINTS = 5000
_LEAST_OF_A_CLASS = 50
_MOST_AS_SHAPES = 2000  # more go into an SVG or PDF as one bitmap


def point_look(n_points: int) -> Any:
    size, alpha = (float(np.interp(np.log10(max(n_points, 1)), (1.5, 3.7), ends)) for ends in ((34, 8), (0.9, 0.5)))
    return {"s": size, "alpha": alpha, "linewidth": 0, "rasterized": n_points > _MOST_AS_SHAPES}


def draw_cloud(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Every row counts: too many for points become hexagons, of which even one with a single row shows."""
    if len(x) <= MOST_POINTS:
        ax.scatter(x, y, color=BLUE, **point_look(len(x)))
        return
    cells = ax.hexbin(x, y, gridsize=(70, 32), mincnt=1, norm=LogNorm(1), cmap=VISIBLE, linewidths=0.1, rasterized=True)
    color_key(ax, cells, "Rows").formatter = StrMethodFormatter("{x:,.0f}")


def styles_of(groups: Groups, top: int | None) -> dict[int, int]:
    """From each of the largest classes to its style."""
    return {code: style for style, code in enumerate(named_among(groups.counts().tolist(), top))}


def draw_classes(ax: Axes, x: np.ndarray, y: np.ndarray, groups: Groups, styles: dict[int, int]) -> str:
    """Returns a remark for the title if some rows were left out."""
    style_of_class = np.array([styles.get(code, len(styles)) for code in range(len(groups.classes))])
    style_of_row = style_of_class[groups.codes]
    rows = _sample(x, y, style_of_row)
    look, sizes = point_look(len(rows)), np.bincount(style_of_row)
    for style, label in enumerate(literals((name_of(groups.classes[code]) for code in styles), LONGEST_IN_LEGEND)):
        own = rows[style_of_row[rows] == style]
        order = 2 - len(own) / (2 * len(rows))  # a rare class lies on top
        ax.scatter(x[own], y[own], color=color_of(style), marker=marker_of(style), label=label, zorder=order, **look)
    if len(sizes) > len(styles):
        own, label = rows[style_of_row[rows] == len(styles)], counted(len(groups.classes) - len(styles), "other class")
        ax.scatter(x[own], y[own], color=PALE, label=label, zorder=1.2, **look)
    return sample_remark(len(rows), len(x))


def sample_remark(n_drawn: int, n_rows: int) -> str:
    return f"{n_drawn:,} of {n_rows:,} rows drawn" if n_drawn < n_rows else ""


def _sample(x: np.ndarray, y: np.ndarray, styles: np.ndarray) -> np.ndarray:
    """Rare classes stay in it, and so do the outermost points, so that the axes span all rows."""
    if len(x) <= MOST_POINTS:
        return np.arange(len(x))
    chances = np.maximum(MOST_POINTS / len(x), _LEAST_OF_A_CLASS / np.bincount(styles).clip(1))
    is_drawn = np.random.default_rng(0).random(len(x)) < chances[styles]
    is_drawn[[x.argmin(), x.argmax(), y.argmin(), y.argmax()]] = True
    return np.flatnonzero(is_drawn)


def class_legend(ax: Axes, title: str | None = None) -> None:
    legend(ax, "beside", title=title, handlelength=1)
    for handle in ax.get_legend().legend_handles:  # type: ignore[union-attr]
        if isinstance(handle, PathCollection):
            handle.set(alpha=1, sizes=[36])
