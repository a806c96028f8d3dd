"""Tiny calls that between them use every kernel of the ensembles engine."""

from collections.abc import Callable

import numpy as np

from briskit._engines.ensembles.stumps import StumpGrower
from briskit._engines.ensembles.weights import reweigh, weighted_medians, wrong_share
from briskit._engines.trees.columns import prepare_columns


def compilations() -> list[Callable[[], None]]:
    def boost() -> None:
        X, labels, weights = np.eye(2), np.arange(2), np.ones(2)
        columns = prepare_columns(X, np.zeros(2, np.int64), ranked=True, n_threads=1)
        is_wrong = StumpGrower(columns, labels, 1).grow(weights, 0)[1] != labels
        reweigh(weights, is_wrong, wrong_share(weights, is_wrong), 1.0)
        weighted_medians(X, weights)

    return [boost]
