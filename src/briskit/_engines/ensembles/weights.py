"""The weights of AdaBoost: those of its rows, and the median by those of its members."""

from math import inf

import numpy as np
from numpy.typing import NDArray

from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load
from briskit._runtime.lanes import WIDTH, float_lanes, larger, largest, smaller, smallest, total, where
from briskit._runtime.structs import Bytes, Floats, entry, size

LEAST_WEIGHT = 2.0**-52  # of a total of one; a row below it could never matter again


def wrong_share(weights: NDArray[np.float64], is_wrong: NDArray[np.bool_]) -> float:
    return entry(_wrong_share)(weights, is_wrong)


def reweigh(weights: NDArray[np.float64], is_wrong: NDArray[np.bool_], if_wrong: float, if_right: float) -> None:
    """Multiply in place. Only a weight of zero stays below `LEAST_WEIGHT`."""
    entry(_reweigh)(weights, is_wrong, if_wrong, if_right)


def weighted_medians(values: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each row, the least value up to which lies half of the weight. Columns beyond the `weights` are left out."""
    padded, line = np.zeros((2, -(-len(weights) // WIDTH) * WIDTH))
    padded[: len(weights)], medians = weights, np.empty(len(values))
    entry(_medians)(np.ascontiguousarray(values, np.float64), len(weights), padded, line, medians)
    return medians


@kernel
def _wrong_share(weights: Floats, is_wrong: Bytes) -> float:
    wrong = everything = 0.0
    for row in range(size(weights)):
        wrong, everything = wrong + weights[row] * is_wrong[row], everything + weights[row]
    return wrong / everything


@kernel
def _reweigh(weights: Floats, is_wrong: Bytes, if_wrong: float, if_right: float) -> None:
    for row in range(size(weights)):
        changed = larger(weights[row] * where(is_wrong[row] > 0, if_wrong, if_right), LEAST_WEIGHT)
        weights[row] = where(weights[row] > 0, changed, 0.0)


@kernel
def _medians(values: Floats, count: int, weights: Floats, line: Floats, medians: Floats) -> None:
    """Nothing is sorted: each pass halves the range that holds the median, and shrinks it to the values inside."""
    stride, sums = size(values) // size(medians), float_lanes(0.0)
    for at in range(0, count, WIDTH):
        sums += load(weights, at)
    half = total(sums) / 2
    for row in range(size(medians)):
        low, high = inf, -inf
        for at in range(size(line)):
            line[at] = value = smaller(values[row * stride + smaller(at, count - 1)], inf)  # NaN comes last
            low, high = smaller(low, value), larger(high, value)
        while low < high:
            middle = low / 2 + high / 2
            middle = where((low <= middle) & (middle < high), middle, low)
            sums, below, above = float_lanes(0.0), float_lanes(low), float_lanes(high)
            for at in range(0, count, WIDTH):
                some = load(line, at)
                sums += where(some <= middle, load(weights, at), 0.0)
                below = where(some <= middle, larger(some, below), below)
                above = where(some <= middle, above, smaller(some, above))
            is_low = total(sums) >= half
            low, high = where(is_low, low, smallest(above)), where(is_low, largest(below), high)
        medians[row] = low
