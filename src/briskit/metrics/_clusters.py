"""Judging clusters by the rows alone, with no true labels."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from briskit._engines.cohesion.centroids import Spread, spread_of
from briskit._engines.cohesion.silhouette import silhouettes
from briskit._engines.distance.index import Index
from briskit._engines.distance.metrics import minkowski
from briskit._errors import InputError
from briskit._parameters import NONE, RANDOM_STATE, check_choices, whole
from briskit._runtime import capped
from briskit._table import encode_labels
from briskit._table.quantities import learn_matrix, refuse_non_finite
from briskit._table.tables import is_sparse
from briskit.metrics._named import METRIC
from briskit.metrics._reading import without_repeated_names
from briskit.metrics._space import Space

_CHOICES = {
    "metric": METRIC,
    "sample_size": (whole(1), NONE),
    "random_state": RANDOM_STATE,
}


def silhouette_samples(X: Any, labels: Any, *, metric: Any = "euclidean", **kwds: Any) -> np.ndarray:
    """How much better each row fits its own cluster than the next best, from -1 to 1 (Rousseeuw, 1987).

    With `a` its mean distance to the other rows of its cluster, and `b` the least of its mean distances to another
    cluster, a row scores `(b - a) / max(a, b)`. A row that is alone scores 0. All pairs count, in linear memory.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        For "precomputed", the square matrix of distances.
    labels : array or series of shape (n_samples,)
        Of 2 to `n_samples - 1` clusters. DBSCAN's -1 is a cluster like any other, so leave such rows out first.
    metric : str or callable, default="euclidean"
        Any of `pairwise_distances`, or "precomputed". "gower" takes categories and gaps.
    **kwds
        The metric's options, and `n_jobs`.

    Returns
    -------
    ndarray of shape (n_samples,)

    Examples
    --------
    >>> silhouette_samples([[0], [2], [8], [12]], ["a", "a", "b", "b"]).round(2)
    array([0.8 , 0.75, 0.43, 0.64])
    """
    return _silhouettes(X, labels, "silhouette_samples", kwds, metric=metric, sample_size=None, random_state=None)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    **kwds: Any,
) -> float:
    """The mean of `silhouette_samples`: near 1 for clusters far apart, and near 0 for ones that overlap.

    Parameters
    ----------
    X, labels, metric, **kwds
        As for `silhouette_samples`.
    sample_size : int, optional
        Score only so many rows, among themselves. The time grows with the square of their number.
    random_state : int or RandomState, optional
        Draws them, as in scikit-learn.

    Examples
    --------
    >>> round(silhouette_score([[0], [2], [8], [12]], [0, 0, 1, 1]), 3)
    0.654
    """
    given = {"metric": metric, "sample_size": sample_size, "random_state": random_state}
    return float(_silhouettes(X, labels, "silhouette_score", kwds, **given).mean())


def _silhouettes(X: Any, labels: Any, owner: str, options: dict[str, Any], **given: Any) -> np.ndarray:
    check_choices(_CHOICES, given.__getitem__, owner)
    for name in ("working_memory", "ensure_all_finite"):  # in scikit-learn too, they change no result
        options.pop(name, None)
    with capped(options.pop("n_jobs", None)):
        X = X.tocsr() if is_sparse(X) else without_repeated_names(X)  # here a distance that is not stored is zero
        space = Space.learn(X, given["metric"], options, owner, copy=False)
        codes, drawn = _read_labels(labels, space.n_rows, owner), np.arange(space.n_rows)
        if given["sample_size"] is not None:
            drawn = check_random_state(given["random_state"]).permutation(drawn)[: given["sample_size"]]
            space, codes = space.of_rows(drawn), _read_labels(codes[drawn], len(drawn), owner)
        if space.metric == "precomputed" and space.rows.diagonal().max() > 100 * np.finfo(space.rows.dtype).eps:
            raise InputError(
                "The precomputed distance matrix contains non-zero elements on the diagonal, but a row is at no "
                "distance from itself. Give distances, not similarities, or set the diagonal to 0."
            )
        scores = silhouettes(space.index, codes)
    if (is_undefined := np.isnan(scores)).any():
        raise space.undefined_distance(f"from row {drawn[is_undefined.argmax()] + 1} (rows count from 1) to another")
    return scores


def calinski_harabasz_score(X: Any, labels: Any) -> float:
    """The variance between clusters over the variance within them (Calinski and Harabasz, 1974). Higher is better.

    As in scikit-learn, it is 1 if every row equals its cluster's centroid.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    labels : array or series of shape (n_samples,)
        Of 2 to `n_samples - 1` clusters.

    Examples
    --------
    >>> calinski_harabasz_score([[0], [2], [8], [12]], [0, 0, 1, 1])
    16.2
    """
    _, sizes, centroids, squares = _spread(X, labels, "calinski_harabasz_score")
    offsets = centroids - np.average(centroids, axis=0, weights=sizes)
    between, within = np.einsum("i,ij,ij", sizes, offsets, offsets), squares.sum()
    return float(between / (len(sizes) - 1) / (within / (len(squares) - len(sizes)))) if within else 1.0


def davies_bouldin_score(X: Any, labels: Any) -> float:
    """The mean of each cluster's likeness to the one most like it (Davies and Bouldin, 1979). Lower is better.

    The likeness of two clusters is the sum of their rows' mean distances from their centroids, over the distance
    between the centroids. As in scikit-learn, two with the same centroid are not compared.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    labels : array or series of shape (n_samples,)
        Of 2 to `n_samples - 1` clusters.

    Examples
    --------
    >>> round(davies_bouldin_score([[0], [2], [8], [12]], [0, 0, 1, 1]), 3)
    0.333
    """
    spread = _spread(X, labels, "davies_bouldin_score")
    radii = np.bincount(spread.labels, np.sqrt(spread.squares)) / spread.sizes
    index = Index(spread.centroids, minkowski(spread.centroids, 2))

    def worst(block: slice, values: np.ndarray) -> np.ndarray:
        distances = index.metric.distances(values[: len(radii[block]) * len(radii)]).reshape(-1, len(radii))
        return ((radii[block, None] + radii) / np.where(distances > 0, distances, np.inf)).max(axis=1)

    return float(np.concatenate(index.each_block(spread.centroids, worst, extra=10)).mean())


def _spread(X: Any, labels: Any, owner: str) -> Spread:
    schema, rows = learn_matrix(without_repeated_names(X), owner)
    with np.errstate(all="ignore"):
        spread = spread_of(rows, _read_labels(labels, rows.shape[0], owner))
        if not np.isfinite(spread.squares.sum() + np.square(spread.centroids).sum() * rows.shape[0]):
            refuse_non_finite(rows, schema, owner)
            raise InputError("The squares of the differences between rows are beyond float64. Rescale X.")
    return spread


def _read_labels(labels: Any, n_rows: int, owner: str) -> np.ndarray:
    classes, codes = encode_labels(labels, owner, takes_fractions=True)
    if codes.shape != (n_rows, 1):
        shape = codes.shape[:1] if codes.shape[1] == 1 else codes.shape
        raise InputError(f"Found inconsistent numbers of samples: X has {n_rows} rows, and labels has shape {shape}.")
    if not 1 < len(classes[0]) < n_rows:
        raise InputError(
            f"Number of labels is {len(classes[0])}. {owner} compares clusters, so it needs at least 2, and fewer "
            f"than the {n_rows} rows."
        )
    return codes[:, 0]
