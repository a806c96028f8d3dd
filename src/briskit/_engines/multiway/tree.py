"""A grown tree with any number of branches, and the form in which a model file stores it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from briskit._engines.multiway.state import NO_SPLIT
from briskit._engines.trees.packing import checked_array, narrowed, require
from briskit._engines.trees.stopping import Summary
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, Int64s, entry, size

Integers = NDArray[np.int64]


@dataclass(eq=False)
class MultiwayTree:
    """The nodes are in preorder, and the root is its own parent.

    A node's `branch` is a level of its parent's column, or 0 for numbers up to the threshold and 1 for those above.
    A branch that no training row took has no node: a row that takes it ends at the parent. Each node's weights by
    class are stored as in a CSR matrix.
    """

    parents: Integers
    branches: Integers
    columns: Integers
    thresholds: NDArray[np.float64]
    class_starts: Integers
    classes: NDArray[np.int32]
    class_weights: NDArray[np.float64]
    n_classes: int
    n_levels: Integers  # of each of the table's columns; 0 for numbers

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def n_nodes(self) -> int:
        return len(self.parents)

    @property
    def is_inner(self) -> NDArray[np.bool_]:
        return self.columns != NO_SPLIT

    @property
    def is_cut(self) -> NDArray[np.bool_]:
        """Whether each node splits on a number."""
        return self.is_inner & (self.n_levels[self.columns] == 0)

    @property
    def n_branches(self) -> Integers:
        """With the empty ones."""
        return np.where(self.is_cut, 2, self.n_levels[self.columns] * self.is_inner)

    @cached_property
    def children(self) -> Integers:
        """Those of node i, in order, are from `child_starts[i]` to `child_starts[i + 1]`."""
        return np.argsort(self.parents[1:], kind="stable").astype(np.int64) + 1

    @cached_property
    def child_starts(self) -> Integers:
        return np.append(0, np.cumsum(np.bincount(self.parents[1:], minlength=self.n_nodes)))

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return np.add.reduceat(self.class_weights, self.class_starts[:-1])

    @cached_property
    def class_shares(self) -> NDArray[np.float64]:
        return self.class_weights / np.repeat(self.weights, np.diff(self.class_starts))

    @cached_property
    def winners(self) -> NDArray[np.int32]:
        """Each node's most probable class; among equals the first."""
        starts = self.class_starts[:-1]
        highest = np.repeat(np.maximum.reduceat(self.class_shares, starts), np.diff(self.class_starts))
        return np.minimum.reduceat(np.where(self.class_shares == highest, self.classes, self.n_classes), starts)

    def errors(self) -> NDArray[np.float64]:
        """The weight that each node would get wrong as a leaf."""
        return self.weights - np.maximum.reduceat(self.class_weights, self.class_starts[:-1])

    def entropies(self) -> NDArray[np.float64]:
        return np.add.reduceat(entr(self.class_shares), self.class_starts[:-1]) / np.log(2) + 0.0

    def summary(self, with_values: bool = True) -> Summary:
        values = np.zeros((self.n_nodes, self.n_classes * with_values))
        if with_values:
            values[np.repeat(np.arange(self.n_nodes), np.diff(self.class_starts)), self.classes] = self.class_shares
        return Summary(self.parents, self.weights, self.entropies(), values)

    def sum_over_leaves(self, numbers: np.ndarray) -> NDArray[np.float64]:
        """For each node, over the leaves below it."""
        sums = np.where(self.is_inner, 0.0, numbers)
        entry(_pass_on)(self.parents, sums, True)
        return sums

    def sum_over_ancestors(self, numbers: np.ndarray) -> NDArray[np.float64]:
        sums = numbers[self.parents].astype(np.float64)
        sums[0] = 0
        entry(_pass_on)(self.parents, sums, False)
        return sums

    def cut_back(self, is_inner: NDArray[np.bool_]) -> Self:
        """With leaves in place of the other inner nodes."""
        kept, counts = self.sum_over_ancestors(~is_inner) == 0, np.diff(self.class_starts)
        is_stored = np.repeat(kept, counts)
        return replace(
            self,
            parents=(np.cumsum(kept) - 1)[self.parents[kept]],
            branches=self.branches[kept],
            columns=np.where(is_inner, self.columns, NO_SPLIT)[kept],
            thresholds=np.where(is_inner, self.thresholds, np.nan)[kept],
            class_starts=np.append(0, np.cumsum(counts[kept])),
            classes=self.classes[is_stored],
            class_weights=self.class_weights[is_stored],
        )

    def to_state(self) -> dict[str, Any]:
        return {
            "parents": narrowed(self.parents[1:]),
            "branches": narrowed(self.branches[1:]),
            "columns": narrowed(self.columns[self.is_inner]),
            "thresholds": narrowed(self.thresholds[self.is_cut]),
            "class_counts": narrowed(np.diff(self.class_starts)),
            "classes": narrowed(self.classes),
            "class_weights": narrowed(self.class_weights),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], n_classes: int, n_levels: Integers) -> Self:
        """The inverse of `to_state`. Raises ValueError unless the tree is whole and every index is in range."""

        def indices(name: str, length: Any, limits: Any) -> Integers:
            found = checked_array(state[name], length, np.int64)
            require(((found >= 0) & (found < limits)).all(), name)
            return found

        n_nodes = len(checked_array(state["parents"], None, np.int64)) + 1
        parents = np.append(0, indices("parents", None, np.arange(1, n_nodes)))
        inner, columns = np.unique(parents[1:]), np.full(n_nodes, NO_SPLIT, np.int64)
        columns[inner] = indices("columns", len(inner), len(n_levels))
        counts = indices("class_counts", n_nodes, n_classes + 1)
        classes = indices("classes", counts.sum(), n_classes).astype(np.int32)
        weights = checked_array(state["class_weights"], len(classes), np.float64)
        require(counts.all() and ((weights > 0) & (weights < 1e300)).all(), "weights")
        unknown, starts = np.full(n_nodes, np.nan), np.append(0, np.cumsum(counts))
        tree = cls(parents, np.zeros_like(parents), columns, unknown, starts, classes, weights, n_classes, n_levels)
        tree.thresholds[tree.is_cut] = checked_array(state["thresholds"], tree.is_cut.sum(), np.float64)
        tree.branches[1:] = indices("branches", n_nodes - 1, tree.n_branches[parents[1:]])
        require(((np.diff(tree.branches[tree.children]) > 0) | (np.diff(parents[tree.children]) > 0)).all(), "branches")
        require(np.isfinite(tree.thresholds[tree.is_cut]).all(), "thresholds")
        return tree


@kernel
def _pass_on(parents: Int64s, numbers: Floats, upwards: bool) -> None:
    for step in range(1, size(parents)):
        if upwards:
            numbers[parents[size(parents) - step]] += numbers[size(parents) - step]
        else:
            numbers[step] += numbers[parents[step]]
