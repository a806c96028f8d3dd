"""A tiny fit that uses every kernel of the multiway engine."""

from collections.abc import Callable

import numpy as np

from briskit._engines.multiway.grower import grow_multiway
from briskit._engines.multiway.prediction import MultiwayPredictor
from briskit._engines.multiway.workspace import Method
from briskit._engines.trees.recipe import Targets, Training


def compilations() -> list[Callable[[], None]]:
    def fit_and_predict() -> None:
        y = np.arange(20_000)[:, None] % 2  # enough for two threads
        training = Training(y.repeat(2, axis=1).astype(np.float64), np.array([0, 2]), Targets(y, n_classes=(2,)))
        tree = grow_multiway(training, Method(is_c45=True, confidence=0.25), n_threads=2)
        MultiwayPredictor(tree, np.asarray_chkfinite).probabilities(training.X[:1])

    return [fit_and_predict]
