"""Putting rows in the order of a kd-tree: each range is halved at the median of its widest column.

Ranges are cut at whole panels, or whole runs of 32, 1,024... panels, so the tree needs no pointers. A row travels in
the low half of an int64 whose high half is its cell in that column. All keys differ, so equal cells cost nothing extra,
and the depth is always log n. The keys' rounding cannot hurt a search, since boxes are measured afterwards.
"""

import numpy as np

from briskit._engines.distance.panels import by_type, cell
from briskit._runtime import count_threads, run_tasks
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, load_panel, store
from briskit._runtime.lanes import PANEL, WIDTH, bits, count_bits, float_bits, larger, partitioned, smaller
from briskit._runtime.random import random_below
from briskit._runtime.structs import Float32s, Floats, Int64s, Struct, entry, size, tail

_ROW = 0xFFFFFFFF
_MOST_SAMPLED = 32
_ROWS_OF_TASK = 1 << 15


class Ordering(Struct):
    doubles: Floats
    singles: Float32s
    scales: Floats
    keys: Int64s  # with a panel to spare
    spare: Int64s


def kd_order(points: np.ndarray, scales: np.ndarray | None, scratch: np.ndarray | None = None) -> np.ndarray:
    """The rows of C-ordered `points`, as int32. It works in `scratch` if that is large enough: fresh memory is slow."""
    n_rows, n_columns = points.shape
    length = 2 * n_rows + PANEL
    memory = np.empty(length) if scratch is None or scratch.size < length else scratch.ravel()[:length]
    keys, order = memory[n_rows:].view(np.int64), np.arange(n_rows, dtype=np.int32)
    keys[:n_rows] = order
    ordering = Ordering(keys=keys, spare=memory[:n_rows].view(np.int64))
    ordering.doubles, ordering.singles = by_type(points)
    ordering.scales = np.ones(n_columns) if scales is None else scales
    ranges = [(0, n_rows)]

    def work(index: int, _: int) -> list[tuple[int, int]]:
        start, end = ranges[index]
        middle = entry(_order)(ordering, start, end, _ROWS_OF_TASK, np.empty(2 * n_columns), np.empty(64, np.int64))
        return [(start, middle), (middle, end)] if middle else []

    while ranges:
        ranges = [half for halves in run_tasks(work, len(ranges), count_threads()) for half in halves]
    order[:] = keys[:n_rows]
    return order


@kernel
def _order(ordering: Ordering, start: int, end: int, most_rows: int, extremes: Floats, ends: Int64s) -> int:
    """Order the whole range and return 0; or, if it has more than `most_rows`, halve it once and return where."""
    is_long, depth = end - start > most_rows, 0
    ends[0] = end
    while depth >= 0:
        if ends[depth] - start <= PANEL:
            start, depth = ends[depth], depth - 1
            continue
        middle = _halve(ordering, start, ends[depth], extremes)
        if is_long:
            return middle
        depth += 1
        ends[depth] = middle
    return 0


@inlined
def _halve(ordering: Ordering, start: int, end: int, extremes: Floats) -> int:
    unit = PANEL
    while unit * PANEL < end - start:
        unit *= PANEL
    middle = start + ((end - start + unit - 1) // unit + 1) // 2 * unit
    keys, n_columns = ordering.keys, size(ordering.scales)
    doubles, singles, column = ordering.doubles, ordering.singles, _widest_column(ordering, start, end, extremes)
    origin = cell(doubles, singles, (keys[start] & _ROW) * n_columns + column)  # near it, 32 bits tell cells apart
    for at in range(start, end):
        row = keys[at] & _ROW
        pattern = float_bits(cell(doubles, singles, row * n_columns + column) - origin)
        keys[at] = (pattern ^ (pattern >> 63 & 0x7FFFFFFFFFFFFFFF)) & ~_ROW | row
    _select(keys, ordering.spare, start, middle, end)
    return middle


@inlined
def _widest_column(ordering: Ordering, start: int, end: int, extremes: Floats) -> int:
    doubles, singles, n_columns = ordering.doubles, ordering.singles, size(ordering.scales)
    lows, highs = extremes, tail(extremes, n_columns)
    for column in range(n_columns):
        lows[column], highs[column] = np.inf, -np.inf
    for at in range(start, end, max((end - start) // _MOST_SAMPLED, 4)):
        first = (ordering.keys[at] & _ROW) * n_columns
        for column in range(n_columns):
            value = cell(doubles, singles, first + column)
            lows[column], highs[column] = smaller(value, lows[column]), larger(value, highs[column])
    widest, width = random_below(start, end, n_columns), 0.0
    for column in range(n_columns):
        if (highs[column] - lows[column]) * ordering.scales[column] > width:
            widest, width = column, (highs[column] - lows[column]) * ordering.scales[column]
    return widest


@routine
def _select(keys: Int64s, spare: Int64s, start: int, middle: int, end: int) -> None:
    """Quickselect: afterwards the keys before `middle` are the least."""
    n_draws = 0
    while end - start > PANEL:
        a = keys[start + random_below(start, n_draws, end - start)]
        b = keys[start + random_below(start, n_draws + 1, end - start)]
        c = keys[start + random_below(start, n_draws + 2, end - start)]
        n_draws += 3
        cut = _partition(keys, spare, start, end, larger(smaller(a, b), smaller(larger(a, b), c)))
        if cut == middle:
            return
        start, end = (cut, end) if cut < middle else (start, cut)
    few, present = load_panel(keys, start), (1 << end - start) - 1
    for at in range(start, end):
        spare[at] = keys[at]
    for at in range(start, end):
        keys[start + count_bits(bits(few < spare[at]) & present)] = spare[at]


@inlined
def _partition(keys: Int64s, spare: Int64s, start: int, end: int, pivot: int) -> int:
    """Fills `spare` from both ends. The odd keys go first, so the gap in the middle always holds whole vectors."""
    left, right, whole = start, end, start + (end - start) % WIDTH
    for at in range(start, whole):
        spare[left] = spare[right - 1] = keys[at]
        left, right = left + (keys[at] < pivot), right - (keys[at] >= pivot)
    for at in range(whole, end, WIDTH):
        lanes = load(keys, at)
        mask = bits(lanes < pivot)
        lanes = partitioned(lanes, mask)
        store(spare, left, lanes)
        store(spare, right - WIDTH, lanes)
        left, right = left + count_bits(mask), right - WIDTH + count_bits(mask)
    for at in range(start, end - WIDTH, WIDTH):
        store(keys, at, load(spare, at))
    store(keys, end - WIDTH, load(spare, end - WIDTH))
    return left
