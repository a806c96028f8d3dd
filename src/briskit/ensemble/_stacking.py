"""Stacking: a final estimator learns how far to trust each member."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from briskit._errors import InputError
from briskit._members.saving import knows_only
from briskit._parameters import Choice, one_of
from briskit._table import encode_labels
from briskit._table.targets import refuse_other_length
from briskit._table_estimator import require
from briskit.ensemble._stacked_members import METHODS, Stacking
from briskit.linear_model import LogisticRegression, RidgeCV
from briskit.tree._examples import are_classes


def _final_has(method: str) -> Callable[[Stacking], bool]:
    return lambda stack: bool(getattr(vars(stack).get("final_estimator_", stack._final()), method))


@dataclass(eq=False, repr=False, kw_only=True)
class StackingClassifier(ClassifierMixin, Stacking):
    """A classifier of other classifiers' answers. It learns only from answers for rows that they did not see.

    Parameters
    ----------
    estimators : list of (str, estimator)
        Any estimators or pipelines. Each gets the table whole. `set_params(name="drop")` leaves one out.
    final_estimator : classifier or None
        The default is `LogisticRegression()`.
    cv : int, splitter, iterable of (train, test), "prefit" or None
        Folds that hold out each row once; by default five stratified ones, not shuffled. With "prefit" the members
        are taken as they are, so `fit` must get rows that they have not seen.
    stack_method : {"auto", "predict_proba", "decision_function", "predict"}
        What each member is asked. "auto" is the first of the three that it has.
    n_jobs : int or None
        Caps the threads for briskit's members. With any of another library, it is the number of joblib's workers.
    passthrough : bool
        Whether the final estimator also sees `X`. A frame of more than plain numbers reaches it as a frame.
    verbose : int
        Whether to print progress.

    Attributes
    ----------
    estimators_, named_estimators_
        The members fitted on all rows, as a list and by name. Their classes are positions in `classes_`.
    final_estimator_, stack_method_, classes_, n_features_in_, feature_names_in_
        As in scikit-learn. If `y` has a column for each of several labels, `classes_` is a list.

    References
    ----------
    D. Wolpert, "Stacked Generalization", 1992.

    Examples
    --------
    >>> from briskit.naive_bayes import GaussianNB
    >>> from briskit.tree import DecisionTreeClassifier
    >>> stack = StackingClassifier([("bayes", GaussianNB()), ("tree", DecisionTreeClassifier())])
    >>> stack.fit([[x] for x in range(20)], ["low"] * 10 + ["high"] * 10).predict([[3], [17]]).tolist()
    ['low', 'high']
    """

    stack_method: str = "auto"

    _saved: ClassVar[tuple[str, ...]] = (*Stacking._saved, "classes_")
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **Stacking._choices,
        "stack_method": (one_of("auto", *METHODS),),
    }

    @available_if(_final_has("predict"))
    def predict(self, X: Any, **predict_params: Any) -> np.ndarray:
        """The final estimator's class for each row."""
        params = self._routed("predict", predict_params, "final_estimator_", list(predict_params))
        codes = np.asarray(self._ask_final("predict", X, **params), np.intp)
        if isinstance(self.classes_, list):
            return np.column_stack([pair.take(column) for pair, column in zip(self.classes_, codes.T, strict=True)])
        return self.classes_.take(codes)

    @available_if(_final_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The final estimator's probability of each of `classes_`, or that each of several labels applies."""
        shares = self._ask_final("predict_proba", X)
        if not isinstance(shares, list):
            return shares
        return np.column_stack([each[:, -1] * bool(pair[-1]) for each, pair in zip(shares, self.classes_, strict=True)])

    @available_if(_final_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The final estimator's decision function."""
        return self._ask_final("decision_function", X)

    def _final(self) -> Any:
        return LogisticRegression() if self.final_estimator is None else self.final_estimator

    def _read_outcomes(self, y: Any, n_rows: int) -> tuple[Any, np.ndarray]:
        classes, codes = encode_labels(y, self._name)
        if len(classes) == 1:
            return classes[0], self._only_output(y, codes, n_rows).astype(np.intp)
        refuse_other_length(n_rows, len(codes))
        if max(map(len, classes)) > 2:
            raise InputError(
                f"y should be a 1d array, or have only 0 and 1 in its columns. Its shape is {codes.shape}."
            )
        return classes, codes.astype(np.intp)

    def _revive(self) -> None:
        super()._revive()
        final = self.final_estimator_
        if isinstance(self.classes_, list):
            require(are_classes(self.classes_) and len(final.classes_) == len(self.classes_))
        else:
            require(knows_only(final, np.arange(len(self.classes_))))


@dataclass(eq=False, repr=False)
class StackingRegressor(RegressorMixin, Stacking):
    """A regressor of other regressors' predictions. It learns only from predictions for rows that they did not see.

    The parameters and attributes are those of `StackingClassifier`, less what concerns classes. The default final
    estimator is `RidgeCV()`, and the default folds are five runs of rows.

    Examples
    --------
    >>> from briskit.linear_model import LinearRegression
    >>> from briskit.tree import DecisionTreeRegressor
    >>> stack = StackingRegressor([("line", LinearRegression()), ("tree", DecisionTreeRegressor())])
    >>> stack.fit([[x] for x in range(20)], range(0, 40, 2)).final_estimator_.coef_.round(1).tolist()
    [1.0, 0.0]
    """

    @available_if(_final_has("predict"))
    def predict(self, X: Any, **predict_params: Any) -> np.ndarray:
        """The final estimator's prediction for each row."""
        params = self._routed("predict", predict_params, "final_estimator_", list(predict_params))
        return self._ask_final("predict", X, **params)

    def _final(self) -> Any:
        return RidgeCV() if self.final_estimator is None else self.final_estimator

    def _read_outcomes(self, y: Any, n_rows: int) -> tuple[Any, np.ndarray]:
        return None, self._read_target(y, n_rows)
