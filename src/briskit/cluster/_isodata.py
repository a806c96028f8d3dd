"""K-means that finds its own number of clusters."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskit._engines.kmeans.isodata import Limits, isodata, pilot
from briskit._engines.kmeans.rows import Rows
from briskit._engines.kmeans.seeding import spread_out
from briskit._parameters import NONE, RANDOM_STATE, number, whole
from briskit._table_estimator import require
from briskit.cluster._centres import DenseClusterer

_ROWS_OF_PILOT, _ROWS_OF_PIECE, _CLUSTERS_WITHOUT_PILOT = 10_000, 5, 8


class ISODATA(DenseClusterer):
    """K-means that drops small clusters, merges close ones and splits wide ones (Ball and Hall, 1965).

    The limits are in the columns' units, so the columns should share a scale. Gaps are taken as in `KMeans`.

    Without `max_std`, a *pilot* finds the groups that stand apart among up to 10,000 rows, and the limits are set to
    keep such groups. A table that has none gives one cluster.

    Parameters
    ----------
    initial_clusters : int, optional
        How many to start from, by k-means++. The default is the pilot's own groups, or else 8.
    max_std : float, optional
        A cluster is split if some column's standard deviation in it is above this.
    min_distance : float, optional
        Clusters are merged if their centres are closer than this. The default is the pilot's, or else 1.5 `max_std`.
    min_size : int, default=5
        A cluster of fewer rows is dropped, and they join others; but those far from all others no longer move a centre.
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
    >>> sorted(ISODATA(random_state=0).fit(rows).cluster_centers_.ravel().tolist())
    [2.5, 52.5, 102.5]
    """

    _choices: ClassVar = {
        **dict.fromkeys(("min_size", "max_clusters", "max_iter"), (whole(1),)),
        "initial_clusters": (whole(1), NONE),
        **dict.fromkeys(("max_std", "min_distance"), (number("[0, inf]"), NONE)),
        "random_state": RANDOM_STATE,
    }
    _saved: ClassVar = ("cluster_centers_", "labels_", "inertia_", "n_iter_", "max_std_", "min_distance_")

    def __init__(
        self,
        initial_clusters: int | None = None,
        *,
        max_std: float | None = None,
        min_distance: float | None = None,
        min_size: int = 5,
        max_clusters: int = 50,
        max_iter: int = 100,
        random_state: Any = None,
    ) -> None:
        self.initial_clusters, self.max_std, self.min_distance = initial_clusters, max_std, min_distance
        self.min_size, self.max_clusters = min_size, max_clusters
        self.max_iter, self.random_state = max_iter, random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is ignored. A row of weight zero gets a label, but has no influence."""
        training = self._training(X, sample_weight)
        rows, random = training.rows, check_random_state(self.random_state)
        if self.max_std is None:
            centres, least_distance, most_std = self._pilot(rows, random)
        else:
            centres, least_distance, most_std = None, 1.5 * float(self.max_std), float(self.max_std)
        if self.min_distance is not None:
            least_distance = float(self.min_distance)
        if centres is None or self.initial_clusters:
            centres = self._seeds(rows, self.initial_clusters or _CLUSTERS_WITHOUT_PILOT, random)
        limits = Limits(self.min_size, least_distance, most_std, self.max_clusters)
        found, self.n_iter_, is_settled = isodata(rows, centres, limits, int(self.max_iter))
        if not is_settled:
            message = f"ISODATA was still changing its clusters after max_iter={self.max_iter} runs. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.cluster_centers_, self.n_clusters_, self.inertia_ = found.centres, len(found.centres), found.inertia
        self.max_std_, self.min_distance_, self._schema = most_std, least_distance, training.schema
        self.labels_ = training.all_labels(found.labels, self._place)
        self._adopt_schema(training.schema)
        return self

    def _seeds(self, rows: Rows, count: int, random: np.random.RandomState) -> np.ndarray:
        return rows.as_centres(spread_out(rows, int(min(count, self.max_clusters, len(rows))), random))

    def _pilot(self, rows: Rows, random: np.random.RandomState) -> tuple[np.ndarray | None, float, float]:
        """Centres, a least distance and a most deviation."""
        sample = rows.take(random.randint(0, len(rows), _ROWS_OF_PILOT)) if len(rows) > _ROWS_OF_PILOT else rows
        least_rows = max(int(self.min_size) * len(sample) // len(rows), min(self.min_size, _ROWS_OF_PIECE))
        seeds = self._seeds(sample, max(len(sample) // max(least_rows, 3), 1), random)
        return pilot(sample, seeds, least_rows)

    def _revive(self) -> None:
        super()._revive()
        self.n_clusters_ = len(self.cluster_centers_)
        require(type(self.inertia_) is type(self.max_std_) is type(self.min_distance_) is float)
        require(type(self.n_iter_) is int)
