"""What neighbours say: how much each counts, the shares of their classes, and the mean of their targets."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from briskit._errors import InputError
from briskit._parameters import CALLABLE, NONE, one_of
from briskit._table import encode_labels
from briskit._table.targets import refuse_other_length, warn_of_a_column_vector
from briskit._table_estimator import is_array, require
from briskit.neighbors._base import Neighbors

WEIGHTS = (one_of("uniform", "distance"), CALLABLE, NONE)


class Votes(NamedTuple):
    """Query `queries[i]` has the training row `rows[i]` as a neighbour, which counts for `weights[i]`."""

    n_queries: int
    queries: np.ndarray
    rows: np.ndarray
    weights: np.ndarray | None

    def totals(self) -> np.ndarray:
        return np.bincount(self.queries, self.weights, self.n_queries)

    def by_class(self, labels: np.ndarray, n_classes: int) -> np.ndarray:
        cells = self.queries * n_classes + labels[self.rows]
        return np.bincount(cells, self.weights, self.n_queries * n_classes).reshape(-1, n_classes)

    def means(self, targets: np.ndarray) -> np.ndarray:
        """(query, output). NaN for a query without neighbours."""
        values = targets.take(self.rows, axis=0)
        values = values if self.weights is None else values * self.weights[:, None]
        sums = np.column_stack([np.bincount(self.queries, column, self.n_queries) for column in values.T])
        with np.errstate(invalid="ignore"):
            return sums / self.totals()[:, None]


def inverse_distances(distances: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Relative to the `least` of each query's, so none overflows. Where some match exactly, only they count."""
    with np.errstate(invalid="ignore"):
        weights = least / distances
    if (is_unclear := np.isnan(weights)).any():
        weights[is_unclear] = ((distances == least) | np.isnan(least))[is_unclear]
    return weights


def checked(votes: Votes) -> Votes:
    """Weights from a user's function. Infinite ones, as from dividing by a distance of zero, outvote all others."""
    weights = votes.weights
    if weights is None or weights.shape != votes.rows.shape or not (weights > -np.inf).all():
        raise InputError("The function given as weights must return a number for each distance, and never NaN.")
    if (is_infinite := weights == np.inf).any():
        is_decided = np.bincount(votes.queries, is_infinite) > 0
        votes = votes._replace(weights=np.where(is_decided[votes.queries], is_infinite, weights))
    if not votes.totals()[votes.queries].all():
        raise InputError("All neighbors of some sample is getting zero weights from the function given as weights.")
    return votes


class Classifier(ClassifierMixin, Neighbors):
    _saved: ClassVar = ("_classes", "_labels")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows of `X`, and their labels `y`, which may have a column for each output."""
        space = self._learn_space(X)
        self._classes, labels = encode_labels(y, self._name)
        refuse_other_length(space.n_rows, len(labels))
        warn_of_a_column_vector(y, labels)
        self._labels = np.ascontiguousarray(labels.T)
        self._adopt_classes()
        self._adopt_space(space)
        return self

    def _adopt_classes(self) -> None:
        self.outputs_2d_ = len(self._classes) > 1
        self.classes_ = self._by_output(self._classes)

    def _revive(self) -> None:
        require(self._classes and is_array(self._labels, (len(self._classes), self.n_samples_fit_), "i"))
        for classes, labels in zip(self._classes, self._labels, strict=True):
            require(isinstance(classes, np.ndarray) and classes.ndim == 1)
            require(labels.min() >= 0 and labels.max() < len(classes))
        self._adopt_classes()

    def _tally(self, votes: Votes) -> list[np.ndarray]:
        return [
            votes.by_class(labels, len(classes)) for classes, labels in zip(self._classes, self._labels, strict=True)
        ]

    def _winners(self, votes: Votes) -> list[np.ndarray]:
        """A tie goes to the first class."""
        return [classes[tally.argmax(axis=1)] for classes, tally in zip(self._classes, self._tally(votes), strict=True)]

    def _by_output(self, values: list[np.ndarray]) -> Any:
        return values if self.outputs_2d_ else values[0]

    def _side_by_side(self, labels: list[np.ndarray]) -> np.ndarray:
        return np.column_stack(labels) if self.outputs_2d_ else labels[0]


class Regressor(RegressorMixin, Neighbors):
    _saved: ClassVar = ("_targets",)

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows of `X`, and their targets `y`, which may have a column for each output."""
        space = self._learn_space(X)
        targets, is_table = self._read_targets(y, space.n_rows)
        self._targets = targets if is_table else targets[:, 0]
        self._adopt_space(space)
        return self

    def _revive(self) -> None:
        require(any(is_array(self._targets, shape) for shape in [(self.n_samples_fit_,), (self.n_samples_fit_, None)]))
        require(self._targets.size)

    def _means(self, votes: Votes) -> np.ndarray:
        return votes.means(self._targets) if self._targets.ndim == 2 else votes.means(self._targets[:, None])[:, 0]
