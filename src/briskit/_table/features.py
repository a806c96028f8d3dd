"""Which columns of a raw table are worth learning from, and what is read from them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from briskit._errors import InputError
from briskit._table.column import Column, Kind
from briskit._table.parsing import read_texts
from briskit._table.schema import Schema
from briskit._table.settling import warn_of_strays, with_new_strays
from briskit._table.subsets import take_rows
from briskit._table.tables import Table, dense_table

if TYPE_CHECKING:
    import polars as pl

_FEWEST_NUMBERED_ROWS = 10


class Readout(NamedTuple):
    """`matrix` has `Column.encode` of every used cell. `texts` has the free texts, by their column in it."""

    matrix: np.ndarray
    texts: dict[int, pl.Series]

    def take(self, rows: np.ndarray) -> Readout:
        return Readout(take_rows(self.matrix, rows), {at: texts.gather(rows) for at, texts in self.texts.items()})


@dataclass(frozen=True)
class Features:
    """Every column of the training table, and for each that is left out, the reason."""

    schema: Schema
    unused: dict[str, str]

    @cached_property
    def positions(self) -> list[int]:
        """Of the used columns, in the training table."""
        return [position for position, column in enumerate(self.schema.columns) if column.name not in self.unused]

    @cached_property
    def used(self) -> Schema:
        return Schema([self.schema.columns[position] for position in self.positions], self.schema.match)

    @cached_property
    def by_kind(self) -> dict[Kind, list[int]]:
        """Positions among the used columns."""
        return {kind: [at for at, column in enumerate(self.used.columns) if column.kind is kind] for kind in Kind}

    def read(self, X: Any, owner: str, *, lenient: bool = False) -> Readout:
        """If `lenient`, a few cells that do not fit their column are gaps, with a warning."""
        table = dense_table(X, owner)
        found = self.find(table, owner)
        try:
            matrix = self.used.encode_at(table, found, owner)
        except InputError:
            if not lenient:
                raise
            columns = list(map(with_new_strays, self.used.columns, map(table.cells, found)))
            matrix = Schema(columns).encode_at(table, found, owner)
            warn_of_strays(new for new, saved in zip(columns, self.used.columns, strict=True) if new != saved)
        return Readout(matrix, {at: read_texts(table.cells(found[at])) for at in self.by_kind[Kind.TEXT]})

    def find(self, table: Table, owner: str) -> Sequence[int]:
        """Where the used columns are. A table that is matched by name need not hold the others."""
        if not self.unused or self._matches_by_name(table):
            return self.used._find(table, owner)
        if table.shape[1] != self.schema.n_columns:
            raise InputError(
                f"X has {table.shape[1]} features, but {owner} is expecting {self.schema.n_columns} features as "
                "input. Without names, give every column of the training table, the unused ones too."
            )
        return self.positions

    def _matches_by_name(self, table: Table) -> bool:
        if self.schema.match == "position" or isinstance(table.source, np.ndarray):
            return False
        return (self.schema.match == "name" and table.has_names) or set(self.used._names) <= set(table.names)

    def to_state(self) -> dict[str, Any]:
        return {"schema": self.schema.to_state(), "unused": self.unused}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if not isinstance(state["schema"]["columns"], list):
            raise ValueError("the columns are not listed")
        features = cls(Schema.from_state(state["schema"]), {name: str(why) for name, why in state["unused"].items()})
        if not features.positions or features.by_kind[Kind.IDENTIFIER]:
            raise ValueError("no column is used, or an identifier is")
        return features


def choose_features(
    table: Table, columns: Sequence[Column], owner: str, stated: Collection[str] = (), n_table_rows: int = 0
) -> tuple[Features, Readout]:
    """The columns worth learning from, and what they hold. The target plays no part in this.

    `n_table_rows` counts the rows of a whole table before any were left out. Given that, a column that numbers them is
    not used, unless it is among those whose kind the user has `stated`.
    """
    schema = Schema(columns, "position" if type(table) is Table else "name" if table.has_names else "label")
    unused = {column.name: "identifies rows" for column in columns if column.kind is Kind.IDENTIFIER}
    refuse_no_columns(columns, unused, table.shape[0])
    readable = Features(schema, dict(unused))
    matrix, texts = readable.read(table, owner)

    numbering = []
    for at, (values, column) in enumerate(zip(matrix.T, readable.used.columns, strict=True)):
        if np.isnan(values[0]) and np.isnan(values).all():
            unused[column.name] = "has no values"
        elif (values == values[0]).all() and (at not in texts or texts[at].n_unique() == 1):
            unused[column.name] = "is the same in every row"
        elif schema.match == "name" and column.name not in stated and numbers_rows(column, values, n_table_rows):
            numbering.append(column.name)
    refuse_no_columns(columns, unused, table.shape[0])
    if len(unused) + len(numbering) < len(columns):  # where there is nothing else, the user means them
        unused |= dict.fromkeys(numbering, "numbers the rows")
    kept = [at for at, column in enumerate(readable.used.columns) if column.name not in unused]
    if len(kept) < matrix.shape[1]:
        matrix, texts = matrix[:, kept], {new: texts[old] for new, old in enumerate(kept) if old in texts}
    return Features(schema, unused), Readout(matrix, texts)


def numbers_rows(column: Column, values: np.ndarray, n_table_rows: int) -> bool:
    """In a file sorted by the target, such a column gives the answer away and is useless on new rows."""
    return bool(
        column.kind is Kind.NUMBER
        and len(values) >= _FEWEST_NUMBERED_ROWS
        and 0 <= values[0] < values[-1] <= n_table_rows
        and (np.diff(values) > 0).all()
        and (values == np.floor(values)).all()
    )


def refuse_no_columns(columns: Sequence[Column], unused: dict[str, str], n_rows: int) -> None:
    if len(unused) < len(columns):
        return
    if n_rows == 1:
        raise InputError("X has 1 sample, so no column varies. Give two or more rows.")
    listed = "; ".join(f"{name!r}: {why}" for name, why in list(unused.items())[:5])
    raise InputError(
        f"No column is left to learn from ({listed}{'; ...' if len(unused) > 5 else ''}). Add other columns or, if one "
        "was misread, state its kind (kinds, --kind)."
    )
