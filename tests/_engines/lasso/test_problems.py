"""Each form of the problem, held to the conditions of optimality."""

import numpy as np
import pytest
from scipy import optimize, sparse

from briskit._engines.lasso.dense import DenseProblem, TooManyMembersError
from briskit._engines.lasso.problem import CovarianceProblem, Rule
from briskit._engines.lasso.shortcuts import extrapolate, newton
from briskit._engines.lasso.sparse import SparseProblem

TIGHT = Rule(1e-12, 1e-12, 5000)


def table(seed, rows, columns):
    """Correlated, half zeros, on many scales, with a repeated, a constant and an empty column."""
    draw = np.random.default_rng(seed)
    X = (draw.normal(size=(rows, columns)) + 2 * draw.normal(size=(rows, 1))) * (draw.random((rows, columns)) < 0.5)
    X *= draw.lognormal(size=columns)
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 14.62, 0
    return X, X[:, :9] @ draw.normal(size=9) + draw.normal(size=rows), draw.integers(0, 4, rows) * 1.5


def make(form, X, y, weights, centred, positive):
    if form == "dense":
        return DenseProblem(X, y, weights, centred, positive, X.shape[1])
    if form == "sparse":
        return SparseProblem(sparse.csc_array(X), y, weights, centred, positive)
    both = np.c_[X, y]
    products = np.cov((both - both[0]).T, aweights=weights, ddof=0)
    means = np.average(both, axis=0, weights=weights)
    products += 0 if centred else np.outer(means, means)
    problem = CovarianceProblem(products[:-1, :-1], products[-1, :-1], products[-1, -1], positive)
    problem.means, problem.target_mean = means[:-1], means[-1] if centred else None
    return problem


def objective(problem, X, y, weights, l1, l2):
    loss = np.average((y - X @ problem.coef - problem.intercept) ** 2, weights=weights)
    return loss / 2 + l1 * np.abs(problem.coef).sum() + l2 * (problem.coef**2).sum() / 2


@pytest.mark.parametrize("form", ["covariance", "dense", "sparse"])
@pytest.mark.parametrize("seed", range(24))
def test_no_coefficient_can_lower_the_objective(form, seed):
    X, y, weights = table(seed, *[(83, 21), (45, 400), (150, 150)][seed % 3])
    weights, centred, positive = weights if seed & 1 else None, not seed & 2, bool(seed & 4)
    l1, l2 = [(0.3, 0), (0.003, 0), (0.02, 0.5), (0, 0.1), (0.02, 1e-4)][seed % 5]
    problem = make(form, X, y, weights, centred, positive)
    if seed > 15:
        problem.start_from(np.random.default_rng(seed).normal(size=X.shape[1]))
    assert problem.solve(l1, l2, TIGHT).has_converged
    coef, residuals = problem.coef, y - X @ problem.coef - problem.intercept
    slopes = np.average(X * residuals[:, None], axis=0, weights=weights) - l2 * coef
    np.testing.assert_allclose(slopes[coef != 0], l1 * np.sign(coef[coef != 0]), atol=1e-8)
    assert (slopes if positive else np.abs(slopes)).max() <= l1 + 1e-8
    assert not positive or coef.min() >= 0
    assert np.average(residuals, weights=weights) == pytest.approx(0, abs=1e-9) if centred else problem.intercept == 0


@pytest.mark.parametrize("form", ["covariance", "dense", "sparse"])
@pytest.mark.parametrize(("l1", "l2"), [(0.05, 0), (0.05, 0.2), (0, 0.2)])
@pytest.mark.parametrize("n_sweeps", [1, 7])
def test_the_gap_of_a_fit_that_stops_short_bounds_its_excess(form, l1, l2, n_sweeps):
    X, y, weights = table(0, 60, 300)
    problem = make(form, X, y, weights, True, False)
    outcome = problem.solve(l1, l2, TIGHT._replace(most_sweeps=n_sweeps))
    early = objective(problem, X, y, weights, l1, l2)
    problem.solve(l1, l2, TIGHT)
    assert (outcome.has_converged, outcome.n_sweeps) == (False, n_sweeps)
    assert 0 < early - objective(problem, X, y, weights, l1, l2) <= outcome.gap


def test_former_members_give_up_their_room_before_a_dense_problem_runs_out_of_it():
    X, y, _ = table(0, 200, 400)
    roomy, cramped = (DenseProblem(X, y, None, True, False, most_copies) for most_copies in (400, 135))
    for problem in (roomy, cramped):
        problem.solve(0.2, 0, TIGHT)
    assert roomy._n_copies > 135
    np.testing.assert_array_equal(cramped.coef, roomy.coef)
    with pytest.raises(TooManyMembersError):
        cramped.solve(1e-3, 0, TIGHT)


def test_extrapolation_finds_the_end_of_a_few_geometric_series():
    end, rates = np.array([1.0, -2, 3]), np.array([0.9, 0.7, 0.5])
    np.testing.assert_allclose(extrapolate(end + rates ** np.arange(6)[:, None], np.ones(3)), end, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_newtons_step_ends_at_the_least_point_of_the_coefficients_that_it_keeps(seed):
    draw = np.random.default_rng(seed)
    X, y, start = draw.normal(size=(60, 37)), draw.normal(size=60), draw.random(37)
    found = newton(X.T @ X, X.T @ (y - X @ start), start.copy(), keeps_signs=True)
    assert 5 < np.count_nonzero(found) < 30
    np.testing.assert_allclose(found[found != 0], optimize.nnls(X[:, found != 0], y)[0], atol=1e-9)
