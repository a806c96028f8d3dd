"""Bagging: members fitted on random samples of the rows and columns, whose answers are averaged."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from briskit._members.answers import class_columns
from briskit._members.composite import members_have
from briskit._members.tree_jury import TreeJury
from briskit._table.targets import warn_of_a_column_vector
from briskit.ensemble._bagged_members import Bagging
from briskit.ensemble._shared_members import FIRST_MEMBERS
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor


@dataclass(eq=False, repr=False)
class BaggingClassifier(ClassifierMixin, Bagging):
    """The mean probabilities of classifiers that are each fitted on a random sample of the rows and columns.

    Parameters
    ----------
    estimator : classifier or None
        The default is a full-grown tree, which takes text categories and gaps. One without probabilities votes.
    n_estimators : int
        The number of members.
    max_samples, max_features : int or float
        How many rows and columns each member draws, or what share. For rows, None is as many as there are.
    bootstrap, bootstrap_features : bool
        Whether rows, and columns, are drawn with replacement.
    oob_score : bool
        Whether to predict each training row by the members that did not draw it.
    warm_start : bool
        Whether `fit` keeps the members that there are, and adds others up to `n_estimators`.
    n_jobs : int or None
        Caps the threads for briskit's members. For those of other libraries, it is the number of joblib's workers.
    random_state : int, RandomState or None
        Draws the samples, and seeds the members.
    verbose : int
        Whether to print progress.

    Attributes
    ----------
    estimators_ : list of classifiers
        Their classes are positions in `classes_`.
    estimators_samples_, estimators_features_ : list of ndarray
        The positions of each member's rows and columns.
    oob_decision_function_, oob_score_
        The out-of-bag probabilities and their accuracy. A row that every member drew is NaN, and is not scored.
    estimator_, classes_, n_classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    References
    ----------
    L. Breiman, "Bagging Predictors", 1996. T. K. Ho, "The Random Subspace Method for Constructing Decision Forests",
    1998.

    Examples
    --------
    >>> import polars as pl
    >>> days = pl.DataFrame({"sky": ["sun", "rain"] * 10, "wind": [3.0, None, 9.0, 2.0] * 5})
    >>> bag = BaggingClassifier(n_estimators=30, oob_score=True, random_state=0).fit(days, ["out", "in"] * 10)
    >>> bag.oob_score_
    1.0
    """

    _sharing = FIRST_MEMBERS
    _saved: ClassVar[tuple[str, ...]] = (*Bagging._saved, "classes_")

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """The most probable class of each row."""
        shares = self._mean(X, "predict_proba", "predict", params)
        return self.classes_.take(shares.argmax(axis=1))

    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        """The members' mean probability of each of `classes_`, or their share of the votes."""
        return self._mean(X, "predict_proba", "predict_proba", params)

    def predict_log_proba(self, X: Any, **params: Any) -> np.ndarray:
        """The logarithm of `predict_proba`. It comes from the members' own, so it is finite wherever one's is."""
        jury, method = self._jury(), "predict_log_proba"
        if isinstance(jury, TreeJury) or not hasattr(self[0], method):
            with np.errstate(divide="ignore"):
                return np.log(self._mean(X, "predict_proba", method, params))
        params = self._routed(method, params, "estimator")
        answers = jury.each(X, partial(class_columns, n_classes=self.n_classes_, method=method, **params), self.n_jobs)
        return reduce(np.logaddexp, answers) - np.log(len(self))

    @available_if(members_have("decision_function"))
    def decision_function(self, X: Any, **params: Any) -> np.ndarray:
        """The mean of the members' decision functions."""
        return self._mean(X, "decision_function", "decision_function", params)

    def _mean(self, X: Any, method: str, caller: str, params: dict[str, Any]) -> np.ndarray:
        return self._jury().mean(X, method, self.n_classes_, self.n_jobs, **self._routed(caller, params, "estimator"))

    def _default_member(self) -> Any:
        return DecisionTreeClassifier()

    def _averaged_method(self) -> str:
        return "predict_proba" if hasattr(self.estimator, "predict_proba") else "predict"

    def _read_outcomes(self, y: Any, n_rows: int) -> tuple[np.ndarray | None, np.ndarray]:
        return self._read_classes(y, n_rows)


@dataclass(eq=False, repr=False)
class BaggingRegressor(RegressorMixin, Bagging):
    """The mean prediction of regressors that are each fitted on a random sample of the rows and columns.

    The parameters and attributes are those of `BaggingClassifier`, less what concerns classes. The out-of-bag results
    are `oob_prediction_` and its R², `oob_score_`. `y` may have several columns if the members take that.

    Examples
    --------
    >>> X = [[x] for x in range(40)]
    >>> BaggingRegressor(random_state=0).fit(X, [3.0] * 20 + [8.0] * 20).predict([[5], [35]]).tolist()
    [3.0, 8.0]
    """

    _sharing = FIRST_MEMBERS

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """The mean of the members' predictions."""
        return self._jury().mean(X, "predict", 0, self.n_jobs, **self._routed("predict", params, "estimator"))

    def _default_member(self) -> Any:
        return DecisionTreeRegressor()

    def _read_outcomes(self, y: Any, n_rows: int) -> tuple[np.ndarray | None, np.ndarray]:
        targets, _ = self._read_targets(y, n_rows)
        warn_of_a_column_vector(y, targets)
        return None, targets[:, 0] if targets.shape[1] == 1 else targets
