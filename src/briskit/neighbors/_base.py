"""What all neighbour estimators share: their metric and training rows, and the two kinds of search."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils import Tags

from briskit._engines.distance.index import Found
from briskit._errors import InputError
from briskit._learner import NumericLearner
from briskit._parameters import N_JOBS, NONE, instance_of, number, one_of, whole
from briskit._runtime import capped
from briskit._table import Matrix
from briskit._table_estimator import sparse_result
from briskit.metrics._named import METRIC
from briskit.metrics._space import Space, set_input_tags

Result = TypeVar("Result")

N_NEIGHBORS, RADIUS = whole(1), number("[0, inf]")
_NAME_OF_POWER = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}


class Neighbors(MultiOutputMixin, NumericLearner):
    _choices: ClassVar = {
        "algorithm": (one_of("auto", "kd_tree", "ball_tree", "brute"),),
        "leaf_size": (whole(1),),
        "metric": METRIC,
        "p": (number("(0, inf]"), NONE),
        "metric_params": (instance_of("a dict", Mapping), NONE),
        "n_jobs": N_JOBS,
    }

    def _set_search(
        self, algorithm: str, leaf_size: int, metric: Any, p: float | None, metric_params: Any, n_jobs: int | None
    ) -> None:
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.metric, self.p, self.metric_params = metric, p, metric_params

    def __sklearn_tags__(self) -> Tags:
        return set_input_tags(super().__sklearn_tags__(), self.metric)

    def _learn_space(self, X: Any) -> Space:
        self._start_fit()
        metric, options = self.metric, dict(self.metric_params or {})
        if "p" in options and self.p is not None:
            warnings.warn(
                "Parameter p is found in metric_params, so the parameter p is ignored.", SyntaxWarning, stacklevel=3
            )
        if metric == "minkowski":
            options = {"p": self.p, "w": None} | options
            if options["w"] is None and options["p"] in _NAME_OF_POWER:
                metric = _NAME_OF_POWER[options.pop("p")]
                del options["w"]
        with capped(self.n_jobs):
            return Space.learn(X, metric, options, self._name, self.algorithm)

    def _adopt_space(self, space: Space) -> None:
        self._space, self.n_samples_fit_ = space, space.n_rows
        self.effective_metric_ = space.metric if self.metric == "minkowski" else self.metric
        self.effective_metric_params_ = dict(space.options)
        self._adopt_schema(space.schema)

    def _queries(self, X: Any) -> Matrix | None:
        self._fitted_schema()
        return None if X is None else self._space.read(X, self._name)

    def _graph(self, mode: str, distances: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> Any:
        values, starts = distances if mode == "distance" else np.ones(len(rows)), np.append(0, counts.cumsum())
        return sparse_result("csr", (values, rows, starts), (len(counts), self.n_samples_fit_))

    def _fitted_state(self) -> dict[str, Any]:
        return {"space": self._space.to_state()} | self._saved_attributes()

    def _restore_columns(self, state: dict[str, Any]) -> None:
        self._adopt_space(Space.from_state(state["space"], self.algorithm))


def _check_mode(mode: str) -> None:
    if mode not in ("connectivity", "distance"):
        raise InputError(f'Unsupported mode: it must be "connectivity" or "distance", not {mode!r}.')


class ByCount(Neighbors):
    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Find each query's nearest training rows. Among equally near ones, the earlier row comes first.

        Parameters
        ----------
        X : array, sparse matrix or frame, optional
            The queries. By default the training rows, none of which then counts as its own neighbour.
        n_neighbors : int, optional
            The default is the estimator's.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Nearest first. Only if `return_distance`.
        rows : ndarray of shape (n_queries, n_neighbors)
            Positions among the training rows.
        """
        queries, k = self._queries(X), self.n_neighbors if n_neighbors is None else n_neighbors
        if not N_NEIGHBORS.allows(k):
            raise InputError(f"n_neighbors must be {N_NEIGHBORS.description}, not {k!r}.")
        with capped(self.n_jobs):
            distances, rows = self._space.nearest(queries, int(k))
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """`kneighbors` as a CSR matrix of queries by training rows, which holds ones or, by `mode`, the "distance"."""
        _check_mode(mode)
        distances, rows = self.kneighbors(X, n_neighbors)
        return self._graph(mode, distances.ravel(), rows.ravel(), np.full(len(rows), rows.shape[1]))


class ByRadius(Neighbors):
    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """Find the training rows at no more than a radius from each query.

        Parameters
        ----------
        X : array, sparse matrix or frame, optional
            The queries. By default the training rows, none of which then counts as its own neighbour.
        radius : float or array of shape (n_queries,), optional
            The default is the estimator's.
        return_distance : bool, default=True
        sort_results : bool, default=False
            Whether the nearest come first. Otherwise they are in the order of the training rows.

        Returns
        -------
        distances : ndarray of shape (n_queries,), of arrays
            Only if `return_distance`.
        rows : ndarray of shape (n_queries,), of arrays
            Positions among the training rows.
        """
        if sort_results and not return_distance:
            raise InputError("return_distance must be True if sort_results is True.")
        distances, rows, counts = joined(self._within(X, radius, lambda found: listed(found, sort_results)))
        return (ragged(distances, counts), ragged(rows, counts)) if return_distance else ragged(rows, counts)

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """`radius_neighbors` as a CSR matrix of queries by training rows, of ones or, by `mode`, the "distance"."""
        _check_mode(mode)
        return self._graph(mode, *joined(self._within(X, radius, lambda found: listed(found, sort_results))))

    def _within(self, X: Any, radius: Any, use: Callable[[Found], Result]) -> list[Result]:
        queries = self._queries(X)
        radii = radii_for(
            self.radius if radius is None else radius, self.n_samples_fit_ if queries is None else queries.shape[0]
        )
        with capped(self.n_jobs):
            return self._space.index_for(queries).within(queries, radii, use)


def radii_for(radius: Any, n_queries: int) -> np.ndarray:
    radii = np.ravel(radius)
    if radii.dtype.kind not in "iuf" or len(radii) not in (1, n_queries) or not radii.min() >= 0:
        raise InputError(f"The radius must be a number from 0 up, or one for each of {n_queries} queries: {radius!r}.")
    return np.broadcast_to(radii.astype(np.float64), n_queries)


def listed(found: Found, nearest_first: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Distances, rows, and the count for each query."""
    order = found.nearest_first() if nearest_first else slice(None)
    return found.distances[order], found.rows[order], found.counts


def joined(blocks: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def ragged(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    ends = counts.cumsum().tolist()
    return np.fromiter(map(values.__getitem__, map(slice, [0, *ends], ends)), object, len(ends))
