"""All that naive Bayes needs to know of its rows. No smoothing is in it yet, and those of two tables merge."""

from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.bayes.coarse import united
from briskit._engines.columns.blocks import add_up_blocks
from briskit._engines.columns.entries import row_parts
from briskit._engines.columns.moments import Moments
from briskit._engines.columns.numbers import in_parallel
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.structs import Floats, Int32s, Int64s, entry, size, tail


class Summary(NamedTuple):
    """Every array but `values` has a row for each class. A model fills the fields that it needs."""

    class_weights: np.ndarray
    moments: Moments | None = None
    sums: np.ndarray | None = None
    tallies: list[np.ndarray] | None = None  # for each column, the weight of each level
    values: np.ndarray | None = None  # of the coarse ones among the columns of `moments`

    def merged(self, other: "Summary") -> "Summary":
        """Both have the same classes and columns. Either may know more levels, after those of the other."""
        return Summary(
            self.class_weights + other.class_weights,
            self.moments and other.moments and self.moments.merged(other.moments),
            None if self.sums is None or other.sums is None else self.sums + other.sums,
            self.tallies and other.tallies and list(map(_added, self.tallies, other.tallies)),
            None if self.values is None or other.values is None else united(self.values, other.values),
        )


class Rows(NamedTuple):
    """Each row's class, as int32, and its weight."""

    codes: np.ndarray
    weights: np.ndarray
    n_classes: int

    def class_weights(self) -> np.ndarray:
        return np.bincount(self.codes, self.weights, self.n_classes)


def class_sums(matrix: Any, rows: Rows, low: float, high: float, threshold: float = np.nan) -> tuple[np.ndarray, bool]:
    """Weighted sums by class and column, of an array or CSR matrix, and whether all cells lie from `low` to `high`.

    With a `threshold`, a cell above it counts as 1 and any other as 0.
    """
    shape = (rows.n_classes, matrix.shape[1])

    def add(cells: np.ndarray, part: slice, sums: np.ndarray) -> bool:
        return entry(_add_cells)(cells, rows.codes[part], rows.weights[part], low, high, threshold, sums)

    if isinstance(matrix, np.ndarray):
        parts, is_sound = add_up_blocks(matrix, shape, add)
        return parts.sum(axis=0), is_sound

    def add_entries(part: slice) -> tuple[np.ndarray, bool]:
        starts, sums = matrix.indptr[part.start : part.stop + 1].astype(np.int64), np.zeros(shape)
        values = np.ascontiguousarray(matrix.data[starts[0] : starts[-1]], np.float64)
        columns = np.ascontiguousarray(matrix.indices[starts[0] : starts[-1]], np.int32)
        labelled = (rows.codes[part], rows.weights[part])
        return sums, entry(_add_entries)(values, columns, starts, shape[1], *labelled, low, high, threshold, sums)

    partial_sums, are_sound = zip(*in_parallel(add_entries, row_parts(matrix, shape[0]), matrix.nnz), strict=True)
    return sum(partial_sums[1:], partial_sums[0]), all(are_sound)


def level_tallies(matrix: np.ndarray, rows: Rows, n_levels: np.ndarray) -> tuple[list[np.ndarray], bool]:
    """For each column of levels, the weight by class and level; and whether every cell is finite and not negative.

    A cell that is no level of its column is passed over.
    """
    starts = level_starts(n_levels)

    def add(cells: np.ndarray, part: slice, tallies: np.ndarray) -> bool:
        return entry(_add_levels)(cells, rows.codes[part], rows.weights[part], starts, tallies)

    parts, is_sound = add_up_blocks(matrix, (rows.n_classes, starts[-1]), add)
    return by_column(parts.sum(axis=0), starts), is_sound


def level_starts(n_levels: Any) -> np.ndarray:
    """Where each column's levels begin when all stand side by side, and where the last end."""
    starts = np.zeros(len(n_levels) + 1, np.int64)
    starts[1:] = n_levels
    return starts.cumsum()


def by_column(side_by_side: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    return [side_by_side[:, start:stop] for start, stop in pairwise(starts.tolist())]


def _added(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    narrow, wide = sorted([one, other], key=np.shape)
    total = wide.copy()
    total[:, : narrow.shape[1]] += narrow
    return total


@inlined
def _amount(value: float, threshold: float) -> float:
    return 1.0 if value > threshold else 0.0 if value <= threshold else value


@kernel
def _add_cells(
    cells: Floats, codes: Int32s, weights: Floats, low: float, high: float, threshold: float, sums: Floats
) -> bool:
    n_columns, n_sound = size(cells) // size(codes), 0
    for row in range(size(codes)):
        values, totals, weight = tail(cells, row * n_columns), tail(sums, codes[row] * n_columns), weights[row]
        for column in range(n_columns):
            value = values[column]
            n_sound += (low <= value) & (value <= high)
            totals[column] += weight * _amount(value, threshold)
    return n_sound == size(cells)


@kernel
def _add_entries(
    values: Floats,
    columns: Int32s,
    starts: Int64s,
    n_columns: int,
    codes: Int32s,
    weights: Floats,
    low: float,
    high: float,
    threshold: float,
    sums: Floats,
) -> bool:
    n_sound = 0
    for row in range(size(codes)):
        totals, weight = tail(sums, codes[row] * n_columns), weights[row]
        for at in range(starts[row] - starts[0], starts[row + 1] - starts[0]):
            value = values[at]
            n_sound += (low <= value) & (value <= high)
            totals[columns[at]] += weight * _amount(value, threshold)
    return n_sound == size(values)


@kernel
def _add_levels(cells: Floats, codes: Int32s, weights: Floats, starts: Int64s, tallies: Floats) -> bool:
    n_columns, is_sound = size(starts) - 1, True
    for row in range(size(codes)):
        totals, weight = tail(tallies, codes[row] * starts[n_columns]), weights[row]
        for column in range(n_columns):
            level = cells[row * n_columns + column]
            if 0 <= level < starts[column + 1] - starts[column]:
                totals[starts[column] + int(level)] += weight
            else:
                is_sound &= 0 <= level < inf
    return is_sound
