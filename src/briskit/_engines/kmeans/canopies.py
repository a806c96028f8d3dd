"""Canopies (McCallum, Nigam and Ungar, 2000): rows that cover all others within some distance."""

import math

import numpy as np

from briskit._engines.kmeans.answers import distances, nearest_and_inertia
from briskit._engines.kmeans.partition import Partition
from briskit._engines.kmeans.rows import Rows

_CANDIDATES = 256
_LEAST_CANOPIES_OF_SEED, _MOST_CANOPIES_OF_SEED = 2, 4


def cover(rows: Rows, tight: float, order: np.ndarray, most: int | None = None) -> np.ndarray:
    """The positions of the centres. In this order, a row becomes one unless an earlier one is within `tight` of it.

    A few candidates are settled among themselves, and one pass then drops all the rows that they cover.
    """
    chosen: list[int] = []
    most = most or len(rows)
    while len(order) and len(chosen) < most:
        candidates, order = np.split(order, [min(_CANDIDATES, most - len(chosen))])
        centres = rows.as_centres(candidates)
        covers = (distances(rows.take(candidates), centres) <= tight).T
        is_covered, kept = np.zeros(len(candidates), bool), []
        for candidate in range(len(candidates)):
            if not is_covered[candidate]:
                kept.append(candidate)
                is_covered |= covers[candidate]
        chosen += candidates[kept].tolist()
        if len(order) and len(chosen) < most:
            squares = np.empty(len(order))
            nearest_and_inertia(rows.take(order), centres[kept], squares)
            order = order[np.sqrt(squares) > tight]
    return np.array(chosen)


def usual_reach(rows: Rows) -> float:
    """The rows' root mean square distance from their mean; but enough to span a tenth of all pairs.

    Over many columns nearly all pairs are further apart than the first, and each row would have a canopy to itself.
    """
    sample = np.linspace(0, len(rows) - 1, min(len(rows), _CANDIDATES)).astype(np.int64)
    pairs = distances(rows.take(sample), rows.as_centres(sample))[np.triu_indices(len(sample), 1)]
    return max(math.sqrt(rows.total_variance), float(np.quantile(pairs, 0.1)) if len(pairs) else 0.0)


def canopy_seeds(rows: Rows, n_seeds: int, random: np.random.RandomState) -> np.ndarray:
    """Starting centres: the means of heavy canopies that lie far apart.

    Canopies shrink until there are some to choose from. The heaviest comes first, and then always that with the most
    weight times squared distance from those before it.
    """
    order, tight = random.permutation(len(rows)), math.sqrt(rows.total_variance)
    while True:
        centres = rows.as_centres(cover(rows, tight, order, _MOST_CANOPIES_OF_SEED * n_seeds))
        with Partition(rows, centres, 2) as partition:
            partition.assign()
            if len(centres) >= _LEAST_CANOPIES_OF_SEED * n_seeds:
                partition.move_centres()
                break
            farthest = partition.squares().max()
        if not farthest:  # the table has no other rows
            return np.resize(centres, (n_seeds, rows.shape[1]))
        tight = 0.7 * min(tight, math.sqrt(farthest))
    means, chosen, squares = Rows(partition.centres), [int(partition.masses.argmax())], np.inf
    while len(chosen) < n_seeds:
        squares = np.minimum(squares, distances(means, means.as_centres(chosen[-1:]))[:, 0] ** 2)
        chosen.append(int((partition.masses * squares).argmax()))
    return means.as_centres(chosen)
