import numpy as np
import pytest
import sklearn.ensemble
import sklearn.linear_model
import sklearn.naive_bayes

from briskit import InputError
from briskit.ensemble import AdaBoostClassifier, AdaBoostRegressor
from briskit.linear_model import LinearRegression
from briskit.neighbors import KNeighborsClassifier
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests._members.twins import table


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("member", [None, sklearn.naive_bayes.GaussianNB()], ids=["stumps", "bayes"])
def test_classification_is_that_of_scikit_learn(n_classes, member):
    X, y = table(n_classes=n_classes)
    X, y, weights = X.astype(np.float32), np.array(list("dcba"))[y], np.arange(len(y)) % 3 + 0.5
    ours, theirs = (
        kind(member, n_estimators=12, learning_rate=0.7, random_state=0).fit(X, y, weights)
        for kind in (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)
    )
    for name in ("estimator_weights_", "estimator_errors_", *["feature_importances_"] * (member is None)):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-5, 1e-7)
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), 1e-5, 1e-6)
    for method in ("staged_decision_function", "staged_predict_proba"):
        np.testing.assert_allclose(list(getattr(ours, method)(X)), list(getattr(theirs, method)(X)), 1e-5, 1e-6)
    assert list(ours.staged_score(X, y, weights)) == list(theirs.staged_score(X, y, weights))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize("member", [None, sklearn.linear_model.Ridge()], ids=["trees", "ridge"])
def test_regression_follows_druckers_steps(loss, member):
    X, y = table(n_classes=0)
    model = AdaBoostRegressor(member, n_estimators=8, loss=loss, learning_rate=0.5, random_state=0).fit(X, y)
    predictions, weights = np.array([each.predict(X) for each in model]), np.full(len(y), 1 / len(y))
    for predicted, error, say in zip(predictions, model.estimator_errors_, model.estimator_weights_, strict=True):
        shares = np.abs(predicted - y) / np.abs(predicted - y).max()
        losses = {"linear": shares, "square": shares**2, "exponential": 1 - np.exp(-shares)}[loss]
        beta = error / (1 - error)
        assert (error, say) == pytest.approx((weights @ losses, -0.5 * np.log(beta)))
        weights = weights * beta ** (0.5 * (1 - losses))
        weights /= weights.sum()
    medians = np.quantile(predictions, 0.5, axis=0, weights=model.estimator_weights_, method="inverted_cdf")
    np.testing.assert_array_equal(model.predict(X), medians)
    np.testing.assert_array_equal(list(model.staged_predict(X))[::7], [predictions[0], medians])


def test_regression_is_as_good_as_that_of_scikit_learn():
    ours, theirs = (
        np.mean(
            [
                kind(n_estimators=20, random_state=seed).fit(*table(n_classes=0)).score(*table("array", 0, 2000, 1))
                for seed in range(4)
            ]
        )
        for kind in (AdaBoostRegressor, sklearn.ensemble.AdaBoostRegressor)
    )
    assert ours > theirs - 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("depth", "rate"), [(1, 3), (6, 3), (6, 1), (2, 1e6)])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_large_steps_and_deep_trees_leave_everything_finite(depth, rate, n_classes):
    X, y = table(n_classes=n_classes, rows=150)
    kind, tree = (
        (AdaBoostClassifier, DecisionTreeClassifier) if n_classes else (AdaBoostRegressor, DecisionTreeRegressor)
    )
    model = kind(tree(max_depth=depth), n_estimators=150, learning_rate=rate, random_state=0).fit(X, y)
    answers = model.predict_proba(X) if n_classes else model.predict(X)
    assert all(np.isfinite(each).all() for each in (model.estimator_weights_, answers, model.feature_importances_))


def test_a_weight_of_two_is_a_repeated_row():
    X, y = table(n_classes=2)
    counts = np.arange(len(y)) % 3
    weighted = AdaBoostClassifier(random_state=0).fit(X, y, counts)
    repeated = AdaBoostClassifier(random_state=0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-9)


def test_it_stops_at_a_perfect_member_and_keeps_a_first_regressor_however_poor():
    assert len(AdaBoostClassifier().fit([[0], [1]], [0, 1])) == 1
    poor = AdaBoostRegressor(LinearRegression(), random_state=1).fit(np.zeros((400, 1)), [0, 1] * 200)
    assert (len(poor), poor.estimator_errors_[0] > 0.5) == (1, True)
    np.testing.assert_array_equal(poor.predict([[0]]), poor[0].predict([[0]]))


def test_members_that_cannot_be_boosted_are_refused():
    with pytest.raises(InputError, match="worse than random"):
        AdaBoostClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    with pytest.raises(InputError, match="KNeighborsClassifier doesn't support sample_weight"):
        AdaBoostClassifier(KNeighborsClassifier()).fit(*table())
