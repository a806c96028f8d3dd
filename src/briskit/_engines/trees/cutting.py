"""Deep trees standing in for those that tighter limits would have grown.

A node's split depends only on its rows and its place in the tree, so a tree cut back to some limits is, bit for bit,
the tree grown within them. Each node then has a *stop*: itself, or the ancestor that has become a leaf.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.pruning import pruning_path
from briskit._engines.trees.state import Nodes, Splits, Statistics
from briskit._engines.trees.tree import Tree, concatenated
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
        """`Tree.cut_back` would take longer than growing a small tree."""
        tree, stops = self._trees[number], self._find_stops(number, cut)
        entry(_copy_reached)(tree.nodes, stops, self._depths, keeps_inner_values, self._room)
        return Tree.copy_of(self._room, tree.n_channels, has_levels=len(tree.level_starts) > 0)

    @cached_property
    def _room(self) -> Nodes:
        names = ("splits", "statistics", "value_starts", "value_channels", "values", "level_starts", "levels")
        longest = {name: max((getattr(tree, name) for tree in self._trees), key=len) for name in names}
        return Nodes(**{name: np.zeros_like(array) for name, array in longest.items()})

    def _find_stops(self, number: int, cut: Cut) -> NDArray[np.int32]:
        """In memory that the next call uses again."""
        tree = self._trees[number]
        prices = self._prices_of(number, cut._replace(prune_alpha=0.0)) if cut.prune_alpha else _NO_PRICES
        self._find(tree.splits, tree.statistics, prices, *cut, self._depths, self._stops)
        return self._stops

    def _prices_of(self, number: int, cut: Cut) -> NDArray[np.float64]:
        """For each node of the tree so cut, the alpha from which pruning makes it a leaf."""
        if number not in self._prices or self._prices[number][0] != cut:
            tree = self._trees[number]
            splits, prices = concatenated([tree.splits]), np.full(tree.n_nodes, np.inf)
            left_children = np.arange(1, tree.n_nodes)
            splits["right"][:-1][self._find_stops(number, cut)[left_children] != left_children] = 0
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
    """Which of two classes a node holds cannot be foreseen, so both are added, if only as zeros."""
    n_channels = size(totals) // size(leaves)
    for row in range(size(leaves)):
        node, sums = stops[leaves[row]], tail(totals, row * n_channels)
        first, last = starts[node], starts[node + 1] - 1
        if n_channels == 2:
            is_reversed, other = channels[first] == 1, where(last > first, values[last], 0.0)
            sums[0] += where(is_reversed, other, values[first])
            sums[1] += where(is_reversed, values[first], other)
        else:
            for at in range(first, last + 1):
                sums[channels[at]] += values[at]


@kernel
def _copy_reached(deep: Nodes, stops: Int32s, places: Int32s, keeps_inner_values: bool, cut: Nodes) -> None:
    """The nodes that are their own stops. One stays inner if its left child, which is next, is among them."""
    n_nodes = n_values = n_levels = 0
    for node in range(deep.n_nodes):
        places[node] = n_nodes
        n_nodes += stops[node] == node
    cut.n_nodes = n_nodes
    for node in range(deep.n_nodes):
        if stops[node] != node:
            continue
        place, right = places[node], deep.splits[node].right
        cut.splits[place], cut.statistics[place] = deep.splits[node], deep.statistics[node]
        split, stays = cut.splits[place], right > 0 and stops[node + 1] == node + 1
        if stays:
            split.right = places[node + right] - place
        else:
            split.threshold, split.column, split.right = nan, 0, 0
        if keeps_inner_values or not stays:
            for at in range(deep.value_starts[node], deep.value_starts[node + 1]):
                cut.value_channels[n_values], cut.values[n_values] = deep.value_channels[at], deep.values[at]
                n_values += 1
        cut.value_starts[place + 1] = n_values
        if size(deep.level_starts):
            for at in range(deep.level_starts[node], deep.level_starts[node + stays]):
                cut.levels[n_levels] = deep.levels[at]
                n_levels += 1
            cut.level_starts[place + 1] = n_levels
