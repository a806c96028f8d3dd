"""The products of a wide array's rows in float32, which take half the time. They may propose steps, never answers."""

from functools import partial

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._runtime import serial_blas

_SIDE, _DEPTH = 512, 8192  # of a block of products, and the columns that are converted at once


def rough_products(matrix: np.ndarray, origin: np.ndarray, rows: np.ndarray | None, roots: np.ndarray) -> np.ndarray:
    """The upper triangle of the products of these rows, less `origin` and times `roots`."""
    n_rows = len(roots)
    sides = row_ranges(n_rows, 1, -(-n_rows // -(-n_rows // _SIDE)))
    blocks = sorted(((one, other) for at, one in enumerate(sides) for other in sides[at:]), key=lambda b: b[0] == b[1])
    products = np.zeros((n_rows, n_rows), np.float32)

    def convert(columns: slice, singles: np.ndarray, part: slice) -> None:
        cells = matrix[part if rows is None else rows[part], columns]
        with np.errstate(all="ignore"):
            np.subtract(cells, origin[columns], out=singles[part])
            if rows is not None:
                singles[part] *= roots[part, None].astype(np.float32)

    def multiply(singles: np.ndarray, block: tuple[slice, slice]) -> None:
        with serial_blas(), np.errstate(all="ignore"):
            products[block] += singles[block[0]] @ singles[block[1]].T

    for columns in row_ranges(matrix.shape[1], 1, _DEPTH):
        singles = np.empty((n_rows, columns.stop - columns.start), np.float32)
        in_parallel(partial(convert, columns, singles), sides, singles.size)
        in_parallel(partial(multiply, singles), blocks, singles.size)
    return products
