"""Scoring a fitted candidate: from its answers alone where the scorer has a known name, and otherwise by the scorer."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from numbers import Number
from traceback import format_exc
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from briskit import metrics
from briskit._errors import InputError
from briskit._parameters import CALLABLE, NONE, instance_of

ONLY = ""  # the name of a score that stands alone
ONE_SCORING = (NONE, instance_of("the name of a scorer", str), CALLABLE)
SCORING = (*ONE_SCORING, instance_of("a list or dict of those", list, tuple, set, dict))

Scores = dict[str, Any]  # those that have failed are left out
Keywords = Mapping[str, Mapping[str, Any]]  # for each scorer that gets any


class Metric(NamedTuple):
    """What the scorer of some name computes."""

    compute: Callable[..., float]
    sign: int = 1
    methods: tuple[str, ...] = ("predict",)  # it asks the first that the estimator has
    wants_label_one: bool = False  # as the positive one of two classes, which otherwise is the later


_PROBABILITY, _ANY_SCORE = ("predict_proba",), ("decision_function", "predict_proba")
_RATIOS = {name: getattr(metrics, f"{name}_score") for name in ("precision", "recall", "f1", "jaccard")}
_ERRORS = (
    *("mean_squared_error", "root_mean_squared_error", "mean_absolute_error", "median_absolute_error", "max_error"),
    *("mean_absolute_percentage_error", "mean_squared_log_error", "root_mean_squared_log_error"),
    *("mean_poisson_deviance", "mean_gamma_deviance"),
)
METRICS = {
    **{name: Metric(getattr(metrics, f"{name}_score")) for name in ("accuracy", "balanced_accuracy", "r2")},
    **{f"neg_{name}": Metric(getattr(metrics, name), sign=-1) for name in _ERRORS},
    **{name: Metric(ratio, wants_label_one=True) for name, ratio in _RATIOS.items()},
    **{
        f"{name}_{average}": Metric(partial(ratio, average=average))
        for name, ratio in _RATIOS.items()
        for average in ("macro", "micro", "weighted")
    },
    **{
        f"roc_auc_{way}{ending}": Metric(
            partial(metrics.roc_auc_score, multi_class=way, average=average), 1, _PROBABILITY
        )
        for way in ("ovr", "ovo")
        for ending, average in (("", "macro"), ("_weighted", "weighted"))
    },
    "roc_auc": Metric(metrics.roc_auc_score, 1, _ANY_SCORE),
    "average_precision": Metric(metrics.average_precision_score, 1, _ANY_SCORE, wants_label_one=True),
    "neg_log_loss": Metric(metrics.log_loss, -1, _PROBABILITY),
    "neg_brier_score": Metric(metrics.brier_score_loss, -1, _PROBABILITY),
    "explained_variance": Metric(metrics.explained_variance_score),
    "matthews_corrcoef": Metric(metrics.matthews_corrcoef),
}
_METRIC_OF_SCORE = {ClassifierMixin.score: METRICS["accuracy"], RegressorMixin.score: METRICS["r2"]}


class Scoring:
    """A `scoring` argument. `given` has each of its scorers by name, as a name, a callable or None."""

    def __init__(self, estimator: Any, scoring: Any) -> None:
        self._estimator, self.is_several = estimator, isinstance(scoring, list | tuple | set | dict)
        if self.is_several:
            check_scoring(estimator, scoring)
            self.given = dict(scoring) if isinstance(scoring, dict) else {name: name for name in scoring}
        else:
            self.given = {ONLY: scoring}
        self._named = {
            name: METRICS[each] for name, each in self.given.items() if isinstance(each, str) and each in METRICS
        }
        self._by_default = [name for name, each in self.given.items() if each is None and hasattr(estimator, "score")]
        self.wants_answers = bool(self._named or self._by_default)
        for name in self.given.keys() - {*self._named, *self._by_default}:
            if getattr(scorer := self.scorers[name], "__module__", "").startswith("briskit.metrics."):
                raise InputError(f"scoring is the metric function {scorer.__name__}. Wrap it in make_scorer.")

    @cached_property
    def scorers(self) -> dict[str, Any]:
        """scikit-learn's. Making one takes as long as a small fit, so that waits until it is needed."""
        return {name: check_scoring(self._estimator, each) for name, each in self.given.items()}

    def takes_weights(self, name: str) -> bool:
        if self.given[name] is None:
            return "sample_weight" in inspect.signature(self._estimator.score).parameters
        if name in self._named:
            return "sample_weight" in inspect.signature(self._named[name].compute).parameters
        scorer = self.scorers[name]
        if type(scorer).__module__.startswith("sklearn.metrics"):  # which accepts them even if its metric does not
            return "sample_weight" in getattr(
                getattr(scorer.get_metadata_routing(), "score", None), "requests", ["sample_weight"]
            )
        return "sample_weight" in inspect.signature(scorer).parameters

    def metrics_for(self, kind: type) -> dict[str, Metric]:
        """The scores that follow from the answers of an estimator of this class."""
        own = _METRIC_OF_SCORE.get(getattr(kind, "score", None))
        return self._named if own is None else dict.fromkeys(self._by_default, own) | self._named

    def of_estimator(self, estimator: Any, X: Any, y: Any, keywords: Keywords, known: Scores, strict: bool) -> Scores:
        """The scores that are not `known`. Unless it is `strict`, a scorer that fails only warns."""
        scorers = {name: scorer for name, scorer in self.scorers.items() if name not in known}
        tables, scores, failures = (X,) if y is None else (X, y), {}, []
        if len(scorers) > 1 and not keywords:  # together they ask for each kind of answer once
            scores = check_scoring(estimator, scorers, raise_exc=strict)(estimator, *tables)
            failures = [scores.pop(name) for name in scorers if isinstance(scores[name], str)]
        else:
            for name, scorer in scorers.items():
                try:
                    scores[name] = scorer(estimator, *tables, **keywords.get(name, {}))
                except Exception:
                    if strict:
                        raise
                    failures.append(format_exc())
        for failure in failures:
            warnings.warn(f"Scoring failed, so this fold gets the error_score.\n{failure}", stacklevel=2)
        scores = scores[ONLY] if isinstance(scores.get(ONLY), dict) else scores
        return {name: _as_number(score, name) for name, score in scores.items()}


