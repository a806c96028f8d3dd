"""The two ways from a block of rows to its leaves, which give the same bits.

A result is float64 totals as (rows, channels), to which the leaves' values are added in the order of the trees, or
int32 nodes as (rows, trees). Each route says what it costs, in rough nanoseconds.
"""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees import sifting, walking
from briskit._engines.trees.sifting import Mesh, Sifting
from briskit._engines.trees.state import Nodes
from briskit._engines.trees.tree import Tree
from briskit._runtime.lanes import STRIP
from briskit._runtime.structs import entry

_CELLS_IN_A_BLOCK = 1 << 19
_NO_DOUBLES, _NO_SINGLES, _NO_LEAVES = np.zeros(0), np.zeros(0, np.float32), np.zeros(0, np.int32)


class _Scratch(threading.local):
    """Each thread's own, made on first use and grown on demand."""

    walk: walking.Walk | None = None
    zeros = _NO_DOUBLES
    sifting: Sifting
    n_bytes = 0  # of its strips


_thread = _Scratch()


class Walker:
    """Follows each row's path, through any trees."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._trees, self._walk_rows = trees, entry(walking.walk_rows)
        self.has_categories = any(len(tree.level_starts) for tree in trees)
        # The address of each tree's `Nodes`. Those lie behind the addresses, in the same allocation.
        n_trees, fill, walk = len(trees), entry(walking.fill_nodes), _own_walk()
        self._nodes = nodes = np.zeros(n_trees * (1 + Nodes._n_words), np.int64)[:n_trees]
        nodes[:] = nodes.ctypes.data + nodes.itemsize * (n_trees + np.arange(n_trees) * Nodes._n_words)
        for index, t in enumerate(trees):
            fill(walk, nodes, index, t.splits, t.value_starts, t.value_channels, t.values, t.level_starts, t.levels)

    @cached_property
    def used(self) -> NDArray[np.int32]:
        return np.unique(np.concatenate([tree.columns for tree in self._trees]))

    @cached_property
    def narrowed_trees(self) -> list[Tree]:
        return [tree.on_columns(self.used) for tree in self._trees]

    @cached_property
    def _narrowed(self) -> tuple["Walker", NDArray[np.int32]]:
        return Walker(self.narrowed_trees), _places_of(self.used)

    def cost(self, n_rows: int) -> float:
        return n_rows * len(self._trees) * (40 if self.has_categories else 12)

    def most_rows(self, X: Any) -> int:
        return _CELLS_IN_A_BLOCK // (X.shape[1] if isinstance(X, np.ndarray) else len(self.used))

    def fill(self, X: Any, rows: slice, result: np.ndarray) -> None:
        if isinstance(X, np.ndarray):
            block = np.require(X[rows], np.float64, ["C", "A"])
            self.walk(block, has_gaps(block), result)
            return
        (narrowed, places), (starts, columns, values) = self._narrowed, _csr_rows(X, rows)
        # Sparse rows pass through one small dense block, of which only their own cells are ever written.
        n_cells = len(result) * len(self.used)
        zeros = _thread.zeros if len(_thread.zeros) >= n_cells else np.zeros(n_cells)
        block, _thread.zeros = zeros[:n_cells].reshape(len(result), -1), _NO_DOUBLES  # an interrupt leaves it unclean
        entry(walking.spread_rows)(block, places, starts, columns, values)
        narrowed.walk(block, has_gaps(values), result)
        entry(walking.spread_rows)(block, places, starts, columns, _NO_DOUBLES)
        _thread.zeros = zeros

    def add_few(self, block: NDArray[np.float64], totals: NDArray[np.float64]) -> None:
        """`fill` with the least Python, for rows in C order."""
        self._walk_rows(_own_walk(), self._nodes, block, len(block), False, totals, _NO_LEAVES)

    def walk(self, block: NDArray[np.float64], has_gaps: bool, result: np.ndarray) -> None:
        is_plain = not (has_gaps or self.has_categories)
        self._walk_rows(_own_walk(), self._nodes, block, len(block), is_plain, *_totals_and_leaves(result))


class Sifter:
    """Takes every row past every split of small trees."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh, self._sift_few = mesh, entry(sifting.sift_few)
        n_strips, n_across = len(mesh.sources), mesh.strips_across.size
        self._n_bytes = max(n_strips * STRIP, n_strips + n_across + STRIP)
        # Measured with AVX-512. Narrower vectors slow both routes, this one more.
        self._lone_row_cost = 0.25 * n_across + 1.0 * n_strips
        self._strip_cost = 1.5 * len(mesh.tests) + 15 * n_strips
        self._row_cost = 0.2 * len(mesh.trees) + 1.0 * len(mesh.columns)

    @cached_property
    def _places(self) -> NDArray[np.int32]:
        return _places_of(self._mesh.columns["column"])

    def cost(self, n_rows: int) -> float:
        return min(n_rows * self._lone_row_cost, -(-n_rows // STRIP) * self._strip_cost + n_rows * self._row_cost)

    def most_rows(self, X: Any) -> int:
        """Rows are copied only if they are sparse or lie apart."""
        if isinstance(X, np.ndarray) and X.flags.forc:
            return len(X)
        return max(STRIP, _CELLS_IN_A_BLOCK * X.shape[0] // (X.size + 1))

    def fill(self, X: Any, rows: slice, result: np.ndarray) -> None:
        work, mesh, (totals, leaves) = self._own_sifting(), self._mesh, _totals_and_leaves(result)
        one_by_one = totals is result and len(result) * self._lone_row_cost < self._strip_cost
        if not isinstance(X, np.ndarray):
            entry(sifting.sift_sparse)(work, mesh, self._places, *_csr_rows(X, rows), one_by_one, totals, leaves)
        elif one_by_one:
            self.add_few(np.ascontiguousarray(X[rows], np.float64), totals)
        else:
            table, first = (X, rows.start) if X.flags.forc else (np.ascontiguousarray(X[rows]), 0)
            cells = (table, _NO_SINGLES) if table.dtype == np.float64 else (_NO_DOUBLES, table)
            strides = (table.shape[1], 1) if table.flags.c_contiguous else (1, len(table))
            entry(sifting.sift_dense)(work, mesh, *cells, *strides, first, first + len(result), totals, leaves)

    def add_few(self, block: NDArray[np.float64], totals: NDArray[np.float64]) -> None:
        self._sift_few(self._own_sifting(), self._mesh, block, len(block), totals)

    def _own_sifting(self) -> Sifting:
        if _thread.n_bytes < self._n_bytes:
            _thread.sifting, _thread.n_bytes = sifting.new_sifting(self._n_bytes), self._n_bytes
        return _thread.sifting


def has_gaps(values: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.isnan(values)))


def _own_walk() -> walking.Walk:
    if _thread.walk is None:
        _thread.walk = walking.new_walk()
    return _thread.walk


def _totals_and_leaves(result: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (result, _NO_LEAVES) if result.dtype == np.float64 else (_NO_DOUBLES, result)


def _places_of(used: np.ndarray) -> NDArray[np.int32]:
    """For each column up to one past the last used: 1 + its place among those used, or 0."""
    places = np.zeros(used[-1] + 2, np.int32)
    places[used] = np.arange(1, len(used) + 1)
    return places


def _csr_rows(X: Any, rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts = X.indptr[rows.start : rows.stop + 1].astype(np.int64)
    stored = slice(starts.item(0), starts.item(-1))
    return starts, np.ascontiguousarray(X.indices[stored], np.int32), np.ascontiguousarray(X.data[stored], np.float64)
