"""A table less its means, as an operator: dense or sparse, it is multiplied where it lies. Hold BLAS first."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from briskit._engines.columns.moments import Moments, column_moments, sparse_moments
from briskit._engines.columns.numbers import Numbers, are_finite
from briskit._engines.moments import entries
from briskit._engines.moments.entries import Entries
from briskit._engines.moments.operands import Dense, across, down
from briskit._engines.moments.products import NotFiniteError, product
from briskit._engines.moments.projection import project

_FARTHEST_MEAN = 4  # in standard deviations, that is taken off after a product
_FEW_PRODUCTS = 1 << 15  # for which a copy costs less than setting up tiles


class CentredDense(NamedTuple):
    table: Dense
    origin: np.ndarray | None

    def part(self, rows: slice) -> Self:
        return self._replace(table=self.table.rows(rows) if isinstance(self.table, Numbers) else self.table[rows])

    def times(self, factors: np.ndarray) -> np.ndarray:
        """`factors` are (outputs, columns), and the result (rows, outputs)."""
        return project(self.table, factors, np.zeros(len(factors)), self.origin)

    def transposed_times(self, factors: np.ndarray) -> np.ndarray:
        """`factors` are (rows, outputs), and the result (columns, outputs)."""
        if self.table.size * factors.shape[1] > _FEW_PRODUCTS:
            return product(down(self.table, self.origin), down(factors))
        cells = dense_rows(self.table)
        if self.origin is not None:
            cells -= self.origin
        return cells.T @ np.ascontiguousarray(factors)

    def row_products(self, rows: np.ndarray | None) -> np.ndarray:
        return product(across(self.table, self.origin, rows))


class CentredSparse(NamedTuple):
    """`matrix - rest` is the centred table.

    Taking a large mean off after a product would lose digits. But a column whose mean is far from zero has hardly any
    zeros, so in `matrix` it has had its mean taken off already.
    """

    matrix: Entries
    rest: np.ndarray

    @classmethod
    def of(cls, matrix: Any, weights: np.ndarray | None, moments: Moments | None) -> Self:
        """Without `moments`, the table stays as it is."""
        if moments is None:
            return cls(Entries.of(matrix), np.zeros(matrix.shape[1]))
        is_far = np.abs(moments.mean) > _FARTHEST_MEAN * np.sqrt(moments.variance)
        if not is_far.any():
            return cls(Entries.of(matrix), moments.mean)
        ones = sparse.csr_array(np.ones((matrix.shape[0], 1)))
        matrix = sparse.csr_array(matrix) - (ones @ sparse.csr_array((moments.mean * is_far)[None])).sorted_indices()
        return cls(Entries.of(matrix), sparse_moments(matrix, weights).mean)

    def part(self, rows: slice) -> Self:
        return self._replace(matrix=self.matrix.part(rows))

    def times(self, factors: np.ndarray) -> np.ndarray:
        return entries.times(self.matrix, factors, -(factors * self.rest).sum(axis=1))

    def transposed_times(self, factors: np.ndarray) -> np.ndarray:
        return entries.transposed_times(self.matrix, factors) - np.outer(self.rest, factors.sum(axis=0))

    def scatter_times(self, factors: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """`transposed_times(weights * times(factors)).T` in one pass. Under `weights`, the centred rows add up to 0."""
        return entries.scatter_times(self.matrix, factors, -(factors * self.rest).sum(axis=1), weights)

    def row_products(self, rows: np.ndarray | None) -> np.ndarray:
        starts, columns, values, n_columns = self.matrix
        matrix = sparse.csr_array((values, columns, starts), shape=(len(starts) - 1, n_columns))
        matrix = matrix if rows is None else matrix[rows]
        shifts = matrix @ self.rest - np.square(self.rest).sum() / 2
        return entries.products(Entries.of(matrix.T.tocsr()), None) - np.add.outer(shifts, shifts)


def centred(matrix: Any, weights: np.ndarray | None, mean: np.ndarray | None) -> CentredDense | CentredSparse:
    """`mean` is that under `weights`, or None to leave the table as it is."""
    if not sparse.issparse(matrix):
        return CentredDense(matrix, mean)
    return CentredSparse.of(matrix, weights, None if mean is None else moments_of(matrix, weights))


def moments_of(matrix: Any, weights: np.ndarray | None) -> Moments:
    """Each column's own. Gaps in a dense table are left for its first product to notice."""
    if not sparse.issparse(matrix):
        moments = column_moments(matrix if isinstance(matrix, Numbers) else Numbers.of(matrix, NotFiniteError), weights)
    elif are_finite(matrix.data[:, None]):
        moments = sparse_moments(matrix, weights)
    else:
        raise NotFiniteError
    if not np.isfinite(moments.variance).all():
        raise NotFiniteError
    return moments


def dense_rows(matrix: Any, rows: slice | np.ndarray | None = None) -> np.ndarray:
    """A copy of some rows or all, as float64 by rows."""
    chosen = slice(None) if rows is None else rows
    if isinstance(matrix, Numbers):
        return matrix.rows(chosen).matrix(np.float64)
    part = matrix[chosen].toarray() if sparse.issparse(matrix) else matrix[chosen]
    return np.array(part, np.float64, order="C", copy=None if isinstance(rows, np.ndarray) else True)
