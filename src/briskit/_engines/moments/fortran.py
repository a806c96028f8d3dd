"""Calling BLAS and LAPACK on blocks of a matrix where they lie, and on threads.

SciPy's Python wrappers keep the GIL and copy a block, so these calls go to its Cython interface.
"""

import ctypes
from collections.abc import Callable
from concurrent.futures import wait
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numba.extending import get_cython_function_address

from briskit._runtime import heed_stop, serial_blas
from briskit._runtime.pool import executor

Result = TypeVar("Result")

_LETTERS = {4: "s", 8: "d"}  # by the bytes of a float
_LEAST_LONG_WORK = 1e9  # an SVD's rows x columns x shorter side, of about a third of a second


def call(library: str, name: str, *arguments: Any) -> None:
    """A vector stands for its address. A block that lies by columns stands for that and its leading dimension."""
    item_bytes = next(each.itemsize for each in arguments if isinstance(each, np.ndarray))
    passed: list[Any] = []
    for each in arguments:
        if isinstance(each, np.ndarray):
            passed.append(ctypes.c_void_p(each.ctypes.data))
            passed += [ctypes.byref(ctypes.c_int(stride // item_bytes)) for stride in each.strides[1:]]
        elif isinstance(each, float):
            passed.append(ctypes.byref(ctypes.c_double(each) if item_bytes == 8 else ctypes.c_float(each)))
        else:
            passed.append(ctypes.byref(ctypes.c_int(each)) if isinstance(each, int) else each)
    _routine(library, _LETTERS[item_bytes] + name)(*passed)


def succeeds(name: str, *arguments: Any) -> bool:
    """Call a routine of LAPACK whose last argument reports a failure."""
    failure = ctypes.c_int()
    call("lapack", name, *arguments, ctypes.byref(failure))
    return not failure.value


def aside(decompose: Callable[[], Result], shape: tuple[int, ...]) -> Result:
    """For a call into LAPACK that cannot be cut up. If it is long, Ctrl-C leaves it to end by itself on the pool."""
    if shape[0] * shape[1] * min(shape) < _LEAST_LONG_WORK:
        return decompose()

    def work() -> Result:
        with serial_blas():
            return decompose()

    future = executor().submit(work)
    while wait([future], 0.1).not_done:  # on Windows, a wait without an end takes no Ctrl-C
        heed_stop()
    return future.result()


@cache
def _routine(library: str, name: str) -> Any:
    return ctypes.CFUNCTYPE(None)(get_cython_function_address(f"scipy.linalg.cython_{library}", name))
