import tracemalloc
import warnings

import numpy as np
import polars as pl
import pytest
from scipy import sparse, special
from sklearn import linear_model as theirs
from sklearn.callback import ScoringMonitor
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import briskit
from briskit import InputError
from briskit.inspection import contributions
from briskit.linear_model import LogisticRegression
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

pytestmark = pytest.mark.filterwarnings("error")


def table(n_rows, n_columns, n_classes=2, density=1.0, seed=0):
    draw = np.random.default_rng(seed)
    if density < 1:
        X = sparse.random_array((n_rows, n_columns), density=density, format="csr", rng=draw)
    else:
        X = draw.normal(size=(n_rows, n_columns)) + draw.normal(size=(n_rows, 1)) + draw.normal(size=n_columns)
    scores = X @ (draw.normal(size=(n_columns, n_classes)) * (np.arange(n_columns) < 5 / density)[:, None])
    return X, (scores - scores.mean(axis=0) + draw.gumbel(size=scores.shape)).argmax(axis=1)


def log_shares(model, X):
    scores = X @ model.coef_.T + model.intercept_
    return special.log_softmax(scores if scores.shape[1] > 1 else scores * [0, 1], axis=1)


def objective(model, X, y):
    lines = np.column_stack([model.coef_, model.intercept_]) if model.solver == "liblinear" else model.coef_
    penalty = model.l1_ratio * np.abs(lines).sum() + (1 - model.l1_ratio) * np.square(lines).sum() / 2
    return -log_shares(model, X)[np.arange(len(y)), y].sum() + penalty / model.C


def worst_slope(model, X, y):
    """Of the mean objective, which is zero at the optimum alone."""
    errors = (np.exp(log_shares(model, X)) - np.eye(y.max() + 1)[y])[:, -len(model.coef_) :]
    l1, coef = model.l1_ratio / model.C, model.coef_
    slopes = (X.T @ errors).T + (1 - model.l1_ratio) * coef / model.C + l1 * np.sign(coef)
    return max((np.abs(slopes) - l1 * (coef == 0)).max(), np.abs(errors.sum(axis=0)).max()) / len(y)


SHAPES = {
    "small": (200, 7, 2),
    "classes": (300, 6, 4),
    "many classes": (1500, 30, 12),
    "tall": (20_000, 5, 2),
    "tall classes": (20_000, 4, 3),
    "wide": (80, 700, 2),
    "wide classes": (80, 300, 3),
    "sparse": (1000, 3000, 2, 0.01),
    "sparse classes": (600, 1000, 3, 0.02),
    "sparse and narrow": (1000, 20, 3, 0.2),
}


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_coefficients_are_optimal(shape, l1_ratio):
    X, y = table(*SHAPES[shape])
    exact = LogisticRegression(C=2, l1_ratio=l1_ratio, tol=1e-8).fit(X, y)
    assert worst_slope(exact, X, y) < 1e-7
    usual = LogisticRegression(C=2, l1_ratio=l1_ratio).fit(X, y)
    assert objective(usual, X, y) <= objective(exact, X, y) * (1 + 1e-4)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_objective_is_no_worse_than_scikit_learns(shape, fit_intercept):
    X, y = table(*SHAPES[shape])
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):  # its threads fight on small tables
        peer = theirs.LogisticRegression(fit_intercept=fit_intercept).fit(X, y)
    model = LogisticRegression(fit_intercept=fit_intercept).fit(X, y)
    assert model.intercept_.any() == fit_intercept
    assert objective(model, X, y) <= objective(peer, X, y) * (1 + 1e-9)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("shape", ["small", "sparse"])
def test_liblinear_penalises_the_intercept(shape, l1_ratio):
    X, y = table(*SHAPES[shape])
    y[:80] = 1
    given = {"solver": "liblinear", "l1_ratio": l1_ratio, "intercept_scaling": 0.5, "tol": 1e-7, "class_weight": {0: 2}}
    ours, peer = (
        LogisticRegression(**given).fit(X, y),
        theirs.LogisticRegression(**given, max_iter=1000, random_state=0).fit(X, y),
    )
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_digits, load_iris])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_unscaled_tables_converge_with_the_defaults(load, l1_ratio):
    X, y = (each[:600] for each in load(return_X_y=True))
    model = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    assert model.n_iter_[0] < 25
    assert worst_slope(model, X, y) < 2e-4


