"""From a raw table and its target to the examples that every candidate learns from."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from briskit._errors import InputError
from briskit._table import Column, Kind, row_weights, settle_columns
from briskit._table.cells import Cells, PolarsCells
from briskit._table.features import Features, Readout, choose_features
from briskit._table.settling import settle_number
from briskit._table.subsets import take_rows
from briskit._table.tables import PolarsTable, as_array, as_series, dense_table
from briskit.workflows._targets import Classes, Quantity, Target, is_filled, target_cells

FEWEST_ROWS = 5

_NAMES_A_ROW = re.compile(r"\b[Rr]ow \d")


class Examples(NamedTuple):
    """`X` is a readout, or a table for learners. `y` holds numbers, or with `n_classes` the positions of classes."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    n_classes: int

    def take(self, rows: np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        X = self.X.take(rows) if isinstance(self.X, Readout) else take_rows(self.X, rows)
        return self._replace(X=X, y=self.y[rows], weights=weights)


class Prepared(NamedTuple):
    """How the table was read, and what came of it. `groups` are codes; `rows_left_out` counts by reason."""

    features: Features
    target: Target
    examples: Examples
    groups: np.ndarray | None
    rows_left_out: dict[str, int]


@dataclass(frozen=True)
class Reader:
    """Reads a training table. Without `learn_classes`, the target is a quantity."""

    owner: str
    kinds: Mapping[str, Kind | str]
    date_format: str | None
    learn_classes: Callable[[Cells], Classes] | None

    def prepare(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Prepared:
        table, cells = dense_table(X, self.owner), target_cells(y, self.owner)
        n_rows, n_columns = table.shape
        if not n_columns:
            raise InputError(f"Found 0 feature(s) (shape={table.shape}) while a minimum of 1 is required to learn.")
        if len(cells) != n_rows:
            raise InputError(f"X has {n_rows} rows, but y has {len(cells)}. Give one target for each row.")
        X = table.source if isinstance(table.source, np.ndarray) else X
        weights = row_weights(sample_weight, n_rows)
        counts = np.ones(n_rows, dtype=bool) if weights is None else weights > 0

        keep = counts & is_filled(cells)
        _refuse_few_rows(int(keep.sum()), n_rows, cells.name)
        try:
            features, target, readout, y = self._read(take_rows(X, np.flatnonzero(keep)), cells.filter(keep), n_rows)
        except InputError as error:
            if not keep.all() and _NAMES_A_ROW.search(str(error)):
                self._read(X, cells, n_rows)  # raises again, and this time counts the rows that were left out
            raise
        known = np.flatnonzero(~np.isnan(y))  # a word among numbers, such as "unknown", shows as a gap only now
        rows, readout, y = np.flatnonzero(keep)[known], readout.take(known), y[known]
        _refuse_few_rows(len(rows), n_rows, cells.name)
        if (y == y[0]).all():
            raise InputError(f"The target {cells.name!r} is {y[0]:g} in every row. Choose one that varies.")

        n_classes = len(target.labels) if isinstance(target, Classes) else 0
        y = y.astype(np.int32) if n_classes else y
        examples = Examples(readout, y, None if weights is None else weights[rows], n_classes)
        left_out = {"no target": int(counts.sum()) - len(rows), "zero weight": n_rows - int(counts.sum())}
        groups = None if groups is None else _group_codes(groups, n_rows, rows)
        return Prepared(features, target, examples, groups, {why: n for why, n in left_out.items() if n})

    def _read(self, X: Any, cells: Cells, n_table_rows: int) -> tuple[Features, Target, Readout, np.ndarray]:
        table = dense_table(X, self.owner)
        kinds = {name: kind for name, kind in self.kinds.items() if name != cells.name or name in table.names}
        target: Target
        if self.learn_classes:
            target = self.learn_classes(cells.filter(is_filled(cells)))
            columns = settle_columns(table, kinds=kinds, date_format=self.date_format)
        elif isinstance(table, PolarsTable) and isinstance(cells, PolarsCells) and cells.name not in table.names:
            # As in the file that both came from, one column may show how another's 1.250 is meant.
            whole = X.with_columns(cells.source.alias(cells.name))
            settled = settle_columns(whole, kinds=self.kinds, date_format=self.date_format)
            columns, target = settled[:-1], _as_quantity(cells, settled[-1])
        else:
            columns = settle_columns(table, kinds=kinds, date_format=self.date_format)
            target = _as_quantity(cells, None)
        y = target.encode(cells)
        features, readout = choose_features(table, columns, self.owner, kinds, n_table_rows)
        return features, target, readout, y


def _as_quantity(cells: Cells, settled: Column | None) -> Quantity:
    column = settled if settled and settled.kind is Kind.NUMBER else settle_number(cells)
    return Quantity(replace(column, name=cells.name))


def _refuse_few_rows(n_usable: int, n_rows: int, target: str) -> None:
    if n_usable < FEWEST_ROWS:
        why = f" The other {n_rows - n_usable:,} have no value in {target!r}, or no weight." * (n_usable < n_rows)
        raise InputError(f"Found {n_usable} sample(s) to learn from; comparing models takes {FEWEST_ROWS} rows.{why}")


def _group_codes(groups: Any, n_rows: int, rows: np.ndarray) -> np.ndarray:
    """The group of each of `rows`."""
    cells = as_series(groups, "groups") or Cells("groups", np.ravel(as_array(groups, "groups")))
    if len(cells) != n_rows:
        raise InputError(f"X has {n_rows} rows, but groups has {len(cells)}. Give one group for each row.")
    if not (filled := is_filled(cells)[rows]).all():
        raise InputError(f"groups has no value in row {rows[filled.argmin()] + 1}. Give every row a group.")
    return cells.distinct.codes[rows]
