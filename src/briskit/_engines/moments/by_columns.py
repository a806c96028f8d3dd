"""Least squares on a tall table, through the cross-products of its columns."""

from functools import partial

import numpy as np
from scipy import linalg

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.moments.centred import CentredDense, CentredSparse, centred
from briskit._engines.moments.cross import cross_products
from briskit._engines.moments.factor import Factor, factored
from briskit._engines.moments.fortran import aside
from briskit._engines.moments.problem import Problem
from briskit._engines.moments.spectrum import LEAST_TRUSTED, NEARLY_ZERO, Count, eigenpairs, eigenvalues
from briskit._engines.moments.triangular import cholesky, inverse_root, solved
from briskit._reuse import reusable
from briskit._runtime import serial_blas, threads

_MOST_INFLATION = 1e6  # of rounding, by the normal equations with a penalty
_LEAST_UNEXPLAINED = 1e-7  # of a target's squares, that a difference of products gives well enough
_CELLS_IN_CACHE = 1 << 18

_cross_products = reusable(cross_products)


class ByColumns:
    def __init__(self, problem: Problem) -> None:
        self.problem, n_columns = problem, problem.n_columns
        self.sums = sums = _cross_products(problem.matrix, problem.targets, problem.weights)
        self.means, self.target_means = sums.mean[:n_columns], sums.mean[n_columns:]
        self.all_products = sums.scatter if problem.has_intercept else sums.about_zero()
        self.products = self.all_products[:n_columns, :n_columns]
        self._factor: Factor | None = None

    @property
    def factor(self) -> Factor:
        self._factor = self._factor or factored(self.problem, self.sums, self.all_products)
        return self._factor

    @property
    def _aims(self) -> np.ndarray:
        return self.all_products[: len(self.means), len(self.means) :]

    def solve(self, alpha: float, outputs: slice | np.ndarray) -> np.ndarray:
        """The coefficients of these outputs under a ridge penalty."""
        if not alpha:
            return self.factor.coefficients[outputs]
        system = self.products.copy()
        system.ravel()[:: len(system) + 1] += alpha
        squares, lower = system.diagonal().copy(), cholesky(system, overwrite=True)
        if lower is not None and (
            squares.max() < _MOST_INFLATION * alpha or (inverse_root(lower)[1] * squares).max() < _MOST_INFLATION
        ):
            return solved(lower, self._aims[:, outputs]).T
        design, targets = self.reduced(alpha)
        reached, upper = linalg.qr_multiply(design, targets[:, outputs].T)
        return linalg.solve_triangular(upper, reached.T).T

    def reduced(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """A short table and its targets, whose plain least squares are this problem's with the penalty."""
        root, reached = self.factor.root, self.factor.reached
        if not alpha and len(root):
            return root, reached
        return np.vstack([root, np.sqrt(alpha) * np.eye(len(self.means))]), np.pad(
            reached, ((0, len(self.means)), (0, 0))
        )

    def singular_values(self) -> tuple[int, np.ndarray]:
        """The rank too."""
        squares, root = eigenvalues(self.products), self.factor.root
        values = np.sqrt(squares)
        if squares[len(root) - 1] <= LEAST_TRUSTED * squares[0]:
            values[: len(root)] = aside(partial(np.linalg.svdvals, root), root.shape)
        values[len(root) :] = 0
        return len(root), values

    def unexplained(self) -> np.ndarray:
        """Each target's sum of squared residuals without a penalty. A tiny one is measured from the rows."""
        (_, targets, weights, has_intercept), factor = self.problem, self.factor
        if (factor.unexplained >= _LEAST_UNEXPLAINED * self.all_products.diagonal()[len(self.means) :]).all():
            return factor.unexplained
        squares = np.square(self._table().times(factor.coefficients) - (targets - self.target_means * has_intercept))
        return (squares if weights is None else squares * weights[:, None]).sum(axis=0)

    def _table(self) -> CentredDense | CentredSparse:
        return centred(self.problem.matrix, self.problem.weights, self.means if self.problem.has_intercept else None)

    def _cancel(self, axes: np.ndarray) -> bool:
        """Whether the table has next to no length along these axes, as where columns add up to one."""
        table, squares, total = self._table(), self.products.diagonal(), 0.0
        for rows in row_ranges(len(self.problem.targets), len(axes)):
            total += np.square(table.part(rows).times(axes)).sum()
        return total <= NEARLY_ZERO**2 * squares.min(where=squares > 0, initial=np.inf)

    def spectrum(self, count: Count, floor: float = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Falling sums of squares along the principal axes, the first `count` axes, and their products with targets.

        The sums are accurate, once `floor` is added to them, up to `count`, which may be a function of them.
        """
        squares, axes = eigenpairs(self.products, count)
        n_axes = count(squares) if callable(count) else count
        n_trusted = int(np.count_nonzero(squares[:n_axes] + floor > LEAST_TRUSTED * squares[0]))
        if n_trusted == n_axes:
            return squares, axes[:n_axes], axes[:n_axes] @ self._aims
        if not (floor or callable(count)) and self._cancel(axes[n_trusted:n_axes]):
            squares[n_trusted:] = 0
            return squares, axes[:n_axes], axes[:n_axes] @ self._aims
        root, reached = self.reduced(0)
        left, values, axes = aside(partial(np.linalg.svd, root), root.shape)
        squares, aims = np.zeros(len(axes)), np.zeros(self._aims.shape)
        squares[: len(values)], aims[: len(values)] = values**2, values[:, None] * (left.T @ reached)
        n_axes = count(squares) if callable(count) else count
        return squares, axes[:n_axes], aims[:n_axes]

    def left_out(self, alphas: np.ndarray, errors: np.ndarray | None) -> np.ndarray:
        """By output and penalty, the weighted sum of squared errors of fits that each leave out the row in question.

        It fills in `errors`, which are (rows, outputs, penalties). A row's is its residual over 1 less its leverage.
        """
        (_, targets, weights, has_intercept), n_columns = self.problem, len(self.means)
        squares, axes, aims = self.spectrum(n_columns, alphas.min())
        shrunk, axes = 1 / np.add.outer(squares, alphas), np.ascontiguousarray(axes)
        slopes = (aims[:, :, None] * shrunk[:, None]).reshape(n_columns, -1)
        table = self._table()

        def of_rows(rows: slice) -> np.ndarray:
            turned = table.part(rows).times(axes)
            residuals = (targets[rows] - self.target_means * has_intercept)[:, :, None]
            residuals = residuals - (turned @ slopes).reshape(len(turned), -1, len(alphas))
            leverages = np.square(turned, out=turned) @ shrunk + has_intercept / self.sums.weight
            residuals /= 1 - (leverages if weights is None else leverages * weights[rows, None])[:, None]
            if errors is not None:
                errors[rows] = residuals
            weighed = residuals if weights is None else residuals * weights[rows, None, None]
            return np.einsum("ijk,ijk->jk", residuals, weighed)

        def on_pool(rows: slice) -> np.ndarray:
            with threads(1), serial_blas():
                return of_rows(rows)

        chunks = row_ranges(len(targets), 1, max(256, _CELLS_IN_CACHE // max(slopes.shape)))
        return np.sum(in_parallel(on_pool if chunks[1:] else of_rows, chunks, len(targets) * n_columns), axis=0)
