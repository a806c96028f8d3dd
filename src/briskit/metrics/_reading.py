"""The inputs that a metric may take, as matrices: numbers, mixed tables, strings of one length, and sets."""

from collections.abc import Set
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from briskit._errors import InputError
from briskit._table import Matrix, Schema, learn_schema
from briskit._table.quantities import learn_matrix, read_matrix, refuse_non_finite
from briskit._table.tables import as_frame, as_series, dense_table, is_sparse
from briskit._table.values import TEXT_GAPS, quote, spell

Form = Literal["numbers", "table", "strings", "sets"]

_UNSEEN = -1.0  # a category's code that matches no other


class Reader(NamedTuple):
    form: Form
    schema: Schema
    takes_gaps: bool
    items: dict[Any, int]  # the column of each member of the training sets

    def read(self, X: Any, owner: str) -> Matrix:
        if self.form == "sets":
            return _membership(_listed(X, Set, "sets", owner), self.items)
        if self.form == "strings":
            if (frame := as_frame(X)) is not None and frame.shape[1] == 1:  # as from a file
                X = [cell for (cell,) in frame.rows()]
            return _characters(_listed(X, str, "strings", owner), self.schema.n_columns)
        matrix = self._read_table(X, owner) if self.form == "table" else read_matrix(X, self.schema, owner)
        refuse_non_finite(matrix, self.schema, owner, self.takes_gaps)
        return matrix

    def _read_table(self, X: Any, owner: str) -> np.ndarray:
        """A category that training did not have differs from all that it had. It is not a gap."""
        table, positions = self.schema.locate(dense_table(X, owner), owner)
        matrix = self.schema.encode_at(table, positions, owner)
        for at in np.flatnonzero(self.schema.n_levels).tolist():
            if (is_unknown := np.isnan(matrix[:, at])).any():
                cells = table.cells(positions[at])
                has_value = cells.map(
                    lambda value: spell(value) not in TEXT_GAPS, bool, self.schema.columns[at].unreadable
                )
                matrix[is_unknown & has_value, at] = _UNSEEN
        return matrix


def learn_reader(X: Any, metric: Any, categorical: Any, owner: str) -> tuple[Reader, Matrix]:
    """The matrix may be the user's own."""
    if metric == "jaccard" and isinstance(_first(X), Set):
        sets = _listed(X, Set, "sets", owner)
        items = {item: at for at, item in enumerate(sorted(set().union(*sets), key=repr))}
        return Reader("sets", Schema(max(len(items), 1)), False, items), _membership(sets, items)
    if metric == "hamming" and isinstance(first := _first(X), str) and first:
        strings = _listed(X, str, "strings", owner)
        return Reader("strings", Schema(len(first)), False, {}), _characters(strings, len(first))
    takes_gaps = metric in ("gower", "nan_euclidean")
    if metric == "gower" or (metric == "hamming" and not is_sparse(X)):
        schema, matrix = learn_schema(dense_table(X, owner), owner, categorical=categorical)
    else:
        schema, matrix = learn_matrix(X, owner)
    refuse_non_finite(matrix, schema, owner, takes_gaps)
    is_table = metric == "gower" or schema.n_levels.any()
    return Reader("table" if is_table else "numbers", schema, takes_gaps, {}), matrix


def without_repeated_names(X: Any) -> Any:
    """A pandas frame whose labels repeat, as those of a transposed one may, gets numbers for labels."""
    is_repeating = getattr(getattr(X, "columns", None), "has_duplicates", False)
    return X.set_axis(range(X.shape[1]), axis=1) if is_repeating else X


def _as_list(X: Any) -> list[Any]:
    """The items of a list, a 1-D array or a series. Of anything else, none."""
    if isinstance(X, list | tuple):
        return list(X)
    if isinstance(X, np.ndarray):
        return X.tolist() if X.ndim == 1 else []
    return [] if as_series(X, "X") is None else X.to_pylist() if hasattr(X, "to_pylist") else X.to_list()


def _first(X: Any) -> Any:
    return next(iter(_as_list(X)), None)


def _listed(X: Any, kind: type, plural: str, owner: str) -> list[Any]:
    if not (values := _as_list(X)):
        raise InputError(f"{owner} compares {plural} here, so X must be a list of one or more of them.")
    for row, value in enumerate(values, start=1):
        if not isinstance(value, kind):
            raise InputError(f"{owner} compares {plural} here, but row {row} is {value!r} (rows count from 1).")
    return values


def _characters(strings: list[str], length: int) -> np.ndarray:
    for row, string in enumerate(strings, start=1):
        if len(string) != length:
            raise InputError(
                f"The Hamming distance needs strings of equal length, here {length}, but row {row}, {quote(string)}, "
                f"has {len(string)} characters (rows count from 1)."
            )
    return np.array(strings, f"U{length}").view(np.uint32).reshape(-1, length).astype(np.float32)


def _membership(sets: list[Any], items: dict[Any, int]) -> Matrix:
    """Members that no training set has still count towards a union, so they get further columns."""
    further: dict[Any, int] = {}
    columns = [
        items[item] if item in items else further.setdefault(item, len(items) + len(further))
        for item in chain.from_iterable(sets)
    ]
    content = np.ones(len(columns), np.float32), np.array(columns, np.int64), np.cumsum([0, *map(len, sets)])
    return sparse.csr_array(content, shape=(len(sets), max(len(items) + len(further), 1))).sorted_indices()
