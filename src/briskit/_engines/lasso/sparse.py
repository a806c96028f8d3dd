"""Working sets of a sparse matrix, which is centred without being made dense."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.columns.numbers import in_parallel
from briskit._engines.lasso.sweeps import SPARSE, Descent, dot, sparse_dot
from briskit._engines.lasso.working_sets import WorkingSetProblem
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import larger
from briskit._runtime.structs import Floats, Int32s, Int64s, entry, size, tail

_ENTRIES_OF_PART, _MOST_PARTS = 1 << 18, 32
_ROUNDING = 1e-15


class SparseProblem(WorkingSetProblem):
    """For a canonical CSC matrix. It is never changed, and seldom copied unless there are weights."""

    def __init__(
        self, matrix: Any, target: np.ndarray, weights: np.ndarray | None, centred: bool, positive: bool = False
    ) -> None:
        super().__init__(SPARSE, matrix.shape[1], target, weights, centred, positive)
        values, rows = np.ascontiguousarray(matrix.data, np.float64), np.ascontiguousarray(matrix.indices, np.int32)
        starts = matrix.indptr.astype(np.int64)
        if weights is not None:
            places = np.full(len(target), -1, np.int32)
            places[self._kept] = np.arange(len(self._kept))
            given, values, rows = (values, rows), np.empty_like(values), np.empty_like(rows)
            entry(_weigh_entries)(*given, starts, places, self._roots, values, rows)
        elif centred and np.diff(starts).max() == len(target):
            values = values.copy()  # a column without zeros is centred in place
        descent = self._descent
        descent.values, descent.rows, descent.starts, descent.offsets = values, rows, starts, np.zeros(matrix.shape[1])
        self._constant = self._roots / np.sqrt(self._total_weight)
        everything = np.arange(matrix.shape[1], dtype=np.int64)
        self._share_out(
            lambda some: entry(_describe_entries)(descent, some, self._constant, centred, self.means), everything
        )
        self.means /= np.sqrt(self._total_weight)

    def _find_slopes(self) -> None:
        descent, is_member = self._descent, np.zeros(len(self.coef), bool)
        is_member[descent.members] = True
        residuals, others = descent.state + descent.shift * self._constant, np.flatnonzero(~is_member).astype(np.int64)
        self._share_out(lambda columns: entry(_dot_entries)(descent, columns, residuals), others)

    def _share_out(self, work: Callable[[np.ndarray], None], columns: np.ndarray) -> None:
        n_entries = self._descent.starts[-1]
        n_parts = min(_MOST_PARTS, 1 + n_entries // _ENTRIES_OF_PART)
        cuts = self._descent.starts[columns].searchsorted(np.arange(1, n_parts) * n_entries // n_parts)
        in_parallel(work, np.split(columns, cuts), n_entries)

    def _count_cells(self, columns: np.ndarray) -> float:
        return 10.0 * (self._descent.starts[columns + 1] - self._descent.starts[columns]).sum()

    def _newton_cost(self, support: np.ndarray) -> float:
        n_cells = self._count_cells(support)
        return super()._newton_cost(support) + n_cells * (12 + n_cells / 6 / len(self._kept)) + 2e6

    def _products(self, columns: np.ndarray) -> np.ndarray:
        descent, shape = self._descent, (len(self._kept), len(self.coef))
        chosen = sparse.csc_array((descent.values, descent.rows, descent.starts), shape)[:, columns]
        products = (chosen.T @ chosen).toarray(order="C") - np.outer(descent.offsets[columns], descent.offsets[columns])
        np.fill_diagonal(products, descent.norms[columns])
        return products


@kernel
def _weigh_entries(
    values: Floats, rows: Int32s, starts: Int64s, places: Int32s, roots: Floats, new_values: Floats, new_rows: Int32s
) -> None:
    """`places` has each row's new number, or -1. `starts` is rewritten."""
    n_kept, start = 0, starts[0]
    for column in range(size(starts) - 1):
        for at in range(start, starts[column + 1]):
            place = places[rows[at]]
            new_values[n_kept], new_rows[n_kept] = values[at] * roots[larger(place, 0)], place
            n_kept += place >= 0
        start, starts[column + 1] = starts[column + 1], n_kept


@kernel
def _dot_entries(descent: Descent, columns: Int64s, residuals: Floats) -> None:
    for at in range(size(columns)):
        start, stop = descent.starts[columns[at]], descent.starts[columns[at] + 1]
        descent.slopes[columns[at]] = sparse_dot(descent.values, descent.rows, start, stop, residuals)


@kernel
def _describe_entries(descent: Descent, columns: Int64s, constant: Floats, centred: bool, coordinates: Floats) -> None:
    """Each column's offset and norm.

    Taking a large offset off after a product would lose all digits. Only a column without zeros can have one, so those
    are centred in place. What that leaves of a constant column is rounding, and counts as zero.
    """
    for at in range(size(columns)):
        column = columns[at]
        start, stop = descent.starts[column], descent.starts[column + 1]
        values, offset = tail(descent.values, start), sparse_dot(descent.values, descent.rows, start, stop, constant)
        coordinates[column], rounding = offset, 0.0
        if centred and stop - start == size(constant):
            for row in range(size(constant)):
                values[row] -= offset * constant[row]
            offset, rounding = dot(values, constant, size(constant)), (_ROUNDING * offset) ** 2
        offset = offset if centred else 0.0
        norm = dot(values, values, stop - start) - offset * offset
        descent.offsets[column], descent.norms[column] = offset, 0.0 if norm < rounding else norm
