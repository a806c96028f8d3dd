"""Naive Bayes on a table as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from briskit._engines.bayes.coarse import coarse_values, no_values
from briskit._engines.bayes.likelihoods import Levels, add_normals, smoothed_levels
from briskit._engines.bayes.summaries import Rows, Summary, level_tallies
from briskit._engines.columns.moments import Moments, group_moments
from briskit._parameters import NONE, Choice, number
from briskit._table import Column, Kind, Matrix, Schema, learn_schema, row_weights
from briskit._table.numbers import TRUTH_VALUE
from briskit._table.schema import stated_categories
from briskit._table.settling import settle_for_learner
from briskit._table.survey import Survey
from briskit._table.tables import Table, dense_table
from briskit._table_estimator import require
from briskit.naive_bayes._gaussian import NormalBayes
from briskit.naive_bayes._shared import MIXED

_COLUMNS = Choice("a list of names, positions or booleans", lambda value: np.ndim(value) == 1)


class MixedNB(NormalBayes):
    """Naive Bayes for a table of numbers, categories and gaps, as it is.

    Within a class, numbers and dates are taken to be normal. Text, categorical types and truth values are counted by
    level. A gap, or a level that training did not show, is no evidence for any class.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to the count of each level in each class. 1 is Laplace's correction.
    var_smoothing : float, default=1e-9
        The share of a column's variance that is added to its variance in each class.
    priors : array-like of shape (n_classes,), default=None
        The probability of each class. By default, its share of the rows' weight.
    categorical_features : array-like of str, int or bool, default=None
        Columns of numbers that are codes, such as 0 and 1 for no and yes. Negative codes are gaps.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : ndarray of shape (n_classes,)
    is_categorical_ : ndarray of shape (n_features,)
    theta_, var_ : ndarray of shape (n_classes, n_numbers)
        Means and smoothed variances of the other columns.
    epsilon_ : ndarray of shape (n_numbers,)
    categories_ : list of ndarray
        The levels of each categorical column, as text.
    category_count_, feature_log_prob_ : list of ndarray of shape (n_classes, n_levels)
        For each categorical column, the weight of each level and log P(level | class).

    Examples
    --------
    >>> import polars as pl
    >>> days = pl.DataFrame({"sky": ["sun", "sun", "rain", "rain", None], "wind": [3, 5, 20, None, 26]})
    >>> model = MixedNB().fit(days, ["play", "play", "stay", "stay", "stay"])
    >>> model.predict(pl.DataFrame({"sky": ["sun", "snow"], "wind": [None, 22]})).tolist()
    ['play', 'stay']
    """

    _sharing = MIXED

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **NormalBayes._choices,
        "alpha": (number("[0, inf)"),),
        "categorical_features": (_COLUMNS, NONE),
    }
    _saved = (*NormalBayes._saved, "category_count_", "feature_log_prob_")

    category_count_: list[np.ndarray]
    feature_log_prob_: list[np.ndarray]

    def __init__(
        self, *, alpha: float = 1.0, var_smoothing: float = 1e-9, priors: Any = None, categorical_features: Any = None
    ) -> None:
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.priors = priors
        self.categorical_features = categorical_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _read_batch(self, X: Any, sample_weight: Any) -> tuple[Schema, Matrix]:
        table = dense_table(X, self._name)
        weights = row_weights(sample_weight, table.shape[0])
        has_weight = None if weights is None or weights.all() else weights > 0
        if self.__sklearn_is_fitted__():
            schema = self._widened_schema(table, has_weight)
            return schema, schema.encode(X, self._name)
        is_all_truth = type(table) is Table and table.source.dtype == bool
        stated = range(table.shape[1]) if is_all_truth else self.categorical_features
        return learn_schema(table, self._name, keep_rows=has_weight, categorical=stated)

    def _widened_schema(self, table: Table, has_weight: np.ndarray | None) -> Schema:
        """With the levels that are new in this batch. A column that has been empty so far gets its kind now."""
        schema, columns = self._schema, list(self._schema.columns)
        _, positions = schema.locate(table, self._name)
        names = None if schema.names is None else schema.names.tolist()
        stated = stated_categories(self.categorical_features, schema.n_columns, names)
        is_empty = self._is_empty()
        for at, column in enumerate(schema.columns):
            if is_empty[at] or column.kind is Kind.CATEGORY:
                cells = table.cells(positions[at])
                cells = cells if has_weight is None else cells.filter(has_weight)
                if is_empty[at] or at in stated:
                    [found] = settle_for_learner([cells], [0] * (at in stated))
                else:
                    found = Survey(cells).as_category()
                new = [level for level in found.levels if column.find_level(level) is None]
                columns[at] = (
                    replace(found, name=column.name) if is_empty[at] else replace(column, levels=(*column.levels, *new))
                )
        return schema if tuple(columns) == schema.columns else Schema(columns, schema.match)

    def _is_empty(self) -> np.ndarray:
        is_empty = np.empty(self.n_features_in_, bool)
        is_empty[self.is_categorical_] = [not counts.any() for counts in self.category_count_]
        is_empty[~self.is_categorical_] = ~Moments(*self._moments).weight.any(axis=0)
        return is_empty

    def _read(self, X: Any) -> Matrix:
        schema = self._fitted_schema()
        return schema.encode(X if type(X) is np.ndarray else dense_table(X, self._name), self._name)

    def _summarise(self, matrix: Matrix, rows: Rows, schema: Schema) -> Summary:
        is_categorical = _are_categorical(schema)
        numbers = _only(matrix, ~is_categorical)
        moments, _ = group_moments(numbers, rows.codes, rows.n_classes, rows.weights)
        n_levels = np.array([len(levels) for levels in _levels_by_column(schema)], np.int64)
        tallies, _ = level_tallies(_only(matrix, is_categorical), rows, n_levels)
        return Summary(rows.class_weights(), moments, tallies=tallies, values=coarse_values(numbers, rows.weights))

    def _earlier_summary(self, schema: Schema) -> Summary:
        was, now, n_classes = self.is_categorical_, _are_categorical(schema), len(self.classes_)
        moments, values = np.zeros((3, n_classes, schema.n_columns)), no_values(schema.n_columns)
        moments[..., ~was], values[~was] = self._moments, self._values
        tallies = dict(zip(np.flatnonzero(was), self.category_count_, strict=True))
        kept = [
            tallies[at] if at in tallies and tallies[at].any() else np.zeros((n_classes, 0))
            for at in np.flatnonzero(now)
        ]
        return Summary(self.class_count_, Moments(*moments[..., ~now]), tallies=kept, values=values[~now])

    def _estimate(self, summary: Summary, schema: Schema) -> dict[str, Any]:
        assert summary.tallies is not None
        return self._estimate_normals(summary, schema, np.flatnonzero(~_are_categorical(schema)).tolist()) | {
            "category_count_": summary.tallies,
            "feature_log_prob_": smoothed_levels(summary.tallies, self.alpha),
        }

    def _prepare(self) -> None:
        self.is_categorical_ = _are_categorical(self._schema)
        self.categories_ = [np.array(levels, object) for levels in _levels_by_column(self._schema)]
        self._levels = Levels.of(self.feature_log_prob_) if self.categories_ else None

    def _require_shapes(self) -> None:
        levels = _levels_by_column(self._schema)
        self._require_normals(self.n_features_in_ - len(levels))
        self._require_tallies(self.category_count_, self.feature_log_prob_)
        require([counts.shape[1] for counts in self.category_count_] == list(map(len, levels)))

    def _joint(self, matrix: Matrix, log_priors: np.ndarray) -> np.ndarray:
        joint = np.full((len(matrix), len(log_priors)), log_priors)
        add_normals(_only(matrix, ~self.is_categorical_), self.theta_, self.var_, joint)
        if self._levels:
            self._levels.add(_only(matrix, self.is_categorical_), joint)
        return joint


def _is_categorical(column: Column) -> bool:
    return column.kind is Kind.CATEGORY or column.unit == TRUTH_VALUE


def _are_categorical(schema: Schema) -> np.ndarray:
    return np.array(list(map(_is_categorical, schema.columns)))


def _levels_by_column(schema: Schema) -> list[tuple[str, ...]]:
    categorical = filter(_is_categorical, schema.columns)
    return [column.levels if column.kind is Kind.CATEGORY else ("False", "True") for column in categorical]


def _only(matrix: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    return matrix if is_wanted.all() else matrix[:, is_wanted]
