"""Growing a tree node by node: summarise the rows, find the best split, send the rows to the children."""

from math import inf, nan

from briskit._engines.trees.state import (
    CATEGORICAL,
    CONSTANT,
    FLAG_BITS,
    GAPS_FIRST,
    GAPS_GO_LEFT,
    HALVINGS,
    NO_GAIN,
    PERFECT_GAIN,
    WITH_GAPS,
    Growth,
)
from briskit._runtime.jit import kernel, routine
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, mask_of, smaller, union, where
from briskit._runtime.random import child_seed, random_below
from briskit._runtime.structs import call, is_set, size, tail

# Each use of a node's seed has a stream of its own. Counters from 0 up draw the columns.
LEFT_STREAM, RIGHT_STREAM, VARIANT_STREAM, CUT_STREAM = -2, -3, -4, -5
NO_ROOM = -1


@kernel
def grow_depth_first(g: Growth) -> bool:
    """Grow the frames on the stack, up to the node budget. False asks for longer buffers, and another call."""
    while g.n_frames and g.tree.n_nodes < g.node_budget and not is_set(g.stop):
        g.n_frames -= 1
        if call(g.grow_node, g, g.n_frames) == NO_ROOM:
            g.n_frames += 1
            return False
    if g.n_unsettled:
        call(g.settle, g, 0)
    return True


@kernel
def grow_best_first(g: Growth) -> bool:
    """Always take the split that lowers the impurity most. The frontier is a heap of splits found and not yet taken."""
    heap = g.frontier
    while not is_set(g.stop):
        outcome = call(g.grow_node, g, g.next_frame)
        if outcome == NO_ROOM:
            return False
        if outcome:
            at = g.n_frontier
            g.n_frontier += 1
            while at and heap[(at - 1) >> 1].value < g.decrease:
                heap[at] = heap[(at - 1) >> 1]
                at = (at - 1) >> 1
            heap[at].value, heap[at].item = g.decrease, g.n_frames - 1
        if g.next_frame and g.frames[g.next_frame].parent < 0:  # a left child: its sibling comes next
            g.next_frame -= 1
            continue
        if g.n_frontier == 0 or g.n_leaves == g.rules.max_leaves:
            break
        g.n_leaves += 1
        g.next_frame = heap[0].item
        g.n_frontier -= 1
        at, child = 0, 1
        while child < g.n_frontier:
            child += child + 1 < g.n_frontier and heap[child + 1].value > heap[child].value
            if heap[child].value <= heap[g.n_frontier].value:
                break
            heap[at] = heap[child]
            at, child = child, 2 * child + 1
        heap[at] = heap[g.n_frontier]
    if g.n_unsettled:
        call(g.settle, g, 0)
    return True


