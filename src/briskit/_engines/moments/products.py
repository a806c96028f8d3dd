"""The product of two operands, on threads, with the same bits on any number of them.

It stands in for BLAS because it centres and converts as it reads, takes a frame's columns where they lie, and is
faster on tall and narrow tables. The blocking follows Goto and van de Geijn (2008).
"""

from math import isfinite
from typing import Any

import numpy as np

from briskit._engines.moments.operands import DEPTH, STRIP, Operand, pack, prefetch_lines
from briskit._engines.moments.tiles import TILE, add_one_tile, add_three_tiles, add_two_tiles, read, transpose, write
from briskit._errors import InputError
from briskit._runtime import count_threads, run_tasks
from briskit._runtime.jit import kernel, routine
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, bits, float_lanes
from briskit._runtime.structs import Bytes, Floats, Int64s, entry, is_set, size, start_of, tail

_SIDE = 504  # of a block of the result: its strips then fill half of the second cache
_HEIGHT_OF_THIN = 128  # a thin result is bound by memory, so the next block must fit in cache beside this one
_MOST_LANES_PREFETCHED = 256
_CYCLES_OF_TASK = 400_000
_CYCLES_TO_INTERRUPT = 2e9
_MOST_PARTS, _MOST_CELLS_OF_PARTS = 32, 1 << 22
_NOTHING, _GO_ON = np.empty(0), np.zeros(1, np.int64)


class NotFiniteError(InputError):
    """A caller that has not looked for gaps and infinities does so now, to name the cell."""

    def __init__(self, *_: Any) -> None:
        super().__init__("Products of the values are too large for float64. Divide the columns by a power of ten.")


