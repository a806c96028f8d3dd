"""Linear support vector machines: choosing the solver, for one problem or several on the same table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from briskit._engines.descent.dual import DualSolver
from briskit._engines.descent.kinks import minimise_kinked
from briskit._engines.descent.losses import RIGID, Loss
from briskit._engines.descent.newton import End, Rule, minimise, rough_start
from briskit._engines.descent.objective import Objective
from briskit._engines.descent.steps import affords_hessian
from briskit._engines.descent.sums import Sums
from briskit._engines.descent.table import Table
from briskit._runtime import run_tasks

_MOST_GIVE = 30  # a row's cost times its squared length; beyond it, a tall table's dual is slow to converge


class Machine(NamedTuple):
    """C times the weighted sum of the losses, plus w^2 / 2 or |w| for each weight."""

    loss: Loss
    n_channels: int
    C: float
    is_l1: bool
    intercept_scale: float  # the value of a further column, whose weight gives the intercept; 0 for none
    tol: float
    most_steps: int


class Problem(NamedTuple):
    y: np.ndarray
    weights: np.ndarray | None


class Solution(NamedTuple):
    weights: np.ndarray
    n_steps: int
    end: End


def solve_machines(table: Table, machine: Machine, problems: Sequence[Problem]) -> tuple[list[Solution], np.ndarray]:
    """Also gives the means of the columns. The table must include every row that has weight in any problem."""
    sums = Sums(table, machine.loss, problems[0].y, machine.n_channels, machine.intercept_scale > 0)
    if not machine.is_l1 and not affords_hessian(sums):
        solver = DualSolver(table, machine.intercept_scale)
        give = machine.C * solver.norms.sum() * table.total_weight(table.rows) / len(table.rows) ** 2
        if len(table.rows) <= table.n_columns or give <= _MOST_GIVE:
            solver.multiply_rows()
            return _solve_duals(solver, table, machine, problems), table.means()
    solutions = []
    for y, weights in problems:
        if weights is table.weights:
            sums.set_loss(machine.loss, y)
            solutions.append(_solve_primal(sums, y, machine))
        else:
            reweighed = Sums(table.reweighed(weights), machine.loss, y, machine.n_channels, sums.has_intercept)
            solutions.append(_solve_primal(reweighed, y, machine))
    return solutions, sums.column_means() if weights is table.weights else table.means()


def _solve_primal(sums: Sums, y: np.ndarray, machine: Machine) -> Solution:
    strength, tol = 1 / (machine.C * sums.table.total_weight(sums.rows)), machine.tol / 10
    l1, l2 = (strength, 0.0) if machine.is_l1 else (0.0, strength)
    objective = Objective(sums, l1, l2, machine.intercept_scale or None)
    if machine.loss.stiffness == RIGID:
        fit = minimise_kinked(objective, y, tol, machine.most_steps)
    else:
        fit = minimise(objective, rough_start(objective), Rule(tol, slope=tol), machine.most_steps)
    return Solution(fit.point.weights, fit.n_steps, fit.end)


def _solve_duals(solver: DualSolver, table: Table, machine: Machine, problems: Sequence[Problem]) -> list[Solution]:
    def solve(index: int, _: int) -> Solution:
        y, weights = problems[index]
        costs = machine.C * (np.ones(table.n_rows) if weights is None else weights)
        found, n_steps, has_converged = solver.solve(
            machine.loss, y, costs, machine.n_channels, machine.tol / 100, machine.most_steps
        )
        return Solution(found, n_steps, End.CONVERGED if has_converged else End.OUT_OF_STEPS)

    stop = np.zeros(1, np.int64)
    return run_tasks(solve, len(problems), table.n_threads, stop=stop) if len(problems) > 1 else [solve(0, 0)]
