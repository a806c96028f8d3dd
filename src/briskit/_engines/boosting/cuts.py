"""Finding the best cut in a group's cells.

A side with gradient sum G and hessian sum H takes the Newton step v = -G / (H + l2), held within the node's bounds. Its
*score* is twice the fall in the quadratic model of the loss, -v (2 G + v (H + l2)); without bounds, G^2 / (H + l2).
"""

from math import inf
from typing import Any

from briskit._engines.boosting.state import (
    GAPS_LEFT,
    GAPS_RIGHT,
    HIGHEST_LEVELS,
    LOWEST_LEVELS,
    MASK_WORDS,
    MOST_SLOTS,
    SLOT,
    Hand,
)
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import add_pair, load, store, unzipped
from briskit._runtime.lanes import (
    WIDTH,
    bits,
    bits_as_float,
    count_bits,
    float_bits,
    float_lanes,
    int64_lanes,
    lane_of,
    larger,
    largest,
    log,
    lowest_bit,
    mask_of,
    signed_to_float,
    smaller,
    smallest,
    to_float,
    where,
)
from briskit._runtime.structs import call, tail

_NOISY_BITS = 12  # of a score; they are rounded off, so that noise cannot break a tie
_WITHIN_NOISE = 1 - 2.0 ** (_NOISY_BITS - 50)
LEAST_RELATIVE_GAIN = 2.0 ** (_NOISY_BITS - 48)

LEAST_LEVEL_ROWS = 10
_LEVEL_PRIOR = 1000  # in least hessians; it keeps levels with almost none away from the ends of the order


@inlined
def step_and_score(sums: Any, weight: Any, node: Any) -> tuple[Any, Any]:
    """For lanes or for single numbers. `weight` is H + l2."""
    step = smaller(larger((0.0 - sums) / weight, node.lower), node.upper)
    return step, (0.0 - step) * (2.0 * sums + step * weight)


@routine
def scan(hand: Hand, side: int) -> int:
    """Try the cut after each slot of `hand.scanned`, in all of `hand.lanes` at once. Returns whether one is the best.

    Few cuts can beat the best so far, and a test without division shows which: with W = H + 2 l2 for the whole node and
    w = H + l2 for the left side, the two sides' free scores add up to G^2 / W + (G_left - w G / W)^2 W / (w (W - w)).
    """
    g, cells, best, lanes = hand.growth, hand.scanned, hand.cuts[side], hand.lanes
    node, first, count_mask = (
        g.nodes[g.sibling if side else g.node],
        g.bins.groups[hand.group].first,
        (1 << g.limits.count_bits) - 1,
    )
    l2, fewest, most = g.l2, g.limits.min_leaf_rows, (node.counts & count_mask) - g.limits.min_leaf_rows
    whole = node.counts + 2 * l2
    mean, low, high, is_found = node.sums / whole, int64_lanes(0), int64_lanes(0), False
    bar = (best.score * _WITHIN_NOISE - mean * node.sums) / whole
    for slot in range(hand.way == GAPS_RIGHT, hand.n_slots):
        low, high = low + load(cells, slot * SLOT), high + load(cells, slot * SLOT + WIDTH)
        sums, counts = unzipped(low, high)
        left_sums, left_hessians, n_rows = signed_to_float(sums), to_float(counts), counts & count_mask
        weight = left_hessians + l2
        excess = left_sums - mean * weight
        is_hopeful = mask_of(lanes) & (n_rows >= fewest) & (n_rows <= most)
        is_hopeful &= excess * excess >= bar * weight * (whole - weight)
        if not bits(is_hopeful) or (slot == 0 and hand.way == GAPS_LEFT):  # no threshold sends only the gaps left
            continue
        right_hessians = to_float(node.counts - counts)
        left_step, left_score = step_and_score(left_sums, weight, node)
        right_step, right_score = step_and_score(signed_to_float(node.sums - sums), right_hessians + l2, node)
        is_hopeful &= smaller(left_hessians, right_hessians) >= g.min_hessian
        is_hopeful &= load(g.limits.directions, first) * (right_step - left_step) >= 0.0
        scores = left_score + right_score
        if hand.way >= LOWEST_LEVELS:
            scores -= load(hand.chance, slot * WIDTH)
        scores = where(is_hopeful, _rounded(scores), -inf)
        score = largest(scores)
        rank = smallest(where(scores == score, load(g.bins.ranks, first), 2**62))
        if score > best.score or (score == best.score and rank < best.rank):
            lane, is_found = rank % WIDTH, True
            best.score, best.rank, best.feature, best.slot, best.way = score, rank, first + lane, slot, hand.way
            best.sums, best.counts, best.has_gaps = lane_of(sums, lane), lane_of(counts, lane), cells[2 * lane + 1] > 0
            bar = (score * _WITHIN_NOISE - mean * node.sums) / whole
    return int(is_found)


