"""Newton's step for a smooth objective, by whichever way has proved the cheapest for this table.

Conjugate gradients need no Hessian, and on a well-conditioned table only a few passes. Whenever their passes have cost
as much as a better preconditioner would, that one is made: the Hessian's diagonal, then its block for each class, and
at last all of it, which gives the step at once. Costs are estimates from the table's shape, never timings.
"""

from typing import NamedTuple

import numpy as np

from briskit._engines.descent.hessians import Diagonal, Factored, assemble
from briskit._engines.descent.objective import Objective, Point
from briskit._engines.descent.sums import Sums
from briskit._engines.descent.table import WIDEST_DENSE
from briskit._engines.descent.vectors import dot

THINNING, _RUN = 8, 48  # a sample is every eighth run of rows
_FEWEST_ROWS_OF_SAMPLE, _SAMPLE_ROWS_PER_COLUMN = 2048, 64
_CYCLES_OF_PYTHON = 60_000  # around one pass
_MOST_CELLS_OF_HESSIAN = WIDEST_DENSE**2
_PASSES_OF_EASY_STEP, _MOST_PASSES = 6, 300
_PASSES_OF_SWEEPS, _CYCLES_OF_SETUP = 30, 2_000_000
_SLOW_GAINS = 0.2


class Step(NamedTuple):
    change: np.ndarray
    doubt: float  # by so much may its gain understate what is left
    is_exact: bool = False  # it leads to the very bottom of the quadratic model


def can_thin(n_rows: int, n_columns: int) -> bool:
    return n_rows >= THINNING * max(_FEWEST_ROWS_OF_SAMPLE, _SAMPLE_ROWS_PER_COLUMN * n_columns)


