"""ISODATA (Ball and Hall, 1965): k-means that drops small clusters, merges close ones and splits wide ones."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.kmeans.answers import distances
from briskit._engines.kmeans.lloyd import Clustering, lloyd
from briskit._engines.kmeans.partition import Tally, tally_of
from briskit._engines.kmeans.rows import Rows

_MOST_ROUNDS, _TOLERANCE = 300, 1e-4


class Limits(NamedTuple):
    least_rows: int
    least_distance: float  # between centres
    most_deviation: float  # of any column in a cluster
    most_clusters: int


def settle(rows: Rows, centres: np.ndarray) -> Clustering:
    return lloyd(rows, centres, _MOST_ROUNDS, _TOLERANCE * rows.variance)


def isodata(rows: Rows, centres: np.ndarray, limits: Limits, most_changes: int) -> tuple[Clustering, int, bool]:
    """Also returns how often k-means ran, and whether it ended with nothing left to change."""
    split_before = set()
    for n_runs in range(1, most_changes + 1):
        found = settle(rows, centres)
        sizes = np.bincount(found.labels, minlength=len(centres))
        centres = _without_small(found.centres, sizes, limits)
        if len(centres) == len(sizes):
            centres = _with_close_merged(found, rows, limits)
        if len(centres) == len(sizes) and (state := (len(sizes), found.inertia)) not in split_before:
            split_before.add(state)  # if these splits are undone, they are not tried again
            centres = _with_wide_split(found, rows, limits)
        if len(centres) == len(sizes):
            return found, n_runs, True
    return found, most_changes, False


def deviations(found: Clustering, rows: Rows) -> np.ndarray:
    """By cluster and column."""

    def tally_squares(part: slice) -> Tally:
        squares = np.square(rows.matrix[part] - found.centres.take(found.labels[part], 0))
        chunk = Rows(squares, None if rows.weights is None else rows.weights[part], rows.has_gaps)
        return tally_of(chunk, found.labels[part], len(found.centres))

    return np.sqrt(reduce(Tally.merged, map(tally_squares, row_ranges(*rows.shape))).means(0.0))


def _without_small(centres: np.ndarray, sizes: np.ndarray, limits: Limits) -> np.ndarray:
    """Only the smaller half of them go, since the others may take in their rows."""
    n_small = np.count_nonzero(sizes < limits.least_rows)
    return np.delete(centres, sizes.argsort(kind="stable")[: min((n_small + 1) // 2, len(sizes) - 1)], axis=0)


def _with_close_merged(found: Clustering, rows: Rows, limits: Limits) -> np.ndarray:
    """The closest pairs first, and each cluster at most once."""
    centres, masses = found.centres.copy(), np.bincount(found.labels, rows.weights, len(found.centres))
    apart = distances(Rows(centres), centres)
    pairs, gone = np.argwhere(np.triu(apart < limits.least_distance, 1)), []
    used: set[int] = set()
    for one, other in pairs[apart[*pairs.T].argsort(kind="stable")].tolist():
        if not {one, other} & used:
            used |= {one, other}
            centres[one] = np.average(centres[[one, other]], 0, masses[[one, other]])
            gone.append(other)
    return np.delete(centres, gone, axis=0)


def _with_wide_split(found: Clustering, rows: Rows, limits: Limits) -> np.ndarray:
    """The widest first, across its widest column; but only into halves that would not be merged again."""
    centres, spreads = list(found.centres), deviations(found, rows)
    for cluster in np.argsort(-spreads.max(axis=1), kind="stable"):
        column = spreads[cluster].argmax()
        if spreads[cluster, column] <= limits.most_deviation or len(centres) >= limits.most_clusters:
            break
        starts = np.array([centres[cluster]] * 2)
        starts[:, column] += np.array([-1, 1]) * spreads[cluster, column]
        halves = settle(rows.take(np.flatnonzero(found.labels == cluster)), starts)
        if halves.n_filled == 2 and np.linalg.norm(halves.centres[0] - halves.centres[1]) >= limits.least_distance:
            centres[cluster] = halves.centres[0]
            centres.append(halves.centres[1])
    return np.array(centres)
