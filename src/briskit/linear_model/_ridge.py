"""Ridge regression."""

from typing import Any, ClassVar, Self

import numpy as np

from briskit._engines.moments.by_iteration import ByIteration
from briskit._engines.moments.least_squares import Route, one_ridge, route_for
from briskit._engines.moments.problem import same_bits_for
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NONE, RANDOM_STATE, Choice, number, one_of, whole
from briskit._table.quantities import faults_named
from briskit.linear_model._least_squares import LeastSquares
from briskit.linear_model._shared import RIDGES
from briskit.linear_model._trials import least_squares_trials


def _are_penalties(value: Any) -> bool:
    try:
        alphas = np.asarray(value)
    except ValueError:
        return False
    return alphas.dtype.kind in "iuf" and alphas.size > 0 and 0 <= alphas.min() <= alphas.max() < np.inf


PENALTIES = (number("[0, inf)"), Choice("a list of such floats", _are_penalties))


class Ridge(LeastSquares):
    """Least squares plus `alpha` times the sum of squared coefficients (Hoerl and Kennard, 1970).

    A dense or narrow table is solved exactly, through its shorter side, and a large sparse one by conjugate gradients.

    Parameters
    ----------
    alpha : float or array-like of shape (outputs,), default=1.0
    fit_intercept : bool, default=True
        The intercept is not penalised.
    copy_X : bool, default=True
        No effect: `X` is never changed.
    max_iter : int, default=None
        The most steps of an iterative fit. None means ten for each column.
    tol : float, default=1e-4
        An iterative fit stops at this share of the first gradient.
    solver : {"auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"}, default="auto"
        No effect: the route follows from the table.
    positive : bool, default=False
        Allow no coefficient below zero.
    random_state : int or RandomState, default=None
        No effect: nothing is random.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,) or (outputs, columns)
    intercept_ : float or ndarray of shape (outputs,)
    n_iter_ : ndarray of shape (outputs,)
        1 for a direct fit.
    solver_ : {"cholesky", "sparse_cg", "lbfgs"}
        The nearest name for the route that was taken.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> Ridge(alpha=5).fit([[1], [2], [3], [4]], [2, 4, 6, 8]).coef_.round(6)
    array([1.])
    """

    _sharing = RIDGES

    _column_sharing = least_squares_trials
    _choices: ClassVar = {
        "alpha": PENALTIES,
        "fit_intercept": (BOOLEAN,),
        "copy_X": (BOOLEAN,),
        "max_iter": (NONE, whole(1)),
        "tol": (number("[0, inf)"),),
        "solver": (one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),),
        "positive": (BOOLEAN,),
        "random_state": RANDOM_STATE[::-1],
    }
    _saved = (*LeastSquares._saved, "n_iter_", "solver_")

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the line with the least weighted sum of squared errors and penalty.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,) or (rows, outputs)
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        self
        """
        schema, problem, is_2d = self._read_problem(X, y, sample_weight)
        alphas, n_outputs = np.asarray(self.alpha, np.float64).ravel(), problem.targets.shape[1]
        if len(alphas) not in (1, n_outputs):
            raise InputError(
                f"Number of targets and number of penalties do not correspond: y has {n_outputs} and alpha has "
                f"{len(alphas)}. Give one alpha, or one for each target."
            )
        with same_bits_for(problem.matrix, n_outputs), faults_named(problem.matrix, schema, self._name):
            route = route_for(problem, 0 not in alphas.tolist(), self.positive, self.tol, self.max_iter)
            self._take(route, one_ridge(route, alphas, self.positive), is_2d)
        self._adopt_schema(schema)
        return self

    def _take(self, route: Route, slopes: np.ndarray, is_2d: bool) -> None:
        self._take_line(route, slopes, len(slopes) == 1, is_2d)
        if isinstance(route, ByIteration):
            self.n_iter_, self.solver_ = route.n_steps.copy(), "lbfgs" if self.positive else "sparse_cg"
        else:
            self.n_iter_, self.solver_ = np.array([1] * len(slopes), np.int32), "cholesky"
