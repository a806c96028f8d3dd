"""A node's totals, impurity and value. Each routine writes the value from `tree.values[first_value]` on."""

import math
from math import inf

from briskit._engines.trees.state import FULL_MASS, Growth
from briskit._runtime.jit import routine
from briskit._runtime.lane_memory import load, store_where, take
from briskit._runtime.lanes import (
    WIDTH,
    bits,
    float_lanes,
    int64_lanes,
    lane_numbers,
    larger,
    largest,
    log,
    lowest_bit,
    mask_of,
    smaller,
    smallest,
    to_float,
    to_int64,
    total,
    where,
)
from briskit._runtime.structs import tail

_NARROWEST_RANGE = 1e-250  # scaling a smaller one up to FULL_MASS would overflow


@routine
def summarise_classes(g: Growth, first_value: int) -> int:
    """Only the classes present get a channel, so deep nodes cost the same however many classes there are."""
    node, rules = g.node, g.rules
    labels, masses, totals, n_rows = node.labels, node.masses, node.totals, node.n_rows
    present, shares = tail(g.tree.value_channels, first_value), tail(g.tree.values, first_value)
    i = n_present = mass = 0
    while i < n_rows:
        label, sums = labels[i], int64_lanes(0)
        while i + WIDTH < n_rows and labels[i + WIDTH] == label:
            sums += load(masses, i)
            i += WIDTH
        count = smaller(lowest_bit(~bits(load(labels, i) == label)), n_rows - i)
        totals[n_present] = total(sums + where(lane_numbers() < count, load(masses, i), 0))
        present[n_present], node.channel_of[label] = label, n_present * WIDTH
        i, mass, n_present = i + count, mass + totals[n_present], n_present + 1
    impurity, shares[0] = 0.0, 1.0
    if n_present > 1:
        unit = 1 / mass
        for channel in range(n_present):
            share = node.means[channel] = shares[channel] = totals[channel] / mass
            impurity += share * (-math.log(share) if rules.logarithmic else (mass - totals[channel]) * unit)
    node.mass, node.loss, node.impurity = mass, impurity * mass, impurity * rules.impurity_unit
    node.n_values = node.n_weights = node.end_target = n_present
    node.n_channels = n_present + (rules.min_leaf_rows > 1)
    return 0


@routine
def summarise_numbers(g: Growth, first_value: int) -> int:
    """Stretch the node's own range of targets over the integers, so that neither their size nor offset costs digits."""
    node, rules = g.node, g.rules
    rows, masses, n_rows, n_targets, logarithmic = (
        node.rows,
        node.masses,
        node.n_rows,
        rules.n_targets,
        rules.logarithmic,
    )
    values, mass, widest, varies = tail(g.tree.values, first_value), masses[0], 0.0, False
    for target in range(n_targets):
        targets = tail(rules.targets, target * g.stream_length)
        values[target] = low = high = targets[rows[0]]
        g.tree.value_channels[first_value + target] = target
        if n_rows > 1:
            sums, moments, lows, highs = int64_lanes(0), float_lanes(0.0), float_lanes(inf), float_lanes(-inf)
            for i in range(0, n_rows, WIDTH):
                present = lane_numbers() < n_rows - i
                y, row_masses = where(present, take(targets, rows, i, 1), low), where(present, load(masses, i), 0)
                sums, moments = sums + row_masses, moments + to_float(row_masses) * y
                lows, highs = smaller(y, lows), larger(y, highs)
            mass, low, high = total(sums), smallest(lows), largest(highs)
            values[target] = where(high > low, total(moments) / mass, low)
        node.means[1 + target] = floor = where(logarithmic, 0.0, low)
        varies, widest = varies | (high - low > _NARROWEST_RANGE), larger(high - floor, widest)

    node.loss = node.impurity = 0.0
    if varies:
        scale, losses = FULL_MASS / (mass * widest), float_lanes(0.0)
        for target in range(n_targets):
            targets, stream = (
                tail(rules.targets, target * g.stream_length),
                tail(node.streams, target * g.stream_length),
            )
            floor, mean, sums = node.means[1 + target], values[target], int64_lanes(0)
            for i in range(0, n_rows, WIDTH):
                lanes = (1 << smaller(n_rows - i, WIDTH)) - 1
                y = where(mask_of(lanes), take(targets, rows, i, 1), floor)
                weights = to_float(where(mask_of(lanes), load(masses, i), 0)) * scale
                parts = to_int64((y - floor) * weights)
                store_where(stream, i, parts, lanes)
                sums += parts
                if logarithmic:
                    losses += where(y > 0.0, weights * y * log(y / mean), 0.0)
                else:
                    losses += weights * (y - mean) * ((y - mean) * scale)
            node.totals[1 + target], node.target_floor = total(sums), floor
            node.means[1 + target] = node.totals[1 + target] / mass
        node.loss, node.target_scale, unit = larger(total(losses), 0.0), scale, rules.target_unit / scale
        node.impurity = node.loss / mass * unit * where(logarithmic, 1.0, unit) * rules.impurity_unit
    for target in range(n_targets):
        values[target] *= rules.target_unit
    node.mass, node.totals[0], node.n_values = mass, mass, n_targets
    return 0
