"""Contract 3: the answer is that of float64, and a row without weight has no say in it."""

import numpy as np
import pytest

from tests.contracts.subjects import TREES, WEIGHTED, answers, assert_same, each, numbers, quick


@each(TREES)
@pytest.mark.parametrize("pair", [(0, 1e-7), (20180131, 20180132), (1.7e9, 1.7e9 + 1), (1e300, 1.5e300)], ids=str)
def test_values_that_float32_confuses_are_told_apart(cls, pair):
    X = np.tile(pair, 30)[:, None].astype(np.float64)
    y = np.tile([0, 1], 30)
    np.testing.assert_allclose(quick(cls).fit(X, y).predict(X), y, rtol=0, atol=1e-12)


@each(WEIGHTED)
def test_a_row_of_zero_weight_has_no_influence(cls):
    X, y = numbers(cls)
    weights = np.arange(len(y)) % 4.0
    moved_X, moved_y = X.copy(), y.copy()
    moved_X[weights == 0] = 1e6
    moved_y[weights == 0] = y.max()
    expected = answers(quick(cls).fit(X, y, sample_weight=weights), X)
    assert_same(answers(quick(cls).fit(moved_X, moved_y, sample_weight=weights), X), expected)
