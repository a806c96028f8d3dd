"""Newton's step under an L1 penalty: the lowest point of the loss's quadratic model plus the penalty itself.

After Yuan, Ho and Lin (2012). Where the Hessian is affordable, the model is a lasso in its covariance form. Otherwise
coordinate descent runs on copies of the columns that are in use or about to be.
"""

from typing import Any

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.descent.objective import Objective, Point
from briskit._engines.descent.steps import Step, Steps
from briskit._engines.descent.tiles import shuffle
from briskit._engines.descent.vectors import dot, inner, load_first, padded, round_up
from briskit._engines.lasso.problem import CovarianceProblem, Rule
from briskit._runtime import serial_blas
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lane_memory import load, store, take
from briskit._runtime.lanes import WIDTH, float_lanes, fused, larger, smaller, total
from briskit._runtime.structs import Float32s, Floats, Int32s, Int64s, Struct, aligned, entry, size, tail

_FEWEST_NEWCOMERS, _MOST_SWEEPS = 256, 200
_SWEEPS_OF_ALL = 3  # after these, a weight at zero waits for the next step
_SLOW_GAINS = 0.2


class CovarianceSteps(Steps):
    def step(self, point: Point) -> Step:
        """Free intercepts are solved for in terms of the other weights. Those are scaled to an L1 penalty of one."""
        objective, sums = self._objective, self._sums
        assert objective.l1 is not None
        used = (slice(sums.table.n_columns + 1), slice(sums.n_channels))
        weights, gradient, l1 = (each[used].T.ravel() for each in (point.weights, point.gradient, objective.l1))
        rows = sums.curved_rows()
        hessian = self._hessian(point, rows, True)[0, :, : len(l1)]
        # One of several intercepts stays as it is, since only their differences matter.
        free = np.flatnonzero(l1 == 0)[sums.n_channels > 1 :] if objective.has_free_intercept else ()
        eliminated = []
        for at in free:
            if hessian[at, at] > 0:
                eliminated.append((at, hessian[at] / hessian[at, at], gradient[at] / hessian[at, at]))
                gradient = gradient - eliminated[-1][1] * gradient[at]
                hessian = hessian - eliminated[-1][1][:, None] * hessian[at]
        scales = np.divide(1, l1, out=np.zeros(len(l1)), where=l1 > 0)
        products, start = hessian * scales * scales[:, None], weights * l1
        with serial_blas(len(l1) > 64):
            reached = products @ start
            pulls = reached - gradient * scales
            problem = CovarianceProblem(products, pulls, 2 * point.value + abs(dot(start, 2 * pulls - reached)))
            problem.start_from(start)
            outcome = problem.solve(1.0, 0.0, Rule(1e-8, 1e-4, 100 * _MOST_SWEEPS))
        change = np.where(l1 > 0, problem.coef * scales - weights, 0)
        for at, row, offset in reversed(eliminated):
            change[at] = -offset - dot(row, change)
        step = np.zeros(sums.shape)
        step[used] = change.reshape(sums.n_channels, -1).T
        return Step(step, self._doubt(rows) if outcome.has_converged else np.inf)


class Columns(Struct):
    """Each column is a run of `values`, with its `rows` unless it is dense. The intercept's comes last."""

    values: Float32s  # they only shape the model, whose slopes are exact
    rows: Int32s
    starts: Int64s
    n_rows: int


