"""The boosters against scikit-learn, and against a plain rewriting of the algorithm."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import ensemble as theirs

from briskit import ensemble as ours


def table(rows=600, seed=0, gaps=False):
    """Fewer distinct values than bins, so that binning loses nothing."""
    draw = np.random.default_rng(seed)
    X = draw.integers(-40, 40, (rows, 5)) / 8
    signal = X[:, 0] / 2 - np.sin(X[:, 1]) * X[:, 2] / 2 + draw.normal(0, 0.7, rows)
    if gaps:
        X[draw.random(X.shape) < 0.15] = np.nan
    return X, signal


def raw_of(model, X):
    return model.decision_function(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"l2_regularization": 7.0, "max_leaf_nodes": 6},
        {"max_depth": 3, "max_leaf_nodes": None, "min_samples_leaf": 9},
        {"interaction_cst": [{0, 1}, {1, 2}]},
        {"interaction_cst": "pairwise"},
        {"interaction_cst": "no_interactions"},
    ],
    ids=str,
)
@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma", "log_loss"])
def test_binned_trees_are_those_of_scikit_learn(loss, settings):
    X, signal = table(gaps=True)
    y = {"squared_error": signal, "log_loss": signal > 0}.get(loss, np.exp(signal / 3))
    name = "HistGradientBoosting" + ("Classifier" if loss == "log_loss" else "Regressor")
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    one, other = (getattr(each, name)(loss, max_iter=8, **settings).fit(X, y, weights) for each in (ours, theirs))
    np.testing.assert_allclose(raw_of(one, X), raw_of(other, X), atol=1e-6)  # their gradients are float32


def test_many_classes_take_friedmans_share_of_scikit_learns_steps():
    X, signal = table()
    y, weights = np.digitize(signal, [-1, 0, 1]), np.random.default_rng(1).uniform(0.5, 2, len(X))
    one = ours.HistGradientBoostingClassifier(max_iter=8, learning_rate=0.2).fit(X, y, weights)
    other = theirs.HistGradientBoostingClassifier(max_iter=8, learning_rate=0.15).fit(X, y, weights)
    np.testing.assert_allclose(one.predict_proba(X), other.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_leaf_nodes": 5, "max_depth": None, "min_samples_leaf": 4}, {"ccp_alpha": 1e-3}, {"init": "zero"}],
    ids=str,
)
@pytest.mark.parametrize("loss", ["squared_error", "huber", "log_loss", "exponential", "classes"])
def test_exact_boosting_is_that_of_scikit_learn(loss, settings):
    X, signal = table()
    y = {"squared_error": signal, "huber": signal, "classes": np.digitize(signal, [-1, 1])}.get(loss, signal > 0)
    name = "GradientBoosting" + ("Regressor" if y is signal else "Classifier")
    weights, loss = np.random.default_rng(1).uniform(0.5, 2, len(y)), loss.replace("classes", "log_loss")
    one, other = (
        getattr(each, name)(loss=loss, n_estimators=10, random_state=0, **settings).fit(X, y, weights)
        for each in (ours, theirs)
    )
    np.testing.assert_allclose(raw_of(one, X), raw_of(other, X), atol=1e-9)
    np.testing.assert_allclose(one.train_score_, other.train_score_, rtol=1e-9)
    np.testing.assert_allclose(one.feature_importances_, other.feature_importances_, atol=5e-3)  # ties between columns
    np.testing.assert_allclose(one.estimators_[3, -1].predict(X), other.estimators_[3, -1].predict(X), atol=1e-9)


def naive_steps(X, gradients, hessians, directions, fewest):
    """One tree of five leaves with an L2 penalty of 1. A leaf is its rows and the bounds on its step."""

    def step(rows, bounds):
        return np.clip(-gradients[rows].sum() / (hessians[rows].sum() + 1), *bounds)

    def loss(rows, bounds):
        return gradients[rows].sum() * step(rows, bounds) + (hessians[rows].sum() + 1) * step(rows, bounds) ** 2 / 2

    def splits(rows, bounds):
        for values, column, direction in zip(X[rows].T, X.T, directions, strict=True):
            for left in (side for cut in np.unique(column) for side in (values <= cut, ~(values > cut))):
                sides = rows[left], rows[~left]
                steps = [step(side, bounds) for side in sides]
                if min(map(len, sides)) >= fewest and direction * (steps[1] - steps[0]) >= 0:
                    halves = [(bounds[0], np.mean(steps)), (np.mean(steps), bounds[1])]
                    children = list(zip(sides, halves[::direction] if direction else [bounds] * 2, strict=True))
                    yield loss(rows, bounds) - sum(loss(side, bounds) for side in sides), children

    leaves, steps = [(np.arange(len(X)), (-10, 10))], np.zeros(len(X))
    for _ in range(4):
        found = [
            (gain, at, children) for at, leaf in enumerate(leaves) for gain, children in splits(*leaf) if gain > 1e-9
        ]
        if found:
            _, at, leaves[at : at + 1] = max(found, key=lambda split: split[0])
    for rows, bounds in leaves:
        steps[rows] = step(rows, bounds)
    return steps


@pytest.mark.parametrize("seed", range(12))
def test_binned_trees_are_those_of_a_plain_search_on_any_shape_of_table(seed):
    draw = np.random.default_rng(seed)
    n_rows, n_columns, fewest = draw.integers(20, 700), draw.choice([1, 7, 8, 9, 33, 41]), draw.integers(1, 9)
    X = draw.integers(-2, 3, (n_rows, n_columns)) * (draw.random((n_rows, n_columns)) < 0.7).astype(float)
    y, weights = X[:, -1] + draw.normal(size=n_rows) > 0, draw.uniform(0.1, 3, n_rows)
    X[draw.random(X.shape) < seed % 3 * 0.1] = np.nan
    directions = draw.integers(-1, 2, n_columns) * (seed % 2)
    raw = np.full(n_rows, np.log(weights[y].sum() / weights[~y].sum()))
    for _ in range(2):
        p = expit(raw)
        raw += 0.1 * naive_steps(X, weights * (p - y), weights * p * (1 - p), directions, fewest)
    model = ours.HistGradientBoostingClassifier(
        max_iter=2, max_leaf_nodes=5, min_samples_leaf=fewest, monotonic_cst=directions, l2_regularization=1
    )
    for given in (X, np.asfortranarray(X, np.float32), sparse.csr_array(X)):
        np.testing.assert_allclose(model.fit(given, y, weights).decision_function(X), raw, atol=1e-10)


@pytest.mark.parametrize("cls", [ours.HistGradientBoostingRegressor, ours.GradientBoostingRegressor])
def test_sparse_input_gives_the_model_of_dense_input(cls):
    draw = np.random.default_rng(0)
    X = draw.normal(size=(3000, 30)) * (draw.random((3000, 30)) < np.geomspace(0.002, 1, 30))
    y = X[:, 12:].sum(axis=1) + draw.normal(size=len(X))
    X[draw.random(X.shape) < 0.002] = np.nan
    model = cls(n_iter_no_change=3, subsample=0.8, random_state=0)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(sparse.csc_array(X), y).predict(sparse.csr_array(X)), expected, atol=1e-9)


def test_a_stump_takes_the_best_subset_of_levels():
    draw = np.random.default_rng(0)
    levels = draw.integers(8, size=4000)
    y = draw.normal(size=8)[levels] + draw.normal(0, 0.1, len(levels))
    frame = pl.DataFrame({"level": [None if level == 3 else f"l{level}" for level in levels]})
    sides = [(subset >> levels & 1) > 0 for subset in range(1, 128)]
    least = min(y[left].var() * left.sum() + y[~left].var() * (~left).sum() for left in sides)
    model = ours.HistGradientBoostingRegressor(max_iter=1, max_leaf_nodes=2, learning_rate=1).fit(frame, y)
    assert ((model.predict(frame) - y) ** 2).sum() == pytest.approx(least)


def squared(y, raw):
    return raw - y, np.ones_like(raw)


def logistic(y, raw):
    p = expit(raw) if raw.ndim == 1 else softmax(raw, axis=1)
    return p - (y if raw.ndim == 1 else np.eye(raw.shape[1])[y]), p * (1 - p)


@pytest.mark.parametrize("family", ["HistGradientBoosting", "GradientBoosting"])
@pytest.mark.parametrize("cuts", [None, [0.5], [-1, 1]], ids=str)
def test_a_users_loss_gives_the_model_and_the_curves_of_the_same_loss_built_in(family, cuts):
    X, signal = table(gaps=True)
    cls, function = (
        (getattr(ours, family + "Classifier"), logistic) if cuts else (getattr(ours, family + "Regressor"), squared)
    )
    y, weights = np.digitize(signal, cuts) if cuts else signal + 1000, np.random.default_rng(1).uniform(0.5, 2, len(X))
    settings = {"n_iter_no_change": 3, "tol": 0, "random_state": 0, "min_samples_leaf": 20} | (
        {"early_stopping": True} if "Hist" in family else {}
    )
    built_in, own = cls(**settings).fit(X, y, weights), cls(loss=function, **settings).fit(X, y, weights)
    assert len(own.loss_curve_) < 101
    stages = [
        list(getattr(each, "staged_decision_function" if cuts else "staged_predict")(X))[:10]
        for each in (own, built_in)
    ]
    np.testing.assert_allclose(*stages, atol=1e-9)
    for name in ("loss_curve_", "validation_loss_curve_"):
        expected = getattr(built_in, name)[:10]
        np.testing.assert_allclose(getattr(own, name)[:10], expected - expected[0], atol=2e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_depth": 2},
        {"min_samples_leaf": 3000},
        {"early_stopping": True},
        {"monotonic_cst": [1, 0, 0, 0, 0, 0], "l2_regularization": 50},
    ],
    ids=str,
)
def test_roots_carried_over_from_the_leaves_give_the_trees_of_roots_added_up_afresh(settings):
    """Weights, even of one, turn the carrying off."""
    X, signal = table(30_000, gaps=True)
    levels = np.random.default_rng(2).integers(300, size=len(X))
    X, y = np.c_[X, levels], signal + np.sin(levels)
    settings = {
        "max_iter": 20,
        "max_leaf_nodes": 12,
        "categorical_features": [5],
        "early_stopping": False,
        "random_state": 0,
    } | settings
    carried, afresh = (ours.HistGradientBoostingRegressor(**settings).fit(X, y, weights) for weights in (None, 1.0))
    np.testing.assert_allclose(carried.predict(X), afresh.predict(X), atol=1e-10)
