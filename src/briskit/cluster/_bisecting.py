"""K-means by splitting one cluster at a time."""

from typing import Any, ClassVar, Self

import numpy as np

from briskit._engines.kmeans.answers import descend
from briskit._engines.kmeans.bisecting import bisect
from briskit._engines.kmeans.lloyd import Clustering, best_of, lloyd
from briskit._engines.kmeans.rows import Rows
from briskit._parameters import one_of, whole
from briskit._table_estimator import is_array, require
from briskit.cluster._centres import WAYS_TO_START, KMeansFamily, warn_of_empty_clusters
from briskit.cluster._kmeans import HINTS


class BisectingKMeans(KMeansFamily):
    """Splits one cluster after another in two by k-means (Steinbach, Karypis and Kumar, 2000).

    It takes sparse rows and gaps as `KMeans` does.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random", "canopy"} or callable, default="random"
    n_init : int, default=1
    random_state, max_iter, verbose, copy_x, algorithm
        As for `KMeans`, of each split.
    tol : float, default=1e-4
        A split ends once its centres' squared moves add up to no more than this; times the sum of the columns'
        variances, if that is below 1.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Which cluster to split next: that of most inertia, or of most rows.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_
        As for `KMeans`.

    Examples
    --------
    >>> model = BisectingKMeans(3, random_state=0).fit([[0], [2], [20], [22], [100]])
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [1.0, 21.0, 100.0]
    """

    _choices: ClassVar = {
        **KMeansFamily._choices,
        **HINTS,
        "init": WAYS_TO_START,
        "n_init": (whole(1),),
        "bisecting_strategy": (one_of("biggest_inertia", "largest_cluster"),),
    }
    _saved: ClassVar = ("cluster_centers_", "labels_", "inertia_", "_split_centers", "_children")

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "random",
        n_init: int = 1,
        random_state: Any = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.random_state = n_clusters, init, n_init, random_state
        self.max_iter, self.verbose, self.tol, self.copy_x, self.algorithm = max_iter, verbose, tol, copy_x, algorithm
        self.bisecting_strategy = bisecting_strategy

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is ignored. A row of weight zero gets a label, but has no influence."""
        training = self._training(X, sample_weight)
        random, tolerance = self._borrow_random(), self.tol * min(training.rows.total_variance, 1)

        def part(rows: Rows, n_parts: int = 2) -> Clustering:
            starts = (self._start(rows, n_parts, random, training.schema) for _ in range(self.n_init))
            return best_of(lloyd(rows, centres, self.max_iter, tolerance, self._say) for centres in starts)

        if self.n_clusters == 1:
            one = part(training.rows, 1)
            self.cluster_centers_, labels, self.inertia_ = one.centres, one.labels, one.inertia
            self._split_centers, self._children = one.centres[:0], labels[:0]
        else:
            by_size = self.bisecting_strategy == "largest_cluster"
            splits, labels, self.inertia_, n_filled = bisect(training.rows, int(self.n_clusters), part, by_size)
            (self._split_centers, self._children), self.cluster_centers_ = splits, splits.leaf_centres
            warn_of_empty_clusters(n_filled, self.n_clusters)
        self._schema = training.schema
        self.labels_ = training.all_labels(labels, self._place)
        self._adopt_schema(training.schema)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label that each row reaches by following the nearer centre of each split, as the training rows did."""
        return super().predict(X)

    def _place(self, rows: Rows) -> np.ndarray:
        return descend(rows, self._split_centers, self._children) if len(self._children) else super()._place(rows)

    def _revive(self) -> None:
        super()._revive()
        centres, children, n_leaves = self._split_centers, self._children, len(self.cluster_centers_)
        require(is_array(centres, (2 * n_leaves - 2, self.n_features_in_)) and np.isfinite(centres).all())
        require(is_array(children, (len(centres),), "i") and (children >= -n_leaves).all())
        require(((children < 0) | ((children > np.arange(len(children)) // 2) & (children < n_leaves - 1))).all())
        self._split_centers, self._children = np.ascontiguousarray(centres, np.float64), children.astype(np.int32)
