"""How well probabilities or other scores tell classes apart."""

from typing import Any

import numpy as np

from briskit.metrics._tally import Tally
from briskit.metrics._usual import FLOAT64, as_plain, coded, expect, for_usual_input, is_named, mean_of, usual_weights

_EPSILON = float(np.finfo(np.float64).eps)


def _read(y_true: Any, y_score: Any, sample_weight: Any) -> tuple[list[Any], np.ndarray, np.ndarray, np.ndarray | None]:
    """The classes, each of which has weight; their codes; a score for each row of two classes, or for each class."""
    classes, codes = coded(as_plain(y_true))
    scores, weights = as_plain(y_score), usual_weights(sample_weight, len(codes))
    expect(len(classes) > 1 and scores.dtype.kind in "biuf" and np.isfinite(scores).all())
    expect(scores.shape == (len(codes), len(classes)) or (scores.shape == codes.shape and len(classes) == 2))
    expect(weights is None or np.bincount(codes, weights).all())
    return classes, codes, scores, weights


def _add_up_to_one(shares: np.ndarray) -> bool:
    return bool(np.abs(shares.sum(axis=1) - 1).max() < 1e-8)


def mean_surprise(chances: np.ndarray, weights: np.ndarray | None) -> float:
    """The log loss, given the probability of each row's true class. A probability of 0 counts as a tiny one."""
    return -float(np.average(np.log(np.minimum(np.maximum(chances, _EPSILON), 1 - _EPSILON)), weights=weights))


@for_usual_input
def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = "deprecated",
) -> float:
    """The mean of -log(the true class's probability). It takes the arguments of scikit-learn's function.

    Examples
    --------
    >>> round(log_loss(["no", "yes"], [0.5, 0.5]), 4)
    0.6931
    """
    expect(normalize is True and labels is None and is_named(y_pred, "deprecated"))
    _, codes, shares, weights = _read(y_true, y_proba, sample_weight)
    expect(shares.dtype == FLOAT64 and shares.min() >= 0 and shares.max() <= 1)
    if shares.ndim == 1:
        return mean_surprise(np.where(codes, shares, 1 - shares), weights)
    expect(_add_up_to_one(shares))
    return mean_surprise(shares[np.arange(len(codes)), codes], weights)


def _area_under_roc(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> float:
    """Points amid equal steps are left out, as in scikit-learn, so that the sum rounds alike and ties stay ties."""
    _, hits, misses = Tally.of(is_positive, scores.astype(np.float64, copy=False), weights)
    steps_up, steps_across, is_kept = hits[2:] - hits[1:-1], misses[2:] - misses[1:-1], np.ones(len(hits), np.bool_)
    is_kept[2:-1] = (steps_up[1:] != steps_up[:-1]) | (steps_across[1:] != steps_across[:-1])
    up, across = hits[is_kept] / hits[-1], misses[is_kept] / misses[-1]
    return float(np.add.reduce((across[1:] - across[:-1]) * (up[1:] + up[:-1]) / 2))


@for_usual_input
def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> float:
    """The chance that a row of the later class scores above one of the earlier, of any two labels.

    It takes the arguments of scikit-learn's function, and gives its result.

    Examples
    --------
    >>> roc_auc_score(["no", "yes", "no", "yes"], [0.1, 0.4, 0.6, 0.8])
    0.75
    """
    expect(max_fpr is None and labels is None)
    expect(is_named(average, "macro", "weighted") and is_named(multi_class, "raise", "ovr", "ovo"))
    classes, codes, scores, weights = _read(y_true, y_score, sample_weight)
    if scores.ndim == 1:
        return _area_under_roc(codes == 1, scores, weights)
    expect(multi_class == "ovr" and len(classes) > 2 and _add_up_to_one(scores))
    areas = np.array([_area_under_roc(codes == code, own, weights) for code, own in enumerate(scores.T)])
    return mean_of(areas, np.bincount(codes, weights) if average == "weighted" else None)


@for_usual_input
def average_precision_score(
    y_true: Any, y_score: Any, *, average: str | None = "macro", pos_label: Any = 1, sample_weight: Any = None
) -> float:
    """The mean precision at the scores of the positive rows. It takes the arguments of scikit-learn's function.

    Examples
    --------
    >>> average_precision_score([1, 0, 0, 1], [0.1, 0.4, 0.6, 0.8])
    0.75
    """
    classes, codes, scores, weights = _read(y_true, y_score, sample_weight)
    expect(scores.ndim == 1 and is_named(average, "macro") and np.ndim(pos_label) == 0 and pos_label in classes)
    tally = Tally.of(codes == classes.index(pos_label), scores.astype(np.float64, copy=False), weights)
    recall = tally.recall[::-1]
    return float(np.add.reduce((recall[:-1] - recall[1:]) * tally.precision[:0:-1]))
