"""For wide and sparse tables: sweep only the columns that matter, and check now and then that no other does.

After Johnson and Guestrin (2015) and Massias, Gramfort and Salmon (2018). Rows are multiplied by the root of their
weight, and those without weight are left out, so the sweeps know nothing of weights.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.columns.blocks import add_up_blocks
from briskit._engines.columns.numbers import Numbers, in_parallel, row_ranges
from briskit._engines.lasso.problem import Problem, Rule, require_finite
from briskit._engines.lasso.sweeps import DENSE, DEPTH, SPARSE, Descent, dot, sparse_dot
from briskit._engines.moments.operands import Dense, across, down
from briskit._engines.moments.products import product
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import WIDTH, larger
from briskit._runtime.structs import Floats, Int32s, Int64s, aligned, entry, size, tail

_FIRST_ROOM, _SWEEPS_BEFORE_CHECK = 128, 5 * DEPTH
_ENTRIES_OF_PART, _MOST_PARTS = 1 << 18, 32
_NEAR = 0.9  # a column whose slope is this share of l1 may well come in before the next check
_ROUNDING = 1e-15
_SLACK = 1 + 1e-9
_ROUGH = 1e-2  # the step tolerance while columns are still waiting for room


class TooManyMembersError(Exception):
    """Their copies would be a large part of a tall table."""


class WorkingSetProblem(Problem):
    """A subclass gives the slopes of all columns, and prepares a column when it first becomes a member."""

    def __init__(
        self, form: int, n_columns: int, target: np.ndarray, weights: np.ndarray | None, centred: bool, positive: bool
    ) -> None:
        self._n_rows, self._is_centred = len(target), centred
        self._kept = (
            np.arange(len(target), dtype=np.int64) if weights is None else np.flatnonzero(weights).astype(np.int64)
        )
        shares = np.ones(len(target)) if weights is None else weights[self._kept] / weights.max()
        self._roots, target = np.sqrt(shares), target[self._kept]
        mean = target[0] + np.average(target - target[0], weights=shares) if centred else 0.0
        residuals = np.multiply(target - mean, self._roots, out=aligned(len(target), np.float64))
        super().__init__(form, residuals, n_columns, shares.sum(), positive)
        descent, self.target_mean = self._descent, mean if centred else None
        descent.target_squares, descent.norms = (descent.state**2).sum(), np.zeros(n_columns)
        require_finite(descent.target_squares)
        self._is_prepared, self._is_checked = np.zeros(n_columns, bool), False
        self._set_members(np.empty(0, np.int64), 0)

    def least_empty_l1(self) -> float:
        return float(self._check().max(initial=0) / self._total_weight)

    def start_from(self, coef: np.ndarray) -> None:
        self._admit(np.flatnonzero((coef != 0) | (self.coef != 0)))
        super().start_from(coef)
        self._is_checked = False

    def _minimise(self, rule: Rule) -> bool:
        """While more columns want to join than there is room for, a few rough sweeps do, and are not counted."""
        descent, room = self._descent, _FIRST_ROOM
        steepness = self._steepness(descent.slopes) if self._is_checked else self._check()
        while True:
            room, n_done = max(room, 3 * int(np.count_nonzero(self.coef))), descent.n_sweeps
            is_crowded = self._choose_members(steepness, room)
            if is_crowded:
                super()._minimise(Rule(np.inf, _ROUGH, n_done + DEPTH, rule.stop))
                descent.n_sweeps, room, has_converged = n_done, 2 * room, False
            else:  # hard members must not use up the sweeps before the other columns get their turn
                allowed = min(max(n_done, _SWEEPS_BEFORE_CHECK), -(-(rule.most_sweeps - n_done) // 2))
                has_converged = super()._minimise(rule._replace(most_sweeps=n_done + allowed))
            steepness = self._check()
            left_out = steepness.copy()
            left_out[descent.members] = 0
            if has_converged and left_out.max() <= _SLACK * descent.l1:
                return True
            if descent.n_sweeps >= rule.most_sweeps:
                self._admit(np.union1d(descent.members, left_out.argmax()))  # the gap depends on the steepest
                return False

    def _choose_members(self, steepness: np.ndarray, room: int) -> bool:
        """The columns in use and the steepest others. Returns whether one that would come into use found no room."""
        is_member = self.coef != 0
        wanted = np.flatnonzero((steepness > _NEAR * self._descent.l1) & ~is_member)
        is_crowded = np.count_nonzero(steepness[wanted] > self._descent.l1) > room
        is_member[wanted[steepness[wanted].argpartition(-room)[-room:]] if len(wanted) > room else wanted] = True
        self._admit(np.flatnonzero(is_member))
        return bool(is_crowded)

    def _check(self) -> np.ndarray:
        """How steeply each column's coefficient is pulled away from zero."""
        self._find_slopes()
        require_finite(self._descent.slopes)
        self._is_checked = True
        return self._steepness(self._descent.slopes)

    def _admit(self, members: np.ndarray) -> None:
        members = members.astype(np.int64)
        if len(new := members[~self._is_prepared[members]]):
            self._prepare(new)
            require_finite(self._descent.norms[new])
            self._is_prepared[new] = True
        self._set_members(members, self._count_cells(members))

    def _find_slopes(self) -> None:
        """Of at least the columns that are no members."""
        raise NotImplementedError

    def _prepare(self, columns: np.ndarray) -> None:
        """Lay out these columns, and find their norms, unless that has been done for all."""

    def _count_cells(self, columns: np.ndarray) -> float:
        raise NotImplementedError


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

        if not self._is_checked:
            slopes[:], self.means[:] = product(down(table), down(factors.T)).T
        elif isinstance(table, np.ndarray) and table.flags.c_contiguous:  # streaming long rows beats tiles
            slopes[:] = add_up_blocks(table, slopes.shape, add)[0].sum(axis=0)
        else:
            slopes[:] = product(down(table), down(factors[:1].T))[:, 0]

    def _prepare(self, columns: np.ndarray) -> None:
        descent, used = self._descent, self._n_copies * self._stride
        descent.starts[columns] = used + np.arange(len(columns)) * self._stride
        self._n_copies += len(columns)
        if self._n_copies > self._most_copies:
            raise TooManyMembersError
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
        return super()._newton_cost(support) + self._stride * len(support) * (len(support) / 20 + 2)

    def _products(self, columns: np.ndarray) -> np.ndarray:
        copies = self._descent.values.reshape(-1, self._stride)
        return product(across(copies, rows=self._descent.starts[columns] // self._stride))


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
