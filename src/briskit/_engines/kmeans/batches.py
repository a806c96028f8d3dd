"""Mini-batch k-means (Sculley, 2010): a centre is the running mean of all the rows that were ever given to it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from briskit._engines.kmeans.partition import Partition
from briskit._engines.kmeans.rows import Rows

_ROWS_OF_CLUSTER_BETWEEN_REVIEWS = 10


@dataclass
class Stream:
    """What is carried from batch to batch, beside the centres."""

    masses: np.ndarray  # that each centre stands for
    random: np.random.RandomState
    rows_since_review: int = 0

    def learn(self, partition: Partition, least_share: float) -> float:
        """Take in the partition's rows, which are assigned. Returns the sum of the centres' squared moves.

        Now and then, each centre with less than `least_share` of the heaviest one's mass jumps to a row of the batch.
        """
        self.rows_since_review += len(partition.rows)
        is_due = self.rows_since_review >= _ROWS_OF_CLUSTER_BETWEEN_REVIEWS * len(self.masses) or not self.masses.all()
        shift = partition.move_centres(priors=self.masses)
        self.masses = self.masses + partition.masses
        if is_due:
            self.rows_since_review = 0
            shift += self._revive(partition, self.masses < least_share * self.masses.max())
        return shift

    def _revive(self, partition: Partition, is_starved: np.ndarray) -> float:
        if not is_starved.any():
            return 0.0
        most = min(len(partition.rows) // 2, len(self.masses) - 1)
        is_starved[self.masses.argsort()[most:]] = False
        if not (count := np.count_nonzero(is_starved)):
            return 0.0
        fresh = partition.rows.as_centres(self.random.permutation(len(partition.rows))[:count])
        shift = 0.0
        for cluster, row in zip(np.flatnonzero(is_starved), fresh, strict=True):
            move, partition.centres[cluster] = row - partition.centres[cluster], row
            shift += np.einsum("i,i", move, move)
        self.masses[is_starved] = self.masses[~is_starved].min()  # or they would jump again at once
        return shift


class Schedule(NamedTuple):
    batch_size: int
    most_steps: int
    tolerance: float  # of the squared moves in one step; 0 for none
    patience: float  # steps without a new low of the smoothed inertia
    least_share: float


def follow_batches(
    rows: Rows, centres: np.ndarray, stream: Stream, schedule: Schedule, say: Callable[[str], object] | None = None
) -> tuple[np.ndarray, int, float]:
    """Batches drawn by weight. Returns the centres, the number of steps, and the smoothed inertia of one row."""

    def draw() -> Rows:
        return rows.take(rows.at_shares(stream.random.random_sample(schedule.batch_size)), weighted=False)

    smoothing = min(2 * schedule.batch_size / (len(rows) + 1), 1)  # over about one pass
    smoothed, lowest, n_stale = 0.0, math.inf, 0
    with Partition(draw(), centres, min(schedule.most_steps, 100)) as partition:
        for step in range(1, schedule.most_steps + 1):
            if step > 1:
                partition.turn_to(draw())
            partition.assign()
            inertia = partition.inertia() / schedule.batch_size
            shift = stream.learn(partition, schedule.least_share)
            # The first batch only judges the starting centres.
            smoothed = inertia if step <= 2 else smoothed * (1 - smoothing) + inertia * smoothing
            if say:
                say(f"Step {step} of {schedule.most_steps}: mean inertia {inertia}, smoothed {smoothed}")
            if step > 1:
                lowest, n_stale = (smoothed, 0) if smoothed < lowest else (lowest, n_stale + 1)
                if n_stale >= schedule.patience or (schedule.tolerance and shift <= schedule.tolerance):
                    break
    return partition.centres, step, smoothed
