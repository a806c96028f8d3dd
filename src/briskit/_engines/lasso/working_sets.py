"""For wide and sparse tables: sweep only the columns that matter, and check now and then that no other does.

After Johnson and Guestrin (2015) and Massias, Gramfort and Salmon (2018). Rows are multiplied by the root of their
weight, and those without weight are left out, so the sweeps know nothing of weights.
"""

import numpy as np

from briskit._engines.lasso.problem import Problem, Rule, require_finite
from briskit._engines.lasso.sweeps import DEPTH
from briskit._runtime.structs import aligned

_FIRST_ROOM, _SWEEPS_BEFORE_CHECK = 128, 5 * DEPTH
_NEAR = 0.9  # a column whose slope is this share of l1 may well come in before the next check
_SLACK = 1 + 1e-9
_ROUGH = 1e-2  # the step tolerance while columns are still waiting for room


class WorkingSetProblem(Problem):
    """A subclass gives the slopes of all columns, and prepares a column when it first becomes a member."""

    def __init__(
        self, form: int, n_columns: int, target: np.ndarray, weights: np.ndarray | None, centred: bool, positive: bool
    ) -> None:
        self._n_rows, self._is_centred = len(target), centred
        self._kept = (
            np.arange(len(target), dtype=np.int64) if weights is None else np.flatnonzero(weights).astype(np.int64)
        )
        shares = np.ones(len(target)) if weights is None else weights[self._kept] / weights.max()
        self._roots, target = np.sqrt(shares), target[self._kept]
        mean = target[0] + np.average(target - target[0], weights=shares) if centred else 0.0
        residuals = np.multiply(target - mean, self._roots, out=aligned(len(target), np.float64))
        super().__init__(form, residuals, n_columns, shares.sum(), positive)
        descent, self.target_mean = self._descent, mean if centred else None
        descent.target_squares, descent.norms = (descent.state**2).sum(), np.zeros(n_columns)
        require_finite(descent.target_squares)
        self._is_prepared, self._is_checked = np.zeros(n_columns, bool), False
        self._set_members(np.empty(0, np.int64), 0)

    def least_empty_l1(self) -> float:
        return float(self._check().max(initial=0) / self._total_weight)

    def start_from(self, coef: np.ndarray) -> None:
        self._admit(np.flatnonzero((coef != 0) | (self.coef != 0)))
        super().start_from(coef)
        self._is_checked = False

    def _minimise(self, rule: Rule) -> bool:
        """While more columns want to join than there is room for, a few rough sweeps do, and are not counted."""
        descent, room = self._descent, _FIRST_ROOM
        steepness = self._steepness(descent.slopes) if self._is_checked else self._check()
        while True:
            room, n_done = max(room, 3 * int(np.count_nonzero(self.coef))), descent.n_sweeps
            is_crowded = self._choose_members(steepness, room)
            if is_crowded:
                super()._minimise(Rule(np.inf, _ROUGH, n_done + DEPTH))
                descent.n_sweeps, room, has_converged = n_done, room + room // 4, False
            else:  # hard members must not use up the sweeps before the other columns get their turn
                allowed = min(max(n_done, _SWEEPS_BEFORE_CHECK), -(-(rule.most_sweeps - n_done) // 2))
                has_converged = super()._minimise(rule._replace(most_sweeps=n_done + allowed))
            steepness = self._check()
            left_out = steepness.copy()
            left_out[descent.members] = 0
            if has_converged and left_out.max() <= _SLACK * descent.l1:
                return True
            if descent.n_sweeps >= rule.most_sweeps:
                self._admit(np.union1d(descent.members, left_out.argmax()))  # the gap depends on the steepest
                return False

    def _choose_members(self, steepness: np.ndarray, room: int) -> bool:
        """The columns in use and the steepest others. Returns whether one that would come into use found no room."""
        is_member = self.coef != 0
        wanted = np.flatnonzero((steepness > _NEAR * self._descent.l1) & ~is_member)
        is_crowded = np.count_nonzero(steepness[wanted] > self._descent.l1) > room
        is_member[wanted[steepness[wanted].argpartition(-room)[-room:]] if len(wanted) > room else wanted] = True
        self._admit(np.flatnonzero(is_member))
        return bool(is_crowded)

    def _check(self) -> np.ndarray:
        """How steeply each column's coefficient is pulled away from zero."""
        self._find_slopes()
        require_finite(self._descent.slopes)
        self._is_checked = True
        return self._steepness(self._descent.slopes)

    def _admit(self, members: np.ndarray) -> None:
        members = members.astype(np.int64)
        if len(new := members[~self._is_prepared[members]]):
            self._prepare(new)
            require_finite(self._descent.norms[new])
            self._is_prepared[new] = True
        self._set_members(members, self._count_cells(members))

    def _find_slopes(self) -> None:
        """Of at least the columns that are no members."""
        raise NotImplementedError

    def _prepare(self, columns: np.ndarray) -> None:
        """Lay out these columns, and find their norms, unless that has been done for all."""

    def _count_cells(self, columns: np.ndarray) -> float:
        raise NotImplementedError
