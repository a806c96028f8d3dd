"""The coefficients of the lasso and the elastic net along a falling penalty."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn import linear_model

from briskit._engines.lasso.problem import Rule
from briskit._engines.lasso.routes import Regression
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, VERBOSE, Choice, check_choices, number
from briskit._table import numeric_targets, row_weights
from briskit._table.quantities import faults_named
from briskit._table.tables import is_sparse
from briskit._table.targets import is_two_dimensional, refuse_other_length
from briskit.linear_model._lasso_base import (
    GRID_CHOICES,
    SOLVER_CHOICES,
    STEPS_OF_PATH,
    alpha_grid,
    read_table,
    warn_if_short,
)

_FURTHER: dict[str, Any] = {
    "tol": 1e-4,
    "max_iter": 1000,
    "sample_weight": None,
    "random_state": None,
    "selection": "cyclic",
    "do_screening": True,
}
_CHOICES: Mapping[str, Sequence[Choice]] = {
    **SOLVER_CHOICES,
    **GRID_CHOICES,
    "l1_ratio": (number("[0, 1]"),),
    "verbose": VERBOSE,
    "return_n_iter": (BOOLEAN,),
}


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int = 100,
    alphas: Any = None,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    **params: Any,
) -> tuple[Any, ...]:
    """The coefficients of `ElasticNet`, without an intercept, for each of many penalties.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns)
    y : array-like of shape (rows,)
        With two dimensions, this is the path of `MultiTaskElasticNet`: another model, which scikit-learn computes.
    l1_ratio : float, default=0.5
    eps : float, default=1e-3
        The last alpha of a grid as a share of its first, which is the least that leaves every coefficient at zero.
    n_alphas : int, default=100
        The length of the grid, unless `alphas` is given.
    alphas : int or array-like, default=None
        The length of the grid, or the penalties themselves.
    coef_init : array-like of shape (columns,), default=None
        Where the search starts.
    return_n_iter, positive : bool, default=False
    precompute, Xy, copy_X, verbose, check_input
        No effect.
    **params
        `tol`, `max_iter` and `sample_weight`, and the hints `selection`, `random_state` and `do_screening`.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        Falling.
    coefs : ndarray of shape (columns, n_alphas)
    dual_gaps : ndarray of shape (n_alphas,)
    n_iters : list of int
        Only with `return_n_iter`.

    Examples
    --------
    >>> _, coefs, _ = enet_path([[1, 0], [0, 1]], [4, 2], alphas=[2.0, 1.0])
    >>> coefs.round(2).tolist()
    [[0.67, 1.5], [0.0, 0.5]]
    """
    if unknown := params.keys() - _FURTHER.keys():
        raise InputError(f"Unexpected parameters in params: {sorted(unknown)}. They may be {', '.join(_FURTHER)}.")
    given = {"l1_ratio": l1_ratio, "eps": eps, "alphas": n_alphas if alphas is None else alphas, "positive": positive}
    given |= {"precompute": precompute, "copy_X": copy_X, "verbose": verbose, "return_n_iter": return_n_iter, **params}
    options: dict[str, Any] = _FURTHER | given
    check_choices(_CHOICES, options.__getitem__, "the path")
    if y is not None and (is_sparse(y) or is_two_dimensional(y)):
        return linear_model.enet_path(X, y, Xy=Xy, coef_init=coef_init, check_input=check_input, **given)

    (schema, table), targets = read_table(X, "the path"), numeric_targets(y, "the path")
    n_rows, n_columns = table.shape
    refuse_other_length(n_rows, len(targets))
    weights = row_weights(options["sample_weight"], n_rows)
    rule = Rule(options["tol"], options["tol"] * STEPS_OF_PATH, options["max_iter"])
    with faults_named(table, schema, "the path"):
        problem = Regression(table, targets, weights, centred=False, positive=positive, is_path=True).problem()
        grid = alpha_grid(options["alphas"], eps, l1_ratio, problem.least_empty_l1())
        if coef_init is not None:
            problem.start_from(_start(coef_init, n_columns))
        coefs, outcomes = np.empty((len(grid), n_columns)), []
        for coef, outcome in zip(coefs, problem.path(grid.tolist(), l1_ratio, rule), strict=True):
            coef[:] = problem.coef
            outcomes.append(outcome)
    warn_if_short(outcomes, "The path", options["max_iter"])
    found = grid, coefs.T, np.array([outcome.gap for outcome in outcomes])
    return (*found, [outcome.n_sweeps for outcome in outcomes]) if return_n_iter else found


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """`enet_path` with `l1_ratio=1`, and the same other parameters and results.

    Examples
    --------
    >>> alphas, coefs, _ = lasso_path([[1, 0], [0, 1]], [4, 2], alphas=3, eps=0.25)
    >>> alphas.tolist(), coefs.round(9).tolist()
    ([2.0, 1.0, 0.5], [[0.0, 2.0, 3.0], [0.0, 0.0, 1.0]])
    """
    return enet_path(X, y, l1_ratio=1.0, **options)


def _start(coef_init: Any, n_columns: int) -> np.ndarray:
    start = np.asarray(coef_init, np.float64)
    if start.shape != (n_columns,) or not np.isfinite(start).all():
        raise InputError(f"coef_init must hold a finite number for each of the {n_columns} columns.")
    return start
