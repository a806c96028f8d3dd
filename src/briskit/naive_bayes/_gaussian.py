"""Naive Bayes with a normal distribution for each class and column."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from briskit._engines.bayes.coarse import MOST_VALUES, coarse_values
from briskit._engines.bayes.likelihoods import add_normals, log_shares, smoothed_normals
from briskit._engines.bayes.summaries import Rows, Summary
from briskit._engines.columns.moments import Moments, group_moments
from briskit._errors import InputError
from briskit._parameters import NONE, Choice, number
from briskit._table import Matrix, Schema
from briskit._table.quantities import refuse_non_finite
from briskit._table_estimator import is_array, require
from briskit.naive_bayes._base import AMOUNTS, NaiveBayes, NumericBayes
from briskit.naive_bayes._shared import GAUSSIAN


class NormalBayes(NaiveBayes):
    """The priors and the normal distributions of GaussianNB and MixedNB."""

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "priors": (AMOUNTS, NONE),
        "var_smoothing": (number("[0, inf)"),),
    }
    _saved: ClassVar[tuple[str, ...]] = (
        "classes_",
        "class_count_",
        "class_prior_",
        "theta_",
        "var_",
        "epsilon_",
        "_moments",
        "_values",
    )

    priors: Any
    var_smoothing: float
    class_prior_: np.ndarray
    theta_: np.ndarray
    var_: np.ndarray
    epsilon_: np.ndarray
    _moments: np.ndarray  # weights, means and variances before smoothing
    _values: np.ndarray  # of each column that has at most eight

    def _estimate_normals(self, summary: Summary, schema: Schema, positions: Sequence[int]) -> dict[str, Any]:
        assert summary.moments is not None and summary.values is not None
        means, variances, added = smoothed_normals(summary.moments, summary.values, self.var_smoothing)
        is_lost = ~(variances < np.inf) | ((variances == 0) & (means != means[0]))
        if is_lost.any():
            name = schema.columns[positions[is_lost.any(axis=0).argmax()]].name
            raise InputError(f"The variance of column {name!r} is beyond the range of float64. Use another unit.")
        priors = summary.class_weights / summary.class_weights.sum()
        if self.priors is not None:
            priors = self._stated_priors("priors", len(priors))
            if not np.isclose(priors.sum(), 1):
                raise InputError(f"The sum of the priors should be 1, but it is {priors.sum():g}.")
        return {
            "class_prior_": priors,
            "theta_": means,
            "var_": variances,
            "epsilon_": added,
            "_moments": np.array(summary.moments),
            "_values": summary.values,
        }

    def _require_normals(self, n_columns: int) -> None:
        self._require_by_class(self.class_prior_)
        self._require_by_class(self.theta_, n_columns)
        self._require_by_class(self.var_, n_columns)
        require(is_array(self.epsilon_, (n_columns,)) and is_array(self._moments, (3, *self.theta_.shape)))
        require(is_array(self._values, (n_columns, MOST_VALUES)) and self._values.dtype == np.float64)

    def _log_priors(self) -> np.ndarray:
        return log_shares(self.class_prior_, 1)


class GaussianNB(NormalBayes, NumericBayes):
    """Naive Bayes for measurements: within a class, each column is taken to be normal.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), default=None
        The probability of each class. By default, its share of the rows' weight.
    var_smoothing : float, default=1e-9
        The share of a column's variance that is added to its variance in each class. scikit-learn takes that share
        of the widest column instead, so that one column's unit can drown all others.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : ndarray of shape (n_classes,)
    theta_, var_ : ndarray of shape (n_classes, n_features)
        Means and smoothed variances. A class that is constant in a column gets a hundredth of the column's variance.
        In a column of up to eight values, such as 0 and 1, no deviation is below a sixth of their least step.
        A column that is constant in all rows has variance 0, and is left out of the scores.
    epsilon_ : ndarray of shape (n_features,)
        What the smoothing added.

    Examples
    --------
    >>> model = GaussianNB().fit([[1.0, 20], [1.2, 22], [3.0, 21], [3.4, 25]], ["small", "small", "large", "large"])
    >>> model.predict([[2.8, 20]]).tolist()
    ['large']
    """

    _sharing = GAUSSIAN

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _summarise(self, matrix: Matrix, rows: Rows, schema: Schema) -> Summary:
        moments, is_finite = group_moments(matrix, rows.codes, rows.n_classes, rows.weights)
        if not is_finite:
            refuse_non_finite(matrix, schema, self._name)
        return Summary(rows.class_weights(), moments, values=coarse_values(matrix, rows.weights))

    def _earlier_summary(self, schema: Schema) -> Summary:
        return Summary(self.class_count_, Moments(*self._moments), values=self._values)

    def _estimate(self, summary: Summary, schema: Schema) -> dict[str, Any]:
        return self._estimate_normals(summary, schema, range(schema.n_columns))

    def _require_shapes(self) -> None:
        self._require_normals(self.n_features_in_)

    def _joint(self, matrix: Matrix, log_priors: np.ndarray) -> np.ndarray:
        joint = np.full((len(matrix), len(log_priors)), log_priors)
        if not add_normals(matrix, self.theta_, self.var_, joint):
            refuse_non_finite(matrix, self._schema, self._name)
        return joint
