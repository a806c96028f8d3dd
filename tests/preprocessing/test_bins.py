import numpy as np
import pytest

from briskit import InputError
from briskit.preprocessing import BinMeanSmoother, KBinsDiscretizer
from tests.preprocessing.peers import assert_alike, assert_same_fit, both, numbers, pair, settings

STRATEGIES = ["uniform", "quantile", "kmeans"]
METHODS = ["inverted_cdf", "averaged_inverted_cdf", "closest_observation", "hazen", "linear", "normal_unbiased"]


def compare(parameters, X, **fit):
    ours, theirs = pair(KBinsDiscretizer, **parameters)
    encoded = both(ours, theirs, lambda model: model.fit(X, **fit).transform(X * 1.234))
    assert_same_fit(ours, theirs)
    both(ours, theirs, lambda model: model.inverse_transform(encoded))


@settings(strategy=STRATEGIES, encode=["onehot", "onehot-dense", "ordinal"], n_bins=[4, [2, 3, 9, 17]])
def test_equals_scikit_learns(parameters):
    for X in (numbers(400), np.asfortranarray(numbers(5000, seed=1))):
        if parameters["strategy"] == "kmeans":
            X[:, 1] = np.sqrt(X[:, 1] + 99)  # rounding decides where a value goes that lies midway between centres
        compare(parameters, X)


@settings(quantile_method=METHODS, n_bins=[3, 10, 40], subsample=[None, 70], random_state=[0])
def test_quantiles_and_samples_equal_scikit_learns(parameters):
    compare(parameters, numbers(120))


@settings(strategy=STRATEGIES, subsample=[None, 50], random_state=[0], n_bins=[3])
def test_weights_equal_scikit_learns(parameters):
    compare(parameters, numbers(200), sample_weight=np.random.default_rng(0).integers(1, 4, 200))


def test_k_means_refills_empty_clusters_as_scikit_learns_does():
    draw = np.random.default_rng(0)
    compare({"strategy": "kmeans", "n_bins": 6}, np.append(draw.normal(size=200), [40, 55])[:, None])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_weights_count_as_repeated_rows_and_zero_as_none(strategy):
    X, weights = numbers(90), np.arange(90) % 3
    weighted = KBinsDiscretizer(3, strategy=strategy).fit(np.where(weights[:, None], X, 1e6), sample_weight=weights)
    assert_alike(weighted.bin_edges_, KBinsDiscretizer(3, strategy=strategy).fit(X.repeat(weights, 0)).bin_edges_)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_tiny_signal_keeps_its_bins_and_a_constant_has_one(strategy):
    X, model = numbers(100, 1), KBinsDiscretizer(strategy=strategy, encode="ordinal")
    assert_alike(model.fit_transform(X * 1e-12), model.fit_transform(X))
    with pytest.warns(UserWarning, match="constant"):
        assert not model.fit_transform(np.full((9, 1), 14.62)).any()


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_what_has_no_bin_is_located(value, word):
    X = numbers(50)
    fitted = KBinsDiscretizer(2).fit(X)
    X[41, 2] = value
    for action in (KBinsDiscretizer(subsample=3).fit, fitted.transform):
        with pytest.raises(InputError, match=f"{word} in row 42"):
            action(X)


def smoothed(values, *arguments, **parameters):
    return BinMeanSmoother(*arguments, **parameters).fit_transform(np.array(values, float)[:, None]).ravel().tolist()


def test_smoothing_gives_the_prices_of_han_kamber_and_pei():
    assert smoothed([4, 8, 15, 21, 21, 24, 25, 28, 34], 3) == [9, 9, 9, 22, 22, 22, 29, 29, 29]


@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
@pytest.mark.parametrize("seed", range(5))
def test_each_value_becomes_the_mean_of_those_in_its_bin(strategy, seed):
    X = numbers(97, gaps=0.1, seed=seed)
    model = BinMeanSmoother(2 + seed, strategy=strategy).fit(X)
    for values, edges, found in zip(X.T, model.bin_edges_, model.transform(X).T, strict=True):
        bins = np.where(np.isnan(values), -1, np.digitize(values, edges[1:-1]))
        np.testing.assert_allclose(found, [values[bins == each].mean() for each in bins], atol=1e-12)


@pytest.mark.parametrize("values", [[0] * 19 + [1], [0] + [1] * 19, [1 + 2**-52, 1 + 2**-51], [14.62] * 1000])
def test_ties_do_not_wipe_out_a_column(values):
    assert smoothed(values) == values


def test_an_empty_bin_gives_its_middle_and_an_empty_column_gaps():
    model = BinMeanSmoother(3, strategy="uniform").fit([[0, None], [9, None]])
    np.testing.assert_array_equal(model.transform([[4, 1], [99, 1]]), [[4.5, np.nan], [9, np.nan]])
