"""Holding BLAS and LAPACK to one thread.

Their own threads would fight the pool's for the cores, and the way that they split a sum changes its last bits.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

_Limits = list[tuple[Any, int]]

_lock = threading.Lock()
_holders: set[int] = set()  # the threads inside a block
_shared_limits: _Limits = []  # what the first of them found


def serial_blas(needed: bool = True) -> AbstractContextManager[None]:
    """Inside the block, NumPy and SciPy multiply and factor on the calling thread alone.

    Enter it around a whole fit, and again in each task of the pool that calls BLAS: some builds have one limit for the
    process, and others one for each thread. The first entry takes some ten microseconds, so work that is too small
    for BLAS to share out can say that it is not `needed`.
    """
    return _holding() if needed and threading.get_ident() not in _holders else nullcontext()


@contextmanager
def _holding() -> Iterator[None]:
    shared, by_thread = _libraries()
    own_limits = _lower(by_thread)
    try:
        with _lock:
            if not _holders:
                _shared_limits[:] = _lower(shared)
            _holders.add(threading.get_ident())
        yield
    finally:
        _set(own_limits)
        with _lock:
            _holders.discard(threading.get_ident())
            _restore_if_free()


def _restore_if_free() -> None:
    if not _holders:
        _set(_shared_limits)
        _shared_limits.clear()


def _lower(libraries: list[Any]) -> _Limits:
    found = [(library, limit) for library in libraries if (limit := library.get_num_threads()) != 1]
    _set([(library, 1) for library, _ in found])
    return found


def _set(limits: _Limits) -> None:
    for library, limit in limits:
        # threadpoolctl lets only one thread set OpenBLAS's limit, but the last to leave may not be the first that came.
        is_owned = library.internal_api == "openblas"
        if is_owned:
            library.clear_controlling_thread(force=True)
        library.set_num_threads(limit)
        if is_owned:
            library.clear_controlling_thread()


@cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """Those with one limit for the process, and those with one for each thread."""
    import scipy.linalg  # noqa: F401  # it brings a BLAS of its own
    from threadpoolctl import ThreadpoolController

    found = ThreadpoolController().select(user_api="blas").lib_controllers
    by_thread = [each for each in found if each.internal_api == "mkl" or each.info().get("threading_layer") == "openmp"]
    return [each for each in found if each not in by_thread], by_thread


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.Lock()
    _holders.intersection_update({threading.get_ident()})
    _restore_if_free()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
