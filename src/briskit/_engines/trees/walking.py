"""Moving rows through trees.

One row's path is a chain of dependent loads and unpredictable branches. So a few hundred *walkers*, each a row in a
tree, take one step each in turn, eight at a time and with no branch, and the processor overlaps their loads.
"""

import numpy as np

from briskit._engines.trees.state import FLAG_BITS, GAPS_GO_LEFT, HAS_MANY_LEVELS, IS_CATEGORICAL, SPLIT, Nodes, Splits
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, pairs_at, store, take
from briskit._runtime.lanes import (
    WIDTH,
    bits,
    bits_as_float,
    count_bits,
    larger,
    lowest_bit,
    mask_of,
    partitioned,
    smaller,
    to_int32,
    to_int64,
    where,
)
from briskit._runtime.structs import (
    Floats,
    Int32s,
    Int64s,
    Routine,
    Struct,
    aligned,
    call,
    prefetch,
    size,
    start_of,
    struct_at,
)

WALKERS = 512

_STEPS_IN_A_TURN = 4  # a leaf leads to itself, so a spare step does no harm
_SPLIT_BYTES = SPLIT.itemsize
_NODES_FETCHED_FOR_A_ROW = 16


class Walk(Struct):
    trees: Int64s  # the addresses of their `Nodes`
    like: Nodes  # only lends its type
    rows: Floats
    is_plain: bool  # no gaps and no categories

    # By walker: the address of its node, the node's two words, its row, its cell in that row, and its first number.
    addresses: Int64s
    thresholds: Int64s
    links: Int64s
    row_starts: Int32s
    cells: Int32s
    numbers: Int32s
    # By that number.
    tree_of: Int32s
    reached: Int64s

    take_turn: Routine
    look_up: Routine


def new_walk() -> Walk:
    walk = Walk(take_turn=take_turn, look_up=look_up)
    walk.addresses, walk.thresholds, walk.links, walk.reached = aligned(4 * (WALKERS + WIDTH), np.int64).reshape(4, -1)
    walk.row_starts, walk.cells, walk.numbers, walk.tree_of = aligned(4 * (WALKERS + WIDTH), np.int32).reshape(4, -1)
    return walk


@kernel
def fill_nodes(
    walk: Walk,
    trees: Int64s,
    index: int,
    splits: Splits,
    value_starts: Int32s,
    value_channels: Int32s,
    values: Floats,
    level_starts: Int32s,
    levels: Int32s,
) -> None:
    """Point the `Nodes` at `trees[index]` to these arrays. Making the struct in Python takes far longer."""
    nodes = struct_at(trees, index, walk.like)
    nodes.splits, nodes.value_starts, nodes.value_channels, nodes.values = splits, value_starts, value_channels, values
    nodes.level_starts, nodes.levels, nodes.n_nodes = level_starts, levels, size(splits)


@inlined
def place_of(places: Int32s, column: int) -> int:
    """Any column outside `places` gets the last, which is none. SciPy does not check its indices."""
    return places[smaller(column & 0xFFFFFFFF, size(places) - 1)]


@kernel
def spread_rows(block: Floats, places: Int32s, starts: Int64s, columns: Int32s, values: Floats) -> None:
    """Write CSR rows into a dense block, each column at its place if it has one. With no values, write zeros."""
    n_rows = size(starts) - 1
    n_columns = size(block) // n_rows
    for row in range(n_rows):
        for at in range(starts[row] - starts[0], starts[row + 1] - starts[0]):
            place = place_of(places, columns[at])
            if place:
                block[row * n_columns + place - 1] = values[at] if size(values) else 0.0


