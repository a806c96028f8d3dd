"""Newton's step under an L1 penalty, by coordinate descent on copies of the columns that are in use or about to be.

After Yuan, Ho and Lin (2012). It needs no Hessian.
"""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.descent.objective import Objective, Point
from briskit._engines.descent.steps import Step, Steps
from briskit._engines.descent.tiles import shuffle
from briskit._engines.descent.vectors import inner, load_first, padded, round_up
from briskit._runtime import heed_stop
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lane_memory import load, store, take
from briskit._runtime.lanes import WIDTH, float_lanes, fused, larger, smaller, total
from briskit._runtime.structs import Float32s, Floats, Int32s, Int64s, Struct, aligned, entry, size, tail

_FEWEST_NEWCOMERS, _MOST_SWEEPS = 256, 200
_SWEEPS_OF_ALL = 3  # after these, a weight at zero waits for the next step
_SLOW_GAINS = 0.2
# What a sweep knows of each member. The slope is that at the start, and the cross is its curvature with the intercept.
_SLOPE, _L1, _L2, _CURVATURE, _BEFORE, _NOW, _CROSS, _N_FACTS = range(8)


class Columns(Struct):
    """Each column is a run of `values`, with its `rows` unless it is dense. The intercept's number is the last."""

    values: Float32s  # they only shape the model, whose slopes are exact
    rows: Int32s
    starts: Int64s
    ones: Float32s  # with `all_rows`, the intercept's column of a sparse table
    all_rows: Int32s
    n_rows: int
    has_intercept: bool


def _sparse_columns(X: Any) -> Columns:
    """Narrowing the values first saves fresh memory, which can cost more than moving the entries."""
    matrix, n_rows = sparse.csr_array((X.data.astype(np.float32), X.indices, X.indptr), X.shape).tocsc(), X.shape[0]
    columns = Columns(values=matrix.data, rows=matrix.indices.astype(np.int32, copy=False), n_rows=n_rows)
    columns.starts = matrix.indptr.astype(np.int64)
    columns.ones, columns.all_rows = np.ones(n_rows, np.float32), np.arange(n_rows, dtype=np.int32)
    return columns


class ColumnSteps(Steps):
    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        table = self._sums.table
        self._n_rows, self._n_sweeps = len(table.rows), 0
        if table.is_sparse:
            self._columns = _sparse_columns(table.matrix if self._n_rows == table.n_rows else table.matrix[table.rows])
        else:
            starts = np.full(table.n_columns + 1, -1)
            self._columns = Columns(
                values=np.ones(padded(self._n_rows), np.float32), starts=starts, n_rows=self._n_rows
            )
            starts[-1] = 0
        self._columns.has_intercept = self._sums.has_intercept

    def step(self, point: Point) -> Step:
        sums, l1, l2 = self._sums, self._objective.l1, self._objective.l2
        members, has_all = self._choose_members(point)
        n_channels = sums.n_channels
        if not sums.table.is_sparse:
            self._copy(np.unique(np.concatenate(members)))
        assert l1 is not None
        sources = (point.gradient, l1, l2, l2, point.weights, point.weights, np.zeros(sums.shape))
        facts = [np.stack([each[chosen, k] for each in sources], axis=1) for k, chosen in enumerate(members)]
        parts, own, pulls, moves = np.zeros((4, n_channels, padded(self._n_rows)))
        parts[:, : self._n_rows] = sums.curvatures[sums.rows].T
        shares = parts / (parts.sum(axis=0) + 1e-300) if n_channels > 1 else 0.0
        own, mean_move = np.maximum(parts * (1 - shares), 1e-16 * parts), np.zeros(parts.shape[1])
        for k in range(n_channels):
            entry(_find_curvatures)(self._columns, members[k], own[k], facts[k])
        gained, orders = 0.0, [np.arange(len(chosen)) for chosen in members]
        for n_sweeps in range(1, _MOST_SWEEPS + 1):
            gain = 0.0
            for k in range(n_channels):
                if n_channels > 1:
                    pulls[k] = before = parts[k] * (moves[k] - mean_move)
                heed_stop()
                self._n_sweeps += 1
                gain += entry(_sweep)(self._columns, members[k], orders[k], self._n_sweeps, own[k], pulls[k], facts[k])
                if n_channels > 1:
                    moved = (pulls[k] - before) / (own[k] + 1e-300)
                    moves[k] += moved
                    mean_move += shares[k] * moved  # type: ignore[index]
                if n_sweeps >= _SWEEPS_OF_ALL:
                    orders[k] = orders[k][facts[k][orders[k], _NOW] != 0]
            gained += gain
            if n_sweeps * gain <= _SLOW_GAINS * gained:
                break
        step = np.zeros(sums.shape)
        for k, chosen in enumerate(members):
            step[chosen, k] = facts[k][:, _NOW] - facts[k][:, _BEFORE]
        return Step(step, 10.0 if has_all else np.inf)

    def _choose_members(self, point: Point) -> tuple[list[np.ndarray], bool]:
        """For each channel, the weights in use and as many again of those most pulled from zero."""
        members, has_all, last = [], True, self._sums.table.n_columns
        for k in range(self._sums.n_channels):
            is_used = point.weights[: last + 1, k] != 0
            is_used[last] = self._sums.has_intercept
            excess = np.abs(point.gradient[: last + 1, k]) - self._objective.l1[: last + 1, k]  # type: ignore[index]
            wanted, room = np.flatnonzero((excess > 0) & ~is_used), max(_FEWEST_NEWCOMERS, int(is_used.sum()))
            if len(wanted) > room and not self._sums.table.is_sparse:
                wanted, has_all = wanted[np.argsort(-excess[wanted], kind="stable")[:room]], False
            is_used[wanted] = True
            members.append(np.flatnonzero(is_used))
        return members, has_all

    def _copy(self, wanted: np.ndarray) -> None:
        table, columns, pitch = self._sums.table, self._columns, padded(self._n_rows)
        new, n_copies = wanted[columns.starts[wanted] < 0], int((columns.starts >= 0).sum())
        if (n_copies + len(new)) * pitch > len(columns.values):
            roomier = aligned(min(2 * (n_copies + len(new)), table.n_columns + 1) * pitch, np.float32)
            roomier[: n_copies * pitch] = columns.values[: n_copies * pitch]
            columns.values = roomier
        columns.starts[new] = (n_copies + np.arange(len(new))) * pitch
        copies = columns.values.reshape(-1, pitch)[n_copies : n_copies + len(new)]
        centre = 0 if table.centre is None else table.centre[new]

        def copy(part: slice) -> None:
            copies[:, part] = (table.cells(table.rows[part], new) - centre).T

        if len(new):
            in_parallel(copy, row_ranges(self._n_rows, len(new), 1 << 15), 4 * copies.size)


