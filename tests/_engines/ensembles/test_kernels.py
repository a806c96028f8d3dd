from itertools import combinations

import numpy as np
import pytest

from briskit._engines.ensembles.codes import count_bits_needed, count_exhaustive_columns, exhaustive_code, random_code
from briskit._engines.ensembles.stumps import StumpGrower
from briskit._engines.ensembles.weights import weighted_medians
from briskit._engines.trees.columns import prepare_columns
from briskit._engines.trees.grower import grow_tree
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.recipe import Loss, Recipe, Targets, Training


@pytest.mark.parametrize("seed", range(60))
def test_a_stump_is_the_one_that_the_tree_engine_grows(seed):
    """Few values and repeated columns make ties; large tables with a weak signal try the engine's bounds."""
    draw = np.random.default_rng(seed)
    n_rows, n_columns = draw.choice([2, 5, 40, 300, 5000]), draw.integers(1, 20)
    X = draw.normal(size=(n_rows, n_columns)).round(draw.choice([0, 1, 9])).astype(draw.choice(["f4", "f8"]))
    X[draw.random(X.shape) < draw.choice([0, 0, 0.3], n_columns)] = np.nan
    X[:2, 0] = 7, 8
    X = X[:, np.append(0, draw.integers(n_columns, size=n_columns - 1))]
    y, levels = np.append([0, 1], draw.integers(2, size=n_rows - 2)), np.zeros(n_columns, np.int64)
    grower = StumpGrower(prepare_columns(X, levels, ranked=True, n_threads=1), y, 1)
    for weights in (np.ones(n_rows), draw.lognormal(0, 3, n_rows)):
        stump, answers = grower.grow(weights, seed)
        training = Training(X, levels, Targets(y[:, None], (2,)), weights)
        expected = grow_tree(training, Recipe(Loss.GINI, n_columns, max_depth=1), seed, 1)
        assert stump.splits.tobytes() == expected.splits.tobytes()
        np.testing.assert_allclose(stump.statistics.tolist(), expected.statistics.tolist(), 1e-14)
        np.testing.assert_array_equal(stump.dense_values(), expected.dense_values())
        np.testing.assert_array_equal(answers, Predictor([expected]).mean_values(X, 1).argmax(axis=1))


@pytest.mark.parametrize("count", [1, 2, 7, 8, 9, 50])
@pytest.mark.parametrize("scale", [1, 1e-320, 1e307])
def test_the_weighted_median_is_that_of_sorting(count, scale):
    draw = np.random.default_rng(count)
    values, weights = draw.normal(size=(200, count + 3)).round(1) * scale, draw.integers(1, 4, count) / 4
    values[:20, 0] = np.inf
    expected = np.quantile(values[:, :count], 0.5, axis=1, weights=weights, method="inverted_cdf")
    np.testing.assert_array_equal(weighted_medians(values, weights), expected)


@pytest.mark.parametrize("is_ternary", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3, 4, 6])
def test_an_exhaustive_code_has_each_problem_once(n_classes, is_ternary):
    code = exhaustive_code(n_classes, is_ternary)
    problems = {frozenset({tuple(column > 0), tuple(column < 0)}) for column in code.T}
    assert len(problems) == code.shape[1] == count_exhaustive_columns(n_classes, is_ternary)
    assert (code.min(axis=0) == -1).all()
    assert (code.max(axis=0) == 1).all()
    if not is_ternary:  # as Dietterich and Bakiri have it
        assert {np.sum(one != other) for one, other in combinations(code, 2)} == {2 ** (n_classes - 2)}


@pytest.mark.parametrize("is_ternary", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3, 8, 26, 300])
def test_a_random_code_sets_every_pair_against_each_other(n_classes, is_ternary):
    for n_columns in (count_bits_needed(n_classes), n_classes * 3 // 2):
        code = random_code(n_classes, n_columns, is_ternary, np.random.RandomState(0))
        assert (code.min(axis=0) * code.max(axis=0) == -1).all()
        opposed = (code > 0).astype(float) @ (code < 0).T
        assert np.count_nonzero(opposed + opposed.T) == n_classes * (n_classes - 1)
