"""A fitted candidate, which answers in the same form whatever it is and whichever classes it saw."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone, is_classifier

from briskit._estimator import Estimator
from briskit.workflows._examples import Examples
from briskit.workflows.metrics import Metric


class Predictor(NamedTuple):
    """A learner, or None for the baseline. `constant` is the baseline's answer: a number, or each class's share."""

    learner: Any
    constant: np.ndarray
    n_rows: int

    @classmethod
    def fit(cls, learner: Any, examples: Examples, metric: Metric) -> Self:
        X, y, weights, n_classes = examples
        if n_classes:
            totals = np.bincount(y, weights, minlength=n_classes)
            constant = totals / totals.sum()
        elif metric.name == "mae":
            constant = np.quantile(y, 0.5, weights=weights, method="inverted_cdf")
        else:
            constant = np.average(y, weights=weights)
        fitted = None if learner is None else clone(learner).fit(X, y, sample_weight=weights)
        return cls(fitted, np.asarray(constant), len(y))

    def answer(self, X: Any) -> np.ndarray:
        """A number for each row, or a probability for each row and class."""
        if self.learner is None:
            return self.constant_answer(len(X))
        if not self.constant.ndim:
            return np.asarray(self.learner.predict(X), dtype=np.float64)
        shares = np.zeros((len(X), len(self.constant)))
        shares[:, self.learner.classes_] = self.learner.predict_proba(X)
        return self._short_of_certain(shares)

    def constant_answer(self, n_rows: int) -> np.ndarray:
        answers = np.full((n_rows, *self.constant.shape), self.constant)
        return self._short_of_certain(answers) if self.constant.ndim else answers

    def _short_of_certain(self, shares: np.ndarray) -> np.ndarray:
        """Adds half a row of each class to the table's evidence (Jeffreys' prior), so that no probability is 0."""
        return (shares * self.n_rows + 0.5) / (self.n_rows + 0.5 * len(self.constant))

    @classmethod
    def from_state(cls, state: dict[str, Any], n_columns: int, n_classes: int) -> Self:
        predictor = cls(**state)
        learner, constant, n_rows = predictor
        if constant.shape != ((n_classes,) if n_classes else ()) or constant.dtype != np.float64:
            raise ValueError("the baseline does not fit the target")
        if type(n_rows) is not int or not 0 < n_rows < 2**53:
            raise ValueError("the count of rows is out of range")
        if learner is not None and not (
            isinstance(learner, Estimator)
            and (learner.n_features_in_, getattr(learner, "n_outputs_", 1)) == (n_columns, 1)
            and is_classifier(learner) == bool(n_classes)
            and (not n_classes or _are_positions(learner.classes_, n_classes))
        ):
            raise ValueError("the learner does not fit the table")
        return predictor


def _are_positions(classes: np.ndarray, n_classes: int) -> bool:
    return classes.dtype.kind == "i" and bool(((classes >= 0) & (classes < n_classes)).all())
