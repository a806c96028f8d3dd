"""Naive Bayes on counts, and on what is present or absent. Both score a row by a weighted sum of its cells."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from briskit._engines.bayes.likelihoods import LEAST_LOG, log_shares, weighted_sums
from briskit._engines.bayes.summaries import Rows, Summary, class_sums
from briskit._engines.moments.products import NotFiniteError
from briskit._errors import InputError
from briskit._parameters import NONE, Choice, number
from briskit._table import Matrix, Schema
from briskit._table.quantities import refuse_non_finite
from briskit.naive_bayes._base import DiscreteBayes
from briskit.naive_bayes._shared import DISCRETE

_LARGEST = float(np.finfo(np.float64).max)


class CountingBayes(DiscreteBayes):
    _takes_sparse = True
    _saved = ("classes_", "class_count_", "class_log_prior_", "feature_count_", "feature_log_prob_")

    feature_count_: np.ndarray
    feature_log_prob_: np.ndarray
    _factors: np.ndarray
    _offsets: np.ndarray

    def _earlier_summary(self, schema: Schema) -> Summary:
        return Summary(self.class_count_, sums=self.feature_count_)

    def _estimate(self, summary: Summary, schema: Schema) -> dict[str, Any]:
        alpha = self._smoothing(schema.n_columns)
        counts = summary.sums + alpha
        totals = self._totals(counts, summary.class_weights, alpha)
        if not np.isfinite(totals).all():
            raise InputError(
                "The counts add up to more than float64 can hold. Divide X or the weights by a power of ten."
            )
        return {
            "class_log_prior_": self._estimate_priors(summary.class_weights),
            "feature_count_": summary.sums,
            "feature_log_prob_": log_shares(counts, totals),
        }

    def _totals(self, counts: np.ndarray, class_weights: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """Of which the smoothed `counts` are shares."""
        raise NotImplementedError

    def _threshold(self) -> float | None:
        return None

    def _require_shapes(self) -> None:
        self._require_by_class(self.class_log_prior_)
        self._require_by_class(self.feature_count_, self.n_features_in_)
        self._require_by_class(self.feature_log_prob_, self.n_features_in_)

    def _joint(self, matrix: Matrix, log_priors: np.ndarray) -> np.ndarray:
        try:
            joint = weighted_sums(matrix, self._factors, self._offsets, self._threshold())
        except NotFiniteError:
            refuse_non_finite(matrix, self._schema, self._name)
            raise
        joint += log_priors
        return joint


class MultinomialNB(CountingBayes):
    """Naive Bayes for counts, such as those of words. Fractions, such as TF-IDF weights, also do.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to the count of each column in each class. 1 is Laplace's correction.
    force_alpha : bool, default=True
        If False, an `alpha` below 1e-10 is raised to that.
    fit_prior : bool, default=True
        If False, the classes are equally likely beforehand.
    class_prior : array-like of shape (n_classes,), default=None
        The probability of each class, in place of its share of the rows' weight.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
        Weighted counts, and log P(column | class).

    References
    ----------
    McCallum and Nigam (1998), A comparison of event models for naive Bayes text classification.

    Examples
    --------
    >>> model = MultinomialNB().fit([[3, 0, 1], [2, 0, 0], [0, 2, 4]], ["spam", "spam", "ham"])
    >>> model.predict_proba([[1, 0, 0]]).round(3).tolist()
    [[0.077, 0.923]]
    """

    _sharing = DISCRETE

    _is_additive = True

    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, fit_prior: bool = True, class_prior: Any = None
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _summarise(self, matrix: Matrix, rows: Rows, schema: Schema) -> Summary:
        sums, is_sound = class_sums(matrix, rows, 0.0, _LARGEST)
        if not is_sound:
            raise self._refuse_cells(matrix, schema, np.inf, f"Negative values in data passed to {self._name}")
        return Summary(rows.class_weights(), sums=sums)

    def _totals(self, counts: np.ndarray, class_weights: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        return counts.sum(axis=1, keepdims=True)

    def _prepare(self) -> None:
        logs = self.feature_log_prob_
        self._factors = logs if logs.min() >= LEAST_LOG else np.fmax(logs, LEAST_LOG)
        self._offsets = np.zeros(len(logs))


class BernoulliNB(CountingBayes):
    """Naive Bayes for what is present or absent. Unlike in `MultinomialNB`, an absence is evidence too.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to the counts of presence and of absence. 1 is Laplace's correction.
    force_alpha : bool, default=True
        If False, an `alpha` below 1e-10 is raised to that.
    binarize : float or None, default=0.0
        A cell above this is present. With None, the training cells must lie from 0 to 1 already.
    fit_prior : bool, default=True
        If False, the classes are equally likely beforehand.
    class_prior : array-like of shape (n_classes,), default=None
        The probability of each class, in place of its share of the rows' weight.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The weight of the rows in which a column is present, and log P(present | class).

    References
    ----------
    McCallum and Nigam (1998), A comparison of event models for naive Bayes text classification.

    Examples
    --------
    >>> model = BernoulliNB().fit([[3, 0, 1], [2, 0, 0], [0, 2, 4]], ["spam", "spam", "ham"])
    >>> model.predict([[1, 0, 0], [0, 1, 1]]).tolist()
    ['spam', 'ham']
    """

    _sharing = DISCRETE

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **DiscreteBayes._choices,
        "binarize": (number("[0, inf)"), NONE),
    }

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _threshold(self) -> float | None:
        return None if self.binarize is None else float(self.binarize)

    def _summarise(self, matrix: Matrix, rows: Rows, schema: Schema) -> Summary:
        bounds = (0.0, 1.0) if self.binarize is None else (-_LARGEST, _LARGEST, float(self.binarize))
        sums, is_sound = class_sums(matrix, rows, *bounds)
        if not is_sound:
            raise self._refuse_cells(matrix, schema, 1, f"With binarize=None, {self._name} takes values from 0 to 1")
        return Summary(rows.class_weights(), sums=sums)

    def _totals(self, counts: np.ndarray, class_weights: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        return class_weights[:, None] + 2 * alpha

    def _prepare(self) -> None:
        """A row starts with every column absent, and each that is present trades that for its presence."""
        present = np.fmax(self.feature_log_prob_, LEAST_LOG).clip(max=0)
        absent = np.fmax(log_shares(-np.expm1(present), 1), LEAST_LOG)
        self._factors, self._offsets = present - absent, absent.sum(axis=1)
