"""What a column's sorted values tell: quantiles and the mode. NumPy's vector sort beats selecting several ranks."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from briskit._engines.columns.numbers import LONG, Numbers, float_type

Result = TypeVar("Result")


def each_sorted(numbers: Numbers, summarise: Callable[[int, np.ndarray], Result]) -> list[Result]:
    """`summarise(position, values)` of each column's values in rising order, without its gaps."""

    def work(position: int) -> Result:
        values = numbers.column(position).astype(float_type(numbers.dtype))
        values.sort()
        values = values[: values.searchsorted(values.dtype.type(np.nan))]
        if len(values) and (values[0] == -np.inf or values[-1] == np.inf):
            numbers.refuse_infinity()
        return summarise(position, values)

    return numbers.each_column(work)


def column_quantiles(numbers: Numbers, shares: Any) -> np.ndarray:
    """(share, column), interpolated as by NumPy's default. NaN for a column of gaps."""
    shares = np.asarray(shares, np.float64)
    if numbers.shape[0] >= LONG:
        return np.transpose(each_sorted(numbers, lambda _, values: _quantiles(values.take, len(values), shares)))
    numbers.refuse_infinity()
    ordered = np.sort(numbers.matrix(np.float64), axis=0)  # short columns all at once
    columns = np.arange(numbers.shape[1])
    return _quantiles(lambda ranks: ordered[ranks, columns], (ordered == ordered).sum(axis=0), shares[:, None])


def sparse_quantiles(matrix: Any, shares: Any) -> np.ndarray:
    """`column_quantiles` of a CSC matrix, whose left-out zeros rank between the negative and the other entries."""
    n_rows = matrix.shape[0]
    starts, n_stored = matrix.indptr[:-1], np.diff(matrix.indptr)
    ordered = np.append(matrix.data, 0)
    n_negative, n_gaps = (
        np.diff(np.flatnonzero(which).searchsorted(matrix.indptr)) for which in (matrix.data < 0, np.isnan(matrix.data))
    )
    n_zeros = n_rows - n_stored
    shares, last = np.asarray(shares, np.float64)[:, None], n_rows - n_gaps - 1
    are_zeros = (shares.min() * last >= n_negative) & (shares.max() * last + 1 < n_negative + n_zeros)
    for column in np.flatnonzero(~are_zeros & (n_stored > 1)).tolist():  # most sparse columns need no order
        ordered[starts[column] : matrix.indptr[column + 1]].sort()

    def value_at(ranks: np.ndarray) -> np.ndarray:
        stored = np.where(ranks < n_negative, ranks, ranks - n_zeros)
        return np.where((ranks < n_negative) | (stored >= n_negative), ordered.take(starts + stored, mode="clip"), 0)

    return _quantiles(value_at, n_rows - n_gaps, shares)


def group_medians(values: np.ndarray, groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of values without gaps, where group `g` has `counts[g]` of them."""
    order = values.argsort()
    small = groups.astype(np.min_scalar_type(len(counts)))  # up to 16 bits, the stable sort is a radix sort
    ordered = np.append(values[order[small[order].argsort(kind="stable")]], np.nan)
    return _quantiles(lambda ranks: ordered[counts.cumsum() - counts + ranks], counts, 0.5)


def _quantiles(value_at: Callable[[np.ndarray], np.ndarray], counts: Any, shares: Any) -> np.ndarray:
    last = np.maximum(counts - 1, 0)
    places = last * shares
    if not np.any(counts):
        return np.full(places.shape, np.nan)
    below = places.astype(np.intp)
    between = interpolate(value_at(below), value_at(np.minimum(below + 1, last)), places - below)
    return np.where(counts > 0, between, np.nan)


def interpolate(low: np.ndarray, high: np.ndarray, share: Any) -> np.ndarray:
    """From the nearer end, so that both ends are met exactly."""
    distance = high.astype(np.float64) - low
    return np.where(share < 0.5, low + distance * share, high - distance * (1 - share))


def mode(ordered: np.ndarray, n_zeros: int = 0) -> Any:
    """The least of the most frequent among sorted values and `n_zeros` more zeros; NaN if there are none."""
    if not len(ordered):
        return 0 if n_zeros else np.nan
    ends = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(ordered) - 1)
    counts = np.diff(ends, prepend=-1)
    best = counts.argmax()
    if n_zeros:
        n_zeros += int(np.count_nonzero(ordered == 0))
        if (n_zeros, 0) > (counts[best], -ordered[ends[best]]):
            return 0
    return ordered[ends[best]]
