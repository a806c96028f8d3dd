"""Training rows under a metric: what every tool that measures distances holds."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from briskit._engines.distance.given import Given
from briskit._engines.distance.index import Index
from briskit._engines.distance.keeping import NO_ROW
from briskit._engines.distance.metrics import Metric
from briskit._engines.distance.panels import copy_of
from briskit._engines.distance.tiles import Fold, Formula
from briskit._errors import InputError
from briskit._table import Matrix, Schema
from briskit._table.quantities import refuse_non_finite
from briskit._table_estimator import is_array, require
from briskit.metrics._named import is_ours, learn_metric, usual_name
from briskit.metrics._reading import Reader, learn_reader

_FORMS = {"gower": ["table"], "hamming": ["numbers", "table", "strings"], "jaccard": ["numbers", "sets"]}
_AS_GIVEN = Metric(Formula(Fold.MAGNITUDES), undefined=np.nan)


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
        cls, X: Any, metric: Any, options: Mapping[str, Any], owner: str, algorithm: str = "auto", copy: bool = True
    ) -> Self:
        metric = usual_name(metric)
        reader, rows = learn_reader(X, metric, options.get("categorical_features"), owner)
        _refuse_negative(rows, metric, owner)
        if copy:  # structures are built later, from rows that must not have changed
            rows = copy_of(rows, rows.dtype) if isinstance(rows, np.ndarray) else rows.copy()
        return cls(reader, rows, metric, dict(options), algorithm)

    def read(self, X: Any, owner: str) -> Matrix:
        queries = self.reader.read(X, owner)
        _refuse_negative(queries, self.metric, owner)
        return queries

    @cached_property
    def index(self) -> Index:
        if is_ours(self.metric, self.options):
            return Index(self.rows, learn_metric(self.metric, self.options, self.rows, self.schema), self._algorithm)
        return Index(self.rows, _AS_GIVEN, given=Given(self._given_distances))

    def _given_distances(self, queries: Matrix) -> Matrix:
        from sklearn.metrics import pairwise_distances

        if self.metric == "precomputed":
            return queries
        if hasattr(self.metric, "pairwise"):  # a DistanceMetric
            return self.metric.pairwise(queries, self.rows)
        options = dict(self.options)
        metric = options.pop("func") if self.metric == "pyfunc" else self.metric
        finite = "allow-nan" if self.reader.takes_gaps else True
        return pairwise_distances(queries, self.rows, metric, ensure_all_finite=finite, **options)

    def nearest(self, queries: Matrix | None, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Queries of None are the training rows, none of which is its own neighbour."""
        if k > self.n_rows - (queries is None):
            bound = (
                "n_neighbors < n_samples_fit, as no row is its own neighbour"
                if queries is None
                else "n_neighbors <= n_samples_fit"
            )
            raise InputError(f"Expected {bound}, but n_neighbors = {k}, n_samples_fit = {self.n_rows}. Ask for fewer.")
        distances, rows = self.index.nearest(queries, k)
        if self.metric == "precomputed" and rows.max() == NO_ROW:
            query, count = np.argwhere(rows == NO_ROW)[0]
            raise InputError(
                f"{k} neighbors per samples are required, but row {query + 1} of the precomputed graph has "
                f"only {count}. Ask for fewer, or compute the graph with more."
            )
        return distances, rows

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "index"}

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


def _refuse_negative(matrix: Matrix, metric: Any, owner: str) -> None:
    if metric == "precomputed" and matrix.min() < 0:
        raise InputError(f"Negative values in data passed to {owner}: precomputed distances cannot be below zero.")
