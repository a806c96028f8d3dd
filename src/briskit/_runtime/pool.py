"""The thread pool on which serial, GIL-free kernels run."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from briskit._errors import InputError
from briskit._runtime.progress import report_progress
from briskit._runtime.stopping import flag_of_task, heed_stop

Result = TypeVar("Result")

# Threads start on demand. The ceiling is high so that one caller's long fit never holds up another's prediction.
_MOST_THREADS = 1024
_SECONDS_BETWEEN_REPORTS = 0.1

_cap: ContextVar[int | None] = ContextVar("thread_cap", default=None)


@contextmanager
def threads(n: int) -> Iterator[None]:
    """Use at most `n` threads for the work inside the block. Results do not depend on the number.

    >>> with threads(1):
    ...     count_threads()
    1
    """
    if not isinstance(n, Integral) or n < 1:
        raise InputError(f"The number of threads must be a whole number from 1 up, not {n!r}.")
    token = _cap.set(int(n))
    try:
        yield
    finally:
        _cap.reset(token)


def capped(n_jobs: int | None) -> AbstractContextManager[None]:
    """`threads`, for an estimator's `n_jobs`."""
    return threads(count_threads(n_jobs)) if n_jobs else nullcontext()


def count_threads(n_jobs: int | None = None) -> int:
    """The cores that this process may use, capped by `threads` and by `n_jobs`, where -2 is all but one."""
    usable = _usable_cores()
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if requested.isdecimal() and int(requested):
        usable = min(usable, int(requested))
    if n_jobs:
        usable = min(usable, n_jobs if n_jobs > 0 else max(1, usable + 1 + n_jobs))
    return min(usable, _cap.get() or usable)


def run_tasks(
    task: Callable[[int, int], Result],
    n_tasks: int,
    n_threads: int,
    *,
    stop: NDArray[np.int64] | None = None,
    label: str = "",
) -> list[Result]:
    """Return `task(index, worker)` for each index. No two running tasks share a `worker`, so it can pick scratch.

    Short tasks leave `stop` out, and the calling thread takes its share. Long ones poll `stop[0]` or call
    `heed_stop`, while the calling thread only waits: that keeps it free to take Ctrl-C and to report progress under
    `label`. Tasks that are started from within a task stop with it.
    """
    n_threads, flag = min(n_threads, n_tasks), flag_of_task.get() if stop is None else stop
    if n_threads <= 1 and flag is None:
        return [task(index, 0) for index in range(n_tasks)]

    results: dict[int, Any] = {}
    waiting = list(range(n_tasks - 1, -1, -1))

    def work(worker: int) -> None:
        token = flag_of_task.set(flag)
        try:
            while True:
                heed_stop()
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = task(index, worker)
        finally:
            flag_of_task.reset(token)

    futures = []
    try:
        for worker in range(stop is None, n_threads):
            futures.append(executor().submit(work, worker))
        if stop is None:
            work(0)
        running = set(futures)
        while running:
            finished, running = wait(running, _SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION)
            for future in finished:
                future.result()
            heed_stop()
            if label:
                report_progress(label, len(results), n_tasks)
    except BaseException:
        waiting.clear()
        if stop is not None:
            stop[0] = 1
        wait(futures)
        raise
    return [results[index] for index in range(n_tasks)]


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # knows affinity and container quotas; slow to import

    return int(cpu_count())


@cache
def executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="briskit")


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=executor.cache_clear)
    os.register_at_fork(after_in_child=_usable_cores.cache_clear)
