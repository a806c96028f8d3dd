"""The driver for a large problem, by working sets (Joachims, 1999).

Each round takes the rows that break the conditions of optimality most, solves that block, and then brings every
residual up to date in one batch of kernel values. Once most rows have settled, the others are solved as a problem of
their own, and the settled ones catch up afterwards.
"""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.svm import smo
from briskit._engines.svm.block import ROUNDING, Block, intercept_of, noise_of, score_rows
from briskit._engines.svm.cache import RowCache, is_costly
from briskit._engines.svm.curves import padded
from briskit._engines.svm.grams import Similarity, cells_and_places, gram_of
from briskit._engines.svm.workspace import Settings, Workspace
from briskit._runtime import heed_stop
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, Int64s, call, entry, size

_MOST_ROWS, _NEW_ROWS = 1024, 512  # of a block
_MOST_ROWS_IN_ONE_ROUND = 2048
_SHARE_OF_GAP = 0.2  # that a block leaves, since the other rows will move its optimum anyway
_SHARE_WORTH_SHRINKING = 0.7
_PATIENT_ROUNDS = 100


class Dual(NamedTuple):
    """`block` defines the terms. Coefficients and residuals change in place."""

    points: Any
    coefficients: np.ndarray
    residuals: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    diagonal: np.ndarray

    def part(self, rows: np.ndarray) -> "Dual":
        return Dual(*(field[rows] for field in self))


def needs_whole_cache(similarity: Similarity, points: Any, n_rows: int) -> bool:
    """Whether the route to a solution, and so its last digits, would change with a share of the cache."""
    return is_costly(similarity, points) and n_rows > _MOST_ROWS


