"""Losses with a kink, by the method of multipliers (Hestenes, 1969; Rockafellar, 1976).

Each round smooths the kink over some width, moves it by that width times the row's last slope, and hands the result to
Newton's method. The slopes then converge to the exact problem's dual solution without the width having to reach zero.
"""

import numpy as np

from briskit._engines.descent.losses import widest_margin
from briskit._engines.descent.newton import End, Fit, Rule, minimise, rough_start, steps_for
from briskit._engines.descent.objective import Objective
from briskit._engines.descent.vectors import dot

_NARROWING, _EASY_ROUND = 3.0, 4
_NARROWEST, _ROUNDING = 1e-6, 1e-15  # shares of the first width


def minimise_kinked(objective: Objective, y: np.ndarray, tol: float, most_steps: int) -> Fit:
    """Until the duality gap is below `tol` of the objective, whose penalty must be L2 alone."""
    sums, loss, table = objective.sums, objective.sums.loss, objective.sums.table
    sums.slopes = np.zeros(sums.scores.shape)
    shares = (np.ones(table.n_rows) if table.weights is None else table.weights)[:, None] / table.total_weight(
        table.rows
    )
    is_own = y[:, None] == np.arange(sums.n_channels)

    def set_loss(stiffness: float, shifts: np.ndarray | float) -> None:
        if loss.formula is widest_margin:
            sums.set_loss(loss._replace(stiffness=stiffness), y, 1.0 - is_own + shifts + is_own / stiffness)
        else:
            sums.set_loss(loss._replace(stiffness=stiffness), (y[:, None] - shifts).ravel())

    widest = width = 2.0  # so that weights of zero put every row on the curve
    if not loss.is_one_sided and sums.n_channels == 1:
        widest = width = dot(shares, np.abs(y - dot(shares, y))) or 1.0
    set_loss(1 / width, 0.0)
    weights, steps, n_steps, rule = rough_start(objective), steps_for(objective), 0, Rule(1e-2)
    while True:
        steps.may_thin = True
        fit = minimise(objective, weights, rule, most_steps - n_steps, steps)
        weights, n_steps = fit.point.weights, n_steps + fit.n_steps
        set_loss(loss.stiffness, 0.0)
        exact_loss = sums.along_line(1.0)[0]
        if loss.formula is widest_margin:
            matched = dot(sums.slopes, sums.scores) - float(sums.slopes[is_own].sum())
        else:
            matched = dot(sums.slopes, sums.scores - y[:, None]) - loss.epsilon * float(np.abs(sums.slopes).sum())
        value = exact_loss + dot(objective.l2 * weights, weights) / 2
        gap = (exact_loss - matched) / value if exact_loss - matched > _ROUNDING * widest else 0.0
        is_certain = rule.gap <= 3 * tol or objective.gap(fit.point) <= tol * value
        if fit.end is not End.CONVERGED or (gap <= max(tol, 1e-13) and is_certain):
            return Fit(fit.point._replace(value=value), n_steps, fit.end)
        rule = Rule(max(0.1 * min(gap, 1), tol), gap=max(0.3 * min(gap, 1), tol), scale=value)
        if fit.n_steps <= _EASY_ROUND:  # a narrower kink closes the gap sooner, but makes each round harder
            width = max(width / _NARROWING, _NARROWEST * widest)
        set_loss(1 / width, width * np.divide(sums.slopes, shares, out=np.zeros(sums.slopes.shape), where=shares > 0))
