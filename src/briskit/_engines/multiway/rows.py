"""Bringing a node its rows, and sending them on to its children."""

from math import nan

from briskit._engines.multiway.cells import ranks_at
from briskit._engines.multiway.state import NO_SPLIT, TOLERANCE, Growth
from briskit._engines.multiway.values import last_rank_up_to
from briskit._engines.trees.state import CATEGORICAL, WITH_GAPS
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load, store, store_where
from briskit._runtime.lanes import (
    WIDTH,
    bits,
    bits_as_float,
    count_bits,
    float_bits,
    float_lanes,
    larger,
    mask_of,
    partitioned,
    smaller,
    total,
    where,
)
from briskit._runtime.structs import call, size, tail

LEAST_WEIGHT = 1e-300  # a share of a share must not vanish


@routine
def enter(g: Growth, frame_index: int) -> int:
    """Make the frame's node the current one. 0 asks for longer buffers."""
    frame, node, rows, weights = g.frames[frame_index], g.node, g.rows, g.weights
    n_own, n_gaps, top = frame.end - frame.start, frame.gap_end - frame.gap_start, frame.top
    if g.n_frames + size(g.branches) > size(g.frames) or (n_gaps and top + n_own + n_gaps + WIDTH > size(rows)):
        return 0
    if n_gaps:
        start, gap_start, share = frame.start, frame.gap_start, frame.share
        for i in range(n_own):
            rows[top + i], weights[top + i] = rows[start + i], weights[start + i]
        end, least_part, row_weights = top + n_own, g.rules.least_part, g.rules.row_weights
        for i in range(gap_start, gap_start + n_gaps):
            row, weight = rows[i], weights[i]
            is_shared = weight >= least_part * row_weights[row]
            rows[end], weights[end] = row, where(is_shared, larger(weight * share, LEAST_WEIGHT), weight)
            end += is_shared | frame.is_heaviest
        frame.start, frame.gap_end = top, gap_start
        frame.end = frame.top = end
    node.rows, node.weights = tail(rows, frame.start), tail(weights, frame.start)
    node.start, node.n_rows, node.top = frame.start, frame.end - frame.start, frame.top
    node.depth, node.plan, node.column, node.threshold = frame.depth, frame.plan, NO_SPLIT, nan
    if frame.plan != NO_SPLIT and g.plan[frame.plan].column != NO_SPLIT:
        node.column, node.threshold = g.plan[frame.plan].column, g.plan[frame.plan].threshold
        n_values = g.rules.value_starts[node.column + 1] - g.rules.value_starts[node.column]
        node.cut = last_rank_up_to(g, node.column, node.threshold, 0, n_values)
    return 1


@routine
def tally(g: Growth, _: int) -> int:
    """The weight of each class in the node, and each row's channel."""
    node, labels, n_channels = g.node, g.rules.labels, 0
    rows, weights, channels, channel_of, totals = node.rows, node.weights, node.channels, node.channel_of, node.totals
    for i in range(node.n_rows):
        label = labels[rows[i]]
        if channel_of[label] < 0:
            channel_of[label], node.classes[n_channels], totals[n_channels] = n_channels, label, 0.0
            n_channels += 1
        channel = channels[i] = channel_of[label]
        totals[channel] += weights[i]
    weight = heaviest = 0.0
    for channel in range(n_channels):
        channel_of[node.classes[channel]] = -1
        weight, heaviest = weight + totals[channel], larger(totals[channel], heaviest)
    node.n_channels, node.weight, node.errors = n_channels, weight, weight - heaviest
    return 0


