"""Training rows under a metric: what every tool that measures distances holds."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from briskit._engines.distance.given import Given
from briskit._engines.distance.index import Index
from briskit._engines.distance.keeping import NO_ROW
from briskit._engines.distance.metrics import Metric
from briskit._engines.distance.panels import copy_of
from briskit._engines.distance.tiles import Fold, Formula
from briskit._errors import InputError
from briskit._table import Matrix, Schema, take_rows
from briskit._table.quantities import refuse_non_finite
from briskit._table.tables import as_table, is_sparse
from briskit._table_estimator import is_array, require
from briskit.metrics._named import OF_BOOLEANS, is_distance_metric, is_ours, learn_metric, usual_name
from briskit.metrics._reading import Reader, learn_reader, without_repeated_names

_FORMS = {"gower": ["table"], "hamming": ["numbers", "table", "strings"], "jaccard": ["numbers", "sets"]}
_AS_GIVEN = Metric(Formula(Fold.MAGNITUDES))
_INVERTIBLE = ("euclidean", "sqeuclidean", "manhattan", "minkowski", "seuclidean", "cosine", "hamming", "jaccard")
_COLUMNS_TO_INVERT = 256


class Space:
    """`index` answers questions about the rows. It is worked out again after pickling, and never saved."""

    def __init__(self, reader: Reader, rows: Matrix, metric: Any, options: Mapping[str, Any], algorithm: str) -> None:
        self.reader, self.rows, self.metric, self.options, self._algorithm = reader, rows, metric, options, algorithm
        self.schema, self.n_rows = reader.schema, int(rows.shape[0])
        if self.n_rows >= NO_ROW:
            raise InputError(f"X has {self.n_rows:,} rows, and distances can be taken to at most {NO_ROW - 1:,}.")
        if metric == "precomputed" and rows.shape[0] != rows.shape[1]:
            raise InputError(f"A precomputed matrix of distances must be square, not {self.n_rows}x{rows.shape[1]}.")
        self.index  # noqa: B018  # so that a fault in the options shows at once

    @classmethod
    def learn(
        cls,
        X: Any,
        metric: Any,
        options: Mapping[str, Any],
        owner: str,
        algorithm: str = "auto",
        copy: bool = True,
        takes_negative: bool = False,
    ) -> Self:
        metric = usual_name(metric)
        _refuse_unclear_zeros(X, metric)
        reader, rows = learn_reader(X, metric, options.get("categorical_features"), owner)
        if not takes_negative:
            _refuse_negative(rows, metric, owner)
        if copy:  # structures are built later, from rows that must not have changed
            rows = copy_of(rows, rows.dtype) if isinstance(rows, np.ndarray) else rows.copy()
        return cls(reader, rows, metric, dict(options), algorithm)

    def of_rows(self, positions: np.ndarray) -> Self:
        """Some of the rows, from which any scales are learned afresh."""
        rows = self.rows[positions][:, positions] if self.metric == "precomputed" else self.rows[positions]
        return type(self)(self.reader, rows, self.metric, self.options, self._algorithm)

    def read(self, X: Any, owner: str) -> Matrix:
        _refuse_unclear_zeros(X, self.metric)
        queries = self.reader.read(X, owner)
        _refuse_negative(queries, self.metric, owner)
        return queries

    def read_any_names(self, X: Any, owner: str) -> Matrix:
        """`read`, by position if `X` has the right width but not all of the names, as "latitude" beside "lat"."""
        X = without_repeated_names(X)
        if self.schema.names is not None and not is_sparse(X):
            table = as_table(X)
            if table.shape[1] == self.schema.n_columns and not set(self.schema.names) <= set(table.names):
                return self.reader._replace(schema=Schema(self.schema.columns)).read(X, owner)
        return self.read(X, owner)

    def index_for(self, queries: Matrix | None) -> Index:
        """Wide, sparse queries, such as documents beside the centres of their clusters, are not made dense."""
        is_mixed = is_sparse(queries) and isinstance(self.rows, np.ndarray) and self.rows.shape[1] >= _COLUMNS_TO_INVERT
        if is_mixed and self.metric in _INVERTIBLE and is_ours(self.metric, self.options):
            return self._sparse_index
        return self.index

    @cached_property
    def _sparse_index(self) -> Index:
        rows = sparse.csr_array(self.rows)
        return Index(rows, learn_metric(self.metric, self.options, rows, self.schema))

    @cached_property
    def index(self) -> Index:
        if is_ours(self.metric, self.options):
            return Index(self.rows, learn_metric(self.metric, self.options, self.rows, self.schema), self._algorithm)
        if self.metric == "precomputed":
            return Index(self.rows, _AS_GIVEN, given=Given(cost=2.0 * self.n_rows * isinstance(self.rows, np.ndarray)))
        is_compiled = isinstance(self.metric, str) and self.metric != "pyfunc"
        return Index(self.rows, _AS_GIVEN, given=Given(self._given_distances, 2.0 * self.rows.size * is_compiled))

    def distances_of(self, row: int, others: np.ndarray) -> np.ndarray:
        """From one of the rows to some others, under a metric that learns no scales."""
        query, rows = self.rows[row : row + 1], take_rows(self.rows, others)
        if is_ours(self.metric, self.options):
            return Index(rows, self.index.metric).matrix(query, np.float64)[0]
        return self._given_distances(query, rows)[0]

    def _given_distances(self, queries: Matrix, rows: Matrix | None = None) -> Matrix:
        from scipy.spatial.distance import cdist
        from sklearn.metrics import DistanceMetric, pairwise_distances

        metric, options, rows = self.metric, dict(self.options), self.rows if rows is None else rows
        if metric == "pyfunc":
            metric = options.pop("func")
        elif metric == "braycurtis" and not options:  # SciPy's differs, for negative cells and for rows of zeros
            metric = DistanceMetric.get_metric(metric)
        elif metric in OF_BOOLEANS:
            queries, rows = queries != 0, rows != 0
        if is_distance_metric(metric):
            return metric.pairwise(queries, rows)
        if metric in (*OF_BOOLEANS, "canberra") and not (options or is_sparse(queries) or is_sparse(rows)):
            return cdist(queries, rows, metric)  # scikit-learn's checks on the way here would outweigh one query
        finite = "allow-nan" if self.reader.takes_gaps else True
        return pairwise_distances(queries, rows, metric, ensure_all_finite=finite, **options)

    def nearest(self, queries: Matrix | None, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Queries of None are the training rows, none of which is its own neighbour."""
        if k > self.n_rows - (queries is None):
            bound = (
                "n_neighbors < n_samples_fit, as no row is its own neighbour"
                if queries is None
                else "n_neighbors <= n_samples_fit"
            )
            raise InputError(f"Expected {bound}, but n_neighbors = {k}, n_samples_fit = {self.n_rows}. Ask for fewer.")
        distances, rows = self.index_for(queries).nearest(queries, k)
        if self.metric == "precomputed" and rows.max() == NO_ROW:
            query, count = np.argwhere(rows == NO_ROW)[0]
            raise InputError(
                f"{k} neighbors per samples are required, but row {query + 1} of the precomputed graph has "
                f"only {count}. Ask for fewer, or compute the graph with more."
            )
        return distances, rows

    def undefined_distance(self, which: str) -> InputError:
        """The error for work that needs every distance. `which` is such as "between two rows"."""
        if self.reader.takes_gaps:
            return InputError(
                f"The distance {which} is undefined, as no column has a value in both. Fill in the gaps with "
                "SimpleImputer, or drop the rows that have most."
            )
        return InputError(f"The distance {which} is not a finite number. Rescale X, or choose another metric.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("index", "_sparse_index")}

    def to_state(self) -> dict[str, Any]:
        rows = self.rows if isinstance(self.rows, np.ndarray) else [self.rows.data, self.rows.indices, self.rows.indptr]
        state = {"form": self.reader.form, "schema": self.schema.to_state(), "items": list(self.reader.items)}
        return state | {"metric": self.metric, "options": self.options, "rows": rows}

    @classmethod
    def from_state(cls, state: dict[str, Any], algorithm: str = "auto") -> Self:
        schema, metric, rows = Schema.from_state(state["schema"]), usual_name(state["metric"]), state["rows"]
        items = {item: at for at, item in enumerate(state["items"])}
        reader = Reader(state["form"], schema, metric in ("gower", "nan_euclidean"), items)
        require(isinstance(metric, str) and isinstance(state["options"], dict))
        require(reader.form in _FORMS.get(metric, ["numbers"]))
        if isinstance(rows, list):
            require(is_array(rows[0], (None,)) and reader.form in ("numbers", "sets"))
            rows = sparse.csr_array(tuple(rows), shape=(len(rows[2]) - 1, schema.n_columns))
            rows.check_format(full_check=True)
            require(rows.has_canonical_format)
        else:
            require(is_array(rows, (None, schema.n_columns)) and reader.form != "sets")
        require(rows.shape[0] and rows.dtype in (np.float32, np.float64))
        refuse_non_finite(rows, schema, "the model", reader.takes_gaps)
        return cls(reader, rows, metric, state["options"], algorithm)


def set_input_tags(tags: Tags, metric: Any) -> Tags:
    """Of an estimator that reads its table under this metric."""
    tags.input_tags.pairwise = tags.input_tags.positive_only = metric == "precomputed"
    tags.input_tags.allow_nan = metric in ("nan_euclidean", "gower")
    tags.input_tags.sparse = not tags.input_tags.allow_nan
    return tags


def _refuse_unclear_zeros(X: Any, metric: Any) -> None:
    if metric == "precomputed" and is_sparse(X) and X.format in ("bsr", "dia", "dok"):
        raise InputError(
            f"The {X.format!r} format cannot tell a distance of zero from no link. Build the precomputed graph as CSR."
        )


def _refuse_negative(matrix: Matrix, metric: Any, owner: str) -> None:
    if metric == "precomputed" and matrix.min() < 0:
        raise InputError(f"Negative values in data passed to {owner}: precomputed distances cannot be below zero.")
