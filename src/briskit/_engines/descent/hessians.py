"""The Hessian of loss plus L2 penalty, in full or in part, and solving with it."""

import numpy as np

from briskit._engines.descent.products import Product, multiply, set_factors
from briskit._engines.descent.sums import Sums
from briskit._engines.descent.vectors import inner, padded, round_up
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import WIDTH, larger, smaller
from briskit._runtime.structs import Floats, entry, size, tail

# The diagonal is raised by this share of itself. Columns that repeat each other then split their weight evenly.
DAMPING = 1e-13
_BAND = 24


class Diagonal:
    """Each weight alone with its intercept, if any, which is what centring and scaling the columns would do."""

    def __init__(self, sums: Sums, rows: np.ndarray, l2: np.ndarray) -> None:
        self._last = last = sums.table.n_columns
        crosses, squares = sums.diagonal(rows)
        of_intercepts = squares[last] + l2[last]
        self._means = sums.has_intercept * crosses / np.where(of_intercepts > 0, of_intercepts, 1)
        self._means[last] = 0
        spreads = np.maximum(squares - self._means * crosses, DAMPING * squares)
        if len(rows) < last and l2[0, 0]:
            # Most directions then move no score, and only the penalty bends them. Scaling the columns unevenly would
            # spread that one eigenvalue over many, so only columns that stand out are scaled.
            spreads[:last] = np.maximum(spreads[:last], 2 * spreads[:last].mean(axis=0))
        spreads += l2
        self._inverses = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        step = (gradient - self._means * gradient[self._last]) * self._inverses
        step[self._last] -= np.einsum("jk,jk->k", self._means, step)
        return step


class Factored:
    """The whole Hessian, or else its block for each channel, as L D L'."""

    def __init__(self, matrices: np.ndarray, n_columns: int, product: Product) -> None:
        """It overwrites the `matrices`, which `assemble` gave."""
        self._matrices, self._length = matrices, n_columns + 1
        self._inverses, self._spare = np.empty(matrices.shape[:2]), np.empty(matrices.shape[1])
        entry(_factor)(product, matrices, matrices.shape[1], self._inverses)

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        step, length = np.zeros(gradient.shape), self._length
        entry(_solve)(self._matrices, self._matrices.shape[1], self._inverses, length, gradient, step, self._spare)
        return step


def assemble(sums: Sums, rows: np.ndarray, l2: np.ndarray, is_whole: bool, scale: float = 1.0) -> np.ndarray:
    """Symmetric matrices with padded rows. In the whole one, each channel's weights follow those of the one before."""
    length, n_channels = sums.table.n_columns + 1, sums.n_channels
    n_matrices, side = (1, n_channels * length) if is_whole else (n_channels, length)
    matrices = np.zeros((n_matrices, side, padded(side) + WIDTH))
    entry(_assemble)(sums.hessian(rows, is_whole), scale, l2, length, n_channels, is_whole, matrices)
    return matrices


@kernel
def _assemble(
    blocks: Floats, scale: float, l2: Floats, length: int, n_channels: int, is_whole: bool, matrices: Floats
) -> None:
    given_pitch, pitch = round_up(length), round_up(length * n_channels if is_whole else length) + WIDTH
    stride, shift = size(l2) // given_pitch, length if is_whole else 0
    for k in range(n_channels):
        for other in range(0 if is_whole else k, k + 1):
            below, above = k * length * pitch + other * shift, other * length * pitch + k * shift
            for i in range(length):
                for j in range(i, length):
                    value = scale * blocks[i * given_pitch + j]
                    if i == j and k == other:
                        value = (larger(0.0, value) + l2[i * stride + k]) * (1 + DAMPING)
                    matrices[below + i * pitch + j] = matrices[below + j * pitch + i] = value
                    matrices[above + i * pitch + j] = matrices[above + j * pitch + i] = value
            blocks = tail(blocks, length * given_pitch)


@kernel
def _factor(product: Product, matrices: Floats, side: int, inverses: Floats) -> None:
    """In place: -L below the diagonal and D L' from it on. A band of rows is eliminated in one product."""
    pitch = round_up(side) + WIDTH
    for start in range(0, size(inverses), side):
        matrix, pivots = tail(matrices, start * pitch), tail(inverses, start)
        for i in range(side):
            pivots[i] = DAMPING * matrix[i * pitch + i]  # no less is left of it, but for rounding
        for band in range(0, side, _BAND):
            end = smaller(band + _BAND, side)
            for j in range(band):
                for i in range(band, end):
                    matrix[i * pitch + j] = -matrix[j * pitch + i] * pivots[j]
            corner = tail(matrix, band * pitch + band)
            set_factors(product, tail(matrix, band * pitch), pitch, 1, tail(matrix, band), pitch)
            multiply(product, corner, pitch, corner, pitch, (end - band, side - band, band))
            for i in range(band, end):
                for j in range(band, i):
                    matrix[i * pitch + j] = -matrix[j * pitch + i] * pivots[j]
                corner = tail(matrix, i * pitch + i)
                set_factors(product, tail(matrix, i * pitch + band), pitch, 1, tail(matrix, band * pitch + i), pitch)
                multiply(product, corner, pitch, corner, pitch, (1, side - i, i - band))
                pivots[i] = 0.0 if pivots[i] == 0 else 1 / larger(abs(corner[0]), pivots[i])


@kernel
def _solve(
    matrices: Floats, side: int, inverses: Floats, length: int, gradient: Floats, step: Floats, values: Floats
) -> None:
    pitch, stride = round_up(side) + WIDTH, size(gradient) // round_up(length)
    for start in range(0, size(inverses), side):
        for i in range(side):
            place = (start + i) % length * stride + (start + i) // length
            values[i] = gradient[place] + inner(tail(matrices, (start + i) * pitch), values, i)
        for i in range(side - 1, -1, -1):
            rest = inner(tail(matrices, (start + i) * pitch + i + 1), tail(values, i + 1), side - i - 1)
            values[i] = (values[i] - rest) * inverses[start + i]
            step[(start + i) % length * stride + (start + i) // length] = values[i]
