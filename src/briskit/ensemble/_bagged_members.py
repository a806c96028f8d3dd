"""Fitting a bag: copies of any estimator, each on its own sample of the rows and columns."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from briskit._errors import InputError
from briskit._members.composite import is_routing
from briskit._members.copies import CopiesComposite
from briskit._members.jury import Positions
from briskit._members.lessons import Lesson
from briskit._members.reading import learn_reading
from briskit._members.running import printing_progress
from briskit._members.template import Template, having
from briskit._members.trainer import Course
from briskit._members.tree_trainer import trainer_for
from briskit._parameters import BOOLEAN, N_JOBS, NONE, RANDOM_STATE, VERBOSE, Choice, number, whole
from briskit._table import count_rows, row_weights
from briskit._table_estimator import are_positions, is_array, require
from briskit.ensemble._sampling import Sampling
from briskit.tree._cart import MOST_SEEDS

_COUNT_OR_SHARE = (whole(1), number("(0, 1]", ints=False))
_OUT_OF_BAG_RESULTS = ("oob_score_", "oob_decision_function_", "oob_prediction_")


@dataclass(eq=False, repr=False)
class Bagging(CopiesComposite):
    estimator: Any = None
    n_estimators: int = 10
    _: KW_ONLY
    max_samples: int | float | None = None
    max_features: int | float = 1.0
    bootstrap: bool = True
    bootstrap_features: bool = False
    oob_score: bool = False
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    __metadata_request__fit: ClassVar[Mapping[str, bool]] = {"sample_weight": True}
    _saved: ClassVar[tuple[str, ...]] = ("_seeds", "_replaces")
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "estimator": (having("fit", "predict"), NONE),
        "n_estimators": (whole(1),),
        "max_samples": (*_COUNT_OR_SHARE, NONE),
        "max_features": _COUNT_OR_SHARE,
        **dict.fromkeys(("bootstrap", "bootstrap_features", "oob_score", "warm_start"), (BOOLEAN,)),
        "n_jobs": N_JOBS,
        "random_state": RANDOM_STATE,
        "verbose": VERBOSE,
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the members, on any table that they take. Rows are drawn in proportion to `sample_weight`."""
        self._check_parameters()
        members = list(vars(self).get("estimators_", ())) if self.warm_start else []
        template, params = Template(self._member()), self._routed("fit", fit_params, "estimator")
        X = self._reading.table(X, is_strict=True) if members else X
        reading, X = learn_reading(X, self._name, needs_table=True, unwrapping_for=template)
        classes, y = self._read_outcomes(y, count_rows(X))
        sampling = self._sampling_of(len(y), row_weights(sample_weight, len(y)))
        seeds = check_random_state(self.random_state).randint(MOST_SEEDS, size=self.n_estimators)
        columns = self._draw_columns(X.shape[1], seeds[len(members) :].tolist())
        if members:
            self._check_warm_start(classes)
            seeds[: len(members)], columns = self._seeds[: len(members)], [*self.estimators_features_, *columns]
        count_draws, weighs = _drawing(sampling, self.bootstrap), _takes_weights(template.estimator)

        def lesson_of(index: int) -> Lesson:
            seed, own = int(seeds[len(members) + index]), columns[len(members) + index]
            lesson = Lesson(seed, columns=None if _is_every_column(own, X.shape[1]) else own)
            return lesson._replace(**{"weights" if weighs else "draws": count_draws(seed)})  # type: ignore[arg-type]

        labels = None if classes is None else np.arange(len(classes))
        trainer = trainer_for(Course(template, reading, X, y, labels, params, self.n_jobs, sampling.weights))
        with printing_progress(self.verbose):
            added = trainer.fit_all(self.n_estimators - len(members), lesson_of)
        self._forget_fit()
        self._seeds: np.ndarray = seeds
        self.estimator_, self._sampling, self._replaces = self._member(), sampling, self.bootstrap
        if classes is not None:
            self.classes_, self.n_classes_ = classes, len(classes)
        self._adopt_members(members + added, self._reading if members else trainer.reading)
        self._adopt_columns(columns)
        if self.oob_score:
            self._judge_out_of_bag(X, y, count_draws)
        return self

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each member learned from, in order, each as often as it was drawn."""
        check_is_fitted(self)
        count_draws, rows = _drawing(self._sampling, self._replaces), np.arange(self._sampling.n_rows)
        return [rows.repeat(count_draws(seed)) for seed in self._seeds.tolist()]

    def get_metadata_routing(self) -> MetadataRouter:
        """Keywords go to the members that request them. The ensemble itself uses `sample_weight`."""
        if self.estimator is None:
            return MetadataRouter(owner=self).add_self_request(self)
        calls = {"fit": "fit", "predict": self._averaged_method(), "decision_function": "decision_function"}
        logarithm = "predict_log_proba" if hasattr(self.estimator, "predict_log_proba") else calls["predict"]
        calls |= {"predict_proba": calls["predict"], "predict_log_proba": logarithm}
        return self._router({"estimator": self.estimator}, calls)

    def _averaged_method(self) -> str:
        return "predict"

    def _read_outcomes(self, y: Any, n_rows: int) -> tuple[np.ndarray | None, np.ndarray]:
        raise NotImplementedError

    def _judge_out_of_bag(self, X: Any, y: np.ndarray, count_draws: Callable[[int], np.ndarray]) -> None:
        def unseen_rows(member: int) -> np.ndarray:
            return np.flatnonzero(count_draws(int(self._seeds[member])) == 0)

        n_classes = vars(self).get("n_classes_", 0)
        method = "predict_proba" if n_classes else "predict"
        values = self._jury().mean_of_unseen(X, method, n_classes, unseen_rows, self.n_jobs)
        rows, self.oob_score_ = self._sampling.scored_rows(values), np.nan
        if n_classes:
            self.oob_decision_function_ = values
        else:
            self.oob_prediction_ = values[:, 0] if y.ndim == 1 else values
        if len(rows):
            y, values = y[rows], values[rows]
            self.oob_score_ = float(np.mean(values.argmax(axis=1) == y) if n_classes else r2_score(y, values))

    def _sampling_of(self, n_rows: int, weights: np.ndarray | None) -> Sampling:
        if self.oob_score and (self.warm_start or not self.bootstrap):
            needed = "warm_start=False" if self.bootstrap else "bootstrap=True"
            raise InputError(f"Out of bag estimation only available if {needed}. Set that, or oob_score=False.")
        sampling = Sampling.drawing(self.max_samples, n_rows, weights)
        if not self.bootstrap and (sampling.n_draws or 0) > len(sampling.rows()):
            raise InputError(
                f"max_samples={self.max_samples} asks for {sampling.n_draws} of {len(sampling.rows())} rows without "
                "replacement. Lower it, or set bootstrap=True."
            )
        if not self.bootstrap and weights is not None:
            message = "With bootstrap=False, sample_weight can only decide which rows are left out"
            warnings.warn(f"{message}. It is recommended to use bootstrap=True.", stacklevel=3)
        return sampling

    def _draw_columns(self, n_columns: int, seeds: list[int]) -> list[np.ndarray]:
        wanted = self.max_features
        count = int(wanted) if isinstance(wanted, Integral) else max(1, int(wanted * n_columns))
        if count > n_columns:
            raise InputError(f"max_features must be <= n_features: it is {count}, and X has {n_columns} columns.")
        if count == n_columns and not self.bootstrap_features:
            return [np.arange(n_columns)] * len(seeds)
        draws = (np.random.default_rng([seed, 1]) for seed in seeds)
        return [np.sort(draw.choice(n_columns, count, replace=self.bootstrap_features)) for draw in draws]

    def _check_warm_start(self, classes: np.ndarray | None) -> None:
        if self.n_estimators < len(self):
            raise InputError(f"With warm_start, n_estimators={self.n_estimators} must be at least {len(self)}.")
        if classes is not None and not np.array_equal(classes, self.classes_):
            raise InputError("With warm_start, y must have the same classes as before.")
        if self.n_estimators == len(self):
            warnings.warn("Warm-start fitting without increasing n_estimators does not fit new members.", stacklevel=3)

    def _adopt_columns(self, columns: list[np.ndarray]) -> None:
        self.estimators_features_ = columns
        self._sees_all = all(_is_every_column(own, self.n_features_in_) for own in columns)

    def _keep_first(self, count: int) -> None:
        super()._keep_first(count)
        self._seeds = self._seeds[:count]
        self._adopt_columns(self.estimators_features_[:count])

    def _columns_of_members(self) -> Positions:
        return None if self._sees_all else self.estimators_features_

    def _saved_attributes(self) -> dict[str, Any]:
        return super()._saved_attributes() | {
            "columns": None if self._sees_all else self.estimators_features_,
            "sampling": self._sampling._asdict(),
            "out_of_bag": {name: getattr(self, name) for name in _OUT_OF_BAG_RESULTS if name in vars(self)},
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._sampling, columns = Sampling.from_state(state["sampling"]), state["columns"]
        columns = [np.arange(self.n_features_in_)] * len(self) if columns is None else list(columns)
        require(len(columns) >= len(self) and all(are_positions(own, self.n_features_in_) for own in columns))
        require(self._sampling.n_draws and all(map(len, columns)) and is_array(self._seeds, (None,), "i"))
        self._adopt_columns(columns)
        self.__dict__.update(
            {name: value for name, value in state["out_of_bag"].items() if name in _OUT_OF_BAG_RESULTS}
        )

    def _revive(self) -> None:
        self._revive_members(np.arange(len(self.classes_)) if "classes_" in self._saved else None)


def _drawing(sampling: Sampling, replaces: bool) -> Callable[[int], np.ndarray]:
    """From a member's seed to how often each row is drawn."""
    rows, bootstrap, weights = sampling.rows(), sampling.bootstrap(), sampling.weights
    assert bootstrap is not None

    def count_draws(seed: int) -> np.ndarray:
        counts = np.zeros(sampling.n_rows, np.int64)
        if replaces:
            counts[slice(None) if weights is None else rows] = bootstrap.counts(seed)
        else:  # the first to arrive in a race (Efraimidis and Spirakis, 2006)
            times = np.random.default_rng([seed, 2]).exponential(size=len(rows))
            times /= 1 if weights is None else weights[rows]
            counts[rows[times.argpartition(bootstrap.n_draws - 1)[: bootstrap.n_draws]]] = 1
        return counts

    return count_draws


def _takes_weights(member: Any) -> bool:
    is_requested = is_routing() and get_routing_for_object(member).consumes("fit", ["sample_weight"])
    return bool(is_requested or has_fit_parameter(member, "sample_weight"))


def _is_every_column(positions: np.ndarray, n_columns: int) -> bool:
    return len(positions) == n_columns and np.array_equal(positions, np.arange(n_columns))
