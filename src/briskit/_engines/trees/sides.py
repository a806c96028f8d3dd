"""Which way values go at one split. Up to 64 values travel together, as the bits of a mask."""

from typing import Any

from briskit._engines.trees.state import GAPS_GO_LEFT, HAS_MANY_LEVELS, IS_CATEGORICAL, Nodes
from briskit._runtime.jit import inlined
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import (
    WIDTH,
    bits,
    bits_as_float,
    float_bits,
    int64_lanes,
    mask_of,
    to_int32,
    to_int64,
    where,
)

MASK_BITS = 64


@inlined
def goes_left(nodes: Nodes, node: int, value: float) -> int:
    """1 or 0, with no branch but for a split on many levels."""
    threshold, flags = nodes.splits[node].threshold, nodes.splits[node].column
    level = int(where(abs(value) < 2.0**31, value, 0.0))
    is_listed = _is_listed(nodes, node, level) if flags & HAS_MANY_LEVELS else float_bits(threshold) >> (level & 63) & 1
    left = where(flags & IS_CATEGORICAL, is_listed, value <= threshold)
    return where(value == value, left, flags & GAPS_GO_LEFT)


@inlined
def each_goes_left(thresholds: Any, flags: Any, values: Any) -> Any:
    """For eight values at eight splits, of which none is on many levels. The thresholds come as their bits."""
    is_listed = thresholds >> (to_int64(to_int32(values)) & 63) & 1 > 0
    left = where(flags & IS_CATEGORICAL > 0, is_listed, values <= bits_as_float(thresholds))
    return where(values == values, left, flags & GAPS_GO_LEFT > 0)


@inlined
def going_left(nodes: Nodes, node: int, values: Any, start: int, n_vectors: int) -> int:
    """The mask of those that go left among `values[start : start + 8 * n_vectors]`."""
    threshold, flags = nodes.splits[node].threshold, nodes.splits[node].column
    left = 0
    for first in range(0, n_vectors * WIDTH, WIDTH):
        lanes = load(values, start + first)
        is_known = lanes == lanes
        if not flags & IS_CATEGORICAL:
            found = bits(lanes <= threshold)
        elif not flags & HAS_MANY_LEVELS:
            levels = to_int64(to_int32(where(is_known, lanes, 0.0)))
            found = bits(int64_lanes(float_bits(threshold)) >> (levels & 63) & 1 > 0)
        else:
            found = 0
            for lane in range(WIDTH):
                found |= _is_listed(nodes, node, values[start + first + lane]) << lane
        known = bits(is_known)
        left |= (found & known | where(flags & GAPS_GO_LEFT, known ^ 255, 0)) << first
    return left


@inlined
def _is_listed(nodes: Nodes, node: int, level: float) -> int:
    at, length = nodes.level_starts[node], nodes.level_starts[node + 1] - nodes.level_starts[node]
    while length > 1:
        at += where(nodes.levels[at + length // 2] <= level, length // 2, 0)
        length -= length // 2
    return int(length > 0 and nodes.levels[at] == level)


@inlined
def left_share(nodes: Nodes, node: int) -> float:
    """The part of the node's training weight that went left."""
    left, right = nodes.statistics[node + 1].weight, nodes.statistics[node + nodes.splits[node].right].weight
    return left / (left + right) if left + right > 0 else 0.5


@inlined
def add_to_masked(totals: Any, start: int, n_vectors: int, mask: int, amount: float) -> None:
    """Add `amount` to `totals[start + i]` for each bit i of the mask."""
    for first in range(0, n_vectors * WIDTH, WIDTH):
        before = load(totals, start + first)
        store(totals, start + first, where(mask_of(mask >> first), before + amount, before))
