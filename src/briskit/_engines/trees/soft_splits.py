"""The kernels behind `shapley`: one sweep through a tree gives every column's effect on 64 rows, a lane each.

Let each column of a row be known with probability t. At a split on an unknown column the row goes both ways, by the
*shares* of training weight. So it takes a side with the probability

    share + pull * known(t)

The *pull* is 1 - share if the row's value takes that side, else -share. It is 0 if the value has already left the path
at an earlier split on the column: a row can then be here only if the column is unknown. `known(t)` is the probability
that the column is known, given that the row came this far: t / (t + (1 - t) * cover), where *cover* is the product of
the shares at those earlier splits.

Going down, the sweep multiplies these probabilities into each node's *reach*. Coming up, it mixes the children's
*expected* values by them. The derivative of the root's expected value by one column's t is then the sum, over the
splits on that column, of pull * known'(t) * reach * (the difference between the children's expected values).
"""

from typing import Annotated, Any

import numpy as np

from briskit._engines.trees.sides import goes_left, going_left, left_share
from briskit._engines.trees.state import FLAG_BITS, Nodes
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import (
    WIDTH,
    float_lanes,
    lane_numbers,
    lane_of,
    larger,
    lowest_bit,
    mask_of,
    smaller,
    where,
)
from briskit._runtime.structs import Floats, Int32s, Int64s, Routine, Struct, call, is_set, size, struct_at

MOST_CHANNELS_AT_ONCE = 32

# `n_columns` is the most different columns on one path. The points of the tree's rule begin at `first_point`.
OUTLINE = np.dtype(
    [(name, "i8") for name in ("depth", "n_columns", "first_channel", "end_channel", "first_point", "n_points")]
)
# A split on the current path. `share` and the mask of rows `taking` are those of the side that the path takes.
# `following` has the rows whose value took the path's side at each earlier split on the column, the last of which
# is at the depth `earlier`, or -1.
STEP = np.dtype(
    [(name, "i8") for name in ("column", "earlier", "following", "taking", "has_turned")]
    + [("share", "f8"), ("cover", "f8")]
)
# A finished subtree that waits for its sibling, with a bit for each channel that its leaves hold.
SUBTREE = np.dtype([("channels", "i8"), ("is_leaf", "i8")])

Outlines = Annotated[Any, OUTLINE]
Steps = Annotated[Any, STEP]
Subtrees = Annotated[Any, SUBTREE]


class Sweep(Struct):
    trees: Int64s  # the addresses of their `Nodes`
    like: Nodes  # only lends its type
    outlines: Outlines
    points: Floats  # values of t, and their weights in the integral
    weights: Floats
    stop: Int64s

    rows: Floats  # (rows, used columns)
    used: Int32s  # their places in `result`
    result: Floats  # (rows, all columns, channels)
    n_all_columns: int
    n_channels: int
    divisor: float

    # A tile is `n_vectors` vectors of rows. One sweep serves up to eight points, and a range of channels.
    n_vectors: int
    channels_at_once: int
    first_point: int
    n_points: int
    first_channel: int
    end_channel: int
    cells: Floats  # (used columns, tile)
    effects: Floats  # (used columns, channels, tile)

    latest: Int32s  # by column: the depth of the path's last split on it, or -1
    path: Steps
    known: Floats  # (depth, point)
    slopes: Floats  # the same for known'(t), times the point's weight
    reach: Floats  # (depth, vector, point, lane)
    subtrees: Subtrees
    # A vector of zeros; a vector for each subtree and channel, to hold a leaf's value; and from `first_tile` on,
    # (subtree, channel, vector, point, lane).
    expected: Floats
    first_tile: int

    sweep_tree: Routine


@kernel
def outline_trees(sweep: Sweep) -> None:
    """Fill in the outlines but for their rules, and add each tree's mean value to `result`."""
    path, latest = sweep.path, sweep.latest
    for tree in range(size(sweep.trees)):
        nodes, outline = struct_at(sweep.trees, tree, sweep.like), sweep.outlines[tree]
        outline.first_channel = sweep.n_channels
        depth, n_columns, reach = 0, 0, 1.0
        for node in range(nodes.n_nodes):
            if nodes.splits[node].right:
                step = path[depth]
                step.column, step.has_turned = nodes.splits[node].column >> FLAG_BITS, False
                step.earlier, step.share, step.cover = latest[step.column], left_share(nodes, node), reach
                latest[step.column] = depth
                depth, n_columns, reach = depth + 1, n_columns + (step.earlier < 0), reach * step.share
                continue
            outline.depth, outline.n_columns = larger(outline.depth, depth), larger(outline.n_columns, n_columns)
            for at in range(nodes.value_starts[node], nodes.value_starts[node + 1]):
                channel = nodes.value_channels[at]
                sweep.result[channel] += reach * nodes.values[at]
                outline.first_channel = smaller(outline.first_channel, channel)
                outline.end_channel = larger(outline.end_channel, channel + 1)
            while depth and path[depth - 1].has_turned:
                depth -= 1
                latest[path[depth].column] = path[depth].earlier
                n_columns -= path[depth].earlier < 0
            if depth:
                step = path[depth - 1]
                step.has_turned, reach = True, step.cover * (1 - step.share)


