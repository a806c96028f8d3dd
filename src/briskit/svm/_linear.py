"""Support vector machines without a kernel."""

from typing import Any, ClassVar, Self

import numpy as np

from briskit._engines.descent.losses import RIGID, Loss, widest_margin
from briskit._engines.descent.machines import Machine, Problem, solve_machines
from briskit._engines.descent.newton import End
from briskit._engines.descent.table import Table
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, RANDOM_STATE, VERBOSE, number, one_of, whole
from briskit._table import Schema, class_weights_by_row, row_weights
from briskit._table.quantities import learn_in_place
from briskit.linear_model._base import LinearClassifier, LinearModel, LinearRegressor, SparseCoefficients
from briskit.linear_model._descent import (
    CLASS_WEIGHT,
    against_the_rest,
    naming_faults,
    refuse_one_class,
    signs_of,
    threads_for,
    warn_of,
)

_CHOICES = {
    "dual": (BOOLEAN, one_of("auto")),
    "tol": (number("(0, inf)"),),
    "C": (number("(0, inf)"),),
    "fit_intercept": (BOOLEAN,),
    "intercept_scaling": (number("(0, inf)"),),
    "verbose": VERBOSE,
    "random_state": RANDOM_STATE,
    "max_iter": (whole(0),),
}


class _LinearMachine(LinearModel):
    C: float
    tol: float
    fit_intercept: bool
    intercept_scaling: float
    verbose: int
    max_iter: int

    def _solve(
        self,
        table: Table,
        schema: Schema,
        problems: list[Problem],
        loss: Loss,
        n_channels: int = 1,
        is_l1: bool = False,
    ) -> End:
        """Gives `coef_` a row for each channel of each problem."""
        scale = float(self.intercept_scaling) * self.fit_intercept
        machine = Machine(loss, n_channels, float(self.C), is_l1, scale, self.tol, self.max_iter)
        with naming_faults(table, schema, self._name):
            table.lay_out()
            solutions, self._means = solve_machines(table, machine, problems)
        parts = [table.unpack(each.weights, n_channels) for each in solutions]
        self.coef_, intercepts = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        self.intercept_ = intercepts if self.fit_intercept else 0.0
        self.n_iter_ = max(each.n_steps for each in solutions)
        if self.verbose:
            print(f"{self._name} took {self.n_iter_} steps")
        return next((each.end for each in solutions if each.end is not End.CONVERGED), End.CONVERGED)


class LinearSVC(LinearClassifier, SparseCoefficients, _LinearMachine):
    """The plane with the widest margin between the classes.

    It minimises `C` times the sum of the rows' losses, plus `w^2 / 2` or `|w|` for each coefficient. As in liblinear,
    the intercept is penalised too. Unless they outnumber the rows, the columns need no scaling for it to converge.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" sets coefficients to exactly zero. It needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    dual, random_state
        Hints, without effect.
    tol : float, default=1e-4
        The objective ends within about a tenth of this share of its least value.
    C : float, default=1.0
        The smaller, the stronger the penalty.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        Each class against the rest, or one hinge on the gap to the best other class. The latter ignores `penalty`
        and `loss`.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        The intercept is penalised like the coefficient of a column that holds this value.
    class_weight : dict or "balanced", optional
        Against the rest, a class's weight applies only where it is the one.
    verbose : int, default=0
    max_iter : int, default=1000
        Of Newton steps or, on a wide table, of rounds of coordinate descent.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    coef_ : ndarray of shape (1, columns) or (classes, columns)
    intercept_ : ndarray of shape (1,) or (classes,), or 0.0
    n_iter_ : int
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> LinearSVC().fit([[0, 0], [1, 0], [3, 2], [4, 3]], ["no", "no", "yes", "yes"]).predict([[0, 1], [4, 2]]).tolist()
    ['no', 'yes']
    """

    _choices: ClassVar = _CHOICES | {
        "penalty": (one_of("l1", "l2"),),
        "loss": (one_of("hinge", "squared_hinge"),),
        "multi_class": (one_of("ovr", "crammer_singer"),),
        "class_weight": CLASS_WEIGHT,
    }
    _saved = (*LinearClassifier._saved, "n_iter_")

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        self
        """
        self._start_fit()
        if (self.penalty, self.loss, self.multi_class) == ("l1", "hinge", "ovr"):
            raise InputError("The combination of penalty='l1' and loss='hinge' is not supported. Use 'squared_hinge'.")
        schema, matrix = learn_in_place(X, self._name)
        classes, codes = self._read_classes(y, matrix.shape[0])
        refuse_one_class(classes, self._name)
        given = row_weights(sample_weight, len(codes))
        weights = class_weights_by_row(self.class_weight, [classes], codes[:, None], given)
        is_joint = self.multi_class == "crammer_singer"
        table = Table(matrix, weights if is_joint or len(classes) == 2 else given, threads_for(matrix))
        if is_joint:
            problem = Problem(codes.astype(np.float64), weights)
            end = self._solve(table, schema, [problem], Loss(widest_margin, RIGID), len(classes))
        else:
            problems = [
                Problem(signs_of(codes, each), against_the_rest(codes == each, weights, table.weights))
                for each in range(len(classes) == 2, len(classes))
            ]
            end = self._solve(table, schema, problems, Loss.named(self.loss), is_l1=self.penalty == "l1")
        if len(self.coef_) == 2:
            self.coef_ = self.coef_[1:] - self.coef_[0]
            self.intercept_ = np.diff(self.intercept_) if self.fit_intercept else 0.0
        self.classes_ = classes
        self._adopt_schema(schema)
        warn_of(end, self)
        return self


class LinearSVR(LinearRegressor, _LinearMachine):
    """A line that ignores errors of up to `epsilon`.

    It minimises `C` times the sum of the rows' losses, plus `w^2 / 2` for each coefficient. As in liblinear, the
    intercept is penalised too. Unless they outnumber the rows, the columns need no scaling for it to converge.

    Parameters
    ----------
    epsilon : float, default=0.0
        In the target's units.
    tol : float, default=1e-4
        The objective ends within about a tenth of this share of its least value.
    C : float, default=1.0
        The smaller, the stronger the penalty.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        What exceeds `epsilon` of a row's error, or its square.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1.0
        The intercept is penalised like the coefficient of a column that holds this value.
    dual, random_state
        Hints, without effect.
    verbose : int, default=0
    max_iter : int, default=1000
        Of Newton steps or, on a wide table, of rounds of coordinate descent.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,)
    intercept_ : ndarray of shape (1,), or 0.0
    n_iter_ : int
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> LinearSVR(C=10).fit([[0], [1], [2], [3], [4]], [1, 3, 50, 7, 9]).coef_.round(2)
    array([2.])
    """

    _choices: ClassVar = _CHOICES | {
        "epsilon": (number("[0, inf)"),),
        "loss": (one_of("epsilon_insensitive", "squared_epsilon_insensitive"),),
    }
    _saved = (*LinearRegressor._saved, "n_iter_")

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        self
        """
        self._start_fit()
        schema, matrix = learn_in_place(X, self._name)
        targets = self._read_target(y, matrix.shape[0])
        table = Table(matrix, row_weights(sample_weight, len(targets)), threads_for(matrix))
        end = self._solve(table, schema, [Problem(targets, table.weights)], Loss.named(self.loss, self.epsilon))
        self.coef_ = self.coef_[0]
        self._adopt_schema(schema)
        warn_of(end, self)
        return self
