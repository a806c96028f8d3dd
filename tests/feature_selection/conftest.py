import pytest

from briskit._runtime import serial_blas


@pytest.fixture(autouse=True)
def one_blas_thread():
    """On a busy machine, its threads make many tiny fits a hundred times slower."""
    with serial_blas():
        yield
