import doctest
import re
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sklearn.linear_model
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

import briskit
from briskit import InputError, linear_model
from briskit.linear_model import ElasticNet, ElasticNetCV, Lasso, LassoCV, enet_path, lasso_path
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

SHAPES = {"tall": (300, 12), "wide": (50, 450), "tall and sparse": (300, 30), "wide and sparse": (200, 600)}
each_shape = pytest.mark.parametrize("shape", SHAPES)


def table(shape, seed=0):
    draw = np.random.default_rng(seed)
    rows, columns = SHAPES.get(shape, shape)
    X = draw.normal(1, 1, (rows, columns)) + draw.normal(size=(rows, 1))
    if "sparse" in shape:
        X *= draw.random(X.shape) < 0.1
    y = X[:, :8] @ draw.normal(0, 2, 8) + draw.normal(3, 1, rows)
    return sparse.csr_array(X) if "sparse" in shape else X, y, draw.integers(0, 4, rows)


def objective(X, y, coef, intercept, alpha, l1_ratio, weights=None):
    penalty = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * (coef @ coef) / 2
    return np.average((y - X @ coef - intercept) ** 2, weights=weights) / 2 + alpha * penalty


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **options)


@each_shape
@pytest.mark.parametrize("seed", range(12))
def test_the_objective_is_no_higher_than_that_of_scikit_learn_at_the_same_tolerance(shape, seed):
    X, y, weights = table(shape, seed)
    weights = weights if seed & 1 else None
    alpha, l1_ratio, tol = [0.3, 0.05, 0.01][seed % 3], [1, 0.5, 0.9, 1, 0][seed % 5], [1e-4, 1e-2, 1e-7][seed // 4]
    options = {"l1_ratio": l1_ratio, "tol": tol, "fit_intercept": not seed & 2, "positive": seed in (5, 6)}
    ours = ElasticNet(alpha, **options).fit(X, y, weights)
    theirs = quietly(sklearn.linear_model.ElasticNet(alpha, **options).fit, X, y, weights)
    found, bound = (objective(X, y, each.coef_, each.intercept_, alpha, l1_ratio, weights) for each in (ours, theirs))
    assert found <= bound * (1 + 1e-13)
    assert 0 <= ours.dual_gap_ <= tol * np.average(y**2, weights=weights)


def test_it_equals_the_exact_path_of_least_angle_regression():
    X, y = load_diabetes(return_X_y=True)
    alphas, _, expected = sklearn.linear_model.lars_path(X, y - y.mean(), method="lasso")
    np.testing.assert_allclose(lasso_path(X, y - y.mean(), alphas=alphas, tol=1e-10)[1], expected, atol=1e-5)


def test_powers_of_one_unscaled_column_converge_by_default():
    X = np.linspace(1, 30, 200)[:, None] ** np.arange(1, 7)
    y = np.sin(X[:, 0] / 4)
    with pytest.warns(ConvergenceWarning):
        theirs = sklearn.linear_model.Lasso(1e-3).fit(X, y)
    found, bound = (objective(X, y, each.coef_, each.intercept_, 1e-3, 1) for each in (Lasso(1e-3).fit(X, y), theirs))
    assert found < bound / 2


@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": 1e-15}, {"alpha": 0, "tol": 0}], ids=str)
def test_without_a_penalty_it_is_least_squares(options):
    X, y = load_diabetes(return_X_y=True)
    expected = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]
    np.testing.assert_allclose(Lasso(**options).fit(X, y).coef_, expected[:-1], rtol=1e-6)


@each_shape
def test_columns_and_targets_far_from_zero_give_the_same_coefficients(shape):
    X, y, _ = table(shape)
    far = X + np.eye(1, X.shape[1]) * 1e7
    model = Lasso(0.05, tol=1e-8)
    expected = model.fit(X, y).coef_
    given = sparse.csc_array(far) if "sparse" in shape else far
    np.testing.assert_allclose(model.fit(given, y + 1e7).coef_, expected, atol=1e-5)
    assert given[:, [0]].min() > 1e6


@each_shape
def test_weights_are_repeats_and_a_row_without_any_has_no_say(shape):
    X, y, weights = table(shape)
    repeated, scales = np.repeat(np.arange(len(y)), weights), np.where(weights, 1, 1e12)
    expected = ElasticNet(0.05, tol=1e-10).fit(X[repeated], y[repeated])
    found = ElasticNet(0.05, tol=1e-10).fit(X * scales[:, None], y * scales, weights * 1e-3)
    np.testing.assert_allclose(found.predict(X), expected.predict(X), atol=1e-7)


