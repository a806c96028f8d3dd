"""The scores by which models are chosen and judged. An undefined one is NaN."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from briskit import metrics
from briskit._errors import InputError, nearest_names
from briskit.metrics._of_scores import mean_surprise


class Outcome(NamedTuple):
    """True values beside a model's answers: numbers, or a row of probabilities for each position of a class."""

    y: np.ndarray
    answers: np.ndarray
    weights: np.ndarray | None = None
    positive: int | None = None

    def judged_classes(self) -> list[int]:
        """The positive class of two, else every class that occurs."""
        return np.unique(self.y).tolist() if self.positive is None else [self.positive]


class Metric(NamedTuple):
    name: str
    title: str
    compute: Callable[[Outcome], float]
    higher_is_better: bool = True

    def loss(self, score: float) -> float:
        return -score if self.higher_is_better else score


def _log_loss(outcome: Outcome) -> float:
    """By hand, since a label that training lacked has no column. It counts as all but ruled out, as in scikit-learn."""
    known = np.flatnonzero(outcome.y < outcome.answers.shape[1])
    chances = np.zeros(len(outcome.y))
    chances[known] = outcome.answers[known, outcome.y[known]]
    return mean_surprise(chances, outcome.weights)


def _of_ranking(score: Callable[..., float], outcome: Outcome) -> float:
    """The mean over the judged classes, each against the rest."""
    y, answers, weights, _ = outcome
    judged = [code for code in outcome.judged_classes() if code < answers.shape[1] and 0 < np.sum(y == code) < len(y)]
    scores = [score(y == code, answers[:, code], sample_weight=weights) for code in judged]
    return float(np.mean(scores)) if scores else math.nan


def _of_labels(score: Callable[..., float], outcome: Outcome) -> float:
    y, answers, weights, positive = outcome
    if positive is not None and positive not in y:
        return math.nan
    labels = outcome.judged_classes()
    return score(y, answers.argmax(axis=1), labels=labels, average="macro", sample_weight=weights, zero_division=0)


def _accuracy(outcome: Outcome) -> float:
    return metrics.accuracy_score(outcome.y, outcome.answers.argmax(axis=1), sample_weight=outcome.weights)


def _balanced_accuracy(outcome: Outcome) -> float:
    return _of_labels(metrics.recall_score, outcome._replace(positive=None))


def _of_numbers(score: Callable[..., float], outcome: Outcome) -> float:
    return score(outcome.y, outcome.answers, sample_weight=outcome.weights)


def _r2(outcome: Outcome) -> float:
    return _of_numbers(metrics.r2_score, outcome) if np.ptp(outcome.y) else math.nan


CLASS_METRICS = (
    Metric("log_loss", "log loss", _log_loss, higher_is_better=False),
    Metric("auc", "AUC", partial(_of_ranking, metrics.roc_auc_score)),
    Metric("average_precision", "average precision", partial(_of_ranking, metrics.average_precision_score)),
    Metric("accuracy", "accuracy", _accuracy),
    Metric("balanced_accuracy", "balanced accuracy", _balanced_accuracy),
    Metric("f1", "F1", partial(_of_labels, metrics.f1_score)),
    Metric("precision", "precision", partial(_of_labels, metrics.precision_score)),
    Metric("recall", "recall", partial(_of_labels, metrics.recall_score)),
)
NUMBER_METRICS = (
    Metric("rmse", "RMSE", partial(_of_numbers, metrics.root_mean_squared_error), higher_is_better=False),
    Metric("mae", "MAE", partial(_of_numbers, metrics.mean_absolute_error), higher_is_better=False),
    Metric("r2", "R2", _r2),
)
METRICS = {metric.name: metric for metric in (*CLASS_METRICS, *NUMBER_METRICS)}
_OTHER_NAMES = {"roc_auc": "auc", "logloss": "log_loss"}


def find_metric(name: object, among: tuple[Metric, ...]) -> Metric:
    key = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    metric = METRICS.get(_OTHER_NAMES.get(key, key))
    if metric is None or metric not in among:
        names = [each.name for each in among]
        if metric:
            task = "classification" if metric in CLASS_METRICS else "regression"
            raise InputError(f"The metric {name!r} is for {task}. For this task, choose from {', '.join(names)}.")
        advice = f" Did you mean {near[0]!r}?" if (near := nearest_names(key, names)) else ""
        raise InputError(f"{name!r} is not a metric.{advice} Choose from {', '.join(names)}.")
    return metric


def all_scores(outcome: Outcome) -> dict[str, float | None]:
    """Every metric of the task, by name; None where these rows do not define it."""
    suitable = CLASS_METRICS if outcome.answers.ndim == 2 else NUMBER_METRICS
    scores = {metric.name: float(metric.compute(outcome)) for metric in suitable}
    return {name: score if math.isfinite(score) else None for name, score in scores.items()}
