"""Columns as their distinct values, with types and kinds of gap kept as they were given.

`Cells.distinct` serves parsing, to which 1 and 1.0, or None and NaN, are all one. An encoder hands its categories back
to the user, so it reads through here.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.columns.hashing import number_items, number_objects
from briskit._engines.columns.numbers import in_parallel
from briskit._table.cells import Cells, PandasCells
from briskit._table.tables import Table
from briskit._table.values import is_gap

FEW_ROWS = 32  # up to here, going cell by cell beats the libraries' cost for each column
OBJECT = np.dtype(object)


class Observed(NamedTuple):
    """Row `i` holds `values[codes[i]]`. Each value is in some row, but equal ones may be listed more than once."""

    values: np.ndarray
    codes: np.ndarray


def observe_columns(table: Table, positions: Sequence[int]) -> list[Observed]:
    cells = [table.cells(position) for position in positions]
    return in_parallel(observe, cells, table.shape[0] * len(cells))


def observe(cells: Cells) -> Observed:
    """The values have the column's NumPy type, or are objects."""
    array = held_array(cells)
    if array is None or array.dtype.kind == "T":
        return _by_its_library(cells)
    numbered = number_objects(array) if array.dtype == OBJECT else number_items(array)
    if numbered is not None:
        return Observed(array[numbered[0]], numbered[1])
    values, codes = Cells(cells.name, array).distinct
    return Observed(objects(values), codes)


def held_array(cells: Cells) -> np.ndarray | None:
    """The column as an array, unless that would take making a Python object for each row."""
    if isinstance(cells.source, np.ndarray):
        return cells.source
    if isinstance(cells, PandasCells):
        dtype = cells.source.dtype
        if dtype == OBJECT or getattr(dtype, "storage", None) == "python":
            return np.asarray(cells.source.array)
    return cells.typed


def _by_its_library(cells: Cells) -> Observed:
    values, codes = cells.distinct
    codes = codes.astype(np.int64, copy=False)
    if None in values:  # listed whether or not there is a gap
        gap = values.index(None)
        if not (codes == gap).any():
            values, codes = values[:gap] + values[gap + 1 :], codes - 1 if gap == 0 else codes
        elif isinstance(cells, PandasCells):
            values = [*values[:gap], math.nan, *values[gap + 1 :]]
    are_numbers = cells.is_categorical and all(type(value) in (int, float, bool) for value in values)
    are_numbers = are_numbers and not all(map(is_gap, values))
    return Observed(np.array(values) if are_numbers else objects(values), codes)


def objects(values: Sequence[Any]) -> np.ndarray:
    """An array of objects, also of those that NumPy would unpack."""
    return np.fromiter(values, OBJECT, len(values))


def python_values(values: np.ndarray) -> list[Any]:
    """Equal values of any two types give equal objects."""
    kind = values.dtype.kind
    return (values.astype(f"{kind}8[us]") if kind in "mM" else values).tolist()  # type: ignore[no-any-return]
