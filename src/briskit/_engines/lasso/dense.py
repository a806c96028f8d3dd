"""Working sets of a dense table."""

import numpy as np

from briskit._engines.columns.blocks import add_up_blocks, each_block
from briskit._engines.columns.numbers import Numbers, in_parallel, row_ranges
from briskit._engines.lasso.sweeps import DENSE, Descent, dot
from briskit._engines.lasso.working_sets import WorkingSetProblem
from briskit._engines.moments.operands import Dense, across, down
from briskit._engines.moments.products import product
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import WIDTH
from briskit._runtime.structs import Floats, Int64s, aligned, entry, size, tail


class TooManyMembersError(Exception):
    """Their copies would be a large part of a tall table."""


class DenseProblem(WorkingSetProblem):
    """The table stays as it is, in any layout. Only members are copied, each into one centred run."""

    def __init__(
        self,
        table: Dense,
        target: np.ndarray,
        weights: np.ndarray | None,
        centred: bool,
        positive: bool,
        most_copies: int,
    ) -> None:
        super().__init__(DENSE, table.shape[1], target, weights, centred, positive)
        self._table, self._n_copies, self._most_copies = table, 0, most_copies
        self._stride = -(-len(self._kept) // WIDTH) * WIDTH
        self._descent.starts, self._descent.values = np.zeros(table.shape[1], np.int64), np.empty(0)

    def _find_slopes(self) -> None:
        """The residuals have mean zero, so the columns need no centring.

        The first pass also finds the means, with the same bits for any layout. Later ones only pick members.
        """
        table, slopes, factors = self._table, self._descent.slopes, np.zeros((2, self._n_rows))
        factors[:, self._kept] = self._descent.state * self._roots, self._roots**2 / self._total_weight

        def add(cells: np.ndarray, rows: slice, sums: np.ndarray) -> bool:
            entry(_add_rows)(cells, factors[0, rows], sums)
            return True

        def multiply(cells: np.ndarray, columns: slice) -> bool:
            entry(_dot_columns)(cells, factors[0], slopes[columns])
            return True

        if not self._is_checked or isinstance(table, Numbers):
            slopes[:], self.means[:] = product(down(table), down(factors.T)).T
        elif table.flags.f_contiguous:  # with one factor, streaming through memory beats tiles
            each_block(table.T, multiply)
        else:
            slopes[:] = add_up_blocks(table, slopes.shape, add)[0].sum(axis=0)

    def _admit(self, members: np.ndarray) -> None:
        if len(members) > self._most_copies:
            raise TooManyMembersError
        if self._n_copies + np.count_nonzero(~self._is_prepared[members]) > self._most_copies:
            self._n_copies, self._is_prepared[:] = 0, False  # former members give up their room
        super()._admit(members)

    def _prepare(self, columns: np.ndarray) -> None:
        descent, used = self._descent, self._n_copies * self._stride
        descent.starts[columns] = used + np.arange(len(columns)) * self._stride
        self._n_copies += len(columns)
        if self._n_copies * self._stride > len(descent.values):
            roomier = aligned(min(4 * self._n_copies, self._most_copies) * self._stride, np.float64)
            roomier[:used] = descent.values[:used]
            descent.values = roomier

        def copy(part: slice) -> None:
            cells = np.ascontiguousarray(_columns_as_rows(self._table, columns[part]), np.float64)
            entry(_copy_columns)(descent, cells, columns[part], self._kept, self._roots, self._is_centred)

        in_parallel(copy, row_ranges(len(columns), self._n_rows, 1 << 16), 2 * len(columns) * self._n_rows)

    def _count_cells(self, columns: np.ndarray) -> float:
        return 1.3 * len(columns) * self._stride

    def _newton_cost(self, support: np.ndarray) -> float:
        return super()._newton_cost(support) + self._stride * len(support) * (len(support) / 20 + 2) + 1e6

    def _products(self, columns: np.ndarray) -> np.ndarray:
        copies = self._descent.values.reshape(-1, self._stride)
        return product(across(copies, rows=self._descent.starts[columns] // self._stride))


def _columns_as_rows(table: Dense, columns: np.ndarray) -> np.ndarray:
    if isinstance(table, Numbers):
        return np.array([table.column(column) for column in columns])
    return table.take(columns, 1).T if table.flags.c_contiguous else table.T[columns]


@kernel
def _add_rows(cells: Floats, factors: Floats, sums: Floats) -> None:
    for row in range(size(factors)):
        values, factor = tail(cells, row * size(sums)), factors[row]
        for column in range(size(sums)):
            sums[column] += factor * values[column]


@kernel
def _dot_columns(cells: Floats, factors: Floats, sums: Floats) -> None:
    for column in range(size(sums)):
        sums[column] = dot(tail(cells, column * size(factors)), factors, size(factors))


@kernel
def _copy_columns(descent: Descent, cells: Floats, columns: Int64s, kept: Int64s, roots: Floats, centred: bool) -> None:
    """Distances are from the first value at first, so that a constant column comes out as exact zeros."""
    n_rows, total_weight = size(kept), dot(roots, roots, size(roots))
    for at in range(size(columns)):
        given = tail(cells, at * (size(cells) // size(columns)))
        copy, origin = tail(descent.values, descent.starts[columns[at]]), given[kept[0]] if centred else 0.0
        for row in range(n_rows):
            copy[row] = (given[kept[row]] - origin) * roots[row]
        offset = dot(copy, roots, n_rows) / total_weight if centred else 0.0
        for row in range(n_rows):
            copy[row] -= offset * roots[row]
        descent.norms[columns[at]] = dot(copy, copy, n_rows)
