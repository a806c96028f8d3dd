"""Whether a regressor is too high or too low on the whole."""

from typing import Any

import numpy as np

from briskit._errors import InputError
from briskit._table import numeric_targets, row_weights
from briskit.metrics._outcomes import called, refuse_other_lengths


def mean_error(y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average") -> Any:
    """The mean of `y_true - y_pred`: positive where the predictions are too low.

    Errors of opposite signs cancel, so this measures bias and cannot rank models.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,) or (rows, outputs)
    sample_weight : array-like of shape (rows,), optional
    multioutput : "uniform_average", "raw_values" or a weight for each output, default="uniform_average"

    Returns
    -------
    float, or with "raw_values" an ndarray of shape (outputs,)

    Examples
    --------
    >>> mean_error([10, 20, 30], [12, 15, 27])
    2.0
    """
    with called("y_true"):
        actual = numeric_targets(y_true, "mean_error")
    with called("y_pred"):
        predicted = numeric_targets(y_pred, "mean_error")
    refuse_other_lengths(y_true=actual, y_pred=predicted)
    n_rows, n_outputs = actual.shape
    if predicted.shape[1] != n_outputs:
        raise InputError(f"y_true has {n_outputs} outputs and y_pred has {predicted.shape[1]}. They must agree.")
    errors = np.average(actual - predicted, axis=0, weights=row_weights(sample_weight, n_rows))
    if isinstance(multioutput, str) and multioutput in ("raw_values", "uniform_average"):
        return errors if multioutput == "raw_values" else float(errors.mean())
    if np.shape(multioutput) != (n_outputs,) or not np.sum(multioutput) > 0:
        raise InputError(
            f"multioutput must be 'uniform_average', 'raw_values' or a weight for each of the {n_outputs} outputs, "
            f"with a sum above zero. Got {multioutput!r}."
        )
    return float(np.average(errors, weights=multioutput))
