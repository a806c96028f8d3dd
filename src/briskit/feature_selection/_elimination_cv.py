"""Recursive elimination down to the number of columns that cross-validation prefers."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.parallel import Parallel, delayed

from briskit._errors import InputError
from briskit._members.composite import is_routing
from briskit._members.template import Template
from briskit._parameters import CV, N_JOBS, whole
from briskit._table import count_rows, take_columns, take_metadata, take_rows
from briskit._table_estimator import require
from briskit.feature_selection._elimination import RFE, own_columns
from briskit.feature_selection._wrapper import Validation
from briskit.model_selection._folds import Fold
from briskit.model_selection._routing import for_scorers, router_for
from briskit.model_selection._scoring import ONE_SCORING, ONLY, Scoring, of_answers


class RFECV(RFE):
    """`RFE` that keeps the number of columns which scores best in cross-validation; of equal ones, the fewest.

    Each fold eliminates by its own training rows.

    Parameters
    ----------
    estimator, step, verbose, importance_getter
        As in `RFE`.
    min_features_to_select : int, default=1
    cv : int, splitter or iterable, optional
        By default five folds, stratified for a classifier.
    scoring : str or callable, optional
        By default accuracy, or R².
    n_jobs : int, optional
        Workers for the folds of another library's estimator. briskit's have threads of their own.

    Attributes
    ----------
    cv_results_ : dict of ndarrays
        For each of the rising counts in "n_features": "mean_test_score", "std_test_score", and a fold's
        "split0_test_score", "split0_ranking" and "split0_support". The other attributes are those of `RFE`.

    Examples
    --------
    >>> import numpy as np
    >>> from briskit.linear_model import Ridge
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> RFECV(Ridge()).fit(X, X @ [0, 8, 0, -4]).support_
    array([False,  True, False,  True])
    """

    _choices: ClassVar = {name: each for name, each in RFE._choices.items() if name != "n_features_to_select"} | {
        "min_features_to_select": (whole(1),),
        "cv": CV,
        "scoring": ONE_SCORING,
        "n_jobs": N_JOBS,
    }
    _callables_used_only_in_fit = ("importance_getter", "scoring")
    _saved = (*RFE._saved, "cv_results_")

    def __init__(
        self,
        estimator: Any,
        *,
        step: float = 1,
        min_features_to_select: int = 1,
        cv: Any = None,
        scoring: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        importance_getter: Any = "auto",
    ) -> None:
        self.estimator = estimator
        self.step = step
        self.min_features_to_select = min_features_to_select
        self.cv = cv
        self.scoring = scoring
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.importance_getter = importance_getter

    def get_metadata_routing(self) -> MetadataRouter:
        """The keywords of `fit` go to the estimator, the splitter and the scorer, and those of `score` to the last."""
        mapping = MethodMapping().add(caller="fit", callee="fit").add(caller="predict", callee="predict")
        router = router_for(self, self.estimator, self.cv, self._scoring())
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Choose the number of columns, and eliminate down to it. Without metadata routing, `params` is `groups`."""
        self._start_fit()
        schema, table = self._learn_table(X)
        n_fewest = self._at_most_all(self.min_features_to_select, schema, "min_features_to_select")
        validation = self._validation(table, y, self.cv, self._scoring(), params)
        n_jobs = 1 if Template(self.estimator).is_ours else self.n_jobs
        found = Parallel(n_jobs)(delayed(self._on_fold)(validation, fold, n_fewest) for fold in validation.folds)
        scores, rankings = (np.array(each)[:, ::-1] for each in zip(*found, strict=True))
        means, counts = scores.mean(axis=0), (rankings[0] == 1).sum(axis=1)
        if np.isnan(means).all():
            raise InputError("Every number of columns scored NaN on some fold. Use larger folds, or another scoring.")
        self._finish(X, schema, table, y, int(counts[np.nanargmax(means)]), validation.routed.fit)
        by_fold = {"test_score": scores, "ranking": rankings, "support": rankings == 1}
        self.cv_results_ = {"mean_test_score": means, "std_test_score": scores.std(axis=0)}
        self.cv_results_ |= {f"split{at}_{key}": each[at] for key, each in by_fold.items() for at in range(len(scores))}
        self.cv_results_["n_features"] = counts
        return self

    def score(self, X: Any, y: Any, **score_params: Any) -> Any:
        """By `scoring`."""
        scoring = self._scoring()
        if score_params and is_routing():
            score_params = dict(for_scorers(process_routing(self, "score", **score_params), scoring).get(ONLY, {}))
        return scoring.scorers[ONLY](self, X, y, **score_params)

    def _scoring(self) -> Scoring:
        if self.scoring is True:
            raise InputError("A model file holds no function, so this RFECV has lost its scoring. Set it again.")
        default = "accuracy" if is_classifier(self.estimator) else "r2"
        return Scoring(self.estimator, default if self.scoring is None else self.scoring)

    def _on_fold(self, validation: Validation, fold: Fold, n_fewest: int) -> tuple[list[float], list[np.ndarray]]:
        """The score and the ranking of each step."""
        table, y, _, scoring, routed = validation
        n_rows, train, scores, rankings = count_rows(table), fold.train, [], []
        training, tests = take_rows(table, train), take_rows(table, fold.test)
        y, truth = (None, None) if y is None else (take_rows(y, train), take_rows(y, fold.test))
        params = take_metadata(routed.fit, n_rows, train)
        keywords = {name: take_metadata(each, n_rows, fold.test) for name, each in routed.score.items()}
        for fitted, ranking in self._fits(training, y, n_fewest, params):
            if len(kept := np.flatnonzero(ranking == 1)) == n_fewest:
                fitted.fit(own_columns(training, kept), y, **params)
            scores.append(_score(scoring, fitted, take_columns(tests, kept), truth, keywords))
            rankings.append(ranking)
        return scores, rankings

    def _revive(self) -> None:
        super()._revive()
        require(isinstance(self.cv_results_, dict))


def _score(scoring: Scoring, fitted: Any, X: Any, y: Any, keywords: Any) -> float:
    wanted = scoring.metrics_for(type(fitted))
    found = of_answers(wanted, fitted, lambda method, table: getattr(fitted, method)(table), X, y, keywords)
    return float((found or scoring.of_estimator(fitted, X, y, keywords, {}, True))[ONLY])
