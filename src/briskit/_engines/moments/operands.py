"""One side of a product: a dense table, read where it lies and packed into strips a block at a time.

The sum runs over an operand's *steps*, and each of its *lanes* is a row or column of the result. Packing converts,
centres and weighs, so none of that needs a copy of the table, and no layout can change a bit of the result.
"""

from typing import Any, TypeAlias

import numpy as np

from briskit._engines.columns.numbers import Numbers
from briskit._engines.moments.tiles import read, transpose
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, float_lanes, lane_of
from briskit._runtime.structs import Floats, Int64s, Struct, prefetch, size, start_of

Dense: TypeAlias = Any  # float32 or float64: a 2-D array of any layout, or `Numbers` with a contiguous block a column

DEPTH = 128  # steps in a block: three strips then fill half of the first cache
STRIP = (DEPTH + 1) * WIDTH  # the spare line spreads the strips over the cache's sets


class Operand(Struct):
    """A cell's address is the table's plus offsets for its step and lane: listed ones, or multiples of a stride.

    It counts as `(cell - lane origin - step origin) * step scale`. An empty span leaves its part out.
    """

    address_of_table: int
    item_bytes: int
    n_steps: int
    n_lanes: int
    n_own_lanes: int  # the table's; then come the lanes of `extras`, and then ones
    step_stride: int
    lane_stride: int
    step_offsets: Int64s
    lane_offsets: Int64s
    extras: Floats
    n_extras: int
    lane_origins: Floats
    step_origins: Floats
    step_scales: Floats


def down(table: Dense, origin: np.ndarray | None = None, rows: np.ndarray | None = None) -> Operand:
    """For sums over the rows, or over those at the positions `rows`, of each column less its `origin`."""
    address, row_stride, column_stride, starts = _layout(table)
    side = _operand(table, address, table.shape[0], table.shape[1], row_stride, column_stride)
    if starts is not None:
        side.lane_offsets = starts
    if rows is not None:
        side.n_steps, side.step_stride, side.step_offsets = len(rows), 0, rows * np.int64(row_stride)
    if origin is not None:
        side.lane_origins = origin
    return side


def across(table: Dense, origin: np.ndarray | None = None, rows: np.ndarray | None = None) -> Operand:
    """For sums over the columns, each less its `origin`, of each row, or of those at the positions `rows`."""
    address, row_stride, column_stride, starts = _layout(table)
    side = _operand(table, address, table.shape[1], table.shape[0], column_stride, row_stride)
    if starts is not None:
        side.step_offsets = starts
    if rows is not None:
        side.n_lanes = side.n_own_lanes = len(rows)
        side.lane_stride, side.lane_offsets = 0, rows * np.int64(row_stride)
    if origin is not None:
        side.step_origins = origin
    return side


def _operand(table: Dense, address: int, n_steps: int, n_lanes: int, step_stride: int, lane_stride: int) -> Operand:
    side = Operand()
    side.address_of_table, side.item_bytes = address, table.dtype.itemsize
    side.n_steps, side.n_lanes, side.n_own_lanes = n_steps, n_lanes, n_lanes
    side.step_stride, side.lane_stride = step_stride, lane_stride
    vars(side)["table"] = table  # so that it outlives the address
    return side


def _layout(table: Dense) -> tuple[int, int, int, np.ndarray | None]:
    """The address, the strides of rows and of columns, and where each column starts if they lie apart."""
    if isinstance(table, Numbers):
        return 0, table.dtype.itemsize, 0, np.array([block.ctypes.data for block in table.blocks], np.int64)
    return table.ctypes.data, table.strides[0], table.strides[1], None


@inlined
def offset_of(stride: int, listed: Any, index: int) -> int:
    return listed[index] if size(listed) else index * stride


