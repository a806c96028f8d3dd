"""Turning the nodes, which are in order of growth and speak of slots, into a `Tree`'s arrays."""

from math import nan

from briskit._engines.boosting.leafwise import count_rows
from briskit._engines.boosting.state import GAPS_LEFT, LOWEST_LEVELS, MASK_WORDS, Growth, Hand
from briskit._engines.trees.state import FLAG_BITS, GAPS_GO_LEFT, HAS_MANY_LEVELS, IS_CATEGORICAL, LEVELS_IN_MASK
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lanes import bits_as_float, lowest_bit, where
from briskit._runtime.structs import size, tail


@routine
def write_tree(leader: Hand, _: int) -> int:
    """A node's impurity is what its subtree gains, for each unit of weight: what importances are made from."""
    g = leader.growth
    nodes, tree, bins, order = g.nodes, g.tree, g.bins, g.frontier
    for index in range(g.n_nodes - 1, -1, -1):
        node = nodes[index]
        if node.left:
            node.size = 1 + nodes[node.left].size + nodes[node.left + 1].size
            node.gain += nodes[node.left].gain + nodes[node.left + 1].gain
        else:
            node.size, node.gain = 1, 0.0
    nodes[0].place, tree.n_nodes = 0, g.n_nodes
    for index in range(g.n_nodes):
        node = nodes[index]
        order[node.place] = index
        if node.left:
            nodes[node.left].place, nodes[node.left + 1].place = node.place + 1, node.place + 1 + nodes[node.left].size

    n_values = n_levels = 0
    for place in range(g.n_nodes):
        node, cut, split, statistics = (
            nodes[order[place]],
            g.cuts[order[place]],
            tree.splits[place],
            tree.statistics[place],
        )
        statistics.weight, statistics.n_rows = node.mass / g.limits.mass_scale, count_rows(g, node.counts)
        statistics.impurity = node.gain * g.value_unit / g.scales[2 * g.channel] / statistics.weight
        if node.left == 0:
            split.threshold, split.column, split.right = nan, 0, 0
            tree.values[n_values] = where(
                node.counts >= g.min_hessian, node.value * g.value_unit * g.limits.learning_rate, 0.0
            )
            tree.value_channels[n_values], n_values = g.channel, n_values + 1
        else:
            split.column, split.right = bins.columns[cut.feature] << FLAG_BITS, nodes[node.left + 1].place - place
            if cut.way >= LOWEST_LEVELS:
                n_levels = _write_levels(g, order[place], n_levels)
            else:
                split.threshold = bins.edges[bins.edge_starts[cut.feature] + cut.slot - 1]
                split.column |= (cut.way == GAPS_LEFT) * GAPS_GO_LEFT
        tree.value_starts[place + 1] = n_values
        if size(tree.level_starts):
            tree.level_starts[place + 1] = n_levels
    return 0


@inlined
def _write_levels(g: Growth, index: int, n_levels: int) -> int:
    feature, split, masks = (
        g.cuts[index].feature,
        g.tree.splits[g.nodes[index].place],
        tail(g.masks, index * MASK_WORDS),
    )
    has_many, listed = g.bins.n_levels[feature] > LEVELS_IN_MASK, 0
    for word in range(MASK_WORDS):
        slots = masks[word] & where(word, -1, -2)  # slot 0 is the gaps
        while slots:
            level = int(g.bins.edges[g.bins.edge_starts[feature] + word * 64 + lowest_bit(slots) - 1])
            g.tree.levels[n_levels], listed = level, listed | 1 << (level & 63)
            slots, n_levels = slots & (slots - 1), n_levels + 1
    split.threshold = bits_as_float(where(has_many, 0, listed))
    split.column |= IS_CATEGORICAL | has_many * HAS_MANY_LEVELS | (masks[0] & 1) * GAPS_GO_LEFT
    return n_levels
