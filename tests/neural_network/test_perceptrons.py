import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network as theirs
from sklearn.exceptions import ConvergenceWarning

import briskit
from briskit import InputError
from briskit.neural_network import MLPClassifier, MLPRegressor
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DRAW = np.random.default_rng(0)
X = DRAW.normal(size=(230, 27)) * (DRAW.random((230, 27)) < 0.6)
Y = X[:, 0] - X[:, 1] * X[:, 2] + DRAW.normal(0, 0.1, 230)
TARGETS = {
    "two classes": (MLPClassifier, Y > 0, {}),
    "ten classes": (MLPClassifier, np.argsort(np.argsort(Y)) % 10, {}),
    "labels": (MLPClassifier, (X[:, :3] > 0).astype(int), {}),
    "number": (MLPRegressor, Y, {}),
    "numbers": (MLPRegressor, np.column_stack([Y, X[:, 4]]), {}),
    "counts": (MLPRegressor, DRAW.poisson(np.exp(Y / 3)), {"loss": "poisson"}),
}
SETTINGS = [
    {},
    {"hidden_layer_sizes": (50, 9, 33), "activation": "tanh", "batch_size": 41, "alpha": 0.5},
    {
        "hidden_layer_sizes": 1,
        "activation": "logistic",
        "solver": "sgd",
        "learning_rate": "invscaling",
        "shuffle": False,
    },
    {"hidden_layer_sizes": (), "solver": "sgd", "nesterovs_momentum": False, "learning_rate_init": 0.01},
    {
        "hidden_layer_sizes": [8],
        "activation": "identity",
        "solver": "sgd",
        "learning_rate": "adaptive",
        "tol": 9,
        "n_iter_no_change": 1,
    },
]


def assert_same_layers(ours, peer, atol=1e-9):
    for found, expected in zip(ours.coefs_ + ours.intercepts_, peer.coefs_ + peer.intercepts_, strict=True):
        np.testing.assert_allclose(found, expected, atol=atol, rtol=0, strict=True)


def both(target, **parameters):
    cls, y, given = TARGETS[target]
    return *(each(random_state=0, **given, **parameters) for each in (cls, getattr(theirs, cls.__name__))), y


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("target", TARGETS)
def test_a_seed_gives_scikit_learns_network(target, settings):
    ours, peer, y = both(target, max_iter=5, **settings)
    weights = np.arange(len(X)) % 3 + 0.5
    peer.fit(X, y, weights)
    for table in (X, sparse.csr_array(X)):
        assert_same_layers(ours.fit(table, y, weights), peer)
        np.testing.assert_allclose(ours.loss_curve_, peer.loss_curve_, rtol=1e-9)
        for method in {"predict", "predict_proba", "predict_log_proba"}.intersection(dir(peer)):
            np.testing.assert_allclose(getattr(ours, method)(table), getattr(peer, method)(X), atol=1e-8, strict=True)
    for name in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_", "best_loss_", "validation_scores_"):
        assert getattr(ours, name) == pytest.approx(getattr(peer, name)), name


@pytest.mark.parametrize("target", [name for name in TARGETS if name != "numbers"])
def test_lbfgs_takes_scikit_learns_steps(target):
    ours, peer, y = both(target, solver="lbfgs", hidden_layer_sizes=(12, 5), activation="tanh", alpha=0.3, max_iter=8)
    twice, y = np.vstack([X, X / 2]), np.concatenate([y, y])
    peer.fit(twice, y)
    for table in (twice, sparse.csr_array(twice)):
        assert_same_layers(ours.fit(table, y), peer, 1e-7)
        assert ours.loss_ == pytest.approx(peer.loss_)
    assert not hasattr(ours, "partial_fit")


@pytest.mark.parametrize("target", ["ten classes", "labels", "numbers"])
def test_batches_go_on_with_the_optimisers_memory(target):
    ours, peer, y = both(target, hidden_layer_sizes=9, batch_size=30)
    classes = {"classes": np.arange(10 if y.ndim == 1 else 3)} if "class" in target or target == "labels" else {}
    for rows in (slice(0, 30), slice(30, 130), slice(130, None)):
        assert_same_layers(*(model.partial_fit(X[rows], y[rows], **classes) for model in (ours, peer)))
    assert (ours.t_, len(ours.loss_curve_)) == (230, 3)


def test_a_warm_start_goes_on_with_the_same_classes_only():
    ours, peer, y = both("two classes", max_iter=2, warm_start=True)
    assert_same_layers(ours.fit(X, y).fit(X, y), peer.fit(X, y).fit(X, y))
    with pytest.raises(InputError, match="same classes"):
        ours.fit(X, y + 1)


@pytest.mark.parametrize("target", ["two classes", "ten classes", "labels", "number"])
def test_early_stopping_keeps_the_best_epoch(target):
    model, _, y = both(
        target, early_stopping=True, validation_fraction=0.3, learning_rate_init=0.03, n_iter_no_change=3
    )
    scores = model.fit(X, y).validation_scores_
    assert model.best_loss_ is None
    assert model.best_validation_score_ == max(scores)
    assert len(scores) == model.n_iter_ == np.argmax(scores) + 5
    kept = model.coefs_
    np.testing.assert_array_equal(model.set_params(max_iter=np.argmax(scores) + 1).fit(X, y).coefs_[0], kept[0])


def test_a_crew_gives_the_bits_of_one_thread():
    def fitted():
        return MLPRegressor(hidden_layer_sizes=(100, 60), max_iter=30, random_state=0).fit(X, Y)

    with briskit.threads(1):
        alone = fitted()
    assert_same_layers(fitted(), alone, 0)
    assert fitted().loss_curve_ == alone.loss_curve_


def test_edited_layers_take_effect_or_are_refused():
    model = MLPRegressor(hidden_layer_sizes=2, max_iter=1).fit(X[:, :1], Y)
    model.coefs_, model.intercepts_ = [np.array([[1, -1]]), np.ones((2, 1))], [np.zeros(2), np.zeros(1)]
    assert model.predict([[-3.0], [2.0]]).tolist() == [3, 2]
    model.coefs_[1] = np.ones((3, 1))
    with pytest.raises(InputError, match="shapes"):
        model.predict([[1.0]])


def test_failures_name_their_cure():
    with pytest.raises(InputError, match=r"diverged.*StandardScaler.*learning_rate_init"):
        MLPRegressor(solver="sgd", activation="identity", random_state=0).fit(X * 1000, Y)
    for solver in ("adam", "lbfgs"):
        with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
            MLPRegressor(solver=solver, max_iter=2).fit(X, Y)
    with pytest.raises(InputError, match="counts"):
        MLPRegressor("poisson").fit(X, Y)
    with pytest.raises(InputError, match="only 0 and 1"):
        MLPClassifier().fit(X, X[:, :2].round())


@posix_only
def test_ctrl_c_ends_a_long_fit():
    MLPRegressor(max_iter=30).fit(X, Y)
    assert_ctrl_c_ends(lambda: MLPRegressor(max_iter=10**8, n_iter_no_change=np.inf).fit(X, Y), after=0.3)
