"""`tree_`: a tree in scikit-learn's arrays, each worked out when it is first read."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.state import GAPS_GO_LEFT, IS_CATEGORICAL
from briskit._engines.trees.tree import Tree
from briskit._table import Matrix, Schema

_NO_CHILD, _UNDEFINED = -1, -2


def _array(compute: Callable[[Any], np.ndarray]) -> cached_property[np.ndarray]:
    """These are copies, so writing to one would change nothing; being read-only, they say so."""

    @wraps(compute)
    def frozen(self: Any) -> np.ndarray:
        array = np.array(compute(self), order="C")
        array.flags.writeable = False
        return array

    return cached_property(frozen)


class TreeStructure:
    """Nodes are in preorder. A row goes left if its value is at most `threshold`, or among `left_categories`."""

    def __init__(self, tree: Tree, schema: Schema, n_classes: tuple[int, ...]) -> None:
        self._tree, self._schema, self._n_classes = tree, schema, n_classes
        self._predictor = Predictor([tree])
        self.node_count = self.capacity = tree.n_nodes
        self.n_leaves = (tree.n_nodes + 1) // 2
        self.n_features, self.n_outputs = schema.n_columns, len(n_classes) or tree.n_channels
        self.max_n_classes = max(n_classes, default=1)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._tree, self._schema, self._n_classes)

    @_array
    def n_classes(self) -> np.ndarray:
        return np.array(self._n_classes or (1,) * self.n_outputs, np.intp)

    @_array
    def children_left(self) -> np.ndarray:
        return np.where(self._tree.is_inner, self._tree.children()[0], _NO_CHILD)

    @_array
    def children_right(self) -> np.ndarray:
        return np.where(self._tree.is_inner, self._tree.children()[1], _NO_CHILD)

    @_array
    def feature(self) -> np.ndarray:
        return np.where(self._tree.is_inner, self._tree.columns.astype(np.intp), _UNDEFINED)

    @_array
    def threshold(self) -> np.ndarray:
        """NaN at a split on categories."""
        splits = self._tree.splits
        thresholds = np.where(splits["column"] & IS_CATEGORICAL, np.nan, splits["threshold"])
        return np.where(self._tree.is_inner, thresholds, _UNDEFINED)

    @cached_property
    def left_categories(self) -> list[tuple[Any, ...] | None]:
        """For each node that splits on categories, those that go left; for the others None."""
        tree, found = self._tree, list[Any]([None]) * self.node_count
        for node in np.flatnonzero(tree.splits["column"] & IS_CATEGORICAL):
            names = self._schema.columns[self.feature[node]].levels
            found[node] = tuple(names[i] for i in tree.levels[tree.level_starts[node] : tree.level_starts[node + 1]])
        return found

    @_array
    def missing_go_to_left(self) -> np.ndarray:
        return (self._tree.splits["column"] & GAPS_GO_LEFT).astype(np.uint8)

    @_array
    def impurity(self) -> np.ndarray:
        return self._tree.statistics["impurity"]

    @_array
    def n_node_samples(self) -> np.ndarray:
        return self._tree.statistics["n_rows"].astype(np.intp)

    @_array
    def weighted_n_node_samples(self) -> np.ndarray:
        return self._tree.statistics["weight"]

    @_array
    def value(self) -> np.ndarray:
        """(nodes, outputs, classes): the shares of the classes, or the prediction."""
        values = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        values[:, np.arange(self.max_n_classes) < self.n_classes[:, None]] = self._tree.dense_values()
        return values

    @cached_property
    def max_depth(self) -> int:
        return len(self._tree.inner_nodes_by_depth())

    def compute_node_depths(self) -> NDArray[np.intp]:
        """The root's is 1."""
        depths = np.ones(self.node_count, np.intp)
        for depth, inner in enumerate(self._tree.inner_nodes_by_depth(), start=2):
            depths[self.children_left[inner]] = depths[self.children_right[inner]] = depth
        return depths

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        decreases = self._tree.impurity_decreases(self.n_features)
        return decreases / decreases.sum() if normalize and decreases.any() else decreases

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the leaf that each row ends in."""
        return self.leaves_of(self._schema.encode(X, "tree_"))

    def decision_path(self, X: Any) -> Any:
        """A sparse (rows, nodes) matrix with a 1 for each node that a row passes through."""
        return self.paths_to(self.apply(X))

    def predict(self, X: Any) -> np.ndarray:
        """The `value` of each row's leaf."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def leaves_of(self, encoded: Matrix) -> NDArray[np.intp]:
        return self._predictor.leaves(encoded, n_jobs=None)[:, 0].astype(np.intp)

    def paths_to(self, leaves: np.ndarray) -> Any:
        """A sparse (rows, nodes) matrix with a 1 for each node from the root to the row's leaf."""
        parents, ends = self._tree.parents(), np.cumsum(self.compute_node_depths()[leaves])
        path, places, nodes = np.zeros(ends[-1], np.intp), ends - 1, leaves
        while len(nodes):
            path[places] = nodes
            places, nodes = places[nodes > 0] - 1, parents[nodes[nodes > 0]]
        return sparse.csr_matrix((np.ones_like(path), path, np.append(0, ends)), (len(leaves), self.node_count))
