"""A number for each category."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from briskit._engines.columns.spreading import spread
from briskit._errors import InputError
from briskit._parameters import NONE, Choice, one_of, whole
from briskit._table import Schema
from briskit._table.distinct import objects
from briskit._table.tables import dense_table
from briskit._table.values import is_gap
from briskit.preprocessing._categories import UNKNOWN, Found
from briskit.preprocessing._encoder import PoolingEncoder, decoded_table, encoded_matrix

_NAN = Choice("NaN", lambda value: isinstance(value, Real) and is_gap(value))


class OrdinalEncoder(PoolingEncoder):
    """Replace each category with its number, counted from 0.

    Parameters
    ----------
    categories : "auto" or list of lists, default="auto"
        Each column's categories, in the order to count them. By default, its training values in rising order.
    dtype : type, default=numpy.float64
    handle_unknown : {"error", "use_encoded_value"}, default="error"
        A category that was not learned raises, or becomes `unknown_value`.
    unknown_value : int or NaN, optional
    encoded_missing_value : int or NaN, default=numpy.nan
        What NaN becomes in a column that had it in training. None is a category like any other, and comes last.
    min_frequency : int or float, optional
        Categories with fewer rows than this count or share are infrequent, and share the last number.
    max_categories : int, optional
        The most numbers for one column, counting that of the infrequent categories.

    Attributes
    ----------
    categories_ : list of ndarray
    infrequent_categories_ : list of ndarray or None

    Examples
    --------
    >>> OrdinalEncoder(categories=[["low", "mid", "high"]]).fit_transform([["high"], ["low"]]).ravel()
    array([2., 0.])
    """

    _choices: ClassVar = PoolingEncoder._choices | {
        "handle_unknown": (one_of("error", "use_encoded_value"),),
        "unknown_value": (whole(), _NAN, NONE),
        "encoded_missing_value": (whole(), _NAN),
    }
    _lenient = 'handle_unknown="use_encoded_value" and an unknown_value'

    def __init__(
        self,
        *,
        categories: Any = "auto",
        dtype: Any = np.float64,
        handle_unknown: str = "error",
        unknown_value: float | None = None,
        encoded_missing_value: float = np.nan,
        min_frequency: float | None = None,
        max_categories: int | None = None,
    ) -> None:
        self.categories = categories
        self.dtype = dtype
        self.handle_unknown = handle_unknown
        self.unknown_value = unknown_value
        self.encoded_missing_value = encoded_missing_value
        self.min_frequency = min_frequency
        self.max_categories = max_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's categories."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and `transform`, reading the table once."""
        return self._numbered(self._learn(X))

    def transform(self, X: Any) -> np.ndarray:
        """The categories' numbers."""
        return self._numbered(self._find(X))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The categories again, with None for `unknown_value`."""
        width = self._fitted_schema().n_columns
        matrix = encoded_matrix(dense_table(X, self._name), width)
        return decoded_table([self._decoded(column, numbers) for column, numbers in enumerate(matrix.T)])

    def _decoded(self, column: int, numbers: np.ndarray) -> np.ndarray:
        labels, categories = self._labels(column), self.categories_[column]
        ranks = np.where((numbers > -1) & (numbers < len(labels)), numbers, UNKNOWN).astype(np.intp)
        special: list[tuple[Any, np.ndarray]] = []
        if self.handle_unknown == "use_encoded_value":
            special.append((self.unknown_value, objects([None])))
        if self._n_ranked(categories) < len(categories):
            special.append((self.encoded_missing_value, categories[-1:]))
        for number, label in special:
            ranks[np.isnan(numbers) if is_gap(number) else numbers == number] = len(labels)
            labels = np.append(labels, label)
        if ranks.min() == UNKNOWN:
            row, name = ranks.argmin(), self._names_in()[column]
            raise InputError(f"Row {row + 1} of column {name!r} holds {numbers[row]}, which is no category's number.")
        return labels[ranks]

    def _n_ranked(self, categories: np.ndarray) -> int:
        return len(categories) - (categories[-1] is not None and is_gap(categories[-1]))

    def _start_fit(self) -> None:
        super()._start_fit()
        if (self.handle_unknown == "use_encoded_value") == (self.unknown_value is None):
            raise _ParameterError('unknown_value must be set if handle_unknown is "use_encoded_value", and only then.')

    def _lay_out(self, schema: Schema) -> None:
        self._numbering = []
        for column, categories in enumerate(self.categories_):
            ranks = self._ranks(column)
            numbers = np.append(ranks, [0, 0]).astype(self.dtype)[: len(categories) + 1]  # room for NaN and unknown
            if ranks.max(initial=0) != numbers.max() and numbers.dtype.kind in "biu":
                raise InputError(f"{schema.columns[column].name!r} has more categories than dtype can count.")
            if len(ranks) < len(categories):
                numbers[-2] = self._spare("encoded_missing_value", ranks, schema.columns[column].name)
            if self.unknown_value is not None:
                self._spare("unknown_value", ranks, schema.columns[column].name)
            self._numbering.append(numbers)

    def _spare(self, parameter: str, ranks: np.ndarray, name: str) -> Any:
        value = getattr(self, parameter)
        if is_gap(value) and np.dtype(self.dtype).kind != "f":
            raise InputError(f"{parameter} is NaN, which needs a float dtype. Change one of the two.")
        if 0 <= value <= ranks.max(initial=-1):
            raise InputError(f"{parameter} ({value}) is already used to encode a category of {name!r}. Try -1.")
        return np.array(value).astype(self.dtype)

    def _numbered(self, columns: Sequence[Found]) -> np.ndarray:
        lookups = [
            (numbers[found.indices], found.codes) for numbers, found in zip(self._numbering, columns, strict=True)
        ]
        if self.handle_unknown == "error":
            self._refuse_unknown(columns, self._schema, "transform")
        else:
            for (numbers, _), found in zip(lookups, columns, strict=True):
                if found.has_unknown:  # the parameter may have been set since the fit
                    numbers[found.indices == UNKNOWN] = np.array(self.unknown_value).astype(numbers.dtype)
        return spread(lookups, self.dtype)


class _ParameterError(InputError, TypeError):
    """It is also a TypeError, which is what scikit-learn raises."""
