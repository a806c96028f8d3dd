"""The general search: sort one column's values, and try the cut between each pair of neighbours."""

from math import inf

from briskit._engines.trees.routing import between, value_at
from briskit._engines.trees.state import GAPS_FIRST, MOST_SLOTS, Growth
from briskit._runtime.jit import routine
from briskit._runtime.lanes import WIDTH, lane_of, load, smaller, store, where
from briskit._runtime.structs import call, is_set, tail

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
def sweep(g: Growth, lane: int) -> int:
    """Each distinct value gets a slot. They run down lane 0, then lane 1, so that eight cuts are still scored at once."""
    node, batch, best = g.node, g.batch, g.best
    labels, masses, entries, sums, carried = node.labels, node.masses, node.entries, batch.sums, g.carried
    if batch.categorical >> lane & 1:
        call(g.order_levels, g, 1 << lane)
    n_entries = call(g.collect, g, lane)
    if n_entries < 2:
        return 0
    threshold_is_drawn = g.draw_cut and call(g.draw_cut, g, n_entries * WIDTH + lane)
    call(g.sort, g, n_entries)
    if g.measure_cuts:
        call(g.measure_cuts, g, n_entries)

    n_channels, n_weights = node.n_channels, node.n_weights
    n_slots = smaller((n_entries + WIDTH - 1) // WIDTH, MOST_SLOTS)
    batch.stride, batch.first_slot, batch.n_slots, batch.priority_step = n_channels * WIDTH, 0, n_slots, 0
    batch.swept_column, penalties = batch.columns[lane], load(batch.penalties, 0)
    store(batch.penalties, 0, lane_of(penalties, lane))
    for channel in range(n_channels):
        carried[channel] = 0
    at, n_values, best_cut = 0, 0, -1
    while at < n_entries:
        g.first_cut = n_values
        for part in range(WIDTH):
            for channel in range(n_channels):
                sums[channel * WIDTH + part] = carried[channel]
            slot = 0
            while slot < n_slots and at < n_entries:
                cells, value, i = tail(sums, slot * n_channels * WIDTH + part), entries[at].value, entries[at].item
                if i == ALL_OTHER_ROWS:
                    for channel in range(n_channels):
                        cells[channel * WIDTH] += g.remainder[channel]
                        carried[channel] += g.remainder[channel]
                else:
                    cell = node.channel_of[labels[i]]
                    cells[cell] += masses[i]
                    carried[cell // WIDTH] += masses[i]
                    for channel in range(n_weights, n_channels):
                        amount = node.streams[(channel - n_weights) * g.stream_length + i]
                        cells[channel * WIDTH] += amount
                        carried[channel] += amount
                entries[n_values].value = value  # the distinct values gather at the front
                at += 1
                differs = entries[smaller(at, n_entries - 1)].value > value
                slot += differs
                n_values += differs
        part = call(g.choose, g, 2**WIDTH - 1)
        if part >= 0:
            best_cut = g.first_cut + part * n_slots + best.slot
    store(batch.penalties, 0, penalties)

    if best_cut >= 0:
        best.column, best.variant, best.route = batch.columns[lane], batch.variants[lane], g.route_by_value
        best.threshold = between(entries[best_cut].value, entries[best_cut + 1].value)
        if threshold_is_drawn:
            best.threshold = batch.thresholds[lane]
        if batch.categorical >> lane & 1:
            best.last_left_rank = int(best.threshold)
            call(g.keep_levels, g, lane)
    return 0
