"""scikit-learn's ROC and precision-recall curves, which by themselves know a positive class only if it is 1."""

from typing import Any

import numpy as np
from sklearn import metrics

from briskit.metrics._outcomes import read_labels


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
    return metrics.roc_curve(_numbered(y_true, pos_label, "roc_curve"), y_score, pos_label=pos_label, **options)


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
    y_true = _numbered(y_true, pos_label, "precision_recall_curve")
    return metrics.precision_recall_curve(y_true, y_score, pos_label=pos_label, **options)


def _numbered(y_true: Any, pos_label: Any, owner: str) -> Any:
    """Two labels as 0 and 1, unless `pos_label` says which is positive."""
    if pos_label is not None:
        return y_true
    classes, codes = read_labels(y_true, "y_true", owner)
    return codes if len(classes) == 2 else y_true