@pytest.mark.parametrize("shape", ["small", "classes", "tall"])
def test_without_a_penalty_the_columns_units_and_origins_change_nothing(shape):
    X, y = table(*SHAPES[shape])
    moved = X * np.geomspace(1e-8, 1e8, X.shape[1])
    moved[:, -2] = X[:, -2] * 10 + 1.7e9
    expected = LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(LogisticRegression(C=np.inf).fit(moved, y).predict_proba(moved), expected, atol=1e-5)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("shape", ["sparse", "sparse and narrow"])
def test_a_timestamp_in_a_sparse_matrix_changes_only_the_intercept(shape, l1_ratio):
    X, y = table(*SHAPES[shape])
    seconds = y + np.random.default_rng(1).integers(0, 3, len(y))
    gappy = 5.0 * (np.arange(len(y)) != 1)  # constant in a sample of the rows, but not in all
    near, far = (sparse.hstack([X, np.c_[seconds + origin, gappy]], "csr") for origin in (0, 1.7e9))
    expected = LogisticRegression(l1_ratio=l1_ratio, tol=1e-8).fit(near.toarray(), y).predict_proba(near)
    model = LogisticRegression(l1_ratio=l1_ratio, tol=1e-8).fit(far, y)
    np.testing.assert_allclose(model.predict_proba(far), expected, atol=1e-4)
    np.testing.assert_allclose(contributions(model, far).values.mean(axis=0), 0, atol=1e-4)


def test_a_wide_table_of_very_different_scales_converges():
    X, y = table(3000, 600)
    X *= np.random.default_rng(0).permutation(np.geomspace(1e-3, 1e5, 600))
    model = LogisticRegression().fit(X, y)
    assert objective(model, X, y) <= objective(LogisticRegression(tol=1e-10).fit(X, y), X, y) * (1 + 1e-5)


@pytest.mark.parametrize("parameters", [{}, {"l1_ratio": 1}, {"C": np.inf}], ids=str)
def test_a_rare_column_that_a_sample_of_the_rows_misses_is_fitted(parameters):
    X, y = table(20_000, 5)
    X[:, 4] = 0
    X[100:130, 4], y[100:130] = 1, np.arange(30) % 10 > 0
    exact = LogisticRegression(**parameters, tol=1e-12).fit(X, y)
    assert worst_slope(exact, X, y) < 1e-9
    np.testing.assert_allclose(LogisticRegression(**parameters).fit(X, y).coef_, exact.coef_, atol=0.02)


def separated(kind):
    X, y = table(20_000 if kind == "tall" else 200, 4)
    if kind == "complete":
        return X, (X[:, 0] > X[:, 1]).astype(int)
    X[:, 3] = np.arange(len(y)) < 3
    y[:3] = 1
    return load_iris(return_X_y=True) if kind == "one class" else (X, y)


@pytest.mark.parametrize("kind", ["complete", "a few rows", "one class", "tall"])
def test_separable_classes_are_reported_unless_a_penalty_gives_an_optimum(kind):
    X, y = separated(kind)
    with pytest.warns(ConvergenceWarning, match="no optimum.*finite C"):
        model = LogisticRegression(penalty=None).fit(X, y)
    assert model.score(X, y) >= LogisticRegression(C=1e4).fit(X, y).score(X, y) - 0.01
    with pytest.raises(InputError, match="not reached an optimum"):
        model.summary()


def test_a_far_but_well_fitted_row_is_not_taken_for_separation():
    X, y = table(200, 3)
    X[0] *= 1e4
    y[0] = LogisticRegression(C=np.inf).fit(X[1:], y[1:]).predict(X[:1])[0]
    assert worst_slope(LogisticRegression(C=np.inf).fit(X, y), X, y) < 1e-8


