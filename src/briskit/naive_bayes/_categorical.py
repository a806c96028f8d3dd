"""Naive Bayes on categories that are numbered from zero."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from briskit._engines.bayes.likelihoods import Levels, smoothed_levels
from briskit._engines.bayes.summaries import Rows, Summary, level_tallies
from briskit._engines.columns.moments import column_extremes
from briskit._engines.columns.numbers import Numbers
from briskit._errors import InputError
from briskit._parameters import NONE, Choice, number, whole
from briskit._table import Matrix, Schema
from briskit._table_estimator import require
from briskit.naive_bayes._base import DiscreteBayes
from briskit.naive_bayes._shared import DISCRETE

_MOST_COUNTS = 100_000_000
_WHOLE_NUMBERS = Choice("a list of ints", lambda value: np.ndim(value) == 1 and np.asarray(value).dtype.kind in "iu")


class CategoricalNB(DiscreteBayes):
    """Naive Bayes for categories numbered 0, 1, 2 and so on. `MixedNB` takes them as text.

    A category beyond those known is no evidence for any class. A fraction is cut off, as in scikit-learn.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to the count of each category in each class. 1 is Laplace's correction.
    force_alpha : bool, default=True
        If False, an `alpha` below 1e-10 is raised to that.
    fit_prior : bool, default=True
        If False, the classes are equally likely beforehand.
    class_prior : array-like of shape (n_classes,), default=None
        The probability of each class, in place of its share of the rows' weight.
    min_categories : int or array-like of shape (n_features,), default=None
        How many categories a column has, if the training rows may not show the last ones.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
    n_categories_ : ndarray of shape (n_features,)
    category_count_, feature_log_prob_ : list of ndarray of shape (n_classes, n_categories)
        For each column, the weight of each category and log P(category | class).

    Examples
    --------
    >>> model = CategoricalNB().fit([[0, 1], [0, 0], [1, 2], [1, 1]], ["stay", "stay", "go", "go"])
    >>> model.predict_proba([[0, 0]]).round(3).tolist()
    [[0.143, 0.857]]
    """

    _sharing = DISCRETE

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **DiscreteBayes._choices,
        "alpha": (number("[0, inf)"),),
        "min_categories": (whole(1), _WHOLE_NUMBERS, NONE),
    }
    _saved = ("classes_", "class_count_", "class_log_prior_", "category_count_", "feature_log_prob_")

    category_count_: list[np.ndarray]
    feature_log_prob_: list[np.ndarray]

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.min_categories = min_categories

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.positive_only = True
        return tags

    def _learn_matrix(self, X: Any, checked: bool = True) -> tuple[Schema, Matrix]:
        try:
            return super()._learn_matrix(X, checked)
        except InputError as error:
            if "TableEncoder" in str(error):  # whose scaled columns are no categories
                error.add_note("For categories as text, use MixedNB, or number them with an OrdinalEncoder.")
            raise

    def _summarise(self, matrix: Matrix, rows: Rows, schema: Schema) -> Summary:
        n_levels = self._count_levels(matrix if rows.weights.all() else matrix[rows.weights > 0], schema)
        if n_levels.sum() * rows.n_classes > _MOST_COUNTS:
            raise InputError(
                f"Column {schema.columns[n_levels.argmax()].name!r} has {n_levels.max():g} categories, counting "
                f"from 0, and {self._name} keeps at most {_MOST_COUNTS:,} counts. Number the categories with an "
                "OrdinalEncoder, or use MixedNB."
            )
        tallies, is_sound = level_tallies(matrix, rows, n_levels.astype(np.int64))
        if not is_sound:
            raise self._negative(matrix, schema)
        return Summary(rows.class_weights(), tallies=tallies)

    def _count_levels(self, matrix: np.ndarray, schema: Schema) -> np.ndarray:
        least = np.asarray(1 if self.min_categories is None else self.min_categories)
        if least.ndim and len(least) != schema.n_columns:
            raise InputError(f"min_categories should have shape ({schema.n_columns},), but it has {least.shape}.")
        _, highest = column_extremes(Numbers.of(matrix, schema.infinite))
        return np.fmax(np.floor(highest) + 1, least.clip(1))

    def _negative(self, matrix: np.ndarray, schema: Schema) -> InputError:
        return self._refuse_cells(matrix, schema, np.inf, f"Negative values in data passed to {self._name}")

    def _earlier_summary(self, schema: Schema) -> Summary:
        return Summary(self.class_count_, tallies=self.category_count_)

    def _estimate(self, summary: Summary, schema: Schema) -> dict[str, Any]:
        assert summary.tallies is not None
        return {
            "class_log_prior_": self._estimate_priors(summary.class_weights),
            "category_count_": summary.tallies,
            "feature_log_prob_": smoothed_levels(summary.tallies, float(self._smoothing(schema.n_columns))),
        }

    def _prepare(self) -> None:
        self._levels = Levels.of(self.feature_log_prob_)
        self.n_categories_ = np.diff(self._levels.starts)

    def _require_shapes(self) -> None:
        self._require_by_class(self.class_log_prior_)
        require(len(self.category_count_) == self.n_features_in_)
        self._require_tallies(self.category_count_, self.feature_log_prob_)

    def _joint(self, matrix: Matrix, log_priors: np.ndarray) -> np.ndarray:
        joint = np.full((len(matrix), len(log_priors)), log_priors)
        if not self._levels.add(matrix, joint):
            raise self._negative(matrix, self._schema)
        return joint
