"""Stochastic gradient descent on one channel, with the schedules and penalties of scikit-learn's.

The weights are `scale` times `values`, so the L2 penalty costs one multiplication a row, and their running sum is
`offsets` plus `reach` times `values` (Bottou, 2012). The L1 penalty is the cumulative one of Tsuruoka, Tsujii and
Ananiadou (2009). A sparse row thus touches only its own columns.
"""

from collections.abc import Callable
from math import exp as scalar_exp
from math import inf, isfinite, sqrt
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.descent.losses import Judge, Loss, judge_rows, logistic, piecewise_slope
from briskit._engines.descent.plateau import DivergenceError, Plateau
from briskit._engines.descent.table import Table
from briskit._engines.descent.tiles import MOST_ROWS, Tile, expect, fetch, shuffle, squared_length
from briskit._engines.descent.vectors import inner, padded
from briskit._runtime import heed_stop
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import (
    WIDTH,
    absolute,
    exp,
    float_lanes,
    fused,
    lane_numbers,
    larger,
    log,
    smaller,
    to_float,
    total,
    where,
)
from briskit._runtime.structs import (
    Floats,
    Int64s,
    Routine,
    Struct,
    aligned,
    call,
    entry,
    prefetch,
    size,
    start_of,
    tail,
)

SCHEDULES = ("constant", "adaptive", "optimal", "invscaling", "pa1", "pa2")
_OPTIMAL, _INVSCALING, _PA1, _PA2 = range(2, 6)
_STEEPEST = 1e12  # times the targets' size; a slope beyond it is cut, so that a wild start can recover
_SPARSE_INTERCEPT_RATE = 0.01  # it is updated by every row, and a sparse column by few
_LEAST_SCALE, _LEAST_RATE = 1e-6, 1e-6
_CELLS_OF_CALL = 1 << 26
_AHEAD, _CELLS_IN_CACHE = 8, 1 << 15


class Recipe(NamedTuple):
    loss: Loss
    l1: float
    l2: float
    has_intercept: bool
    schedule: str
    rate: float
    power: float  # of the count of steps, by which "invscaling" divides
    alpha: float  # for "optimal"
    average_from: int  # a count of steps; 0 for never
    shuffles: bool
    most_epochs: int
    tol: float
    patience: int


class Line(NamedTuple):
    """Coefficients with the intercept last."""

    last: np.ndarray
    average: np.ndarray


class Outcome(NamedTuple):
    line: Line
    n_epochs: int
    has_settled: bool
    loss: float  # the last epoch's mean
    was_cut: bool  # some slope of the last epoch


class Walk(Struct):
    tile: Tile
    judge: Judge
    is_logistic: bool
    schedule: int
    rate: float
    power: float
    alpha: float
    l1: float
    l2: float
    intercept_rate: float
    steepest: float
    was_cut: bool
    t: float  # the number of the next step, from 1

    values: Floats
    scale: float
    intercept: float

    average_from: float
    offsets: Floats
    reach: float
    intercept_sum: float

    owed: float  # all the L1 shrinking that any weight could have had
    paid: Floats  # what each has had, with its sign
    truncate: Routine  # or none


def descend(
    table: Table,
    y: np.ndarray,
    recipe: Recipe,
    start: Line,
    t: float,
    seed: int,
    held_out: tuple[np.ndarray, Callable[[np.ndarray], float]] | None = None,
    report: Callable[[int, float], None] | None = None,
) -> Outcome:
    """From step `t` on. With `held_out` rows and a loss of their scores, that loss decides when to stop."""
    walk, rows, plateau = _new_walk(table, y, recipe, start, t), table.rows.copy(), Plateau()
    run, settle, shuffle_again = entry(_walk), entry(_settle), entry(shuffle_rows)
    rows_of_call, has_settled = int(_CELLS_OF_CALL / (table.row_length + 50)) + 1, False
    parts = [rows[first : first + rows_of_call] for first in range(0, len(rows), rows_of_call)]
    counts_penalty = walk.schedule < _PA1
    tol = recipe.tol if held_out else recipe.tol * table.total_weight(rows) / len(rows)  # the loss grows with weights
    for epoch in range(1, recipe.most_epochs + 1):
        if recipe.shuffles:
            shuffle_again(rows, seed + epoch)
        loss, walk.was_cut = 0.0, False
        for part in parts:
            heed_stop()
            loss += run(walk, part)
        watched = loss + settle(walk) * counts_penalty
        if not isfinite(watched):
            raise DivergenceError(epoch)
        if held_out:
            entry(_score)(walk, held_out[0], scores := np.empty(len(held_out[0])))
            watched = held_out[1](scores)
        if report:
            report(epoch, watched)
        plateau.add(watched, tol)
        if plateau.length >= recipe.patience:
            if has_settled := recipe.schedule != "adaptive" or walk.rate <= _LEAST_RATE:
                break
            walk.rate, plateau.length = walk.rate / 5, 0
    last = average = np.append(walk.values[: table.n_columns], walk.intercept)
    if (n_averaged := walk.t - walk.average_from) > 0:
        average = np.append(walk.offsets[: table.n_columns], walk.intercept_sum) / n_averaged
    return Outcome(Line(last, average), epoch, has_settled, loss, bool(walk.was_cut))


