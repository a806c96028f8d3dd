"""Predicting from the k nearest rows."""

from typing import Any, ClassVar

import numpy as np

from briskit._engines.columns.numbers import row_ranges
from briskit._parameters import NONE
from briskit.neighbors._base import N_NEIGHBORS, ByCount, Neighbors, joined
from briskit.neighbors._shared import NEAREST
from briskit.neighbors._trials import neighbor_trials
from briskit.neighbors._votes import WEIGHTS, Classifier, Regressor, Votes, checked, inverse_distances


class _KNeighbors(ByCount):
    _choices: ClassVar = {**Neighbors._choices, "n_neighbors": (N_NEIGHBORS, NONE), "weights": WEIGHTS}

    def __init__(
        self,
        n_neighbors: int | None = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.weights = n_neighbors, weights
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def _votes(self, distances: np.ndarray, rows: np.ndarray) -> Votes:
        votes = Votes(len(rows), np.arange(len(rows)).repeat(rows.shape[1]), rows.ravel(), None)
        if callable(self.weights):
            return checked(votes._replace(weights=np.asarray(self.weights(distances), np.float64).ravel()))
        if self.weights == "distance":
            return votes._replace(weights=inverse_distances(distances, distances[:, :1]).ravel())
        return votes


class KNeighborsClassifier(Classifier, _KNeighbors):
    """Predicts the class that the k nearest training rows vote for (Fix and Hodges, 1951; Cover and Hart, 1967).

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance"} or callable, default="uniform"
        How much a neighbour counts: equally, by the inverse of its distance, or by a function from an array of
        distances to one of weights. By "distance", rows that equal the query outvote all others.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several outputs
    outputs_2d_ : bool
        Whether there are several outputs. The other attributes are those of `NearestNeighbors`.

    Examples
    --------
    >>> KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["low", "low", "high", "high"]).predict([[0.5], [8]]).tolist()
    ['low', 'high']
    """

    _sharing = NEAREST
    _column_sharing = neighbor_trials

    def predict(self, X: Any) -> np.ndarray:
        """The class with most votes; in a tie, the first. `X` of None leaves out each training row in turn."""
        distances, rows = self.kneighbors(X)
        if len(parts := row_ranges(len(rows), max(map(len, self._classes)))) == 1:
            return self._side_by_side(self._winners(self._votes(distances, rows)))
        return self._side_by_side(joined([self._winners(self._votes(distances[part], rows[part])) for part in parts]))

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the votes, in the order of `classes_`. For several outputs, a list of those."""
        tallies = self._tally(self._votes(*self.kneighbors(X)))
        return self._by_output([tally / tally.sum(axis=1, keepdims=True) for tally in tallies])


class KNeighborsRegressor(Regressor, _KNeighbors):
    """Predicts the mean target of the k nearest training rows (Stone, 1977).

    The parameters are those of `KNeighborsClassifier`, and the attributes those of `NearestNeighbors`.

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [2], [9]], [10, 20, 30, 40]).predict([[0.2]])
    array([15.])
    """

    _sharing = NEAREST
    _column_sharing = neighbor_trials

    def predict(self, X: Any) -> np.ndarray:
        """The neighbours' weighted mean. `X` of None leaves out each training row in turn."""
        distances, rows = self.kneighbors(X)
        if self.weights == "uniform" and len(rows) > 1:  # NumPy would add up a lone row's in another order
            return np.asarray(self._targets.take(rows.T, axis=0).sum(axis=0, dtype=np.float64) / rows.shape[1])
        return self._means(self._votes(distances, rows))
