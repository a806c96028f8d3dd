"""Deep trees standing in for those that tighter limits would have grown.

A node's split depends only on its rows and its place in the tree, so a tree cut back to some limits is, bit for bit,
the tree grown within them. Each node then has a *stop*: itself, or the ancestor that has become a leaf.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.pruning import pruning_path
from briskit._engines.trees.state import Splits, Statistics
from briskit._engines.trees.tree import Tree, concatenated, starts_of
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import where
from briskit._runtime.structs import Floats, Int32s, entry, size, tail

UNLIMITED = 2**31 - 1
_NO_PRICES = np.empty(0)


class Cut(NamedTuple):
    max_depth: int
    min_rows_to_split: int
    prune_alpha: float


class DeepTrees:
    """Trees with a value in every node. It is quickest to ask for cuts in sorted order."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._trees, self._find = trees, entry(_find_stops)
        self._depths, self._stops = np.empty((2, 1 + max(tree.n_nodes for tree in trees)), np.int32)
        self._prices: dict[int, tuple[Cut, NDArray[np.float64]]] = {}

    def add_values(self, numbers: range, cut: Cut, leaves: NDArray[np.int32], totals: NDArray[np.float64]) -> None:
        """Add what these trees predict once cut to `totals`, as (rows, channels). `leaves` is (trees, rows)."""
        add = entry(_add_values)
        for number in numbers:
            tree = self._trees[number]
            add(
                self._find_stops(number, cut),
                leaves[number],
                tree.value_starts,
                tree.value_channels,
                tree.values,
                totals,
            )

    def cut_back(self, number: int, cut: Cut, keeps_inner_values: bool) -> Tree:
        tree = self._trees[number]
        tree = tree.cut_back(self._stays_inner(number, cut))
        if keeps_inner_values:
            return tree
        counts = np.diff(tree.value_starts)
        kept, starts = ~tree.is_inner.repeat(counts), starts_of(counts * ~tree.is_inner)
        return replace(tree, value_starts=starts, value_channels=tree.value_channels[kept], values=tree.values[kept])

    def _find_stops(self, number: int, cut: Cut) -> NDArray[np.int32]:
        """In memory that the next call uses again."""
        tree = self._trees[number]
        prices = self._prices_of(number, cut._replace(prune_alpha=0.0)) if cut.prune_alpha else _NO_PRICES
        self._find(tree.splits, tree.statistics, prices, *cut, self._depths, self._stops)
        return self._stops

    def _stays_inner(self, number: int, cut: Cut) -> NDArray[np.bool_]:
        """A node does if its left child, which is next, is its own stop."""
        tree = self._trees[number]
        is_reached = self._find_stops(number, cut)[: tree.n_nodes] == np.arange(tree.n_nodes)
        return tree.is_inner & np.append(is_reached[1:], False)

    def _prices_of(self, number: int, cut: Cut) -> NDArray[np.float64]:
        """For each node of the tree so cut, the alpha from which pruning makes it a leaf."""
        if number not in self._prices or self._prices[number][0] != cut:
            tree = self._trees[number]
            splits, prices = concatenated([tree.splits]), np.full(tree.n_nodes, np.inf)
            splits["right"][~self._stays_inner(number, cut)] = 0
            path = pruning_path(replace(tree, splits=splits))
            prices[path.collapsed[1:]] = path.alphas[1:]
            self._prices[number] = cut, prices
        return self._prices[number][1]


@kernel
def _find_stops(
    splits: Splits,
    statistics: Statistics,
    prices: Floats,
    max_depth: int,
    min_rows_to_split: int,
    prune_alpha: float,
    depths: Int32s,
    stops: Int32s,
) -> None:
    """Parents come before their children. A leaf writes to a spare place at the end, which saves a branch."""
    depths[0] = stops[0] = 0
    spare = size(splits)
    for node in range(spare):
        is_inner, stop, depth = splits[node].right > 0, stops[node], depths[node]
        left, right = where(is_inner, node + 1, spare), where(is_inner, node + splits[node].right, spare)
        stays = (stop == node) & (depth < max_depth) & (statistics[node].n_rows >= min_rows_to_split)
        if size(prices):
            stays &= prices[node] > prune_alpha
        stops[left], stops[right] = where(stays, left, stop), where(stays, right, stop)
        depths[left] = depths[right] = depth + 1


@kernel
def _add_values(
    stops: Int32s, leaves: Int32s, starts: Int32s, channels: Int32s, values: Floats, totals: Floats
) -> None:
    """Whether a node has one value or two cannot be foreseen, so a second is always added, if only a zero."""
    n_channels = size(totals) // size(leaves)
    for row in range(size(leaves)):
        node, sums = stops[leaves[row]], tail(totals, row * n_channels)
        first, end = starts[node], starts[node + 1]
        sums[channels[first]] += values[first]
        sums[channels[end - 1]] += where(end - 1 > first, values[end - 1], 0.0)
        for at in range(first + 1, end - 1):
            sums[channels[at]] += values[at]
