"""Growing one tree on bins, always splitting the leaf that gains most. A crew's leader runs these routines."""

from math import inf
from typing import Any

from briskit._engines.boosting.cuts import LEAST_RELATIVE_GAIN, step_and_score
from briskit._engines.boosting.formulas import IN_BAG, N_ROLES
from briskit._engines.boosting.state import (
    GAPS_LEFT,
    GAPS_RIGHT,
    LOWEST_LEVELS,
    MASK_WORDS,
    NO_HISTOGRAM,
    NO_NODE,
    Growth,
    Hand,
)
from briskit._runtime.crew import share
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lanes import WIDTH, bits_as_float, float_bits, larger, smaller, where
from briskit._runtime.structs import call, is_set, size, struct_at, tail

_ROWS_WORTH_THREADS = 2_000
_ADDITIONS_WORTH_THREADS = 8_000
_SUM_BITS = 62


@kernel
def grow(leader: Hand, channel: int, seed: int) -> None:
    g = leader.growth
    g.channel, g.seed = channel, seed
    call(leader.start_tree, leader, 0)
    while g.n_frontier and g.n_nodes < 2 * g.limits.max_leaves - 1 and not is_set(g.stop):
        call(leader.split, leader, _pop(g))
    call(leader.write_tree, leader, 0)
    if leader.note_steps:
        call(leader.note_steps, leader, 0)
    share(leader, leader.finish_shard, g.n_shards, g.n_shards > 1)


@kernel
def measure(leader: Hand, part: int, n_parts: int) -> None:
    g = leader.growth
    g.part, g.n_parts = part, n_parts
    share(leader, leader.measure_rows, g.n_shards, g.n_shards > 1)


@inlined
def count_rows(g: Growth, counts: int) -> int:
    return counts & ((1 << g.limits.count_bits) - 1)


@inlined
def _scale_for(total: float, n_bits: int) -> float:
    """The highest power of two that keeps `total` below 2^n_bits."""
    return bits_as_float(larger(smaller(2045 + n_bits - (float_bits(total) >> 52 & 2047), 1500), 1) << 52)


@routine
def start_tree(leader: Hand, _: int) -> int:
    """The scales depend on the sums of this tree's gradients. The last tree's usually hold; if not, start again."""
    g = leader.growth
    limits, scales, root = g.limits, tail(g.scales, 2 * g.channel), g.nodes[0]
    counts = root.counts
    for role in range(N_ROLES):
        g.goes_left[role] = role == IN_BAG
    while True:
        share(leader, leader.start_shard, g.n_shards, g.n_shards > 1)  # a carried tree finds the last one's sizes
        gradients = hessians = squares = 0.0
        for at in range(0, size(g.block_sizes), 3):
            gradients, hessians = gradients + g.block_sizes[at], hessians + g.block_sizes[at + 1]
            squares += g.block_sizes[at + 2]
        gradient_scale, hessian_scale = (
            _scale_for(gradients, _SUM_BITS),
            _scale_for(hessians, _SUM_BITS - limits.count_bits),
        )
        if gradient_scale == scales[0] and hessian_scale == scales[1]:
            break
        scales[0], scales[1] = gradient_scale, hessian_scale

    hessian_unit = hessian_scale * (1 << limits.count_bits)
    g.value_unit, g.min_hessian = hessian_unit / gradient_scale, limits.min_hessian * hessian_unit
    g.l2 = smaller(limits.l2 * hessian_unit, 2.0**200)
    square_scale = _scale_for(squares, _SUM_BITS - 1)
    root.squares, g.square_scale = int(squares * square_scale), square_scale / gradient_scale / gradient_scale
    g.n_nodes, g.n_frontier, g.n_free = 1, 0, size(g.free_histograms)
    for histogram in range(g.n_free):
        g.free_histograms[histogram] = histogram
    root.sums, root.counts = _shard_totals(g)
    if g.n_carried:
        root.sums, root.counts, root.squares = g.carried_sums, counts, int(g.carried_squares)
    else:
        g.swelling = 1.0
    root.parent, root.depth, root.mass = NO_NODE, 0, larger(int(g.rows.bag_weight * limits.mass_scale), 1)
    root.lower, root.upper = -limits.longest_step / g.value_unit, limits.longest_step / g.value_unit
    g.sibling = NO_NODE
    if _start_node(g, 0):
        call(leader.search, leader, 0)
    return 0


