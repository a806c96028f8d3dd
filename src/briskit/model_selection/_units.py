"""The unit of work: one group of candidates on one fold.

A `Job`, a `Group` and a `Fold` are all that a unit needs, and all can be pickled, so any worker can run it.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from contextvars import Context
from copy import deepcopy
from functools import partial
from time import perf_counter
from traceback import format_exc
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config

from briskit._errors import InputError
from briskit._reuse import reusing
from briskit._sharing import StandIn, sharing_of
from briskit._table import take_metadata, take_rows
from briskit._table.tables import is_sparse
from briskit.model_selection._candidates import Group, Step
from briskit.model_selection._folds import Fold
from briskit.model_selection._scoring import Keywords, Scores, Scoring, of_answers
from briskit.model_selection._stages import Stage, Store

_MOST_SEEDS = 2**31 - 1


class Job(NamedTuple):
    """What all the units of a search have in common."""

    X: Any
    y: Any
    scoring: Scoring | None
    fit_keywords: Mapping[str, Any]
    score_keywords: Keywords
    scores_training: bool = False
    is_strict: bool = False  # a failure is raised, not noted
    keep: Callable[[Any, Any], Any] | None = None  # of a fitted candidate, and a function that takes the test rows


class Outcome(NamedTuple):
    """Of one candidate on one fold."""

    scores: list[Scores]  # of the test rows, and perhaps of the training rows
    fit_time: float
    score_time: float
    error: str | None = None  # the traceback of a fit that failed
    kept: Any = None


Found = tuple[int, int, Outcome]  # for a candidate and a fold


class Unit(NamedTuple):
    group: Group
    fold_number: int
    fold: Fold
    watched: tuple[Any, Any] | None = None  # for scikit-learn's callbacks: the search, and this unit's context


class Runner:
    """Runs units in the order of their groups. What later ones can use is kept within `working_memory`."""

    def __init__(self, job: Job) -> None:
        self._job, self._store, self._nodes = job, Store(get_config()["working_memory"] * 2**20), tuple[int, ...]()

    def run(self, unit: Unit) -> Iterator[Found]:
        """Each candidate's outcome, as soon as it is known."""
        if unit.group.nodes != self._nodes:
            self._nodes = unit.group.nodes
            self._store.keep_only(self._nodes)
        return ((number, unit.fold_number, each) for number, each in _Run(self._job, unit, self._store).outcomes())


