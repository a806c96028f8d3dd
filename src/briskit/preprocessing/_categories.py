"""Categories: learning a column's list of them, and finding values in that list."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from briskit._errors import InputError
from briskit._table.distinct import FEW_ROWS, OBJECT, Observed, objects, observe_columns, python_values
from briskit._table.tables import Table
from briskit._table.values import CellTypeError, is_gap

UNKNOWN = -1


class Found(NamedTuple):
    """Row `i` holds `values[codes[i]]`, which is the category at `indices[codes[i]]`, or UNKNOWN."""

    values: Sequence[Any]
    indices: np.ndarray
    codes: np.ndarray
    has_unknown: bool

    def by_row(self) -> np.ndarray:
        return self.indices.take(self.codes)

    def counts(self, n_categories: int) -> np.ndarray:
        by_value = np.bincount(self.codes, minlength=len(self.indices))
        return np.bincount(self.indices + 1, by_value, n_categories + 1)[1:]


class Categories:
    """One column's. Values match by equality, and a gap of one kind stands in for a kind that was never seen."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __reduce__(self) -> tuple[Any, ...]:
        return Categories, (self.values,)

    @cached_property
    def _index(self) -> dict[Any, int]:
        return dict(zip(python_values(self.values), range(len(self.values)), strict=True))

    @cached_property
    def _gap(self) -> int:
        """NaN, if it is a category, is the last."""
        return len(self.values) - 1 if is_gap(self.values[-1]) else self._index.get(None, UNKNOWN)

    def find(self, values: Sequence[Any], codes: np.ndarray) -> Found:
        indices = list(map(self._index.get, values, repeat(UNKNOWN)))
        if self._gap != UNKNOWN and UNKNOWN in indices:
            pairs = zip(indices, values, strict=True)
            indices = [self._gap if index == UNKNOWN and is_gap(value) else index for index, value in pairs]
        return Found(values, np.array(indices, np.int64), codes, UNKNOWN in indices)

    def find_observed(self, observed: Observed) -> Found:
        return self.find(python_values(observed.values), observed.codes)


def find_in_table(table: Table, positions: Sequence[int], categories: Sequence[Categories]) -> list[Found]:
    """Each of the columns at `positions` in its categories."""
    if table.shape[0] <= FEW_ROWS and not any(each.values.dtype.kind in "mM" for each in categories):
        columns, codes = list(zip(*table.rows(), strict=True)), np.arange(table.shape[0])
        try:
            return [each.find(columns[at], codes) for each, at in zip(categories, positions, strict=True)]
        except TypeError:
            pass  # a cell is unhashable, and the way by columns says where
    return list(map(Categories.find_observed, categories, observe_checked(table, positions)))


def observe_checked(table: Table, positions: Sequence[int]) -> list[Observed]:
    """`observe_columns`, with every value fit to be a category."""
    columns = observe_columns(table, positions)
    for position, (values, _) in zip(positions, columns, strict=True):
        if values.dtype == OBJECT:
            try:
                hash(tuple(values.tolist()))
            except TypeError as error:
                raise CellTypeError(table.names[position], f"an {error}") from None
    return columns


def sorted_categories(values: np.ndarray, name: str) -> np.ndarray:
    """The distinct values in rising order, then None if it is among them, then NaN for all other gaps."""
    if values.dtype != OBJECT:
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise InputError(f"Column {name!r} holds infinity. Replace it with a finite number, or with NaN.")
        return np.unique(values)
    distinct = dict.fromkeys(values.tolist())
    gaps = [value for value in distinct if type(value) is not str and is_gap(value)]
    for gap in gaps:
        del distinct[gap]
    try:
        ordered = sorted(distinct)
    except TypeError:
        types = " and ".join(sorted({type(value).__name__ for value in distinct}))
        raise CellTypeError(name, f"a mix of {types} where one type is needed") from None
    return objects(
        ordered + [None] * any(gap is None for gap in gaps) + [math.nan] * any(gap is not None for gap in gaps)
    )


def stated_categories(stated: Any, dtype: np.dtype, name: str) -> np.ndarray:
    """The user's list for a column of `dtype`, in that type if it holds them all."""
    if isinstance(stated, str) or not np.iterable(stated) or not list(stated):
        raise InputError(f"categories must hold a list of values for each column. For {name!r} it holds {stated!r}.")
    values = objects(list(stated))
    if dtype.kind in "mM":
        values = values.astype(dtype)
    elif dtype.kind in "biuf" and all(isinstance(value, int | float | np.number | np.bool_) for value in values):
        natural = np.array(values.tolist())
        values = natural.astype(dtype) if dtype.kind == "f" or _holds(dtype, natural) else natural
    if any(value is not None and is_gap(value) for value in values[:-1]):
        raise InputError(f"Nan should be the last element in the categories of column {name!r}.")
    if len(set(python_values(values))) < len(values):
        raise InputError(f"The categories given for column {name!r} contain duplicate elements.")
    return values


def _holds(dtype: np.dtype, values: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        return bool((values.astype(dtype) == values).all())


def are_categories(value: Any, n_columns: int) -> bool:
    """Of a state from a file."""
    if not isinstance(value, list) or len(value) != n_columns:
        return False
    return all(
        isinstance(each, np.ndarray) and each.ndim == 1 and 0 < len(each) == len(set(python_values(each)))
        for each in value
    )
