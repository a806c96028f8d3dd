"""The way from a user's input to what members are handed: the same thing, with the training columns in their order."""

from typing import Any, NamedTuple

import numpy as np

from briskit._members.template import Template
from briskit._table import Schema, take_columns
from briskit._table.schema import learn_names
from briskit._table.tables import Table, as_frame, as_series, as_table, is_sparse


class Reading(NamedTuple):
    """`schema` is None for input that is no table, such as documents. Only its names and width are used here."""

    owner: str
    schema: Schema | None
    as_array: bool = False  # whether members were fitted on an array in place of a frame

    def table(self, X: Any, *, is_strict: bool = False, likes_arrays: bool = False) -> Any:
        """`X` at prediction. Unless it `is_strict`, members judge a frame that lacks a column: they may not use it."""
        schema = self.schema
        if schema is None:
            return X
        if type(X) is np.ndarray and X.shape[1:] == (schema.n_columns,):
            return X
        if is_sparse(X):
            schema._refuse_other_width(X.shape[-1], self.owner)
            return _compressed(X)
        table = as_table(X)
        is_short = schema.match == "name" and table.has_names and not set(table.names).issuperset(schema._names)
        if is_short and not (is_strict or self.as_array):
            return X
        _, positions = schema.locate(table, self.owner)
        if (self.as_array or likes_arrays) and (numbers := table.as_numbers()) is not None:
            return take_columns(numbers, np.asarray(positions))
        X = take_columns(table.source if type(table) is Table else X, np.asarray(positions))
        return np.asarray(X) if self.as_array else X


def learn_reading(X: Any, owner: str, *, needs_table: bool = False, unwrapping_for: Template | None = None) -> Any:
    """The reading of a training input, and that input as members get it.

    Another library's estimator checks a frame slowly, in every call. So a frame of plain numbers becomes an array
    where all members are copies of one, `unwrapping_for`, that holds no steps which might pick columns by name.
    """
    if is_sparse(X):
        return Reading(owner, learn_names(X, owner)), _compressed(X)
    if (frame := as_frame(X)) is not None:
        schema = learn_names(frame, owner)
        unwraps = unwrapping_for is not None and not (unwrapping_for.is_ours or unwrapping_for.is_nested)
        numbers = frame.as_numbers() if unwraps else None
        return Reading(owner, schema, numbers is not None), X if numbers is None else numbers
    if needs_table or _is_like_a_table(X):
        table = as_table(X)
        return Reading(owner, learn_names(table, owner)), table.source
    return Reading(owner, None), X


def _is_like_a_table(X: Any) -> bool:
    if not isinstance(X, list | tuple):
        return hasattr(X, "__array__") and as_series(X, "X") is None and np.asarray(X).ndim == 2
    try:
        is_of_rows = bool(X) and isinstance(X[0], list | tuple | np.ndarray)
        return is_of_rows and (array := np.asarray(X)).ndim == 2 and array.dtype.kind in "biuf"
    except ValueError:  # its items differ in length
        return False


def _compressed(X: Any) -> Any:
    return X if X.format in ("csr", "csc") else X.tocsr()
