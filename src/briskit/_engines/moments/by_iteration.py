"""Least squares on a sparse table with too many columns to cross: conjugate gradients, one pass over it a step."""

import numpy as np
from scipy import optimize

from briskit._engines.moments.centred import CentredSparse, centred, moments_of
from briskit._engines.moments.cross import column_means
from briskit._engines.moments.problem import Problem

_LEAST_TOLERANCE = 1e-13  # below it, rounding would lead the steps astray where columns are dependent


class ByIteration:
    """`n_steps` has each output's count once it is solved, and `has_converged` says whether all were enough."""

    def __init__(self, problem: Problem, tolerance: float, most_steps: int | None) -> None:
        self.problem, (matrix, targets, weights, has_intercept) = problem, problem
        self._tolerance, self._most_steps = max(tolerance, _LEAST_TOLERANCE), most_steps or 10 * problem.n_columns
        moments = moments_of(matrix, weights)
        self.means, self.target_means = moments.mean, column_means(targets, weights)
        self._squares = moments.weight * (moments.variance if has_intercept else moments.variance + moments.mean**2)
        self._table = (
            CentredSparse.of(matrix, weights, moments if has_intercept else None)
            if hasattr(matrix, "indptr")
            else centred(matrix, weights, self.means if has_intercept else None)
        )
        self._aims = self._weighed_sums(targets - self.target_means * has_intercept)
        self.n_steps, self.has_converged = np.zeros(targets.shape[1], np.int32), True

    def _weighed_sums(self, factors: np.ndarray) -> np.ndarray:
        weights = self.problem.weights
        return self._table.transposed_times(factors if weights is None else factors * weights[:, None]).T

    def _scatter_times(self, vector: np.ndarray) -> np.ndarray:
        if isinstance(self._table, CentredSparse):
            return self._table.scatter_times(vector[None], self.problem.weights)[0]
        return self._weighed_sums(self._table.times(vector[None]))[0]

    def solve(self, alpha: float, outputs: slice | np.ndarray, positive: bool = False) -> np.ndarray:
        """The coefficients of these outputs under a ridge penalty."""
        method, squares = self._bounded if positive else self._conjugate_gradients, self._squares + alpha
        scales = np.divide(1, squares, out=np.zeros(len(squares)), where=self._squares > 0)
        return np.array([method(at, alpha, scales) for at in np.arange(len(self._aims))[outputs]])

    def _conjugate_gradients(self, output: int, alpha: float, scales: np.ndarray) -> np.ndarray:
        """Steps are scaled by column, unless so many fits are exact that only unscaled ones find the shortest."""
        step_scales = scales if self.problem.n_rows > self.problem.n_columns else 1.0 * (scales > 0)
        pull, coefficients = self._aims[output] * (scales > 0), np.zeros(len(scales))
        goal, scaled_goal = self._tolerance**2 * (pull @ pull), self._tolerance**2 * (pull * scales @ pull)
        least_goal = max(self._tolerance**2, (_LEAST_TOLERANCE / self._tolerance) ** 2) * goal
        direction, agreement = np.zeros(len(scales)), 1.0
        for step in range(self._most_steps + 1):
            self.n_steps[output] = step
            # With a penalty, the pull over it bounds the coefficients' error, which a small pull alone does not.
            sure = max(least_goal, self._tolerance * alpha**2 * (coefficients @ coefficients)) if alpha else goal
            if pull @ pull <= min(goal, sure) and pull * scales @ pull <= scaled_goal:
                return coefficients
            if step == self._most_steps:
                break
            scaled, before = pull * step_scales, agreement
            agreement = scaled @ pull
            direction = scaled + agreement / before * direction
            change = self._scatter_times(direction) + alpha * direction
            if (curvature := direction @ change) <= 0:
                break
            coefficients += agreement / curvature * direction
            pull -= agreement / curvature * change
        self.has_converged = False
        return coefficients

    def _bounded(self, output: int, alpha: float, scales: np.ndarray) -> np.ndarray:
        """L-BFGS-B, in units in which each column and the best single step have a length of 1."""
        aim, units = self._aims[output], np.sqrt(scales)
        if not (reach := (aim * units).max()) > 0:
            return np.zeros(len(aim))

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled * units
            change = self._scatter_times(coefficients) + alpha * coefficients
            return coefficients @ (change / 2 - aim / reach), (change - aim / reach) * units

        options = {"gtol": self._tolerance / 100, "ftol": 0, "maxiter": self._most_steps, "maxfun": np.inf}
        found = optimize.minimize(
            objective, np.zeros(len(aim)), method="L-BFGS-B", jac=True, bounds=optimize.Bounds(0), options=options
        )
        self.n_steps[output] = found.nit
        self.has_converged &= found.status != 1  # 2 is a line search that rounding has ended
        return found.x * units * reach