def test_repeated_columns_share_their_coefficient_and_a_constant_has_none():
    X, y = table(200, 3)
    model = LogisticRegression(C=np.inf).fit(np.column_stack([X, X[:, 0], np.full(200, 14.62)]), y)
    a, b, c = LogisticRegression(C=np.inf).fit(X, y).coef_[0]
    np.testing.assert_allclose(model.coef_[0], [a / 2, b, c, a / 2, 0], atol=1e-2)
    with pytest.raises(InputError, match="follow from others"):
        model.summary()


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_summary_equals_statsmodels(n_classes, fit_intercept):
    api = pytest.importorskip("statsmodels.api")
    X, y = table(400, 4, n_classes)
    X[:, 3] += 500 * fit_intercept
    summary = LogisticRegression(C=np.inf, fit_intercept=fit_intercept).fit(X, y).summary(0.9)
    peer = (api.Logit if n_classes == 2 else api.MNLogit)(y, api.add_constant(X) if fit_intercept else X).fit(disp=0)
    for found, expected in (
        (summary.coefficients, peer.params),
        (summary.standard_errors, peer.bse),
        (summary.p_values, peer.pvalues),
    ):
        np.testing.assert_allclose(found, expected.T, rtol=1e-6)
    np.testing.assert_allclose(np.stack([summary.lower, summary.upper], -1), peer.conf_int(0.1), rtol=1e-6)
    assert (summary.figures["log_likelihood"], summary.figures["pseudo_r_squared"]) == pytest.approx(
        (peer.llf, peer.prsquared)
    )
    if fit_intercept:
        assert (summary.figures["aic"], summary.figures["bic"]) == pytest.approx((peer.aic, peer.bic))


def test_the_summary_of_a_two_by_two_table_is_the_textbooks_and_is_saved(tmp_path):
    counts = np.array([30, 10, 15, 45])
    model = LogisticRegression(C=np.inf).fit(pl.DataFrame({"treated": [0, 0, 1, 1]}), [0, 1, 0, 1], counts)
    briskit.save(model, tmp_path / "model")
    summary = briskit.load(tmp_path / "model").summary()
    assert summary.terms == ["intercept", "treated"]
    assert (summary.coefficients[1], summary.standard_errors[1]) == pytest.approx(
        (np.log(9), np.sqrt((1 / counts).sum()))
    )
    with pytest.raises(InputError, match="without a penalty"):
        LogisticRegression().fit([[0], [1]], [0, 1]).summary()


def test_the_older_penalty_parameter_means_the_same():
    X, y = table(200, 7)
    for older, newer in (
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "l2", "l1_ratio": 1}, {}),
        ({"penalty": None}, {"C": np.inf}),
    ):
        np.testing.assert_array_equal(
            LogisticRegression(**older).fit(X, y).coef_, LogisticRegression(**newer).fit(X, y).coef_
        )


def test_a_fit_that_stops_short_says_so_and_a_warm_start_goes_on():
    X, y = table(300, 6, 4)
    model = LogisticRegression(max_iter=2, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model.fit(X, y)
    cold = LogisticRegression().fit(X, y)
    assert model.set_params(max_iter=100).fit(X, y).n_iter_ < cold.n_iter_
    np.testing.assert_allclose(model.coef_, cold.coef_, atol=1e-4)
    with pytest.raises(InputError, match="same columns"):
        model.fit(X[:, 1:], y)


def test_a_warm_start_that_is_sure_and_wrong_recovers():
    X, y = table(200, 7)
    model = LogisticRegression(warm_start=True).fit(X, 1 - y)
    model.coef_ *= 1e4
    assert worst_slope(model.fit(X, y), X, y) < 1e-4


def test_scikit_learns_callbacks_see_each_step():
    X, y = table(200, 7)
    monitor = ScoringMonitor(scoring="neg_log_loss")
    model = LogisticRegression().set_callbacks(monitor).fit(X, y)
    assert len(monitor.get_logs().data) == model.n_iter_[0] + 1


def test_numbers_too_large_to_square_are_refused():
    X, y = table(50, 3)
    with pytest.raises(InputError, match="too large"):
        LogisticRegression().fit(X * 1e200, y)


@pytest.mark.parametrize("layout", [np.asfortranarray, np.float32, pl.DataFrame])
def test_a_tall_table_is_not_copied_and_gives_the_same_bits(layout):
    X, y = table(40_000, 60)
    X = X.astype(np.float32).astype(np.float64)
    with briskit.threads(1):
        expected = LogisticRegression().fit(X, y).coef_
    given = layout(X)
    LogisticRegression().fit(given, y)
    tracemalloc.start()
    try:
        np.testing.assert_array_equal(LogisticRegression().fit(given, y).coef_, expected)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 4
    finally:
        tracemalloc.stop()


@posix_only
def test_ctrl_c_ends_a_long_fit():
    X, y = table(6000, 500, 30)
    model = LogisticRegression(C=100, l1_ratio=1, tol=0)
    LogisticRegression(l1_ratio=1).fit(X[:60], y[:60] % 3)
    assert_ctrl_c_ends(lambda: model.fit(X, y))
