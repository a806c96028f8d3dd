"""Each column's weight, mean, variance and extremes, in one pass that skips gaps.

A piece of rows is read as one flat run against a *tile* of accumulators, 32 rows long, so the compiler turns the inner
loop into vector code whatever the number of columns. Which accumulator a cell meets depends on its row alone: the
bits are the same for any layout and any number of threads.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.columns.blocks import add_up_blocks
from briskit._engines.columns.entries import row_parts
from briskit._engines.columns.numbers import LONG, Numbers, in_parallel
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.structs import Floats, Int32s, entry, size, tail

_ROWS_OF_TILE = 32
_ROWS_OF_PIECE = 1 << 17
_CELLS_IN_CACHE = 1 << 17
_UNWEIGHTED = np.empty(0)


class Moments(NamedTuple):
    """By column, or by group and column. Without weight, mean and variance are NaN."""

    weight: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    def merged(self, other: "Moments") -> "Moments":
        return Moments(*np.stack([self, other], axis=1)).pooled()

    def pooled(self) -> "Moments":
        """Of all groups together."""
        return _merge(self.weight, self.mean, 0.0, self.variance * self.weight)


def column_moments(numbers: Numbers, weights: np.ndarray | None = None) -> Moments:
    def add(cells: np.ndarray, rows: slice, tiles: np.ndarray) -> None:
        by_cell = _UNWEIGHTED if weights is None else weights[rows].repeat(cells.shape[1])
        entry(_add_to_moments)(cells, by_cell, *tiles)

    moments = _merge(*_accumulate(numbers, [0.0] * 4, add))
    if not np.isfinite(moments.mean[moments.weight > 0]).all():
        numbers.refuse_infinity()
    return moments


def group_moments(
    matrix: np.ndarray, groups: np.ndarray, n_groups: int, weights: np.ndarray | None = None
) -> tuple[Moments, bool]:
    """By group and column, given each row's group as int32; and whether every cell is finite."""

    def add(cells: np.ndarray, rows: slice, sums: np.ndarray) -> bool:
        return entry(_add_to_groups)(cells, groups[rows], _UNWEIGHTED if weights is None else weights[rows], *sums)

    parts, is_finite = add_up_blocks(matrix, (4, n_groups, matrix.shape[1]), add)
    return _merge(*parts.swapaxes(0, 1)), is_finite


def column_extremes(numbers: Numbers) -> tuple[np.ndarray, np.ndarray]:
    """Least and greatest values, NaN for a column of gaps."""
    lows, highs = _accumulate(numbers, [np.inf, -np.inf], lambda cells, _, tiles: entry(_widen)(cells, *tiles))
    low, high = lows.min(axis=0), highs.max(axis=0)
    if low.min() == -np.inf or high.max() == np.inf:
        numbers.refuse_infinity()
    return np.where(low > high, np.nan, low), np.where(low > high, np.nan, high)


def sparse_moments(matrix: Any, weights: np.ndarray | None = None) -> Moments:
    """Of a CSR matrix without duplicates. The zeros that it leaves out are merged in as parts of their own."""
    n_columns = matrix.shape[1]

    def work(rows: slice) -> np.ndarray:
        starts = matrix.indptr[rows.start : rows.stop + 1]
        entries = slice(starts[0], starts[-1])
        values = np.ascontiguousarray(matrix.data[entries], np.float64)
        columns = np.ascontiguousarray(matrix.indices[entries], np.int32)
        by_entry = _UNWEIGHTED if weights is None else weights[rows].repeat(np.diff(starts))
        sums, stored = np.zeros((4, 2, n_columns)), np.zeros(n_columns)
        entry(_add_entries)(values, columns, by_entry, stored, *sums[:, 0])
        # Summed in the kernel's order, so that a full column leaves exactly 0.
        sums[0, 1] = (len(starts) - 1 if weights is None else weights[rows].cumsum()[-1]) - stored
        return sums

    parts = in_parallel(work, row_parts(matrix), matrix.nnz)
    return _merge(*np.concatenate(parts, axis=1))


