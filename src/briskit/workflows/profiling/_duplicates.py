"""Counting the rows that repeat an earlier row."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from briskit._table.readings import Reading


def count_duplicates(readings: Sequence[Reading], n_distinct: Sequence[int]) -> int:
    """Exact. The most varied columns go first, and rule out most rows before the others are read."""
    if not readings or max(n_distinct) == (n_rows := len(readings[0].values)):
        return 0
    order = np.argsort(n_distinct, kind="stable")[::-1]
    rows = pl.DataFrame({str(at): readings[at].identity for at in order})
    variety = np.cumsum(np.log(np.maximum(n_distinct, 1))[order])
    n_leading = int(variety.searchsorted(2 * math.log(n_rows))) + 1
    hashes = rows[:, :n_leading].hash_rows()
    ordered = np.sort(hashes.to_numpy())
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return 0
    suspects = rows.filter(hashes.is_in(pl.Series(repeated).implode()))
    return suspects.height - suspects.n_unique()
