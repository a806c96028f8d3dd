"""Moving rows through trees.

One row's path is a chain of dependent loads and unpredictable branches. So a few hundred *walkers*, each a row in a
tree, take a few steps in turn with no branch at all, and the processor overlaps their loads.
"""

from typing import Annotated, Any

import numpy as np

from briskit._engines.trees.state import FLAG_BITS, GAPS_GO_LEFT, HAS_MANY_LEVELS, IS_CATEGORICAL, Nodes
from briskit._runtime.jit import kernel, routine
from briskit._runtime.lanes import float_bits, larger, smaller, where
from briskit._runtime.structs import Floats, Int32s, Int64s, Routine, Struct, call, size, struct_at, tail

WALKERS = 512
WALKER = np.dtype([("row_start", "i4"), ("tree", "i4"), ("node", "i4"), ("slot", "i4")])

_STEPS_IN_A_TURN = 4  # a leaf leads to itself, so a spare step does no harm


class Walk(Struct):
    trees: Int64s  # the addresses of their `Nodes`
    like: Nodes
    rows: Floats
    n_columns: int
    totals: Floats  # (rows, channels), to add the leaves' values to; or empty
    leaves: Int32s  # (rows, trees), to fill; or empty
    walkers: Annotated[Any, WALKER]
    reached: Int32s
    advance: Routine


@kernel
def walk_rows(walk: Walk, n_rows: int, n_channels: int) -> None:
    """Tree by tree, so that one stays in cache and each row adds its values in the same order in any batch."""
    walkers, reached, totals, n_trees = walk.walkers, walk.reached, walk.totals, size(walk.trees)
    trees_at_once, first_tree = larger(WALKERS // n_rows, 1), 0
    while first_tree < n_trees:
        end_tree, first_row = smaller(first_tree + trees_at_once, n_trees), 0
        while first_row < n_rows:
            end_row, slot = smaller(first_row + WALKERS, n_rows), 0
            for tree in range(first_tree, end_tree):
                for row in range(first_row, end_row):
                    walker = walkers[slot]
                    walker.row_start, walker.tree, walker.node, walker.slot = row * walk.n_columns, tree, 0, slot
                    slot += 1
            while slot:
                slot = call(walk.advance, walk, slot)
            for tree in range(first_tree, end_tree):
                nodes = struct_at(walk.trees, tree, walk.like)
                starts, channels, values = nodes.value_starts, nodes.value_channels, nodes.values
                if n_channels == 1:
                    for row in range(first_row, end_row):
                        totals[row] += values[starts[reached[slot + row - first_row]]]
                elif n_channels:
                    for row in range(first_row, end_row):
                        leaf = reached[slot + row - first_row]
                        at = starts[leaf]
                        while at < starts[leaf + 1]:
                            totals[row * n_channels + channels[at]] += values[at]
                            at += 1
                else:
                    for row in range(first_row, end_row):
                        walk.leaves[row * n_trees + tree] = reached[slot + row - first_row]
                slot += end_row - first_row
            first_row = end_row
        first_tree = end_tree


@routine
def advance_on_numbers(walk: Walk, n_walkers: int) -> int:
    """Give each walker a turn, where there are no gaps or categories. Return how many have further to go."""
    walkers, reached, trees, rows, n_left = walk.walkers, walk.reached, walk.trees, walk.rows, 0
    for i in range(n_walkers):
        walker = walkers[i]
        splits, row, node = struct_at(trees, walker.tree, walk.like).splits, tail(rows, walker.row_start), walker.node
        for _ in range(_STEPS_IN_A_TURN):
            split = splits[node]
            node += where(row[split.column >> FLAG_BITS] <= split.threshold, 1, split.right)
        reached[walker.slot] = node
        walkers[n_left] = walker
        walkers[n_left].node = node
        n_left += splits[node].right > 0
    return n_left


@routine
def advance(walk: Walk, n_walkers: int) -> int:
    """The same for any row."""
    walkers, reached, trees, rows, n_left = walk.walkers, walk.reached, walk.trees, walk.rows, 0
    for i in range(n_walkers):
        walker = walkers[i]
        nodes, row, node = struct_at(trees, walker.tree, walk.like), tail(rows, walker.row_start), walker.node
        splits = nodes.splits
        for _ in range(_STEPS_IN_A_TURN // 2):
            split = splits[node]
            flags, value = split.column, row[split.column >> FLAG_BITS]
            is_listed = float_bits(split.threshold) >> (int(value) & 63)
            if flags & HAS_MANY_LEVELS:
                is_listed = _is_listed(nodes, node, value)
            goes_left = where(flags & IS_CATEGORICAL, is_listed, value <= split.threshold)
            node += where(where(value == value, goes_left, flags) & GAPS_GO_LEFT, 1, split.right)
        reached[walker.slot] = node
        walkers[n_left] = walker
        walkers[n_left].node = node
        n_left += splits[node].right > 0
    return n_left


@routine
def _is_listed(nodes: Nodes, node: int, level: float) -> int:
    at, length = nodes.level_starts[node], nodes.level_starts[node + 1] - nodes.level_starts[node]
    while length > 1:
        at += where(nodes.levels[at + length // 2] <= level, length // 2, 0)
        length -= length // 2
    return int(length > 0 and nodes.levels[at] == level)
