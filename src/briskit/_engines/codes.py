"""Replacing the codes in an array's categorical columns by their levels' numbers."""

from math import inf, nan

from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, Int64s, size


@kernel
def look_up_codes(cells: Floats, starts: Int64s, tables: Floats, found: Floats) -> bool:
    """Rows are in C order. Column j's table is `tables[starts[j] : starts[j + 1]]`; one with none is copied.

    Returns whether all cells are finite or gaps.
    """
    n_columns, is_finite = size(starts) - 1, True
    for first in range(0, size(cells), n_columns):
        for column in range(n_columns):
            value, length = cells[first + column], starts[column + 1] - starts[column]
            is_finite &= abs(value) != inf
            if length:
                value = tables[starts[column] + int(value)] if 0 <= value < length and value == int(value) else nan
            found[first + column] = value
    return is_finite
