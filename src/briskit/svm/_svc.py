"""Support vector classification."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from briskit._engines.svm.pairs import Problems, solve_pairs
from briskit._engines.svm.probabilities import fit_sigmoids, probabilities
from briskit._engines.svm.votes import class_scores, winners
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NONE, RANDOM_STATE, instance_of, one_of
from briskit._table import class_weights_by_row, row_weights
from briskit._table_estimator import is_array, require
from briskit.svm._kernel_machine import KernelMachine
from briskit.svm._shared import CLASSIFYING
from briskit.svm._support_rows import finite_floats

MOST_CLASSES = 10_000


def _has_probabilities(model: "SVC") -> bool:
    if not model._wants_probabilities:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


@dataclass(eq=False, repr=False, kw_only=True)
class SVC(ClassifierMixin, KernelMachine):
    """The widest margin between classes, in the space of a kernel. With more than two, every pair of classes votes.

    It follows Cortes and Vapnik (1995), "Support-vector networks", and has the conventions of LIBSVM (Chang and Lin,
    2011). It uses every core that `briskit.threads` allows, and the result does not depend on their number.

    Parameters
    ----------
    C : float
        The price of each unit by which a row falls short of the margin.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable
        exp(-gamma |x - z|²), x·z, (gamma x·z + coef0) ** degree, or tanh(gamma x·z + coef0). If it is precomputed,
        `X` holds the values, with a column for each training row. A callable gets two collections of rows, as they
        were given, and returns that matrix.
    degree : int
    gamma : {"scale", "auto"} or float
        "scale" is 1 / (columns * the variance of all cells), and "auto" is 1 / columns.
    coef0 : float
    shrinking : bool
        A hint that has no effect: the solver decides when to set settled rows aside.
    probability : bool
        Also fit `predict_proba`, by five-fold cross-validation. The most probable class is the predicted one.
    tol : float
        The fit ends when no pair of rows breaks the conditions of optimality by more.
    cache_size : float
        Megabytes for kernel values, all threads together.
    class_weight : dict, "balanced" or None
        Multiplies `C` for each class.
    verbose : bool
        Print a line about the fit.
    max_iter : int
        The most steps for each pair of classes, or -1 for no limit.
    decision_function_shape : {"ovr", "ovo"}
        With more than two classes, whether `decision_function` has a column for each class or for each pair.
    break_ties : bool
        Give a tie in the votes to the class with the best decision values, rather than to the first.
    random_state : int, RandomState or None
        Deals the folds for `probability`. Nothing else is random.

    Attributes
    ----------
    support_, support_vectors_, n_support_
        The rows that the model rests on, class by class: their numbers, their cells, and how many each class has.
    dual_coef_ : (classes - 1, support vectors)
        A support vector's coefficient against each other class.
    intercept_, n_iter_, probA_, probB_ : (pairs,)
        Pairs run (0, 1), (0, 2), ..., (1, 2), ... A positive decision favours the first class of a pair, but the
        second if there are only two.
    coef_ : (pairs, columns)
        With a linear kernel.
    fit_status_ : int
        0, or 1 if the fit warned that it had not converged.

    Examples
    --------
    >>> from briskit.svm import SVC
    >>> model = SVC(kernel="linear", C=10).fit([[0], [1], [3], [4]], ["a", "a", "b", "b"])
    >>> model.support_vectors_.ravel(), model.predict([[2.1]]).tolist()
    (array([1., 3.]), ['b'])
    """

    _sharing = CLASSIFYING

    C: float = 1.0
    kernel: Any = "rbf"
    degree: int = 3
    gamma: Any = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    probability: Any = "deprecated"  # scikit-learn's spelling of False
    tol: float = 1e-3
    cache_size: float = 200
    class_weight: Any = None
    verbose: int = False
    max_iter: int = -1
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    _choices: ClassVar = KernelMachine._choices | {
        "probability": (one_of("deprecated"), BOOLEAN),
        "class_weight": (NONE, one_of("balanced"), instance_of("a dict from class to weight", Mapping)),
        "decision_function_shape": (one_of("ovr", "ovo"),),
        "break_ties": (BOOLEAN,),
        "random_state": RANDOM_STATE[::-1],
    }
    _saved: ClassVar = (*KernelMachine._saved, "classes_", "class_weight_", "_sigmoids")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's weight multiplies `C`."""
        schema, matrix = self._read_rows(X)
        classes, codes = self._read_classes(y, matrix.shape[0])
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"y has {len(classes):,} classes, and SVC, which fits every pair of them, takes at most "
                f"{MOST_CLASSES:,}. If y is a quantity, use SVR."
            )
        given_weights = row_weights(sample_weight, len(codes))
        class_weights = self._class_weights(classes, codes, given_weights)
        weights = class_weights[codes] if given_weights is None else class_weights[codes] * given_weights
        rows = codes.argsort(kind="stable")
        rows = rows[weights[rows] > 0]
        starts, weights = codes[rows].searchsorted(np.arange(len(classes) + 1)), weights[rows]
        if not len(rows) or codes[rows[0]] == codes[rows[-1]]:
            raise InputError(
                f"The number of classes has to be greater than one; got {min(len(rows), 1)} class"
                + " among the rows that have weight." * (len(rows) < len(codes))
            )

        similarity = self._similarity(matrix, rows, given_weights, len(classes) > 2 or self._wants_probabilities)
        problems = Problems(*similarity, starts, np.ones(len(rows)), np.zeros(len(rows)), float(self.C) * weights)
        solution = solve_pairs(problems, self._settings())
        self._sigmoids = np.empty((2, 0))
        if self._wants_probabilities:
            shuffled = check_random_state(self.random_state).permutation(len(rows))
            counts = np.ones(len(rows)) if given_weights is None else given_weights[rows]  # no class weights
            self._sigmoids = fit_sigmoids(problems, self._settings(), counts / counts.max(), shuffled)
        if len(classes) == 2:
            solution = solution._replace(coefficients=-solution.coefficients, intercepts=-solution.intercepts)
        self._keep(schema, matrix, rows, problems, solution)
        self.classes_, self.class_weight_, self.n_iter_ = classes, class_weights, solution.n_steps
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, positive values favour the second. For more, see `decision_function_shape`."""
        self._refuse_unfitted()
        n_classes = len(self.classes_)
        if n_classes > 2 and self.decision_function_shape == "ovr":
            return self._decide(X, lambda decisions: class_scores(decisions, n_classes))
        return self._decide(X, np.ndarray.ravel if n_classes == 2 else np.asarray)

    def predict(self, X: Any) -> np.ndarray:
        """The class with the most votes."""
        found = self._decide(X, self._winners)
        return self.classes_.take(found)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes). The most probable class is the one that `predict` gives."""
        self._refuse_unfitted()
        if not self._sigmoids[0].any():
            raise NotFittedError("predict_proba is not available when fitted with probability=False")

        def finish(decisions: np.ndarray) -> np.ndarray:
            for_first = -decisions if len(self.classes_) == 2 else decisions
            return probabilities(for_first, self._sigmoids, self._winners(decisions), len(self.classes_))

        return self._decide(X, finish)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return np.log(self.predict_proba(X))

    @property
    def probA_(self) -> np.ndarray:
        self._refuse_unfitted()
        return self._sigmoids[0]

    @property
    def probB_(self) -> np.ndarray:
        self._refuse_unfitted()
        return self._sigmoids[1]

    @property
    def _wants_probabilities(self) -> bool:
        return self.probability != "deprecated" and bool(self.probability)

    def _class_weights(self, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(classes))
        is_balanced = self.class_weight == "balanced"
        totals = np.bincount(codes, weights).astype(np.float64) if is_balanced else np.ones(len(classes))
        weighted = class_weights_by_row(self.class_weight, [classes], np.arange(len(classes))[:, None], totals)
        return weighted / np.where(totals > 0, totals, 1)

    def _winners(self, decisions: np.ndarray) -> np.ndarray:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        if decisions.shape[1] == 1:
            return (decisions.ravel() >= 0).astype(np.int64)
        return winners(decisions, len(self.classes_), self.break_ties)

    def _revive(self) -> None:
        require(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1 and len(self.classes_) > 1)
        n_classes = len(self.classes_)
        n_pairs = n_classes * (n_classes - 1) // 2
        require(is_array(self.class_weight_, (n_classes,)) and is_array(self.n_iter_, (n_pairs,), "i"))
        require(np.shape(self.n_support_) == (n_classes,))
        self._sigmoids = finite_floats(self._sigmoids, (2, n_pairs if np.size(self._sigmoids) else 0))
        self._revive_machine(n_classes - 1, n_pairs)
