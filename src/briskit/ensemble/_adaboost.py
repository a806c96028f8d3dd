"""AdaBoost: each member concentrates on the rows that those before it got wrong."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from math import exp, log
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from briskit._engines.boosting.links import probabilities
from briskit._engines.ensembles.weights import LEAST_WEIGHT, reweigh, weighted_medians, wrong_share
from briskit._engines.trees.bootstrap import Bootstrap
from briskit._errors import InputError
from briskit._members.copies import CopiesComposite
from briskit._members.jury import running_votes
from briskit._members.lessons import Lesson
from briskit._members.reading import learn_reading
from briskit._members.template import Template, having
from briskit._members.trainer import Course, Trainer
from briskit._members.tree_trainer import trainer_for
from briskit._parameters import NONE, RANDOM_STATE, Choice, number, one_of, whole
from briskit._runtime import report_progress
from briskit._table import count_rows, row_weights, take_rows
from briskit._table_estimator import is_array, require
from briskit.ensemble._shared_members import FIRST_MEMBERS
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from briskit.tree._cart import MOST_SEEDS


class _Round(NamedTuple):
    member: Any
    say: float  # the member's weight in the answer
    error: float


@dataclass(eq=False, repr=False)
class _AdaBoost(CopiesComposite):
    estimator: Any = None
    _: KW_ONLY
    n_estimators: int = 50
    learning_rate: float = 1.0
    random_state: Any = None

    _saved: ClassVar[tuple[str, ...]] = ("estimator_weights_", "estimator_errors_")
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "estimator": (having("fit", "predict"), NONE),
        "n_estimators": (whole(1),),
        "learning_rate": (number("(0, 1e100]"),),
        "random_state": RANDOM_STATE,
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit members in turn, on any table that they take."""
        self._start_fit()
        template = Template(self._member())
        reading, X = learn_reading(X, self._name, unwrapping_for=template)
        classes, y = self._read_outcomes(y, count_rows(X), template)
        weights = row_weights(sample_weight, len(y))
        weights = np.ones(len(y)) if weights is None else weights / weights.max()
        if not (weights.all() or get_tags(self).input_tags.pairwise):
            rows = np.flatnonzero(weights)
            X, y, weights = take_rows(X, rows), y[rows], weights[rows]
        trainer = trainer_for(Course(template, reading, X, y, classes), repeats_rows=classes is None)
        seeds = check_random_state(self.random_state).randint(MOST_SEEDS, size=self.n_estimators).tolist()
        members, says, errors = [], np.zeros(self.n_estimators), np.ones(self.n_estimators)
        for at, (member, says[at], errors[at]) in enumerate(self._boost(trainer, y, weights / weights.sum(), seeds)):
            members.append(member)
            report_progress("Boosting", at + 1, self.n_estimators)
        self.estimator_, self.estimator_weights_, self.estimator_errors_ = self._member(), says, errors
        if classes is not None:
            self.classes_, self.n_classes_ = classes, len(classes)
        self._adopt_members(members, trainer.reading)
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """The members' importances, averaged by their say."""
        check_is_fitted(self)
        return np.average([member.feature_importances_ for member in self], axis=0, weights=self._says())

    def _keep_first(self, count: int) -> None:
        super()._keep_first(count)
        self.estimator_weights_ = self.estimator_weights_[:count]
        self.estimator_errors_ = self.estimator_errors_[:count]

    def _says(self) -> np.ndarray:
        return np.asarray(self.estimator_weights_[: len(self.estimators_)], np.float64)

    def _read_outcomes(self, y: Any, n_rows: int, template: Template) -> tuple[np.ndarray | None, np.ndarray]:
        raise NotImplementedError

    def _boost(self, trainer: Trainer, y: np.ndarray, weights: np.ndarray, seeds: list[int]) -> Iterator[_Round]:
        """At least one round. The weights add up to one."""
        raise NotImplementedError

    def _revive(self) -> None:
        self._revive_members(vars(self).get("classes_"))
        says = self.estimator_weights_
        require(is_array(says, (None,)) and len(says) >= len(self) and is_array(self.estimator_errors_, says.shape))
        require(says.min() >= 0 and 0 < self._says().sum() < 1e200)


