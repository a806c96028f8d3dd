"""The route for few dimensions: a kd-tree (Bentley, 1975) with five levels of cuts to a node.

A leaf is a panel. A node holds the boxes of its 32 children, also as panels, so one pass bounds them all; a search goes
into the nearest first. The bound is the metric's own fold, to the box's nearest point, so rounding cannot make it pass
a distance that it bounds. Node `i` has the children from `32 i` on, a level down.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.distance.folds import named
from briskit._engines.distance.keeping import (
    UNDEFINED,
    Search,
    first_lanes,
    limit_of,
    sift,
    worst_row,
)
from briskit._engines.distance.ordering import kd_order
from briskit._engines.distance.panels import pack, room_for
from briskit._engines.distance.tiles import GROWING_STEPS, Formula
from briskit._runtime.jit import kernel, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import (
    PANEL,
    bits,
    larger,
    largest,
    lowest_bit,
    panel_mask_of,
    panel_of,
    smaller,
    smallest,
    where,
)
from briskit._runtime.structs import (
    Floats,
    Int32s,
    Int64s,
    Struct,
    call,
    entry,
    on_cache_line,
    prefetch,
    size,
    start_of,
    tail,
)


class Nodes(Struct):
    """Level 0 is the nodes whose children are leaves."""

    least_rows: Int32s  # (node, child): among many equal rows, only the earliest are worth a visit
    firsts: Int64s  # each level's first node
    n_children: Int64s  # in each whole level


def _measure_of(step: Any) -> Any:
    """A routine that puts into the tile the values of leaf `index`, or the bounds of node `~index` for its children."""

    def measure_branch(search: Search, index: int) -> int:
        point, n_columns = tail(search.queries, search.query * search.n_columns), search.n_columns
        total = panel_of(0.0)
        if index >= 0:
            panel = tail(search.panels, index * n_columns * PANEL)
            for column in range(n_columns):
                total = step(total, load_panel(panel, column * PANEL), point[column], column, search)
        else:
            lows = tail(search.boxes, ~index * 2 * n_columns * PANEL)
            for column in range(n_columns):
                high = load_panel(lows, (n_columns + column) * PANEL)
                nearest = smaller(larger(load_panel(lows, column * PANEL), point[column]), high)
                total = step(total, nearest, point[column], column, search)
        store(search.tile, search.stride, smaller(total, UNDEFINED))
        return 0

    return routine(named(measure_branch, step))


MEASURES = {fold: _measure_of(step) for fold, step in GROWING_STEPS.items()}


class Tree:
    def __init__(self, points: np.ndarray, formula: Formula) -> None:
        self._formula, self.panels = formula, room_for(*points.shape)
        self.order = kd_order(points, formula.scales, scratch=self.panels)
        pack(points, self.order, self.panels)
        counts = [len(self.panels)]
        while len(counts) == 1 or counts[-1] > 1:
            counts.append(-(-counts[-1] // PANEL))
        firsts, shape = np.cumsum([0, *counts[1:]]), (2, points.shape[1], PANEL)
        self.boxes = on_cache_line(firsts[-1] * np.prod(shape), np.float64).reshape(-1, *shape)
        least_rows = np.empty((firsts[-1], PANEL), np.int32)
        children, rows = self.panels[:, None], self.order
        for start, end in pairwise(firsts):
            _enclose_all(children, self.boxes[start:end])
            rows = np.minimum.reduceat(rows, np.arange(0, len(rows), PANEL))
            children, least_rows.ravel()[start * PANEL :][: len(rows)] = self.boxes[start:end], rows
        self.nodes = Nodes(least_rows=least_rows, firsts=firsts[:-1], n_children=np.array(counts[:-1]))

    def feed(self, search: Search, queries: np.ndarray) -> int:
        """Returns how many nodes and leaves it measured."""
        self._formula.set_on(search, queries, self.panels)
        n_levels = len(self.nodes.firsts)
        search.boxes, search.order, search.measure = self.boxes, self.order, MEASURES[self._formula.fold]
        search.tile = on_cache_line((n_levels + 1) * PANEL, np.float64)
        return entry(_walk)(search, self.nodes, np.empty(n_levels, np.int64))


def _enclose_all(children: np.ndarray, nodes: np.ndarray) -> None:
    def work(part: slice) -> None:
        entry(_enclose)(children[part.start * PANEL : part.stop * PANEL], *children.shape[1:3], nodes[part])

    in_parallel(work, row_ranges(len(nodes), children[0].size * PANEL), children.size)


@kernel
def _enclose(children: Floats, n_sides: int, n_columns: int, nodes: Floats) -> None:
    """A leaf has one side, its rows, and a node two. The last child fills the last node."""
    side = n_columns * PANEL
    n_children = size(children) // (n_sides * side)
    for place in range(size(nodes) // (2 * n_columns)):
        child = tail(children, min(place, n_children - 1) * n_sides * side)
        lane = tail(nodes, place // PANEL * 2 * side + place % PANEL)
        for at in range(0, side, PANEL):
            lane[at] = smallest(load_panel(child, at))
            lane[side + at] = largest(load_panel(child, (n_sides - 1) * side + at))


@kernel
def _walk(search: Search, nodes: Nodes, unvisited: Int64s) -> int:
    """The tile has the bounds of the open node at each level, and then a leaf's values."""
    n_levels, n_measured = size(nodes.firsts), 0
    for query in range(search.n_queries):
        search.query, level, node, is_new = query, n_levels - 1, 0, True
        while level < n_levels:
            if is_new:
                search.stride, unvisited[level] = level * PANEL, first_lanes(nodes.n_children[level] - node * PANEL)
                call(search.measure, search, ~(nodes.firsts[level] + node))
                n_measured, is_new = n_measured + 1, False
            bounds, limit = load_panel(search.tile, level * PANEL), limit_of(search, query)
            waiting = unvisited[level] & bits(bounds <= limit)
            if not waiting:
                level, node = level + 1, node // PANEL
                continue
            lane = lowest_bit(bits(bounds == smallest(where(panel_mask_of(waiting), bounds, np.inf))) & waiting)
            unvisited[level], child = waiting ^ 1 << lane, node * PANEL + lane
            is_tie = search.tile[level * PANEL + lane] == limit
            if is_tie and nodes.least_rows[nodes.firsts[level] * PANEL + child] > worst_row(search, query):
                continue
            if level:
                level, node, is_new = level - 1, child, True
            else:
                search.stride, n_measured = n_levels * PANEL, n_measured + 1
                prefetch(start_of(search.order) + 4 * PANEL * child)
                prefetch(start_of(search.order) + 4 * PANEL * child + 64)
                call(search.measure, search, child)
                sift(search, query, tail(search.tile, n_levels * PANEL), child * PANEL)
    return n_measured
