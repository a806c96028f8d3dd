"""Predicting from all rows within a radius."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from briskit._engines.distance.index import Found
from briskit._errors import InputError
from briskit._parameters import NONE, instance_of
from briskit.neighbors._base import RADIUS, ByRadius, Neighbors, joined, ragged
from briskit.neighbors._votes import WEIGHTS, Classifier, Regressor, Votes, checked, inverse_distances


class _RadiusNeighbors(ByRadius):
    _choices: ClassVar = {**Neighbors._choices, "radius": (RADIUS, NONE), "weights": WEIGHTS}

    def _answers(self, X: Any, answer: Callable[[Votes], list[np.ndarray]]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Which queries have no neighbours, and the answers. Neighbours are dropped as soon as they have voted."""
        counts, *answers = joined(self._within(X, None, lambda found: [found.counts, *answer(self._votes(found))]))
        return counts == 0, answers

    def _votes(self, found: Found) -> Votes:
        counts = found.counts
        votes = Votes(len(counts), found.queries, found.rows, None)
        if callable(self.weights):
            weights = np.concatenate(list(self.weights(ragged(found.distances, counts))), dtype=np.float64)
            return checked(votes._replace(weights=weights))
        if self.weights == "distance":
            least = np.full(len(counts), np.inf)
            np.minimum.at(least, found.queries, found.distances)
            return votes._replace(weights=inverse_distances(found.distances, least[found.queries]))
        return votes


class RadiusNeighborsClassifier(Classifier, _RadiusNeighbors):
    """Predicts the class that the training rows within a radius vote for.

    Parameters
    ----------
    radius : float, default=1.0
        A row at exactly this distance counts.
    outlier_label : a label, "most_frequent", or a list of labels for several outputs, optional
        The prediction for a query without neighbours. By default such a query is an error.
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    outlier_label_ : list or None
        A label for each output. The other attributes are those of `KNeighborsClassifier`.

    Examples
    --------
    >>> model = RadiusNeighborsClassifier(1.5, outlier_label=-1).fit([[0], [1], [5]], [0, 0, 1])
    >>> model.predict([[0.5], [4], [99]])
    array([ 0,  1, -1])
    """

    _choices: ClassVar = {
        **_RadiusNeighbors._choices,
        "outlier_label": (
            instance_of("a label or a list of labels", int, float, np.generic, Sequence, np.ndarray),
            NONE,
        ),
    }

    def __init__(
        self,
        radius: float | None = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius, self.weights, self.outlier_label = radius, weights, outlier_label
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def _adopt_classes(self) -> None:
        super()._adopt_classes()
        given = self.outlier_label
        if given is None:
            self.outlier_label_ = None
            return
        if isinstance(given, str) and given == "most_frequent":
            labels = [
                each[np.bincount(codes).argmax()] for each, codes in zip(self._classes, self._labels, strict=True)
            ]
        else:
            labels = list(given) if np.ndim(given) else [given] * len(self._classes)
        if len(labels) != len(self._classes):
            raise InputError(f"outlier_label has {len(labels)} labels, but y has {len(self._classes)} outputs.")
        for classes, label in zip(self._classes, labels, strict=True):
            is_text = isinstance(classes[0], str)
            if np.ndim(label) or (classes.dtype != object and isinstance(label, str) != is_text):
                raise InputError(f"The outlier_label {label!r} is not of the same type as the classes, {classes}.")
        self.outlier_label_ = labels

    def predict(self, X: Any) -> np.ndarray:
        """The class with most votes; in a tie, the first. `X` of None leaves out each training row in turn."""
        is_outlier, winners = self._answers(X, self._winners)
        for output, label in enumerate(self._outlier_labels(is_outlier)):
            winners[output] = np.where(is_outlier, label, winners[output])
        return self._side_by_side(winners)

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the votes. Without neighbours, `outlier_label` gets all, if it is a class."""
        is_outlier, tallies = self._answers(X, self._tally)
        shares = [tally / np.where(is_outlier, 1, tally.sum(axis=1))[:, None] for tally in tallies]
        for output, label in enumerate(self._outlier_labels(is_outlier)):
            shares[output][is_outlier] = is_label = self._classes[output] == label
            if not is_label.any():
                message = (
                    f"Outlier label {label} is not in training classes, so all of an outlier's probabilities are 0."
                )
                warnings.warn(message, stacklevel=2)
        return self._by_output(shares)

    def _outlier_labels(self, is_outlier: np.ndarray) -> list[Any]:
        """None are needed without outliers."""
        if not is_outlier.any():
            return []
        if self.outlier_label_ is None:
            raise InputError(
                f"No neighbors found for {is_outlier.sum()} test samples, first for row {is_outlier.argmax() + 1} "
                "(rows count from 1). Give a larger radius, or an outlier_label."
            )
        return self.outlier_label_


class RadiusNeighborsRegressor(Regressor, _RadiusNeighbors):
    """Predicts the mean target of the training rows within a radius, or NaN with a warning if there are none.

    The parameters are those of `RadiusNeighborsClassifier` without `outlier_label`, and the attributes those of
    `NearestNeighbors`.

    Examples
    --------
    >>> RadiusNeighborsRegressor(1.0).fit([[0], [1], [5]], [10, 20, 30]).predict([[0]])
    array([15.])
    """

    def __init__(
        self,
        radius: float | None = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius, self.weights = radius, weights
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def predict(self, X: Any) -> np.ndarray:
        """The neighbours' weighted mean. `X` of None leaves out each training row in turn."""
        is_outlier, (means,) = self._answers(X, lambda votes: [self._means(votes)])
        if is_outlier.any():
            warnings.warn(
                "One or more samples have no neighbors within specified radius; predicting NaN.", stacklevel=2
            )
        return means
