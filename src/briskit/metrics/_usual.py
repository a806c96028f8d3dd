"""The usual input of a score: one output as plain numbers or labels, and sound weights.

Checking its input takes scikit-learn a hundred times as long as a small score's arithmetic. Our scores do only the
usual case, in the same steps and so to the same bits. Anything else goes to scikit-learn's function of the same name,
which knows the rarer options and has the warnings and errors that programs expect.
"""

from collections.abc import Callable
from functools import wraps
from math import isfinite
from typing import Any, ParamSpec

import numpy as np
from sklearn import metrics

from briskit._errors import InputError
from briskit._table import encode_labels

Arguments = ParamSpec("Arguments")

FLOAT64 = np.dtype(np.float64)


class UnusualError(Exception):
    """The input is not of the usual kind. It never leaves `for_usual_input`."""


def for_usual_input(score: Callable[Arguments, float]) -> Callable[Arguments, Any]:
    @wraps(score)
    def either(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        try:
            return score(*args, **kwargs)
        except UnusualError:
            pass
        return getattr(metrics, score.__name__)(*args, **kwargs)

    return either


def expect(condition: Any) -> None:
    if not condition:
        raise UnusualError


def is_named(value: Any, *names: str) -> bool:
    return isinstance(value, str) and value in names


def as_plain(values: Any) -> np.ndarray:
    if type(values) is np.ndarray:
        return values
    expect(isinstance(values, list | tuple) or hasattr(values, "to_numpy"))
    try:
        return np.asarray(values)
    except (TypeError, ValueError):
        raise UnusualError from None


def paired(first: Any, second: Any) -> tuple[np.ndarray, np.ndarray]:
    first, second = as_plain(first), as_plain(second)
    expect(first.ndim == 1 and first.shape == second.shape and len(first))
    return first, second


def usual_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = as_plain(sample_weight)
    expect(weights.shape == (n_rows,) and (weights.dtype == FLOAT64 or weights.dtype.kind in "iu"))
    expect(weights.min() >= 0 and 0 < weights.max() < np.inf)
    return weights.astype(np.float64, copy=False)


def coded(labels: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The sorted classes, and each label's index among them."""
    expect(labels.ndim == 1 and labels.dtype.kind in "biufUO")
    try:
        [classes], codes = encode_labels(labels, "a score")
    except InputError:
        raise UnusualError from None
    expect(labels.dtype.kind != "O" or isinstance(classes[0], str))
    return classes.tolist(), codes[:, 0]


def mean_of(values: np.ndarray, weights: np.ndarray | None) -> float:
    """Of finite values."""
    total = np.add.reduce(values if weights is None else values * weights)
    mean = float(total / (len(values) if weights is None else np.add.reduce(weights)))
    expect(isfinite(mean))
    return mean
