"""The routines for sparse rows, whose work follows the stored entries.

A squared distance is |x|² + |c|² - 2 x·c. Where that cancels, it is measured again from the differences at the row's
entries and what is left of |c|² without them, for which |c|² is kept to twice the usual digits.
"""

from typing import Any

from briskit._engines.kmeans.state import Hand, Job, blocks_of, enter, lanes_below
from briskit._engines.kmeans.vectors import first_cells, starts_of, turn_eight
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, load_panel, store
from briskit._runtime.lanes import (
    PANEL,
    WIDTH,
    bits,
    float_lanes,
    fused,
    lane_numbers,
    lane_of,
    lowest_bit,
    panel_mask_of,
    smaller,
    total,
    where,
)
from briskit._runtime.structs import Floats, Int32s, Int64s, prefetch, size, start_of, tail

_CANCELLED = 1e-3
_ROUNDING_OF_PAIR = 1e-30
_ENTRIES_AHEAD = 32


@inlined
def _add_to_pair(high: Any, low: Any, term: Any) -> Any:
    """Knuth's sum without error: `low` takes what `high` rounds away."""
    rounded = high + term
    taken = rounded - high
    return rounded, low + ((high - (rounded - taken)) + (term - taken))


@routine
def lay_out(hand: Hand, group: int) -> int:
    """The squared lengths of eight centres; and if there is room for it, their cells as (group, column, lane)."""
    job, n_columns, first = hand.job, hand.job.n_columns, group * WIDTH
    for centre in range(first, min(first + WIDTH, job.n_centres)):
        cells, highs, lows = tail(job.centres, centre * n_columns), float_lanes(0.0), float_lanes(0.0)
        for column in range(0, n_columns, WIDTH):
            values = first_cells(cells, column, min(WIDTH, n_columns - column), 0.0)
            highs, lows = _add_to_pair(highs, lows, values * values)
        high = low = 0.0
        for lane in range(WIDTH):
            high, low = _add_to_pair(high, low + lane_of(lows, lane), lane_of(highs, lane))
        job.lengths[2 * centre], job.lengths[2 * centre + 1] = high, low
    if size(job.by_column):
        store(hand.spare, 0, smaller(lane_numbers() + first, job.n_centres - 1))
        starts, out = starts_of(hand.spare, 0, n_columns), tail(job.by_column, first * (n_columns + WIDTH))
        for column in range(0, n_columns, WIDTH):
            turn_eight(
                tail(out, column * WIDTH), WIDTH, job.centres, starts, column, min(WIDTH, n_columns - column), None
            )
    return 0


@inlined
def _products_by_column(job: Job, row: int, first: int, out: Floats) -> None:
    """Of the row with eight centres."""
    values, columns, products = job.doubles, job.columns, float_lanes(0.0)
    cells, last = tail(job.by_column, first * (job.n_columns + WIDTH)), size(columns) - 1
    for entry in range(job.row_starts[row], job.row_starts[row + 1]):
        prefetch(start_of(cells) + columns[min(entry + _ENTRIES_AHEAD, last)] * WIDTH * 8)
        products = fused(load(cells, columns[entry] * WIDTH), values[entry], products)
    for member in range(WIDTH):
        out[member * PANEL] = lane_of(products, member)


@inlined
def _products_in_place(job: Job, row: int, first: int, out: Floats) -> None:
    """The same bits, for two centres as they lie."""
    values, columns, one, other = job.doubles, job.columns, 0.0, 0.0
    former = tail(job.centres, first * job.n_columns)
    latter = tail(job.centres, min(first + 1, job.n_centres - 1) * job.n_columns)
    for entry in range(job.row_starts[row], job.row_starts[row + 1]):
        one, other = (
            fused(former[columns[entry]], values[entry], one),
            fused(latter[columns[entry]], values[entry], other),
        )
    out[0], out[PANEL] = one, other


@routine
def _careful_square(job: Job, row: int, centre: int) -> float:
    cells, stored, high, low = tail(job.centres, centre * job.n_columns), 0.0, 0.0, 0.0
    for entry in range(job.row_starts[row], job.row_starts[row + 1]):
        cell = cells[job.columns[entry]]
        stored += (job.doubles[entry] - cell) * (job.doubles[entry] - cell)
        high, low = _add_to_pair(high, low, cell * cell)
    rest = (job.lengths[2 * centre] - high) + (job.lengths[2 * centre + 1] - low)
    return stored if rest <= _ROUNDING_OF_PAIR * high else stored + rest


@routine
def measure(hand: Hand, first: int) -> int:
    job, squares, count = hand.job, hand.squares, min(PANEL, hand.end - first)
    lengths = hand.tile
    for lane in range(count):
        row, length = hand.first_row + hand.listed[first + lane], float_lanes(0.0)
        end = job.row_starts[row + 1]
        for entry in range(job.row_starts[row], end, WIDTH):
            values = first_cells(job.doubles, entry, min(WIDTH, end - entry), 0.0)
            length = fused(values, values, length)
        lengths[lane] = total(length)
    for centre in range(0, job.n_centres, WIDTH if size(job.by_column) else 2):
        for lane in range(count):
            row, out = hand.first_row + hand.listed[first + lane], tail(squares, centre * PANEL + lane)
            if size(job.by_column):
                _products_by_column(job, row, centre, out)
            else:
                _products_in_place(job, row, centre, out)
    for centre in range(job.n_centres):
        both = load_panel(lengths, 0) + job.lengths[2 * centre]
        values = both - 2 * load_panel(squares, centre * PANEL)
        store(squares, centre * PANEL, where(panel_mask_of(lanes_below(count)), values, 0.0))
        cancelled = ~bits(values > _CANCELLED * both) & lanes_below(count)
        while cancelled:
            lane = lowest_bit(cancelled)
            squares[centre * PANEL + lane] = _careful_square(job, hand.first_row + hand.listed[first + lane], centre)
            cancelled &= cancelled - 1
    return 0


@routine
def own_squares(hand: Hand, part: int) -> int:
    """The squared distance of each row from the centre of its label; and their weighted totals."""
    job = hand.job
    for block in blocks_of(job, part):
        count = enter(hand, block)
        for row in range(hand.first_row, hand.first_row + count):
            value = _careful_square(job, row, job.labels[row])
            job.totals[(part * job.n_centres + job.labels[row]) * WIDTH] += (
                value * job.weights[row] if size(job.weights) else value
            )
            if size(job.out):
                job.out[row] = value
    return 0


@kernel
def add(job: Job, rows: Int64s, labels: Int32s, sign: float) -> None:
    """These rows to the tallies of their labels. There is a single set of tallies, as each is as long as a centre."""
    for at in range(size(rows)):
        row, sizes = rows[at], 0.0
        weight, line = sign * job.weights[row] if size(job.weights) else sign, tail(job.tallies, labels[row] * job.line)
        for entry in range(job.row_starts[row], job.row_starts[row + 1]):
            line[job.columns[entry]] += weight * job.doubles[entry]
            sizes += abs(job.doubles[entry])
        line[job.n_columns] += weight
        if sign < 0:
            job.wear[2 * labels[row]] -= weight * sizes
            job.wear[2 * labels[row] + 1] -= weight
