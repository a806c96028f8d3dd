"""Clusters as dense regions."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from briskit._engines.density.dbscan import Cores, find_clusters
from briskit._parameters import N_JOBS, NONE, instance_of, number, one_of, whole
from briskit._runtime import capped
from briskit._table import Matrix, row_weights
from briskit._table_estimator import are_positions, require
from briskit.cluster._base import NOISE, Clusterer, are_labels
from briskit.metrics._named import METRIC
from briskit.metrics._space import Space, set_input_tags

_EPS = number("(0, inf)")


class DBSCAN(Clusterer):
    """Finds clusters of any shape as regions where rows lie densely, and calls the other rows noise.

    A row is a core if at least `min_samples` rows, itself included, lie within `eps`. Cores within `eps` of each other
    share a cluster. Any other row joins the first cluster that has a core within `eps` (Ester and others, 1996).
    Memory is linear in the rows, however wide `eps` is.

    Parameters
    ----------
    eps : float, default=0.5
        The radius, in the units of the metric. `suggest_eps` proposes one.
    min_samples : int, default=5
        With `sample_weight`, the weight that a core needs within `eps`.
    metric : str or callable, default="euclidean"
        Any of `briskit.metrics.pairwise_distances`, or "precomputed". "gower" takes categories and gaps.
    metric_params : dict, optional
        The metric's options. Scales and covariances that are not given are learned from the training rows.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
    leaf_size : int, default=30
        These two have no effect.
    p : float, optional
        The power of "minkowski". The default is 2.
    n_jobs : int, optional
        The most threads to use. The default is every core.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Clusters are numbered in the order of their first cores. Noise is -1.
    core_sample_indices_ : ndarray of shape (n_cores,)
    components_ : ndarray or sparse matrix of shape (n_cores, n_features)
        The cores' rows, with categories as codes.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> model = DBSCAN(eps=1, min_samples=3).fit([[0], [1], [2], [5], [8], [8.5], [9]])
    >>> model.labels_
    array([ 0,  0,  0, -1,  1,  1,  1])
    >>> model.predict([[9.5], [4]])
    array([ 1, -1])
    """

    _choices: ClassVar = {
        "eps": (_EPS,),
        "min_samples": (whole(1),),
        "metric": METRIC,
        "metric_params": (instance_of("a dict", Mapping), NONE),
        "algorithm": (one_of("auto", "kd_tree", "ball_tree", "brute"),),
        "leaf_size": (whole(1),),
        "p": (number("[0, inf]"), NONE),
        "n_jobs": N_JOBS,
    }
    _saved = ("labels_", "core_sample_indices_")

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps, self.min_samples, self.metric, self.metric_params, self.p = eps, min_samples, metric, metric_params, p
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs

    def __sklearn_tags__(self) -> Tags:
        return set_input_tags(super().__sklearn_tags__(), self.metric)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`, and keep a copy of them. `y` is ignored.

        A weight counts as so many rows. A negative one counts against its neighbours, and a row of weight zero is
        only placed afterwards. Of a sparse precomputed matrix, only the stored entries can be neighbours.
        """
        self._start_fit()
        options = dict(self.metric_params or {})
        if self.metric == "minkowski" and self.p is not None:
            options.setdefault("p", self.p)
        with capped(self.n_jobs):
            whole_space = space = Space.learn(X, self.metric, options, self._name)
            weights, counted = row_weights(sample_weight, space.n_rows, takes_negative=True), np.arange(space.n_rows)
            if weights is not None and not weights.all() and space.metric != "precomputed":
                counted = np.flatnonzero(weights)  # the others must not sway the scales that a metric learns
                space, weights = space.of_rows(counted), weights[counted]
            labels, is_core = find_clusters(space.index, float(self.eps), self.min_samples, weights)
            self._regions = _Regions(space, float(self.eps), np.where(is_core, labels, NOISE))
            self.labels_ = np.empty(whole_space.n_rows, np.intp)
            if space is not whole_space:
                left_out = np.setdiff1d(np.arange(whole_space.n_rows), counted, assume_unique=True)
                self.labels_[left_out] = self._regions.cores.label(whole_space.rows[left_out])
        self.labels_[counted] = labels
        self.core_sample_indices_ = counted[is_core]
        self._adopt_schema(space.schema)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """`fit`, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> np.ndarray:
        """The first cluster that has a core within `eps` of each row, or -1. The clusters do not change.

        For "precomputed", `X` holds the distances from each new row to all training rows.
        """
        self._fitted_schema()
        with capped(self.n_jobs):
            return self._regions.cores.label(self._regions.space.read(X, self._name))

    @property
    def components_(self) -> Matrix:
        self._fitted_schema()
        return self._regions.space.rows[np.flatnonzero(self._regions.labels != NOISE)]

    def _fitted_state(self) -> dict[str, Any]:
        regions = self._regions
        state = {"space": regions.space.to_state(), "eps": regions.eps, "core_labels": regions.labels}
        return state | self._saved_attributes()

    def _restore_columns(self, state: dict[str, Any]) -> None:
        self._regions = _Regions(Space.from_state(state["space"]), state["eps"], state["core_labels"])
        self._adopt_schema(self._regions.space.schema)

    def _revive(self) -> None:
        n_rows, labels, cores = self._regions.space.n_rows, self._regions.labels, self.core_sample_indices_
        require(_EPS.allows(self._regions.eps) and are_labels(labels, n_rows, NOISE) and len(labels) == n_rows)
        require(are_labels(self.labels_, n_rows, NOISE) and are_positions(cores, len(self.labels_)))
        require(np.array_equal(self.labels_[cores], labels[labels != NOISE]))


def dbscan(
    X: Any,
    eps: float = 0.5,
    *,
    min_samples: int = 5,
    metric: Any = "minkowski",
    metric_params: dict[str, Any] | None = None,
    algorithm: str = "auto",
    leaf_size: int = 30,
    p: float | None = 2,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The `core_sample_indices_` and `labels_` of a `DBSCAN` with these parameters."""
    model = DBSCAN(eps, min_samples=min_samples, metric=metric, metric_params=metric_params, p=p, n_jobs=n_jobs)
    model.set_params(algorithm=algorithm, leaf_size=leaf_size).fit(X, sample_weight=sample_weight)
    return model.core_sample_indices_, model.labels_


class _Regions:
    """The rows that counted, the radius, and a label for each core. `cores` is worked out again after pickling."""

    def __init__(self, space: Space, eps: float, labels: np.ndarray) -> None:
        self.space, self.eps, self.labels = space, eps, labels

    @cached_property
    def cores(self) -> Cores:
        return Cores(self.space.index, float(self.eps), self.labels)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "cores"}
