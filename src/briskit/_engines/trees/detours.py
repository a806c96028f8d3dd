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

from briskit._engines.trees.sides import MASK_BITS, add_to_masked, goes_left, going_left
from briskit._engines.trees.state import FLAG_BITS, Nodes
from briskit._engines.trees.used_columns import Narrowed
from briskit._runtime import run_tasks
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lanes import WIDTH, where
from briskit._runtime.structs import Floats, Int32s, Int64s, Routine, Struct, aligned, call, size, struct_at

_CELLS_IN_A_RESULT = 1 << 24
_VECTORS_IN_A_ROW = 1 << 8
_CELLS_IN_A_BLOCK = 1 << 17
_MOST_ROWS_IN_A_BLOCK = 1 << 11
_WALKS_IN_A_BLOCK = 1 << 24  # variants x rows x trees: a fraction of a second, for Ctrl-C
_WALKS_WORTH_THREADS = 1 << 16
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
    # Detours under way, and those that have ended, each as a walker and its variants.
    walkers: Int64s
    variants: Int64s
    n_walkers: int
    ended: Int64s
    ended_variants: Int64s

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
        most_detours = block_rows * n_groups * n_variants + 1  # no two share a variant
        job.walkers, job.variants, job.ended, job.ended_variants = np.empty((4, most_detours), np.int64)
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
        call(job.walk_rows, job, tree)
        for row in range(job.n_rows):
            for at in range(starts[job.leaves[row]], starts[job.leaves[row] + 1]):
                first, value = (row * n_channels + channels[at]) * n_groups, values[at]
                for group in range(n_groups):
                    add_to_masked(totals, (first + group) * width, n_vectors, following[row * n_groups + group], value)
        for i in range(call(job.walk_detours, job, tree)):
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
    """Take each detour to its leaf, and return how many have ended."""
    nodes, rows, n_columns, group_of = struct_at(job.trees, tree, job.like), job.rows, job.n_columns, job.group_of
    walkers, variants, ended, ended_variants = job.walkers, job.variants, job.ended, job.ended_variants
    n_moving, n_ended = job.n_walkers, 0
    while n_moving:
        i, n_before, n_moving = 0, n_moving, 0
        while i < n_before:
            walker, mask = walkers[i], variants[i]
            node, row, group = _unpacked(walker)
            column, right = nodes.splits[node].column >> FLAG_BITS, nodes.splits[node].right
            is_left = goes_left(nodes, node, rows[row * n_columns + column])
            if where(right, group_of[column], -1) == group:
                first = row * job.row_stride + job.substitutes_of[column]
                left = going_left(nodes, node, job.substitutes, first, job.n_vectors) & mask
                is_left = left != 0
                walkers[n_before], variants[n_before] = walker + right, mask ^ left
                n_before += is_left & (left != mask)
                mask = where(is_left, left, mask)
            walkers[n_moving], variants[n_moving] = walker + where(is_left, 1, right), mask
            ended[n_ended], ended_variants[n_ended] = walker, mask
            i, n_moving, n_ended = i + 1, n_moving + (right > 0), n_ended + (right == 0)
    return n_ended
