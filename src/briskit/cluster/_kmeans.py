"""K-means, as an estimator and as functions."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from briskit._engines.kmeans.lloyd import Clustering, best_of, lloyd
from briskit._engines.kmeans.seeding import spread_out
from briskit._parameters import BOOLEAN, NONE, RANDOM_STATE, check_choices, one_of, whole
from briskit._table_estimator import require
from briskit.cluster._centres import KMeansFamily, Training, refuse_fewer_rows, warn_of_empty_clusters

HINTS = {"copy_x": (BOOLEAN,), "algorithm": (one_of("lloyd", "elkan"),)}


class KMeans(KMeansFamily):
    """Parts the rows among k centres, each the mean of the rows nearest to it (Lloyd, 1957).

    Rows may be sparse, or have gaps: a gap adds nothing to a distance, and has no say in a mean.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random", "canopy"}, array or callable, default="k-means++"
        The starting centres: rows drawn so that they lie far apart; rows drawn by weight alone; the means of heavy
        canopies; these centres; or those from `init(X, n_clusters, random_state=...)`.
    n_init : int or "auto", default="auto"
        How many starts to try; that of the least inertia wins. "auto" is 10 for "random" or a callable, else 1.
    max_iter : int, default=300
        The most rounds of each start.
    tol : float, default=1e-4
        A start ends once the centres' squared moves add up to no more than this, times the columns' mean variance.
    verbose : int, default=0
        Whether to print each round's inertia.
    random_state : int, RandomState or None, default=None
    copy_x, algorithm
        No effect: `X` is never changed, and every route gives Lloyd's labels.

    Attributes
    ----------
    cluster_centers_ : float64 ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of the rows' squared distances from their centres.
    n_iter_ : int

    Examples
    --------
    >>> rows = [[1, 2], [1, 4], [9, 2], [float("nan"), 3], [11, 4]]
    >>> model = KMeans(2, init=[[0, 3], [12, 3]]).fit(rows)
    >>> model.cluster_centers_.tolist(), model.predict([[8, 0]]).tolist()
    ([[1.0, 3.0], [10.0, 3.0]], [1])
    """

    _choices: ClassVar = KMeansFamily._choices | HINTS
    _saved: ClassVar = ("cluster_centers_", "labels_", "inertia_", "n_iter_")

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = n_clusters, init, n_init, max_iter, tol
        self.verbose, self.random_state, self.copy_x, self.algorithm = verbose, random_state, copy_x, algorithm

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is ignored. A row of weight zero gets a label, but has no influence."""
        training = self._training(X, sample_weight)
        rows, random, n_starts = training.rows, self._borrow_random(), self._count_starts(if_random=10)

        def attempts() -> Iterator[Clustering]:
            for _ in range(n_starts):
                centres = self._start(rows, self.n_clusters, random, training.schema)
                yield lloyd(rows, centres, self.max_iter, self.tol * rows.variance, self._say)

        best = best_of(attempts())
        warn_of_empty_clusters(best.n_filled, self.n_clusters)
        self.cluster_centers_, self.inertia_, self.n_iter_ = best.centres, best.inertia, best.n_rounds
        self._schema = training.schema
        self.labels_ = training.all_labels(best.labels, self._place)
        self._adopt_schema(training.schema)
        return self

    def _revive(self) -> None:
        super()._revive()
        require(type(self.n_iter_) is int)


def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    init: Any = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    verbose: int = False,
    tol: float = 1e-4,
    random_state: Any = None,
    copy_x: bool = True,
    algorithm: str = "lloyd",
    return_n_iter: bool = False,
) -> tuple[Any, ...]:
    """The centres, labels and inertia of `KMeans` with these parameters; and its rounds, if `return_n_iter`.

    Examples
    --------
    >>> k_means([[0], [2], [10]], 2, init=[[0], [9]])
    (array([[ 1.], [10.]]), array([0, 0, 1], dtype=int32), 2.0)
    """
    model = KMeans(n_clusters, init=init, n_init=n_init, max_iter=max_iter, tol=tol, verbose=verbose)
    model.random_state, model.copy_x, model.algorithm = random_state, copy_x, algorithm
    model.fit(X, sample_weight=sample_weight)
    return model.cluster_centers_, model.labels_, model.inertia_, *[model.n_iter_] * bool(return_n_iter)


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows that lie far apart, and their positions: the greedy k-means++ of Arthur and Vassilvitskii (2007).

    Each is the best of `n_local_trials` candidates, by default 2 + ln(`n_clusters`). `x_squared_norms` has no effect.

    Examples
    --------
    >>> sorted(kmeans_plusplus([[0], [0], [5], [5], [9]], 3)[0].ravel().tolist())
    [0.0, 5.0, 9.0]
    """
    given = {"n_clusters": n_clusters, "random_state": random_state, "n_local_trials": n_local_trials}
    choices = {"n_clusters": (whole(1),), "random_state": RANDOM_STATE, "n_local_trials": (whole(1), NONE)}
    check_choices(choices, given.__getitem__, "kmeans_plusplus")
    training = Training(X, sample_weight, "kmeans_plusplus")
    refuse_fewer_rows(training.n_rows, n_clusters)
    seeds = spread_out(training.rows, int(n_clusters), check_random_state(random_state), n_local_trials)
    centres = training.rows.as_centres(seeds).astype(training.matrix.dtype, copy=False)
    return centres, seeds if training.kept is None else training.kept[seeds]
