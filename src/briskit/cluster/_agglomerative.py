"""Clusters as a hierarchy."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_memory

from briskit._engines.linkage.dendrogram import labels_under, top_nodes
from briskit._engines.linkage.hierarchy import link_all, link_along
from briskit._engines.linkage.measuring import UndefinedDistanceError
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, CALLABLE, NONE, Choice, instance_of, number, one_of, whole
from briskit._table import Schema
from briskit._table.tables import is_sparse
from briskit._table_estimator import is_array, require
from briskit.cluster._base import Clusterer, are_labels
from briskit.cluster._connectivity import connect, read_edges
from briskit.metrics._named import METRIC, usual_name
from briskit.metrics._space import Space, set_input_tags

_MATRIX = Choice("a matrix", lambda value: hasattr(value, "shape") or isinstance(value, list | tuple))
_CACHE = Choice("an object like joblib.Memory", lambda value: hasattr(value, "cache"))


class AgglomerativeClustering(Clusterer):
    """Starts from single rows and merges the two nearest clusters until one is left, then cuts that hierarchy.

    The hierarchy is SciPy's, by the algorithms of Müllner (2011). Time grows with the square of the rows. Ward and
    single linkage need linear memory; the others up to `8 n²` bytes, and refuse a table for which that is too much.

    Parameters
    ----------
    n_clusters : int or None, default=2
        None if `distance_threshold` is given.
    metric : str or callable, default="euclidean"
        Any of `briskit.metrics.pairwise_distances`, or "precomputed", whose upper triangle is read. "gower" takes
        categories and gaps. Ward takes only "euclidean". A function takes two rows, or a table for all its distances.
    memory : str or joblib.Memory, optional
        Keeps the hierarchy, so that another cut of it needs no new one.
    connectivity : array, sparse matrix or callable, optional
        Only clusters may merge that have rows with an entry other than zero here, such as from `kneighbors_graph`. A
        function makes the matrix from `X`.
    compute_full_tree : "auto" or bool, default="auto"
        The tree is always whole. With `connectivity`, this only changes how the clusters are numbered.
    linkage : {"ward", "complete", "average", "single"}, default="ward"
        The distance between two clusters: by the variance that merging them adds; or the largest, mean or least
        distance between their rows.
    distance_threshold : float, optional
        Clusters at this distance or more stay apart.
    compute_distances : bool, default=False
        Has no effect: `distances_` is always there.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        For SciPy's `dendrogram` and `fcluster`: each merge's two nodes, its height and its number of rows. The rows
        are the first nodes, and merge `i` makes node `n_samples + i`.
    children_ : ndarray of shape (n_samples - 1, 2)
    distances_ : ndarray of shape (n_samples - 1,)
        Its nodes, and its heights.
    n_clusters_, n_leaves_, n_connected_components_, n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> model = AgglomerativeClustering(linkage="average").fit([[0], [1], [5], [7]])
    >>> model.labels_
    array([1, 1, 0, 0])
    >>> model.linkage_matrix_
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 2. , 2. ],
           [4. , 5. , 5.5, 4. ]])
    """

    _choices: ClassVar = {
        "n_clusters": (whole(1), NONE),
        "metric": METRIC,
        "memory": (instance_of("a folder", str), _CACHE, NONE),
        "connectivity": (_MATRIX, CALLABLE, NONE),
        "compute_full_tree": (one_of("auto"), BOOLEAN),
        "linkage": (one_of("ward", "complete", "average", "single"),),
        "distance_threshold": (number("[0, inf]"), NONE),
        "compute_distances": (BOOLEAN,),
    }
    _callables_used_only_in_fit = ("metric", "connectivity")
    _saved = ("labels_", "linkage_matrix_", "n_connected_components_")
    n_connected_components_: int

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters, self.distance_threshold, self.linkage = n_clusters, distance_threshold, linkage
        self.metric, self.connectivity, self.memory = metric, connectivity, memory
        self.compute_full_tree, self.compute_distances = compute_full_tree, compute_distances

    def __sklearn_tags__(self) -> Tags:
        tags = set_input_tags(super().__sklearn_tags__(), self.metric)
        tags.input_tags.sparse = tags.input_tags.positive_only = False
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the hierarchy of the rows of `X`, and cut it. `y` is ignored."""
        self._start_fit()
        self._refuse_conflicts()
        schema, space, table = self._read(X)
        edges = None
        if self.connectivity is not None:
            graph = self.connectivity(table) if callable(self.connectivity) else self.connectivity
            edges = read_edges(graph, space.n_rows)
        build = _build if self.memory is None else check_memory(self.memory).cache(_build)
        matrix, self.n_connected_components_ = build(space, self.linkage, edges)
        self.linkage_matrix_ = np.column_stack([np.sort(matrix[:, :2]), matrix[:, 2:]])
        self.labels_ = self._cut(matrix if self.linkage == "single" else self.linkage_matrix_)  # for the same numbers
        self._derive()
        self._adopt_schema(schema)
        return self

    def _refuse_conflicts(self) -> None:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise InputError("Exactly one of n_clusters and distance_threshold must be given. Set the other to None.")
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise InputError("compute_full_tree must be True or 'auto' for a distance_threshold.")
        if self.linkage == "ward" and usual_name(self.metric) != "euclidean":
            raise InputError(
                f"Ward linkage needs Euclidean distances, but the metric is {self.metric!r}. Choose linkage='average', "
                "'complete' or 'single'."
            )

    def _read(self, X: Any) -> tuple[Schema, Space, Any]:
        """Also the table as a user's functions get it."""
        if is_sparse(X):
            raise InputError(f"{self._name} needs dense data, but X is sparse. Pass X.toarray(), or its distances.")
        space = Space.learn(X, self.metric, {}, self._name, copy=False, takes_negative=True)
        if space.n_rows < max(self.n_clusters or 0, 2):
            raise InputError(
                f"X has {space.n_rows} sample(s), but {self._name} needs at least 2, and one for each of n_clusters."
            )
        schema, table = space.schema, space.rows if space.reader.form == "numbers" else X
        if callable(self.metric) and self._metric_takes_the_table():
            space = Space.learn(self.metric(table), "precomputed", {}, self._name, copy=False, takes_negative=True)
            if space.n_rows != len(table):
                raise InputError(f"The metric gave distances between {space.n_rows} rows, but X has {len(table)}.")
        return schema, space, table

    def _metric_takes_the_table(self) -> bool:
        """One that could take either gets what scikit-learn gives it: two rows only with a connectivity."""
        signature = inspect.signature(self.metric)
        try:
            signature.bind(*[None] * (1 if self.connectivity is None else 2))
        except TypeError:
            return self.connectivity is not None
        return self.connectivity is None

    def _cut(self, matrix: np.ndarray) -> np.ndarray:
        children = matrix[:, :2].astype(np.intp)
        n_clusters = self.n_clusters or int(np.count_nonzero(matrix[:, 2] >= self.distance_threshold)) + 1
        nodes, is_whole = top_nodes(children, n_clusters), self.compute_full_tree
        if is_whole == "auto":
            is_whole = self.n_clusters is None or n_clusters < max(100, 0.02 * (len(matrix) + 1))
        return labels_under(children, nodes if is_whole or self.connectivity is None else np.sort(nodes))

    def _derive(self) -> None:
        self.children_, self.distances_ = self.linkage_matrix_[:, :2].astype(np.intp), self.linkage_matrix_[:, 2].copy()
        self.n_leaves_, self.n_clusters_ = len(self.labels_), int(self.labels_.max()) + 1

    def _parameters_to_save(self) -> dict[str, Any]:
        """A sparse graph is left out as a function is, and a cache belongs to one machine."""
        parameters = super()._parameters_to_save() | {"memory": None}
        return parameters | {"connectivity": True} if sparse.issparse(self.connectivity) else parameters

    def _revive(self) -> None:
        matrix = self.linkage_matrix_
        require(is_array(matrix, (None, 4)) and np.isfinite(matrix).all() and len(matrix))
        require(are_labels(self.labels_, len(matrix) + 1) and len(self.labels_) == len(matrix) + 1)
        require(np.array_equal(np.sort(matrix[:, :2], axis=None), np.arange(2 * len(matrix))))
        require((matrix[:, 1] < len(self.labels_) + np.arange(len(matrix))).all())
        require(whole(1, len(self.labels_)).allows(self.n_connected_components_))
        self._derive()


def _build(space: Space, linkage: str, edges: np.ndarray | None) -> tuple[np.ndarray, int]:
    """The linkage matrix, and the number of components."""
    try:
        if edges is None:
            return link_all(space.index, linkage, space.metric == "precomputed", space.distances_of), 1
        edges, distances, n_components = connect(space, edges)
        return link_along(space.index, linkage, edges, distances), n_components
    except UndefinedDistanceError:
        raise space.undefined_distance("between two of the rows") from None
