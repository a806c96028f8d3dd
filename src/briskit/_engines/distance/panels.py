"""Rows laid out for vector lanes: a *panel* holds 32 rows, column by column."""

from typing import Any

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import Float32s, Floats, Int32s, entry, on_cache_line, size, tail

_CELLS_FOR_THREADS = 1 << 20
_NO_DOUBLES, _NO_SINGLES = np.empty(0), np.empty(0, np.float32)


def pack(points: np.ndarray, order: np.ndarray | None = None, panels: np.ndarray | None = None) -> np.ndarray:
    """Float64 (panel, column, lane) of C-ordered `points`, in this int32 `order`. The last row fills the last panel."""
    rows = np.arange(len(points), dtype=np.int32) if order is None else order
    packed = room_for(len(rows), points.shape[1]) if panels is None else panels

    def work(part: slice) -> None:
        entry(transpose)(*by_type(points), points.shape[1], rows[part.start * PANEL : part.stop * PANEL], packed[part])

    in_parallel(work, row_ranges(len(packed), points.shape[1] * PANEL), packed.size)
    return packed


def room_for(n_rows: int, n_columns: int) -> np.ndarray:
    n_panels = -(-n_rows // PANEL)
    return on_cache_line(n_panels * n_columns * PANEL, np.float64).reshape(n_panels, n_columns, PANEL)


def by_type(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As doubles and singles, of which one is empty, so that one kernel reads either without a copy."""
    return (points, _NO_SINGLES) if points.dtype == np.float64 else (_NO_DOUBLES, points)


@inlined
def cell(doubles: Floats, singles: Float32s, at: int) -> float:
    return doubles[at] if size(doubles) else singles[at]


def copy_of(rows: np.ndarray, dtype: Any) -> np.ndarray:
    """In C order. Most of the time goes on touching fresh memory, which threads can share."""
    if rows.size < _CELLS_FOR_THREADS:
        return np.array(rows, dtype, order="C")
    copy = np.empty(rows.shape, dtype)
    in_parallel(lambda part: np.copyto(copy[part], rows[part]), row_ranges(len(rows), rows.shape[1]), rows.size)
    return copy


def sample_of(rows: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced rows, as float64 in C order."""
    return np.ascontiguousarray(rows[:: -(-len(rows) // most)], np.float64)


def middle_of(rows: np.ndarray) -> np.ndarray:
    """Each column's median cell."""
    return np.sort(rows, axis=0)[len(rows) // 2].copy()


@kernel
def transpose(doubles: Floats, singles: Float32s, n_columns: int, rows: Int32s, panels: Floats) -> None:
    for place in range(size(panels) // n_columns):
        start = rows[min(place, size(rows) - 1)] * n_columns
        lane = tail(panels, place // PANEL * PANEL * n_columns + place % PANEL)
        for column in range(n_columns):
            lane[column * PANEL] = cell(doubles, singles, start + column)
