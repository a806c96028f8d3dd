"""Choosing the edges of a column's bins from its sorted values, and finding each cell's bin."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import Numbers
from briskit._engines.columns.order import interpolate
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, entry, size

_MOST_ROUNDS = 300
_SETTLED = 1e-4  # of the variance: once the centres' squared moves add up to less, k-means stops


def stepped_quantiles(ordered: np.ndarray, weights: np.ndarray | None, shares: np.ndarray, average: bool) -> np.ndarray:
    """The inverse of the distribution function; with `average`, the middle of a flat stretch that a share meets."""
    reached = np.arange(1.0, len(ordered) + 1) if weights is None else weights.cumsum()
    wanted = shares * reached[-1]
    low = ordered.take(reached.searchsorted(wanted, "left"), mode="clip")
    high = ordered.take(reached.searchsorted(wanted, "right"), mode="clip") if average else low
    return interpolate(low, high, 0.5)


def k_means_edges(ordered: np.ndarray, weights: np.ndarray | None, n_bins: int) -> np.ndarray:
    """Lloyd's algorithm from evenly spaced centres. On a line a cluster is a range, whose sums are two look-ups."""
    origin = ordered.mean(dtype=np.float64)
    values = ordered - origin
    weights = np.ones(len(values)) if weights is None else weights
    terms = np.stack([weights, weights * values])
    running = np.pad(terms.cumsum(axis=1), ((0, 0), (1, 0)))
    centres = middles(np.linspace(values[0], values[-1], n_bins + 1))
    settled = _SETTLED * values.var()
    for _ in range(_MOST_ROUNDS):
        bounds = np.concatenate([[0], values.searchsorted(middles(centres), "right"), [len(values)]])
        sums, sizes = np.diff(running[:, bounds]), np.diff(bounds)
        if len(empty := np.flatnonzero(sizes == 0)):  # each takes over one of the rows that fit worst
            owners = np.arange(n_bins).repeat(sizes)
            misfits = np.abs(values - centres[owners])
            for cluster, row in zip(empty, misfits.argsort()[::-1], strict=False):
                if misfits[row] > 0:
                    sums[:, owners[row]] -= terms[:, row]
                    sums[:, cluster] = terms[:, row]
                    sizes[[owners[row], cluster]] += [-1, 1]
        moved = np.divide(sums[1], sums[0], out=centres.copy(), where=(sizes > 0) & (sums[0] > 0))
        shift, centres = ((moved - centres) ** 2).sum(), np.sort(moved)
        if shift <= settled:
            break
    return np.concatenate([ordered[:1], middles(centres) + origin, ordered[-1:]])


def equal_count_edges(ordered: np.ndarray, n_bins: int) -> np.ndarray:
    """Inner edges between distinct values. A cut inside a run of ties moves to the run's nearer inner end."""
    n_values = len(ordered)
    cuts = np.arange(1, n_bins) * n_values // n_bins
    starts, stops = (ordered.searchsorted(ordered[cuts], side) for side in ("left", "right"))
    cuts = np.unique(np.where((starts > 0) & ((cuts - starts <= stops - cuts) | (stops == n_values)), starts, stops))
    cuts = cuts[cuts < n_values]
    below, above = ordered[cuts - 1], ordered[cuts]
    edges = interpolate(below, above, 0.5)
    return np.where(edges > below, edges, above)  # between adjacent floats there is no middle


def middles(edges: np.ndarray) -> np.ndarray:
    return (edges[1:] + edges[:-1]) * 0.5


class Bins:
    """For each column, its edges and what each bin turns a cell into. The two outer edges are not looked at."""

    def __init__(self, edges: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> None:
        depth = 1 << (max(map(len, results)) - 1).bit_length()
        self._floors, self._results = np.full((2, len(edges), depth), np.inf)
        for column, (bounds, values) in enumerate(zip(edges, results, strict=True)):
            self._floors[column, : len(values)] = bounds[:-1]
            self._results[column, : len(values)] = values

    def look_up(self, numbers: Numbers, out: np.ndarray) -> bool:
        """Fill `out`, in which a gap stays NaN if it can. Returns whether there were gaps."""

        def work(piece: np.ndarray, rows: slice, columns: slice) -> Any:
            cells = np.array(piece, np.float64, order="C")
            n_odd = entry(_look_up)(cells, piece.shape[1], self._floors[columns], self._results[columns])
            if not n_odd or out.dtype.kind == "f":
                out[rows, columns] = cells
            return n_odd

        are_odd = any(numbers.each_piece(work, max(1, (1 << 16) // numbers.blocks[0].shape[1])))
        if are_odd:
            numbers.refuse_infinity()
        return are_odd


@kernel
def _look_up(cells: Floats, width: int, floors: Floats, results: Floats) -> int:
    """In place, by a binary search without branches over floors padded to a power of two. Counts what is not finite."""
    depth, n_odd = size(floors) // width, 0
    for column in range(width):
        for at in range(column, size(cells), width):
            value, found, step = cells[at], column * depth, depth >> 1
            while step:
                found += step * (floors[found + step] <= value)
                step >>= 1
            n_odd += not abs(value) < np.inf
            cells[at] = results[found] if value == value else value
    return n_odd
