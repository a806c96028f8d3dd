"""Laying rows out for walks, and sharing the walks among threads."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines.density import shortlists
from briskit._engines.density.state import Leaves, Walk
from briskit._engines.distance.kd_tree import Tree
from briskit._engines.distance.keeping import Search
from briskit._engines.distance.metrics import Metric
from briskit._engines.distance.panels import pack
from briskit._engines.distance.screen import Screen
from briskit._engines.distance.tiles import MEASURES, Fold, Formula
from briskit._runtime import count_threads, run_tasks
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import on_cache_line

NOISE = -1
_LEAST_COLUMNS_FOR_GRID, _LEAST_ROWS_FOR_GRID = 7, 512
_CYCLES_OF_TASK, _CYCLES_FOR_THREADS, _TASKS_OF_THREAD = 5e8, 2e7, 8


class Layout:
    """Placed float64 rows, a metric and a radius."""

    def __init__(self, points: np.ndarray, metric: Metric, radius: float) -> None:
        self._metric, self._limit, self._screen = metric, metric.last_value_within(radius), None
        self._undefined, self.rows = metric.to_value(metric.undefined), self.leaves_of(points)
        is_large = points.shape[1] >= _LEAST_COLUMNS_FOR_GRID and len(points) >= _LEAST_ROWS_FOR_GRID
        if is_large and metric.formula.fold in (Fold.SQUARES, Fold.SCALED_SQUARES):
            screen = Screen(points.take(self.rows.order, axis=0), metric.formula, PANEL)
            if screen.resolves(self._limit) and self._limit < self._undefined:
                self._screen, self.rows.cells = screen, screen.grid.cells

    def leaves_of(self, points: np.ndarray) -> Leaves:
        has_gaps = self._metric.undefined != math.inf and bool(np.isnan(points).any())
        tree = (_tree_with_gaps if has_gaps else Tree)(points, self._metric.formula)
        leaves = Leaves(n_rows=len(points), n_columns=points.shape[1], order=tree.order, panels=tree.panels)
        leaves.boxes, leaves.firsts, leaves.n_children = tree.boxes, tree.nodes.firsts, tree.nodes.n_children
        leaves.has_gaps = has_gaps
        if self._screen:
            leaves.cells = self._screen.rounded(points.take(tree.order, axis=0), PANEL)
        return leaves

    def by_child(self, by_leaf: np.ndarray, merge: np.ufunc) -> np.ndarray:
        """A value for each leaf, merged up the tree."""
        merged = np.zeros((self.rows.firsts[-1] + 1) * PANEL, by_leaf.dtype)
        for first in self.rows.firsts:
            merged[first * PANEL :][: len(by_leaf)] = by_leaf
            by_leaf = merge.reduceat(by_leaf, np.arange(0, len(by_leaf), PANEL))
        return merged

    def walks(self, queries: Leaves, **fields: Any) -> Callable[..., None]:
        """A function of `(kernel, *arguments)` that runs `kernel(walk, start, end, *arguments)` over all leaves."""
        n_leaves, worst_cycles = len(queries.panels), self.rows.n_rows * PANEL * (self.rows.n_columns + 4) / 4
        n_threads = min(count_threads(), n_leaves) if n_leaves * worst_cycles > _CYCLES_FOR_THREADS else 1
        n_tasks = 1 if n_threads == 1 else n_threads * _TASKS_OF_THREAD
        step = max(min(int(_CYCLES_OF_TASK / worst_cycles), -(-n_leaves // n_tasks)), 1)
        walks = [self._new_walk(queries, fields) for _ in range(n_threads)]

        def run(kernel: Callable[..., None], *arguments: Any) -> None:
            def work(task: int, worker: int) -> None:
                kernel(walks[worker], task * step, min((task + 1) * step, n_leaves), *arguments)

            run_tasks(work, -(-n_leaves // step), n_threads)

        return run

    def _new_walk(self, queries: Leaves, fields: dict[str, Any]) -> Walk:
        n_columns, formula = queries.n_columns, self._metric.formula
        walk = Walk(rows=self.rows, queries=queries, limit=self._limit, undefined=self._undefined, **fields)
        walk.has_boxes = formula.fold is not Fold.MISMATCHES_OF_SETS
        scratch = on_cache_line((PANEL + 2 * n_columns) * PANEL, np.float64).reshape(-1, PANEL)
        walk.points, walk.gaps, walk.origin = scratch[:n_columns], scratch[n_columns:-PANEL], np.zeros(n_columns)
        walk.search = Search(measure=MEASURES[formula.fold], tile=scratch[-PANEL:], width=PANEL, stride=PANEL)
        formula.set_on(walk.search, walk.origin[None], walk.gaps)
        walk.hits, walk.unvisited, walk.inside = on_cache_line(3 * PANEL, np.int64).reshape(3, PANEL)
        if self._screen:
            reach = self._screen.grid.gain * math.sqrt(self._limit) + self._screen.grid.diagonal
            walk.shortlist, walk.grid_reach = shortlists.by_grid, int(reach**2 / 2) + 2
        elif walk.has_boxes:
            walk.shortlist = shortlists.by_box
        return walk


def _tree_with_gaps(points: np.ndarray, formula: Formula) -> Tree:
    """Gaps are sorted before all values, and a box that has one reaches without end along that column."""
    lows, highs = (np.nan_to_num(extreme.reduce(points)) for extreme in (np.fmin, np.fmax))
    fillings = lows - (highs / 8 - lows / 8) - np.spacing(abs(lows))
    tree = Tree(np.where(np.isnan(points), fillings, points), formula)
    pack(points, tree.order, tree.panels)
    has_gap = tree.boxes[:, 0] == fillings[:, None]
    tree.boxes[:, 0][has_gap], tree.boxes[:, 1][has_gap] = -np.inf, np.inf
    return tree


def by_place(leaves: Leaves, values: np.ndarray, filling: Any) -> np.ndarray:
    """(leaf, lane), from a value for each row."""
    placed = np.full(len(leaves.panels) * PANEL, filling, values.dtype)
    placed[: leaves.n_rows] = values[leaves.order]
    return placed.reshape(-1, PANEL)


def by_row(leaves: Leaves, placed: np.ndarray) -> np.ndarray:
    values = np.empty(leaves.n_rows, placed.dtype)
    values[leaves.order] = placed.ravel()[: leaves.n_rows]
    return values


def lanes_of(placed: np.ndarray) -> np.ndarray:
    """A word for each leaf, from booleans by place."""
    return np.packbits(placed, bitorder="little").view("<u4").astype(np.int64)
