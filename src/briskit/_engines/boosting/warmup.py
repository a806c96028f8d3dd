"""Tiny fits that between them use every kernel of the boosting engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.boosting import links, losses
from briskit._engines.boosting.binned import BinnedGrower, BinnedRecipe
from briskit._engines.boosting.booster import boost
from briskit._engines.boosting.exact import ExactGrower
from briskit._engines.boosting.leaves import Steps
from briskit._engines.boosting.objective import Objective
from briskit._engines.codes import look_up_codes
from briskit._engines.trees.recipe import Loss, Recipe
from briskit._runtime.structs import entry

_ROWS = 40_000  # enough for threads to share a tree


def compilations() -> list[Callable[[], None]]:
    y = np.arange(_ROWS) % 2.0
    X, numbers, steps = (
        np.arange(_ROWS)[:, None] % 300.0,
        np.zeros(1, np.int64),
        Steps.of(losses.SquaredError(), 0.1, 1.0),
    )

    def fit_binned(X: Any, n_levels: np.ndarray, loss: losses.Loss, is_plain: bool = False) -> None:
        objective = Objective(loss, y, None if is_plain else np.ones(_ROWS), None, 1.0 if is_plain else 0.5)
        grower = BinnedGrower(X, n_levels, objective, BinnedRecipe(2, 2, None, 1, 0.5, None, None), steps, 0, 2)
        list(boost(grower, range(1), 0))

    def fit_exact(loss: losses.Loss) -> None:
        objective = Objective(loss, y[:2], None, None, 1.0)
        list(boost(ExactGrower(X[:2], numbers, objective, Recipe(Loss.SQUARED_ERROR, 1), steps, 1), range(1), 0))

    def fit_with_other_losses() -> None:
        given = losses.UsersLoss(lambda y, raw: (raw - y, 1.0), 0)
        for loss in (
            losses.Quantile(0.5),
            losses.Huber(0.5),
            losses.Poisson(),
            losses.Gamma(),
            losses.Exponential(),
            given,
        ):
            fit_exact(loss)

    def compile_entries() -> None:
        entry(links.logistic)
        entry(links.softmax)
        entry(look_up_codes)

    return [
        partial(fit_binned, X, numbers, losses.Binomial()),
        partial(fit_binned, X, numbers + 300, losses.SquaredError(), is_plain=True),
        partial(fit_binned, sparse.csc_array(X), numbers, losses.Multinomial(3)),
        fit_with_other_losses,
        compile_entries,
    ]
