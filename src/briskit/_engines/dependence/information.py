"""Mutual information between two columns, in nats.

Between labels it is counted. Beside numbers it is estimated from each row's distance to its k-th nearest, and from how
many rows lie within that distance in one column alone (Kraskov, Stögbauer and Grassberger, 2004; Ross, 2014). In one
dimension both come from sorted values, with no tree. Numbers must not tie: `jitter` sees to that.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from briskit._engines.columns.hashing import number_items
from briskit._engines.distance.index import Index
from briskit._engines.distance.metrics import minkowski
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, absolute, larger, smaller
from briskit._runtime.structs import Floats, Int64s, entry, on_cache_line, size

_NOISE = 1e-10
_STEPS_WITHOUT_TREE = 4e6
_BISECTED_AT_ONCE = 32
_FARTHEST_MEAN = 1e4  # in standard deviations; the noise grows with it, and must stay far below one


class Labels(NamedTuple):
    codes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Gaps are one more label."""
        if values.dtype.kind == "f":
            values = np.where(values == values, values + 0.0, np.inf)  # one pattern of bits for zero, one for gaps
        codes = number_items(values)[1]
        return cls(codes, np.bincount(codes))


class Line(NamedTuple):
    """Numbers in rising order, and the row of each. Rows with a gap are left out."""

    rising: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        rows = np.flatnonzero(values == values)
        rows = values.argsort() if len(rows) == len(values) else rows.take(values.take(rows).argsort())
        return cls(values.take(rows), rows)


