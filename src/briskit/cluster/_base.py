"""What all of briskit's clusterers have in common."""

from typing import Any

import numpy as np
from sklearn.base import ClusterMixin

from briskit._learner import NumericLearner
from briskit._table_estimator import is_array

NOISE = -1  # the label of a row in no cluster


class Clusterer(ClusterMixin, NumericLearner):
    """Its `fit(X, y=None, ...)` sets `labels_`, which scikit-learn's `fit_predict` returns, and ignores `y`."""

    labels_: np.ndarray


def are_labels(value: Any, n_clusters: int, least: int = 0) -> bool:
    """Of a state from a file. Where a row may be in no cluster, `least` is `NOISE`."""
    return is_array(value, (None,), "i") and bool(((value >= least) & (value < n_clusters)).all())
