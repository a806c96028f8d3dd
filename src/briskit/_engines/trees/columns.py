"""Preparing a table once for all the trees that will be grown on it."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.state import CATEGORICAL, WITH_GAPS, Columns
from briskit._runtime import run_tasks

_CELLS_IN_A_TASK = 1 << 16


def prepare_columns(X: Any, n_levels: NDArray[np.int64], *, ranked: bool, n_threads: int) -> Columns:
    n_rows, n_columns = X.shape
    columns = Columns(n_columns=n_columns, kinds=np.zeros(n_columns, np.uint8))
    if not isinstance(X, np.ndarray):
        _prepare_sparse(columns, X)
        return columns

    X = np.require(X, requirements="A" if X.flags.forc else "C")
    setattr(columns, "singles" if X.dtype == np.float32 else "doubles", X)
    columns.row_stride, columns.column_stride = (n_columns, 1) if X.flags.c_contiguous else (1, n_rows)
    columns.n_distinct = (n_levels + 1).astype(np.int32)
    if len(categorical := np.flatnonzero(n_levels)):
        codes = np.empty((len(categorical), n_rows), np.int32)
        for column_codes, column in zip(codes, categorical, strict=True):
            column_codes[:] = np.fmin(X[:, column], n_levels[column])
        columns.codes, columns.most_levels = codes, int(n_levels.max()) + 2
        columns.code_starts = (np.cumsum(n_levels > 0) - 1) * n_rows
    if ranked:
        _rank_columns(columns, X, n_levels, n_threads)
    elif np.isnan(X.min()):
        columns.kinds[np.isnan(X.min(axis=0))] = WITH_GAPS
    columns.kinds[categorical] = CATEGORICAL
    columns.has_gaps = WITH_GAPS in columns.kinds
    return columns


def _prepare_sparse(columns: Columns, X: Any) -> None:
    if X.nnz >= 2**31:
        raise MemoryError("A sparse table may store at most 2**31 - 1 values.")
    values, starts = np.ascontiguousarray(X.data[: X.nnz], np.float64), X.indptr.astype(np.int64)
    columns.doubles, columns.sparse_rows, columns.sparse_starts = (
        values,
        np.ascontiguousarray(X.indices, np.int32),
        starts,
    )
    by_row = type(X)((np.ones(X.nnz, np.int8), X.indices, X.indptr), X.shape).tocsr()
    columns.row_starts, columns.row_columns = (
        by_row.indptr.astype(np.int64),
        by_row.indices.astype(np.int32, copy=False),
    )
    columns.by_value = np.empty(X.nnz, np.int32)
    for first, end in pairwise(np.unique([0, *np.searchsorted(starts, range(0, X.nnz, _CELLS_IN_A_TASK)), X.shape[1]])):
        stored = slice(starts[first], starts[end])
        order = np.argsort(values[stored])
        column_of = np.repeat(
            np.arange(end - first, dtype=np.min_scalar_type(end - first)), np.diff(starts[first : end + 1])
        )
        columns.by_value[stored] = stored.start + order[np.argsort(column_of[order], kind="stable")]
    gaps = np.flatnonzero(np.isnan(values))
    columns.kinds[np.searchsorted(starts, gaps, side="right") - 1] = WITH_GAPS
    columns.has_gaps, columns.is_sparse = len(gaps) > 0, True


def _rank_columns(columns: Columns, X: np.ndarray, n_levels: NDArray[np.int64], n_threads: int) -> None:
    """Rows are stored together, so that a deep node finds all its columns in the same few cache lines."""
    n_rows, n_columns = X.shape
    width = max(2, (max(n_rows, columns.most_levels).bit_length() + 7) // 8)
    gap = min(256**width, 2**31) - 1
    ranks = np.zeros(n_rows * n_columns * width + 4, np.uint8)  # a kernel reads four bytes for each rank
    strides = (n_columns * width, width)
    columns.ranks, columns.rank_gap = ranks, gap
    columns.rank_row_stride, columns.rank_column_stride = strides
    low_halves = np.ndarray(X.shape, "<u2", ranks, 0, strides)
    high_halves = np.ndarray(X.shape, "<u2" if width == 4 else "u1", ranks, 2, strides)
    step, numeric = max(1, _CELLS_IN_A_TASK // n_rows), np.flatnonzero(n_levels == 0)

    def write(chosen: NDArray[np.intp], found: NDArray[np.int32]) -> None:
        low_halves[:, chosen] = found.T
        if width > 2:
            high_halves[:, chosen] = found.T >> 16

    if columns.most_levels:  # a level's rank is its code
        write(np.flatnonzero(n_levels), columns.codes)

    def rank_some(task: int, _: int) -> None:
        chosen = numeric[task * step : (task + 1) * step]
        found, columns.n_distinct[chosen], has_gaps = dense_ranks(X.T[chosen], gap)
        columns.kinds[chosen] = has_gaps * WITH_GAPS
        write(chosen, found)

    run_tasks(rank_some, -(-len(numeric) // step), n_threads)


def dense_ranks(values: np.ndarray, gap: int) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.bool_]]:
    """For each row of `values`: its items' places among its distinct values, their number, and whether any is NaN.

    Sorting integers is several times faster than `argsort`, so each item's index replaces the last bits of its value.
    """
    values = np.ascontiguousarray(values, np.float64)
    n_lines, length = values.shape
    index_mask = (1 << values.size.bit_length()) - 1
    patterns = values.view(np.int64)
    keys = (patterns >> 63).view(np.uint64)
    keys >>= 1
    order = keys.view(np.int64)
    order ^= patterns
    order &= ~index_mask
    order |= np.arange(values.size).reshape(values.shape)
    order.sort()
    order &= index_mask
    ordered = values.take(order)
    for line in np.flatnonzero((ordered[:, 1:] < ordered[:, :-1]).any(axis=1) | np.isnan(ordered[:, 0])):
        mended = np.argsort(ordered[line], kind="stable")  # the lost bits mattered; this is quick on a near order
        order[line], ordered[line] = order[line, mended], ordered[line, mended]

    places = np.zeros(values.shape, np.int32)
    np.cumsum(ordered[:, 1:] > ordered[:, :-1], axis=1, out=places[:, 1:])
    n_distinct, has_gaps = places[:, -1] + 1, np.isnan(ordered[:, -1])
    if has_gaps.any():
        places[np.isnan(ordered)] = gap
    ranks = np.empty(values.size, np.int32)
    ranks[order.ravel()] = places.ravel()
    return ranks.reshape(n_lines, length), n_distinct, has_gaps
