"""Running the fits of many members: ours on threads, other libraries' through joblib."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from time import perf_counter, process_time
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from briskit._runtime import capped, count_threads, progress_to, report_progress, run_tasks, threads

Job = Callable[[], Any]

LABEL = "Fitting members"
_SECONDS_WORTH_THREADS = 0.002  # a shorter fit is mostly Python, which threads would only take turns at
_BUSY = 0.85
_MOST_JOBS_IN_A_BATCH = 16


def run_jobs(
    job_of: Callable[[int], Job], n_jobs: int | None, count: int, *, are_ours: bool, are_even: bool = False
) -> list[Any]:
    """The result of each job, in order. Jobs of ours should be about equally long, and others must pickle.

    Other libraries' fits may share a global generator, or hold the GIL. So as in scikit-learn they run one at a time,
    unless `n_jobs` or joblib's configuration asks for workers. Those get jobs that `are_even` in few batches.
    """
    if are_ours:
        with capped(n_jobs):
            return _on_threads(job_of, count)
    if effective_n_jobs(n_jobs) == 1 or count < 2:
        return run_in_turn(job_of, range(count))
    share = min(-(-count // effective_n_jobs(n_jobs)), _MOST_JOBS_IN_A_BATCH)
    results = Parallel(n_jobs, batch_size=share if are_even else "auto")(
        delayed(job_of(index))() for index in range(count)
    )
    report_progress(LABEL, count, count)
    return results


def run_in_turn(job_of: Callable[[int], Job], indices: range) -> list[Any]:
    results = []
    for index in indices:
        results.append(job_of(index)())
        report_progress(LABEL, index + 1, indices.stop)
    return results


def _on_threads(job_of: Callable[[int], Job], count: int) -> list[Any]:
    """The first job has all threads. If it keeps them busy, so do the others in turn; else those run side by side."""
    n_threads, config = count_threads(), get_config()
    if n_threads == 1 or count < 3:
        return run_in_turn(job_of, range(count))
    start, busy_before = perf_counter(), process_time()
    first = job_of(0)()
    seconds = perf_counter() - start
    if seconds < _SECONDS_WORTH_THREADS or process_time() - busy_before > _BUSY * n_threads * seconds:
        return [first, *run_in_turn(job_of, range(1, count))]

    def run(index: int, _: int) -> Any:
        with config_context(**config), threads(max(1, n_threads // (count - 1))):
            return job_of(index + 1)()

    return [first, *run_tasks(run, count - 1, n_threads, stop=np.zeros(1, np.int64), label=LABEL)]


def printing_progress(verbose: Any) -> AbstractContextManager[None]:
    return progress_to(_print_progress) if verbose else nullcontext()


def _print_progress(label: str, done: int, total: int) -> None:
    print(f"\r{label}: {done} of {total}", end="\n" * (done == total), file=sys.stderr)
