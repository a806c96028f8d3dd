"""The fast search: rows go into slots by rank, with no sorting.

In a small node a row's slot is the number of rows below it, which is exact. In a larger one the node's own range of
ranks is cut into at most 256 slots; that too is exact for a column with no more values than that.

Large nodes have further, ever finer slots towards both ends of the range. On a column of noise the best cut often
takes off just a few rows, which does little harm; forced to cut nearer the middle, a forest on a wide table loses a
point or two of accuracy.
"""

from typing import Any

from briskit._engines.trees.state import GAPS_FIRST, PERFECT_GAIN, TILE_ROWS, Growth
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import add_at, gather, load, store
from briskit._runtime.lanes import (
    WIDTH,
    bit_length,
    bits,
    int32_lanes,
    lane_numbers,
    lane_of,
    larger,
    largest,
    lowest_bit,
    sixteenths_of_octaves,
    smaller,
    where,
)
from briskit._runtime.structs import call, tail

FIRST_RANK, LAST_RANK = -1, 2**31 - 1  # where a gap sorts, by variant

FEWEST_SLOTS = 32  # that a node too large for counting may use; a column of no more levels is never coarse
_MOST_SLOT_BITS = 8
_MOST_FINER_BITS = 13  # with the slots that these add, `MOST_SLOTS` still holds all
_RANGE_SAMPLE = 128


@routine
def load_ranks(g: Growth, first: int) -> int:
    """Fill `batch.keys` with the ranks of `batch.n_loaded` rows, `batch.row_step` apart."""
    batch, columns = g.batch, g.columns
    rows, step, keys, n_lanes = tail(g.node.rows, first), batch.row_step, batch.keys, batch.n_lanes
    ranks, stride, gap = columns.ranks, columns.n_columns * columns.rank_width, columns.rank_gap
    offsets = where(lane_numbers() < n_lanes, load(batch.columns, 0), batch.columns[0]) * columns.rank_width
    for i in range(batch.n_loaded):
        store(keys, i * WIDTH, gather(tail(ranks, rows[i * step] * stride), offsets, n_lanes) & gap)
    if columns.has_gaps:
        gap_keys = where(load(batch.variants, 0) == GAPS_FIRST, int32_lanes(FIRST_RANK), LAST_RANK)
        for i in range(batch.n_loaded):
            store(keys, i * WIDTH, where(load(keys, i * WIDTH) == gap, gap_keys, load(keys, i * WIDTH)))
    if batch.ordered:
        call(g.load_levels, g, first)
    return 0


