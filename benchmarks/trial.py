"""One library's fit of one table, and every figure that can be read off it. Each trial has a process to itself."""

import ctypes
import gc
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
from numba.core.event import install_recorder
from sklearn.base import clone

from benchmarks.libraries import LIBRARIES, THREADS
from benchmarks.tables import Form, Split, Table, split

REPEAT_SECONDS = 0.5  # a call is repeated until it has used this much, so long calls run once
SHORT_WORK_SECONDS = 0.25
WARM_UP_ROWS = 100


class Measure(StrEnum):
    FIT = "fit"
    BATCH = "batch"
    ONE_ROW = "one row"
    MEMORY = "memory"
    SIZE = "size"
    ERROR = "error"
    START = "start"


@dataclass(frozen=True)
class Trial:
    library: str
    estimator: str
    parameters: tuple[tuple[str, Any], ...]
    table: Table
    form: Form
    rows: int | None
    seed: int


def run_trial(trial: Trial, wanted: set[Measure], scale: float, scratch: Path) -> tuple[dict[Measure, float], bool]:
    """The figures, and whether compiling a kernel spoiled them."""
    library = LIBRARIES[trial.library]
    parameters = dict(trial.parameters, random_state=trial.seed)
    if "n_estimators" in parameters:
        parameters["n_estimators"] = max(2, round(parameters["n_estimators"] * scale))
    model = _with_threads(library.build(trial.estimator, parameters), THREADS)
    data = split(
        trial.table,
        trial.form,
        seed=trial.seed,
        rows=trial.rows,
        fill_gaps=not library.takes_gaps,
        scale=scale,
        scratch=scratch,
    )

    def typical(call: Callable[[Any], object], first: float | None = None) -> float:
        seconds = _median_seconds(lambda: call(model), REPEAT_SECONDS * scale, first)
        if seconds < SHORT_WORK_SECONDS and "n_jobs" in model.get_params():
            for count in library.thread_counts[1:]:
                _with_threads(model, count)
                seconds = min(seconds, _median_seconds(lambda: call(model), REPEAT_SECONDS * scale / 2))
            _with_threads(model, THREADS)
        return seconds

    figures: dict[Measure, float] = {}
    with install_recorder("numba:compile") as compilations:
        _warm_up(model, data)
        with library.doing_its_own_work():
            with _peak_memory(figures):
                first_fit = _seconds(lambda: model.fit(data.X_train, data.y_train))
            predicted = model.predict(data.X_test)
            one_row = data.X_test[:1]
            model.predict(one_row)
        figures[Measure.ERROR] = _error(predicted, data.y_test, trial.table.is_classification)
        if Measure.BATCH in wanted:
            figures[Measure.BATCH] = typical(lambda model: model.predict(data.X_test))
        if Measure.ONE_ROW in wanted:
            figures[Measure.ONE_ROW] = typical(lambda model: model.predict(one_row))
        if Measure.SIZE in wanted:
            library.save(model, path := scratch / "model")
            figures[Measure.SIZE] = path.stat().st_size
            path.unlink()
        if Measure.FIT in wanted:
            figures[Measure.FIT] = typical(lambda model: model.fit(data.X_train, data.y_train), first_fit)
    return figures, bool(compilations.buffer)


def _with_threads(model: Any, count: int) -> Any:
    return model.set_params(n_jobs=count) if "n_jobs" in model.get_params() else model


def _warm_up(model: Any, data: Split) -> None:
    """Lazy imports, loading kernels and starting threads belong to the start-up figures, not to a fit."""
    small = clone(model)
    if "n_estimators" in small.get_params():
        small.set_params(n_estimators=THREADS)
    if "max_samples" in small.get_params():
        small.set_params(max_samples=None)
    small.fit(data.X_train[:WARM_UP_ROWS], data.y_train[:WARM_UP_ROWS]).predict(data.X_test[:WARM_UP_ROWS])


def _error(predicted: np.ndarray, truth: np.ndarray, is_classification: bool) -> float:
    return float(np.mean(predicted != truth) if is_classification else np.sqrt(np.mean((predicted - truth) ** 2)))


def _seconds(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def _median_seconds(call: Callable[[], object], budget: float, first: float | None = None) -> float:
    times = [_seconds(call) if first is None else first]
    spent = times[0]
    while (spent < budget and len(times) < 1000) or (spent < 2 * budget and len(times) < 3):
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
