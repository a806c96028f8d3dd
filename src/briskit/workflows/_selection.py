"""Choosing a model: hold rows out, cross-validate on the rest, judge the winner once, and refit on all."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from briskit._errors import InputError
from briskit._runtime import progress_to, report_progress
from briskit.ensemble._boosting import Boosting
from briskit.workflows._examples import Examples
from briskit.workflows._expansion import Expander, Expansion
from briskit.workflows._portfolio import Candidate, Effort
from briskit.workflows._predictor import Predictor
from briskit.workflows._splits import Split, split_rows
from briskit.workflows._stopping import with_best_rounds
from briskit.workflows.metrics import METRICS, Metric, Outcome, all_scores

FEWEST_FOR_HOLDOUT = 20
_HOLDOUT_PARTS = 5


class Standing(NamedTuple):
    """A row of the leaderboard: the mean and standard deviation over the folds, or why the candidate failed."""

    model: str
    settings: str
    score: float | None
    spread: float | None
    error: str | None = None

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        score, spread, error = _number(state["score"]), _number(state["spread"]), state["error"]
        return cls(str(state["model"]), str(state["settings"]), score, spread, None if error is None else str(error))


@dataclass(frozen=True)
class Holdout:
    """Every metric of the task for the winner and the constant baseline, on rows that played no part in the choice."""

    rows: int
    scores: dict[str, float | None]
    baseline: dict[str, float | None]

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        names = [METRICS[name].name for name in state["scores"]]
        scores, baseline = ({name: _number(state[key][name]) for name in names} for key in ("scores", "baseline"))
        return cls(int(state["rows"]), scores, baseline)


def _number(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


class Selection(NamedTuple):
    predictor: Predictor
    leaderboard: list[Standing]
    n_folds: int
    holdout: Holdout | None
    expansion: Expansion


class Contest:
    """Compares candidates on one table by one metric. Rows of one group are never on both sides of a split."""

    def __init__(
        self,
        examples: Examples,
        expander: Expander,
        groups: np.ndarray,
        metric: Metric,
        positive: int | None,
        seed: int,
    ) -> None:
        self.expander = expander
        self.examples, self.groups, self.metric, self.positive, self.seed = examples, groups, metric, positive, seed
        self._fits_done = self._fits_planned = 0

    def choose(self, candidates: list[Candidate], effort: Effort) -> Selection:
        rows, held_out = np.arange(len(self.groups)), None
        if len(np.unique(self.groups)) >= FEWEST_FOR_HOLDOUT:
            rows, held_out = self._split(rows, _HOLDOUT_PARTS)[0]
        folds = self._folds(rows, effort)
        self._fits_planned = len(folds) * len(candidates) + (held_out is not None) + 1

        ranked = self._cross_validate(candidates, folds)
        winner = ranked[0][0]
        holdout = None
        if held_out is not None:
            with self._fitting(f"Scoring the winner on {len(held_out):,} held-out rows"):
                holdout = self._judge(winner, rows, held_out)
        with self._fitting(f"Refitting on all {len(self.groups):,} rows"):
            expansion, examples = self.expander.learn(self.examples, self.groups, self.seed)
            predictor = self._fit(winner, examples, self.groups)
        return Selection(predictor, [standing for _, standing in ranked], len(folds), holdout, expansion)

    def _sides(self, train_rows: np.ndarray, test_rows: np.ndarray) -> tuple[Examples, Examples]:
        """Both sides of a split as learners take them, by what the training side alone teaches."""
        expansion, train = self.expander.learn(self.examples.take(train_rows), self.groups[train_rows], self.seed)
        test = self.examples.take(test_rows)
        return train, test._replace(X=expansion.apply(test.X))

    def _split(self, rows: np.ndarray, n_parts: int) -> list[Split]:
        classes = self.examples.y[rows] if self.examples.n_classes else None
        return [(rows[train], rows[test]) for train, test in split_rows(self.groups[rows], classes, n_parts, self.seed)]

    def _folds(self, rows: np.ndarray, effort: Effort) -> list[Split]:
        """Those in which the metric is defined: AUC is not, say, in a fold that lacks the positive class."""
        if (self.groups == self.groups[0]).all():
            raise InputError(
                "All rows are in one group, so none can be set apart for scoring. Give two or more groups."
            )
        folds: list[Split] = []
        for train, test in self._split(rows, effort.n_folds):
            examples = self.examples._replace(X=self.examples.X.matrix).take(test)
            if not math.isnan(self._score(Predictor.fit(None, examples, self.metric), examples)):
                folds.append((train, test))
            if sum(len(test) for _, test in folds) >= effort.enough_test_rows:
                break
        if not folds:
            raise InputError(
                f"The table has too few rows of differing targets to compute {self.metric.title} in any fold. "
                "Add rows, or choose another metric."
            )
        return folds

    def _cross_validate(self, candidates: list[Candidate], folds: list[Split]) -> list[tuple[Candidate, Standing]]:
        """Best first. A candidate that fails, or scores NaN, ranks last."""
        scores: list[list[float]] = [[] for _ in candidates]
        failures: dict[int, Exception] = {}
        for number, (train_rows, test_rows) in enumerate(folds, 1):
            train, test = self._sides(train_rows, test_rows)
            for index, candidate in enumerate(candidates):
                with self._fitting(f"Cross-validating {len(candidates)} candidates, fold {number} of {len(folds)}"):
                    try:
                        if index not in failures:
                            scores[index].append(self._try(self._fit(candidate, train, self.groups[train_rows]), test))
                    except Exception as error:
                        failures[index] = error.with_traceback(None)
        learners = [index for index, candidate in enumerate(candidates) if candidate.learner is not None]
        if all(index in failures for index in learners):
            cause = failures[learners[0]]
            raise InputError(f"Every learner failed. The first, {candidates[learners[0]].name}: {cause}") from cause
        standings = [_standing(each, scores[index], failures.get(index)) for index, each in enumerate(candidates)]
        return sorted(zip(candidates, standings, strict=True), key=lambda pair: self._loss(pair[1]))

    def _fit(self, candidate: Candidate, train: Examples, groups: np.ndarray) -> Predictor:
        learner = candidate.learner
        if isinstance(learner, Boosting):
            learner = with_best_rounds(learner, train, groups, self.seed)
        return Predictor.fit(learner, train, self.metric)

    def _try(self, predictor: Predictor, test: Examples) -> float:
        score = self._score(predictor, test)
        if not math.isfinite(score):
            raise ValueError(f"its {self.metric.title} is {score}")
        return score

    def _loss(self, standing: Standing) -> float:
        """Rounded, so that a forest whose trees never split ties with the baseline, which is listed first."""
        return math.inf if standing.score is None else self.metric.loss(float(f"{standing.score:.11e}"))

    def _score(self, predictor: Predictor, test: Examples) -> float:
        answers = predictor.answer(test.X)
        if np.isnan(answers).any():
            raise ValueError("it predicts NaN")
        return float(self.metric.compute(Outcome(test.y, answers, test.weights, self.positive)))

    def _judge(self, winner: Candidate, rows: np.ndarray, held_out: np.ndarray) -> Holdout:
        train, test = self._sides(rows, held_out)
        predictor = self._fit(winner, train, self.groups[rows])
        scores, baseline = (
            all_scores(Outcome(test.y, answers, test.weights, self.positive))
            for answers in (predictor.answer(test.X), predictor.constant_answer(len(held_out)))
        )
        return Holdout(len(held_out), scores, baseline)

    @contextmanager
    def _fitting(self, label: str) -> Iterator[None]:
        """One step of the progress. The learner's own reports would only drown it."""
        report_progress(label, self._fits_done, self._fits_planned)
        with progress_to(lambda *_: None):
            yield
        self._fits_done += 1
        report_progress(label, self._fits_done, self._fits_planned)


def _standing(candidate: Candidate, scores: list[float], failure: Exception | None) -> Standing:
    if failure is not None:
        return Standing(candidate.name, candidate.settings, None, None, f"{type(failure).__name__}: {failure}")
    spread = float(np.std(scores, ddof=1)) if len(scores) > 1 else None
    return Standing(candidate.name, candidate.settings, float(np.mean(scores)), spread)