def jitter(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """With a standard deviation of one, and a trace of the `noise`. All gaps if the values are constant."""
    values = values.astype(np.float64)
    known = values[values == values]
    if not len(known) or known.min() == known.max():
        return np.full(len(values), np.nan)
    known = np.ldexp(known, exponent := -np.frexp(abs(known).max())[1])  # so that no square leaves float64
    mean, deviation = known.mean(), known.std()
    origin = mean if abs(mean) > _FARTHEST_MEAN * deviation else 0.0
    size = max(1, abs(known - origin).mean() / deviation)
    return (np.ldexp(values, exponent) - origin) / deviation + _NOISE * size * noise


def of_labels(one: Labels, other: Labels) -> float:
    n_rows, n_cells = len(one.codes), len(one.counts) * len(other.counts)
    pairs = one.codes * len(other.counts) + other.codes
    joint = np.bincount(pairs if n_cells <= 4 * n_rows else number_items(pairs)[1])
    if min(len(one.counts), len(other.counts)) == 1:
        return 0.0
    return float(np.log(n_rows) + (_bulk(joint).sum() - _bulk(one.counts).sum() - _bulk(other.counts).sum()) / n_rows)


def of_sparse_labels(matrix: Any, other: Labels) -> np.ndarray:
    """`of_labels` for all columns of a CSC matrix at once, from its stored entries alone."""
    (n_rows, n_columns), n_classes = matrix.shape, len(other.counts)
    is_stored = matrix.data != 0
    if not is_stored.any():
        return np.zeros(n_columns)
    columns = np.arange(n_columns).repeat(np.diff(matrix.indptr))[is_stored]
    classes = other.codes.take(matrix.indices[is_stored])

    def bulk_by_column(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        firsts, codes = number_items(keys)
        return np.bincount(columns[firsts], _bulk(np.bincount(codes)), n_columns), codes

    own, labels = bulk_by_column(Labels.of(matrix.data[is_stored]).codes * n_columns + columns)
    joint, _ = bulk_by_column(labels * n_classes + classes)
    own += _bulk(n_rows - np.bincount(columns, minlength=n_columns))
    # A class in which a column stores nothing is all zeros, and adds as much to `joint` as to the classes' own bulk.
    firsts, codes = number_items(columns * n_classes + classes)
    sizes = other.counts[classes[firsts]]
    joint += np.bincount(columns[firsts], _bulk(sizes - np.bincount(codes)) - _bulk(sizes), n_columns)
    return np.asarray((_bulk(n_rows) - own + joint) / n_rows)


def _bulk(counts: Any) -> np.ndarray:
    return np.asarray(special.xlogy(counts, counts))


class Neighbourhoods(NamedTuple):
    """Each estimate comes with the number of rows that it rests on."""

    k: int
    digammas: np.ndarray  # of each count of rows

    @classmethod
    def of(cls, k: int, n_rows: int) -> Self:
        return cls(k, np.append(0, special.digamma(np.arange(1, n_rows + 1))))

    def of_line_and_labels(self, line: Line, labels: Labels) -> tuple[float, int]:
        """Neighbours are sought within a row's label, so a row that is alone in its label is left out."""
        rising, codes = line.rising, labels.codes.take(line.rows)
        counts = np.bincount(codes)
        if (counts == 1).any():
            has_company = counts.take(codes) > 1
            rising, codes = rising[has_company], codes[has_company]
        by_label = rising.take(codes.astype(np.min_scalar_type(len(counts))).argsort(kind="stable"))
        counts, n_rows = counts[counts > 1], len(rising)
        if len(counts) < 2:
            return 0.0, n_rows
        radii = np.empty(n_rows)
        entry(_measure_radii)(by_label, counts, self.k, radii)
        own = (counts * (self.digammas[np.minimum(self.k, counts - 1)] - self.digammas[counts])).sum()
        crowding = _crowding(rising, by_label, radii, self.digammas)
        return self.digammas[n_rows] + (own - crowding) / n_rows, n_rows

    def of_numbers(self, line: Line, other: np.ndarray) -> tuple[float, int]:
        """`other` has a number for every row, or only gaps."""
        n_rows, other = len(line.rows), other.take(line.rows)
        if n_rows < 2 or np.isnan(other[0]):
            return 0.0, n_rows
        k = min(self.k, n_rows - 1)
        radii = _radii_in_plane(line.rising, other, k)
        crowding = _crowding(line.rising, line.rising, radii, self.digammas)
        crowding += _crowding(np.sort(other), other, radii, self.digammas)
        return self.digammas[n_rows] + self.digammas[k] - crowding / n_rows, n_rows


def _radii_in_plane(one: np.ndarray, other: np.ndarray, k: int) -> np.ndarray:
    """Each point's distance to its k-th nearest, where a distance is the larger of the two differences."""
    if len(one) ** 2 * (k + 2) > _STEPS_WITHOUT_TREE:
        points = np.column_stack([one, other])
        return Index(points, minkowski(points, np.inf)).nearest(None, k)[0][:, -1].copy()
    padded = np.zeros((3, len(one) + PANEL))
    padded[:2, : len(one)] = one, other
    entry(_compare_all)(*padded, len(one), on_cache_line((k + 1) * PANEL, np.float64))
    return padded[2, : len(one)]


@kernel
def _compare_all(one: Floats, other: Floats, radii: Floats, n_rows: int, least: Floats) -> None:
    """A lane keeps a point's least distances in order, its own 0 first. Each new one sinks in without a branch."""
    for first in range(0, n_rows, PANEL):
        for at in range(size(least)):
            least[at] = np.inf
        x, y = load_panel(one, first), load_panel(other, first)
        for row in range(n_rows):
            sinking = larger(absolute(x - one[row]), absolute(y - other[row]))
            for at in range(0, size(least), PANEL):
                held = load_panel(least, at)
                store(least, at, smaller(held, sinking))
                sinking = larger(held, sinking)
        store(radii, first, load_panel(least, size(least) - PANEL))


@kernel
def _measure_radii(values: Floats, counts: Int64s, k: int, radii: Floats) -> None:
    """In runs of rising values. A row and its k nearest stand side by side, so the tightest such window has them."""
    start = 0
    for run in range(size(counts)):
        stop, reach = start + counts[run], min(k, counts[run] - 1)
        for at in range(start, stop):
            radius = np.inf
            for first in range(max(start, at - reach), min(at + 1, stop - reach)):
                radius = smaller(larger(values[at] - values[first], values[first + reach] - values[at]), radius)
            radii[at] = radius
        start = stop


def _crowding(rising: np.ndarray, centres: np.ndarray, radii: np.ndarray, digammas: np.ndarray) -> float:
    """The sum of the digammas of the number of values nearer to each centre than its radius."""
    return float(entry(_add_up_crowding)(rising, centres, radii, digammas, *np.empty((2, _BISECTED_AT_ONCE), np.int64)))


@kernel
def _add_up_crowding(
    rising: Floats, centres: Floats, radii: Floats, digammas: Floats, lows: Int64s, highs: Int64s
) -> float:
    """Both ends are bisected for a run of centres in step, so that no load waits for the one before."""
    crowding = 0.0
    for first in range(0, size(centres), size(lows)):
        count, length = min(size(lows), size(centres) - first), size(rising)
        for at in range(count):
            lows[at] = highs[at] = 0
        while length > 1:
            half = length >> 1
            for at in range(count):
                centre, radius = centres[first + at], larger(radii[first + at], 1e-300)
                lows[at] += half * (centre - rising[lows[at] + half - 1] >= radius)
                highs[at] += half * (rising[highs[at] + half] - centre < radius)
            length -= half
        for at in range(count):
            crowding += digammas[highs[at] + 1 - lows[at]]
    return crowding
