"""Values as colours: scales that read by lightness, their key, and a table of coloured cells."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.ticker import FuncFormatter

from briskit._look import BLUE, RED, ink_on, tint
from briskit.plot._axes import LEAST_SIZE, SMALL, PlainNumbers, as_names, percent_tick, room_for

_NAVY, _BROWN, _BLANK = "#003557", "#6b2a00", "#f7f7f7"
RISING = LinearSegmentedColormap.from_list("rising", [_BLANK, tint(BLUE, 0.5), BLUE, _NAVY])
VISIBLE = LinearSegmentedColormap.from_list("visible", [tint(BLUE, 0.35), BLUE, _NAVY])  # also at its low end
SIGNED = LinearSegmentedColormap.from_list(
    "signed", [_BROWN, RED, tint(RED, 0.5), _BLANK, tint(BLUE, 0.5), BLUE, _NAVY]
)


def color_key(ax: Axes, colored: Any, label: str, ticks: Any = None, in_percent: bool = False) -> Colorbar:
    """It belongs to `ax`, and takes no room from other axes of the figure."""
    key = ax.figure.colorbar(colored, cax=ax.inset_axes((1.03, 0.15, 0.03, 0.7)), ticks=ticks)
    key.formatter = FuncFormatter(percent_tick) if in_percent else PlainNumbers()
    key.set_label(label, fontsize=SMALL)
    key.outline.set_visible(False)  # type: ignore[operator]
    key.ax.tick_params(which="both", length=0, labelsize=SMALL)
    return key


def side_for(n_cells: int) -> float:
    """In inches, of a new figure for a square table."""
    return float(np.clip(3.6 + 0.22 * n_cells, 4, 12))


def draw_cells(
    ax: Axes,
    values: np.ndarray,
    names: tuple[Sequence[Any], Sequence[Any]],
    text_of: Callable[[int, int], str],
    **colors: Any,
) -> Any:
    """Row 0 is at the top, and NaN is left blank. A cell gets its text if there is room in all of them."""
    n_rows, n_columns = values.shape
    height, width = room_for(ax.yaxis, n_rows), room_for(ax.xaxis, n_columns)
    are_large = min(height, width) > LEAST_SIZE * 1.4
    edges = {"edgecolor": ax.get_facecolor(), "linewidth": 0.8} if are_large else {"rasterized": True}
    mesh = ax.pcolormesh(np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5, values, **colors, **edges)
    ax.set(xlim=(-0.5, n_columns - 0.5), ylim=(n_rows - 0.5, -0.5))
    as_names(ax.yaxis, names[0], longest=24)
    as_names(ax.xaxis, names[1], longest=24)
    if are_large:
        texts = {(row, column): text_of(row, column) for row, column in np.argwhere(values == values).tolist()}
        size = min(SMALL + 1, height / 1.4, width / (0.62 * max(map(len, texts.values()), default=1)))
        fills = mesh.to_rgba(values)
        for (row, column), text in texts.items():
            if text and size >= LEAST_SIZE:
                ink = ink_on(to_hex(fills[row, column]))
                ax.text(column, row, text, color=ink, fontsize=size, ha="center", va="center", in_layout=False)
    return mesh
