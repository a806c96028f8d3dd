"""Predicting with a list of trees: rows in blocks, blocks on threads."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees import walking
from briskit._engines.trees.tree import Tree
from briskit._runtime import count_threads, run_tasks

_CELLS_IN_A_BLOCK = 1 << 19
_WALKS_IN_A_BLOCK = 1 << 22  # rows x trees: a fraction of a second, for Ctrl-C
_WALKS_WORTH_THREADS = 1 << 13

_thread = threading.local()


class Predictor:
    """`X` is a float array of any layout or a CSR matrix, with the columns that the trees were grown on."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees = trees

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.trees,)  # addresses do not travel

    @cached_property
    def _nodes(self) -> tuple[NDArray[np.int64], list[Any], bool]:
        """Their addresses, the structs that keep those valid, and whether any tree may split on a category."""
        nodes = [tree.nodes for tree in self.trees]
        has_categories = any(len(tree.level_starts) for tree in self.trees)
        return np.array([each.address for each in nodes], np.int64), nodes, has_categories

    @cached_property
    def narrowed(self) -> tuple["Predictor", NDArray[np.int32]]:
        """The same trees for a table of only the columns that they use, and those columns."""
        used = np.unique(np.concatenate([tree.columns for tree in self.trees]))
        return Predictor([tree.on_columns(used) for tree in self.trees]), used

    @cached_property
    def _places(self) -> NDArray[np.int32]:
        """For each column up to one past the last used: 1 + its place among those used, or 0."""
        used = self.narrowed[1]
        places = np.zeros(used[-1] + 2, np.int32)
        places[used] = np.arange(1, len(used) + 1)
        return places

    def sums(self, X: Any, start: NDArray[np.float64], n_jobs: int | None) -> NDArray[np.float64]:
        """`start`, for all rows or for each, plus the leaves' values in the order of the trees, as (rows, channels)."""
        totals = np.empty((X.shape[0], self.trees[0].n_channels))
        totals[:] = start
        self._fill(totals, X, n_jobs)
        return totals

    def mean_values(self, X: Any, n_jobs: int | None) -> NDArray[np.float64]:
        """The mean over the trees of each row's leaf value, as (rows, channels)."""
        totals = np.zeros((X.shape[0], self.trees[0].n_channels))
        self._fill(totals, X, n_jobs)
        totals /= len(self.trees)
        return totals

    def leaves(self, X: Any, n_jobs: int | None) -> NDArray[np.int32]:
        """The node that each row ends in, as (rows, trees)."""
        leaves = np.empty((X.shape[0], len(self.trees)), np.int32)
        self._fill(leaves, X, n_jobs)
        return leaves

    def walk(self, block: NDArray[np.float64], has_gaps: bool, result: np.ndarray) -> None:
        """Add the leaves' values to a float `result`, or put their numbers in an integer one. `block` is in C order."""
        if (walk := getattr(_thread, "walk", None)) is None:
            walk = _thread.walk = walking.new_walk()
        addresses, _, has_categories = self._nodes
        walk.trees, walk.rows, walk.n_columns = addresses, block, block.shape[1]
        walk.is_plain, field = not (has_gaps or has_categories), "totals" if result.dtype == np.float64 else "leaves"
        setattr(walk, field, result)
        walking.walk_rows(walk, len(block), result.shape[1] * (field == "totals"))
        del walk.rows
        delattr(walk, field)

    def _fill(self, result: np.ndarray, X: Any, n_jobs: int | None) -> None:
        is_dense, n_rows, n_trees = isinstance(X, np.ndarray), X.shape[0], len(self.trees)
        n_columns = X.shape[1] if is_dense else len(self.narrowed[1])
        n_threads = count_threads(n_jobs) if n_rows * n_trees > _WALKS_WORTH_THREADS else 1
        most_rows = max(1, min(_CELLS_IN_A_BLOCK // n_columns, _WALKS_IN_A_BLOCK // n_trees))
        n_blocks = min(n_rows, n_threads * -(-n_rows // (most_rows * n_threads)))
        scratch: dict[int, np.ndarray] = {}

        def walk_block(index: int, worker: int) -> None:
            rows = slice(index * n_rows // n_blocks, (index + 1) * n_rows // n_blocks)
            if is_dense:
                block = np.require(X[rows], np.float64, ["C", "A"])
                self.walk(block, has_gaps(block), result[rows])
                return
            # Sparse rows pass through one small dense block, of which only their own cells are ever written.
            if worker not in scratch:
                scratch[worker] = np.zeros((-(-n_rows // n_blocks), n_columns))
            starts, block = X.indptr[rows.start : rows.stop + 1], scratch[worker][: rows.stop - rows.start]
            predictor, stored = self.narrowed[0], slice(starts[0], starts[-1])
            places = self._places.take(X.indices[stored], mode="clip")
            kept = np.flatnonzero(places)
            cells = (np.repeat(np.arange(len(block)) * n_columns - 1, np.diff(starts)) + places).take(kept)
            block.put(cells, X.data[stored].take(kept))
            predictor.walk(block, has_gaps(X.data[stored]), result[rows])
            block.put(cells, 0.0)

        run_tasks(walk_block, n_blocks, n_threads)


def has_gaps(values: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.isnan(values)))
