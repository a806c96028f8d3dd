"""Least squares with or without a ridge penalty: the choice of a route, and what every route shares."""

from typing import TypeAlias

import numpy as np
from scipy import optimize, sparse

from briskit._engines.moments.by_columns import ByColumns
from briskit._engines.moments.by_iteration import ByIteration
from briskit._engines.moments.by_rows import ByRows
from briskit._engines.moments.problem import Problem

Route: TypeAlias = ByColumns | ByRows | ByIteration

MOST_CROSSED = 1000  # columns of a sparse table
_FEW_CELLS = 1 << 16
_LEAST_ROUGH_ROWS, _MOST_ROUGH_OUTPUTS = 1200, 8  # for float32 to save more than refining costs


def direct_route(problem: Problem) -> ByColumns | ByRows:
    return ByColumns(problem) if problem.n_rows > problem.n_columns else ByRows(problem)


def route_for(problem: Problem, is_penalised: bool, positive: bool, tolerance: float, most_steps: int | None) -> Route:
    """A direct one wherever its square matrix is affordable."""
    matrix, n_columns = problem.matrix, problem.n_columns
    is_tall = problem.n_rows > n_columns
    if sparse.issparse(matrix):
        # A penalty makes the steps few, so that crossing the columns must be cheap to compete.
        is_narrow = n_columns <= MOST_CROSSED and not (is_penalised and n_columns**2 > max(matrix.nnz, _FEW_CELLS))
        is_direct = is_narrow if is_tall else problem.n_rows * n_columns <= _FEW_CELLS
    else:
        is_direct = True
    if is_direct and (is_tall or not (positive and is_penalised)):
        return direct_route(problem)
    return ByIteration(problem, tolerance, most_steps)


def coefficients(route: Route, alphas: np.ndarray, positive: bool) -> np.ndarray:
    """(outputs, columns), given one penalty or one for each output."""

    def solve(alpha: float, outputs: slice | np.ndarray) -> np.ndarray:
        if not positive:
            return route.solve(alpha, outputs)
        if isinstance(route, ByIteration):
            return route.solve(alpha, outputs, positive)
        table, targets = route.reduced(alpha)
        lengths = np.linalg.norm(table, axis=0)
        lengths[lengths == 0] = 1
        most_steps = 30 * len(lengths)
        return (
            np.array([optimize.nnls(table / lengths, y, maxiter=most_steps)[0] for y in targets.T[outputs]]) / lengths
        )

    if len(alphas) == 1:
        return np.ascontiguousarray(solve(float(alphas[0]), slice(None)))
    found = np.empty((len(alphas), len(route.means)))
    for alpha in np.unique(alphas).tolist():
        found[alphas == alpha] = solve(alpha, alphas == alpha)
    return found


def one_ridge(route: Route, alphas: np.ndarray, positive: bool) -> np.ndarray:
    """`coefficients`, where nothing else will be asked of the route, so that it need not be prepared in full."""
    matrix, targets, _, _ = route.problem
    if isinstance(route, ByRows) and type(matrix) is np.ndarray and len(alphas) == 1 and not positive:
        is_worth_it = len(route.roots) >= _LEAST_ROUGH_ROWS and targets.shape[1] <= _MOST_ROUGH_OUTPUTS
        if is_worth_it and (found := route.solve_roughly_first(float(alphas[0]))) is not None:
            return np.ascontiguousarray(found)
    return coefficients(route, alphas, positive)


def intercepts(route: Route, slopes: np.ndarray) -> np.ndarray:
    return route.target_means - slopes @ route.means if route.problem.has_intercept else np.zeros(len(slopes))
