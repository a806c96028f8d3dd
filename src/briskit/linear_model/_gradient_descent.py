"""The four kinds of gradient descent side by side, with curves that can be compared."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskit._engines.boosting.links import probabilities
from briskit._engines.descent.batches import METHODS, Plan, descend_in_batches
from briskit._engines.descent.losses import Loss, softmax
from briskit._engines.descent.newton import End
from briskit._engines.descent.objective import Objective
from briskit._engines.descent.plateau import DivergenceError
from briskit._engines.descent.sums import Sums
from briskit._engines.descent.table import Table
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NONE, RANDOM_STATE, number, one_of, whole
from briskit._table import Matrix, Schema, class_weights_by_row, row_weights
from briskit._table.quantities import learn_in_place
from briskit._table_estimator import is_array, require
from briskit.linear_model._base import LinearClassifier, LinearModel, LinearRegressor, log_probabilities
from briskit.linear_model._descent import (
    CLASS_WEIGHT,
    diverged,
    naming_faults,
    refuse_one_class,
    seed_of,
    signs_of,
    threads_for,
)


class _GradientDescent(LinearModel):
    _choices: ClassVar = {
        "method": (one_of(*METHODS),),
        "alpha": (number("[0, inf)"),),
        "fit_intercept": (BOOLEAN,),
        "learning_rate": (number("(0, inf)"), one_of("auto")),
        "batch_size": (whole(1),),
        "max_iter": (whole(1),),
        "tol": (number("[0, inf)"), NONE),
        "n_iter_no_change": (whole(1),),
        "random_state": RANDOM_STATE,
    }

    method: str
    alpha: float
    fit_intercept: bool
    learning_rate: Any
    batch_size: int
    max_iter: int
    tol: float | None
    n_iter_no_change: int
    random_state: Any

    @property
    def n_iter_(self) -> int:
        return len(self.loss_curve_)

    def _descend(
        self, schema: Schema, matrix: Matrix, y: np.ndarray, weights: np.ndarray | None, loss: Loss, n_channels: int = 1
    ) -> None:
        table = Table(matrix, weights, threads_for(matrix))
        table.lay_out(for_shuffling=self.method != "full")
        sums = Sums(table, loss, y, n_channels, self.fit_intercept)
        rate = None if self.learning_rate == "auto" else float(self.learning_rate)
        patience = self.max_iter + 1 if self.tol is None else self.n_iter_no_change
        plan = Plan(
            self.method, rate, self.batch_size, self.max_iter, self.tol or 0.0, patience, seed_of(self.random_state)
        )
        try:
            with naming_faults(table, schema, self._name):
                found, curve, end = descend_in_batches(Objective(sums, 0.0, self.alpha), y, plan)
        except DivergenceError as error:
            raise InputError(diverged(self, error.args[0], "lower learning_rate or leave it at 'auto'")) from None
        self.coef_, self.intercept_ = table.unpack(found, n_channels)
        self.loss_curve_, self._means = np.array(curve), sums.column_means()
        self._adopt_schema(schema)
        if end is End.STALLED:
            message = "stopped well short of its optimum. Put a StandardScaler before it, or change learning_rate."
            warnings.warn(f"{self._name} {message}", ConvergenceWarning, stacklevel=3)
        elif end is End.OUT_OF_STEPS and self.tol is not None:
            message = f"was still gaining after max_iter={self.max_iter} epochs. Raise it, or scale the columns."
            warnings.warn(f"{self._name} {message}", ConvergenceWarning, stacklevel=3)

    def _revive(self) -> None:
        super()._revive()
        require(is_array(self.loss_curve_, (None,)))


class GradientDescentRegressor(LinearRegressor, _GradientDescent):
    """A line fitted by one of four kinds of gradient descent, with the objective after each epoch.

    It minimises half the mean squared error plus `alpha w^2 / 2` for each coefficient. The columns should have similar
    scales. For the answer alone, `Ridge` is faster.

    Parameters
    ----------
    method : {"sag", "full", "stochastic", "minibatch"}, default="sag"
        What a step follows: the gradient of all rows ("full"), of one ("stochastic"), or of `batch_size` of them
        ("minibatch"); or the mean of every row's latest gradient, of which one is renewed ("sag").
    alpha : float, default=0.0001
    fit_intercept : bool, default=True
    learning_rate : float or "auto", default="auto"
        A number is the constant factor from gradient to step. "auto" starts at the largest that is safe for the
        method, and halves it after an epoch of noisy steps that raises the objective.
    batch_size : int, default=32
    max_iter : int, default=1000
        Of epochs. An epoch looks at as many rows as the table has.
    tol : float or None, default=1e-4
        The fit ends after `n_iter_no_change` epochs in a row that change the objective by less than this share.
    n_iter_no_change : int, default=5
    random_state : int or RandomState, optional

    Attributes
    ----------
    coef_ : ndarray of shape (columns,)
    intercept_ : float
    loss_curve_ : ndarray of shape (n_iter_,)
        The objective on all rows after each epoch, whatever the method.
    n_iter_ : int
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = GradientDescentRegressor("full").fit(X, X @ [2, -1])
    >>> model.coef_.round(2), bool(model.loss_curve_[-1] < model.loss_curve_[0])
    (array([ 2., -1.]), True)
    """

    _saved = (*LinearRegressor._saved, "loss_curve_")

    def __init__(
        self,
        method: str = "sag",
        *,
        alpha: float = 0.0001,
        fit_intercept: bool = True,
        learning_rate: float | str = "auto",
        batch_size: int = 32,
        max_iter: int = 1000,
        tol: float | None = 1e-4,
        n_iter_no_change: int = 5,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Descend from coefficients of zero."""
        self._start_fit()
        schema, matrix = learn_in_place(X, self._name)
        targets = self._read_target(y, matrix.shape[0])
        self._descend(schema, matrix, targets, row_weights(sample_weight, len(targets)), Loss.named("squared_error"))
        self.coef_, self.intercept_ = self.coef_[0], float(self.intercept_[0])
        return self


