"""Ordinary least squares, and what it shares with ridge regression."""

import warnings
from math import log, pi
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg, sparse, special
from sklearn import linear_model
from sklearn.base import MultiOutputMixin
from sklearn.exceptions import ConvergenceWarning

from briskit._engines.moments.by_columns import ByColumns
from briskit._engines.moments.by_iteration import ByIteration
from briskit._engines.moments.least_squares import MOST_CROSSED, Route, coefficients, intercepts, route_for
from briskit._engines.moments.problem import Problem, same_bits_for
from briskit._parameters import BOOLEAN, N_JOBS, number
from briskit._runtime import capped
from briskit._table import Schema, row_weights
from briskit._table.quantities import faults_named, learn_in_place
from briskit.linear_model._base import LinearRegressor
from briskit.linear_model._summary import Summarised, evidence
from briskit.linear_model._trials import least_squares_trials

_DEFAULT_TOL = 1e-6


class LeastSquares(MultiOutputMixin, LinearRegressor):
    fit_intercept: bool

    def _read_problem(self, X: Any, y: Any, sample_weight: Any) -> tuple[Schema, Problem, bool]:
        """Also whether `y` had two dimensions. The table is left for the engine to check."""
        self._start_fit()
        schema, matrix = learn_in_place(X, self._name)
        targets, is_2d = self._read_targets(y, matrix.shape[0])
        weights = row_weights(sample_weight, len(targets))
        return schema, Problem(matrix, targets, weights, bool(self.fit_intercept)), is_2d

    def _take_line(self, route: Route, slopes: np.ndarray, is_flat: bool, is_2d: bool) -> None:
        """`is_flat` is about `coef_`. `intercept_` follows `y`, as in scikit-learn."""
        offsets = intercepts(route, slopes)
        self.coef_, self._means = slopes[0] if is_flat else slopes, route.means.copy()
        self.intercept_ = (offsets if is_2d else offsets[0]) if route.problem.has_intercept else 0.0
        self._warn_if_short(route)

    def _warn_if_short(self, route: Route) -> None:
        if isinstance(route, ByIteration) and not route.has_converged:
            cure = "Raise max_iter, tol or alpha" if hasattr(self, "max_iter") else "Use Ridge with a larger alpha"
            message = f"{self._name} stopped after {route.n_steps.max()} steps, short of its tolerance. {cure}."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)


