"""One class against the rest, and several labels for a row."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.metaestimators import available_if

from briskit._errors import InputError
from briskit._members.answers import Constant
from briskit._members.composite import members_have
from briskit._members.running import printing_progress
from briskit._parameters import VERBOSE, Choice
from briskit._table import count_rows, numeric_targets
from briskit._table.tables import is_sparse
from briskit._table.targets import refuse_other_length, target_outputs
from briskit._table_estimator import require, sparse_result
from briskit.multiclass._base import Problem, Reduction

Problems = tuple[int, Callable[[int], Problem]]


@dataclass(eq=False, repr=False, kw_only=True)
class OneVsRestClassifier(MultiOutputMixin, Reduction):
    """A member for each class, which tells it from all others. The surest member wins.

    If `y` is a matrix of 0 and 1, dense or sparse, each column is a label with a member of its own, and a row may get
    any number of labels.

    Parameters
    ----------
    estimator : estimator
        A classifier with `decision_function` or `predict_proba`, or a regressor. It gets the table whole.
    n_jobs : int or None
        Caps the threads for briskit's members. For those of other libraries, it is the number of joblib's workers.
    verbose : int
        Whether to print progress.

    Attributes
    ----------
    estimators_ : list of estimators
        One for each of `classes_`; of two classes, only that of the second.
    multilabel_ : bool
        Whether `y` was a matrix of labels. `classes_` then numbers its columns.
    classes_, n_classes_, label_binarizer_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from briskit.tree import DecisionTreeClassifier
    >>> X, labels = [[0], [1], [2], [3]], [[1, 0], [1, 1], [0, 1], [0, 0]]
    >>> OneVsRestClassifier(DecisionTreeClassifier()).fit(X, labels).predict([[1.2], [2.9]]).tolist()
    [[1, 1], [0, 0]]
    """

    verbose: int = 0

    _saved: ClassVar[tuple[str, ...]] = (*Reduction._saved, "multilabel_", "_gives_sparse")
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {**Reduction._choices, "verbose": VERBOSE}

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit the members. `sample_weight` goes to them; with metadata routing, any keyword can."""
        self._start_fit()
        course, is_multilabel = self._begin(X, "fit", fit_params), _has_columns(y, self._name)
        if is_multilabel:
            count, problem_of = _problems_of_labels(y, count_rows(course.X), self._name)
            classes = np.arange(count)
        else:
            classes, codes = self._read_classes(y.toarray() if is_sparse(y) else y, count_rows(course.X))
            count, problem_of = _problems_of_classes(codes, len(classes))
        with printing_progress(self.verbose):
            members, reading = self._solve(course, count, problem_of)
        for label, member in zip(classes[-count:], members, strict=True):
            if type(member) is Constant:
                name = label if member.label else f"not {label}"
                warnings.warn(f"Label {name} is present in all training examples.", stacklevel=2)
        self.classes_, self.multilabel_, self._gives_sparse = classes, is_multilabel, is_multilabel and is_sparse(y)
        self._adopt_members(members, reading)
        return self

    @available_if(members_have("partial_fit"))
    def partial_fit(self, X: Any, y: Any, classes: Any = None, **partial_fit_params: Any) -> Self:
        """Let each member learn from one more batch. The first call must list all `classes`."""
        self._continue(X, y, classes, partial_fit_params, _problems_of_classes)
        self.multilabel_ = self._gives_sparse = False
        return self

    def predict(self, X: Any) -> Any:
        """The class of each row or, after several labels, 0 or 1 for each label, as dense or sparse as `y` was."""
        self._jury()
        if not self.multilabel_ and len(self.estimators_) > 1:
            return self.classes_.take(self._scores(X, lambda scores: scores.argmax(axis=1)))
        threshold = self._threshold()
        applies = self._scores(X, lambda scores: scores > threshold)
        if self._gives_sparse:
            return sparse_result("csr", applies).astype(np.int64)
        return applies.astype(np.int64) if self.multilabel_ else self.classes_.take(applies[:, 0], mode="clip")

    @available_if(members_have("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each member's probability. Those of classes are scaled to add up to one, and are equal if all were zero."""
        shares = self._scores(X, method="predict_proba")
        if self.multilabel_:
            return shares
        if self.n_classes_ == 2:
            return np.hstack([1 - shares, shares])
        totals = shares.sum(axis=1, keepdims=True)
        return np.divide(shares, totals, out=np.full_like(shares, 1 / self.n_classes_), where=totals > 0)

    @available_if(members_have("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Each member's decision function, as (rows, classes); of two classes, that of the second."""
        scores = self._scores(X, method="decision_function")
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def label_binarizer_(self) -> LabelBinarizer:
        """Turns `y` into the members' targets, and back."""
        example = sparse.eye_array(self.n_classes_, dtype=np.int64, format="csr")
        example = example if self._gives_sparse else example.toarray() if self.multilabel_ else self.classes_
        return LabelBinarizer(sparse_output=True).fit(example)

    def _revive(self) -> None:
        require(type(self.multilabel_) is type(self._gives_sparse) is bool)
        self._check_members(1 if self.n_classes_ == 2 and not self.multilabel_ else self.n_classes_)


def _has_columns(y: Any, owner: str) -> bool:
    return y.ndim == 2 and y.shape[1] > 1 if is_sparse(y) else len(target_outputs(y, owner)) > 1


def _problems_of_classes(codes: np.ndarray, n_classes: int) -> Problems:
    first = int(n_classes == 2)
    return n_classes - first, lambda index: (None, (codes == first + index).view(np.uint8))


def _problems_of_labels(y: Any, n_rows: int, owner: str) -> Problems:
    matrix = sparse.csc_array(y if is_sparse(y) else numeric_targets(y, owner), copy=True)
    refuse_other_length(n_rows, matrix.shape[0])
    matrix.sum_duplicates()
    values = np.unique(np.append(matrix.data, [0] * (matrix.nnz < n_rows * matrix.shape[1])))
    if len(values) > 2 or (values != np.floor(values)).any():
        kind = (
            "Multioutput target data is not supported" if (values == np.floor(values)).all() else "Unknown label type"
        )
        raise InputError(f"{kind}: if y has several columns, {owner} needs only 0 and 1 in them. It has {values[:5]}.")
    absent = values[0] if len(values) == 2 else 0
    return matrix.shape[1], lambda index: (None, (matrix[:, [index]].toarray()[:, 0] > absent).view(np.uint8))
