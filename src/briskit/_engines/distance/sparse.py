"""The route for sparse rows, by an inverted index: a query meets only the entries in its own columns.

Two rows with no column in common are as far apart as their two *sizes* together, and each shared column takes its
*overlap* off that. Where this cancels digits, the pair is measured again, entry by entry.
"""

from typing import Any

import numpy as np

from briskit._engines.distance.keeping import Search, sift_run
from briskit._engines.distance.tiles import Fold, Formula
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import Floats, Int32s, Int64s, Struct, entry, size, tail

_LEAST_SHARE = 2.0**-10  # of the sizes, for a difference to be trusted
# How columns add up. For `_UNIT_ROWS` every size is 1, so that an empty row is at right angles to all.
_POWERS, _UNIT_ROWS, _LARGEST, _SETS, _PRODUCTS = range(5)
_KINDS = {Fold.LARGEST: _LARGEST, Fold.MISMATCHES_OF_SETS: _SETS, Fold.PRODUCTS: _PRODUCTS}
_POWER_OF = {Fold.MAGNITUDES: 1, Fold.MISMATCHES: 0, Fold.MISMATCHES_OF_SETS: 0, Fold.LARGEST: 1}


class Compressed(Struct):
    starts: Int64s
    places: Int32s
    values: Floats
    sizes: Floats


class Inverted(Struct):
    kind: int
    power: float  # of each difference; 0 counts those that are not zero
    by_rows: Compressed
    by_columns: Compressed


class SparseRows:
    """Rows and queries are canonical CSR. A query may have more columns, in which every row has a zero."""

    def __init__(self, rows: Any, formula: Formula, are_unit: bool = False) -> None:
        self._scales, self._n_rows = formula.scales, rows.shape[0]
        kind = _UNIT_ROWS if are_unit else _KINDS.get(formula.fold, _POWERS)
        self._inverted = Inverted(kind=kind, power=_POWER_OF.get(formula.fold, formula.power))
        self._inverted.by_rows = self._compressed(rows)
        by_columns = type(rows)((self._inverted.by_rows.values, rows.indices, rows.indptr), rows.shape).tocsc()
        self._inverted.by_columns = _as_struct(by_columns, by_columns.data)

    def fill(self, queries: Any, out: np.ndarray) -> None:
        """`out[query, row]` for all rows."""
        search = Search(n_queries=queries.shape[0], n_rows=self._n_rows, tile=out, stride=self._n_rows)
        entry(_measure_all)(search, self._inverted, self._compressed(queries))

    def feed(self, search: Search, queries: Any) -> None:
        search.tile = np.empty(self._n_rows + PANEL)
        entry(_measure_all)(search, self._inverted, self._compressed(queries))

    def _compressed(self, matrix: Any) -> Compressed:
        values = matrix.data if self._scales is None else matrix.data * self._scales[matrix.indices]
        compressed = _as_struct(matrix, values)
        compressed.sizes = np.empty(matrix.shape[0])
        entry(_measure_sizes)(self._inverted, compressed)
        return compressed


def _as_struct(matrix: Any, values: np.ndarray) -> Compressed:
    return Compressed(
        starts=np.ascontiguousarray(matrix.indptr, np.int64),
        places=np.ascontiguousarray(matrix.indices, np.int32),
        values=np.ascontiguousarray(values, np.float64),
    )


@inlined
def _raised(difference: float, power: float) -> float:
    if power == 2:
        return difference * difference
    if power == 0:
        return 1.0 if difference else 0.0
    return abs(difference) if power == 1 else abs(difference) ** power


@kernel
def _measure_sizes(inverted: Inverted, rows: Compressed) -> None:
    for row in range(size(rows.sizes)):
        total = 0.0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            total += _raised(rows.values[at], inverted.power)
        rows.sizes[row] = 1.0 if inverted.kind == _UNIT_ROWS else total


@kernel
def _measure_all(search: Search, inverted: Inverted, queries: Compressed) -> None:
    for query in range(search.n_queries):
        out = tail(search.tile, query * search.stride)
        for row in range(search.n_rows):
            out[row] = 0.0
        if inverted.kind != _LARGEST:
            _add_overlaps(inverted, queries, query, out)
        if inverted.kind != _PRODUCTS:
            _take_from_sizes(inverted, queries, query, out)
        if search.k:
            sift_run(search, query, out, 0, search.n_rows)


@inlined
def _add_overlaps(inverted: Inverted, queries: Compressed, query: int, out: Floats) -> None:
    starts, rows, cells = inverted.by_columns.starts, inverted.by_columns.places, inverted.by_columns.values
    for own in range(queries.starts[query], queries.starts[query + 1]):
        column, value, power = queries.places[own], queries.values[own], inverted.power
        if column + 1 >= size(starts):
            continue
        if power == 2:
            factor = value if inverted.kind == _PRODUCTS else 2 * value
            for at in range(starts[column], starts[column + 1]):
                out[rows[at]] += factor * cells[at]
        else:
            alone = _raised(value, power)
            for at in range(starts[column], starts[column + 1]):
                out[rows[at]] += alone + _raised(cells[at], power) - _raised(value - cells[at], power)


@inlined
def _take_from_sizes(inverted: Inverted, queries: Compressed, query: int, out: Floats) -> None:
    sizes, own, n_doubtful = inverted.by_rows.sizes, queries.sizes[query], 0
    if inverted.kind == _SETS:  # the overlap is twice the intersection
        for row in range(size(sizes)):
            out[row] = (own + sizes[row] - out[row]) / (own + sizes[row] - out[row] / 2 + 1e-300)
        return
    least_share = np.nan if inverted.kind == _LARGEST else _LEAST_SHARE
    for row in range(size(sizes)):
        out[row] = own + sizes[row] - out[row]
        n_doubtful += not out[row] >= least_share * (own + sizes[row])
    for row in range(size(sizes) if n_doubtful else 0):
        if not out[row] >= least_share * (own + sizes[row]):
            out[row] = _merged(inverted, queries, query, row)


@routine
def _merged(inverted: Inverted, queries: Compressed, query: int, row: int) -> float:
    rows, total = inverted.by_rows, 0.0
    own, own_end, at, end = queries.starts[query], queries.starts[query + 1], rows.starts[row], rows.starts[row + 1]
    while own < own_end or at < end:
        takes_own = at == end or (own < own_end and queries.places[own] <= rows.places[at])
        takes_other = own == own_end or (at < end and rows.places[at] <= queries.places[own])
        difference = (queries.values[own] if takes_own else 0.0) - (rows.values[at] if takes_other else 0.0)
        step = _raised(difference, inverted.power)
        total = max(total, step) if inverted.kind == _LARGEST else total + step
        own, at = own + takes_own, at + takes_other
    return total
