"""Cholesky factors and their inverses. Hold BLAS to one thread first.

A large matrix goes to LAPACK in fixed blocks, on the pool: that keeps the bits, and lets Ctrl-C in between them.
"""

from functools import partial

import numpy as np
from scipy.linalg import lapack

from briskit._engines.moments.fortran import call, succeeds
from briskit._runtime import count_threads, run_tasks, serial_blas

_BLOCK = 192
_LEAST_SHARED = 600  # rows


def cholesky(matrix: np.ndarray, overwrite: bool = False) -> np.ndarray | None:
    """The lower factor, or None if the matrix is singular to rounding. Only its upper triangle is read."""
    if len(matrix) < _LEAST_SHARED:
        factor = lapack.dpotrf if matrix.itemsize == 8 else lapack.spotrf
        lower, failed = factor(matrix.T, lower=True, overwrite_a=overwrite)
        return None if failed else lower
    lower = np.array(matrix.T, order="F", copy=None if overwrite else True)
    for start in range(0, len(lower), _BLOCK):
        block = slice(start, start + _BLOCK)
        done, corner = lower[block, :start], lower[block, block]
        call("blas", "syrk", b"L", b"N", len(corner), start, -1.0, done, 1.0, corner)
        if not succeeds("potrf", b"L", len(corner), corner):
            return None
        lower[:start, block], corner[:] = 0, np.tril(corner)
        run_tasks(partial(_eliminate, lower, start), -(-(len(lower) - block.stop) // _BLOCK), count_threads())
    return lower


def _eliminate(lower: np.ndarray, start: int, index: int, worker: int) -> None:
    """One block of the factor, below the corner at `start`."""
    block, rows = slice(start, start + _BLOCK), slice(start + (index + 1) * _BLOCK, start + (index + 2) * _BLOCK)
    part = lower[rows, block]
    with serial_blas():
        call("blas", "gemm", b"N", b"T", *part.shape, start, -1.0, lower[rows, :start], lower[block, :start], 1.0, part)
        call("blas", "trsm", b"R", b"L", b"T", b"N", *part.shape, 1.0, lower[block, block], part)


def solved(lower: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (lapack.dpotrs if lower.itemsize == 8 else lapack.spotrs)(lower, right, lower=True)[0]


def inverse_root(lower: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`root`, such that `root @ root.T` is the inverse of the factored matrix, and that inverse's diagonal."""
    if len(lower) < _LEAST_SHARED:
        root = lapack.dtrtri(lower, lower=True)[0].T
        return root, np.vecdot(root, root)
    lower, inverse = np.asfortranarray(lower), np.eye(len(lower), order="F")

    def solve_columns(index: int, worker: int) -> np.ndarray:
        start = index * _BLOCK
        part = inverse[start:, start : start + _BLOCK]
        with serial_blas():
            call("blas", "trsm", b"L", b"L", b"N", b"N", *part.shape, 1.0, lower[start:, start:], part)
            return np.vecdot(part.T, part.T)

    return inverse.T, np.concatenate(run_tasks(solve_columns, -(-len(lower) // _BLOCK), count_threads()))
