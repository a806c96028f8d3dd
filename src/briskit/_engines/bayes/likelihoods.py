"""From summaries to smoothed distributions, and from those to each row's log likelihood under each class."""

from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from briskit._engines.bayes.coarse import least_steps
from briskit._engines.bayes.summaries import level_starts
from briskit._engines.columns.blocks import each_block
from briskit._engines.columns.moments import Moments
from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.moments.entries import Entries, times
from briskit._engines.moments.products import NotFiniteError
from briskit._engines.moments.projection import project
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load
from briskit._runtime.lanes import WIDTH, float_lanes, total, where
from briskit._runtime.structs import Floats, Int64s, entry, size, tail

# What has probability zero is scored as the least likely thing that a float can hold. So a count of zero times its
# logarithm is zero, and where every class rules a row out, the one that does so least often wins.
LEAST_LOG = float(np.log(np.finfo(np.float64).tiny))
_SHARE_IF_CONSTANT = 0.01
_DEVIATIONS_IN_STEP = 6  # as in Weka


def smoothed_normals(
    moments: Moments, values: np.ndarray, smoothing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Means and variances by class and column, and what was added to each column's variances.

    That is a share of the column's own variance, so that its unit does not matter. A class with no value in a
    column takes the mean and variance of all classes. One with a single value takes a share of that variance, or any
    other value would rule it out, whatever the rest of the row says. A rare indicator would do the same, so no
    deviation is below a sixth of the least step between the `values` of a coarse column.
    """
    weight, mean, variance = moments.pooled()
    mean, variance = np.where(weight > 0, [mean, variance], 0)
    added, is_known = smoothing * variance, moments.weight > 0
    own = np.where(moments.variance == 0, _SHARE_IF_CONSTANT * variance, moments.variance)
    with np.errstate(over="ignore"):
        least = np.square(least_steps(values) / _DEVIATIONS_IN_STEP)
    return np.where(is_known, moments.mean, mean), np.fmax(np.where(is_known, own, variance), least) + added, added


def smoothed_levels(tallies: list[np.ndarray], alpha: float) -> list[np.ndarray]:
    """For each column, log P(level | class) once `alpha` is added to every count."""
    smoothed = [counts + alpha for counts in tallies]
    with np.errstate(divide="ignore", invalid="ignore"):
        return [np.log(counts / counts.sum(axis=1, keepdims=True)) for counts in smoothed]


def log_shares(counts: np.ndarray, totals: Any) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(counts) - np.log(totals)


def add_normals(matrix: np.ndarray, means: np.ndarray, variances: np.ndarray, joint: np.ndarray) -> bool:
    """Add the log densities to `joint`, passing over gaps. Returns whether there were none.

    A column without variance cannot tell classes apart, and is left out.
    """
    means, spread = np.ascontiguousarray(means, np.float64), np.ascontiguousarray(variances, np.float64)
    scales = np.where(spread > 0, 2 * spread, inf) ** -0.5
    heights = np.log(np.where(spread > 0, 2 * np.pi * spread, 1)) * -0.5
    return each_block(
        matrix, lambda cells, rows: entry(_add_normals)(cells, len(cells), means, scales, heights, joint[rows])
    )


def weighted_sums(matrix: Any, factors: np.ndarray, offsets: np.ndarray, threshold: float | None) -> np.ndarray:
    """`project`, also of integers. With a `threshold`, a cell above it counts as 1 and any other as 0."""

    def convert(cells: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        if threshold is not None and cells.dtype.kind == "f" and not np.isfinite(cells).all():
            raise NotFiniteError
        amounts[:] = cells if threshold is None else cells > np.float64(threshold)
        return amounts

    if not isinstance(matrix, np.ndarray):
        values = given = matrix.data
        if threshold is not None or given.dtype != np.float64:
            values = np.empty(len(given))
            in_parallel(lambda part: convert(given[part], values[part]), row_ranges(len(given), 1), len(given))
        return times(Entries.of(matrix, values), factors, offsets)
    if threshold is None and matrix.dtype in (np.float32, np.float64):
        return project(matrix, factors, offsets)
    sums = np.empty((len(matrix), len(factors)))

    def work(cells: np.ndarray, rows: slice) -> bool:
        sums[rows] = project(convert(cells, np.empty(cells.shape)), factors, offsets)
        return True

    each_block(matrix, work)
    return sums


class Levels(NamedTuple):
    """The log probabilities of all columns' levels side by side, in a row for each class."""

    starts: np.ndarray
    table: np.ndarray

    @classmethod
    def of(cls, by_column: list[np.ndarray]) -> Self:
        table = np.fmax(np.concatenate(by_column, axis=1), LEAST_LOG, order="C", dtype=np.float64)
        return cls(level_starts([each.shape[1] for each in by_column]), table)

    def add(self, matrix: np.ndarray, joint: np.ndarray) -> bool:
        """Add to `joint`, passing over what is no level. Returns whether every cell is finite and not negative."""

        def work(cells: np.ndarray, rows: slice) -> bool:
            return entry(_add_levels)(cells, self.starts, self.table, np.empty(len(self.starts), np.int64), joint[rows])

        return each_block(matrix, work)


@kernel
def _add_normals(cells: Floats, n_rows: int, means: Floats, scales: Floats, heights: Floats, joint: Floats) -> bool:
    n_columns, n_classes, n_gaps = size(cells) // n_rows, size(joint) // n_rows, 0
    n_in_lanes = n_columns - n_columns % WIDTH
    for row in range(n_rows):
        values = tail(cells, row * n_columns)
        for column in range(n_columns):
            n_gaps += values[column] != values[column]
        for code in range(n_classes):
            first, sums = code * n_columns, float_lanes(0.0)
            for column in range(0, n_in_lanes, WIDTH):
                eight, at = load(values, column), first + column
                distances = (eight - load(means, at)) * load(scales, at)
                sums += where(eight == eight, load(heights, at) - distances * distances, 0.0)
            score = total(sums)
            for column in range(n_in_lanes, n_columns):
                value, at = values[column], first + column
                distance = (value - means[at]) * scales[at]
                score += where(value == value, heights[at] - distance * distance, 0.0)
            joint[row * n_classes + code] += score
    return n_gaps == 0


@kernel
def _add_levels(cells: Floats, starts: Int64s, table: Floats, places: Int64s, joint: Floats) -> bool:
    n_columns, is_sound = size(starts) - 1, True
    n_rows = size(cells) // n_columns
    n_classes = size(joint) // n_rows
    for row in range(n_rows):
        n_known = 0
        for column in range(n_columns):
            level = cells[row * n_columns + column]
            if 0 <= level < starts[column + 1] - starts[column]:
                places[n_known] = starts[column] + int(level)
                n_known += 1
            else:
                is_sound &= 0 <= level < inf
        for code in range(n_classes):
            logs, score = tail(table, code * starts[n_columns]), 0.0
            for known in range(n_known):
                score += logs[places[known]]
            joint[row * n_classes + code] += score
    return is_sound
