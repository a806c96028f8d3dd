"""Work on the stored entries of canonical CSR and CSC matrices."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.columns.numbers import LONG, in_parallel, row_ranges
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, Int32s, Int64s, entry, size

_MOST_PARTS = 8


def row_parts(matrix: Any, n_figures: int = 8) -> list[slice]:
    """Ranges of a CSR matrix's rows to share out, few enough that each can keep `n_figures` for every column."""
    n_rows, n_columns = matrix.shape
    n_parts = min(_MOST_PARTS, 1 + matrix.nnz // max(32 * LONG, 4 * n_figures * n_columns))
    return row_ranges(n_rows, 1, -(-n_rows // n_parts))


def repeats_cells(matrix: Any) -> bool:
    """Whether a CSR matrix, whose rows need not be sorted, stores some cell twice."""
    if matrix.has_canonical_format:
        return False
    starts, columns = matrix.indptr.astype(np.int64), np.ascontiguousarray(matrix.indices, np.int32)

    def look(rows: slice) -> bool:
        return entry(_repeats)(starts[rows.start : rows.stop + 1], columns, np.zeros(matrix.shape[1], np.int32))

    return any(in_parallel(look, row_parts(matrix, 1), matrix.nnz))


def scale_entries(matrix: Any, factors: np.ndarray, *, in_place: bool) -> Any:
    """A CSR or CSC matrix with each column multiplied by its factor."""
    values = matrix.data if in_place else np.empty_like(matrix.data)
    indices = matrix.indices if in_place else np.empty_like(matrix.indices)
    by_entry = factors.repeat(np.diff(matrix.indptr)) if matrix.format == "csc" else None

    def work(part: slice) -> None:
        indices[part] = matrix.indices[part]
        by = factors.take(indices[part], mode="clip") if by_entry is None else by_entry[part]
        np.multiply(matrix.data[part], by, out=values[part])

    in_parallel(work, row_ranges(len(values), 1, 1 << 16), len(values))
    return matrix if in_place else type(matrix)((values, indices, matrix.indptr.copy()), shape=matrix.shape)


def mask_of_entries(matrix: Any, entries: np.ndarray) -> Any:
    """A CSC matrix that is True where the stored values at the rising places `entries` are."""
    counts = np.empty(len(matrix.indptr), np.int64)
    entry(_count_before)(entries, np.ascontiguousarray(matrix.indptr, np.int64), counts)
    parts = (np.ones(len(entries), bool), matrix.indices[entries], counts.astype(matrix.indptr.dtype))
    return type(matrix)(parts, shape=matrix.shape).tocsc()


def by_columns(matrix: Any) -> Any:
    """`matrix.tocsc()`, on threads: each range of rows writes into a stretch of its own in every column."""
    parts = row_parts(matrix) if matrix.format == "csr" else []
    if len(parts) < 2 or matrix.indices.dtype != np.int32:
        return matrix.tocsc()
    starts, columns = matrix.indptr.astype(np.int64), np.ascontiguousarray(matrix.indices)
    values, n_columns = np.ascontiguousarray(matrix.data, np.float64), matrix.shape[1]

    def count(rows: slice) -> np.ndarray:
        return np.bincount(columns[starts[rows.start] : starts[rows.stop]], minlength=n_columns)

    counts = np.array(in_parallel(count, parts, len(values)))
    column_starts = np.append(0, counts.sum(axis=0).cumsum())
    cursors = column_starts[:-1] + counts.cumsum(axis=0) - counts
    moved, rows = np.empty_like(values), np.empty_like(columns)

    def move(part: int) -> None:
        entry(_move)(parts[part].start, parts[part].stop, starts, columns, values, cursors[part], rows, moved)

    in_parallel(move, range(len(parts)), len(values))
    kind = sparse.csc_array if isinstance(matrix, sparse.sparray) else sparse.csc_matrix
    return kind((moved.astype(matrix.dtype, copy=False), rows, column_starts.astype(np.int32)), shape=matrix.shape)


@kernel
def _count_before(entries: Int64s, starts: Int64s, counts: Int64s) -> None:
    """`entries.searchsorted(starts)`, by merging without branches, since both rise."""
    count, line = 0, 0
    while line < size(starts) and count < size(entries):
        is_before = entries[count] < starts[line]
        counts[line] = count
        count += is_before
        line += not is_before
    for rest in range(line, size(starts)):
        counts[rest] = count


@kernel
def _repeats(starts: Int64s, columns: Int32s, last_rows: Int32s) -> bool:
    repeats = False
    for row in range(1, size(starts)):
        for at in range(starts[row - 1], starts[row]):
            repeats |= last_rows[columns[at]] == row
            last_rows[columns[at]] = row
    return repeats


@kernel
def _move(
    first: int, stop: int, starts: Int64s, columns: Int32s, values: Floats, cursors: Int64s, rows: Int32s, moved: Floats
) -> None:
    for row in range(first, stop):
        for at in range(starts[row], starts[row + 1]):
            place = cursors[columns[at]]
            cursors[columns[at]] = place + 1
            rows[place], moved[place] = row, values[at]
