"""A node's totals, impurity and value. Each routine writes the value from `tree.values[first_value]` on."""

from math import inf, log

from briskit._engines.trees.state import FULL_MASS, Growth
from briskit._runtime.jit import routine
from briskit._runtime.lanes import WIDTH, larger, smaller, where
from briskit._runtime.structs import tail

_NARROWEST_RANGE = 1e-250  # scaling a smaller one up to FULL_MASS would overflow


@routine
def summarise_classes(g: Growth, first_value: int) -> int:
    """Only the classes present get a channel, so deep nodes cost the same however many classes there are."""
    node, rules = g.node, g.rules
    samples, totals = node.samples, node.totals
    labels, shares = tail(g.tree.value_channels, first_value), tail(g.tree.values, first_value)
    n_present, mass, previous = 0, 0, -1
    for i in range(node.n_rows):  # a running total, noted where each class begins
        label = samples[i].label
        totals[n_present], labels[n_present] = mass, label
        n_present += label != previous
        mass, previous = mass + samples[i].mass, label
    totals[n_present], impurity, unit = mass, 0.0, 1 / mass
    for channel in range(n_present):
        total = totals[channel] = totals[channel + 1] - totals[channel]
        share = node.means[channel] = shares[channel] = total / mass
        impurity += share * (-log(share) if rules.logarithmic else (mass - total) * unit)
        node.channel_of[labels[channel]] = channel * WIDTH
    node.mass, node.loss, node.impurity = mass, impurity * mass, impurity * rules.impurity_unit
    node.n_values = node.n_weights = node.end_target = n_present
    node.n_channels = n_present + (rules.min_leaf_rows > 1)
    return 0


@routine
def summarise_numbers(g: Growth, first_value: int) -> int:
    """Stretch the node's own range of targets over the integers, so that neither their size nor offset costs digits."""
    node, rules = g.node, g.rules
    samples, n_rows, n_targets, logarithmic = node.samples, node.n_rows, rules.n_targets, rules.logarithmic
    values = tail(g.tree.values, first_value)
    mass, widest, varies = 0, 0.0, False
    for target in range(n_targets):
        targets = tail(rules.targets, target * g.stream_length)
        mass, total, low, high = 0, 0.0, inf, -inf
        for i in range(n_rows):
            y = targets[samples[i].row]
            mass += samples[i].mass
            total += samples[i].mass * y
            low, high = smaller(y, low), larger(y, high)
        varies |= high - low > _NARROWEST_RANGE
        node.means[1 + target] = floor = where(logarithmic, 0.0, low)
        widest = larger(high - floor, widest)
        values[target] = where(high > low, total / mass, low)
        g.tree.value_channels[first_value + target] = target

    scale, loss = FULL_MASS / (mass * widest), 0.0
    for target in range(n_targets):
        targets, stream = tail(rules.targets, target * g.stream_length), tail(node.streams, target * g.stream_length)
        floor, mean, exact_total = node.means[1 + target], values[target], 0
        for i in range(n_rows * varies):
            y, row_mass = targets[samples[i].row], samples[i].mass
            stream[i] = part = int((y - floor) * scale * row_mass)
            exact_total += part
            if not logarithmic:
                loss += row_mass * ((y - mean) * scale) * ((y - mean) * scale)
            elif y > 0:
                loss += row_mass * y * scale * log(y / mean)
        node.totals[1 + target], node.means[1 + target], node.target_floor = exact_total, exact_total / mass, floor
        values[target] = mean * rules.target_unit

    unit = rules.target_unit / scale
    node.impurity = where(varies, loss / mass * unit * where(logarithmic, 1.0, unit) * rules.impurity_unit, 0.0)
    node.mass = node.totals[0] = mass
    node.loss, node.target_scale, node.n_values = loss, scale, n_targets
    return 0
