"""Sums of Gaussian weights over all training rows, which is the whole of a probabilistic network's work.

Weights are taken relative to the nearest row's, so they never all vanish. Squaring them narrows the bandwidth by √2:
one exponential serves a whole *ladder* of bandwidths.
"""

from typing import Any

import numpy as np

from briskit._engines.distance.index import Index
from briskit._engines.distance.keeping import UNDEFINED, first_lanes
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lane_memory import load_panel, store_where
from briskit._runtime.lanes import PANEL, exp, larger, panel_mask_of, panel_of, smaller, smallest, total, where
from briskit._runtime.structs import Floats, Int64s, entry, size, tail

_NO_ROWS = np.empty(0, np.int64)


class KernelSums:
    """The index's rows lie in groups that end at `ends`, and `targets` is (output, row); either may be trivial."""

    def __init__(self, index: Index, ends: np.ndarray, targets: np.ndarray) -> None:
        self._index, self._ends, self._n_sums = index, ends.astype(np.int64), 1 + len(targets)
        self._targets = np.append(targets, np.zeros(PANEL))

    def __call__(self, queries: Any, bandwidth: float, n_rungs: int = 1, own_rows: np.ndarray = _NO_ROWS) -> np.ndarray:
        """(query, rung, group, first the weights and then the weighted targets), without each query's own row."""
        with np.errstate(over="ignore", divide="ignore"):
            sharpness = min(float(0.5 / self._index.metric.to_value(np.float64(bandwidth))), 1e300)
        sums = np.empty((queries.shape[0], n_rungs, len(self._ends), self._n_sums))

        def add(block: slice, values: np.ndarray) -> None:
            entry(_add_up)(
                values, own_rows[block], max(sharpness, 1e-300), n_rungs, self._ends, self._targets, sums[block]
            )

        self._index.each_block(queries, add, extra=2 + n_rungs * self._n_sums / 4)
        return sums


@kernel
def _add_up(
    values: Floats, own_rows: Int64s, sharpness: float, n_rungs: int, ends: Int64s, targets: Floats, sums: Floats
) -> None:
    n_rows, place = ends[size(ends) - 1], 0
    for query in range((size(values) - PANEL) // n_rows):
        weights = tail(values, query * n_rows)
        _weigh(weights, n_rows, own_rows[query] if size(own_rows) else -1, sharpness)
        for rung in range(n_rungs):
            for group in range(size(ends)):
                start, end = ends[group - 1] if group else 0, ends[group]
                sums[place] = _total(weights, start, end, rung > 0)
                place += 1
                for first in range(0, size(targets) - PANEL, n_rows):
                    sums[place] = _dot(weights, tail(targets, first), start, end)
                    place += 1


@inlined
def _before(lanes: Any, count: int, otherwise: float) -> Any:
    return where(panel_mask_of(first_lanes(count)), lanes, otherwise)


@inlined
def _weigh(values: Floats, n_rows: int, own_row: int, sharpness: float) -> None:
    if own_row >= 0:
        values[own_row] = UNDEFINED
    least = panel_of(UNDEFINED)
    for at in range(0, n_rows, PANEL):
        least = smaller(_before(load_panel(values, at), n_rows - at, UNDEFINED), least)
    nearest = smallest(least)
    for at in range(0, n_rows, PANEL):
        exponents = (nearest - smaller(load_panel(values, at), UNDEFINED)) * sharpness
        weights = where(exponents > -700, exp(larger(exponents, -700)), 0.0)
        store_where(values, at, weights, first_lanes(n_rows - at))
    if own_row >= 0:
        values[own_row] = 0.0


@inlined
def _total(weights: Floats, start: int, end: int, squares_first: bool) -> float:
    sums = panel_of(0.0)
    for at in range(start, end, PANEL):
        lanes = _before(load_panel(weights, at), end - at, 0.0)
        if squares_first:
            lanes = where(lanes > 1e-150, lanes, 0.0) * lanes  # subnormal numbers are slow
            store_where(weights, at, lanes, first_lanes(end - at))
        sums += lanes
    return total(sums)


@inlined
def _dot(weights: Floats, targets: Floats, start: int, end: int) -> float:
    sums = panel_of(0.0)
    for at in range(start, end, PANEL):
        sums += _before(load_panel(weights, at), end - at, 0.0) * load_panel(targets, at)
    return total(sums)
