"""The cross-validated scores of subsets of the columns, all on the same folds.

A learner that declares a `_column_sharing` answers for all candidates of a step at once. Whatever it passes over, and
any other estimator, goes the way of `cross_val_score`.
"""

from typing import Any

import numpy as np
from sklearn import get_config

from briskit._column_sharing import Trials, acts_by_column, column_sharing_of
from briskit._engines.columns.numbers import are_finite
from briskit._errors import InputError
from briskit._runtime import serial_blas
from briskit._table import take_columns, take_rows
from briskit._table.tables import is_sparse
from briskit.feature_selection._wrapper import Validation
from briskit.model_selection._folds import Fold
from briskit.model_selection._record import Record, report_failures
from briskit.model_selection._request import groups_for, job_for
from briskit.model_selection._schedule import Workers, run_units, units_of
from briskit.model_selection._scoring import ONLY, of_answers
from briskit.model_selection._units import Outcome


class SubsetScores:
    def __init__(self, estimator: Any, validation: Validation, n_jobs: int | None) -> None:
        X, y, folds, scoring, routed = validation
        self._job, self._folds, self._workers = job_for(X, y, scoring, routed, np.nan), folds, Workers(n_jobs)
        [self._group] = groups_for(estimator, [{}], routed)
        learner, steps = self._group.learners[0].prototype, self._group.prefix
        self._metrics = scoring.metrics_for(type(learner))
        is_plain = isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not (y is None or is_sparse(y))
        is_plain = is_plain and all(step.is_passed_over or acts_by_column(step.prototype) for step in steps)
        is_plain = is_plain and bool(self._metrics) and not (routed.fit or routed.score) and are_finite(X)
        self._sharing = column_sharing_of(learner) if is_plain else None
        self._holds_folds = is_plain and 8 * X.size * len(folds) <= get_config()["working_memory"] * 2**20
        self._held: dict[int, Trials | None] = {}

    def of_step(self, chosen: np.ndarray, candidates: np.ndarray, adds: bool) -> np.ndarray:
        """The mean score of the `chosen` columns with, or without, each candidate. Both lists rise. Not all are NaN."""
        scores = np.full((len(candidates), len(self._folds)), np.nan)
        if self._sharing:
            with serial_blas():
                for number, fold in enumerate(self._folds):
                    if trials := self._trials(number):
                        self._score_trials(trials, trials.try_each(chosen, candidates, adds), fold, scores[:, number])
        for at in np.flatnonzero(np.isnan(scores).any(axis=1)).tolist():
            scores[at] = self._alone(np.setxor1d(chosen, candidates[at : at + 1], assume_unique=True))
        means = np.asarray(scores.mean(axis=1))
        if np.isnan(means).all():
            self._outcomes(np.setxor1d(chosen, candidates[:1]), is_strict=True)  # which raises the cause, if any
            raise InputError("Every column scored NaN on some fold. Use larger folds, or another scoring.")
        return means

    def _score_trials(self, trials: Trials, results: Any, fold: Fold, scores: np.ndarray) -> None:
        truth = np.asarray(take_rows(self._job.y, fold.test))
        for at, result in results:
            found = of_answers(
                self._metrics, trials.like, lambda method, result: trials.answer(result, method), result, truth, {}
            )
            scores[at] = found.get(ONLY, np.nan)

    def _trials(self, number: int) -> Trials | None:
        if number in self._held:
            return self._held[number]
        assert self._sharing is not None
        fold = self._folds[number]
        training, tests = (take_rows(self._job.X, rows) for rows in (fold.train, fold.test))
        y = take_rows(self._job.y, fold.train)
        try:
            for step in (step for step in self._group.prefix if not step.is_passed_over):
                transformer = step.build().fit(training, y)
                training, tests = transformer.transform(training.copy()), transformer.transform(tests.copy())
            training, tests = (np.asarray(each, np.float64) for each in (training, tests))
            trials = self._sharing(self._group.learners[0].build(), training, y, tests) if len(tests) else None
        except ValueError:  # the fits that take its place will report it
            trials = None
        if self._holds_folds or trials is None:
            self._held[number] = trials
        return trials

    def _alone(self, columns: np.ndarray) -> list[float]:
        outcomes = self._outcomes(columns, is_strict=False)
        if all(each.error for each in outcomes):
            self._outcomes(columns, is_strict=True)  # which raises the estimator's own error
        report_failures(outcomes, np.nan)
        return [each.scores[0].get(ONLY, np.nan) if each.scores else np.nan for each in outcomes]

    def _outcomes(self, columns: np.ndarray, is_strict: bool) -> list[Outcome]:
        record = Record(1, len(self._folds))
        job = self._job._replace(X=take_columns(self._job.X, columns), is_strict=is_strict)
        run_units(job, units_of([self._group], self._folds, record), record, self._workers)
        return record.outcomes()
