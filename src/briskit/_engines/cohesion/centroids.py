"""Each cluster's centroid, and each row's squared distance from its own."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.distance.panels import by_type, cell, copy_of
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Float32s, Floats, Int32s, entry, size, tail

_CELLS_OF_PART, _ROWS_FOR_EACH_SUM = 1 << 18, 64


class Spread(NamedTuple):
    labels: np.ndarray
    sizes: np.ndarray
    centroids: np.ndarray  # from any common origin
    squares: np.ndarray


def spread_of(rows: Any, labels: np.ndarray) -> Spread:
    """`rows` are floats, or canonical CSR. `labels` are int32, and every cluster from 0 up has a row."""
    sizes = np.bincount(labels)
    return _dense_spread(rows, labels, sizes) if isinstance(rows, np.ndarray) else _sparse_spread(rows, labels, sizes)


def _dense_spread(rows: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> Spread:
    """Rows are summed as offsets from one row of their cluster, so that large numbers keep their small differences."""
    rows, n_columns = rows if rows.flags.c_contiguous else copy_of(rows, rows.dtype), rows.shape[1]
    members = np.empty(len(sizes), np.intp)
    members[labels] = np.arange(len(labels))
    origins, squares = rows[members].astype(np.float64), np.empty(len(rows))
    parts = row_ranges(len(rows), n_columns, max(_CELLS_OF_PART, _ROWS_FOR_EACH_SUM * origins.size))

    def add(part: slice) -> np.ndarray:
        sums = np.zeros_like(origins)
        entry(_add_offsets)(*by_type(rows[part]), labels[part], n_columns, origins, sums)
        return sums

    def measure(part: slice) -> None:
        entry(_measure_squares)(*by_type(rows[part]), labels[part], n_columns, origins, offsets, squares[part])

    offsets = np.sum(in_parallel(add, parts, rows.size), axis=0) / sizes[:, None]
    in_parallel(measure, parts, rows.size)
    return Spread(labels, sizes, origins - origins[0] + offsets, squares)


def _sparse_spread(rows: Any, labels: np.ndarray, sizes: np.ndarray) -> Spread:
    """A column that all rows of a cluster store is left out of the sum over the others, which its size could swamp."""
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    centroids = (members @ rows).toarray() / sizes[:, None]
    owners = np.repeat(np.arange(len(labels)), np.diff(rows.indptr))
    cells = np.ravel_multi_index((labels[owners], rows.indices), centroids.shape)
    counts = np.bincount(cells, minlength=centroids.size).reshape(centroids.shape)
    of_zeros = np.where(counts < sizes[:, None], centroids**2, 0)
    stored = np.bincount(owners, (rows.data - centroids.take(cells)) ** 2, len(labels))
    unstored = of_zeros.sum(axis=1)[labels] - np.bincount(owners, of_zeros.take(cells), len(labels))
    return Spread(labels, sizes, centroids, stored + unstored.clip(0))


@kernel
def _add_offsets(
    doubles: Floats, singles: Float32s, labels: Int32s, n_columns: int, origins: Floats, sums: Floats
) -> None:
    for row in range(size(labels)):
        origin, summed = tail(origins, labels[row] * n_columns), tail(sums, labels[row] * n_columns)
        for column in range(n_columns):
            summed[column] += cell(doubles, singles, row * n_columns + column) - origin[column]


@kernel
def _measure_squares(
    doubles: Floats, singles: Float32s, labels: Int32s, n_columns: int, origins: Floats, offsets: Floats, out: Floats
) -> None:
    for row in range(size(labels)):
        origin, offset, square = tail(origins, labels[row] * n_columns), tail(offsets, labels[row] * n_columns), 0.0
        for column in range(n_columns):
            difference = cell(doubles, singles, row * n_columns + column) - origin[column] - offset[column]
            square += difference * difference
        out[row] = square
