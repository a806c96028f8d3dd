"""Members' trees with other columns or leaf values, so that one pass of the tree engine answers for them all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.state import FLAG_BITS
from briskit._engines.trees.tree import Tree, concatenated

_MOST_LEAVES_TO_COPY = 512  # for one tree; beyond that, walking it once beats sifting a copy for each channel


def on_all_columns(tree: Tree, positions: np.ndarray) -> Tree:
    """A tree that was grown on the columns at `positions`, for the whole table."""
    splits = concatenated([tree.splits])
    splits["column"] += ((positions[tree.columns] - tree.columns) << FLAG_BITS) * tree.is_inner
    return replace(tree, splits=splits)


def node_values(tree: Tree) -> NDArray[np.float64]:
    """As (nodes, channels). Only the leaves' are sure to be there."""
    starts, dense = tree.value_starts, np.zeros((tree.n_nodes, tree.n_channels))
    dense[np.arange(tree.n_nodes).repeat(starts[1:] - starts[:-1]), tree.value_channels] = tree.values
    return dense


def voting(tree: Tree, channels: np.ndarray, n_channels: int, weight: float) -> Tree:
    """Each leaf gives `weight` to the channel of its commonest class."""
    winners = channels[node_values(tree)[~tree.is_inner].argmax(axis=1)].astype(np.int32)
    return replace(tree.with_leaf_values(np.full(len(winners), weight), 0, n_channels), value_channels=winners)


def side_by_side(trees: Sequence[Tree]) -> list[Tree]:
    """Each tree gets a channel to itself, for its last value: a number, or the share of the second class."""
    return [
        tree.with_leaf_values(node_values(tree)[~tree.is_inner, -1], channel, len(trees))
        for channel, tree in enumerate(trees)
    ]


def by_channel(trees: Sequence[Tree]) -> Sequence[Tree]:
    """Trees with the same sums. Small ones become a copy for each channel that they add to, which can be sifted."""
    n_channels, n_leaves = trees[0].n_channels, (max(tree.n_nodes for tree in trees) + 1) // 2
    n_copies = min(n_channels, max(len(tree.values) for tree in trees))
    if n_channels == 1 or n_leaves * n_copies > _MOST_LEAVES_TO_COPY:
        return trees
    copies = []
    for tree in trees:
        values = node_values(tree)[~tree.is_inner].T.copy()
        copies += [
            tree.with_leaf_values(values[at], at, n_channels) for at in sorted(set(tree.value_channels.tolist()))
        ]
    return copies
