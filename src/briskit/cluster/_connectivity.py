"""A user's graph of which rows may merge, as edges that connect all rows, with their distances."""

import warnings
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.distance.index import Index
from briskit._engines.distance.tiles import Fold, Tiles
from briskit._errors import InputError
from briskit._memory import refuse_beyond_memory
from briskit.metrics._space import Space

_BYTES_OF_EDGE = 150


def read_edges(connectivity: Any, n_rows: int) -> np.ndarray:
    """The distinct pairs with an entry other than zero in either direction, lower row first."""
    try:
        graph = sparse.csr_array(connectivity if sparse.issparse(connectivity) else np.asarray(connectivity, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"connectivity must be a square matrix of numbers: {error}.") from None
    if graph.shape != (n_rows, n_rows):
        raise InputError(f"Wrong shape for connectivity matrix: {graph.shape}, where X has {n_rows} rows.")
    if np.isnan(graph.data).any():
        raise InputError("connectivity contains NaN. Put 0 where two rows are not connected.")
    graph = graph.astype(bool)
    return np.column_stack(sparse.triu(graph + graph.T, 1, format="csr").nonzero())


def connect(space: Space, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The edges, with a shortest one between every two components; their distances; the number of components."""
    graph = sparse.coo_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(space.n_rows, space.n_rows))
    n_components, components = connected_components(graph, directed=False)
    if n_components > 1:
        work, advice = f"Joining {n_components:,} components of the connectivity", "Give each row more neighbours."
        refuse_beyond_memory(n_components**2 // 2 * _BYTES_OF_EDGE, work, advice)
        warnings.warn(
            f"the number of connected components of the connectivity matrix is {n_components}, so every two of them "
            "are joined at their nearest rows.",
            stacklevel=2,
        )
        edges = np.concatenate([edges, *_bridges(space, components)])
    return edges, _lengths(space, edges), n_components


def _bridges(space: Space, components: np.ndarray) -> list[np.ndarray]:
    order, bounds, bridges = components.argsort(kind="stable"), np.append(0, np.bincount(components).cumsum()), []
    for component, (start, end) in enumerate(pairwise(bounds[:-1])):
        own, later = order[start:end], order[end:]
        distances, nearest = _nearest(space, own, later)
        closest = np.lexsort((distances, components[later]))[bounds[component + 1 : -1] - end]
        bridges.append(np.sort(np.column_stack([own[nearest[closest]], later[closest]]), axis=1))
    return bridges


def _nearest(space: Space, rows: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if space.metric == "precomputed":
        block = space.rows[np.ix_(queries, rows)]
        return block.min(axis=1), block.argmin(axis=1)
    index = Index(space.rows[rows], space.index.metric) if space.index.has_tiles else space.of_rows(rows).index
    distances, nearest = index.nearest(space.rows[queries], 1)
    return distances[:, 0], nearest[:, 0]


def _lengths(space: Space, edges: np.ndarray) -> np.ndarray:
    index, lengths = space.index, np.empty(len(edges))
    if space.metric == "precomputed":
        return space.rows[edges[:, 0], edges[:, 1]].astype(np.float64)
    if not index.has_tiles or index.metric.formula.fold is Fold.MISMATCHES_OF_SETS:
        for start, end in pairwise([0, *np.flatnonzero(np.diff(edges[:, 0])) + 1, len(edges)]):
            lengths[start:end] = space.distances_of(edges[start, 0], edges[start:end, 1])
        return lengths
    points = index.placed(space.rows)

    def measure(part: slice) -> None:  # every other fold sees only differences, so these are measured from zero
        differences = points.take(edges[part, 0], axis=0) - points.take(edges[part, 1], axis=0)
        Tiles(differences, index.metric.formula).fill(np.zeros((1, points.shape[1])), lengths[part])

    in_parallel(measure, row_ranges(len(edges), points.shape[1], 1 << 16), len(edges) * points.shape[1])
    return index.metric.distances(lengths)
