"""Quantile regression forests (Meinshausen, 2006): a query weighs each training row by how often they share a leaf."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.tree import Tree
from briskit._runtime import count_threads, run_tasks

_ENTRIES_IN_A_BLOCK = 1 << 20


@dataclass(eq=False)
class LeafMembers:
    """The training rows' targets (rows, outputs), weights, and leaves (rows, trees)."""

    y: NDArray[np.float64]
    weights: NDArray[np.float64]
    leaves: NDArray[np.int32]
    predictor: Predictor

    @classmethod
    def restore(cls, state: Any, predictor: Predictor) -> Self:
        y, weights, leaves = state["y"].astype(np.float64), state["weights"].astype(np.float64), state["leaves"]
        trees = predictor.trees
        fits = y.shape == (len(weights), trees[0].n_channels) and leaves.shape == (len(weights), len(trees))
        if not (fits and weights.ndim == 1 and (weights > 0).all() and leaves.dtype == np.int32):
            raise ValueError("the rows kept for quantiles do not fit together")
        for tree, reached in zip(trees, leaves.T, strict=True):
            if not np.array_equal(np.unique(reached), np.flatnonzero(~tree.is_inner)):
                raise ValueError("the rows kept for quantiles do not fit the trees")
        return cls(y, weights, leaves, predictor)

    def state(self) -> dict[str, Any]:
        return {"y": self.y, "weights": self.weights, "leaves": self.leaves}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.y, self.weights, self.leaves, self.predictor)

    @cached_property
    def _by_output(self) -> list[tuple[NDArray[np.float64], Any]]:
        """The sorted targets, and each one's share of each leaf, as a sparse (nodes of all trees, rows) matrix."""
        members = _indicator(self.leaves, self.predictor.trees).multiply(self.weights[:, None]).tocsr()
        members.data /= members.sum(axis=0)[members.indices]
        orders = np.argsort(self.y, axis=0, kind="stable").T
        return [(y[order], members[order].T.tocsr()) for y, order in zip(self.y.T, orders, strict=True)]

    def quantiles(self, X: Any, levels: NDArray[np.float64], n_jobs: int | None) -> NDArray[np.float64]:
        """The least target at which the weights reach each level, as (rows, outputs, levels)."""
        parts = []
        for start in range(0, X.shape[0], step := max(1, _ENTRIES_IN_A_BLOCK * 8 // len(self.predictor.trees))):
            leaves = self.predictor.leaves(X[start : start + step], n_jobs)
            # Large leaves are slow to weigh, but then many rows share all their leaves.
            _, firsts, inverse = np.unique(
                leaves.view(f"V{leaves[0].nbytes}")[:, 0], return_index=True, return_inverse=True
            )
            parts.append(self._quantiles_in(leaves[firsts], levels, n_jobs)[inverse])
        return np.concatenate(parts)

    def _quantiles_in(
        self, leaves: NDArray[np.int32], levels: NDArray[np.float64], n_jobs: int | None
    ) -> NDArray[np.float64]:
        trees, outputs = self.predictor.trees, self._by_output
        result = np.empty((len(leaves), len(outputs), len(levels)))
        widest = min(len(self.y), int(np.diff(outputs[0][1].indptr).max()) * len(trees))
        step = max(1, _ENTRIES_IN_A_BLOCK // max(widest, len(trees)))

        def fill(index: int, _: int) -> None:
            rows = slice(index * step, (index + 1) * step)
            reached = _indicator(leaves[rows], trees)
            for output, (targets, shares) in enumerate(outputs):
                weights = (reached @ shares).sorted_indices()
                # Whole numbers add exactly, so that a row's answer does not depend on the rows before it.
                running = np.cumsum(np.ceil(weights.data * (2.0**40 / len(trees))).astype(np.int64))
                before, totals = np.append(0, running)[weights.indptr[:-1], None], running[weights.indptr[1:] - 1, None]
                needed = np.maximum((totals - before) * (levels - 1e-9), 1).astype(np.int64)
                needed[:, levels == 1] = totals - before
                result[rows, output] = targets[weights.indices[np.searchsorted(running, before + needed)]]

        run_tasks(fill, -(-len(leaves) // step), count_threads(n_jobs))
        return result


def _indicator(leaves: NDArray[np.int32], trees: Sequence[Tree]) -> Any:
    """A 1 for each row's leaf in each tree, as a sparse (rows, nodes of all trees) matrix."""
    starts = np.cumsum([0] + [tree.n_nodes for tree in trees])
    parts = (np.ones(leaves.size), (leaves + starts[:-1]).ravel(), np.arange(len(leaves) + 1) * len(trees))
    return sparse.csr_array(parts, shape=(len(leaves), starts[-1]))