@kernel
def explain_rows(sweep: Sweep, n_rows: int) -> None:
    """Write the effects of the used columns to `result`."""
    n_used, n_channels, tile = size(sweep.used), sweep.n_channels, sweep.n_vectors * WIDTH
    cells, effects = sweep.cells, sweep.effects
    for first_row in range(0, n_rows, tile):
        n_present = smaller(tile, n_rows - first_row)
        for row in range(n_present):
            for column in range(n_used):
                cells[column * tile + row] = sweep.rows[(first_row + row) * n_used + column]
        for at in range(0, n_used * n_channels * tile, WIDTH):
            store(effects, at, 0.0)
        for tree in range(size(sweep.trees)):
            outline = sweep.outlines[tree]
            for channel in range(outline.first_channel, outline.end_channel, sweep.channels_at_once):
                sweep.first_channel = channel
                sweep.end_channel = smaller(channel + sweep.channels_at_once, outline.end_channel)
                for point in range(0, outline.n_points, WIDTH):
                    sweep.first_point = outline.first_point + point
                    sweep.n_points = smaller(WIDTH, outline.n_points - point)
                    if call(sweep.sweep_tree, sweep, tree):
                        return
        for row in range(n_present):
            for column in range(n_used):
                at = ((first_row + row) * sweep.n_all_columns + sweep.used[column]) * n_channels
                for channel in range(n_channels):
                    sweep.result[at + channel] = effects[(column * n_channels + channel) * tile + row] / sweep.divisor


@routine
def sweep_for_tile(sweep: Sweep, tree: int) -> int:
    return _sweep_tree(sweep, tree, False)


@routine
def sweep_for_row(sweep: Sweep, tree: int) -> int:
    """A row alone has the points in its lanes. The arithmetic is the same, and so are the bits."""
    return _sweep_tree(sweep, tree, True)


@inlined
def _sweep_tree(sweep: Sweep, tree: int, is_alone: bool) -> int:
    """Add the tree's part to `effects`, taking the nodes in their preorder. Returns 1 if told to stop."""
    nodes, path = struct_at(sweep.trees, tree, sweep.like), sweep.path
    length = WIDTH if is_alone else sweep.n_vectors * sweep.n_points * WIDTH  # of a node's reach or expected values
    t = load(sweep.points, sweep.first_point)
    weights = where(lane_numbers() < sweep.n_points, load(sweep.weights, sweep.first_point), 0.0)
    for at in range(0, length, WIDTH):
        store(sweep.reach, at, 1.0)
    depth = n_waiting = 0
    for node in range(nodes.n_nodes):
        if nodes.splits[node].right:
            _enter(sweep, nodes, node, depth, is_alone)
            inverse = 1.0 / (t + (1.0 - t) * path[depth].cover)
            store(sweep.known, depth * WIDTH, t * inverse)
            store(sweep.slopes, depth * WIDTH, weights * path[depth].cover * inverse * inverse)
            if depth:
                _pass_reach_down(sweep, depth - 1, length, is_alone)
            depth += 1
            continue
        _hold_leaf(sweep, nodes, node, n_waiting)
        n_waiting += 1
        while depth and path[depth - 1].has_turned:
            depth, n_waiting = depth - 1, n_waiting - 1
            _come_up(sweep, depth, n_waiting - 1, length, is_alone)
        if depth:
            step = path[depth - 1]
            step.has_turned, step.share, step.taking = True, 1 - step.share, ~step.taking
        if is_set(sweep.stop):
            return 1
    return 0


@inlined
def _enter(sweep: Sweep, nodes: Nodes, node: int, depth: int, is_alone: bool) -> None:
    """Put a split on the path, heading left."""
    step, column = sweep.path[depth], nodes.splits[node].column >> FLAG_BITS
    step.column, step.earlier, step.share = column, sweep.latest[column], left_share(nodes, node)
    step.has_turned, sweep.latest[column] = False, depth
    if is_alone:
        step.taking = -goes_left(nodes, node, sweep.cells[column * WIDTH])
    else:
        step.taking = going_left(nodes, node, sweep.cells, column * sweep.n_vectors * WIDTH, sweep.n_vectors)
    earlier, is_first = sweep.path[larger(step.earlier, 0)], step.earlier < 0
    step.cover = where(is_first, 1.0, earlier.cover * earlier.share)
    step.following = where(is_first, -1, earlier.following & earlier.taking)


