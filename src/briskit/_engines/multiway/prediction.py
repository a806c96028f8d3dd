"""Predicting. A row walks down until it *stops*: at a leaf, at an empty branch, or at a split where it has a gap.

From a gap it goes on down every branch, in the shares of the training weight, and so has several *ends*.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from briskit._engines.multiway.tree import MultiwayTree
from briskit._engines.trees.columns import dense_columns
from briskit._engines.trees.routing import value_at
from briskit._engines.trees.state import Columns
from briskit._runtime import count_threads, run_tasks
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lanes import larger, smaller, where
from briskit._runtime.structs import Floats, Int32s, Int64s, Struct, entry, size, tail

# From `first_jump` on, `jumps` says where a gap leads and then each branch. More levels than these are searched for.
_STEP = np.dtype([("threshold", "f8"), ("first_jump", "i8"), ("column", "i4"), ("n_levels", "i4")])
_MOST_JUMPS = 64
_END = np.dtype([("row", "i4"), ("node", "i4"), ("share", "f8")])
_Ends = Annotated[Any, _END]

_ROWS_TOGETHER = 256
_MOST_ROWS_IN_A_TASK, _MOST_STEPS_IN_A_TASK = 1 << 13, 1 << 26
_NO_TOTALS = np.zeros(0)


class _Walk(Struct):
    steps: Annotated[Any, _STEP]
    jumps: Int32s
    child_starts: Int64s
    children: Int64s
    branches: Int64s
    shares: Floats  # of each node in its parent
    class_starts: Int64s
    classes: Int32s
    class_shares: Floats
    n_classes: int
    n_columns: int


class MultiwayPredictor:
    """`X` is a float array of any layout, with the columns that the tree was grown on.

    The walk notices infinities as it reads the rows, and then has `refuse_infinity(X)` raise.
    """

    def __init__(self, tree: MultiwayTree, refuse_infinity: Callable[[np.ndarray], Any]) -> None:
        self.tree, self._refuse_infinity = tree, refuse_infinity
        self._rows_in_task = min(max(_MOST_STEPS_IN_A_TASK // tree.n_nodes, _ROWS_TOGETHER), _MOST_ROWS_IN_A_TASK)

    @cached_property
    def _walk(self) -> _Walk:
        tree = self.tree
        steps, nodes = np.zeros(tree.n_nodes, _STEP), np.arange(tree.n_nodes, dtype=np.int32)
        steps["threshold"], steps["column"] = tree.thresholds, np.maximum(tree.columns, 0)
        steps["n_levels"] = tree.n_levels[tree.columns] * tree.is_inner
        is_listed = steps["n_levels"] <= _MOST_JUMPS
        n_jumps = 1 + np.maximum(tree.n_branches * is_listed, 1)
        jumps, firsts = np.repeat(nodes, n_jumps), np.cumsum(n_jumps) - n_jumps
        steps["first_jump"], jumps[firsts[tree.is_inner]] = firsts, ~nodes[tree.is_inner]
        listed = nodes[is_listed[tree.parents] & (nodes > 0)]
        jumps[firsts[tree.parents[listed]] + 1 + tree.branches[listed]] = listed
        walk = _Walk(steps=steps, jumps=jumps, branches=tree.branches, n_classes=tree.n_classes)
        walk.child_starts, walk.children = tree.child_starts, tree.children
        walk.n_columns, walk.shares = len(tree.n_levels), tree.weights / tree.weights[tree.parents]
        walk.class_starts, walk.classes, walk.class_shares = tree.class_starts, tree.classes, tree.class_shares
        return walk

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tree, self._refuse_infinity)  # addresses do not travel

    def stops(self, X: np.ndarray) -> NDArray[np.int32]:
        """The node at which each row stops, with its bits inverted if that is for a gap."""
        table, stops = dense_columns(X), np.empty(len(X), np.int32)
        self._in_blocks(len(X), lambda first, end: self._stop(X, table, first, end, stops))
        return stops

    def winners(self, X: np.ndarray) -> NDArray[np.int32]:
        """The most probable class of each row."""
        stops = self.stops(X)
        found = self.tree.winners.take(stops, mode="clip")
        if len(with_gaps := np.flatnonzero(stops < 0)):
            found[with_gaps] = self.probabilities(X[with_gaps]).argmax(axis=1)
        return found

    def probabilities(self, X: np.ndarray) -> NDArray[np.float64]:
        table, stops, totals = dense_columns(X), np.empty(len(X), np.int32), np.zeros((len(X), self.tree.n_classes))

        def fill(first: int, end: int) -> None:
            self._stop(X, table, first, end, stops)
            entry(_spread_rows)(self._walk, table, first, end, stops, np.empty(self.tree.n_nodes, _END), totals)

        self._in_blocks(len(X), fill)
        return totals

    def tally(self, X: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> Any:
        """The weight of each group of rows that ends at each node, as a (nodes, groups) COO array."""
        table, stops, first, shape = dense_columns(X), self.stops(X), 0, (self.tree.n_nodes, groups.max() + 1)
        room, total = np.empty(4 * self.tree.n_nodes + len(X), _END), sparse.csr_array(shape)
        while first < len(X):
            ends = room[: entry(_spread_rows)(self._walk, table, first, len(X), stops, room, _NO_TOTALS)]
            rows, first = ends["row"], int(ends["row"][-1]) + 1
            total += sparse.csr_array((weights[rows] * ends["share"], (ends["node"], groups[rows])), shape)
        return total.tocoo()

    def _stop(self, X: np.ndarray, table: Columns, first: int, end: int, stops: NDArray[np.int32]) -> None:
        if not entry(_find_stops)(self._walk, table, first, end, stops, np.empty(3 * _ROWS_TOGETHER, np.int32)):
            self._refuse_infinity(X)

    def _in_blocks(self, n_rows: int, fill: Callable[[int, int], None]) -> None:
        if n_rows <= self._rows_in_task:
            return fill(0, n_rows)
        n_tasks = -(-n_rows // self._rows_in_task)
        run_tasks(lambda at, _: fill(at * n_rows // n_tasks, (at + 1) * n_rows // n_tasks), n_tasks, count_threads())


@inlined
def _next_node(walk: _Walk, table: Columns, row: int, node: int) -> int:
    """The child that the row goes to, else what `stops` gives. Without a branch, but for a split on many levels."""
    step = walk.steps[node]
    value = value_at(table, row, step.column)
    level = int(larger(value, -1.0))  # of a gap, -1
    if step.n_levels > _MOST_JUMPS:
        place, length = walk.child_starts[node], walk.child_starts[node + 1] - walk.child_starts[node]
        while length > 1:
            place += where(walk.branches[walk.children[place + length // 2]] <= level, length // 2, 0)
            length -= length // 2
        child = walk.children[place]
        return where(walk.branches[child] == level, child, where(level < 0, ~node, node))
    side = int(value == value) + int(value > step.threshold)
    return walk.jumps[step.first_jump + where(step.n_levels, level + 1, side)]


@inlined
def _has_infinity(cells: Any, table: Columns, first: int, n_rows: int, n_columns: int) -> bool:
    """Reading the rows as one stream also brings them into the cache faster than the walk would."""
    by_rows, n_found = table.column_stride == 1, 0
    for line in range(where(by_rows, 1, n_columns)):
        stream = tail(cells, first * table.row_stride + line * table.column_stride)
        for i in range(n_rows * where(by_rows, n_columns, 1)):
            n_found += abs(stream[i]) == inf
    return n_found > 0


@kernel
def _find_stops(walk: _Walk, table: Columns, first: int, end: int, stops: Int32s, walking: Int32s) -> bool:
    """Many rows take each step in turn, so that none waits for its last. False for an infinity."""
    nodes, following = tail(walking, _ROWS_TOGETHER), tail(walking, 2 * _ROWS_TOGETHER)
    for start in range(first, end, _ROWS_TOGETHER):
        n_walking = smaller(_ROWS_TOGETHER, end - start)
        for i in range(n_walking):
            walking[i], nodes[i] = start + i, 0
        if size(table.singles) and _has_infinity(table.singles, table, start, n_walking, walk.n_columns):
            return False
        if size(table.doubles) and _has_infinity(table.doubles, table, start, n_walking, walk.n_columns):
            return False
        while n_walking:
            for i in range(n_walking):
                following[i] = _next_node(walk, table, walking[i], nodes[i])
            n_before, n_walking = n_walking, 0
            for i in range(n_before):  # in the loop above, each load would wait to see where these stores go
                row, node, has_moved = walking[i], following[i], following[i] > nodes[i]
                stops[row], walking[n_walking], nodes[n_walking] = node, row, node
                n_walking += has_moved
    return True


@kernel
def _spread_rows(walk: _Walk, table: Columns, first: int, end: int, stops: Int32s, ends: _Ends, totals: Floats) -> int:
    """Add each row's ends to its `totals`. Without totals, list as many rows' ends as fit, and return their number."""
    n_ends = 0
    for row in range(first, end):
        if n_ends + size(walk.steps) > size(ends):
            break
        at, n_ends = n_ends, n_ends + 1
        ends[at].row, ends[at].node, ends[at].share = row, where(stops[row] < 0, ~stops[row], stops[row]), 1.0
        while at < n_ends:
            node, share = int(ends[at].node), ends[at].share
            following = _next_node(walk, table, row, node)
            if following > node:
                ends[at].node = following
            elif following < 0:
                first_child, count = walk.child_starts[node], walk.child_starts[node + 1] - walk.child_starts[node]
                for place in range(count):  # the first child takes its parent's place
                    child, item = walk.children[first_child + place], ends[where(place, n_ends + place - 1, at)]
                    item.row, item.node, item.share = row, child, share * walk.shares[child]
                n_ends += count - 1
            else:
                at += 1
                for i in range(walk.class_starts[node], walk.class_starts[node + 1] * (size(totals) > 0)):
                    totals[row * walk.n_classes + walk.classes[i]] += share * walk.class_shares[i]
        n_ends *= size(totals) == 0
    return n_ends
