"""From a metric's name and options to the engine's metric, with any scales learned from the training rows."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf

from briskit._engines.columns import moments, numbers
from briskit._engines.distance import metrics
from briskit._engines.distance.metrics import Metric, as_floats, products
from briskit._errors import InputError, nearest_names
from briskit._parameters import CALLABLE, Choice, one_of
from briskit._table import Matrix, Schema

_OTHER_NAMES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "p": "minkowski",
    "infinity": "chebyshev",
    "matching": "hamming",
    "sokalmichener": "rogerstanimoto",
}
_OPTIONS = {
    "euclidean": {"squared", "X_norm_squared", "Y_norm_squared"},  # the norms only save scikit-learn some work
    "sqeuclidean": set(),
    "manhattan": set(),
    "chebyshev": set(),
    "minkowski": {"p", "w"},
    "seuclidean": {"V"},
    "mahalanobis": {"V", "VI"},
    "cosine": set(),
    "correlation": set(),
    "haversine": set(),
    "hamming": set(),
    "jaccard": set(),
    "nan_euclidean": {"squared", "copy"},
    "gower": {"categorical_features"},
}
_DENSE_ONLY = ("mahalanobis", "correlation", "haversine", "nan_euclidean")
OF_BOOLEANS = ("dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
NAMES = (*_OPTIONS, *_OTHER_NAMES, *OF_BOOLEANS, "braycurtis", "canberra", "precomputed", "pyfunc")
_LEAST_VARIANCE = 1e-300  # below it, squares have lost digits or vanished
_LEAST_NEW_VARIANCE = 1e-12  # as a share of a column's own, once the earlier columns have explained what they can


def is_distance_metric(metric: Any) -> bool:
    """One of scikit-learn's objects of that name."""
    return hasattr(metric, "pairwise")


METRIC = (one_of(*NAMES), CALLABLE, Choice("a DistanceMetric", is_distance_metric))  # an estimator's choices


def usual_name(metric: Any) -> Any:
    if is_distance_metric(metric):  # those without options are ours by another name
        name = type(metric).__name__.partition("Distance")[0].lower()
        return name if name in ("euclidean", "manhattan", "chebyshev", "haversine") else metric
    if isinstance(metric, str) and metric not in NAMES:
        near = nearest_names(metric, NAMES)
        advice = f"Did you mean {near[0]!r}?" if near else f"Choose from {', '.join(NAMES)}, or give a function."
        raise InputError(f"The metric {metric!r} is unknown. {advice}")
    return _OTHER_NAMES.get(metric, metric) if isinstance(metric, str) else metric


def is_ours(name: Any, options: Mapping[str, Any]) -> bool:
    """Otherwise scikit-learn works out the distances."""
    if name == "gower" and (unknown := options.keys() - _OPTIONS[name]):
        raise InputError(f"The Gower distance has no option {min(unknown)!r}; it has only 'categorical_features'.")
    return isinstance(name, str) and name in _OPTIONS and options.keys() <= _OPTIONS[name]


def learn_metric(name: str, options: Mapping[str, Any], rows: Matrix, schema: Schema) -> Metric:
    if name in _DENSE_ONLY and not isinstance(rows, np.ndarray):
        raise InputError(f"Metric {name!r} is not valid for sparse input. Pass X.toarray(), or choose another metric.")
    match name:
        case "euclidean" if not options.get("squared"):
            return metrics.minkowski(rows, 2)
        case "euclidean" | "sqeuclidean":
            return metrics.squared_euclidean()
        case "manhattan" | "chebyshev":
            return metrics.minkowski(rows, 1 if name == "manhattan" else math.inf)
        case "minkowski":
            return _minkowski(rows, options.get("p", 2), options.get("w"))
        case "seuclidean":
            return metrics.minkowski(rows, 2, _inverse_deviations(rows, options.get("V")))
        case "mahalanobis":
            return metrics.mahalanobis(rows, _whitening_axes(rows, options.get("V"), options.get("VI"), schema))
        case "cosine" | "correlation":
            return metrics.cosine(rows, centred=name == "correlation")
        case "haversine" if rows.shape[1] == 2:
            return metrics.haversine()
        case "haversine":
            raise InputError(f"The haversine metric needs 2 columns, latitude and longitude, not {rows.shape[1]}.")
        case "hamming":
            return metrics.hamming(rows.shape[1])
        case "jaccard":
            return metrics.jaccard()
        case "nan_euclidean":
            return metrics.euclidean_with_gaps(rows.shape[1], bool(options.get("squared")))
    return metrics.gower(rows, schema.n_levels > 0)


