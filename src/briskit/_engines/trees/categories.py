"""Subset splits. Each node sorts the levels present by their mean target; the searches then treat them as numbers.

For two classes or one numeric target the best subset is one of those cuts (Fisher, 1958; Breiman and others, 1984).
With more, each class or target gives an order of its own, as a variant.
"""

from briskit._engines.trees.growth import VARIANT_STREAM
from briskit._engines.trees.routing import move_rows
from briskit._engines.trees.state import (
    GAPS_GO_LEFT,
    HAS_MANY_LEVELS,
    IS_CATEGORICAL,
    LEVELS_IN_MASK,
    PERFECT_GAIN,
    Growth,
)
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import gather, take
from briskit._runtime.lanes import WIDTH, bits, bits_as_float, lowest_bit, to_int64, where
from briskit._runtime.random import random_below
from briskit._runtime.structs import call, size, tail

_MOST_UNPENALISED_LEVELS = 32


@inlined
def _sorting_target(g: Growth, lane: int) -> int:
    """Which class or target orders the lane's levels. Common classes come first more often."""
    node = g.node
    n_targets, by_class = node.end_target - node.first_target, g.rules.n_classes > 0
    if n_targets == 1 + by_class:
        return 0
    first = random_below(node.seed, VARIANT_STREAM, where(by_class, node.n_rows, n_targets))
    if by_class:
        first = node.channel_of[node.labels[first]] // WIDTH
    return (first + g.batch.variants[lane]) % n_targets


@inlined
def _sort_and_penalise(g: Growth, lane: int, n_present: int) -> None:
    """By chance alone, k levels explain (k - 1) / (n - 1) of the loss of n rows, and an identifier all of it."""
    batch = g.batch
    if g.columns.n_distinct[batch.columns[lane]] > _MOST_UNPENALISED_LEVELS + 1:
        batch.penalties[lane] = int(PERFECT_GAIN * (n_present - 1) / (g.node.n_rows - 1)) + 1
    if batch.penalties[lane] <= PERFECT_GAIN:
        call(g.sort, g, n_present)
    batch.n_present[lane] = n_present


@routine
def order_slots(g: Growth, lanes: int) -> int:
    """In these lanes each level has a slot to itself, already summed. Put the slots in order, at the front."""
    node, batch = g.node, g.batch
    entries, copies, stride, n_channels = node.entries, batch.level_copies, batch.stride, batch.stride // WIDTH
    second_is_weight, n_weights = -(node.n_weights > 1), node.n_weights
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        sums, n_present, target = tail(batch.sums, lane), 0, (node.first_target + _sorting_target(g, lane)) * WIDTH
        slots = tail(batch.ordered_levels, lane * g.columns.most_levels)
        for slot in range(batch.n_slots):
            mass = sums[slot * stride] + (sums[slot * stride + WIDTH] & second_is_weight)
            for channel in range(2, n_weights):
                mass += sums[slot * stride + channel * WIDTH]
            slots[n_present], copies[n_present] = slot, mass
            n_present += mass > 0
        for place in range(n_present):
            entries[place].value, entries[place].item = (
                sums[slots[place] * stride + target] / copies[place],
                slots[place],
            )
        _sort_and_penalise(g, lane, n_present)
        for channel in range(n_channels):
            cells = tail(sums, channel * WIDTH)
            for place in range(n_present):
                slot = slots[place] = entries[place].item
                copies[place], cells[slot * stride] = cells[slot * stride], 0
            for place in range(n_present):
                cells[place * stride] = copies[place]
    return 0


