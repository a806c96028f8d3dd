"""A table as the engine takes it."""

from functools import cached_property
from typing import Any

import numpy as np

from briskit._engines.columns.moments import Moments, column_moments, sparse_moments
from briskit._engines.columns.numbers import Numbers, in_parallel, row_ranges
from briskit._engines.distance.panels import copy_of
from briskit._errors import InputError
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import PANEL, WIDTH
from briskit._runtime.structs import Int32s, Int64s, entry, on_cache_line, prefetch, size, start_of, tail

_BYTES_OF_CACHE = 1 << 23


class NotFinite(InputError):
    """Some distance is not. Whoever knows the columns' names should first look for an infinity, or for a gap."""

    def __init__(self, *_: object) -> None:
        super().__init__("The squared distances between these rows are beyond float64. Scale the columns first.")


class Rows:
    """An array of floats or canonical CSR, with positive float64 weights or None.

    A gap, which only an array may have, adds nothing to a distance and has no say in a mean.
    """

    def __init__(self, matrix: Any, weights: np.ndarray | None = None, has_gaps: bool = False) -> None:
        self.is_dense = isinstance(matrix, np.ndarray)
        self.matrix: Any = copy_of(matrix, matrix.dtype) if self.is_dense and not matrix.flags.c_contiguous else matrix
        self.weights, self.has_gaps, self.shape = weights, has_gaps, matrix.shape
        self.outgrows_cache = self.is_dense and matrix.nbytes > _BYTES_OF_CACHE

    @classmethod
    def surveyed(cls, matrix: Any, weights: np.ndarray | None = None) -> "Rows":
        """Rows of which it is not known whether they have gaps."""
        rows = cls(matrix)
        counts, _, variances = rows.moments
        if not np.isfinite(variances[counts > 0]).all():
            raise NotFinite
        rows.has_gaps = bool(counts.min() < len(rows))
        return rows if weights is None else cls(rows.matrix, weights, rows.has_gaps)

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def moments(self) -> Moments:
        if self.is_dense:
            return column_moments(Numbers([self.matrix], NotFinite), self.weights)
        return sparse_moments(self.matrix, self.weights)

    @cached_property
    def total_variance(self) -> float:
        return float(self.moments.variance[self.moments.weight > 0].sum())

    @property
    def variance(self) -> float:
        """The mean of the columns'."""
        return self.total_variance / self.shape[1]

    @cached_property
    def _fillers(self) -> np.ndarray:
        return np.nan_to_num(self.moments.mean)

    @cached_property
    def _weights_so_far(self) -> Any:
        return None if self.weights is None else self.weights.cumsum()

    def at_shares(self, shares: np.ndarray) -> np.ndarray:
        """The positions at these shares of the total weight: a draw by weight, if the shares are uniform."""
        if self.weights is None:
            return (shares * len(self)).astype(np.int64)
        return self._weights_so_far[:-1].searchsorted(shares * self._weights_so_far[-1], "right")

    def take(self, positions: np.ndarray, weighted: bool = True) -> "Rows":
        weights = self.weights.take(positions) if weighted and self.weights is not None else None
        if not self.is_dense:
            return Rows(self.matrix[positions], weights)
        taken = on_cache_line(len(positions) * self.shape[1], self.matrix.dtype).reshape(-1, self.shape[1])
        words, positions = self.matrix.view(np.int32), np.ascontiguousarray(positions, np.int64)

        def work(part: slice) -> None:
            entry(_copy_rows)(words, words.shape[1], positions[part], taken[part].view(np.int32))

        in_parallel(work, row_ranges(len(positions), self.shape[1]), taken.size // 4)
        some = Rows(taken, weights, self.has_gaps)
        if self.has_gaps:
            some._fillers = self._fillers  # they may have no cell at all in some column
        return some

    def as_centres(self, positions: Any, fillers: np.ndarray | None = None) -> np.ndarray:
        """These rows as a float64 array, with `fillers` or else their columns' means in any gaps."""
        if not self.is_dense:
            centres, starts = np.zeros((len(positions), self.shape[1])), self.matrix.indptr
            for centre, row in zip(centres, positions, strict=True):
                entries = slice(starts[row], starts[row + 1])
                centre[self.matrix.indices[entries]] = self.matrix.data[entries]
            return centres
        centres = self.matrix.take(positions, 0).astype(np.float64, copy=False)
        if self.has_gaps:
            np.copyto(centres, self._fillers if fillers is None else fillers, where=np.isnan(centres))
        return centres


@kernel
def _copy_rows(words: Int32s, length: int, positions: Int64s, out: Int32s) -> None:
    """Unlike NumPy's `take`, this asks memory for later rows in good time."""
    whole, rows_ahead = length & -WIDTH, PANEL if length < 4 * PANEL else 2
    for at in range(size(positions)):
        row, copy = tail(words, positions[at] * length), tail(out, at * length)
        ahead = start_of(words) + 4 * length * positions[min(at + rows_ahead, size(positions) - 1)]
        for word in range(0, whole, WIDTH):
            prefetch(ahead + 4 * word)
            store(copy, word, load(row, word))
        prefetch(ahead + 4 * length - 1)
        for word in range(whole, length):
            copy[word] = row[word]
