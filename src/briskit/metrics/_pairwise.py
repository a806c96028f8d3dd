"""The matrix of distances between two sets of rows."""

from typing import Any

import numpy as np

from briskit._memory import refuse_beyond_memory
from briskit._runtime import capped
from briskit.metrics._named import is_ours, usual_name
from briskit.metrics._reading import without_repeated_names
from briskit.metrics._space import Space

_KEEP_FLOAT32 = ("euclidean", "cosine", "nan_euclidean")  # as in scikit-learn
_OWNER = "pairwise_distances"


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: Any = "euclidean",
    *,
    n_jobs: int | None = None,
    ensure_all_finite: bool | str = True,
    **kwds: Any,
) -> np.ndarray:
    """The distance from each row of `X` to each row of `Y`, worked out in float64 from their differences.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_queries, n_features)
        For "hamming" also a list of strings of one length, and for "jaccard" a list of sets.
    Y : the same, of shape (n_rows, n_features), optional
        The training rows, from which any scales, ranges and covariances are learned. The default is `X`. Columns
        are matched by name if `X` has all of these names, and otherwise by position.
    metric : str or callable, default="euclidean"
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "seuclidean", "mahalanobis", "cosine",
        "correlation", "haversine", "hamming", "jaccard", "nan_euclidean" or "gower". scikit-learn works out its other
        metrics, and a function of two rows.
    n_jobs : int, optional
        The most threads to use. The default is every core.
    ensure_all_finite : bool or "allow-nan", default=True
        Other values hand the work to scikit-learn, except for the two metrics that take gaps.
    **kwds
        The metric's options: `p` and `w`, `V`, `VI`, `squared`, or Gower's `categorical_features`.

    Returns
    -------
    ndarray of shape (n_queries, n_rows)

    Examples
    --------
    >>> pairwise_distances(["karolin", "kathrin"], ["kerstin"], metric="hamming") * 7
    array([[3.],
           [4.]])
    """
    name = usual_name(metric)
    if not is_ours(name, kwds) or not (ensure_all_finite is True or name in ("gower", "nan_euclidean")):
        from sklearn import metrics

        return metrics.pairwise_distances(X, Y, name, n_jobs=n_jobs, ensure_all_finite=ensure_all_finite, **kwds)
    is_square = Y is None or Y is X
    with capped(n_jobs):
        space = Space.learn(without_repeated_names(X if is_square else Y), name, kwds, _OWNER, copy=False)
        queries = space.rows if is_square else space.read_any_names(X, _OWNER)
        is_short = name in _KEEP_FLOAT32 and queries.dtype == space.rows.dtype == np.float32
        dtype, n_queries = np.dtype(np.float32 if is_short else np.float64), queries.shape[0]
        work = f"A matrix of {n_queries:,} by {space.n_rows:,} distances"
        refuse_beyond_memory(n_queries * space.n_rows * dtype.itemsize, work, "Pass the rows of X a part at a time.")
        matrix = space.index_for(queries).matrix(None if is_square else queries, dtype)
    if is_square and not space.reader.takes_gaps:
        np.fill_diagonal(matrix, 0)  # even for a row without a direction
    return matrix
