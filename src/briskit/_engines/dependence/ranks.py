"""Columns as ranks, in which equal values share the mean of their places."""

from typing import Any, NamedTuple, Self

import numpy as np

from briskit._runtime.jit import kernel, routine
from briskit._runtime.structs import Floats, Int32s, Int64s, entry, size


class Ranked(NamedTuple):
    """A column whose row `i` holds the value in place `codes[i]` among its distinct values. Gaps come last."""

    codes: np.ndarray
    counts: np.ndarray  # of each code, that of the gaps included
    gaps: np.ndarray  # their rows

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        keys = values.astype(np.float64)
        gaps = np.flatnonzero(np.isnan(keys))
        keys[gaps] = np.inf  # NumPy's vector sort takes no NaN
        codes, counts = np.empty(len(keys), np.int32), np.zeros(len(keys) + 1, np.int32)
        order = keys.argsort()
        n_codes = entry(_number_in_order)(keys.take(order), order, codes, counts)
        return cls(codes, counts[: n_codes + (not len(gaps))].copy(), gaps)

    def ranks(self) -> np.ndarray:
        """Twice each row's rank, less a constant. NaN for a gap."""
        by_code = 2.0 * self.counts.cumsum() - self.counts
        by_code[-1] = np.nan
        return by_code.take(self.codes)

    def correlation(self, other: "Ranked") -> float:
        """Spearman's, on the rows that both have, ranked anew."""
        return float(
            entry(_correlate)(self.codes, self.counts.copy(), other.gaps, other.codes, other.counts.copy(), self.gaps)
        )


def sparse_ranks(matrix: Any) -> Any:
    """As CSR, each cell's rank less that of its column's zeros, which therefore stay zeros."""
    ranks = matrix.tocsc(copy=True).astype(np.float64, copy=False)
    ranks.eliminate_zeros()
    n_stored = np.diff(ranks.indptr)
    columns = np.arange(len(n_stored)).repeat(n_stored)
    order = np.lexsort((ranks.data, columns))
    values = ranks.data[order]
    firsts = np.flatnonzero((np.diff(values, prepend=np.nan) != 0) | (np.diff(columns, prepend=-1) != 0))
    lengths = np.diff(firsts, append=len(values))
    places = (firsts + lengths / 2).repeat(lengths) - ranks.indptr[columns]
    n_negative = np.bincount(columns, values < 0, len(n_stored))
    ranks.data[order] = places - n_negative[columns] + np.sign(values) * (ranks.shape[0] - n_stored[columns]) / 2
    return ranks.tocsr()


@kernel
def _number_in_order(rising: Floats, order: Int64s, codes: Int32s, counts: Int32s) -> int:
    code = 0
    for place in range(size(order)):
        code += rising[place] != rising[max(place - 1, 0)]
        codes[order[place]] = code
        counts[code] += 1
    return code + 1


@routine
def _rank_anew(codes: Int32s, counts: Int32s, left_out: Int64s) -> float:
    """Turn `counts` into doubled ranks about their mean, and 0 for gaps. Returns the rows' sum of their squares."""
    for at in range(size(left_out)):
        counts[codes[left_out[at]]] -= 1
    last = size(counts) - 1
    n_rows, n_before, squares = size(codes) - size(left_out) - counts[last], 0, 0.0
    for code in range(last):
        count = counts[code]
        rank = 2 * n_before + count - n_rows
        counts[code] = rank
        squares += count * float(rank * rank)
        n_before += count
    counts[last] = 0
    return squares


@kernel
def _correlate(
    codes: Int32s, ranks: Int32s, left_out: Int64s, other_codes: Int32s, other_ranks: Int32s, other_left_out: Int64s
) -> float:
    squares = _rank_anew(codes, ranks, left_out) * _rank_anew(other_codes, other_ranks, other_left_out)
    products = 0.0
    for row in range(size(codes)):
        products += ranks[codes[row]] * other_ranks[other_codes[row]]
    return products / squares**0.5