def thinned(rows: np.ndarray) -> np.ndarray:
    period = THINNING * _RUN
    return rows[: len(rows) // period * period].reshape(-1, period)[:, :_RUN].ravel()


def _hessian_cycles(sums: Sums, n_rows: float, is_whole: bool) -> float:
    length = sums.table.n_columns + 1
    n_matrices, side = (1, sums.n_channels * length) if is_whole else (sums.n_channels, length)
    if side > WIDEST_DENSE or n_matrices * side**2 > _MOST_CELLS_OF_HESSIAN:
        return np.inf
    return n_rows * sums.cycles_of_hessian_row(is_whole) + n_matrices * side**2 * (side / 30 + 10)


def affords_hessian(sums: Sums) -> bool:
    """Whether the whole one costs less than the sweeps of coordinate descent that it would save."""
    n_rows = len(sums.rows) / (THINNING if can_thin(len(sums.rows), sums.table.n_columns) else 1)
    of_sweeps = _PASSES_OF_SWEEPS * len(sums.rows) * sums.cycles_of_row * sums.n_channels + _CYCLES_OF_SETUP
    return _hessian_cycles(sums, n_rows, is_whole=True) <= of_sweeps


class Steps:
    """The Hessian of a tall table comes from a sample of its rows, for as long as that `may_thin`."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self._sums, self.may_thin = objective, objective.sums, True

    def step(self, point: Point) -> Step:
        raise NotImplementedError

    def _thins(self, rows: np.ndarray) -> bool:
        return self.may_thin and can_thin(len(rows), self._sums.table.n_columns)

    def _doubt(self, rows: np.ndarray) -> float:
        """In a tall table a rare column hardly shows in the objective, and a sample misjudges it."""
        return 100.0 if can_thin(len(rows), self._sums.table.n_columns) else 1.0

    def _hessian_cycles(self, rows: np.ndarray, is_whole: bool) -> float:
        return _hessian_cycles(self._sums, len(rows) / THINNING if self._thins(rows) else len(rows), is_whole)

    def _hessian(self, point: Point, rows: np.ndarray, is_whole: bool) -> np.ndarray:
        sums, l2 = self._sums, self._objective.l2
        if self._thins(rows):
            sample = thinned(rows)
            matrices = assemble(sums, sample, l2, is_whole, len(rows) / len(sample))
            pulls = point.gradient[: sums.table.n_columns + 1, : sums.n_channels].T
            if not pulls[matrices.diagonal(axis1=1, axis2=2).reshape(pulls.shape) == 0].any():
                return matrices
            self.may_thin = False  # the sample has missed a rare column
        return assemble(sums, rows, l2, is_whole)


class SmoothSteps(Steps):
    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self._preconditioner: Diagonal | Factored | None = None
        self._spent = [0.0, 0.0, 0.0]  # on passes, since the diagonal, the blocks and the whole were last made
        self._best, self._is_small = 0, _hessian_cycles(self._sums, len(self._sums.rows), True) < _CYCLES_OF_PYTHON
        self._leftover = 1e-2 if objective.sums.loss.has_flat_parts else 1.0  # a rough step lands on the wrong parts

    def step(self, point: Point) -> Step:
        if self._is_small:
            return self._whole_step(point, self._sums.rows)
        sums, rows = self._sums, self._sums.curved_rows()
        of_pass = len(rows) * sums.cycles_of_row + _CYCLES_OF_PYTHON + 10 * point.weights.size
        costs = (8 * of_pass, self._hessian_cycles(rows, False), self._hessian_cycles(rows, True))
        credit = _PASSES_OF_EASY_STEP * max(of_pass, len(sums.rows) * sums.cycles_of_row / 2)
        for rung in range(2, self._best - 1, -1):
            if costs[rung] <= credit + self._spent[rung] or (rung == 0 and self._preconditioner is None):
                self._best, self._spent[: rung + 1] = rung, [0.0] * (rung + 1)
                if rung == 2:
                    return self._whole_step(point, rows)
                if rung == 1:
                    self._preconditioner = Factored(
                        self._hessian(point, rows, False), sums.table.n_columns, sums.product
                    )
                else:
                    self._preconditioner = Diagonal(sums, rows, self._objective.l2)
                break
        affordable = (costs[min(self._best + 1, 2)] - self._spent[min(self._best + 1, 2)]) / of_pass
        step, n_passes = self._conjugate_gradients(point, rows, int(min(max(affordable, 10), _MOST_PASSES)))
        self._spent = [spent + n_passes * of_pass for spent in self._spent]
        return step

    def _whole_step(self, point: Point, rows: np.ndarray) -> Step:
        self._preconditioner = Factored(
            self._hessian(point, rows, True), self._sums.table.n_columns, self._sums.product
        )
        return Step(self._solve(-point.gradient), self._doubt(rows), not self._thins(rows))

    def _solve(self, gradient: np.ndarray) -> np.ndarray:
        """Adding the same to every class's weights changes no loss, so the weights are kept at a sum of zero."""
        assert self._preconditioner is not None
        step, n_channels = self._preconditioner.solve(gradient), self._sums.n_channels
        if n_channels > 1:
            step[:, :n_channels] -= np.einsum("jk->j", step)[:, None] / n_channels
        return step

    def _conjugate_gradients(self, point: Point, rows: np.ndarray, most_passes: int) -> tuple[Step, int]:
        """They stop when a pass gains much less than those before it did on average (Nash and Sofer, 1990)."""
        step, residual = np.zeros(point.weights.shape), -point.gradient
        direction = self._solve(residual)
        length = first_length = dot(residual, direction)
        gained = 0.0
        for n_passes in range(1, most_passes + 1):
            bent = self._sums.times_hessian(rows, direction)
            bent += self._objective.l2 * direction
            if not (curvature := dot(direction, bent)) > 0:
                return Step(step if gained else direction, 1.0), n_passes
            reach = length / curvature
            step += reach * direction
            residual -= reach * bent
            gained += reach * length
            scaled, gain, before = self._solve(residual), reach * length, length
            length = dot(residual, scaled)
            is_slow = n_passes * gain <= _SLOW_GAINS * gained and length <= self._leftover * first_length
            if is_slow or length <= 1e-6 * first_length:
                return Step(step, 1.0), n_passes
            direction *= length / before
            direction += scaled
        return Step(step, 1.0 if most_passes == _MOST_PASSES else np.inf), most_passes
