"""Frames of any library and 2-D arrays, behind one small interface."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from briskit._errors import InputError, nearest_names
from briskit._table.cells import Cells, PandasCells, PolarsCells

_PLAIN_NUMBERS = frozenset(
    {"Float32", "Float64", *(f"{sign}Int{8 << step}" for sign in ("", "U") for step in range(4))}
)


class Table:
    """A 2-D array. Subclasses hold frames."""

    has_names = False

    def __init__(self, source: Any) -> None:
        self.source = source

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape  # type: ignore[no-any-return]

    @cached_property
    def names(self) -> list[str]:
        return [f"x{position}" for position in range(self.shape[1])]

    def cells(self, position: int) -> Cells:
        return Cells(self.names[position], self.source[:, position])

    def rows(self) -> Sequence[Sequence[Any]]:
        """Python values: for a handful of rows this beats going column by column."""
        return self.source.tolist()  # type: ignore[no-any-return]

    def numbers(self) -> np.ndarray | None:
        """The whole table as one array, if it has only plain numbers and the library can hand them over at once."""
        return None

    def as_numbers(self) -> np.ndarray | None:
        """Like `numbers`, even where that takes a copy. Its type is the columns' common one."""
        return self.source if self.source.dtype.kind in "biuf" else None

    def refuse_repeated_names(self, wanted: Sequence[str]) -> None:
        counts = Counter(self.names)
        for name in wanted:
            if counts[name] > 1:
                raise InputError(f"The table has {counts[name]} columns named {name!r}. Rename or drop all but one.")

    def find(self, wanted: list[str]) -> Sequence[int]:
        """The position of each wanted column."""
        if self.names == wanted:
            return range(len(wanted))
        positions = {name: position for position, name in enumerate(self.names)}
        if len(positions) < len(self.names):
            self.refuse_repeated_names(wanted)
        missing = [name for name in wanted if name not in positions]
        if missing:
            listed = ", ".join(map(repr, missing[:10])) + (f" and {len(missing) - 10} more" if missing[10:] else "")
            near = nearest_names(missing[0], positions.keys() - set(wanted))
            advice = f"Is {near[0]!r} meant to be {missing[0]!r}?" if near else "Columns are matched by name."
            raise InputError(f"The table is missing the column{'s' if missing[1:] else ''} {listed}. {advice}")
        return [positions[name] for name in wanted]


class PandasTable(Table):
    def __init__(self, source: Any) -> None:
        self.source = source
        labels = source.columns.tolist()
        self.names = list(map(str, labels))
        self.has_names = any(isinstance(label, str) for label in labels)
        self._cells: dict[int, Cells] = {}

    def cells(self, position: int) -> Cells:
        if position not in self._cells:
            self._cells[position] = _series_cells(self.names[position], self._series[position])
        return self._cells[position]

    @cached_property
    def _series(self) -> list[Any]:
        return [series for _, series in self.source.items()]  # at half the cost of iloc

    def rows(self) -> Sequence[Sequence[Any]]:
        if len(self.source) == 1 and (row := self.source.iloc[0]).dtype == object:  # another type may have rounded
            return [row.tolist()]
        return self.source.to_numpy(dtype=object).tolist()  # type: ignore[no-any-return]

    def numbers(self) -> np.ndarray | None:
        dtypes = set(self.source.dtypes.tolist())
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
            return np.asarray(self.source.to_numpy())
        return None

    as_numbers = numbers


class PolarsTable(Table):
    has_names = True

    def __init__(self, source: Any) -> None:
        self.source = source
        self.names = source.columns
        self._cells: dict[int, Cells] = {}  # what settling has found out about a column serves parsing too

    def cells(self, position: int) -> Cells:
        if position not in self._cells:
            self._cells[position] = PolarsCells(self.names[position], self.source.to_series(position))
        return self._cells[position]

    def rows(self) -> Sequence[Sequence[Any]]:
        return self.source.rows()  # type: ignore[no-any-return]

    def as_numbers(self) -> np.ndarray | None:
        are_plain = _PLAIN_NUMBERS.issuperset(type(dtype).__name__ for dtype in self.source.dtypes)
        return self.source.to_numpy() if are_plain else None


