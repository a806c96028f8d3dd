"""Ridge regression that chooses its penalty."""

from inspect import signature
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer_names, r2_score
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from briskit._engines.columns.numbers import Numbers
from briskit._engines.moments.least_squares import Route, coefficients, direct_route, intercepts, route_for
from briskit._engines.moments.problem import LONGEST_SQUARE, Problem, same_bits_for
from briskit._engines.moments.projection import project
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, CALLABLE, CV, NONE, Choice, one_of
from briskit._table import Schema
from briskit._table.quantities import faults_named
from briskit._table.tables import as_frame
from briskit.linear_model._folds import CrossValidated
from briskit.linear_model._least_squares import LeastSquares
from briskit.linear_model._ridge import PENALTIES, Ridge


class RidgeCV(CrossValidated, LeastSquares):
    """`Ridge` with the best of several penalties.

    By default they are judged by leaving out each row in turn, which takes no refits (Allen, 1974).

    Parameters
    ----------
    alphas : array-like, default=(0.1, 1.0, 10.0)
        Above zero, unless `cv` is given.
    fit_intercept : bool, default=True
    scoring : str or callable, default=None
        None means the negative mean squared error when leaving rows out, and R² with `cv`.
    cv : int, splitter or iterable, default=None
        Folds in place of single rows.
    gcv_mode : {"auto", "svd", "eigen"}, default=None
        No effect: the route follows from the table.
    store_cv_results : bool, default=False
    alpha_per_target : bool, default=False
        Choose for each output by itself. Neither this nor the one before goes with `cv`.

    Attributes
    ----------
    alpha_, best_score_ : float or ndarray of shape (outputs,)
    cv_results_ : ndarray of shape (rows, alphas) or (rows, outputs, alphas)
        With `store_cv_results`: each left-out row's weighted squared error or, with `scoring`, its prediction.
    coef_ : ndarray of shape (columns,) or (outputs, columns)
    intercept_ : float or ndarray of shape (outputs,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> RidgeCV([0.01, 1, 100]).fit([[1], [2], [3], [4], [5]], [2, 6, 4, 9, 8]).alpha_
    1.0
    """

    _choices: ClassVar = {
        "alphas": PENALTIES,
        "fit_intercept": (BOOLEAN,),
        "scoring": (NONE, CALLABLE, Choice("a scorer's name", lambda name: name in get_scorer_names())),
        "cv": CV,
        "gcv_mode": (NONE, one_of("auto", "svd", "eigen")),
        "store_cv_results": (BOOLEAN,),
        "alpha_per_target": (BOOLEAN,),
    }
    _saved = (*LeastSquares._saved, "alpha_", "best_score_")
    _callables_used_only_in_fit = ("scoring",)

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Score each penalty, and fit all rows with the best.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,) or (rows, outputs)
        sample_weight : array-like of shape (rows,), optional
            It weighs the scores too.
        **params
            For the splitter and the scorer, through metadata routing.

        Returns
        -------
        self
        """
        schema, problem, is_2d = self._read_problem(X, y, sample_weight)
        alphas, n_outputs = np.asarray(self.alphas, np.float64).ravel(), problem.targets.shape[1]
        self._refuse_clashes(problem, alphas)
        for_splitter, for_scorer = self._routed(problem.weights, params)
        with same_bits_for(problem.matrix, n_outputs * len(alphas)), faults_named(problem.matrix, schema, self._name):
            route: Route
            if self.cv is None:
                route = direct_route(problem)
                scores = self._left_out_scores(route, alphas, is_2d, for_scorer)
            else:
                splits = self._folds(
                    X, problem.targets if is_2d else problem.targets[:, 0], problem.weights, **for_splitter
                )
                folds = [self._fold_scores(X, schema, problem, alphas, is_2d, for_scorer, *split) for split in splits]
                route, scores = self._route(problem, alphas), np.mean(folds, axis=0)[None]
            best = np.fmax(scores, -np.inf).argmax(axis=1)  # NaN ranks last
            self._take_line(route, coefficients(route, alphas[best], False), n_outputs == 1, is_2d)
        chosen, reached = alphas[best], scores[np.arange(len(best)), best]
        self.alpha_, self.best_score_ = (chosen, reached) if len(best) > 1 else (chosen.item(), reached.item())
        self._adopt_schema(schema)
        return self

    def _refuse_clashes(self, problem: Problem, alphas: np.ndarray) -> None:
        if self.cv is not None:
            for name in ("store_cv_results", "alpha_per_target"):
                if getattr(self, name):
                    raise InputError(f"cv!=None and {name}=True are incompatible. Leave one of them out.")
        elif not alphas.all():
            raise InputError("alphas must be above 0 when rows are left out one at a time. Drop the 0, or give cv.")
        elif problem.n_rows < 2:
            raise InputError(f"{self._name} cannot leave a row out of 1 sample. Give it more rows, or use Ridge.")
        elif min(problem.n_rows, problem.n_columns) > LONGEST_SQUARE and sparse.issparse(problem.matrix):
            raise InputError(
                f"Leaving rows out one at a time needs a dense square as long as X's shorter side, which may be at "
                f"most {LONGEST_SQUARE:,} for a sparse X. Its shape is {problem.matrix.shape}. Give cv=5."
            )

    def _left_out_scores(self, route: Any, alphas: np.ndarray, is_2d: bool, for_scorer: dict[str, Any]) -> np.ndarray:
        """A row of them, or one for each output."""
        _, targets, weights, _ = route.problem
        errors = np.empty((*targets.shape, len(alphas))) if self.scoring or self.store_cv_results else None
        squares = route.left_out(alphas, errors) / len(targets)
        if errors is None or not self.scoring:
            scores = -squares if self.alpha_per_target else -squares.sum(axis=0, keepdims=True) / len(squares)
            results = None if errors is None else errors**2 * (1 if weights is None else weights[:, None, None])
        else:
            scorer, results = check_scoring(self, self.scoring), targets[:, :, None] - errors
            groups: Any = range(len(squares)) if self.alpha_per_target else [slice(None) if is_2d else 0]
            scores = np.array(
                [
                    [
                        scorer(_Given(), each, targets[:, group], **for_scorer)
                        for each in np.moveaxis(results[:, group], -1, 0)
                    ]
                    for group in groups
                ]
            )
        if self.store_cv_results and results is not None:
            self.cv_results_ = results if is_2d else results[:, 0]
        return scores

    def _route(self, problem: Problem, alphas: np.ndarray) -> Route:
        return route_for(problem, bool(alphas.all()), False, Ridge().tol, None)

    def _fold_scores(
        self,
        X: Any,
        schema: Schema,
        problem: Problem,
        alphas: np.ndarray,
        is_2d: bool,
        for_scorer: dict[str, Any],
        train: np.ndarray,
        test: np.ndarray,
    ) -> list[float]:
        """The training rows are marked by their weights, not copied, and serve all penalties."""
        matrix, targets, weights, _ = problem
        marks = np.bincount(train, minlength=len(targets)) * (1.0 if weights is None else weights)
        route = self._route(problem._replace(weights=marks), alphas)
        slopes = [coefficients(route, alpha, False) for alpha in alphas[:, None]]
        self._warn_if_short(route)
        given = {name: _of_rows(value, test, len(targets)) for name, value in for_scorer.items()}
        if self.scoring is None:
            offsets = np.concatenate([intercepts(route, each) for each in slopes])
            predicted = project(_of_rows(matrix, test, len(targets)), np.vstack(slopes), offsets)
            return [r2_score(targets[test], each, **given) for each in np.hsplit(predicted, len(alphas))]
        scorer, held_out, scores = check_scoring(self, self.scoring), _of_rows(X, test, len(targets)), []
        for alpha, each in zip(alphas.tolist(), slopes, strict=True):
            model = Ridge(alpha, fit_intercept=self.fit_intercept)
            model._take(route, each, is_2d)
            model._adopt_schema(schema)
            scores.append(scorer(model, held_out, targets[test] if is_2d else targets[test, 0], **given))
        return scores

    def _routed(self, weights: np.ndarray | None, params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The keywords for the splitter and for the scorer."""
        weighing = {} if weights is None else {"sample_weight": weights}
        if (weighing or params) and get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **weighing, **params)
            return routed.splitter.split, routed.scorer.score if self.scoring else weighing
        self._refuse_unrouted(params)
        if callable(self.scoring) and not {"sample_weight", "kwargs"} & signature(self.scoring).parameters.keys():
            return {}, {}
        return {}, weighing

    def get_metadata_routing(self) -> MetadataRouter:
        """What `fit` passes on to the scorer and the splitter.

        Returns
        -------
        MetadataRouter
        """
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        if self.scoring:
            scorer = check_scoring(self, self.scoring)
            router.add(scorer=scorer, method_mapping=MethodMapping().add(caller="fit", callee="score"))
        return router

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"cv_results": getattr(self, "cv_results_", None)}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if state["cv_results"] is not None:
            self.cv_results_ = state["cv_results"]


class _Given(RegressorMixin, BaseEstimator):
    """For a scorer, a model whose table is its predictions."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


def _of_rows(value: Any, rows: np.ndarray, n_rows: int) -> Any:
    """Some rows of a table or of a list with an item for each row. Anything else stays as it is."""
    if isinstance(value, Numbers):
        return value.rows(rows)
    if as_frame(value) is not None:
        return nw.from_native(value)[rows].to_native()
    if sparse.issparse(value):
        return value.tocsr()[rows]
    return np.asarray(value)[rows] if np.shape(value)[:1] == (n_rows,) else value
