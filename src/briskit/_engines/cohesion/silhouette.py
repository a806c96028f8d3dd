"""The silhouette (Rousseeuw, 1987), from each row's distances to all others, none of which is kept."""

import numpy as np

from briskit._engines.cohesion.strips import lesser, sums_by_strips
from briskit._engines.distance.index import Index
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import take
from briskit._runtime.lanes import WIDTH, float_lanes, total
from briskit._runtime.structs import Floats, Int32s, Int64s, entry, size, tail


def silhouettes(index: Index, labels: np.ndarray) -> np.ndarray:
    """`labels` are int32, and every cluster from 0 up has a row. A row with an undefined distance gets NaN."""
    sizes = np.bincount(labels)
    order, ends = labels.argsort(kind="stable").astype(np.int32), sizes.cumsum()
    summed = sums_by_strips if index.has_tiles and index.metric.root in (1, 2) else _sums_by_rows
    own_sums, nearest = summed(index, labels, order, ends)
    n_others = sizes[labels] - 1
    with np.errstate(invalid="ignore", divide="ignore"):
        own = own_sums / n_others
        scores = (nearest - own) / np.maximum(own, nearest)
    scores[(n_others == 0) | ((own == 0) & (nearest == 0))] = 0
    return scores


def _sums_by_rows(
    index: Index, labels: np.ndarray, order: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sum of distances within its cluster, and its least mean distance to another. Any route will do."""
    n_rows = index.n_rows
    own_sums, nearest = np.empty(n_rows), np.empty(n_rows)

    def add(block: slice, values: np.ndarray) -> None:
        distances = index.metric.distances(values[: (block.stop - block.start) * n_rows])
        distances[block.start :: n_rows + 1] = 0  # even for a row without a direction
        entry(_sum_by_cluster)(distances, order, ends, labels[block], own_sums[block], nearest[block])

    index.each_block(index.rows, add, extra=4)
    return own_sums, nearest


@kernel
def _sum_by_cluster(
    distances: Floats, order: Int32s, ends: Int64s, labels: Int32s, own_sums: Floats, nearest: Floats
) -> None:
    for query in range(size(labels)):
        row, start, least = tail(distances, query * size(order)), 0, np.inf
        for cluster in range(size(ends)):
            end, lanes = ends[cluster], float_lanes(0.0)
            whole = end - (end - start) % WIDTH
            for at in range(start, whole, WIDTH):
                lanes += take(row, order, at, 1)
            summed = total(lanes)
            for at in range(whole, end):
                summed += row[order[at]]
            if cluster == labels[query]:
                own_sums[query] = summed
            else:
                least = lesser(summed / (end - start), least)
            start = end
        nearest[query] = least
