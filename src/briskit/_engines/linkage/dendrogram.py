"""SciPy's linkage matrix: a line for each merge, with its two nodes, its height and its size."""

from heapq import heappush, heappushpop

import numpy as np

from briskit._engines.density.sets import flatten, root_of
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, Int32s, entry, size


def linkage_matrix(pairs: np.ndarray, heights: np.ndarray, n_rows: int, sorts: bool = True) -> np.ndarray:
    """From a row of each of two clusters. A pair that is already in one is passed over, as in Kruskal's method."""
    order = heights.argsort(kind="stable") if sorts else slice(None)
    matrix, parents = np.empty((n_rows - 1, 4)), np.arange(2 * n_rows - 1, dtype=np.int32)
    entry(_number)(np.ascontiguousarray(pairs[order], np.int32), heights[order], parents, np.ones(len(parents)), matrix)
    return matrix


@kernel
def _number(pairs: Int32s, heights: Floats, parents: Int32s, sizes: Floats, matrix: Floats) -> None:
    node, at = size(matrix) // 4 + 1, 0
    for pair in range(size(heights)):
        one, other = root_of(parents, pairs[2 * pair]), root_of(parents, pairs[2 * pair + 1])
        if one != other:
            parents[one], parents[other], sizes[node] = node, node, sizes[one] + sizes[other]
            matrix[at], matrix[at + 1], matrix[at + 2], matrix[at + 3] = one, other, heights[pair], sizes[node]
            node, at = node + 1, at + 4


def top_nodes(children: np.ndarray, n_clusters: int) -> np.ndarray:
    """Those left when the last merges are undone. They stay in the order of the heap, which scikit-learn numbers by."""
    n_rows = len(children) + 1
    heap = [2 - 2 * n_rows]
    for one, other in children[n_rows - n_clusters :][::-1].tolist():
        heappush(heap, -one)
        heappushpop(heap, -other)
    return -np.array(heap)


def labels_under(children: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """For each row, the position among the `top_nodes` of the one above it."""
    n_rows, last = len(children) + 1, 2 * len(children)
    kept = children[: n_rows - len(nodes)]
    parents = np.arange(last + 1, dtype=np.int32)  # counted from the last node, so that parents come first
    parents[last - kept] = last - n_rows - np.arange(len(kept))[:, None]
    entry(flatten)(parents)
    labels = np.empty(last + 1, np.intp)
    labels[last - nodes] = np.arange(len(nodes))
    return labels[parents[::-1][:n_rows]]
