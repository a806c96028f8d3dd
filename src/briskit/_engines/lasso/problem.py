"""Minimising mean((y - X w - b)^2) / 2 + l1 |w| + l2 w^2 / 2, for one penalty or along a path of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.lasso.shortcuts import extrapolate, newton
from briskit._engines.lasso.sweeps import DEPTH, GRAM, Descent, adopt, consider, follow_path, measure_gap, sweep
from briskit._engines.moments.products import NotFiniteError
from briskit._runtime import heed_stop, serial_blas
from briskit._runtime.structs import entry

# Costs are counted in cells of a dense column that a sweep could get through in the same time.
_COST_OF_PYTHON = 200_000  # for a shortcut
_MOST_COST_OF_NEWTON = 4e9  # about half a second
_COST_OF_QUICK_NEWTON = 2e6
_MOST_SWEEPS_AT_ONCE = 120
_HEAD_START = 0.7  # where one of Newton's steps was needed, another is likely to be


class Rule(NamedTuple):
    """When to stop. Both tolerances must be met."""

    gap_tolerance: float  # for the duality gap, as a share of the mean of y^2 about the intercept
    step_tolerance: float  # for a sweep's largest step, as a share of the largest coefficient
    most_sweeps: int


class Outcome(NamedTuple):
    has_converged: bool
    gap: float
    gap_tolerance: float
    n_sweeps: int


class Problem:
    """One target's problem and its current `coef`, from which each `solve` starts. A subclass holds the columns."""

    def __init__(self, form: int, state: np.ndarray, n_columns: int, total_weight: float, positive: bool) -> None:
        self.coef, self.means = np.zeros(n_columns), np.zeros(n_columns)
        self.target_mean: float | None = None  # without an intercept
        self._total_weight, self._sweep_cost, self._spent = total_weight, 0.0, 0.0
        self._descent = Descent(
            form=form,
            positive=bool(positive),
            state=state,
            saved_state=np.empty(len(state)),
            coef=self.coef,
            earlier_coef=np.zeros(n_columns),
            slopes=np.zeros(n_columns),
        )

    @property
    def intercept(self) -> float:
        return 0.0 if self.target_mean is None else float(self.target_mean - (self.means * self.coef).sum())

    def least_empty_l1(self) -> float:
        """The least l1 at which all coefficients are zero. Ask before solving."""
        raise NotImplementedError

    def start_from(self, coef: np.ndarray) -> None:
        descent = self._descent
        descent.proposal[:] = coef[descent.members]
        entry(adopt)(descent)

    def solve(self, l1: float, l2: float, rule: Rule, stride: float = 0.0) -> Outcome:
        descent, weight = self._descent, self._total_weight
        descent.l1, descent.l2, descent.n_sweeps, self._spent = l1 * weight, l2 * weight, 0, 0.0
        entry(follow_path)(descent, stride)
        has_converged = self._minimise(rule)
        gap = descent.gap if has_converged else entry(measure_gap)(descent)
        return Outcome(
            has_converged, gap / weight, rule.gap_tolerance * descent.target_squares / weight, descent.n_sweeps
        )

    def path(self, alphas: Sequence[float], l1_ratio: float, rule: Rule) -> Iterator[Outcome]:
        """Solve for each of the falling `alphas` in turn."""
        for at, alpha in enumerate(alphas):
            last_fall = alphas[at - 2] - alphas[at - 1] if at > 1 else 0
            stride = (alphas[at - 1] - alpha) / last_fall if last_fall else 0.0
            yield self.solve(alpha * l1_ratio, alpha * (1 - l1_ratio), rule, stride)

    def _minimise(self, rule: Rule) -> bool:
        """Over the members. Newton's step is taken once the sweeps have cost as much as it does."""
        descent = self._descent
        descent.gap_tolerance = rule.gap_tolerance * descent.target_squares
        descent.step_tolerance = rule.step_tolerance
        at_once = int(min(max(_COST_OF_PYTHON / (self._sweep_cost + 1), DEPTH), _MOST_SWEEPS_AT_ONCE))
        while (n_sweeps := min(at_once, rule.most_sweeps - descent.n_sweeps)) > 0:
            heed_stop()
            if entry(sweep)(descent, n_sweeps):
                return True
            self._spent += n_sweeps * self._sweep_cost
            if descent.form != GRAM and 5 * descent.n_sweeps >= rule.most_sweeps:
                self._spent = max(
                    self._spent, _COST_OF_QUICK_NEWTON
                )  # sweeps of few rows run out before they cost that
            support = descent.members[self.coef[descent.members] != 0]
            with suppress(np.linalg.LinAlgError), serial_blas(len(descent.members) > 32 or descent.form != GRAM):
                if len(support) and self._newton_cost(support) <= min(self._spent, _MOST_COST_OF_NEWTON):
                    self._spent = _HEAD_START * self._newton_cost(support)
                    self._take_newton_step(support)
                elif n_sweeps >= DEPTH:
                    descent.proposal[:] = extrapolate(descent.history, descent.norms[descent.members])
                    entry(consider)(descent)
        return False

    def _take_newton_step(self, support: np.ndarray) -> None:
        descent, coef, hessian = self._descent, self.coef[support], self._products(support)
        entry(measure_gap)(descent)  # for fresh slopes
        hessian.reshape(-1)[:: len(support) + 1] += descent.l2
        downhill = descent.slopes[support] - descent.l2 * coef - descent.l1 * np.sign(coef)
        found = newton(hessian, downhill, coef, bool(descent.l1 or descent.positive))
        descent.proposal[:] = 0
        descent.proposal[descent.members.searchsorted(support)] = found
        entry(adopt)(descent)

    def _set_members(self, members: np.ndarray, n_cells: float) -> None:
        """They rise, and include every column whose coefficient is not zero."""
        descent = self._descent
        descent.members, descent.order = members, np.arange(len(members), dtype=np.int64)
        descent.proposal, descent.history = np.empty(len(members)), np.empty((DEPTH, len(members)))
        self._sweep_cost = n_cells + 50 * len(members)

    def _steepness(self, slopes: np.ndarray) -> np.ndarray:
        return slopes if self._descent.positive else np.abs(slopes)

    def _newton_cost(self, support: np.ndarray) -> float:
        return len(support) ** 2 * (len(support) / 25 + 30)

    def _products(self, columns: np.ndarray) -> np.ndarray:
        """Of these centred columns with each other, as a new array."""
        raise NotImplementedError


class CovarianceProblem(Problem):
    """For tall tables: after one pass over the rows, a sweep costs nothing for each row."""

    def __init__(
        self, products: np.ndarray, with_target: np.ndarray, target_square: float, positive: bool = False
    ) -> None:
        """Finite mean products: of the columns with each other and with the target, and the target's with itself."""
        n_columns = len(with_target)
        super().__init__(GRAM, with_target.copy(), n_columns, 1.0, positive)
        descent = self._descent
        descent.values, descent.starts = (
            np.ascontiguousarray(products),
            np.arange(n_columns, dtype=np.int64) * n_columns,
        )
        descent.norms, descent.first_slopes = products.diagonal().copy(), with_target.copy()
        descent.target_squares = target_square
        self._set_members(np.arange(n_columns, dtype=np.int64), n_columns**2)

    def least_empty_l1(self) -> float:
        return float(self._steepness(self._descent.first_slopes).max(initial=0))

    def _products(self, columns: np.ndarray) -> np.ndarray:
        return self._descent.values.take(columns, 0).take(columns, 1)


def require_finite(values: Any) -> None:
    if not np.isfinite(values).all():
        raise NotFiniteError
