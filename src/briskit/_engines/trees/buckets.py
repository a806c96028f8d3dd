"""The fast search: rows go into slots by rank, with no sorting.

In a small node a row's slot is the number of rows below it, which is exact. In a larger one the node's own range of
ranks is cut into at most 256 slots; that too is exact for a column with no more values than that.
"""

from briskit._engines.trees.state import GAPS_FIRST, TILE_ROWS, Growth
from briskit._runtime.jit import routine
from briskit._runtime.lanes import (
    WIDTH,
    bit_length,
    bits,
    gather,
    int32_lanes,
    lane_numbers,
    lane_of,
    larger,
    largest,
    load,
    smaller,
    store,
    where,
)
from briskit._runtime.structs import call, tail

FIRST_RANK, LAST_RANK = -1, 2**31 - 1  # where a gap sorts, by variant

_SMALL_NODE = 48
_RANGE_SAMPLE = 256


@routine
def load_ranks(g: Growth, first: int) -> int:
    """Fill `batch.keys` with the ranks of `batch.n_loaded` rows, `batch.row_step` apart."""
    batch, columns = g.batch, g.columns
    samples, step, keys, ranks = tail(g.node.samples, first), batch.row_step, batch.keys, columns.ranks
    stride, gap = columns.rank_row_stride, columns.rank_gap
    in_use = lane_numbers() < batch.n_lanes
    offsets = where(in_use, load(batch.columns, 0), batch.columns[0]) * columns.rank_column_stride
    gap_keys = where(load(batch.variants, 0) == GAPS_FIRST, int32_lanes(FIRST_RANK), LAST_RANK)
    for i in range(batch.n_loaded):
        key = gather(ranks, samples[i * step].row * stride, offsets) & gap
        store(keys, i * WIDTH, where(key == gap, gap_keys, key))
    if batch.categorical:
        call(g.load_levels, g, first)
    return 0


@routine
def add_rows(g: Growth, first: int) -> int:
    """Add the loaded rows to their slots. Going across the lanes keeps additions to one cell far apart."""
    node, batch = g.node, g.batch
    samples, slots, channel_of, n_lanes = tail(node.samples, first), batch.slots, node.channel_of, batch.n_lanes
    sums, n_loaded = batch.sums, batch.n_loaded
    for i in range(n_loaded):
        cells, mass = tail(sums, channel_of[samples[i].label]), samples[i].mass
        for lane in range(n_lanes):
            cells[slots[i * WIDTH + lane]] += mass
    for stream in range(batch.stride // WIDTH - node.n_weights):
        cells = tail(sums, (node.n_weights + stream) * WIDTH)
        parts = tail(node.streams, stream * g.stream_length + first)
        for i in range(n_loaded):
            part = parts[i]
            for lane in range(n_lanes):
                cells[slots[i * WIDTH + lane]] += part
    return 0


@routine
def search_buckets(g: Growth, _: int) -> int:
    node, batch, best, columns = g.node, g.batch, g.best, g.columns
    n_rows, keys, slots = node.n_rows, batch.keys, batch.slots

    # A large node takes its range from a sample, and has a slot at either end for the rows outside it.
    sampled = int(n_rows > TILE_ROWS)
    batch.n_loaded, batch.row_step = where(sampled, _RANGE_SAMPLE, n_rows), where(sampled, n_rows // _RANGE_SAMPLE, 1)
    call(g.load_rows, g, 0)
    low, high, varies = int32_lanes(LAST_RANK), int32_lanes(FIRST_RANK), int32_lanes(sampled)
    for i in range(batch.n_loaded):
        key = load(keys, i * WIDTH)
        low, high = smaller(low, key & LAST_RANK), larger(high, where(key == LAST_RANK, FIRST_RANK, key))
        varies |= key - load(keys, 0)
    live = ~bits(varies == 0) & ((1 << batch.n_lanes) - 1)
    if not live:
        return 0
    slot_bits, coarse = smaller(bit_length(n_rows) - 1, g.rules.most_slot_bits), 0
    if sampled:
        n_distinct = gather(columns.n_distinct, 0, load(batch.columns, 0))
        few = n_distinct <= 1 << slot_bits
        low, high, coarse = where(few, 0, low), where(few, n_distinct - 1, high), ~bits(few)
    low = where(high < low, 0, low)
    shift = larger(bit_length(larger(high - low, 0)) - slot_bits, 0)
    top = largest(larger(high - low, 0) >> shift) + sampled
    first = sampled + columns.has_gaps
    n_slots = first + top + 1 + columns.has_gaps
    by_counting = n_rows <= _SMALL_NODE and (n_slots > n_rows or largest(shift) > 0)
    n_slots = where(by_counting, n_rows, n_slots)
    coarse = where(by_counting or not g.refine, 0, (coarse | bits(shift > 0)) & live)
    if coarse:
        call(g.add_row_losses, g, 0)

    stride = batch.stride = (node.n_channels + (coarse > 0)) * WIDTH
    for cell in range(n_slots * stride // WIDTH):
        store(batch.sums, cell * WIDTH, 0)
    batch.row_step, start = 1, 0
    while start < n_rows:
        n_loaded = batch.n_loaded = smaller(n_rows - start, TILE_ROWS)
        if sampled:
            call(g.load_rows, g, start)
        for i in range(n_loaded):
            key = load(keys, i * WIDTH)
            if by_counting:
                slot = int32_lanes(0)
                for other in range(n_rows):
                    slot = where(load(keys, other * WIDTH) < key, slot + 1, slot)
            else:
                slot = smaller(larger((key - low) >> shift, -sampled), top) + first
                slot = where(key == FIRST_RANK, 0, where(key == LAST_RANK, n_slots - 1, slot))
            store(slots, i * WIDTH, slot * stride + lane_numbers())
        call(g.add_rows, g, start)
        start += n_loaded

    batch.first_slot, batch.n_slots, batch.priority_step = 0, n_slots - (coarse == 0), 2
    lane = call(g.choose, g, live | coarse << WIDTH)
    if lane < 0:
        return 0
    if by_counting:
        cut = FIRST_RANK
        for i in range(n_rows):
            at = i * WIDTH + lane
            cut = larger(cut, where(slots[at] < (best.slot + 1) * stride, keys[at], FIRST_RANK))
    else:
        cut = lane_of(low, lane) - 1 + ((best.slot - first + 1) << lane_of(shift, lane))
        cut = where(best.slot < columns.has_gaps, FIRST_RANK, where(best.slot >= first + top, LAST_RANK - 1, cut))
    best.column, best.variant = batch.columns[lane], batch.variants[lane]
    best.last_left_rank, best.route = cut, g.route_by_rank
    if batch.categorical >> lane & 1:
        call(g.keep_levels, g, lane)
    return 0