@kernel
def walk_rows(
    walk: Walk, trees: Int64s, cells: Floats, n_rows: int, is_plain: bool, totals: Floats, leaves: Int32s
) -> None:
    """Add to `totals`, as (rows, channels), or fill `leaves`, as (rows, trees). The other one is empty.

    Tree by tree, so that one stays in cache and each row adds its values in the same order in any batch.
    """
    walk.trees, walk.rows, walk.is_plain = trees, cells, is_plain
    addresses, row_starts, numbers, tree_of = walk.addresses, walk.row_starts, walk.numbers, walk.tree_of
    reached, n_trees, n_columns, n_channels = walk.reached, size(trees), size(cells) // n_rows, size(totals) // n_rows
    trees_at_once = larger(WALKERS // n_rows, 1)
    for first_tree in range(0, n_trees, trees_at_once):
        group = range(first_tree, smaller(first_tree + trees_at_once, n_trees))
        _fetch(struct_at(trees, first_tree, walk.like), n_rows)
        for first_row in range(0, n_rows, WALKERS):
            rows, i = range(first_row, smaller(first_row + WALKERS, n_rows)), 0
            for tree in group:
                root = start_of(struct_at(trees, tree, walk.like).splits)
                for row in rows:
                    addresses[i], row_starts[i], numbers[i], tree_of[i] = root, row * n_columns, i, tree
                    i += 1
            while i:
                i = call(walk.take_turn, walk, i)
            for tree in group:
                nodes = struct_at(trees, tree, walk.like)
                root, starts, channels, values = (
                    start_of(nodes.splits),
                    nodes.value_starts,
                    nodes.value_channels,
                    nodes.values,
                )
                for row in rows:
                    leaf, i = (reached[i] - root) // _SPLIT_BYTES, i + 1
                    if n_channels == 0:
                        leaves[row * n_trees + tree] = leaf
                    elif n_channels == 1:
                        totals[row] += values[starts[leaf]]
                    else:
                        for at in range(starts[leaf], starts[leaf + 1]):
                            totals[row * n_channels + channels[at]] += values[at]


@inlined
def _fetch(nodes: Nodes, n_rows: int) -> None:
    """Where the rows will touch much of a tree, reading it in order is far cheaper than missing it line by line."""
    if nodes.n_nodes < n_rows * _NODES_FETCHED_FOR_A_ROW:
        for start, n_bytes in (
            (start_of(nodes.splits), nodes.n_nodes * _SPLIT_BYTES),
            (start_of(nodes.value_starts), nodes.n_nodes * 4),
            (start_of(nodes.value_channels), size(nodes.values) * 4),
            (start_of(nodes.values), size(nodes.values) * 8),
        ):
            for address in range(start, start + n_bytes, 64):
                prefetch(address)


@routine
def take_turn(walk: Walk, n_walkers: int) -> int:
    """Move each walker a few nodes on. Keep those that are still moving at the front, and return their number."""
    addresses, thresholds, links, rows = walk.addresses, walk.thresholds, walk.links, walk.rows
    row_starts, cells, numbers, is_plain = walk.row_starts, walk.cells, walk.numbers, walk.is_plain
    store(addresses, n_walkers, addresses[0])  # lanes past the end walk along with the first
    store(row_starts, n_walkers, row_starts[0])
    store(numbers, n_walkers, numbers[0])
    for _ in range(_STEPS_IN_A_TURN):
        for i in range(0, n_walkers, WIDTH):
            threshold, link = pairs_at(addresses, i)
            store(thresholds, i, threshold)
            store(links, i, link)
            store(cells, i, load(row_starts, i) + (to_int32(link) >> FLAG_BITS))
        for i in range(0, n_walkers, WIDTH):
            value, threshold, link = take(rows, cells, i, 1), load(thresholds, i), load(links, i)
            goes_left = value <= bits_as_float(threshold)
            if not is_plain:
                is_listed = threshold >> (to_int64(to_int32(value)) & 63) & 1 > 0
                has_many = link & HAS_MANY_LEVELS > 0
                if bits(has_many):
                    is_listed = where(has_many, mask_of(call(walk.look_up, walk, i)), is_listed)
                goes_left = where(link & IS_CATEGORICAL > 0, is_listed, goes_left)
                goes_left = where(value == value, goes_left, link & GAPS_GO_LEFT > 0)
            store(addresses, i, load(addresses, i) + where(goes_left, 1, link >> 32) * _SPLIT_BYTES)

    n_moving = 0
    for i in range(0, n_walkers, WIDTH):
        for lane in range(WIDTH):
            walk.reached[numbers[i + lane]] = addresses[i + lane]
        moving = bits(load(links, i) >> 32 > 0) & ((1 << smaller(n_walkers - i, WIDTH)) - 1)
        store(addresses, n_moving, partitioned(load(addresses, i), moving))
        store(row_starts, n_moving, partitioned(load(row_starts, i), moving))
        store(numbers, n_moving, partitioned(load(numbers, i), moving))
        n_moving += count_bits(moving)
    return n_moving


@routine
def look_up(walk: Walk, first: int) -> int:
    """A bit for each of eight walkers that is at a split on many levels, and whose level is listed there."""
    found, lanes = 0, bits(load(walk.links, first) & HAS_MANY_LEVELS > 0)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        nodes = struct_at(walk.trees, walk.tree_of[walk.numbers[first + lane]], walk.like)
        node, level = (
            (walk.addresses[first + lane] - start_of(nodes.splits)) // _SPLIT_BYTES,
            walk.rows[walk.cells[first + lane]],
        )
        at, length = nodes.level_starts[node], nodes.level_starts[node + 1] - nodes.level_starts[node]
        while length > 1:
            at += where(nodes.levels[at + length // 2] <= level, length // 2, 0)
            length -= length // 2
        found |= (length > 0 and nodes.levels[at] == level) << lane
    return found
