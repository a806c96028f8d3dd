"""Four kinds of gradient descent on a smooth loss with an L2 penalty. They differ in what a step looks at.

- "full": every row.
- "minibatch": a few rows.
- "stochastic": one row.
- "sag": one row, and the slopes that the others had when last seen (Schmidt, Le Roux and Bach, 2017).

The weights are `scale` times (`values` less `reach` times `remembered`), so a sparse row touches only its own columns.
"""

from math import isfinite, sqrt
from typing import NamedTuple

import numpy as np

from briskit._engines.descent.dual import squared_lengths
from briskit._engines.descent.hessians import Diagonal
from briskit._engines.descent.losses import Judge, Loss, judge_rows, logistic, piecewise, softmax
from briskit._engines.descent.newton import End
from briskit._engines.descent.objective import Objective, Point
from briskit._engines.descent.plateau import DivergenceError, Plateau
from briskit._engines.descent.stochastic import shuffle_rows
from briskit._engines.descent.sums import Sums, judge_of
from briskit._engines.descent.tiles import MOST_ROWS, Tile, expect, fetch
from briskit._engines.descent.vectors import dot
from briskit._runtime import heed_stop
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, fused, larger, smaller
from briskit._runtime.structs import Floats, Int64s, Struct, call, entry, size, tail

METHODS = ("full", "stochastic", "minibatch", "sag")
_CELLS_OF_CALL = 1 << 25
_POWER_STEPS, _DIVERGED, _FAR = 12, 1e4, 1e-2
_AHEAD = 8


class Plan(NamedTuple):
    method: str
    rate: float | None  # None for the longest that is safe, halved whenever noise has the upper hand
    batch_size: int
    most_epochs: int
    tol: float  # a share of the objective
    patience: int
    seed: int


def descend_in_batches(objective: Objective, y: np.ndarray, plan: Plan) -> tuple[np.ndarray, list[float], End]:
    """The weights, the objective on all rows after each epoch, and how it ended."""
    sums, n_rows = objective.sums, len(objective.sums.rows)
    batch_size = {"full": n_rows, "minibatch": min(plan.batch_size, n_rows)}.get(plan.method, 1)
    point = first = objective.at(np.zeros(sums.shape))
    if not isfinite(point.value + dot(point.gradient, point.gradient)):
        raise FloatingPointError
    rate = plan.rate or _safe_rate(objective, batch_size)
    walker = None if plan.method == "full" else _Walker(objective, y, plan, batch_size)
    curve, plateau, is_noisy = list[float](), Plateau(point.value), plan.method in ("stochastic", "minibatch")
    while len(curve) < plan.most_epochs:
        point = objective.at(walker.epoch(rate) if walker else point.weights - rate * point.gradient)
        curve.append(point.value)
        if not point.value <= _DIVERGED * first.value:
            raise DivergenceError(len(curve))
        change, least = (
            point.value - (curve[-2] if len(curve) > 1 else first.value),
            plan.tol * max(point.value, 1e-12 * first.value),
        )
        if is_noisy and plan.rate:  # the noise never dies down
            plateau.add(point.value, least)
        else:
            plateau.length = plateau.length + 1 if abs(change) <= least else 0
        if change > 0 and plan.rate is None and plan.method != "sag":
            rate /= 2
        if plateau.length >= plan.patience:
            return point.weights, curve, End.STALLED if _is_far(objective, point, first, plan.tol) else End.CONVERGED
    return point.weights, curve, End.OUT_OF_STEPS


def _is_far(objective: Objective, point: Point, first: Point, tol: float) -> bool:
    """Whether a step on scaled columns would still gain much: plain steps crawl where the columns' scales differ."""
    step = Diagonal(objective.sums, objective.sums.rows, objective.l2).solve(point.gradient)
    slope = dot(point.gradient, step)
    if not slope > 1e-12 * first.value:
        return False
    lower = objective.search(point, -step, -slope, 1.0)[0]
    return point.value - lower.value > max(_FAR, 10 * tol) * max(point.value, 1e-6 * first.value)


def _safe_rate(objective: Objective, batch_size: int) -> float:
    """One over the curvature that a batch can expect: between a row's and the table's (Gower and others, 2019)."""
    sums, table, n_rows = objective.sums, objective.sums.table, len(objective.sums.rows)
    of_rows = of_table = 0.0
    if batch_size < n_rows:
        norms = squared_lengths(table, float(sums.has_intercept))
        of_rows = (
            (norms if table.weights is None else norms * table.weights).max() * n_rows / table.total_weight(table.rows)
        )
    if batch_size > 1 or n_rows == 1:
        squares = Sums(table, Loss(piecewise), np.zeros(table.n_rows), 1, sums.has_intercept)
        squares.curvatures[:, 0] = (1 if table.weights is None else table.weights) / table.total_weight(table.rows)
        direction = np.random.default_rng(0).normal(size=squares.shape)
        for _ in range(_POWER_STEPS):
            direction = squares.times_hessian(table.rows, direction / (sqrt(dot(direction, direction)) or 1))
        of_table = sqrt(dot(direction, direction))
    share = (n_rows - batch_size) / (batch_size * max(n_rows - 1, 1))
    steepening = {logistic: 0.25, softmax: 0.5}.get(sums.loss.formula, sums.loss.stiffness)
    curvature = steepening * (share * of_rows + (1 - share) * of_table) + objective.l2[0, 0]
    if not isfinite(curvature):
        raise FloatingPointError
    return 1 / (curvature or 1)


