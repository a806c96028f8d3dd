"""Neighbours for their own sake."""

from typing import Any, ClassVar, Self

from briskit._parameters import NONE
from briskit.neighbors._base import N_NEIGHBORS, RADIUS, ByCount, ByRadius, Neighbors


class NearestNeighbors(ByCount, ByRadius):
    """Finds the training rows nearest to a query, exactly.

    Parameters
    ----------
    n_neighbors : int, default=5
        For `kneighbors`.
    radius : float, default=1.0
        For `radius_neighbors`.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        A hint, since all give the same neighbours. Both kinds of tree mean a kd-tree, where the metric allows one.
    leaf_size : int, default=30
        Has no effect: a leaf holds 32 rows.
    metric : str or callable, default="minkowski"
        Any of `briskit.metrics.pairwise_distances`, or "precomputed". "gower" takes categories and gaps.
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        The metric's options. Scales and covariances that are not given are learned from the training rows.
    n_jobs : int, optional
        The most threads to use. The default is every core.

    Attributes
    ----------
    effective_metric_ : str or callable
    effective_metric_params_ : dict
    n_samples_fit_, n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [1, 0]]).kneighbors([[0, 0]])
    (array([[0., 1.]]), array([[0, 2]]))
    """

    _choices: ClassVar = {**Neighbors._choices, "n_neighbors": (N_NEIGHBORS, NONE), "radius": (RADIUS, NONE)}

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.radius = n_neighbors, radius
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of the rows of `X`. `y` is ignored."""
        self._adopt_space(self._learn_space(X))
        return self

    def _revive(self) -> None:
        """The rows are all that there is."""
