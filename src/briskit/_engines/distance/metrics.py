"""Each metric as a way to place rows, a fold over their columns, and a last step from the fold's value to the distance.

Cosine, correlation, Mahalanobis and haversine are Euclidean once the rows are placed, so they get its tree and screen.
`rows` are the training rows: an array of floats, or CSR where a metric takes that.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.distance.keeping import UNDEFINED
from briskit._engines.distance.panels import copy_of, middle_of, sample_of
from briskit._engines.distance.tiles import Fold, Formula, Tiles

_SAMPLE = 64
_MARGIN = 1 + 1e-12
_PROBES = np.arange(64)
_SAFE_EXPONENT = 400  # of two, for a typical difference once it is raised to the metric's power


def as_floats(rows: Any) -> Any:
    """As every route takes its queries: float64, and an array in C order."""
    if not isinstance(rows, np.ndarray):
        return rows.astype(np.float64, copy=False)
    return rows if rows.dtype == np.float64 and rows.flags.c_contiguous else copy_of(rows, np.float64)


def _in_c_order(rows: Any) -> Any:
    return rows if not isinstance(rows, np.ndarray) or rows.flags.c_contiguous else copy_of(rows, rows.dtype)


def _same(values: Any) -> Any:
    return values


class Metric(NamedTuple):
    formula: Formula
    to_distance: Callable[[Any], Any] = _same
    to_value: Callable[[Any], Any] = _same  # its inverse
    place: Callable[[Any], Any] = _in_c_order
    place_queries: Callable[[Any], Any] | None = None  # if not as the training rows
    undefined: float = math.inf  # the distance where the fold gives no finite value
    has_unit_rows: bool = False
    root: float | None = 1  # distances are in proportion to this root of the values, if to any

    def distances(self, values: np.ndarray) -> np.ndarray:
        """It may overwrite `values`."""
        if values.size and not values.max() < UNDEFINED:
            is_defined = values < UNDEFINED
            return np.where(is_defined, self.to_distance(np.where(is_defined, values, 0)), self.undefined)
        return self.to_distance(values)

    def last_value_within(self, radius: float) -> float:
        """The largest value whose distance is within the radius, so that comparing values is comparing distances."""
        low, high = 0, int(np.float64(UNDEFINED).view(np.int64)) + 1  # floats have the order of their bits
        patterns = (self.limits(np.array([radius])) / _MARGIN).view(np.int64) + _PROBES - len(_PROBES) // 2
        while high - low > 1:
            patterns = patterns.clip(low, high - 1)
            with np.errstate(over="ignore"):
                is_within = self.distances(patterns.view(np.float64).copy()) <= radius
            low, high = int(patterns[is_within].max(initial=low)), int(patterns[~is_within].min(initial=high))
            patterns = low + 1 + _PROBES * max((high - low) // len(_PROBES), 1)
        return float(np.int64(low).view(np.float64))

    def limits(self, radii: np.ndarray) -> np.ndarray:
        """Values that those of all rows within the radii stay under, with a margin for rounding."""
        with np.errstate(over="ignore"):
            return np.where(radii >= self.undefined, UNDEFINED, np.minimum(self.to_value(radii) * _MARGIN, UNDEFINED))


def minkowski(rows: Any, power: float, scales: np.ndarray | None = None) -> Metric:
    """The norm of the differences, each times its column's scale."""
    if power == math.inf and scales is not None:  # as in SciPy, only whether a weight is zero counts
        counted = np.flatnonzero(scales)
        return Metric(Formula(Fold.LARGEST, power=1), place=lambda block: as_floats(block[:, counted]))
    if power in (1, math.inf) and scales is None:
        return Metric(Formula(Fold.MAGNITUDES if power == 1 else Fold.LARGEST, power=1))
    unit = _safe_unit(rows, power, scales)
    if unit != 1 or power != 2:
        scales = (np.ones(rows.shape[1]) if scales is None else scales) / unit
    fold = Fold.SCALED_POWERS if power != 2 else Fold.SQUARES if scales is None else Fold.SCALED_SQUARES

    def to_distance(values: np.ndarray) -> np.ndarray:
        values **= 1 / power  # for a half, NumPy takes the square root
        return values if unit == 1 else values * unit

    return Metric(Formula(fold, scales, power), to_distance, lambda distance: (distance / unit) ** power, root=power)


