"""The search of extremely randomised trees: one cut for each column, drawn evenly over the node's range of values."""

from math import inf
from typing import Any

from briskit._engines.trees.growth import CUT_STREAM
from briskit._engines.trees.state import GAPS_FIRST, TILE_ROWS, Growth
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import gather, load, store
from briskit._runtime.lanes import WIDTH, bits, float_lanes, lane_numbers, lane_of, larger, smaller, where
from briskit._runtime.random import child_seed, random_share
from briskit._runtime.structs import call, size, tail

MOST_LOADED = 1 << 14  # rows; a larger node is read twice


@inlined
def threshold_at(share: Any, low: Any, high: Any) -> Any:
    """In [low, high), for numbers or lanes. If the two are equal, only the gaps can be split off."""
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
        if size(singles):
            store(values, i * WIDTH, gather(tail(singles, rows[i] * stride), offsets, n_lanes))
        else:
            store(values, i * WIDTH, gather(tail(doubles, rows[i] * stride), offsets, n_lanes))
    if batch.categorical:
        call(g.load_levels, g, first)
    return 0


@routine
def search_random(g: Growth, _: int) -> int:
    node, batch, best = g.node, g.batch, g.best
    n_rows, values, sums, has_gaps = node.n_rows, batch.values, batch.sums, g.columns.has_gaps
    if batch.categorical:
        call(g.order_levels, g, batch.categorical)
    low, high, batch.row_step = float_lanes(inf), float_lanes(-inf), 1
    block = where(n_rows > MOST_LOADED, TILE_ROWS, MOST_LOADED)
    for start in range(0, n_rows, block):
        batch.n_loaded = smaller(n_rows - start, block)
        call(g.load_rows, g, start)
        for i in range(batch.n_loaded):
            low, high = smaller(load(values, i * WIDTH), low), larger(load(values, i * WIDTH), high)
    live = batch.live = bits(low <= high if has_gaps else low < high) & ((1 << batch.n_lanes) - 1)
    if not live:
        return 0
    for lane in range(batch.n_lanes):
        batch.thresholds[lane] = random_share(child_seed(node.seed, CUT_STREAM), batch.columns[lane])
    thresholds, gaps_first = threshold_at(load(batch.thresholds, 0), low, high), load(batch.variants, 0) == GAPS_FIRST

    for start in range(0, n_rows, block):
        n_loaded = batch.n_loaded = smaller(n_rows - start, block)
        if n_rows > block:
            call(g.load_rows, g, start)
        for i in range(n_loaded * has_gaps):
            value = load(values, i * WIDTH)
            store(values, i * WIDTH, where(value == value, value, where(gaps_first, -inf, value)))
        labels, masses, i = tail(node.labels, start), tail(node.masses, start), 0
        while i < n_loaded:  # class by class, each summed in a register
            label = labels[i]
            left = load(sums, node.channel_of[label])
            while i < n_loaded and labels[i] == label:
                left, i = where(load(values, i * WIDTH) <= thresholds, left + masses[i], left), i + 1
            store(sums, node.channel_of[label], left)
        for channel in range(node.n_weights, node.n_channels):
            amounts, left = (
                tail(node.streams, (channel - node.n_weights) * g.stream_length + start),
                load(sums, channel * WIDTH),
            )
            for i in range(n_loaded):
                left = where(load(values, i * WIDTH) <= thresholds, left + amounts[i], left)
            store(sums, channel * WIDTH, left)

    batch.stride, batch.n_slots, batch.priority_step = node.n_channels * WIDTH, 1, 2
    lane = call(g.choose, g, live)
    if lane >= 0:
        best.column, best.variant = batch.columns[lane], batch.variants[lane]
        best.threshold, best.route = lane_of(thresholds, lane), g.route_by_value
        if batch.categorical >> lane & 1:
            best.last_left_rank = int(best.threshold)
            call(g.keep_levels, g, lane)
    return 0


@routine
def draw_cut(g: Growth, lane: int) -> int:
    """For the sorted search: leave the entries two values, 0 on the left of a drawn threshold and 1 on its right."""
    entries, n_entries = g.node.entries, g.n_entries
    low, high = inf, -inf
    for i in range(n_entries):
        if -inf < entries[i].value < inf:
            low, high = smaller(entries[i].value, low), larger(entries[i].value, high)
    share = random_share(child_seed(g.node.seed, CUT_STREAM), g.batch.columns[lane])  # the same for both variants
    threshold = g.batch.thresholds[lane] = threshold_at(share, low, high)
    for i in range(n_entries):
        entries[i].value = (entries[i].value > threshold) | (entries[i].value == inf)
    return 0
