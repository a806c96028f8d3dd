"""From the sums in each slot to the best cut. A gain is the drop in the node's loss.

Both kinds of loss are sums over channels: Gini is the squared error of class indicators, and entropy their Poisson
deviance. So two routines score four criteria, for any number of outputs.
"""

from math import inf
from typing import Any

from briskit._engines.trees.state import NO_GAIN, PERFECT_GAIN, Growth
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import (
    WIDTH,
    bits,
    float_lanes,
    int64_lanes,
    lane_of,
    larger,
    largest,
    log,
    lowest_bit,
    mask_of,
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
    for slot in range(batch.n_slots):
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
    for slot in range(batch.n_slots):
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


@inlined
def _best_of_two_channels(g: Growth) -> tuple[Any, Any, Any]:
    """Two classes or one target, the common case: `_best_of_any` in a single pass that stays in registers."""
    node, batch = g.node, g.batch
    sums, mass, mean, second_is_weight = batch.sums, node.mass, node.means[1], -(node.n_weights == 2)
    scale = PERFECT_GAIN / node.loss * mass * node.n_weights
    first = second = top_slot = top_mass = int64_lanes(0)
    top = float_lanes(-inf)
    for slot in range(batch.n_slots):
        first, second = first + load(sums, 2 * WIDTH * slot), second + load(sums, 2 * WIDTH * slot + WIDTH)
        store(sums, 2 * WIDTH * slot, 0)
        store(sums, 2 * WIDTH * slot + WIDTH, 0)
        left_mass = first + (second & second_is_weight)
        left, right = to_float(left_mass), to_float(mass - left_mass)
        difference, spread = to_float(second) - left * mean, left * right
        gain = difference * difference / spread * scale + _ROUNDER
        better = (spread > 0.0) & (gain > top)
        top, top_slot = where(better, gain, top), where(better, slot, top_slot)
        top_mass = where(better, left_mass, top_mass)
    return top, top_slot, top_mass


@inlined
def _best_of_any(g: Growth, coarse: int) -> tuple[Any, Any, Any]:
    """Each lane's best gain plus `_ROUNDER`, the first slot that has it, and the mass up to there. Clears the sums."""
    node, batch = g.node, g.batch
    sums, masses, stride, n_slots, mass = batch.sums, batch.left_masses, batch.stride, batch.n_slots, node.mass
    for channel in range(stride // WIDTH):
        running, cells, is_weight = int64_lanes(0), tail(sums, channel * WIDTH), channel < node.n_weights
        for slot in range(n_slots):
            running += load(cells, slot * stride)
            store(cells, slot * stride, running)
            if is_weight:
                store(masses, slot * WIDTH, running + (load(masses, slot * WIDTH) & -(channel > 0)))
    call(g.score, g, 0)
    if coarse:
        call(g.note_doubts, g, coarse)
    if g.restrict:
        call(g.restrict, g, 0)
    for cell in range(n_slots * stride // WIDTH):
        store(sums, cell * WIDTH, 0)

    scale, left_gains, right_gains = PERFECT_GAIN / node.loss, batch.left_gains, batch.right_gains
    top, top_slot, top_mass = float_lanes(-inf), int64_lanes(0), int64_lanes(0)
    for slot in range(n_slots):
        gain = (load(left_gains, slot * WIDTH) + load(right_gains, slot * WIDTH)) * scale + _ROUNDER
        left_mass = load(masses, slot * WIDTH)
        better = (gain > top) & (left_mass > 0) & (left_mass < mass)
        top, top_slot = where(better, gain, top), where(better, slot, top_slot)
        top_mass = where(better, left_mass, top_mass)
    return top, top_slot, top_mass


@routine
def choose(g: Growth, lanes: int) -> int:
    """If a cut in one of the `lanes` beats the best split, record it and return its lane; else -1.

    The next eight bits of `lanes` mark those whose slots hide further cuts, for an exact tree to look into.
    """
    batch, best = g.batch, g.best
    if g.rules.is_plain and batch.stride == 2 * WIDTH:
        top, slots, masses = _best_of_two_channels(g)
    else:
        top, slots, masses = _best_of_any(g, lanes >> WIDTH)
    trust = load(batch.trust, 0)
    top = where(mask_of(lanes) & (trust > 0.0), larger((top - _ROUNDER) * trust, NO_GAIN), NO_GAIN)
    gain = largest(top)
    lane = lowest_bit(bits(top == gain))
    priority = batch.priority + lane * batch.priority_step
    if gain < 0 or gain < best.gain or (gain == best.gain and priority >= best.priority):
        return -1
    best.gain, best.priority, best.slot, best.left_mass = gain, priority, lane_of(slots, lane), lane_of(masses, lane)
    return lane
