"""What candidates share in a search: one set of moments serves every penalty, and each solution starts the next."""

from collections.abc import Iterable
from functools import partial
from itertools import groupby
from math import inf
from numbers import Real
from typing import Any

import numpy as np
from sklearn import get_config

from briskit._engines.descent.newton import End, minimise, rough_start
from briskit._engines.descent.path import PathSums
from briskit._engines.descent.sums import Sums
from briskit._engines.lasso.problem import Rule
from briskit._engines.lasso.routes import Regression
from briskit._engines.moments.by_iteration import ByIteration
from briskit._engines.moments.least_squares import one_ridge, route_for
from briskit._engines.moments.problem import same_bits_for
from briskit._engines.moments.projection import project
from briskit._sharing import Fits, Sharing, StandIn, once_a_table
from briskit._table import count_rows, row_weights
from briskit._table.quantities import read_in_place
from briskit.linear_model._descent import naming_faults
from briskit.linear_model._lasso_base import STEPS_OF_FIT, read_table

_LOOSEST_TOL = 1e-4
_FEWEST_SWEEPS, _FEWEST_STEPS = 1000, 100
_LINES_AT_ONCE, _COEFFICIENTS_AT_ONCE = 64, 1 << 17
# On few rows a step is cheap, and the optimum may be so flat that where a fit stops shows in its score.
_ROWS_OF_A_LONG_TABLE, _TOL_OF_A_SHORT_TABLE = 4000, 0.1


def _lines(candidates: list[Any], fitted: list[int]) -> Fits:
    """Fitted regressors, which predict a table together. Each sum has the bits that it has alone."""
    like = candidates[fitted[0]]
    if like.coef_.ndim > 1:
        yield from ((at, candidates[at]) for at in fitted)
        return
    factors, offsets = (
        np.array([candidates[at].coef_ for at in fitted]),
        np.ravel([candidates[at].intercept_ for at in fitted]),
    )
    read = once_a_table(lambda X: read_in_place(X, like._schema, like._name))
    predicted = once_a_table(lambda X: project(read(X), factors, offsets).T)
    most_rows = get_config()["working_memory"] * 2**20 / (8 * len(fitted))

    def answer(line: int, method: str, X: Any) -> Any:
        is_plain = method == "predict" and not hasattr(read(X), "indptr") and read(X).shape[0] < most_rows
        return predicted(X)[line] if is_plain else getattr(candidates[fitted[line]], method)(X)

    for line, at in enumerate(fitted):
        yield at, StandIn(like, partial(answer, line), partial(candidates.__getitem__, at))


def _in_batches(numbers: list[int], n_coefficients: int) -> Iterable[list[int]]:
    size = max(1, min(_LINES_AT_ONCE, _COEFFICIENTS_AT_ONCE // n_coefficients))
    return (numbers[start : start + size] for start in range(0, len(numbers), size))


def _fit_ridges(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    first = candidates[0]
    schema, problem, is_2d = first._read_problem(X, y, sample_weight)
    same_bits = partial(same_bits_for, problem.matrix, problem.targets.shape[1])
    with same_bits():
        route = route_for(problem, True, first.positive, first.tol, first.max_iter)
    if isinstance(route, ByIteration):
        return
    penalised = [at for at, each in enumerate(candidates) if isinstance(each.alpha, Real) and each.alpha]
    for batch in _in_batches(penalised, schema.n_columns * problem.targets.shape[1]):
        with same_bits():
            for at in batch:
                ridge = candidates[at]
                ridge._take(route, one_ridge(route, np.array([ridge.alpha], np.float64), first.positive), is_2d)
                ridge._adopt_schema(schema)
        yield from _lines(candidates, batch)


def _most_on_a_path(fewest_iterations: int, model: Any) -> float:
    """Where a fit is meant to stop early, its start would matter."""
    runs_to_the_end = model.tol <= _LOOSEST_TOL and model.max_iter >= fewest_iterations
    return inf if runs_to_the_end and not getattr(model, "verbose", False) else 1


def _fit_nets(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    """From the strongest penalty down, where most coefficients are zero."""
    first = candidates[0]
    first._start_fit()
    schema, table = read_table(X, first._name)
    targets, is_table = first._read_targets(y, table.shape[0])
    weights, rule = row_weights(sample_weight, len(targets)), Rule(first.tol, first.tol * STEPS_OF_FIT, first.max_iter)
    regression = Regression(table, targets, weights, centred=first.fit_intercept, positive=first.positive, is_path=True)
    penalties = sorted(
        (float(each.l1_ratio), -float(each.alpha), at) for at, each in enumerate(candidates) if each.alpha
    )
    for l1_ratio, same_ratio in groupby(penalties, key=lambda penalty: penalty[0]):
        order = [at for _, _, at in same_ratio]
        problems = [regression.problem(output) for output in range(targets.shape[1])]
        paths = [problem.path([float(candidates[at].alpha) for at in order], l1_ratio, rule) for problem in problems]
        for batch in _in_batches(order, schema.n_columns * targets.shape[1]):
            converged = []
            for at in batch:
                outcomes = [next(path) for path in paths]
                if all(outcome.has_converged for outcome in outcomes):
                    candidates[at]._take(
                        [(each.coef, each.intercept) for each in problems], outcomes, problems[0].means
                    )
                    candidates[at]._finish(schema, is_table)
                    converged.append(at)
            yield from _lines(candidates, converged) if converged else ()


def _fit_logistic(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    """From the strongest penalty down. Without one there may be no optimum, and the start would matter."""
    first = candidates[0]
    first._start_fit()
    strengths = {at: each._strengths() for at, each in enumerate(candidates)}
    order = sorted(
        (at for at in strengths if any(strengths[at])), key=lambda at: (candidates[at].l1_ratio or 0, candidates[at].C)
    )
    if not order:
        return
    is_long = count_rows(X) >= _ROWS_OF_A_LONG_TABLE
    training = candidates[order[0]]._read_training(X, y, sample_weight, PathSums if is_long else Sums)
    rule = first._rule(1.0 if is_long else _TOL_OF_A_SHORT_TABLE)
    for _, path in groupby(order, key=lambda at: candidates[at].l1_ratio or 0):
        weights = None
        for at in path:
            model = candidates[at]
            objective = model._objective(training)
            with naming_faults(training.sums.table, training.schema, model._name):
                fit = minimise(objective, rough_start(objective) if weights is None else weights, rule, model.max_iter)
            if fit.end is not End.CONVERGED:
                break
            weights = fit.point.weights
            model._take(X, training, objective, fit)
            yield at, model


RIDGES = Sharing(("alpha",), _fit_ridges)
NETS = Sharing(("alpha", "l1_ratio"), _fit_nets, most_together=partial(_most_on_a_path, _FEWEST_SWEEPS))
LASSOS = NETS._replace(varying=("alpha",))
LOGISTIC = Sharing(("C", "l1_ratio"), _fit_logistic, most_together=partial(_most_on_a_path, _FEWEST_STEPS))
