"""Turning a table into slots, once for all trees."""

from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from briskit._engines.boosting.edges import find_edges, landmarks_of, slot_of
from briskit._engines.boosting.state import CELL_BITS, GROUP, GROUPS_IN_A_PANEL, MOST_SLOTS, SLOT, Bins
from briskit._engines.trees.columns import by_value, dense_columns
from briskit._engines.trees.routing import value_at
from briskit._engines.trees.state import Columns
from briskit._errors import InputError
from briskit._reuse import reusable
from briskit._runtime import run_tasks
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import WIDTH, smaller
from briskit._runtime.structs import Floats, Int64s, Struct, size, tail

MOST_SAMPLED_ROWS = 200_000  # that the edges are chosen from
MOST_SPARSE_COLUMNS = WIDTH << (31 - CELL_BITS)
LEVELS_IN_A_FEATURE = MOST_SLOTS - 2

_PANEL = GROUPS_IN_A_PANEL * WIDTH
_CELLS_IN_A_TASK = 1 << 16
_FEWEST_SORTED, _MOST_SORTED = 1 << 15, 1 << 18  # cells at once; between them, a small share of the table
_ROWS_IN_A_TILE = 256


class Binning(NamedTuple):
    max_bins: int
    min_leaf_rows: int
    min_level_rows: int
    seed: int


class _Features(NamedTuple):
    columns: NDArray[np.int64]
    edges: NDArray[np.float64]
    n_edges: NDArray[np.int64]


class _Reading(Struct):
    bins: Bins
    table: Columns
    rows: Int64s
    columns: Int64s
    values: Floats


