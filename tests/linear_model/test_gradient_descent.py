import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from briskit import InputError
from briskit.linear_model import GradientDescentClassifier, GradientDescentRegressor
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

pytestmark = pytest.mark.filterwarnings("error")
each_method = pytest.mark.parametrize("method", ["full", "stochastic", "minibatch", "sag"])

DRAW = np.random.default_rng(0)
X = DRAW.normal(size=(300, 9)) * (DRAW.random((300, 9)) < 0.6)
Y = X[:, :3] @ [2, -1, 0.5] + 0.5 + DRAW.normal(size=300)
WEIGHTS, ALPHA = np.arange(300) % 3.0, 0.01


def ridge_objective(coef, intercept, weights=None):
    return np.average((X @ coef + intercept - Y) ** 2, weights=weights) / 2 + ALPHA * coef @ coef / 2


@each_method
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_each_method_nears_the_ridge_and_its_curve_is_the_objective(method, layout):
    model = GradientDescentRegressor(method, alpha=ALPHA, random_state=0).fit(layout(X), Y, WEIGHTS)
    exact = Ridge(ALPHA * WEIGHTS.sum()).fit(X, Y, WEIGHTS)
    assert model.loss_curve_[-1] == pytest.approx(ridge_objective(model.coef_, model.intercept_, WEIGHTS), rel=1e-12)
    assert model.loss_curve_[-1] == pytest.approx(ridge_objective(exact.coef_, exact.intercept_, WEIGHTS), rel=3e-3)


@each_method
@pytest.mark.parametrize("cuts", [[0], [-0.5, 1.2]])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_each_method_nears_logistic_regression(method, cuts, layout):
    y = np.digitize(Y, cuts)
    model = GradientDescentClassifier(
        method, alpha=ALPHA, batch_size=70, tol=1e-7, n_iter_no_change=10, random_state=0
    ).fit(layout(X), y)
    exact = LogisticRegression(C=1 / (ALPHA * len(y)), tol=1e-8).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), exact.predict_proba(X), atol=0.01)


def test_full_steps_are_the_textbooks_and_a_batch_of_all_rows_takes_the_same():
    coef, intercept, curve = np.zeros(9), 0.0, []
    for _ in range(6):
        errors = X @ coef + intercept - Y
        coef, intercept = coef - 0.3 * (errors @ X / len(X) + ALPHA * coef), intercept - 0.3 * errors.mean()
        curve.append(ridge_objective(coef, intercept))
    for method in ("full", "minibatch"):
        model = GradientDescentRegressor(method, alpha=ALPHA, learning_rate=0.3, batch_size=999, max_iter=6, tol=None)
        np.testing.assert_allclose(model.fit(X, Y).loss_curve_, curve, rtol=1e-12)


def test_at_a_constant_rate_sag_converges_where_single_rows_stay_noisy():
    exact = Ridge(ALPHA * len(X)).fit(X, Y)
    gaps = {
        method: GradientDescentRegressor(method, alpha=ALPHA, learning_rate=0.02, max_iter=60, tol=None, random_state=0)
        .fit(X, Y)
        .loss_curve_[-1]
        - ridge_objective(exact.coef_, exact.intercept_)
        for method in ("sag", "minibatch", "stochastic")
    }
    assert gaps["sag"] < 1e-10 < gaps["minibatch"] < gaps["stochastic"]


@each_method
def test_divergence_raises_and_names_the_cure(method):
    with pytest.raises(InputError, match=r"diverged.*lower learning_rate"):
        GradientDescentRegressor(method, learning_rate=10).fit(X, Y)


@each_method
def test_columns_of_very_different_scales_are_reported(method):
    with pytest.warns(ConvergenceWarning, match="(?i)scale"):
        GradientDescentRegressor(method, random_state=0).fit(X * np.geomspace(1, 1e6, 9), Y)


@each_method
def test_a_strong_penalty_is_stable(method):
    model = GradientDescentRegressor(method, alpha=1e6, fit_intercept=False, max_iter=30, tol=None, random_state=0).fit(
        X, Y
    )
    assert np.abs(model.coef_).max() < 1e-4


@posix_only
def test_ctrl_c_ends_a_long_fit():
    GradientDescentRegressor(max_iter=1, tol=None).fit(X, Y)
    assert_ctrl_c_ends(lambda: GradientDescentRegressor(max_iter=10**8, tol=None).fit(X, Y), after=0.2)
