"""The driver: which method serves each linkage, and where its distances come from."""

from collections.abc import Callable

import numpy as np

from briskit._engines.distance.index import Index
from briskit._engines.linkage.constrained import merge_along
from briskit._engines.linkage.dendrogram import linkage_matrix
from briskit._engines.linkage.measuring import UndefinedDistanceError
from briskit._engines.linkage.spanning import span, span_row_by_row
from briskit._engines.linkage.stored import bytes_of_lines, merge_by_lines
from briskit._engines.linkage.ward import centroids_of, merge_by_variance
from briskit._memory import refuse_beyond_memory

_MOST_ROWS_FOR_WARD_BY_LINES = 4096  # 68 MB
_COLUMNS_FOR_LINES = 128


def link_all(
    index: Index, method: str, is_precomputed: bool, distances_of: Callable[[int, np.ndarray], np.ndarray]
) -> np.ndarray:
    """The linkage matrix, if any two clusters may merge. A merge's two nodes are in no order.

    `distances_of(row, others)` serves where the index has no tiles.
    """
    n_rows = index.n_rows
    # The order of values is that of distances, which is all that single and complete linkage need.
    by_tiles = index.has_tiles and (method != "average" or index.metric.root in (1, 2))
    if method == "ward":
        return linkage_matrix(*_ward_merges(index), n_rows)
    if method == "single" and not (by_tiles or is_precomputed):
        return linkage_matrix(*span_row_by_row(distances_of, n_rows), n_rows)
    if method != "single":
        refuse_beyond_memory(
            bytes_of_lines(n_rows) + (0 if by_tiles or is_precomputed else 8 * n_rows**2),
            f"{method.capitalize()} linkage of {n_rows:,} rows",
            "Ward and single linkage need only linear memory, and so does any with a sparse connectivity.",
        )
    source = index if by_tiles else _matrix_of(index, is_precomputed)
    merges = span(source, n_rows) if method == "single" else merge_by_lines(source, n_rows, method)
    return linkage_matrix(*merges, n_rows)


def _ward_merges(index: Index) -> tuple[np.ndarray, np.ndarray]:
    """Lines break every tie as SciPy does, and measure less, which pays in many columns. Only few rows have room."""
    has_room = index.n_rows <= _MOST_ROWS_FOR_WARD_BY_LINES
    if not (has_room and index.rows.shape[1] >= _COLUMNS_FOR_LINES):
        pairs, heights, is_in_doubt = merge_by_variance(index)
        if not (has_room and is_in_doubt):
            return pairs, heights
    return merge_by_lines(index, index.n_rows, "ward")


def _matrix_of(index: Index, is_precomputed: bool) -> np.ndarray:
    if not is_precomputed:
        matrix = index.matrix(None, np.float64)
        return np.fmin(matrix, np.inf, out=matrix)
    return np.ascontiguousarray(index.rows)


def link_along(index: Index, method: str, edges: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The same, if only those may merge that share one of the `edges`. These are distinct and connect all rows."""
    if not np.isfinite(distances).all():
        raise UndefinedDistanceError
    if method == "single":
        return linkage_matrix(edges, distances, index.n_rows)
    sizes = np.ones(index.n_rows)
    centroids, unit = centroids_of(index, sizes) if method == "ward" else (None, 1.0)
    pairs, heights = merge_along(edges, distances / unit, sizes, method == "average", centroids)
    return linkage_matrix(pairs, heights * unit, index.n_rows, sorts=False)
