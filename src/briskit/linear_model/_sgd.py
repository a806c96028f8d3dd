"""Linear models that learn from one row at a time."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import special
from sklearn.utils.metaestimators import available_if

from briskit._engines.boosting.links import probabilities
from briskit._engines.descent.table import Table
from briskit._errors import InputError
from briskit._parameters import N_JOBS, one_of
from briskit._table import class_weights_by_row, row_weights
from briskit.linear_model._base import LinearClassifier, LinearRegressor
from briskit.linear_model._descent import (
    CLASS_WEIGHT,
    against_the_rest,
    r_squared,
    refuse_one_class,
    signs_of,
    threads_for,
)
from briskit.linear_model._stochastic import REGRESSION_LOSSES, StochasticModel

_HAIR = 1e-150  # the perceptron's margin, which makes a score of zero wrong for both classes


def _has_probabilities(model: "SGDClassifier") -> bool:
    if model.loss not in ("log_loss", "modified_huber"):
        raise AttributeError(f"probability estimates are not available for loss={model.loss!r}")
    return True


class SGDClassifier(LinearClassifier, StochasticModel):
    """A linear classifier fitted by stochastic gradient descent, which can learn batch by batch.

    It minimises the mean loss plus `alpha` times the penalty. Each of three or more classes is set against the rest.
    The columns should have similar scales.

    Parameters
    ----------
    loss : str, default="hinge"
        "hinge" gives a linear SVM, "log_loss" logistic regression and "perceptron" the perceptron. Also
        "squared_hinge", "modified_huber", and the losses of `SGDRegressor`.
    penalty : {"l2", "l1", "elasticnet"} or None, default="l2"
    alpha : float, default=0.0001
    l1_ratio : float, default=0.15
        For "elasticnet".
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        Of epochs.
    tol : float or None, default=1e-3
        The fit ends after `n_iter_no_change` epochs in a row that gain less.
    shuffle : bool, default=True
    verbose : int, default=0
    epsilon : float, default=0.1
        Where Huber's loss turns straight, or the error that an insensitive loss ignores.
    n_jobs : int, optional
        The most threads to use, each for one class.
    random_state : int or RandomState, optional
    learning_rate : str, default="optimal"
        The length of step t. "optimal": 1 / (alpha (t + t0)). "constant": `eta0`. "invscaling": eta0 / t^power_t.
        "adaptive": `eta0`, divided by five in place of each stop. "pa1", "pa2": passive-aggressive, with `eta0` as C.
    eta0 : float, default=0.01
    power_t : float, default=0.5
    early_stopping : bool, default=False
        Judge epochs by the `score` of a `validation_fraction` of the rows, which is held out.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=5
    class_weight : dict or "balanced", optional
    warm_start : bool, default=False
    average : bool or int, default=False
        Give the mean of the coefficients over all steps, or from this step on.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    coef_ : ndarray of shape (1, columns) or (classes, columns)
    intercept_ : ndarray of shape (1,) or (classes,)
    n_iter_ : int
    t_ : float
        The number of the next step.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> model = SGDClassifier(random_state=0)
    >>> for batch in ([[-2, 1], [2, 1]], [[-1, -1], [1, -1]]):
    ...     _ = model.partial_fit(batch, ["left", "right"], classes=["left", "right"])
    >>> model.predict([[3, 0]]).tolist()
    ['right']
    """

    _choices: ClassVar = StochasticModel._choices | {
        "loss": (one_of("hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron", *REGRESSION_LOSSES),),
        "n_jobs": N_JOBS,
        "class_weight": CLASS_WEIGHT,
    }
    _saved = (*LinearClassifier._saved, *StochasticModel._progress)
    _passive_loss = "hinge"

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average

    def fit(self, X: Any, y: Any, coef_init: Any = None, intercept_init: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows, starting at `coef_init` and `intercept_init` if they are given."""
        return self._fit(X, y, sample_weight, None, coef_init, intercept_init)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One more epoch, on these rows. The first call needs `classes`, all that will ever occur."""
        if self.class_weight == "balanced":
            raise InputError(
                "class_weight 'balanced' is not supported for partial_fit, since a batch does not show the classes' "
                "shares. Give a dict, such as compute_class_weight finds on a sample."
            )
        return self._fit(X, y, sample_weight, self._classes_of_batches(classes))

    def _fit(self, X: Any, y: Any, sample_weight: Any, known: np.ndarray | None, *initial: Any) -> Self:
        schema, matrix, earlier = self._begin(X, known is not None)
        classes, codes = self._read_classes(y, matrix.shape[0], known)
        refuse_one_class(classes, self._name)
        given = row_weights(sample_weight, len(codes))
        weights = class_weights_by_row(self.class_weight, [classes], codes[:, None], given)
        is_binary, margin = len(classes) == 2, _HAIR if self.loss == "perceptron" else 1.0
        table = Table(matrix, weights if is_binary else given, threads_for(matrix, self.n_jobs))

        def problem_of(channel: int) -> tuple[np.ndarray, np.ndarray | None]:
            signs = signs_of(codes, channel + is_binary)
            return signs * margin, against_the_rest(signs > 0, weights, table.weights)

        start = self._start((1 if is_binary else len(classes), schema.n_columns), earlier, *initial)
        lines = self._learn(schema, table, problem_of, start, known is not None, codes)
        self.classes_, self.coef_, self.intercept_ = classes, lines[:, :-1].copy(), lines[:, -1].copy()
        return self

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """For "log_loss" and "modified_huber". Those of several classes against the rest are scaled to a sum of one."""
        scores = self._scores(X)
        if self.loss == "log_loss":
            return probabilities(scores if scores.shape[1] == 1 else special.log_expit(scores))
        shares = (scores.clip(-1, 1) + 1) / 2
        if shares.shape[1] == 1:
            return np.hstack([1 - shares, shares])
        shares[~shares.any(axis=1)] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _held_out_loss(self, y: np.ndarray, weights: np.ndarray | None, scores: np.ndarray) -> float:
        return -float(np.average((scores > 0) == (y > 0), weights=weights))


class SGDRegressor(LinearRegressor, StochasticModel):
    """A line fitted by stochastic gradient descent, which can learn batch by batch.

    It minimises the mean loss plus `alpha` times the penalty. The columns should have similar scales, of about one: a
    fit that diverges raises an error.

    Parameters
    ----------
    loss : {"squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"}, default="squared_error"
    learning_rate : str, default="invscaling"
    power_t : float, default=0.25
    penalty, alpha, l1_ratio, fit_intercept, max_iter, tol, shuffle, verbose, epsilon, random_state, eta0
    early_stopping, validation_fraction, n_iter_no_change, warm_start, average
        As in `SGDClassifier`.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,)
    intercept_ : ndarray of shape (1,)
    n_iter_ : int
    t_ : float
        The number of the next step.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> SGDRegressor(random_state=0).fit(X, X @ [2, -1]).coef_.round(1)
    array([ 2., -1.])
    """

    _choices: ClassVar = StochasticModel._choices | {"loss": (one_of(*REGRESSION_LOSSES),)}
    _saved = (*LinearRegressor._saved, *StochasticModel._progress)
    _passive_loss = "epsilon_insensitive"

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "invscaling",
        eta0: float = 0.01,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average

    def fit(self, X: Any, y: Any, coef_init: Any = None, intercept_init: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows, starting at `coef_init` and `intercept_init` if they are given."""
        return self._fit(X, y, sample_weight, False, coef_init, intercept_init)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One more epoch, on these rows."""
        return self._fit(X, y, sample_weight, True)

    def predict(self, X: Any) -> np.ndarray:
        """The line's value for each row, also after `sparsify` has made a matrix of `coef_`."""
        return self._scores(X)[:, 0]

    def _fit(self, X: Any, y: Any, sample_weight: Any, is_partial: bool, *initial: Any) -> Self:
        schema, matrix, earlier = self._begin(X, is_partial)
        targets = self._read_target(y, matrix.shape[0])
        table = Table(matrix, row_weights(sample_weight, len(targets)), threads_for(matrix))
        start = self._start((1, schema.n_columns), earlier, *initial)
        [line] = self._learn(schema, table, lambda _: (targets, table.weights), start, is_partial)
        self.coef_, self.intercept_ = line[:-1].copy(), line[-1:].copy()
        return self

    def _held_out_loss(self, y: np.ndarray, weights: np.ndarray | None, scores: np.ndarray) -> float:
        return -r_squared(y, scores, weights)
