import numpy as np
import pandas as pd
import pytest
from sklearn import impute

import briskit
from briskit.impute import KNNImputer, SimpleImputer
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only


def with_gaps(rows, columns=6, share=0.2, seed=0):
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(rows, columns)) + 2 * draw.normal(size=(rows, 1))
    return X, np.where(draw.random(X.shape) < share, np.nan, X)


def manhattan(one, other, missing_values):
    shared = (one != missing_values) & (other != missing_values)
    return abs(one - other)[shared].mean() if shared.any() else np.nan


@pytest.mark.parametrize("rows", [3, 33, 200])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"n_neighbors": 1, "add_indicator": True},
        {"n_neighbors": 12, "weights": "distance", "keep_empty_features": True},
        {"weights": lambda distances: np.exp(-distances)},
        {"weights": lambda distances: None},
    ],
)
def test_fills_as_scikit_learn_does(rows, parameters):
    X, queries = with_gaps(rows)[1], with_gaps(50, share=0.4, seed=1)[1]
    X[:, 1], X[2:, 4], queries[0] = np.nan, np.nan, np.nan  # no donors, too few, and no shared column
    ours, theirs = (each(**parameters).fit(X) for each in (KNNImputer, impute.KNNImputer))
    for table in (X, queries):
        np.testing.assert_allclose(ours.transform(table), theirs.transform(table), atol=1e-9)
    assert len(ours.get_feature_names_out()) == theirs.transform(X).shape[1]


@pytest.mark.parametrize("metric", ["nan_euclidean", manhattan])
def test_another_mark_and_a_metric_of_ones_own(metric):
    X = np.nan_to_num(with_gaps(40)[1], nan=-99)
    parameters = {"missing_values": -99, "metric": metric, "weights": "distance", "add_indicator": True}
    expected = impute.KNNImputer(**parameters).fit_transform(X)
    np.testing.assert_allclose(KNNImputer(**parameters).fit_transform(X), expected, atol=1e-9)


def test_large_numbers_keep_their_small_differences_and_ties_go_to_the_earlier_row():
    X = np.array([[1.7e9, 10], [1.7e9 + 2, 20], [1.7e9 + 3, 30]])
    queries = [[1.7e9 + 1, None], [1.7e9 + 2.9, None]]
    assert KNNImputer(n_neighbors=1).fit(X).transform(queries)[:, 1].tolist() == [10, 30]


def test_only_exact_matches_count_under_distance_weights():
    X = [[1, 10], [1, 20], [2, 90]]
    assert KNNImputer(weights="distance").fit(X).transform([[1, None]])[0, 1] == 15


def test_it_beats_the_mean_on_related_columns():
    truth, X = with_gaps(500)
    knn, mean = (np.square(each().fit_transform(X) - truth).sum() for each in (KNNImputer, SimpleImputer))
    assert knn < mean / 2


def test_the_training_rows_are_its_own_and_only_copy_false_fills_in_place():
    X = with_gaps(50)[1]
    given = X.copy()
    model = KNNImputer(copy=False).fit(given)
    expected = KNNImputer().fit_transform(X)
    assert model.transform(given) is given
    np.testing.assert_array_equal(given, expected)
    np.testing.assert_array_equal(model.transform(X), expected)


def test_text_and_infinity_are_located():
    with pytest.raises(briskit.InputError, match=r"'town'.*TableEncoder"):
        KNNImputer().fit(pd.DataFrame({"size": [1, 2], "town": ["Ayr", "Bath"]}))
    with pytest.raises(briskit.InputError, match="infinity in row 2 of column 'x0'"):
        KNNImputer().fit([[1, 2]]).transform([[1, None], [np.inf, None]])


@posix_only
def test_ctrl_c_ends_a_long_transform():
    X = with_gaps(60_000)[1]
    model = KNNImputer().fit(X)
    model.transform(X[:50])
    assert_ctrl_c_ends(lambda: model.transform(X), after=0.2)
