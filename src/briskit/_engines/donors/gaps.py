"""For each gap, the nearest rows that have a value in its column: its *donors*.

A row's distances are measured once, and sifted for each of its gaps, a panel at a time, against a bit for each donor.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskit._engines.distance.index import Index
from briskit._engines.distance.keeping import NO_ROW, Search, empty_heaps, limit_of, offer, start_nearest
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load_panel
from briskit._runtime.lanes import PANEL, bits, lowest_bit
from briskit._runtime.structs import Floats, Int32s, Int64s, entry, tail

# From (gaps, k) distances, nearest first and NaN for no donor, to their weights; or to None, if all count alike.
Weigh = Callable[[np.ndarray], np.ndarray | None]

_CYCLES_TO_SIFT = 0.5


class Donors(NamedTuple):
    """Rows with NaN in their gaps, and what follows from them."""

    space: Index
    is_known: np.ndarray  # (column, panel): a bit for each row
    means: np.ndarray

    @classmethod
    def of(cls, index: Index, means: np.ndarray) -> "Donors":
        is_known = np.zeros((len(means), -(-index.n_rows // PANEL) * PANEL), bool)
        is_known[:, : index.n_rows] = (index.rows == index.rows).T
        return cls(index, np.packbits(is_known, axis=1, bitorder="little").view("<i4").astype(np.int32), means)

    def fill(self, queries: np.ndarray, wanted: np.ndarray, k: int, weigh: Weigh | None) -> np.ndarray:
        """The weighted means for the cells in the mask `wanted`, row by row."""

        def fill_block(block: slice, values: np.ndarray) -> np.ndarray:
            return self.fill_by(values, wanted[block], k, weigh)

        return np.concatenate(self.space.each_block(queries, fill_block, _CYCLES_TO_SIFT))

    def fill_by(self, values: np.ndarray, wanted: np.ndarray, k: int, weigh: Weigh | None) -> np.ndarray:
        """`fill`, given the metric's values from each query to all rows: flat, with a panel to spare."""
        queries, columns = np.divmod(np.flatnonzero(wanted), wanted.shape[1])
        k = min(k, self.space.n_rows)
        search = start_nearest(len(columns), self.space.n_rows, k)
        entry(_sift_donors)(search, queries, columns, values, self.is_known)
        values, rows = np.empty((len(columns), k)), np.empty((len(columns), k), np.int64)
        entry(empty_heaps)(search, np.arange(len(columns)), values, rows)
        is_donor = rows != NO_ROW
        given = np.where(is_donor, self.space.rows[rows * is_donor, columns[:, None]], np.float64(0))
        weights = None if weigh is None else weigh(self.space.metric.distances(values))
        weights = is_donor if weights is None else np.where(is_donor, weights, 0)
        totals = weights.sum(axis=1)
        return np.divide((weights * given).sum(axis=1), totals, out=self.means[columns], where=totals != 0)


def by_nearness(distances: np.ndarray) -> np.ndarray:
    """In inverse proportion to the distance. Where there are exact matches, only they count."""
    with np.errstate(invalid="ignore"):
        return np.where(distances == 0, 1, distances[:, :1] / distances)


@kernel
def _sift_donors(search: Search, queries: Int64s, columns: Int64s, values: Floats, is_known: Int32s) -> None:
    """The search has a heap for each gap. A value of NaN, between rows that share no column, passes no limit."""
    n_panels = (search.n_rows + PANEL - 1) // PANEL
    for gap in range(search.n_queries):
        own, donors = tail(values, queries[gap] * search.n_rows), tail(is_known, columns[gap] * n_panels)
        limit = np.inf
        for panel in range(n_panels):
            waiting = bits(load_panel(own, panel * PANEL) < limit) & donors[panel]
            while waiting:
                row = panel * PANEL + lowest_bit(waiting)
                waiting &= waiting - 1
                offer(search, gap, row, own[row])
                limit = limit_of(search, gap)
