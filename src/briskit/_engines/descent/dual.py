"""Coordinate descent on the dual of a piecewise loss with an L2 penalty, after Hsieh and others (2008).

The weights are minus the sum of the rows, each times its cost and its slope. A turn sets one row's slope to the best
that the others allow. That suits wide tables, where Newton's method has to find the rows on the margin a few at a time.
"""

from math import inf, isfinite

import numpy as np

from briskit._engines.descent.losses import Judge, Loss, judge_rows, piecewise_slope
from briskit._engines.descent.sums import judge_of
from briskit._engines.descent.table import Table
from briskit._engines.descent.tiles import Tile, expect, fetch, shuffle, squared_length
from briskit._engines.descent.vectors import padded
from briskit._engines.moments.operands import across
from briskit._engines.moments.products import product
from briskit._runtime import heed_stop
from briskit._runtime.jit import inlined, kernel, routine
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

_MOST_ROWS_OF_GRAM = 4096
_TURNS_PER_ROW, _MOST_SWEEPS = 4, 30  # between two surveys
_AHEAD = 6


class Dual(Struct):
    tile: Tile
    judge: Judge
    norms: Floats  # the rows' squared lengths, with the intercept's column
    costs: Floats
    slopes: Floats  # (rows, channels)
    intercept_square: float  # of that column's value
    stiffness: float
    propose: Routine  # the row's best slopes into the tile's, given its scores
    loss: float
    matched: float  # the part of the loss that the slopes account for


def squared_lengths(table: Table, extra: float) -> np.ndarray:
    """Of the rows that count, each plus `extra`; zero for the others."""
    norms = np.zeros(table.n_rows)
    table.each_chunk(
        lambda rows, _: entry(_find_norms)(table.tile(1, False, 1), rows, extra, norms), table.rows, table.row_length
    )
    if not isfinite(norms.sum()):
        raise FloatingPointError
    return norms


class DualSolver:
    """It holds what several problems on one table share. Each `solve` may run on a thread of its own."""

    def __init__(self, table: Table, intercept_scale: float) -> None:
        self._table, self._square = table, intercept_scale**2
        self._gram: Table | None = None
        self.norms = squared_lengths(table, self._square)

    def multiply_rows(self) -> None:
        """Where the rows' products with each other are the smaller table, a turn reads a row of those instead."""
        table = self._table
        if not table.is_sparse and table.n_rows <= min(table.n_columns, _MOST_ROWS_OF_GRAM):
            products = product(across(table.matrix))
            products += self._square
            self._gram = Table(products, None, 1)

    def solve(
        self, loss: Loss, y: np.ndarray, costs: np.ndarray, n_channels: int, tol: float, most_steps: int
    ) -> tuple[np.ndarray, int, bool]:
        """The weights, the number of surveys, and whether the duality gap fell below `tol` of the objective."""
        table, rows = self._table, np.flatnonzero(costs)
        own = table.tile(n_channels, self._square > 0, 1)
        tile = own if self._gram is None else self._gram.tile(n_channels, False, 1)
        if self._gram is not None:
            tile.forward = _look_up_scores
        tile.weights = tile.sums = aligned(padded(tile.n_columns + 1) * tile.stride, np.float64)
        judge, slopes = judge_of(tile, loss, y, None, 1.0), np.zeros(table.n_rows * n_channels)
        if n_channels > 1:
            judge.offsets = np.zeros(slopes.size)
        dual = Dual(tile=tile, judge=judge, norms=self.norms, costs=costs, slopes=slopes, stiffness=loss.stiffness)
        dual.intercept_square, dual.propose = self._square, _propose_one if n_channels == 1 else _propose_many
        restless, n_steps, has_converged = rows.copy(), 0, False
        n_restless = len(rows)
        while n_steps < most_steps and not has_converged:
            n_turns, n_steps = 0, n_steps + 1
            for sweep in range(n_steps * _MOST_SWEEPS, (n_steps + 1) * _MOST_SWEEPS):
                heed_stop()
                if n_turns < _TURNS_PER_ROW * len(rows):
                    n_turns += n_restless
                    n_restless = entry(_sweep)(dual, restless[:n_restless], sweep)
            n_restless, value = entry(_survey)(dual, rows, restless)
            has_converged = dual.loss - dual.matched <= tol * value or not n_restless
        weights = own.sums = table.zeros(n_channels)
        dual.tile = own
        entry(_combine)(dual, rows)
        return weights, n_steps, has_converged


@kernel
def _find_norms(tile: Tile, rows: Int64s, extra: float, norms: Floats) -> None:
    for at in range(size(rows)):
        fetch(tile, tail(rows, at), 1, True)
        norms[rows[at]] = squared_length(tile) + extra


