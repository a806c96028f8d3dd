"""Dropping the least important columns, a few at a time, with a new fit after each step."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from briskit._members.template import Template, having
from briskit._members.wrapping import estimator_has, routed_to_estimator
from briskit._parameters import NONE, VERBOSE, number, whole
from briskit._runtime import report_progress
from briskit._table import Schema, take_columns
from briskit._table.tables import Table, as_frame, is_sparse
from briskit._table_estimator import is_array, require
from briskit.feature_selection._columns import as_one_array
from briskit.feature_selection._wrapper import HOW_MANY, IMPORTANCE_GETTER, Wrapper, count_of, importances_of


class RFE(Wrapper):
    """Recursive feature elimination: fit, drop the least important columns, and fit again until few enough are left.

    It then predicts with a fit on those. Coefficients depend on their columns' units, so scale the columns before a
    linear model.

    Parameters
    ----------
    estimator : estimator
        With `coef_` or `feature_importances_` once fitted. A frame with text reaches it as a frame.
    n_features_to_select : int or float, optional
        A count, or a share of the columns. By default half.
    step : int or float, default=1
        How many go at a time: a count, or a share of all the columns.
    verbose : int, default=0
        Print a line for each fit.
    importance_getter : str or callable, default="auto"
        As in `SelectFromModel`.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
    ranking_ : ndarray of shape (n_features,)
        1 for a kept column, 2 for the last to go, and so on.
    n_features_ : int
    estimator_ : estimator
    classes_ : ndarray
        Of a classifier.

    References
    ----------
    Guyon, Weston, Barnhill and Vapnik (2002). Gene selection for cancer classification using support vector machines.

    Examples
    --------
    >>> import numpy as np
    >>> from briskit.linear_model import LinearRegression
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> RFE(LinearRegression()).fit(X, X @ [1, 8, 2, -4]).ranking_
    array([3, 1, 2, 1])
    """

    _choices: ClassVar[dict[str, Any]] = {
        "estimator": (having("fit"),),
        "n_features_to_select": (NONE, *HOW_MANY),
        "step": (whole(1), number("(0, 1)")),
        "verbose": VERBOSE,
        "importance_getter": IMPORTANCE_GETTER,
    }
    _callables_used_only_in_fit: ClassVar[tuple[str, ...]] = ("importance_getter",)
    _saved: ClassVar[tuple[str, ...]] = ("estimator_", "ranking_")

    def __init__(
        self,
        estimator: Any,
        *,
        n_features_to_select: float | None = None,
        step: float = 1,
        verbose: int = 0,
        importance_getter: Any = "auto",
    ) -> None:
        self.estimator = estimator
        self.n_features_to_select = n_features_to_select
        self.step = step
        self.verbose = verbose
        self.importance_getter = importance_getter

    def __sklearn_tags__(self) -> Tags:
        """It is a classifier or a regressor as its estimator is."""
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if isinstance(self.estimator, BaseEstimator):
            inner = deepcopy(get_tags(self.estimator))
            tags.estimator_type, tags.target_tags.multi_output = inner.estimator_type, inner.target_tags.multi_output
            tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
            if task := tags.classifier_tags or tags.regressor_tags:
                task.poor_score = True
        return tags

    def get_metadata_routing(self) -> MetadataRouter:
        """The keywords of `fit`, `predict` and `score` go to the estimator's."""
        return self._router("fit", "predict", "score")

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Eliminate columns. Every fit of the estimator gets `fit_params`."""
        self._start_fit()
        schema, table = self._learn_table(X)
        wanted = 0.5 if self.n_features_to_select is None else self.n_features_to_select
        n_kept = self._at_most_all(count_of(wanted, schema.n_columns), schema, "n_features_to_select")
        return self._finish(X, schema, table, y, n_kept, routed_to_estimator(self, "fit", fit_params))

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    @available_if(estimator_has("predict"))
    def predict(self, X: Any, **predict_params: Any) -> Any:
        """The estimator's, from the kept columns."""
        return self._ask("predict", X, **routed_to_estimator(self, "predict", predict_params))

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """The estimator's, from the kept columns."""
        return self._ask("predict_proba", X)

    @available_if(estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        """The estimator's, from the kept columns."""
        return self._ask("predict_log_proba", X)

    @available_if(estimator_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """The estimator's, from the kept columns."""
        return self._ask("decision_function", X)

    @available_if(estimator_has("score"))
    def score(self, X: Any, y: Any, **score_params: Any) -> Any:
        """The estimator's, from the kept columns."""
        return self._ask("score", X, y, **routed_to_estimator(self, "score", score_params))

    def _ask(self, method: str, X: Any, *more: Any, **params: Any) -> Any:
        schema, kept = self._fitted_schema(), np.flatnonzero(self.support_)
        if is_sparse(X):
            X = self._of_sparse(X, schema, kept)
        else:
            table, positions = self._locate(X, schema, kept)
            is_by_name = type(table) is not Table and hasattr(self.estimator_, "feature_names_in_")
            X = take_columns(X, positions) if is_by_name else as_one_array(table, positions)
        return getattr(self.estimator_, method)(X, *more, **params)

    def _at_most_all(self, count: int, schema: Schema, parameter: str) -> int:
        if count > schema.n_columns:
            warnings.warn(f"Found {parameter}={count} > n_features={schema.n_columns}, so all are kept.", stacklevel=3)
        return min(count, schema.n_columns)

    def _fits(self, table: Any, y: Any, n_kept: int, params: dict[str, Any]) -> Iterator[tuple[Any, np.ndarray]]:
        """Each fit and the ranking at that time, in which its own columns have 1. The last is yet to be fitted."""
        template, n_columns = Template(self.estimator), table.shape[1]
        ranking, step = np.ones(n_columns, np.int64), count_of(self.step, n_columns)
        while len(kept := np.flatnonzero(ranking == 1)) > n_kept:
            if self.verbose:
                print(f"Fitting estimator with {len(kept)} features.")
            fitted = template.new()
            fitted.fit(own_columns(table, kept), y, **params)
            yield fitted, ranking.copy()
            sizes = np.square(importances_of(fitted, self.importance_getter, len(kept))).sum(axis=0)
            ranking[ranking > 1] += 1
            ranking[kept[sizes.argsort(kind="stable")[: min(step, len(kept) - n_kept)]]] = 2
            report_progress("Eliminating", int((ranking > 1).sum()), n_columns - n_kept)
        yield template.new(), ranking

    def _finish(self, X: Any, schema: Schema, table: Any, y: Any, n_kept: int, params: dict[str, Any]) -> Self:
        for last, ranking in self._fits(table, y, n_kept, params):  # noqa: B007  # only the last is kept
            pass
        # Ours then know the names, and still take an array. Others would warn of one, such as `transform` gives.
        is_by_name = as_frame(X) is not None and Template(self.estimator).is_ours
        last.fit(own_columns(X if is_by_name else table, np.flatnonzero(ranking == 1)), y, **params)
        self._adopt_ranking(last, ranking)
        self._adopt_schema(schema)
        return self

    def _adopt_ranking(self, fitted: Any, ranking: np.ndarray) -> None:
        self.estimator_, self.ranking_, self.support_ = fitted, ranking, ranking == 1
        self.n_features_ = int(self.support_.sum())

    def _choose(self) -> np.ndarray:
        return self.support_

    def _revive(self) -> None:
        require(is_array(self.ranking_, (self.n_features_in_,), "i"))
        self._adopt_ranking(self.estimator_, self.ranking_)
        require(self.estimator_.n_features_in_ == self.n_features_)


def own_columns(table: Any, positions: np.ndarray) -> Any:
    """A copy even of all of them, since an estimator may have been told that it can overwrite its table."""
    return as_one_array(Table(table), positions) if isinstance(table, np.ndarray) else take_columns(table, positions)
