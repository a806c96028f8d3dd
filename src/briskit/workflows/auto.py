"""Estimators that take a raw table and choose their own model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError
from briskit._estimator import Estimator
from briskit._parameters import DATE_FORMAT, KINDS, N_JOBS, RANDOM_STATE, Choice, one_of
from briskit._table import Schema, result_frame, row_weights
from briskit._table.cells import Cells
from briskit._table.features import Features
from briskit._table.tables import as_frame
from briskit.workflows._examples import Reader
from briskit.workflows._expansion import Expander, Expansion
from briskit.workflows._portfolio import EFFORTS, Job, find_families, list_candidates
from briskit.workflows._predictor import Predictor
from briskit.workflows._selection import Contest, Holdout, Selection, Standing
from briskit.workflows._splits import group_copies
from briskit.workflows._targets import Classes, Quantity, target_cells
from briskit.workflows.metrics import CLASS_METRICS, METRICS, NUMBER_METRICS, Metric, Outcome, find_metric


class AutoModel(Estimator):
    """What the classifier and the regressor share."""

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "effort": (one_of(*EFFORTS),),
        "kinds": KINDS,
        "random_state": RANDOM_STATE,
        "n_jobs": N_JOBS,
        "date_format": DATE_FORMAT,
    }
    _metrics: ClassVar[tuple[Metric, ...]]
    _target_type: ClassVar[type[Classes] | type[Quantity]]

    def __init__(
        self,
        metric: str,
        effort: str,
        models: Sequence[str] | str | None,
        time_limit: float | None,
        kinds: Mapping[str, str] | None,
        random_state: Any,
        n_jobs: int | None,
        date_format: str | None,
    ) -> None:
        self.metric = metric
        self.effort = effort
        self.models = models
        self.time_limit = time_limit
        self.kinds = kinds
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.date_format = date_format

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Read the table, compare the candidates, score the winner on held-out rows and refit it on all.

        Parameters
        ----------
        X : frame or 2-D array
            Cells may be raw text, and may have gaps.
        y : 1-D array or series
            The target. Rows where it has a gap are left out.
        sample_weight : 1-D array, optional
            Weighs rows in every fit and every score. Rows of weight 0 are left out.
        groups : 1-D array or series, optional
            Rows of one group, such as one patient's, are never on both sides of a split.
        times : None
            Splits by time are not supported yet.
        """
        self._check_parameters()
        self._refuse_unsupported(times)
        metric, families = find_metric(self.metric, self._metrics), find_families(self.models)
        effort, seed = EFFORTS[self.effort], int(check_random_state(self.random_state).randint(2**31 - 1))

        reader = Reader(type(self).__name__, self.kinds or {}, self.date_format, self._class_learner())
        features, target, examples, groups, left_out = reader.prepare(X, y, sample_weight, groups)
        n_copies = 0
        if groups is None:
            groups = group_copies(*examples.X)
            n_copies = len(groups) - len(np.unique(groups))
        expander = Expander(features, examples)
        job = Job(len(groups), expander.width, examples.n_classes, metric.name, effort, self.n_jobs)
        candidates = list_candidates(families, job, seed)
        positive = target.positive if isinstance(target, Classes) else None
        self._selection = Contest(examples, expander, groups, metric, positive, seed).choose(candidates, effort)

        self._forget_fit()
        self._adopt_schema(features.schema)
        self._features, self._target, self._metric_name, self._n_copies = features, target, metric.name, n_copies
        self._frame_like = None if as_frame(X) is None else result_frame({}, X)
        self.rows_left_out_ = left_out
        return self

    def _refuse_unsupported(self, times: Any) -> None:
        if self.time_limit is not None:
            raise InputError(f"time_limit={self.time_limit!r} is not supported yet. Use effort='quick' to save time.")
        if times is not None:
            raise InputError("times is not supported yet. Fit on the earlier rows, and score on the later ones.")

    def _class_learner(self) -> Callable[[Cells], Classes] | None:
        return None

    def _answer(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._selection.predictor.answer(self._for_learner(X))

    def _for_learner(self, X: Any) -> Any:
        return self._selection.expansion.apply(self._features.read(X, type(self).__name__))

    def _score(self, metric: str, X: Any, y: Any, sample_weight: Any) -> float:
        answers = self._answer(X)
        y = self._target.encode(target_cells(y, type(self).__name__))
        if len(y) != len(answers):
            raise InputError(f"X has {len(answers)} rows, but y has {len(y)}. Give one target for each row.")
        weights, known = row_weights(sample_weight, len(y)), ~np.isnan(y)
        if not known.any():
            raise InputError("y has no values, so there is nothing to score against.")
        outcome = Outcome(y[known], answers[known], None if weights is None else weights[known])
        return float(METRICS[metric].compute(outcome))

    @property
    def leaderboard_(self) -> Any:
        """The candidates, best first, as the kind of frame that `fit` was given, else Polars."""
        standings = self._selection.leaderboard
        columns = {field: [getattr(standing, field) for standing in standings] for field in Standing._fields}
        return result_frame(columns, self._frame_like)

    @property
    def holdout_(self) -> Holdout | None:
        return self._selection.holdout

    @property
    def schema_(self) -> Schema:
        return self._features.schema

    @property
    def columns_left_out_(self) -> dict[str, str]:
        return dict(self._features.unused)

    @property
    def feature_importances_(self) -> np.ndarray:
        """The winner's, for each column of the table. A date or a text gets the sum over the columns made from it."""
        check_is_fitted(self)
        features, learner = self._features, self._selection.predictor.learner
        importances = np.zeros(features.schema.n_columns)
        if learner is not None:
            sources = np.take(features.positions, self._selection.expansion.sources)
            np.add.at(importances, sources, learner.feature_importances_)
        return importances

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fitted_state(self) -> dict[str, Any]:
        predictor, leaderboard, n_folds, holdout, expansion = self._selection
        return {
            "features": self._features.to_state(),
            "wordings": expansion.to_state(),
            "target": self._target.to_state(),
            "predictor": predictor._asdict(),
            "metric": self._metric_name,
            "leaderboard": [standing._asdict() for standing in leaderboard],
            "folds": n_folds,
            "holdout": holdout and asdict(holdout),
            "rows_left_out": self.rows_left_out_,
            "copies": self._n_copies,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._features = Features.from_state(state["features"])
        self._adopt_schema(self._features.schema)
        self._target = self._target_type.from_state(state["target"])
        n_classes = len(self._target.labels) if isinstance(self._target, Classes) else 0
        expansion = Expansion.from_state(self._features, state.get("wordings", []))  # the first files have none
        predictor = Predictor.from_state(state["predictor"], len(expansion.sources), n_classes)
        leaderboard = list(map(Standing.from_state, state["leaderboard"]))
        holdout = None if state["holdout"] is None else Holdout.from_state(state["holdout"])
        self._metric_name = find_metric(state["metric"], self._metrics).name
        if not leaderboard or (holdout and self._metric_name not in holdout.scores):
            raise ValueError("the scores are missing")
        self._selection = Selection(predictor, leaderboard, int(state["folds"]), holdout, expansion)
        self._n_copies, self._frame_like = int(state["copies"]), None
        self.rows_left_out_ = {str(why): int(count) for why, count in state["rows_left_out"].items()}


class AutoClassifier(ClassifierMixin, AutoModel):
    """Chooses and fits a classifier for a raw table.

    Trees, forests and boosters are cross-validated beside a constant baseline on four fifths of the rows. The winner is
    scored on the other fifth and then refitted on all. Labels that differ only by letter case or spaces are one class.
    Dates are used by their parts, and free text by its words, which are learned anew in each fold.

    Parameters
    ----------
    metric : str, default="log_loss"
        What the winner is chosen by: "log_loss", "auc", "average_precision", "accuracy", "balanced_accuracy", "f1",
        "precision" or "recall".
    effort : {"quick", "normal", "thorough"}, default="normal"
        How many settings, folds and trees are tried.
    models : list of {"tree", "forest", "extra_trees", "boosting"}, optional
        The families to try. By default all, less boosting where classes or columns are very many. The baseline always
        runs.
    time_limit : None
        Not supported yet.
    kinds : dict, optional
        From a column's name to "number", "category", "date", "text" or "identifier". Overrules the guess.
    random_state : int, RandomState or None, default=0
        Seeds the splits and the learners.
    n_jobs : int, optional
        Caps the threads. By default every usable core works; the result is the same.
    date_format : str, optional
        In strftime's codes, for dates that do not show whether the day or the month comes first.
    pos_label : label, optional
        Which of two classes precision and recall are about. By default the one that means yes, else the rarer.

    Attributes
    ----------
    leaderboard_ : frame
        One row a candidate, best first: `model`, `settings`, the mean `score` over the folds, its `spread`, and the
        `error` of one that failed.
    holdout_ : Holdout or None
        The count of held-out `rows`, and the winner's `scores` and the `baseline`'s on them, as dicts by metric. None
        for fewer than 20 rows or groups.
    schema_ : Schema
        Its `columns` say how each column was read.
    columns_left_out_, rows_left_out_ : dict
        The reason for each unused column, and the count of rows for each reason.
    feature_importances_ : ndarray
        Each column's share of what the winner's splits gain. All are zero if the baseline won.
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> import polars as pl
    >>> from briskit import AutoClassifier
    >>> rents = pl.DataFrame({"id": range(60), "rent": [f"${20 * step:,}.00" for step in range(30, 90)]})
    >>> model = AutoClassifier(effort="quick").fit(rents, ["cheap"] * 30 + ["dear"] * 30)
    >>> model.columns_left_out_
    {'id': 'identifies rows'}
    >>> model.predict(pl.DataFrame({"rent": ["$700", "$1,650"]})).tolist()
    ['cheap', 'dear']
    """

    _metrics = CLASS_METRICS
    _target_type = Classes

    def __init__(
        self,
        metric: str = "log_loss",
        effort: str = "normal",
        models: Sequence[str] | str | None = None,
        time_limit: float | None = None,
        kinds: Mapping[str, str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        *,
        date_format: str | None = None,
        pos_label: Any = None,
    ) -> None:
        super().__init__(metric, effort, models, time_limit, kinds, random_state, n_jobs, date_format)
        self.pos_label = pos_label

    def _class_learner(self) -> Callable[[Cells], Classes]:
        return lambda cells: Classes.learn(cells, self.pos_label, type(self).__name__)

    @property
    def classes_(self) -> np.ndarray:
        assert isinstance(self._target, Classes)
        return self._target.labels

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_` for each row. None is exactly 0."""
        return self._answer(X)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        likeliest = self._answer(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, with `y` read as in `fit`. Rows where it has a gap do not count."""
        return self._score("accuracy", X, y, sample_weight)


class AutoRegressor(RegressorMixin, AutoModel):
    """Chooses and fits a regressor for a raw table.

    It works as `AutoClassifier` does, and has the same parameters and attributes, apart from those about classes. A
    target that is written as text, such as "$1,000.00", is read as a number.

    Parameters
    ----------
    metric : {"rmse", "mae", "r2"}, default="rmse"
        What the winner is chosen by.

    Examples
    --------
    >>> import polars as pl
    >>> from briskit import AutoRegressor
    >>> flats = pl.DataFrame({"town": ["Ayr", "Bath"] * 30, "rent": ["$600.00", "$1,400.00"] * 30})
    >>> model = AutoRegressor(effort="quick").fit(flats.drop("rent"), flats["rent"])
    >>> model.predict(pl.DataFrame({"town": ["Bath"]})).tolist()
    [1400.0]
    >>> model.holdout_.scores["rmse"]
    0.0
    """

    _metrics = NUMBER_METRICS
    _target_type = Quantity

    def __init__(
        self,
        metric: str = "rmse",
        effort: str = "normal",
        models: Sequence[str] | str | None = None,
        time_limit: float | None = None,
        kinds: Mapping[str, str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        *,
        date_format: str | None = None,
    ) -> None:
        super().__init__(metric, effort, models, time_limit, kinds, random_state, n_jobs, date_format)

    def predict(self, X: Any) -> np.ndarray:
        """A number for each row."""
        return self._answer(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2, with `y` read as in `fit`. Rows where it has a gap do not count."""
        return self._score("r2", X, y, sample_weight)