def _new_walk(table: Table, y: np.ndarray, recipe: Recipe, start: Line, t: float) -> Walk:
    tile, n_columns = table.tile(1, False, 1), table.n_columns
    judge = recipe.loss.judge(MOST_ROWS, n_channels=1, stride=1, y=y, unit=1 / len(table.rows))
    judge.scores, judge.slopes = np.zeros((2, MOST_ROWS + WIDTH))
    if table.weights is not None:
        judge.weights = table.weights
    walk = Walk(tile=tile, judge=judge, t=t, scale=1.0, l1=recipe.l1, l2=recipe.l2, alpha=recipe.alpha)
    walk.is_logistic, walk.schedule = recipe.loss.formula is logistic, SCHEDULES.index(recipe.schedule)
    walk.rate, walk.power, walk.steepest = recipe.rate, recipe.power, _STEEPEST * max(1, np.abs(y[table.rows]).max())
    walk.intercept_rate = recipe.has_intercept * (_SPARSE_INTERCEPT_RATE if table.is_sparse else 1.0)
    walk.values = tile.weights = aligned(padded(n_columns), np.float64)
    walk.values[:n_columns], walk.intercept, walk.average_from = (
        start.last[:-1],
        start.last[-1],
        recipe.average_from or inf,
    )
    if recipe.average_from:
        sums, walk.offsets = start.average * max(t - recipe.average_from, 0), aligned(padded(n_columns), np.float64)
        walk.offsets[:n_columns], walk.intercept_sum = sums[:-1], sums[-1]
    if recipe.l1:
        walk.paid, walk.truncate = aligned(padded(n_columns), np.float64), _truncate
    return walk


@kernel
def shuffle_rows(rows: Int64s, seed: int) -> None:
    shuffle(rows, seed)


@kernel
def _walk(walk: Walk, rows: Int64s) -> float:
    """A step for each row. Returns their part of the mean loss, each as it was before its step."""
    tile, judge, loss = walk.tile, walk.judge, 0.0
    last_foreseen = size(rows) - 2 * _AHEAD if size(tile.doubles) + size(tile.singles) > _CELLS_IN_CACHE else 0
    for first in range(0, size(rows), MOST_ROWS):
        count, rates = smaller(size(rows) - first, MOST_ROWS), judge.spare
        _find_rates(walk, rates)
        for i in range(count):
            row = rows[first + i]
            if first + i < last_foreseen:
                expect(tile, tail(rows, first + i + _AHEAD), _AHEAD)
                prefetch(start_of(judge.y) + 8 * rows[first + i + _AHEAD])
                prefetch(start_of(judge.weights if size(judge.weights) else judge.y) + 8 * rows[first + i + _AHEAD])
            fetch(tile, tail(rows, first + i), 1, False)
            if size(tile.starts):
                call(tile.forward, tile, 0)
                product = tile.scores[0]
            else:  # on a narrow row, a call would take as long as the work
                product = inner(tile.cells, walk.values, tile.n_columns)
            judge.scores[i] = score = fused(walk.scale, product, walk.intercept)
            pull = _pull(walk, score, judge.y[row], rates[i])
            _step(walk, pull * judge.weights[row] if size(judge.weights) else pull, rates[i])
        loss += judge_rows(judge, tail(rows, first), count)
    return loss


@inlined
def _find_rates(walk: Walk, rates: Floats) -> None:
    for i in range(0, MOST_ROWS, WIDTH):
        t, lanes = to_float(lane_numbers()) + (walk.t + i), float_lanes(walk.rate)
        if walk.schedule == _OPTIMAL:  # the first step is alpha^(-1/4)
            lanes = 1.0 / (walk.alpha * (t - 1.0) + sqrt(sqrt(walk.alpha)))
        elif walk.schedule == _INVSCALING:
            lanes = lanes * exp(larger(smaller(log(t) * -walk.power, 700.0), -700.0))
        store(rates, i, lanes)


