"""A user's table and labels, as a plot needs them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from matplotlib.dates import date2num

from briskit._errors import InputError
from briskit._table.cells import Cells
from briskit._table.column import Column
from briskit._table.parsing import encode_cells
from briskit._table.schema import refuse_empty
from briskit._table.settling import settle_number
from briskit._table.tables import Table, as_frame, dense_table
from briskit._table.targets import target_outputs
from briskit._table.values import is_gap, spell
from briskit.metrics._outcomes import called


class Groups(NamedTuple):
    """Row `i` is of `classes[codes[i]]`. They are sorted, with None last for a gap."""

    classes: list[Any]
    codes: np.ndarray

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.classes))


def name_of(value: Any) -> str:
    return "(missing)" if is_gap(value) else spell(value)


def read_groups(cells: Cells, name: str) -> Groups:
    values, codes = cells.distinct
    present = np.flatnonzero(cells.distinct.counts()).tolist()
    known = [at for at in present if not is_gap(values[at])]
    known.sort(key=lambda at: (type(values[at]).__name__, values[at]))
    if len(known) > 20 and (odd := [value for value in values if isinstance(value, float) and value % 1 > 0]):
        raise InputError(f"{name} must hold classes, but has many numbers such as {odd[0]}. Cut them into bands.")
    places = np.full(len(values), len(known))
    places[known] = np.arange(len(known))
    return Groups([values[at] for at in known] + [None] * (len(known) < len(present)), places[codes])


def one_column(values: Any, name: str, n_rows: int, owner: str) -> Cells:
    with called(name):
        columns = target_outputs(values, owner)
    if len(columns) != 1 or len(columns[0]) != n_rows:
        shape = (len(columns[0]), len(columns))
        raise InputError(f"{name} must be one column with a value for each of {n_rows:,} rows. Its shape is {shape}.")
    return columns[0]


def is_date(cells: Cells) -> bool:
    return cells.typed is not None and cells.typed.dtype.kind == "M"


def coordinates(cells: Cells, reading: Column | None = None) -> np.ndarray:
    """Numbers, or dates in Matplotlib's days. What cannot be placed is NaN."""
    values = date2num(cells.typed) if is_date(cells) else encode_cells(cells, reading or settle_number(cells))
    return np.where(np.isfinite(values), values, np.nan).astype(np.float64, copy=False)


def names_for(n_columns: int, feature_names: Any, own: Any = None) -> list[str]:
    """`feature_names`, which may be a frame; else `own`; else x0, x1 and so on."""
    if feature_names is None:
        feature_names = [f"x{position}" for position in range(n_columns)] if own is None else own
    frame = as_frame(feature_names)
    names = list(map(str, feature_names if frame is None else frame.names))
    if len(names) != n_columns:
        raise InputError(f"feature_names has {len(names):,} names for {n_columns:,} columns.")
    return names


def read_table(X: Any, feature_names: Any, owner: str) -> Table:
    table = dense_table(X, owner)
    refuse_empty(table.shape, owner)
    table.names = names_for(table.shape[1], feature_names, table.names)
    return table


def position_of(table: Table, key: Any) -> int:
    if not isinstance(key, Integral):
        return table.find([str(key)])[0]
    if not 0 <= int(key) < table.shape[1]:
        raise InputError(f"There is no column {key}: X has {table.shape[1]}, counted from 0.")
    return int(key)


def plane_and_target(table: Table, features: Sequence[Any] | None, y: Any, owner: str) -> tuple[list[int], Any]:
    """The positions of the two columns to draw, and the cells of `y`, which may name a column or be None."""
    named = position_of(table, y) if isinstance(y, str) else None
    if features is None:
        features = [position for position in range(table.shape[1]) if position != named]
    if isinstance(features, str) or np.size(features) != 2:
        raise InputError(f"{owner} draws two columns. Name them, as in features=('height', 'weight') or (0, 1).")
    positions = [position_of(table, key) for key in features]
    if named is not None:
        return positions, table.cells(named)
    return positions, None if y is None else one_column(y, "y", table.shape[0], owner)


@contextmanager
def rows_numbered(rows: np.ndarray) -> Iterator[None]:
    """Work on these rows of a table: an error must name a row by its place in the whole."""
    try:
        yield
    except InputError as error:
        message = re.sub(
            r"^Row ([\d,]+)", lambda found: f"Row {rows[int(found[1].replace(',', '')) - 1] + 1}", str(error)
        )
        error.args = (message,)
        raise


def some_rows(n_rows: int, most: int | None) -> np.ndarray:
    """In rising order, and the same every time."""
    if most is None or n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))
