"""Replacing each value by its place among its column's distinct values.

Sorting integers is several times faster than `argsort`, so each row's number takes the place of the last bits of its
value. Where those bits mattered, the few rows concerned are put right afterwards.
"""

from math import inf

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.routing import value_at
from briskit._engines.trees.state import CATEGORICAL, CONSTANT, WITH_GAPS, Columns
from briskit._runtime import run_tasks
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lanes import float_bits, smaller
from briskit._runtime.structs import Int32s, Int64s, Struct, size, tail

_CELLS_IN_A_TASK = 1 << 15
_GAP_KEY = int(np.float64(inf).view(np.int64))


class _Ranking(Struct):
    columns: Columns
    row_mask: int
    keys: Int64s  # a line for each column of the task
    lost_bits: Int64s
    places: Int32s  # by row


def rank_columns(columns: Columns, X: NDArray[np.floating], n_threads: int) -> None:
    """Rows are stored together, so that a deep node finds all its columns in the same few cache lines."""
    n_rows, n_columns = X.shape
    width = max(2, (max(n_rows, columns.most_levels).bit_length() + 7) // 8)
    columns.ranks = np.zeros(n_rows * n_columns * width + 4, np.uint8)  # a kernel reads four bytes for each rank
    columns.rank_gap, columns.rank_width = min(256**width, 2**31) - 1, width
    step = min(n_columns, max(1, _CELLS_IN_A_TASK // n_rows))
    rankings: dict[int, _Ranking] = {}

    def rank_some(task: int, worker: int) -> None:
        if worker not in rankings:
            rankings[worker] = _Ranking(
                columns=columns,
                row_mask=(1 << n_rows.bit_length()) - 1,
                keys=np.empty((step, n_rows), np.int64),
                lost_bits=np.empty(step, np.int64),
                places=np.empty(n_rows, np.int32),
            )
        ranking, first = rankings[worker], task * step
        count = min(step, n_columns - first)
        _make_keys(ranking, first, count)
        ranking.keys[:count].sort()
        line = 0
        while (
            line := _write_ranks(ranking, first, line, count)
        ) < count:  # values so close that too many bits mattered
            order = np.argsort(X[:, first + line])
            ranking.keys[line] = order | np.isnan(X[order, first + line]) * _GAP_KEY

    run_tasks(rank_some, -(-n_columns // step), n_threads)


@kernel
def _make_keys(ranking: _Ranking, first: int, count: int) -> None:
    columns, row_mask, n_rows = ranking.columns, ranking.row_mask, size(ranking.places)
    for line in range(count):
        keys, lost_bits = tail(ranking.keys, line * n_rows), 0
        if columns.kinds[first + line] == CATEGORICAL:  # its codes are its ranks; equal keys cost the sort nothing
            for row in range(n_rows):
                keys[row] = 0
            continue
        for row in range(n_rows):
            pattern = float_bits(_value(columns, row, first + line) + 0.0)  # -0.0 becomes 0.0
            lost_bits |= pattern & row_mask
            keys[row] = (pattern ^ (pattern >> 63 & (2**63 - 1))) & ~row_mask | row  # negative floats count down
        ranking.lost_bits[line] = lost_bits


@inlined
def _value(columns: Columns, row: int, column: int) -> float:
    return smaller(value_at(columns, row, column), inf)  # a gap sorts last


@kernel
def _write_ranks(ranking: _Ranking, first: int, first_line: int, count: int) -> int:
    """From sorted keys. Return `count`, or the first line that is too far out of order to put right by insertion."""
    columns, places, row_mask, n_rows = ranking.columns, ranking.places, ranking.row_mask, size(ranking.places)
    for line in range(first_line, count):
        column, keys, found = first + line, tail(ranking.keys, line * n_rows), places
        if columns.kinds[column] == CATEGORICAL:
            found = tail(columns.codes, columns.code_starts[column])
        else:
            rank, moves_left, is_exact = 0, 4 * n_rows, ranking.lost_bits[line] == 0
            for i in range(1, n_rows * (not is_exact)):
                at, key = i, keys[i]
                while at and (key ^ keys[at - 1]) & ~row_mask == 0:
                    if _value(columns, keys[at - 1] & row_mask, column) <= _value(columns, key & row_mask, column):
                        break
                    keys[at], keys[at - 1], at, moves_left = keys[at - 1], key, at - 1, moves_left - 1
                if moves_left < 0:
                    return line
            previous = keys[0]
            for i in range(n_rows):
                key = keys[i]
                differs = (key ^ previous) & ~row_mask != 0
                if not (is_exact or differs):
                    differs = _value(columns, key & row_mask, column) > _value(columns, previous & row_mask, column)
                rank, previous = rank + differs, key
                places[key & row_mask] = columns.rank_gap if key >= _GAP_KEY else rank
            has_gaps = previous >= _GAP_KEY
            columns.kinds[column], columns.n_distinct[column] = (
                has_gaps * WITH_GAPS if rank else CONSTANT,
                rank + 1 - (has_gaps and rank > 0),
            )
        width = columns.rank_width
        ranks, stride = tail(columns.ranks, column * width), columns.n_columns * width
        for row in range(n_rows):
            place, at = found[row], row * stride
            ranks[at], ranks[at + 1] = place, place >> 8
            if width > 2:
                ranks[at + 2], ranks[at + width - 1] = place >> 16, place >> (8 * width - 8)
    return count
