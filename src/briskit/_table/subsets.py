"""Some rows or columns of any table, in the library and types that it came in, to hand to any estimator."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from briskit._table.tables import count_rows, is_a, is_sparse


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """Of an array, a sparse matrix, a frame, a series or a list. `rows` are positions, in any order and with repeats.

    All the rows in order are the table itself. A sparse matrix other than CSC gives CSR, so convert it once beforehand.
    """
    if len(rows) == count_rows(table) and np.array_equal(rows, np.arange(len(rows))):
        return table
    if isinstance(table, np.ndarray):
        return table.take(rows, axis=0) if table.flags.c_contiguous else table[rows]  # `take` would copy it all first
    if is_sparse(table):
        return (table if table.format == "csc" else table.tocsr())[rows]
    if hasattr(table, "iloc") or is_a(table, "pandas", "Index"):
        return table.take(rows)
    if is_a(table, "polars", "DataFrame") or is_a(table, "polars", "Series"):
        return table[rows]
    if nw.dependencies.is_into_dataframe(table) or nw.dependencies.is_into_series(table):
        return nw.from_native(table, allow_series=True)[rows].to_native()
    if hasattr(table, "__array__"):
        return np.asarray(table)[rows]
    return [table[row] for row in rows.tolist()]


def take_columns(table: Any, positions: np.ndarray) -> Any:
    """Of an array, a sparse matrix or a frame. A column that a frame repeats is named like "age (2)"."""
    if len(positions) == table.shape[1] and np.array_equal(positions, np.arange(len(positions))):
        return table
    if isinstance(table, np.ndarray):
        return table.take(positions, axis=1) if table.flags.c_contiguous else table[:, positions]
    if is_sparse(table):
        return (table if table.format == "csc" else table.tocsr())[:, positions]
    if hasattr(table, "iloc"):
        taken = table.take(positions, axis=1)
        return taken if taken.columns.is_unique else taken.set_axis(told_apart(taken.columns), axis=1)
    frame = nw.from_native(table, eager_only=True)
    names = list(map(frame.columns.__getitem__, positions.tolist()))
    columns = zip(told_apart(names), names, strict=True)
    return nw.from_dict({new: frame.get_column(name) for new, name in columns}).to_native()


def told_apart(labels: Any) -> list[str]:
    """The labels as text, each repeat with a number after it."""
    names: dict[str, None] = {}
    taken = set(map(str, labels))
    for label in map(str, labels):
        name, copy = label, 1
        while name in names or (copy > 1 and name in taken):
            copy += 1
            name = f"{label} ({copy})"
        names[name] = None
    return list(names)


def take_metadata(keywords: Mapping[str, Any], n_rows: int, rows: np.ndarray) -> dict[str, Any]:
    """Keywords for a method such as `fit`: those with an item for each of `n_rows` rows are cut down to `rows`."""

    def is_by_row(value: Any) -> bool:
        is_listed = getattr(value, "shape", None) or isinstance(value, list | tuple | range)
        return bool(is_listed or nw.dependencies.is_into_series(value)) and count_rows(value) == n_rows

    return {name: take_rows(value, rows) if is_by_row(value) else value for name, value in keywords.items()}
