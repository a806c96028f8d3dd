"""K-means in the space of a kernel."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags, check_random_state

from briskit._engines.kmeans.feature_space import Means, all_products, bytes_of_products, kernel_lloyd, spread_labels
from briskit._engines.kmeans.rows import Rows
from briskit._engines.svm.curves import Curve
from briskit._engines.svm.grams import gram_of, symmetric
from briskit._errors import InputError
from briskit._memory import refuse_beyond_memory
from briskit._parameters import NONE, RANDOM_STATE, number, one_of, whole
from briskit._table import Matrix, row_weights
from briskit._table_estimator import are_positions, is_array, require
from briskit.cluster._base import Clusterer, are_labels
from briskit.cluster._centres import refuse_fewer_rows, warn_of_empty_clusters
from briskit.svm._support_rows import finite_floats, rows_from_state, rows_of, rows_to_state


class KernelKMeans(Clusterer):
    """K-means in the space of a kernel, where clusters need not be convex (Dhillon, Guan and Kulis, 2004).

    A fit holds the kernel's value for every pair of rows, 8 n² bytes, and refuses a table for which that will not fit.
    The model keeps the training rows.

    Parameters
    ----------
    n_clusters : int, default=8
    kernel : {"rbf", "poly", "precomputed"}, default="rbf"
        exp(-gamma |x - y|²); (gamma x·y + coef0) ** degree; or `X` holds its values with the training rows.
    gamma : float, optional
        The default is one over the sum of the columns' variances.
    degree : int, default=3
    coef0 : float, default=1
    n_init : int, default=10
        How many starts to try, each by k-means++; that of the least inertia wins.
    max_iter : int, default=300
        The most rounds of each start, which otherwise ends when no row moves.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of the rows' squared distances from their centres, in the kernel's space.
    n_iter_ : int
    gamma_ : float

    Examples
    --------
    >>> from briskit.datasets import make_circles
    >>> rows, rings = make_circles(200, factor=0.2, noise=0.03, random_state=0)
    >>> labels = KernelKMeans(2, random_state=0).fit_predict(rows)
    >>> len(set(labels[rings == 0])), len(set(labels[rings == 1])), len(set(labels))
    (1, 1, 2)
    """

    _points: Any  # the training rows that have weight; None with a precomputed kernel, as is `_curve`

    _choices: ClassVar = {
        **dict.fromkeys(("n_clusters", "n_init", "max_iter"), (whole(1),)),
        "kernel": (one_of("rbf", "poly", "precomputed"),),
        "gamma": (number("(0, inf)"), NONE),
        "degree": (whole(1, 2**31 - 1),),
        "coef0": (number("[0, inf)"),),
        "random_state": RANDOM_STATE,
    }
    _saved: ClassVar = ("labels_", "inertia_", "n_iter_", "gamma_", "_positions")

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        kernel: str = "rbf",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1,
        n_init: int = 10,
        max_iter: int = 300,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.kernel, self.gamma, self.degree, self.coef0 = n_clusters, kernel, gamma, degree, coef0
        self.n_init, self.max_iter, self.random_state = n_init, max_iter, random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is ignored. A row of weight zero gets a label, but has no influence."""
        self._start_fit()
        schema, matrix = self._learn_matrix(X)
        refuse_fewer_rows(matrix.shape[0], self.n_clusters)
        weights = row_weights(1.0 if sample_weight is None else sample_weight, matrix.shape[0])
        assert weights is not None
        self._positions = np.flatnonzero(weights)
        weights = weights[self._positions]
        random, n_clusters = check_random_state(self.random_state), int(self.n_clusters)
        products = self._products(matrix, weights)
        starts = (spread_labels(products, weights, n_clusters, random) for _ in range(self.n_init))
        outcomes = (kernel_lloyd(products, weights, labels, n_clusters, self.max_iter) for labels in starts)
        self._means, labels, self.inertia_, self.n_iter_ = min(outcomes, key=lambda outcome: outcome.inertia)
        warn_of_empty_clusters(len(np.unique(labels)), n_clusters)
        self.labels_ = labels if len(labels) == matrix.shape[0] else self._place(matrix)
        self._adopt_schema(schema)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row's nearest centre, in the kernel's space."""
        return self._place(self._matrix(X))

    def _products(self, matrix: Matrix, weights: np.ndarray) -> np.ndarray:
        if self.kernel == "precomputed":
            if matrix.shape[0] != matrix.shape[1] or sparse.issparse(matrix):
                raise InputError(
                    f"A precomputed kernel must be a dense, square matrix; X has the shape {matrix.shape}."
                )
            self._curve, self._points, self.gamma_ = None, None, 0.0
            return symmetric(
                matrix if len(weights) == len(matrix) else matrix[np.ix_(self._positions, self._positions)]
            )
        advice = "Fit a sample and predict the rest, or put a Nystroem transformer before KMeans."
        refuse_beyond_memory(bytes_of_products(len(weights)), f"KernelKMeans of {len(weights):,} rows", advice)
        self._points = rows_of(matrix, self._positions)
        self.gamma_ = float(self.gamma or 1 / (Rows.surveyed(self._points, weights).total_variance or 1))
        self._curve = Curve(str(self.kernel), self.gamma_, float(self.coef0), int(self.degree))
        products = all_products(self._curve, self._points)
        if not math.isfinite(self.gamma_ * products.diagonal().max() * 4 * weights.sum()):  # no product is larger
            raise InputError("The kernel's values are beyond float64. Scale the columns, or lower gamma or degree.")
        return products

    def _place(self, matrix: Matrix) -> np.ndarray:
        if self._curve is None:
            return self._means.nearest(lambda inside, shares: matrix[:, self._positions[inside]] @ shares)
        points, queries = self._points, rows_of(matrix, np.arange(matrix.shape[0]))
        if sparse.issparse(queries) != sparse.issparse(points):
            points, queries = sparse.csr_array(points), sparse.csr_array(queries)
        gram = gram_of(self._curve, queries)
        return self._means.nearest(lambda inside, shares: gram.sums(points[inside], shares))

    def _fitted_state(self) -> dict[str, Any]:
        kernel = {"kernel": self._curve and self._curve._asdict(), "rows": self._curve and rows_to_state(self._points)}
        return super()._fitted_state() | self._means._asdict() | kernel

    def _restore(self, state: dict[str, Any]) -> None:
        self._curve = None if state["kernel"] is None else Curve(**state["kernel"])
        self._points, self._means = state["rows"], Means(*(state[name] for name in Means._fields))
        super()._restore(state)

    def _revive(self) -> None:
        (members, shares, lengths), curve = self._means, self._curve
        require(is_array(lengths, (None,)) and len(lengths) and are_labels(members, len(lengths)) and len(members))
        require(are_labels(self.labels_, len(lengths)) and type(self.n_iter_) is int)
        require(type(self.inertia_) is type(self.gamma_) is float)
        require(are_positions(self._positions, len(self.labels_) if curve else self.n_features_in_))
        require(len(self._positions) == len(members))
        self._means = Means(members, finite_floats(shares, members.shape), lengths)
        if curve:
            require(curve.name in ("rbf", "poly") and type(curve.gamma) is type(curve.coef0) is float)
            require(type(curve.degree) is int and 0 < curve.degree < 2**31)
            self._points = rows_from_state(self._points, (len(members), self.n_features_in_))
