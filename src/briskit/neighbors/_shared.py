"""What candidates share in a search: one query at the largest k serves every k and weighting.

Ties go to the earlier row, so the k nearest are the first k of any longer answer.
"""

from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config

from briskit._sharing import Fits, Sharing, StandIn, changed, fitted_like, once_a_table
from briskit.neighbors._votes import inverse_distances


class _Poll:
    """The votes on one table so far. Each further neighbour is added as a lone prediction adds it, to the same bits."""

    def __init__(self, model: Any, nearest: Any, by_distance: bool, X: Any) -> None:
        distances, rows = nearest(X)
        self._model, self._n_asked, n_queries = model, 0, len(rows)
        self._weights = (
            inverse_distances(distances, distances[:, :1]).T.copy() if by_distance else np.ones((rows.shape[1], 1))
        )
        if hasattr(model, "classes_"):
            self._sums = np.zeros((n_queries, len(model.classes_)))
            self._cells = model._labels[0].take(rows.T) + np.arange(n_queries) * len(model.classes_)
        else:
            self._sums, self._totals = np.zeros((2, n_queries))
            self._values = model._targets.take(rows.T) * self._weights

    def answer(self, k: int, method: str) -> np.ndarray:
        """`k` never falls."""
        model, sums, neighbours, self._n_asked = self._model, self._sums, range(self._n_asked, k), k
        if sums.ndim == 1:
            for at in neighbours:
                sums += self._values[at]
                self._totals += self._weights[at]
            return sums / self._totals
        for at in neighbours:
            sums.ravel()[self._cells[at]] += self._weights[at]
        return (
            model.classes_.take(sums.argmax(axis=1)) if method == "predict" else sums / sums.sum(axis=1, keepdims=True)
        )


def _fit_together(candidates: list[Any], X: Any, y: Any, **keywords: Any) -> Fits:
    fitted = changed(candidates[0]).fit(X, y, **keywords)
    ks = {
        at: int(each.n_neighbors)
        for at, each in enumerate(candidates)
        if 0 < (each.n_neighbors or 0) <= fitted.n_samples_fit_
    }
    nearest = once_a_table(lambda X: fitted.kneighbors(X, max(ks.values())))
    polls = [once_a_table(partial(_Poll, fitted, nearest, by_distance)) for by_distance in (False, True)]
    has_one_output = not fitted.outputs_2d_ if hasattr(fitted, "classes_") else fitted._targets.ndim == 1
    most_rows = get_config()["working_memory"] * 2**20 / (16 * len(getattr(fitted, "classes_", [0])))  # of two polls

    def estimator(at: int) -> Any:
        return fitted_like(candidates[at], fitted)

    def answer(at: int, method: str, X: Any) -> Any:
        weights, k = candidates[at].weights, ks[at]
        if has_one_output and not callable(weights) and hasattr(fitted, method) and len(nearest(X)[1]) <= most_rows:
            return polls[weights == "distance"](X).answer(k, method)
        model = changed(estimator(at), kneighbors=lambda _: [each[:, :k].copy() for each in nearest(X)])
        return getattr(model, method)(X)

    for at in sorted(ks, key=ks.__getitem__):
        yield at, StandIn(fitted, partial(answer, at), partial(estimator, at))


NEAREST = Sharing(("n_neighbors", "weights"), _fit_together)
