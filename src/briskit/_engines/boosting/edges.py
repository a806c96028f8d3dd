"""Choosing a column's bins, and finding the slot of a value."""

from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.routing import between
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lane_memory import gather, load
from briskit._runtime.lanes import WIDTH, bits, count_bits, lane_numbers, larger, lowest_bit, smaller, to_int64, where
from briskit._runtime.structs import Floats, Int64s, Struct, size, tail

_LARGEST = float(np.finfo(np.float64).max)  # stands in for infinity, so that every edge but the last is finite


class _Runs(Struct):
    values: Floats
    weights: Floats
    starts: Int64s
    edge_starts: Int64s


def find_edges(
    values: NDArray[np.float64], weights: NDArray[np.float64], starts: NDArray[np.int64], max_bins: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The upper edges of the bins of each sorted run of `values`, and their number in each. The arrays are used up.

    No run is empty. Gaps sort last and rows of no weight are passed over. A run's last edge is infinite.
    """
    runs = _Runs(values=values, weights=weights, starts=starts, edge_starts=np.zeros(len(starts), np.int64))
    _find_edges(runs, max_bins)
    return values.ravel()[: runs.edge_starts[-1]].copy(), np.diff(runs.edge_starts)


@kernel
def _find_edges(runs: _Runs, max_bins: int) -> None:
    """Bins of equal weight, except that a value heavy enough to fill one has one to itself, as in LightGBM."""
    n_edges = 0
    for run in range(size(runs.starts) - 1):
        values, weights = tail(runs.values, runs.starts[run]), tail(runs.weights, runs.starts[run])
        n_values, light = _merge_equal(values, weights, runs.starts[run + 1] - runs.starts[run])
        heavy, n_heavy = light / max_bins, 0
        for i in range(n_values):
            if weights[i] >= heavy:
                n_heavy, light = n_heavy + 1, light - weights[i]
        n_bins, filled, room = max_bins, 0.0, light / larger(max_bins - n_heavy, 1)
        for i in range(n_values - 1):
            is_heavy = weights[i] >= heavy
            filled, n_heavy, light = filled + weights[i], n_heavy - is_heavy, light - where(is_heavy, 0.0, weights[i])
            is_full = is_heavy or filled >= where(weights[i + 1] >= heavy, room / 2, room - weights[i + 1] / 2)
            if n_bins > 1 and (is_full or n_values - i <= n_bins):
                runs.values[n_edges], n_edges, n_bins = between(values[i], values[i + 1]), n_edges + 1, n_bins - 1
                filled, room = 0.0, light / larger(n_bins - n_heavy, 1)
        runs.values[n_edges], n_edges = inf, n_edges + 1
        runs.edge_starts[run + 1] = n_edges


@inlined
def _merge_equal(values: Any, weights: Any, length: int) -> tuple[int, float]:
    """Returns the number of distinct values, which are now at the front, and their total weight."""
    last, previous, own, whole = -1, -inf, 0.0, 0.0
    for i in range(length):
        value, weight = larger(smaller(values[i], _LARGEST), -_LARGEST), weights[i]
        if values[i] == values[i] and weight > 0:
            last, own = last + (value > previous), where(value > previous, weight, own + weight)
            values[last], weights[last], previous, whole = value, own, value, whole + weight
    return last + 1, whole


@inlined
def landmarks_of(edges: Any, n_edges: int) -> Any:
    """Every eighth edge, as four vectors."""
    places, last = to_int64(lane_numbers()) * WIDTH + WIDTH - 1, n_edges - 1
    return (
        gather(edges, smaller(places, last), WIDTH),
        gather(edges, smaller(places + 64, last), WIDTH),
        gather(edges, smaller(places + 128, last), WIDTH),
        gather(edges, smaller(places + 192, last), WIDTH),
    )


@inlined
def slot_of(value: float, edges: Any, landmarks: Any, other_slot: int) -> int:
    """The landmarks narrow the search to eight edges. Among levels, one that has no slot goes in `other_slot`."""
    low = bits(landmarks[0] < value) | bits(landmarks[1] < value) << 8
    at = WIDTH * count_bits(low | bits(landmarks[2] < value) << 16 | bits(landmarks[3] < value) << 24)
    at += lowest_bit(~bits(load(edges, at) < value))
    slot = where(edges[at] == value, at + 1, other_slot) if other_slot else at + 1
    return where(value == value, slot, 0)
