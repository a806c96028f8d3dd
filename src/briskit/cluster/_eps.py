"""Choosing DBSCAN's radius from the k-distance curve."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from briskit._errors import InputError
from briskit._parameters import N_JOBS, NONE, check_choices, instance_of, whole
from briskit._runtime import capped
from briskit.metrics._named import METRIC
from briskit.metrics._space import Space

_CHOICES = {
    "min_samples": (whole(2),),
    "metric": METRIC,
    "metric_params": (instance_of("a dict", Mapping), NONE),
    "n_jobs": N_JOBS,
}
_PERCENTILE, _TIMES_FOR_OUTLIER = 99, 10


def k_distances(
    X: Any,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """The least `eps` that makes each row a core of `DBSCAN`, in rising order.

    That is the distance to its `min_samples`-th nearest row, counting itself. The parameters are those of `DBSCAN`.

    Examples
    --------
    >>> k_distances([[0], [1], [2], [9]], min_samples=3)
    array([1., 2., 2., 8.])
    """
    check_choices(_CHOICES, locals().__getitem__, "the k-distance curve")
    with capped(n_jobs):
        space = Space.learn(X, metric, metric_params or {}, "the k-distance curve", copy=False)
        if min_samples > space.n_rows:
            raise InputError(f"min_samples is {min_samples}, but X has only {space.n_rows} rows. Lower it.")
        return np.sort(space.nearest(None, min_samples - 1)[0][:, -1])


def suggest_eps(
    X: Any,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> float:
    """An `eps` for `DBSCAN`: the knee of `k_distances`, where the rows of clusters end and the noise begins.

    The knee is the point furthest below the straight line between the curve's ends (Satopaa and others, 2011).
    Far outliers, at over ten times its 99th percentile, are left out. The parameters are those of `DBSCAN`.

    Examples
    --------
    >>> suggest_eps([[0], [1], [2], [3], [20], [21], [22], [23], [50], [90]], min_samples=3)
    2.0
    """
    curve = k_distances(X, min_samples, metric=metric, metric_params=metric_params, n_jobs=n_jobs)
    curve = curve[(curve > 0) & np.isfinite(curve)]  # a row with enough copies is a core at any radius
    if not len(curve):
        raise InputError(
            f"The k-distance curve is flat at zero or undefined, as when every row occurs {min_samples} times or "
            "more, so it suggests no eps. Raise min_samples, or drop the repeats."
        )
    curve = curve[curve / _TIMES_FOR_OUTLIER <= np.percentile(curve, _PERCENTILE, method="lower")]
    return float(curve[(np.linspace(curve[0], curve[-1], len(curve)) - curve).argmax()])