class LinearRegression(Summarised, LeastSquares):
    """Ordinary least squares.

    It solves the normal equations where that is safe, and otherwise orthogonalises the columns. Rank is judged on
    scaled columns at the precision of the data. Where several fits are best, it gives the shortest coefficients.

    Parameters
    ----------
    fit_intercept : bool, default=True
    copy_X : bool, default=True
        No effect: `X` is never changed.
    tol : float, default=1e-6
        For a sparse table too large to solve directly, the share of the first gradient at which to stop. For a dense
        one it counts only above its default, and then drops the singular values below that share of the largest.
    n_jobs : int, default=None
        The most threads to use. None means every core.
    positive : bool, default=False
        Allow no coefficient below zero.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,) or (outputs, columns)
    intercept_ : float or ndarray of shape (outputs,)
    rank_ : int
    singular_ : ndarray
        The rank and singular values of the centred table. Both are None if it is sparse.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> model = LinearRegression().fit([[1], [2], [3], [4]], [3.1, 4.9, 7.2, 8.8])
    >>> model.predict([[5]]).round(2)
    array([10.85])
    >>> model.summary().standard_errors.round(3)
    array([0.248, 0.091])
    """

    _column_sharing = least_squares_trials
    _choices: ClassVar = {
        "fit_intercept": (BOOLEAN,),
        "copy_X": (BOOLEAN,),
        "tol": (number("[0, inf)"),),
        "n_jobs": N_JOBS,
        "positive": (BOOLEAN,),
    }
    _saved = (*LeastSquares._saved, "rank_", "singular_", "_evidence")
    rank_: int | None
    singular_: np.ndarray | None

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = _DEFAULT_TOL,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the line with the least weighted sum of squared errors.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,) or (rows, outputs)
        sample_weight : array-like of shape (rows,), optional
            In `summary`, a row's weight is the inverse of its error's variance.

        Returns
        -------
        self
        """
        schema, problem, is_2d = self._read_problem(X, y, sample_weight)
        with (
            capped(self.n_jobs),
            same_bits_for(problem.matrix, problem.targets.shape[1]),
            faults_named(problem.matrix, schema, self._name),
        ):
            route = route_for(problem, False, self.positive, self.tol, None)
            slopes = coefficients(route, np.zeros(1), self.positive)
            self.rank_, self.singular_ = None, None
            if not (isinstance(route, ByIteration) or sparse.issparse(problem.matrix)):
                self.rank_, values = route.singular_values()
                self.singular_ = np.zeros(min(problem.matrix.shape))  # rows without weight add zeros
                self.singular_[: len(values)] = values
            is_cut = False
            if self.tol > _DEFAULT_TOL and self.rank_ and not (self.positive or isinstance(route, ByIteration)):
                cut, _, rank, _ = linalg.lstsq(*route.reduced(0), cond=self.tol)
                if is_cut := rank < self.rank_:
                    slopes, self.rank_ = np.ascontiguousarray(cut.T), int(rank)
            self._take_line(route, slopes, not is_2d, is_2d)
            if self.positive or is_cut:
                self._evidence = "Standard errors do not hold with positive=True, or where tol has cut the rank."
            elif isinstance(route, ByColumns) and problem.n_rows > len(route.factor.root) + problem.has_intercept:
                self._evidence = self._evidence_of(X, route, slopes, is_2d)
            else:
                self._evidence = f"It needs more rows than terms, and at most {MOST_CROSSED} columns if X is sparse."
        self._adopt_schema(schema)
        return self

    def _evidence_of(self, X: Any, route: ByColumns, slopes: np.ndarray, is_2d: bool) -> dict[str, Any]:
        (_, _, weights, has_intercept), n_rows, factor = route.problem, route.problem.n_rows, route.factor
        dof, first = n_rows - len(factor.root) - has_intercept, 1 - has_intercept
        values, variances = np.empty((len(slopes), 1 + len(route.means))), np.empty(1 + len(route.means))
        values[:, 0], values[:, 1:] = self.intercept_, slopes
        at_mean = route.means @ factor.inverse
        variances[0], variances[1:] = (
            1 / route.sums.weight + at_mean @ at_mean,
            np.vecdot(factor.inverse, factor.inverse),
        )
        if factor.is_determined is not None:
            variances[~factor.is_determined] = np.nan
        unexplained = route.unexplained()
        errors = np.sqrt(unexplained[:, None] / dof * variances)
        outputs = slice(None) if is_2d else 0
        figures = {
            "n_rows": n_rows,
            "has_intercept": has_intercept,
            "unexplained": unexplained[outputs],
            "total": route.all_products.diagonal()[len(route.means) :].copy()[outputs],
            "log_weights": 0.0 if weights is None else float(np.log(weights[weights > 0]).sum()),
        }
        names = range(len(slopes)) if is_2d else None
        return evidence(X, values[outputs, first:], errors[outputs, first:], figures, dof=dof, outputs=names)

    def _figures(self, kept: dict[str, Any]) -> dict[str, Any]:
        sums, dof = kept["figures"], kept["dof"]
        n_rows, unexplained, total = sums["n_rows"], sums["unexplained"], sums["total"]
        n_terms = n_rows - dof
        rank = n_terms - sums["has_intercept"]
        with np.errstate(all="ignore"):
            f_statistic = (total - unexplained) / rank / (unexplained / dof)
            likelihood = (sums["log_weights"] - n_rows * (np.log(unexplained / n_rows) + log(2 * pi) + 1)) / 2
            return {
                "n_rows": n_rows,
                "r_squared": 1 - unexplained / total,
                "adjusted_r_squared": 1 - unexplained / total * (dof + rank) / dof,
                "residual_standard_error": np.sqrt(unexplained / dof),
                "f_statistic": f_statistic,
                "f_p_value": special.fdtrc(rank, dof, f_statistic),
                "log_likelihood": likelihood,
                "aic": 2 * n_terms - 2 * likelihood,
                "bic": log(n_rows) * n_terms - 2 * likelihood,
            }


linear_model.LinearRegression.register(LinearRegression)  # RANSACRegressor asks, to choose its `min_samples`
