"""Tables that hold only numbers, read without copying them into one matrix."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import LONG, VERY_LONG, Numbers, are_finite, float_type
from briskit._errors import InputError
from briskit._reuse import reusable
from briskit._table.cells import Cells
from briskit._table.column import Column
from briskit._table.parsing import encode_cells
from briskit._table.schema import FLOATS, Matrix, Schema, learn_names
from briskit._table.settling import settle_number
from briskit._table.survey import Survey
from briskit._table.tables import Table, as_frame, dense_table, is_sparse
from briskit._table.values import CellTypeError


def learn_numbers(X: Any, owner: str, only: Sequence[int] | None = None) -> tuple[Schema, Numbers]:
    """The schema of a training table, with the way that any numbers in text are written, and its numbers."""
    table = dense_table(X, owner)
    schema = learn_names(table, owner)
    if only is None and (whole := at_once(table)) is not None:
        return schema, Numbers.of(whole, schema.infinite)
    columns = list(schema.columns)
    cells = {position: table.cells(position) for position in (range(len(columns)) if only is None else only)}
    for position, each in cells.items():
        if each.typed is None:
            columns[position] = settle_number(each)
        elif each.typed.dtype.kind in "bmM":  # so that the same cells can be read from a file
            columns[position] = Survey(each).by_type() or columns[position]
    schema = Schema(columns, schema.match)
    return schema, _by_columns(cells, schema, owner)


def read_numbers(X: Any, schema: Schema, owner: str, only: Sequence[int] | None = None) -> Numbers:
    """The training columns of `X`, or `only` those at some positions."""
    table, positions = schema.locate(dense_table(X, owner), owner)
    if (whole := at_once(table)) is not None:
        wanted = positions if only is None else [positions[at] for at in only]
        if wanted != range(table.shape[1]):
            whole = whole[:, wanted]
        return Numbers.of(whole, schema.infinite if only is None else lambda row, at: schema.infinite(row, only[at]))
    cells = {at: table.cells(positions[at]) for at in (range(len(positions)) if only is None else only)}
    return _by_columns(cells, schema, owner)


@reusable
def learn_matrix(X: Any, owner: str) -> tuple[Schema, Matrix]:
    """`learn_numbers` as one matrix, sparse input as CSR. Nobody has looked for gaps or infinities in an array."""
    if is_sparse(X):
        schema = learn_names(X, owner)
        return schema, read_sparse(X, schema, "csr", owner)
    if _is_matrix(X):
        return Schema(X.shape[1]), X
    table = dense_table(X, owner)
    if (whole := table.as_numbers() if type(table) is Table else table.numbers()) is not None:
        return learn_names(table, owner), whole.astype(float_type(whole.dtype), copy=False)
    schema, numbers = learn_numbers(X, owner)
    return schema, numbers.as_floats()


def read_matrix(X: Any, schema: Schema, owner: str) -> Matrix:
    """`learn_matrix`, at prediction."""
    if _is_matrix(X) and X.shape[1] == schema.n_columns:
        return X
    return read_sparse(X, schema, "csr", owner) if is_sparse(X) else read_numbers(X, schema, owner).as_floats()


@reusable
def learn_in_place(X: Any, owner: str) -> tuple[Schema, Matrix]:
    """`learn_matrix`, except that a long frame stays `Numbers`, with all its columns of one float type."""
    if not _is_long_frame(X):
        return learn_matrix(X, owner)
    schema, numbers = learn_numbers(X, owner)
    return schema, _of_floats(numbers)


def read_in_place(X: Any, schema: Schema, owner: str) -> Matrix:
    """`learn_in_place`, at prediction. Nobody may have looked for infinities in a sparse matrix either."""
    if type(X) is not np.ndarray and is_sparse(X) and _is_ready_csr(X, schema):
        return X
    return _of_floats(read_numbers(X, schema, owner)) if _is_long_frame(X) else read_matrix(X, schema, owner)


def _is_ready_csr(X: Any, schema: Schema) -> bool:
    has_shape = X.shape[1:] == (schema.n_columns,) and X.shape[0] > 0
    return has_shape and X.format == "csr" and X.dtype in FLOATS and X.has_canonical_format


def _is_long_frame(X: Any) -> bool:
    is_array = type(X) is np.ndarray or is_sparse(X)
    return not is_array and (frame := as_frame(X)) is not None and frame.shape[0] >= VERY_LONG


def _of_floats(numbers: Numbers) -> Matrix:
    if numbers.is_whole:
        return numbers.as_floats()
    dtype = float_type(numbers.dtype)
    return Numbers(numbers.each_column(lambda at: np.ascontiguousarray(numbers.blocks[at], dtype)), numbers.infinite)


def _is_matrix(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOATS and X.size > 0


def refuse_non_finite(matrix: Matrix, schema: Schema, owner: str, takes_gaps: bool = False) -> None:
    if isinstance(matrix, Numbers):
        matrix = matrix.as_floats()
    is_dense = isinstance(matrix, np.ndarray)
    matrix = matrix if is_dense else matrix.tocsr()
    cells = matrix if is_dense else matrix.data[:, None]
    if are_finite(cells):
        return
    faults = np.argwhere(np.isinf(cells) if takes_gaps else ~np.isfinite(cells))
    if not len(faults):
        return
    row, column = faults[0]
    value = cells[row, column]
    if not is_dense:
        row, column = np.searchsorted(matrix.indptr, row, "right") - 1, matrix.indices[row]
    if np.isinf(value):
        raise schema.infinite(row, column)
    raise InputError(
        f"Input X contains NaN in row {row + 1} of column {schema.columns[column].name!r} (rows count from 1), and "
        f"{owner} takes no gaps. Put a TableEncoder or a SimpleImputer before it."
    )


@contextmanager
def faults_named(matrix: Matrix, schema: Schema, owner: str) -> Iterator[None]:
    """Where an engine refuses a matrix that nobody has checked, say which cell is the cause, if one is."""
    try:
        yield
    except InputError:
        refuse_non_finite(matrix, schema, owner)
        raise


def read_sparse(X: Any, schema: Schema, layout: str, owner: str) -> Any:
    """Canonical, finite, and of floats. It may be the user's own matrix."""
    return schema.encode_sparse(X if X.dtype.kind == "c" else X.astype(float_type(X.dtype), copy=False), layout, owner)


def read_compressed(X: Any, schema: Schema, owner: str) -> Any:
    """`read_sparse`, for work that can go by rows or by columns."""
    return read_sparse(X, schema, "csc" if X.format == "csc" else "csr", owner)


def at_once(table: Table) -> np.ndarray | None:
    """The table as one array of numbers, if it is one and that beats taking it column by column."""
    return table.as_numbers() if type(table) is Table or table.shape[0] < VERY_LONG else None


def _by_columns(cells: dict[int, Cells], schema: Schema, owner: str) -> Numbers:
    blocks = [_as_numbers(each, schema.columns[position], owner)[:, None] for position, each in cells.items()]
    positions = list(cells)
    return Numbers(
        blocks if len(blocks[0]) >= LONG else [np.concatenate(blocks, axis=1)],
        lambda row, column: schema.infinite(row, positions[column]),
    )


def _as_numbers(cells: Cells, column: Column, owner: str) -> np.ndarray:
    try:
        return encode_cells(cells, column)
    except CellTypeError:
        raise
    except InputError as error:
        raise InputError(f"{error} {owner} takes only numbers; TableEncoder makes them of any table.") from None
