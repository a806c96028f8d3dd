"""What an estimator remembers of its training table, and the matrix that it makes of any table."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Self, TypeAlias

import numpy as np

from briskit._errors import InputError, nearest_names
from briskit._reuse import reusable
from briskit._table.cells import Cells
from briskit._table.column import Column, Kind
from briskit._table.parsing import encode_cells, in_any_spelling
from briskit._table.settling import settle_for_learner
from briskit._table.tables import Table, as_table, is_sparse, refuse_other_than_2d

# A 2-D float32 or float64 array of any layout, or a canonical SciPy sparse array or matrix of those types.
Matrix: TypeAlias = Any

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_FEW_ROWS = 32  # up to here, going cell by cell beats the libraries' cost for each column
_BLOCK_CELLS = 1 << 16


class Schema:
    """The columns of a training table.

    `match` says how another table's columns are found: by "name"; by "label" where a pandas frame had labels that
    are not text, falling back on position; or by "position" after an array. Infinities are refused
    unless the learner `takes_infinity`.
    """

    def __init__(self, columns: Sequence[Column] | int, match: str = "position", takes_infinity: bool = False) -> None:
        """A count stands for that many numbers without names, of which a sparse matrix may have millions."""
        self.match, self.takes_infinity = match, takes_infinity
        self._listed = None if isinstance(columns, int) else tuple(columns)
        self.n_columns = columns if isinstance(columns, int) else len(columns)
        self.n_levels = np.zeros(self.n_columns, dtype=np.int64)
        self.names = np.array(self._names, dtype=object) if match == "name" else None
        self._all_numbers = all(column.kind is Kind.NUMBER for column in self._listed or ())
        if not self._all_numbers:
            self.n_levels[:] = [len(column.levels) for column in self.columns]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self._listed or tuple(Column(f"x{position}", Kind.NUMBER) for position in range(self.n_columns))

    @cached_property
    def _names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _code_tables(self) -> tuple[Any, np.ndarray, np.ndarray] | None:
        """A kernel and its tables, if the columns that are not numbers are all categories of small codes."""
        from briskit._engines.codes import look_up_codes  # reading a file does not need Numba
        from briskit._runtime.structs import entry

        tables: list[Any] = [() if column.kind is Kind.NUMBER else column.code_table for column in self.columns]
        if any(table is None for table in tables):
            return None
        return entry(look_up_codes), np.cumsum([0, *map(len, tables)], dtype=np.int64), np.concatenate(tables)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and (self.columns, self.match) == (other.columns, other.match)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)  # without the columns' look-up tables, which prediction fills

    def encode(self, X: Any, owner: str) -> Matrix:
        """`X` at prediction: columns by name, extra ones ignored, categories by value, sparse input as CSR."""
        if type(X) is np.ndarray and X.dtype in FLOATS and X.ndim == 2:
            n_rows, n_columns = X.shape
            if n_rows and n_columns == self.n_columns and self._all_numbers:
                return self._finite(X)
            if n_rows and n_columns == self.n_columns and (found := self._encode_codes(X)) is not None:
                return found
        if is_sparse(X):
            return self.encode_sparse(X, "csr", owner)
        return self.encode_at(*self.locate(X, owner), owner)

    def encode_at(self, table: Table, positions: Sequence[int], owner: str) -> np.ndarray:
        """`encode`, for a table that has the columns at `positions`."""
        refuse_empty(table.shape, owner)
        if self._all_numbers and positions == range(table.shape[1]):
            if type(table) is Table and table.source.dtype.kind in "biuf":
                return self._finite(_as_floats(table.source))
            if (numbers := table.numbers()) is not None:
                return self._finite(_as_floats(numbers))
        if table.shape[0] <= _FEW_ROWS and (matrix := self._encode_rows(table, positions)) is not None:
            return self._finite(matrix)
        cells = [table.cells(position) for position in positions]
        return in_any_spelling(partial(self._encode_columns, cells), self.columns, cells)

    def locate(self, X: Any, owner: str) -> tuple[Table, Sequence[int]]:
        """`X` as a table, and where each of the training columns is in it."""
        table = as_table(X)
        refuse_empty(table.shape, owner)
        return table, self._find(table, owner)

    def _find(self, table: Table, owner: str) -> Sequence[int]:
        if self.match == "name" and table.has_names:
            return table.find(self._names)
        if self.match != "position" and set(self._names) <= set(table.names) and type(table) is not Table:
            return table.find(self._names)
        self._refuse_other_width(table.shape[1], owner)
        return range(self.n_columns)

    def _refuse_other_width(self, width: int, owner: str) -> None:
        if width != self.n_columns:
            raise InputError(f"X has {width} features, but {owner} is expecting {self.n_columns} features as input.")

    def _encode_codes(self, X: np.ndarray) -> np.ndarray | None:
        """None where the general way is needed, also to report a fault."""
        if self._code_tables is None or not X.flags.c_contiguous:
            return None
        (look_up, starts, tables), found = self._code_tables, np.empty(X.shape)
        return found if look_up(X.astype(np.float64, copy=False), starts, tables, found) else None

    def _encode_rows(self, table: Table, positions: Sequence[int]) -> np.ndarray | None:
        """None if any cell is at fault, which the way by columns then reports."""
        if type(table) is Table and table.source.dtype.kind in "mM":
            return None  # as Python values, nanoseconds would be bare integers
        rows, readers = table.rows(), self._readers
        if positions != range(table.shape[1]):
            rows = [[row[at] for at in positions] for row in rows]
        try:
            values = [
                value if type(value) in plain else read(value)
                for row in rows
                for value, (plain, read) in zip(row, readers, strict=True)
            ]
            return np.array(values, np.float64).reshape(len(rows), -1)
        except (ValueError, TypeError, OverflowError):
            return None

    @cached_property
    def _readers(self) -> list[tuple[tuple[type, ...], Callable[[Any], float]]]:
        """By column: the types of values that need no reading, and the way to read the others."""
        return [((float, int) if each.kind is Kind.NUMBER else (), each.quick_encode) for each in self.columns]

    def _encode_columns(self, cells: Sequence[Cells], columns: Sequence[Column], lenient: bool = False) -> np.ndarray:
        single = all(each.typed is not None and each.typed.dtype == np.float32 for each in cells)
        matrix = np.empty((len(cells[0]), self.n_columns), np.float32 if single else np.float64, order="F")
        for values, each, column in zip(matrix.T, cells, columns, strict=True):
            values[:] = _encode_leniently(each, column) if lenient else encode_cells(each, column)
        return self._finite(matrix)

    def refuse_other_shape(self, X: Any, owner: str) -> None:
        refuse_other_than_2d(X.ndim)
        refuse_empty(X.shape, owner)
        self._refuse_other_width(X.shape[1], owner)

    def encode_sparse(self, X: Any, layout: str, owner: str) -> Matrix:
        self.refuse_other_shape(X, owner)
        if X.dtype.kind == "c":
            raise InputError("Complex data not supported: X holds complex numbers.")
        if not self._all_numbers:
            raise InputError(f"{owner} was fitted on categories or dates, which a sparse matrix cannot hold.")
        is_ready = X.format == layout and X.dtype in FLOATS
        matrix = X if is_ready else X.asformat(layout).astype(_float_type(X.dtype), copy=False)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        if not self.takes_infinity and _has_infinity(matrix.data[:, None]):
            entries = matrix.tocoo()
            first = np.flatnonzero(np.isinf(entries.data))[0]
            raise self.infinite(entries.row[first], entries.col[first])
        return matrix

    def _finite(self, matrix: np.ndarray) -> np.ndarray:
        if not self.takes_infinity and _has_infinity(matrix):
            raise self.infinite(*np.argwhere(np.isinf(matrix))[0])
        return matrix

    def infinite(self, row: int, position: int) -> InputError:
        return InputError(
            f"Input X contains infinity in row {row + 1} of column {self._names[position]!r} (rows count from 1). "
            "Replace it with a finite number, or with NaN if the value is unknown."
        )

    def to_state(self) -> dict[str, Any]:
        """JSON values."""
        columns = self.n_columns if self._listed is None else [column.to_state() for column in self.columns]
        return {"match": self.match, "columns": columns} | ({"takes_infinity": True} if self.takes_infinity else {})

    @classmethod
    def from_state(cls, state: Any) -> Self:
        """The inverse of `to_state`. Raises ValueError on anything that it could not have returned."""
        count = state.get("columns") if isinstance(state, dict) else None
        if type(count) is int and 0 < count < 2**31 and state.get("match") == "position":
            return cls(count, "position", "takes_infinity" in state)
        if not isinstance(count, list):
            raise ValueError("the schema has no list of columns")
        if state.get("match") not in ("name", "label", "position"):
            raise ValueError("the schema does not say how columns are matched")
        columns = [Column.from_state(column) for column in state["columns"]]
        if not columns or len({column.name for column in columns}) < len(columns):
            raise ValueError("the schema has no columns, or repeats one")
        return cls(columns, state["match"], "takes_infinity" in state)


@reusable
def learn_schema(
    X: Any, owner: str, *, keep_rows: np.ndarray | None = None, categorical: Any = None, takes_infinity: bool = False
) -> tuple[Schema, Matrix]:
    """The schema of a training table, and its matrix (a float array uncopied, sparse input as CSC).

    Only the rows in the mask `keep_rows` shape the schema; the matrix has all rows. The columns in `categorical`, a
    mask, positions or names, are categories even if they hold numbers, of which the negative ones are gaps.
    """
    if is_sparse(X):
        if stated_categories(categorical, X.shape[-1], None):
            raise InputError("A sparse matrix cannot hold categories. Drop categorical_features, or make X dense.")
        schema = Schema(int(X.shape[-1]), "position", takes_infinity)
        return schema, schema.encode_sparse(X, "csc", owner)
    table = as_table(X)
    refuse_empty(table.shape, owner)
    match = _way_to_match(table)
    numbers = table.as_numbers() if type(table) is Table else table.numbers()
    stated = stated_categories(categorical, table.shape[1], table.names if table.has_names else None)
    if numbers is not None and not stated:
        columns = table.shape[1] if match == "position" else [Column(name, Kind.NUMBER) for name in table.names]
        schema = Schema(columns, match, takes_infinity)
        return schema, schema._finite(_as_floats(numbers))
    cells = [table.cells(position) for position in range(table.shape[1])]
    if keep_rows is not None and keep_rows.all():
        keep_rows = None
    kept = cells if keep_rows is None else [each.filter(keep_rows) for each in cells]
    schema = Schema(settle_for_learner(kept, stated), match, takes_infinity)
    if type(X) is np.ndarray and X.dtype == np.float64 and X.flags.c_contiguous and keep_rows is None:
        del cells, kept  # with the codes that they hold
        return schema, schema.encode(X, owner)
    return schema, schema._encode_columns(cells, schema.columns, lenient=keep_rows is not None)


def learn_names(X: Any, owner: str) -> Schema:
    """A schema that only finds columns, for an estimator that reads their cells in its own way."""
    if is_sparse(X):
        return Schema(int(X.shape[-1]))
    table = as_table(X)
    refuse_empty(table.shape, owner)
    match = _way_to_match(table)
    return Schema(table.shape[1] if match == "position" else [Column(name, Kind.NUMBER) for name in table.names], match)


def _way_to_match(table: Table) -> str:
    if type(table) is Table:
        return "position"
    table.refuse_repeated_names(table.names)
    return "name" if table.has_names else "label"


def stated_categories(categorical: Any, n_columns: int, names: list[str] | None) -> set[int]:
    """The positions of the columns that scikit-learn's `categorical_features` lists."""
    listed = np.asarray(() if categorical is None else categorical)
    if not listed.size:
        return set()
    if listed.dtype.kind == "b":
        if listed.shape != (n_columns,):
            raise InputError(
                f"categorical_features set as a boolean mask must have shape (n_features,), got: {listed.shape}."
            )
        return set(np.flatnonzero(listed).tolist())
    items = listed.ravel().tolist()
    if listed.dtype.kind in "iu":
        if min(items) < 0 or max(items) >= n_columns:
            raise InputError("categorical_features set as integer indices must be in [0, n_features - 1].")
        return set(items)
    if not all(isinstance(item, str) for item in items):
        types = sorted({type(item).__name__ for item in listed.flat})
        raise InputError(f"categorical_features must be an array-like of bool, int or str, got: {', '.join(types)}.")
    if names is None:
        raise InputError(
            "categorical_features should be passed as an array of integers or as a boolean mask when the model is "
            "fitted on data without feature names."
        )
    if unknown := [item for item in items if item not in names]:
        near = nearest_names(unknown[0], names)
        raise InputError(
            f"categorical_features has an item value {unknown[0]!r} which is not a valid feature name of the training "
            f"data.{f' Did you mean {near[0]!r}?' if near else ''}"
        )
    return set(map(names.index, items))


