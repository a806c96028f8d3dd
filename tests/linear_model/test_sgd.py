import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning

import briskit
from briskit import InputError
from briskit.linear_model import SGDClassifier, SGDRegressor
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

pytestmark = pytest.mark.filterwarnings("error")

DRAW = np.random.default_rng(0)
X = DRAW.normal(size=(130, 11)) * (DRAW.random((130, 11)) < 0.6)
Y = X[:, :3] @ [2, -1, 0.5] + 0.5 + DRAW.normal(0, 0.3, 130)
CLASSES = np.digitize(Y, [-0.5, 1.2])
IN_ORDER = {"shuffle": False, "max_iter": 3, "tol": None, "alpha": 0.01}

SETTINGS = [
    {"learning_rate": "constant"},
    {"learning_rate": "invscaling", "power_t": 0.3, "penalty": "l1"},
    {"learning_rate": "constant", "penalty": "elasticnet", "l1_ratio": 0.6, "fit_intercept": False},
    {"learning_rate": "constant", "penalty": None, "average": True},
    {"learning_rate": "invscaling", "average": 200},
]
CASES = [
    *((SGDClassifier, {"loss": loss}) for loss in ("hinge", "log_loss", "perceptron", "huber")),
    *(
        (SGDClassifier, {"loss": loss, "learning_rate": "constant"})
        for loss in ("squared_hinge", "modified_huber", "squared_error")
    ),
    *((SGDRegressor, {"loss": loss}) for loss in ("huber", "epsilon_insensitive", "squared_epsilon_insensitive")),
    *((cls, settings) for cls in (SGDClassifier, SGDRegressor) for settings in SETTINGS),
    *((SGDClassifier, {"learning_rate": rate, "eta0": 0.5}) for rate in ("pa1", "pa2")),
    *((SGDRegressor, {"learning_rate": rate, "loss": "epsilon_insensitive", "eta0": 0.5}) for rate in ("pa1", "pa2")),
    (SGDClassifier, {"class_weight": {0: 2, 1: 0.5}}),
]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("cls", "parameters"), CASES, ids=str)
def test_in_a_fixed_order_every_step_is_scikit_learns(cls, parameters, layout):
    weights = np.arange(len(X)) % 3 / 2 + 0.5
    for y in (CLASSES, CLASSES > 0) if cls is SGDClassifier else (Y,):
        ours, peer = (
            each(**IN_ORDER, **parameters).fit(layout(X), y, sample_weight=weights)
            for each in (cls, getattr(theirs, cls.__name__))
        )
        # An averaging classifier of scikit-learn's loses track of its intercepts between batches.
        for model in () if "average" in parameters and cls is SGDClassifier else (ours, peer):
            model.partial_fit(layout(X[:50]), y[:50])
        np.testing.assert_allclose(ours.coef_, peer.coef_, rtol=1e-7, atol=1e-9, strict=True)
        np.testing.assert_allclose(ours.intercept_, peer.intercept_, rtol=1e-7, atol=1e-9, strict=True)
        assert (ours.t_, hasattr(ours, "predict_proba")) == (peer.t_, hasattr(peer, "predict_proba"))
        if hasattr(peer, "predict_proba"):
            np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_average_under_an_l1_penalty_is_the_mean_of_the_steps(layout):
    given = {"penalty": "elasticnet", "alpha": 0.5, "shuffle": False, "max_iter": 1, "tol": None}
    steps = [SGDRegressor(**given).fit(layout(X[:n]), Y[:n]).coef_ for n in range(1, 31)]
    np.testing.assert_allclose(
        SGDRegressor(**given, average=True).fit(layout(X[:30]), Y[:30]).coef_, np.mean(steps, 0), atol=1e-12
    )


def test_shuffled_epochs_end_as_well_as_scikit_learns():
    order = np.argsort(Y)
    ours, peer = (
        [cls(random_state=seed).fit(X[order], Y[order]) for seed in range(5)]
        for cls in (SGDRegressor, theirs.SGDRegressor)
    )
    for figure, slack in ((lambda model: 1 - model.score(X, Y), 0.05), (lambda model: model.n_iter_, 0.15)):
        assert np.mean(list(map(figure, ours))) == pytest.approx(np.mean(list(map(figure, peer))), rel=slack)


def test_batches_add_up_to_one_epoch_also_through_a_model_file(tmp_path):
    model = SGDClassifier(shuffle=False).partial_fit(X[:2], CLASSES[:2], classes=[2, 0, 1])
    briskit.save(model, tmp_path / "model")
    model = briskit.load(tmp_path / "model").partial_fit(X[2:], CLASSES[2:])
    whole = SGDClassifier(shuffle=False, max_iter=1, tol=None).fit(X, CLASSES)
    np.testing.assert_allclose(model.coef_, whole.coef_)
    np.testing.assert_allclose(model._means, X.mean(axis=0))


