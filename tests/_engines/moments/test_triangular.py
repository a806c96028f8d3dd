import numpy as np
import pytest

import briskit
from briskit._engines.moments.triangular import cholesky, inverse_root, solved
from briskit._runtime import serial_blas


@pytest.mark.parametrize("size", [5, 600, 769])
def test_a_factor_and_its_inverse_equal_numpy_on_any_number_of_threads(size):
    X = np.random.default_rng(0).normal(size=(2 * size, size))
    with serial_blas():
        matrix = X.T @ X / size
        lower = cholesky(np.triu(matrix))
        np.testing.assert_allclose(lower, np.linalg.cholesky(matrix), atol=1e-13)
        np.testing.assert_allclose(cholesky(matrix.astype(np.float32)), lower, atol=1e-5)
        np.testing.assert_allclose(matrix @ solved(lower, X[:2].T), X[:2].T, atol=1e-12)
        root, diagonal = inverse_root(lower)
        np.testing.assert_allclose(root.T @ lower, np.eye(size), atol=1e-13)
        np.testing.assert_allclose(diagonal, np.square(root).sum(axis=1))
        with briskit.threads(1):
            np.testing.assert_array_equal(inverse_root(cholesky(matrix))[0], root)
        matrix[-1, -1] = 0
        assert cholesky(matrix) is None