@inlined
def _rounded(scores: Any) -> Any:
    return bits_as_float((float_bits(scores) + 2 ** (_NOISY_BITS - 1)) & -(2**_NOISY_BITS))


@routine
def scan_levels(hand: Hand, side: int) -> int:
    """Sort each lane's levels by their step, and try sending the lowest or the highest ones left (Fisher, 1958).

    At most half of them go left; rare levels are not sorted, and stay right. The best k of m levels gain something even
    on noise: about log C(m, k) times the dispersion of the node's gradients. That much is taken off the score.
    """
    g, cells, ordered, best, all_lanes = hand.growth, hand.scanned, hand.ordered_cells, hand.cuts[side], hand.lanes
    first, lanes, n_slots = g.bins.groups[hand.group].first, all_lanes, 0
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        hand.n_ordered[lane] = _order_levels(hand, tail(cells, 2 * lane), first + lane, lane)
        n_slots = larger(n_slots, (hand.n_ordered[lane] + 1) // 2)
    hand.scanned, hand.n_slots = ordered, n_slots
    node = g.nodes[g.sibling if side else g.node]
    spread = node.squares / g.square_scale - float(node.sums) ** 2 / (node.mass / g.limits.mass_scale)
    dispersion = larger(g.limits.row_weight * spread / node.counts, 0.0)
    n_levels, choices = to_float(load(hand.n_ordered, 0)), float_lanes(1.0)
    for place in range(n_slots):
        choices = choices * larger((n_levels - place) / (place + 1), 1.0)
        store(hand.chance, place * WIDTH, dispersion * log(choices))
    for way in range(LOWEST_LEVELS, HIGHEST_LEVELS + 1):
        for i in range(0, n_slots * SLOT, WIDTH):
            store(ordered, i, 0)
        hand.way, lanes = way, all_lanes
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            for place in range((hand.n_ordered[lane] + 1) // 2):
                add_pair(ordered, place * SLOT + 2 * lane, cells, _level_at(hand, lane, place) * SLOT + 2 * lane)
        if call(hand.scan, hand, side):
            mask = tail(hand.masks, side * MASK_WORDS)
            for word in range(MASK_WORDS):
                mask[word] = 0
            for place in range(best.slot + 1):
                slot = _level_at(hand, best.feature - first, place)
                mask[slot >> 6] |= 1 << (slot & 63)
    return 0


@inlined
def _level_at(hand: Hand, lane: int, place: int) -> int:
    return hand.orders[lane * MOST_SLOTS + where(hand.way == LOWEST_LEVELS, place, hand.n_ordered[lane] - 1 - place)]


@inlined
def _order_levels(hand: Hand, cells: Any, feature: int, lane: int) -> int:
    """Each key ends in its slot, so no two are equal, and a level's place is the number of keys below its own."""
    g, keys, n_keys = hand.growth, hand.level_keys, 0
    count_mask, prior = (1 << g.limits.count_bits) - 1, _LEVEL_PRIOR * g.min_hessian
    for slot in range(g.bins.edge_starts[feature + 1] - g.bins.edge_starts[feature]):  # not the slot of other levels
        pattern = float_bits(cells[slot * SLOT] / (cells[slot * SLOT + 1] + prior))
        keys[n_keys] = (pattern ^ (pattern >> 63 & (2**63 - 1))) & -MOST_SLOTS | slot  # negative floats count down
        n_keys += cells[slot * SLOT + 1] & count_mask >= smaller(LEAST_LEVEL_ROWS, g.limits.min_leaf_rows)
    store(keys, n_keys, 2**63 - 1)
    for key in range(n_keys):
        place = 0
        for i in range(0, n_keys, WIDTH):
            place += count_bits(bits(load(keys, i) < keys[key]))
        hand.orders[lane * MOST_SLOTS + place] = keys[key] % MOST_SLOTS
    return n_keys
