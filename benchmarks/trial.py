"""One library's fit of one table, and every figure that can be read off it. Each trial has a process to itself."""

import ctypes
import gc
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from hashlib import sha256
from multiprocessing import active_children, get_context
from pathlib import Path
from statistics import fmean, median
from threading import Thread
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor
from numba.core.event import install_recorder
from sklearn.base import clone, is_classifier
from threadpoolctl import threadpool_limits

from benchmarks.libraries import LIBRARIES, THREADS, UnfairRunError
from benchmarks.samples import Sample
from benchmarks.tables import Form, Split, Table, split

REPEAT_SECONDS = 0.5  # a call is repeated until it has used this much, so long calls run once
SHORT_WORK_SECONDS = 0.25
WARM_UP_ROWS = 100
EXPLAINED_ROWS, PERMUTED_ROWS = 2000, 5000
FITS_AT_ONCE_REPEATS = 3
OUTPUT_TOLERANCE = 1e-9
_COUNTS_OF_TREES = ("n_estimators", "max_iter")

Call = Callable[[], object]


class Measure(StrEnum):
    FIT = "fit"
    BATCH = "batch"
    ONE_ROW = "one row"
    MEMORY = "memory"
    SIZE = "size"
    ERROR = "error"
    LOSS = "loss"
    CONTRIBUTIONS = "contributions"
    PERMUTATION = "permutation"
    TWO_THREADS = "two threads"  # asking for it also gives the next
    TWO_PROCESSES = "two processes"
    START = "start"
    QUALITY = "quality"
    WAY = "way"  # words, not a figure


class OwnClock(float):
    """The seconds that a peer reports for its work. A call that returns this is not timed from outside."""


class Calls(NamedTuple):
    """One library's way through a job. They run in this order, so the later ones may use what `fit` left."""

    fit: Call
    batch: Call | None = None
    one_row: Call | None = None
    quality: Callable[[], float] | None = None  # not timed; it raises UnfairRunError if our answer is wrong
    way: str = ""  # of several that the job has chosen from


# From a library, a sample's X and y, the threads to use and the workload's parameters. Making the calls is not timed.
Job = Callable[..., Calls]


@dataclass(frozen=True)
class Trial:
    library: str
    estimator: str
    parameters: tuple[tuple[str, Any], ...]
    table: Table | Sample
    form: Form
    rows: int | None
    seed: int
    job: Job | None = None


def run_trial(trial: Trial, wanted: set[Measure], scale: float, scratch: Path) -> tuple[dict[Measure, float], bool]:
    """The figures, and whether compiling a kernel spoiled them."""
    if trial.job:
        return _run_job(trial, wanted, scale)
    if isinstance(trial.table, Sample):
        return _run_transformer(trial, wanted, scale, scratch)
    library = LIBRARIES[trial.library]
    data = split(
        trial.table,
        trial.form,
        seed=trial.seed,
        rows=trial.rows,
        scale=scale,
        scratch=scratch,
        most_levels=library.most_levels,
    )
    parameters = dict(trial.parameters, random_state=trial.seed)
    parameters |= {key: max(2, round(parameters[key] * scale)) for key in _COUNTS_OF_TREES if key in parameters}
    if trial.form == "declared":
        parameters["categorical_features"] = data.is_category
    model = library.build(trial.estimator, parameters)
    has_threads = library.set_threads(model, THREADS)

    def typical(make_call: Callable[[], Call], first: float | None = None) -> float:
        seconds = _median_seconds(make_call(), REPEAT_SECONDS * scale, first)
        if seconds < SHORT_WORK_SECONDS and has_threads:
            for count in library.thread_counts[1:]:
                library.set_threads(model, count)
                seconds = min(seconds, _median_seconds(make_call(), REPEAT_SECONDS * scale / 2))
            library.set_threads(model, THREADS)
        return seconds

    figures: dict[Measure, float] = {}
    fit, one_row = partial(model.fit, data.X_train, data.y_train), data.X_test[:1]
    with install_recorder("numba:compile") as compilations:
        _warm_up(model, data)
        with library.doing_its_own_work():
            with _peak_memory(figures):
                first_fit = _seconds(fit)
            predicted = library.predictor(model)(data.X_test)
            library.predictor(model)(one_row)
        if "Boosting" in trial.estimator:
            figures[Measure.LOSS] = _loss(predicted, data.y_test, trial.table.is_classification)
        else:
            figures[Measure.ERROR] = _error(predicted, data.y_test, trial.table.is_classification)
        if Measure.BATCH in wanted:
            figures[Measure.BATCH] = typical(lambda: partial(library.predictor(model), data.X_test))
        if Measure.ONE_ROW in wanted:
            figures[Measure.ONE_ROW] = typical(lambda: partial(library.predictor(model), one_row))
        if Measure.CONTRIBUTIONS in wanted:
            library.contributions(model, one_row)
            X = data.X_test[:EXPLAINED_ROWS]
            figures[Measure.CONTRIBUTIONS] = typical(lambda: partial(library.contributions, model, X))
        if Measure.PERMUTATION in wanted:
            X, y = data.X_test[:PERMUTED_ROWS], data.y_test[:PERMUTED_ROWS]
            figures[Measure.PERMUTATION] = typical(lambda: partial(library.permutation_importance, model, X, y))
        if Measure.SIZE in wanted:
            library.save(model, path := scratch / "model")
            figures[Measure.SIZE] = path.stat().st_size
            path.unlink()
        if wanted & {Measure.FIT, Measure.TWO_THREADS}:
            figures[Measure.FIT] = typical(lambda: fit, first_fit)
        if Measure.TWO_THREADS in wanted:
            figures[Measure.TWO_THREADS] = _seconds_for_two_fits(Thread, model, data)
            figures[Measure.TWO_PROCESSES] = _seconds_for_two_fits(get_context("fork").Process, model, data)
    return figures, bool(compilations.buffer)


