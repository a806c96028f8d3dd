"""Weighted means and centred cross-products of columns, in one pass, which merge across chunks of rows."""

from functools import reduce
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.moments import entries
from briskit._engines.moments.centred import CentredSparse, dense_rows, moments_of
from briskit._engines.moments.operands import DEPTH, STRIP, Dense, Operand, down, pack
from briskit._engines.moments.products import NotFiniteError, product
from briskit._engines.moments.tiles import TILE, add_one_tile, read, write
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, float_lanes
from briskit._runtime.structs import Floats, entry, size, start_of, tail

_MOST_CANCELLATION = 64  # of a sum of squares, in moving it from the guessed origin to the mean
_CELLS_OF_DENSE_CHUNK = 1 << 21
_FEW_CELLS = 1 << 14  # which one kernel gets through in the time that setting up a product takes
_UNWEIGHTED = np.empty(0)


class CrossProducts(NamedTuple):
    """Of some rows' columns, the targets coming last. A constant column's `scatter` is exactly zero."""

    weight: float
    mean: np.ndarray
    scatter: np.ndarray  # the sum of weight x (row - mean)'(row - mean)

    def merged(self, other: "CrossProducts") -> "CrossProducts":
        """Those of both sets of rows (Chan, Golub and LeVeque, 1979)."""
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, step = self.weight + other.weight, other.mean - self.mean
        scatter = np.outer(step, step)
        scatter *= self.weight * (other.weight / weight)
        scatter += self.scatter
        scatter += other.scatter
        return CrossProducts(weight, self.mean + step * (other.weight / weight), scatter)

    def about_zero(self) -> np.ndarray:
        """The products without centring, for a model that has no intercept."""
        return self.scatter + self.weight * np.outer(self.mean, self.mean)


def cross_products(
    matrix: Any, targets: np.ndarray | None = None, weights: np.ndarray | None = None, rows: np.ndarray | None = None
) -> CrossProducts:
    """Of a dense table or canonical CSR matrix, with `targets` (rows, outputs) as further columns.

    `rows` are the positions, from 0 up, of the only rows that count; `targets` and `weights` still have all rows.
    Raises `NotFiniteError` on a gap, an infinity or an overflow.
    """
    if rows is not None:
        targets, weights = (None if each is None else each[rows] for each in (targets, weights))
    n_rows = matrix.shape[0] if rows is None else len(rows)
    targets = np.empty((n_rows, 0)) if targets is None else np.ascontiguousarray(targets, np.float64)
    width = matrix.shape[1] + targets.shape[1]
    if not n_rows or (weights is not None and not weights.any()):
        return CrossProducts(0.0, np.zeros(width), np.zeros((width, width)))
    if type(matrix) is not np.ndarray and sparse.issparse(matrix):
        return _of_sparse(matrix if rows is None else matrix[rows], targets, weights)

    found = np.empty(width), np.empty((width, width))
    if n_rows * (width + WIDTH) <= _FEW_CELLS and width <= 6 * WIDTH:
        cells = (
            np.ascontiguousarray(matrix, np.float64)
            if type(matrix) is np.ndarray and rows is None
            else dense_rows(matrix, rows)
        )
        by_row = _UNWEIGHTED if weights is None else np.ascontiguousarray(weights)
        weight = entry(_cross_few)(cells, targets, by_row, n_rows, np.empty((n_rows + WIDTH) * (width + WIDTH)), *found)
        if not weight:
            raise NotFiniteError
        return CrossProducts(weight, *found)

    side = _weighed(matrix, targets, weights, rows)
    raw = product(side)
    if not entry(_move_to_mean)(raw, side.lane_origins, *found):
        side.lane_origins[:width] = found[0]
        entry(_move_to_mean)(product(side), side.lane_origins, *found)
    return CrossProducts(float(n_rows if weights is None else weights.sum()), *found)


def column_means(matrix: Any, weights: np.ndarray | None = None, rows: np.ndarray | None = None) -> np.ndarray:
    """Of what `cross_products` takes, at the speed of memory. A dense constant column's is exact."""
    if rows is not None and weights is not None:
        weights = weights[rows]
    n_rows, n_columns = matrix.shape[0] if rows is None else len(rows), matrix.shape[1]
    roots = np.ones((n_rows, 1)) if weights is None else np.sqrt(weights)[:, None]
    total = n_rows if weights is None else weights.sum()
    if sparse.issparse(matrix):
        return entries.transposed_times(matrix if rows is None else matrix[rows], roots * roots)[:, 0] / total
    if n_rows * n_columns <= 2 * _FEW_CELLS:
        cells = dense_rows(matrix, rows)
        origin = cells[roots.argmax()].copy()
        with np.errstate(all="ignore"):
            means = origin + np.einsum("i,ij->j", np.square(roots[:, 0]), np.subtract(cells, origin, out=cells)) / total
        if not np.isfinite(means).all():
            raise NotFiniteError
        return means
    side = _weighed(matrix, np.empty((n_rows, 0)), weights, rows)
    return side.lane_origins[:n_columns] + product(side, down(roots))[:n_columns, 0] / total


