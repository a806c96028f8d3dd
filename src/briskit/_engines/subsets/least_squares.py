"""Least squares and ridge. The rows are summed up once, and a column comes or goes by one step of elimination."""

from collections.abc import Iterator

import numpy as np

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.moments.cross import cross_products
from briskit._engines.moments.projection import project

_LEAST_NEW_VARIANCE = 1e-7  # as a share of a column's own. Below it, the cross-products lack the digits.


class LeastSquaresTrials:
    """All is in units that make the diagonal of the penalised cross-products one."""

    def __init__(self, X: np.ndarray, y: np.ndarray, tests: np.ndarray, alpha: float, has_intercept: bool) -> None:
        sums = cross_products(X, y[:, None])
        products = sums.scatter if has_intercept else sums.about_zero()
        origins = sums.mean * has_intercept
        squares = products.diagonal()[:-1] + alpha
        units = np.sqrt(np.where(squares > 0, squares, 1))
        self._products, self._gains = products[:-1, :-1] / units / units[:, None], products[-1, :-1] / units
        np.fill_diagonal(self._products, 1)  # which also gives a constant column the slope 0
        self._tests, self._offset = np.asfortranarray((tests - origins[:-1]) / units), origins[-1]

    def try_each(self, chosen: np.ndarray, candidates: np.ndarray, adds: bool) -> Iterator[tuple[int, np.ndarray]]:
        """The predictions. It passes over subsets in which a column all but follows from the others."""
        try:
            root = np.linalg.inv(np.linalg.cholesky(self._products[np.ix_(chosen, chosen)]))
        except np.linalg.LinAlgError:
            return
        inverse = root.T @ root
        if inverse.diagonal().max(initial=0) * _LEAST_NEW_VARIANCE > 1:
            return
        slopes, tests = inverse @ self._gains[chosen], self._tests[:, chosen]
        before = tests @ slopes + self._offset
        if adds:  # the part of a candidate that the chosen columns do not explain gets a slope of its own
            shared = self._products[np.ix_(candidates, chosen)]
            directions = _times(shared, inverse)
            new_variances = 1 - (directions * shared).sum(axis=1)
            is_sound = new_variances > _LEAST_NEW_VARIANCE
            steps = (self._gains[candidates] - (shared * slopes).sum(axis=1)) / np.where(is_sound, new_variances, 1)
        else:
            places = chosen.searchsorted(candidates)
            directions, is_sound = inverse[places], np.ones(len(places), bool)
            steps = slopes[places] / inverse.diagonal()[places]
        for part in row_ranges(len(candidates), len(tests)):
            moves = -_times(directions[part], tests)
            if adds:
                moves += self._tests.T[candidates[part]]
            moves *= steps[part, None]
            moves += before
            yield from ((at, moves[at - part.start]) for at in range(part.start, part.stop) if is_sound[at])


def _times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`, in which equal rows get equal bits, so that equal columns tie."""
    return project(left, np.ascontiguousarray(right), np.zeros(len(right))) if left.size else left @ right.T
