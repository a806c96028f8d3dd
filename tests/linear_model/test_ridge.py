import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut

import briskit
from briskit import InputError
from briskit._engines.moments.by_rows import ByRows
from briskit._engines.moments.problem import Problem
from briskit._runtime import serial_blas
from briskit.linear_model import LinearRegression, Ridge, RidgeCV
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only
from tests.linear_model.tables import regression, words

SHAPES = [(200, 5), (1500, 40), (25, 25), (20, 70)]
ALPHAS = [0.03, 1.0, 30.0]


def objective(model, X, y, weights):
    return weights @ np.square(model.predict(X) - y) + model.alpha * model.coef_ @ model.coef_


def assert_same_line(found, expected, tolerance=1e-9):
    for name in ("coef_", "intercept_"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=tolerance, strict=True)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("alpha", "outputs"), [(2.0, None), (2.0, 1), ([0.1, 5, 0.1], 3)], ids=str)
def test_the_fit_is_that_of_scikit_learn(shape, fit_intercept, alpha, outputs):
    X, y, weights = regression(*shape, outputs, is_weighted=outputs != 1)
    expected = theirs.Ridge(alpha, fit_intercept=fit_intercept, solver="svd").fit(X, y, weights)
    for table in (X, sparse.csc_array(X)):
        assert_same_line(Ridge(alpha, fit_intercept=fit_intercept).fit(table, y, weights), expected)


@pytest.mark.parametrize("alpha", [0, 1e-12])
@pytest.mark.parametrize("shape", [(300, 4), (10, 30)], ids=str)
def test_a_vanishing_penalty_gives_least_squares_also_where_columns_or_rows_repeat(alpha, shape):
    X, y, _ = regression(*shape)
    X[:, 1], X[1] = X[:, 0], X[0, [0, 0, *range(2, shape[1])]]
    assert_same_line(Ridge(alpha).fit(X, y), LinearRegression().fit(X, y), 1e-7)


@pytest.mark.parametrize("shape", [(300, 6), (10, 30)], ids=str)
def test_a_column_of_huge_values_does_not_drown_the_others(shape):
    X, y, _ = regression(*shape)
    X[:, 0] *= 1e8
    stacked = np.vstack([X - X.mean(axis=0), np.eye(shape[1])])
    orthonormal, upper = np.linalg.qr(stacked)
    expected = np.linalg.solve(upper, orthonormal[: len(y)].T @ (y - y.mean()))
    np.testing.assert_allclose(Ridge().fit(X, y).coef_, expected, rtol=1e-5)
    errors = RidgeCV([1.0], store_cv_results=True).fit(X, y).cv_results_
    assert errors[0, 0] == pytest.approx((Ridge().fit(X[1:], y[1:]).predict(X[:1])[0] - y[0]) ** 2, rel=1e-4)


@pytest.mark.parametrize("shape", [(4000, 1500), (300, 2000)], ids=str)
@pytest.mark.parametrize("alpha", [0.01, 1.0, 100.0])
@pytest.mark.parametrize("positive", [False, True])
def test_an_iterative_fit_is_no_worse_than_that_of_scikit_learn(shape, alpha, positive):
    table = words(*shape)
    found, expected = (each(alpha, positive=positive).fit(*table) for each in (Ridge, theirs.Ridge))
    assert found.solver_ == expected.solver_
    assert objective(found, *table) <= objective(expected, *table) * (1 + 1e-6)
    assert (found.coef_.min() == 0) == positive


def test_a_column_of_timestamps_does_not_end_an_iterative_fit_early():
    X, y, _ = words(2000, 600)
    X = sparse.hstack([X, 1.7e9 + 1e7 * y[:, None] + 1e7 * np.sin(np.arange(2000))[:, None]], "csr")
    found, exact = Ridge().fit(X, y), Ridge().fit(X.toarray(), y)
    assert found.solver_ == "sparse_cg"
    np.testing.assert_allclose(found.coef_, exact.coef_, atol=5e-3)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_positive_coefficients_meet_the_conditions_of_an_optimum(shape):
    X, y, _ = regression(*shape)
    y = y / 100 + 3 * X[:, 1] - X[:, 0]
    model = Ridge(3.0, positive=True).fit(X, y)
    slopes = (X.T @ (model.predict(X) - y) + 3 * model.coef_) / np.abs(X.T @ (y - y.mean())).max()
    assert model.coef_.min() == 0
    assert slopes.min() > -1e-5
    assert np.abs(slopes[model.coef_ > 0]).max() < 1e-5


@pytest.mark.parametrize("positive", [False, True])
def test_a_fit_that_stops_short_names_the_cure(positive):
    with pytest.warns(ConvergenceWarning, match="after 3 steps.*max_iter"):
        Ridge(max_iter=3, positive=positive).fit(*words(2000, 600))


@posix_only
def test_ctrl_c_ends_an_iterative_fit():
    X, y, _ = words(40_000, 30_000)
    Ridge(1e3).fit(X, y)
    assert_ctrl_c_ends(lambda: Ridge(1e-9, tol=0).fit(X, np.tile(y[:, None], 50)))