class GradientDescentClassifier(LinearClassifier, _GradientDescent):
    """Logistic regression fitted by one of four kinds of gradient descent, with the objective after each epoch.

    It minimises the mean log loss plus `alpha w^2 / 2` for each coefficient. Three or more classes share one softmax.
    The columns should have similar scales. For the answer alone, `LogisticRegression` is faster.

    Parameters
    ----------
    method, alpha, fit_intercept, learning_rate, batch_size, max_iter, tol, n_iter_no_change, random_state
        As in `GradientDescentRegressor`.
    class_weight : dict or "balanced", optional

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    coef_ : ndarray of shape (1, columns) or (classes, columns)
    intercept_ : ndarray of shape (1,) or (classes,)
    loss_curve_ : ndarray of shape (n_iter_,)
        The objective on all rows after each epoch, whatever the method.
    n_iter_ : int
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> model = GradientDescentClassifier("minibatch", random_state=0).fit(X, X[:, 0] > X[:, 1] * X[:, 2])
    >>> model.predict([[2, 0, 0], [-2, 0, 0]]).tolist()
    [True, False]
    """

    _choices: ClassVar = _GradientDescent._choices | {"class_weight": CLASS_WEIGHT}
    _saved = (*LinearClassifier._saved, "loss_curve_")
    _unit = "log-odds"

    def __init__(
        self,
        method: str = "sag",
        *,
        alpha: float = 0.0001,
        fit_intercept: bool = True,
        learning_rate: float | str = "auto",
        batch_size: int = 32,
        max_iter: int = 1000,
        tol: float | None = 1e-4,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Descend from coefficients of zero."""
        self._start_fit()
        schema, matrix = learn_in_place(X, self._name)
        classes, codes = self._read_classes(y, matrix.shape[0])
        refuse_one_class(classes, self._name)
        weights = class_weights_by_row(
            self.class_weight, [classes], codes[:, None], row_weights(sample_weight, len(codes))
        )
        if len(classes) == 2:
            self._descend(schema, matrix, signs_of(codes, 1), weights, Loss.named("log_loss"))
        else:
            self._descend(schema, matrix, codes.astype(np.float64), weights, Loss(softmax), len(classes))
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each class, in the order of `classes_`."""
        return probabilities(self._scores(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, which stays finite where that rounds to zero."""
        return log_probabilities(self._scores(X))
