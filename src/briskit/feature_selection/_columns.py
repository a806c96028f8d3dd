"""Some columns of a table as a new array or sparse matrix, with their values as they were given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import VERY_LONG, in_parallel, row_ranges
from briskit._engines.subsets.entries import keep_columns
from briskit._table.cells import Cells
from briskit._table.distinct import OBJECT, observe
from briskit._table.tables import PandasTable, PolarsTable, Table


def as_one_array(table: Table, positions: Sequence[int] | np.ndarray) -> np.ndarray:
    """Of the columns' common type if all are numbers, and otherwise of objects."""
    if type(table) is Table:
        return _of_array(table.source, np.asarray(positions, np.intp))
    if isinstance(table, PandasTable | PolarsTable) and table.shape[0] < VERY_LONG and len(positions):
        frame, listed = table.source, np.asarray(positions).tolist()
        table = type(table)(frame.take(listed, axis=1) if isinstance(table, PandasTable) else frame[:, listed])
        if (numbers := table.as_numbers()) is not None:
            return numbers.copy("K")
        positions = range(len(positions))
    columns = [_values(table.cells(position)) for position in map(int, positions)]
    types = {column.dtype for column in columns} or {np.dtype(np.float64)}
    dtype = np.result_type(*types) if all(each.kind in "biuf" for each in types) else OBJECT
    out = np.empty((len(columns), table.shape[0]), dtype)
    in_parallel(lambda at: np.copyto(out[at], columns[at]), range(len(columns)), out.size * (dtype != OBJECT))
    return out.T


def as_one_csr(matrix: Any, positions: np.ndarray) -> Any:
    """Of a sparse matrix. The positions rise."""
    if matrix.format == "csc":
        return matrix[:, positions].tocsr()
    return keep_columns(matrix.tocsr(), positions)


def _of_array(array: np.ndarray, positions: np.ndarray) -> np.ndarray:
    if not array.flags.c_contiguous:
        return array[:, positions]
    out = np.empty((len(array), len(positions)), array.dtype)

    def take(rows: slice) -> None:
        array[rows].take(positions, axis=1, out=out[rows], mode="clip")  # the other modes go through a buffer

    in_parallel(take, row_ranges(len(array), array.shape[1]), array.size // 4)
    return out


def _values(cells: Cells) -> np.ndarray:
    if cells.typed is None:
        values, codes = observe(cells)
        return values.take(codes)
    kind = cells.typed.dtype.kind
    return cells.typed.astype(f"{kind}8[us]").astype(OBJECT) if kind in "mM" else cells.typed
