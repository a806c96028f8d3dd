"""The driver of k-means: Lloyd's algorithm (1957)."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from briskit._engines.kmeans.partition import Partition
from briskit._engines.kmeans.rows import Rows
from briskit._runtime.stopping import heed_stop


class Clustering(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray  # int32, of the nearest centres
    inertias: np.ndarray  # by cluster
    n_rounds: int
    n_filled: int  # clusters that have rows

    @property
    def inertia(self) -> float:
        return float(self.inertias.sum())


def lloyd(
    rows: Rows, centres: np.ndarray, most_rounds: int, tolerance: float, say: Callable[[str], object] | None = None
) -> Clustering:
    """From these centres, until their squared moves add up to no more than `tolerance`."""
    with Partition(rows, centres) as partition:
        partition.assign()
        for n_rounds in range(1, most_rounds + 1):
            heed_stop()
            if say:
                say(f"Round {n_rounds}: inertia {partition.inertia()}")
            shift = partition.move_centres()
            if shift:
                partition.assign()
            if shift <= tolerance:
                break
        inertias = partition.inertias()
    return Clustering(partition.centres, partition.labels, inertias, n_rounds, partition.count_filled())


def best_of(attempts: Iterator[Clustering]) -> Clustering:
    """That of the least inertia; but of those that differ only in how they number the clusters, the first."""
    best = next(attempts)
    for attempt in attempts:
        if attempt.inertia < best.inertia:
            renumbered = np.zeros(len(attempt.centres), np.int32)
            renumbered[attempt.labels] = best.labels
            if attempt.n_filled > best.n_filled or (renumbered.take(attempt.labels) != best.labels).any():
                best = attempt
    return best
