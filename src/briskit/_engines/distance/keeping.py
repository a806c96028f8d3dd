"""What a search keeps of the distances that it meets: each query's nearest rows, or all within a radius.

Values are *reduced* distances, such as squared ones. Ties go to the earlier row. Each query has a heap whose top is the
worst row still kept. A heap of up to eight is one vector, sorted from worst to best, which takes a row without a
branch. A search by radius has a heap of one, which holds the radius and never changes.
"""

from typing import Any

import numpy as np

from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, load_panel, shifted, store
from briskit._runtime.lanes import PANEL, WIDTH, bits, count_bits, float_lanes, lane_of, lowest_bit, smaller, where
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
    heap_size: int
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


def start_nearest(n_queries: int, n_rows: int, k: int) -> Search:
    heap_size = max(k, WIDTH)
    values, rows = np.empty((n_queries, heap_size)), np.empty((n_queries, heap_size), np.int64)
    values[:, :k], values[:, k:], rows[:] = np.inf, -np.inf, NO_ROW
    return Search(n_queries=n_queries, n_rows=n_rows, k=k, heap_size=heap_size, values=values, rows=rows)


def start_within(n_rows: int, limits: np.ndarray, room: int) -> tuple[Search, np.ndarray, np.ndarray]:
    """With the arrays that it fills with pairs and their values."""
    pairs, values = np.empty(room, np.int64), np.empty(room)
    search = Search(n_queries=len(limits), n_rows=n_rows, k=1, heap_size=1, values=limits)
    search.rows = np.full(len(limits), NO_ROW)
    search.by_radius, search.found_pairs, search.found_values = True, pairs, values
    return search, pairs, values


@inlined
def limit_of(search: Search, query: int) -> float:
    return search.values[query * search.heap_size]


@inlined
def worst_row(search: Search, query: int) -> int:
    return search.rows[query * search.heap_size]


@inlined
def first_lanes(count: int) -> int:
    """The bits of the first `count` lanes of a panel."""
    return (1 << min(count, PANEL)) - 1


@inlined
def sift(search: Search, query: int, values: Floats, place: int) -> None:
    """Offer those of a panel's values that could be kept."""
    lanes, limit = smaller(load_panel(values, 0), UNDEFINED), limit_of(search, query)
    may_tie = size(search.order) > 0 or place < worst_row(search, query)
    if limit == np.inf and place + PANEL <= search.n_rows:
        limit = _first_limit(values, search.k + (size(search.own_rows) > 0))
    waiting = (bits(lanes <= limit) if may_tie else bits(lanes < limit)) & first_lanes(search.n_rows - place)
    while waiting:
        lane = lowest_bit(waiting)
        waiting &= waiting - 1
        row = search.order[place + lane] if size(search.order) else place + lane
        offer(search, query, row, smaller(values[lane], UNDEFINED))


@inlined
def _first_limit(values: Floats, count: int) -> float:
    """A value that `count` of the panel's do not pass, or infinity. It spares an empty heap most of them."""
    least, limit = float_lanes(UNDEFINED), np.inf
    for at in range(0, PANEL, WIDTH):
        least = smaller(load(values, at), least)
    for lane in range(WIDTH):
        value = lane_of(least, lane)
        limit = smaller(where(count_bits(bits(least <= value)) >= count, value, np.inf), limit)
    return limit


@routine
def offer(search: Search, query: int, row: int, value: float) -> None:
    if size(search.own_rows) and row == search.own_rows[query]:
        return
    if search.heap_size == WIDTH:
        _insert(search, query * WIDTH, row, value)
        return
    if not _is_before(value, row, limit_of(search, query), worst_row(search, query)):
        return
    if search.by_radius:
        if search.n_found < size(search.found_pairs):
            search.found_pairs[search.n_found], search.found_values[search.n_found] = query << ROW_BITS | row, value
        search.n_found += 1
    else:
        _replace_top(search, query * search.k, search.k, row, value)


@inlined
def _insert(search: Search, top: int, row: int, value: float) -> None:
    """All that are worse move one place towards the top, which falls out."""
    values, rows = load(search.values, top), load(search.rows, top)
    next_values, next_rows = shifted(values, -np.inf), shifted(rows, NO_ROW)
    is_worse, is_next_worse = _is_before(value, row, values, rows), _is_before(value, row, next_values, next_rows)
    store(search.values, top, where(is_next_worse, next_values, where(is_worse, value, values)))
    store(search.rows, top, where(is_next_worse, next_rows, where(is_worse, row, rows)))


@inlined
def _is_before(value: float, row: int, other_value: Any, other_row: Any) -> Any:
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
def empty_heaps(search: Search, places: Int64s, values: Floats, rows: Int64s) -> None:
    """Write each query's rows, nearest first, as the row `places[query]` of the results."""
    for query in range(search.n_queries):
        top, out = query * search.heap_size, places[query] * search.k
        for length in range(search.k - 1, -1, -1):
            values[out + length], rows[out + length] = search.values[top], search.rows[top]
            if search.heap_size == WIDTH:
                top += 1
            else:
                _replace_top(search, top, length, search.rows[top + length], search.values[top + length])


@routine
def sift_run(search: Search, query: int, values: Floats, first_row: int, n_values: int) -> None:
    for at in range(0, n_values, PANEL):
        sift(search, query, tail(values, at), first_row + at)
