"""How many rounds a booster gets, found from its own training rows alone."""

from typing import Any

import numpy as np
from sklearn.base import clone

from briskit.workflows._examples import Examples
from briskit.workflows._splits import split_rows

_FEW_ROWS = 5000
_PARTS_OF_FEW_ROWS, _PARTS = 4, 10
_PATIENCE = 20  # rounds


def with_best_rounds(booster: Any, examples: Examples, groups: np.ndarray, seed: int) -> Any:
    """An unfitted copy, set to the count of rounds at which a trial fit did best on rows that it did not learn from.

    The booster could stop by itself, but it knows no groups, keeps the rounds after the best one, and never learns
    from the rows that it watches.
    """
    classes = examples.y if examples.n_classes else None
    n_parts = _PARTS_OF_FEW_ROWS if len(groups) < _FEW_ROWS else _PARTS
    train, watched = split_rows(groups, classes, n_parts, seed)[0]
    if classes is not None:
        watched = watched[np.isin(classes[watched], classes[train])]
    if not len(train) or not len(watched):  # one group, or no class on both sides
        return clone(booster).set_params(max_iter=_PATIENCE)
    (X, y, weights, _), (X_val, y_val, weights_val, _) = examples.take(train), examples.take(watched)
    trial = clone(booster).set_params(early_stopping=True, n_iter_no_change=_PATIENCE)
    trial.fit(X, y, weights, X_val=X_val, y_val=y_val, sample_weight_val=weights_val)
    return clone(booster).set_params(max_iter=1 + int(trial.validation_loss_curve_[1:].argmin()))
