import copy

import numpy as np
import pytest

from briskit._engines.trees.bootstrap import Bootstrap
from briskit._engines.trees.grower import grow_forest
from briskit._engines.trees.packing import pack_trees, unpack_trees
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.recipe import Loss, Recipe, Targets, Training

N_LEVELS = np.array([0, 5, 80])


def forest(loss, **limits):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=500), random.integers(5, size=500), random.integers(80, size=500)])
    y = ((X[:, 0] > 0) + X[:, 1] % 2 + (X[:, 2] % 2 > 0)).astype(int)[:, None] % 3
    X[random.random(X.shape) < 0.1] = np.nan
    training = Training(X, N_LEVELS, Targets(y, (3,)) if loss is Loss.GINI else Targets(y + random.random((500, 1))))
    return X, grow_forest(training, Recipe(loss, 2, **limits), [0, 1, 2], 1, bootstrap=Bootstrap(500, 500))


@pytest.mark.parametrize("loss", [Loss.GINI, Loss.SQUARED_ERROR, Loss.ABSOLUTE_ERROR])
@pytest.mark.parametrize("limits", [{}, {"max_leaves": 9}, {"min_rows_to_split": 999}])
def test_trees_come_back_bit_for_bit(loss, limits):
    _, trees = forest(loss, **limits)
    for tree, restored in zip(trees, unpack_trees(pack_trees(trees), N_LEVELS, trees[0].n_channels), strict=True):
        for name in ("splits", "statistics", "value_starts", "value_channels", "values", "level_starts", "levels"):
            assert getattr(tree, name).tobytes() == getattr(restored, name).tobytes(), name


def test_a_changed_array_is_refused_or_still_safe_to_walk():
    """The walk's own bounds are checked when the suite runs under NUMBA_BOUNDSCHECK."""
    (X, trees), random, refusals = forest(Loss.GINI), np.random.default_rng(0), 0
    whole = pack_trees(trees)
    for _ in range(600):
        state = copy.deepcopy(whole)
        parts = [part for value in state.values() for part in (value.values() if isinstance(value, dict) else [value])]
        arrays = [part.view(np.uint8) for part in parts if isinstance(part, np.ndarray) and part.size]
        array = arrays[random.integers(len(arrays))]
        array[random.integers(len(array))] ^= 1 << random.integers(8)
        try:
            restored = unpack_trees(state, N_LEVELS, 3)
        except ValueError:
            refusals += 1
            continue
        for tree, leaves in zip(restored, Predictor(restored).leaves(X, 1).T, strict=True):
            assert not tree.is_inner[leaves].any() and tree.value_channels.max() < 3
        assert Predictor(restored).mean_values(X, 1).shape == (500, 3)
    assert 100 < refusals < 600
