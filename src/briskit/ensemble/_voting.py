"""Voting: different estimators fitted on the same rows, whose answers are counted or averaged."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.preprocessing import LabelEncoder
from sklearn.utils.metaestimators import available_if

from briskit._errors import InputError
from briskit._members.answers import class_columns
from briskit._members.jury import running_votes
from briskit._members.lessons import Lesson, teach
from briskit._members.named import NAMED, NamedComposite
from briskit._members.reading import learn_reading
from briskit._members.running import printing_progress, run_in_turn, run_jobs
from briskit._members.saving import knows_only
from briskit._members.template import Template, altered
from briskit._parameters import BOOLEAN, N_JOBS, NONE, VERBOSE, Choice, one_of
from briskit._runtime import capped
from briskit._table import count_rows
from briskit._table_estimator import require


def _are_weights(values: Any) -> bool:
    weights = np.asarray(values, object)
    return weights.ndim == 1 and np.array(weights.tolist()).dtype.kind in "biuf"


@dataclass(eq=False, repr=False)
class _Voting(NamedComposite):
    estimators: Any
    _: KW_ONLY
    weights: Any = None
    n_jobs: int | None = None
    verbose: bool = False

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "estimators": NAMED,
        "weights": (NONE, Choice("a number for each estimator", _are_weights)),
        "n_jobs": N_JOBS,
        "verbose": VERBOSE,
    }

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit each member on all rows. `sample_weight` goes to all; with metadata routing, any keyword can."""
        self._start_fit()
        kept = self._check_members()
        is_fitting, kind = (is_classifier, "classifier") if is_classifier(self) else (is_regressor, "regressor")
        for name, member in kept.items():
            if not is_fitting(member):
                raise InputError(f"The estimator {type(member).__name__} should be a {kind}. Replace {name!r}.")
        self._weights()
        reading, X = learn_reading(X, self._name)
        classes, y = self._read_outcomes(y, count_rows(X))
        templates = [Template(member) for member in kept.values()]
        jobs = [
            partial(teach, template.estimator, Lesson(), X, y, self._routed("fit", fit_params, name, ["sample_weight"]))
            for name, template in zip(kept, templates, strict=True)
        ]
        with printing_progress(self.verbose), capped(self.n_jobs):
            if all(template.is_ours for template in templates):  # their lengths differ, so each gets all threads
                members = run_in_turn(jobs.__getitem__, range(len(jobs)))
            else:
                members = run_jobs(jobs.__getitem__, self.n_jobs, len(jobs), are_ours=False)
        if classes is not None:
            self.classes_ = classes
        self._adopt_members(members, reading)
        self._name_members()
        return self

    def _read_outcomes(self, y: Any, n_rows: int) -> tuple[np.ndarray | None, np.ndarray]:
        raise NotImplementedError

    def _weights(self) -> list[float]:
        """Of the members that are kept. They may be changed after the fit."""
        kept = self._kept()
        if self.weights is None:
            return [1.0] * len(kept)
        if len(self.weights) != len(self.estimators):
            raise InputError(
                f"Number of `estimators` and weights must be equal; got {len(self.weights)} weights, "
                f"{len(self.estimators)} estimators."
            )
        weights = [
            float(weight) for (name, _), weight in zip(self.estimators, self.weights, strict=True) if name in kept
        ]
        if not 0 < abs(sum(weights)) < np.inf:
            raise InputError(f"The weights of the members must be finite and not add up to zero. Got {weights}.")
        return weights

    def _average(self, answers: Iterable[np.ndarray]) -> np.ndarray:
        weights = self._weights()
        pairs = zip(answers, weights, strict=True)
        return np.asarray(sum(np.multiply(each, weight, dtype=np.float64) for each, weight in pairs) / sum(weights))

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        return [f"{self._name.lower()}_{name}" for name in self._kept_names()]

    def _revive(self) -> None:
        self._check_members()
        self._weights()
        self._name_members()


def _votes_softly(model: "VotingClassifier") -> bool:
    if model.voting == "hard":
        raise AttributeError("predict_proba is not available when voting='hard'. Set voting='soft'.")
    return True


