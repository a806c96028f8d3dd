"""Selectors that need no target: they drop columns that hardly vary, are mostly missing, or repeat others."""

from typing import Any, ClassVar, Self

import numpy as np

from briskit._engines.columns.moments import Moments, column_moments, sparse_moments
from briskit._engines.columns.numbers import Numbers
from briskit._engines.dependence.correlation import correlations, repeated_columns
from briskit._errors import InputError
from briskit._memory import refuse_beyond_memory
from briskit._parameters import number, one_of
from briskit._table import Matrix, Schema, take_columns
from briskit._table.quantities import refuse_non_finite
from briskit._table.schema import learn_names
from briskit._table.tables import is_sparse
from briskit._table_estimator import is_array, require
from briskit.feature_selection._base import Selector
from briskit.feature_selection._reading import read_any

_BYTES_FOR_A_PAIR = 100  # of columns, at the most: if all have gaps
_FEW_COLUMNS = 1000


def _moments(schema: Schema, matrix: Matrix) -> Moments:
    return sparse_moments(matrix) if is_sparse(matrix) else column_moments(Numbers.of(matrix, schema.infinite))


class VarianceThreshold(Selector):
    """Keep the columns whose variance is above a threshold: by default, all that are not constant. Gaps are skipped.

    Parameters
    ----------
    threshold : float, default=0.0

    Attributes
    ----------
    variances_ : ndarray of shape (n_features,)
        A category has none, and gets infinity, or 0 if it has one level. NaN for a column of gaps.

    Examples
    --------
    >>> VarianceThreshold().fit_transform([[1, 7, "tea", "cup"], [2, 7, "milk", "cup"]])
    array([[1, 'tea'],
           [2, 'milk']], dtype=object)
    """

    _choices: ClassVar = {"threshold": (number("[0, inf)"),)}
    _saved = ("variances_",)

    def __init__(self, threshold: float = 0.0) -> None:
        self.threshold = threshold

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's variance."""
        self._start_fit()
        schema, matrix = read_any(X, self._name)
        variances = np.where(schema.n_levels > 1, np.inf, _moments(schema, matrix).variance)
        if not (variances > self.threshold).any():
            cause = (
                "X contains only one sample" if matrix.shape[0] == 1 else f"the most is {np.fmax.reduce(variances):g}"
            )
            raise InputError(f"No feature in X meets the variance threshold {self.threshold:.5f}: {cause}.")
        self.variances_ = variances
        self._adopt_schema(learn_names(X, self._name))
        return self

    def _choose(self) -> np.ndarray:
        return np.asarray(self.variances_ > self.threshold)

    def _revive(self) -> None:
        require(is_array(self.variances_, (self.n_features_in_,)))


class MissingThreshold(Selector):
    """Drop the columns in which more than a share of the cells is missing.

    A cell is missing if a learner would read it so: NaN, None, a null, and texts such as "", "?" and "NA".

    Parameters
    ----------
    threshold : float, default=0.5
        The largest share that a kept column may have.

    Attributes
    ----------
    missing_shares_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> selector = MissingThreshold().fit([[1, None], [2, "?"], [None, "tea"], [4, None]])
    >>> selector.missing_shares_, selector.get_support()
    (array([0.25, 0.75]), array([ True, False]))
    """

    _choices: ClassVar = {"threshold": (number("[0, 1]"),)}
    _saved = ("missing_shares_",)

    def __init__(self, threshold: float = 0.5) -> None:
        self.threshold = threshold

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's share of gaps."""
        self._start_fit()
        schema, matrix = read_any(X, self._name)
        self.missing_shares_ = (matrix.shape[0] - _moments(schema, matrix).weight) / matrix.shape[0]
        self._adopt_schema(learn_names(X, self._name))
        return self

    def _choose(self) -> np.ndarray:
        return np.asarray(self.missing_shares_ <= self.threshold)

    def _revive(self) -> None:
        require(is_array(self.missing_shares_, (self.n_features_in_,)))


class CorrelationFilter(Selector):
    """Of columns that repeat each other, keep one.

    Columns take turns, those with the fewest gaps first and then from the left. One is dropped if it is correlated with
    a column that was kept, so every dropped column has a stand-in. A pair is compared on the rows that both have, which
    must be at least half of the dropped column's. Categories and constant columns are always kept.

    Parameters
    ----------
    threshold : float, default=0.95
        The size of correlation, of either sign, from which a column counts as a repeat.
    method : {"pearson", "spearman"}, default="pearson"
        Spearman's compares ranks, and so also finds a column beside its logarithm.

    Attributes
    ----------
    repeats_ : ndarray of shape (n_features,)
        For a dropped column the position of its stand-in, and for a kept one -1.
    correlations_ : ndarray of shape (n_features,)
        A dropped column's correlation with its stand-in, and NaN for a kept one.

    Examples
    --------
    >>> celsius_rain_fahrenheit = [[0, 4, 32], [10, 0, 50], [20, 9, 68], [30, 1, 86]]
    >>> CorrelationFilter().fit(celsius_rain_fahrenheit).repeats_
    array([-1, -1,  0])
    """

    _choices: ClassVar = {"threshold": (number("(0, 1]"),), "method": (one_of("pearson", "spearman"),)}
    _saved = ("repeats_", "correlations_")

    def __init__(self, threshold: float = 0.95, *, method: str = "pearson") -> None:
        self.threshold = threshold
        self.method = method

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn which columns repeat others."""
        self._start_fit()
        schema, matrix = read_any(X, self._name)
        if is_sparse(matrix):
            refuse_non_finite(matrix, schema, f"{self._name} of a sparse matrix")
        numeric = np.flatnonzero(schema.n_levels == 0)
        if len(numeric) > _FEW_COLUMNS:
            work, advice = f"Correlating {len(numeric):,} columns", "Put a selector such as SelectKBest first."
            refuse_beyond_memory(_BYTES_FOR_A_PAIR * len(numeric) ** 2, work, advice)
        repeats, strengths = np.full(schema.n_columns, -1), np.full(schema.n_columns, np.nan)
        if len(numeric) > 1:
            found = correlations(take_columns(matrix, numeric), by_rank=self.method == "spearman")
            originals = repeated_columns(found, self.threshold)
            dropped = np.flatnonzero(originals >= 0)
            repeats[numeric[dropped]] = numeric[originals[dropped]]
            strengths[numeric[dropped]] = found.values[dropped, originals[dropped]]
        self.repeats_, self.correlations_ = repeats, strengths
        self._adopt_schema(learn_names(X, self._name))
        return self

    def _choose(self) -> np.ndarray:
        return np.asarray(self.repeats_ < 0)

    def _revive(self) -> None:
        require(is_array(self.repeats_, (self.n_features_in_,), "i"))
        require(is_array(self.correlations_, (self.n_features_in_,)))
