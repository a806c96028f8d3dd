"""Many classes against many, by an error-correcting code."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from briskit._engines.ensembles.codes import (
    Code,
    count_bits_needed,
    count_exhaustive_columns,
    exhaustive_code,
    random_code,
)
from briskit._engines.moments.projection import project
from briskit._errors import InputError
from briskit._members.answers import scoring_method
from briskit._members.template import having
from briskit._parameters import BOOLEAN, RANDOM_STATE, Choice, number, one_of
from briskit._table import count_rows
from briskit._table_estimator import is_array, require
from briskit.multiclass._base import Problem, Reduction

_MOST_EXHAUSTIVE_COLUMNS = 5000


def _is_code(value: Any) -> bool:
    matrix = np.asarray(value, object)
    return matrix.ndim == 2 and matrix.size > 0 and all(cell in (-1, 0, 1) for cell in matrix.flat)


@dataclass(eq=False, repr=False, kw_only=True)
class OutputCodeClassifier(Reduction):
    """Each member sets some classes against others, and a row gets the class whose code is nearest to their answers.

    A code has a row for each class and a column for each member: +1 and -1 for the two sides, and 0 for a class that
    the member leaves out. The further apart its rows, the more members may err without harm.

    Parameters
    ----------
    estimator : classifier
        One with `decision_function` or `predict_proba`. It gets its rows of the table whole.
    code : {"random", "exhaustive"} or array of shape (classes, members)
        The best of several random draws; every possible column, for up to 13 classes, or 8 if `ternary`; or your own,
        with a row for each class in sorted order. In a matrix without -1, a 0 is the negative side.
    ternary : bool
        Whether a random or exhaustive code also leaves classes out. A random one does so half of the time.
    code_size : float
        The members of a random code, for each class.
    decoding : {"euclidean", "hamming"}
        The distance from a class's code to the members' scores; or the number of members that vote against the
        class, in which a 0 counts one half. A tie goes to the class that sorts first.
    random_state : int, RandomState or None
        Draws the code.
    n_jobs : int or None
        Caps the threads for briskit's members. For those of other libraries, it is the number of joblib's workers.

    Attributes
    ----------
    code_ : ndarray of shape (classes, members)
        The code, of -1, 0 and +1.
    code_book_ : ndarray of shape (classes, members)
        The same on the scale of the members' scores: for probabilities, it has 0, 0.5 and 1.
    estimators_, classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    References
    ----------
    T. Dietterich and G. Bakiri, "Solving Multiclass Learning Problems via Error-Correcting Output Codes", 1995.
    E. Allwein, R. Schapire and Y. Singer, "Reducing Multiclass to Binary", 2000.

    Examples
    --------
    >>> from briskit.tree import DecisionTreeClassifier
    >>> code = [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]  # one against one
    >>> model = OutputCodeClassifier(DecisionTreeClassifier(), code=code, decoding="hamming")
    >>> model.fit([[0], [4], [8]], ["a", "b", "c"]).code_distances([[3]]).tolist()
    [[1.5, 0.5, 2.5]]
    """

    code_size: float = 1.5
    random_state: Any = None
    code: Any = "random"
    ternary: bool = False
    decoding: str = "euclidean"

    _saved: ClassVar[tuple[str, ...]] = (*Reduction._saved, "code_")
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **Reduction._choices,
        "estimator": (having("fit", "decision_function"), having("fit", "predict_proba")),
        "code_size": (number("(0, inf)"),),
        "random_state": RANDOM_STATE,
        "code": (one_of("random", "exhaustive"), Choice("a matrix of -1, 0 and 1", _is_code)),
        "ternary": (BOOLEAN,),
        "decoding": (one_of("euclidean", "hamming"),),
    }

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit the members. `sample_weight` goes to them; with metadata routing, any keyword can."""
        self._start_fit()
        course = self._begin(X, "fit", fit_params)
        classes, codes = self._read_classes(y, count_rows(course.X))
        code = self._make_code(len(classes)) if isinstance(self.code, str) else _checked(self.code, classes)
        if scoring_method(self.estimator) == "decision_function":
            course.labels = np.array([-1, 1])

        def problem_of(index: int) -> Problem:
            sides = code[:, index].take(codes)
            rows = None if code[:, index].all() else np.flatnonzero(sides)
            return rows, ((sides if rows is None else sides[rows]) > 0).view(np.uint8)

        members, reading = self._solve(course, code.shape[1], problem_of)
        self.classes_, self.code_ = classes, code
        self._adopt_members(members, reading)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class whose code is nearest."""
        nearest = self._decode(X, lambda _, offsets: offsets.argmin(axis=1))
        return self.classes_.take(nearest)

    def code_distances(self, X: Any) -> np.ndarray:
        """From the members' answers to each class's row of `code_`, as (rows, classes). A probability p is 2p - 1."""

        def distances(answers: np.ndarray, offsets: np.ndarray) -> np.ndarray:
            if self.decoding == "hamming":
                return offsets
            return np.sqrt(np.maximum(offsets + np.square(answers).sum(axis=1, keepdims=True), 0))

        return self._decode(X, distances)

    @property
    def code_book_(self) -> np.ndarray:
        return (self.code_ + 1) / 2 if self._threshold() else self.code_.astype(np.float64)

    def _decode(self, X: Any, finish: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """`finish` gets the answers, and Hamming's distances or the squared ones less the answers' own square."""
        self._jury()
        code, threshold = self.code_.astype(np.float64), self._threshold()

        def decode(scores: np.ndarray) -> np.ndarray:
            if self.decoding == "hamming":
                answers = np.where(scores > threshold, 1.0, -1.0)
                return finish(answers, project(answers, code / -2, np.full(len(code), code.shape[1] / 2)))
            answers = 2 * scores - 1 if threshold else scores
            return finish(answers, project(answers, code * -2, np.abs(code).sum(axis=1)))

        return self._scores(X, decode)

    def _make_code(self, n_classes: int) -> Code:
        if n_classes == 1:
            return np.ones((1, 1), np.int8)
        if self.code == "exhaustive":
            if n_classes > 64 or count_exhaustive_columns(n_classes, self.ternary) > _MOST_EXHAUSTIVE_COLUMNS:
                raise InputError(
                    f"An exhaustive code for {n_classes} classes needs over {_MOST_EXHAUSTIVE_COLUMNS:,} members. Use "
                    "code='random'."
                )
            return exhaustive_code(n_classes, self.ternary)
        n_columns, n_needed = int(n_classes * self.code_size), count_bits_needed(n_classes)
        if n_columns < n_needed:
            fault = f"code_size={self.code_size} gives {n_columns} members, and {n_classes} classes need {n_needed}"
            if not n_columns:
                raise InputError(f"{fault}. Raise it.")
            warnings.warn(f"{fault}. Some classes will never be predicted.", stacklevel=3)
        return random_code(n_classes, n_columns, self.ternary, check_random_state(self.random_state))

    def _revive(self) -> None:
        require(is_array(self.code_, (self.n_classes_, None), "i") and np.isin(self.code_, (-1, 0, 1)).all())
        self._check_members(self.code_.shape[1])


def _checked(given: Any, classes: np.ndarray) -> Code:
    code = np.array(given, np.int8)
    if code.min() >= 0:
        code = 2 * code - 1
    if len(code) != len(classes):
        raise InputError(f"code has {len(code)} rows, but y has {len(classes)} classes. Give a row for each class.")
    if len(one_sided := np.flatnonzero((code.min(axis=0) >= 0) | (code.max(axis=0) <= 0))):
        raise InputError(f"Column {one_sided[0] + 1} of code has nothing to learn. It needs a class on each side.")
    seen: dict[bytes, Any] = {}
    for label, row in zip(classes.tolist(), code, strict=True):
        if (first := seen.setdefault(row.tobytes(), label)) is not label:
            raise InputError(f"code has the same row for {first!r} and {label!r}, so they cannot be told apart.")
    return code
