"""Spreading what was worked out for each distinct value of a column over the column's rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Int32s, Int64s, entry, size

# What each distinct value becomes, and each row's index among the distinct values.
Lookup = tuple[np.ndarray, np.ndarray]


def spread(lookups: Sequence[Lookup], dtype: Any) -> np.ndarray:
    """A column for each look-up."""
    out = np.empty((len(lookups), len(lookups[0][1])), dtype)

    def work(position: int) -> None:
        table, codes = lookups[position]
        table.astype(dtype, copy=False).take(codes, out=out[position], mode="clip")  # "raise" would go through a copy

    in_parallel(work, range(len(lookups)), out.size)
    return out.T


def spread_by_row(lookups: Sequence[Lookup]) -> np.ndarray:
    """`spread` of int32, laid out row by row."""
    out = np.empty((len(lookups[0][1]), len(lookups)), np.int32)

    def work(rows: slice) -> None:
        for column, (table, codes) in zip(out[rows].T, lookups, strict=True):
            column[:] = table.take(codes[rows], mode="clip")

    in_parallel(work, row_ranges(len(out), 1, 1 << 15), out.size)
    return out


def dense_ones(places: np.ndarray, width: int, dtype: Any) -> np.ndarray:
    """Zeros, with a one in each row at each of that row's `places` that is not negative."""
    out = np.zeros((len(places), width), dtype)

    def work(rows: slice) -> None:
        part = places[rows]
        cells = part + np.arange(len(part))[:, None] * width
        out[rows].reshape(-1)[cells[part >= 0]] = 1

    in_parallel(work, row_ranges(len(places), width), out.size)
    return out


def sparse_ones(places: np.ndarray, dtype: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`dense_ones` as the three arrays of a CSR matrix. Uses up `places`, which is int32 and laid out row by row."""
    n_rows, per_row = places.shape
    indices = places.reshape(-1)
    index_type: Any = np.int32 if places.size < 2**31 else np.int64
    if indices.min() >= 0:
        starts = np.arange(0, places.size + 1, per_row, dtype=index_type)
    else:
        starts = np.zeros(n_rows + 1, np.int64)
        indices = indices[: entry(_close_ranks)(indices, per_row, starts)]
    ones = np.empty(len(indices), dtype)
    in_parallel(lambda part: ones[part].fill(1), row_ranges(len(ones), 1), len(ones))
    return ones, indices, starts.astype(index_type, copy=False)


@kernel
def _close_ranks(places: Int32s, per_row: int, starts: Int64s) -> int:
    count = 0
    for row in range(size(starts) - 1):
        for at in range(row * per_row, (row + 1) * per_row):
            place = places[at]
            places[count] = place
            count += place >= 0
        starts[row + 1] = count
    return count
