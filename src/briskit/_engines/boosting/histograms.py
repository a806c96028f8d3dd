"""Adding up a node's histogram, and getting its sibling's by subtraction.

For a large node, each thread adds its own shards to a histogram of its own, and these are merged. For a small one, each
thread takes whole groups.
"""

from math import inf
from typing import Any

from briskit._engines.boosting.shards import ROWS_AHEAD, range_of
from briskit._engines.boosting.state import (
    GAPS_LEFT,
    GAPS_RIGHT,
    GROUPS_IN_A_PANEL,
    NO_HISTOGRAM,
    NO_NODE,
    SLOT,
    Growth,
    Hand,
)
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import add_pair, add_pair_to_lanes, load, store, unzipped
from briskit._runtime.lanes import WIDTH, bits, larger, smaller
from briskit._runtime.structs import call, prefetch, size, start_of, struct_at, tail


@inlined
def clear(cells: Any, length: int) -> None:
    for i in range(0, length, WIDTH):
        store(cells, i, 0)


@inlined
def _table_of(hand: Hand, later: int) -> Any:
    """The cells of a later group of the panel, if the lanes reach it."""
    groups = tail(hand.growth.bins.groups, hand.group)
    return tail(hand.scanned, groups[smaller(later, (hand.n_lanes - 1) // WIDTH)].cells - groups[0].cells)


@routine
def add_lanes(hand: Hand, shard: int) -> int:
    """Add the node's rows in this shard to `hand.n_lanes` features of one panel, from `hand.group` on."""
    g = hand.growth
    own, groups, lists, pairs = range_of(g, shard, g.node), tail(g.bins.groups, hand.group), g.lists, g.pairs
    slots, stride, n_lanes = tail(g.bins.by_row, groups[0].bytes), groups[0].stride, hand.n_lanes
    tables = (hand.scanned, _table_of(hand, 1), _table_of(hand, 2), _table_of(hand, 3))
    for i in range(own[0], own[1]):
        row, ahead = lists[i], lists[i + ROWS_AHEAD]
        prefetch(start_of(slots) + ahead * stride)
        prefetch(start_of(slots) + ahead * stride + n_lanes - 1)
        prefetch(start_of(pairs) + ahead * 16)
        add_pair_to_lanes(tables, tail(slots, row * stride), n_lanes, pairs, 2 * row)
    return 0


@routine
def add_shard(hand: Hand, shard: int) -> int:
    bins = hand.growth.bins
    groups = bins.groups
    if hand.added_in_step != hand.growth.step:
        hand.added_in_step = hand.growth.step
        clear(hand.partial, size(hand.partial))
    for index in range(0, (bins.n_plain + WIDTH - 1) // WIDTH, GROUPS_IN_A_PANEL):
        hand.group, hand.n_lanes, hand.scanned = index, groups[index].stride, tail(hand.partial, groups[index].cells)
        call(hand.add_lanes, hand, shard)
    if hand.add_wide:
        call(hand.add_wide, hand, shard)
    return 0


@routine
def add_wide(hand: Hand, shard: int) -> int:
    g = hand.growth
    own, cells, lists, pairs, n_wide = range_of(g, shard, g.node), hand.partial, g.lists, g.pairs, g.bins.n_wide
    for place in range(n_wide):
        wide_cells = tail(g.bins.wide_cells, place * g.bins.n_rows)
        for i in range(own[0], own[1]):
            prefetch(start_of(wide_cells) + lists[i + ROWS_AHEAD] * 4)
            add_pair(cells, wide_cells[lists[i]], pairs, 2 * lists[i])
    return 0


@routine
def merge(hand: Hand, index: int) -> int:
    """Sum the threads' cells of a group into `hand.scanned`. Returns the lanes that may have a cut."""
    g, cells, is_first = hand.growth, hand.scanned, True
    group = g.bins.groups[index]
    for number in range(size(g.hands)):
        other = struct_at(g.hands, number, hand)
        if other.added_in_step == g.step:
            partial = tail(other.partial, group.cells)
            for i in range(0, group.n_slots * SLOT, WIDTH):
                store(cells, i, load(partial, i) if is_first else load(cells, i) + load(partial, i))
            is_first = False
    return -1


@inlined
def cells_in(g: Growth, histogram: int, group: Any) -> Any:
    return tail(g.histograms, histogram * g.bins.n_cells + group.cells)


@routine
def search_group(hand: Hand, index: int) -> int:
    """Complete one group's cells for the node and its sibling, and scan them while they are in cache."""
    g = hand.growth
    group, histogram = g.bins.groups[index], g.nodes[g.node].histogram
    cells, length = hand.scratch if histogram == NO_HISTOGRAM else cells_in(g, histogram, group), group.n_slots * SLOT
    if hand.searched_in_step != g.step:
        hand.searched_in_step, hand.cuts[0], hand.cuts[1] = g.step, g.cuts[g.node], g.cuts[larger(g.sibling, 0)]
    hand.group, hand.n_lanes, hand.scanned = index, group.n_lanes, cells
    lanes = -1
    if g.node == 0 and g.n_carried:
        call(hand.carry, hand, index)
    elif g.is_merged:
        lanes = call(hand.merge, hand, index)
    else:
        clear(cells, length)
        for shard in range(g.n_shards):
            call(hand.add_lanes, hand, shard)

    for side in range(1 + (g.sibling != NO_NODE)):
        if side:
            parent = cells_in(g, g.parent_histogram, group)
            for i in range(0, length, WIDTH):
                store(parent, i, load(parent, i) - load(cells, i))
            cells, lanes = parent, -1
        lanes &= (1 << group.n_lanes) - 1
        if size(g.allowed):
            lanes &= bits(load(g.allowed, side * size(g.bins.columns) + group.first) > 0)
        if hand.cuts[side].score == inf:
            continue
        hand.scanned, hand.n_slots, hand.lanes, hand.way = cells, group.n_slots, lanes & ~group.levelled, GAPS_RIGHT
        if hand.lanes:
            call(hand.scan, hand, side)
        hand.lanes, hand.way = hand.lanes & bits(unzipped(load(cells, 0), load(cells, WIDTH))[1] > 0), GAPS_LEFT
        if hand.lanes:
            call(hand.scan, hand, side)
        hand.lanes = lanes & group.levelled
        if hand.lanes:
            call(hand.scan_levels, hand, side)
    return 0