class _Run:
    def __init__(self, job: Job, unit: Unit, store: Store) -> None:
        self._job, self._unit, self._group, self._store = job, unit, unit.group, store
        self._train = unit.fold.train
        self._scored_rows = [unit.fold.test, self._train][: 1 + job.scores_training] if job.scoring else []
        self._y = self._targets(self._train)
        self._fit_keywords = self._by_row(job.fit_keywords, self._train)
        self._score_keywords = [
            {name: self._by_row(keywords, rows) for name, keywords in job.score_keywords.items()}
            for rows in self._scored_rows
        ]
        self._answers_suffice = bool(job.scoring and job.scoring.wants_answers) and not (
            job.y is None or is_sparse(job.y)
        )
        self._stages: dict[int, Stage] = {}  # those to be held, by node
        self._seeded: set[int] = set()

    def outcomes(self) -> Iterator[tuple[int, Outcome]]:
        """The time up to the first fitted candidate is that of their shared work, and each bears a part of it."""
        group, job, start = self._group, self._job, perf_counter()
        try:
            stage = self._last_stage()
        except _StepError as error:
            if job.is_strict:
                raise error.cause from error.cause.__cause__
            outcome = Outcome([], (perf_counter() - start) / len(group.numbers), 0.0, error.traceback)
            yield from ((number, outcome) for number in group.numbers)
            return
        self._wanted = (
            job.scoring.metrics_for(type(group.learners[0].prototype)) if job.scoring and stage.scored else {}
        )
        self._truths = [_as_truth(self._targets(rows)) for rows in self._scored_rows] if self._wanted else []
        stage.is_shared |= len(group.learners) > 1
        self._is_spared, shared_time = not stage.is_shared or group.learners[0].spares_its_input, None
        for at, fitted in self._fits(stage):
            fitted_at = perf_counter()
            if shared_time is None:
                shared_time, start = (fitted_at - start) / len(group.numbers), fitted_at
            fit_time = shared_time + (fitted_at - start)
            if isinstance(fitted, str):
                yield group.numbers[at], Outcome([], fit_time, 0.0, fitted)
            else:
                scores, kept = self._judge(at, fitted, stage)
                yield group.numbers[at], Outcome(scores, fit_time, perf_counter() - fitted_at, None, kept)
            start = perf_counter()
        for node, is_wanted in zip(group.nodes, group.wanted_later, strict=True):
            if not is_wanted:
                self._store.drop(self._unit.fold_number, node)
        for node, held in reversed(self._stages.items()):  # the last saves most
            self._store.hold(self._unit.fold_number, node, held)

    def _last_stage(self) -> Stage:
        """From the furthest one that is held, through the steps that remain."""
        group = self._group
        for level in reversed(range(len(group.nodes))):
            if stage := self._store.get(self._unit.fold_number, group.nodes[level]):
                break
        else:
            stage = self._first_stage()
        for at, step in enumerate((*group.prefix, group.learners[0])[level:], start=level):
            # Taking the rows again costs no more than the copy that an estimator would need.
            if group.wanted_later[at] and (at or step.spares_its_input):
                stage.is_shared, self._stages[group.nodes[at]] = True, stage
            if at < len(group.prefix):
                stage = self._after(step, stage)
        return stage

    def _first_stage(self) -> Stage:
        training = self._table(self._train)
        scored = (
            [self._table(self._unit.fold.test), training][: len(self._scored_rows)] if self._answers_suffice else []
        )
        return Stage((), training, scored, is_shared=len(scored) > 1)

    def _after(self, step: Step, stage: Stage) -> Stage:
        transformer, is_spared = step.build(), step.spares_its_input
        if step.is_passed_over:
            return Stage((*stage.fitted, transformer), stage.training, stage.scored, stage.is_shared)
        X, keywords = stage.lent(stage.training, is_spared), self._keywords_of(step)
        context = reusing(stage.memo if stage.is_shared and sharing_of(transformer) else None)
        try:
            if hasattr(transformer, "fit_transform"):
                training = context.run(transformer.fit_transform, X, self._y, **keywords)
            else:
                training = transformer.fit(X, self._y, **keywords).transform(X)
        except Exception as error:
            raise _StepError(error, format_exc()) from None
        scored = []
        with suppress(Exception):  # which the scorers will meet again, and report
            scored = [transformer.transform(stage.lent(table, is_spared)) for table in stage.scored]
        return Stage((*stage.fitted, transformer), training, scored, stage.is_shared and is_spared)

    def _fits(self, stage: Stage) -> Iterator[tuple[int, Any]]:
        """Each learner's position in the group, and either it fitted, a stand-in, or the traceback of its failure."""
        learners, keywords = self._group.learners, self._keywords_of(self._group.learners[0])
        sharing, waiting = sharing_of(learners[0].prototype), dict.fromkeys(range(len(learners)))
        is_reused = sharing is not None and (
            len(learners) > 1 or self._group.nodes[-1] in self._stages or bool(stage.memo)
        )
        context = reusing(stage.memo if is_reused else None)

        def build(at: int) -> Any:
            learner = learners[at].build()
            if is_reused and sharing and sharing.draws and learner.random_state is None:
                if stage.seed is None:
                    stage.seed = int(np.random.randint(_MOST_SEEDS))
                learner.random_state = stage.seed
                self._seeded.add(at)
            return learner

        if sharing and len(learners) > 1 and keywords.keys() <= {"sample_weight"}:
            candidates, X = [build(at) for at in waiting], stage.lent(stage.training, self._is_spared)
            for at, fitted in _until_it_fails(context, sharing.fit_together(candidates, X, self._y, **keywords)):
                del waiting[at]
                yield at, fitted
                candidates[at] = None  # or all would be held until the last is scored
        for at in waiting:
            yield at, self._fit_alone(build(at), stage.lent(stage.training, self._is_spared), keywords, context)

    def _fit_alone(self, learner: Any, X: Any, keywords: dict[str, Any], context: Context) -> Any:
        tables = (X,) if self._y is None and self._group.pipeline is None else (X, self._y)
        try:
            with ExitStack() as ending:
                if self._unit.watched:
                    (search, task), given = self._unit.watched, data_for_callbacks(X, self._y, keywords)
                    ending.enter_context(task.propagate_callback_context(learner))
                    task.call_on_fit_task_begin(estimator=search, **given)
                    ending.callback(task.call_on_fit_task_end, estimator=search, **given)
                context.run(learner.fit, *tables, **keywords)
        except Exception:
            if self._job.is_strict:
                raise
            return format_exc()
        return learner

    def _judge(self, at: int, fitted: Any, stage: Stage) -> tuple[list[Scores], Any]:
        job, whole = self._job, None
        if type(fitted) is StandIn:
            like, answer = fitted.like, fitted.answer
        else:
            like, answer = fitted, partial(_answer, fitted, stage, self._is_spared)
        found = []
        for part, keywords in enumerate(self._score_keywords):
            assert job.scoring is not None
            scores = {}
            if self._wanted:
                scores = of_answers(self._wanted, like, answer, stage.scored[part], self._truths[part], keywords)
            if len(scores) < len(job.scoring.given):
                whole, rows = self._whole(at, fitted, stage) if whole is None else whole, self._scored_rows[part]
                X, y = self._table(rows), self._targets(rows)
                scores |= job.scoring.of_estimator(whole, X, y, keywords, scores, job.is_strict)
            found.append(scores)
        if job.keep is None:
            return found, None
        return found, job.keep(
            self._whole(at, fitted, stage) if whole is None else whole, partial(self._table, self._unit.fold.test)
        )

    def _whole(self, at: int, fitted: Any, stage: Stage) -> Any:
        learner = fitted.estimator() if type(fitted) is StandIn else fitted
        if at in self._seeded:
            learner.random_state = None
        return self._group.assembled([*stage.fitted, learner])

    def _table(self, rows: np.ndarray) -> Any:
        X = self._job.X
        if not self._group.is_pairwise:
            return _own_rows(X, rows)
        if getattr(X, "shape", None) != (self._unit.fold.n_rows,) * 2:
            raise InputError(
                "X should be a square array or sparse matrix, since it holds precomputed values between rows."
            )
        return (X if is_sparse(X) else np.asarray(X))[np.ix_(rows, self._train)]

    def _targets(self, rows: np.ndarray) -> Any:
        return None if self._job.y is None else _own_rows(self._job.y, rows)

    def _by_row(self, keywords: Mapping[str, Any], rows: np.ndarray) -> dict[str, Any]:
        return take_metadata(keywords, self._unit.fold.n_rows, rows) if keywords else {}

    def _keywords_of(self, step: Step) -> dict[str, Any]:
        if step.name is None:
            return self._fit_keywords
        start = f"{step.name}__"
        return {key.removeprefix(start): value for key, value in self._fit_keywords.items() if key.startswith(start)}


def data_for_callbacks(X: Any, y: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    weights = keywords.get("sample_weight")
    return {"X": X, "y": y, "metadata": None if weights is None else {"sample_weight": weights}}


class _StepError(Exception):
    """A transformer's fit has failed, which is the candidate's failure and not the search's."""

    def __init__(self, cause: Exception, traceback: str) -> None:
        self.cause, self.traceback = cause, traceback


def _until_it_fails(context: Context, fits: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Fitted alone, the candidates that remain show which of them is at fault."""
    while True:
        try:
            fit = context.run(next, fits)
        except Exception:  # StopIteration too
            return
        yield fit


def _answer(learner: Any, stage: Stage, is_spared: bool, method: str, table: Any) -> Any:
    return getattr(learner, method)(stage.lent(table, is_spared))


def _own_rows(table: Any, rows: np.ndarray) -> Any:
    taken = take_rows(table, rows)
    return deepcopy(taken) if taken is table else taken


def _as_truth(y: Any) -> Any:
    return np.asarray(y) if len(getattr(y, "shape", ())) == 1 else y
