"""From the sums in each slot to the best cut. A gain is the drop in the node's loss.

Both kinds of loss are sums over channels: Gini is the squared error of class indicators, and entropy their Poisson
deviance. So two routines score four criteria, for any number of outputs.
"""

from math import inf

from briskit._engines.trees.state import NO_GAIN, PERFECT_GAIN, Growth
from briskit._runtime.jit import routine
from briskit._runtime.lanes import (
    WIDTH,
    bits,
    float_lanes,
    int64_lanes,
    lane_of,
    larger,
    largest,
    load,
    log,
    lowest_bit,
    mask_of,
    store,
    to_float,
    where,
)
from briskit._runtime.structs import call, tail

_ROUNDER = 1.5 * 2.0**52  # adding it drops a float's fraction


@routine
def score_squared(g: Growth, _: int) -> int:
    """A side gains its mass times the squared distance of its mean from the node's."""
    node, batch = g.node, g.batch
    means, mass, first, end = node.means, node.mass, node.first_target, node.end_target
    for slot in range(batch.first_slot, batch.n_slots):
        sums, left_mass = tail(batch.sums, slot * batch.stride), load(batch.left_masses, slot * WIDTH)
        left, right, excess = to_float(left_mass), to_float(mass - left_mass), float_lanes(0.0)
        for channel in range(first, end):
            difference = to_float(load(sums, channel * WIDTH)) - left * means[channel]
            excess += difference * difference
        excess = excess / (left * right)
        store(batch.left_gains, slot * WIDTH, excess * right)
        store(batch.right_gains, slot * WIDTH, excess * left)
    return 0


@routine
def score_logarithmic(g: Growth, _: int) -> int:
    """A side gains the deviance of its sums from those that the node's means would give."""
    node, batch = g.node, g.batch
    for slot in range(batch.first_slot, batch.n_slots):
        sums, left_mass = tail(batch.sums, slot * batch.stride), load(batch.left_masses, slot * WIDTH)
        for is_right in range(2):
            mass, gain = to_float(where(is_right, node.mass - left_mass, left_mass)), float_lanes(0.0)
            for channel in range(node.first_target, node.end_target):
                left = load(sums, channel * WIDTH)
                found = to_float(where(is_right, node.totals[channel] - left, left))
                expected = mass * node.means[channel]
                gain += where(found > 0.0, found * log(found / expected), 0.0) - found + expected
            store(batch.right_gains if is_right else batch.left_gains, slot * WIDTH, gain)
    return 0


@routine
def choose(g: Growth, live: int) -> int:
    """Score the cuts in the `live` lanes. If one beats the best split, record it and return its lane; else -1."""
    node, batch, best = g.node, g.batch, g.best
    sums, masses, stride, end = batch.sums, batch.left_masses, batch.stride, batch.n_slots * WIDTH
    for channel in range(stride // WIDTH):
        running, at, is_weight = int64_lanes(0), channel * WIDTH, -(channel < node.n_weights)
        for slot in range(batch.n_slots):
            running += load(sums, at)
            store(sums, at, running)
            store(masses, slot * WIDTH, (running & is_weight) + (load(masses, slot * WIDTH) & -(channel > 0)))
            at += stride
    call(g.score, g, 0)
    if g.note_doubts:
        call(g.note_doubts, g, live >> WIDTH)
    if g.restrict:
        call(g.restrict, g, 0)

    scale, mass = PERFECT_GAIN / node.loss, node.mass
    top, top_at = float_lanes(-inf), int64_lanes(0)
    at = batch.first_slot * WIDTH
    while at < end:
        gain, left_mass = (
            (load(batch.left_gains, at) + load(batch.right_gains, at)) * scale + _ROUNDER,
            load(masses, at),
        )
        better = (gain > top) & (left_mass > 0) & (left_mass < mass)
        top, top_at = where(better, gain, top), where(better, at, top_at)
        at += WIDTH
    top = larger(top - _ROUNDER - load(batch.penalties, 0), NO_GAIN)
    top = where(mask_of(live), top, NO_GAIN)
    gain = largest(top)
    lane = lowest_bit(bits(top == gain))
    priority = batch.priority + lane * batch.priority_step
    if gain < 0 or gain < best.gain or (gain == best.gain and priority >= best.priority):
        return -1
    at = lane_of(top_at, lane)
    best.gain, best.priority, best.slot, best.left_mass = gain, priority, at // WIDTH, masses[at + lane]
    return lane
