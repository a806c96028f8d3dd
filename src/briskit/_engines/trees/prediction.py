"""Predicting with a list of trees: rows in blocks, blocks on threads, by the cheaper of two routes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.mesh import mesh_of
from briskit._engines.trees.routes import Sifter, Walker
from briskit._engines.trees.tree import Tree
from briskit._runtime import count_threads, run_tasks

# In the routes' rough nanoseconds.
_COST_WORTH_THREADS = 150_000
_COST_OF_A_BLOCK = 50_000_000  # short, for Ctrl-C
_COST_WORTH_A_MESH, _ROWS_WORTH_A_MESH = 500_000, 256

_LEAVES_AT_ONCE = 1 << 23


class Predictor:
    """`X` is a float array of any layout or a CSR matrix, with the columns that the trees were grown on."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees = trees
        self._was_used = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.trees,)  # addresses do not travel

    def sums(self, X: Any, start: NDArray[np.float64], n_jobs: int | None) -> NDArray[np.float64]:
        """`start`, for all rows or for each, plus the leaves' values in the order of the trees, as (rows, channels)."""
        n_rows, n_channels = X.shape[0], self.trees[0].n_channels
        if n_rows == 1 and self._was_used and (totals := np.array(start, np.float64, ndmin=2)).size == n_channels:
            if isinstance(X, np.ndarray):
                self._dense_route_for_one.add_few(np.ascontiguousarray(X, np.float64), totals)
            else:
                self._route(1, is_dense=False).fill(X, slice(0, 1), totals)
            return totals
        totals = np.empty((n_rows, n_channels))
        totals[...] = start
        self._fill(totals, X, n_jobs)
        return totals

    def staged_sums(self, X: Any, start: NDArray[np.float64], n_jobs: int | None) -> Iterator[NDArray[np.float64]]:
        """`sums` after each round, a round being one tree for each channel in turn, with one value in each leaf."""
        n_rows, n_channels = X.shape[0], self.trees[0].n_channels
        n_at_once = n_channels * max(1, _LEAVES_AT_ONCE // (n_rows * n_channels))
        totals = np.broadcast_to(start, (n_rows, n_channels)).copy()
        for first in range(0, len(self.trees), n_at_once):
            trees = self.trees[first : first + n_at_once]
            leaves = (self if len(trees) == len(self.trees) else Predictor(trees)).leaves(X, n_jobs)
            for at in range(0, len(trees), n_channels):
                group = trees[at : at + n_channels]
                values = np.concatenate([tree.values.take(tree.value_starts[:-1]) for tree in group])
                roots = np.cumsum([0] + [tree.n_nodes for tree in group[:-1]])
                totals += values.take(leaves[:, at : at + n_channels] + roots)
                yield totals.copy()

    def mean_values(self, X: Any, n_jobs: int | None) -> NDArray[np.float64]:
        """The mean over the trees of each row's leaf value, as (rows, channels)."""
        totals = self.sums(X, np.zeros(self.trees[0].n_channels), n_jobs)
        totals /= len(self.trees)
        return totals

    def leaves(self, X: Any, n_jobs: int | None) -> NDArray[np.int32]:
        """The node that each row ends in, as (rows, trees)."""
        leaves = np.empty((X.shape[0], len(self.trees)), np.int32)
        self._fill(leaves, X, n_jobs)
        return leaves

    def walk(self, block: NDArray[np.float64], has_gaps: bool, result: np.ndarray) -> None:
        """Add the leaves' values to a float `result`, or put their numbers in an integer one. `block` is in C order."""
        self._walker.walk(block, has_gaps, result)

    @cached_property
    def narrowed(self) -> tuple["Predictor", NDArray[np.int32]]:
        """The same trees for a table of only the columns that they use, and those columns."""
        return Predictor(self._walker.narrowed_trees), self._walker.used

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.trees)

    @cached_property
    def _sifter(self) -> Sifter | None:
        return None if (mesh := mesh_of(self.trees)) is None else Sifter(mesh)

    @cached_property
    def _dense_route_for_one(self) -> Walker | Sifter:
        return self._route(1, is_dense=True)

    def _route(self, n_rows: int, is_dense: bool) -> Walker | Sifter:
        """A mesh is made only for a large batch, or for trees that are used again."""
        walker, was_used, self._was_used = self._walker, self._was_used, True
        is_large = n_rows >= _ROWS_WORTH_A_MESH and walker.cost(n_rows) > _COST_WORTH_A_MESH
        if not (was_used or is_large) or (sifter := self._sifter) is None:
            return walker
        if is_dense:
            return sifter if sifter.cost(n_rows) < walker.cost(n_rows) else walker
        return walker if walker.has_categories else sifter

    def _fill(self, result: np.ndarray, X: Any, n_jobs: int | None) -> None:
        n_rows = len(result)
        route = self._route(n_rows, isinstance(X, np.ndarray))
        cost = route.cost(n_rows)
        n_threads = count_threads(n_jobs) if cost > _COST_WORTH_THREADS else 1
        n_blocks = max(n_rows / max(1, route.most_rows(X)), cost / _COST_OF_A_BLOCK)
        n_blocks = min(n_rows, n_threads * ceil(n_blocks / n_threads))
        if n_blocks == 1:
            route.fill(X, slice(0, n_rows), result)
            return

        def fill_block(index: int, _: int) -> None:
            rows = slice(index * n_rows // n_blocks, (index + 1) * n_rows // n_blocks)
            route.fill(X, rows, result[rows])

        run_tasks(fill_block, n_blocks, n_threads)
