"""The general search: sort one column's values, and try the cut between each pair of neighbours."""

from math import inf

from briskit._engines.trees.routing import between, value_at
from briskit._engines.trees.state import GAPS_FIRST, MOST_SLOTS, Growth
from briskit._runtime.jit import routine
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, int64_lanes, lane_of, smaller, where
from briskit._runtime.structs import call, is_set

ALL_OTHER_ROWS = -1  # the item of an entry that stands for every row without one


@routine
def search_sorted(g: Growth, _: int) -> int:
    batch, first_priority = g.batch, g.batch.priority
    for lane in range(batch.n_lanes):
        if not is_set(g.stop):
            batch.priority = first_priority + 2 * lane
            call(g.sweep, g, lane)
    return 0


@routine
def collect_dense(g: Growth, lane: int) -> int:
    """Make an entry of each row's value and its place in the node, and return their number."""
    node, batch, columns = g.node, g.batch, g.columns
    rows, entries, column = node.rows, node.entries, batch.columns[lane]
    gap = where(batch.variants[lane] == GAPS_FIRST, -inf, inf)
    for i in range(node.n_rows):
        if batch.categorical >> lane & 1:
            level = columns.codes[columns.code_starts[column] + rows[i]]
            value = float(batch.positions[lane * columns.most_levels + level])
        else:
            value = value_at(columns, rows[i], column)
        entries[i].value, entries[i].item = where(value == value, value, gap), i
    return node.n_rows


@routine
def fill_slots(g: Growth, at: int) -> int:
    """Add entries from `at` on until the slots are full; return the next. Distinct values gather at the front."""
    node, sums, n_slots, stride = g.node, g.batch.sums, g.batch.n_slots, g.batch.stride
    entries, labels, masses, channel_of, streams = node.entries, node.labels, node.masses, node.channel_of, node.streams
    n_weights, n_channels, n_entries, n_distinct = node.n_weights, node.n_channels, g.n_entries, g.n_distinct
    for lane in range(WIDTH):
        cell = lane
        while cell < n_slots * stride and at < n_entries:
            value, i = entries[at].value, entries[at].item
            if i == ALL_OTHER_ROWS:
                for channel in range(n_channels):
                    sums[cell + channel * WIDTH] += g.remainder[channel]
            else:
                sums[cell + channel_of[labels[i]]] += masses[i]
                for channel in range(n_weights, n_channels):
                    sums[cell + channel * WIDTH] += streams[(channel - n_weights) * g.stream_length + i]
            entries[n_distinct].value, at = value, at + 1
            differs = entries[smaller(at, n_entries - 1)].value > value
            cell, n_distinct = cell + where(differs, stride, 0), n_distinct + differs
    g.n_distinct = n_distinct
    for channel in range(n_channels):  # each lane starts from all that came before it
        totals, before = int64_lanes(0), g.carried[channel]
        for slot in range(n_slots):
            totals += load(sums, slot * stride + channel * WIDTH)
        for lane in range(WIDTH):
            sums[channel * WIDTH + lane] += before
            before += lane_of(totals, lane)
        g.carried[channel] = before
    return at


@routine
def sweep(g: Growth, lane: int) -> int:
    """Each distinct value gets a slot: down lane 0, then lane 1, so that eight cuts are still scored at once."""
    node, batch, best = g.node, g.batch, g.best
    entries = node.entries
    if batch.categorical >> lane & 1:
        call(g.order_levels, g, 1 << lane)
    n_entries = g.n_entries = call(g.collect, g, lane) if batch.trust[lane] else 0
    if n_entries < 2:
        return 0
    if g.draw_cut:
        call(g.draw_cut, g, lane)
    if not g.refine:  # whose entries are ranks, and in order
        call(g.sort, g, n_entries)
    if g.measure_cuts:
        call(g.measure_cuts, g, n_entries)

    n_slots = smaller((n_entries + WIDTH - 1) // WIDTH, MOST_SLOTS)
    batch.stride, batch.n_slots, batch.priority_step = node.n_channels * WIDTH, n_slots, 0
    batch.swept_column, trust = batch.columns[lane], load(batch.trust, 0)
    store(batch.trust, 0, lane_of(trust, lane))
    for channel in range(node.n_channels):
        g.carried[channel] = 0
    at, g.n_distinct, best_cut = 0, 0, -1
    while at < n_entries:
        g.first_cut = g.n_distinct
        at = call(g.fill_slots, g, at)
        part = call(g.choose, g, 2**WIDTH - 1)
        if part >= 0:
            best_cut = g.first_cut + part * n_slots + best.slot
    store(batch.trust, 0, trust)

    if best_cut >= 0:
        best.column, best.variant, best.route = batch.columns[lane], batch.variants[lane], g.route_by_value
        best.threshold = between(entries[best_cut].value, entries[best_cut + 1].value)
        if g.draw_cut:
            best.threshold = batch.thresholds[lane]
        if g.refine:
            best.last_left_rank, best.route = int(entries[best_cut].value), g.route_by_rank
        if batch.categorical >> lane & 1:
            best.last_left_rank = int(best.threshold)
            call(g.keep_levels, g, lane)
    return 0
