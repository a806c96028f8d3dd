"""Kernel k-means (Dhillon, Guan and Kulis, 2004): Lloyd's algorithm where only products of rows are known.

A centre is the weighted mean of its rows in the kernel's space. A row's squared distance from it is the row's product
with itself, less twice its mean product with those rows, plus the centre's squared length.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.svm.curves import Curve, padded
from briskit._engines.svm.grams import Given, GivenGram, gram_of, new_table

_NOISE = 1e-12  # of a distance, next to the products that it comes from


class Means(NamedTuple):
    """Centres in the kernel's space."""

    members: np.ndarray  # each training row's cluster
    shares: np.ndarray  # and its part of that cluster's weight
    lengths: np.ndarray  # squared; infinite for a cluster without rows

    def nearest(self, mean_products: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """For some rows, given their products with the training rows at some positions, weighted by their shares."""
        clusters, scores = np.unique(self.members).astype(np.int32), []
        for cluster in clusters:
            inside = np.flatnonzero(self.members == cluster)
            scores.append(self.lengths[cluster] - 2 * mean_products(inside, self.shares[inside]))
        return clusters[np.argmin(scores, axis=0)]


class Outcome(NamedTuple):
    means: Means
    labels: np.ndarray
    inertia: float
    n_rounds: int


def bytes_of_products(n_rows: int) -> int:
    return 8 * n_rows * padded(n_rows)


def all_products(curve: Curve, points: Any) -> np.ndarray:
    """With columns to spare, which are zero."""
    n_rows = points.shape[0]
    table = new_table(n_rows, n_rows)
    gram_of(curve, points).fill(points, table, np.arange(n_rows))
    table[:, n_rows:] = 0
    return table


def spread_labels(products: np.ndarray, weights: np.ndarray, n_clusters: int, random: np.random.RandomState) -> Any:
    """Each row's nearest seed, with seeds drawn as in k-means++."""
    own, n_rows = products.diagonal(), len(products)
    labels, closest, chances = np.zeros(n_rows, np.int32), np.full(n_rows, np.inf), weights
    for cluster, share in enumerate(random.random_sample(n_clusters)):
        so_far = chances.cumsum()
        seed = so_far[:-1].searchsorted(share * so_far[-1], "right")
        squares = (own - 2 * products[seed, :n_rows] + own[seed]).clip(0)
        labels[squares < closest], closest = cluster, np.minimum(squares, closest)
        chances = weights * closest
    return labels


def kernel_lloyd(
    products: np.ndarray, weights: np.ndarray, labels: np.ndarray, n_clusters: int, most_rounds: int
) -> Outcome:
    """Until no row moves. Only those that do are read again from `products`."""
    rows, own = np.arange(len(labels)), products.diagonal()
    gram, sums, members = GivenGram(Given(products), rows), np.zeros((n_clusters, len(rows))), np.full(len(rows), -1)
    for n_rounds in range(1, most_rounds + 1):
        for cluster, line in enumerate(sums):
            changes = (labels == cluster).astype(np.float64) - (members == cluster)
            if len(moved := np.flatnonzero(changes)):
                line += gram.sums(moved, (changes * weights)[moved])
        members, masses = labels, np.bincount(labels, weights, n_clusters)
        shares, divisors = weights / masses[members], np.where(masses > 0, masses, 1)
        lengths = np.bincount(members, shares * sums[members, rows], n_clusters) / divisors
        lengths[masses == 0] = np.inf
        scores = lengths[:, None] - sums * (2 / divisors)[:, None]
        labels = scores.argmin(axis=0).astype(np.int32)
        squares = own + scores[labels, rows]
        squares[squares <= _NOISE * np.abs(own)] = 0
        if (empty := np.flatnonzero(np.bincount(labels, minlength=n_clusters) == 0)).size and n_rounds < most_rounds:
            farthest = np.argsort(-squares, kind="stable")[: min(len(empty), np.count_nonzero(squares))]
            labels[farthest] = empty[: len(farthest)]
        if (labels == members).all():
            break
    return Outcome(Means(members, shares, lengths), labels, float((weights * squares).sum()), n_rounds)
