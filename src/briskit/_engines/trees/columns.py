"""Preparing a table once for all the trees that will be grown on it."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.ranks import rank_columns
from briskit._engines.trees.state import CATEGORICAL, CONSTANT, WITH_GAPS, Columns
from briskit._reuse import reusable

_VALUES_SORTED_AT_ONCE = 1 << 16


@reusable
def prepare_columns(X: Any, n_levels: NDArray[np.int64], *, ranked: bool, n_threads: int) -> Columns:
    n_rows, n_columns = X.shape
    columns = dense_columns(X) if isinstance(X, np.ndarray) else Columns()
    columns.n_columns, columns.kinds = n_columns, np.zeros(n_columns, np.uint8)
    if not isinstance(X, np.ndarray):
        _prepare_sparse(columns, X)
        return columns

    columns.n_distinct = (n_levels + 1).astype(np.int32)
    if len(categorical := np.flatnonzero(n_levels)):
        codes = np.empty((len(categorical), n_rows), np.int32)
        for column_codes, column in zip(codes, categorical, strict=True):
            column_codes[:] = np.fmin(X[:, column], n_levels[column])
        columns.codes, columns.most_levels = codes, int(n_levels.max()) + 2
        columns.code_starts = (np.cumsum(n_levels > 0) - 1) * n_rows
        columns.kinds[categorical] = CATEGORICAL
    if ranked:
        rank_columns(columns, X, n_threads)
    elif np.isnan(X.min()):
        columns.kinds[np.isnan(X.min(axis=0)) & (n_levels == 0)] = WITH_GAPS
    columns.has_gaps = WITH_GAPS in columns.kinds
    return columns


def some_columns(ranked: Columns, X: NDArray[np.floating], positions: NDArray[np.intp]) -> Columns:
    """`prepare_columns` for `X`, which has the columns at `positions` of a dense table that is already `ranked`."""
    columns, width = dense_columns(X), ranked.rank_width
    columns.n_columns, columns.rank_gap, columns.rank_width = len(positions), ranked.rank_gap, width
    columns.kinds, columns.n_distinct = ranked.kinds[positions], ranked.n_distinct[positions]
    columns.has_gaps, columns.ranks = WITH_GAPS in columns.kinds, np.zeros(X.size * width + 4, np.uint8)
    places = (positions[:, None] * width + np.arange(width)).ravel()
    ranked.ranks[:-4].reshape(len(X), -1).take(places, 1, columns.ranks[:-4].reshape(len(X), -1), "clip")
    if CATEGORICAL in columns.kinds:
        columns.codes, columns.code_starts = ranked.codes, ranked.code_starts[positions]
        columns.most_levels = int(columns.n_distinct[columns.kinds == CATEGORICAL].max()) + 1
    return columns


def dense_columns(X: NDArray[np.floating]) -> Columns:
    """Only what `value_at` needs."""
    X = np.require(X, requirements="A" if X.flags.forc else "C")
    row_stride, column_stride = (X.shape[1], 1) if X.flags.c_contiguous else (1, len(X))
    columns = Columns(row_stride=row_stride, column_stride=column_stride)
    setattr(columns, "singles" if X.dtype == np.float32 else "doubles", X)
    return columns


def by_value(values: NDArray[np.float64], starts: NDArray[np.int64]) -> NDArray[np.int32]:
    """The order that sorts each run of `values`, with gaps last."""
    result = np.empty(len(values), np.int32)
    bounds = np.unique([0, *np.searchsorted(starts, range(0, len(values), _VALUES_SORTED_AT_ONCE)), len(starts) - 1])
    for first, end in pairwise(bounds):
        stored = slice(starts[first], starts[end])
        order = np.argsort(values[stored])
        runs = np.arange(end - first, dtype=np.min_scalar_type(end - first))
        run_of = np.repeat(runs, np.diff(starts[first : end + 1]))
        result[stored] = stored.start + order[np.argsort(run_of[order], kind="stable")]
    return result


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
    columns.by_value = by_value(values, starts)
    columns.kinds[starts[:-1] == starts[1:]] = CONSTANT
    gaps = np.flatnonzero(np.isnan(values))
    columns.kinds[np.searchsorted(starts, gaps, side="right") - 1] = WITH_GAPS
    columns.has_gaps, columns.is_sparse = len(gaps) > 0, True