def _accumulate(
    numbers: Numbers, starts: Sequence[float], add: Callable[[np.ndarray, slice, np.ndarray], None]
) -> np.ndarray:
    """Every accumulator once `add` has seen all cells: (kind, accumulator, column)."""
    n_rows, n_columns = numbers.shape
    depth = _ROWS_OF_TILE if n_rows >= LONG else 1
    found = np.empty((len(starts), -(-n_rows // _ROWS_OF_PIECE), depth, n_columns))
    blank = np.repeat(starts, depth * numbers.blocks[0].shape[1]).reshape(len(starts), depth, -1)
    step = max(1, _CELLS_IN_CACHE // blank[0].size) * depth

    def work(piece: np.ndarray, rows: slice, columns: slice) -> None:
        tiles = blank.copy()
        for start in range(0, len(piece), step):
            cells = np.ascontiguousarray(piece[start : start + step], np.float64)
            add(cells, slice(rows.start + start, rows.start + start + len(cells)), tiles)
        found[:, rows.start // _ROWS_OF_PIECE, :, columns] = tiles

    numbers.each_piece(work, _ROWS_OF_PIECE)
    return found.reshape(len(starts), -1, n_columns)


def _merge(weights: np.ndarray, origins: np.ndarray, offsets: Any, squares: np.ndarray) -> Moments:
    """Chan's rule over the first axis. A part's mean is origin plus offset, kept apart so that no digit is lost."""
    counts = weights > 0
    weight = weights.sum(axis=0)
    origin = origins[weights.argmax(axis=0), *np.indices(weight.shape, sparse=True)]
    with np.errstate(all="ignore"):
        means = np.where(counts, origins - origin + offsets, 0)
        mean = (weights * means).sum(axis=0) / weight
        spread = np.where(counts, squares + weights * (means - mean) ** 2, 0).sum(axis=0)
        return Moments(weight, origin + mean, spread / weight)


@inlined
def _add(value: float, weight: float, at: int, weights: Any, origins: Any, offsets: Any, squares: Any) -> None:
    """Welford's update, on distances from the first value met: a constant has a variance of exactly zero."""
    counts = (value == value) & (weight > 0)
    before, known = weights[at], origins[at]
    origin = value if before == 0 else known
    distance = value - origin - offsets[at]
    step = distance * (weight / (before + weight))
    weights[at] = before + (weight if counts else 0.0)
    origins[at] = origin
    offsets[at] += step if counts else 0.0
    squares[at] += weight * distance * (distance - step) if counts else 0.0


@kernel
def _add_to_moments(
    cells: Floats, by_cell: Floats, weights: Floats, origins: Floats, offsets: Floats, squares: Floats
) -> None:
    for start in range(0, size(cells), size(weights)):
        length = min(size(weights), size(cells) - start)
        if size(by_cell):
            for at in range(length):
                _add(cells[start + at], by_cell[start + at], at, weights, origins, offsets, squares)
        else:
            for at in range(length):
                _add(cells[start + at], 1.0, at, weights, origins, offsets, squares)


@kernel
def _add_to_groups(
    cells: Floats, groups: Int32s, by_row: Floats, weights: Floats, origins: Floats, offsets: Floats, squares: Floats
) -> bool:
    n_columns, n_faults = size(cells) // size(groups), 0
    for row in range(size(groups)):
        values, first = tail(cells, row * n_columns), groups[row] * n_columns
        weight = by_row[row] if size(by_row) else 1.0
        for column in range(n_columns):
            n_faults += values[column] * 0 != 0
            _add(values[column], weight, first + column, weights, origins, offsets, squares)
    return n_faults == 0


@kernel
def _add_entries(
    values: Floats,
    columns: Int32s,
    by_entry: Floats,
    stored: Floats,
    weights: Floats,
    origins: Floats,
    offsets: Floats,
    squares: Floats,
) -> None:
    for at in range(size(values)):
        weight = by_entry[at] if size(by_entry) else 1.0
        stored[columns[at]] += weight
        _add(values[at], weight, columns[at], weights, origins, offsets, squares)


@kernel
def _widen(cells: Floats, lows: Floats, highs: Floats) -> None:
    for start in range(0, size(cells), size(lows)):
        run = tail(cells, start)
        for at in range(min(size(lows), size(run))):
            value, low, high = run[at], lows[at], highs[at]
            lows[at] = value if value < low else low
            highs[at] = value if value > high else high
