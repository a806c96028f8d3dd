"""Each class against each other one."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.metaestimators import available_if

from briskit._engines.svm.votes import class_scores
from briskit._errors import InputError
from briskit._members.composite import members_have
from briskit._members.tree_jury import TreeJury
from briskit._table import count_rows
from briskit._table_estimator import require
from briskit.multiclass._base import Problem, Reduction

_MOST_CLASSES = 2000
_TINY = np.finfo(np.float64).tiny


@dataclass(eq=False, repr=False)
class OneVsOneClassifier(Reduction):
    """A member for each pair of classes, fitted on the rows of those two. The class with the most votes wins.

    Parameters
    ----------
    estimator : estimator
        A classifier with `decision_function` or `predict_proba`, or a regressor. It gets its rows of the table whole.
    n_jobs : int or None
        Caps the threads for briskit's members. For those of other libraries, it is the number of joblib's workers.

    Attributes
    ----------
    estimators_ : list of estimators
        For the pairs (0, 1), (0, 2), ... (1, 2), ... of positions in `classes_`. Each calls its second class 1.
    pairwise_indices_ : list of ndarray, or None
        Each member's rows, if `X` is a kernel or a matrix of distances.
    classes_, n_classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from briskit.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [5], [6], [10], [11]], ["low", "low", "mid", "mid", "high", "high"]
    >>> OneVsOneClassifier(LogisticRegression()).fit(X, y).predict([[5.5], [12]]).tolist()
    ['mid', 'high']
    """

    _unwraps_frames: ClassVar[bool] = True

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit the members. `sample_weight` goes to them; with metadata routing, any keyword can."""
        self._start_fit()
        course = self._begin(X, "fit", fit_params)
        classes, codes = self._read_classes(y, count_rows(course.X))
        members, reading = self._solve(course, *_problems(codes, len(classes)))
        self.classes_ = classes
        self._adopt_members(members, reading)
        return self

    @available_if(members_have("partial_fit"))
    def partial_fit(self, X: Any, y: Any, classes: Any = None, **partial_fit_params: Any) -> Self:
        """Let each member learn from its rows of one more batch. The first call must list all `classes`."""
        self._continue(X, y, classes, partial_fit_params, _problems)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class with the most votes. A tie goes to the one of which the members are surest."""
        winners = self._tally(X, lambda totals: totals.argmax(axis=1))
        return self.classes_.take(winners)

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's votes, plus its members' scores squeezed to within a third of a vote; of two, the second's."""
        totals = self._tally(X, np.asarray)
        return totals[:, 1] if self.n_classes_ == 2 else totals

    @property
    def pairwise_indices_(self) -> list[np.ndarray] | None:
        self._jury()
        return self._rows_of_members

    def _tally(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        jury, threshold, n_classes = self._jury(), self._threshold(), self.n_classes_
        follow_scores = isinstance(jury, TreeJury) or (jury.are_simple and not threshold)
        if follow_scores or is_regressor(self.estimator):  # so nobody needs to predict; a tie is for the first
            return self._scores(X, lambda scores: finish(class_scores(threshold - scores + _TINY, n_classes)))
        margins, is_first = threshold - self._scores(X), self._scores(X, method="predict") == 0
        return finish(class_scores(np.where(is_first, np.maximum(margins, _TINY), np.minimum(margins, 0)), n_classes))

    def _revive(self) -> None:
        require(self.n_classes_ > 1)
        self._check_members(self.n_classes_ * (self.n_classes_ - 1) // 2)


def _problems(codes: np.ndarray, n_classes: int) -> tuple[int, Callable[[int], Problem]]:
    if n_classes == 1:
        raise InputError("OneVsOneClassifier can not be fit when only one class is present in y.")
    if n_classes > _MOST_CLASSES:
        raise InputError(
            f"y has {n_classes:,} classes, and OneVsOneClassifier takes {_MOST_CLASSES:,}, as it needs a member "
            "for each pair. Use OneVsRestClassifier or OutputCodeClassifier."
        )
    pairs = list(combinations(range(n_classes), 2))
    rows_of = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=n_classes))[:-1])

    def problem_of(index: int) -> Problem:
        first, second = pairs[index]
        rows = np.sort(np.concatenate([rows_of[first], rows_of[second]]))
        return rows, (codes[rows] == second).view(np.uint8)

    return len(pairs), problem_of
