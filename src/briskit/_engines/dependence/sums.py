"""The six sums from which a column's correlation with a target follows, in one pass that skips gaps."""

import numpy as np

from briskit._engines.columns.blocks import add_up_blocks
from briskit._engines.columns.numbers import LONG, in_parallel
from briskit._engines.moments.tiles import read
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import PANEL, WIDTH, float_lanes, fused, where
from briskit._runtime.structs import Floats, aligned, entry, size, start_of, tail

_N_SUMS = 6


def sums_with(matrix: np.ndarray, target: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """By column, with x its distances from its origin and y the target: the sums of 1, x, x², y, y² and xy."""
    if len(matrix) < LONG or matrix.strides[0] >= matrix.strides[1]:
        return _by_rows(matrix, target, origins)
    n_folded = (len(matrix) - 1) // PANEL * PANEL  # a column that lies in one piece is read as rows of a panel each

    def of_column(position: int) -> np.ndarray:
        cells, sums = (
            np.ascontiguousarray(matrix[:n_folded, position], np.float64),
            aligned(_N_SUMS * PANEL, np.float64),
        )
        entry(_add_to_sums)(cells, target, True, PANEL, np.full(PANEL, origins[position]), sums)
        return sums.reshape(_N_SUMS, PANEL).sum(axis=1)

    folded = np.transpose(in_parallel(of_column, range(len(origins)), matrix.size // 4))
    return folded + _by_rows(matrix[n_folded:], target[n_folded:], origins)


def _by_rows(matrix: np.ndarray, target: np.ndarray, origins: np.ndarray) -> np.ndarray:
    padded = np.append(origins, np.zeros(-len(origins) % WIDTH))

    def add(cells: np.ndarray, rows: slice, sums: np.ndarray) -> bool:
        entry(_add_to_sums)(cells, target[rows], False, len(origins), padded, sums)
        return True

    return add_up_blocks(matrix, (_N_SUMS, len(padded)), add)[0].sum(axis=0)[:, : len(origins)]


@kernel
def _add_to_sums(cells: Floats, target: Floats, is_folded: bool, width: int, origins: Floats, sums: Floats) -> None:
    """The target has a value for each row, or for each cell if a column `is_folded` into rows."""
    stride = size(origins)
    for row in range(size(cells) // width):
        for at in range(0, width, WIDTH):
            x = read(start_of(cells) + 8 * (row * width + at), width - at, False) - load(origins, at)
            y = load(target, row * width + at) if is_folded else float_lanes(target[row])
            one, x, y, own = where(x == x, 1.0, 0.0), where(x == x, x, 0.0), where(x == x, y, 0.0), tail(sums, at)
            store(own, 0, load(own, 0) + one)
            store(own, stride, load(own, stride) + x)
            store(own, 2 * stride, fused(x, x, load(own, 2 * stride)))
            store(own, 3 * stride, load(own, 3 * stride) + y)
            store(own, 4 * stride, fused(y, y, load(own, 4 * stride)))
            store(own, 5 * stride, fused(x, y, load(own, 5 * stride)))