@pytest.mark.parametrize("y", [CLASSES, CLASSES > 0])
def test_averaged_batches_add_up_to_one_averaged_epoch(y):
    model = SGDClassifier(shuffle=False, average=20, alpha=0.1, max_iter=1, tol=None)
    for rows in (slice(10), slice(10, 60), slice(60, None)):
        model.partial_fit(X[rows], y[rows], np.unique(y))
    np.testing.assert_allclose(model.decision_function(X), model.fit(X, y).decision_function(X))


def test_a_long_step_with_strong_l2_shrinks_to_zero_and_no_further():
    model = SGDClassifier(
        alpha=100, learning_rate="constant", eta0=1, fit_intercept=False, shuffle=False, max_iter=1, tol=None
    )
    np.testing.assert_array_equal(model.fit([[-1, 0], [0, 1]], [0, 1]).coef_, [[0, 1]])


@pytest.mark.parametrize("scale", [30, 1e4, 1e150])
def test_divergence_raises_and_names_the_cure(scale):
    model = SGDRegressor(random_state=0)
    with pytest.raises(InputError, match=r"diverged.*StandardScaler.*lower eta0"):
        model.fit(X * scale, Y)
    assert not hasattr(model, "coef_")


def test_a_batch_that_diverges_leaves_the_model_as_it_was():
    model = SGDRegressor(random_state=0).partial_fit(X, Y)
    before = model.predict(X)
    with pytest.raises(InputError, match="diverged"):
        model.partial_fit(X * 1e4, Y)
    np.testing.assert_array_equal(model.predict(X), before)


def test_a_huge_target_is_not_taken_for_divergence():
    assert SGDRegressor(max_iter=50, tol=None, random_state=0).fit(X, Y * 1e15).score(X, Y * 1e15) > 0.9


def test_a_squared_hinge_that_blows_up_warns():
    with pytest.warns(ConvergenceWarning, match="diverged"):
        SGDClassifier("squared_hinge", max_iter=2, random_state=0).fit(X * 10, CLASSES)


def test_stopping_rules():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        SGDRegressor(max_iter=2).fit(X, Y)
    plain, adaptive = (SGDRegressor(learning_rate=rate, random_state=0).fit(X, Y) for rate in ("constant", "adaptive"))
    assert adaptive.n_iter_ >= plain.n_iter_ + 25
    assert adaptive.score(X, Y) > plain.score(X, Y)
    for cls, y in ((SGDRegressor, Y), (SGDClassifier, CLASSES > 0)):
        model = cls(early_stopping=True, validation_fraction=0.3, random_state=0).fit(X, y)
        assert model.n_iter_ < 100
        assert model.score(X, y) > 0.8


def test_small_weights_do_not_end_a_fit_early():
    settings = {"penalty": None, "random_state": 0}
    plain = SGDRegressor(**settings).fit(X, Y)
    light = SGDRegressor(eta0=0.01 * 1024, **settings).fit(X, Y, sample_weight=np.full(len(Y), 1 / 1024))
    assert light.n_iter_ == plain.n_iter_ > 10


def test_a_fit_starts_from_given_or_earlier_coefficients_and_leaves_them_alone():
    given, start = {"learning_rate": "constant", **IN_ORDER}, np.ones(11)
    ours, peer = (
        cls(**given, warm_start=True).fit(X, Y, each, 2.0).fit(X, Y)
        for cls, each in ((SGDRegressor, start), (theirs.SGDRegressor, start.copy()))
    )
    np.testing.assert_allclose(ours.coef_, peer.coef_)
    assert (start == 1).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SGDClassifier().partial_fit(X, CLASSES), "classes must be passed"),
        (lambda: SGDClassifier().partial_fit(X, CLASSES, [0, 1]), "do not exist"),
        (lambda: SGDClassifier(class_weight="balanced").partial_fit(X, CLASSES, [0, 1, 2]), "balanced"),
        (lambda: SGDRegressor(early_stopping=True).partial_fit(X, Y), "early_stopping"),
        (lambda: SGDClassifier(alpha=0).fit(X, CLASSES), "alpha must be > 0"),
        (lambda: SGDRegressor(learning_rate="pa1").fit(X, Y), "only works with"),
        (lambda: SGDClassifier().fit(X, CLASSES, np.zeros((2, 11))), "coef_init"),
    ],
)
def test_what_cannot_work_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@posix_only
def test_ctrl_c_ends_a_long_fit():
    tall, y = np.tile(X, (100, 1)), np.tile(CLASSES, 100)
    with warnings.catch_warnings(action="ignore"):
        SGDClassifier(max_iter=1).fit(tall, y)
    assert_ctrl_c_ends(lambda: SGDClassifier(max_iter=10**8, tol=None).fit(tall, y), after=0.2)