def _safe_unit(rows: Any, power: float, scales: np.ndarray | None) -> float:
    """A power of two to measure in, if the powers of these rows' differences would otherwise overflow or vanish."""
    if isinstance(rows, np.ndarray):
        halves = sample_of(rows, _SAMPLE) * (0.5 if scales is None else scales / 2)
        offsets = halves - middle_of(halves)
        sizes = np.abs(offsets if offsets.any() else halves).max(axis=1)
    else:
        sizes = np.abs(rows.data[:: rows.nnz // _SAMPLE + 1])
    typical = sorted(filter(None, sizes.tolist()))
    exponent = math.frexp(typical[(len(typical) - 1) // 2])[1] if typical else 0
    return 1.0 if abs(exponent * power) < _SAFE_EXPONENT else math.ldexp(1, min(max(exponent, -1000), 1000))


def squared_euclidean() -> Metric:
    return Metric(Formula(Fold.SQUARES))


def cosine(rows: Any, centred: bool = False) -> Metric:
    """Half the squared distance between unit vectors, which keeps small angles that `1 - cosine` would lose.

    A row of zeros is at distance 1 from all. Among training rows it gets an axis of its own; a query becomes NaN.
    """
    if not isinstance(rows, np.ndarray):
        return Metric(Formula(Fold.SQUARES), _half, lambda distance: 2 * distance, _unit_sparse, has_unit_rows=True)
    has_blanks = not (np.ptp(rows, axis=1) if centred else rows.any(axis=1)).all()

    def place(block: np.ndarray, blank: float = 0.0) -> np.ndarray:
        placed = np.zeros((len(block), block.shape[1] + has_blanks))

        def work(part: slice) -> None:
            cells, units = as_floats(block[part]), placed[part, : block.shape[1]]
            if centred:
                cells = cells - cells[:, :1]  # so that equal cells leave exactly zero
                cells -= cells.mean(axis=1, keepdims=True)
            if not (is_placed := _normalise(cells, units)).all():
                placed[part][~is_placed] = blank
                placed[part][~is_placed, -1] = blank + 1

        in_parallel(work, row_ranges(len(placed), placed.shape[1], 1 << 16), placed.size)
        return placed

    return Metric(
        Formula(Fold.SQUARES), _half, lambda distance: 2 * distance, place, lambda block: place(block, np.nan), 1.0
    )


def _half(values: np.ndarray) -> np.ndarray:
    values *= 0.5
    return np.minimum(values, 2, out=values)


def _are_extreme(lengths: np.ndarray) -> np.ndarray:
    """Whether their squares may have overflowed or vanished."""
    return (lengths < 1e-140) | (lengths > 1e140)


def _normalise(cells: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Returns which rows have a direction."""
    lengths = np.sqrt(np.einsum("ij,ij->i", cells, cells))
    if len(extreme := np.flatnonzero(_are_extreme(lengths))):
        lengths[extreme] = np.hypot.reduce(cells[extreme], axis=1, initial=0)
    np.divide(cells, np.where(lengths > 0, lengths, 1)[:, None], out=out)
    return lengths > 0


def _unit_sparse(rows: Any) -> Any:
    placed, counts = rows.astype(np.float64), np.diff(rows.indptr)
    starts, counts = rows.indptr[:-1][counts > 0], counts[counts > 0]
    with np.errstate(over="ignore"):
        lengths = np.sqrt(np.add.reduceat(placed.data**2, starts))
    if _are_extreme(lengths).any():
        lengths = np.hypot.reduceat(abs(placed.data), starts)
    placed.data /= np.repeat(np.where(lengths > 0, lengths, 1), counts)
    return placed


def products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`. Unlike in BLAS, a row's result does not depend on the other rows or on the threads."""
    tiles, out = Tiles(as_floats(right), Formula(Fold.PRODUCTS)), np.empty((len(left), len(right)))
    parts = row_ranges(len(left), right.size // 8, 1 << 22)
    in_parallel(lambda part: tiles.fill(as_floats(left[part]), out[part]), parts, len(left) * right.size // 8)
    return out


def mahalanobis(rows: np.ndarray, axes: np.ndarray) -> Metric:
    """`axes.T @ axes` is the inverse of the covariance."""
    origin = middle_of(sample_of(rows, _SAMPLE))
    return Metric(Formula(Fold.SQUARES), np.sqrt, np.square, lambda block: products(block - origin, axes), root=2)


def haversine() -> Metric:
    """The angle between points of latitude and longitude in radians, from the chord between them."""

    def place(block: np.ndarray) -> np.ndarray:
        latitude, longitude = as_floats(block).T
        return np.column_stack(
            [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
        )

    return Metric(
        Formula(Fold.SQUARES),
        lambda squares: 2 * np.arcsin(np.minimum(np.sqrt(squares) / 2, 1)),
        lambda angle: (2 * np.sin(np.minimum(angle, np.pi) / 2) + 1e-15) ** 2,
        place,
        root=None,
    )


def hamming(n_columns: int) -> Metric:
    return Metric(Formula(Fold.MISMATCHES), lambda counts: counts / n_columns, lambda share: share * n_columns)


def jaccard() -> Metric:
    return Metric(Formula(Fold.MISMATCHES_OF_SETS), place=lambda block: _in_c_order((block != 0).astype(np.float32)))


def euclidean_with_gaps(n_columns: int, squared: bool = False) -> Metric:
    """Over the columns that both rows have, scaled up to all columns (Dixon, 1979)."""
    root = 1 if squared else 2
    return Metric(
        Formula(Fold.MEAN_KNOWN_SQUARE),
        lambda means: (means * n_columns) ** (1 / root),
        lambda distance: distance**root / n_columns,
        undefined=math.nan,
        root=root,
    )


def gower(rows: np.ndarray, is_category: np.ndarray) -> Metric:
    """The mean, over the columns that both rows have, of a mismatch or of a difference as a share of the range."""
    half_ranges = np.fmax.reduce(rows).astype(np.float64) / 2 - np.fmin.reduce(rows).astype(np.float64) / 2
    scales = np.where(is_category, 1, 0.5 / np.fmax(half_ranges, 1e-308))
    return Metric(Formula(Fold.MEAN_KNOWN_SHARE, scales), undefined=math.nan)
