"""Flags for the cells that are missing."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from briskit._engines.columns.cellwise import any_by_column
from briskit._engines.columns.entries import mask_of_entries
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, one_of
from briskit._table import Schema
from briskit._table.distinct import FEW_ROWS
from briskit._table.quantities import read_compressed, read_numbers
from briskit._table.schema import learn_names
from briskit._table.tables import Table, as_table, is_sparse
from briskit._table_estimator import are_positions, require, sparse_result
from briskit._table_transformer import TableTransformer
from briskit.impute import _gaps


class MissingIndicator(TableTransformer):
    """True for each missing cell, in columns of any types.

    Parameters
    ----------
    missing_values : number, str, None or pandas.NA, default=numpy.nan
        What marks a missing cell. NaN, None, pandas.NA and a frame's nulls all stand for one another.
    features : {"missing-only", "all"}, default="missing-only"
        Whether to flag only the columns that had a missing cell in training.
    sparse : bool or "auto", default="auto"
        Whether to return a CSC matrix. By default, if the input is sparse.
    error_on_new : bool, default=True
        Whether a missing cell in a column that is not flagged raises.

    Attributes
    ----------
    features_ : ndarray
        The positions of the flagged columns.

    Examples
    --------
    >>> MissingIndicator().fit_transform([["tea", 1], [None, 2]])
    array([[False],
           [ True]])
    """

    _choices: ClassVar = {
        "missing_values": (_gaps.MISSING_VALUES,),
        "features": (one_of("missing-only", "all"),),
        "sparse": (BOOLEAN, one_of("auto")),
        "error_on_new": (BOOLEAN,),
    }
    _saved = ("features_",)

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        features: str = "missing-only",
        sparse: Any = "auto",
        error_on_new: bool = True,
    ) -> None:
        self.missing_values = missing_values
        self.features = features
        self.sparse = sparse
        self.error_on_new = error_on_new

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn which columns to flag."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and `transform`, reading the table once."""
        return self._flags(self._learn(X))

    def transform(self, X: Any) -> Any:
        """The flags."""
        mask = self._mask(X, self._fitted_schema())
        if self.error_on_new and len(self.features_) < self.n_features_in_:
            is_new = has_gaps(mask)
            is_new[self.features_] = False
            if is_new.any():
                raise InputError(
                    f"The features {[self._names_in()[at] for at in np.flatnonzero(is_new)[:10]]} have missing values "
                    'in transform but have no missing values in fit. Pass features="all" or error_on_new=False.'
                )
        return self._flags(mask)

    def _learn(self, X: Any) -> Any:
        self._start_fit()
        X = X if is_sparse(X) else as_table(X)
        schema = learn_names(X, self._name)
        mask = self._mask(X, schema)
        self._adopt(schema, has_gaps(mask) | (self.features == "all"))
        return mask

    def _adopt(self, schema: Schema, is_flagged: np.ndarray) -> Self:
        self.features_ = np.flatnonzero(is_flagged)
        self._adopt_schema(schema)
        return self

    def _mask(self, X: Any, schema: Schema) -> Any:
        if type(X) is not np.ndarray and is_sparse(X):
            matrix = read_compressed(X, schema, self._name)
            return mask_of_entries(matrix, _gaps.missing_entries(matrix, self.missing_values))
        table, positions = schema.locate(X, self._name)
        is_short_frame = type(table) is not Table and table.shape[0] <= FEW_ROWS
        if not is_short_frame and _gaps.holds_numbers(table, positions):
            return _gaps.missing_numbers(read_numbers(table, schema, self._name), self.missing_values)
        if (cells := _gaps.object_matrix(table, positions)) is not None:
            return _gaps.is_missing(cells, self.missing_values)
        return _gaps.missing_objects(_gaps.read_objects(table, positions, self.missing_values), table.shape[0])

    def _flags(self, mask: Any) -> Any:
        is_dense = isinstance(mask, np.ndarray)
        if len(self.features_) < mask.shape[1]:
            mask = mask.take(self.features_, 1) if is_dense and mask.flags.c_contiguous else mask[:, self.features_]
        if not is_dense if isinstance(self.sparse, str) else self.sparse:
            return sparse_result("csc", mask)
        return mask if is_dense else mask.toarray()

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        return (f"{self._name.lower()}_{names_in[position]}" for position in self.features_)

    def _parameters_to_save(self) -> dict[str, Any]:
        return super()._parameters_to_save() | {"missing_values": _gaps.as_saved(self.missing_values)}

    def _revive(self) -> None:
        require(are_positions(self.features_, self.n_features_in_))


def has_gaps(mask: Any) -> np.ndarray:
    """By column, of a dense mask or a CSC one."""
    return any_by_column(mask) if isinstance(mask, np.ndarray) else np.diff(mask.indptr) > 0