@dataclass(eq=False, repr=False)
class AdaBoostClassifier(ClassifierMixin, _AdaBoost):
    """A weighted vote of weak classifiers, each fitted with more weight on the rows that the others got wrong.

    It stops early at a member that makes no mistake, or before one that is no better than chance.

    Parameters
    ----------
    estimator : classifier or None
        Any whose `fit` takes `sample_weight`. The default is a stump, which takes text categories and gaps.
    n_estimators : int
        The most members.
    learning_rate : float
        Multiplies each member's say, and so the change in the rows' weights.
    random_state : int, RandomState or None
        Seeds the members.

    Attributes
    ----------
    estimators_ : list of classifiers
    estimator_weights_, estimator_errors_ : ndarray of shape (n_estimators,)
        Each member's say and weighted error; 0 and 1 for rounds that did not take place.
    estimator_, classes_, n_classes_, n_features_in_, feature_names_in_, feature_importances_
        As in scikit-learn.

    References
    ----------
    J. Zhu, H. Zou, S. Rosset and T. Hastie, "Multi-class AdaBoost", 2009 (SAMME). For two classes it is that of
    Y. Freund and R. Schapire, 1997.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5]], ["out", "out", "in", "in", "out", "out"]
    >>> AdaBoostClassifier(n_estimators=3, random_state=0).fit(X, y).score(X, y)  # no single stump can do this
    1.0
    """

    _sharing = FIRST_MEMBERS
    _saved: ClassVar[tuple[str, ...]] = (*_AdaBoost._saved, "classes_")

    def predict(self, X: Any) -> np.ndarray:
        """The class with the most say behind it."""
        votes = self._votes(X)
        return self.classes_.take(votes.argmax(axis=1))

    def decision_function(self, X: Any) -> np.ndarray:
        """For each class, the mean vote: 1 if for it, else -1 / (classes - 1). Of two, their difference."""
        return self._decisions(self._votes(X), self._says().sum())

    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax of the decisions. They rank rows well, but stay near the middle: calibrate them before use."""
        return self._probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each member."""
        for votes in self._staged_votes(X):
            yield self.classes_.take(votes.argmax(axis=1))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """`decision_function` after each member."""
        for count, votes in enumerate(self._staged_votes(X), start=1):
            yield self._decisions(votes, self._says()[:count].sum())

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """`predict_proba` after each member."""
        return map(self._probabilities, self.staged_decision_function(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The accuracy after each member."""
        return map(partial(accuracy_score, y, sample_weight=sample_weight), self.staged_predict(X))

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(max_depth=1)

    def _read_outcomes(self, y: Any, n_rows: int, template: Template) -> tuple[np.ndarray | None, np.ndarray]:
        if not has_fit_parameter(template.estimator, "sample_weight"):
            name = type(template.estimator).__name__
            raise InputError(f"{name} doesn't support sample_weight, which {self._name} needs of its estimator.")
        return self._read_classes(y, n_rows)

    def _boost(self, trainer: Trainer, y: np.ndarray, weights: np.ndarray, seeds: list[int]) -> Iterator[_Round]:
        n_classes = np.count_nonzero(np.bincount(y, weights))
        for done, seed in enumerate(seeds):
            member, answers = trainer.fit_and_answer(Lesson(seed, weights=weights))
            error = wrong_share(weights, is_wrong := answers != y)
            if error == 0:
                yield _Round(member, 1.0, 0.0)
                return
            if error >= 1 - 1 / n_classes:
                if done:
                    return
                raise InputError(
                    f"The first member of {self._name} is as bad as or worse than random: its error is {error:.3g}. "
                    "Give a stronger estimator, such as a deeper tree."
                )
            say = self.learning_rate * log((1 - error) / error * (n_classes - 1))
            yield _Round(member, say, error)
            shrink = exp(-say)  # lowering the right rows, in place of raising the wrong ones, cannot overflow
            total, weights = error + (1 - error) * shrink, weights.copy()  # the member may have kept them
            reweigh(weights, is_wrong, 1 / total, shrink / total)

    def _votes(self, X: Any) -> np.ndarray:
        return self._jury().votes(X, self.classes_, self._says())

    def _staged_votes(self, X: Any) -> Iterator[np.ndarray]:
        return running_votes(self._jury().choices(X, self.classes_), self.n_classes_, self._says())

    def _decisions(self, votes: np.ndarray, total: float) -> np.ndarray:
        if self.n_classes_ == 2:
            return (votes[:, 1] - votes[:, 0]) * (2 / total)
        return (votes * (self.n_classes_ / total) - 1) / max(1, self.n_classes_ - 1)

    def _probabilities(self, decisions: np.ndarray) -> np.ndarray:
        if self.n_classes_ == 1:
            return np.ones_like(decisions)
        return probabilities(decisions.reshape(len(decisions), -1) / (self.n_classes_ - 1))


@dataclass(eq=False, repr=False, kw_only=True)
class AdaBoostRegressor(RegressorMixin, _AdaBoost):
    """A weighted median of regressors, each fitted on a sample in which badly predicted rows are drawn more often.

    It stops early at a member that makes no mistake, or before one whose mean loss is a half or more.

    Parameters
    ----------
    estimator : regressor or None
        The default is a tree of depth 3, which takes text categories and gaps.
    loss : {"linear", "square", "exponential"}
        How a row's error, as a share of the largest, becomes its loss.

    The other parameters and the attributes are those of `AdaBoostClassifier`, less what concerns classes.

    References
    ----------
    H. Drucker, "Improving Regressors using Boosting Techniques", 1997 (AdaBoost.R2).

    Examples
    --------
    >>> X = [[x] for x in range(40)]
    >>> AdaBoostRegressor(random_state=0).fit(X, [3.0] * 20 + [8.0] * 20).predict([[5], [35]]).tolist()
    [3.0, 8.0]
    """

    loss: str = "linear"

    _sharing = FIRST_MEMBERS
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **_AdaBoost._choices,
        "loss": (one_of("linear", "square", "exponential"),),
    }

    def predict(self, X: Any) -> np.ndarray:
        """The median of the members' predictions, weighted by their say."""
        return self._jury().scores(X, "predict", None, partial(weighted_medians, weights=self._says()))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each member."""
        predictions = self._jury().scores(X, "predict", None)
        for count in range(1, len(self) + 1):
            yield weighted_medians(predictions, self._says()[:count])

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """R² after each member."""
        return map(partial(r2_score, y, sample_weight=sample_weight), self.staged_predict(X))

    def _default_member(self) -> Any:
        return DecisionTreeRegressor(max_depth=3)

    def _read_outcomes(self, y: Any, n_rows: int, template: Template) -> tuple[np.ndarray | None, np.ndarray]:
        return None, self._read_target(y, n_rows)

    def _boost(self, trainer: Trainer, y: np.ndarray, weights: np.ndarray, seeds: list[int]) -> Iterator[_Round]:
        for done, seed in enumerate(seeds):
            draws = Bootstrap(len(y), len(y), weights).counts(seed)
            member, answers = trainer.fit_and_answer(Lesson(seed, draws=draws))
            losses = self._losses(np.abs(answers - y))
            error = float((weights * losses).sum())
            if not 0 < error < 0.5:
                if error == 0 or not done:
                    yield _Round(member, 1.0, error)
                return
            say = self.learning_rate * log((1 - error) / error)
            yield _Round(member, say, error)
            weights = weights * np.exp((losses - losses.max()) * say)  # the worst row keeps its weight: no underflow
            weights = np.maximum(weights / weights.sum(), LEAST_WEIGHT)

    def _losses(self, errors: np.ndarray) -> np.ndarray:
        errors /= errors.max() or 1
        return errors if self.loss == "linear" else errors * errors if self.loss == "square" else -np.expm1(-errors)
