"""Cuts that are not allowed: children that are too small, means that Poisson cannot take, and monotonic constraints."""

from math import inf

from briskit._engines.trees.state import Growth
from briskit._runtime.jit import routine
from briskit._runtime.lane_memory import gather, load, store
from briskit._runtime.lanes import WIDTH, float_lanes, larger, smaller, to_float, where
from briskit._runtime.structs import call, size, tail


@routine
def restrict(g: Growth, _: int) -> int:
    """Take away the gain of each cut that breaks a rule."""
    node, batch, rules = g.node, g.batch, g.rules
    min_mass = rules.min_leaf_share * g.total_weight / g.weight_unit
    directions, unit = float_lanes(0.0), rules.target_unit / node.target_scale
    if size(rules.directions):
        directions = gather(rules.directions, load(batch.columns, 0), WIDTH)
        if batch.priority_step == 0:  # a sweep has one column in all lanes
            directions = float_lanes(rules.directions[batch.swept_column])
    for slot in range(batch.n_slots):
        sums, mass = tail(batch.sums, slot * batch.stride), load(batch.left_masses, slot * WIDTH)
        left_mass, right_mass = to_float(mass), to_float(node.mass - mass)
        allowed = smaller(left_mass, right_mass) >= min_mass
        if rules.min_leaf_rows > 1:
            n_left = load(sums, node.end_target * WIDTH)
            allowed &= smaller(n_left, node.n_rows - n_left) >= rules.min_leaf_rows
        for channel in range(1, node.end_target * rules.needs_positive_mean):
            left, total = load(sums, channel * WIDTH), node.totals[channel]
            allowed &= smaller(left, total - left) >= (total > 0)
        if size(rules.directions):
            left, floor = load(sums, rules.n_targets * WIDTH), node.target_floor * rules.target_unit
            left_mean = floor + to_float(left) / left_mass * unit
            right_mean = floor + to_float(node.totals[rules.n_targets] - left) / right_mass * unit
            inside = (smaller(left_mean, right_mean) >= node.lower) & (larger(left_mean, right_mean) <= node.upper)
            allowed &= (directions == 0.0) | (inside & ((right_mean - left_mean) * directions >= 0.0))
        store(batch.left_gains, slot * WIDTH, where(allowed, load(batch.left_gains, slot * WIDTH), -inf))
    return 0


@routine
def clip_value(g: Growth, first_value: int) -> int:
    """Hold the node's value within the bounds that its ancestors set. Of two classes, the second's share is bound."""
    values, last = tail(g.tree.values, first_value), g.rules.n_targets - 1
    values[last] = smaller(larger(values[last], g.node.lower), g.node.upper)
    if last:
        values[0] = 1 - values[1]
    return 0


@routine
def bound_children(g: Growth, free_value: int) -> int:
    """After a split on a constrained column, the children's values keep to either side of their midpoint."""
    node, direction = g.node, g.rules.directions[g.best.column]
    right, left = g.frames[g.n_frames], g.frames[g.n_frames + 1]
    left.lower = right.lower = node.lower
    left.upper = right.upper = node.upper
    if direction:
        middle = 0.0
        for side in range(2):
            child = g.frames[g.n_frames + side]
            first, node.n_rows = node.spare + child.start - left.start, child.end - child.start
            node.rows, node.masses = tail(g.rows, first), tail(g.masses, first)
            call(g.summarise, g, free_value)
            middle += g.tree.values[free_value + g.rules.n_targets - 1] / 2
        middle = smaller(larger(middle, node.lower), node.upper)
        if direction > 0:
            left.upper = right.lower = middle
        else:
            left.lower = right.upper = middle
    return 0
