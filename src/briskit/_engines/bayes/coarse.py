"""The values of *coarse* columns, which have at most eight: indicators, small counts, grades.

They are kept as (columns, 8): rising, and then NaN. A column that has more holds only infinities.
"""

from math import inf

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, bits, count_bits
from briskit._runtime.structs import Floats, entry, size, tail

MOST_VALUES = WIDTH
_FIRST_ROWS, _FIRST_CELLS, _CELLS_OF_BLOCK = 32, 1 << 12, 1 << 17


def no_values(n_columns: int) -> np.ndarray:
    return np.full((n_columns, MOST_VALUES), np.nan)


def coarse_values(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the rows with weight, passing over gaps. A measurement shows too many values in its first rows already."""
    n_rows, n_columns = matrix.shape
    head = max(_FIRST_ROWS, _FIRST_CELLS // max(1, n_columns))
    values = _with_rows(no_values(n_columns), matrix[:head], weights[:head])
    if n_rows > head and len(coarse := np.flatnonzero(values[:, 0] != inf)):
        known, columns = values[coarse], coarse if len(coarse) < n_columns else slice(None)
        parts = in_parallel(
            lambda rows: _with_rows(known, matrix[rows, columns], weights[rows]),
            row_ranges(n_rows, len(coarse), max(_CELLS_OF_BLOCK, 16 * _FIRST_ROWS * len(coarse))),
            n_rows * len(coarse),
        )
        values[coarse] = united(*parts)
    return values


def united(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    for other in others:
        first = _with_rows(first, other.T, np.ones(MOST_VALUES))
    return first


def least_steps(values: np.ndarray) -> np.ndarray:
    """Between two values of each column, or NaN unless it is coarse and has two."""
    with np.errstate(all="ignore"):
        return np.fmin.reduce(values[:, 1:] - values[:, :-1], axis=1)


def _with_rows(values: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    values = values.copy()
    entry(_note_values)(np.ascontiguousarray(rows, np.float64), weights, values)
    values.sort()
    return values


@kernel
def _note_values(cells: Floats, weights: Floats, values: Floats) -> None:
    n_columns = size(values) // WIDTH
    for row in range(size(weights)):
        line = tail(cells, row * n_columns)
        for column in range(n_columns if weights[row] > 0 else 0):
            value, start = line[column], column * WIDTH
            known = load(values, start)
            if values[start] != inf and not bits(known == value) and value == value:
                count = count_bits(bits(known == known))
                if count < WIDTH and value != inf:
                    values[start + count] = value
                else:
                    store(values, start, inf)
