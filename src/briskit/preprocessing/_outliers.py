"""Reining in values that lie far from the rest of their column."""

from typing import Any, ClassVar, Self

import numpy as np

from briskit._engines.columns.cellwise import CLIP, change_cells, flag_cells
from briskit._engines.columns.moments import column_moments
from briskit._engines.columns.order import column_quantiles
from briskit._parameters import NONE, number, one_of
from briskit._table.quantities import learn_numbers
from briskit._table_estimator import is_array, require
from briskit._table_transformer import TableTransformer

_USUAL_FACTOR = {"iqr": 1.5, "std": 3.0}


class OutlierClipper(TableTransformer):
    """Move each value that lies beyond its column's bounds onto the nearer bound. Gaps are skipped, and stay gaps.

    A column without spread gets no bounds. Otherwise a flag that is mostly 0, whose quartiles are both 0, would lose
    all its ones.

    Parameters
    ----------
    method : {"iqr", "std"}, default="iqr"
        The bounds lie `factor` interquartile ranges outside the quartiles, or `factor` standard deviations from the
        mean. Outliers inflate the standard deviation, and so can hide from the second.
    factor : float, optional
        By default 1.5 for "iqr" and 3 for "std".

    Attributes
    ----------
    lower_, upper_ : ndarray of shape (n_features,)

    References
    ----------
    Tukey (1977). Exploratory Data Analysis, on fences.

    Examples
    --------
    >>> X = [[1], [2], [3], [4], [100]]
    >>> clipper = OutlierClipper().fit(X)
    >>> clipper.transform(X).ravel(), clipper.outlier_mask(X)
    (array([1., 2., 3., 4., 7.]), array([False, False, False, False,  True]))
    """

    _choices: ClassVar = {"method": (one_of(*_USUAL_FACTOR),), "factor": (number("[0, inf)"), NONE)}
    _saved = ("lower_", "upper_")
    _keeps_float32 = True

    def __init__(self, method: str = "iqr", *, factor: float | None = None) -> None:
        self.method = method
        self.factor = factor

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's bounds."""
        self._start_fit()
        schema, numbers = learn_numbers(X, self._name)
        if self.method == "iqr":
            low, high = column_quantiles(numbers, [0.25, 0.75])
            spread = high - low
        else:
            _, low, variance = column_moments(numbers)
            high, spread = low, np.sqrt(variance)
        reach = spread * (_USUAL_FACTOR[self.method] if self.factor is None else self.factor)
        self.lower_ = np.where(spread > 0, low - reach, -np.inf)
        self.upper_ = np.where(spread > 0, high + reach, np.inf)
        self._adopt_schema(schema)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The clipped columns."""
        return change_cells(self._numbers(X), CLIP, self.lower_, self.upper_)

    def outlier_mask(self, X: Any) -> np.ndarray:
        """True for each row that has a value beyond its column's bounds."""
        numbers = self._numbers(X)
        beyond = flag_cells(numbers, lambda piece, at: (piece < self.lower_[at]) | (piece > self.upper_[at]))
        return np.asarray(beyond.any(axis=1))

    def _revive(self) -> None:
        require(all(is_array(bounds, (self.n_features_in_,)) for bounds in (self.lower_, self.upper_)))
