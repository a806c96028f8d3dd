import re
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model as theirs
from threadpoolctl import threadpool_limits

import briskit
from briskit import InputError
from briskit.linear_model import LinearRegression, RANSACRegressor, Ridge, RidgeCV
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only
from tests.linear_model.tables import regression, words

NIST = {"Filip": 5, "Wampler5": 5} | dict.fromkeys(["Longley", "NoInt1", "NoInt2", "Norris", "Pontius"], 7)
NIST |= {f"Wampler{number}": 7 for number in range(1, 5)}


def correct_digits(found, certified):
    return -np.log10(np.abs(found / certified - 1).max() + 1e-17)


@pytest.mark.parametrize("name", NIST)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_certified_figures_of_nist(data_dir, name, form):
    lines = (data_dir / "nist" / f"{name}.dat").read_text().splitlines()
    certified, errors = np.array([line.split()[1:] for line in lines[30:60] if re.match(r"\s*B\d", line)], float).T
    table, has_intercept = np.loadtxt(lines[60:]), not name.startswith("NoInt")
    X = table[:, 1:] if name == "Longley" else table[:, 1:] ** np.arange(1, len(certified) + 1 - has_intercept)
    for order in (slice(None), slice(None, None, -1)):
        found = LinearRegression(fit_intercept=has_intercept).fit(form(X[order]), table[order, 0]).summary()
        assert correct_digits(found.coefficients, certified) >= NIST[name]
        assert not errors.any() or correct_digits(found.standard_errors, errors) >= 6


@pytest.mark.parametrize("shape", [(200, 5), (3000, 40), (30, 30), (20, 70)], ids=str)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_fit_is_that_of_scikit_learn_where_that_is_sound(shape, fit_intercept, is_weighted):
    X, y, weights = regression(*shape, outputs=2, is_weighted=is_weighted)
    expected = theirs.LinearRegression(fit_intercept=fit_intercept, tol=1e-12).fit(X, y, weights)
    for table in (X, sparse.csr_array(X))[: 1 + (X.size < 10_000)]:
        found = LinearRegression(fit_intercept=fit_intercept).fit(table, y, weights)
        np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-9)
        np.testing.assert_allclose(found.intercept_, expected.intercept_, atol=1e-8)
        if table is X:
            assert found.rank_ == expected.rank_
            np.testing.assert_allclose(found.singular_, expected.singular_[: len(found.singular_)], atol=1e-8)


