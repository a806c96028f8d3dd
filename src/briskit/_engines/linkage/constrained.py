"""Linkage along the edges of a graph: only clusters that share an edge may merge.

Each cluster lists its *ends* of edges; end `2 e + 1` is opposite end `2 e`. A tournament over the edges keeps the
lowest on top. Two edges that come to join the same clusters become one, whose height is the larger, or the mean by the
sizes of the merged clusters. Ward's heights come afresh from the centroids.
"""

import numpy as np

from briskit._engines.linkage.state import Centroids
from briskit._engines.linkage.ward import absorb, height_by_centroids
from briskit._runtime import report_progress
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.structs import Floats, Int32s, Int64s, Struct, entry, size

_NONE, _LAST_RANK = -1, 2**63 - 1
_CYCLES_OF_CALL = 1e8


class Graph(Struct):
    is_average: bool
    is_ward: bool
    centroids: Centroids
    sizes: Floats  # by slot, as are the next three
    nodes: Int64s
    first_ends: Int64s
    edges_to: Int64s  # during a merge, the kept cluster's edge to each other
    slots: Int64s  # by end; none once its edge is gone
    next_ends: Int64s
    values: Floats  # by edge
    ranks: Int64s  # by edge: among equal heights, older clusters go first
    winners: Int64s
    n_merges: int
    pairs: Int32s
    heights: Floats


def merge_along(
    edges: np.ndarray, values: np.ndarray, sizes: np.ndarray, is_average: bool, centroids: Centroids | None
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows and their heights, in the order of merging. `edges` are distinct pairs that connect all rows."""
    n_rows = len(sizes)
    graph = Graph(is_average=is_average, sizes=sizes, nodes=np.arange(n_rows), slots=edges.astype(np.int64, order="C"))
    if centroids:
        graph.is_ward, graph.centroids = True, centroids
    graph.first_ends, graph.edges_to = np.full((2, n_rows), _NONE)
    graph.next_ends, graph.winners = np.empty((2, 2 * len(edges)), np.int64)
    graph.values, graph.ranks = values.copy(), edges.max(axis=1).astype(np.int64) << 32 | edges.min(axis=1)
    graph.pairs, graph.heights = np.empty((n_rows - 1, 2), np.int32), np.empty(n_rows - 1)
    entry(_start)(graph)
    while graph.n_merges < n_rows - 1:
        entry(_merge_edges)(graph, int(_CYCLES_OF_CALL / (300 + 4 * (centroids.n_columns if centroids else 0))) + 1)
        report_progress("Merging", graph.n_merges, n_rows - 1)
    return graph.pairs, graph.heights


@kernel
def _start(graph: Graph) -> None:
    n_edges = size(graph.values)
    for end in range(2 * n_edges):
        _attach(graph, end, graph.slots[end])
        graph.winners[n_edges + end // 2] = end // 2
    for match in range(n_edges - 1, 0, -1):
        graph.winners[match] = _winner(graph, match)


@inlined
def _attach(graph: Graph, end: int, slot: int) -> None:
    graph.slots[end], graph.next_ends[end], graph.first_ends[slot] = slot, graph.first_ends[slot], end


@inlined
def _winner(graph: Graph, match: int) -> int:
    one, other, values = graph.winners[2 * match], graph.winners[2 * match + 1], graph.values
    is_first = (values[one] < values[other]) | (values[one] == values[other]) & (graph.ranks[one] < graph.ranks[other])
    return one if is_first else other


@routine
def _replay(graph: Graph, edge: int, value: float, rank: int) -> None:
    graph.values[edge], graph.ranks[edge] = value, rank
    match = (size(graph.values) + edge) // 2
    while match:
        winner = _winner(graph, match)
        if winner == graph.winners[match] and winner != edge:
            return
        graph.winners[match], match = winner, match // 2


@inlined
def _remove(graph: Graph, edge: int) -> None:
    graph.slots[2 * edge] = graph.slots[2 * edge + 1] = _NONE
    _replay(graph, edge, np.inf, _LAST_RANK)


@kernel
def _merge_edges(graph: Graph, n_ends: int) -> None:
    """Until about so many ends have been handled."""
    while n_ends > 0 and graph.n_merges < size(graph.heights):
        edge, merge = graph.winners[1], graph.n_merges
        gone, kept = graph.slots[2 * edge], graph.slots[2 * edge + 1]
        graph.pairs[2 * merge], graph.pairs[2 * merge + 1], graph.heights[merge] = gone, kept, graph.values[edge]
        _remove(graph, edge)
        _gather_ends(graph, gone, kept)
        if graph.is_ward:
            absorb(graph.centroids, gone, kept)
        graph.sizes[kept] += graph.sizes[gone]
        graph.nodes[kept], graph.n_merges, end = size(graph.sizes) + merge, merge + 1, graph.first_ends[kept]
        while end != _NONE:
            other = graph.slots[end ^ 1]
            if graph.is_ward:
                rank = graph.nodes[kept] << 32 | graph.nodes[other]
                _replay(graph, end // 2, height_by_centroids(graph.centroids, kept, other), rank)
            graph.edges_to[other], end, n_ends = _NONE, graph.next_ends[end], n_ends - 1


@routine
def _gather_ends(graph: Graph, gone: int, kept: int) -> None:
    """List the living ends of both clusters under the kept one, a single end for each neighbour."""
    heads, graph.first_ends[kept] = (graph.first_ends[kept], graph.first_ends[gone]), _NONE
    for head in heads:
        following = head
        while following != _NONE:
            end, following = following, graph.next_ends[following]
            other = graph.slots[end ^ 1]
            if other == _NONE:
                continue
            twin = graph.edges_to[other]
            if twin == _NONE:
                graph.edges_to[other] = end // 2
                _attach(graph, end, kept)
                continue
            if not graph.is_ward:
                ours, theirs, sizes = graph.values[twin], graph.values[end // 2], graph.sizes
                mean = (sizes[kept] * ours + sizes[gone] * theirs) / (sizes[kept] + sizes[gone])
                _replay(graph, twin, mean if graph.is_average else max(ours, theirs), graph.ranks[twin])
            _remove(graph, end // 2)
