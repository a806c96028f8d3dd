"""What fits on different columns share: the part of each Euclidean distance that the chosen columns make."""

from typing import Any

import numpy as np

from briskit._column_sharing import Trials
from briskit._engines.subsets.neighbors import NeighborTrials

_SAFE_SIZES = 1e-50, 1e50  # of a column's range, within which the distance engine squares differences as they are


def neighbor_trials(model: Any, X: np.ndarray, y: np.ndarray, tests: np.ndarray) -> Trials | None:
    if model.metric_params or model.metric not in ("minkowski", "euclidean", "l2"):
        return None
    model.fit(X[:, :1], y)  # for its labels, and its way of voting
    X = np.asfortranarray(X)
    ranges = np.ptp(np.concatenate([X, np.asfortranarray(tests)]), axis=0)
    is_safe = ((ranges == 0) | ((ranges > _SAFE_SIZES[0]) & (ranges < _SAFE_SIZES[1]))).all()
    if not (is_safe and model._space.metric == "euclidean" and 0 < (model.n_neighbors or 0) <= len(X)):
        return None

    def answer(found: tuple[np.ndarray, np.ndarray], method: str) -> np.ndarray:
        model.kneighbors = lambda _: found if model.weights == "uniform" else (np.sqrt(found[0]), found[1])
        return getattr(model, method)(None)

    return Trials(model, NeighborTrials(X, tests, int(model.n_neighbors)).try_each, answer)