@inlined
def _shard_totals(g: Growth) -> tuple[int, int]:
    first = second = 0
    for shard in range(g.n_shards):
        first, second = first + g.shard_sums[shard * WIDTH], second + g.shard_sums[shard * WIDTH + 1]
    return first, second


@inlined
def _start_node(g: Growth, index: int) -> bool:
    """From its cell and bounds. Says whether it may be split; if not, no cut can reach the score that it is given."""
    node, cut, limits = g.nodes[index], g.cuts[index], g.limits
    node.value, node.score = step_and_score(float(node.sums), node.counts + g.l2, node)
    node.left, node.histogram = 0, NO_HISTOGRAM
    has_room = node.depth < limits.max_depth and g.n_nodes < 2 * limits.max_leaves - 1
    may_split = has_room and count_rows(g, node.counts) >= 2 * limits.min_leaf_rows
    cut.score, cut.rank = where(may_split, node.score + abs(node.score) * LEAST_RELATIVE_GAIN, inf), -1
    return may_split


@routine
def search(leader: Hand, index: int) -> int:
    """Find the best cut of a node, and of `g.sibling` if there is one. Those that have a cut join the frontier."""
    g = leader.growth
    node, bins, limits = g.nodes[index], g.bins, g.limits
    n_rows = count_rows(g, node.counts)
    if g.n_free and n_rows >= limits.rows_worth_keeping:
        g.n_free -= 1
        node.histogram = g.free_histograms[g.n_free]
    g.step, g.node, g.is_merged = g.step + 1, index, n_rows >= limits.rows_worth_merging
    if leader.allow:
        call(leader.allow, leader, 0)
    additions = n_rows * (bins.n_entries / bins.n_rows)
    if g.is_merged and not (index == 0 and g.n_carried):
        share(leader, leader.add_shard, g.n_shards, additions > _ADDITIONS_WORTH_THREADS)
    share(leader, leader.search_group, size(bins.groups), additions + bins.n_cells > _ADDITIONS_WORTH_THREADS)

    for side in range(1 + (g.sibling != NO_NODE)):
        index = where(side, g.sibling, index)
        node, cut = g.nodes[index], g.cuts[index]
        for number in range(size(g.hands)):
            hand = struct_at(g.hands, number, leader)
            found = hand.cuts[side]
            is_better = found.score > cut.score or (found.score == cut.score and found.rank < cut.rank)
            if hand.searched_in_step == g.step and is_better:
                g.cuts[index] = found
                for word in range(MASK_WORDS):
                    g.masks[index * MASK_WORDS + word] = hand.masks[side * MASK_WORDS + word]
        if cut.rank >= 0:
            node.gain = cut.score - node.score
            _push(g, index)
        if not leader.carry and (cut.rank < 0 or count_rows(g, node.counts) < limits.rows_worth_keeping):
            _release_histogram(g, node)
    return 0


@inlined
def _release_histogram(g: Growth, node: Any) -> None:
    if node.histogram != NO_HISTOGRAM:
        g.free_histograms[g.n_free] = node.histogram
        node.histogram, g.n_free = NO_HISTOGRAM, g.n_free + 1


