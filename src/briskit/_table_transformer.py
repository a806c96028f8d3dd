"""The base of transformers whose input is a table."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from briskit._engines.columns.numbers import Numbers
from briskit._errors import InputError, nearest_names
from briskit._table import Schema
from briskit._table.quantities import read_numbers
from briskit._table_estimator import TableEstimator
from briskit._transformer import Transformer


class TableTransformer(Transformer, TableEstimator):
    _keeps_float32: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64"] + ["float32"] * self._keeps_float32
        return tags

    def _numbers(self, X: Any, only: Sequence[int] | None = None) -> Numbers:
        return read_numbers(X, self._fitted_schema(), self._name, only)

    def _refuse_gaps(self, numbers: Numbers) -> None:
        if place := numbers.locate(np.isnan):
            raise InputError(
                f"Input X contains NaN in row {place[0] + 1} of column {place[1] + 1} (both count from 1), "
                f"and {self._name} takes no gaps. Put a SimpleImputer before it."
            )


def position_of(column: Any, schema: Schema, parameter: str) -> int:
    """Of a column that a parameter gives by name or by position."""
    if isinstance(column, int | np.integer) and -schema.n_columns <= column < schema.n_columns:
        return int(column) % schema.n_columns
    names = [each.name for each in schema.columns]
    if isinstance(column, str) and column in names:
        return names.index(column)
    near = nearest_names(column, names) if isinstance(column, str) else []
    advice = f"Did you mean {near[0]!r}?" if near else f"Give a name, or a position below {schema.n_columns}."
    raise InputError(f"{parameter} lists the column {column!r}, which the table does not have. {advice}")
