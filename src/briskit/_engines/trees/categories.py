"""Subset splits. Each node sorts the levels present by their mean target; the searches then treat them as numbers.

For two classes or one numeric target the best subset is one of those cuts (Fisher, 1958; Breiman and others, 1984).
With more, each class or target gives an order of its own, as a variant.
"""

from briskit._engines.trees.growth import VARIANT_STREAM
from briskit._engines.trees.state import (
    GAPS_GO_LEFT,
    HAS_MANY_LEVELS,
    IS_CATEGORICAL,
    LEVELS_IN_MASK,
    PERFECT_GAIN,
    Growth,
)
from briskit._runtime.jit import routine
from briskit._runtime.lanes import WIDTH, bits_as_float, lowest_bit, store, where
from briskit._runtime.random import random_below
from briskit._runtime.structs import call, size, tail


@routine
def order_levels(g: Growth, _: int) -> int:
    """Give each categorical lane its order of levels, and its penalty."""
    node, batch, columns = g.node, g.batch, g.columns
    samples, entries, masses, targets = node.samples, node.entries, g.level_masses, g.level_targets
    n_targets, by_class = node.end_target - node.first_target, g.rules.n_classes > 0
    first_variant = random_below(node.seed, VARIANT_STREAM, where(by_class, node.n_rows, n_targets))
    if by_class:  # the class of a random row, so that common classes come first more often
        first_variant = where(n_targets == 2, 1, node.channel_of[samples[first_variant].label] // WIDTH)
    store(batch.penalties, 0, 0.0)
    waiting = batch.categorical
    while waiting:
        lane = lowest_bit(waiting)
        waiting &= waiting - 1
        column, target = batch.columns[lane], (first_variant + batch.variants[lane]) % n_targets
        codes = tail(columns.codes, columns.code_starts[column])
        stream = tail(node.streams, where(by_class, 0, target * g.stream_length))
        present, n_present = tail(batch.ordered_levels, lane * columns.most_levels), 0
        for i in range(node.n_rows):
            level, mass = codes[samples[i].row], samples[i].mass
            present[n_present] = level
            n_present += masses[level] == 0
            masses[level] += mass
            targets[level] += mass * (node.channel_of[samples[i].label] == target * WIDTH) if by_class else stream[i]
        for place in range(n_present):
            level = present[place]
            entries[place].value, entries[place].item = targets[level] / masses[level], level
            masses[level] = targets[level] = 0
        # By chance alone, k levels explain (k - 1) / (n - 1) of the loss of n rows, and an identifier all of it.
        if columns.n_distinct[column] > g.rules.most_unpenalised_levels:
            batch.penalties[lane] = int(PERFECT_GAIN * (n_present - 1) / (node.n_rows - 1)) + 1
        if batch.penalties[lane] <= PERFECT_GAIN:
            call(g.sort, g, n_present)
        for place in range(n_present):
            present[place] = entries[place].item
            batch.positions[lane * columns.most_levels + entries[place].item] = place
        batch.n_present[lane] = n_present
    return 0


@routine
def load_levels(g: Growth, first: int) -> int:
    """Overwrite the categorical lanes of the loaded rows with their levels' places."""
    batch, columns = g.batch, g.columns
    samples, step, keys, values = tail(g.node.samples, first), batch.row_step, batch.keys, batch.values
    waiting = batch.categorical
    while waiting:
        lane = lowest_bit(waiting)
        waiting &= waiting - 1
        codes = tail(columns.codes, columns.code_starts[batch.columns[lane]])
        positions = tail(batch.positions, lane * columns.most_levels)
        for i in range(batch.n_loaded):
            if size(keys):
                keys[i * WIDTH + lane] = positions[codes[samples[i * step].row]]
            else:
                values[i * WIDTH + lane] = positions[codes[samples[i * step].row]]
    return 0


@routine
def keep_levels(g: Growth, lane: int) -> int:
    """The best split is this lane's, after place `best.last_left_rank`. Copy its order before the lane is reused."""
    batch, best = g.batch, g.best
    best.n_levels, best.route = batch.n_present[lane], g.route_by_level
    for place in range(best.n_levels):
        best.levels[place] = batch.ordered_levels[lane * g.columns.most_levels + place]
    return 0


@routine
def route_by_level(g: Growth, first_level: int) -> int:
    """The lighter side goes left and is listed in the tree, so a level that the node never saw joins the heavier."""
    node, best, columns, tree = g.node, g.best, g.columns, g.tree
    samples, spare, last, is_left = node.samples, node.spare, node.n_rows - 1, g.level_masses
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
    for i in range(node.n_rows):
        goes_left = is_left[codes[samples[i].row]]
        spare[where(goes_left, n_left, last - i + n_left)] = samples[i]
        n_left += goes_left
    for place in range(first, end):
        is_left[best.levels[place]] = 0
    return n_left
