"""Sending a node's rows to its children. Each routine returns the number that went left.

The left child fills the spare samples from the front and the right child from the back, so no row is moved twice
and no branch depends on the data.
"""

from math import inf

from briskit._engines.trees.state import FLAG_BITS, GAPS_FIRST, WITH_GAPS, Columns, Growth
from briskit._runtime.jit import routine
from briskit._runtime.lanes import bits_as_float, float_bits, int32_at, larger, smaller, where
from briskit._runtime.structs import size, tail


@routine
def value_at(columns: Columns, row: int, column: int) -> float:
    at = row * columns.row_stride + column * columns.column_stride
    return columns.singles[at] if size(columns.singles) else columns.doubles[at]


@routine
def between(below: float, above: float) -> float:
    """A threshold that parts two values: halfway, unless that rounds up to `above`. Gaps come as infinities."""
    middle = below / 2 + above / 2
    return where(above == inf, inf, where(middle < above, larger(middle, below), below))


@routine
def route_by_rank(g: Growth, _: int) -> int:
    """Also finds the nearest row on either side of the cut, and leaves the pair where the threshold will be."""
    node, best, columns = g.node, g.best, g.columns
    samples, spare, n_rows, gap = node.samples, node.spare, node.n_rows, columns.rank_gap
    ranks, stride = tail(columns.ranks, best.column * columns.rank_column_stride), columns.rank_row_stride
    bias = int(best.variant == GAPS_FIRST)  # wraps a gap round to zero
    first_right = smaller(best.last_left_rank + 1 + bias, gap)
    left, right, below, above = 0, n_rows - 1, -(2**63), 2**63 - 1
    for i in range(n_rows):
        row = samples[i].row
        distance = ((int32_at(ranks, row * stride) + bias) & gap) - first_right
        # With the sign bit flipped, the nearest row on the left comes last of all, and the nearest on the right first.
        key = (distance << 32 | row) ^ -(2**63)
        below, above = larger(below, key), smaller(above, key)
        spare[where(distance < 0, left, right)] = samples[i]
        left -= distance >> 63
        right -= 1 + (distance >> 63)
    best.has_gaps = False
    for i in range(n_rows * (columns.kinds[best.column] == WITH_GAPS)):
        best.has_gaps |= int32_at(ranks, samples[i].row * stride) & gap == gap
    best.threshold = bits_as_float(below << 32 | above & 0xFFFFFFFF)
    g.unsettled[g.n_unsettled] = g.tree.n_nodes - 1
    g.n_unsettled += 1
    return left


@routine
def settle_thresholds(g: Growth, _: int) -> int:
    """Turn those pairs of rows into thresholds. Done for many nodes at once, the cache misses overlap."""
    for i in range(g.n_unsettled):
        split = g.tree.splits[g.unsettled[i]]
        rows, column = float_bits(split.threshold), split.column >> FLAG_BITS
        below, above = value_at(g.columns, rows >> 32, column), value_at(g.columns, rows & 0xFFFFFFFF, column)
        split.threshold = between(larger(below, -inf), smaller(above, inf))
    g.n_unsettled = 0
    return 0


@routine
def route_by_value(g: Growth, _: int) -> int:
    node, best, columns = g.node, g.best, g.columns
    samples, spare, last, column, threshold = node.samples, node.spare, node.n_rows - 1, best.column, best.threshold
    gaps_go_left = best.variant == GAPS_FIRST
    n_left = n_gaps = 0
    for i in range(node.n_rows):
        value = value_at(columns, samples[i].row, column)
        n_gaps += value != value
        goes_left = (value <= threshold) | (gaps_go_left & (value != value))
        spare[where(goes_left, n_left, last - i + n_left)] = samples[i]
        n_left += goes_left
    best.has_gaps = n_gaps > 0
    return n_left
