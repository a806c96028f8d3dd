"""Multilayer perceptrons."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from briskit._engines.boosting.links import probabilities
from briskit._engines.descent.losses import Loss, logistic, poisson, softmax
from briskit._errors import InputError
from briskit._parameters import one_of
from briskit._table import encode_labels
from briskit._table.targets import is_two_dimensional, refuse_other_length, warn_of_a_column_vector
from briskit._table_estimator import require
from briskit.linear_model._base import log_probabilities
from briskit.linear_model._descent import r_squared, signs_of
from briskit.neural_network._training import Perceptron, takes_batches


class MLPClassifier(ClassifierMixin, Perceptron):
    """A network of fully connected layers that minimises the log loss. The columns should have similar scales.

    `y` holds a class for each row, or a column of zeros and ones for each of several labels.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
        Adam (Kingma and Ba, 2015) and SGD step after each batch. L-BFGS looks at all rows, and suits small tables.
    alpha : float, default=0.0001
        Each coefficient adds `alpha w^2 / 2` to the summed loss of a batch.
    batch_size : int or "auto", default="auto"
        "auto" is 200.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        For "sgd". "invscaling" divides the rate by the rows seen to the `power_t`; "adaptive" divides it by five in
        place of each stop.
    learning_rate_init : float, default=0.001
    power_t : float, default=0.5
    max_iter : int, default=200
        Of epochs, or of steps of L-BFGS.
    shuffle : bool, default=True
    random_state : int or RandomState, optional
    tol : float, default=1e-4
        The fit ends after more than `n_iter_no_change` epochs in a row that gain less. For L-BFGS, the largest slope.
    verbose : bool, default=False
    warm_start : bool, default=False
    momentum : float, default=0.9
    nesterovs_momentum : bool, default=True
        Both for "sgd".
    early_stopping : bool, default=False
        Judge epochs by the `score` of a `validation_fraction` of the rows, which is held out, and keep the best.
    validation_fraction : float, default=0.1
    beta_1, beta_2, epsilon : float, default=0.9, 0.999, 1e-8
        Adam's.
    n_iter_no_change : int, default=10
    max_fun : int, default=15000
        The most gradients that L-BFGS may ask for.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    coefs_, intercepts_ : list of ndarray
        From each layer to the next, of shapes (units, next units) and (next units,).
    loss_ : float
    loss_curve_ : list of float
        Each epoch's mean over its batches. L-BFGS has neither this nor the next three.
    best_loss_, validation_scores_, best_validation_score_
        The first without early stopping and the others with it; otherwise None.
    n_iter_, n_layers_, n_outputs_ : int
    t_ : int
        The rows seen.
    out_activation_ : {"logistic", "softmax"}
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> MLPClassifier(8, "tanh", solver="lbfgs", random_state=0).fit(X, [0, 1, 1, 0]).predict(X).tolist()
    [0, 1, 1, 0]
    """

    _saved = (*Perceptron._saved, "classes_")

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.warm_start = warm_start
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.max_fun = max_fun

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows."""
        return self._fit(X, y, sample_weight, None)

    @available_if(takes_batches)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One more epoch, on these rows. The first call needs `classes`, all that will ever occur."""
        return self._fit(X, y, sample_weight, self._classes_of_batches(classes))

    def _fit(self, X: Any, y: Any, sample_weight: Any, known: np.ndarray | None) -> Self:
        schema, matrix = self._begin(X, known is not None)
        y = y.toarray() if sparse.issparse(y) else y
        if y is not None and is_two_dimensional(y) and np.shape(y)[1] > 1:
            targets, codes = self._read_labels(y, matrix.shape[0]), None
            classes, is_softmax = np.arange(targets.shape[1]), False
        else:
            classes, codes = self._read_classes(y, matrix.shape[0], known)
            is_softmax = len(classes) > 2
            targets = codes.astype(np.float64) if is_softmax else signs_of(codes, 1)[:, None]
        if "classes_" in vars(self) and not np.array_equal(classes, self.classes_):
            raise InputError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Those were {self.classes_}, and `y` has {classes}."
            )
        loss, n_outputs = (Loss(softmax), len(classes)) if is_softmax else (Loss(logistic), targets.shape[1])
        self._learn(schema, matrix, targets, sample_weight, loss, n_outputs, known is not None, codes)
        self.classes_: np.ndarray = classes
        self.out_activation_ = "softmax" if is_softmax else "logistic"
        return self

    def _read_labels(self, y: Any, n_rows: int) -> np.ndarray:
        found, codes = encode_labels(y, self._name)
        refuse_other_length(n_rows, len(codes))
        if not all(set(values.tolist()) <= {0, 1} for values in found):
            raise InputError(f"A y of several columns must hold only 0 and 1: {self._name} takes labels, not outputs.")
        return np.column_stack([2.0 * values[column] - 1 for values, column in zip(found, codes.T, strict=True)])

    @property
    def _has_labels(self) -> bool:
        return self.out_activation_ == "logistic" and self.n_outputs_ > 1

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable class, or its zeros and ones."""
        scores = self._scores(X)
        if self._has_labels:
            return (scores > 0).astype(np.int64)
        return self.classes_.take(
            (scores[:, 0] > 0).view(np.uint8) if scores.shape[1] == 1 else scores.argmax(axis=1), mode="clip"
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each class or label, in the order of `classes_`."""
        scores = self._scores(X)
        return special.expit(scores) if self._has_labels else probabilities(scores)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, which stays finite where that rounds to zero."""
        scores = self._scores(X)
        return special.log_expit(scores) if self._has_labels else log_probabilities(scores)

    def _score_outputs(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        is_right = scores.argmax(axis=1) == y if y.ndim == 1 else ((scores > 0) == (y > 0)).all(axis=1)
        return float(np.average(is_right, weights=weights))

    def _revive(self) -> None:
        super()._revive()
        require(self.out_activation_ in ("softmax", "logistic"))
        require(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1)
        require(len(self.classes_) == self.n_outputs_ or (len(self.classes_), self.n_outputs_) == (2, 1))


class MLPRegressor(RegressorMixin, Perceptron):
    """A network of fully connected layers that predicts one or more numbers. The columns should have similar scales.

    Parameters
    ----------
    loss : {"squared_error", "poisson"}, default="squared_error"
        For "poisson" the target may not be negative, and the network gives its logarithm.
    hidden_layer_sizes, activation, solver, alpha, batch_size, learning_rate, learning_rate_init, power_t, max_iter
    shuffle, random_state, tol, verbose, warm_start, momentum, nesterovs_momentum, early_stopping
    validation_fraction, beta_1, beta_2, epsilon, n_iter_no_change, max_fun
        As in `MLPClassifier`.

    Attributes
    ----------
    out_activation_ : {"identity", "exp"}
    coefs_, intercepts_, loss_, loss_curve_, best_loss_, validation_scores_, best_validation_score_
    n_iter_, n_layers_, n_outputs_, t_, n_features_in_, feature_names_in_
        As in `MLPClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(-2, 2, 50)[:, None]
    >>> model = MLPRegressor(hidden_layer_sizes=10, activation="tanh", solver="lbfgs", tol=1e-2, random_state=0)
    >>> model.fit(X, X[:, 0] ** 2).predict([[1.0], [-2.0]]).round()
    array([1., 4.])
    """

    _choices: ClassVar = Perceptron._choices | {"loss": (one_of("squared_error", "poisson"),)}

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
    ) -> None:
        self.loss = loss
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.warm_start = warm_start
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.max_fun = max_fun

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows."""
        return self._fit(X, y, sample_weight, False)

    @available_if(takes_batches)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One more epoch, on these rows."""
        return self._fit(X, y, sample_weight, True)

    def _fit(self, X: Any, y: Any, sample_weight: Any, is_partial: bool) -> Self:
        schema, matrix = self._begin(X, is_partial)
        targets, _ = self._read_targets(y, matrix.shape[0])
        warn_of_a_column_vector(y, targets)
        if self.loss == "poisson" and targets.min() < 0:
            raise InputError(f"loss='poisson' needs counts or rates, but y holds {targets.min():g}.")
        loss = Loss(poisson) if self.loss == "poisson" else Loss.named(self.loss)
        self._learn(schema, matrix, targets, sample_weight, loss, targets.shape[1], is_partial)
        self.out_activation_ = "exp" if self.loss == "poisson" else "identity"
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's number, or a row of numbers if there are several targets."""
        scores = self._scores(X)
        if self.out_activation_ == "exp":
            np.exp(scores, out=scores)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _score_outputs(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        return r_squared(y, np.exp(scores) if self.loss == "poisson" else scores, weights)

    def _revive(self) -> None:
        super()._revive()
        require(self.out_activation_ in ("identity", "exp"))
