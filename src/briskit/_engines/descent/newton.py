"""Newton's method with a line search: take a step, find the best length for it, and stop when little is gained."""

from collections.abc import Callable
from enum import Enum, auto
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from briskit._engines.descent.column_steps import ColumnSteps
from briskit._engines.descent.covariance_steps import CovarianceSteps
from briskit._engines.descent.objective import Objective, Point
from briskit._engines.descent.steps import SmoothSteps, Steps, affords_hessian, can_thin, thinned
from briskit._engines.descent.vectors import dot

_ROUNDING = 1e-14  # of the objective
_VANISHING = 1e-8  # a gain


class Rule(NamedTuple):
    """A fit ends when all three limits are met, or at a step that gains less than `gain` squared, or 1e-8."""

    gain: float  # of the last step, as a share of `scale`
    slope: float = inf  # in any weight
    gap: float = inf  # as a share of `scale`: see `Objective.gap`
    scale: float = 0.0  # by default, the objective itself


_ROUGH, _MOST_ROUGH_STEPS = Rule(1e-2), 8


class End(Enum):
    CONVERGED = auto()
    OUT_OF_STEPS = auto()
    STALLED = auto()
    NO_OPTIMUM = auto()


class Fit(NamedTuple):
    point: Point
    n_steps: int
    end: End


Watcher = Callable[[Point], object]  # is shown each step's result, and returns whether to stop


def steps_for(objective: Objective) -> Steps:
    if objective.l1 is None:
        return SmoothSteps(objective)
    return CovarianceSteps(objective) if affords_hessian(objective.sums) else ColumnSteps(objective)


def rough_start(objective: Objective) -> np.ndarray:
    """Zeros; or for a tall table, the weights that fit an eighth of it, which saves the first passes over the rest."""
    sums, weights = objective.sums, np.zeros(objective.sums.shape)
    rows = sums.rows
    if can_thin(len(rows), sums.table.n_columns):
        sums.set_rows(thinned(rows))
        if objective.l1 is None or affords_hessian(sums):
            weights = minimise(objective, rough_start(objective), _ROUGH, _MOST_ROUGH_STEPS).point.weights
        sums.set_rows(rows)
    return weights


def minimise(
    objective: Objective,
    weights: np.ndarray,
    rule: Rule,
    most_steps: int,
    steps: Steps | None = None,
    watch: Watcher | None = None,
) -> Fit:
    """Raises FloatingPointError if the table is not finite, or too large to be squared."""
    point, steps, last_gain = objective.at(weights), steps or steps_for(objective), inf
    if not isfinite(point.value + dot(point.gradient, point.gradient)):
        raise FloatingPointError
    may_be_unbounded, least_scale = not objective.is_penalised and rule is not _ROUGH, 1e-8 * point.value
    is_piecewise = objective.sums.loss.has_flat_parts
    for n_steps in range(1, most_steps + 1):
        step, doubt, is_exact = steps.step(point)
        slope, scale = objective.slope(point, step), rule.scale or max(point.value, least_scale)
        if not isfinite(slope):
            raise FloatingPointError
        if -slope <= _ROUNDING * scale:  # too little for a line search to see
            return Fit(objective.at(point.weights + step) if slope < 0 else point, n_steps, End.CONVERGED)
        point, length = objective.search(point, step, slope, 4.0 if may_be_unbounded else 64.0)
        gain = -slope * max(length, 1) / 2
        is_near = gain * (1 if rule is _ROUGH else doubt) <= rule.gain * scale
        if length != 1 or gain > last_gain / 10:
            steps.may_thin = False
        if watch and watch(point):
            return Fit(point, n_steps, End.CONVERGED)
        if is_exact and is_piecewise and length == 1 and abs(dot(point.gradient, step)) <= -1e-11 * slope:
            return Fit(point, n_steps, End.CONVERGED)  # no row has changed its piece, so the model was the objective
        # A Newton step that moves no score by 1/2 proves that the logistic loss has a lowest point. Without one, the
        # gains fall at a steady rate.
        if may_be_unbounded and objective.sums.largest_move() > 0.5:
            if last_gain <= _VANISHING and gain > last_gain / 200:
                return Fit(point, n_steps, End.NO_OPTIMUM)
        elif not length:
            return Fit(point, n_steps, End.CONVERGED if gain <= max(rule.gain, 1e-10) * scale else End.STALLED)
        elif is_near and (gain <= min(rule.gain**2, 1e-8) * scale or _is_level(objective, point, rule, scale)):
            return Fit(point, n_steps, End.CONVERGED)
        last_gain = gain
    return Fit(point, most_steps, End.OUT_OF_STEPS)


def _is_level(objective: Objective, point: Point, rule: Rule, scale: float) -> bool:
    if not objective.is_penalised and rule is not _ROUGH:
        return False  # standard errors need more digits
    if rule.gap < inf and objective.gap(point) > rule.gap * scale:
        return False
    return rule.slope == inf or objective.steepest(point) <= rule.slope
