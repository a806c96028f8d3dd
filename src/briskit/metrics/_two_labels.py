"""scikit-learn's ROC and precision-recall curves, which by themselves know a positive class only if it is 1."""

from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.utils.multiclass import unique_labels


def roc_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None, drop_intermediate: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """False positive rates, true positive rates and thresholds, as from `sklearn.metrics.roc_curve`.

    Of any two labels the later in sorted order is positive by default, as in `roc_auc_score`.

    Examples
    --------
    >>> false_rates, true_rates, _ = roc_curve(["no", "yes", "no", "yes"], [0.1, 0.4, 0.6, 0.8])
    >>> false_rates.tolist(), true_rates.tolist()
    ([0.0, 0.0, 0.5, 0.5, 1.0], [0.0, 0.5, 0.5, 1.0, 1.0])
    """
    options = {"sample_weight": sample_weight, "drop_intermediate": drop_intermediate}
    return metrics.roc_curve(y_true, y_score, pos_label=_positive(y_true, pos_label), **options)


def precision_recall_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None, drop_intermediate: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Precisions, recalls and thresholds, as from `sklearn.metrics.precision_recall_curve`.

    Of any two labels the later in sorted order is positive by default, as in `roc_auc_score`.

    Examples
    --------
    >>> precisions, recalls, _ = precision_recall_curve([1, 2], [0.3, 0.8])
    >>> precisions.tolist(), recalls.tolist()
    ([0.5, 1.0, 1.0], [1.0, 1.0, 0.0])
    """
    options = {"sample_weight": sample_weight, "drop_intermediate": drop_intermediate}
    return metrics.precision_recall_curve(y_true, y_score, pos_label=_positive(y_true, pos_label), **options)


def _positive(y_true: Any, pos_label: Any) -> Any:
    if pos_label is not None:
        return pos_label
    classes = unique_labels(y_true).tolist()
    return classes[1] if len(classes) == 2 else None
