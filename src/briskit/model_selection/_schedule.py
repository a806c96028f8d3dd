"""Running a search's units: here, or on joblib's workers.

A group is done on every fold before the next is begun, so that a search which ends early has finished candidates.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from math import inf
from time import perf_counter, process_time
from typing import Any, NamedTuple

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from briskit._parameters import N_JOBS, NONE, VERBOSE, Choice, one_of, whole
from briskit.model_selection._candidates import Group
from briskit.model_selection._checkpoint import Checkpoint
from briskit.model_selection._folds import Fold
from briskit.model_selection._record import Record
from briskit.model_selection._units import Found, Job, Outcome, Runner, Unit

_EXPRESSION = Choice(
    "an expression such as '2*n_jobs'",
    lambda text: isinstance(text, str) and not text.replace("n_jobs", "").strip("0123456789.+-*/%() "),
)
WORKERS = {
    "n_jobs": N_JOBS,
    "pre_dispatch": (one_of("all"), _EXPRESSION, whole(1), NONE),
    "verbose": VERBOSE,
}

_SECONDS_WORTH_WORKERS = 1.0  # about what it takes to start them
_BUSY_ENOUGH = 0.75  # of the workers' cores, that an estimator's own threads keep busy
_TASKS_FOR_A_WORKER, _MOST_GROUPS_IN_A_TASK = 8, 16

Listener = Callable[[int, int, Outcome], object]


class Workers(NamedTuple):
    n_jobs: int | None = None
    pre_dispatch: Any = "2*n_jobs"


def units_of(groups: Sequence[Group], folds: Sequence[Fold], record: Record) -> list[Unit]:
    """With the candidates that `record` lacks."""
    if not record.n_done:
        return [Unit(group, number, fold) for group in groups for number, fold in enumerate(folds)]
    return [
        Unit(group.with_only(missing), number, fold)
        for group in groups
        for number, fold in enumerate(folds)
        if (missing := {candidate for candidate in group.numbers if number not in record.by_candidate[candidate]})
    ]


def run_units(
    job: Job,
    units: Sequence[Unit],
    record: Record,
    workers: Workers,
    listener: Listener | None = None,
    checkpoint: Checkpoint | None = None,
    deadline: float = inf,
) -> None:
    """Fill in `record`. Past the `deadline`, by `perf_counter`, it stops as soon as that holds a result.

    A group's last fold is not cut short: nearly all the work for its other candidates is done by then.
    """

    def is_over() -> bool:
        return record.has_a_result and perf_counter() > deadline

    with closing(_batches(job, units, workers, is_hurried=bool(checkpoint) or deadline < inf)) as batches:
        for batch in batches:
            for candidate, fold, outcome in batch:
                record.add(candidate, fold, outcome)
                if listener:
                    listener(candidate, fold, outcome)
                if checkpoint:
                    checkpoint.write_if_due()
                if is_over() and len(record.by_candidate[candidate]) < record.n_folds:
                    return
            if checkpoint:
                checkpoint.end_batch()
            if is_over():
                return


def _batches(job: Job, units: Sequence[Unit], workers: Workers, is_hurried: bool) -> Generator[Iterable[Found]]:
    """The outcomes of each unit or task.

    Estimators that can share do so best in one process, and have threads. They go to workers only if the search
    proves long and leaves cores idle. The results are the same either way.
    """
    n_workers = effective_n_jobs(workers.n_jobs) if len(units) > 1 else 1
    n_done = 0
    if n_workers == 1 or all(unit.group.can_share for unit in units):
        runner, started, used_before = Runner(job), perf_counter(), process_time()
        for unit in units:
            yield runner.run(unit)
            n_done += 1
            if n_workers > 1 and (elapsed := perf_counter() - started) > _SECONDS_WORTH_WORKERS:
                is_long = elapsed * (len(units) - n_done) / n_done > 2 * _SECONDS_WORTH_WORKERS
                if is_long and process_time() - used_before < _BUSY_ENOUGH * n_workers * elapsed:
                    break
        del runner  # with what it holds
    if units[n_done:]:
        yield from _on_workers(job, _tasks(units[n_done:], 0 if is_hurried else n_workers), workers, n_workers)


def _tasks(units: Sequence[Unit], n_workers: int) -> list[list[Unit]]:
    """A task is a run of groups on one fold, which share their transformers, as far as that leaves all workers busy."""
    length = min(len(units) // (_TASKS_FOR_A_WORKER * n_workers), _MOST_GROUPS_IN_A_TASK) if n_workers else 1
    tasks: list[list[Unit]] = []
    open_tasks: dict[int, list[Unit]] = {}
    for unit in units:
        task = open_tasks.get(unit.fold_number)
        if not task or len(task) >= length or not unit.group.prefix or task[0].group.nodes[:2] != unit.group.nodes[:2]:
            tasks.append(task := [])
            open_tasks[unit.fold_number] = task
        task.append(unit)
    return tasks


def run_task(job: Job, units: Sequence[Unit]) -> list[Found]:
    """What a worker does."""
    runner, last = Runner(job), units[-1]
    alone = last._replace(group=last.group._replace(wanted_later=(False,) * len(last.group.nodes)))
    return [found for unit in [*units[:-1], alone] for found in runner.run(unit)]


def _on_workers(job: Job, tasks: list[list[Unit]], workers: Workers, n_workers: int) -> Iterator[list[Found]]:
    """With fewer tasks than workers, an estimator that has threads gets more of them."""
    is_streamed = get_active_backend()[0].supports_return_generator
    parallel = Parallel(
        min(n_workers, len(tasks)) if tasks[0][0].group.can_share else n_workers,
        pre_dispatch=workers.pre_dispatch or "all",
        return_as="generator_unordered" if is_streamed else "list",
    )
    results = parallel(delayed(run_task)(job, task) for task in tasks)
    try:
        for found in results:  # noqa: UP028 (`yield from` would close it)
            yield found
    finally:
        if is_streamed:  # `close` would warn of the cancelled tasks, which are what an early end is for
            with suppress(CancelledError):
                results.throw(CancelledError())
