"""Records, each a dict, as the rows of a matrix."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import count, islice, repeat
from numbers import Number
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import metadata_routing
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NUMBER_TYPE, Choice, instance_of
from briskit._transformer import Transformer
from briskit.feature_extraction._matrices import csr, nonzero_cells

_RECORDS_A_BLOCK = 512  # so few that their features' names are still in the cache when they are looked up
_PLAIN_NUMBERS = frozenset({float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32, np.bool_})


class RecordTypeError(InputError, TypeError):
    """It is also a TypeError, which is what scikit-learn raises."""


class DictVectorizer(Transformer):
    """Turn dicts into a matrix: a column for each key with numbers, and one for each key and string.

    A value may also be a list of strings, which are counted, or None, which becomes NaN. An absent key gives 0, and a
    feature that was not in the training records is ignored.

    Parameters
    ----------
    dtype : type
        Of the matrix.
    separator : str
        What stands between a key and a string in a column's name.
    sparse : bool
        Whether the matrix is sparse.
    sort : bool
        Whether columns are sorted by name, or in the order in which they were met.

    Attributes
    ----------
    feature_names_ : list
        The name of each column.
    vocabulary_ : dict
        The column of each name.

    Examples
    --------
    >>> vectorizer = DictVectorizer(sparse=False)
    >>> vectorizer.fit_transform([{"town": "Ayr", "rooms": 3}, {"town": "Bath"}]).tolist()
    [[3.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    >>> vectorizer.feature_names_
    ['rooms', 'town=Ayr', 'town=Bath']
    """

    __metadata_request__inverse_transform: ClassVar = {"dict_type": metadata_routing.UNUSED}

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "dtype": (NUMBER_TYPE,),
        "separator": (instance_of("a str", str),),
        "sparse": (BOOLEAN,),
        "sort": (BOOLEAN,),
    }

    def __init__(
        self, *, dtype: Any = np.float64, separator: str = "=", sparse: bool = True, sort: bool = True
    ) -> None:
        self.dtype = dtype
        self.separator = separator
        self.sparse = sparse
        self.sort = sort

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the features from an iterable of dicts."""
        self._learn(X, np.dtype(object))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn the features, and return a row for each record."""
        return self._matrix(*self._learn(X, self.dtype))

    def transform(self, X: Any) -> Any:
        """A row for each record, or one row for a single dict."""
        if "vocabulary_" not in vars(self):
            check_is_fitted(self, "vocabulary_")
        column_of = self.vocabulary_.get
        values, columns, offsets = self._cells(X, lambda names: map(column_of, names, repeat(-1)), self.dtype)
        if columns.min(initial=0) < 0:
            known = np.flatnonzero(columns >= 0)
            values, columns, offsets = values[known], columns[known], known.searchsorted(offsets).astype(offsets.dtype)
        return self._matrix(values, columns, offsets)

    def inverse_transform(self, X: Any, dict_type: Callable[[], Any] = dict) -> list[Any]:
        """For each row, the names and values of its cells that are not zero."""
        check_is_fitted(self)
        records = []
        for columns, values in nonzero_cells(X, len(self.feature_names_)):
            records.append(record := dict_type())
            for column, value in zip(columns.tolist(), values, strict=True):
                record[self.feature_names_[column]] = value
        return records

    def restrict(self, support: Any, indices: bool = False) -> Self:
        """Keep only the features in a mask, or with `indices=True` at some positions, as `get_support` gives them."""
        check_is_fitted(self)
        self._adopt(dict.fromkeys(self.feature_names_[at] for at in (support if indices else np.flatnonzero(support))))
        return self

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        return map(str, self.feature_names_)

    def _adopt(self, names: Iterable[Any]) -> None:
        self.feature_names_ = list(names)
        self.vocabulary_ = dict(zip(self.feature_names_, count()))

    def _learn(self, X: Any, dtype: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self._check_parameters()
        numbers: dict[Any, int] = defaultdict(count().__next__)
        values, columns, offsets = self._cells(X, partial(map, numbers.__getitem__), dtype)
        try:
            self._adopt(sorted(numbers) if self.sort else numbers)
        except TypeError as error:
            raise RecordTypeError(
                f"The keys cannot be sorted: {error}. Make them strings, or set sort=False."
            ) from None
        return values, np.fromiter(map(self.vocabulary_.get, numbers), np.int32)[columns], offsets

    def _cells(
        self, X: Any, number: Callable[[list[Any]], Iterable[int]], dtype: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Values, numbers of features, and each record's offset into those."""
        records = iter([X] if isinstance(X, Mapping) else X)
        values, numbers, offsets = [], [], [0]
        while block := list(islice(records, _RECORDS_A_BLOCK)):
            names, amounts = self._flatten(block, offsets)
            numbers.append(np.fromiter(number(names), np.int32, len(names)))
            try:
                values.append(np.fromiter(amounts, dtype, len(amounts)))
            except (TypeError, ValueError, OverflowError) as error:
                raise RecordTypeError(f"A value does not fit the dtype {np.dtype(dtype)}: {error}.") from None
        if not values:
            raise InputError("Sample sequence X is empty.")
        index_type = np.int32 if offsets[-1] < 2**31 else np.int64
        return np.concatenate(values), np.concatenate(numbers), np.array(offsets, index_type)

    def _flatten(self, records: list[Any], offsets: list[int]) -> tuple[list[Any], list[Any]]:
        """The name and the value of each feature. `offsets` gains the end of each record."""
        names: list[Any] = []
        values: list[Any] = []
        separator, n_earlier = self.separator, offsets[-1]
        for record in records:
            if not hasattr(record, "items"):
                raise RecordTypeError(
                    f"Record {len(offsets)} (counting from 1) is a {type(record).__name__}, not a dict. "
                    "A frame gives dicts through to_dict('records') or to_dicts(), or goes as it is to TableEncoder."
                )
            for key, value in record.items():
                if type(value) in _PLAIN_NUMBERS:
                    names.append(key)
                    values.append(value)
                elif isinstance(value, str):
                    names.append(f"{key!s}{separator}{value!s}")
                    values.append(1.0)
                elif isinstance(value, Number):
                    names.append(key)
                    values.append(value)
                else:
                    strings = _strings(key, value, len(offsets))
                    names += [f"{key!s}{separator}{string!s}" for string in strings]
                    values += [1.0] * len(strings)
            offsets.append(n_earlier + len(names))
        return names, values

    def _matrix(self, values: np.ndarray, columns: np.ndarray, offsets: np.ndarray) -> Any:
        matrix = csr(values, columns, offsets, len(self.vocabulary_))
        if not self.sparse:
            return matrix.toarray()
        matrix.sum_duplicates()
        return matrix

    def _fitted_state(self) -> dict[str, Any]:
        self._check_parameters()  # or the file could not be loaded
        return {"names": self.feature_names_}

    def _restore(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        self._adopt(state["names"])
        if len(self.vocabulary_) < len(self.feature_names_):
            raise ValueError("a feature is named twice")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.dict, tags.input_tags.two_d_array = True, False
        return tags


def _strings(key: Any, value: Any, record: int) -> list[str]:
    strings = list(value) if isinstance(value, Iterable) and not isinstance(value, Mapping) else [value]
    for each in strings:
        if not isinstance(each, str):
            raise RecordTypeError(
                f"Unsupported value type {type(each).__name__} for {key!r} in record {record} (counting from 1). "
                "A value must be a number, None, a string or a list of strings."
            )
    return strings
