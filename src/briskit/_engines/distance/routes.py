"""Choosing the route for a search. All give the same answer, so this is about time alone.

Costs are rough counts of processor cycles. A structure is built only once the queries so far would have paid for it.
Whether a tree helps depends on how many dimensions the rows really fill: that is estimated on a sample before building
one, and checked on the tree itself afterwards.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from briskit._engines.distance.kd_tree import Tree
from briskit._engines.distance.keeping import start_nearest
from briskit._engines.distance.panels import sample_of
from briskit._engines.distance.screen import Screen
from briskit._engines.distance.tiles import GROWING_STEPS, Fold, Formula, Tiles
from briskit._runtime.lanes import PANEL

_LEAST_SCREENED_ROWS = 1024
_SAMPLE, _PROBES = 1024, 32
_TYPICAL_K = 8
_CYCLES_OF_TRIAL = 4e5  # of the Python around building or sampling


class Routes:
    """Those over C-ordered points, each built on first use."""

    def __init__(self, points: np.ndarray, formula: Formula, algorithm: str) -> None:
        self._points, self._formula, self._algorithm = points, formula, algorithm
        self._n_rows, self._n_columns = points.shape
        self._n_queries = self._n_unsettled = 0
        self._visits: dict[int, float] = {}

    @cached_property
    def tiles(self) -> Tiles:
        return Tiles(self._points, self._formula)

    @cached_property
    def screen(self) -> Screen:
        return Screen(self._points, self._formula)

    @cached_property
    def tree(self) -> Tree:
        return Tree(self._points, self._formula)

    @property
    def tiles_cost(self) -> float:
        steps = 1 if self._formula.fold in GROWING_STEPS and self._formula.fold is not Fold.SCALED_POWERS else 4
        return self._n_rows * (self._n_columns * steps + 5) / 13 + 300

    def choose(self, n_queries: int, k: int = _TYPICAL_K, limit: float | None = None) -> tuple[Any, float]:
        """A route to each query's `k` nearest rows, or to those under `limit`, and its cost for a query."""
        self._n_queries += n_queries
        tiles_cost, screen_cost = self.tiles_cost + k * 400, math.inf
        if self._formula.fold in (Fold.SQUARES, Fold.SCALED_SQUARES) and self._n_rows >= _LEAST_SCREENED_ROWS:
            screen_cost = self._n_rows * (self._n_columns + 4) / 62 + k * (900 + 2 * self._n_columns)
        scan_cost = min(tiles_cost, screen_cost)
        if self._takes_tree(self._n_queries, k, scan_cost):
            return self.tree, min(self._guess_tree_cost(self._n_columns, k), scan_cost)
        if screen_cost < tiles_cost and (limit is None or self.screen.resolves(limit)):
            return self.screen, screen_cost
        return self.tiles, tiles_cost

    def choose_again(self, n_queries: int, k: int) -> tuple[Any, float]:
        """For the queries that the screen left unsettled. Their many ties may suit a tree."""
        self._n_unsettled += n_queries
        return self.tree if self._takes_tree(self._n_unsettled, k, self.tiles_cost) else self.tiles, self.tiles_cost

    def _takes_tree(self, n_queries: int, k: int, scan_cost: float) -> bool:
        if self._formula.fold not in GROWING_STEPS or self._algorithm == "brute":
            return False
        if self._algorithm != "auto":
            return True
        worst_cost = self._guess_tree_cost(self._n_columns, k)  # if the rows fill all their columns
        building = self._n_rows * (12 * math.log2(self._n_rows / PANEL + 1) + 20 * self._n_columns) + _CYCLES_OF_TRIAL
        if "tree" not in vars(self) and n_queries * (scan_cost - worst_cost) < building:
            if n_queries * scan_cost < max(building, 8 * _CYCLES_OF_TRIAL):
                return False
            if n_queries * (scan_cost - self._guess_tree_cost(self._dimension, k)) < building:
                return False
        return worst_cost < scan_cost * 0.6 or self._tree_cost(self._probe(k), k) < scan_cost

    def _tree_cost(self, n_visits: float, k: int) -> float:
        return n_visits * (45 + 17 * self._n_columns) + k * 200

    def _guess_tree_cost(self, dimension: float, k: int) -> float:
        """The visits are fitted to normally distributed rows. They level off towards all leaves."""
        n_visits, n_leaves = 1.1 * 1.93 ** min(dimension, 40) * (k / 5) ** 0.35, self._n_rows / PANEL + 1
        return self._tree_cost(1 + k / 16 + (n_visits**-0.5 + n_leaves**-0.5) ** -2, k)

    @cached_property
    def _dimension(self) -> float:
        """By how fast distances to the nearest rows grow (Levina and Bickel, 2004)."""
        sample = sample_of(self._points, _SAMPLE)
        probes = sample_of(sample, _PROBES)
        search = start_nearest(len(probes), len(sample), _TYPICAL_K + 1)
        Tiles(sample, self._formula).feed(search, probes)
        values = np.sort(search.values, axis=1)
        with np.errstate(all="ignore"):
            growth = np.log(values[:, -1:] / values[:, 1:-1]).mean(axis=1) / self._formula.power
            return min(float(1 / np.median(np.nan_to_num(growth, nan=np.inf))), self._n_columns)

    def _probe(self, k: int) -> float:
        """The nodes and leaves that a query visits."""
        if k not in self._visits:
            probes = sample_of(self._points, _PROBES)
            self._visits[k] = self.tree.feed(start_nearest(len(probes), self._n_rows, k + 1), probes) / len(probes)
        return self._visits[k]
