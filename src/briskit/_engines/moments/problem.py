"""What least squares and principal axes are asked about."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from briskit._runtime import serial_blas

LONGEST_SQUARE = 20_000  # the side of the largest dense square that is made of a sparse table: 3.2 GB


class Problem(NamedTuple):
    matrix: Any  # a dense table or canonical CSR
    targets: np.ndarray  # (rows, outputs), perhaps of no outputs
    weights: np.ndarray | None
    has_intercept: bool

    @property
    def n_rows(self) -> int:
        """Those with weight."""
        return len(self.targets) if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def n_columns(self) -> int:
        return self.matrix.shape[1]


def same_bits_for(matrix: Any, n_outputs: int = 1) -> AbstractContextManager[None]:
    """`serial_blas` for work on this table, unless all of it is too small for BLAS to share out."""
    n_rows, n_columns = matrix.shape
    return serial_blas(n_columns + n_outputs > 32 or n_rows * max(n_columns, n_outputs) > 8192)