def _minkowski(rows: Matrix, power: Any, weights: Any) -> Metric:
    if not isinstance(power, Real) or not float(power) > 0:
        raise InputError(f"The Minkowski metric needs a number above 0 for p, not {power!r}.")
    if weights is None:
        return metrics.minkowski(rows, float(power))
    weights = _option("w", weights, (rows.shape[1],))
    if weights.min() < 0 or not weights.any():
        raise InputError("The Minkowski weights w must not be negative, and one must be above zero.")
    return metrics.minkowski(rows, float(power), np.where(weights > 0, weights ** (1 / float(power)), 0))


def _option(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(value, np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"The metric's {name} must be finite and have shape {shape}, to fit X; it has {array.shape}.")
    return array


def _inverse_deviations(rows: Matrix, variances: Any) -> np.ndarray:
    """A constant column is equally far from every row, so it is left out."""
    if variances is None:
        deviations = _deviations(rows)
        return np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    if (variances := _option("V", variances, (rows.shape[1],))).min() <= 0:
        raise InputError(f"The variances V must be above zero, but V[{variances.argmin()}] is {variances.min()}.")
    return variances**-0.5


def _deviations(rows: Matrix) -> np.ndarray:
    if isinstance(rows, np.ndarray):
        found = moments.column_moments(numbers.Numbers.of(rows, lambda row, column: InputError("X is not finite.")))
    else:
        found = moments.sparse_moments(rows)
    faint = rows[:, np.flatnonzero(found.variance < _LEAST_VARIANCE)]
    if not np.isfinite(found.variance).all() or (faint.size and (faint.max(axis=0) != faint.min(axis=0)).sum()):
        raise InputError("A column's variance is beyond float64. Rescale X.")
    return np.sqrt(found.variance * rows.shape[0] / max(rows.shape[0] - 1, 1))


def _whitening_axes(rows: np.ndarray, covariance: Any, inverse: Any, schema: Schema) -> np.ndarray:
    (n_rows, n_columns), units = rows.shape, np.ones(rows.shape[1])
    if inverse is not None:
        return _root(_option("VI", inverse, (n_columns, n_columns)))
    if covariance is not None:
        covariance = _option("V", covariance, (n_columns, n_columns))
    elif n_rows <= n_columns:
        raise InputError(
            f"The covariance of {n_columns} columns is singular on {n_rows} rows, so the Mahalanobis distance is "
            "undefined. Use fewer columns, or give VI."
        )
    else:
        centred = as_floats(rows.T) - rows[:1].T
        centred -= centred.mean(axis=1, keepdims=True)
        units = np.ldexp(units, np.frexp(np.ptp(centred, axis=1))[1] - 1)  # so that no square leaves float64
        centred /= units[:, None]
        covariance = products(centred, centred) / (n_rows - 1)
    deviations = np.sqrt(np.diag(covariance).clip(0))
    if deviations.all():
        factor, failed = dpotrf(covariance / deviations / deviations[:, None], lower=True)
        is_weak = ~(np.diag(factor) ** 2 > _LEAST_NEW_VARIANCE)
        is_weak[failed - 1] |= failed > 0
        if not is_weak.any():
            return solve_triangular(factor, np.diag(1 / deviations), lower=True) / units
        position, cause = is_weak.argmax(), "follows from the columns before it"
    else:
        position, cause = deviations.argmin(), "is constant"
    raise InputError(
        f"The covariance is singular, so the Mahalanobis distance is undefined: column "
        f"{schema.columns[position].name!r} {cause}. Drop that column, or give VI."
    )


def _root(inverse: np.ndarray) -> np.ndarray:
    """It may be singular, as a pseudo-inverse is. Scaling first keeps columns of very different sizes accurate."""
    sizes = np.sqrt(abs(np.diag(inverse)))
    sizes[sizes == 0] = 1
    values, vectors = np.linalg.eigh((inverse + inverse.T) / 2 / sizes / sizes[:, None])
    if values[0] < -1e-8 * abs(values[-1]):
        raise InputError("VI is not positive semi-definite, so it is not the inverse of a covariance.")
    return (vectors * np.sqrt(values.clip(0))).T * sizes
