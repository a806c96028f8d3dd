"""ISODATA (Ball and Hall, 1965): k-means that drops small clusters, merges close ones and splits wide ones."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.kmeans.answers import distances, nearest_and_inertia
from briskit._engines.kmeans.lloyd import Clustering, lloyd
from briskit._engines.kmeans.partition import Partition, Tally, tally_of
from briskit._engines.kmeans.rows import Rows

_MOST_ROUNDS, _TOLERANCE = 300, 1e-4
_RADII_OF_STRAY = 3  # of the widest cluster
_LEAST_SEPARATION = 3.6  # the halves of a bell curve have 2.7, and those of an even spread 3.5


class Limits(NamedTuple):
    least_rows: int
    least_distance: float  # between centres
    most_deviation: float  # of any column in a cluster
    most_clusters: int


def _settle(rows: Rows, centres: np.ndarray) -> Clustering:
    return lloyd(rows, centres, _MOST_ROUNDS, _TOLERANCE * rows.variance)


def isodata(rows: Rows, centres: np.ndarray, limits: Limits, most_changes: int) -> tuple[Clustering, int, bool]:
    """Also returns how often k-means ran, and whether it ended with nothing left to change."""
    split_before, counted, n_runs, is_settled = set(), rows, 0, False
    while n_runs < most_changes and not is_settled:
        found, n_runs = _settle(counted, centres), n_runs + 1
        count = len(centres)
        centres, counted = _without_small(found, counted, limits.least_rows)
        if len(centres) == count:
            centres = _with_close_merged(found, counted, _apart(centres), limits.least_distance)
        if len(centres) == count and (count, found.inertia) not in split_before:
            split_before.add((count, found.inertia))  # if these splits are undone, they are not tried again
            centres = _with_wide_split(found, counted, limits)
        is_settled = len(centres) == count
    if len(found.labels) < len(rows):
        with Partition(rows, found.centres, 2) as partition:
            partition.assign()
            found = found._replace(labels=partition.labels, inertias=partition.inertias())
    return found, n_runs, is_settled


def pilot(rows: Rows, centres: np.ndarray, least_rows: int) -> tuple[np.ndarray, float, float]:
    """From too many centres, merge those whose rows run into each other, a few at a time. That needs no unit.

    Returns the centres that are left, and a least distance and a most deviation that they keep to with room to spare.
    """
    while True:
        found, count = _settle(rows, centres), len(centres)
        centres, rows = _without_small(found, rows, least_rows)
        if len(centres) == count:
            centres = _with_close_merged(found, rows, _separations(found, rows), _LEAST_SEPARATION, 1 + count // 5)
        if len(centres) == count:
            break
    most_deviation = 1.25 * float(_deviations(found, rows).max())
    if count == 1:
        return centres, 4 * most_deviation, most_deviation
    return centres, 0.75 * float(_apart(centres)[np.triu_indices(count, 1)].min()), most_deviation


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


def _deviations(found: Clustering, rows: Rows) -> np.ndarray:
    """By cluster and column."""

    def tally_squares(part: slice) -> Tally:
        squares = np.square(rows.matrix[part] - found.centres.take(found.labels[part], 0))
        chunk = Rows(squares, None if rows.weights is None else rows.weights[part], rows.has_gaps)
        return tally_of(chunk, found.labels[part], len(found.centres))

    return np.sqrt(reduce(Tally.merged, map(tally_squares, row_ranges(*rows.shape))).means(0.0))


def _without_small(found: Clustering, rows: Rows, least_rows: int) -> tuple[np.ndarray, Rows]:
    """Only the smaller half of them go, since the others may take in their rows.

    Strays far from all other centres are set aside, or they would drag off one centre after another.
    """
    sizes = np.bincount(found.labels, minlength=len(found.centres))
    is_small = sizes < least_rows
    dropped = sizes.argsort(kind="stable")[: min((is_small.sum() + 1) // 2, len(sizes) - 1)]
    centres = np.delete(found.centres, dropped, axis=0)
    if len(dropped) and not is_small.all():
        squares = np.empty(len(rows))
        nearest_and_inertia(rows, centres, squares)
        is_stray = squares > _RADII_OF_STRAY**2 * squares[~is_small[found.labels]].max()
        is_stray &= np.isin(found.labels, dropped)
        rows = rows.take(np.flatnonzero(~is_stray)) if is_stray.any() else rows
    return centres, rows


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
    centres, spreads = list(found.centres), _deviations(found, rows)
    for cluster in np.argsort(-spreads.max(axis=1), kind="stable"):
        column = spreads[cluster].argmax()
        if spreads[cluster, column] <= limits.most_deviation or len(centres) >= limits.most_clusters:
            break
        starts = np.array([centres[cluster]] * 2)
        starts[:, column] += np.array([-1, 1]) * spreads[cluster, column]
        halves = _settle(rows.take(np.flatnonzero(found.labels == cluster)), starts)
        if halves.n_filled == 2 and np.linalg.norm(halves.centres[0] - halves.centres[1]) >= limits.least_distance:
            centres[cluster] = halves.centres[0]
            centres.append(halves.centres[1])
    return np.array(centres)