@reusable
def bin_table(
    X: Any,
    n_levels: NDArray[np.int64],
    weights: NDArray[np.float64] | None,
    is_training: NDArray[np.bool_],
    binning: Binning,
    n_threads: int,
) -> Bins:
    """Only the training rows shape the bins."""
    if not isinstance(X, np.ndarray):
        return _bin_sparse(X, np.where(is_training, 1.0 if weights is None else weights, 0.0), binning)
    table, rows = dense_columns(X), np.flatnonzero(is_training)
    counted = slice(None) if len(rows) == len(X) else rows
    if len(rows) > MOST_SAMPLED_ROWS:  # one row from each stretch
        places = np.arange(MOST_SAMPLED_ROWS) + np.random.default_rng(binning.seed).random(MOST_SAMPLED_ROWS)
        rows = rows.take((places * (len(rows) / MOST_SAMPLED_ROWS)).astype(np.intp), mode="clip")
    numeric, categorical = np.flatnonzero(n_levels == 0), np.flatnonzero(n_levels).tolist()
    step = max(1, min(max(X.size // 24, _FEWEST_SORTED), _MOST_SORTED) // len(rows))
    n_numeric_tasks = -(-len(numeric) // step)

    def features_of(task: int, worker: int) -> _Features:
        if task >= n_numeric_tasks:
            column = categorical[task - n_numeric_tasks]
            return _level_features(X[counted, column], column, binning)
        columns = numeric[task * step : (task + 1) * step]
        values = np.empty((len(columns), len(rows)))
        _copy_columns(_Reading(table=table, rows=rows, columns=columns, values=values))
        if weights is None:
            values.sort()
            sorted_weights = np.ones_like(values)
        else:
            order = values.argsort()
            values, sorted_weights = np.take_along_axis(values, order, axis=1), weights[rows][order]
        starts = np.arange(len(columns) + 1) * len(rows)
        return _Features(columns, *find_edges(values, sorted_weights, starts, binning.max_bins))

    parts = run_tasks(features_of, n_numeric_tasks + len(categorical), n_threads if X.size > _FEWEST_SORTED else 1)
    bins = _arrange(_Features(*map(np.concatenate, zip(*parts, strict=True))), n_levels, len(X))
    _fill_dense(bins, table, n_threads)
    _list_wide_cells(bins, X)
    return bins


def _level_features(codes: np.ndarray, column: int, binning: Binning) -> _Features:
    """Levels too rare to be sorted get no slot. If the others need more than a byte, they make several features."""
    counts = np.bincount(_from_one(codes))[1:]
    levels = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= binning.min_level_rows)]
    parts = [
        np.append(np.sort(levels[start : start + LEVELS_IN_A_FEATURE]), inf)
        for start in range(0, max(len(levels), 1), LEVELS_IN_A_FEATURE)
    ]
    return _Features(np.full(len(parts), column), np.concatenate(parts), np.array([len(part) for part in parts]))


def _arrange(features: _Features, n_levels: NDArray[np.int64], n_rows: int) -> Bins:
    """Features with about as many slots share a group."""
    n_features, n_groups = len(features.columns), -(-len(features.columns) // WIDTH)
    ranks = np.argsort(np.argsort(features.columns, kind="stable"))
    is_wide = np.bincount(features.columns)[features.columns] > 1
    order, n_plain = np.lexsort((ranks, -features.n_edges, is_wide)), n_features - np.count_nonzero(is_wide)
    columns, n_edges = features.columns[order], features.n_edges[order]
    edge_starts = np.append(0, np.cumsum(n_edges))
    moves = (np.cumsum(features.n_edges) - features.n_edges)[order] - edge_starts[:-1]

    groups, firsts = np.zeros(n_groups, GROUP), np.minimum(np.arange(n_groups + 1) * WIDTH, n_features)
    groups["first"], groups["n_lanes"] = firsts[:-1], np.diff(firsts)
    groups["n_slots"] = np.maximum.reduceat(n_edges, firsts[:-1]) + 1
    cells = np.append(0, np.cumsum(groups["n_slots"] * SLOT))
    lanes = np.arange(n_features) - np.repeat(groups["first"], groups["n_lanes"])
    groups["cells"], groups["levelled"] = cells[:-1], np.add.reduceat((n_levels[columns] > 0) << lanes, firsts[:-1])
    panels = firsts[:-1] // _PANEL * _PANEL
    groups["stride"], groups["bytes"] = (n_plain - panels).clip(0, _PANEL), panels * (n_rows - 1) + groups["first"]
    wide_columns, wide_places = np.unique(columns[n_plain:], return_inverse=True)

    spare = np.zeros(WIDTH, np.int64)
    return Bins(
        n_rows=n_rows,
        n_columns=len(n_levels),
        n_features=n_features,
        n_plain=n_plain,
        n_wide=len(wide_columns),
        wide_places=wide_places.astype(np.int64),
        groups=groups,
        n_cells=cells[-1] + SLOT,
        columns=np.append(columns, spare),
        ranks=np.append(ranks[order] * WIDTH + lanes, spare),
        n_levels=n_levels[columns],
        edge_starts=edge_starts,
        edges=np.append(features.edges[np.arange(edge_starts[-1]) + np.repeat(moves, n_edges)], spare),
    )


def _fill_dense(bins: Bins, table: Columns, n_threads: int) -> None:
    bins.n_entries = bins.n_rows * (bins.n_plain + bins.n_wide)
    bins.by_row, bins.by_feature = np.empty((2, bins.n_rows * bins.n_plain), np.uint8)
    reading, step = _Reading(bins=bins, table=table), max(_ROWS_IN_A_TILE, _CELLS_IN_A_TASK // (bins.n_plain + 1))
    run_tasks(lambda task, _: _write_slots(reading, task * step, step), -(-bins.n_rows // step), n_threads)


def _list_wide_cells(bins: Bins, X: np.ndarray) -> None:
    """A gap is counted in one of its column's features, and a rare level in the spare slot."""
    bins.wide_cells = np.empty((bins.n_wide, bins.n_rows), np.int32)
    for place, cells in enumerate(bins.wide_cells):
        features = (bins.n_plain + np.flatnonzero(bins.wide_places == place)).tolist()
        cell_of = np.full(1 + bins.n_levels[features[0]], bins.n_cells - SLOT, np.int32)  # by level, after the gaps'
        for feature in features:
            levels = bins.edges[bins.edge_starts[feature] : bins.edge_starts[feature + 1] - 1].astype(np.intp)
            cell_of[0] = bins.groups["cells"][feature // WIDTH] + feature % WIDTH * 2
            cell_of[1 + levels] = cell_of[0] + SLOT * np.arange(1, len(levels) + 1)
        cell_of.take(_from_one(X[:, bins.columns[features[0]]]), out=cells)


def _from_one(codes: np.ndarray) -> NDArray[np.intp]:
    """Gaps become zero."""
    numbers = np.fmax(codes, -1, out=np.empty(len(codes), np.intp), casting="unsafe")
    numbers += 1
    return numbers


@kernel
def _copy_columns(reading: _Reading) -> None:
    rows, columns, values, table = reading.rows, reading.columns, reading.values, reading.table
    for line in range(size(columns)):
        for i in range(size(rows)):
            values[line * size(rows) + i] = value_at(table, rows[i], columns[line])


@kernel
def _write_slots(reading: _Reading, start: int, n_rows: int) -> None:
    bins, table, end = reading.bins, reading.table, smaller(start + n_rows, reading.bins.n_rows)
    for first in range(start, end, _ROWS_IN_A_TILE):
        rows = range(first, smaller(first + _ROWS_IN_A_TILE, end))
        for feature in range(bins.n_plain):
            group, lane, column = bins.groups[feature // WIDTH], feature % WIDTH, bins.columns[feature]
            edges, slots = tail(bins.edges, bins.edge_starts[feature]), tail(bins.by_feature, feature * bins.n_rows)
            n_edges = bins.edge_starts[feature + 1] - bins.edge_starts[feature]
            landmarks, other_slot = landmarks_of(edges, n_edges), n_edges * (bins.n_levels[feature] > 0)
            by_row, stride = tail(bins.by_row, group.bytes + lane), group.stride
            for row in rows:
                slots[row] = by_row[row * stride] = slot_of(value_at(table, row, column), edges, landmarks, other_slot)


def _bin_sparse(X: Any, weights: NDArray[np.float64], binning: Binning) -> Bins:
    """A column's zeros count as one value with the weight of all their rows. Columns too empty to cut are dropped."""
    n_rows, n_columns = X.shape
    columns = np.flatnonzero(np.diff(X.indptr) >= binning.min_leaf_rows)
    columns = columns if len(columns) else np.zeros(1, np.int64)
    X = sparse.csc_array(X[:, columns], dtype=np.float64)
    if X.nnz + len(columns) >= 2**31 or len(columns) > MOST_SPARSE_COLUMNS:
        raise InputError(
            f"X stores {X.nnz:,} values in {len(columns):,} columns that could be cut. The limits are 2**31 and "
            f"{MOST_SPARSE_COLUMNS:,}. Raise min_samples_leaf, or drop rare columns."
        )
    starts, n_stored = X.indptr.astype(np.int64), np.diff(X.indptr)
    owners, stored_weights = np.repeat(np.arange(len(columns)), n_stored), weights[X.indices]
    has_zeros = np.bincount(owners, stored_weights > 0, len(columns)) < np.count_nonzero(weights)
    zero_weights = (weights.sum() - np.bincount(owners, stored_weights, len(columns))).clip(1e-300) * has_zeros
    values, runs = np.insert(X.data, starts[1:], 0.0), starts + np.arange(len(starts))
    order = by_value(values, runs)
    edges = find_edges(
        values[order], np.insert(stored_weights, starts[1:], zero_weights)[order], runs, binning.max_bins
    )

    bins = _arrange(_Features(columns, *edges), np.zeros(n_columns, np.int64), n_rows)
    places = np.searchsorted(columns, bins.columns[: bins.n_features])
    bins.feature_starts, bins.feature_ends, bins.n_entries = starts[places], starts[places + 1], X.nnz
    bins.feature_rows, bins.by_feature = X.indices.astype(np.int32, copy=False), np.empty(X.nnz, np.uint8)
    bins.zero_slots, bins.row_cells = np.empty(bins.n_features, np.int64), np.empty(X.nnz, np.int32)
    _write_sparse_slots(_Reading(bins=bins, values=X.data))
    by_row = sparse.csc_array((bins.row_cells, X.indices, X.indptr), X.shape).tocsr()
    bins.is_sparse, bins.row_starts, bins.row_cells = True, by_row.indptr.astype(np.int64), by_row.data
    return bins


@kernel
def _write_sparse_slots(reading: _Reading) -> None:
    """Leaves `row_cells` in the order of the columns."""
    bins = reading.bins
    for index in range(size(bins.groups)):
        group = bins.groups[index]
        for lane in range(group.n_lanes):
            feature = group.first + lane
            edges = tail(bins.edges, bins.edge_starts[feature])
            landmarks = landmarks_of(edges, bins.edge_starts[feature + 1] - bins.edge_starts[feature])
            bins.zero_slots[feature] = slot_of(0.0, edges, landmarks, 0)
            for entry in range(bins.feature_starts[feature], bins.feature_ends[feature]):
                slot = bins.by_feature[entry] = slot_of(reading.values[entry], edges, landmarks, 0)
                bins.row_cells[entry] = index << CELL_BITS | slot * WIDTH + lane
