"""Sending a node's rows to its children. Each routine returns the number that went left.

The left child fills the spare samples from the front and the right child from the back, so no row is moved twice
and no branch depends on the data.
"""

from math import inf

from briskit._engines.trees.buckets import FIRST_RANK, LAST_RANK
from briskit._engines.trees.state import GAPS_FIRST, Columns, Growth
from briskit._runtime.jit import routine
from briskit._runtime.lanes import int32_at, larger, smaller, where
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
    """Also finds the nearest row on either side of the cut, and from their values the threshold."""
    node, best, columns = g.node, g.best, g.columns
    samples, spare, last, cut = node.samples, node.spare, node.n_rows - 1, best.last_left_rank
    ranks, stride = tail(columns.ranks, best.column * columns.rank_column_stride), columns.rank_row_stride
    gap, gap_rank = columns.rank_gap, where(best.variant == GAPS_FIRST, FIRST_RANK, LAST_RANK)
    n_left, n_gaps, below, above = 0, 0, -(2**62), 2**63 - 1
    for i in range(node.n_rows):
        rank = int32_at(ranks, samples[i].row * stride) & gap
        n_gaps += rank == gap
        rank = where(rank == gap, gap_rank, rank)
        goes_left, ranked_row = rank <= cut, rank << 32 | samples[i].row
        below = larger(below, where(goes_left, ranked_row, -(2**62)))
        above = smaller(above, where(goes_left, 2**63 - 1, ranked_row))
        spare[where(goes_left, n_left, last - i + n_left)] = samples[i]
        n_left += goes_left
    best.has_gaps = n_gaps > 0
    best.threshold = between(
        larger(value_at(columns, below & 0xFFFFFFFF, best.column), -inf),
        smaller(value_at(columns, above & 0xFFFFFFFF, best.column), inf),
    )
    return n_left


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
