"""Reading a table of any types, and telling which of its cells are missing."""

import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.columns.cellwise import flag_cells
from briskit._engines.columns.hashing import addresses, number_objects
from briskit._engines.columns.numbers import Numbers, in_parallel
from briskit._errors import InputError
from briskit._parameters import Choice
from briskit._table.cells import Cells
from briskit._table.distinct import FEW_ROWS, OBJECT, held_array, observe
from briskit._table.tables import Table
from briskit._table.values import is_gap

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
    if type(table) is Table:
        return bool(table.source.dtype.kind in "biuf")
    arrays = (held_array(table.cells(position)) for position in positions)
    return all(array is not None and array.dtype.kind in "biuf" for array in arrays)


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

    cells = [table.cells(position) for position in positions]
    return in_parallel(read, cells, table.shape[0] * len(cells))


def few_objects(table: Table, positions: Sequence[int]) -> np.ndarray | None:
    """A table of a handful of rows as one matrix of objects."""
    if table.shape[0] > FEW_ROWS or (type(table) is Table and table.source.dtype.kind in "mM"):
        return None
    cells = [row[position] for row in table.rows() for position in positions]
    return np.fromiter(cells, OBJECT, len(cells)).reshape(-1, len(positions))


def is_missing(values: np.ndarray, missing: Any) -> np.ndarray:
    """NaN, None and each library's own gap all stand for one another."""
    if values.dtype != OBJECT:
        return np.asarray(values != values if is_gap(missing) else values == missing)
    where = addresses(values)
    is_na = where == id(getattr(sys.modules.get("pandas"), "NA", None))  # it cannot be compared
    if is_gap(missing):
        found = is_na | (where == id(None))
        return np.not_equal(values, values, out=found, where=~found)  # type: ignore[no-any-return]
    return np.equal(values, np.array(missing, OBJECT), out=np.zeros_like(is_na), where=~is_na)  # type: ignore[no-any-return]


def missing_numbers(numbers: Numbers, missing: Any) -> np.ndarray:
    refuse_text_among_numbers(missing)
    return flag_cells(numbers, lambda piece, _: is_missing(piece, missing))


def missing_objects(columns: Sequence[Objects], n_rows: int) -> np.ndarray:
    mask = np.empty((len(columns), n_rows), bool)
    in_parallel(lambda at: columns[at].by_row(columns[at].is_missing, mask[at]), range(len(columns)), mask.size)
    return mask.T


def missing_entries(matrix: Any, missing: Any) -> Any:
    """Of a CSR or CSC matrix, as a CSC matrix that stores only True."""
    refuse_text_among_numbers(missing)
    if not is_gap(missing) and missing == 0:
        raise InputError("Sparse input with missing_values=0 is not supported. Provide a dense array instead.")
    entries = np.flatnonzero(is_missing(matrix.data, missing))
    parts = (np.ones(len(entries), bool), matrix.indices[entries], entries.searchsorted(matrix.indptr))
    return type(matrix)(parts, shape=matrix.shape).tocsc()


def refuse_text_among_numbers(missing: Any) -> None:
    if isinstance(missing, str):
        raise InputError(f"X holds only numbers, so missing_values cannot be the text {missing!r}.")


def as_saved(missing: Any) -> Any:
    """pandas.NA is no value of a model file, and NaN means the same."""
    return np.nan if missing is not None and is_gap(missing) else missing
