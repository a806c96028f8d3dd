"""Powers and products of columns."""

import sys
from collections import Counter
from collections.abc import Iterable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from briskit._engines.columns.moments import column_moments
from briskit._engines.columns.products import Terms
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, Choice, one_of, whole
from briskit._table import Schema
from briskit._table.quantities import learn_numbers, read_sparse
from briskit._table.schema import learn_names
from briskit._table.tables import is_sparse
from briskit._table_estimator import require, sparse_result
from briskit._table_transformer import TableTransformer

_HIGHEST_DEGREE = 10_000


def _is_range_of_degrees(value: Any) -> bool:
    is_pair = isinstance(value, tuple | list | np.ndarray) and len(value) == 2
    return is_pair and all(isinstance(end, Integral) for end in value) and 0 <= value[0] <= value[1] <= _HIGHEST_DEGREE


class PolynomialFeatures(TableTransformer):
    """All products of the columns up to a degree: 1, a, b, a^2, a b, b^2. Sparse input stays sparse.

    Parameters
    ----------
    degree : int or (int, int), default=2
        The highest degree, or the lowest and the highest.
    interaction_only : bool, default=False
        Whether to leave out the terms in which a column is a factor more than once.
    include_bias : bool, default=True
        Whether to start with a column of ones.
    order : {"C", "F"}, default="C"
        The layout of a dense result.

    Attributes
    ----------
    powers_ : ndarray of shape (n_output_features_, n_features)
        Each column's exponent in each term.
    n_output_features_ : int

    Examples
    --------
    >>> PolynomialFeatures().fit_transform([[2, 3]])
    array([[1., 2., 3., 4., 6., 9.]])
    """

    _choices: ClassVar = {
        "degree": (whole(0, _HIGHEST_DEGREE), Choice("a pair of them, the lower first", _is_range_of_degrees)),
        "interaction_only": (BOOLEAN,),
        "include_bias": (BOOLEAN,),
        "order": (one_of("C", "F"),),
    }
    _saved = ("n_output_features_",)
    _keeps_float32 = True

    def __init__(
        self, degree: Any = 2, *, interaction_only: bool = False, include_bias: bool = True, order: str = "C"
    ) -> None:
        self.degree = degree
        self.interaction_only = interaction_only
        self.include_bias = include_bias
        self.order = order

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, False
        return tags

    @property
    def powers_(self) -> np.ndarray:
        width = self._fitted_schema().n_columns
        return np.array([np.bincount(np.array(term, int), minlength=width) for term in self._terms]).reshape(-1, width)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the columns, and count the terms."""
        self._start_fit()
        if is_sparse(X):
            schema = learn_names(X, self._name)
            self._sparse(X, schema)
        else:
            schema, numbers = learn_numbers(X, self._name)
            if column_moments(numbers).weight.min() < numbers.shape[0]:
                self._refuse_gaps(numbers)
        self.n_output_features_ = self._choose_terms(schema.n_columns)
        self._adopt_schema(schema)
        return self

    def transform(self, X: Any) -> Any:
        """The terms, by degree and then in the columns' order."""
        if type(X) is not np.ndarray and is_sparse(X):
            matrix = self._sparse(X, self._fitted_schema())
            terms = sparse_result("csr", self._terms.of_sparse(matrix), (X.shape[0], self.n_output_features_))
            return terms.tocsc() if X.format == "csc" else terms
        numbers = self._numbers(X)
        terms = self._terms.of_dense(numbers, self.order)
        if terms is None:
            numbers.refuse_infinity()
            self._refuse_gaps(numbers)
        return terms

    def _sparse(self, X: Any, schema: Schema) -> Any:
        matrix = read_sparse(X, schema, "csr", self._name)
        if np.isnan(matrix.data).any():
            raise InputError(f"Input X contains NaN, and {self._name} takes no gaps. Put a SimpleImputer before it.")
        return matrix

    def _choose_terms(self, n_columns: int) -> int:
        lowest, highest = (0, self.degree) if isinstance(self.degree, Integral) else self.degree
        degrees = (0,) * bool(self.include_bias) + tuple(range(max(1, lowest), int(highest) + 1))
        if not degrees:
            raise InputError("A degree of 0 without include_bias would result in an empty output array.")
        self._terms = Terms(n_columns, degrees, not self.interaction_only)
        if (count := self._terms.count(n_columns)) > sys.maxsize:
            raise InputError(
                f"{n_columns:,} columns have too many terms of degree {highest} to index. Lower the degree."
            )
        return count

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        for term in self._terms:
            factors = (names_in[at] + (f"^{power}" if power > 1 else "") for at, power in Counter(term).items())
            yield " ".join(factors) if term else "1"

    def _revive(self) -> None:
        require(self.n_output_features_ == self._choose_terms(self.n_features_in_))