class NarwhalsTable(Table):
    """Arrow, and whatever else narwhals knows. Columns go through Polars, mostly without a copy."""

    has_names = True

    def __init__(self, source: nw.DataFrame[Any]) -> None:
        self.source = source
        self.names = list(map(str, source.columns))
        self._cells: dict[int, Cells] = {}

    def cells(self, position: int) -> Cells:
        if position not in self._cells:
            self._cells[position] = _series_cells(self.names[position], self.source[:, position].to_native())
        return self._cells[position]

    def rows(self) -> Sequence[Sequence[Any]]:
        return self.source.rows()  # type: ignore[no-any-return]

    def as_numbers(self) -> np.ndarray | None:
        are_plain = _PLAIN_NUMBERS.issuperset(type(dtype).__name__ for dtype in self.source.schema.values())
        return self.source.to_numpy() if are_plain else None


def is_a(value: Any, module: str, name: str) -> bool:
    """An isinstance test that imports nothing."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def as_frame(X: Any) -> Table | None:
    """`X` as a table if it is a data frame."""
    if isinstance(X, np.ndarray | list | tuple):
        return None
    if is_a(X, "polars", "DataFrame"):
        return PolarsTable(X)
    if is_a(X, "pandas", "DataFrame"):
        return PandasTable(X)
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"The table repeats a column name. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise InputError("The table is a lazy frame. Collect it first.")
    return NarwhalsTable(frame) if isinstance(frame, nw.DataFrame) else None


def as_series(y: Any, name: str) -> Cells | None:
    """`y` as cells if it is a frame library's single column."""
    if isinstance(y, np.ndarray | list | tuple):
        return None
    return _series_cells(name, y) if nw.dependencies.is_into_series(y) else None


def _series_cells(name: str, series: Any) -> Cells:
    if is_a(series, "pandas", "Series") and not is_a(series.dtype, "pandas", "ArrowDtype"):
        return PandasCells(name, series)
    if is_a(series, "polars", "Series"):
        return PolarsCells(name, series)
    return PolarsCells(name, nw.from_native(series, series_only=True).alias("").to_polars())


def as_array(values: Any, name: str) -> np.ndarray:
    """Anything array-like as an ndarray, in which masked cells are gaps and numbers beside text stay numbers."""
    if is_a(values, "numpy.ma", "MaskedArray") and values.mask.any():
        values = np.where(values.mask, np.nan if values.dtype.kind in "biuf" else None, values.data)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in length. Give each row one value for each column.") from error
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} holds complex numbers.")
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        return np.array(values, dtype=object)
    return array


def as_table(X: Any) -> Table:
    """A frame or anything like a 2-D array as a table."""
    frame = X if isinstance(X, Table) else as_frame(X)
    if frame is not None:
        return frame
    array = as_array(X, "X")
    refuse_other_than_2d(array.ndim)
    return Table(array)


def dense_table(X: Any, owner: str) -> Table:
    if type(X) is not np.ndarray and is_sparse(X):
        raise SparseError(f"{owner} takes a frame or a dense array, not a sparse matrix. Pass X.toarray().")
    return as_table(X)


class SparseError(InputError, TypeError):
    """Sparse input where it cannot stay sparse. It is also a TypeError, which is what scikit-learn raises."""


def refuse_other_than_2d(ndim: int) -> None:
    if ndim != 2:
        raise InputError(
            f"Expected 2D array, got {ndim}D array instead. Reshape your data: "
            "X.reshape(-1, 1) if it is one column, X.reshape(1, -1) if it is one row."
        )


def is_sparse(X: Any) -> bool:
    return is_a(X, "scipy.sparse", "sparray") or is_a(X, "scipy.sparse", "spmatrix")


def count_rows(X: Any) -> int:
    """The number of rows of a frame, an array, a sparse matrix or a list."""
    if getattr(X, "shape", None):
        return int(X.shape[0])
    return len(X) if hasattr(X, "__len__") else as_table(X).shape[0]


def result_frame(columns: dict[str, Any], like: Any) -> Any:
    """A table of `columns`, of the library that the frame `like` is from, else Polars."""
    backend = "polars" if as_frame(like) is None else nw.get_native_namespace(like)
    return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]
