from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from briskit._engines.columns.cellwise import any_by_column
from briskit._engines.columns.entries import by_columns, row_parts
from briskit._engines.columns.hashing import addresses, number_items, number_objects
from briskit._engines.columns.moments import column_moments, sparse_moments
from briskit._engines.columns.numbers import Numbers
from briskit._engines.columns.order import sparse_quantiles


@pytest.mark.parametrize("n_distinct", [1, 50, 3000, 140_000])
@pytest.mark.parametrize("dtype", ["i8", ">i4", "f4", "U7", "S9", "M8[s]"])
def test_items_are_numbered_in_order_of_appearance(dtype, n_distinct):
    items = np.random.default_rng(0).permutation(np.arange(2 * n_distinct) // 2).astype(dtype)
    firsts, codes = number_items(items)
    np.testing.assert_array_equal(firsts, np.sort(np.unique(items, return_index=True)[1]))
    np.testing.assert_array_equal(items[firsts][codes], items)


def test_objects_are_numbered_by_identity_only_if_they_repeat():
    objects = np.array([["a", 1.5], [None, 2.5]] * 10, object)[:, 0]
    assert addresses(objects).tolist() == list(map(id, objects))
    assert number_objects(objects)[1].tolist() == [0, 1] * 10
    assert number_objects(np.arange(20.0).astype(object)) is None


@pytest.mark.parametrize("first", [1.7e9, 0])
def test_moments_lose_no_digits_far_from_zero_or_after_an_outlier(first):
    values = 1.7e9 + np.random.default_rng(0).normal(size=4100)
    values[0] = first
    exact = list(map(Fraction, values))
    mean = sum(exact) / len(exact)
    found = column_moments(Numbers([values[:, None]], None))
    assert found.mean[0] == pytest.approx(float(mean), rel=1e-15)
    assert found.variance[0] == pytest.approx(float(sum((each - mean) ** 2 for each in exact) / len(exact)), rel=1e-13)


@pytest.mark.parametrize("row", [0, 511, 1024, 1099])
def test_a_single_flag_is_found_in_any_row(row):
    flags = np.zeros((1100, 3), bool)
    flags[row, 1] = True
    assert any_by_column(flags).tolist() == [False, True, False]


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
def test_a_large_sparse_matrix_is_turned_and_summed_in_parts_as_in_one(kind):
    matrix = kind(sparse.random_array((40_001, 20), density=0.4, dtype=np.float32, rng=0))
    assert len(row_parts(matrix)) > 1
    found, expected = by_columns(matrix), matrix.tocsc()
    assert type(found) is type(expected)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part), strict=True)
    dense, weights = matrix.toarray().astype(np.float64), np.random.default_rng(0).random(40_001)
    moments = sparse_moments(matrix, weights)
    np.testing.assert_allclose(moments.variance, np.cov(dense.T, aweights=weights, ddof=0).diagonal(), rtol=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_sparse_quantiles_are_those_of_the_dense_twin(seed):
    draw = np.random.default_rng(seed)
    dense = draw.normal(size=(draw.integers(5, 30), 40)) + draw.normal(size=40)
    dense[draw.random(dense.shape) < draw.random(40)] = 0
    dense[1:][draw.random(dense[1:].shape) < 0.1] = np.nan
    shares = draw.choice([0, 0.25, 0.5, 0.6, 1], 2)
    found = sparse_quantiles(sparse.csc_array(dense), shares)
    np.testing.assert_allclose(found, np.nanquantile(dense, shares, axis=0), atol=1e-14)
