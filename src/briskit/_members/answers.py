"""What one member says, in the terms of its ensemble."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, is_regressor

from briskit._table import count_rows

_IF_UNKNOWN = {"predict_proba": 0.0, "predict_log_proba": -np.inf}


def aligned(answers: np.ndarray, known: Any, n_classes: int, method: str) -> np.ndarray:
    """With a column for each class, where a member knows only those at the positions `known`.

    The others get no probability or, from a decision function, the row's lowest score.
    """
    if method == "predict" or known is None or len(known) == n_classes:
        return answers
    if answers.ndim == 1:
        answers = np.column_stack([-answers, answers])
    full = np.empty((len(answers), n_classes))
    full[:] = _IF_UNKNOWN[method] if method in _IF_UNKNOWN else answers.min(axis=1, keepdims=True)
    full[:, np.asarray(known, np.intp)] = answers
    return full


def class_columns(member: Any, X: Any, n_classes: int, method: str, **params: Any) -> np.ndarray:
    """`aligned` answers of a member that was shown the classes' positions. Without probabilities, its vote is one."""
    if method == "predict_proba" and not hasattr(member, method):
        return (np.ravel(member.predict(X, **params))[:, None] == np.arange(n_classes)).astype(np.float64)
    answers = np.asarray(getattr(member, method)(X, **params))
    return aligned(answers, getattr(member, "classes_", None), n_classes, method)


def scoring_method(member: Any) -> str:
    """The one that tells best how sure a member is of the second of two classes."""
    if hasattr(member, "decision_function") and not is_regressor(member):
        return "decision_function"
    return "predict_proba" if hasattr(member, "predict_proba") else "predict"


def score(member: Any, X: Any, method: str) -> np.ndarray:
    """One number for each row: of probabilities, that of the second class."""
    answers = np.asarray(getattr(member, method)(X))
    return answers[:, 1] if method == "predict_proba" else answers.ravel()


class Constant(ClassifierMixin, BaseEstimator):
    """Stands in for a binary member whose rows all have the same `label`, 0 or 1."""

    def __init__(self, label: int) -> None:
        self.label = label

    def fit(self, X: Any, y: Any) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, X: Any) -> np.ndarray:
        return np.full(count_rows(X), self.label)

    def decision_function(self, X: Any) -> np.ndarray:
        return 2.0 * self.predict(X) - 1

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.eye(2)[self.predict(X)]