@inlined
def _pull(walk: Walk, score: float, target: float, rate: float) -> float:
    """The multiple of the row to add to the weights."""
    if walk.is_logistic:
        return rate * target / (1 + scalar_exp(smaller(target * score, 300.0)))
    slope = piecewise_slope(walk.judge, score, target)
    if walk.schedule >= _PA1:  # passive-aggressive: just far enough to meet the row (Crammer and others, 2006)
        loss, norm = slope * (score - target) - walk.judge.epsilon * abs(slope), squared_length(walk.tile)
        if walk.schedule == _PA2:
            return -slope * loss / (norm + 0.5 / rate)
        return -slope * smaller(loss / norm, rate) if norm > 0 else 0.0
    if abs(slope) > walk.steepest:
        walk.was_cut, slope = True, walk.steepest if slope > 0 else -walk.steepest
    return -rate * slope


@inlined
def _step(walk: Walk, pull: float, rate: float) -> None:
    tile = walk.tile
    walk.scale *= larger(1 - rate * walk.l2, 0.0)
    if walk.scale < _LEAST_SCALE:
        _fold(walk)
    if pull != 0:
        tile.sums, tile.slopes[0] = walk.values, pull * (1 / walk.scale)
        call(tile.backward, tile, 0)
        if walk.reach > 0:
            tile.sums, tile.slopes[0] = walk.offsets, -walk.reach * tile.slopes[0]
            call(tile.backward, tile, 0)
        walk.intercept += pull * walk.intercept_rate
    if walk.truncate:
        walk.owed += rate * walk.l1
        call(walk.truncate, walk, tile.rows[0])
    if walk.t >= walk.average_from:
        walk.reach += walk.scale
        walk.intercept_sum += walk.intercept
    walk.t += 1


@inlined
def _fold(walk: Walk) -> None:
    """Bring `scale` back to one and `reach` to zero."""
    for j in range(0, size(walk.values), WIDTH):
        if walk.reach > 0:
            store(walk.offsets, j, fused(load(walk.values, j), walk.reach, load(walk.offsets, j)))
        store(walk.values, j, load(walk.values, j) * walk.scale)
    walk.scale, walk.reach = 1.0, 0.0


@kernel
def _settle(walk: Walk) -> float:
    """Fold, and return the penalty. It is not finite if a weight is not."""
    _fold(walk)
    sums = float_lanes(0.0)
    for j in range(0, size(walk.values), WIDTH):
        sizes = absolute(load(walk.values, j))
        sums = fused(sizes, fused(sizes, walk.l2 / 2, walk.l1), sums)
    return total(sums) + 0 * walk.intercept


@inlined
def _truncated(value: Any, paid: Any, owed: float, inverse_scale: float) -> Any:
    lowered, raised = value - (owed + paid) * inverse_scale, value + (owed - paid) * inverse_scale
    return where(value > 0.0, larger(lowered, 0.0), where(value < 0.0, smaller(raised, 0.0), value))


@routine
def _truncate(walk: Walk, row: int) -> int:
    tile, values, paid, offsets, scale, reach = walk.tile, walk.values, walk.paid, walk.offsets, walk.scale, walk.reach
    owed, inverse = walk.owed, 1 / scale
    if size(tile.starts):
        for at in range(tile.starts[row], tile.starts[row + 1]):
            j = tile.columns[at]
            old = values[j]
            values[j] = new = _truncated(old, paid[j], owed, inverse)
            paid[j] += scale * (new - old)
            if reach > 0:
                offsets[j] -= reach * (new - old)
        return 0
    for j in range(0, size(values), WIDTH):
        olds = load(values, j)
        news = _truncated(olds, load(paid, j), owed, inverse)
        store(values, j, news)
        store(paid, j, fused(news - olds, scale, load(paid, j)))
        if reach > 0:
            store(offsets, j, fused(olds - news, reach, load(offsets, j)))
    return 0


@kernel
def _score(walk: Walk, rows: Int64s, scores: Floats) -> None:
    tile = walk.tile
    for i in range(size(rows)):
        fetch(tile, tail(rows, i), 1, False)
        call(tile.forward, tile, 0)
        scores[i] = tile.scores[0] + walk.intercept
