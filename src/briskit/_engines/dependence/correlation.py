"""Pearson's and Spearman's correlations, each on the rows that both of its columns have.

A `matrix` is an array of floats with NaN for a gap, or canonical CSR without gaps. It holds no infinity.
"""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.columns.moments import Moments, column_moments
from briskit._engines.columns.numbers import LONG, Numbers, are_finite, in_parallel, row_ranges
from briskit._engines.dependence.ranks import Ranked, sparse_ranks
from briskit._engines.dependence.sums import sums_with
from briskit._engines.distance.panels import sample_of
from briskit._engines.moments.centred import CentredSparse, dense_rows, moments_of
from briskit._engines.moments.cross import cross_products
from briskit._engines.moments.operands import down
from briskit._engines.moments.products import NotFiniteError, product

_CELLS_OF_CHUNK = 1 << 17
_MOST_CANCELLATION = 1e4  # of a sum of squares, in moving it from a column's mean to that of a pair's rows
_FEWEST_SHARED_ROWS = 3  # any two points lie on a line


class Correlations(NamedTuple):
    values: np.ndarray  # NaN where a column is constant on the shared rows
    counts: np.ndarray  # of the shared rows


def correlations(matrix: Any, by_rank: bool = False) -> Correlations:
    """Of each column with each."""
    n_rows, n_columns = matrix.shape
    ranked: list[Ranked] = []
    if by_rank and isinstance(matrix, np.ndarray):
        ranked, matrix = _ranked(matrix)
    elif by_rank:
        matrix = sparse_ranks(matrix)
    if not isinstance(matrix, np.ndarray) or are_finite(matrix):
        return Correlations(_of_scatter(cross_products(matrix).scatter), np.broadcast_to(n_rows, (n_columns,) * 2))
    values, counts = _with_gaps(matrix)
    if by_rank:  # a pair that leaves out some of a column's rows has ranks of its own
        has_fewer = counts < counts.diagonal()
        pairs = np.argwhere(np.triu(has_fewer | has_fewer.T))
        found = in_parallel(
            lambda pair: ranked[pair[0]].correlation(ranked[pair[1]]), pairs.tolist(), len(pairs) * _if_long(n_rows)
        )
        values[pairs[:, 0], pairs[:, 1]] = values[pairs[:, 1], pairs[:, 0]] = np.clip(found, -1, 1)
    return Correlations(values, counts)


def correlations_with(matrix: Any, target: np.ndarray, by_rank: bool = False, centre: bool = True) -> Correlations:
    """Of each column with a target that has no gaps. Without `centre`, the cosines of their angles."""
    if by_rank and isinstance(matrix, np.ndarray):
        return _by_rank_with(matrix, Ranked.of(target))
    if by_rank:
        matrix, target = sparse_ranks(matrix), Ranked.of(target).ranks()
    unit = _as_unit(target, centre)
    if isinstance(matrix, np.ndarray):
        return _dense_with(matrix, unit, centre)
    moments = moments_of(matrix, None)
    products = CentredSparse.of(matrix, None, moments if centre else None).transposed_times(unit[:, None])[:, 0]
    squares = len(unit) * (moments.variance if centre else moments.variance + np.square(moments.mean))
    return Correlations(_cosines(products, squares, float(unit.any())), np.full(len(products), len(unit)))


def repeated_columns(found: Correlations, threshold: float) -> np.ndarray:
    """For each column the position of the one that it repeats, or -1 if it is to be kept.

    Columns take turns, those with the fewest gaps first and then from the left. One repeats the kept column that it is
    most like, if their correlation reaches `threshold` in size and rests on at least half of its own rows.
    """
    n_known = found.counts.diagonal()
    originals, kept = np.full(len(n_known), -1), np.zeros(len(n_known), bool)
    for column in np.argsort(-n_known, kind="stable").tolist():
        counts = kept & (found.counts[column] >= max(n_known[column] / 2, _FEWEST_SHARED_ROWS))
        strengths = np.where(counts, np.fmax(abs(found.values[column]), -1), -1)
        if strengths.max() >= threshold - 1e-12:  # so that a threshold of 1 survives rounding
            originals[column] = strengths.argmax()
        else:
            kept[column] = True
    return originals


def _if_long(n_rows: int) -> int:
    """Threads would only pass the GIL around between short columns."""
    return n_rows if n_rows >= LONG else 0


def _ranked(matrix: np.ndarray) -> tuple[list[Ranked], np.ndarray]:
    ranks = np.empty(matrix.shape, order="F")

    def rank(position: int) -> Ranked:
        column = Ranked.of(matrix[:, position])
        ranks[:, position] = column.ranks()
        return column

    return in_parallel(rank, range(matrix.shape[1]), _if_long(len(matrix)) * matrix.shape[1]), ranks


