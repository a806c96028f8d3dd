"""The base of transformers that keep some columns and drop the others."""

import warnings
from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags

from briskit._errors import InputError
from briskit._table import Schema, take_columns
from briskit._table.distinct import OBJECT
from briskit._table.tables import Table, as_table, is_a, is_sparse
from briskit._table_estimator import sparse_result
from briskit._table_transformer import TableTransformer
from briskit.feature_selection._columns import as_one_array, as_one_csr


class Selector(TableTransformer, SelectorMixin):
    """Its schema holds only the names: cells are handed on unread, so they may be of any type."""

    _keeps_float32 = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _choose(self) -> np.ndarray:
        """The mask of the kept columns, from what was learned and the parameters as they are now."""
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        self._fitted_schema()
        return self._choose()

    def transform(self, X: Any) -> Any:
        """The kept columns, as they were given: an array of objects if they are not all numbers."""
        schema, kept = self._fitted_schema(), np.flatnonzero(self._get_support_mask())
        if not len(kept):
            message = f"No features were selected: {self._name} found no column good enough. Ask for less."
            warnings.warn(message, stacklevel=3)
        if type(X) is not np.ndarray and is_sparse(X):
            return self._of_sparse(X, schema, kept)
        table, positions = self._locate(X, schema, kept)
        library = "default" if type(table) is Table else self._output_library()
        if library != "default" and is_a(table.source, library, "DataFrame") and len(kept):
            return nw.from_native(take_columns(table.source, positions)).clone().to_native()
        array = as_one_array(table, positions)
        if library == "default" or array.dtype != OBJECT:
            return array
        frame = nw.from_native(take_columns(table.source, positions))  # through objects, each column's type is lost
        return frame.to_pandas() if library == "pandas" else frame.to_polars()

    def inverse_transform(self, X: Any) -> Any:
        """The kept columns back in their places, with zeros in the others."""
        kept = self.get_support(indices=True)
        table = X if is_sparse(X) else as_table(X)
        if table.shape[1] != len(kept):
            raise InputError(f"X has a different shape than during fitting: {table.shape[1]} columns, not {len(kept)}.")
        shape = (table.shape[0], self.n_features_in_)
        if is_sparse(X):
            entries = X.tocoo()
            return sparse_result("csc", (entries.data, (entries.row, kept[entries.col])), shape)
        cells = as_one_array(table, range(len(kept)))
        widened = np.zeros(shape, cells.dtype)
        widened[:, kept] = cells
        return widened

    def _locate(self, X: Any, schema: Schema, kept: np.ndarray) -> tuple[Table, np.ndarray]:
        table, positions = schema.locate(X, self._name)
        return table, kept if isinstance(positions, range) else np.take(positions, kept)

    def _of_sparse(self, X: Any, schema: Schema, kept: np.ndarray) -> Any:
        schema.refuse_other_shape(X, self._name)
        return as_one_csr(X, kept)

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        return (names_in[position] for position in self.get_support(indices=True))