@each_shape
@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_several_targets_have_the_answers_and_shapes_of_scikit_learn(shape, n_targets, fit_intercept):
    X, y, _ = table(shape)
    Y = np.c_[y, y[::-1], np.full(len(y), 2.5)][:, :n_targets]
    ours, theirs = (
        module.Lasso(0.3, fit_intercept=fit_intercept, tol=1e-9, max_iter=20_000).fit(X, Y)
        for module in (linear_model, sklearn.linear_model)
    )
    for name in ("coef_", "intercept_", "dual_gap_", "n_iter_", "sparse_coef_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5, strict=True)


@each_shape
def test_a_warm_start_resumes_and_spares_the_earlier_coefficients(shape):
    X, y, _ = table(shape)
    model = Lasso(0.05, warm_start=True).fit(X, y)
    assert model.n_iter_ > 2 >= model.fit(X, y).n_iter_
    earlier, kept = model.coef_, model.coef_.copy()
    np.testing.assert_allclose(model.set_params(alpha=0.2).fit(X, y).coef_, Lasso(0.2).fit(X, y).coef_, atol=1e-4)
    np.testing.assert_array_equal(earlier, kept)
    with pytest.raises(InputError, match="warm_start"):
        model.fit(X[:, :5], y)


@each_shape
@pytest.mark.parametrize("model", [Lasso(0.01, max_iter=2), LassoCV(alphas=3, max_iter=1)], ids=["one", "search"])
def test_stopping_short_is_said_once_with_the_cure(shape, model):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        model.fit(*table(shape)[:2])
    assert (len(caught), caught[0].filename, model.n_iter_) == (1, __file__, model.max_iter)


@each_shape
@pytest.mark.parametrize(("cell", "message"), [(np.nan, "NaN in row 8 of column 'x9'"), (1e200, "too large")])
@pytest.mark.parametrize("fit", [Lasso().fit, LassoCV(alphas=2).fit, lasso_path], ids=["one", "search", "path"])
def test_a_cell_that_spoils_the_sums_is_refused(shape, cell, message, fit):
    X, y, _ = table(shape)
    X = X.toarray() if "sparse" in shape else X
    X[7, 9] = cell
    with pytest.raises(InputError, match=message):
        fit(sparse.csc_array(X) if "sparse" in shape else X, y)


@each_shape
@pytest.mark.parametrize("options", [{"l1_ratio": 1.0}, {"l1_ratio": 0.3, "positive": True}], ids=str)
def test_a_path_has_the_grid_of_scikit_learn_and_no_higher_objectives(shape, options):
    X, y, _ = table(shape)
    alphas, coefs, gaps, n_sweeps = enet_path(X, y, alphas=12, eps=0.02, return_n_iter=True, **options)
    expected = quietly(sklearn.linear_model.enet_path, X, y, alphas=12, eps=0.02, **options)
    np.testing.assert_allclose(alphas, expected[0])
    assert (coefs.shape, len(gaps), len(n_sweeps), coefs[:, 0].any()) == (expected[1].shape, 12, 12, False)
    for alpha, *both in zip(alphas, coefs.T, expected[1].T, strict=True):
        found, bound = (objective(X, y, coef, 0, alpha, options["l1_ratio"]) for coef in both)
        assert found <= bound * (1 + 1e-11)


def test_a_path_takes_weights_a_start_and_several_targets():
    X, y, weights = table("tall")
    expected = Lasso(0.1, fit_intercept=False, tol=1e-10).fit(X, y, weights).coef_
    _, coefs, _, n_sweeps = Lasso.path(
        X, y, l1_ratio=1, alphas=[0.1], coef_init=expected, sample_weight=weights, return_n_iter=True
    )
    np.testing.assert_allclose(coefs[:, 0], expected)
    assert n_sweeps == [1]
    is_used = lasso_path(X, np.c_[y, y[::-1]], n_alphas=5)[1] != 0
    assert is_used.shape == (2, 12, 5) and (is_used[0] == is_used[1]).all()
    for options, message in (
        ({"tolerance": 1}, "tolerance"),
        ({"coef_init": [1]}, "coef_init"),
        ({"l1_ratio": 0}, "l1_ratio=0"),
    ):
        with pytest.raises(InputError, match=message):
            enet_path(X, y, **options)


@pytest.mark.parametrize("function", [lasso_path, enet_path])
def test_the_example_of_a_path_runs(function):
    [example] = doctest.DocTestFinder().find(function, globs={function.__name__: function})
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def test_the_example_in_the_manual_runs():
    page = (Path(__file__).parents[2] / "docs" / "linear-models.md").read_text("utf-8")
    program, found = re.search(r"## Lasso.*?```python\n(.*?)```", page, re.DOTALL)[1], {}
    exec(program, found)
    assert found["coefs"].shape == (10, 100)


def assert_same_search(ours, theirs):
    for name in ("alphas_", "mse_path_", "alpha_", "coef_", "intercept_"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), rtol=1e-5, atol=1e-6, err_msg=name, strict=True
        )


