"""Newton's step under an L1 penalty, where the Hessian is affordable: a lasso in its covariance form."""

import numpy as np

from briskit._engines.descent.objective import Point
from briskit._engines.descent.steps import Step, Steps
from briskit._engines.descent.vectors import dot
from briskit._engines.lasso.problem import CovarianceProblem, Rule
from briskit._runtime import serial_blas

_RULE = Rule(gap_tolerance=1e-8, step_tolerance=1e-4, most_sweeps=20_000)


class CovarianceSteps(Steps):
    def step(self, point: Point) -> Step:
        """Free intercepts are solved for in terms of the other weights. Those are scaled to an L1 penalty of one."""
        objective, sums = self._objective, self._sums
        assert objective.l1 is not None
        used = (slice(sums.table.n_columns + 1), slice(sums.n_channels))
        weights, gradient, l1 = (each[used].T.ravel() for each in (point.weights, point.gradient, objective.l1))
        rows = sums.curved_rows()
        hessian = self._hessian(point, rows, True)[0, :, : len(l1)]
        # One of several intercepts stays as it is, since only their differences matter.
        free = np.flatnonzero(l1 == 0)[sums.n_channels > 1 :] if objective.has_free_intercept else ()
        eliminated = []
        for at in free:
            if hessian[at, at] > 0:
                eliminated.append((at, hessian[at] / hessian[at, at], gradient[at] / hessian[at, at]))
                gradient = gradient - eliminated[-1][1] * gradient[at]
                hessian = hessian - eliminated[-1][1][:, None] * hessian[at]
        scales = np.divide(1, l1, out=np.zeros(len(l1)), where=l1 > 0)
        products, start = hessian * scales * scales[:, None], weights * l1
        with serial_blas(len(l1) > 64):
            reached = products @ start
            pulls = reached - gradient * scales
            problem = CovarianceProblem(products, pulls, 2 * point.value + abs(dot(start, 2 * pulls - reached)))
            problem.start_from(start)
            outcome = problem.solve(1.0, 0.0, _RULE)
        change = np.where(l1 > 0, problem.coef * scales - weights, 0)
        for at, row, offset in reversed(eliminated):
            change[at] = -offset - dot(row, change)
        step = np.zeros(sums.shape)
        step[used] = change.reshape(sums.n_channels, -1).T
        return Step(step, self._doubt(rows) if outcome.has_converged else np.inf)