@inlined
def _span_of(columns: Columns, column: int) -> tuple[Any, Any, int]:
    start = columns.starts[column]
    if size(columns.ones):
        if column == size(columns.starts) - 1:
            return columns.ones, columns.all_rows, columns.n_rows
        return tail(columns.values, start), tail(columns.rows, start), columns.starts[column + 1] - start
    return tail(columns.values, start), columns.rows, round_up(columns.n_rows)


@kernel
def _find_curvatures(columns: Columns, members: Int64s, curvatures: Floats, facts: Floats) -> None:
    for member in range(size(members)):
        values, rows, length = _span_of(columns, members[member])
        fact, crosses, squares = tail(facts, _N_FACTS * member), float_lanes(0.0), float_lanes(0.0)
        whole = length & -WIDTH
        for at in range(0, whole, WIDTH):
            lanes = load_first(values, at, WIDTH)
            bent = lanes * (take(curvatures, rows, at, 1) if size(rows) else load(curvatures, at))
            crosses, squares = crosses + bent, fused(bent, lanes, squares)
        fact[_CROSS], fact[_CURVATURE] = total(crosses), fact[_CURVATURE] + total(squares)
        for at in range(whole, length):
            fact[_CROSS] += values[at] * curvatures[rows[at]]
            fact[_CURVATURE] += values[at] * values[at] * curvatures[rows[at]]


@inlined
def _dot(values: Any, rows: Any, length: int, pulls: Any) -> float:
    if not size(rows):
        return inner(values, pulls, length)
    sums, rest = float_lanes(0.0), 0.0
    for at in range(0, length & -WIDTH, WIDTH):
        sums = fused(load_first(values, at, WIDTH), take(pulls, rows, at, 1), sums)
    for at in range(length & -WIDTH, length):
        rest += values[at] * pulls[rows[at]]
    return rest + total(sums)


@inlined
def _lowest(old: float, slope: float, curvature: float, l1: float) -> float:
    aim = old * curvature - slope
    return (larger(aim - l1, 0.0) + smaller(aim + l1, 0.0)) / curvature if curvature > 0 else 0.0


@kernel
def _sweep(
    columns: Columns, members: Int64s, order: Int64s, seed: int, curvatures: Floats, pulls: Floats, facts: Floats
) -> float:
    """In a new order, which correlated columns need. `pulls` is what the step so far adds to each row's slope.

    The intercept moves along with each weight, as if the column were centred, unless that would cross its own kink.
    Its `shift` reaches `pulls` only at the end.
    """
    base, gain, shift, sums = tail(facts, larger(size(facts) - _N_FACTS, 0)), 0.0, 0.0, float_lanes(0.0)
    for at in range(0, size(pulls), WIDTH):
        sums += load(pulls, at)
    base_slope = base[_SLOPE] + base[_L2] * (base[_NOW] - base[_BEFORE]) + total(sums) if columns.has_intercept else 0.0
    shuffle(order, seed)
    for turn in range(size(order)):
        values, rows, length = _span_of(columns, members[order[turn]])
        fact, is_base = tail(facts, _N_FACTS * order[turn]), order[turn] == size(members) - 1
        old, cross, curvature = fact[_NOW], fact[_CROSS], fact[_CURVATURE]
        slope = fact[_SLOPE] + fact[_L2] * (old - fact[_BEFORE]) + _dot(values, rows, length, pulls) + cross * shift
        new, mean = _lowest(old, slope, curvature, fact[_L1]), 0.0
        if columns.has_intercept and not is_base and cross * cross < (1 - 1e-9) * curvature * base[_CURVATURE]:
            share, kink = cross / base[_CURVATURE], base[_L1] if base[_NOW] > 0 else -base[_L1]
            joint = _lowest(old, slope - share * (base_slope + kink), curvature - share * cross, fact[_L1])
            if base[_L1] == 0 or base[_NOW] * (base[_NOW] - share * (joint - old)) > 0:
                new, mean = joint, share
        change = new - old
        if change == 0:
            continue
        fact[_NOW], gain = new, gain + (curvature - mean * cross) * change * change
        base_slope += change * (curvature if is_base else cross - mean * base[_CURVATURE])
        base[_NOW], shift = base[_NOW] - mean * change, shift - mean * change
        if size(rows):
            for at in range(length):
                pulls[rows[at]] += change * values[at] * curvatures[rows[at]]
        else:
            for at in range(0, length, WIDTH):
                store(pulls, at, fused(load_first(values, at, WIDTH) * change, load(curvatures, at), load(pulls, at)))
    for at in range(0, size(pulls), WIDTH):
        store(pulls, at, fused(load(curvatures, at), shift, load(pulls, at)))
    return gain
