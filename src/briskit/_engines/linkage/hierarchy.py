"""The driver: which method serves each linkage, and where its distances come from."""

from collections.abc import Callable

import numpy as np

from briskit._engines.distance.index import Index
from briskit._engines.distance.tiles import MANY_COLUMNS
from briskit._engines.linkage.constrained import merge_along
from briskit._engines.linkage.dendrogram import linkage_matrix
from briskit._engines.linkage.measuring import UndefinedDistanceError
from briskit._engines.linkage.spanning import span, span_row_by_row
from briskit._engines.linkage.stored import bytes_of_lines, merge_by_lines, merge_in_matrix
from briskit._engines.linkage.ward import centroids_of, merge_by_variance
from briskit._memory import refuse_beyond_memory

_MOST_ROWS_FOR_WARD_BY_LINES = 4096  # 68 MB


def link_all(
    index: Index, method: str, is_precomputed: bool, distances_of: Callable[[int, np.ndarray], np.ndarray]
) -> np.ndarray:
    """The linkage matrix, if any two clusters may merge. A merge's two nodes are in no order.

    `distances_of(row, others)` serves where the index has no tiles.
    """
    if method == "ward":
        return linkage_matrix(*_ward_merges(index), index.n_rows)
    if method != "single":
        return linkage_matrix(*_stored_merges(index, method, is_precomputed), index.n_rows)
    if index.has_tiles or is_precomputed:
        return linkage_matrix(*span(_source(index), index.n_rows), index.n_rows)
    return linkage_matrix(*span_row_by_row(distances_of, index.n_rows), index.n_rows)


def _ward_merges(index: Index) -> tuple[np.ndarray, np.ndarray]:
    """Lines break every tie as SciPy does, but only a small table may take so much memory."""
    pairs, heights, is_in_doubt = merge_by_variance(index)
    if is_in_doubt and index.n_rows <= _MOST_ROWS_FOR_WARD_BY_LINES:
        return merge_by_lines(index, index.n_rows, "ward")
    return pairs, heights


def _stored_merges(index: Index, method: str, is_precomputed: bool) -> tuple[np.ndarray, np.ndarray]:
    # The order of a fold's values is that of the distances, which is all that complete linkage needs.
    has_values = index.has_tiles and (method == "complete" or index.metric.root in (1, 2))
    by_lines = is_precomputed or (has_values and index.rows.shape[1] < MANY_COLUMNS)
    refuse_beyond_memory(
        bytes_of_lines(index.n_rows) if by_lines else 8 * index.n_rows**2,
        f"{method.capitalize()} linkage of {index.n_rows:,} rows",
        "Ward and single linkage need only linear memory, and so does any with a sparse connectivity.",
    )
    return merge_by_lines(_source(index), index.n_rows, method) if by_lines else merge_in_matrix(index, method)


def _source(index: Index) -> Index | np.ndarray:
    """Of one with tiles, or of precomputed distances."""
    return index if index.has_tiles else np.ascontiguousarray(index.rows)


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
