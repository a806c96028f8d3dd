"""The decorators that compile kernels, and the cache on disk that they share.

Numba's own cache watches only the file that defines a function, ignores flags, and raises on a damaged entry or a
read-only folder. This one is keyed on every kernel source, and treats whatever goes wrong as a miss.
"""

import gc
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from platformdirs import user_cache_path

from briskit._atomic import replacing
from briskit._errors import InputError
from briskit._runtime.progress import announce_compile

Function = TypeVar("Function", bound=Callable[..., Any])

_DIGEST_BYTES = sha256().digest_size


def kernel(function: Function) -> Function:
    """Compile `function` on first use, to run without the GIL. It may not allocate: nothing counts references."""
    return _compiled(function, nogil=True)


def routine(function: Function) -> Function:
    """A kernel that only other kernels call. It compiles sooner, having no entry from Python."""
    return _compiled(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """A helper whose machine code is copied into each kernel that calls it."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


def cache_folder() -> Path:
    """Where compiled kernels are kept. Entries are pickles, so the folder must not be one that others can write to."""
    return Path(os.environ.get("BRISKIT_CACHE_DIR") or user_cache_path("briskit", appauthor=False)).expanduser()


def _compiled(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, no_rewrites=True, _nrt=False, **options)(
        function
    )
    dispatcher._cache = _Cache(f"{function.__module__}.{function.__qualname__}")
    dispatcher.compile = _without_collections()(dispatcher.compile)
    return dispatcher


@contextmanager
def _without_collections() -> Iterator[None]:
    """Compiling makes so many objects that the garbage collector would run again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Cache(NullCache):
    """One file for each signature of one function: a checksum, then Numba's own pickled form of the machine code."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError, RuntimeError):  # the latter if there is no home folder
            content = self._path(sig, target_context.codegen()).read_bytes()
            checksum, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if sha256(payload).digest() == checksum:
                return CompileResult._rebuild(target_context, *pickle.loads(payload))
        announce_compile()
        return None

    def save_overload(self, sig: Any, compiled: Any) -> None:
        payload = serialize.dumps(compiled._reduce())
        with suppress(OSError, RuntimeError, InputError):  # with nowhere to write, each process compiles for itself
            path = self._path(sig, compiled.codegen)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path) as temporary:
                temporary.write_bytes(sha256(payload).digest() + payload)

    def _path(self, sig: Any, codegen: Any) -> Path:
        arguments, _ = sigutils.normalize_signature(sig)
        variant = sha256(repr((arguments, codegen.magic_tuple())).encode()).hexdigest()[:16]
        return cache_folder() / _build_key() / f"{self._name}-{variant}"


@cache
def _build_key() -> str:
    """Changes with anything but the processor that could change the machine code."""
    package = Path(__file__).parent.parent
    settings = (sys.version, numba.__version__, numba.config.BOUNDSCHECK, int(numba.config.OPT))
    digest = sha256(repr(settings).encode())
    for source in sorted([*package.glob("_runtime/*.py"), *package.glob("_engines/**/*.py")]):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
