import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from briskit._engines.boosting import links
from briskit._runtime.structs import entry

RAW = np.random.default_rng(0).normal(size=(60, 5)) * np.geomspace(1e-3, 1e4, 60)[:, None]


@pytest.mark.parametrize("scale", [1.0, 2.0])
def test_both_logistic_probabilities_keep_their_digits(scale):
    entry(links.logistic)(RAW, scale, pairs := np.empty((RAW.size, 2)))
    assert_allclose(pairs, special.expit(RAW.reshape(-1, 1) * [-scale, scale]), rtol=1e-15, atol=1e-300)


def test_softmax_equals_scipys_however_large_the_scores():
    entry(links.softmax)(found := RAW.copy(), 5)
    assert_allclose(found, special.softmax(RAW, axis=1), rtol=1e-15, atol=1e-300)