@routine
def split(leader: Hand, index: int) -> int:
    g = leader.growth
    node, cut, first = g.nodes[index], g.cuts[index], g.n_nodes
    left, right = g.nodes[first], g.nodes[first + 1]
    g.node, node.left, g.n_nodes = index, first, first + 2
    left.sums, left.counts, right.sums, right.counts = (
        cut.sums,
        cut.counts,
        node.sums - cut.sums,
        node.counts - cut.counts,
    )
    left.parent, right.parent, left.depth, right.depth = index, index, node.depth + 1, node.depth + 1
    small = g.small = first + (count_rows(g, right.counts) < count_rows(g, left.counts))
    large, g.sibling = 2 * first + 1 - small, NO_NODE
    _part_rows(leader, index)
    if leader.square_shard:
        g.nodes[small].squares = _shard_totals(g)[0]
        g.nodes[large].squares = node.squares - g.nodes[small].squares

    # Under a monotonic constraint, no leaf on one side may pass the midpoint of the two sides' steps.
    direction = g.limits.directions[cut.feature]
    left_step = step_and_score(float(left.sums), left.counts + g.l2, node)[0]
    middle = (left_step + step_and_score(float(right.sums), right.counts + g.l2, node)[0]) / 2
    left.lower, right.upper = where(direction < 0, middle, node.lower), where(direction < 0, middle, node.upper)
    right.lower, left.upper = where(direction > 0, middle, node.lower), where(direction > 0, middle, node.upper)

    small_may_split, large_may_split = _start_node(g, small), _start_node(g, large)
    if (large_may_split or leader.carry != 0) and node.histogram != NO_HISTOGRAM:
        g.sibling, g.parent_histogram, g.nodes[large].histogram = large, node.histogram, node.histogram
        call(leader.search, leader, small)
        return 0
    _release_histogram(g, node)
    if large_may_split:
        call(leader.search, leader, large)
    if small_may_split:
        call(leader.search, leader, small)
    return 0


@inlined
def _part_rows(leader: Hand, index: int) -> None:
    """Also weighs the children, since gaps go to the heavier one if the node's own rows had none."""
    g = leader.growth
    node, cut, bins, goes_left = g.nodes[index], g.cuts[index], g.bins, g.goes_left
    left, right = g.nodes[node.left], g.nodes[node.left + 1]
    zero_slot = bins.zero_slots[cut.feature] if leader.scatter else 0
    for slot in range(bins.edge_starts[cut.feature + 1] - bins.edge_starts[cut.feature] + 1):
        is_listed = g.masks[index * MASK_WORDS + (slot >> 6)] >> (slot & 63) & 1
        goes_left[slot ^ zero_slot] = where(cut.way >= LOWEST_LEVELS, is_listed, slot <= cut.slot)
    if cut.way == GAPS_RIGHT:
        goes_left[zero_slot] = 0
    if leader.scatter:
        call(leader.scatter, leader, 1)

    is_large = count_rows(g, node.counts) > _ROWS_WORTH_THREADS
    left.mass = count_rows(g, left.counts)
    if leader.weigh_shard:
        share(leader, leader.weigh_shard, g.n_shards, is_large)
        left.mass, node.mass = _shard_totals(g)
    right.mass = node.mass - left.mass
    if cut.way == GAPS_RIGHT and not cut.has_gaps and left.mass > right.mass:
        cut.way, goes_left[zero_slot] = GAPS_LEFT, 1
    share(leader, leader.split_shard, g.n_shards, is_large)
    if leader.scatter:
        call(leader.scatter, leader, 0)


@inlined
def _comes_first(g: Growth, one: int, other: int) -> bool:
    return g.nodes[one].gain > g.nodes[other].gain or (g.nodes[one].gain == g.nodes[other].gain and one < other)


@inlined
def _push(g: Growth, index: int) -> None:
    heap, at = g.frontier, g.n_frontier
    while at and _comes_first(g, index, heap[(at - 1) // 2]):
        heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
    heap[at], g.n_frontier = index, g.n_frontier + 1


@inlined
def _pop(g: Growth) -> int:
    g.n_frontier -= 1
    heap, top, last, at = g.frontier, g.frontier[0], g.frontier[g.n_frontier], 0
    while 2 * at + 1 < g.n_frontier:
        child = 2 * at + 1
        child += child + 1 < g.n_frontier and _comes_first(g, heap[child + 1], heap[child])
        if _comes_first(g, last, heap[child]):
            break
        heap[at], at = heap[child], child
    heap[at] = last
    return top
