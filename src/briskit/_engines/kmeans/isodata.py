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
_LEAST_SEPARATION = 3.6  # the halves of a bell curve have 2.7, and those of an even spread 3.5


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
        centres = _without_small(found.centres, sizes, limits.least_rows)
        if len(centres) == len(sizes):
            centres = _with_close_merged(found, rows, _apart(found.centres), limits.least_distance)
        if len(centres) == len(sizes) and (state := (len(sizes), found.inertia)) not in split_before:
            split_before.add(state)  # if these splits are undone, they are not tried again
            centres = _with_wide_split(found, rows, limits)
        if len(centres) == len(sizes):
            return found, n_runs, True
    return found, most_changes, False


def distinct_groups(rows: Rows, centres: np.ndarray, least_rows: int) -> Clustering:
    """From too many centres, merge those whose rows run into each other, a few at a time. It needs no unit."""
    while True:
        found = settle(rows, centres)
        sizes = np.bincount(found.labels, minlength=len(centres))
        centres = _without_small(found.centres, sizes, least_rows)
        if len(centres) == len(sizes):
            centres = _with_close_merged(found, rows, _separations(found, rows), _LEAST_SEPARATION, 1 + len(sizes) // 5)
        if len(centres) == len(sizes):
            return found


def limits_around(found: Clustering, rows: Rows) -> tuple[float, float]:
    """A least distance and a most deviation that these clusters keep to, with some room."""
    most_deviation = 1.25 * float(deviations(found, rows).max())
    if len(found.centres) == 1:
        return 4 * most_deviation, most_deviation
    return 0.75 * float(_apart(found.centres)[np.triu_indices(len(found.centres), 1)].min()), most_deviation


def _apart(centres: np.ndarray) -> np.ndarray:
    return distances(Rows(centres), centres)


def _separations(found: Clustering, rows: Rows) -> np.ndarray:
    """For each two clusters, their distance over their mean deviation along the line between them.

    K-means makes chance look like structure in a few rows. So the distance is less what chance would put between two
    such means, and the deviations are raised a little.
    """
    centres, apart = found.centres, _apart(found.centres)
    spreads, chance = np.empty(apart.shape), np.empty(len(centres))
    for cluster, centre in enumerate(centres):
        inside = np.flatnonzero(found.labels == cluster)
        offsets = rows.as_centres(inside, fillers=centre) - centre
        weights = None if rows.weights is None else rows.weights[inside]
        lines = (centres - centre) / np.where(apart[cluster] > 0, apart[cluster], 1)[:, None]
        doubt = 1 + 0.5 / len(inside) ** 0.5
        spreads[cluster] = np.sqrt(np.average(np.square(offsets @ lines.T), 0, weights)) * doubt
        chance[cluster] = np.average(np.square(offsets).sum(axis=1), 0, weights) / len(inside)
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * np.sqrt((apart**2 - chance - chance[:, None]).clip(0)) / (spreads + spreads.T)


def deviations(found: Clustering, rows: Rows) -> np.ndarray:
    """By cluster and column."""

    def tally_squares(part: slice) -> Tally:
        squares = np.square(rows.matrix[part] - found.centres.take(found.labels[part], 0))
        chunk = Rows(squares, None if rows.weights is None else rows.weights[part], rows.has_gaps)
        return tally_of(chunk, found.labels[part], len(found.centres))

    return np.sqrt(reduce(Tally.merged, map(tally_squares, row_ranges(*rows.shape))).means(0.0))


def _without_small(centres: np.ndarray, sizes: np.ndarray, least_rows: int) -> np.ndarray:
    """Only the smaller half of them go, since the others may take in their rows."""
    n_small = np.count_nonzero(sizes < least_rows)
    return np.delete(centres, sizes.argsort(kind="stable")[: min((n_small + 1) // 2, len(sizes) - 1)], axis=0)


def _with_close_merged(
    found: Clustering, rows: Rows, apart: np.ndarray, least: float, most_pairs: int | None = None
) -> np.ndarray:
    """The closest pairs first, and each cluster at most once."""
    centres, masses = found.centres.copy(), np.bincount(found.labels, rows.weights, len(found.centres))
    pairs, gone = np.argwhere(np.triu(apart < least, 1)), []
    used: set[int] = set()
    for one, other in pairs[apart[*pairs.T].argsort(kind="stable")[:most_pairs]].tolist():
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
