"""How many clusters a table has."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskit._errors import InputError
from briskit._parameters import NONE, RANDOM_STATE, check_choices, whole
from briskit._runtime import report_progress
from briskit._table import result_frame
from briskit.cluster._centres import Training
from briskit.cluster._kmeans import KMeans
from briskit.metrics import calinski_harabasz_score, silhouette_score

_CHOICES = {"n_init": (whole(1),), "sample_size": (whole(3), NONE), "random_state": RANDOM_STATE}
_MOST_BY_DEFAULT = 10


@dataclass(frozen=True, eq=False)
class ChoiceOfK:
    """What `choose_k` found. The arrays follow `ks`; a score is NaN for one cluster, or one for each row.

    Attributes
    ----------
    best_k : int
        That of the highest silhouette; if none has one, the least.
    elbow : int or None
        Where the logarithm of `sse` lies farthest below the line between its ends, if anywhere.
    ks, sse, silhouette, calinski_harabasz : ndarray
    table : frame
        The same four, with a row for each `k`.
    n_sampled : int
        The rows that the silhouettes are of.
    model : KMeans
        Fitted, with `best_k` clusters.
    """

    best_k: int
    elbow: int | None
    ks: np.ndarray = field(repr=False)
    sse: np.ndarray = field(repr=False)
    silhouette: np.ndarray = field(repr=False)
    calinski_harabasz: np.ndarray = field(repr=False)
    table: Any = field(repr=False)
    n_sampled: int = field(repr=False)
    model: KMeans = field(repr=False)

    def __str__(self) -> str:
        return f"{self!r}\n{self.table}"


def choose_k(
    X: Any,
    ks: Iterable[int] | None = None,
    *,
    n_init: int = 10,
    sample_size: int | None = 10_000,
    random_state: Any = 0,
) -> ChoiceOfK:
    """Fit k-means with each number of clusters, and judge the results.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        In the silhouette and the Calinski-Harabasz score, a gap counts as its column's mean.
    ks : iterable of int, optional
        The default is 1 to 10.
    n_init : int, default=10
        The starts for each k.
    sample_size : int or None, default=10_000
        Of a longer table, so many rows serve to compare the starts and for the silhouette, whose time grows with the
        square of the rows. The best start is then fitted to all rows, and the other figures are of all. None takes all
        rows throughout.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    ChoiceOfK
        With `best_k`, `elbow`, the `table` of all figures, and the fitted `model`.

    Examples
    --------
    >>> choose_k([[0], [1], [2], [20], [21], [22], [40], [41], [42]], range(1, 7))
    ChoiceOfK(best_k=3, elbow=3)
    """
    given = {"n_init": n_init, "sample_size": sample_size, "random_state": random_state}
    check_choices(_CHOICES, given.__getitem__, "choose_k")
    training, random = Training(X, None, "choose_k"), check_random_state(random_state)
    rows, counts = training.rows, _counts(ks, training.n_rows)
    filled = rows.as_centres(np.arange(len(rows))) if rows.has_gaps else rows.matrix
    n_sampled = min(len(rows), max(sample_size or len(rows), counts[-1] + 1))
    drawn = np.sort(random.permutation(len(rows))[:n_sampled]) if n_sampled < len(rows) else slice(None)
    sample, filled_sample = rows.matrix[drawn], filled[drawn]
    figures, best, highest = np.full((3, len(counts)), np.nan), None, -np.inf
    for place, k in enumerate(counts):
        model = KMeans(k, n_init=n_init if k > 1 else 1, random_state=random.randint(2**31))
        # The figures show where there are too few different rows for a k.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(sample)
            if n_sampled < len(rows):
                model.set_params(init=model.cluster_centers_, n_init=1).fit(rows.matrix)
        figures[0, place] = model.inertia_
        if 1 < len(np.unique(model.labels_[drawn])) < n_sampled:
            figures[1, place] = silhouette_score(filled_sample, model.labels_[drawn])
            figures[2, place] = calinski_harabasz_score(filled, model.labels_)
        if best is None or figures[1, place] > highest:
            best, highest = model, np.fmax(highest, figures[1, place])
        report_progress("Choosing k", place + 1, len(counts))
    assert best is not None
    best._adopt_schema(training.schema)
    tried, scores = np.array(counts), dict(zip(("sse", "silhouette", "calinski_harabasz"), figures, strict=True))
    table, elbow = result_frame({"k": tried} | scores, X), _elbow(tried, scores["sse"])
    return ChoiceOfK(best.n_clusters, elbow, tried, table=table, n_sampled=n_sampled, model=best, **scores)


def _counts(ks: Any, n_rows: int) -> list[int]:
    if ks is None:
        return list(range(1, min(_MOST_BY_DEFAULT, n_rows) + 1))
    counts = list(ks) if isinstance(ks, Iterable) else []
    if not counts or not all(isinstance(k, Integral) and int(k) >= 1 for k in counts):
        raise InputError(f"ks must list whole numbers from 1 up, such as range(2, 11). Got {ks!r}.")
    if max(counts) > n_rows:
        raise InputError(f"ks goes up to {max(counts)} clusters, but X has only {n_rows} rows.")
    return sorted(set(map(int, counts)))


def _elbow(ks: np.ndarray, errors: np.ndarray) -> int | None:
    """On a plain scale the first drops dwarf the later ones, and the elbow comes too early."""
    if not errors[0]:
        return None
    heights = np.log(np.maximum(errors / errors[0], 1e-16))
    depths = np.interp(ks, ks[[0, -1]], heights[[0, -1]]) - heights
    return int(ks[depths.argmax()]) if depths.max() > 0 else None
