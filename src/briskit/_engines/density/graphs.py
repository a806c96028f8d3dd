"""DBSCAN by searches within the radius, for rows that have no tree: sparse, precomputed, or under a user's function.

Neighbours are kept while they are few for each row. Otherwise they are searched for again as each cluster grows.
"""

from threading import Lock
from typing import Any

import numpy as np

from briskit._engines.density.leaves import NOISE
from briskit._engines.distance.index import Found, Index
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Bytes, Int32s, Int64s, entry, size

_PAIRS_OF_ROW, _LEAST_PAIRS = 128, 1 << 23


def find_clusters(
    index: Index, radius: float, least: float, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    n_rows, room, lock = index.n_rows, _room_for_pairs(index), Lock()
    counts, totals = np.empty(n_rows, np.int64), np.ones(n_rows) if weights is None else weights.copy()

    def weigh(found: Found) -> np.ndarray | None:
        nonlocal room
        counts[found.block] = own = found.counts
        totals[found.block] += own if weights is None else np.bincount(found.queries, weights[found.rows], len(own))
        with lock:
            room -= len(found.rows)
        return found.rows.astype(np.int32) if room >= 0 else None

    kept: list[Any] = index.within(None, np.broadcast_to(radius, n_rows), weigh)
    is_core, labels = totals >= least, np.full(n_rows, NOISE, np.int64)
    if weights is not None:
        is_core &= weights != 0
    if room >= 0:
        entry(_expand)(np.append(0, counts.cumsum()), np.concatenate(kept), is_core, labels, np.empty(n_rows, np.int32))
    else:
        _expand_by_searches(index, radius, is_core, labels)
    return labels, is_core


def _room_for_pairs(index: Index) -> int:
    return max(_LEAST_PAIRS, _PAIRS_OF_ROW * index.n_rows, index.rows.size)  # for all of a precomputed matrix


@kernel
def _expand(starts: Int64s, neighbours: Int32s, is_core: Bytes, labels: Int64s, waiting: Int32s) -> None:
    label = 0
    for seed in range(size(labels)):
        if is_core[seed] and labels[seed] == NOISE:
            labels[seed], waiting[0], n_waiting = label, seed, 1
            while n_waiting:
                n_waiting -= 1
                core = waiting[n_waiting]
                for at in range(starts[core], starts[core + 1]):
                    row = neighbours[at]
                    if labels[row] == NOISE:
                        labels[row], waiting[n_waiting] = label, row
                        n_waiting += is_core[row]
            label += 1


def _expand_by_searches(index: Index, radius: float, is_core: np.ndarray, labels: np.ndarray) -> None:
    is_reached, label = np.zeros(len(labels), bool), 0
    for seed in np.flatnonzero(is_core).tolist():
        if labels[seed] == NOISE:
            labels[seed], frontier = label, np.array([seed])
            while len(frontier) and (labels == NOISE).any():
                radii = np.broadcast_to(radius, len(frontier))
                index.within(index.rows[frontier], radii, lambda found: is_reached.put(found.rows, True))
                is_new = is_reached & (labels == NOISE)
                labels[is_new], frontier = label, np.flatnonzero(is_new & is_core)
            label += 1


def lowest_labels(index: Index, radius: float, labels: np.ndarray, queries: Any) -> np.ndarray:
    """Among the rows within each query's radius that are not `NOISE`."""
    lowest = np.full(queries.shape[0], NOISE, np.intp)
    if labels.max() != NOISE:

        def lower(found: Found) -> None:
            np.minimum.at(lowest[found.block].view(np.uintp), found.queries, labels[found.rows].astype(np.uintp))

        index.within(queries, np.broadcast_to(radius, len(lowest)), lower)  # without its sign, noise is the highest
    return lowest
