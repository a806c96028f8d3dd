"""Least squares on a wide table, through the products of its rows: the best coefficients are a sum of rows."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from briskit._engines.columns.numbers import in_parallel
from briskit._engines.moments.centred import centred, dense_rows, moments_of
from briskit._engines.moments.cross import column_means
from briskit._engines.moments.problem import Problem
from briskit._engines.moments.spectrum import LEAST_TRUSTED, cholesky, eigenpairs, eigenvalues, inverse_root, solved
from briskit._runtime import serial_blas

_MOST_FACTORINGS = 8  # with more penalties than this, one set of eigenvectors is cheaper
_NEARLY_ZERO = 1e-9  # of a column's length, along a combination of rows that cancels


class RowSpectrum(NamedTuple):
    squares: np.ndarray  # falling
    vectors: np.ndarray  # combinations of the rows, one to a row
    axes: np.ndarray | None  # of the columns, where multiplying by `vectors` would not give them accurately


class ByRows:
    """It knows only the rows that have weight, each times its weight's root."""

    def __init__(self, problem: Problem) -> None:
        self.problem, (matrix, targets, weights, has_intercept) = problem, problem
        self.rows = None if weights is None else np.flatnonzero(weights)
        self.roots = np.ones(len(targets)) if weights is None else np.sqrt(weights[self.rows])
        self.means = column_means(matrix, weights)
        self.target_means = column_means(targets, weights) if targets.size else np.empty(0)
        self._table = centred(matrix, weights, self.means if has_intercept else None)
        self._aims = (dense_rows(targets, self.rows) - self.target_means * has_intercept) * self.roots[:, None]
        self.products = self._table.row_products(self.rows)
        if weights is not None:
            self.products *= np.outer(self.roots, self.roots)
        # Centring makes this combination of the rows zero.
        self._null = self.roots / np.linalg.norm(self.roots) * has_intercept
        self._duals: dict[float, np.ndarray | None] = {}

    def combined(self, duals: np.ndarray) -> np.ndarray:
        """Each column of `duals` weighs the rows, and gives a row of the result."""
        factors = np.zeros((len(self.problem.targets), duals.shape[1]))
        factors[slice(None) if self.rows is None else self.rows] = duals * self.roots[:, None]
        return self._table.transposed_times(factors).T

    def solve(self, alpha: float, outputs: slice | np.ndarray) -> np.ndarray:
        """The coefficients of these outputs under a ridge penalty."""
        if (duals := self._duals_under(alpha)) is not None:
            return self.combined(duals[:, outputs])
        squares, vectors, axes = self._whole_spectrum
        shrunk = np.divide(1, squares + alpha, out=np.zeros(len(squares)), where=squares > 0)
        amounts = vectors @ self._aims[:, outputs] * shrunk[:, None]
        return self.combined(vectors.T @ amounts) if axes is None else (amounts.T * np.sqrt(squares)) @ axes

    def _duals_under(self, alpha: float) -> np.ndarray | None:
        if alpha not in self._duals:
            lower = self._factored(alpha)
            self._duals[alpha] = None if lower is None else solved(lower, self._aims)
        return self._duals[alpha]

    def _factored(self, alpha: float) -> np.ndarray | None:
        """None unless that is accurate. The null combination is lifted to the mean eigenvalue; no target lies there."""
        total = self.products.trace()
        lift = self._null * np.sqrt(total / len(self._null))
        system = self.products + (lift[0] ** 2 if self.rows is None else np.outer(lift, lift))
        system.ravel()[:: len(system) + 1] += alpha
        lower = cholesky(system, overwrite=True)
        return lower if lower is not None and lower.diagonal().min() ** 2 > LEAST_TRUSTED * total else None

    def reduced(self, alpha: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """A dense copy of the table, and its targets."""
        table = dense_rows(self.problem.matrix, self.rows)
        table -= self.means * self.problem.has_intercept
        table *= self.roots[:, None]
        return table, self._aims

    def singular_values(self) -> tuple[int, np.ndarray]:
        """The rank too."""
        squares = self._whole_spectrum.squares if self._duals_under(0) is None else eigenvalues(self.products)
        squares[len(squares) - self.problem.has_intercept :] = 0
        return int(np.count_nonzero(squares)), np.sqrt(squares)

    @cached_property
    def _whole_spectrum(self) -> RowSpectrum:
        return self.spectrum(len(self.roots))

    def spectrum(self, count: int | Callable[[np.ndarray], int]) -> RowSpectrum:
        """Accurate up to `count`, which may be a function of the squares. That many vectors are given."""
        squares, vectors = eigenpairs(self.products, None if callable(count) else count)
        n_wanted = count(squares) if callable(count) else count
        n_trusted = int(np.count_nonzero(squares[:n_wanted] > LEAST_TRUSTED * squares[0]))
        if n_trusted == n_wanted:
            return RowSpectrum(squares, vectors[:n_wanted], None)
        if n_trusted == len(self.roots) - self.problem.has_intercept or self._cancel(vectors[n_trusted:n_wanted]):
            squares[n_trusted:] = 0
            return RowSpectrum(squares, vectors[:n_wanted], None)
        axes, values, vectors = linalg.svd(self.reduced()[0].T, full_matrices=False, overwrite_a=True)
        squares = np.square(values * (values > np.finfo(np.float64).eps * np.sqrt(len(axes)) * values[0]))
        squares[len(self.roots) - self.problem.has_intercept :] = 0
        n_wanted = count(squares) if callable(count) else count
        return RowSpectrum(squares, vectors[:n_wanted], axes.T[:n_wanted])

    def _cancel(self, vectors: np.ndarray) -> bool:
        """Whether these combinations of rows are zero in every column, as where rows repeat."""
        weight, mean, variance = moments_of(self.problem.matrix, self.problem.weights)
        lengths = np.sqrt(weight * (variance if self.problem.has_intercept else variance + mean**2))
        return bool((np.abs(self.combined(vectors.T)) <= _NEARLY_ZERO * lengths).all())

    def left_out(self, alphas: np.ndarray, errors: np.ndarray | None) -> np.ndarray:
        """As `ByColumns.left_out`. A row's error is its dual over its place on the diagonal of the inverse."""
        found = self._by_factoring(alphas) if len(alphas) <= _MOST_FACTORINGS else None
        weighed = self._by_spectrum(alphas) if found is None else found
        if errors is not None:
            targets, is_known = self.problem.targets, np.zeros(len(errors), bool)
            is_known[slice(None) if self.rows is None else self.rows] = True
            for at, alpha in enumerate(alphas if not is_known.all() else ()):  # rows without weight are left out anyway
                fitted = self._table.times(self.solve(alpha, slice(None)))
                errors[:, :, at] = targets - self.target_means * self.problem.has_intercept - fitted
            errors[is_known] = weighed / self.roots[:, None, None]
        return np.square(weighed).sum(axis=0)

    def _by_factoring(self, alphas: np.ndarray) -> np.ndarray | None:
        def weighed_errors(alpha: float) -> np.ndarray | None:
            with serial_blas():
                if (lower := self._factored(alpha)) is None:
                    return None
                duals = self._duals[alpha] = solved(lower, self._aims)
                lifted = np.square(self._null) / (self.products.trace() / len(duals) + alpha)
                return duals / (inverse_root(lower, overwrite=True)[1] - lifted)[:, None]

        found = in_parallel(weighed_errors, alphas.tolist(), self.products.size)
        return None if any(each is None for each in found) else np.stack(found, axis=2)  # type: ignore[arg-type]

    def _by_spectrum(self, alphas: np.ndarray) -> np.ndarray:
        squares, vectors, _ = self._whole_spectrum
        vectors = vectors - np.outer(vectors @ self._null, self._null)  # the intercept is not penalised
        shrunk = 1 / np.add.outer(squares, alphas)
        duals = np.tensordot(vectors.T, (vectors @ self._aims)[:, :, None] * shrunk[:, None], 1)
        return duals / (np.square(vectors.T) @ shrunk)[:, None]
