"""Going through a matrix of any type and layout in blocks of float64 rows, each small enough to stay in cache."""

from collections.abc import Callable
from math import prod

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges

_CELLS_OF_BLOCK = 1 << 17
_FEWEST_ROWS = 16  # fewer would read a sliver of each cache line from a matrix that lies by columns
_MOST_PARTS = 8
_LIGHTNESS = 4  # work on a block is quick, so threads pay only on more cells than usual


def each_block(matrix: np.ndarray, work: Callable[[np.ndarray, slice], bool]) -> bool:
    """Whether `work(cells, rows)` is true of every block."""
    if matrix.size <= _CELLS_OF_BLOCK:
        return work(np.ascontiguousarray(matrix, np.float64), slice(None))
    blocks = _blocks(matrix)
    return all(
        in_parallel(
            lambda rows: work(np.ascontiguousarray(matrix[rows], np.float64), rows), blocks, matrix.size // _LIGHTNESS
        )
    )


def add_up_blocks(
    matrix: np.ndarray, shape: tuple[int, ...], add: Callable[[np.ndarray, slice, np.ndarray], bool]
) -> tuple[np.ndarray, bool]:
    """The sums of a few parts of the rows, and whether `add(cells, rows, sums)` was true of every block.

    Each part's sums start as zeros of the given shape. The parts do not depend on the number of threads.
    """
    blocks = _blocks(matrix)
    n_parts = min(_MOST_PARTS, len(blocks), 1 + matrix.size // (16 * prod(shape) + 1))
    sums = np.zeros((n_parts, *shape))

    def work(part: int) -> bool:
        own = sums[part].copy()  # neighbours would share cache lines
        share = blocks[part * len(blocks) // n_parts : (part + 1) * len(blocks) // n_parts]
        n_sound = sum(add(np.ascontiguousarray(matrix[rows], np.float64), rows, own) for rows in share)
        sums[part] = own
        return n_sound == len(share)

    return sums, all(in_parallel(work, range(n_parts), matrix.size // _LIGHTNESS))


def _blocks(matrix: np.ndarray) -> list[slice]:
    n_rows, n_columns = matrix.shape
    return row_ranges(n_rows, n_columns, max(_CELLS_OF_BLOCK, _FEWEST_ROWS * n_columns))
