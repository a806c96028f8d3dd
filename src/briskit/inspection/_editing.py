"""Tables with some columns replaced, in the library and types that they came in, for models that are not ours."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from briskit._estimator import Estimator
from briskit._table.cells import Cells, unnamed
from briskit._table.tables import PandasTable, PolarsTable, as_frame, as_table, is_sparse


def as_indexable(X: Any) -> Any:
    """A frame or sparse matrix as it is, and anything else as a 2-D array."""
    return X if is_sparse(X) or as_frame(X) else as_table(X).source


def as_given_to(model: Any, X: Any) -> Any:
    """As scikit-learn has it, another library's model that was fitted on an array gets any frame but pandas' as one."""
    wants_array = (
        not isinstance(model, Estimator)
        and hasattr(model, "n_features_in_")
        and not hasattr(model, "feature_names_in_")
    )
    frame = as_frame(X)
    return np.asarray(X) if wants_array and frame and not isinstance(frame, PandasTable) else as_indexable(X)


def cells_of(X: Any, position: int) -> Cells:
    if is_sparse(X):
        return Cells(f"x{position}", X.tocsr()[:, [position]].toarray()[:, 0])
    return as_table(X).cells(position)


def editor_of(X: Any) -> "Editor":
    if is_sparse(X):
        return _SparseEditor(X)
    frame = as_frame(X)
    if isinstance(frame, PandasTable):
        return _PandasEditor(X)
    if isinstance(frame, PolarsTable):
        return _PolarsEditor(X)
    return Editor(X) if frame is None else _FrameEditor(X)


class Editor:
    """For an array. The source is never changed, but a table from `replaced` lasts only until the next."""

    def __init__(self, source: Any) -> None:
        self.source, self._copy = source, None

    def rows(self, rows: np.ndarray) -> Any:
        return self.source[rows]

    def taken(self, position: int, rows: np.ndarray) -> Any:
        """A column made of the given rows' cells."""
        return self.source[rows, position]

    def made(self, values: np.ndarray) -> Any:
        """A column of new values."""
        return values

    def replaced(self, columns: Mapping[int, Any]) -> Any:
        """Every call must name the same positions."""
        if self._copy is None:
            self._copy = self.source.astype(self._type_for(columns))
        assert self._copy is not None
        for position, column in columns.items():
            self._copy[:, position] = column
        return self._copy

    def shuffled(self, position: int, rows: np.ndarray) -> Any:
        return self.replaced({position: self.taken(position, rows)})

    def _type_for(self, columns: Mapping[int, Any]) -> Any:
        types = {self.source.dtype, *(column.dtype for column in columns.values())}
        return np.result_type(*types) if len(types) == 1 or all(each.kind in "biuf" for each in types) else object


class _SparseEditor(Editor):
    def __init__(self, source: Any) -> None:
        self.source, self._format = source.tocsc(), source.format

    def rows(self, rows: np.ndarray) -> Any:
        return self.source[rows].asformat(self._format)

    def taken(self, position: int, rows: np.ndarray) -> Any:
        return self.source[:, [position]].toarray()[rows, 0]

    def replaced(self, columns: Mapping[int, Any]) -> Any:
        from scipy.sparse import hstack

        parts, done = [], 0
        for position in sorted(columns):
            parts += [self.source[:, done:position], type(self.source)(columns[position][:, None])]
            done = position + 1
        return hstack([*parts, self.source[:, done:]], format="csc").asformat(self._format)


class _PandasEditor(Editor):
    def rows(self, rows: np.ndarray) -> Any:
        return self.source.take(rows)

    def taken(self, position: int, rows: np.ndarray) -> Any:
        return self.source.iloc[rows, position].set_axis(self.source.index)

    def replaced(self, columns: Mapping[int, Any]) -> Any:
        table = self.source.copy(deep=False)
        for position, column in columns.items():
            table.isetitem(position, column)
        return table


class _PolarsEditor(Editor):
    def taken(self, position: int, rows: np.ndarray) -> Any:
        return unnamed(self.source.to_series(position)).gather(rows)

    def made(self, values: np.ndarray) -> Any:
        import polars as pl

        return pl.Series(values.tolist() if values.dtype == object else values, nan_to_null=True)

    def replaced(self, columns: Mapping[int, Any]) -> Any:
        table = self.source.clone()
        for position, column in columns.items():
            table.replace_column(position, column.alias(table.columns[position]))
        return table


class _FrameEditor(Editor):
    def __init__(self, source: Any) -> None:
        self.source = nw.from_native(source, eager_only=True)

    def rows(self, rows: np.ndarray) -> Any:
        return self.source[rows].to_native()

    def taken(self, position: int, rows: np.ndarray) -> Any:
        return self.source[:, position][rows]

    def made(self, values: np.ndarray) -> Any:
        return nw.new_series("", values, backend=self.source.implementation)

    def replaced(self, columns: Mapping[int, Any]) -> Any:
        names = self.source.columns
        return self.source.with_columns(column.alias(names[at]) for at, column in columns.items()).to_native()
