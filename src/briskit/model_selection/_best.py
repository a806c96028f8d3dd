"""What a fitted search is to its user: its best estimator, with the results beside it."""

from collections.abc import Callable
from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, process_routing
from sklearn.utils.metaestimators import available_if

from briskit._errors import InputError
from briskit._estimator import Estimator
from briskit._table_estimator import is_array, require
from briskit.model_selection._results import parameter_columns
from briskit.model_selection._routing import for_scorers, is_routing_enabled, router_for
from briskit.model_selection._scoring import ONLY, Scoring

_SAVED = ("best_estimator_", "best_index_", "best_score_", "refit_time_", "multimetric_", "n_splits_", "is_complete_")


def _best_has(name: str) -> Callable[[Any], bool]:
    def check(search: "BestOfSearch") -> bool:
        search._require_refit(name)
        getattr(vars(search).get("best_estimator_", search.estimator), name)
        return True

    return check


class BestOfSearch(MetaEstimatorMixin, Estimator):
    estimator: Any
    scoring: Any
    refit: Any
    cv: Any
    checkpoint: Any

    best_estimator_: Any
    best_index_: int
    cv_results_: dict[str, Any]
    multimetric_: bool
    n_splits_: int

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.input_tags = inner.estimator_type, deepcopy(inner.input_tags)
        tags.classifier_tags, tags.regressor_tags = deepcopy(inner.classifier_tags), deepcopy(inner.regressor_tags)
        tags.target_tags.multi_output = inner.target_tags.multi_output
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "cv_results_" in vars(self)

    @available_if(_best_has("predict"))
    def predict(self, X: Any) -> Any:
        """That of `best_estimator_`."""
        return self._best().predict(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """That of `best_estimator_`."""
        return self._best().predict_proba(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        """That of `best_estimator_`."""
        return self._best().predict_log_proba(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """That of `best_estimator_`."""
        return self._best().decision_function(X)

    @available_if(_best_has("score_samples"))
    def score_samples(self, X: Any) -> Any:
        """That of `best_estimator_`."""
        return self._best().score_samples(X)

    @available_if(_best_has("transform"))
    def transform(self, X: Any) -> Any:
        """That of `best_estimator_`."""
        return self._best().transform(X)

    @available_if(_best_has("inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """That of `best_estimator_`."""
        return self._best().inverse_transform(X)

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The score of `best_estimator_` by which it was chosen. `params` need scikit-learn's metadata routing."""
        self._require_refit("score")
        best, scoring = self._best(), self._scoring()
        if params and not is_routing_enabled():
            raise InputError(f"score got {', '.join(params)}, which is only supported if enable_metadata_routing=True.")
        name = self.refit if scoring.is_several else ONLY
        if name not in scoring.given:
            raise InputError("With several scorers and a function as refit, no score is the chosen one. Use scorer_.")
        keywords = for_scorers(process_routing(self, "score", **params), scoring).get(name, {}) if params else {}
        found = scoring.scorers[name](best, X, y, **keywords)
        return found[self.refit] if isinstance(found, dict) else found

    @property
    def scorer_(self) -> Any:
        if "cv_results_" not in vars(self) or self._has_lost_its_scorer():
            raise AttributeError(f"This {type(self).__name__} has no scorer_: it is not fitted, or came from a file.")
        scoring = self._scoring()
        return scoring.scorers if scoring.is_several else scoring.scorers[ONLY]

    @property
    def classes_(self) -> Any:
        self._require_refit("classes_")
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> int:  # type: ignore[override]
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:  # type: ignore[override]
        return self.best_estimator_.feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """`fit` passes metadata to the estimator, the splitter and the scorers, and `score` to the scorers."""
        return router_for(self, self.estimator, self.cv, self._scoring())

    def _scoring(self) -> Scoring:
        if self._has_lost_its_scorer():
            raise InputError("A model file does not hold the function given as scoring. Set it again to score or fit.")
        return Scoring(self.estimator, self.scoring)

    def _has_lost_its_scorer(self) -> bool:
        return any(
            each is True for each in (self.scoring.values() if isinstance(self.scoring, dict) else [self.scoring])
        )

    def _require_refit(self, name: str) -> None:
        if not self.refit:
            raise AttributeError(f"{name} needs the best estimator, which a search with `refit=False` does not fit.")

    def _best(self) -> Any:
        if "best_estimator_" in vars(self):
            return self.best_estimator_
        if "cv_results_" in vars(self):
            raise NotFittedError("The search ended before its best estimator was fitted. Fit one with best_params_.")
        raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def _parameters_to_save(self) -> dict[str, Any]:
        """Functions and splitters are code, and play no part in predicting. A checkpoint is a file on this machine."""
        parameters = self.get_params(deep=False) | {"checkpoint": None}
        if isinstance(self.scoring, dict):
            parameters["scoring"] = {name: callable(each) or each for name, each in self.scoring.items()}
        parameters |= {name: True for name in ("scoring", "refit") if callable(parameters[name])}
        if not isinstance(self.cv, Integral | None) and "n_splits_" in vars(self):
            parameters["cv"] = max(2, self.n_splits_)
        return parameters

    def _fitted_state(self) -> dict[str, Any]:
        results = {key: each for key, each in self.cv_results_.items() if not key.startswith("param_")}
        return {"results": results} | {name.strip("_"): getattr(self, name) for name in _SAVED if name in vars(self)}

    def _restore(self, state: dict[str, Any]) -> None:
        self._check_parameters(but=["scoring"])
        candidates = state["results"]["params"]
        require(self.checkpoint is None and isinstance(candidates, list))
        require(all(isinstance(parameters, dict) for parameters in candidates))
        self.cv_results_ = {}
        for key, column in state["results"].items():
            if key == "params":
                self.cv_results_ |= parameter_columns(candidates)
            require(key == "params" or is_array(column, (len(candidates),), "if"))
            self.cv_results_[key] = column
        self.__dict__.update({name: state[name.strip("_")] for name in _SAVED if name.strip("_") in state})
        require(isinstance(self.n_splits_, int) and isinstance(self.multimetric_, bool))
        require(isinstance(state.get("best_estimator"), BaseEstimator) or "refit_time" not in state)
        if "best_index" in state:
            self.best_params_ = candidates[self.best_index_]
