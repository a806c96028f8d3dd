"""Showing how far a search has come."""

import sys
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from datetime import timedelta
from time import perf_counter
from typing import Any, Self

from briskit._runtime import report_progress
from briskit.model_selection._record import PARTS, Record
from briskit.model_selection._units import Outcome

_SECONDS_BEFORE_SHOWING, _SECONDS_BETWEEN_SHOWING = 2.0, 0.1

_is_inside_another: ContextVar[bool] = ContextVar("is_inside_a_search", default=False)


class Progress:
    """A long search keeps one line up to date on a terminal or in a notebook, and wipes it at the end.

    With `verbose=1` that line goes to any standard error, and stays. From 2 up, each fit prints a line instead.
    """

    def __init__(self, record: Record, candidates: Sequence[Mapping[str, Any]], verbose: int) -> None:
        self._record, self._candidates, self._verbose = record, candidates, verbose
        self._started, self._n_done_before, self._width = perf_counter(), record.n_done, 0
        self._next_report = self._started + _SECONDS_BETWEEN_SHOWING
        self._is_outermost, self._has_reported = not _is_inside_another.get(), False

    def __enter__(self) -> Self:
        self._token, record = _is_inside_another.set(True), self._record
        if self._verbose:
            resumed = f", of which the checkpoint has {record.n_done}" * bool(record.n_done)
            several = f"{len(self._candidates)} candidates on {record.n_folds} folds: " * (len(self._candidates) > 1)
            print(f"{several}{record.n_fits} fits{resumed}")
        return self

    def __exit__(self, *_: object) -> None:
        _is_inside_another.reset(self._token)
        if self._has_reported:
            report_progress("Searching", self._record.n_done, self._record.n_fits)
        if self._width and self._verbose:
            self._show(self._line(), end="\n")
        elif self._width:
            self._show("", end="\r")

    def __call__(self, candidate: int, fold: int, outcome: Outcome) -> None:
        if self._verbose > 1:
            print(self._of_fit(candidate, fold, outcome))
        if (now := perf_counter()) < self._next_report or not self._is_outermost:
            return
        self._next_report, self._has_reported = now + _SECONDS_BETWEEN_SHOWING, True
        report_progress("Searching", self._record.n_done, self._record.n_fits)
        if now > self._started + _SECONDS_BEFORE_SHOWING and (
            self._verbose == 1 or (not self._verbose and _is_watched())
        ):
            self._show(self._line())

    def _show(self, line: str, end: str = "") -> None:
        self._width = max(self._width, len(line))
        print(f"\r{line:{self._width}}", end=end, file=sys.stderr, flush=True)

    def _line(self) -> str:
        n_done, n_fits, elapsed = self._record.n_done, self._record.n_fits, perf_counter() - self._started
        left = elapsed * (n_fits - n_done) / max(n_done - self._n_done_before, 1)
        spent, left = (timedelta(seconds=round(seconds)) for seconds in (elapsed, left))  # type: ignore[assignment]
        return f"Searching: {n_done} of {n_fits} fits in {spent}" + f", about {left} left" * (n_done < n_fits)

    def _of_fit(self, candidate: int, fold: int, outcome: Outcome) -> str:
        parameters = [f"{name}={value}" for name, value in sorted(self._candidates[candidate].items())]
        scores = [
            f"{part} {name or 'score'} {score:.4g}"
            for part, of_part in zip(PARTS, outcome.scores, strict=False)
            for name, score in of_part.items()
        ]
        where = ", ".join([f"fold {fold + 1} of {self._record.n_folds}", *parameters])
        result = ", ".join(scores) or ("failed" if outcome.error else "fitted")
        return f"{where}: {result} ({outcome.fit_time + outcome.score_time:.2g} s)"


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
