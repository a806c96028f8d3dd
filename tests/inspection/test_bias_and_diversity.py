import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyRegressor
from sklearn.naive_bayes import GaussianNB

from briskit import InputError, ensemble
from briskit.inspection import bias_variance, ensemble_diversity
from briskit.linear_model import LinearRegression
from briskit.multiclass import OneVsRestClassifier
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests._members.twins import PlainClassifier, PlainRegressor, table


def test_the_mean_of_a_bootstrap_sample_has_its_known_bias_and_variance():
    (X, y), (test_X, test_y) = table(n_classes=0), table(n_classes=0, seed=1)
    found = bias_variance(DummyRegressor(), X, y, test_X, test_y, n_rounds=400, random_state=0)
    assert found.variance == pytest.approx(y.var() / len(y), rel=0.2)
    assert found.bias == pytest.approx(np.mean((test_y - y.mean()) ** 2), rel=1e-3)
    assert (found.loss, found.net_variance) == pytest.approx((found.bias + found.variance, found.variance))


class Dice(ClassifierMixin, BaseEstimator):
    """Answers "a", "b" or "c" for all rows, with the chances 0.6, 0.3 and 0.1."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.answer_ = np.random.default_rng(self.random_state).choice(list("abc"), p=[0.6, 0.3, 0.1])
        return self

    def predict(self, X):
        return np.full(len(X), self.answer_)


def test_zero_one_loss_splits_as_domingos_has_it():
    found = bias_variance(Dice(), np.eye(3), list("abc"), np.eye(3), list("abz"), n_rounds=1000, random_state=0)
    assert (found.main_prediction.tolist(), found.row_bias.tolist()) == (["a"] * 3, [0, 1, 1])
    expected = (0.4 + 0.7 + 1) / 3, 0.4, (0.4 - 0.3 - 0) / 3
    assert (found.loss, found.variance, found.net_variance) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("n_classes", "kinds"),
    [(3, (DecisionTreeClassifier, PlainClassifier)), (0, (DecisionTreeRegressor, PlainRegressor))],
)
def test_trees_on_a_table_that_is_prepared_once_split_the_same(n_classes, kinds):
    rows = *table("frame", n_classes), *table("frame", n_classes, seed=1)
    fast, general = (bias_variance(kind(max_depth=3), *rows, n_rounds=20, random_state=0) for kind in kinds)
    np.testing.assert_allclose([fast.row_bias, fast.row_variance], [general.row_bias, general.row_variance], 1e-9)


def test_faults_in_the_arguments_are_named():
    X, y = table()
    for options, rows, cause in [
        ({"loss": "mse"}, (X, y), "loss"),
        ({"n_rounds": 1}, (X, y), "n_rounds"),
        ({}, (X, y[1:]), "399"),
        ({}, (X, y.astype(str)), "none of the labels"),
    ]:
        with pytest.raises(InputError, match=cause):
            bias_variance(GaussianNB(), X, y, *rows, **{"n_rounds": 2} | options)


@pytest.mark.parametrize("module", [ensemble, sklearn.ensemble], ids=["ours", "theirs"])
@pytest.mark.parametrize("family", ["RandomForest", "Bagging", "AdaBoost", "Voting"])
@pytest.mark.filterwarnings("error")
def test_diversity_of_classifiers_is_as_defined(module, family):
    (X, codes), labels = table(), np.array([1, 2, 3])
    members = [("bayes", GaussianNB()), ("none", "drop"), ("tree", DecisionTreeClassifier(max_depth=2))]
    given = {"estimators": members} if family == "Voting" else {"n_estimators": 3, "random_state": 0}
    given |= {"max_features": 3} if family == "Bagging" else {}
    model = getattr(module, f"{family}Classifier")(**given).fit(X, labels[codes])
    columns = getattr(model, "estimators_features_", [slice(None)] * 3)
    predicted = np.array([each.predict(X[:, own]) for each, own in zip(model.estimators_, columns, strict=False)])
    predicted = predicted if family == "AdaBoost" else labels[predicted.astype(int)]
    frame = pd.DataFrame(X, columns=list("abcdef"))
    found = ensemble_diversity(model.fit(frame, labels[codes]), frame, labels[codes])
    np.testing.assert_allclose(found.errors, (predicted != labels[codes]).mean(axis=1))
    np.testing.assert_allclose(found.disagreement, (predicted[:, None] != predicted).mean(axis=2))
    np.testing.assert_allclose(found.error_correlation, np.corrcoef(predicted != labels[codes]))
    assert found.names == (["bayes", "tree"] if family == "Voting" else ["0", "1", "2"])


def test_diversity_of_regressors_explains_what_averaging_gains():
    """The mean's error is the members' less half their disagreement (Krogh and Vedelsby, 1995)."""
    (X, y), (test_X, test_y) = table("frame", 0), table("frame", 0, seed=1)
    bag = ensemble.BaggingRegressor(random_state=0).fit(X, y + 1e6)
    found = ensemble_diversity(bag, test_X, test_y + 1e6)
    error = np.mean((bag.predict(test_X) - 1e6 - test_y) ** 2)
    assert error == pytest.approx(found.errors.mean() - found.disagreement.mean() / 2)
    np.testing.assert_allclose(found.error_correlation, np.corrcoef([each.predict(test_X) - test_y for each in bag]))


def test_a_member_that_never_errs_has_no_correlation_and_other_models_are_refused():
    X, y = table()
    members = [DecisionTreeClassifier(max_depth=depth).fit(X, y) for depth in (None, 1, 2)]
    found = ensemble_diversity(members, X, y)
    assert np.isnan(found.error_correlation[0]).all()
    assert found.mean_error_correlation == found.error_correlation[1, 2]
    for model in (OneVsRestClassifier(GaussianNB()), ensemble.GradientBoostingRegressor(n_estimators=2), GaussianNB()):
        with pytest.raises(InputError, match="each predict y"):
            ensemble_diversity(model.fit(X, y), X, y)
    with pytest.raises(InputError, match="all classifiers or all regressors"):
        ensemble_diversity([members[0], LinearRegression().fit(X, y)], X, y)


def test_members_may_come_as_named_pairs_and_labels_of_another_kind_are_refused():
    X, y = table()
    pairs = [(name, GaussianNB().fit(X, y)) for name in "ab"]
    assert ensemble_diversity(pairs, X, y).names == ["a", "b"]
    for members, labels, cause in (pairs, y.astype(str), "none of"), (pairs * 2, y, "same name"), ([1, 2], y, "model"):
        with pytest.raises(InputError, match=cause):
            ensemble_diversity(members, X, labels)