def _run_transformer(
    trial: Trial, wanted: set[Measure], scale: float, scratch: Path
) -> tuple[dict[Measure, float], bool]:
    """Its fit is `fit_transform`. Every output that is timed must equal the other libraries'."""
    library, (X, y) = LIBRARIES[trial.library], trial.table.load(scale)
    model = library.build_transformer(trial.estimator, dict(trial.parameters), y)
    calls = {
        Measure.FIT: partial(model.fit_transform, X, y),
        Measure.BATCH: partial(model.transform, X),
        Measure.ONE_ROW: partial(model.transform, X[:1]),
    }
    work = sha256(repr((trial.estimator, trial.parameters, trial.table.name)).encode()).hexdigest()
    figures: dict[Measure, float] = {}
    with install_recorder("numba:compile") as compilations, parallel_config("threading"):
        has_threads = library.set_threads(model, THREADS)
        few = slice(WARM_UP_ROWS * 10)
        clone(model).fit_transform(X[few], None if y is None else y[few])
        for measure in filter({Measure.FIT, *wanted}.__contains__, calls):
            with _peak_memory(figures) if measure is Measure.FIT else nullcontext():
                start = perf_counter()
                output = calls[measure]()
                first = perf_counter() - start
            check_output(output, scratch / f"{work} {measure}.npy")
            del output
            figures[measure] = _median_seconds(calls[measure], REPEAT_SECONDS * scale, first)
            for count in library.thread_counts[1:] * has_threads:
                library.set_threads(model, count)
                figures[measure] = min(figures[measure], _median_seconds(calls[measure], REPEAT_SECONDS * scale))
            library.set_threads(model, THREADS)
    return figures, bool(compilations.buffer)


def _run_job(trial: Trial, wanted: set[Measure], scale: float) -> tuple[dict[Measure, float], bool]:
    library, (X, y) = LIBRARIES[trial.library], trial.table.load(scale)
    figures: dict[Measure, float] = {}

    def calls_on(rows: slice, threads: int) -> tuple[Calls, dict[Measure, Call]]:
        calls = trial.job(library, X[rows], None if y is None else y[rows], threads, **dict(trial.parameters))
        by_measure = {Measure.FIT: calls.fit, Measure.BATCH: calls.batch, Measure.ONE_ROW: calls.one_row}
        return calls, {measure: call for measure, call in by_measure.items() if measure in {Measure.FIT, *wanted}}

    with install_recorder("numba:compile") as compilations:
        if not library.warms_up_itself:
            with library.doing_its_own_work():
                for call in calls_on(slice(WARM_UP_ROWS * 5), THREADS)[1].values():
                    call()
        calls, timed = calls_on(slice(None), THREADS)
        for measure, call in timed.items():
            with library.doing_its_own_work(), _peak_memory(figures) if measure is Measure.FIT else nullcontext():
                first = _seconds(call)
            figures[measure] = _median_seconds(call, REPEAT_SECONDS * scale, first) if measure in wanted else first
        if library.runs_elsewhere:
            figures.pop(Measure.MEMORY, None)
        if calls.way:
            figures[Measure.WAY] = calls.way
        if calls.quality:
            figures[Measure.QUALITY] = calls.quality()
        short = [measure for measure in timed if measure in wanted and figures[measure] < SHORT_WORK_SECONDS]
        for count in library.thread_counts[1:] * bool(short):
            with threadpool_limits(count):
                timed = calls_on(slice(None), count)[1]
                timed[Measure.FIT]()
                for measure in short:
                    figures[measure] = min(figures[measure], _median_seconds(timed[measure], REPEAT_SECONDS * scale))
    if active_children():
        get_reusable_executor(reuse=True).terminate()  # or this process would wait for joblib's workers to time out
    return figures, library.package == "briskit" and bool(compilations.buffer)  # a peer compiles in its warm-up


