"""An estimator that clusters a raw table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags, check_random_state

from briskit._errors import InputError
from briskit._parameters import DATE_FORMAT, KINDS, N_JOBS, NONE, RANDOM_STATE, one_of, whole
from briskit._runtime import capped, progress_to, report_progress, serial_blas
from briskit._table import Kind, settle_columns
from briskit._table.features import Features, choose_features, refuse_no_columns
from briskit._table.readings import Reading, sample_rows
from briskit._table.schema import refuse_empty
from briskit._table.tables import dense_table
from briskit._table_estimator import TableEstimator, is_array, require
from briskit.cluster._base import NOISE, are_labels
from briskit.cluster._profiles import ClusterProfiles, profile_readings
from briskit.metrics import silhouette_score
from briskit.workflows.clustering import _methods
from briskit.workflows.clustering._anchors import Anchors
from briskit.workflows.clustering._axes import Axis, CategoryAxis, NumberAxis, as_points, count_held_in, count_outer
from briskit.workflows.clustering._columns import find_placeholders, plan_columns
from briskit.workflows.clustering._report import list_notes, note_placeholders, summarize_structure
from briskit.workflows.clustering._structure import ROWS_FOR_TEST, by_silhouette, judge_structure
from briskit.workflows.clustering.results import Clustering, ColumnUse, Structure, rebuild

MOST_CLUSTERS = 1000

_FAR = 1.25
_MOST_SLICES = 7


class AutoClusterer(ClusterMixin, TableEstimator):
    """Finds the clusters of a raw table, says whether they are real, and describes them.

    Identifiers and free text are left out, long tails go on a log scale, outliers are pulled in, and a category counts
    only as far as other columns go with it. The number of clusters is the one that stands out most from like tables
    without any. `predict` gives the training rows their `labels_`, whatever the method.

    Parameters
    ----------
    n_clusters : int, optional
        By default it is chosen. "dbscan" takes none.
    method : {"kmeans", "hierarchical", "dbscan"}, default="kmeans"
        "hierarchical" is Ward's linkage. It and "dbscan" run on at most 10,000 rows, which the model keeps.
    kinds : dict, optional
        From a column's name to "number", "category", "date", "text" or "identifier". Overrules the guess. In a column
        that is stated to be a number, a placeholder such as -999 is not taken for a gap.
    date_format : str, optional
        In strftime's codes, for dates that do not show whether the day or the month comes first.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Caps the threads. By default every usable core works; the result is the same.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        From 0, the largest cluster first. -1 is for DBSCAN's noise, and for a row with no value in any used column.
    n_clusters_ : int
    profiles_ : ClusterProfiles
        As from `briskit.cluster.profile_clusters`.
    result_ : Clustering
        All that `briskit cluster` prints, as plain data. `result_.structure.verdict` is "clear", "weak" or "none".

    Examples
    --------
    >>> import numpy as np, polars as pl
    >>> from briskit import AutoClusterer
    >>> rents = np.random.default_rng(0).normal([600] * 60 + [1500] * 40, 80)
    >>> model = AutoClusterer().fit(pl.DataFrame({"id": range(100), "rent": [f"${rent:,.0f}" for rent in rents]}))
    >>> model.n_clusters_, model.result_.structure.verdict
    (2, 'clear')
    >>> model.predict(pl.DataFrame({"rent": ["$1,650", "$700"]})).tolist()
    [1, 0]
    """

    _choices: ClassVar = {
        "n_clusters": (whole(1, MOST_CLUSTERS), NONE),
        "method": (one_of(*_methods.TITLES),),
        "kinds": KINDS,
        "date_format": DATE_FORMAT,
        "random_state": RANDOM_STATE,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        n_clusters: int | None = None,
        method: str = "kmeans",
        *,
        kinds: Mapping[str, str] | None = None,
        date_format: str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.method, self.kinds, self.date_format = n_clusters, method, kinds, date_format
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of a frame or 2-D array, whose cells may be raw text and may have gaps. `y` is ignored."""
        self._start_fit()
        if self.method == "dbscan" and self.n_clusters is not None:
            raise InputError(
                "dbscan finds its own number of clusters. Leave out --k (n_clusters), or use another method."
            )
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with capped(self.n_jobs), serial_blas():
            readings, uses = self._read(X)
            columns = [each.values for each in readings if each.name not in self._features.unused]
            points, is_empty = as_points(self._axes, columns), _are_empty(columns)
            rows = _without_far_rows(points, np.flatnonzero(~is_empty))
            sample = rows[sample_rows(len(rows), ROWS_FOR_TEST, seed)]
            places = [axis.place(values[sample]) for axis, values in zip(self._axes, columns, strict=True)]
            structure = judge_structure(self._axes, places, _methods.count_distinct(points[sample]), seed)

            report_progress("Clustering", 0, 0)
            anchors = self._find_anchors(points if len(rows) == len(points) else points[rows], structure, seed)
            self._anchors, self.labels_ = _methods.largest_first(
                anchors, np.where(is_empty, NOISE, anchors.assign(points))
            )

            report_progress("Describing the clusters", 0, 0)
            least, k, n_empty = int(self.labels_.min()), int(self.labels_.max()) + 1, int(is_empty.sum())
            profiles = profile_readings(readings, list(range(least, k)), self.labels_ - least)
            counts = len(points) - n_empty, count_held_in(self._axes, columns), n_empty
            self.result_ = Clustering(
                rows=len(points),
                method=str(self.method),
                k=k,
                summary=summarize_structure(structure, k),
                structure=structure,
                silhouette=_silhouette(points[sample], self.labels_[sample]),
                columns=uses,
                clusters=profiles.clusters,
                typical=profiles.typical,
                notes=(
                    *list_notes(structure, self.method, self.n_clusters, k, *counts),
                    *note_placeholders(self._placeholders),
                ),
            )
        self._adopt_schema(self._features.schema)
        return self

    def _read(self, X: Any) -> tuple[list[Reading], tuple[ColumnUse, ...]]:
        """Settles the features and their axes. Returns the columns worth describing, and what became of all."""
        table, stated = dense_table(X, self._name), list(map(str, self.kinds or ()))
        refuse_empty(table.shape, self._name)
        columns = settle_columns(table, kinds=self.kinds, date_format=self.date_format)
        features, readout = choose_features(table, columns, self._name, stated, table.shape[0])
        pairs = zip(features.used.columns, readout.matrix.T, strict=True)
        readings = [Reading(column, np.ascontiguousarray(values, np.float64)) for column, values in pairs]
        self._placeholders = find_placeholders(readings, stated)
        readings = [Reading(each.column, self._blanked(each.name, each.values)) for each in readings]
        plan = plan_columns(readings, stated if table.has_names else table.names, self.method == "dbscan")
        unused = features.unused | plan.unused
        refuse_no_columns(columns, unused, table.shape[0])
        self._features, self._axes = Features(features.schema, unused), list(plan.axes.values())
        uses = (
            ColumnUse(
                each.name,
                each.kind.value,
                each.unit,
                each.describe(),
                plan.treatments.get(each.name),
                unused.get(each.name),
            )
            for each in columns
        )
        return [each for each in readings if each.name not in plan.labels], tuple(uses)

    def _blanked(self, name: str, values: np.ndarray) -> np.ndarray:
        return np.where(values == self._placeholders[name], np.nan, values) if name in self._placeholders else values

    def _find_anchors(self, points: np.ndarray, structure: Structure, seed: int) -> Anchors:
        if self.method == "dbscan":
            return _methods.by_density(points, structure.best_k is not None, seed)
        sample = points[sample_rows(len(points), _methods.MOST_ROWS, seed)]
        n_distinct = _methods.count_distinct(sample)
        k = int(
            self.n_clusters
            or structure.best_k
            or _count_slices(sample[:: len(sample) // ROWS_FOR_TEST + 1], n_distinct, seed)
        )
        if k > n_distinct:
            raise InputError(
                f"{k} clusters were asked for (n_clusters, --k), but only {n_distinct} rows differ in the columns that "
                "are used. Ask for fewer."
            )
        return (_methods.by_kmeans if self.method == "kmeans" else _methods.by_hierarchy)(points, k, seed)

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row: that of the nearest centre, or of the nearest row that the model has kept."""
        self._fitted_schema()
        with capped(self.n_jobs), serial_blas():
            pairs = zip(self._features.used.columns, self._features.read(X, self._name).matrix.T, strict=True)
            columns = [self._blanked(column.name, values) for column, values in pairs]
            return np.where(_are_empty(columns), NOISE, self._anchors.assign(as_points(self._axes, columns)))

    @property
    def n_clusters_(self) -> int:
        return self.result_.k

    @property
    def profiles_(self) -> ClusterProfiles:
        return ClusterProfiles(self.result_.clusters, self.result_.typical)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fitted_state(self) -> dict[str, Any]:
        return {
            "features": self._features.to_state(),
            "axes": list(map(asdict, self._axes)),
            "placeholders": self._placeholders,
            "anchors": asdict(self._anchors),
            "labels": self.labels_.astype(np.min_scalar_type(-1 - self.n_clusters_)),
            "result": asdict(self.result_),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._features, self.result_ = Features.from_state(state["features"]), rebuild(Clustering, state["result"])
        self._axes = [_restore_axis(*pair) for pair in zip(self._features.used.columns, state["axes"], strict=True)]
        self._placeholders = rebuild(dict[str, float], state.get("placeholders", {}))
        self._anchors = anchors = Anchors(**state["anchors"])
        require(self.result_.method in _methods.TITLES and are_labels(state["labels"], self.n_clusters_, NOISE))
        require(are_labels(anchors.clusters, self.n_clusters_) and len(anchors.clusters) and float(anchors.reach) > 0)
        require(is_array(anchors.points, (len(anchors.clusters), sum(axis.width for axis in self._axes))))
        require(np.isfinite(anchors.points).all() and type(anchors.reach) is float)
        self.labels_ = state["labels"].astype(np.intp)
        self._adopt_schema(self._features.schema)


def _restore_axis(column: Any, state: Any) -> Axis:
    if column.kind is not Kind.CATEGORY:
        axis = rebuild(NumberAxis, state)
        require(axis.low < axis.high and axis.scale > 0)
    else:
        axis = rebuild(CategoryAxis, state)
        require(0 < len(axis.levels) == len(axis.shares) < 128 and set(axis.levels) <= set(range(len(column.levels))))
    return axis  # type: ignore[no-any-return]


def _are_empty(columns: Sequence[np.ndarray]) -> np.ndarray:
    is_empty = np.isnan(columns[0])
    for values in columns[1:]:
        is_empty[is_empty] = np.isnan(values[is_empty])
    return np.asarray(is_empty)


def _without_far_rows(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A few rows that are extreme in many columns at once would get a centre to themselves. They are placed later."""
    squares = np.einsum("ij,ij->i", points, points)
    gapped = np.flatnonzero(np.isnan(squares))
    squares[gapped] = np.nansum(np.square(points[gapped]), axis=1)
    last = len(rows) - 1 - count_outer(len(rows))
    return np.asarray(rows[squares[rows] <= _FAR**2 * np.partition(squares[rows], last)[last]])


def _count_slices(points: np.ndarray, n_distinct: int, seed: int) -> int:
    """For a table that has no clusters, or too few rows to tell."""
    ks = range(2, min(_MOST_SLICES, n_distinct, len(points) // 2) + 1)
    return by_silhouette(points, ks or [min(2, n_distinct)], seed)


def _silhouette(points: np.ndarray, labels: np.ndarray) -> float | None:
    points, labels = np.nan_to_num(points[labels != NOISE]), labels[labels != NOISE]
    with progress_to(lambda *_: None):
        return float(silhouette_score(points, labels)) if 1 < len(np.unique(labels)) < len(labels) else None