def product(left: Operand, right: Operand | None = None) -> np.ndarray:
    """For each lane of `left` and each of `right`, which defaults to `left`, the sum of their products."""
    right = right or left
    shape = (left.n_lanes, right.n_lanes)
    if not all(shape):
        return np.empty(shape)
    # Few lanes leave too few blocks to share out, so the steps are cut too: by the shape alone, as that changes bits.
    most = min(_MOST_PARTS, _MOST_CELLS_OF_PARTS // (shape[0] * shape[1]), left.n_steps // (4 * max(DEPTH, min(shape))))
    parts = np.empty((max(1, min(most, _cycles(left, right) // _CYCLES_OF_TASK)), *shape))
    _run(left, right, _NOTHING, parts, chains=False)
    return parts[0] if len(parts) == 1 else parts.sum(axis=0)


def chained_product(left: Operand, right: Operand, offsets: np.ndarray, dtype: Any) -> np.ndarray:
    """`product(left, right) + offsets`, with each sum taken step by step, as a plain loop would take it."""
    result = np.empty((1, left.n_lanes, right.n_lanes), dtype)
    _run(left, right, offsets, result, chains=True)
    return result[0]


def _scratch(height: int, width: int) -> np.ndarray:
    high, wide = -(-height // WIDTH), -(-width // WIDTH)
    return np.empty(WIDTH + (high + wide) * STRIP + high * wide * TILE)


def _cycles(left: Operand, right: Operand) -> int:
    high, wide = -(-left.n_lanes // WIDTH), -(-right.n_lanes // WIDTH)
    return left.n_steps * (high * wide * (2 if left is right else 4) + 6 * (high + wide))


def _run(left: Operand, right: Operand, offsets: np.ndarray, parts: np.ndarray, chains: bool) -> None:
    n_parts, n_rows, n_columns = parts.shape
    n_steps, cycles, is_symmetric = left.n_steps, _cycles(left, right), left is right
    n_threads = count_threads() if cycles >= 2 * _CYCLES_OF_TASK else 1
    height, width = _block(n_rows, n_columns, is_symmetric, -(-3 * (n_threads - 1) // n_parts))
    n_blocks = -(-n_rows // height)
    run = height if is_symmetric else height * -(-n_blocks // (1 + min(cycles // _CYCLES_OF_TASK, 16 * n_threads)))
    blocks = [
        (top, min(top + run, n_rows), start, min(start + width, n_columns))
        for top in range(0, n_rows, run)
        for start in range(top * is_symmetric, n_columns, width)
    ]
    if is_symmetric:
        blocks.sort(key=lambda block: block[0] == block[2])  # those on the diagonal take half as long
    scratch = [_scratch(height, width) for _ in range(n_threads)]
    stop = np.zeros(1, np.int64) if cycles > _CYCLES_TO_INTERRUPT else None

    def multiply(task: int, worker: int) -> float:
        block, part = divmod(task, n_parts)
        steps = (n_steps * part // n_parts, n_steps * (part + 1) // n_parts)
        room = (parts[part].view(np.uint8), parts.itemsize, scratch[worker], _GO_ON if stop is None else stop)
        return entry(_multiply)(left, right, *blocks[block], *steps, height, is_symmetric, chains, offsets, *room)

    if not isfinite(sum(run_tasks(multiply, len(blocks) * n_parts, n_threads, stop=stop))):
        raise NotFiniteError


def _block(n_rows: int, n_columns: int, is_symmetric: bool, n_wanted: int) -> tuple[int, int]:
    """Even blocks of whole tiles. Their size changes no bits."""
    side = _SIDE
    while side > _SIDE // 4 and -(-n_rows // side) * -(-n_columns // side) < n_wanted * (1 + is_symmetric) - 1:
        side = side * 3 // 4

    def even(length: int, most: int) -> int:
        return -(-length // (-(-length // most) * WIDTH)) * WIDTH

    is_thin = not is_symmetric and n_columns <= _HEIGHT_OF_THIN
    return even(n_rows, _HEIGHT_OF_THIN if is_thin else side), even(n_columns, side)


@kernel
def _multiply(
    left: Operand,
    right: Operand,
    first_row: int,
    stop_row: int,
    first_column: int,
    stop_column: int,
    first_step: int,
    stop_step: int,
    height: int,
    is_symmetric: bool,
    chains: bool,
    offsets: Floats,
    result: Bytes,
    item_bytes: int,
    scratch: Floats,
    stop: Int64s,
) -> float:
    """Fill these rows and columns of `result`, a block of `height` rows at a time. Returns NaN unless all is finite."""
    n_columns = stop_column - first_column
    high, wide, fault = height >> 3, (n_columns + 7) >> 3, 0.0
    is_diagonal = is_symmetric and first_row == first_column
    ours = tail(scratch, (-start_of(scratch) & 63) >> 3)  # on a cache line
    theirs, sums = tail(ours, 0 if is_diagonal else high * STRIP), tail(ours, (high + wide) * STRIP)
    strides = (STRIP, high * TILE)  # the tiles lie column by column

    for top in range(first_row, stop_row, height):
        n_rows = min(height, stop_row - top)
        n_strips = (n_rows + 7) >> 3
        n_calls = max(1, n_strips * ((wide + 2) // 3) >> is_diagonal)
        lines_a_call = (max(DEPTH, n_rows) + n_calls - 1) // n_calls * (n_rows <= _MOST_LANES_PREFETCHED)
        for at in range(0, high * wide * TILE, WIDTH):
            store(sums, at, 0.0)
        for step in range(first_step, stop_step, DEPTH):
            if is_set(stop):
                return 0.0
            n_steps = min(DEPTH, stop_step - step)
            pack(left, step, n_steps, top, n_rows, ours)
            if not is_diagonal and (top == first_row or stop_step - first_step > DEPTH):
                pack(right, step, n_steps, first_column, n_columns, theirs)
            next_step, next_top = (step + DEPTH, top) if step + DEPTH < stop_step else (first_step, top + height)
            line = 0
            for triple in range(0, wide, 3):
                end = min(triple + 3, wide)
                for row in range(end if is_diagonal else n_strips):
                    prefetch_lines(left, next_step, next_top, height, line, line + lines_a_call)
                    line += lines_a_call
                    column = max(triple, row) if is_diagonal else triple
                    one, other = tail(ours, row * STRIP), tail(theirs, column * STRIP)
                    tiles = tail(sums, (column * high + row) * TILE)
                    if end - column == 3:
                        add_three_tiles(one, other, tiles, strides, n_steps, chains)
                    elif end - column == 2:
                        add_two_tiles(one, other, tiles, strides, n_steps, chains)
                    else:
                        add_one_tile(one, other, tiles, strides, n_steps, chains)

        for row in range(n_strips):
            for column in range(row if is_diagonal else 0, wide):
                tile, i, j = tail(sums, (column * high + row) * TILE), top + row * WIDTH, first_column + column * WIDTH
                fault += _write_tile(tile, i, stop_row, j, stop_column, offsets, result, right.n_lanes, item_bytes)
                if is_symmetric and i != j:
                    transpose(tile, 0)
                    _write_tile(tile, j, stop_column, i, stop_row, offsets, result, right.n_lanes, item_bytes)
    return fault


@routine
def _write_tile(
    tile: Any, top: int, stop_row: int, start: int, stop: int, offsets: Any, result: Any, width: int, item_bytes: int
) -> float:
    added, faults = read(start_of(offsets) + start * 8, max(0, size(offsets) - start), False), float_lanes(0.0)
    for row in range(min(WIDTH, stop_row - top)):
        lanes = load(tile, row * WIDTH) + added
        faults += lanes - lanes
        write(start_of(tail(result, ((top + row) * width + start) * item_bytes)), stop - start, item_bytes == 4, lanes)
    return 0.0 if bits(faults == 0.0) == 255 else np.nan
