"""The value that fills each column's gaps, for each form of table. NaN marks a column without values."""

from collections import Counter
from collections.abc import Callable
from itertools import compress, pairwise
from typing import Any

import numpy as np

from briskit._engines.columns.entries import by_columns
from briskit._engines.columns.moments import column_moments, sparse_moments
from briskit._engines.columns.numbers import Numbers
from briskit._engines.columns.order import column_quantiles, each_sorted, mode, sparse_quantiles
from briskit._table.values import CellTypeError
from briskit.impute._gaps import Objects

Strategy = str | Callable[[np.ndarray], Any]


def of_numbers(numbers: Numbers, strategy: Strategy) -> tuple[np.ndarray, np.ndarray]:
    """The statistics, and how many values each column has. Gaps are NaN."""
    counts, statistics, _ = column_moments(numbers)
    if callable(strategy):
        columns = (numbers.column(at).astype(np.result_type(numbers.dtype, np.float32)) for at in range(len(counts)))
        statistics = np.array([strategy(values[values == values]) for values in columns], np.float64)
    elif strategy == "median":
        (statistics,) = column_quantiles(numbers, [0.5])
    elif strategy == "most_frequent":
        statistics = np.array(each_sorted(numbers, lambda _, ordered: mode(ordered)), np.float64)
    return statistics, counts


def of_sparse(matrix: Any, strategy: Strategy) -> np.ndarray:
    """Of a CSR or CSC matrix in which gaps are NaN. A callable is given only the values other than zero."""
    if strategy in ("mean", "constant"):
        return sparse_moments(matrix.tocsr()).mean
    matrix = by_columns(matrix)
    if strategy == "median":
        return sparse_quantiles(matrix, [0.5])[0]  # type: ignore[no-any-return]

    def statistic(bounds: tuple[int, int]) -> Any:
        stored = matrix.data[slice(*bounds)]
        values = stored[stored == stored]
        return (
            strategy(values[values != 0])
            if callable(strategy)
            else mode(np.sort(values), matrix.shape[0] - len(stored))
        )

    return np.array(list(map(statistic, pairwise(matrix.indptr.tolist()))), np.float64)


def most_frequent(column: Objects, name: str) -> Any:
    """The least of the most frequent values."""
    present = ~column.is_missing
    values = column.values
    if not present.any():
        return np.nan
    if values.dtype != object and column.codes is None:
        return mode(np.sort(values[present])).item()
    counts: Counter[Any] = Counter()
    try:
        if column.codes is None:
            counts.update(compress(values, present.tolist()))
        else:
            for value, count in zip(values[present].tolist(), np.bincount(column.codes)[present].tolist(), strict=True):
                counts[value] += count
    except TypeError as error:
        raise CellTypeError(name, f"an {error}") from None
    most = max(counts.values())
    tied = [value for value, count in counts.items() if count == most]
    try:
        return min(tied)
    except TypeError:
        return min(tied, key=lambda value: (str(type(value)), str(value)))
