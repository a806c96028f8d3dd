"""Sending a node's rows to its children. Each routine returns the number that went left."""

from math import inf
from typing import Any

from briskit._engines.trees.state import FLAG_BITS, GAPS_FIRST, Columns, Growth
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load, store, store_where, take
from briskit._runtime.lanes import (
    WIDTH,
    bits,
    bits_as_float,
    count_bits,
    float_bits,
    int64_lanes,
    larger,
    largest,
    mask_of,
    partitioned,
    smaller,
    smallest,
    to_int64,
    where,
)
from briskit._runtime.structs import size, tail

_ALL_LANES = 2**WIDTH - 1
_FAR = 2**63 - 1


@inlined
def value_at(columns: Columns, row: int, column: int) -> float:
    at = row * columns.row_stride + column * columns.column_stride
    return columns.singles[at] if size(columns.singles) else columns.doubles[at]


@inlined
def between(below: float, above: float) -> float:
    """A threshold that parts two values: halfway, unless that rounds up to `above`. Gaps come as infinities."""
    middle = below / 2 + above / 2
    return where(above == inf, inf, where(middle < above, larger(middle, below), below))


@inlined
def _store_both(span: Any, lanes: Any, places: tuple[int, int, int, int, int]) -> None:
    left, right, left_lanes, right_lanes, n_waiting = places
    if n_waiting >= 2 * WIDTH:  # the lanes that do not belong land where later rows will overwrite them
        store(span, left, lanes)
        store(span, right, lanes)
    else:
        store_where(span, left, lanes, left_lanes)
        store_where(span, right, lanes, right_lanes)


@inlined
def move_rows(g: Growth, first: int, n_left: int, go_left: int) -> int:
    """Move eight rows from `first` on, by the bits of `go_left`, and return the new number on the left.

    The left child fills its place from the front and the right child from the back, so no row is moved twice, no
    branch depends on the data, and the rows of a class stay together.
    """
    node = g.node
    n_waiting = node.n_rows - first
    count = smaller(n_waiting, WIDTH)
    go_left &= (1 << count) - 1
    left, right, n_more = node.spare + n_left, node.spare + n_left + n_waiting - WIDTH, count_bits(go_left)
    left_lanes, right_lanes = (1 << n_more) - 1, _ALL_LANES ^ _ALL_LANES >> (count - n_more)
    places = (left, right, left_lanes, right_lanes, n_waiting)
    _store_both(g.rows, partitioned(load(node.rows, first), go_left), places)
    _store_both(g.masses, partitioned(load(node.masses, first), go_left), places)
    if g.rules.n_classes:
        _store_both(g.labels, partitioned(load(node.labels, first), go_left), places)
    return n_left + n_more


@routine
def route_by_rank(g: Growth, _: int) -> int:
    """Also finds the nearest row on either side of the cut, and leaves the pair where the threshold will be."""
    node, best, columns = g.node, g.best, g.columns
    rows, n_rows, gap = node.rows, node.n_rows, columns.rank_gap
    ranks, stride = tail(columns.ranks, best.column * columns.rank_width), columns.n_columns * columns.rank_width
    gap_rank, cut = where(best.variant == GAPS_FIRST, -1, gap), smaller(best.last_left_rank, gap - 1)
    n_left, gaps, below, above = 0, 0, int64_lanes(-_FAR), int64_lanes(_FAR)
    for i in range(0, n_rows, WIDTH):
        present = (1 << smaller(n_rows - i, WIDTH)) - 1
        rank = take(ranks, rows, i, stride) & gap
        gaps |= bits(rank == gap) & present
        rank = where(rank == gap, gap_rank, rank)
        go_left, ranked_rows = bits(rank <= cut), to_int64(rank) << 32 | to_int64(load(rows, i))
        below = where(mask_of(present & go_left), larger(below, ranked_rows), below)
        above = where(mask_of(present & ~go_left), smaller(above, ranked_rows), above)
        n_left = move_rows(g, i, n_left, go_left)
    best.has_gaps, best.threshold = gaps > 0, bits_as_float(largest(below) << 32 | smallest(above) & 0xFFFFFFFF)
    g.unsettled[g.n_unsettled] = g.tree.n_nodes - 1
    g.n_unsettled += 1
    return n_left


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
    best, columns, rows, n_rows = g.best, g.columns, g.node.rows, g.node.n_rows
    is_single, start, stride = size(columns.singles) > 0, best.column * columns.column_stride, columns.row_stride
    singles, doubles = tail(columns.singles, start * is_single), tail(columns.doubles, start * (not is_single))
    threshold, gaps_go_left, n_left, any_gaps = best.threshold, -(best.variant == GAPS_FIRST), 0, 0
    for i in range(0, n_rows, WIDTH):
        values = take(singles, rows, i, stride) if is_single else take(doubles, rows, i, stride)
        gaps = ~bits(values == values) & ((1 << smaller(n_rows - i, WIDTH)) - 1)
        any_gaps |= gaps
        n_left = move_rows(g, i, n_left, bits(values <= threshold) | gaps & gaps_go_left)
    best.has_gaps = any_gaps > 0
    return n_left
