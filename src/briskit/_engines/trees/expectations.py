"""What trees predict when only some columns are known: Friedman's (2001) weighted traversal, for 64 points at once.

At a split on an unknown column a point goes both ways, by the shares of training weight. The product of those shares
is the same for every point that reaches a node, so points travel together as the bits of a mask.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.sides import MASK_BITS, add_to_masked, going_left, left_share
from briskit._engines.trees.state import FLAG_BITS, Nodes
from briskit._engines.trees.used_columns import Narrowed
from briskit._runtime import run_tasks
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import WIDTH
from briskit._runtime.structs import Floats, Int32s, Int64s, Struct, size, struct_at

_VISITS_WORTH_THREADS = 1 << 17
_NODES_IN_A_TASK = 1 << 20

_VISIT = np.dtype([("node", "i8"), ("points", "i8"), ("weight", "f8")])
Visits = Annotated[Any, _VISIT]


class Traversal(Struct):
    trees: Int64s  # the addresses of their `Nodes`
    like: Nodes  # only lends its type
    values_of: Int32s  # by column: where its values begin, or -1 if it is unknown
    values: Floats
    totals: Floats  # (channels, points)
    waiting: Visits


def expected_sums(model: Narrowed, columns: NDArray[np.intp], points: np.ndarray, n_threads: int) -> np.ndarray:
    """The expected sum of the trees' values, as (points, channels). `points` has a value for each of `columns`."""
    n_masks, places = -(-len(points) // MASK_BITS), model.places(columns)
    values_of = np.full(len(model.used), -1, np.int32)
    values_of[places[places >= 0]] = np.flatnonzero(places >= 0) * MASK_BITS
    padded = points.take(np.arange(n_masks * MASK_BITS), axis=0, mode="clip")
    values = np.ascontiguousarray(padded.reshape(n_masks, MASK_BITS, len(columns)).transpose(0, 2, 1), np.float64)
    # The runs of trees depend on the model alone, so the sums do not depend on the number of threads.
    runs = np.split(model.addresses, 1 + np.flatnonzero(np.diff(model.n_nodes.cumsum() // _NODES_IN_A_TASK)))
    totals, jobs = np.zeros((len(runs), n_masks, model.n_channels, MASK_BITS)), dict[int, Traversal]()

    def traverse_run(index: int, worker: int) -> None:
        if worker not in jobs:
            jobs[worker] = Traversal(values_of=values_of, waiting=np.empty(model.n_nodes.max() // 2 + 1, _VISIT))
        job, (run, mask) = jobs[worker], divmod(index, n_masks)
        job.trees, job.values, job.totals = runs[run], values[mask], totals[run, mask]
        traverse(job)

    is_large = n_masks * model.n_nodes.sum() > _VISITS_WORTH_THREADS
    run_tasks(traverse_run, len(runs) * n_masks, n_threads if is_large else 1)
    return totals.sum(axis=0).transpose(0, 2, 1).reshape(-1, model.n_channels)[: len(points)]


@kernel
def traverse(job: Traversal) -> None:
    waiting, n_vectors = job.waiting, MASK_BITS // WIDTH
    for tree in range(size(job.trees)):
        nodes, n_waiting = struct_at(job.trees, tree, job.like), 1
        waiting[0].node, waiting[0].points, waiting[0].weight = 0, -1, 1.0
        while n_waiting:
            n_waiting -= 1
            node, points, weight = waiting[n_waiting].node, waiting[n_waiting].points, waiting[n_waiting].weight
            while points and nodes.splits[node].right:
                first, right = job.values_of[nodes.splits[node].column >> FLAG_BITS], waiting[n_waiting]
                right.node, right.points, right.weight = node + nodes.splits[node].right, points, weight
                if first >= 0:
                    points &= going_left(nodes, node, job.values, first, n_vectors)
                    right.points ^= points
                else:
                    share = left_share(nodes, node)
                    weight, right.weight = weight * share, weight * (1 - share)
                node, n_waiting = node + 1, n_waiting + (right.points != 0)
            if points:
                for at in range(nodes.value_starts[node], nodes.value_starts[node + 1]):
                    first = nodes.value_channels[at] * MASK_BITS
                    add_to_masked(job.totals, first, n_vectors, points, weight * nodes.values[at])
