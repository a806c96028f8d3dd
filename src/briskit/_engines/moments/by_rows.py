"""Least squares on a wide table, through the products of its rows: the best coefficients are a sum of rows."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from briskit._engines.moments.centred import CentredDense, CentredSparse, centred, dense_rows, moments_of
from briskit._engines.moments.cross import column_means
from briskit._engines.moments.fortran import aside
from briskit._engines.moments.problem import Problem
from briskit._engines.moments.rough import rough_products
from briskit._engines.moments.spectrum import LEAST_TRUSTED, NEARLY_ZERO, ROUNDING, Count, eigenpairs, eigenvalues
from briskit._engines.moments.triangular import cholesky, inverse_root, solved
from briskit._reuse import reusable

_MOST_FACTORINGS = 8  # with more penalties than this, one set of eigenvectors is cheaper
_LEAST_TRUSTED_IN_FLOAT32 = 1e-6
_MOST_CELLS_MADE_DENSE = 1 << 24
_REFINED = 1e-12


class RowSpectrum(NamedTuple):
    squares: np.ndarray  # falling
    vectors: np.ndarray  # combinations of the rows, one to a row
    axes: np.ndarray | None  # of the columns, where multiplying by `vectors` would not give them accurately


@reusable
def _row_products(table: CentredDense | CentredSparse, rows: np.ndarray | None, roots: np.ndarray) -> np.ndarray:
    products = table.row_products(rows)
    if rows is not None:
        products *= np.outer(roots, roots)
    return products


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
        # Centring makes this combination of the rows zero.
        self._null = self.roots / np.linalg.norm(self.roots) * has_intercept
        self._duals: dict[float, np.ndarray | None] = {}

    @cached_property
    def products(self) -> np.ndarray:
        return _row_products(self._table, self.rows, self.roots)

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
            lower = self._factored(self.products, alpha)
            self._duals[alpha] = None if lower is None else solved(lower, self._aims)
        return self._duals[alpha]

    def _factored(self, products: np.ndarray, alpha: float, least: float = LEAST_TRUSTED) -> np.ndarray | None:
        """None if a pivot is below the share `least` of the trace.

        The null combination is lifted to the mean eigenvalue, which changes no answer, since no target lies there.
        """
        if not (total := float(products.trace())) < np.inf:
            return None
        lift = (self._null * np.sqrt(total / len(products))).astype(products.dtype)
        system = products + (lift[0] ** 2 if self.rows is None else np.outer(lift, lift))
        system.ravel()[:: len(system) + 1] += alpha
        lower = cholesky(system, overwrite=True)
        return lower if lower is not None and lower.diagonal().min() ** 2 > least * total else None

    def solve_roughly_first(self, alpha: float) -> np.ndarray | None:
        """`solve` for all outputs, by iterative refinement from `rough_products`. None if that is slow to converge."""
        origin = self.means * self.problem.has_intercept
        products = rough_products(self.problem.matrix, origin, self.rows, self.roots)
        with np.errstate(all="ignore"):
            lower = self._factored(products, alpha, _LEAST_TRUSTED_IN_FLOAT32)
        if lower is None or not self._aims.any(axis=0).all():
            return None
        duals, residuals, before = np.zeros(self._aims.shape), self._aims, 1.0
        while True:
            units = np.abs(residuals).max(axis=0) + np.finfo(np.float64).tiny  # float32 has little range
            step = solved(lower, residuals / units) * units
            if not np.isfinite(step).all():
                return None
            duals += step
            coefficients, change = self.combined(duals), (np.abs(step).max(axis=0) / np.abs(duals).max(axis=0)).max()
            if change * change < _REFINED * before:  # errors shrink by a steady factor, so this is about the next step
                return coefficients
            if not change < before / 20 and residuals is not self._aims:
                return None
            fitted = self._table.times(coefficients)[slice(None) if self.rows is None else self.rows]
            residuals, before = self._aims - fitted * self.roots[:, None] - alpha * duals, change
            residuals -= np.outer(self._null, self._null @ residuals)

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

    def spectrum(self, count: Count) -> RowSpectrum:
        """Accurate up to `count`, which may be a function of the squares. That many vectors are given."""
        squares, vectors = eigenpairs(self.products, count)
        n_wanted = count(squares) if callable(count) else count
        n_trusted = int(np.count_nonzero(squares[:n_wanted] > LEAST_TRUSTED * squares[0]))
        if n_trusted == n_wanted:
            return RowSpectrum(squares, vectors[:n_wanted], None)
        if n_trusted == len(self.roots) - self.problem.has_intercept or self._cancel(vectors[n_trusted:n_wanted]):
            squares[n_trusted:] = 0
            return RowSpectrum(squares, vectors[:n_wanted], None)
        if sparse.issparse(self.problem.matrix) and len(self.roots) * len(self.means) > _MOST_CELLS_MADE_DENSE:
            squares[squares <= ROUNDING * squares[0]] = 0
            return RowSpectrum(squares, vectors[:n_wanted], None)
        columns = self.reduced()[0].T
        axes, values, vectors = aside(partial(np.linalg.svd, columns, full_matrices=False), columns.shape)
        squares = np.square(values * (values > np.finfo(np.float64).eps * np.sqrt(len(axes)) * values[0]))
        squares[len(self.roots) - self.problem.has_intercept :] = 0
        n_wanted = count(squares) if callable(count) else count
        return RowSpectrum(squares, vectors[:n_wanted], axes.T[:n_wanted])

    def _cancel(self, vectors: np.ndarray) -> bool:
        """Whether these combinations of rows are zero in every column, as where rows repeat."""
        weight, mean, variance = moments_of(self.problem.matrix, self.problem.weights)
        lengths = np.sqrt(weight * (variance if self.problem.has_intercept else variance + mean**2))
        return bool((np.abs(self.combined(vectors.T)) <= NEARLY_ZERO * lengths).all())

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
        errors = np.empty((*self._aims.shape, len(alphas)))
        for at, alpha in enumerate(alphas.tolist()):
            if (lower := self._factored(self.products, alpha)) is None:
                return None
            duals = self._duals[alpha] = solved(lower, self._aims)
            lifted = np.square(self._null) / (self.products.trace() / len(duals) + alpha)
            errors[:, :, at] = duals / (inverse_root(lower)[1] - lifted)[:, None]
        return errors

    def _by_spectrum(self, alphas: np.ndarray) -> np.ndarray:
        squares, vectors, _ = self._whole_spectrum
        vectors = vectors - np.outer(vectors @ self._null, self._null)  # the intercept is not penalised
        shrunk = 1 / np.add.outer(squares, alphas)
        duals = np.tensordot(vectors.T, (vectors @ self._aims)[:, :, None] * shrunk[:, None], 1)
        return duals / (np.square(vectors.T) @ shrunk)[:, None]