@pytest.mark.parametrize(
    ("scale", "dtype"), [(1, np.float64), (1e-3, np.float64), (1e6, np.float64), (1, np.float32), (1e6, np.float32)]
)
def test_a_column_equal_to_another_plus_two_shares_its_coefficient(scale, dtype):
    X, y, _ = regression(500, 3)
    X = (X * [scale, 1e-8, 1]).astype(dtype)
    alone, both = (LinearRegression().fit(table, y) for table in (X, np.column_stack([X, X[:, 0] + 2])))
    assert both.rank_ == 3
    expected = np.append(alone.coef_, alone.coef_[0]) / [2, 1, 1, 2]
    np.testing.assert_allclose(both.coef_, expected, rtol=1e-9 if dtype is np.float64 else 1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_dependent_columns_get_the_shortest_coefficients(seed):
    draw = np.random.default_rng(seed)
    n_rows, rank, n_columns = draw.integers(30, 3000), draw.integers(1, 8), draw.integers(8, 60)
    X = draw.normal(size=(n_rows, rank)) @ draw.normal(size=(rank, n_columns))
    X = np.column_stack([X, np.eye(4)[np.arange(n_rows) % 4], np.full(n_rows, 14.62)])
    y = draw.normal(size=n_rows)
    model = LinearRegression().fit(X, y)
    assert model.rank_ == rank + 3
    np.testing.assert_allclose(model.coef_, np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ (y - y.mean()), atol=1e-10)


@pytest.mark.parametrize(
    "table", [regression(300, 6), regression(10, 30), words(3000, 1200)], ids=["tall", "wide", "sparse"]
)
@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_the_scale_of_a_column_does_not_change_the_fit(table, factor):
    X, y, _ = table
    scaled = X @ sparse.diags_array(np.where(np.arange(X.shape[1]) == 1, factor, 1.0))
    before, after = (LinearRegression(tol=1e-10).fit(each, y).predict(each) for each in (X, scaled))
    np.testing.assert_allclose(after, before, atol=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_dependences_never_spoil_the_fit_of_ill_conditioned_columns_of_any_scale(seed):
    draw = np.random.default_rng(seed)
    plain, y, (left, _, right) = draw.normal(size=(300, 6)), draw.normal(size=300), np.linalg.svd(draw.random((6, 6)))
    X = (plain @ (left * np.geomspace(1, 0.1 ** (seed % 6), 6)) @ right)[:, [*range(6), 0, 1]]
    X = (X + seed % 5 * draw.normal(size=8)) * 10.0 ** draw.integers(-9, 9, 8)
    model = LinearRegression().fit(X, y)
    assert model.rank_ == 6
    np.testing.assert_allclose(model.predict(X), theirs.LinearRegression().fit(plain, y).predict(plain), atol=1e-8)


def test_rounding_in_the_means_of_a_long_sparse_table_is_no_column():
    X, y, _ = regression(30_000, 2)
    for offset in np.linspace(1, 4, 8):
        column = np.sort(X[:, 0]) - X[:, 0].mean() + offset  # in order, so that a running mean rounds the most
        table = sparse.csr_array(np.column_stack([column, 3 * column, X[:, 1]]))
        assert LinearRegression().fit(table, y).summary().dof == len(y) - 3


def test_an_offset_far_beyond_the_spread_costs_no_digits():
    X, y, _ = regression(20_000, 4)
    X = X.round()
    np.testing.assert_allclose(LinearRegression().fit(X + 1.7e9, y).coef_, LinearRegression().fit(X, y).coef_, 1e-12)


def test_rows_without_weight_give_a_wide_table_singular_values_of_zero():
    X, y, _ = regression(6, 9)
    found, expected = (each().fit(X, y, np.arange(6) // 2) for each in (LinearRegression, theirs.LinearRegression))
    np.testing.assert_allclose(found.singular_, expected.singular_, atol=1e-12)


def test_repeated_rows_of_a_wide_table_are_averaged():
    X, y, _ = regression(12, 40)
    X[1] = X[0]
    model = LinearRegression().fit(X, y)
    np.testing.assert_allclose(model.predict(X), [y[:2].mean()] * 2 + list(y[2:]))
    np.testing.assert_allclose(model.coef_, np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y, atol=1e-11)
    assert model.rank_ == 10


@pytest.mark.parametrize("X", [[[1.0, 2.0]], [[5.0], [5.0], [5.0]], np.zeros((3, 4))], ids=["row", "constant", "wide"])
@pytest.mark.parametrize("model", [LinearRegression(), LinearRegression(positive=True), Ridge()], ids=str)
def test_without_any_spread_the_fit_is_the_mean(X, model):
    y = np.arange(len(X)) + 3.0
    assert model.fit(X, y).predict(np.add(X, 1)).tolist() == [y.mean()] * len(y)


@pytest.mark.parametrize("shape", [(500, 20), (15, 18)], ids=str)
def test_positive_coefficients_are_the_best_such(shape):
    X, y, weights = regression(*shape, is_weighted=True)
    found, expected = (each(positive=True).fit(X, y, weights) for each in (LinearRegression, theirs.LinearRegression))
    assert found.coef_.min() == 0
    np.testing.assert_allclose(found.predict(X)[weights > 0], expected.predict(X)[weights > 0], atol=1e-9)


def test_a_large_tol_drops_weak_directions_as_in_scikit_learn():
    X, y, _ = regression(100, 4)
    X[:, 0] *= 1e-3
    found, expected = (each(tol=0.01).fit(X, y) for each in (LinearRegression, theirs.LinearRegression))
    assert found.rank_ == expected.rank_ == 3
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-12)


@pytest.mark.parametrize("shape", [(4000, 1500), (300, 2000)], ids=str)
def test_a_large_sparse_table_is_fitted_as_well_as_by_scikit_learn(shape):
    X, y, weights = words(*shape)
    found, expected = (each().fit(X, y, weights) for each in (LinearRegression, theirs.LinearRegression))
    assert found.score(X, y, weights) >= expected.score(X, y, weights) - 1e-10
    if shape[0] < shape[1]:
        np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-3)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), RidgeCV()], ids=str)
@pytest.mark.parametrize(
    "table", [regression(40_000, 40), regression(300, 700), words(9000, 1100)], ids=["tall", "wide", "sparse"]
)
def test_threads_change_no_bit(model, table):
    if isinstance(model, RidgeCV) and sparse.issparse(table[0]):  # it decomposes a square of the columns
        table = words(4000, 420)
    with briskit.threads(1), threadpool_limits(1):
        expected = model.fit(*table).coef_
    np.testing.assert_array_equal(model.fit(*table).coef_, expected)


@pytest.mark.parametrize("library", [pl, pd])
def test_a_long_frame_is_fitted_where_it_lies(library):
    X, y, _ = regression(100_000, 30)
    X[:, 0] = X[:, 0].round()
    frame = library.DataFrame({f"c{at}": column.astype(float if at else int) for at, column in enumerate(X.T)})
    expected = LinearRegression().fit(X, y).predict(X)
    tracemalloc.start()
    try:
        found = LinearRegression().fit(frame, y).predict(frame)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 4
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(found, expected)


def test_values_whose_squares_overflow_are_refused():
    X, y, _ = regression(50, 3)
    with pytest.raises(InputError, match="too large"):
        LinearRegression().fit(X * 1e200, y)


def test_ransac_knows_it_for_a_line():
    X, y, _ = regression(100, 2)
    assert RANSACRegressor(LinearRegression(), random_state=0).fit(X, y).score(X, y) > 0.5


@posix_only
def test_ctrl_c_ends_a_long_fit():
    X, y, _ = regression(2000, 100)
    LinearRegression().fit(X, y)
    vast = np.broadcast_to(np.random.default_rng(0).random(3000), (2_000_000, 3000))
    assert_ctrl_c_ends(lambda: LinearRegression().fit(vast, np.zeros(len(vast))))