class ColumnSteps(Steps):
    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        table = self._sums.table
        self._n_rows, self._n_sweeps = len(table.rows), 0
        self._shifts = np.zeros(self._sums.shape[0])  # taken from the copies, which spares sweeps
        if table.is_sparse:
            matrix = (table.matrix if self._n_rows == table.n_rows else table.matrix[table.rows]).tocsc()
            values = np.concatenate([matrix.data, np.ones(self._n_rows)], dtype=np.float32)
            rows = np.concatenate([matrix.indices, np.arange(self._n_rows)], dtype=np.int32, casting="same_kind")
            starts = np.append(matrix.indptr.astype(np.int64), len(values))
            self._columns = Columns(values=values, rows=rows, starts=starts, n_rows=self._n_rows)
        else:
            starts = np.full(table.n_columns + 1, -1)
            self._columns = Columns(
                values=np.ones(padded(self._n_rows), np.float32), starts=starts, n_rows=self._n_rows
            )
            starts[-1] = 0

    def step(self, point: Point) -> Step:
        sums, l1, l2 = self._sums, self._objective.l1, self._objective.l2
        members, has_all = self._choose_members(point)
        last, n_channels = sums.table.n_columns, sums.n_channels
        if not sums.table.is_sparse:
            self._copy(np.unique(np.concatenate(members)))
        assert l1 is not None
        gradient = point.gradient - self._shifts[:, None] * point.gradient[last]
        # For each member: the slope at the start, l1, l2, its curvature, the weight at the start, and the weight now.
        facts = [
            np.stack([each[chosen, k] for each in (gradient, l1, l2, l2, point.weights, point.weights)], axis=1)
            for k, chosen in enumerate(members)
        ]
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
                self._n_sweeps += 1
                gain += entry(_sweep)(self._columns, members[k], orders[k], self._n_sweeps, own[k], pulls[k], facts[k])
                if n_channels > 1:
                    moved = (pulls[k] - before) / (own[k] + 1e-300)
                    moves[k] += moved
                    mean_move += shares[k] * moved  # type: ignore[index]
                if n_sweeps >= _SWEEPS_OF_ALL:
                    orders[k] = orders[k][facts[k][orders[k], 5] != 0]
            gained += gain
            if n_sweeps * gain <= _SLOW_GAINS * gained:
                break
        step = np.zeros(sums.shape)
        for k, chosen in enumerate(members):
            step[chosen, k] = facts[k][:, 5] - facts[k][:, 4]
        step[last] -= np.einsum("j,jk->k", self._shifts, step)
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
        if self._objective.has_free_intercept:
            self._shifts[new] = self._sums.column_means(as_read=True)[new]
        shifts = self._shifts[new] + (0 if table.centre is None else table.centre[new])

        def copy(part: slice) -> None:
            copies[:, part] = (table.cells(table.rows[part], new) - shifts).T

        if len(new):
            in_parallel(copy, row_ranges(self._n_rows, len(new), 1 << 15), 4 * copies.size)


@inlined
def _span_of(columns: Columns, column: int) -> tuple[Any, Any, int]:
    start = columns.starts[column]
    if size(columns.rows):
        return tail(columns.values, start), tail(columns.rows, start), columns.starts[column + 1] - start
    return tail(columns.values, start), columns.rows, round_up(columns.n_rows)


@kernel
def _find_curvatures(columns: Columns, members: Int64s, curvatures: Floats, facts: Floats) -> None:
    for member in range(size(members)):
        values, rows, length = _span_of(columns, members[member])
        curvature, sums = 0.0, float_lanes(0.0)
        if size(columns.rows):
            for at in range(length):
                curvature += values[at] * values[at] * curvatures[rows[at]]
        else:
            for at in range(0, length, WIDTH):
                lanes = load_first(values, at, WIDTH)
                sums = fused(lanes * lanes, load(curvatures, at), sums)
        facts[6 * member + 3] += curvature + total(sums)


@kernel
def _sweep(
    columns: Columns, members: Int64s, order: Int64s, seed: int, curvatures: Floats, pulls: Floats, facts: Floats
) -> float:
    """In a new order, which correlated columns need. `pulls` is what the step so far adds to each row's slope."""
    gain, is_sparse = 0.0, size(columns.rows) > 0
    shuffle(order, seed)
    for turn in range(size(order)):
        member = order[turn]
        values, rows, length = _span_of(columns, members[member])
        fact = tail(facts, 6 * member)
        l1, curvature, old = fact[1], fact[3], fact[5]
        slope = fact[0] + fact[2] * (old - fact[4])
        if is_sparse:
            sums = float_lanes(0.0)
            for at in range(0, length & -WIDTH, WIDTH):
                sums = fused(load_first(values, at, WIDTH), take(pulls, rows, at, 1), sums)
            for at in range(length & -WIDTH, length):
                slope += values[at] * pulls[rows[at]]
            slope += total(sums)
        else:
            slope += inner(values, pulls, length)
        aim = old * curvature - slope
        new = (larger(aim - l1, 0.0) + smaller(aim + l1, 0.0)) / curvature if curvature > 0 else 0.0
        change = new - old
        if change != 0:
            fact[5], gain = new, gain + curvature * change * change
            if is_sparse:
                for at in range(length):
                    pulls[rows[at]] += change * values[at] * curvatures[rows[at]]
            else:
                for at in range(0, length, WIDTH):
                    store(
                        pulls, at, fused(load_first(values, at, WIDTH) * change, load(curvatures, at), load(pulls, at))
                    )
    return gain
