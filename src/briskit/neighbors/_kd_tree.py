"""The kd-tree by itself."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from briskit._engines.distance.tiles import GROWING_STEPS
from briskit._errors import InputError
from briskit._table.tables import is_sparse
from briskit.metrics._reading import without_repeated_names
from briskit.metrics._space import Space
from briskit.neighbors._base import N_NEIGHBORS, joined, listed, radii_for, ragged

_OWNER = "KDTree"


class KDTree:
    """Rows in nested boxes, so that a search in few dimensions can pass over most of them (Bentley, 1975).

    Parameters
    ----------
    X : array or frame of shape (n_rows, n_features)
    leaf_size : int, default=40
        Has no effect: a leaf holds 32 rows.
    metric : str, default="minkowski"
        One of `KDTree.valid_metrics`. Further keywords are its options, such as `p`.
    sample_weight : array of shape (n_rows,), optional
        Only for `kernel_density`.

    Examples
    --------
    >>> KDTree([[0, 0], [3, 4], [1, 0]]).query([[3, 0]], k=2)
    (array([[2., 3.]]), array([[2, 0]]))
    """

    valid_metrics: ClassVar = [
        *("euclidean", "l2", "minkowski", "p", "manhattan", "cityblock", "l1", "chebyshev", "infinity"),
        *("sqeuclidean", "seuclidean", "mahalanobis", "cosine", "correlation", "haversine"),
    ]

    def __init__(
        self, X: Any, leaf_size: int = 40, metric: Any = "minkowski", sample_weight: Any = None, **kwargs: Any
    ) -> None:
        if isinstance(metric, str) and metric not in self.valid_metrics:
            raise InputError(f"metric {metric!r} is not valid for KDTree. Use NearestNeighbors, which takes any.")
        if is_sparse(X):
            raise InputError("KDTree takes no sparse matrix. Use NearestNeighbors, or pass X.toarray().")
        if not leaf_size >= 1:
            raise InputError(f"leaf_size must be 1 or more, not {leaf_size!r}.")
        self._space = Space.learn(without_repeated_names(X), metric, kwargs, _OWNER, "kd_tree", copy=False)
        self.sample_weight = sample_weight
        if isinstance(self._space.metric, str) and self._space.index.metric.formula.fold in GROWING_STEPS:
            self._space.index.routes.tree  # noqa: B018  # built now, as the name promises

    @property
    def data(self) -> np.ndarray:
        """The training rows, read-only. As in scikit-learn this may be the given array, so leave that alone."""
        view = self._space.rows.view()
        view.flags.writeable = False
        return view

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """The distances and positions of each query's `k` nearest rows, or only the positions.

        The nearest come first, and among equals the earlier row. The last three parameters have no effect.
        """
        if not N_NEIGHBORS.allows(k):
            raise InputError(f"k must be {N_NEIGHBORS.description}, not {k!r}.")
        distances, rows = self._space.nearest(self._space.read_any_names(X, _OWNER), int(k))
        return (distances, rows) if return_distance else rows

    def query_radius(
        self, X: Any, r: Any, return_distance: bool = False, count_only: bool = False, sort_results: bool = False
    ) -> Any:
        """For each query, an array of the positions of the rows at no more than `r`, which may differ by query.

        With `return_distance` the distances come second, and `sort_results` then puts the nearest first. With
        `count_only` the result is just their number.
        """
        if (count_only and return_distance) or (sort_results and not return_distance):
            raise InputError("sort_results needs return_distance, and count_only cannot go with it.")
        queries = self._space.read_any_names(X, _OWNER)
        radii, index = radii_for(r, queries.shape[0]), self._space.index
        if count_only:
            return np.concatenate(index.within(queries, radii, lambda found: found.counts))
        distances, rows, counts = joined(index.within(queries, radii, lambda found: listed(found, sort_results)))
        return (ragged(rows, counts), ragged(distances, counts)) if return_distance else ragged(rows, counts)

    def kernel_density(self, X: Any, h: float, *args: Any, **kwargs: Any) -> np.ndarray:
        """That of `sklearn.neighbors.KDTree`, which works it out."""
        return self._counterpart.kernel_density(X, h, *args, **kwargs)

    def two_point_correlation(self, X: Any, r: Any, dualtree: bool = False) -> np.ndarray:
        """That of `sklearn.neighbors.KDTree`, which works it out."""
        return self._counterpart.two_point_correlation(X, r, dualtree)

    @cached_property
    def _counterpart(self) -> Any:
        from sklearn import neighbors

        space = self._space
        return neighbors.KDTree(space.rows, metric=space.metric, sample_weight=self.sample_weight, **space.options)
