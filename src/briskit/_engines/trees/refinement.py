"""Making the bucket search exact: a column is sorted only if a cut inside one of its slots could still win.

Dividing rows further never raises the loss. So no cut inside a slot gains more than the rows before the slot do, plus
those after it, plus the whole loss of the slot's own rows. Few columns pass that test, unless the best gain is itself
small, as in a late round of boosting. For that, a squared loss has a second bound.
"""

from math import inf, log
from typing import Any

from briskit._engines.trees.state import CATEGORICAL, PERFECT_GAIN, TILE_ROWS, Growth
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load
from briskit._runtime.lanes import (
    WIDTH,
    bit_length,
    bits_as_float,
    float_bits,
    float_lanes,
    int64_lanes,
    lane_of,
    larger,
    smaller,
    to_float,
    where,
)
from briskit._runtime.structs import call, is_set, tail

_MOST_DIGIT_BITS = 10
MOST_DIGITS = 1 << _MOST_DIGIT_BITS
_LOSS_STEPS = 2.0**60  # the node's whole loss, in its stream


@routine
def add_row_losses(g: Growth, _: int) -> int:
    """Fill the stream after the node's last channel with each row's share of the loss, rounded up."""
    node, logarithmic = g.node, g.rules.logarithmic
    if node.has_row_losses:
        return 0
    node.has_row_losses = True
    masses, labels, means, scale = node.masses, node.labels, node.means, _LOSS_STEPS / node.loss
    losses = tail(node.streams, (node.n_channels - node.n_weights) * g.stream_length)
    purity = 1 - node.loss / node.mass
    for i in range(node.n_rows):
        mass, loss = masses[i], 0.0
        if g.rules.n_classes:
            share = means[node.channel_of[labels[i]] // WIDTH]
            loss = mass * (-log(share) if logarithmic else 1 - 2 * share + purity)
        for target in range(g.rules.n_targets):
            found, expected = node.streams[target * g.stream_length + i], mass * means[1 + target]
            if not logarithmic:
                loss += (found - expected) * (found - expected) / mass
            else:
                loss += expected - found + (found * log(found / expected) if found else 0.0)
        losses[i] = int(larger(loss * scale, 0.0)) + 1
    return 0


@inlined
def _most_excess(at_ends: Any, mass: Any, loss: Any) -> Any:
    """A cut gains its *excess*, the square of the residuals' sum on its left, times M / (left mass x right mass).

    Inside a slot, that sum strays from the line between its ends by at most half of sqrt(mass x loss).
    """
    stray = 0.25 * mass * loss
    product = larger(at_ends * stray, 1.0)
    near_root = bits_as_float((float_bits(product) >> 1) + (1023 << 51))
    return at_ends + stray + near_root + product / near_root  # the last two make at least twice the root


@routine
def note_doubts(g: Growth, coarse: int) -> int:
    """List those of the `coarse` lanes whose bound reaches the best gain so far."""
    node, batch = g.node, g.batch
    bound = before = excess_before = spread_before = float_lanes(0.0)
    losses_before = mass_before = int64_lanes(0)
    is_sharpened = not g.rules.logarithmic and node.n_rows > TILE_ROWS
    for slot in range(batch.n_slots):
        losses = load(batch.sums, slot * batch.stride + node.n_channels * WIDTH)
        left_mass = load(batch.left_masses, slot * WIDTH)
        parts_rows = (left_mass > 0) & (left_mass < node.mass)
        own = to_float(losses - losses_before) * (node.loss / _LOSS_STEPS)
        most = before + where(parts_rows, load(batch.right_gains, slot * WIDTH), 0.0) + own
        before, losses_before = where(parts_rows, load(batch.left_gains, slot * WIDTH), 0.0), losses
        if is_sharpened:
            excess, spread = before * to_float(left_mass), to_float(left_mass) * to_float(node.mass - left_mass)
            inside = _most_excess(larger(excess, excess_before), to_float(left_mass - mass_before), own)
            least = smaller(spread, spread_before)
            most = smaller(most, where(least > 0.0, inside * float(node.mass) / least, inf))
            excess_before, spread_before, mass_before = excess, spread, left_mass
        bound = larger(most, bound)
    bound = (bound * (PERFECT_GAIN / node.loss * (1 + 1e-9)) + 1.0) * load(batch.trust, 0)
    for lane in range(batch.n_lanes):
        doubt = g.doubtful[g.n_doubtful]
        doubt.column, doubt.variant, doubt.bound = batch.columns[lane], batch.variants[lane], lane_of(bound, lane)
        doubt.priority = batch.priority + 2 * lane - 1  # ahead of its own coarse cut, since it may tie at a lower one
        g.n_doubtful += coarse >> lane & (doubt.bound >= g.best.gain) & (doubt.bound > 0)
    return 0


@routine
def collect_by_rank(g: Growth, _: int) -> int:
    """The entries of lane 0 with ranks for values, in order: a radix sort between the halves of their own memory."""
    node, batch, counts, n_rows = g.node, g.batch, g.digit_counts, g.node.n_rows
    last = g.columns.n_distinct[batch.columns[0]] + 1
    most_bits = smaller(bit_length(n_rows), _MOST_DIGIT_BITS)
    n_passes = (bit_length(last) + most_bits - 1) // most_bits
    digit_bits = (bit_length(last) + n_passes - 1) // n_passes
    source, target = node.words, tail(node.words, n_rows)
    if n_passes % 2 == 0:
        source, target = target, source
    batch.n_lanes, batch.row_step, batch.ordered, keys = 1, 1, batch.categorical, batch.keys
    for start in range(0, n_rows, TILE_ROWS):
        batch.n_loaded = smaller(n_rows - start, TILE_ROWS)
        call(g.load_rows, g, start)
        for i in range(batch.n_loaded):
            source[start + i] = smaller(keys[i * WIDTH] + 1, last) << 32 | (start + i)
    mask = (1 << digit_bits) - 1
    for shift in range(32, 32 + n_passes * digit_bits, digit_bits):
        for digit in range(mask + 1):
            counts[digit] = 0
        for i in range(n_rows):
            counts[source[i] >> shift & mask] += 1
        place = 0
        for digit in range(mask + 1):
            counts[digit], place = place, place + counts[digit]
        for i in range(n_rows):
            word = source[i]
            place = counts[word >> shift & mask]
            counts[word >> shift & mask], target[place] = place + 1, word
        source, target = target, source
    entries = node.entries
    for i in range(n_rows):  # the words are in the upper half, ahead of the entries that overwrite them
        word = source[i]
        entries[i].value, entries[i].item = (word >> 32) - 1, word & 0xFFFFFFFF
    return n_rows


@routine
def refine(g: Growth, _: int) -> int:
    batch = g.batch
    for index in range(g.n_doubtful):
        doubt = g.doubtful[index]
        if doubt.bound >= g.best.gain and not is_set(g.stop):
            batch.columns[0], batch.variants[0], batch.priority = doubt.column, doubt.variant, doubt.priority
            batch.categorical = g.columns.kinds[doubt.column] == CATEGORICAL
            batch.trust[0] = 1
            call(g.sweep, g, 0)
    g.n_doubtful = 0
    return 0
