"""A tree that is grown in the memory of the one before is the same as in memory of its own."""

import pickle
import random
import weakref

import numpy as np

from briskit._engines.trees import spares
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor

OPTIONS = {
    "max_depth": [2, None, None],
    "max_features": [2, None],
    "min_samples_leaf": [1, 1, 1, 5],
    "max_leaf_nodes": [None, None, None, 7],
    "random_state": range(9),
}


def test_the_tree_before_changes_nothing(monkeypatch):
    draw, numbers, fits = random.Random(0), np.random.default_rng(0), []
    for cls in DecisionTreeClassifier, DecisionTreeRegressor:
        for _ in range(60):
            X = numbers.normal(size=(200, 10)).round(draw.choice([0, 5])) * (numbers.random(10) < 0.8)
            X[numbers.random(X.shape) < draw.choice([0, 0.1])] = np.nan
            weights = draw.choice([None, numbers.random(200) * 1e6])
            model = cls(**{name: draw.choice(values) for name, values in OPTIONS.items()})
            fits.append((model, X, numbers.integers(3, size=200), weights))

    def trees():
        grown = [model.fit(*given).tree_ for model, *given in fits]
        return [pickle.dumps([each.feature, each.threshold, each.value, each.impurity]) for each in grown]

    made, new_growth = [], spares.new_growth
    monkeypatch.setattr(spares, "new_growth", lambda job: made.append(job) or new_growth(job))
    in_spares = trees()
    assert len(made) < 0.8 * len(fits)
    monkeypatch.setattr(spares, "_MOST_ROWS", 0)
    assert in_spares == trees()


def test_a_spare_does_not_hold_the_table():
    X = np.random.default_rng(0).random((50, 3))
    DecisionTreeRegressor().fit(X, X[:, 0].copy())
    table = weakref.ref(X)
    del X
    assert table() is None
