"""A column of zeros and ones for each category."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from briskit._engines.columns.spreading import dense_ones, sparse_ones, spread_by_row
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, CALLABLE, NONE, Choice, one_of
from briskit._table import Schema
from briskit._table.distinct import objects, python_values
from briskit._table_estimator import sparse_result
from briskit.preprocessing._categories import UNKNOWN, Found
from briskit.preprocessing._encoder import PoolingEncoder, decoded_table, encoded_matrix

_NOWHERE = -1


class OneHotEncoder(PoolingEncoder):
    """Turn each column into one column of zeros and ones for each of its categories. A gap is a category too.

    Parameters
    ----------
    categories : "auto" or list of lists, default="auto"
        Each column's categories. By default, its training values in rising order.
    drop : {"first", "if_binary"}, list or None, default=None
        A category of each column to leave out, so that the new columns are not collinear.
    sparse_output : bool, default=True
        Whether to return a CSR matrix.
    dtype : type, default=numpy.float64
    handle_unknown : {"error", "ignore", "infrequent_if_exist", "warn"}, default="error"
        A category that was not learned raises, gives all zeros, or joins the infrequent ones if there are any;
        "warn" does the last with a warning.
    min_frequency : int or float, optional
        Categories with fewer rows than this count or share are infrequent, and get one column between them.
    max_categories : int, optional
        The most new columns for one column, counting that of the infrequent categories.
    feature_name_combiner : "concat" or callable, default="concat"
        Makes a name of a column's name and a category. The default joins them with an underscore.

    Attributes
    ----------
    categories_ : list of ndarray
    infrequent_categories_ : list of ndarray or None
    drop_idx_ : ndarray of shape (n_features,) or None
        Where in `categories_` each column's dropped category is, or None if it has none.

    Examples
    --------
    >>> encoder = OneHotEncoder(sparse_output=False).fit([["tea"], ["milk"], ["tea"]])
    >>> encoder.get_feature_names_out(["drink"]).tolist(), encoder.transform([["tea"]])
    (['drink_milk', 'drink_tea'], array([[0., 1.]]))
    """

    _choices: ClassVar = PoolingEncoder._choices | {
        "drop": (
            one_of("first", "if_binary"),
            Choice("a category of each column", lambda value: np.iterable(value) and not isinstance(value, str)),
            NONE,
        ),
        "sparse_output": (BOOLEAN,),
        "handle_unknown": (one_of("error", "ignore", "infrequent_if_exist", "warn"),),
        "feature_name_combiner": (one_of("concat"), CALLABLE),
    }
    _lenient = 'handle_unknown="ignore"'

    def __init__(
        self,
        *,
        categories: Any = "auto",
        drop: Any = None,
        sparse_output: bool = True,
        dtype: Any = np.float64,
        handle_unknown: str = "error",
        min_frequency: float | None = None,
        max_categories: int | None = None,
        feature_name_combiner: Any = "concat",
    ) -> None:
        self.categories = categories
        self.drop = drop
        self.sparse_output = sparse_output
        self.dtype = dtype
        self.handle_unknown = handle_unknown
        self.min_frequency = min_frequency
        self.max_categories = max_categories
        self.feature_name_combiner = feature_name_combiner

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's categories."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and `transform`, reading the table once."""
        return self._ones(self._learn(X))

    def transform(self, X: Any) -> Any:
        """The zeros and ones."""
        return self._ones(self._find(X))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The categories again. All zeros stand for the dropped category if there is one, and else for None."""
        self._fitted_schema()
        matrix, columns = encoded_matrix(X, self._starts[-1]), []
        for column, dropped in enumerate(self._dropped):
            labels = self._labels(column)
            ranks = strongest(matrix[:, self._starts[column] : self._starts[column + 1]])
            if dropped is not None:
                ranks = np.where(ranks == _NOWHERE, dropped, ranks + (ranks >= dropped))
            elif (ranks == _NOWHERE).any():
                if self.handle_unknown == "error" or (self.handle_unknown != "ignore" and len(self._rare_in(column))):
                    raise InputError(
                        f"Row {ranks.argmin() + 1} can not be inverted: it has all zeros for "
                        f"{self._names_in()[column]!r}, which no category gives."
                    )
                labels = np.append(labels.astype(object), objects([None]))
            columns.append(labels[ranks])
        return decoded_table(columns)

    def _lay_out(self, schema: Schema) -> None:
        """`_places` has each category's new column, and last the place of an unknown one that joins the pool."""
        ranks = list(map(self._ranks, range(schema.n_columns)))
        self._dropped = self._ranks_to_drop(ranks, schema)
        self._places, self._starts, indices = [], [0], []
        for column, (rank, dropped) in enumerate(zip(ranks, self._dropped, strict=True)):
            places = self._starts[-1] + rank
            if dropped is not None:
                places = np.where(rank == dropped, _NOWHERE, places - (rank > dropped))
            rare = self._rare_in(column)
            self._places.append(np.append(places, places[rare[0]] if len(rare) else _NOWHERE).astype(np.int32))
            self._starts.append(self._starts[-1] + int(rank.max()) + (dropped is None))
            indices.append(None if dropped is None else int((rank == dropped).argmax()))
        self.drop_idx_ = None if self.drop is None else objects(indices)

    def _ranks_to_drop(self, ranks: list[np.ndarray], schema: Schema) -> list[int | None]:
        if self.drop is None:
            return [None] * len(ranks)
        if isinstance(self.drop, str):
            return [0 if self.drop == "first" or rank.max() == 1 else None for rank in ranks]
        values = python_values(self.drop) if isinstance(self.drop, np.ndarray) else list(self.drop)
        if len(values) != len(ranks):
            raise InputError(f"`drop` should have length equal to the number of features ({len(ranks)}).")
        dropped: list[int | None] = []
        for column, value in enumerate(values):
            (index,) = self._lookups[column].find([value], np.arange(1)).indices
            if index == UNKNOWN or index in self._rare_in(column):
                cause = "was not found in the training data" if index == UNKNOWN else "is infrequent"
                raise InputError(f"Unable to drop category {value!r} of {schema.columns[column].name!r}: it {cause}.")
            dropped.append(int(ranks[column][index]))
        return dropped

    def _ones(self, columns: Sequence[Found]) -> Any:
        lookups = [(places[found.indices], found.codes) for places, found in zip(self._places, columns, strict=True)]
        if unknown := [column for column, found in enumerate(columns) if found.has_unknown]:
            if self.handle_unknown == "error":
                self._refuse_unknown(columns, self._schema, "transform")
            if self.handle_unknown == "ignore":
                for column in unknown:
                    lookups[column][0][columns[column].indices == UNKNOWN] = _NOWHERE
            if self.handle_unknown == "warn" or self.drop is not None:
                fate = "all zeros" if self.handle_unknown == "ignore" else "the infrequent category, or else all zeros"
                message = f"Found unknown categories in columns {unknown} during transform. They are encoded as {fate}."
                warnings.warn(message, stacklevel=4)
        return ones_at(spread_by_row(lookups), self._starts[-1], self.dtype, is_sparse=self.sparse_output)

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        combine = self.feature_name_combiner
        for column, (name, dropped) in enumerate(zip(names_in, self._dropped, strict=True)):
            labels = self._labels(column)
            for label in labels if dropped is None else np.delete(labels, dropped):
                made = f"{name}_{label!s}" if isinstance(combine, str) else combine(name, label)
                if not isinstance(made, str):
                    raise TypeError(f"feature_name_combiner should return a Python string, not {made!r}.")
                yield made


def ones_at(places: np.ndarray, width: int, dtype: Any, *, is_sparse: bool) -> Any:
    """Zeros, with a one in each row at each of its `places` that is not negative."""
    if is_sparse:
        return sparse_result("csr", sparse_ones(places, dtype), (len(places), width))
    return dense_ones(places, width, dtype)


def strongest(block: Any) -> np.ndarray:
    """Where each row has its greatest value, or -1 if it adds up to zero."""
    if not block.shape[1]:
        return np.full(block.shape[0], _NOWHERE)
    return np.where(np.ravel(block.sum(axis=1)) == 0, _NOWHERE, np.ravel(block.argmax(axis=1)))