class Decomposition:
    """It solves one problem, of the `n_at_once` that share the cache."""

    def __init__(self, similarity: Similarity, points: Any, settings: Settings, n_at_once: int) -> None:
        self._similarity, self._settings = similarity, settings
        self.n_steps, self.is_out_of_steps, self._n_rounds = 0, False, 0
        self._is_costly, n_rows = is_costly(similarity, points), points.shape[0]
        fits = not self._is_costly or 8 * padded(n_rows) ** 2 <= settings.cache_bytes
        self._most_rows = n_rows if fits and n_rows <= _MOST_ROWS_IN_ONE_ROUND else min(n_rows, _MOST_ROWS)
        if self._is_costly:  # a block's values then come all at once, which is quicker than a row at a time
            self._workspace = Workspace(None, 0, self._most_rows, 0, settings)
        else:
            stride, table_bytes = cells_and_places(similarity, points)[0].shape[1], settings.cache_bytes // n_at_once
            self._workspace = Workspace(similarity, stride, self._most_rows, table_bytes, settings)

    def solve(self, dual: Dual) -> float:
        """Returns the intercept."""
        self._descend(dual, self._settings.tolerance)
        return entry(intercept_of)(len(dual.lows), *dual[1:5], self._settings.epsilon)

    def _descend(self, dual: Dual, tolerance: float) -> None:
        n_rows, cache, rows = len(dual.lows), None, np.empty(0, np.int64)
        rising, falling = np.empty((2, n_rows))
        while True:
            entry(score_rows)(*dual[1:5], self._settings.epsilon, rising, falling)
            highest, lowest = float(rising.max()), float(falling.min())
            gap = highest - lowest
            if self._is_over(dual, gap, max(tolerance, ROUNDING * (abs(highest) + abs(lowest)))):
                return
            cache = cache or RowCache(self._similarity, dual.points, self._settings.cache_bytes)
            is_free, is_unsettled = _are_free(dual), (rising > lowest) | (falling < highest)
            n_unsettled = np.count_nonzero(is_unsettled)
            if n_rows <= self._most_rows:
                self._solve_block(dual, np.arange(n_rows), cache, tolerance)
            elif n_unsettled < _SHARE_WORTH_SHRINKING * n_rows and cache.n_slots < (is_free.sum() or 1):
                cache = None  # the part has one of its own
                self._solve_part(dual, is_unsettled, tolerance)
            else:
                rows = _working_set(rising, falling, rows[is_free[rows]][: _MOST_ROWS - _NEW_ROWS])
                self._solve_block(dual, rows, cache, max(tolerance, _SHARE_OF_GAP * gap))

    def _is_over(self, dual: Dual, gap: float, tolerance: float) -> bool:
        if not tolerance < gap < np.inf:
            return True
        self.is_out_of_steps = self.n_steps >= self._settings.most_steps
        self._n_rounds += 1
        is_lost = self._n_rounds > _PATIENT_ROUNDS and gap < entry(noise_of)(len(dual.lows), dual[1], dual.diagonal)
        return self.is_out_of_steps or is_lost

    def _solve_part(self, dual: Dual, is_chosen: np.ndarray, tolerance: float) -> None:
        rows, others = np.flatnonzero(is_chosen), np.flatnonzero(~is_chosen)
        part = dual.part(rows)
        self._descend(part, tolerance)
        moved, changes = _adopt(dual, rows, part.coefficients)
        dual.residuals[rows] = part.residuals
        if len(moved):
            dual.residuals[others] -= gram_of(self._similarity, dual.points[others]).sums(dual.points[moved], changes)

    def _solve_block(self, dual: Dual, rows: np.ndarray, cache: RowCache, tolerance: float) -> None:
        block, count, width = self._workspace.block, len(rows), padded(len(rows))
        if self._is_costly:
            cells, places = self._workspace.table, rows
            cache.square(rows, cells[: count * width].reshape(count, width))
        else:
            cells, places = cells_and_places(self._similarity, dual.points)
            places = places[rows]
        block.tolerance, block.most_steps = tolerance, self._settings.most_steps - self.n_steps
        coefficients, residuals, *fixed = (field[rows] for field in dual[1:])
        status = smo.PAUSED
        block.n_rows = 0
        while status == smo.PAUSED:
            heed_stop()
            status = entry(_solve)(block, cells, places, coefficients, residuals, *fixed)
        self.n_steps += block.n_steps
        moved, changes = _adopt(dual, rows, coefficients)
        if len(moved) and count < len(dual.lows):
            dual.residuals[:] -= cache.sums(moved, changes, _are_free(dual))
        dual.residuals[rows] = residuals  # these also reflect steps too small to change a coefficient


def _are_free(dual: Dual) -> np.ndarray:
    return (dual.lows < dual.coefficients) & (dual.coefficients < dual.highs) & (dual.coefficients != 0)


def _adopt(dual: Dual, rows: np.ndarray, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows that moved, and by how much."""
    changes = coefficients - dual.coefficients[rows]
    dual.coefficients[rows] = coefficients
    return rows[changes != 0], changes[changes != 0]


def _working_set(rising: np.ndarray, falling: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The best scores of each kind. Free rows are `kept` from the round before, or the rounds would zigzag."""
    chosen, half = [kept], _NEW_ROWS // 2
    for losses in (-rising, falling.copy()):
        losses[np.concatenate(chosen)] = np.inf
        best = np.argpartition(losses, half)[:half]
        chosen.append(best[losses[best] < np.inf])
    return np.concatenate(chosen[::-1])


@kernel
def _solve(
    block: Block,
    cells: Floats,
    places: Int64s,
    coefficients: Floats,
    residuals: Floats,
    lows: Floats,
    highs: Floats,
    diagonal: Floats,
) -> int:
    """A block that has rows goes on from its pause."""
    is_new, block.n_rows, block.points = not block.n_rows, size(places), cells
    for at in range(block.n_rows):
        block.coefficients[at], block.residuals[at], block.members[at] = coefficients[at], residuals[at], places[at]
        block.lows[at], block.highs[at], block.diagonal[at] = lows[at], highs[at], diagonal[at]
    status = call(block.solve, block, is_new)
    for at in range(block.n_rows):
        coefficients[at], residuals[at] = block.coefficients[at], block.residuals[at]
    return status
