"""Bisecting k-means (Steinbach, Karypis and Kumar, 2000): split one cluster in two until there are enough."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from briskit._engines.kmeans.lloyd import Clustering
from briskit._engines.kmeans.rows import Rows


class Splits(NamedTuple):
    """A tree in which split `s` has the centres `2 s` and `2 s + 1`. A child is a later split, or `~label`."""

    centres: np.ndarray
    children: np.ndarray

    @property
    def leaf_centres(self) -> np.ndarray:
        leaves = np.flatnonzero(self.children < 0)
        return self.centres[leaves[np.argsort(~self.children[leaves])]]


@dataclass
class _Leaf:
    positions: np.ndarray
    centre: int  # its place among the splits' centres
    inertia: float
    need: float  # of a split


def bisect(
    rows: Rows, n_clusters: int, halve: Callable[[Rows], Clustering], by_size: bool
) -> tuple[Splits, np.ndarray, float, int]:
    """For two clusters or more. Returns the tree, the labels, the inertia, and how many clusters have rows.

    The cluster to split is that of most inertia, or `by_size` that of most rows. Labels number the leaves from left to
    right.
    """
    leaves, n_filled = [_Leaf(np.arange(len(rows)), -1, 0.0, 0.0)], 1
    centres, children = np.empty((2 * n_clusters - 2, rows.shape[1])), np.empty(2 * n_clusters - 2, np.int32)
    while len(leaves) < n_clusters:
        place = max(range(len(leaves)), key=lambda place: (leaves[place].need, len(leaves[place].positions)))
        leaf, split = leaves[place], len(leaves) - 1
        halves = halve(rows.take(leaf.positions) if split else rows)
        if halves.n_filled < 2 and leaf.need >= 0:
            leaf.need = -1  # copies of one row, to be split only when nothing else is left
            continue
        if split:
            children[leaf.centre] = split
        centres[2 * split : 2 * split + 2], n_filled = halves.centres, n_filled + halves.n_filled - 1
        sides = [leaf.positions.take(np.flatnonzero(halves.labels == side)) for side in (0, 1)]
        leaves[place : place + 1] = [
            _Leaf(positions, 2 * split + side, inertia, -1 if leaf.need < 0 else len(positions) if by_size else inertia)
            for side, (positions, inertia) in enumerate(zip(sides, halves.inertias.tolist(), strict=True))
        ]
    labels = np.empty(len(rows), np.int32)
    for label, leaf in enumerate(leaves):
        labels[leaf.positions], children[leaf.centre] = label, ~label
    return Splits(centres, children), labels, sum(leaf.inertia for leaf in leaves), n_filled
