"""Reading a table of any types, and telling which of its cells are missing."""

import sys
from collections.abc import Sequence
from itertools import repeat
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.columns.cellwise import flag_cells
from briskit._engines.columns.hashing import addresses, number_objects
from briskit._engines.columns.numbers import Numbers, in_parallel
from briskit._errors import InputError
from briskit._parameters import Choice
from briskit._table.cells import Cells, PandasCells
from briskit._table.distinct import FEW_ROWS, OBJECT, held_array, objects, observe
from briskit._table.quantities import at_once
from briskit._table.tables import Table
from briskit._table.values import is_gap

_SAMPLE = 4096  # rows that show whether objects repeat
MISSING_VALUES = Choice(
    "a number, a string, None or pandas.NA", lambda value: isinstance(value, Real | str) or is_gap(value) is True
)


class Objects(NamedTuple):
    """A column of Python objects. Row `i` holds `values[codes[i]]`, or `values[i]` if there are no codes."""

    values: np.ndarray
    codes: np.ndarray | None
    is_missing: np.ndarray  # of each value

    def by_row(self, of_values: np.ndarray, out: np.ndarray) -> None:
        if self.codes is None:
            out[:] = of_values
        else:
            of_values.take(self.codes, out=out, mode="clip")


def holds_numbers(table: Table, positions: Sequence[int]) -> bool:
    """Whether the types of the columns say so. Numbers held as objects stay objects."""
    if at_once(table) is not None:
        return True
    return type(table) is not Table and all(map(_is_of_numbers, map(table.cells, positions)))


def _is_of_numbers(cells: Cells) -> bool:
    if str(cells.source.dtype).lower() == "boolean":  # with gaps, these make no array
        return True
    values = observe(cells).values if cells.is_categorical and isinstance(cells, PandasCells) else held_array(cells)
    return values is not None and values.dtype.kind in "biuf"


def read_objects(table: Table, positions: Sequence[int], missing: Any) -> list[Objects]:
    def read(cells: Cells) -> Objects:
        array = held_array(cells)
        if array is None or array.dtype.kind in "UST":
            values, codes = observe(cells)
        elif array.dtype == OBJECT and (numbered := number_objects(array)) is not None:
            values, codes = array[numbered[0]], numbered[1]
        else:
            values, codes = array, None
        if values.dtype.kind in "mM":
            values = values.astype(f"{values.dtype.kind}8[us]").astype(OBJECT)
        return Objects(values, codes, is_missing(values, missing))

    if type(table) is Table and (matrix := object_matrix(table, positions)) is not None:
        return list(map(Objects, matrix.T, repeat(None), is_missing(matrix, missing).T))
    cells = [table.cells(position) for position in positions]
    return in_parallel(read, cells, table.shape[0] * len(cells))


def object_matrix(table: Table, positions: Sequence[int]) -> np.ndarray | None:
    """The table as one matrix of objects, where that beats going by columns: it is short, or few objects repeat."""
    if type(table) is Table and table.source.dtype == OBJECT:
        head = addresses(table.source[:_SAMPLE])
        return table.source if len(head) <= FEW_ROWS or 2 * len(np.unique(head)) > head.size else None
    if table.shape[0] > FEW_ROWS or (type(table) is Table and table.source.dtype.kind in "mM"):
        return None
    return objects([row[position] for row in table.rows() for position in positions]).reshape(-1, len(positions))


def is_missing(values: np.ndarray, missing: Any) -> np.ndarray:
    """NaN, None and each library's own gap all stand for one another."""
    if values.dtype != OBJECT:
        return np.asarray(values != values if is_gap(missing) else values == missing)
    identities = addresses(values)
    is_na = identities == id(getattr(sys.modules.get("pandas"), "NA", None))
    if is_na.any():
        values = np.where(is_na, np.nan, values)  # it cannot be compared
    return np.asarray((values != values) | (identities == id(None)) if is_gap(missing) else values == missing)


def missing_numbers(numbers: Numbers, missing: Any) -> np.ndarray:
    refuse_text_among_numbers(missing)
    return flag_cells(numbers, lambda piece, _: is_missing(piece, missing))


def missing_objects(columns: Sequence[Objects], n_rows: int) -> np.ndarray:
    mask = np.empty((len(columns), n_rows), bool)
    in_parallel(lambda at: columns[at].by_row(columns[at].is_missing, mask[at]), range(len(columns)), mask.size)
    return mask.T


def missing_entries(matrix: Any, missing: Any) -> np.ndarray:
    """Their places among a sparse matrix's stored values."""
    refuse_text_among_numbers(missing)
    if not is_gap(missing) and missing == 0:
        raise InputError("Sparse input with missing_values=0 is not supported. Provide a dense array instead.")
    return np.flatnonzero(is_missing(matrix.data, missing))


def refuse_text_among_numbers(missing: Any) -> None:
    if isinstance(missing, str):
        raise InputError(f"X holds only numbers, so missing_values cannot be the text {missing!r}.")


def as_saved(missing: Any) -> Any:
    """pandas.NA is no value of a model file, and NaN means the same."""
    return np.nan if missing is not None and is_gap(missing) else missing