@routine
def add_rows(g: Growth, first: int) -> int:
    """Add the loaded rows to their slots. Going across the lanes keeps additions to one cell far apart."""
    node, batch = g.node, g.batch
    masses, slots, sums = tail(node.masses, first), batch.slots, batch.sums
    n_lanes, n_loaded = batch.n_lanes, batch.n_loaded
    if g.rules.n_classes:
        labels, channel_of, n_done = tail(node.labels, first), node.channel_of, node.n_weights
        for i in range(n_loaded):
            add_at(tail(sums, channel_of[labels[i]]), tail(slots, i * WIDTH), n_lanes, (masses[i],))
    else:
        amounts, n_done = tail(node.streams, first), 2
        for i in range(n_loaded):
            add_at(sums, tail(slots, i * WIDTH), n_lanes, (masses[i], amounts[i]))
    for channel in range(n_done, batch.stride // WIDTH):
        cells, amounts = (
            tail(sums, channel * WIDTH),
            tail(node.streams, (channel - node.n_weights) * g.stream_length + first),
        )
        for i in range(n_loaded):
            add_at(cells, tail(slots, i * WIDTH), n_lanes, (amounts[i],))
    return 0


@routine
def search_buckets(g: Growth, _: int) -> int:
    batch = g.batch
    batch.priority_step = 2
    lane = call(g.count_rows if g.node.n_rows <= g.rules.most_rows_to_count else g.bucket_rows, g, 0)
    if lane >= 0:
        g.best.column, g.best.variant, g.best.route = batch.columns[lane], batch.variants[lane], g.route_by_rank
        if batch.categorical >> lane & 1:
            call(g.keep_levels, g, lane)
    return 0


@routine
def search_by_counting(g: Growth, _: int) -> int:
    """Return the lane that has the best split so far, or -1."""
    batch, n_rows = g.batch, g.node.n_rows
    keys, slots, stride = batch.keys, batch.slots, g.node.n_channels * WIDTH
    batch.n_loaded, batch.row_step, batch.ordered, batch.stride, batch.n_slots = n_rows, 1, 0, stride, n_rows
    call(g.load_rows, g, 0)
    varies, first_key = int32_lanes(0), load(keys, 0)
    for i in range(1, n_rows):
        varies |= load(keys, i * WIDTH) ^ first_key
    live = batch.live = ~bits(varies == 0) & ((1 << batch.n_lanes) - 1)
    if not live:
        return -1
    lane, best = lowest_bit(live), g.best
    if n_rows == 2 and not (g.restrict or batch.categorical >> lane & 1):  # a third of a regression tree's splits
        second_is_lower = keys[WIDTH + lane] < keys[lane]
        best.gain, best.priority, best.left_mass = PERFECT_GAIN, batch.priority, g.node.masses[int(second_is_lower)]
        best.last_left_rank = smaller(keys[lane], keys[WIDTH + lane])
        return lane
    for at in range(0, n_rows * WIDTH, 4 * WIDTH):  # four rows share each load; one past the end is never added
        a, b, c, d = load(keys, at), load(keys, at + WIDTH), load(keys, at + 2 * WIDTH), load(keys, at + 3 * WIDTH)
        slot_a = slot_b = slot_c = slot_d = lane_numbers()
        for other in range(n_rows):
            key = load(keys, other * WIDTH)
            slot_a, slot_b = where(key < a, slot_a + stride, slot_a), where(key < b, slot_b + stride, slot_b)
            slot_c, slot_d = where(key < c, slot_c + stride, slot_c), where(key < d, slot_d + stride, slot_d)
        store(slots, at, slot_a)
        store(slots, at + WIDTH, slot_b)
        store(slots, at + 2 * WIDTH, slot_c)
        store(slots, at + 3 * WIDTH, slot_d)
    call(g.add_rows, g, 0)
    if batch.categorical & live:
        call(g.order_slots, g, batch.categorical & live)
    lane = call(g.choose, g, live)
    if lane < 0:
        return lane
    end, cut = (best.slot + 1) * stride, FIRST_RANK
    for at in range(lane, n_rows * WIDTH, WIDTH):
        cut = larger(cut, where(slots[at] < end, keys[at], FIRST_RANK))
    best.last_left_rank = cut
    if batch.categorical >> lane & 1:
        for at in range(lane, n_rows * WIDTH, WIDTH):
            batch.slot_levels[slots[at] // stride] = keys[at]
    return lane


@inlined
def _graded_slot(offset: Any, span: Any, shift: Any, finest: Any) -> Any:
    """For offsets up to `span`: a step every 2^shift, and near the ends 16 more to an octave, down to 2^finest."""
    reach = where(shift > 0, 16 << (shift - finest), 0)
    rising, falling = smaller(offset >> finest, reach) + 16, smaller((span - offset) >> finest, reach) + 16
    at_zero = sixteenths_of_octaves(smaller(span >> finest, reach) + 16) - sixteenths_of_octaves(int32_lanes(16))
    return (offset >> shift) + sixteenths_of_octaves(rising) - sixteenths_of_octaves(falling) + at_zero


@routine
def search_by_range(g: Growth, _: int) -> int:
    """Return the lane that has the best split so far, or -1."""
    node, batch, best, columns = g.node, g.batch, g.best, g.columns
    n_rows, keys, slots, has_gaps = node.n_rows, batch.keys, batch.slots, columns.has_gaps
    slot_bits = smaller(bit_length(larger(n_rows, FEWEST_SLOTS - 1)), _MOST_SLOT_BITS)
    n_distinct, in_use = gather(columns.n_distinct, load(batch.columns, 0), WIDTH), (1 << batch.n_lanes) - 1
    few = n_distinct <= 1 << slot_bits
    batch.ordered = batch.categorical & ~bits(few)
    if batch.ordered:
        call(g.order_levels, g, batch.ordered)

    # A large node takes its range from a sample, and has a slot at either end for the rows outside it.
    sampled = int(n_rows > TILE_ROWS)
    batch.n_loaded, batch.row_step = where(sampled, _RANGE_SAMPLE, n_rows), where(sampled, n_rows // _RANGE_SAMPLE, 1)
    call(g.load_rows, g, 0)
    low, past, varies, first_key = int32_lanes(LAST_RANK), int32_lanes(1), int32_lanes(sampled), load(keys, 0)
    for i in range(batch.n_loaded):  # a gap of either kind wraps round, out of the way
        key = load(keys, i * WIDTH)
        low, past, varies = smaller(low, key & LAST_RANK), larger(past, key + 1), varies | key ^ first_key
    live = batch.live = ~bits(varies == 0) & in_use
    if not live:
        return -1
    if sampled:
        near = (past - low) >> 4  # so near the column's own ends, the rows probably reach them
        low, past = where(few | (low <= near), 0, low), where(few | (n_distinct - past <= near), n_distinct, past)
    low = smaller(low, past - 1)
    span = where(lane_numbers() < batch.n_lanes, past - 1 - low, 0)
    shift = larger(bit_length(span) - slot_bits, 0)
    graded = n_rows > 1 << _MOST_SLOT_BITS and largest(shift) > 0
    finest = larger(shift - smaller(bit_length(n_rows) - slot_bits + 2, _MOST_FINER_BITS), 0)  # under one row's worth
    first, top = (
        sampled + has_gaps,
        largest(_graded_slot(span, span, shift, finest) if graded else span >> shift) + sampled,
    )
    n_slots = batch.n_slots = first + top + 1 + has_gaps
    coarse = where(g.refine, (bits(shift > 0) | ~bits(few) * sampled) & live, 0)
    if coarse:
        call(g.add_row_losses, g, 0)

    stride = batch.stride = (node.n_channels + (coarse > 0)) * WIDTH
    batch.row_step, first_cells = 1, lane_numbers() + first * stride
    for start in range(0, n_rows, TILE_ROWS):
        n_loaded = batch.n_loaded = smaller(n_rows - start, TILE_ROWS)
        if sampled:
            call(g.load_rows, g, start)
        for i in range(n_loaded):
            key = load(keys, i * WIDTH)
            offset = key - low
            slot = _graded_slot(offset, span, shift, finest) if graded else offset >> shift
            slot = where(offset < 0, -sampled, where(offset > span, top, slot))
            if has_gaps:
                slot = where(key == FIRST_RANK, -first, where(key == LAST_RANK, top + 1, slot))
            store(slots, i * WIDTH, slot * stride + first_cells)
        call(g.add_rows, g, start)

    if batch.categorical:
        call(g.order_slots, g, batch.categorical & bits(few) & live)
    lane = call(g.choose, g, live | coarse << WIDTH)
    if lane < 0:
        return lane
    last = ((best.slot - first + 1) << shift) - 1
    if graded:
        last = int32_lanes(-1)
        for bit in range(bit_length(lane_of(span, lane) + 1) - 1, -1, -1):
            ahead = last + (1 << bit)
            last = where((ahead <= span) & (_graded_slot(ahead, span, shift, finest) <= best.slot - first), ahead, last)
    cut = lane_of(low + smaller(last, span), lane)
    best.last_left_rank = where(best.slot < has_gaps, FIRST_RANK, where(best.slot >= first + top, LAST_RANK - 1, cut))
    for place in range(n_slots * (batch.categorical >> lane & 1)):
        batch.slot_levels[place] = lane_of(low, lane) + place - first
    return lane