@dataclass(eq=False, repr=False, kw_only=True)
class VotingClassifier(ClassifierMixin, _Voting):
    """The class with the most votes, or the highest mean probability, among different classifiers.

    Parameters
    ----------
    estimators : list of (str, classifier)
        Any classifiers or pipelines. Each gets the table whole. `set_params(name="drop")` leaves one out.
    voting : {"hard", "soft"}
        Count the predicted classes, or average the probabilities. A tie goes to the class that sorts first.
    weights : array of shape (members,) or None
        How much each member counts.
    n_jobs : int or None
        Caps the threads for briskit's members. With any of another library, it is the number of joblib's workers.
    flatten_transform : bool
        Whether a soft `transform` gives (rows, members x classes), and not (members, rows, classes).
    verbose : bool
        Whether to print progress.

    Attributes
    ----------
    estimators_, named_estimators_
        The fitted members as a list, and by name. Their classes are positions in `classes_`.
    classes_, le_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from briskit.naive_bayes import GaussianNB
    >>> from briskit.tree import DecisionTreeClassifier
    >>> vote = VotingClassifier([("bayes", GaussianNB()), ("tree", DecisionTreeClassifier())], voting="soft")
    >>> vote.fit([[1], [2], [8], [9]], ["low", "low", "high", "high"]).predict([[3], [7]]).tolist()
    ['low', 'high']
    """

    voting: str = "hard"
    flatten_transform: bool = True

    _saved: ClassVar[tuple[str, ...]] = ("classes_",)
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **_Voting._choices,
        "voting": (one_of("hard", "soft"),),
        "flatten_transform": (BOOLEAN,),
    }

    def predict(self, X: Any) -> np.ndarray:
        """The winning class of each row."""
        if self.voting == "soft":
            totals = self._average(self._probabilities(X))
        else:
            *_, totals = running_votes(self._choices_of_members(X), len(self.classes_), self._weights())
        return self.classes_.take(totals.argmax(axis=1))

    @available_if(_votes_softly)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The members' weighted mean probability of each of `classes_`."""
        return self._average(self._probabilities(X))

    def transform(self, X: Any) -> np.ndarray:
        """Each member's probabilities or, in a hard vote, the position of its class as (rows, members)."""
        if self.voting == "hard":
            return np.column_stack(list(self._choices_of_members(X)))
        probabilities = list(self._probabilities(X))
        return np.hstack(probabilities) if self.flatten_transform else np.stack(probabilities)

    @property
    def le_(self) -> LabelEncoder:
        """Turns labels into the positions that the members know, and back."""
        return altered(LabelEncoder(), classes_=self.classes_)

    def _probabilities(self, X: Any) -> Iterable[np.ndarray]:
        return self._jury().each(X, partial(class_columns, n_classes=len(self.classes_), method="predict_proba"))

    def _choices_of_members(self, X: Any) -> Iterable[np.ndarray]:
        def choose(member: Any, table: Any) -> np.ndarray:
            chosen = np.ravel(member.predict(table))
            return np.searchsorted(self.classes_, chosen) if self._knows_labels(member) else chosen.astype(np.intp)

        return self._jury().each(X, choose)

    def _knows_labels(self, member: Any) -> bool:
        """A frozen member was fitted elsewhere, and not on positions."""
        return type(member).__name__ == "FrozenEstimator" and knows_only(member, self.classes_)

    def _read_outcomes(self, y: Any, n_rows: int) -> tuple[np.ndarray | None, np.ndarray]:
        classes, codes = self._read_classes(y, n_rows)
        return classes, codes.astype(np.intp)

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        names = super()._names_out(names_in)
        if self.voting == "hard":
            return names
        if not self.flatten_transform:
            raise InputError("get_feature_names_out is not supported for a soft vote with flatten_transform=False.")
        return [f"{name}{position}" for name in names for position in range(len(self.classes_))]

    def _revive(self) -> None:
        super()._revive()
        require(all(knows_only(member, np.arange(len(self.classes_))) for member in self.estimators_))


@dataclass(eq=False, repr=False)
class VotingRegressor(RegressorMixin, _Voting):
    """The weighted mean of different regressors' predictions.

    The parameters and attributes are those of `VotingClassifier`, less what concerns classes.

    Examples
    --------
    >>> from briskit.linear_model import LinearRegression
    >>> from briskit.tree import DecisionTreeRegressor
    >>> vote = VotingRegressor([("line", LinearRegression()), ("tree", DecisionTreeRegressor())], weights=[3, 1])
    >>> vote.fit([[0], [1], [2]], [0, 2, 4]).predict([[4]]).round(6).tolist()
    [7.0]
    """

    def predict(self, X: Any) -> np.ndarray:
        """The members' weighted mean prediction."""
        return self._average(self._predictions(X))

    def transform(self, X: Any) -> np.ndarray:
        """Each member's prediction, as (rows, members)."""
        return np.column_stack(list(self._predictions(X)))

    def _predictions(self, X: Any) -> Iterable[np.ndarray]:
        return self._jury().each(X, lambda member, table: np.ravel(member.predict(table)))

    def _read_outcomes(self, y: Any, n_rows: int) -> tuple[np.ndarray | None, np.ndarray]:
        return None, self._read_target(y, n_rows)
