from fractions import Fraction

import numpy as np
import pytest

from briskit._engines.columns.cellwise import any_by_column
from briskit._engines.columns.hashing import addresses, number_items, number_objects
from briskit._engines.columns.moments import column_moments
from briskit._engines.columns.numbers import Numbers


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
