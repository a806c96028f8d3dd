"""How far predicted numbers lie from the true ones."""

from math import isfinite, sqrt
from typing import Any

import numpy as np

from briskit.metrics._usual import FLOAT64, expect, for_usual_input, is_named, mean_of, paired, usual_weights


def _read(
    y_true: Any, y_pred: Any, sample_weight: Any, multioutput: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The true values, their errors as a new array, and the weights. A gap shows in whatever is summed from them."""
    truth, predicted = paired(y_true, y_pred)
    expect(is_named(multioutput, "uniform_average"))
    if truth.dtype != FLOAT64 or predicted.dtype != FLOAT64:
        kinds = truth.dtype.kind + predicted.dtype.kind
        expect(not kinds.strip("biuf") and ("f" not in kinds or FLOAT64 in (truth.dtype, predicted.dtype)))
        truth, predicted = truth.astype(np.float64, copy=False), predicted.astype(np.float64, copy=False)
    return truth, truth - predicted, usual_weights(sample_weight, len(truth))


def _mean_square(y_true: Any, y_pred: Any, sample_weight: Any, multioutput: Any) -> float:
    _, errors, weights = _read(y_true, y_pred, sample_weight, multioutput)
    return mean_of(errors * errors, weights)


@for_usual_input
def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> float:
    """The mean of the squared errors. It takes the arguments of scikit-learn's function, and gives its result.

    Examples
    --------
    >>> mean_squared_error([1, 2], [1, 5])
    4.5
    """
    return _mean_square(y_true, y_pred, sample_weight, multioutput)


@for_usual_input
def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> float:
    """The root of `mean_squared_error`, which has the units of the target.

    Examples
    --------
    >>> root_mean_squared_error([1, 2], [4, 5])
    3.0
    """
    return sqrt(_mean_square(y_true, y_pred, sample_weight, multioutput))


@for_usual_input
def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> float:
    """The mean size of the errors. It takes the arguments of scikit-learn's function, and gives its result.

    Examples
    --------
    >>> mean_absolute_error([1, 2], [1, 5])
    1.5
    """
    _, errors, weights = _read(y_true, y_pred, sample_weight, multioutput)
    return mean_of(np.abs(errors), weights)


@for_usual_input
def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> float:
    """The share of the variance that is explained. It takes the arguments of scikit-learn's function.

    Examples
    --------
    >>> r2_score([1, 2, 3], [1, 2, 4])
    0.5
    """
    truth, errors, weights = _read(y_true, y_pred, sample_weight, multioutput)
    spreads = truth - mean_of(truth, weights)
    errors *= errors
    spreads *= spreads
    if weights is not None:
        errors *= weights
        spreads *= weights
    unexplained, total = float(np.add.reduce(errors)), float(np.add.reduce(spreads))
    expect(total and isfinite(total + unexplained) and len(truth) > 1 and isinstance(force_finite, bool))
    return 1 - unexplained / total
