"""Filling each column's gaps with one value."""

import warnings
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from briskit._engines.columns.cellwise import FILL, change_cells
from briskit._engines.columns.entries import by_columns, mask_of_entries
from briskit._engines.columns.numbers import float_type
from briskit._errors import InputError
from briskit._parameters import CALLABLE, one_of
from briskit._table import Schema
from briskit._table.distinct import OBJECT, objects
from briskit._table.quantities import learn_numbers, read_compressed
from briskit._table.schema import learn_names
from briskit._table.tables import as_table, is_sparse
from briskit._table.values import is_gap
from briskit._table_estimator import is_array, require, sparse_result
from briskit.impute import _gaps, _statistics
from briskit.impute._base import Imputer
from briskit.impute._indicator import has_gaps

_FOR_ANY_TYPE = ("most_frequent", "constant")


class SimpleImputer(Imputer):
    """Fill each column's gaps with its mean, median or most frequent value in training, or with a constant.

    Parameters
    ----------
    missing_values : number, str, None or pandas.NA, default=numpy.nan
        What marks a missing cell. NaN, None, pandas.NA and a frame's nulls all stand for one another.
    strategy : {"mean", "median", "most_frequent", "constant"} or callable, default="mean"
        The last two names serve text too. A tie for most frequent goes to the least value. A callable is given a
        column's values and returns a number.
    fill_value : number or str, optional
        The constant. By default 0 for numbers, and otherwise "missing_value".
    copy : bool, default=True
        If False, an array of floats is filled in place where the result has its shape.
    add_indicator : bool, default=False
        Whether to append, for each column that had gaps in training, a column that flags them.
    keep_empty_features : bool, default=False
        Whether a column that had only gaps in training is kept, and filled with 0 or the constant.

    Attributes
    ----------
    statistics_ : ndarray of shape (n_features,)
        The filling values; NaN for a column that is dropped.
    indicator_ : MissingIndicator or None

    Examples
    --------
    >>> SimpleImputer(add_indicator=True).fit_transform([[1], [None], [5]])
    array([[1., 0.],
           [3., 1.],
           [5., 0.]])
    """

    _choices: ClassVar = Imputer._choices | {"strategy": (one_of("mean", "median", *_FOR_ANY_TYPE), CALLABLE)}
    _callables_used_only_in_fit = ("strategy",)
    _saved = ("statistics_", "_flagged", "_holds_objects")
    statistics_: np.ndarray

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        strategy: Any = "mean",
        fill_value: Any = None,
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
    ) -> None:
        self.missing_values = missing_values
        self.strategy = strategy
        self.fill_value = fill_value
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's filling value."""
        self._start_fit()
        self._holds_objects = False
        schema, statistics, had_gaps = self._learn_sparse(X) if is_sparse(X) else self._learn_dense(X)
        is_empty = _gaps.is_missing(statistics, np.nan)
        if self.strategy == "constant":
            statistics = objects([self._constant()] * len(statistics)).astype(np.float64 if is_sparse(X) else OBJECT)
            statistics[is_empty & (not self.keep_empty_features)] = np.nan
        elif self.keep_empty_features:
            statistics[is_empty] = 0
        self.statistics_ = statistics
        self._flagged = np.flatnonzero(had_gaps) if self.add_indicator else None
        self._lay_out(schema, _gaps.is_missing(statistics, np.nan))
        self._adopt_schema(schema)
        return self

    def transform(self, X: Any) -> Any:
        """The filled columns, and then any flags."""
        schema = self._fitted_schema()
        if len(self._kept) < schema.n_columns:
            names = np.delete(self._names_in(), self._kept).tolist()
            advice = "keep_empty_features=True keeps them."
            warnings.warn(f"Skipping features without any observed values: {names}. {advice}", stacklevel=3)
        if type(X) is not np.ndarray and is_sparse(X):
            return self._fill_sparse(X)
        return self._fill_objects(X) if self._holds_objects else self._fill_numbers(X)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Put `missing_values` back wherever a flag says so, and in the columns that were dropped."""
        width = self._fitted_schema().n_columns
        if self._flagged is None:
            raise InputError(
                "'inverse_transform' works only with add_indicator=True, whose flags tell what was filled."
            )
        filled = np.asarray(X.toarray() if is_sparse(X) else as_table(X).source)
        if filled.shape[1] != self._width:
            raise InputError(f"X has {filled.shape[1]} columns, but `transform` makes {self._width}.")
        missing = np.nan if is_gap(self.missing_values) else self.missing_values
        original = np.full((len(filled), width), missing, OBJECT if self._holds_objects else np.float64)
        original[:, self._kept] = filled[:, : len(self._kept)]
        rows, flags = np.nonzero(filled[:, len(self._kept) :])
        original[rows, self._flagged[flags]] = missing
        return original

    def _learn_dense(self, X: Any) -> tuple[Schema, np.ndarray, np.ndarray]:
        table = as_table(X)
        schema, positions = learn_names(table, self._name), range(table.shape[1])
        if self.strategy not in _FOR_ANY_TYPE or _gaps.holds_numbers(table, positions):
            _gaps.refuse_text_among_numbers(self.missing_values)
            try:
                schema, numbers = learn_numbers(table, self._name)
            except TypeError:
                raise
            except InputError as error:
                raise InputError(f"Cannot use {self.strategy} strategy with non-numeric data. {error}") from None
            statistics, counts = _statistics.of_numbers(self._with_nan(numbers), self.strategy)
            return schema, statistics, counts < numbers.shape[0]
        self._holds_objects = True
        columns = _gaps.read_objects(table, positions, self.missing_values)
        if self.strategy == "constant":
            values = [np.nan if column.is_missing.all() else 0 for column in columns]
        else:
            values = list(map(_statistics.most_frequent, columns, table.names))
        return schema, objects(values), np.array([column.is_missing.any() for column in columns])

    def _learn_sparse(self, X: Any) -> tuple[Schema, np.ndarray, np.ndarray]:
        schema = learn_names(X, self._name)
        matrix = read_compressed(X, schema, self._name)
        entries = _gaps.missing_entries(matrix, self.missing_values)
        if not is_gap(self.missing_values):
            matrix = matrix.copy()
            matrix.data[entries] = np.nan
        return schema, _statistics.of_sparse(matrix, self.strategy), has_gaps(mask_of_entries(matrix, entries))

    def _constant(self) -> Any:
        if self.fill_value is None:
            return "missing_value" if self._holds_objects else 0
        if not self._holds_objects and not isinstance(self.fill_value, Real | np.bool_):
            raise InputError(f"fill_value={self.fill_value!r} cannot be cast to the input data, which holds numbers.")
        return self.fill_value

    def _fill_numbers(self, X: Any) -> np.ndarray:
        numbers, n_kept = self._numbers(X), len(self._kept)
        fills = self.statistics_[self._kept].astype(np.float64)
        keeps_integers = numbers.dtype.kind in "iu" and self.strategy in _FOR_ANY_TYPE
        if keeps_integers and not is_gap(self.missing_values):
            keeps_integers = bool((fills.astype(numbers.dtype) == fills).all())
        dtype = numbers.dtype if keeps_integers else float_type(numbers.dtype)
        out = self._flagged_output(X, numbers, dtype)
        if n_kept:
            kept = numbers if n_kept == numbers.shape[1] else numbers.select(self._kept)
            if keeps_integers:  # which may be too large to pass through float64
                cells = kept.matrix(dtype)
                out[:, :n_kept] = np.where(_gaps.is_missing(cells, self.missing_values), fills.astype(dtype), cells)
            else:
                change_cells(self._with_nan(kept), FILL, fills, 0, out[:, :n_kept])
        return out

    def _fill_objects(self, X: Any) -> np.ndarray:
        table, positions = self._schema.locate(X, self._name)
        flagged = self._kept[:0] if self._flagged is None else self._flagged
        if (cells := _gaps.object_matrix(table, positions)) is not None:
            mask = _gaps.is_missing(cells, self.missing_values)
            filled = cells.copy()
            np.copyto(filled, self.statistics_, where=mask)
            if len(self._kept) < len(positions):
                filled = filled[:, self._kept]
            return np.concatenate([filled, mask[:, flagged]], axis=1) if len(flagged) else filled
        columns = _gaps.read_objects(table, positions, self.missing_values)
        out = np.empty((self._width, table.shape[0]), OBJECT)
        for target, position in zip(out, self._kept, strict=False):
            values = columns[position].values.astype(OBJECT)
            values[columns[position].is_missing] = self.statistics_[position : position + 1]
            columns[position].by_row(values, target)
        for target, position in zip(out[len(self._kept) :], flagged, strict=True):
            columns[position].by_row(columns[position].is_missing.astype(OBJECT), target)
        return out.T

    def _fill_sparse(self, X: Any) -> Any:
        if self._holds_objects:
            raise InputError(f"{self._name} was fitted on text or other objects, which a sparse matrix cannot hold.")
        matrix = read_compressed(X, self._schema, self._name)
        matrix = matrix.copy() if matrix.format == "csc" else by_columns(matrix)
        entries = _gaps.missing_entries(matrix, self.missing_values)
        starts = entries.searchsorted(matrix.indptr)
        mask = None if self._flagged is None else mask_of_entries(matrix, entries)
        matrix.data[entries] = self.statistics_.astype(np.float64).repeat(np.diff(starts))
        if len(self._kept) < matrix.shape[1]:
            matrix = matrix[:, self._kept]
        if mask is None:
            return matrix
        return sparse_result("csc", sparse.hstack([matrix, mask[:, self._flagged]], format="csc"))

    def _revive(self) -> None:
        require(is_array(self.statistics_, (self.n_features_in_,), "fO") and isinstance(self._holds_objects, bool))
        require(self._holds_objects or all(isinstance(value, Real | np.bool_) for value in self.statistics_))
        self._check_flags()
        self._lay_out(self._schema, _gaps.is_missing(self.statistics_, np.nan))
