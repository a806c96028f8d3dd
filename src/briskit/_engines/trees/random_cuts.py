"""The search of extremely randomised trees: one cut for each column, drawn evenly over the node's range of values."""

from math import inf

from briskit._engines.trees.growth import CUT_STREAM
from briskit._engines.trees.state import GAPS_FIRST, TILE_ROWS, Growth
from briskit._runtime.jit import routine
from briskit._runtime.lanes import (
    WIDTH,
    bits,
    float_lanes,
    gather,
    lane_numbers,
    lane_of,
    larger,
    load,
    smaller,
    store,
    where,
)
from briskit._runtime.random import child_seed, random_share
from briskit._runtime.structs import call, size, tail

_RUNNING_SUMS = 4  # rows take these slots in turn, so that no addition waits for the one before


@routine
def random_threshold(g: Growth, lane: int, low: float, high: float) -> float:
    """In [low, high). If they are equal, only the gaps can be split off. Both variants of a column draw the same."""
    share = random_share(child_seed(g.node.seed, CUT_STREAM), g.batch.columns[lane])
    threshold = low * (1 - share) + high * share
    return where(low < high, where(threshold < high, larger(threshold, low), low), inf)


@routine
def load_values(g: Growth, first: int) -> int:
    """Fill `batch.values` with those of `batch.n_loaded` rows."""
    batch, columns = g.batch, g.columns
    rows, values, stride, n_lanes = tail(g.node.rows, first), batch.values, columns.row_stride, batch.n_lanes
    singles, doubles = columns.singles, columns.doubles
    offsets = where(lane_numbers() < batch.n_lanes, load(batch.columns, 0), batch.columns[0]) * columns.column_stride
    for i in range(batch.n_loaded):
        at = rows[i] * stride
        if size(singles):
            store(values, i * WIDTH, gather(singles, at, offsets, n_lanes))
        else:
            store(values, i * WIDTH, gather(doubles, at, offsets, n_lanes))
    if batch.categorical:
        call(g.load_levels, g, first)
    return 0


@routine
def search_random(g: Growth, _: int) -> int:
    node, batch, best = g.node, g.batch, g.best
    n_rows, values, sums, channel_of = node.n_rows, batch.values, batch.sums, node.channel_of
    if batch.categorical:
        call(g.order_levels, g, batch.categorical)
    low, high, start, batch.row_step = float_lanes(inf), float_lanes(-inf), 0, 1
    while start < n_rows:
        batch.n_loaded = smaller(n_rows - start, TILE_ROWS)
        call(g.load_rows, g, start)
        for i in range(batch.n_loaded):
            low, high = smaller(load(values, i * WIDTH), low), larger(load(values, i * WIDTH), high)
        start += TILE_ROWS
    live = bits(low <= high if g.columns.has_gaps else low < high) & ((1 << batch.n_lanes) - 1)
    if not live:
        return 0
    for lane in range(batch.n_lanes):
        batch.thresholds[lane] = random_threshold(g, lane, lane_of(low, lane), lane_of(high, lane))
    thresholds, gaps_first = load(batch.thresholds, 0), load(batch.variants, 0) == GAPS_FIRST

    n_slots = where(n_rows > 16, _RUNNING_SUMS, 1)
    stride = batch.stride = node.n_channels * WIDTH
    start = 0
    while start < n_rows:
        batch.n_loaded = smaller(n_rows - start, TILE_ROWS)
        if n_rows > TILE_ROWS:
            call(g.load_rows, g, start)
        for i in range(batch.n_loaded):
            value = load(values, i * WIDTH)
            goes_left = where(value == value, value <= thresholds, gaps_first)
            cells, cell = tail(sums, (i & (n_slots - 1)) * stride), channel_of[node.labels[start + i]]
            store(cells, cell, load(cells, cell) + where(goes_left, node.masses[start + i], 0))
            for channel in range(node.n_weights, node.n_channels):
                amount = node.streams[(channel - node.n_weights) * g.stream_length + start + i]
                store(cells, channel * WIDTH, load(cells, channel * WIDTH) + where(goes_left, amount, 0))
        start += TILE_ROWS

    batch.first_slot, batch.n_slots, batch.priority_step = n_slots - 1, n_slots, 2
    lane = call(g.choose, g, live)
    if lane >= 0:
        best.column, best.variant = batch.columns[lane], batch.variants[lane]
        best.threshold, best.route = batch.thresholds[lane], g.route_by_value
        if batch.categorical >> lane & 1:
            best.last_left_rank = int(best.threshold)
            call(g.keep_levels, g, lane)
    return 0


@routine
def draw_cut(g: Growth, count_and_lane: int) -> int:
    """For the sorted search: leave the entries two values, 0 on the left of a drawn threshold and 1 on its right."""
    entries, n_entries, lane = g.node.entries, count_and_lane // WIDTH, count_and_lane % WIDTH
    low, high = inf, -inf
    for i in range(n_entries):
        if -inf < entries[i].value < inf:
            low, high = smaller(entries[i].value, low), larger(entries[i].value, high)
    threshold = g.batch.thresholds[lane] = random_threshold(g, lane, low, high)
    for i in range(n_entries):
        entries[i].value = (entries[i].value > threshold) | (entries[i].value == inf)
    return 1
