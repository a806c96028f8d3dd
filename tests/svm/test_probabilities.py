"""`probability=True`: as well calibrated as LIBSVM's, and never at odds with `predict`."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn import svm as libsvm
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

import briskit
from briskit._engines.svm.probabilities import N_FOLDS, probabilities
from briskit.svm import SVC


def assert_agree(model, X):
    shares = model.predict_proba(X)
    np.testing.assert_array_equal(model.classes_[shares.argmax(axis=1)], model.predict(X))
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-12)
    assert np.isfinite(model.predict_log_proba(X)).all()


def test_two_rows():
    model = SVC(probability=True).fit([[0], [1]], ["a", "b"])
    assert model.predict([[0], [1]]).tolist() == ["a", "b"]
    assert_agree(model, np.linspace(-1, 2, 31)[:, None])


@pytest.mark.parametrize("classes", [2, 3, 9])
@pytest.mark.parametrize("options", [{}, {"break_ties": True}, {"class_weight": "balanced"}, {"C": 1e-4}], ids=str)
def test_pure_noise(classes, options):
    draw = np.random.default_rng(classes)
    X, y = draw.normal(size=(600, 4)), (classes * draw.random(100) ** 2).astype(int)
    assert_agree(SVC(probability=True, random_state=0, **options).fit(X[:100], y), X)


def test_two_classes_keep_the_order_of_their_decisions():
    X, y = make_classification(300, weights=[0.85], flip_y=0.3, random_state=0)
    model = SVC(probability=True, random_state=0).fit(X, y)
    assert (np.diff(model.predict_proba(X)[model.decision_function(X).argsort(), 1]) >= 0).all()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 5])
def test_held_out_loss_is_that_of_libsvm(classes):
    X, y = make_classification(2600, 10, n_informative=6, n_classes=classes, flip_y=0.1, random_state=0)
    ours, theirs = (cls(probability=True, random_state=0).fit(X[:600], y[:600]) for cls in (SVC, libsvm.SVC))
    found, expected = (log_loss(y[600:], model.predict_proba(X[600:])) for model in (ours, theirs))
    assert found == pytest.approx(expected, rel=0.01)
    np.testing.assert_array_equal(ours.dual_coef_, SVC().fit(X[:600], y[:600]).dual_coef_)


def test_class_weights_leave_a_rare_class_rare():
    X, y = make_classification(2600, n_informative=10, weights=[0.9], random_state=0)
    model = SVC(probability=True, class_weight="balanced", random_state=0).fit(X[:600], y[:600])
    assert model.predict_proba(X[600:])[:, 1].mean() == pytest.approx(y.mean(), abs=0.04)
    assert_agree(model, X)


@pytest.mark.parametrize("rows", [200, 2200])
def test_the_sigmoid_is_the_best_for_the_held_out_decisions(rows):
    X, y = make_classification(rows, 5, flip_y=0.2, random_state=0)
    order = y.argsort(kind="stable")
    X, y, weights = X[order], y[order], np.linspace(0.5, 2, rows)
    model = SVC(gamma=0.2, tol=1e-8, probability=True, random_state=3).fit(X, y, weights)
    folds, held_out = np.empty(rows), np.empty(rows)
    folds[np.lexsort((np.random.RandomState(3).permutation(rows), y))] = np.arange(rows) % N_FOLDS
    for test in folds == np.arange(N_FOLDS)[:, None]:
        peer = libsvm.SVC(gamma=0.2, tol=1e-8).fit(X[~test], y[~test], weights[~test])
        held_out[test] = -peer.decision_function(X[test])
    counts = np.bincount(y)
    targets = np.where(y == 0, (counts[0] + 1) / (counts[0] + 2), 1 / (counts[1] + 2))

    def loss(sigmoid):
        x = sigmoid[0] * held_out + sigmoid[1]
        return weights @ (np.logaddexp(0, x) - (1 - targets) * x)

    np.testing.assert_allclose([*model.probA_, *model.probB_], minimize(loss, [-1, 0]).x, atol=1e-3)


@pytest.mark.parametrize("classes", [3, 8, 40])
def test_the_pairs_are_reconciled_by_least_squares(classes):
    firsts, seconds = np.triu_indices(classes, 1)
    decisions = np.random.default_rng(0).normal(0, 2, (1, len(firsts)))
    wins = np.zeros((classes, classes))
    wins[firsts, seconds], wins[seconds, firsts] = expit(decisions[0]), expit(-decisions[0])
    expected = np.linalg.solve(np.diag(np.square(wins).sum(axis=0)) - wins * wins.T, np.ones(classes))
    expected /= expected.sum()
    sigmoids = np.array([[-1.0], [0.0]]).repeat(len(firsts), axis=1)
    second, first = expected.argsort()[-2:]
    np.testing.assert_allclose(probabilities(decisions, sigmoids, np.array([first]), classes)[0], expected, atol=1e-6)

    expected[[first, second]] = expected[[first, second]].mean()
    levelled = probabilities(decisions, sigmoids, np.array([second]), classes)[0]
    np.testing.assert_allclose(levelled, expected, atol=1e-6)
    assert levelled.argmax() == second


def test_the_seed_and_not_the_threads_decide_the_probabilities():
    X, y = make_classification(2000, 10, n_informative=6, n_classes=5, random_state=0)
    with briskit.threads(1):
        expected = SVC(probability=True, random_state=0).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(SVC(probability=True, random_state=0).fit(X, y).predict_proba(X), expected)
    assert (SVC(probability=True, random_state=1).fit(X, y).predict_proba(X) != expected).any()


def test_probabilities_must_be_asked_for_before_the_fit():
    with pytest.raises(NotFittedError):
        _ = SVC(probability=True).probA_
    model = SVC().fit([[0], [1]], [0, 1])
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba([[0]])
