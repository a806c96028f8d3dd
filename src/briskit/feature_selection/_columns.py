"""Some columns of a table as a new array or sparse matrix, with their values as they were given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import VERY_LONG, in_parallel, row_ranges
from briskit._table.cells import Cells
from briskit._table.distinct import OBJECT, observe
from briskit._table.tables import PandasTable, Table


def as_one_array(table: Table, positions: Sequence[int] | np.ndarray) -> np.ndarray:
    """Of the columns' common type if all are numbers, and otherwise of objects."""
    if type(table) is Table:
        return _of_array(table.source, np.asarray(positions, np.intp))
    if isinstance(table, PandasTable) and table.shape[0] < VERY_LONG and len(positions):
        table, positions = PandasTable(table.source.take(positions, axis=1)), range(len(positions))
        if (numbers := table.numbers()) is not None:
            return numbers.copy("K")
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
    matrix = matrix.tocsr()
    is_kept = np.zeros(matrix.shape[1], bool)
    is_kept[positions] = True

    def find(part: slice) -> np.ndarray:
        return part.start + np.flatnonzero(is_kept.take(matrix.indices[part]))

    found = in_parallel(find, row_ranges(matrix.nnz, 1, 1 << 16), matrix.nnz // 4)
    entries, renumbered = np.concatenate([positions[:0], *found]), is_kept.cumsum(dtype=matrix.indices.dtype) - 1
    starts = entries.searchsorted(matrix.indptr).astype(matrix.indptr.dtype)
    content = matrix.data.take(entries), renumbered.take(matrix.indices.take(entries)), starts
    return type(matrix)(content, shape=(matrix.shape[0], len(positions)))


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
