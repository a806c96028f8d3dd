import tracemalloc
from functools import reduce

import numpy as np
import pytest
from scipy import sparse

import briskit
from briskit._engines.columns.numbers import Numbers
from briskit._engines.moments.cross import CrossProducts, column_means, cross_products
from briskit._engines.moments.operands import across, down
from briskit._engines.moments.products import NotFiniteError, product
from briskit._engines.moments.projection import project

SHAPES = [(1, 1), (3, 1), (1, 9), (7, 8), (130, 7), (129, 23), (300, 33), (9000, 40), (140, 530)]


def table(shape, seed=0):
    """Values that float32 holds exactly."""
    return np.random.default_rng(seed).normal(3, 2, shape).astype(np.float32).astype(np.float64)


def layouts(X):
    columns = Numbers([column.copy()[:, None] for column in X.T], None) if X.shape[1] > 1 else X
    singles = X.astype(np.float32)
    return [
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        singles,
        singles.T.copy().T,
        columns,
    ]


def twin(X, weights=None):
    mean = np.average(X, axis=0, weights=weights)
    weights = np.ones(len(X)) if weights is None else weights
    return CrossProducts(weights.sum(), mean, (X - mean).T @ ((X - mean) * weights[:, None]))


def assert_close(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=1e-13 * max(1, np.abs(other).max()))


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_cross_products_equal_their_twin_with_the_same_bits_for_any_layout_and_threads(shape):
    X, targets, weights = table(shape), table((shape[0], 2), 1), np.random.default_rng(2).random(shape[0])
    rows = np.random.default_rng(3).integers(shape[0], size=shape[0] // 2 + 1)
    assert_close(cross_products(X), twin(X))
    np.testing.assert_allclose(column_means(X, weights, rows), twin(X[rows], weights[rows]).mean, rtol=1e-13)
    for chosen in (None, rows):
        with briskit.threads(1):
            expected = cross_products(X, targets, weights, chosen)
        kept = slice(None) if chosen is None else chosen
        assert_close(expected, twin(np.hstack([X, targets])[kept], weights[kept]))
        np.testing.assert_array_equal(expected.scatter, expected.scatter.T)
        for other in layouts(X):
            assert_same(cross_products(other, targets, weights, chosen), expected)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_products_over_rows_and_over_columns_equal_numpy(shape):
    X, factors, origin = table(shape), table((shape[0], 11), 1), table(shape[1], 2)
    rows = np.arange(0, shape[0], 31)
    for other in (X, *layouts(X)):
        assert_close([product(down(other, origin), down(factors))], [(X - origin).T @ factors])
        assert_close([product(across(other, origin, rows))], [(X[rows] - origin) @ (X[rows] - origin).T])


@pytest.mark.parametrize("n_outputs", [1, 2, 5, 27, 515])
@pytest.mark.parametrize("shape", [(5, 1), (700, 13), (301, 260)], ids=str)
def test_a_row_is_projected_to_the_same_bits_alone_in_any_layout_and_sparse(shape, n_outputs):
    X, offsets, origin = table(shape), table(n_outputs, 2), table(shape[1], 3)
    X[X < 3], factors = 0, table((n_outputs, shape[1]), 1) / 3
    expected = np.vstack([project(row[None], factors, offsets, origin) for row in X])
    assert_close([expected], [(X - origin) @ factors.T + offsets])
    for other in (X, *layouts(X)):
        np.testing.assert_array_equal(project(other, factors, offsets, origin), expected)
    np.testing.assert_array_equal(project(X, factors, offsets, origin, np.float32), expected.astype(np.float32))
    np.testing.assert_array_equal(project(sparse.csr_array(X), factors, offsets), project(X, factors, offsets))
    assert_close([project(sparse.csr_array(X), factors, offsets, origin)], [expected])


@pytest.mark.parametrize("density", [0.05, 0.6])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_sparse_cross_products_keep_the_digits_of_a_column_far_from_zero(density, is_weighted):
    draw = np.random.default_rng(0)
    X = draw.normal(size=(500, 40)) * (draw.random((500, 40)) < density)
    X[:, 3], X[:, 5], X[:, 7] = 1.7e9 + draw.integers(5, size=500), 14.62, 0
    targets, weights = table((500, 3)), draw.integers(3, size=500) / 3 if is_weighted else None
    found, expected = cross_products(sparse.csr_array(X), targets, weights), twin(np.hstack([X, targets]), weights)
    np.testing.assert_allclose(found.scatter, expected.scatter, atol=1e-8)
    np.testing.assert_allclose(found.mean, expected.mean, rtol=1e-12)
    np.testing.assert_allclose(column_means(sparse.csr_array(X), weights), expected.mean[:40], rtol=1e-12)
    assert not found.scatter[[5, 7]].any()


def test_chunks_merge_into_the_whole_also_where_one_has_no_weight():
    X, weights = table((400, 5)), np.arange(400.0) // 100
    chunks = [cross_products(X, None, weights, rows) for rows in np.arange(400).reshape(8, 50)]
    whole = reduce(CrossProducts.merged, chunks)
    assert_close(whole, twin(X, weights))
    assert_close([whole.about_zero()], [X.T @ (X * weights[:, None])])


def test_no_digits_are_lost_where_the_first_rows_mislead():
    X = table((100_000, 2))
    X[:128, 0], X[:, 1] = 1e9, 14.62
    found = cross_products(X)
    assert found.scatter[0, 0] == pytest.approx(np.square(X[:, 0] - X[:, 0].copy().mean()).sum(), rel=1e-14)
    assert (found.mean[1], found.scatter[1].tolist()) == (14.62, [0, 0])


@pytest.mark.parametrize("cell", [np.nan, np.inf, 1e308])
@pytest.mark.parametrize("n_rows", [2, 9000])
def test_what_is_not_finite_is_noticed(cell, n_rows):
    X = table((n_rows, 9))
    X[-1, -1] = cell
    for matrix in (X, sparse.csr_array(X), sparse.hstack([sparse.csr_array((n_rows, 90)), sparse.csr_array(X)])):
        with pytest.raises(NotFiniteError):
            cross_products(matrix)
        with pytest.raises(NotFiniteError):
            project(matrix, np.full((1, matrix.shape[1]), 2.0), np.zeros(1))


def test_a_tall_table_is_not_copied():
    X = np.asfortranarray(table((100_000, 30)), np.float32)
    cross_products(X[:10])
    tracemalloc.start()
    try:
        cross_products(X)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 10
    finally:
        tracemalloc.stop()