def _by_rank_with(matrix: np.ndarray, target: Ranked) -> Correlations:
    def correlate(position: int) -> tuple[float, int]:
        column = Ranked.of(matrix[:, position])
        return column.correlation(target), len(matrix) - len(column.gaps)

    found = in_parallel(correlate, range(matrix.shape[1]), _if_long(len(matrix)) * matrix.shape[1])
    values, counts = zip(*found, strict=True)
    return Correlations(np.clip(values, -1, 1), np.array(counts))


def _dense_with(matrix: np.ndarray, target: np.ndarray, centre: bool) -> Correlations:
    """One pass takes sums about one of each column's own values. The few that lose digits that way are done again."""
    origins = np.nan_to_num(np.fmin.reduce(sample_of(matrix, 8))) * centre
    counts, own, own_squares, theirs, their_squares, products = sums_with(matrix, target, origins)
    if not np.isfinite(own_squares).all():
        raise NotFiniteError
    shares = centre / np.maximum(counts, 1)
    own_spread, their_spread = own_squares - own * (own * shares), their_squares - theirs * (theirs * shares)
    values = _cosines(products - own * (theirs * shares), own_spread, their_spread)
    is_unsure = (own_spread * _MOST_CANCELLATION < own_squares) | (their_spread * _MOST_CANCELLATION < their_squares)
    for position in np.flatnonzero(is_unsure).tolist():
        values[position] = _of_pair(matrix[:, position], target)
    return Correlations(values, counts.astype(np.int64))


def _cosines(products: np.ndarray, squares: np.ndarray, other_squares: Any) -> np.ndarray:
    with np.errstate(all="ignore"):
        lengths = np.sqrt(squares) * np.sqrt(other_squares)
        return np.where(lengths > 0, products / lengths, np.nan).clip(-1, 1)


def _moments_with_gaps(matrix: np.ndarray) -> Moments:
    moments = column_moments(Numbers.of(matrix, NotFiniteError))
    if not np.isfinite(moments.variance[moments.weight > 0]).all():
        raise NotFiniteError
    return moments


def _of_scatter(scatter: np.ndarray) -> np.ndarray:
    squares = scatter.diagonal()
    values = _cosines(scatter, squares[:, None], squares)
    np.fill_diagonal(values, np.where(squares > 0, 1, np.nan))
    return values


def _with_gaps(matrix: np.ndarray) -> Correlations:
    """With zeros in the gaps, a product with a column's flags of presence sums over the rows that it has."""
    n_rows, n_columns = matrix.shape
    moments = _moments_with_gaps(matrix)
    gapped = np.flatnonzero(moments.weight < n_rows)
    products = np.zeros((n_columns, n_columns))
    partial = np.zeros((3, n_columns, len(gapped) + 1))  # the last serves all columns without gaps
    for rows in row_ranges(n_rows, n_columns, max(_CELLS_OF_CHUNK, 256 * n_columns)):
        cells = dense_rows(matrix, rows)
        cells -= moments.mean
        is_known = cells == cells
        cells[~is_known] = 0
        flags = np.ones((len(cells), len(gapped) + 1), np.float32)
        flags[:, :-1] = is_known[:, gapped]
        products += product(down(cells))
        for total, side in zip(partial, (is_known.astype(np.float32), cells, np.square(cells)), strict=True):
            total += product(down(side), down(flags))
    places = np.full(n_columns, len(gapped))
    places[gapped] = range(len(gapped))
    counts, sums, squares = partial[:, :, places]  # [i, j] is of column i, on the rows that column j has
    with np.errstate(all="ignore"):
        spreads = squares - sums * (sums / counts)
        values = _cosines(products - sums * sums.T / counts, np.where(counts > 1, spreads, 0), spreads.T)
    is_unsure = (spreads * _MOST_CANCELLATION < squares) & (counts > 1)
    for one, other in np.argwhere(np.triu(is_unsure | is_unsure.T, 1)).tolist():
        values[one, other] = values[other, one] = _of_pair(matrix[:, one], matrix[:, other])
    np.fill_diagonal(values, np.where(moments.variance > 0, 1, np.nan))
    return Correlations(values, counts.astype(np.int64))


def _of_pair(one: np.ndarray, other: np.ndarray) -> float:
    shared = np.flatnonzero((one == one) & (other == other))
    one, other = (_as_unit(each[shared], centre=True) for each in (one, other))
    return float(np.einsum("i,i", one, other).clip(-1, 1)) if one.any() and other.any() else np.nan


def _as_unit(values: np.ndarray, centre: bool) -> np.ndarray:
    """Of length one, or all zeros."""
    values = values.astype(np.float64)
    if centre and len(values):
        values -= values[0]  # so that a constant leaves exactly zero
        values -= values.mean()
    if values.any():
        values /= max(values.max(), -values.min())
        values /= np.sqrt(np.einsum("i,i", values, values))
    return values