@routine
def _look_up_scores(tile: Tile, _: int) -> int:
    """On the rows' products, what `backward` keeps up to date are the scores themselves."""
    for k in range(tile.stride):
        tile.scores[k] = tile.weights[tile.rows[0] * tile.stride + k]
    return 0


@routine
def _propose_one(dual: Dual, row: int) -> int:
    judge, score, old = dual.judge, dual.tile.scores[0], dual.slopes[row]
    target, give, slack = judge.y[row], dual.costs[row] * dual.norms[row], 1 / dual.stiffness
    judge.stiffness = dual.stiffness
    exact = piecewise_slope(judge, score, target)
    dual.loss += dual.costs[row] * (exact * (score - target - slack * exact / 2) - judge.epsilon * abs(exact))
    dual.matched += dual.costs[row] * (old * (score - target - slack * old / 2) - judge.epsilon * abs(old))
    judge.stiffness = 1 / (give + slack)
    dual.tile.slopes[0] = piecewise_slope(judge, score + give * old, target)
    return 0


@routine
def _propose_many(dual: Dual, row: int) -> int:
    judge, scores, n_channels = dual.judge, dual.tile.scores, dual.tile.n_channels
    old, offsets, own = tail(dual.slopes, row * n_channels), tail(judge.offsets, row * n_channels), int(judge.y[row])
    give, top, matched = dual.costs[row] * dual.norms[row] + 1e-300, -inf, -old[own]
    for k in range(n_channels):
        offsets[k] = (k != own) + give * (old[k] + (k == own))
        top, matched = max(top, scores[k] + (k != own)), matched + old[k] * scores[k]
    dual.loss += dual.costs[row] * (top - scores[own])
    dual.matched += dual.costs[row] * matched
    judge.stiffness = 1 / give
    judge_rows(judge, dual.tile.rows, 1)
    return 0


@inlined
def _wants_to_move(dual: Dual, rows: Int64s) -> bool:
    """Of the first of `rows`."""
    tile, has_changed = dual.tile, False
    fetch(tile, rows, 1, True)
    call(tile.forward, tile, 0)
    call(dual.propose, dual, rows[0])
    for k in range(tile.n_channels):
        has_changed |= tile.slopes[k] != dual.slopes[rows[0] * tile.n_channels + k]
    return has_changed


@inlined
def _add_row(dual: Dual) -> None:
    tile = dual.tile
    call(tile.backward, tile, 0)
    for k in range(tile.n_channels * tile.has_intercept):
        tile.sums[tile.n_columns * tile.stride + k] += (dual.intercept_square - 1) * tile.slopes[k]


@kernel
def _sweep(dual: Dual, rows: Int64s, seed: int) -> int:
    """Give each row a turn, in a random order. Those that moved are left at the front, and counted."""
    tile, n_moved = dual.tile, 0
    shuffle(rows, seed)
    for turn in range(size(rows)):
        row = rows[turn]
        if turn + 2 * _AHEAD < size(rows):
            expect(tile, tail(rows, turn + _AHEAD), _AHEAD)
            offset = 8 * rows[turn + _AHEAD]
            for address in (start_of(dual.judge.y), start_of(dual.norms), start_of(dual.costs)):
                prefetch(address + offset)
            prefetch(start_of(dual.slopes) + offset * tile.n_channels)
        if _wants_to_move(dual, tail(rows, turn)):
            slopes = tail(dual.slopes, row * tile.n_channels)
            for k in range(tile.n_channels):
                slopes[k], tile.slopes[k] = tile.slopes[k], dual.costs[row] * (slopes[k] - tile.slopes[k])
            _add_row(dual)
            rows[n_moved], n_moved = row, n_moved + 1
    return n_moved


@kernel
def _survey(dual: Dual, rows: Int64s, restless: Int64s) -> tuple[int, float]:
    """List and count the rows that would move, and find the objective. No row moves."""
    tile, n_restless, squares = dual.tile, 0, 0.0
    dual.loss = dual.matched = 0.0
    for turn in range(size(rows)):
        row = rows[turn]
        if _wants_to_move(dual, tail(rows, turn)):
            restless[n_restless], n_restless = row, n_restless + 1
        for k in range(tile.n_channels):
            squares -= dual.costs[row] * dual.slopes[row * tile.n_channels + k] * tile.scores[k]
    return n_restless, dual.loss + squares / 2


@kernel
def _combine(dual: Dual, rows: Int64s) -> None:
    tile = dual.tile
    for turn in range(size(rows)):
        fetch(tile, tail(rows, turn), 1, True)
        for k in range(tile.n_channels):
            tile.slopes[k] = -dual.costs[rows[turn]] * dual.slopes[rows[turn] * tile.n_channels + k]
        _add_row(dual)
