"""LAPACK's way to the eigenvectors of a large symmetric matrix, a step at a time. Hold BLAS to one thread first.

That lets Ctrl-C in, shares the last step among threads without changing a bit, and takes it only for wanted vectors.
"""

from typing import Any

import numpy as np
from scipy.linalg import eigh_tridiagonal

from briskit._engines.moments.fortran import aside, call, succeeds
from briskit._runtime import count_threads, run_tasks, serial_blas

_PANEL = 16  # columns that are reduced between two updates of the rest
_VECTORS_OF_TASK = 96
_MOST_BISECTED, _SIDE_PER_BISECTED = 64, 20


class Tridiagonal:
    """The matrix is Q T Q', where Q is a product of reflections (Dongarra, Hammarling and Sorensen, 1989)."""

    def __init__(self, matrix: np.ndarray) -> None:
        size = len(matrix)
        self._unit = 2.0 ** int(np.frexp(max(matrix.diagonal().max(), 1e-300))[1] - 1)  # so that squares stay in range
        self._reflections = np.divide(matrix.T, self._unit, order="F")
        self._beside, self._strengths, changes = np.zeros(size), np.zeros(size), np.empty((size, _PANEL), order="F")
        for start in range(0, size, _PANEL):
            rest, width = self._reflections[start:, start:], min(_PANEL, size - start)
            call(
                "lapack", "latrd", b"L", len(rest), width, rest, self._beside[start:], self._strengths[start:], changes
            )
            if left := len(rest) - width:
                call(
                    "blas",
                    "syr2k",
                    b"L",
                    b"N",
                    left,
                    width,
                    -1.0,
                    rest[width:],
                    changes[width:],
                    1.0,
                    rest[width:, width:],
                )

    def values(self) -> np.ndarray:
        """Falling."""
        values = self._reflections.diagonal().copy()
        self._solve("sterf", len(values), values, self._beside.copy())
        return values[::-1] * self._unit

    def pairs(self, count: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Falling eigenvalues, and a vector of T in each row: all, or at least the first `count`."""
        values, size = self._reflections.diagonal().copy(), len(self._beside)
        if count and count <= min(_MOST_BISECTED, size // _SIDE_PER_BISECTED):
            wanted = (size - count, size - 1)
            values, vectors = eigh_tridiagonal(values, self._beside[:-1], select="i", select_range=wanted)
        else:
            vectors = np.empty((size, size), order="F")
            floats, integers = np.empty(1 + 4 * size + size**2), np.empty(3 + 5 * size, np.int32)
            room = (floats, len(floats), integers, len(integers))
            self._solve("stedc", b"I", size, values, self._beside.copy(), vectors, *room)
        return values[::-1] * self._unit, vectors.T[::-1]

    def turned_back(self, vectors: np.ndarray) -> np.ndarray:
        """The matrix's eigenvectors, from those of T."""
        turned, n_turns = np.array(vectors, order="C"), len(self._beside) - 1
        parts = np.array_split(turned[:, 1:], 2 * -(-len(turned) // (2 * _VECTORS_OF_TASK)) or 1)

        def turn(index: int, worker: int) -> None:
            part, room = parts[index].T, np.empty(64 * (_VECTORS_OF_TASK + 65))
            sizes = (n_turns, part.shape[1], n_turns)
            with serial_blas():
                succeeds("ormqr", b"L", b"N", *sizes, self._reflections[1:], self._strengths, part, room, len(room))

        run_tasks(turn, min(len(parts), len(turned)), count_threads())
        return turned

    def _solve(self, name: str, *arguments: Any) -> None:
        if not aside(lambda: succeeds(name, *arguments), self._reflections.shape):
            raise np.linalg.LinAlgError("Eigenvalues did not converge")
