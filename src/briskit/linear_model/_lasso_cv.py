"""The lasso and the elastic net, with the penalty chosen by cross-validation."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from briskit._engines.columns.numbers import Numbers
from briskit._engines.lasso.folds import CrossValidation
from briskit._engines.lasso.problem import Rule
from briskit._parameters import BOOLEAN, CV, N_JOBS, VERBOSE, Choice, number
from briskit._runtime import capped
from briskit._table import row_weights
from briskit._table.quantities import faults_named
from briskit.linear_model._folds import CrossValidated
from briskit.linear_model._lasso import SparseRegressor
from briskit.linear_model._lasso_base import (
    GRID_CHOICES,
    SOLVER_CHOICES,
    STEPS_OF_PATH,
    alpha_grid,
    numbers_in,
    read_table,
    warn_if_short,
)
from briskit.linear_model._lasso_paths import enet_path, lasso_path


class PathSearch(CrossValidated, SparseRegressor):
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **SOLVER_CHOICES,
        **GRID_CHOICES,
        "fit_intercept": (BOOLEAN,),
        "cv": CV,
        "verbose": VERBOSE,
        "n_jobs": N_JOBS,
    }
    _saved: ClassVar[tuple[str, ...]] = (*SparseRegressor._saved, "alpha_", "alphas_", "mse_path_")

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty, and fit all rows with it. With metadata routing, `params` reach the splitter."""
        self._start_fit()
        schema, table = read_table(X, self._name)
        target, weights = self._read_target(y, table.shape[0]), row_weights(sample_weight, table.shape[0])
        for_splitter = self._for_splitter(sample_weight, params)
        folds = list(self._folds(X if isinstance(table, Numbers) else table, target, weights, **for_splitter))
        l1_ratios = np.atleast_1d(getattr(self, "l1_ratio", 1)).astype(np.float64).tolist()
        with capped(self.n_jobs), faults_named(table, schema, self._name):
            search = CrossValidation(table, target, weights, folds, centred=self.fit_intercept, positive=self.positive)
            least_empty_l1 = search.problem().least_empty_l1()
            grids = np.array([alpha_grid(self.alphas, self.eps, l1_ratio, least_empty_l1) for l1_ratio in l1_ratios])
            errors, outcomes = search.errors(grids, l1_ratios, Rule(self.tol, self.tol * STEPS_OF_PATH, self.max_iter))
            best = np.unravel_index(errors.mean(axis=2).argmin(), grids.shape)
            outcomes += self._solve(search, float(grids[best]), l1_ratios[best[0]], [None])
        self.alpha_, self.mse_path_ = grids[best], errors.squeeze()
        self.alphas_ = grids if len(grids) > 1 and not np.ndim(self.alphas) else grids[0]
        if "l1_ratio_" in self._saved:
            self.l1_ratio_ = np.float64(l1_ratios[best[0]])
        self._adopt_schema(schema)
        warn_if_short(outcomes, self._name, self.max_iter)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """`fit` passes on what the splitter asks for, such as `groups`."""
        to_split = MethodMapping().add(caller="fit", callee="split")
        return (
            MetadataRouter(owner=self).add_self_request(self).add(splitter=check_cv(self.cv), method_mapping=to_split)
        )

    def _for_splitter(self, sample_weight: Any, params: dict[str, Any]) -> dict[str, Any]:
        if get_config()["enable_metadata_routing"]:
            return process_routing(self, "fit", sample_weight=sample_weight, **params).splitter.split
        self._refuse_unrouted(params)
        return {}


class LassoCV(PathSearch):
    """`Lasso` with the `alpha` that has the least mean squared error on held-out folds.

    Parameters
    ----------
    eps : float, default=1e-3
        The last alpha of the grid as a share of its first, which is the least that leaves every coefficient at zero.
    alphas : int or array-like, default=100
        The length of the grid, or the penalties to try.
    cv : int, splitter or iterable, default=None
        By default, five folds of consecutive rows.
    n_jobs : int, default=None
        The most threads to use. By default, every core.
    fit_intercept, max_iter, tol, positive
        As in `ElasticNet`.
    precompute, copy_X, verbose, random_state, selection
        No effect.

    Attributes
    ----------
    alpha_ : float
    alphas_ : ndarray of shape (n_alphas,)
    mse_path_ : ndarray of shape (n_alphas, n_folds)
    coef_, intercept_, dual_gap_, n_iter_
        Of the fit on all rows.

    Examples
    --------
    >>> from briskit.datasets import load_diabetes
    >>> model = LassoCV().fit(*load_diabetes(return_X_y=True))
    >>> round(float(model.alpha_), 4), int((model.coef_ != 0).sum())
    (0.0038, 9)
    """

    path = staticmethod(lasso_path)


class ElasticNetCV(PathSearch):
    """`ElasticNet` with the `alpha` and `l1_ratio` that have the least mean squared error on held-out folds.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
        Each gets a grid of its own. The other parameters are those of `LassoCV`.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
    mse_path_ : ndarray of shape (n_alphas, n_folds) or (n_l1_ratios, n_alphas, n_folds)
    coef_, intercept_, dual_gap_, n_iter_
        Of the fit on all rows.

    Examples
    --------
    >>> from briskit.datasets import load_diabetes
    >>> float(ElasticNetCV(l1_ratio=[0.1, 0.5, 1]).fit(*load_diabetes(return_X_y=True)).l1_ratio_)
    1.0
    """

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **PathSearch._choices,
        "l1_ratio": (number("[0, 1]"), numbers_in("[0, 1]")),
    }
    _saved = (*PathSearch._saved, "l1_ratio_")
    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        super().__init__(
            eps=eps,
            alphas=alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            copy_X=copy_X,
            cv=cv,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