def _encode_leniently(cells: Cells, column: Column) -> np.ndarray:
    """The kept rows fit the column, which was settled on them. Whatever the others hold must not stop the fit."""

    def encode_or_gap(value: Any) -> float:
        try:
            return column.encode(value)
        except (ValueError, TypeError):
            return math.nan

    try:
        return encode_cells(cells, column)
    except InputError:
        return cells.map(encode_or_gap, np.float64, column.unreadable)


def refuse_empty(shape: tuple[int, int], owner: str) -> None:
    if 0 in shape:
        what = "feature" if shape[0] else "sample"
        raise InputError(f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required by {owner}.")


def _float_type(dtype: np.dtype) -> np.dtype:
    """float32 where it holds every value of `dtype`, else float64."""
    return FLOATS[1] if np.can_cast(dtype, np.float32) else FLOATS[0]


def _as_floats(array: np.ndarray) -> np.ndarray:
    return array.astype(_float_type(array.dtype), copy=False)


def _has_infinity(matrix: np.ndarray) -> bool:
    """Goes block by block along the slower axis, so that the mask stays in cache."""
    if matrix.size <= _BLOCK_CELLS:
        return 1 in np.isinf(matrix).tobytes("A")  # for one row, in a third of the time that `any` takes
    if abs(matrix.strides[0]) < abs(matrix.strides[1]) and matrix.shape[1] > 1:
        matrix = matrix.T
    step = max(1, _BLOCK_CELLS // matrix.shape[1])
    return any(np.isinf(matrix[start : start + step]).any() for start in range(0, len(matrix), step))
