import numpy as np
import pytest

from briskit._engines.boosting.bins import Binning, bin_table
from briskit._engines.boosting.losses import quantile_range


def binned(values, max_bins=255):
    bins = bin_table(
        values[:, None], np.zeros(1, np.int64), None, np.ones(len(values), bool), Binning(max_bins, 1, 1, 0), 1
    )
    return bins.edges[: bins.edge_starts[1]], bins.by_feature


@pytest.mark.parametrize("max_bins", [2, 8, 9, 64, 255])
@pytest.mark.parametrize("n_distinct", [1, 2, 255, 256, 5000])
def test_a_slot_is_the_first_edge_that_is_not_below_the_value(n_distinct, max_bins):
    draw = np.random.default_rng(0)
    values = draw.choice(np.append(draw.standard_cauchy(n_distinct), np.nan), 20_000)
    edges, slots = binned(values, max_bins)
    np.testing.assert_array_equal(slots, np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values)))
    assert len(edges) == len(set(slots) - {0}) == min(n_distinct, max_bins)


def test_bins_are_even_and_a_common_value_takes_only_one():
    values = np.append(np.random.default_rng(0).normal(size=25_400), np.zeros(100_000))
    counts = np.sort(np.bincount(binned(values)[1])[1:])
    assert 100_000 <= counts[-1] <= 100_050
    assert 50 <= counts[0] <= counts[-2] <= 101


def test_neighbouring_floats_and_the_largest_ones_get_bins_of_their_own():
    top = np.finfo(np.float64).max
    assert binned(np.array([-top, 1 + 2**-52, 1 + 2**-51, top * 0.9, top]))[1].tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("quantile", [0.01, 0.25, 0.5, 0.9])
@pytest.mark.parametrize("size", [1, 2, 8, 33])
def test_the_middle_of_a_quantiles_range_is_numpys_averaged_quantile(size, quantile):
    draw = np.random.default_rng(size)
    values, counts = draw.normal(size=size), draw.integers(1, 4, size)
    expected = np.quantile(np.repeat(values, counts), quantile, method="averaged_inverted_cdf")
    assert np.mean(quantile_range(np.repeat(values, counts), None, quantile)) == pytest.approx(expected)
    assert np.mean(quantile_range(values, counts * 1.0, quantile)) == pytest.approx(expected)
