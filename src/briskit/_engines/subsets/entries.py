"""Some columns of a CSR matrix. Threads count the entries that stay, and then each moves those of its own rows."""

from typing import Any

import numpy as np

from briskit._engines.columns.entries import row_parts
from briskit._engines.columns.numbers import in_parallel
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.structs import Int32s, Int64s, entry, size


def keep_columns(matrix: Any, positions: np.ndarray) -> Any:
    """`matrix[:, positions]`, for positions that rise."""
    values, columns, starts = map(np.ascontiguousarray, (matrix.data, matrix.indices, matrix.indptr))
    if values.itemsize not in (4, 8) or not columns.dtype == starts.dtype == np.int32:
        return matrix[:, positions]
    renumbered, parts = np.full(matrix.shape[1], -1, np.int32), row_parts(matrix, 0)
    renumbered[positions] = np.arange(len(positions))
    new_starts = np.zeros_like(starts)

    def count(rows: slice) -> None:
        entry(_count)(starts[rows.start : rows.stop + 1], columns, renumbered, new_starts[1:][rows])

    in_parallel(count, parts, len(values))
    np.cumsum(new_starts, out=new_starts)
    new_values, new_columns = np.empty(new_starts[-1], values.dtype), np.empty(new_starts[-1], np.int32)
    move_all, words = (_move_wide, np.int64) if values.itemsize == 8 else (_move_narrow, np.int32)

    def move(rows: slice) -> None:
        old, new = (slice(each[rows.start], each[rows.stop]) for each in (starts, new_starts))
        entry(move_all)(
            values[old].view(words), columns[old], renumbered, new_values[new].view(words), new_columns[new]
        )

    in_parallel(move, parts, len(values))
    return type(matrix)((new_values, new_columns, new_starts), shape=(matrix.shape[0], len(positions)))


@kernel
def _count(starts: Int32s, columns: Int32s, renumbered: Int32s, counts: Int32s) -> None:
    for row in range(size(counts)):
        count = 0
        for at in range(starts[row], starts[row + 1]):
            count += renumbered[columns[at]] >= 0
        counts[row] = count


@inlined
def _move(values: Any, columns: Int32s, renumbered: Int32s, new_values: Any, new_columns: Int32s) -> None:
    """Every entry is written, so that there is no branch. One that does not stay is overwritten by the next."""
    at, place = 0, 0
    while place < size(new_columns):
        column = renumbered[columns[at]]
        new_values[place], new_columns[place] = values[at], column
        at, place = at + 1, place + (column >= 0)


@kernel
def _move_wide(values: Int64s, columns: Int32s, renumbered: Int32s, new_values: Int64s, new_columns: Int32s) -> None:
    _move(values, columns, renumbered, new_values, new_columns)


@kernel
def _move_narrow(values: Int32s, columns: Int32s, renumbered: Int32s, new_values: Int32s, new_columns: Int32s) -> None:
    _move(values, columns, renumbered, new_values, new_columns)