@routine
def part(g: Growth, _: int) -> int:
    """Split the node's rows by its column, and push a frame for each branch that gets any, the first on top."""
    node, branches = g.node, g.branches
    n_branches = call(g.part_by_level if g.columns.kinds[node.column] == CATEGORICAL else g.part_at_cut, g, 0)
    known, most, heaviest, first, end = 0.0, -1.0, 0, 0, 0
    for branch in range(n_branches):
        known += branches[branch].weight
    if node.plan != NO_SPLIT:
        first, end = g.plan[node.plan].first, g.plan[node.plan].end
    for branch in range(n_branches - 1, -1, -1):
        level, weight, frame = branches[branch].level, branches[branch].weight, g.frames[g.n_frames]
        frame.start = node.start + (branches[branch - 1].end if branch else 0)
        frame.end, frame.share = node.start + branches[branch].end, weight / known
        frame.gap_start, frame.gap_end = node.start + branches[n_branches - 1].end, node.start + node.n_rows
        frame.top, frame.branch, frame.depth, frame.owner = node.top, level, node.depth + 1, g.owner
        frame.plan, frame.stage, frame.is_heaviest = NO_SPLIT, g.stage, 0
        if end > first and g.plan[g.children[end - 1]].branch == level:  # raising only ever adds levels
            end -= 1
            frame.plan = g.children[end]
        if weight - most >= TOLERANCE:  # among equals the last, as in J48
            most, heaviest = weight, g.n_frames
        g.n_frames += 1
    g.frames[heaviest].is_heaviest, node.heaviest = 1, g.frames[heaviest].plan
    return 0


@inlined
def _put_back(g: Growth, start: int) -> None:
    """The node's rows from `start` on come from where parting left them."""
    rows, weights, n_rows = g.node.rows, g.node.weights, g.node.n_rows
    for i in range(0, n_rows - start, WIDTH):
        present = (1 << smaller(n_rows - start - i, WIDTH)) - 1
        store_where(rows, start + i, load(g.cell_keys, i), present)
        store_where(weights, start + i, load(g.cell_weights, i), present)


@routine
def part_at_cut(g: Growth, _: int) -> int:
    """Sift the rows up to the cut to the front and then, if the column has gaps, those above it."""
    node, branches, column = g.node, g.branches, g.node.column
    rows, weights, n_rows, n_kept, cut = node.rows, node.weights, node.n_rows, 0, node.cut
    for side in range(1 + (g.columns.kinds[column] == WITH_GAPS)):
        n_moved, kept_weight, moved_weight = 0, float_lanes(0.0), float_lanes(0.0)
        for i in range(n_kept, n_rows, WIDTH):
            present, some_rows, some_weights = (1 << smaller(n_rows - i, WIDTH)) - 1, load(rows, i), load(weights, i)
            stay = bits(ranks_at(g, column, i) <= cut) & present
            move, patterns, front = present ^ stay, float_bits(some_weights), (1 << count_bits(stay)) - 1
            store_where(rows, n_kept, partitioned(some_rows, stay), front)
            store_where(weights, n_kept, bits_as_float(partitioned(patterns, stay)), front)
            store(g.cell_keys, n_moved, partitioned(some_rows, move))
            store(g.cell_weights, n_moved, bits_as_float(partitioned(patterns, move)))
            kept_weight += where(mask_of(stay), some_weights, 0.0)
            moved_weight += where(mask_of(move), some_weights, 0.0)
            n_kept, n_moved = n_kept + count_bits(stay), n_moved + count_bits(move)
        _put_back(g, n_kept)
        kept, moved, cut = branches[side], branches[side + 1], g.rules.n_values[column] - 1
        kept.level, kept.end, kept.weight = side, n_kept, total(kept_weight)
        moved.level, moved.end, moved.weight = side + 1, n_rows, total(moved_weight)
    return 2


@routine
def part_by_level(g: Growth, _: int) -> int:
    node, branches, n_branches = g.node, g.branches, 0
    rows, weights, n_rows, gap = node.rows, node.weights, node.n_rows, g.rules.n_values[node.column]
    g.keys, g.lowest = g.gathered, 0
    for i in range(0, n_rows, WIDTH):
        store(g.keys, i, ranks_at(g, node.column, i))
    call(g.sort, g, gap)
    in_order, moved_rows, moved_weights, i = g.in_order, g.cell_keys, g.cell_weights, 0
    while i < n_rows:
        level, weight = in_order[i] >> 32, 0.0
        while i < n_rows and in_order[i] >> 32 == level:
            place = in_order[i] & 0xFFFFFFFF
            moved_rows[i], moved_weights[i], weight = rows[place], weights[place], weight + weights[place]
            i += 1
        branches[n_branches].level, branches[n_branches].end, branches[n_branches].weight = level, i, weight
        n_branches += level < gap
    _put_back(g, 0)
    return n_branches
