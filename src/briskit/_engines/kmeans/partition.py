"""Rows parted among centres, with the two steps of Lloyd's algorithm."""

from typing import NamedTuple

import numpy as np

from briskit._engines.kmeans import assigning, dense, sparse
from briskit._engines.kmeans.passes import Passes, rounded_up
from briskit._engines.kmeans.rows import Rows
from briskit._runtime.lanes import PANEL, WIDTH
from briskit._runtime.structs import aligned, entry


class Tally(NamedTuple):
    """By cluster and column: the weighted sum of the known cells, and their weight. Chunks of rows merge by adding."""

    sums: np.ndarray
    weights: np.ndarray

    def merged(self, other: "Tally") -> "Tally":
        return Tally(self.sums + other.sums, self.weights + other.weights)

    def means(self, otherwise: np.ndarray | float) -> np.ndarray:
        return np.divide(self.sums, self.weights, out=np.full(self.sums.shape, otherwise), where=self.weights > 0)


class Partition(Passes):
    """`assign` and `move_centres` take turns. `masses` are the clusters' weights as of the last move."""

    def __init__(self, rows: Rows, centres: np.ndarray, n_passes: int = 10) -> None:
        super().__init__(rows, np.array(centres, np.float64, order="C"), n_passes, seek_nearest=True)
        job, (n_clusters, n_columns), room = self.job, centres.shape, rounded_up(len(rows), PANEL)
        job.labels = np.zeros(room, np.int32)
        self.labels, job.slack = job.labels[: len(rows)], np.empty(room, np.float32)
        job.line = rounded_up(n_columns + 1, WIDTH) * (1 + rows.has_gaps)
        shape = self.n_parts if rows.is_dense else 1, n_clusters
        self._tallies = job.tallies = aligned(shape[0] * n_clusters * job.line, np.float64).reshape(*shape, -1)
        self._means = job.means = np.empty(centres.shape)
        job.wear = np.zeros((*shape, 2))
        job.masses, job.moves, job.drifts = np.empty(n_clusters), np.empty(n_clusters), np.zeros(n_clusters)
        self.masses, self._is_placed = job.masses, False
        self._set_adding(True)

    def assign(self) -> None:
        """Each row to its nearest centre, and of equally near ones the first."""
        if not self._is_placed:
            self.run(assigning.place)
            self._is_placed = True
            if not self.rows.is_dense:
                entry(sparse.add)(self.job, np.arange(len(self.labels)), self.labels, 1.0)
        elif self.rows.has_gaps:  # what is left of a column's weight must be exactly zero when its last cell leaves
            self._set_adding(False)
            self.run(assigning.revisit)
            self._set_adding(True)
            self.recount()
        elif self.rows.is_dense:
            self.run(assigning.revisit)
        else:
            before = self.labels.copy()
            self.run(assigning.revisit)
            moved = np.flatnonzero(self.labels != before)
            entry(sparse.add)(self.job, moved, self.labels, 1.0)
            entry(sparse.add)(self.job, moved, before, -1.0)

    def move_centres(self, priors: np.ndarray | None = None) -> float:
        """To the means of their rows, and return the sum of the squared moves.

        With `priors`, each centre counts as a row of that weight, and one without rows stays. Without, it is refilled.
        """
        job = self.job
        if priors is not None:
            job.priors = priors
        self._average()
        if job.is_worn:
            self.recount()
            self._average()
        if job.has_empty and priors is None:
            self._refill()
        self.centres, self._means, self._is_laid_out = self._means, self.centres, False
        return entry(assigning.adopt_means)(job)

    def turn_to(self, rows: Rows) -> None:
        """Keep only the centres, and go on with other rows of the same kind and shape."""
        self.point_at(rows)
        self._tallies.fill(0)
        self._is_placed = False

    def relabel(self) -> None:
        """`assign` afresh, as a last step: the tallies are not kept up."""
        self._set_adding(False)
        self.run(assigning.place)

    def recount(self) -> None:
        """Make the tallies afresh from `labels`."""
        self._tallies.fill(0)
        self.job.wear.fill(0)
        if self.rows.is_dense:
            self.run(assigning.recount)
        else:
            entry(sparse.add)(self.job, np.arange(len(self.labels)), self.labels, 1.0)

    def tally(self) -> Tally:
        lines, n_columns = self._tallies.sum(axis=0), self.rows.shape[1]
        known = lines[:, self.job.line // 2 :][:, :n_columns] if self.rows.has_gaps else lines[:, n_columns, None]
        return Tally(lines[:, :n_columns], known)

    def count_filled(self) -> int:
        return int(np.count_nonzero(self._tallies[:, :, self.rows.shape[1]].sum(axis=0) > 0))

    def squares(self) -> np.ndarray:
        """Each row's squared distance from its centre."""
        squares = np.empty(len(self.labels))
        self.inertia(squares)
        return squares

    def _set_adding(self, is_on: bool) -> None:
        for hand in self.hands if self.rows.is_dense else ():
            hand.add = dense.ADDS[self.form] if is_on else None

    def _average(self) -> None:
        self.job.is_worn = self.job.has_empty = False
        self.share(assigning.average, len(self.centres))

    def _refill(self) -> None:
        """Give each empty cluster one of the rows that lie farthest from their centres.

        A cluster of copies of one row gives none away, and gets that very row as its centre: its mean can be a rounding
        away from it, and the copies would then chase an empty cluster for ever.
        """
        job, labels, centres = self.job, self.labels, self.centres
        squares, members = self.squares(), np.zeros(len(centres), np.int64)
        members[labels] = np.arange(len(labels))
        samples = self.rows.as_centres(members, fillers=self._means)
        self.aim(samples)
        is_varied = np.bincount(labels, self.squares(), len(centres)) > 0
        self.aim(centres)
        is_constant, empty = ~is_varied & (self.masses > 0), np.flatnonzero(self.masses <= 0)
        squares[~is_varied[labels]] = 0
        farthest = np.argpartition(squares, -min(len(empty), len(squares)))[: -len(empty) - 1 : -1]
        farthest = farthest[squares[farthest] > 0]
        labels[farthest], job.slack[farthest] = empty[: len(farthest)], 0
        self.recount()
        self._average()
        self._means[is_constant] = samples[is_constant]
        job.moves[is_constant] = np.square(samples[is_constant] - centres[is_constant]).sum(axis=1)


def tally_of(rows: Rows, labels: np.ndarray, n_clusters: int) -> Tally:
    partition = Partition(rows, np.zeros((n_clusters, rows.shape[1])), 0)
    partition.labels[:] = labels
    partition.recount()
    return partition.tally()