@routine
def grow_node(g: Growth, frame_index: int) -> int:
    """Append the frame's node to the tree. If it splits, push its right and then its left child, and return 1."""
    node, best, rules, tree = g.node, g.best, g.rules, g.tree
    frame, index = g.frames[frame_index], tree.n_nodes
    start, end, depth = frame.start, frame.end, frame.depth
    n_values, n_levels = tree.value_starts[index], 0
    if index + 2 > size(tree.splits) or g.n_frames + 2 > size(g.frames):
        return NO_ROOM
    if n_values + 2 * (rules.n_classes + rules.n_targets) > size(tree.values):
        return NO_ROOM
    if g.route_by_level:
        n_levels = tree.level_starts[index]
        if n_levels + g.columns.most_levels > size(tree.levels):
            return NO_ROOM
        tree.level_starts[index + 1] = n_levels
    if frame.parent >= 0:
        tree.splits[frame.parent].right = index - frame.parent

    half = (depth & 1) * g.stream_length
    node.rows, node.labels = tail(g.rows, half + start), tail(g.labels, half + start)
    node.masses, node.spare = tail(g.masses, half + start), g.stream_length - half + start
    node.entries, node.words, node.streams = tail(g.entries, start), tail(g.words, 2 * start), tail(g.streams, start)
    node.n_rows, node.seed, node.lower, node.upper = end - start, frame.seed, frame.lower, frame.upper
    node.constant = frame.constant
    call(g.summarise, g, n_values)
    if g.constrain:
        call(g.constrain, g, n_values)
    weight = node.mass * g.weight_unit
    statistics, split = tree.statistics[index], tree.splits[index]
    statistics.weight, statistics.impurity, statistics.n_rows = weight, node.impurity, end - start
    split.threshold, split.column, split.right = nan, 0, 0
    tree.value_starts[index + 1] = n_values + node.n_values
    tree.n_nodes = index + 1

    if node.loss <= 0 or end - start < rules.min_rows_to_split or depth >= rules.max_depth:
        return 0
    call(g.find_split, g, 0)
    g.decrease = best.gain * (1 / PERFECT_GAIN) * node.impurity * (weight / g.total_weight)
    if best.gain < 0 or g.decrease * (1 + 1e-9) < rules.min_decrease:
        return 0

    best.flags = 0
    if g.n_unsettled == size(g.unsettled):
        call(g.settle, g, 0)
    middle = start + call(best.route, g, n_levels)
    # Gaps that the node's rows did not show follow the heavier child.
    gaps_go_left = where(best.has_gaps, best.variant == GAPS_FIRST, best.left_mass > node.mass - best.left_mass)
    split.threshold = best.threshold
    split.column = best.column << FLAG_BITS | where(best.flags, best.flags, gaps_go_left * GAPS_GO_LEFT)
    if not rules.keep_inner_values:
        tree.value_starts[index + 1] = n_values
    right, left = g.frames[g.n_frames], g.frames[g.n_frames + 1]
    right.start, right.end, right.parent, right.seed = middle, end, index, child_seed(node.seed, RIGHT_STREAM)
    left.start, left.end, left.parent, left.seed = start, middle, -1, child_seed(node.seed, LEFT_STREAM)
    left.depth = right.depth = depth + 1
    left.constant = right.constant = node.constant
    left.lower = right.lower = -inf
    left.upper = right.upper = inf
    if g.bound_children:
        call(g.bound_children, g, n_values + node.n_values)
    g.n_frames += 2
    return 1


@routine
def find_split(g: Growth, _: int) -> int:
    """Draw columns without replacement and search them; go past the quota only while none has split the node."""
    node, batch, best = g.node, g.batch, g.best
    order, swaps, kinds = g.column_order, g.swaps, g.columns.kinds
    columns, variants = batch.columns, batch.variants
    n_columns, quota, seed = g.columns.n_columns, g.rules.columns_to_try, node.seed
    n_orders = node.end_target - node.first_target + HALVINGS * (node.n_weights > 3)
    most_variants = where(node.n_weights == 2, 1, smaller(n_orders, g.rules.most_variants))
    best.gain, node.has_row_losses, g.n_doubtful, constant = NO_GAIN, False, 0, node.constant
    stamp = call(g.survey, g, 0) if g.survey else 0
    n_drawn = n_lanes = n_variants = variant = column = categorical = priority = 0
    while True:
        if variant == n_variants:
            pick = n_drawn + random_below(seed, n_drawn, n_columns - n_drawn)
            column, order[pick], swaps[n_drawn] = order[pick], order[n_drawn], pick
            n_drawn, variant = n_drawn + 1, 0
            n_variants = where(kinds[column] == CATEGORICAL, most_variants, 1 + (kinds[column] == WITH_GAPS))
        columns[n_lanes], variants[n_lanes] = column, variant
        may_vary = ~constant >> smaller(column, 63) & (kinds[column] != CONSTANT)
        if stamp:
            may_vary = int(g.stamps[column] == stamp)
        categorical |= (may_vary & (kinds[column] == CATEGORICAL)) << n_lanes
        n_lanes, variant = n_lanes + may_vary, variant + 1
        quota_met = (n_drawn >= quota) & (variant == n_variants)
        if (n_lanes == WIDTH) | quota_met:
            if n_lanes:
                batch.n_lanes, batch.categorical, batch.priority, batch.live = n_lanes, categorical, priority, -1
                store(batch.trust, 0, 1.0)
                call(g.search, g, 0)
                dead = mask_of(~batch.live & ((1 << n_lanes) - 1)) & (load(columns, 0) < 63)
                node.constant |= union(where(dead, 1 << load(columns, 0), 0))
            n_lanes, categorical, priority = 0, 0, priority + 2 * WIDTH
            if quota_met or best.gain >= PERFECT_GAIN or is_set(g.stop):
                if g.n_doubtful:
                    call(g.refine, g, 0)
                if best.gain >= 0 or n_drawn == n_columns or is_set(g.stop):
                    break
    for drawn in range(n_drawn):  # so that no node's draws depend on those of another
        order[swaps[drawn]] = swaps[drawn]
    return 0