def _as_number(score: Any, name: str) -> float:
    number = score.item() if hasattr(score, "item") and np.size(score) == 1 else score
    if not isinstance(number, Number):
        raise InputError(f"scoring must return a number, but {name or 'the scorer'} returned {score!r:.80}.")
    return float(number)  # type: ignore[arg-type]


def of_answers(
    wanted: Mapping[str, Metric], like: Any, answer: Callable[[str, Any], Any], X: Any, y: Any, keywords: Keywords
) -> Scores:
    """What fails or is out of the ordinary is left out, for its real scorer to compute or to report."""
    scores, answers = {}, {}
    for name, (compute, sign, methods, wants_label_one) in wanted.items():
        try:
            method = methods[0] if len(methods) == 1 or hasattr(like, methods[0]) else methods[1]
            if method not in answers:
                answers[method] = answer(method, X)
            found = answers[method]
            if method != "predict" or wants_label_one:
                found = _for_positive_class(found, method, like, wants_label_one)
            scores[name] = sign * (compute(y, found, **keywords[name]) if name in keywords else compute(y, found))
        except Exception:
            continue
    return scores


def _for_positive_class(answers: Any, method: str, like: Any, wants_label_one: bool) -> Any:
    """Of two classes, a metric takes the score of the positive one alone."""
    classes = like.classes_
    if not (isinstance(like, ClassifierMixin) and isinstance(classes, np.ndarray) and classes.ndim == 1):
        raise TypeError
    if len(classes) > 2:
        return answers
    _, later = classes = classes.tolist()
    positive = classes.index(1 if wants_label_one else later)
    if method == "predict_proba":
        return answers[:, positive]
    return -answers if method == "decision_function" and not positive else answers
