"""The tasks that go through one shard's rows: finding their gradients, parting them, and moving their predictions."""

from typing import Any

from briskit._engines.boosting.formulas import BLOCK, IN_BAG
from briskit._engines.boosting.state import SLOT, Growth, Hand
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load, store, store_where, zipped
from briskit._runtime.lanes import (
    WIDTH,
    count_bits,
    float_lanes,
    int64_lanes,
    lane_numbers,
    larger,
    partitioned,
    smaller,
    to_int64,
    total,
    where,
)
from briskit._runtime.structs import call, prefetch, size, start_of, tail

ROWS_AHEAD = 32  # of the one at hand, to fetch
_NEARLY_ONE = 1 - 2.0**-20  # hessians are rounded up, so that no step is too long


@inlined
def range_of(g: Growth, shard: int, node: int) -> Any:
    return tail(g.ranges, (shard * size(g.nodes) + node) * 4)


@inlined
def _slots_to_cut(hand: Hand, shard: int) -> Any:
    """By row, for the node's rows in this shard at least."""
    g = hand.growth
    feature = g.cuts[g.node].feature
    if feature >= g.bins.n_plain:
        call(hand.spread_wide, hand, shard)
    return (
        g.scattered
        if g.bins.is_sparse or feature >= g.bins.n_plain
        else tail(g.bins.by_feature, feature * g.bins.n_rows)
    )


