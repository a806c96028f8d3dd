"""The course of a search: make the candidates and folds, run them, rank them, and fit the best on all rows."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from copy import copy
from math import inf
from numbers import Integral
from time import perf_counter
from typing import Any, ClassVar, Self

from sklearn.callback import CallbackSupportMixin, with_callbacks

from briskit._errors import InputError
from briskit._parameters import BOOLEAN, CALLABLE, NONE, instance_of, number
from briskit.model_selection._best import BestOfSearch
from briskit.model_selection._candidates import Group
from briskit.model_selection._checkpoint import Checkpoint
from briskit.model_selection._folds import by_rows, make_folds
from briskit.model_selection._progress import Progress
from briskit.model_selection._record import Record, as_arrays, report_failures, score_names
from briskit.model_selection._request import CHOICES, groups_for, job_for
from briskit.model_selection._results import tabulate
from briskit.model_selection._routing import is_routing_enabled, route, weighing_scores
from briskit.model_selection._schedule import Workers, run_units, units_of
from briskit.model_selection._scoring import ONLY, SCORING, Scoring
from briskit.model_selection._units import Job, Unit, data_for_callbacks


class Search(CallbackSupportMixin, BestOfSearch):
    """A subclass says what its candidates are."""

    _choices: ClassVar = {
        **CHOICES,
        "scoring": SCORING,
        "refit": (BOOLEAN, instance_of("the name of a scorer", str), CALLABLE),
        "return_train_score": (BOOLEAN,),
        "time_limit": (NONE, number("(0, inf]")),
        "checkpoint": (NONE, instance_of("a path", str, os.PathLike)),
    }

    n_jobs: int | None
    verbose: int
    pre_dispatch: Any
    error_score: Any
    return_train_score: bool
    time_limit: float | None

    def _candidates(self, seed: int | None) -> Iterable[dict[str, Any]]:
        """`seed` takes the place of a `random_state` of None."""
        raise NotImplementedError

    @with_callbacks
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, and fit the best one on all rows.

        Parameters
        ----------
        X, y : table, array, sparse matrix or list
        **params
            `groups` goes to the splitter and the others to the estimator's `fit`, with `sample_weight` also to the
            scorers. With scikit-learn's metadata routing, each goes where it was requested.

        Returns
        -------
        self
        """
        scoring = self._scoring_to_search_by()
        deadline = perf_counter() + (self.time_limit or inf)
        self._forget_fit()
        X, y = by_rows(X, y)
        groups = None if is_routing_enabled() else params.pop("groups", None)
        routed = weighing_scores(route(self, self.estimator, self.cv, scoring, params, groups), scoring)
        job = job_for(X, y, scoring, routed, self.error_score, scores_training=bool(self.return_train_score))

        checkpoint = None if self.checkpoint is None else Checkpoint(self.checkpoint)
        seed = None if checkpoint is None else checkpoint.seed
        candidates, folds = (
            list(self._candidates(seed)),
            make_folds(_seeded(self.cv, seed), self.estimator, X, y, **routed.split),
        )
        if not candidates:
            raise InputError("There are no candidates to try. Give at least one dict of parameters.")
        record, is_watched = Record(len(candidates), len(folds)), "_skl_callbacks" in vars(self)
        plan = groups_for(self.estimator, candidates, routed, shares=not is_watched)
        if checkpoint:
            checkpoint.resume(record, self._marks(job, candidates, folds))

        with self._task(job, None, "fit", max_subtasks=1 + bool(self.refit)) as whole:
            try:
                self._search(job, units_of(plan, folds, record), record, candidates, checkpoint, deadline, whole)
            except KeyboardInterrupt as interruption:
                if record.has_a_result:
                    self._rank(record, candidates, scoring)
                    interruption.add_note(f"cv_results_ holds the {len(record.finished())} finished candidates.")
                raise
            self._rank(record, candidates, scoring)
            if self.refit:
                self._refit(job, plan, record.finished()[self.best_index_], whole)
        return self

    def _scoring_to_search_by(self) -> Scoring:
        self._check_parameters(but=["scoring"] * self._has_lost_its_scorer())
        scoring = self._scoring()
        if scoring.is_several:
            self._check_refit(list(scoring.given))
        return scoring

    def _check_refit(self, names: list[str]) -> None:
        if self.refit and not callable(self.refit) and self.refit not in names:
            raise InputError(
                f"With several scores, refit must be the one to choose by ({', '.join(map(repr, names))}), a function "
                f"that chooses, or False. Got {self.refit!r}."
            )

    def _marks(self, job: Job, candidates: list[dict[str, Any]], folds: list[Any]) -> dict[str, Any]:
        return {
            "other data": [job.X, job.y],
            "other weights or fit parameters": [job.fit_keywords, job.score_keywords],
            "another grid": candidates,
            "another estimator": self.estimator,
            "other folds": folds,
            "other scoring": [self.scoring, job.scores_training, job.is_strict],
        }

    def _search(
        self,
        job: Job,
        units: list[Unit],
        record: Record,
        candidates: list[dict[str, Any]],
        checkpoint: Checkpoint | None,
        deadline: float,
        whole: Any,
    ) -> None:
        with ExitStack() as ending:
            task = ending.enter_context(
                self._task(None, whole, "search", max_subtasks=len(units), sequential_subtasks=False)
            )
            if task:
                units = [
                    unit._replace(watched=(self, task.subcontext("candidate-split-evaluation", task_id=at)))
                    for at, unit in enumerate(units)
                ]
            progress = ending.enter_context(Progress(record, candidates, self.verbose))
            if checkpoint:
                ending.callback(checkpoint.write)
            run_units(job, units, record, Workers(self.n_jobs, self.pre_dispatch), progress, checkpoint, deadline)

    def _rank(self, record: Record, candidates: list[dict[str, Any]], scoring: Scoring) -> None:
        outcomes, finished = record.outcomes(), [candidates[number] for number in record.finished()]
        report_failures(outcomes, self.error_score)
        names = score_names(outcomes, scoring)
        is_several = names != [ONLY]
        if is_several:
            self._check_refit(names)
        arrays = as_arrays(outcomes, scoring, 1 + bool(self.return_train_score), self.error_score)
        self.cv_results_ = results = tabulate(arrays, finished, record.n_folds)
        self.multimetric_, self.n_splits_, self.is_complete_ = (
            is_several,
            record.n_folds,
            len(finished) == len(candidates),
        )
        if callable(self.refit):
            self.best_index_ = _chosen_by(self.refit, results)
        elif self.refit or not is_several:
            name = self.refit if is_several else "score"
            self.best_index_ = results[f"rank_test_{name}"].argmin()
            self.best_score_ = results[f"mean_test_{name}"][self.best_index_]
        else:
            return
        self.best_params_ = finished[self.best_index_]

    def _refit(self, job: Job, plan: list[Group], number: int, whole: Any) -> None:
        best = next(group for group in plan if number in group.numbers).build(number)
        with self._task(job, whole, "refit-with-best-params", passed_to=best):
            start = perf_counter()
            best.fit(*((job.X,) if job.y is None else (job.X, job.y)), **job.fit_keywords)
            refit_time = perf_counter() - start
        self.best_estimator_, self.refit_time_ = best, refit_time

    @contextmanager
    def _task(self, job: Job | None, parent: Any, name: str, passed_to: Any = None, **options: Any) -> Iterator[Any]:
        """A task of the search as scikit-learn's callbacks see it, or None if there are none."""
        if "_skl_callbacks" not in vars(self):
            yield None
            return
        task = parent.subcontext(name, **options) if parent else self._init_callback_context(name, **options)
        given = {} if job is None else data_for_callbacks(job.X, job.y, job.fit_keywords)
        with nullcontext() if passed_to is None else task.propagate_callback_context(passed_to):
            task.call_on_fit_task_begin(estimator=self, **given)
            yield task
        task.call_on_fit_task_end(estimator=self, **given)


def _seeded(cv: Any, seed: int | None) -> Any:
    if seed is None or getattr(cv, "random_state", 0) is not None:
        return cv
    seeded = copy(cv)
    seeded.random_state = seed
    return seeded


def _chosen_by(choose: Callable[[Mapping[str, Any]], Any], results: dict[str, Any]) -> int:
    index, n_candidates = choose(results), len(results["params"])
    if not isinstance(index, Integral):
        raise TypeError(f"The function given as refit must return a candidate's position, not {index!r}.")
    if not 0 <= int(index) < n_candidates:
        raise IndexError(f"The function given as refit returned {index}, but there are {n_candidates} candidates.")
    return int(index)
