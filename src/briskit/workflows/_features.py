"""Which columns of a raw table the learners get, and in what form."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from briskit._errors import InputError
from briskit._table import Column, Kind, Schema
from briskit._table.tables import Table, as_frame, as_table, is_sparse
from briskit.workflows._slicing import take_columns

_UNUSED_KINDS = {
    Kind.IDENTIFIER: "identifies rows",
    Kind.DATE: "dates are not used yet",
    Kind.TEXT: "free text is not used yet",
}
_FEWEST_NUMBERED_ROWS = 10


def dense_table(X: Any, owner: str) -> Table:
    if is_sparse(X):
        raise InputError(f"{owner} takes a frame or a dense array, not a sparse matrix. The forests take those.")
    return as_table(X)


@dataclass(frozen=True)
class Features:
    """Every column of the training table, and for each that is left out, the reason."""

    schema: Schema
    unused: dict[str, str]

    @cached_property
    def _positions(self) -> list[int]:
        return [position for position, column in enumerate(self.schema.columns) if column.name not in self.unused]

    @cached_property
    def used(self) -> Schema:
        return Schema([self.schema.columns[position] for position in self._positions], self.schema.match)

    def encode(self, X: Any, owner: str) -> np.ndarray:
        """The used columns as a matrix. A table that is matched by name need not hold the others."""
        table = dense_table(X, owner)
        if self.unused and not self._matches_by_name(table):
            if table.shape[1] != self.schema.n_columns:
                raise InputError(
                    f"X has {table.shape[1]} features, but {owner} is expecting {self.schema.n_columns} features as "
                    "input. Without names, give every column of the training table, the unused ones too."
                )
            X = take_columns(table.source if isinstance(table.source, np.ndarray) else X, self._positions)
        return np.asarray(self.used.encode(X, owner))

    def _matches_by_name(self, table: Table) -> bool:
        if self.schema.match == "position" or isinstance(table.source, np.ndarray):
            return False
        has_all = {column.name for column in self.used.columns} <= set(table.names)
        return has_all or (self.schema.match == "name" and table.has_names)

    def for_learners(self, matrix: np.ndarray) -> Any:
        """The matrix itself, or a typed frame where that is needed to tell categories from numbers."""
        if not self.used.n_levels.any():
            return matrix
        import polars as pl

        columns = {}
        for values, column in zip(matrix.T, self.used.columns, strict=True):
            series = pl.Series(values, nan_to_null=True)
            if column.levels:
                series = pl.Series(column.levels, dtype=pl.Enum(column.levels)).gather(series.cast(pl.UInt32))
            columns[column.name] = series
        return pl.DataFrame(columns)

    def to_state(self) -> dict[str, Any]:
        return {"schema": self.schema.to_state(), "unused": self.unused}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if not isinstance(state["schema"]["columns"], list):
            raise ValueError("the columns are not listed")
        features = cls(Schema.from_state(state["schema"]), {name: str(why) for name, why in state["unused"].items()})
        if not features._positions or any(column.kind in _UNUSED_KINDS for column in features.used.columns):
            raise ValueError("the used columns are not numbers and categories")
        return features


def choose_features(
    X: Any, columns: Sequence[Column], stated: Collection[str], n_table_rows: int, owner: str
) -> tuple[Features, np.ndarray]:
    """The columns worth learning from, and their matrix.

    The target plays no part in this, so one matrix can serve every fold. `stated` names the columns whose kind the user
    gave; `n_table_rows` counts the rows of the table before any were left out.
    """
    frame = as_frame(X)
    schema = Schema(columns, "position" if frame is None else "name" if frame.has_names else "label")
    unused = {column.name: _UNUSED_KINDS[column.kind] for column in columns if column.kind in _UNUSED_KINDS}
    _refuse_no_columns(columns, unused)
    readable = Features(schema, dict(unused))
    matrix = readable.encode(X, owner)

    numbering = []
    for values, column in zip(matrix.T, readable.used.columns, strict=True):
        if np.isnan(values).all():
            unused[column.name] = "has no values"
        elif (values == values[0]).all():
            unused[column.name] = "is the same in every row"
        elif schema.match == "name" and column.name not in stated and _numbers_rows(column, values, n_table_rows):
            numbering.append(column.name)
    _refuse_no_columns(columns, unused)
    if len(unused) + len(numbering) < len(columns):  # where there is nothing else, the user means them
        unused |= dict.fromkeys(numbering, "numbers the rows")
    kept = [position for position, column in enumerate(readable.used.columns) if column.name not in unused]
    return Features(schema, unused), take_columns(matrix, kept)


def _numbers_rows(column: Column, values: np.ndarray, n_table_rows: int) -> bool:
    """In a file sorted by the target, such a column gives the answer away and is useless on new rows."""
    return bool(
        column.kind is Kind.NUMBER
        and len(values) >= _FEWEST_NUMBERED_ROWS
        and values[0] >= 0
        and values[-1] <= n_table_rows
        and (np.diff(values) > 0).all()
        and (values == np.floor(values)).all()
    )


def _refuse_no_columns(columns: Sequence[Column], unused: dict[str, str]) -> None:
    if len(unused) == len(columns):
        listed = "; ".join(f"{name!r}: {why}" for name, why in list(unused.items())[:5])
        raise InputError(
            f"No column is left to learn from ({listed}{'; ...' if len(unused) > 5 else ''}). Add columns of numbers "
            "or categories or, if one was misread, state its kind (kinds, --kind)."
        )
