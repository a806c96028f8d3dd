"""Tiny fits that between them use every kernel of the tree engine."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from briskit._engines.trees.bootstrap import Bootstrap
from briskit._engines.trees.cutting import Cut, DeepTrees
from briskit._engines.trees.detours import sums_of_variants
from briskit._engines.trees.expectations import expected_sums
from briskit._engines.trees.grower import grow_forest
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.recipe import Loss, Recipe, Targets, Training
from briskit._engines.trees.shapley import Explainer
from briskit._engines.trees.used_columns import Narrowed


def compilations() -> list[Callable[[], None]]:
    X, y = np.eye(2), np.arange(2).reshape(2, 1)
    numbers, levels = np.zeros(2, np.int64), np.full(2, 99)
    classes, quantities = Targets(y, n_classes=(2,)), Targets(y.astype(np.float64))
    jobs = [
        (Training(X, numbers, classes), Recipe(Loss.GINI, 2)),
        (Training(X, levels, classes), Recipe(Loss.ENTROPY, 2, max_leaves=2, prune_alpha=0.1)),
        (Training(X, numbers, quantities), Recipe(Loss.SQUARED_ERROR, 2, random_cuts=True, directions=np.ones(2))),
        (Training(X, numbers, quantities), Recipe(Loss.ABSOLUTE_ERROR, 2, random_cuts=True)),
        (Training(sparse.csc_array(X), numbers, classes), Recipe(Loss.GINI, 2)),
    ]

    def fit_and_predict(training: Training, recipe: Recipe) -> None:
        Predictor(grow_forest(training, recipe, [0], 1, bootstrap=Bootstrap(2, 8))).mean_values(X, n_jobs=1)

    def predict_by_each_route() -> None:
        predictor = Predictor(grow_forest(Training(X, numbers, quantities), Recipe(Loss.SQUARED_ERROR, 2), [0], 1))
        for table in (sparse.csr_array(X), sparse.csr_array(X), X):  # only the first use is walked
            predictor.leaves(table, n_jobs=1)

    def cut_back() -> None:
        trees = grow_forest(Training(X, numbers, quantities), Recipe(Loss.SQUARED_ERROR, 2, will_be_cut=True), [0], 1)
        DeepTrees(trees).cut_back(0, Cut(1, 2, 0.0), keeps_inner_values=False)
        DeepTrees(trees).add_values(range(1), Cut(1, 2, 0.0), np.ones((1, 1), np.int32), np.zeros((1, 1)))

    def inspect() -> None:
        predictor = Predictor(grow_forest(Training(X, numbers, quantities), Recipe(Loss.SQUARED_ERROR, 2), [0], 1))
        for rows in (X, X[:1]):
            Explainer(predictor, is_mean=True, is_pair=False).effects(rows, n_jobs=1)
        sums_of_variants(Narrowed(predictor), X, np.zeros(1), y, 1, lambda rows: X[rows, :, None], 1)
        expected_sums(Narrowed(predictor), np.arange(2), X, 1)

    return [*(partial(fit_and_predict, *job) for job in jobs), predict_by_each_route, cut_back, inspect]