@routine
def pack(side: Any, first_step: int, n_steps: int, first_lane: int, n_lanes: int, panel: Any) -> None:
    """Fill the strips of `panel` with a block of `side`. Lanes past the last are finite, and mean nothing."""
    item, is_single, address = side.item_bytes, side.item_bytes == 4, side.address_of_table
    step_stride, step_offsets = side.step_stride, side.step_offsets
    lane_stride, lane_offsets = side.lane_stride, side.lane_offsets
    n_own = max(0, min(n_lanes, side.n_own_lanes - first_lane))
    if n_lanes % WIDTH:
        for step in range((n_steps + 7) & -8):
            store(panel, n_lanes // WIDTH * STRIP + step * WIDTH, 0.0)

    if lane_stride == item and n_own > 1:
        for step in range(n_steps):
            line = address + offset_of(step_stride, step_offsets, first_step + step) + first_lane * item
            for strip in range((n_own + 7) >> 3):
                lanes = read(line + strip * WIDTH * item, n_own - strip * WIDTH, is_single)
                store(panel, strip * STRIP + step * WIDTH, lanes)
    elif step_stride == item:
        for strip in range((n_own + 7) >> 3):
            for lane in range(min(WIDTH, n_own - strip * WIDTH)):
                line = address + offset_of(lane_stride, lane_offsets, first_lane + strip * WIDTH + lane)
                for step in range(0, n_steps, WIDTH):
                    steps = read(line + (first_step + step) * item, n_steps - step, is_single)
                    store(panel, strip * STRIP + (step + lane) * WIDTH, steps)
            for step in range(0, n_steps, WIDTH):
                transpose(panel, strip * STRIP + step * WIDTH)
    else:
        for lane in range(n_own):
            line = address + offset_of(lane_stride, lane_offsets, first_lane + lane)
            for step in range(n_steps):
                cell = read(line + offset_of(step_stride, step_offsets, first_step + step), 1, is_single)
                panel[(lane >> 3) * STRIP + step * WIDTH + (lane & 7)] = lane_of(cell, 0)

    extras, n_extras = side.extras, side.n_extras
    for lane in range(n_own, n_lanes):
        extra, start = first_lane + lane - side.n_own_lanes, (lane >> 3) * STRIP + (lane & 7)
        for step in range(n_steps):
            panel[start + step * WIDTH] = extras[(first_step + step) * n_extras + extra] if extra < n_extras else 1.0

    lane_origins, step_origins, step_scales = side.lane_origins, side.step_origins, side.step_scales
    if size(lane_origins) or size(step_origins) or size(step_scales):
        for lane in range(0, n_lanes, WIDTH):
            n_origins = max(0, size(lane_origins) - first_lane - lane)
            origins = float_lanes(0.0)
            if n_origins:  # even reading nothing is slow at the address 0
                origins = read(start_of(lane_origins) + (first_lane + lane) * 8, n_origins, False)
            for step in range(n_steps):
                at = (lane >> 3) * STRIP + step * WIDTH
                lanes = load(panel, at) - origins
                if size(step_origins):
                    lanes = lanes - step_origins[first_step + step]
                if size(step_scales):
                    lanes = lanes * step_scales[first_step + step]
                store(panel, at, lanes)


@inlined
def prefetch_lines(side: Any, first_step: int, first_lane: int, n_lanes: int, start: int, stop: int) -> None:
    """Ask memory for a part of a block that is to be packed: for these of its steps or lanes, whichever are lines."""
    item, n_own = side.item_bytes, min(n_lanes, side.n_own_lanes - first_lane)
    n_steps = min(DEPTH, side.n_steps - first_step)
    if side.lane_stride == item:
        stride, listed, first, n_lines = side.step_stride, side.step_offsets, first_step, n_steps
        address, n_bytes = side.address_of_table + first_lane * item, n_own * item
    else:
        stride, listed, first, n_lines = side.lane_stride, side.lane_offsets, first_lane, n_own
        address, n_bytes = side.address_of_table + first_step * item, n_steps * item * (side.step_stride == item)
    for line in range(start, min(stop, n_lines)):
        begin = address + offset_of(stride, listed, first + line)
        for at in range(0, n_bytes, 64):
            prefetch(begin + at)