class Batches(Struct):
    tile: Tile
    judge: Judge
    l2: float
    values: Floats
    scale: float
    pending: Floats  # a batch's slopes, until all its rows are scored
    # For "sag" alone.
    slopes: Floats  # (rows, channels)
    remembered: Floats  # the gradients that go with those, summed
    reach: float
    is_seen: Floats
    n_seen: float


class _Walker:
    def __init__(self, objective: Objective, y: np.ndarray, plan: Plan, batch_size: int) -> None:
        sums, table = objective.sums, objective.sums.table
        self._rows, self._batch_size, self._draw = table.rows.copy(), batch_size, np.random.default_rng(plan.seed)
        self._remembers = plan.method == "sag"
        self._rows_of_call = batch_size * (1 + int(_CELLS_OF_CALL / (sums.cycles_of_row + 200) / batch_size))
        tile = table.tile(sums.n_channels, sums.has_intercept)
        judge = judge_of(tile, sums.loss, y, table.weights, len(table.rows) / table.total_weight(table.rows))
        pending = np.zeros((batch_size + WIDTH) * tile.stride)
        self._state = Batches(tile=tile, judge=judge, l2=objective.l2[0, 0], scale=1.0, pending=pending)
        self._state.values = np.zeros(sums.shape)
        if self._remembers:
            self._state.slopes, self._state.is_seen = np.zeros((table.n_rows, sums.n_channels)), np.zeros(table.n_rows)
            self._state.remembered = np.zeros(sums.shape)

    def epoch(self, rate: float) -> np.ndarray:
        rows = self._rows
        if self._remembers:  # with replacement: on shuffles, its steps would have to be far shorter
            rows = rows[self._draw.integers(len(rows), size=len(rows))]
        else:
            entry(shuffle_rows)(rows, int(self._draw.integers(2**62)))
        for first in range(0, len(rows), self._rows_of_call):
            heed_stop()
            entry(_walk)(self._state, rows[first : first + self._rows_of_call], self._batch_size, rate)
        return self._state.values.copy()


@kernel
def _walk(state: Batches, rows: Int64s, batch_size: int, rate: float) -> None:
    tile, stride = state.tile, state.tile.stride
    for start in range(0, size(rows), batch_size):
        end = smaller(start + batch_size, size(rows))
        for first in range(start, end, MOST_ROWS):
            count = smaller(end - first, MOST_ROWS)
            for at in range(first + _AHEAD, smaller(first + count + _AHEAD, size(rows) - _AHEAD)):
                expect(tile, tail(rows, at), _AHEAD)
            fetch(tile, tail(rows, first), count, False)
            _find_slopes(state)
            for at in range(0, count * stride, WIDTH):
                store(state.pending, (first - start) * stride + at, load(tile.slopes, at))
        _shrink(state, larger(1 - rate * state.l2 * (end - start) / batch_size, 0.0), False)
        factor = -rate / (batch_size * state.scale)
        if size(state.remembered):
            _remember(state, rows[start])
            factor = state.reach
            state.reach += rate / (state.n_seen * state.scale)
        for first in range(start, end, MOST_ROWS):
            if end - start > MOST_ROWS:
                fetch(tile, tail(rows, first), smaller(end - first, MOST_ROWS), False)
            for at in range(0, tile.count * stride, WIDTH):
                store(tile.slopes, at, load(state.pending, (first - start) * stride + at) * factor)
            tile.sums = state.values
            call(tile.backward, tile, 0)
    _shrink(state, 1.0, True)


@inlined
def _find_slopes(state: Batches) -> None:
    tile, lag = state.tile, state.judge.spare
    if size(state.remembered):
        tile.weights = state.remembered
        call(tile.forward, tile, 0)
        for k in range(tile.n_channels):
            lag[k] = state.reach * tile.scores[k]
    tile.weights = state.values
    call(tile.forward, tile, 0)
    for k in range(tile.n_channels * (size(state.remembered) > 0)):
        tile.scores[k] -= lag[k]
    for at in range(0, tile.count * tile.stride, WIDTH):
        store(tile.scores, at, load(tile.scores, at) * state.scale)
    judge_rows(state.judge, tile.rows, tile.count)


@inlined
def _remember(state: Batches, row: int) -> None:
    """Swap the row's old slopes for its new ones, and leave the change pending."""
    tile, slopes = state.tile, tail(state.slopes, row * state.tile.n_channels)
    for k in range(tile.n_channels):
        slopes[k], state.pending[k] = state.pending[k], state.pending[k] - slopes[k]
        tile.slopes[k] = state.pending[k]
    tile.sums = state.remembered
    call(tile.backward, tile, 0)
    state.n_seen, state.is_seen[row] = state.n_seen + 1 - state.is_seen[row], 1.0


@inlined
def _shrink(state: Batches, factor: float, must_fold: bool) -> None:
    """Multiply the weights by `factor`, but not the intercepts."""
    values, remembered, first = state.values, state.remembered, state.tile.n_columns * state.tile.stride
    if must_fold or state.scale * factor < 1e-6:
        for at in range(size(values)):
            weight = state.scale * (values[at] - (state.reach * remembered[at] if size(remembered) else 0.0))
            values[at] = weight * factor if at < first else weight
        state.scale, state.reach = 1.0, 0.0
        return
    state.scale *= factor
    for at in range(first, first + state.tile.n_channels):
        lag = state.reach * remembered[at] if size(remembered) else 0.0
        values[at] = fused(values[at] - lag, 1 / factor, lag)