@routine
def order_levels(g: Growth, lanes: int) -> int:
    """For any number of levels and any search: sum the rows by level, and note each level's place in the order."""
    node, batch, columns = g.node, g.batch, g.columns
    rows, labels, masses, entries = node.rows, node.labels, node.masses, node.entries
    level_masses, level_targets, by_class = g.level_masses, g.level_targets, g.rules.n_classes > 0
    batch.ordered = lanes
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        codes, target = tail(columns.codes, columns.code_starts[batch.columns[lane]]), _sorting_target(g, lane)
        stream = tail(node.streams, where(by_class, 0, target * g.stream_length))
        present, n_present, channel_of = tail(batch.ordered_levels, lane * columns.most_levels), 0, node.channel_of
        for i in range(node.n_rows):
            level = present[n_present] = codes[rows[i]]
            n_present += level_masses[level] == 0
            level_masses[level] += masses[i]
            level_targets[level] += (
                where(channel_of[labels[i]] == target * WIDTH, masses[i], 0) if by_class else stream[i]
            )
        for place in range(n_present):
            level = present[place]
            entries[place].value, entries[place].item = level_targets[level] / level_masses[level], level
            level_masses[level] = level_targets[level] = 0
        _sort_and_penalise(g, lane, n_present)
        for place in range(n_present):
            present[place] = entries[place].item
            batch.positions[lane * columns.most_levels + entries[place].item] = place
    return 0


@routine
def load_levels(g: Growth, first: int) -> int:
    """Overwrite the ordered lanes of the loaded rows with their levels' places."""
    batch, columns = g.batch, g.columns
    rows, step, keys, values, lanes = tail(g.node.rows, first), batch.row_step, batch.keys, batch.values, batch.ordered
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        codes = tail(columns.codes, columns.code_starts[batch.columns[lane]])
        positions = tail(batch.positions, lane * columns.most_levels)
        for i in range(batch.n_loaded):
            if size(keys):
                keys[i * WIDTH + lane] = positions[codes[rows[i * step]]]
            else:
                values[i * WIDTH + lane] = positions[codes[rows[i * step]]]
    return 0


@routine
def keep_levels(g: Growth, lane: int) -> int:
    """The best split is this lane's. Copy its order of levels before the lane is used again."""
    batch, best = g.batch, g.best
    best.n_levels, best.route, by_slot = batch.n_present[lane], g.route_by_level, not batch.ordered >> lane & 1
    if by_slot:
        best.last_left_rank = best.slot
    for place in range(best.n_levels):
        item = batch.ordered_levels[lane * g.columns.most_levels + place]
        best.levels[place] = batch.slot_levels[item] if by_slot else item
    return 0


@routine
def route_by_level(g: Growth, first_level: int) -> int:
    """The lighter side goes left and is listed in the tree, so a level that the node never saw joins the heavier."""
    node, best, columns, tree = g.node, g.best, g.columns, g.tree
    is_left = g.level_masses
    gap, listed = columns.n_distinct[best.column] - 1, tail(tree.levels, first_level)
    first, end = 0, best.last_left_rank + 1
    if best.left_mass > node.mass - best.left_mass:
        first, end = end, best.n_levels
    for place in range(first, end):
        node.entries[place - first].value = best.levels[place]
        is_left[best.levels[place]] = 1
    call(g.sort, g, end - first)
    n_listed, mask = end - first - is_left[gap], 0
    for place in range(n_listed):
        listed[place] = int(node.entries[place].value)
        mask |= 1 << (listed[place] & 63)
    tree.level_starts[tree.n_nodes] = first_level + n_listed
    best.threshold = bits_as_float(where(gap > LEVELS_IN_MASK, 0, mask))
    best.flags = IS_CATEGORICAL | is_left[gap] * GAPS_GO_LEFT | (gap > LEVELS_IN_MASK) * HAS_MANY_LEVELS

    codes, n_left = tail(columns.codes, columns.code_starts[best.column]), 0
    for i in range(0, node.n_rows, WIDTH):
        levels = to_int64(take(codes, node.rows, i, 1))
        if gap > LEVELS_IN_MASK:
            n_left = move_rows(g, i, n_left, bits(gather(is_left, levels, WIDTH) > 0))
        else:
            n_left = move_rows(g, i, n_left, bits((mask | is_left[gap] << gap) >> levels & 1 > 0))
    for place in range(first, end):
        is_left[best.levels[place]] = 0
    return n_left
