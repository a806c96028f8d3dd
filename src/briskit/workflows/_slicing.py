"""Taking some of a table's rows or columns, whichever library it is from."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """`rows` are positions in rising order."""
    if len(rows) == table.shape[0]:
        return table
    return table[rows] if isinstance(table, np.ndarray) else nw.from_native(table)[rows].to_native()


def take_columns(table: Any, positions: list[int]) -> Any:
    """`positions` are in rising order."""
    if len(positions) == table.shape[1]:
        return table
    return table[:, positions] if isinstance(table, np.ndarray) else nw.from_native(table)[:, positions].to_native()
