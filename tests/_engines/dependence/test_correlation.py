import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from briskit._engines.dependence.correlation import correlations, correlations_with, repeated_columns

each_method = pytest.mark.parametrize("method", ["pearson", "spearman"])


def awkward(rows, gaps):
    draw = np.random.default_rng(rows)
    X = (draw.normal(size=(rows, 8)) + draw.normal(size=(rows, 1))).round(1)
    X[:, 1], X[:, 2], X[:, 3] = 14.62, X[:, 2] > 0, X[:, 3] * 1e-12
    X[:, 3:][draw.random((rows, 5)) < gaps] = np.nan
    if gaps:
        X[X[:, 2] == 0, 6], X[:, 7] = np.nan, np.nan  # column 2 is constant on the rows of column 6
    return X


@each_method
@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("rows", [1, 5, 200, 20_000])
def test_each_pair_is_correlated_on_the_rows_that_both_have(method, gaps, rows):
    X = awkward(rows, gaps)
    expected, is_known = pd.DataFrame(X).corr(method).to_numpy(), (X == X).astype(int)
    for matrix in (X, np.asfortranarray(X)):
        found = correlations(matrix, method == "spearman")
        np.testing.assert_allclose(found.values, expected, atol=1e-12)
        np.testing.assert_array_equal(found.values, found.values.T)
        np.testing.assert_array_equal(found.counts, is_known.T @ is_known)
        with_first = correlations_with(matrix, X[:, 0], method == "spearman")
        np.testing.assert_allclose(with_first.values, expected[0], atol=1e-12)
        np.testing.assert_array_equal(with_first.counts, is_known.sum(axis=0))


@each_method
def test_a_sparse_matrix_gives_what_its_array_does(method):
    X = awkward(300, 0) * (np.random.default_rng(0).random((300, 8)) < [0.3, 1, 0.5, 0.2, 0, 1, 0.01, 0.4])
    matrix, expected = sparse.csr_array(X), pd.DataFrame(X).corr(method).to_numpy()
    np.testing.assert_allclose(correlations(matrix, method == "spearman").values, expected, atol=1e-12)
    np.testing.assert_allclose(correlations_with(matrix, X[:, 0], method == "spearman").values, expected[0], atol=1e-12)


def test_shared_rows_far_from_the_rest_of_a_column_lose_no_digits():
    X = np.array([[1e9 + 1, 1], [1e9 + 2, 2], [1e9 + 4, 4], [0, np.nan], [-1e9, np.nan]])
    assert correlations(X).values[0, 1] == pytest.approx(1, abs=1e-14)


def test_the_fuller_of_two_columns_is_kept_and_a_few_shared_rows_prove_nothing():
    a, b = np.random.default_rng(0).normal(size=(2, 100))
    rows = np.arange(100)
    columns = [np.where(rows > 5, a, np.nan), -2 * a, np.where(rows < 52, b, np.nan), np.where(rows > 48, b, np.nan), a]
    assert repeated_columns(correlations(np.column_stack(columns)), 1).tolist() == [1, -1, -1, -1, 1]
