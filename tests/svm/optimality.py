"""The dual problem of a fitted machine, worked out from its public attributes with NumPy alone."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier


class Verdict(NamedTuple):
    objective: float  # summed over the pairs of classes; higher is better
    violation: float  # the furthest that any row is from the conditions of optimality


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, float)


def kernel_values(model, A, B):
    A, B, gamma = dense(A), dense(B), model._gamma
    if model.kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if model.kernel == "linear":
        return A @ B.T
    inner = gamma * A @ B.T + model.coef0
    return inner**model.degree if model.kernel == "poly" else np.tanh(inner)


def judge(model, X, y, weights=1.0):
    """Also asserts that the coefficients are feasible."""
    coefficients = np.zeros((model.dual_coef_.shape[0], len(y)))
    coefficients[:, model.support_] = dense(model.dual_coef_)
    bounds = model.C * weights * np.ones(len(y))
    if not is_classifier(model):
        return _judge_one(model, X, coefficients[0], model.intercept_[0], y, -bounds, bounds, model.epsilon)
    codes, verdicts = np.searchsorted(model.classes_, y), []
    bounds *= model.class_weight_[codes]
    for intercept, (first, second) in zip(model.intercept_, combinations(range(len(model.classes_)), 2), strict=True):
        rows = np.flatnonzero((codes == first) | (codes == second))
        own = np.where(codes[rows] == first, coefficients[second - 1, rows], coefficients[first, rows])
        signs = np.where(codes[rows] == first, 1, -1) * (1 if len(model.classes_) > 2 else -1)
        limits = np.sort([np.zeros(len(rows)), signs * bounds[rows]], axis=0)
        verdicts.append(_judge_one(model, X[rows], own, intercept, signs, *limits, 0.0))
    return Verdict(sum(each.objective for each in verdicts), max(each.violation for each in verdicts))


def _judge_one(model, X, coefficients, intercept, targets, lows, highs, epsilon):
    assert ((lows * (1 + 1e-15) <= coefficients) & (coefficients <= highs * (1 + 1e-15))).all()
    assert abs(coefficients.sum()) <= 1e-11 * np.abs(coefficients).sum()
    used = np.flatnonzero(coefficients)
    fitted = kernel_values(model, X, X[used]) @ coefficients[used]
    errors = targets - fitted - intercept
    by_rising = (errors - np.where(coefficients < 0, -epsilon, epsilon))[coefficients < highs * (1 - 1e-15)]
    by_falling = (np.where(coefficients > 0, epsilon, -epsilon) - errors)[coefficients > lows * (1 - 1e-15)]
    objective = coefficients @ (targets - fitted / 2) - epsilon * np.abs(coefficients).sum()
    return Verdict(objective, np.concatenate([by_rising, by_falling, [0]]).max())