def _weighed(table: Dense, targets: np.ndarray, weights: np.ndarray | None, rows: np.ndarray | None) -> Operand:
    """The table, the targets and a lane of ones, less a guess at the means and times the roots of the weights."""
    side = down(table, rows=rows)
    if targets.size:
        side.extras, side.n_extras = targets, targets.shape[1]
    side.n_lanes += targets.shape[1] + 1
    n_strips = -(-side.n_lanes // WIDTH)
    origins, heaviest = np.empty(n_strips * WIDTH), 0 if weights is None else int(weights.argmax())
    by_row = origins[:0] if weights is None else np.ascontiguousarray(weights[heaviest : heaviest + DEPTH])
    entry(_guess_means)(side, heaviest, by_row, np.empty(STRIP), origins)
    side.lane_origins = origins
    if weights is not None:
        side.step_scales = np.sqrt(weights)
    return side


def _of_sparse(matrix: Any, targets: np.ndarray, weights: np.ndarray | None) -> CrossProducts:
    n_rows, n_columns = matrix.shape
    if 16 * np.square(np.diff(matrix.indptr), dtype=np.float64).mean() > n_columns**2:  # dense chunks are faster
        chunks = (
            cross_products(matrix[rows].toarray(), targets[rows], None if weights is None else weights[rows])
            for rows in row_ranges(n_rows, n_columns, _CELLS_OF_DENSE_CHUNK)
        )
        return reduce(CrossProducts.merged, chunks)

    moments = moments_of(matrix, weights)
    centred = CentredSparse.of(matrix, weights, moments)
    weight = float(n_rows if weights is None else weights.sum())
    scatter = np.empty((n_columns + targets.shape[1],) * 2)
    scatter[:n_columns, :n_columns] = entries.products(centred.matrix, weights)
    scatter[:n_columns, :n_columns] -= weight * np.outer(centred.rest, centred.rest)
    mean = moments.mean
    if targets.size:
        of_targets = cross_products(targets, weights=weights)
        weighed = (targets - of_targets.mean) * (1.0 if weights is None else weights[:, None])
        scatter[:n_columns, n_columns:] = centred.transposed_times(weighed)
        scatter[n_columns:, :n_columns] = scatter[:n_columns, n_columns:].T
        scatter[n_columns:, n_columns:], mean = of_targets.scatter, np.append(mean, of_targets.mean)
    if not np.isfinite(scatter.diagonal()).all():
        raise NotFiniteError
    return CrossProducts(weight, mean, scatter)


@kernel
def _guess_means(side: Operand, first: int, weights: Floats, strip: Floats, origins: Floats) -> None:
    """The means of one block, as distances from its first row, which must have weight. The ones get an origin of 0."""
    n_steps = min(DEPTH, side.n_steps - first)
    for lane in range(0, side.n_lanes, WIDTH):
        pack(side, first, n_steps, lane, min(WIDTH, side.n_lanes - lane), strip)
        sums, total = float_lanes(0.0), 0.0
        for step in range(n_steps):
            weight = weights[step] if size(weights) else 1.0
            sums += (load(strip, step * WIDTH) - load(strip, 0)) * weight
            total += weight
        store(origins, lane, load(strip, 0) + sums / total)
    origins[side.n_lanes - 1] = 0.0


@kernel
def _move_to_mean(raw: Floats, origins: Floats, mean: Floats, scatter: Floats) -> bool:
    """`raw` are the products about `origins`, the last with the ones. False if the origins were too far off."""
    width, is_accurate = size(mean), True
    sums, weight = width * (width + 1), raw[size(raw) - 1]
    root = weight**-0.5
    for i in range(width):
        mean[i] = origins[i] + raw[sums + i] / weight
        for j in range(width):
            scatter[i * width + j] = raw[i * (width + 1) + j] - (raw[sums + i] * root) * (raw[sums + j] * root)
        is_accurate &= scatter[i * width + i] * _MOST_CANCELLATION >= raw[i * (width + 2)]
    return is_accurate


@kernel
def _cross_few(
    cells: Floats, targets: Floats, weights: Floats, n_rows: int, scratch: Floats, mean: Floats, scatter: Floats
) -> float:
    """All rows as one block, centred exactly. Returns their weight, or 0 unless all is finite."""
    width, n_columns, length = size(mean), size(cells) // n_rows, n_rows * WIDTH
    heaviest, total, fault = 0, 0.0 if size(weights) else float(n_rows), 0.0
    for row in range(size(weights)):
        heaviest, total = row if weights[row] > weights[heaviest] else heaviest, total + weights[row]
    tile, strips = scratch, tail(scratch, TILE)
    for left in range(0, width, WIDTH):
        strip, n_own = tail(strips, left * n_rows), max(0, n_columns - left)
        for row in range(n_rows):
            store(strip, row * WIDTH, read(start_of(cells) + (row * n_columns + left) * 8, n_own, False))
        for lane in range(n_own, min(WIDTH, width - left)):
            for row in range(n_rows):
                strip[row * WIDTH + lane] = targets[row * (width - n_columns) + left + lane - n_columns]
        origin, sums = load(strip, heaviest * WIDTH), float_lanes(0.0)
        for row in range(n_rows):
            sums += (load(strip, row * WIDTH) - origin) * (weights[row] if size(weights) else 1.0)
        sums = sums / total
        write(start_of(tail(mean, left)), width - left, False, origin + sums)
        for row in range(n_rows):
            store(
                strip,
                row * WIDTH,
                (load(strip, row * WIDTH) - origin - sums) * (sqrt(weights[row]) if size(weights) else 1.0),
            )
        for top in range(0, left + 1, WIDTH):
            for at in range(0, TILE, WIDTH):
                store(tile, at, 0.0)
            add_one_tile(tail(strips, top * n_rows), strip, tile, (length, TILE), n_rows, False)
            for i in range(top, min(top + WIDTH, width)):
                for j in range(left, min(left + WIDTH, width)):
                    scatter[i * width + j] = scatter[j * width + i] = tile[(i - top) * WIDTH + j - left]
    for i in range(width):
        fault += scatter[i * (width + 1)] * 0.0
    return total if fault == 0.0 else 0.0
