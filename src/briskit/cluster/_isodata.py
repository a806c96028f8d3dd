"""K-means that finds its own number of clusters."""

import math
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskit._engines.kmeans.isodata import Limits, deviations, isodata, settle
from briskit._engines.kmeans.rows import Rows
from briskit._engines.kmeans.seeding import spread_out
from briskit._parameters import NONE, RANDOM_STATE, number, whole
from briskit._table_estimator import require
from briskit.cluster._centres import DenseClusterer

_ROWS_OF_PILOT, _ROWS_OF_PIECE, _LEAST_PIECES = 10_000, 20, 8


class ISODATA(DenseClusterer):
    """K-means that drops small clusters, merges close ones and splits wide ones (Ball and Hall, 1965).

    The limits are in the columns' units, so the columns should share a scale. Gaps are taken as in `KMeans`.

    Parameters
    ----------
    initial_clusters : int, default=8
        How many to start from, by k-means++.
    max_std : float, optional
        A cluster is split if some column's standard deviation in it is above this. The default is a third of the
        largest in the whole table, and at least 1.5 times the *noise*: the deviation that remains in the tighter
        clusters of a fine k-means.
    min_distance : float, optional
        Clusters are merged if their centres are closer than this. The default is 1.5 times `max_std`; and if that is
        not given either, at least 4 times the noise.
    min_size : int, default=5
        A cluster of fewer rows is dropped, and they join others.
    max_clusters : int, default=50
    max_iter : int, default=100
        The most runs of k-means, between which clusters are dropped, merged or split.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    cluster_centers_, labels_, inertia_
        As for `KMeans`.
    n_clusters_, n_iter_ : int
    max_std_, min_distance_ : float

    Examples
    --------
    >>> rows = [[start + step] for start in (0, 50, 100) for step in range(6)]
    >>> sorted(ISODATA(1, random_state=0).fit(rows).cluster_centers_.ravel().tolist())
    [2.5, 52.5, 102.5]
    """

    _choices: ClassVar = {
        **dict.fromkeys(("initial_clusters", "min_size", "max_clusters", "max_iter"), (whole(1),)),
        **dict.fromkeys(("max_std", "min_distance"), (number("[0, inf]"), NONE)),
        "random_state": RANDOM_STATE,
    }
    _saved: ClassVar = ("cluster_centers_", "labels_", "inertia_", "n_iter_", "max_std_", "min_distance_")

    def __init__(
        self,
        initial_clusters: int = 8,
        *,
        max_std: float | None = None,
        min_distance: float | None = None,
        min_size: int = 5,
        max_clusters: int = 50,
        max_iter: int = 100,
        random_state: Any = None,
    ) -> None:
        self.initial_clusters, self.max_std, self.min_distance = initial_clusters, max_std, min_distance
        self.min_size, self.max_clusters, self.max_iter, self.random_state = (
            min_size,
            max_clusters,
            max_iter,
            random_state,
        )

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is ignored. A row of weight zero gets a label, but has no influence."""
        training = self._training(X, sample_weight)
        rows, random = training.rows, check_random_state(self.random_state)
        if self.max_std is None:
            noise = self._noise(rows, random)
            most_std = max(math.sqrt(np.nanmax(rows.moments.variance, initial=0)) / 3, 1.5 * noise)
        else:
            noise, most_std = 0.0, float(self.max_std)
        least_distance = max(1.5 * most_std, 4 * noise) if self.min_distance is None else float(self.min_distance)
        limits = Limits(self.min_size, least_distance, most_std, self.max_clusters)
        seeds = spread_out(rows, int(min(self.initial_clusters, self.max_clusters, len(rows))), random)
        found, self.n_iter_, is_settled = isodata(rows, rows.as_centres(seeds), limits, int(self.max_iter))
        if not is_settled:
            message = f"ISODATA was still changing its clusters after max_iter={self.max_iter} runs. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.cluster_centers_, self.n_clusters_, self.inertia_ = found.centres, len(found.centres), found.inertia
        self.max_std_, self.min_distance_, self._schema = most_std, least_distance, training.schema
        self.labels_ = training.all_labels(found.labels, self._place)
        self._adopt_schema(training.schema)
        return self

    def _noise(self, rows: Rows, random: np.random.RandomState) -> float:
        if len(rows) > _ROWS_OF_PILOT:
            rows = rows.take(random.randint(0, len(rows), _ROWS_OF_PILOT))
        n_pieces = min(int(self.max_clusters), len(rows) // _ROWS_OF_PIECE)
        if n_pieces < _LEAST_PIECES:
            return 0.0
        pieces = settle(rows, rows.as_centres(spread_out(rows, n_pieces, random)))
        by_row = deviations(pieces, rows).max(axis=1)[pieces.labels]
        return float(np.quantile(by_row, 0.25))

    def _revive(self) -> None:
        super()._revive()
        self.n_clusters_ = len(self.cluster_centers_)
        require(type(self.inertia_) is type(self.max_std_) is type(self.min_distance_) is float)
        require(type(self.n_iter_) is int)
