import numpy as np
import pytest
import sklearn.discriminant_analysis
import sklearn.linear_model
import sklearn.naive_bayes
import sklearn.neighbors
from sklearn.base import clone

import briskit
from briskit.ensemble import BaggingClassifier, BaggingRegressor
from briskit.linear_model import LinearRegression
from briskit.neighbors import KNeighborsRegressor
from briskit.tree import DecisionTreeRegressor
from tests._members.twins import table


@pytest.mark.parametrize(
    "member", [DecisionTreeRegressor(max_depth=3), LinearRegression(), KNeighborsRegressor()], ids=type
)
@pytest.mark.parametrize("replaces", [True, False])
def test_each_member_is_fitted_on_the_rows_and_columns_that_are_listed(member, replaces):
    X, y = table(n_classes=0)
    bag = BaggingRegressor(member, 4, max_samples=0.5, max_features=4, bootstrap=replaces, random_state=0).fit(X, y)
    predictions = []
    for fitted, rows, columns in zip(bag, bag.estimators_samples_, bag.estimators_features_, strict=True):
        assert (len(rows), len(set(rows)) < 200, len(set(columns))) == (200, replaces, 4)
        predictions.append(clone(fitted).fit(X[np.ix_(rows, columns)], y[rows]).predict(X[:, columns]))
    np.testing.assert_allclose(bag.predict(X), np.mean(predictions, axis=0), atol=1e-9)


@pytest.mark.parametrize("member", [None, sklearn.linear_model.Ridge()], ids=["trees", "ridge"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_a_row_that_no_member_left_out_is_not_scored(member, n_outputs):
    X, y = table(n_classes=0)
    y = y + 50 if n_outputs == 1 else np.column_stack([y + 50, -y])
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        bag = BaggingRegressor(member, 3, oob_score=True, random_state=0).fit(X, y)
    predictions = np.array([each.predict(X) for each in bag])
    for own, rows in zip(predictions, bag.estimators_samples_, strict=True):
        own[rows] = np.nan
    expected = np.ma.masked_invalid(predictions).mean(axis=0).filled(np.nan)
    np.testing.assert_allclose(bag.oob_prediction_, expected)
    is_scored = ~np.isnan(expected.reshape(len(y), -1)[:, 0])
    assert 0 < is_scored.sum() < len(y)
    assert bag.oob_score_ == pytest.approx(sklearn.metrics.r2_score(y[is_scored], expected[is_scored]))


def test_the_out_of_bag_score_of_random_labels_is_chance():
    X, y = table(rows=1000)[0], np.random.default_rng(1).integers(2, size=1000)
    bag = BaggingClassifier(n_estimators=30, oob_score=True, random_state=0).fit(X, y)
    assert bag.score(X, y) > 0.99
    assert bag.oob_score_ == pytest.approx(0.5, abs=0.05)


@pytest.mark.filterwarnings("ignore:.*(OOB|one sample)")
@pytest.mark.parametrize(
    "member",
    [sklearn.neighbors.KNeighborsClassifier(1), sklearn.discriminant_analysis.LinearDiscriminantAnalysis()],
    ids=type,
)
@pytest.mark.parametrize("n_common", [2, 3])
def test_a_class_that_some_members_never_saw_keeps_its_column(member, n_common):
    X, y = table(n_classes=n_common)
    y, X[0] = y + 1, 30
    y[0] = 0
    bag = BaggingClassifier(member, 8, oob_score=True, random_state=0).fit(X, y)
    knows = [0 in rows for rows in bag.estimators_samples_]
    assert 0 < sum(knows) < 8
    assert bag.predict_proba(X[:1])[0, 0] == pytest.approx(np.mean(knows))
    assert bag.oob_decision_function_[0, 0] == 0
    np.testing.assert_allclose(np.exp(bag.predict_log_proba(X)), bag.predict_proba(X), atol=1e-12)
    if hasattr(member, "decision_function"):
        assert np.mean(bag.decision_function(X).argmax(axis=1) == bag.predict(X)) > 0.95


def test_members_without_probabilities_vote_and_tiny_probabilities_keep_their_logarithm():
    X, y = table()
    bag = BaggingClassifier(sklearn.linear_model.RidgeClassifier(), 5, random_state=0).fit(X, y)
    np.testing.assert_array_equal(bag.predict_proba(X), np.mean([np.eye(3)[each.predict(X)] for each in bag], axis=0))
    bayes = BaggingClassifier(sklearn.naive_bayes.GaussianNB(), 3, random_state=0).fit(X, y)
    assert -np.inf < bayes.predict_log_proba(X * 1000).min() < -1000


def test_rows_are_drawn_in_proportion_to_their_weight():
    X, y = table()
    weights = np.arange(len(y)) % 4
    drawn = np.concatenate(BaggingClassifier(n_estimators=30, random_state=0).fit(X, y, weights).estimators_samples_)
    np.testing.assert_allclose(np.bincount(weights[drawn]) / len(drawn), np.arange(4) / 6, atol=0.02)
    with pytest.warns(UserWarning, match="bootstrap=True"):
        pasted = BaggingClassifier(n_estimators=60, max_samples=20, bootstrap=False, random_state=0).fit(X, y, weights)
    drawn = np.concatenate(pasted.estimators_samples_)
    np.testing.assert_allclose(np.bincount(weights[drawn]) / len(drawn), np.arange(4) / 6, atol=0.04)


def test_a_warm_start_ends_where_one_fit_would_and_goes_into_a_file(tmp_path):
    X, y = table("frame")
    bag = BaggingClassifier(n_estimators=2, bootstrap_features=True, warm_start=True, random_state=0).fit(X, y)
    first = bag[0]
    bag.set_params(n_estimators=5).fit(X[:, ::-1], y)
    briskit.save(bag, tmp_path / "bag")
    assert bag[0] is first
    for each in (bag, briskit.load(tmp_path / "bag")):
        np.testing.assert_array_equal(each.predict_proba(X), clone(bag).fit(X, y).predict_proba(X))
    with pytest.raises(briskit.InputError, match="at least 5"):
        bag.set_params(n_estimators=4).fit(X, y)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"max_features": 7}, "max_features"),
        ({"max_samples": 401, "bootstrap": False}, "without replacement"),
        ({"oob_score": True, "bootstrap": False}, "bootstrap=True"),
        ({"oob_score": True, "warm_start": True}, "warm_start=False"),
    ],
)
def test_impossible_samples_are_refused(parameters, cause):
    with pytest.raises(briskit.InputError, match=cause):
        BaggingClassifier(**parameters).fit(*table())


@pytest.mark.parametrize("member", [None, LinearRegression(), sklearn.linear_model.Ridge()], ids=type)
def test_verbose_counts_the_members(member, capsys):
    BaggingRegressor(member, 3, verbose=1).fit(*table(n_classes=0))
    assert capsys.readouterr().err.endswith("3 of 3\n")
