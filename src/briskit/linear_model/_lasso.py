"""The lasso and the elastic net, for a given penalty."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.metadata_routing import UNUSED

from briskit._engines.lasso.problem import Outcome, Rule
from briskit._engines.lasso.routes import Regression
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, Choice, number
from briskit._table import Schema, row_weights
from briskit._table.quantities import faults_named
from briskit._table_estimator import sparse_result
from briskit.linear_model._base import LinearRegressor
from briskit.linear_model._lasso_base import SOLVER_CHOICES, STEPS_OF_FIT, read_table, warn_if_short
from briskit.linear_model._lasso_paths import enet_path
from briskit.linear_model._shared import LASSOS, NETS


class SparseRegressor(LinearRegressor):
    """What is left to do once the penalty is known."""

    _saved: ClassVar[tuple[str, ...]] = (*LinearRegressor._saved, "dual_gap_", "n_iter_")

    dual_gap_: Any
    n_iter_: Any
    tol: float
    max_iter: int

    def _solve(self, regression: Regression, alpha: float, l1_ratio: float, starts: Sequence[Any]) -> list[Outcome]:
        """For each target, from its coefficients in `starts` or from None."""
        rule = Rule(self.tol, self.tol * STEPS_OF_FIT, self.max_iter)
        solutions, outcomes = [], []
        for output, start in enumerate(starts):
            problem, outcome = regression.fit(output, alpha * l1_ratio, alpha * (1 - l1_ratio), rule, start)
            solutions.append((problem.coef, problem.intercept))
            outcomes.append(outcome)
        self._take(solutions, outcomes, problem.means)
        return outcomes

    def _take(
        self, solutions: Sequence[tuple[np.ndarray, float]], outcomes: Sequence[Outcome], means: np.ndarray
    ) -> None:
        """Copies of each target's coefficients and intercept."""
        learned = (
            np.array([coef for coef, _ in solutions]),
            np.array([intercept for _, intercept in solutions]),
            np.array([each.gap for each in outcomes]),
            [each.n_sweeps for each in outcomes],
        )
        self.coef_, self.intercept_, self.dual_gap_, self.n_iter_ = (
            learned if len(outcomes) > 1 else [each[0] for each in learned]
        )
        self._means = means.copy()


class ElasticNet(MultiOutputMixin, SparseRegressor):
    """Least squares with a blend of the lasso's penalty, which sets coefficients to zero, and ridge's.

    It minimises `mean((y - X w - b)^2) / 2 + alpha l1_ratio |w|_1 + alpha (1 - l1_ratio) |w|_2^2 / 2`, for each
    target on its own. The penalty depends on the columns' units, so scale them first.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty.
    l1_ratio : float, default=0.5
        1 gives the lasso, and 0 ridge regression.
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most sweeps over the columns that are in play.
    tol : float, default=1e-4
        The fit ends when the duality gap is below `tol` times the variance of y, and no step of a sweep is above
        `tol / 100` times the largest coefficient.
    warm_start : bool, default=False
        Start from the last fit's coefficients.
    positive : bool, default=False
        Allow no negative coefficient.
    precompute, copy_X, random_state, selection
        No effect: the solver picks its own route, and never changes X.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
    intercept_, dual_gap_ : float or ndarray of shape (n_targets,)
        The objective is at most `dual_gap_` above its least value.
    n_iter_ : int or list of int

    References
    ----------
    Zou and Hastie (2005), Regularization and variable selection via the elastic net.

    Examples
    --------
    >>> model = ElasticNet(alpha=0.5).fit([[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7])
    >>> model.coef_.round(2).tolist()
    [1.5, 0.0]
    """

    _sharing = NETS

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"check_input": UNUSED}
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **SOLVER_CHOICES,
        "alpha": (number("[0, inf)"),),
        "l1_ratio": (number("[0, 1]"),),
        "fit_intercept": (BOOLEAN,),
        "warm_start": (BOOLEAN,),
    }
    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Find the coefficients. `check_input` has no effect, as the checks cost next to nothing."""
        earlier = vars(self).get("coef_")
        self._start_fit()
        schema, table = read_table(X, self._name)
        targets, is_table = self._read_targets(y, table.shape[0])
        weights = row_weights(sample_weight, len(targets))
        starts = self._starts(earlier if self.warm_start else None, (targets.shape[1], schema.n_columns))
        with faults_named(table, schema, self._name):
            regression = Regression(
                table, targets, weights, centred=self.fit_intercept, positive=self.positive, is_path=False
            )
            outcomes = self._solve(regression, float(self.alpha), float(self.l1_ratio), starts)
        self._finish(schema, is_table)
        warn_if_short(outcomes, self._name, self.max_iter)
        return self

    def _finish(self, schema: Schema, is_table: bool) -> None:
        if not self.fit_intercept:
            self.intercept_ = 0.0
        elif is_table:
            self.intercept_ = np.atleast_1d(self.intercept_)
        self._adopt_schema(schema)

    @property
    def sparse_coef_(self) -> Any:
        return sparse_result("csr", np.atleast_2d(self.coef_))

    def _starts(self, earlier: Any, shape: tuple[int, int]) -> Sequence[Any]:
        if earlier is None:
            return [None] * shape[0]
        starts = np.atleast_2d(np.asarray(earlier, np.float64))
        if starts.shape != shape or not np.isfinite(starts).all():
            raise InputError(
                f"warm_start needs finite coefficients for {shape[0]} target(s) and {shape[1]} columns, but coef_ has "
                f"the shape {np.shape(earlier)}. Fit once without warm_start."
            )
        return list(starts)


class Lasso(ElasticNet):
    """Least squares with a penalty that sets the coefficients of weak columns to zero.

    It minimises `mean((y - X w - b)^2) / 2 + alpha |w|_1`. This is `ElasticNet` with `l1_ratio=1`, and has its other
    parameters and its attributes.

    References
    ----------
    Tibshirani (1996), Regression shrinkage and selection via the lasso.

    Examples
    --------
    >>> model = Lasso(alpha=0.5).fit([[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7])
    >>> model.coef_.round(2).tolist()
    [1.6, 0.0]
    """

    _sharing = LASSOS

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
