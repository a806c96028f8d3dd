"""The principal axes of a table, by the cheapest route that is exact."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from briskit._engines.moments.by_columns import ByColumns
from briskit._engines.moments.by_rows import ByRows
from briskit._engines.moments.centred import CentredDense, CentredSparse, moments_of
from briskit._engines.moments.problem import LONGEST_SQUARE, Problem
from briskit._engines.moments.spectrum import (
    LEAST_TRUSTED,
    ROUNDING,
    Count,
    completed,
    leading_eigenpairs,
    with_stable_signs,
)
from briskit._errors import InputError

_LEAST_SIDE_OF_DENSE, _LEAST_SIDE_OF_SPARSE = 1200, 500  # below these, crossing the shorter side beats iterating
_SIDE_PER_VECTOR = 8  # crossing a dense side of this length costs as much as iterating with one vector
_MOST_VECTORS_PER_SIDE = 100
_LONGEST_CHEAP_SIDE = 4000


class Axes(NamedTuple):
    mean: np.ndarray
    directions: np.ndarray  # (axes, columns), orthonormal
    squares: np.ndarray  # the sum of squares along each. Beyond the table's rank it is exactly 0.
    rest: float  # along all others


def principal_axes(matrix: Any, count: Count, tolerance: float = 0) -> Axes:
    """The first `count`, which may be a function of all the falling sums of squares."""
    n_rows, n_columns = matrix.shape
    if not callable(count) and (found := leading_axes(matrix, count, tolerance)):
        return found
    if min(n_rows, n_columns) > LONGEST_SQUARE and sparse.issparse(matrix):
        raise InputError(
            f"So many components need a dense square as long as X's shorter side, which may be at most "
            f"{LONGEST_SQUARE:,} for a sparse X. Its shape is {matrix.shape}. Give n_components a smaller count."
        )
    problem = Problem(matrix, np.empty((n_rows, 0)), None, True)
    route: ByColumns | ByRows
    if n_rows > n_columns:
        route = ByColumns(problem)
        squares, directions, _ = route.spectrum(count)
    else:
        route = ByRows(problem)
        squares, vectors, axes = route.spectrum(count)
        directions = _from_rows(route.combined, squares, vectors) if axes is None else axes
    kept = squares[: len(directions)]
    rest = squares[len(kept) :].sum() if len(squares) == len(route.products) else route.products.trace() - kept.sum()
    return Axes(route.means, with_stable_signs(directions), kept, max(float(rest), 0.0))


def leading_axes(matrix: Any, count: int, tolerance: float) -> Axes | None:
    """From products of the table with a few vectors. None where that is the slower way, or loses digits."""
    (n_rows, n_columns), side = matrix.shape, min(matrix.shape)
    is_sparse = sparse.issparse(matrix)
    if not count or side < (_LEAST_SIDE_OF_SPARSE + 8 * count if is_sparse else _LEAST_SIDE_OF_DENSE + 60 * count):
        return None
    moments = moments_of(matrix, None)
    table = CentredSparse.of(matrix, None, moments) if is_sparse else CentredDense(matrix, moments.mean)

    def times(block: np.ndarray) -> np.ndarray:
        if n_rows <= n_columns:
            return table.times(table.transposed_times(block.T).T).T
        if isinstance(table, CentredSparse):
            return table.scatter_times(block, None)
        return table.transposed_times(table.times(block)).T

    most_vectors = side * _MOST_VECTORS_PER_SIDE if is_sparse else side // _SIDE_PER_VECTOR
    found = leading_eigenpairs(
        times, side, count, most_vectors=most_vectors, width=8 if is_sparse else 16, tolerance=tolerance
    )
    if found is None:
        return None
    squares, directions = found
    if squares[-1] <= LEAST_TRUSTED * squares[0] and (side <= _LONGEST_CHEAP_SIDE or not is_sparse):
        return None
    squares[squares <= ROUNDING * squares[0]] = 0
    if n_rows <= n_columns:
        directions = _from_rows(lambda duals: table.transposed_times(duals).T, squares, directions)
    rest = n_rows * moments.variance.sum() - squares.sum()
    return Axes(moments.mean, with_stable_signs(directions), squares, max(float(rest), 0.0))


def _from_rows(combined: Callable[[np.ndarray], np.ndarray], squares: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The directions that these combinations of rows give. Any others serve for those that give nothing."""
    directions = combined(vectors[: np.count_nonzero(squares[: len(vectors)])].T)
    return completed(directions / np.linalg.norm(directions, axis=1, keepdims=True), len(vectors))
