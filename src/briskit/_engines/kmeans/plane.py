"""A screen for two centres, between which the border is a plane: one float32 product tells a row's side.

So little arithmetic would not pay for a tile, and rows are read along their length. A row at t from the plane, where
the centres are w apart, has squared distances that differ by 2 t w. Their roots add up to no more than twice its
*reach*, √(r² + w² / 4), where r is its distance from the centres' middle. So its slack is at least t w / reach.
"""

import math
from typing import Any

from numba import types

from briskit._engines.kmeans.dense import CACHE_LINE, FORMS, Form
from briskit._engines.kmeans.screen import TINY, error_over
from briskit._engines.kmeans.state import Hand, Job, lanes_below
from briskit._engines.kmeans.vectors import as_singles, paired_sums
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load_of, load_panel, store
from briskit._runtime.lanes import PANEL, absolute, bits, fused, splat_of, square_root, where
from briskit._runtime.structs import Float32s, Int32s, prefetch, size, start_of, tail

LEAST_COLUMNS = _LANES = 16
_ERROR_OF_FLOAT64 = 1e-11  # in a distance: of rows that near a tie, its own rounding must have the say
_SPARE = 1 / 64  # (a + b)² is at most (1 + spare) a² + (1 + 1 / spare) b²
_BYTES_OF_SHORT_ROW = 512

# `job.screened` has these, and then the plane's normal and the origin.
_OFFSET, _WIDTH, _FLOOR = 0, 1, 2  # the origin's from the plane; between the centres; of a squared reach
_IS_NEW = _LANES  # a row's last lanes end with it, so some may repeat earlier ones
_NORMAL = 2 * _LANES

_load, _floats, _integers = load_of(_LANES), splat_of(types.float32, _LANES), splat_of(types.int32, PANEL)


def room_for(n_columns: int) -> int:
    return _NORMAL + 2 * n_columns


@inlined
def _long_origin(job: Job) -> Any:
    return job.origin


@inlined
def _short_origin(job: Job) -> Any:
    return tail(job.screened, _NORMAL + job.n_columns)


@routine
def lay_out(hand: Hand, _: int) -> int:
    """The origin is the centres' middle, as nearly as the rows' own type can hold it."""
    job, n_columns = hand.job, hand.job.n_columns
    one, other, plane, short_origin = job.centres, tail(job.centres, n_columns), job.screened, _short_origin(job)
    offset = width = aside = 0.0
    for column in range(n_columns):
        short_origin[column] = job.origin[column] = one[column] / 2 + other[column] / 2
        origin = short_origin[column] if size(job.singles) else job.origin[column]
        step, across = ((origin - one[column]) + (origin - other[column])) / 2, other[column] - one[column]
        offset, width, aside = offset + step * across, width + across * across, aside + step * step
    gain = 1 / math.sqrt(width)
    plane[_OFFSET], plane[_WIDTH] = offset * gain, math.sqrt(width)
    plane[_FLOOR] = width / 4 + (1 + 1 / _SPARE) * aside + TINY
    for column in range(n_columns):
        plane[_NORMAL + column] = (other[column] - one[column]) * gain
    for lane in range(_LANES):
        plane[_IS_NEW + lane] = lane >= -n_columns % _LANES
    return 0


@inlined
def _offsets(row: Any, column: int, origin: Any) -> Any:
    """From the origin, while the same cells of a later row are on their way from memory."""
    cells, later = row
    for address in range(0, start_of(tail(cells, _LANES)) - start_of(cells), CACHE_LINE):
        prefetch(start_of(tail(later, column)) + address)
    return as_singles(_load(cells, column) - _load(origin, column))


@inlined
def _added(sums: Any, offsets: Any, normal: Any) -> Any:
    return fused(offsets, normal, sums[0]), fused(offsets, offsets, sums[1])


@inlined
def _fours(a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sums of each four lanes in turn."""
    return paired_sums(paired_sums(a, b), paired_sums(c, d))


@inlined
def _totals(fours: Float32s) -> Any:
    return _fours(
        load_panel(fours, 0), load_panel(fours, PANEL), load_panel(fours, 2 * PANEL), load_panel(fours, 3 * PANEL)
    )


@inlined
def _row(table: Any, n_columns: int, rows: Int32s, at: int, rows_ahead: int) -> Any:
    """Its cells, and those of a later one."""
    later = tail(table, rows[at + rows_ahead] * n_columns)
    prefetch(start_of(tail(later, n_columns - 1)))
    return tail(table, rows[at] * n_columns), later


def _screen_of(form: Form) -> Any:
    source, cell_bytes = form.source, form.cell_bytes
    origin_of = _long_origin if cell_bytes == 8 else _short_origin

    def screen_by_plane(hand: Hand, first: int) -> int:
        job, rows, n_columns, plane = hand.job, tail(hand.listed, first), hand.job.n_columns, hand.job.screened
        table, origin, normal = tail(source(job), hand.first_row * n_columns), origin_of(job), tail(plane, _NORMAL)
        products, lengths, is_new = hand.short_tile, tail(hand.short_tile, 4 * PANEL), _load(plane, _IS_NEW)
        last, ahead = n_columns - _LANES, PANEL if n_columns * cell_bytes <= _BYTES_OF_SHORT_ROW else 4
        for lane in range(0, PANEL, 4):
            p, q = _row(table, n_columns, rows, lane, ahead), _row(table, n_columns, rows, lane + 1, ahead)
            r, s = _row(table, n_columns, rows, lane + 2, ahead), _row(table, n_columns, rows, lane + 3, ahead)
            a = b = c = d = _floats(0.0), _floats(0.0)
            for at in range(0, last, _LANES):
                along = _load(normal, at)
                a, b = _added(a, _offsets(p, at, origin), along), _added(b, _offsets(q, at, origin), along)
                c, d = _added(c, _offsets(r, at, origin), along), _added(d, _offsets(s, at, origin), along)
            along = _load(normal, last)
            a, b = (
                _added(a, _offsets(p, last, origin) * is_new, along),
                _added(b, _offsets(q, last, origin) * is_new, along),
            )
            c, d = (
                _added(c, _offsets(r, last, origin) * is_new, along),
                _added(d, _offsets(s, last, origin) * is_new, along),
            )
            store(products, 4 * lane, _fours(a[0], b[0], c[0], d[0]))
            store(lengths, 4 * lane, _fours(a[1], b[1], c[1], d[1]))
        sides, reaches = (
            _totals(products) + plane[_OFFSET],
            square_root(fused(_totals(lengths), 1 + _SPARE, plane[_FLOOR])),
        )
        margins = (absolute(sides) / reaches - error_over(n_columns)) * plane[_WIDTH] - reaches * _ERROR_OF_FLOAT64
        store(hand.found, first, where(sides > 0, _integers(1), 0))
        store(hand.margins, first, margins)
        return bits(margins > 0) ^ lanes_below(PANEL)

    return form.compiled(screen_by_plane)


SCREENS = {form: _screen_of(form) for form in FORMS if not form.few}