@inlined
def _pull(following: int, taking: int, share: float, vector: int) -> Any:
    pull = where(mask_of(taking >> vector * WIDTH), 1 - share, -share)
    return where(mask_of(following >> vector * WIDTH), pull, 0.0)


@inlined
def _pass_reach_down(sweep: Sweep, depth: int, length: int, is_alone: bool) -> None:
    step, known, reach, n_points, at = sweep.path[depth], sweep.known, sweep.reach, sweep.n_points, depth * length
    following, taking, share = step.following, step.taking, step.share
    if is_alone:
        store(reach, at + length, load(reach, at) * (share + _pull(following, taking, share, 0) * load(known, at)))
        return
    for vector in range(sweep.n_vectors):
        pull = _pull(following, taking, share, vector)
        for point in range(depth * WIDTH, depth * WIDTH + n_points):
            store(reach, at + length, load(reach, at) * (share + pull * known[point]))
            at += WIDTH


@inlined
def _hold_leaf(sweep: Sweep, nodes: Nodes, node: int, place: int) -> None:
    channels = 0
    for at in range(nodes.value_starts[node], nodes.value_starts[node + 1]):
        if sweep.first_channel <= nodes.value_channels[at] < sweep.end_channel:
            channel = nodes.value_channels[at] - sweep.first_channel
            store(sweep.expected, (1 + place * sweep.channels_at_once + channel) * WIDTH, nodes.values[at])
            channels |= 1 << channel
    sweep.subtrees[place].channels, sweep.subtrees[place].is_leaf = channels, True


@inlined
def _expected_at(sweep: Sweep, place: int, channel: int, length: int) -> tuple[int, int]:
    """Where a subtree's expected values begin, and their stride, which is 0 where all rows and points share one."""
    subtree, index = sweep.subtrees[place], place * sweep.channels_at_once + channel
    is_held = subtree.channels >> channel & 1
    start = where(subtree.is_leaf, (1 + index) * WIDTH, sweep.first_tile + index * length)
    return start * is_held, where(subtree.is_leaf, 0, WIDTH) * is_held


@inlined
def _come_up(sweep: Sweep, depth: int, place: int, length: int, is_alone: bool) -> None:
    """Credit a split's column, and merge its children, which wait at `place` and the next, into one subtree."""
    n_vectors, n_points, known, slopes = sweep.n_vectors, sweep.n_points, sweep.known, sweep.slopes
    step, reach, expected, effects = sweep.path[depth], sweep.reach, sweep.expected, sweep.effects
    following, taking, share = step.following, step.taking, step.share
    channels = waiting = sweep.subtrees[place].channels | sweep.subtrees[place + 1].channels
    while waiting:
        channel, waiting = lowest_bit(waiting), waiting & (waiting - 1)
        left_at, left_stride = _expected_at(sweep, place, channel, length)
        right_at, right_stride = _expected_at(sweep, place + 1, channel, length)
        merged_at, reach_at = sweep.first_tile + (place * sweep.channels_at_once + channel) * length, depth * length
        effect_at = (step.column * sweep.n_channels + sweep.first_channel + channel) * n_vectors * WIDTH
        if is_alone:
            pull, left = _pull(following, taking, share, 0), load(expected, left_at)
            difference = load(expected, right_at) - left
            store(expected, merged_at, left + (share + pull * load(known, reach_at)) * difference)
            terms, total = load(reach, reach_at) * load(slopes, reach_at) * difference, 0.0
            for point in range(WIDTH):
                total += lane_of(terms, point)
            effects[effect_at] += lane_of(pull, 0) * total
            continue
        for vector in range(n_vectors):
            pull, integral = _pull(following, taking, share, vector), float_lanes(0.0)
            for point in range(depth * WIDTH, depth * WIDTH + n_points):
                left = load(expected, left_at)
                difference = load(expected, right_at) - left
                store(expected, merged_at, left + (share + pull * known[point]) * difference)
                integral += load(reach, reach_at) * slopes[point] * difference
                left_at, right_at = left_at + left_stride, right_at + right_stride
                merged_at, reach_at = merged_at + WIDTH, reach_at + WIDTH
            store(effects, effect_at, load(effects, effect_at) + pull * integral)
            effect_at += WIDTH
    sweep.subtrees[place].channels, sweep.subtrees[place].is_leaf = channels, False
    sweep.latest[step.column] = step.earlier
