import threading

import numpy as np
import pytest

import briskit
from briskit._engines.moments.fortran import aside
from briskit._engines.moments.spectrum import eigenpairs, eigenvalues
from briskit._engines.moments.tridiagonal import Tridiagonal
from briskit._runtime import serial_blas
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only


def square(kind, size=401):
    draw = np.random.default_rng(0)
    if kind == "repeated":
        return np.diag(draw.integers(3, size=size).astype(float))
    X = draw.normal(size=(7 if kind == "low rank" else size, size))
    return X.T @ X * {"huge": 1e290, "tiny": 1e-290, "zero": 0}.get(kind, 1)


@pytest.mark.parametrize("kind", ["full", "low rank", "repeated", "huge", "tiny", "zero"])
def test_a_large_matrix_has_the_eigenvalues_of_numpy_and_the_same_vectors_on_any_threads(kind):
    matrix = square(kind)
    expected = np.linalg.eigvalsh(matrix)[::-1]
    rounding = 1e-13 * expected[0]
    with serial_blas():
        np.testing.assert_allclose(eigenvalues(matrix), expected, rtol=0, atol=rounding)
        for wanted, count in [(None, 401), (15, 15), (100, 100), (lambda values: len(values) // 400, 1), (0, 0)]:
            values, vectors = eigenpairs(matrix, wanted)
            np.testing.assert_allclose(values, expected[: len(values)], rtol=0, atol=rounding)
            np.testing.assert_allclose(vectors @ matrix, values[:count, None] * vectors, rtol=0, atol=rounding)
            np.testing.assert_allclose(vectors @ vectors.T, np.eye(count), atol=1e-12)
        shared = eigenpairs(matrix)[1]
        with briskit.threads(1):
            np.testing.assert_array_equal(eigenpairs(matrix)[1], shared)


@posix_only
def test_ctrl_c_ends_a_long_reduction():
    column = np.random.default_rng(0).random(2 * 5000)
    with serial_blas():
        assert_ctrl_c_ends(lambda: Tridiagonal(np.lib.stride_tricks.sliding_window_view(column, 5000)[:5000]), 0.3)


def test_only_a_long_call_leaves_the_thread_that_takes_ctrl_c():
    assert aside(threading.get_ident, (100, 100)) == threading.get_ident()
    assert aside(threading.get_ident, (5000, 2000)) != threading.get_ident()
    with pytest.raises(np.linalg.LinAlgError):
        aside(lambda: np.linalg.inv([[0.0]]), (5000, 2000))
