"""Every column of a table as an array, for work that describes a table and so refuses none of its cells."""

from typing import NamedTuple

import numpy as np

from briskit._engines.columns.numbers import in_parallel
from briskit._table.cells import Cells
from briskit._table.column import Column, Kind
from briskit._table.parsing import encode_cells, read_texts
from briskit._table.tables import Table

_MOST_EXACT = 2**53


class Reading(NamedTuple):
    """`values` has `Column.encode` of each cell as float64; of an identifier, its number or else its length.

    Where different cells may have the same value, as texts of one length do, `keys` tells them apart.
    """

    column: Column
    values: np.ndarray
    keys: np.ndarray | None = None

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def kind(self) -> Kind:
        return self.column.kind

    @property
    def identity(self) -> np.ndarray:
        return self.values if self.keys is None else self.keys

    def take(self, rows: np.ndarray | slice) -> "Reading":
        return Reading(self.column, self.values[rows], None if self.keys is None else self.keys[rows])


def read_columns(table: Table, columns: tuple[Column, ...]) -> list[Reading]:
    pairs = [(table.cells(position), column) for position, column in enumerate(columns)]
    return in_parallel(lambda pair: _read(*pair), pairs, table.shape[0] * len(pairs))


def _read(cells: Cells, column: Column) -> Reading:
    if column.kind is Kind.IDENTIFIER:
        numbers = cells.typed if (text := cells.bare_numbers(".")) is None else text.cast(float).to_numpy()
    elif column.kind is Kind.TEXT:
        numbers = None
    else:
        numbers = encode_cells(cells, column)
    if numbers is not None and numbers.dtype.kind in "biuf":
        is_rounded = numbers.dtype.kind in "iu" and not -_MOST_EXACT < numbers.min() <= numbers.max() < _MOST_EXACT
        return Reading(column, numbers.astype(np.float64, copy=False), numbers if is_rounded else None)
    texts = read_texts(cells)
    return Reading(column, texts.str.len_chars().replace(0, None).cast(float).to_numpy(), texts.hash().to_numpy())


def sample_rows(n_rows: int, most: int, seed: int = 0) -> np.ndarray:
    """In rising order: all rows, or `most` at random."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, most, replace=False, shuffle=False))