@routine
def spread_wide(hand: Hand, shard: int) -> int:
    """The slots in one feature of a wide column, from the rows' cells."""
    g = hand.growth
    bins, own, feature, lists, slots = g.bins, range_of(g, shard, g.node), g.cuts[g.node].feature, g.lists, g.scattered
    cells = tail(bins.wide_cells, bins.wide_places[feature - bins.n_plain] * bins.n_rows)
    first, other_slot = (
        bins.groups[feature // WIDTH].cells + feature % WIDTH * 2,
        bins.edge_starts[feature + 1] - bins.edge_starts[feature],
    )
    for at in range(0, 4, 2):
        for i in range(own[at], own[at + 1]):
            offset = cells[lists[i]] - first
            slots[lists[i]] = where(
                (offset >= 0) & (offset % SLOT == 0), smaller(offset // SLOT, other_slot), other_slot
            )
    return 0


@routine
def measure_rows(hand: Hand, shard: int) -> int:
    g = hand.growth
    first, n_blocks = g.shard_starts[shard], g.shard_starts[shard + 1] - g.shard_starts[shard]
    for place in range(g.part * n_blocks // g.n_parts, (g.part + 1) * n_blocks // g.n_parts):
        call(hand.block.measure, hand.block, g.shard_blocks[first + place])
    return 0


@routine
def start_shard(hand: Hand, shard: int) -> int:
    """Write each row's cell at the current scales, and put all rows in the root."""
    g, block = hand.growth, hand.block
    roles, weights, pairs, lists, count_bits = g.rows.roles, g.rows.weights, g.pairs, g.lists, g.limits.count_bits
    gradients, hessians, block.channel = block.gradients, block.hessians, g.channel
    gradient_scale, hessian_scale = g.scales[2 * g.channel], g.scales[2 * g.channel + 1]
    sums = counts = int64_lanes(0)
    start = end = g.shard_starts[shard] * BLOCK
    for place in range(g.shard_starts[shard], g.shard_starts[shard + 1]):
        first = g.shard_blocks[place] * BLOCK
        for i in range(0, BLOCK, WIDTH):
            store(lists, end + i, lane_numbers() + first + i)
        end += smaller(BLOCK, g.bins.n_rows - first)
        if g.n_carried:
            continue
        call(block.evaluate, block, first)
        gradient_size = hessian_size = squares = float_lanes(0.0)
        for i in range(0, BLOCK, WIDTH):
            row = first + i
            is_in_bag, weight = load(roles, row) == IN_BAG, load(weights, row) if size(weights) else float_lanes(1.0)
            gradient = where(is_in_bag, weight * load(gradients, i), 0.0)
            hessian = where(is_in_bag, weight * load(hessians, i), 0.0)
            gradient_size, hessian_size = gradient_size + larger(gradient, 0.0 - gradient), hessian_size + hessian
            squares += gradient * load(gradients, i)
            row_sums = to_int64(gradient * gradient_scale)
            row_counts = to_int64(hessian * hessian_scale + _NEARLY_ONE) << count_bits | where(is_in_bag, 1, 0)
            sums, counts = sums + row_sums, counts + row_counts
            low, high = zipped(row_sums, row_counts)
            store(pairs, 2 * row, low)
            store(pairs, 2 * row + WIDTH, high)
        sizes = tail(g.block_sizes, first // BLOCK * 3)
        sizes[0], sizes[1], sizes[2] = total(gradient_size), total(hessian_size), total(squares)
    g.shard_sums[shard * WIDTH], g.shard_sums[shard * WIDTH + 1] = total(sums), total(counts)
    root = range_of(g, shard, 0)
    middle = _partition(hand, start, end, roles) if g.has_riders else end  # the leader has sent `IN_BAG` left
    root[0], root[1], root[2], root[3] = start, middle, middle, end
    return 0


@inlined
def _partition(hand: Hand, start: int, end: int, slots: Any) -> int:
    """Keeps both sides in order. Rows are written to both and stay only where they belong, so nothing branches."""
    lists, spare, goes_left = hand.growth.lists, hand.spare_rows, hand.growth.goes_left
    left, rest = start, end - (end - start) % WIDTH
    for i in range(start, rest, WIDTH):
        rows, sides = load(lists, i), 0
        for lane in range(WIDTH - 1, -1, -1):
            sides = 2 * sides + goes_left[slots[lists[i + lane]]]
        store(lists, left, partitioned(rows, sides))
        store(spare, i - left, partitioned(rows, sides ^ 255))
        left += count_bits(sides)
    for i in range(rest, end):
        row = lists[left] = spare[i - left] = lists[i]
        left += goes_left[slots[row]]
    for i in range(0, end - left, WIDTH):
        store_where(lists, left + i, load(spare, i), (1 << smaller(end - left - i, WIDTH)) - 1)
    return left


@routine
def split_shard(hand: Hand, shard: int) -> int:
    g = hand.growth
    own, children = range_of(g, shard, g.node), range_of(g, shard, g.nodes[g.node].left)
    slots = _slots_to_cut(hand, shard)
    for at in range(0, 4, 2):
        middle = _partition(hand, own[at], own[at + 1], slots)
        children[at], children[at + 1], children[at + 4], children[at + 5] = own[at], middle, middle, own[at + 1]
    if hand.square_shard:
        call(hand.square_shard, hand, shard)
    return 0


@routine
def square_shard(hand: Hand, shard: int) -> int:
    """The weighted squares of the gradients in the smaller child, in whole units."""
    g = hand.growth
    own, lists, pairs, weights, squares = range_of(g, shard, g.small), g.lists, g.pairs, g.rows.weights, 0
    for i in range(own[0], own[1]):
        prefetch(start_of(pairs) + lists[i + ROWS_AHEAD] * 16)
        square = float(pairs[2 * lists[i]]) ** 2 * g.square_scale
        squares += int(square / weights[lists[i]] if size(weights) else square)
    g.shard_sums[shard * WIDTH] = squares
    return 0


@routine
def weigh_shard(hand: Hand, shard: int) -> int:
    """The weight of the node's rows that go left, and of all, in whole units."""
    g = hand.growth
    own, slots, left, both = range_of(g, shard, g.node), _slots_to_cut(hand, shard), 0, 0
    lists, weights, goes_left, scale = g.lists, g.rows.weights, g.goes_left, g.limits.mass_scale
    for i in range(own[0], own[1]):
        mass = int(weights[lists[i]] * scale) | 1
        left, both = left + mass * goes_left[slots[lists[i]]], both + mass
    g.shard_sums[shard * WIDTH], g.shard_sums[shard * WIDTH + 1] = left, both
    return 0


@routine
def finish_shard(hand: Hand, shard: int) -> int:
    """Add each leaf's value to its rows' raw predictions, or else only note where they are."""
    g = hand.growth
    lists, leaf_of_row, raw = g.lists, g.leaf_of_row, tail(g.rows.raw, g.channel * size(g.rows.y))
    for node in range(g.n_nodes):
        if g.nodes[node].left == 0:
            own, place = range_of(g, shard, node), g.nodes[node].place
            value = g.tree.values[g.tree.value_starts[place]]
            for at in range(0, 4, 2):
                for i in range(own[at], own[at + 1]):
                    if size(leaf_of_row):
                        leaf_of_row[lists[i]] = place
                    else:
                        raw[lists[i]] += value
            if g.n_carried:
                pairs, step = g.pairs, g.steps[g.nodes[node].histogram]
                for i in range(own[0], own[1]):
                    prefetch(start_of(pairs) + lists[i + ROWS_AHEAD] * 16)
                    pairs[2 * lists[i]] += step
    return 0
