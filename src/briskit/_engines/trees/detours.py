"""Predicting many variants of each row, which differ from it in a few columns, without walking each from the root.

A *group* is a set of columns, with up to 64 substitutes for their values: its *variants*, the bits of a mask. A row
walks a tree once, and all variants follow it. Those that a split on their group's column sends the other way leave on
one *detour*, which forks again only at such a split. Every variant reaches one leaf of each tree, and the trees are
added in order, so each total has the bits that predicting the changed row would give.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.sides import MASK_BITS, add_to_masked, each_goes_left, goes_left, going_left
from briskit._engines.trees.state import FLAG_BITS, HAS_MANY_LEVELS, SPLIT, Nodes
from briskit._engines.trees.used_columns import Narrowed
from briskit._engines.trees.walking import _fetch
from briskit._runtime import run_tasks
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, pairs_at, store, take
from briskit._runtime.lanes import WIDTH, bits, count_bits, partitioned, smaller, to_int32, where
from briskit._runtime.structs import Floats, Int32s, Int64s, Routine, Struct, aligned, call, size, start_of, struct_at

_CELLS_IN_A_RESULT = 1 << 24
_VECTORS_IN_A_ROW = 1 << 8
_CELLS_IN_A_BLOCK = 1 << 17
_MOST_ROWS_IN_A_BLOCK = 1 << 11
_WALKS_IN_A_BLOCK = 1 << 24  # variants x rows x trees: a fraction of a second, for Ctrl-C
_WALKS_WORTH_THREADS = 1 << 16
_WALKERS_IN_A_RUN, _SPLIT_BYTES = 256, SPLIT.itemsize
# A walker is one word: its node, above that its row, and above that its group.
_ROW_SHIFT, _GROUP_SHIFT = 32, 48
_NODE_MASK, _ROW_MASK = (1 << _ROW_SHIFT) - 1, (1 << _GROUP_SHIFT - _ROW_SHIFT) - 1


class Detours(Struct):
    trees: Int64s  # the addresses of their `Nodes`
    like: Nodes  # only lends its type
    rows: Floats
    n_rows: int
    n_columns: int
    n_channels: int
    n_groups: int
    n_vectors: int
    all_variants: int
    group_of: Int32s  # by column; -1 if it is in none
    substitutes_of: Int32s  # by column: where its substitutes begin among a row's
    substitutes: Floats
    row_stride: int  # of the substitutes; 0 if all rows share them
    totals: Floats  # (rows, channels, groups, variants)

    following: Int64s  # (rows, groups): the variants that are still on the row's own path
    leaves: Int32s
    on_path: Int64s
    # Detours that are under way, held at a fork, or ended: each is a walker and its variants.
    walkers: Int64s
    variants: Int64s
    n_walkers: int
    held: Int64s
    held_variants: Int64s
    ended: Int64s
    ended_variants: Int64s
    n_ended: int
    # For a run of walkers: the address of each one's node, the node's two words, its column, and the row's cell there.
    addresses: Int64s
    thresholds: Int64s
    links: Int64s
    columns: Int32s
    cells: Int32s

    walk_rows: Routine
    walk_detours: Routine


def at_once(model: Narrowed, n_rows: int, n_variants: int) -> tuple[int, int]:
    """How many variants, and how many groups, one call of `sums_of_variants` should get."""
    room = max(1, _CELLS_IN_A_RESULT // (n_rows * model.n_channels))
    n_variants = min(n_variants, MASK_BITS, room)
    return n_variants, min(room // n_variants, _VECTORS_IN_A_ROW // -(-n_variants // WIDTH))


def sums_of_variants(
    model: Narrowed,
    X: Any,
    start: NDArray[np.float64],
    groups: NDArray[np.integer],
    n_variants: int,
    substitutes: Callable[[slice], np.ndarray],
    n_threads: int,
) -> NDArray[np.float64]:
    """`start` plus the leaves' values, as (groups, variants, rows, channels).

    `groups` is (groups, columns in each), of different columns of `X`, which is a float array or a CSR matrix.
    `substitutes(rows)` gives their values as (rows, columns of all groups, variants), or one row that serves for all.
    """
    n_rows, n_groups, n_channels = X.shape[0], len(groups), model.n_channels
    width = -(-n_variants // WIDTH) * WIDTH
    places = model.places(groups.ravel())
    used = np.flatnonzero(places >= 0)
    group_of, substitutes_of = np.full((2, len(model.used)), -1, np.int32)
    group_of[places[used]], substitutes_of[places[used]] = used // max(1, groups.shape[1]), used * width

    walks = n_groups * width * len(model.trees)
    n_threads = n_threads if n_rows * walks > _WALKS_WORTH_THREADS else 1
    cells = n_groups * width * (n_channels + 1) + len(model.used)
    block_rows = max(
        1, min(-(-n_rows // n_threads), _MOST_ROWS_IN_A_BLOCK, _CELLS_IN_A_BLOCK // cells, _WALKS_IN_A_BLOCK // walks)
    )
    result, jobs = np.empty((n_groups, n_variants, n_rows, n_channels)), dict[int, Detours]()

    def new_job() -> Detours:
        job = Detours(trees=model.addresses, n_columns=len(model.used), n_channels=n_channels, n_groups=n_groups)
        job.n_vectors, job.all_variants = width // WIDTH, ~(-1 << n_variants) if n_variants < MASK_BITS else -1
        job.group_of, job.substitutes_of = group_of, substitutes_of
        job.substitutes = aligned(block_rows * groups.size * width, np.float64).reshape(block_rows, groups.size, width)
        job.totals = aligned(block_rows * n_channels * n_groups * width, np.float64)
        job.following = np.empty(block_rows * n_groups, np.int64)
        job.leaves, job.on_path = np.empty(block_rows, np.int32), np.empty(block_rows, np.int64)
        most_detours = block_rows * n_groups * n_variants + WIDTH  # no two share a variant
        lists = np.empty((6, most_detours), np.int64)
        job.walkers, job.variants, job.held, job.held_variants, job.ended, job.ended_variants = lists
        job.addresses, job.thresholds, job.links = aligned(3 * _WALKERS_IN_A_RUN, np.int64).reshape(3, -1)
        job.columns, job.cells = aligned(2 * _WALKERS_IN_A_RUN, np.int32).reshape(2, -1)
        job.walk_rows, job.walk_detours = walk_rows, walk_detours
        return job

    def sum_block(index: int, worker: int) -> None:
        job = jobs[worker] = jobs.get(worker) or new_job()
        rows = slice(index * block_rows, (index + 1) * block_rows)
        job.rows, values = model.block(X, rows), substitutes(rows)
        job.n_rows, job.row_stride = len(job.rows), groups.size * width * (len(values) > 1)
        job.substitutes[: len(values), :, :n_variants] = values
        totals = job.totals.reshape(block_rows, n_channels, n_groups, width)[: job.n_rows]
        totals[:] = start[:, None, None]
        add_trees(job)
        for channel in range(n_channels):
            result[:, :, rows, channel] = totals[:, channel, :, :n_variants].transpose(1, 2, 0)

    run_tasks(sum_block, -(-n_rows // block_rows), n_threads)
    return result


@kernel
def add_trees(job: Detours) -> None:
    n_groups, n_vectors, n_channels = job.n_groups, job.n_vectors, job.n_channels
    following, totals, width = job.following, job.totals, n_vectors * WIDTH
    for tree in range(size(job.trees)):
        nodes = struct_at(job.trees, tree, job.like)
        starts, channels, values = nodes.value_starts, nodes.value_channels, nodes.values
        _fetch(nodes, job.n_rows * 2 * n_groups)
        call(job.walk_rows, job, tree)
        for row in range(job.n_rows):
            for at in range(starts[job.leaves[row]], starts[job.leaves[row] + 1]):
                first, value = (row * n_channels + channels[at]) * n_groups, values[at]
                for group in range(n_groups):
                    add_to_masked(totals, (first + group) * width, n_vectors, following[row * n_groups + group], value)
        call(job.walk_detours, job, tree)
        for i in range(job.n_ended):
            leaf, row, group = _unpacked(job.ended[i])
            for at in range(starts[leaf], starts[leaf + 1]):
                first = (row * n_channels + channels[at]) * n_groups
                add_to_masked(totals, (first + group) * width, n_vectors, job.ended_variants[i], values[at])


@inlined
def _unpacked(walker: int) -> tuple[int, int, int]:
    return walker & _NODE_MASK, walker >> _ROW_SHIFT & _ROW_MASK, walker >> _GROUP_SHIFT


@routine
def walk_rows(job: Detours, tree: int) -> int:
    """Take each row to its leaf, and start the detours. Rows step in turn, so that their loads overlap."""
    nodes, on_path, following = struct_at(job.trees, tree, job.like), job.on_path, job.following
    for at in range(job.n_rows * job.n_groups):
        following[at] = job.all_variants
    for row in range(job.n_rows):
        on_path[row], job.leaves[row] = row << _ROW_SHIFT, 0
    n_moving, n_walkers = job.n_rows * (nodes.n_nodes > 1), 0
    while n_moving:
        n_before, n_moving = n_moving, 0
        for i in range(n_before):
            walker = on_path[i]
            node, row, _ = _unpacked(walker)
            column, right = nodes.splits[node].column >> FLAG_BITS, nodes.splits[node].right
            is_left, group = goes_left(nodes, node, job.rows[row * job.n_columns + column]), job.group_of[column]
            if group >= 0:
                first = row * job.row_stride + job.substitutes_of[column]
                leaving = going_left(nodes, node, job.substitutes, first, job.n_vectors) ^ -is_left
                leaving &= following[row * job.n_groups + group]
                following[row * job.n_groups + group] ^= leaving
                job.walkers[n_walkers] = walker + where(is_left, right, 1) | group << _GROUP_SHIFT
                job.variants[n_walkers] = leaving
                n_walkers += leaving != 0
            stride = where(is_left, 1, right)
            on_path[n_moving], job.leaves[row] = walker + stride, node + stride
            n_moving += nodes.splits[node + stride].right > 0
    job.n_walkers = n_walkers
    return 0


@routine
def walk_detours(job: Detours, tree: int) -> int:
    """Take each detour to its leaf."""
    nodes, job.n_ended = struct_at(job.trees, tree, job.like), 0
    while job.n_walkers:
        _fork(job, nodes, _step(job, nodes))
    return 0


@inlined
def _step(job: Detours, nodes: Nodes) -> int:
    """Move the detours one node on, eight at a time and with no branch.

    Those at a leaf go to `ended`. Those whose variants may part, and the rare ones at a split on many levels, are held
    for `_fork`; their number is returned.
    """
    walkers, variants, n_walkers = job.walkers, job.variants, job.n_walkers
    addresses, thresholds, links, columns, cells = job.addresses, job.thresholds, job.links, job.columns, job.cells
    store(walkers, n_walkers, walkers[0])  # lanes past the end walk along with the first
    n_moving, n_held, n_ended = 0, 0, job.n_ended
    for first in range(0, n_walkers, _WALKERS_IN_A_RUN):
        run = range(0, smaller(_WALKERS_IN_A_RUN, n_walkers - first), WIDTH)
        for i in run:
            store(addresses, i, (load(walkers, first + i) & _NODE_MASK) * _SPLIT_BYTES + start_of(nodes.splits))
        for i in run:
            threshold, link = pairs_at(addresses, i)
            column, row = to_int32(link) >> FLAG_BITS, to_int32(load(walkers, first + i) >> _ROW_SHIFT) & _ROW_MASK
            store(thresholds, i, threshold)
            store(links, i, link)
            store(columns, i, column)
            store(cells, i, row * job.n_columns + column)
        for i in run:
            walker, mask, link = load(walkers, first + i), load(variants, first + i), load(links, i)
            is_left = each_goes_left(load(thresholds, i), link, take(job.rows, cells, i, 1))
            is_own = take(job.group_of, columns, i, 1) == to_int32(walker >> _GROUP_SHIFT)
            present = (1 << smaller(n_walkers - first - i, WIDTH)) - 1
            inner = bits(link >> 32 > 0) & present
            held = bits(is_own | (link & HAS_MANY_LEVELS > 0)) & inner
            n_ended = _keep(job.ended, job.ended_variants, n_ended, walker, mask, present ^ inner)
            n_held = _keep(job.held, job.held_variants, n_held, walker, mask, held)
            n_moving = _keep(walkers, variants, n_moving, walker + where(is_left, 1, link >> 32), mask, inner ^ held)
    job.n_walkers, job.n_ended = n_moving, n_ended
    return n_held


@inlined
def _keep(walkers: Any, variants: Any, count: int, walker: Any, mask: Any, lanes: int) -> int:
    store(walkers, count, partitioned(walker, lanes))
    store(variants, count, partitioned(mask, lanes))
    return count + count_bits(lanes)


@inlined
def _fork(job: Detours, nodes: Nodes, n_held: int) -> None:
    walkers, variants, n_walkers = job.walkers, job.variants, job.n_walkers
    for i in range(n_held):
        walker, mask = job.held[i], job.held_variants[i]
        node, row, group = _unpacked(walker)
        column = nodes.splits[node].column >> FLAG_BITS
        if job.group_of[column] == group:
            first = row * job.row_stride + job.substitutes_of[column]
            left = going_left(nodes, node, job.substitutes, first, job.n_vectors) & mask
        else:
            left = -goes_left(nodes, node, job.rows[row * job.n_columns + column]) & mask
        walkers[n_walkers], variants[n_walkers] = walker + 1, left
        n_walkers += left != 0
        walkers[n_walkers], variants[n_walkers] = walker + nodes.splits[node].right, mask ^ left
        n_walkers += left != mask
    job.n_walkers = n_walkers
