"""Changing each cell by two numbers of its column, in one pass that also notices infinities.

As in `moments`, rows are read as one flat run against a tile, here of the columns' numbers repeated.
"""

from typing import Any

import numpy as np

from briskit._engines.columns.numbers import LONG, Numbers, float_type
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.structs import Float32s, Floats, entry, size

SUBTRACT_DIVIDE, MULTIPLY_ADD, CLIP, FILL = range(4)
_CELLS_OF_TILE = 512


def change_cells(numbers: Numbers, rule: int, first: Any, second: Any, out: np.ndarray | None = None) -> np.ndarray:
    """The rule on each cell, computed in float64. `first` and `second` hold a number for each column, or one for all.

    The rules: (x - first) / second; x * first + second; x kept between first and second; first in place of NaN.
    """
    result = numbers.empty(float_type(numbers.dtype)) if out is None else out
    operands = np.empty((2, numbers.shape[1]))
    operands[0], operands[1] = first, second
    change = entry(_change_doubles if result.itemsize == 8 else _change_singles)

    def work(piece: np.ndarray, rows: slice, columns: slice) -> int:
        tiles = operands[:, columns]
        if piece.size >= LONG:
            tiles = tiles[:, None].repeat(-(-_CELLS_OF_TILE // piece.shape[1]), axis=1)
        target = result[rows, columns]
        written = target if target.flags.c_contiguous else np.empty(target.shape, target.dtype)
        n_infinite = change(rule, np.ascontiguousarray(piece, result.dtype), written, tiles[0], tiles[1])
        if written is not target:
            target[:] = written
        return int(n_infinite)

    if any(numbers.each_piece(work)):
        numbers.refuse_infinity()
    return result


def flag_cells(numbers: Numbers, test: Any) -> np.ndarray:
    """`test(piece, columns)` over the whole table, as booleans."""
    flags = numbers.empty(bool)

    def work(piece: np.ndarray, rows: slice, columns: slice) -> None:
        flags[rows, columns] = test(piece, columns)

    numbers.each_piece(work)
    return flags


def any_by_column(flags: np.ndarray) -> np.ndarray:
    """`flags.any(axis=0)`, which NumPy does slowly on short rows: so many rows are folded into one first."""
    n_folded = len(flags) // _CELLS_OF_TILE * _CELLS_OF_TILE
    if n_folded and flags.flags.c_contiguous:
        folded = flags[:n_folded].reshape(-1, _CELLS_OF_TILE * flags.shape[1]).any(axis=0)
        flags = np.concatenate([folded.reshape(_CELLS_OF_TILE, -1), flags[n_folded:]])
    return np.asarray(flags.any(axis=0))


@inlined
def _change(rule: int, cells: Any, out: Any, firsts: Any, seconds: Any) -> int:
    n_infinite = 0
    for start in range(0, size(cells), size(firsts)):
        for at in range(min(size(firsts), size(cells) - start)):
            value, first, second = cells[start + at], firsts[at], seconds[at]
            n_infinite += abs(value) == np.inf
            if rule == SUBTRACT_DIVIDE:
                value = (value - first) / second
            elif rule == MULTIPLY_ADD:
                value = value * first + second
            elif rule == CLIP:
                value = first if value < first else second if value > second else value
            else:
                value = value if value == value else first
            out[start + at] = value
    return n_infinite


@kernel
def _change_doubles(rule: int, cells: Floats, out: Floats, firsts: Floats, seconds: Floats) -> int:
    return _change(rule, cells, out, firsts, seconds)


@kernel
def _change_singles(rule: int, cells: Float32s, out: Float32s, firsts: Floats, seconds: Floats) -> int:
    return _change(rule, cells, out, firsts, seconds)
