"""Adding or dropping one column at a time, whichever scores best in cross-validation."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metadata_routing import MetadataRouter

from briskit._errors import InputError
from briskit._members.template import having
from briskit._parameters import CV, N_JOBS, NONE, number, one_of
from briskit._runtime import report_progress
from briskit._table_estimator import are_positions, is_array, require
from briskit.feature_selection._subsets import SubsetScores
from briskit.feature_selection._wrapper import HOW_MANY, Wrapper, count_of
from briskit.model_selection._routing import router_for
from briskit.model_selection._scoring import ONE_SCORING, Scoring


class SequentialFeatureSelector(Wrapper):
    """Start with no columns and add the best, or with all and drop the worst, one at a time.

    Every candidate is scored on the same folds. Of equal ones the first counts, and one that scores NaN ranks last.
    With least squares, ridge, logistic regression and nearest neighbours, the candidates share most of their work.

    Parameters
    ----------
    estimator : estimator
        A frame with text reaches it as a frame.
    n_features_to_select : "auto", int or float, default="auto"
        A count, or a share of the columns. "auto" is half or, with `tol`, as many steps as pay.
    tol : float, optional
        With "auto", stop before a step that raises the score by less than this. Going backward it may be negative.
    direction : {"forward", "backward"}, default="forward"
    scoring : str or callable, optional
        By default the estimator's `score`.
    cv : int, splitter or iterable, default=5
        A number of folds is stratified for a classifier, and not shuffled.
    n_jobs : int, optional
        Workers for the folds, as in `cross_val_score`.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
    n_features_to_select_ : int
    order_ : ndarray of shape (steps,)
        The positions of the columns, as they were added or dropped.
    step_scores_ : ndarray of shape (steps,)
        The mean score after each step. Being the best of many, it flatters the model.

    Examples
    --------
    >>> import numpy as np
    >>> from briskit.linear_model import LinearRegression
    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> SequentialFeatureSelector(LinearRegression(), tol=0.01).fit(X, X @ [0, 2, 0, 0, -5]).order_
    array([4, 1])
    """

    _choices: ClassVar = {
        "estimator": (having("fit"),),
        "n_features_to_select": (one_of("auto"), *HOW_MANY),
        "tol": (NONE, number("(-inf, inf)")),
        "direction": (one_of("forward", "backward"),),
        "scoring": ONE_SCORING,
        "cv": CV,
        "n_jobs": N_JOBS,
    }
    _callables_used_only_in_fit = ("scoring",)
    _saved = ("support_", "order_", "step_scores_")

    def __init__(
        self,
        estimator: Any,
        *,
        n_features_to_select: Any = "auto",
        tol: float | None = None,
        direction: str = "forward",
        scoring: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_features_to_select = n_features_to_select
        self.tol = tol
        self.direction = direction
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs

    def get_metadata_routing(self) -> MetadataRouter:
        """The keywords of `fit` go to the estimator, the splitter and the scorer."""
        return router_for(self, self.estimator, self.cv, Scoring(self.estimator, self.scoring))

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Choose the columns. Without metadata routing, the only one of `params` is `groups`, for the splitter."""
        self._start_fit()
        schema, table = self._learn_table(X)
        n_steps, adds = self._count_steps(schema.n_columns), self.direction == "forward"
        validation = self._validation(table, y, self.cv, Scoring(self.estimator, self.scoring), params)
        subsets = SubsetScores(self.estimator, validation, self.n_jobs)

        least_gain = self.tol if self.n_features_to_select == "auto" and self.tol is not None else -np.inf
        is_kept, order, best_scores = np.full(schema.n_columns, not adds), [], [-np.inf]
        for done in range(n_steps):
            candidates = np.flatnonzero(is_kept != adds)
            scores = subsets.of_step(np.flatnonzero(is_kept), candidates, adds)
            best = np.nanargmax(scores)
            if float(scores[best]) - best_scores[-1] < least_gain:
                break
            is_kept[candidates[best]] = adds
            order.append(candidates[best])
            best_scores.append(float(scores[best]))
            report_progress("Selecting", done + 1, n_steps)

        self.support_, self.n_features_to_select_ = is_kept, int(is_kept.sum())
        self.order_, self.step_scores_ = np.array(order, np.int64), np.array(best_scores[1:])
        self._adopt_schema(schema)
        return self

    def _count_steps(self, n_columns: int) -> int:
        wanted, adds = self.n_features_to_select, self.direction == "forward"
        if n_columns < 2:
            raise InputError(f"Found 1 feature(s), but {self._name} needs at least 2 columns to choose from.")
        if isinstance(wanted, Integral) and int(wanted) >= n_columns:
            raise InputError(f"n_features_to_select must be < n_features, which is {n_columns}. Got {wanted}.")
        if adds and self.tol is not None and self.tol < 0:
            raise InputError(f"tol must not be negative in forward selection. Got {self.tol}.")
        if wanted == "auto":
            return n_columns // 2 if self.tol is None else n_columns - 1
        return count_of(wanted, n_columns) if adds else n_columns - count_of(wanted, n_columns)

    def _choose(self) -> np.ndarray:
        return self.support_

    def _revive(self) -> None:
        require(is_array(self.support_, (self.n_features_in_,), "b") and are_positions(self.order_, len(self.support_)))
        require(is_array(self.step_scores_, self.order_.shape))
        self.n_features_to_select_ = int(self.support_.sum())