def check_output(output: Any, path: Path) -> None:
    """Raise unless it equals the first output that was given with this path.

    Only each row's product with a random vector is kept, which a wrong, missing or misplaced cell changes.
    """
    products = output @ np.random.default_rng(0).uniform(1, 2, output.shape[1])
    sketch = np.append(products, output.shape[1])
    if not path.exists():
        np.save(path, sketch)
    elif (first := np.load(path)).shape != sketch.shape or not np.allclose(first, sketch, *[OUTPUT_TOLERANCE] * 2):
        raise UnfairRunError("its output differs from briskit's")


def _warm_up(model: Any, data: Split) -> None:
    """Lazy imports, loading kernels and starting threads belong to the start-up figures, not to a fit."""
    small = clone(model)
    few = dict.fromkeys(_COUNTS_OF_TREES, THREADS) | {"max_samples": None}
    small.set_params(**{key: value for key, value in few.items() if key in small.get_params()})
    y = data.y_train[:WARM_UP_ROWS]
    y = np.unique(y, return_inverse=True)[1] if is_classifier(model) else y  # XGBoost refuses a missing class
    small.fit(data.X_train[:WARM_UP_ROWS], y).predict(data.X_test[:WARM_UP_ROWS])


def _seconds_for_two_fits(worker_type: Callable[..., Any], model: Any, data: Split) -> float:
    """Two workers start together, and each asks for every core. This is the slower one's mean time for a fit."""
    start, seconds = get_context("fork").Barrier(2, timeout=60), get_context("fork").Array("d", 2)

    def work(place: int) -> None:
        _warm_up(model, data)
        fit = partial(clone(model).fit, data.X_train, data.y_train)
        start.wait()
        seconds[place] = fmean(_seconds(fit) for _ in range(FITS_AT_ONCE_REPEATS))

    workers = [worker_type(target=work, args=(place,)) for place in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if not all(seconds):
        raise RuntimeError("one of two fits at once failed")
    return max(seconds)


def _loss(predicted: np.ndarray, truth: np.ndarray, is_classification: bool) -> float:
    """Log loss or the mean squared error. For two classes, `predicted` may hold the second's probability alone."""
    predicted = predicted.astype(np.float64)
    if not is_classification:
        return float(np.mean((predicted - truth) ** 2))
    shares = np.column_stack([1 - predicted, predicted]) if predicted.ndim == 1 else predicted
    return float(-np.log(shares[np.arange(len(truth)), truth].clip(1e-15)).mean())


def _error(predicted: np.ndarray, truth: np.ndarray, is_classification: bool) -> float:
    return float(np.mean(predicted != truth) if is_classification else np.sqrt(np.mean((predicted - truth) ** 2)))


def _seconds(call: Call) -> float:
    start = perf_counter()
    reported = isinstance(result := call(), OwnClock) and float(result)
    del result  # freeing it is part of the call
    return reported or perf_counter() - start


def _median_seconds(call: Call, budget: float, first: float | None = None) -> float:
    times = [_seconds(call) if first is None else first]
    spent = times[0]
    # The first two calls may pay for fresh pages, and two have no middle.
    while (spent < budget and len(times) < 1000) or (spent < 2 * budget and len(times) < 5) or len(times) == 2:
        times.append(_seconds(call))
        spent += times[-1]
    return median(times)


@contextmanager
def _peak_memory(figures: dict[Measure, float]) -> Iterator[None]:
    """The rise of the resident set, as the kernel counts it, so that native allocations count. Linux only."""
    if sys.platform != "linux":
        yield
        return
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or a fit could reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _status_bytes("VmRSS")
    yield
    figures[Measure.MEMORY] = max(_status_bytes("VmHWM") - before, 4096)


def _status_bytes(field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
