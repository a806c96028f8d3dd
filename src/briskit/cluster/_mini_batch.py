"""K-means from small batches of rows."""

import math
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from briskit._engines.kmeans.answers import nearest_and_inertia
from briskit._engines.kmeans.batches import Schedule, Stream, follow_batches
from briskit._engines.kmeans.partition import Partition
from briskit._parameters import BOOLEAN, NONE, number, whole
from briskit._table_estimator import is_array, require
from briskit.cluster._centres import KMeansFamily, Training

_SOMETIMES_SET = "labels_", "inertia_", "n_iter_"


class MiniBatchKMeans(KMeansFamily):
    """K-means in which each small batch of rows nudges the centres (Sculley, 2010).

    It takes sparse rows and gaps as `KMeans` does, and through `partial_fit` a table of any length.

    Parameters
    ----------
    n_clusters, init, verbose, random_state
        As for `KMeans`.
    max_iter : int, default=100
        The most passes' worth of batches.
    batch_size : int, default=1024
    compute_labels : bool, default=True
        Whether to end with a pass for `labels_` and the exact `inertia_`.
    tol : float, default=0.0
        If above zero, the fit ends once a batch moves the centres no more than this; see `KMeans`.
    max_no_improvement : int or None, default=10
        The fit ends after so many batches in a row without a new low of the smoothed inertia.
    init_size : int, optional
        How many rows to draw for finding starting centres. The default is three batches.
    n_init : int or "auto", default="auto"
        How many sets of starting centres to compare; only the best is fitted. "auto" is 3 for "random" or a callable,
        else 1.
    reassignment_ratio : float, default=0.01
        A centre with less than this share of the heaviest one's weight jumps to a row of the batch.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_
        As for `KMeans`. After `partial_fit`, the labels and the inertia are those of its batch.
    n_iter_ : int
        The passes' worth of batches, rounded up.
    n_steps_ : int
        The batches.

    Examples
    --------
    >>> model = MiniBatchKMeans(2, init=[[0], [9]])
    >>> model.partial_fit([[1], [10]]).partial_fit([[3], [12]]).cluster_centers_.tolist()
    [[2.0], [11.0]]
    """

    _choices: ClassVar = KMeansFamily._choices | {
        "batch_size": (whole(1),),
        "compute_labels": (BOOLEAN,),
        "max_no_improvement": (whole(0), NONE),
        "init_size": (whole(1), NONE),
        "reassignment_ratio": (number("[0, inf)"),),
    }
    _saved: ClassVar = ("cluster_centers_", "n_steps_")

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
    ) -> None:
        self.n_clusters, self.init, self.max_iter, self.batch_size = n_clusters, init, max_iter, batch_size
        self.verbose, self.compute_labels, self.random_state, self.tol = verbose, compute_labels, random_state, tol
        self.max_no_improvement, self.init_size, self.n_init = max_no_improvement, init_size, n_init
        self.reassignment_ratio = reassignment_ratio

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is ignored. Rows are drawn into the batches by their weight."""
        training = self._training(X, sample_weight)
        rows, random, n_seen = training.rows, check_random_state(self.random_state), self._rows_to_start_from(training)
        judges = random.randint(0, len(rows), n_seen)
        starts = [self._start_on_sample(training, n_seen, random) for _ in range(self._count_starts(if_random=3))]
        if len(starts) > 1:
            sample = rows.take(judges)
            starts.sort(key=lambda centres: nearest_and_inertia(sample, centres)[1])
        batch_size = min(int(self.batch_size), len(rows))
        patience = math.inf if self.max_no_improvement is None else self.max_no_improvement
        most_steps = int(self.max_iter) * len(rows) // batch_size
        schedule = Schedule(batch_size, most_steps, self.tol * rows.variance, patience, self.reassignment_ratio)
        self._stream = Stream(np.zeros(self.n_clusters), random)
        self.cluster_centers_, self.n_steps_, smoothed = follow_batches(
            rows, starts[0], self._stream, schedule, self._say
        )
        self.n_iter_ = -(-self.n_steps_ * batch_size // len(rows))
        self.inertia_ = smoothed * float(len(rows) if rows.weights is None else rows.weights.sum())
        labels = None
        if self.compute_labels:
            labels, self.inertia_ = nearest_and_inertia(rows, self.cluster_centers_)
        return self._finish(training, labels)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One step, with all of `X` as its batch. The first needs as many rows as there are clusters."""
        if self.__sklearn_is_fitted__():
            self._check_parameters()
            training = Training(X, sample_weight, self._name, self._schema)
            centres, n_steps = self._centres(), self.n_steps_
            if len(centres) != len(self._stream.masses):
                self._stream.masses = np.zeros(len(centres))
        else:
            training, random, n_steps = self._training(X, sample_weight), check_random_state(self.random_state), 0
            centres = self._start_on_sample(training, self._rows_to_start_from(training), random)
            self._stream = Stream(np.zeros(self.n_clusters), random)
        with Partition(training.rows, centres, 4 if self.compute_labels else 2) as partition:
            partition.assign()
            self._stream.learn(partition, self.reassignment_ratio)
            if self.compute_labels:
                partition.relabel()
                self.inertia_ = partition.inertia()
        self.cluster_centers_, self.n_steps_ = partition.centres, n_steps + 1
        return self._finish(training, partition.labels if self.compute_labels else None)

    def _rows_to_start_from(self, training: Training) -> int:
        n_rows = self.init_size or 3 * min(self.batch_size, len(training.rows))
        if n_rows < self.n_clusters:
            if self.init_size:
                message = (
                    f"init_size={n_rows} is below n_clusters={self.n_clusters}, so three rows a cluster are drawn."
                )
                warnings.warn(message, RuntimeWarning, stacklevel=3)
            n_rows = 3 * self.n_clusters
        return min(int(n_rows), len(training.rows))

    def _start_on_sample(self, training: Training, n_rows: int, random: np.random.RandomState) -> np.ndarray:
        rows = training.rows
        sample = rows.take(random.randint(0, len(rows), n_rows)) if n_rows < len(rows) else rows
        return self._start(sample, self.n_clusters, random, training.schema)

    def _finish(self, training: Training, labels: np.ndarray | None) -> Self:
        self._schema = training.schema
        if labels is not None:
            self.labels_ = training.all_labels(labels, self._place)
        self._adopt_schema(training.schema)
        return self

    def _saved_attributes(self) -> dict[str, Any]:
        stream = {"masses": self._stream.masses, "rows_since_review": self._stream.rows_since_review}
        return super()._saved_attributes() | stream | {name[:-1]: vars(self).get(name) for name in _SOMETIMES_SET}

    def _restore(self, state: dict[str, Any]) -> None:
        for name in _SOMETIMES_SET:
            if state[name[:-1]] is not None:
                setattr(self, name, state[name[:-1]])
        super()._restore(state)
        masses, rows_since_review = state["masses"], state["rows_since_review"]
        require(is_array(masses, self.cluster_centers_.shape[:1]) and (masses >= 0).all())
        require(type(rows_since_review) is type(self.n_steps_) is type(vars(self).get("n_iter_", 0)) is int)
        self._stream = Stream(masses.astype(np.float64), check_random_state(self.random_state), rows_since_review)
