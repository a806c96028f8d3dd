"""What a search keeps of the distances that it meets: each query's nearest rows, or all within a radius.

Values are *reduced* distances, such as squared ones. Ties go to the earlier row. Each query has a heap whose top is the
worst row still kept; a search by radius has a heap of one, which holds the radius and never changes.
"""

from typing import Any

import numpy as np

from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load_panel
from briskit._runtime.lanes import PANEL, bits, lowest_bit, panel_mask_of, smaller, smallest, where
from briskit._runtime.structs import Floats, Int32s, Int64s, Routine, Struct, size, tail

UNDEFINED = float(np.finfo(np.float64).max)  # stands for NaN and infinity, so that such rows still have an order
NO_ROW = 2**31
ROW_BITS = 32


class Search(Struct):
    """One thread's work on a block of queries."""

    n_queries: int
    n_rows: int
    own_rows: Int64s  # for each query, a row to pass over; may be empty
    k: int
    values: Floats
    rows: Int64s
    by_radius: bool
    n_found: int  # keeps counting when the room has run out
    found_pairs: Int64s  # query, then row in the low bits
    found_values: Floats

    # The rest is the route's.
    queries: Floats
    n_columns: int
    scales: Floats
    power: float
    panels: Floats
    order: Int32s  # the row in each lane of the panels, unless they are in order
    boxes: Floats  # of a tree: (node, low or high, column, child)
    measure: Routine
    tile: Floats  # values that wait to be sifted, with a panel to spare
    stride: int
    width: int
    query: int


def start_nearest(n_queries: int, n_rows: int, k: int) -> tuple[Search, np.ndarray, np.ndarray]:
    """With the heaps' values and rows."""
    values, rows = np.empty((n_queries, k)), np.empty((n_queries, k), np.int64)
    values.fill(np.inf)
    rows.fill(NO_ROW)
    return Search(n_queries=n_queries, n_rows=n_rows, k=k, values=values, rows=rows), values, rows


def start_within(n_rows: int, limits: np.ndarray, room: int) -> tuple[Search, np.ndarray, np.ndarray]:
    """With the arrays that it fills with pairs and their values."""
    pairs, values = np.empty(room, np.int64), np.empty(room)
    search = Search(n_queries=len(limits), n_rows=n_rows, k=1, values=limits, rows=np.full(len(limits), NO_ROW))
    search.by_radius, search.found_pairs, search.found_values = True, pairs, values
    return search, pairs, values


@inlined
def limit_of(search: Search, query: int) -> float:
    return search.values[query * search.k]


@inlined
def worst_row(search: Search, query: int) -> int:
    return search.rows[query * search.k]


@inlined
def first_lanes(count: int) -> int:
    """The bits of the first `count` lanes of a panel."""
    return (1 << min(count, PANEL)) - 1


@inlined
def least_lane(values: Any, among: int) -> int:
    """The first of the lanes in the bits `among` that has their least value."""
    return lowest_bit(bits(values == smallest(where(panel_mask_of(among), values, np.inf))) & among)


@inlined
def sift(search: Search, query: int, values: Floats, place: int) -> None:
    """Offer those of a panel's values that could be kept, the least first, which often shuts out the others."""
    lanes, waiting = smaller(load_panel(values, 0), UNDEFINED), first_lanes(search.n_rows - place)
    while True:
        limit = limit_of(search, query)
        may_tie = size(search.order) > 0 or place < worst_row(search, query)
        waiting &= bits(lanes <= limit) if may_tie else bits(lanes < limit)
        if not waiting:
            return
        lane = lowest_bit(waiting) if search.by_radius else least_lane(lanes, waiting)
        waiting ^= 1 << lane
        row = search.order[place + lane] if size(search.order) else place + lane
        offer(search, query, row, smaller(values[lane], UNDEFINED))


@routine
def offer(search: Search, query: int, row: int, value: float) -> None:
    if not _is_before(value, row, limit_of(search, query), worst_row(search, query)):
        return
    if size(search.own_rows) and row == search.own_rows[query]:
        return
    if not search.by_radius:
        _replace_top(search, query * search.k, search.k, row, value)
        return
    if search.n_found < size(search.found_pairs):
        search.found_pairs[search.n_found], search.found_values[search.n_found] = query << ROW_BITS | row, value
    search.n_found += 1


@inlined
def _is_before(value: float, row: int, other_value: float, other_row: int) -> bool:
    return (value < other_value) | ((value == other_value) & (row < other_row))


@inlined
def _replace_top(search: Search, top: int, length: int, row: int, value: float) -> None:
    values, rows, at = search.values, search.rows, 0
    while 2 * at + 1 < length:
        left, right = top + 2 * at + 1, top + min(2 * at + 2, length - 1)
        worse = where(_is_before(values[left], rows[left], values[right], rows[right]), right, left)
        if not _is_before(value, row, values[worse], rows[worse]):
            break
        values[top + at], rows[top + at] = values[worse], rows[worse]
        at = worse - top
    values[top + at], rows[top + at] = value, row


@kernel
def sort_heaps(search: Search) -> None:
    values, rows = search.values, search.rows
    for top in range(0, search.n_queries * search.k, search.k):
        for length in range(search.k - 1, 0, -1):
            value, row = values[top + length], rows[top + length]
            values[top + length], rows[top + length] = values[top], rows[top]
            _replace_top(search, top, length, row, value)


@routine
def sift_run(search: Search, query: int, values: Floats, first_row: int, n_values: int) -> None:
    for at in range(0, n_values, PANEL):
        sift(search, query, tail(values, at), first_row + at)
