"""Rows times coefficients. Each sum runs through the columns in order, so a row gets the same bits in any batch."""

from typing import Any

import numpy as np

from briskit._engines.columns.numbers import are_finite, in_parallel, row_ranges
from briskit._engines.moments import entries
from briskit._engines.moments.operands import Operand, across, offset_of
from briskit._engines.moments.products import NotFiniteError, chained_product
from briskit._engines.moments.tiles import read, transpose, write
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, bits, float_lanes, fused
from briskit._runtime.structs import Floats, entry, prefetch, size, start_of, tail

_FEW_PRODUCTS = 40_000  # which a plain loop gets through before tiles are set up
_CELLS_OF_TASK = 1 << 20
_RUN = 2048  # rows whose sums stay in the first cache while their columns stream past
_ROWS_AHEAD = 16
_NO_ORIGIN = np.empty(0)


def project(
    matrix: Any, factors: np.ndarray, offsets: np.ndarray, origin: np.ndarray | None = None, dtype: Any = np.float64
) -> np.ndarray:
    """`(matrix - origin) @ factors.T + offsets`, of a dense table or a canonical CSR matrix.

    The rest are float64: `factors` (outputs, columns), and the others contiguous. Raises `NotFiniteError` on a gap,
    an infinity or an overflow.
    """
    n_rows, n_outputs = matrix.shape[0], len(factors)
    if type(matrix) is np.ndarray and (n_rows < 3 or matrix.size * n_outputs < _FEW_PRODUCTS):
        result, shift = np.empty((n_rows, n_outputs)), _NO_ORIGIN if origin is None else origin
        cells, factors = np.ascontiguousarray(matrix, np.float64), np.ascontiguousarray(factors)
        if not entry(_project_rows)(cells, matrix.shape[1], shift, factors, offsets, result):
            raise NotFiniteError
    elif not n_outputs:
        result = np.empty((n_rows, 0))
    elif hasattr(matrix, "indptr"):
        at_zero = offsets if origin is None else offsets - np.einsum("ij,j->i", factors, origin)
        result = entries.times(matrix, factors, at_zero)
        if not are_finite(result):
            raise NotFiniteError
    elif n_outputs == 1 and (side := across(matrix, origin)).item_bytes in (side.lane_stride, side.step_stride):
        result = _onto_one(side, np.ascontiguousarray(factors), offsets[0])
    else:
        return chained_product(across(matrix, origin), across(factors), offsets, dtype)
    return result.astype(dtype, copy=False)


def _onto_one(side: Operand, factors: np.ndarray, offset: float) -> np.ndarray:
    result = np.empty((side.n_lanes, 1))

    def fill(rows: slice) -> bool:
        return entry(_project_lanes)(side, rows.start, factors, offset, np.empty(_RUN), result[rows])

    chunks = row_ranges(side.n_lanes, 1, max(WIDTH * WIDTH, _CELLS_OF_TASK // side.n_steps))
    if not all(in_parallel(fill, chunks, side.n_lanes * side.n_steps // WIDTH)):
        raise NotFiniteError
    return result


@kernel
def _project_lanes(side: Operand, first: int, factors: Floats, offset: float, room: Floats, result: Floats) -> bool:
    """One output is bound by memory, so it skips packing: each row gets a lane. Returns whether all are finite."""
    item, is_single, n_columns, origins = side.item_bytes, side.item_bytes == 4, side.n_steps, side.step_origins
    start, faults = side.address_of_table + first * side.lane_stride, float_lanes(0.0)
    by_column = side.lane_stride == item
    for top in range(0, size(result), _RUN if by_column else WIDTH):
        n_rows = min(_RUN if by_column else WIDTH, size(result) - top)
        if by_column:
            for at in range(0, n_rows, WIDTH):
                store(room, at, 0.0)
            for column in range(n_columns):
                line = start + offset_of(side.step_stride, side.step_offsets, column) + top * item
                origin, factor = origins[column] if size(origins) else 0.0, factors[column]
                for at in range(0, n_rows, WIDTH):
                    cells = read(line + at * item, n_rows - at, is_single)
                    store(room, at, fused(cells - origin, factor, load(room, at)))
        else:
            sums, stride = float_lanes(0.0), side.lane_stride
            for left in range(0, n_columns, WIDTH):
                for row in range(WIDTH):
                    address = start + (top + min(row, n_rows - 1)) * stride + left * item
                    prefetch(address + _ROWS_AHEAD * stride)
                    store(room, row * WIDTH, read(address, n_columns - left, is_single))
                transpose(room, 0)
                for column in range(left, min(left + WIDTH, n_columns)):
                    cells = load(room, (column - left) * WIDTH) - (origins[column] if size(origins) else 0.0)
                    sums = fused(cells, factors[column], sums)
            store(room, 0, sums)
        for at in range(0, n_rows, WIDTH):
            sums = load(room, at) + offset
            faults += sums - sums
            write(start_of(tail(result, top + at)), n_rows - at, False, sums)
    return bits(faults == 0.0) == 255


@kernel
def _project_rows(
    cells: Floats, n_columns: int, origin: Floats, factors: Floats, offsets: Floats, result: Floats
) -> bool:
    """Four outputs at a time, whose sums do not wait for each other. Returns whether all are finite."""
    n_outputs, fault = size(offsets), 0.0
    last = n_outputs - 1
    for row in range(size(cells) // n_columns):
        line = tail(cells, row * n_columns)
        for output in range(0, n_outputs, 4):
            a, b = tail(factors, output * n_columns), tail(factors, min(output + 1, last) * n_columns)
            c, d = tail(factors, min(output + 2, last) * n_columns), tail(factors, min(output + 3, last) * n_columns)
            p, q, r, s = 0.0, 0.0, 0.0, 0.0
            for at in range(n_columns):
                x = line[at] - origin[at] if size(origin) else line[at]
                p, q, r, s = fused(x, a[at], p), fused(x, b[at], q), fused(x, c[at], r), fused(x, d[at], s)
            for place in range(output, min(output + 4, n_outputs)):
                result[row * n_outputs + place] = p + offsets[place]
                fault += (p + offsets[place]) * 0.0
                p, q, r = q, r, s
    return fault == 0.0
