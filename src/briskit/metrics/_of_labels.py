"""How often predicted labels are the true ones."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskit.metrics._usual import coded, expect, for_usual_input, is_named, mean_of, paired, usual_weights


class _Counts(NamedTuple):
    """For each class, the weight of the rows that are rightly given it, that are given it, and that have it."""

    right: np.ndarray
    predicted: np.ndarray
    true: np.ndarray


def _coded_together(truth: np.ndarray, predicted: np.ndarray) -> tuple[list[Any], np.ndarray, np.ndarray]:
    expect((truth.dtype.kind in "UO") == (predicted.dtype.kind in "UO"))
    expect(not (truth.dtype.kind + predicted.dtype.kind).strip("biufUO"))
    classes, codes = coded(np.concatenate([truth, predicted]))
    return classes, codes[: len(truth)], codes[len(truth) :]


def _count(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[list[Any], _Counts]:
    classes, truth, predicted = _coded_together(*paired(y_true, y_pred))
    weights, is_right, n_classes = usual_weights(sample_weight, len(truth)), truth == predicted, len(classes)
    right = np.bincount(truth, is_right if weights is None else is_right * weights, n_classes)
    return classes, _Counts(right, np.bincount(predicted, weights, n_classes), np.bincount(truth, weights, n_classes))


@for_usual_input
def accuracy_score(y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None) -> float:
    """The share of labels that are right. It takes the arguments of scikit-learn's function, and gives its result.

    Examples
    --------
    >>> accuracy_score(["a", "b", "b", "c"], ["a", "b", "c", "c"])
    0.75
    """
    truth, predicted = paired(y_true, y_pred)
    expect(normalize is True)
    kinds = truth.dtype.kind + predicted.dtype.kind
    if kinds.strip("biu") and kinds != "UU":  # floats and objects may be other things than labels
        _, truth, predicted = _coded_together(truth, predicted)
    if sample_weight is None:
        return int(np.count_nonzero(truth == predicted)) / len(truth)
    return mean_of(truth == predicted, usual_weights(sample_weight, len(truth)))


@for_usual_input
def balanced_accuracy_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False) -> float:
    """The mean of the classes' recalls. It takes the arguments of scikit-learn's function.

    Examples
    --------
    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    classes, counts = _count(y_true, y_pred, sample_weight)
    expect(adjusted is False and len(classes) > 1 and counts.true.all())
    return mean_of(counts.right / counts.true, None)


def _averaged(
    ratio: Callable[[_Counts], tuple[np.ndarray, np.ndarray]],
    y_true: Any,
    y_pred: Any,
    labels: Any,
    pos_label: Any,
    average: Any,
    sample_weight: Any,
    zero_division: Any,
) -> float:
    """`ratio` gives each class's numerator and denominator."""
    is_silent = type(zero_division) in (int, float) and zero_division in (0, 1)
    expect(labels is None and (is_silent or is_named(zero_division, "warn")))
    expect(is_named(average, "binary", "micro", "macro", "weighted") and np.ndim(pos_label) == 0)
    classes, counts = _count(y_true, y_pred, sample_weight)
    if average == "binary":
        expect(len(classes) == 2 and pos_label in classes)
        counts = _Counts(*(each[classes.index(pos_label), None] for each in counts))
    else:
        expect(pos_label in (None, 1))
    if average == "micro":
        counts = _Counts(*(each.sum(keepdims=True) for each in counts))
    above, below = ratio(counts)
    if below.all():
        scores = above / below
    else:
        expect(is_silent)
        scores = np.divide(above, below, out=np.full(len(below), float(zero_division)), where=below > 0)
    return mean_of(scores, counts.true if average == "weighted" else None)


@for_usual_input
def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> float:
    """Of the rows that are given a class, the share that have it. It takes the arguments of scikit-learn's function.

    Examples
    --------
    >>> precision_score([0, 1, 1, 1], [1, 1, 0, 0])
    0.5
    """
    given = (y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return _averaged(lambda counts: (counts.right, counts.predicted), *given)


@for_usual_input
def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> float:
    """Of the rows that have a class, the share that are given it. It takes the arguments of scikit-learn's function.

    Examples
    --------
    >>> recall_score(["no", "yes", "yes"], ["no", "yes", "no"], pos_label="yes")
    0.5
    """
    given = (y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return _averaged(lambda counts: (counts.right, counts.true), *given)


@for_usual_input
def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> float:
    """The harmonic mean of precision and recall. It takes the arguments of scikit-learn's function.

    Examples
    --------
    >>> f1_score([0, 1, 1, 1], [1, 1, 0, 0])
    0.4
    """
    given = (y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return _averaged(lambda counts: (2 * counts.right, counts.true + counts.predicted), *given)