@pytest.mark.parametrize("shape", [*SHAPES])
@pytest.mark.parametrize(
    ("cv", "options"),
    [
        (3, {}),
        (KFold(3, shuffle=True, random_state=0), {"l1_ratio": [0.7, 1.0], "fit_intercept": False}),
        (ShuffleSplit(2, random_state=0), {"positive": True}),
        (TimeSeriesSplit(2), {"alphas": [0.2, 1.0, 0.5], "l1_ratio": [0.5, 0.9]}),
        ([(np.arange(40) % 30, np.arange(-10, 0))], {}),
    ],
)
def test_a_search_has_the_errors_and_choice_of_scikit_learn(shape, cv, options):
    X, y, weights = table(shape)
    weights = weights + 0.5 if "l1_ratio" in options else None
    options = {"alphas": 5, "eps": 0.05, "cv": cv, "tol": 1e-10, "max_iter": 50_000} | options
    ours, theirs = (
        module.ElasticNetCV(**options).fit(X, y, weights) for module in (linear_model, sklearn.linear_model)
    )
    assert_same_search(ours, theirs)
    assert ours.l1_ratio_ == theirs.l1_ratio_


def test_each_row_may_be_a_fold():
    X, y, _ = table((20, 9))
    options = {"alphas": 6, "cv": LeaveOneOut(), "tol": 1e-10, "max_iter": 50_000}
    assert_same_search(LassoCV(**options).fit(X, y), sklearn.linear_model.LassoCV(**options).fit(X, y))


def test_groups_reach_the_splitter_and_its_model_can_be_saved(tmp_path):
    X, y, _ = table("tall")
    groups, model = np.arange(len(y)) % 7, LassoCV(cv=GroupKFold(3))
    with pytest.raises(InputError, match="enable_metadata_routing"):
        model.fit(X, y, groups=groups)
    with config_context(enable_metadata_routing=True):
        briskit.save(model.fit(X, y, groups=groups), tmp_path / "model.brisk")
    assert_same_search(briskit.load(tmp_path / "model.brisk"), LassoCV(cv=GroupKFold(3).split(X, y, groups)).fit(X, y))


@pytest.mark.parametrize(
    ("cv", "message"),
    [([([0, 1], [300])], "300 rows"), ([([0, 1], [])], "Fold 1"), ([], "no folds"), (3, "Fold 1.*sample_weight")],
)
def test_an_impossible_fold_is_named(cv, message):
    X, y, _ = table("tall")
    with pytest.raises(InputError, match=message):
        LassoCV(cv=cv).fit(X, y, np.arange(300) >= 100)


@pytest.mark.parametrize("model", [Lasso(0.05), ElasticNetCV(alphas=4, eps=0.1, cv=3)], ids=["one", "search"])
@pytest.mark.parametrize("shape", [(150, 2100), (400, 250)], ids=str)
def test_threads_and_layouts_change_no_bit(model, shape):
    X, y, weights = table(shape)
    X = X.astype(np.float32)
    expected = model.fit(X.astype(np.float64), y, weights).predict(X)
    with briskit.threads(1):
        np.testing.assert_array_equal(model.fit(np.asfortranarray(X), y, weights).predict(X), expected)


@pytest.mark.parametrize("alpha", [0.05, 1e-4], ids=["few are used", "all are used"])
def test_a_long_frame_of_many_columns_is_not_copied(alpha):
    draw = np.random.default_rng(0)
    frame = pl.DataFrame(draw.random((401, 33_000), np.float32), orient="col")
    y = frame[:, :5].sum_horizontal().to_numpy() + draw.normal(size=len(frame))
    Lasso(alpha).fit(frame[:200], y[:200])  # compiling allocates too
    tracemalloc.start()
    try:
        model = Lasso(alpha).fit(frame, y)
        assert tracemalloc.get_traced_memory()[1] < frame.estimated_size() * 0.9
    finally:
        tracemalloc.stop()
    slopes = (y - model.predict(frame)).astype(np.float32) @ frame.to_numpy() / len(y)
    np.testing.assert_allclose(slopes[model.coef_ != 0], alpha * np.sign(model.coef_[model.coef_ != 0]), atol=1e-5)
    assert np.abs(slopes).max() < alpha + 1e-5


@posix_only
@pytest.mark.parametrize("model", [Lasso(1e-5, tol=0), LassoCV(eps=1e-6)], ids=["one", "search"])
def test_ctrl_c_ends_a_long_fit(model):
    X, y, _ = table((1500, 4000))
    Lasso(0.01).fit(X[:50], y[:50])
    assert_ctrl_c_ends(lambda: model.fit(X, y), after=0.4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [2, 3, 5])
def test_a_few_long_rows_converge_by_default(rows):
    for seed in range(30):
        draw = np.random.default_rng(seed)
        X, y = draw.normal(size=(rows, 130)) + draw.normal(0, 3, (rows, 1)), draw.normal(0, 10, rows)
        assert Lasso(0.1).fit(X, y).dual_gap_ <= 1e-4 * y.var()
