from dataclasses import fields, replace

import numpy as np
import pytest

from briskit._engines.trees.cutting import UNLIMITED, Cut, DeepTrees
from briskit._engines.trees.grower import grow_forest
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.recipe import Loss, Recipe, Targets, Training

CUTS = [
    Cut(1, 2, 0.0),
    Cut(4, 30, 0.0),
    Cut(4, 30, 0.01),
    Cut(UNLIMITED, 2, 0.0),
    Cut(UNLIMITED, 2, 9.0),
    Cut(9, 999, 0.0),
]


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("n_levels", [0, 70])
def test_a_deep_tree_cut_back_is_the_tree_grown_within_those_limits(n_classes, n_levels):
    draw = np.random.default_rng(0)
    X = np.column_stack([draw.normal(size=(300, 2)).round(1), draw.integers(70, size=300)])
    y = (X[:, 0] + X[:, 2] % 3 + draw.normal(size=300))[:, None]
    X[::9, 1] = np.nan
    targets = Targets(y.astype(np.int32) % n_classes, (n_classes,)) if n_classes else Targets(y)
    training, recipe = (
        Training(X, np.array([0, 0, n_levels]), targets),
        Recipe(Loss.GINI if n_classes else Loss.SQUARED_ERROR, 2),
    )
    deep = grow_forest(training, replace(recipe, will_be_cut=True), [1, 2], 1)
    trees, leaves = DeepTrees(deep), np.ascontiguousarray(Predictor(deep).leaves(X, 1).T)
    for cut in CUTS:
        limited = replace(recipe, **cut._asdict())
        expected, totals = grow_forest(training, limited, [1, 2], 1), np.zeros((300, targets.n_channels))
        trees.add_values(range(2), cut, leaves, totals)
        np.testing.assert_array_equal(totals / 2, Predictor(expected).mean_values(X, 1))
        found = trees.cut_back(1, cut, limited.keeps_inner_values)
        for field in fields(found):
            assert (
                np.array(getattr(found, field.name)).tobytes() == np.array(getattr(expected[1], field.name)).tobytes()
            )
