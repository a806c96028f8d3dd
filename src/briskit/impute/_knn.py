"""Filling each gap from the rows that are most like its own."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from briskit._engines.columns.cellwise import FILL, change_cells
from briskit._engines.columns.moments import column_moments
from briskit._engines.columns.numbers import Numbers, float_type, row_ranges
from briskit._engines.distance.index import Index
from briskit._engines.distance.metrics import Metric, euclidean_with_gaps
from briskit._engines.distance.panels import copy_of
from briskit._engines.distance.tiles import Fold, Formula
from briskit._engines.donors.gaps import Donors, by_nearness
from briskit._parameters import CALLABLE, NONE, one_of, whole
from briskit._runtime.lanes import PANEL
from briskit._table.quantities import learn_numbers
from briskit._table.schema import FLOATS
from briskit._table.values import is_gap
from briskit._table_estimator import is_array, require
from briskit.impute import _gaps
from briskit.impute._base import Imputer


class KNNImputer(Imputer):
    """Fill each gap with the mean of its column in the nearest training rows that have a value there.

    Rows are compared on the columns that both have, so scale the columns first; the scalers leave gaps as they are.
    Of equally near rows the earlier counts. A row that shares no column with any donor gets the column's mean.

    Parameters
    ----------
    missing_values : number, None or pandas.NA, default=numpy.nan
        What marks a missing cell. NaN, None, pandas.NA and a frame's nulls all stand for one another.
    n_neighbors : int, default=5
        The number of rows to average, if the column has that many values.
    weights : {"uniform", "distance"} or callable, default="uniform"
        With "distance", a row counts in inverse proportion to its distance, and exact matches outvote all others. A
        callable turns an array of distances into weights.
    metric : "nan_euclidean" or callable, default="nan_euclidean"
        A callable takes two rows and the keyword `missing_values`, and is called for every pair.
    copy : bool, default=True
        If False, an array of floats is filled in place where the result has its shape.
    add_indicator : bool, default=False
        Whether to append, for each column that had gaps in training, a column that flags them.
    keep_empty_features : bool, default=False
        Whether a column that had only gaps in training is kept, as zeros.

    Attributes
    ----------
    indicator_ : MissingIndicator or None

    References
    ----------
    Troyanskaya and others (2001). Missing value estimation methods for DNA microarrays.

    Examples
    --------
    >>> homes = [[50, 2], [54, 3], [120, 6], [51, None]]
    >>> KNNImputer(n_neighbors=2).fit_transform(homes)[-1]
    array([51. ,  2.5])
    """

    _choices: ClassVar = Imputer._choices | {
        "n_neighbors": (whole(1),),
        "weights": (one_of("uniform", "distance"), CALLABLE, NONE),
        "metric": (one_of("nan_euclidean"), CALLABLE),
    }
    _saved = ("_rows", "_flagged")

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: Any = "uniform",
        metric: Any = "nan_euclidean",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
    ) -> None:
        self.missing_values = missing_values
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of the rows."""
        self._start_fit()
        self.__dict__.pop("_donors", None)
        _gaps.refuse_text_among_numbers(self.missing_values)
        schema, numbers = learn_numbers(X, self._name)
        self._rows = copy_of(self._with_nan(numbers).as_floats(), float_type(numbers.dtype))
        counts, self._means, _ = column_moments(Numbers([self._rows], schema.infinite))
        self._flagged = np.flatnonzero(counts < len(self._rows)) if self.add_indicator else None
        self._lay_out(schema, counts == 0)
        self._adopt_schema(schema)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The filled columns, and then any flags."""
        given = self._numbers(X)
        numbers, has_values = self._with_nan(given), self._means == self._means
        cells = change_cells(numbers, FILL, np.nan, 0)  # a copy, in which infinities have been refused
        wanted = np.isnan(cells) & has_values
        if len(rows := np.flatnonzero(wanted.any(axis=1))):
            cells[wanted] = self._fillings(cells[rows], wanted[rows])
        if has_values.all() and self.copy and self._width == len(has_values):
            return cells
        cells[:, ~has_values] = 0
        out = self._flagged_output(X, given, cells.dtype)
        out[:, : len(self._kept)] = cells[:, self._kept]
        return out

    def _fillings(self, queries: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        weigh = self.weights if callable(self.weights) else by_nearness if self.weights == "distance" else None
        if not callable(self.metric):
            return self._donors.fill(queries, wanted, self.n_neighbors, weigh)
        rows, fillings = self._as_marked(self._rows), []
        for block in row_ranges(len(queries), len(rows)):
            distances = [
                self.metric(query, row, missing_values=self.missing_values)
                for query in self._as_marked(queries[block])
                for row in rows
            ]
            values = np.array(distances + [np.nan] * PANEL, np.float64)
            fillings.append(self._donors.fill_by(values, wanted[block], self.n_neighbors, weigh))
        return np.concatenate(fillings)

    def _as_marked(self, rows: np.ndarray) -> np.ndarray:
        return rows if is_gap(self.missing_values) else np.where(rows == rows, rows, self.missing_values)

    @cached_property
    def _donors(self) -> Donors:
        as_given = Metric(Formula(Fold.MAGNITUDES), undefined=np.nan)
        metric = as_given if callable(self.metric) else euclidean_with_gaps(self.n_features_in_)
        return Donors.of(Index(self._rows, metric), self._means)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_donors"}

    def _revive(self) -> None:
        require(is_array(self._rows, (None, self.n_features_in_)) and len(self._rows) and self._rows.dtype in FLOATS)
        self._check_flags()
        counts, self._means, _ = column_moments(Numbers([self._rows], self._schema.infinite))
        self._lay_out(self._schema, counts == 0)
