"""What fits on different columns share: the moments of least squares, and the start of Newton's method."""

from numbers import Real
from typing import Any

import numpy as np

from briskit._column_sharing import Trials
from briskit._engines.boosting.links import probabilities
from briskit._engines.subsets.least_squares import LeastSquaresTrials
from briskit._engines.subsets.logistic import LogisticTrials
from briskit._table import class_weights_by_row

_MOST_CROSSED = 1500  # columns. Wider tables have few rows, or else cost more to cross than to fit.
_FARTHEST_MEAN = 1e3  # in standard deviations, of a column that is not centred
_LARGEST_CELL = 1e100  # whose squares still add up
_LOOSEST_TOL, _FEWEST_STEPS = 1e-3, 30  # a fit that is meant to stop early depends on its start


def least_squares_trials(model: Any, X: np.ndarray, y: np.ndarray, tests: np.ndarray) -> Trials | None:
    model._start_fit()
    alpha, (targets, is_table) = getattr(model, "alpha", 0), model._read_targets(y, len(X))
    cuts_rank = not hasattr(model, "alpha") and model.tol != type(model)().tol
    if model.positive or cuts_rank or is_table or not isinstance(alpha, Real) or X.shape[1] > _MOST_CROSSED:
        return None
    trials = LeastSquaresTrials(X, targets[:, 0], tests, float(alpha), bool(model.fit_intercept))
    return Trials(model, trials.try_each, lambda predictions, method: {"predict": predictions}[method])


def logistic_trials(model: Any, X: np.ndarray, y: np.ndarray, tests: np.ndarray) -> Trials | None:
    model._start_fit()
    (l1, l2), (classes, codes) = model._strengths(), model._read_classes(y, len(X))
    if l1 or model.verbose or model.tol > _LOOSEST_TOL or model.max_iter < _FEWEST_STEPS or len(classes) < 2:
        return None
    if max(X.max(), -X.min()) > _LARGEST_CELL:
        return None
    intercept_l2 = l2 / model.intercept_scaling**2 * (model.solver == "liblinear") if model.fit_intercept else None
    if intercept_l2 != 0 and (abs(X.mean(axis=0)) > _FARTHEST_MEAN * X.std(axis=0)).any():
        return None
    weights = class_weights_by_row(model.class_weight, [classes], codes[:, None], None)
    model.classes_ = classes

    def answer(scores: np.ndarray, method: str) -> np.ndarray:
        if method == "predict_proba":
            return probabilities(np.ascontiguousarray(scores))
        decisions = scores[:, 0] if len(classes) == 2 else scores
        return decisions if method == "decision_function" else model._classes_of(decisions)

    return Trials(model, LogisticTrials(X, codes, weights, tests, l2, intercept_l2).try_each, answer)