@pytest.mark.parametrize("shape", [(30, 5), (12, 30)], ids=str)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("alphas", [ALPHAS, np.geomspace(0.01, 100, 9)], ids=len)
def test_leaving_rows_out_gives_what_refits_would(shape, fit_intercept, alphas):
    X, y, weights = regression(*shape, outputs=2, is_weighted=True)
    expected = np.empty((*y.shape, len(alphas)))
    for row, at in np.ndindex(len(X), len(alphas)):
        model = Ridge(alphas[at], fit_intercept=fit_intercept).fit(X, y, weights * (np.arange(len(X)) != row))
        expected[row, :, at] = model.predict(X[[row]])
    for table in (X, sparse.csr_array(X)):
        model = RidgeCV(alphas, fit_intercept=fit_intercept, scoring="r2", store_cv_results=True)
        np.testing.assert_allclose(model.fit(table, y, weights).cv_results_, expected, atol=1e-8)


@pytest.mark.parametrize("shape", [(60, 25), (20, 70)], ids=str)
@pytest.mark.parametrize("outputs", [None, 1, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        {"store_cv_results": True},
        {"alpha_per_target": True},
        {"scoring": "neg_mean_absolute_error", "store_cv_results": True},
        {"cv": 3},
        {"cv": KFold(4, shuffle=True, random_state=0), "scoring": "neg_mean_squared_error"},
    ],
    ids=lambda parameters: "-".join(parameters),
)
def test_the_choice_is_that_of_scikit_learn(shape, outputs, parameters):
    X, y, weights = regression(*shape, outputs, is_weighted=True)
    found, expected = (each(ALPHAS, **parameters).fit(X, y, weights + 0.1) for each in (RidgeCV, theirs.RidgeCV))
    assert_same_line(found, expected)
    for name in ("alpha_", "best_score_", "cv_results_")[: 2 + ("store_cv_results" in parameters)]:
        np.testing.assert_allclose(
            getattr(found, name),
            np.squeeze(getattr(expected, name)) if name == "best_score_" else getattr(expected, name),
            rtol=1e-7,
            strict=True,
        )


def test_groups_reach_the_splitter_and_the_frame_reaches_a_scoring_function():
    X, y, _ = regression(60, 3)
    groups, seen = np.arange(60) % 3, []

    def scoring(model, frame, y):
        seen.append((model.alpha, frame["group"].unique().to_list()))
        return model.score(frame, y)

    frame = pl.DataFrame(X).with_columns(group=groups)
    with config_context(enable_metadata_routing=True):
        RidgeCV([1, 2], cv=GroupKFold(3), scoring=scoring).fit(frame, y, groups=groups)
    assert sorted(seen) == [(alpha, [group]) for alpha in (1, 2) for group in range(3)]


def test_a_model_file_keeps_the_results_and_a_splitter_as_its_count(tmp_path):
    X, y, _ = regression(60, 3)
    for model in (RidgeCV(store_cv_results=True), RidgeCV(cv=KFold(4))):
        briskit.save(model.fit(X, y), tmp_path / "model.brisk")
        loaded = briskit.load(tmp_path / "model.brisk")
        np.testing.assert_equal(getattr(loaded, "cv_results_", loaded.cv), getattr(model, "cv_results_", 4))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Ridge([1, 2]), "y has 1 and alpha has 2"),
        (Ridge([-1]), "alpha"),
        (RidgeCV([0, 1]), "above 0"),
        (RidgeCV(cv=3, store_cv_results=True), "store_cv_results"),
        (RidgeCV(), "cv=5"),
        (RidgeCV(cv=[]), "no folds"),
        (RidgeCV(cv=[([0], [10**6])]), "Fold 1 of cv does not fit"),
    ],
    ids=str,
)
def test_what_cannot_be_done_is_refused(model, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(sparse.eye_array(30_000), np.arange(30_000.0))


@pytest.mark.parametrize(("scale", "is_weighted"), [(1, False), (1, True), (1e-25, False), (1e25, False)])
def test_products_in_float32_lead_to_the_answer_of_float64_or_give_way(scale, is_weighted):
    X, y, weights = regression(1400, 2000, outputs=2, is_weighted=is_weighted)
    alpha, problem = 10 * scale**2, Problem(X * scale, y, weights, True)
    with serial_blas():
        rough, exact = ByRows(problem).solve_roughly_first(alpha), ByRows(problem).solve(alpha, slice(None))
    assert (rough is None) == (scale != 1)
    found = Ridge(alpha).fit(problem.matrix, y, weights).coef_
    np.testing.assert_array_equal(found, exact if rough is None else rough)
    np.testing.assert_allclose(found * scale, exact * scale, rtol=0, atol=1e-10)


def test_folds_in_any_form_are_saved_as_their_number(tmp_path):
    X, y, _ = regression(12, 2)
    for cv, count in [(LeaveOneOut(), 12), (KFold(3).split(X), 3)]:
        briskit.save(RidgeCV(cv=cv, scoring="neg_mean_absolute_error").fit(X, y), tmp_path / "model.brisk")
        assert briskit.load(tmp_path / "model.brisk").cv == count
