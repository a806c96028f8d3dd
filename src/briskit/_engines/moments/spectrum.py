"""Eigenvectors and inverses of symmetric matrices that have no negative eigenvalue. Hold BLAS to one thread first."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh, lapack

from briskit._engines.moments.triangular import cholesky, inverse_root
from briskit._engines.moments.tridiagonal import Tridiagonal

# An eigenvalue of a matrix of products is off by rounding of the largest. Below this share of it, half its digits are.
LEAST_TRUSTED = 1e-8
ROUNDING = 1e-13  # and below this, it may be nothing else
NEARLY_ZERO = 1e-9  # of a column's length: what an eigenvector leaves of columns or rows that cancel
_TOLERANCE = 1e-9  # of a residual, relative to its eigenvalue, which is then exact to the square of that
_LEAST_RESIDUAL = 1e-14  # relative to the largest eigenvalue
_BLOCK = 8
_LEAST_SIZE_IN_STEPS = 400

Count = int | Callable[[np.ndarray], int]  # of vectors. A function is given all the falling eigenvalues.


def eigenpairs(matrix: np.ndarray, wanted: Count | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Falling eigenvalues, and a vector in each row: all, or at least as many as are `wanted`."""
    size, count = len(matrix), None if callable(wanted) else wanted
    if count and size >= 200 + 25 * count:
        found = leading_eigenpairs(lambda block: block @ matrix, size, count, most_vectors=size // 2)
        if found:
            return found
    if size >= _LEAST_SIZE_IN_STEPS:
        reduced = Tridiagonal(matrix)
        values, vectors = reduced.pairs(count)
        values = np.maximum(values, 0)
        return values, reduced.turned_back(vectors[: wanted(values) if callable(wanted) else count])
    if count and size >= 50 + 6 * count:
        values, vectors = eigh(matrix.T, subset_by_index=(size - count, size - 1), check_finite=False)
    else:
        values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1], 0), vectors.T[::-1]


def eigenvalues(matrix: np.ndarray) -> np.ndarray:
    """Falling."""
    is_large = len(matrix) >= _LEAST_SIZE_IN_STEPS
    return np.maximum(Tridiagonal(matrix).values() if is_large else np.linalg.eigvalsh(matrix)[::-1], 0)


def leading_eigenpairs(
    times: Callable[[np.ndarray], np.ndarray],
    size: int,
    count: int,
    *,
    most_vectors: int,
    width: int = _BLOCK,
    tolerance: float = 0,
) -> tuple[np.ndarray, np.ndarray] | None:
    """The first `count` of `eigenpairs`, for a matrix that is known by its product with `width` rows at a time.

    Block Lanczos with thick restarts (Wu and Simon, 2000). None if `most_vectors` products were not enough.
    """
    n_kept = count + max(count // 2, width)
    limit, draw = n_kept + max(count, 6 * width), np.random.default_rng(0)
    if limit + width > size:
        return None
    basis, reduced = np.empty((limit, size)), np.zeros((limit, limit))
    block, end = _orthonormal(draw.random((width, size)) - 0.5)[0], 0
    for _ in range(0, most_vectors, width):
        start, end = end, end + width
        basis[start:end], image = block, times(block)
        reduced[start:end, :end] = image @ basis[:end].T
        image -= reduced[start:end, :end] @ basis[:end]
        values, vectors = np.linalg.eigh(reduced[:end, :end])
        values, vectors = np.maximum(values[::-1], 0), vectors.T[::-1]

        block, lengths = _orthonormal(image)
        is_spent = np.abs(lengths.diagonal()) <= _LEAST_RESIDUAL * values[0]  # nothing new came of these vectors
        block[is_spent] = draw.random((is_spent.sum(), size)) - 0.5
        block = _orthonormal(block - (block @ basis[:end].T) @ basis[:end])[0]

        errors = np.linalg.norm(vectors[:count, start:] @ lengths.T, axis=1)
        allowed = max(tolerance, _TOLERANCE) * values[:count] + _LEAST_RESIDUAL * values[0]
        if end >= count and (errors <= allowed).all():
            # A block finds no more copies of a repeated eigenvalue than it has rows.
            if width < count and (values[: count - width] - values[width - 1 : count - 1] < allowed[:-width]).any():
                return leading_eigenpairs(
                    times, size, count, most_vectors=most_vectors, width=count, tolerance=tolerance
                )
            return values[:count], vectors[:count] @ basis[:end]
        if end + width > limit:
            basis[:n_kept], end = vectors[:n_kept] @ basis[:end], n_kept
            reduced[:end, :end] = np.diag(values[:end])
    return None


def _orthonormal(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Q and R of their transpose. For few long rows, LAPACK's recursive QR is several times faster than its usual."""
    reflectors, blocks, _ = lapack.dgeqrt(min(len(rows), 32), rows.T, overwrite_a=True)
    columns, _ = lapack.dgemqrt(reflectors, blocks, np.eye(len(rows), rows.shape[1]).T, overwrite_c=True)
    return columns.T, np.triu(reflectors[: len(rows)])


def completed(axes: np.ndarray, count: int) -> np.ndarray:
    """Orthonormal rows, and as many more as make `count`."""
    if len(axes) == count:
        return axes
    more = np.random.default_rng(0).random((count - len(axes), axes.shape[1])) - 0.5
    for _ in range(2):
        more = _orthonormal(more - (more @ axes.T) @ axes)[0]
    return np.vstack([axes, more])


def pseudo_inverse_root(matrix: np.ndarray, least: float) -> np.ndarray:
    """Like `inverse_root`, for the inverse that leaves out the eigenvalues up to `least`."""
    if (lower := cholesky(matrix)) is not None:
        root, diagonal = inverse_root(lower)
        if diagonal.sum() * least < 1:
            return root
    values, vectors = eigenpairs(matrix)
    return vectors[values > least].T / np.sqrt(values[values > least])


def with_stable_signs(axes: np.ndarray) -> np.ndarray:
    """Each row with its largest number positive. Of several that differ only by rounding, the first decides."""
    sizes = np.abs(axes)
    first = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
    return np.multiply(axes, np.copysign(1.0, axes[np.arange(len(axes)), first])[:, None], order="C")
