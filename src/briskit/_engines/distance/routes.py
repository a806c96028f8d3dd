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


class Routes:
    """Those over C-ordered float64 points, each built on first use."""

    def __init__(self, points: np.ndarray, formula: Formula, algorithm: str) -> None:
        self._points, self._formula, self._algorithm = points, formula, algorithm
        self._n_rows, self._n_columns = points.shape
        self._n_queries = 0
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
        can_screen = self._formula.fold in (Fold.SQUARES, Fold.SCALED_SQUARES) and self._n_rows >= _LEAST_SCREENED_ROWS
        screen_cost = (
            self._n_rows * (self._n_columns + 4) / 55 + k * (600 + 2 * self._n_columns) if can_screen else math.inf
        )
        scan_cost = min(self.tiles_cost + k * 300, screen_cost)
        if self._formula.fold in GROWING_STEPS and self._algorithm != "brute":
            if self._algorithm != "auto":
                return self.tree, min(scan_cost, self._tree_cost(self._guess_visits(self._n_columns, k), k))
            if self._is_tree_worth_building(k, scan_cost) and (cost := self._tree_cost(self._probe(k), k)) < scan_cost:
                return self.tree, cost
        if scan_cost == screen_cost and (limit is None or self.screen.resolves(limit)):
            return self.screen, screen_cost
        return self.tiles, self.tiles_cost + k * 300

    def _tree_cost(self, n_visits: float, k: int) -> float:
        return n_visits * (70 + 11 * self._n_columns) + k * 120

    def _guess_visits(self, dimension: float, k: int) -> float:
        """Fitted to normally distributed rows."""
        return min(2 + k / 16 + 1.75 ** min(dimension, 40) * (k / 5) ** 0.35, self._n_rows / PANEL + 1)

    def _is_tree_worth_building(self, k: int, scan_cost: float) -> bool:
        if "tree" in vars(self):
            return True
        building = 3e5 + self._n_rows * (6 * math.log2(self._n_rows / PANEL + 1) + 2 * self._n_columns)
        if self._n_queries * scan_cost < building:
            return False
        saving = scan_cost - self._tree_cost(self._guess_visits(self._dimension, k), k)
        return self._n_queries * max(saving, scan_cost / 16) > building

    @cached_property
    def _dimension(self) -> float:
        """By how fast distances to the nearest rows grow (Levina and Bickel, 2004)."""
        sample = np.ascontiguousarray(sample_of(self._points, _SAMPLE))
        search, values, _ = start_nearest(min(_PROBES, len(sample)), len(sample), _TYPICAL_K + 1)
        Tiles(sample, self._formula).feed(search, self._probes_of(sample))
        values.sort(axis=1)
        with np.errstate(all="ignore"):
            growth = np.log(values[:, -1:] / values[:, 1:-1]).mean(axis=1) / self._formula.power
            return min(float(1 / np.median(np.nan_to_num(growth, nan=np.inf))), self._n_columns)

    def _probe(self, k: int) -> float:
        """The nodes and leaves that a query visits."""
        if k not in self._visits:
            probes = self._probes_of(self._points)
            self._visits[k] = self.tree.feed(start_nearest(len(probes), self._n_rows, k + 1)[0], probes) / len(probes)
        return self._visits[k]

    @staticmethod
    def _probes_of(points: np.ndarray) -> np.ndarray:
        return points[np.linspace(0, len(points) - 1, min(_PROBES, len(points)), dtype=np.intp)]
