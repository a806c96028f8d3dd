"""The mean loss of a table and its derivatives in the weights.

Each is a sum over rows, worked out chunk by chunk in one pass and then merged. The solvers see nothing else of the
table. What belongs to single rows, their scores and curvatures, stays here.
"""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from briskit._engines.descent.losses import Judge, Loss, judge_rows
from briskit._engines.descent.products import multiply, new_product, set_factors
from briskit._engines.descent.table import Table, stride_of
from briskit._engines.descent.tiles import MOST_ROWS, Tile, fetch, keep, recall
from briskit._engines.descent.vectors import inner, load_first, padded, round_up
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, float_lanes, fused, larger, smaller, total
from briskit._runtime.structs import Floats, Int64s, aligned, call, entry, size, tail

_CELLS_OF_TILE = 2400  # one tile is worked on and the next arrives, both in the first cache
_BAND = 24  # rows of a Hessian, whose cells left of the diagonal are skipped
_NOTHING = np.empty(0)


class Sums:
    """`y` holds a target for each row of the table. `offsets` are for `widest_margin`."""

    def __init__(self, table: Table, loss: Loss, y: np.ndarray, n_channels: int, has_intercept: bool) -> None:
        self.table, self.n_channels, self.has_intercept = table, n_channels, has_intercept
        self.shape = (padded(table.n_columns + 1), stride_of(n_channels))
        self.scores, self._before, self.curvatures = np.zeros((3, table.n_rows, n_channels))
        self.slopes = _NOTHING  # kept like the scores, if a solver makes room
        self.product = new_product()  # the calling thread's
        self._means: np.ndarray | None = None
        self._height = MOST_ROWS
        if n_channels == 1 and not table.is_sparse:
            self._height = min(MOST_ROWS, max(WIDTH, _CELLS_OF_TILE // table.n_columns & -WIDTH))
        cycles_of_cell = max(1, self.shape[1] // WIDTH) * (3 if table.is_sparse else 0.6 if n_channels == 1 else 1.2)
        self.cycles_of_row = table.row_length * cycles_of_cell + 12 + 4 * self.shape[1]
        self._tiles: dict[int, Tile] = {}
        self._judges: dict[int, Judge] = {}
        self.set_loss(loss, y)
        self.set_rows(table.rows)

    def set_loss(self, loss: Loss, y: np.ndarray, offsets: np.ndarray = _NOTHING) -> None:
        """Its formula stays the same."""
        self.loss, self._y, self._offsets = loss, y, offsets
        for judge in self._judges.values():
            judge.stiffness, judge.y, judge.offsets = loss.stiffness, y, offsets

    def set_rows(self, rows: np.ndarray) -> None:
        self.rows, self._unit = rows, 1 / self.table.total_weight(rows)
        for judge in self._judges.values():
            judge.unit = self._unit

    def measure(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient. The other derivatives are then taken at these weights."""

        wants_means = self._means is None and self.rows is self.table.rows

        def work(rows: np.ndarray, worker: int) -> tuple[float, np.ndarray]:
            sums, tile, judge = np.zeros((1 + wants_means, *self.shape)), self._tile(worker), self._judge(worker)
            kept = (self.scores, self.slopes, self.curvatures)
            return entry(_measure)(tile, judge, rows, self._height, weights, sums, *kept), sums

        loss, sums = self._merged(work, self.rows, self.cycles_of_row, weights.size)
        if wants_means:
            self._means = sums[1, : self.table.n_columns, 0]
        return loss, sums[0]

    def column_means(self) -> np.ndarray:
        """The first `measure` of all rows finds them in passing."""
        assert self._means is not None
        return self._means + (0 if self.table.centre is None else self.table.centre[: len(self._means)])

    def start_line(self) -> None:
        """The line runs from the weights last measured, at 0, through those measured next, at 1."""
        self.scores, self._before = self._before, self.scores

    def along_line(self, place: float) -> tuple[float, float]:
        """The loss and its slope, without reading the table."""

        def work(rows: np.ndarray, worker: int) -> tuple[float, float]:
            moves = np.zeros(MOST_ROWS * self.shape[1])
            return entry(_follow)(
                self._tile(worker), self._judge(worker), rows, self._before, self.scores, moves, place
            )

        return self._merged(work, self.rows, 12 + 4 * self.shape[1], 1)

    def largest_move(self) -> float:
        """Of any score, on the line."""
        return float(np.abs(self.scores - self._before).max())

    def curved_rows(self) -> np.ndarray:
        """Those that second derivatives need."""
        if not self.loss.has_flat_parts:
            return self.rows
        is_curved = self.curvatures.any(axis=1) if self.n_channels > 1 else self.curvatures[:, 0] > 0
        return is_curved.nonzero()[0] if len(self.rows) == len(is_curved) else self.rows[is_curved[self.rows]]

    def times_hessian(self, rows: np.ndarray, direction: np.ndarray) -> np.ndarray:
        def work(rows: np.ndarray, worker: int) -> tuple[np.ndarray]:
            sums = np.zeros(self.shape)
            entry(_bend)(self._tile(worker), rows, self._height, direction, sums, self.curvatures)
            return (sums,)

        return self._merged(work, rows, self.cycles_of_row, direction.size)[0]

    def diagonal(self, rows: np.ndarray) -> np.ndarray:
        """The Hessian's entries between each weight and its channel's intercept, and between each and itself."""

        def work(rows: np.ndarray, worker: int) -> tuple[np.ndarray]:
            sums = np.zeros((2, *self.shape))
            entry(_add_diagonal)(self._tile(worker), rows, self._height, sums, self.curvatures)
            return (sums,)

        return self._merged(work, rows, 2 * self.cycles_of_row, 2 * self.shape[0] * self.shape[1])[0]

    def cycles_of_hessian_row(self, is_whole: bool) -> float:
        return self._count_blocks(is_whole) * ((self.table.n_columns + 16) ** 2 / 24) + self.table.n_columns / 2

    def hessian(self, rows: np.ndarray, is_whole: bool) -> np.ndarray:
        """The upper triangle of the block for each channel, or if `is_whole` for each (k, l) with l <= k in turn."""
        shape = (self._count_blocks(is_whole), self.table.n_columns + 1, self.shape[0])

        def work(rows: np.ndarray, worker: int) -> tuple[np.ndarray]:
            tile, n_sums = self._tile(worker), shape[0] * shape[1] * shape[2]
            if "product" not in vars(tile):
                tile.product = new_product() if worker else self.product
            memory = aligned(n_sums + MOST_ROWS * shape[2], np.float64)
            entry(_add_hessian)(tile, rows, is_whole, memory[:n_sums], memory[n_sums:], self.curvatures)
            return (memory[:n_sums].reshape(shape),)

        return self._merged(work, rows, self.cycles_of_hessian_row(is_whole), shape[0] * shape[1] * shape[2])[0]

    def _count_blocks(self, is_whole: bool) -> int:
        return self.n_channels * (self.n_channels + 1) // 2 if is_whole else self.n_channels

    def _merged(self, work: Callable[[np.ndarray, int], Any], rows: np.ndarray, cycles: float, n_sums: int) -> Any:
        parts = self.table.each_chunk(work, rows, cycles, n_sums)
        return parts[0] if len(parts) == 1 else [reduce(iadd, each) for each in zip(*parts, strict=True)]

    def _tile(self, worker: int) -> Tile:
        if worker not in self._tiles:
            self._tiles[worker] = self.table.tile(self.n_channels, self.has_intercept)
        return self._tiles[worker]

    def _judge(self, worker: int) -> Judge:
        if worker not in self._judges:
            self._judges[worker] = judge_of(self._tile(worker), self.loss, self._y, self.table.weights, self._unit)
            if self._offsets.size:
                self._judges[worker].offsets = self._offsets
        return self._judges[worker]


def judge_of(tile: Tile, loss: Loss, y: np.ndarray, weights: np.ndarray | None, unit: float) -> Judge:
    judge = loss.judge(MOST_ROWS, n_channels=tile.n_channels, stride=tile.stride, y=y, unit=unit)
    judge.scores, judge.slopes = tile.scores, tile.slopes
    if weights is not None:
        judge.weights = weights
    return judge


@kernel
def _measure(
    tile: Tile,
    judge: Judge,
    rows: Int64s,
    height: int,
    weights: Floats,
    sums: Floats,
    scores: Floats,
    slopes: Floats,
    curvatures: Floats,
) -> float:
    """`sums` takes the gradient and then, if it is twice as long, the columns' means."""
    tile.weights, tile.sums, loss = weights, sums, 0.0
    for first in range(0, size(rows), height):
        fetch(tile, tail(rows, first), smaller(size(rows) - first, height), True)
        call(tile.forward, tile, 0)
        loss += judge_rows(judge, tile.rows, tile.count)
        call(tile.backward, tile, 0)
        keep(tile, scores, tile.scores)
        keep(tile, curvatures, judge.curvatures)
        if size(slopes):
            keep(tile, slopes, tile.slopes)
        if size(sums) > size(weights):
            for i in range(tile.count):
                tile.slopes[i * tile.stride] = judge.shares[i]
            tile.sums = tail(sums, size(weights))
            call(tile.backward, tile, 0)
            tile.sums = sums
    return loss


@kernel
def _follow(
    tile: Tile, judge: Judge, rows: Int64s, before: Floats, after: Floats, moves: Floats, place: float
) -> tuple[float, float]:
    loss = slope = 0.0
    for first in range(0, size(rows), MOST_ROWS):
        tile.rows, tile.count = tail(rows, first), smaller(size(rows) - first, MOST_ROWS)
        recall(tile, before, tile.scores)
        recall(tile, after, moves)
        for at in range(0, tile.count * tile.stride, WIDTH):
            store(moves, at, load(moves, at) - load(tile.scores, at))
            store(tile.scores, at, fused(load(moves, at), place, load(tile.scores, at)))
        loss += judge_rows(judge, tile.rows, tile.count)
        slope += inner(moves, tile.slopes, tile.count * tile.stride)
    return loss, slope


@inlined
def _sum_of_row(values: Any, stride: int) -> float:
    """Never zero."""
    sums = float_lanes(1e-300)
    for k in range(0, stride, WIDTH):
        sums += load(values, k)
    return total(sums)


@kernel
def _bend(tile: Tile, rows: Int64s, height: int, direction: Floats, sums: Floats, curvatures: Floats) -> None:
    tile.weights, tile.sums, stride = direction, sums, tile.stride
    for first in range(0, size(rows), height):
        fetch(tile, tail(rows, first), smaller(size(rows) - first, height), True)
        recall(tile, curvatures, tile.slopes)
        call(tile.forward, tile, 0)
        for i in range(tile.count):
            slopes, moves = tail(tile.slopes, i * stride), tail(tile.scores, i * stride)
            if stride == 1:
                slopes[0] *= moves[0]
            else:
                mean = inner(slopes, moves, stride) / _sum_of_row(slopes, stride)
                for k in range(0, stride, WIDTH):
                    store(slopes, k, load(slopes, k) * (load(moves, k) - mean))
        call(tile.backward, tile, 0)


@kernel
def _add_diagonal(tile: Tile, rows: Int64s, height: int, sums: Floats, curvatures: Floats) -> None:
    stride, pitch = tile.stride, round_up(tile.n_columns)
    for first in range(0, size(rows), height):
        fetch(tile, tail(rows, first), smaller(size(rows) - first, height), True)
        recall(tile, curvatures, tile.slopes)
        for i in range(tile.count * (stride > 1)):
            slopes = tail(tile.slopes, i * stride)
            whole = _sum_of_row(slopes, stride)
            for k in range(0, stride, WIDTH):
                store(slopes, k, load(slopes, k) * larger(1.0 - load(slopes, k) / whole, 1e-16))
        tile.sums, tile.is_squared = sums, False
        call(tile.backward, tile, 0)
        for i in range(tile.count * (size(tile.starts) == 0)):
            for j in range(0, tile.n_columns, WIDTH):
                cells = load_first(tile.cells, i * tile.pitch + j, tile.n_columns - j)
                store(tile.room, i * pitch + j, cells * cells)
        tile.sums, tile.is_squared, tile.cells, tile.pitch = tail(sums, size(sums) // 2), True, tile.room, pitch
        call(tile.backward, tile, 0)
    tile.is_squared = False


@kernel
def _add_hessian(tile: Tile, rows: Int64s, is_whole: bool, sums: Floats, scaled: Floats, curvatures: Floats) -> None:
    stride, n_columns, pitch = tile.stride, tile.n_columns, round_up(tile.n_columns + 1)
    for first in range(0, size(rows), MOST_ROWS):
        fetch(tile, tail(rows, first), smaller(size(rows) - first, MOST_ROWS), True)
        if size(tile.starts):
            call(tile.copy, tile, 0)
        recall(tile, curvatures, tile.slopes)
        for i in range(tile.count * (stride > 1)):
            tile.scores[i] = 1 / _sum_of_row(tail(tile.slopes, i * stride), stride)
        block = sums
        for k in range(tile.n_channels):
            for other in range(0 if is_whole else k, k + 1):
                for i in range(tile.count):
                    curvature = tile.slopes[i * stride + k]
                    if stride > 1:
                        curvature *= (k == other) - tile.slopes[i * stride + other] * tile.scores[i]
                    for j in range(0, n_columns, WIDTH):
                        store(
                            scaled, i * pitch + j, load_first(tile.cells, i * tile.pitch + j, n_columns - j) * curvature
                        )
                    scaled[i * pitch + n_columns] = curvature * tile.has_intercept
                    block[n_columns * pitch + n_columns] += curvature * tile.has_intercept
                for j in range(0, n_columns, _BAND):
                    corner, shape = (
                        tail(block, j * pitch + j),
                        (smaller(n_columns - j, _BAND), n_columns + 1 - j, tile.count),
                    )
                    set_factors(tile.product, tail(tile.cells, j), 1, tile.pitch, tail(scaled, j), pitch)
                    multiply(tile.product, corner, pitch, corner, pitch, shape)
                block = tail(block, (n_columns + 1) * pitch)
