"""The outcomes so far, and the arrays of scores and times that follow from them."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from briskit._errors import InputError
from briskit.model_selection._scoring import ONLY, Scoring
from briskit.model_selection._units import Outcome

PARTS = ("test", "train")


class Record:
    def __init__(self, n_candidates: int, n_folds: int) -> None:
        self.n_folds, self.n_fits, self.n_done = n_folds, n_candidates * n_folds, 0
        self.by_candidate: list[dict[int, Outcome]] = [{} for _ in range(n_candidates)]  # and by fold
        self.has_a_result = False  # whether any candidate is finished, and has not failed on every fold

    def add(self, candidate: int, fold: int, outcome: Outcome) -> None:
        outcomes = self.by_candidate[candidate]
        self.n_done += fold not in outcomes
        outcomes[fold] = outcome
        if not self.has_a_result and len(outcomes) == self.n_folds:
            self.has_a_result = any(each.error is None for each in outcomes.values())

    def finished(self) -> list[int]:
        return [candidate for candidate, outcomes in enumerate(self.by_candidate) if len(outcomes) == self.n_folds]

    def outcomes(self) -> list[Outcome]:
        """Of the finished candidates, one after another."""
        return [self.by_candidate[candidate][fold] for candidate in self.finished() for fold in range(self.n_folds)]


def as_arrays(outcomes: Sequence[Outcome], scoring: Scoring, n_parts: int, error_score: Any) -> dict[str, np.ndarray]:
    """The times, and the scores under keys such as "test_score" or "train_f1"."""
    arrays = {
        "fit_time": np.array([outcome.fit_time for outcome in outcomes]),
        "score_time": np.array([outcome.score_time for outcome in outcomes]),
    }
    for name in score_names(outcomes, scoring):
        for part in range(n_parts):
            scores = [each.scores[part].get(name, error_score) if each.scores else error_score for each in outcomes]
            arrays[f"{PARTS[part]}_{name or 'score'}"] = np.array(scores, np.float64)
    return arrays


def score_names(outcomes: Sequence[Outcome], scoring: Scoring) -> list[str]:
    """A callable shows only by what it returns whether it gives several."""
    if scoring.is_several:
        return list(scoring.given)
    return next((list(each.scores[0]) for each in outcomes if each.scores and each.scores[0]), [ONLY])


def report_failures(outcomes: Sequence[Outcome], error_score: Any, *, needs_one: bool = True) -> None:
    errors = Counter(outcome.error for outcome in outcomes if outcome.error is not None)
    if not errors:
        return
    first, n_failed = next(iter(errors)), errors.total()
    details = "".join(f"\n\n{count} of them with:\n{error}" for error, count in errors.items())
    advice = "Any row numbers count within a fold. With error_score='raise' the first failure stops the search."
    if needs_one and n_failed == len(outcomes):
        raise InputError(f"All the {n_failed} fits failed, the first with {_cause_in(first)} {advice}{details}")
    message = f"{n_failed} fits failed out of a total of {len(outcomes)}, and score {error_score}. {advice}{details}"
    warnings.warn(message, FitFailedWarning, stacklevel=4)


def _cause_in(traceback: str) -> str:
    """Its last line that is not indented, and so not part of a frame."""
    after_frames = traceback.rpartition('\n  File "')[2].splitlines()[1:]
    return next((line for line in after_frames if not line.startswith(" ")), "an unknown error.")
