"""Rows times coefficients. Each sum runs through the columns in order, so a row gets the same bits in any batch."""

from typing import Any

import numpy as np

from briskit._engines.columns.numbers import are_finite
from briskit._engines.moments import entries
from briskit._engines.moments.operands import across
from briskit._engines.moments.products import NotFiniteError, chained_product
from briskit._engines.moments.tiles import fused
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, entry, size, tail

_FEW_PRODUCTS = 40_000  # which a plain loop gets through before tiles are set up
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
        result = entries.times(matrix, factors, offsets if origin is None else offsets - (factors * origin).sum(axis=1))
        if not are_finite(result):
            raise NotFiniteError
    else:
        return chained_product(across(matrix, origin), across(factors), offsets, dtype)
    return result if dtype is np.float64 else result.astype(dtype, copy=False)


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
