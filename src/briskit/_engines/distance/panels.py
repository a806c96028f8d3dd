"""Rows laid out for vector lanes: a *panel* holds 32 rows, column by column."""

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import Floats, Int32s, entry, size, tail


def pack(points: np.ndarray, order: np.ndarray | None = None) -> np.ndarray:
    """(panel, column, lane) of C-ordered float64 `points`, in this int32 `order`. The last row fills the last panel."""
    rows = np.arange(len(points), dtype=np.int32) if order is None else order
    n_panels, n_columns = -(-len(rows) // PANEL), points.shape[1]
    panels = on_cache_line(n_panels * n_columns * PANEL, np.float64).reshape(n_panels, n_columns, PANEL)

    def work(part: slice) -> None:
        entry(_transpose)(points, n_columns, rows[part.start * PANEL : part.stop * PANEL], panels[part])

    in_parallel(work, row_ranges(n_panels, n_columns * PANEL), panels.size)
    return panels


def sample_of(rows: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced rows, as a view."""
    return rows[:: -(-len(rows) // most)]


def middle_of(rows: np.ndarray) -> np.ndarray:
    """Each column's median cell."""
    return np.sort(rows, axis=0)[len(rows) // 2].copy()


def on_cache_line(length: int, dtype: type[np.generic]) -> np.ndarray:
    """Like `np.empty`, but no vector straddles two lines."""
    step = np.dtype(dtype).itemsize
    memory = np.empty(length + 64 // step, dtype)
    start = -memory.ctypes.data % 64 // step
    return memory[start : start + length]


@kernel
def _transpose(points: Floats, n_columns: int, rows: Int32s, panels: Floats) -> None:
    for place in range(size(panels) // n_columns):
        point = tail(points, rows[min(place, size(rows) - 1)] * n_columns)
        lane = tail(panels, place // PANEL * PANEL * n_columns + place % PANEL)
        for column in range(n_columns):
            lane[column * PANEL] = point[column]
