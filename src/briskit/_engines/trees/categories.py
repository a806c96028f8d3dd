"""Subset splits. Each node sorts the levels present by their mean target; the searches then treat them as numbers.

For two classes or one numeric target the best subset is one of those cuts (Fisher, 1958; Breiman and others, 1984).
With more, several orders are tried, as variants.
"""

from math import sqrt

from briskit._engines.trees.growth import VARIANT_STREAM
from briskit._engines.trees.routing import move_rows
from briskit._engines.trees.state import (
    GAPS_GO_LEFT,
    HALVINGS,
    HAS_MANY_LEVELS,
    IS_CATEGORICAL,
    LEVELS_IN_MASK,
    Growth,
)
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import gather, take
from briskit._runtime.lanes import WIDTH, bits, bits_as_float, larger, lowest_bit, smaller, to_int64, where
from briskit._runtime.random import child_seed, random_below
from briskit._runtime.structs import call, size, tail

MOST_LEVELS_ON_TRUST = 32


@routine
def aim(g: Growth, lane: int) -> int:
    """Choose what orders the lane's levels, and say whether they are worth ordering.

    That is `batch.target`; or for classes, the share of those marked in `batch.aimed`. Among four or more, the first
    variants take a random half, which keeps the tree shallow; the others take one class, common ones more often.
    """
    node, batch, by_class = g.node, g.batch, g.rules.n_classes > 0
    n_targets, variant, seed = (
        node.end_target - node.first_target,
        batch.variants[lane],
        child_seed(node.seed, VARIANT_STREAM),
    )
    target = 0
    if n_targets > 1 + by_class:
        first = random_below(seed, 0, where(by_class, node.n_rows, n_targets))
        target = ((node.channel_of[node.labels[first]] // WIDTH if by_class else first) + variant) % n_targets
    batch.target, halves = target, n_targets > 3 and variant < HALVINGS
    for channel in range(n_targets * by_class):
        batch.aimed[channel] = -(channel == target)
        if halves and channel != target and channel != (target + 1) % n_targets:
            batch.aimed[channel] = -random_below(seed, 1 + channel * HALVINGS + variant, 2)
    if g.columns.n_distinct[batch.columns[lane]] > MOST_LEVELS_ON_TRUST + 1:
        call(g.assess, g, lane)
    return int(batch.trust[lane] > 0)


@inlined
def _amount(g: Growth, i: int) -> int:
    """What row i adds to the sum that orders the levels."""
    node = g.node
    if g.rules.n_classes:
        return node.masses[i] & g.batch.aimed[node.channel_of[node.labels[i]] // WIDTH]
    return node.streams[g.batch.target * g.stream_length + i]


@routine
def assess(g: Growth, lane: int) -> int:
    """Set the lane's trust: the share of the differences between its levels that is more than chance.

    With enough levels some subset fits any noise, and an identifier fits all of it. An analysis of variance of the
    rows' weighted residuals gives F, the spread of the levels over what chance would give; 1 - 1 / F of it is real.
    Two standard errors of F are taken off as well.
    """
    node, batch, moments, present = g.node, g.batch, g.level_moments, g.levels_seen
    rows, masses, codes = node.rows, node.masses, tail(g.columns.codes, g.columns.code_starts[batch.columns[lane]])
    mean, n_present = 0.0 if g.rules.n_classes else node.means[1 + batch.target], 0
    for channel in range(node.n_weights * (g.rules.n_classes > 0)):
        mean -= node.means[channel] * batch.aimed[channel]
    for i in range(node.n_rows):
        residual, at = _amount(g, i) - mean * masses[i], 3 * codes[rows[i]]
        present[n_present] = at
        n_present += moments[at] == 0
        moments[at] += 1
        moments[at + 1] += residual
        moments[at + 2] += residual * residual
    spread = chance = 0.0
    for place in range(n_present):
        at = present[place]
        spread += moments[at + 1] * moments[at + 1] / moments[at]
        chance += moments[at + 2] / moments[at]
        moments[at] = moments[at + 1] = moments[at + 2] = 0
    batch.trust[lane] = larger(1 - chance / spread * (1 + smaller(2 * sqrt(2 / n_present), 1.0)), 0.0)
    return 0


@routine
def order_slots(g: Growth, lanes: int) -> int:
    """In these lanes each level has a slot to itself, already summed. Put the slots in order, at the front."""
    node, batch = g.node, g.batch
    entries, copies, stride, n_channels = node.entries, batch.level_copies, batch.stride, batch.stride // WIDTH
    second_is_weight, n_weights, by_class = -(node.n_weights > 1), node.n_weights, g.rules.n_classes > 0
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        if not call(g.aim, g, lane):
            continue
        sums, n_present = tail(batch.sums, lane), 0
        slots = tail(batch.ordered_levels, lane * g.columns.most_levels)
        for slot in range(batch.n_slots):
            mass = sums[slot * stride] + (sums[slot * stride + WIDTH] & second_is_weight)
            for channel in range(2, n_weights):
                mass += sums[slot * stride + channel * WIDTH]
            slots[n_present], copies[n_present] = slot, mass
            n_present += mass > 0
        for place in range(n_present):
            cells = tail(sums, slots[place] * stride)
            amount = 0 if by_class else cells[(1 + batch.target) * WIDTH]
            for channel in range(n_weights * by_class):
                amount += cells[channel * WIDTH] & batch.aimed[channel]
            entries[place].value, entries[place].item = amount / copies[place], slots[place]
        batch.n_present[lane] = n_present
        call(g.sort, g, n_present)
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
    rows, masses, entries = node.rows, node.masses, node.entries
    level_masses, level_targets = g.level_masses, g.level_targets
    batch.ordered = lanes
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        if not call(g.aim, g, lane):
            batch.ordered &= ~(1 << lane)
            continue
        codes = tail(columns.codes, columns.code_starts[batch.columns[lane]])
        present, n_present = tail(batch.ordered_levels, lane * columns.most_levels), 0
        for i in range(node.n_rows):
            level = present[n_present] = codes[rows[i]]
            n_present += level_masses[level] == 0
            level_masses[level] += masses[i]
            level_targets[level] += _amount(g, i)
        for place in range(n_present):
            level = present[place]
            entries[place].value, entries[place].item = level_targets[level] / level_masses[level], level
            level_masses[level] = level_targets[level] = 0
        batch.n_present[lane] = n_present
        call(g.sort, g, n_present)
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
    is_left = g.level_masses  # borrowed, and cleared again below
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
