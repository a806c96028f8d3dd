"""From a node's ranks in one column to its cells.

A row's *key* is its rank less `g.lowest`, but at most `highest`, which stands for a gap.
"""

from typing import Any

from briskit._engines.multiway.state import COPIES, MOST_DIGIT_BITS, MOST_SLOTS, Growth
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load, store, take
from briskit._runtime.lanes import WIDTH, bit_length, bits, count_bits, lane_numbers, smaller, to_int32, to_int64, where
from briskit._runtime.structs import call, size, tail

_MOST_ROWS_TO_COMPARE = 48
_AFTER_ALL = (2**31 - 1) << 32


@inlined
def ranks_at(g: Growth, column: int, first: int) -> Any:
    """Of eight of the node's rows."""
    columns = g.columns
    ranks = tail(columns.ranks, column * columns.rank_width)
    return take(ranks, g.node.rows, first, columns.n_columns * columns.rank_width) & columns.rank_gap


@routine
def tabulate(g: Growth, highest: int) -> int:
    """Leave the cells of the rows without a gap: by adding into slots if those are few, else a cell for each row."""
    node, keys, slots = g.node, g.keys, g.slots
    n_rows, n_channels, weights, channels = node.n_rows, node.n_channels, node.weights, node.channels
    cell_keys, cell_channels, cell_weights = g.cell_keys, g.cell_channels, g.cell_weights
    n_slots, n_cells = (highest + 1) * n_channels, 0
    if n_slots > smaller(4 * n_rows + 16, MOST_SLOTS):
        call(g.sort, g, highest)
        for i in range(0, n_rows, WIDTH):
            items = load(g.in_order, i)
            store(keys, i, to_int32(items))
            store(cell_keys, i, to_int32(items >> 32))
            store(cell_channels, i, take(channels, keys, i, 1))
            store(cell_weights, i, take(weights, keys, i, 1))
            n_cells += count_bits(bits(items >> 32 < highest))
        return n_cells

    # Neighbouring rows add to different copies of the slots, so that a common value does not wait for its own sum.
    n_copies = where(4 * COPIES * n_slots < smaller(n_rows, MOST_SLOTS), COPIES, 1)
    lowest, copies = g.lowest, (lane_numbers() & (n_copies - 1)) * n_slots
    for i in range(0, n_rows, WIDTH):
        store(keys, i, smaller(load(keys, i) - lowest, highest) * n_channels + load(channels, i) + copies)
    for i in range(n_rows):
        slots[keys[i]] += weights[i]
    for slot in range(n_slots * n_copies - 1, n_slots - 1, -1):
        slots[slot - n_slots] += slots[slot]
    for key in range(highest):
        for channel in range(n_channels):
            weight = slots[key * n_channels + channel]
            cell_keys[n_cells], cell_channels[n_cells], cell_weights[n_cells] = key, channel, weight
            n_cells += weight > 0
    for slot in range(0, n_slots * n_copies, WIDTH):
        store(slots, slot, 0.0)
    return n_cells


@routine
def sort(g: Growth, highest: int) -> int:
    """Leave `key << 32 | place` of each row `in_order`. A few rows count those before them; more go digit by digit."""
    n_rows, counts, keys, lowest = g.node.n_rows, g.counts, g.keys, g.lowest
    source, target = g.items, tail(g.items, size(g.items) // 2)
    for i in range(0, n_rows, WIDTH):
        places = lane_numbers() + i
        items = to_int64(smaller(load(keys, i) - lowest, highest)) << 32 | to_int64(places)
        store(source, i, where(places < n_rows, items, _AFTER_ALL))
        store(target, i, _AFTER_ALL)
    if n_rows <= _MOST_ROWS_TO_COMPARE:
        for i in range(n_rows):
            item, n_before = source[i], 0
            for others in range(0, n_rows, WIDTH):
                n_before += count_bits(bits(load(source, others) < item))
            target[n_before] = item
        g.in_order = target
        return 0

    n_bits, widest = bit_length(highest), smaller(bit_length(n_rows) + 1, MOST_DIGIT_BITS)
    n_passes = (n_bits + widest - 1) // widest
    digit_bits = (n_bits + n_passes - 1) // n_passes
    mask = (1 << digit_bits) - 1
    for turn in range(n_passes):
        shift, start = 32 + turn * digit_bits, 0
        for digit in range(0, mask + 1, WIDTH):
            store(counts, digit, 0)
        for i in range(n_rows):
            counts[source[i] >> shift & mask] += 1
        for digit in range(mask + 1):
            counts[digit], start = start, start + counts[digit]
        for i in range(n_rows):
            item = source[i]
            place = counts[item >> shift & mask]
            counts[item >> shift & mask], target[place] = place + 1, item
        source, target = target, source
    g.in_order = source
    return 0
