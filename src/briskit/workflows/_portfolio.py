"""The candidates that are tried, and how much work goes into them."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from briskit._errors import InputError
from briskit.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor

BASELINE = "baseline"

_WIDE = 64  # columns; past this many, a learner's work is held back from growing in step with them
# A regression tree meets no pure node to stop at, so on a large table its leaves are enlarged to bound the model.
_MOST_LEAVES = 25_000
_BOOSTED_TREES_FOR_A_TREE = 20  # of a forest
_FEWEST_ROUNDS = 20


class Effort(NamedTuple):
    """Work is counted, not timed, so that a seed fixes the result."""

    n_folds: int
    enough_test_rows: int  # no further fold is run once this many rows have been predicted
    n_trees: int
    n_settings: int


EFFORTS = {
    "quick": Effort(n_folds=3, enough_test_rows=5_000, n_trees=40, n_settings=1),
    "normal": Effort(n_folds=5, enough_test_rows=15_000, n_trees=100, n_settings=3),
    "thorough": Effort(n_folds=10, enough_test_rows=100_000, n_trees=300, n_settings=5),
}


class Job(NamedTuple):
    """What the settings depend on. `n_classes` is 0 for a quantity."""

    n_rows: int
    n_columns: int
    n_classes: int
    metric: str
    effort: Effort
    n_jobs: int | None

    @property
    def affordable_rounds(self) -> int:
        """Each tree reads every column, and a round has one for each class. A lone tree is counted as two."""
        trees = _BOOSTED_TREES_FOR_A_TREE * self.effort.n_trees * _WIDE // max(self.n_columns, _WIDE)
        return trees // max(self.n_classes, 2)


class Candidate(NamedTuple):
    """A learner with its settings, unfitted. The baseline has none."""

    name: str
    settings: str
    learner: Any


Settings = tuple[str, dict[str, Any]]  # in words, and as parameters


class Family(NamedTuple):
    title: str
    classifier: type
    regressor: type
    adapt: Callable[..., Settings]  # takes the job, and then one of `settings`
    settings: Sequence[tuple[float, ...]]  # the most promising first


def _tree(job: Job, factor: float) -> Settings:
    """A lone tree has no averaging to steady it, so its leaves grow with the root of the row count."""
    leaf = max(1, round(factor * math.sqrt(job.n_rows)))
    return f"leaves of {leaf}+ rows", {"min_samples_leaf": leaf}


def _forest(job: Job, leaf: int, share_of_columns: float) -> Settings:
    """Large leaves give smooth probabilities on noisy tables; leaves of one row win where the target is determined."""
    leaf += 0 if job.n_classes else job.n_rows // _MOST_LEAVES
    tried = math.ceil(share_of_columns * min(job.n_columns, math.sqrt(_WIDE * job.n_columns)))
    return f"leaves of {leaf}+ rows, {tried} column{'s' * (tried > 1)} a split", {
        "n_estimators": job.effort.n_trees,
        "min_samples_leaf": leaf,
        "max_features": tried,
        "n_jobs": job.n_jobs,
    }


def _booster(job: Job, n_leaves: int, leaf: int, share_of_columns: float, share_of_rows: float, l2: float) -> Settings:
    """`max_iter` is a ceiling: each fit finds its own count of rounds. Fewer rounds take longer steps."""
    rounds, leaf = max(job.affordable_rounds, _FEWEST_ROUNDS), max(1, min(leaf, job.n_rows // 20))
    rate = round(2.2 / math.sqrt(rounds), 2)
    return f"{n_leaves} leaves of {leaf}+ rows, rate {rate}", {
        "loss": "log_loss" if job.n_classes else "absolute_error" if job.metric == "mae" else "squared_error",
        "learning_rate": rate,
        "max_iter": rounds,
        "max_leaf_nodes": n_leaves,
        "min_samples_leaf": leaf,
        "max_features": share_of_columns,
        "subsample": share_of_rows,
        "l2_regularization": l2,
        "max_bins": 255 if job.n_columns <= _WIDE else 63,
        "early_stopping": False,
        "n_jobs": job.n_jobs,
    }


_TREES = [(0.5,), (0.1,), (1.5,), (0.0,), (4.0,)]
_FORESTS = [(3, 0.33), (1, 0.33), (10, 0.5), (3, 0.7), (25, 0.33)]
_EXTRA_TREES = [(2, 0.7), (1, 0.5), (8, 0.7), (3, 1.0), (20, 1.0)]
_BOOSTERS = [(31, 20, 0.5, 1, 1), (12, 10, 0.3, 0.8, 5), (96, 10, 0.5, 1, 5), (6, 10, 0.5, 1, 1), (64, 5, 0.3, 0.8, 10)]

# The simplest comes first, and wins a tie.
FAMILIES = {
    "tree": Family("decision tree", DecisionTreeClassifier, DecisionTreeRegressor, _tree, _TREES),
    "forest": Family("random forest", RandomForestClassifier, RandomForestRegressor, _forest, _FORESTS),
    "extra_trees": Family("extra trees", ExtraTreesClassifier, ExtraTreesRegressor, _forest, _EXTRA_TREES),
    "boosting": Family("boosting", HistGradientBoostingClassifier, HistGradientBoostingRegressor, _booster, _BOOSTERS),
}


def find_families(models: object) -> list[str] | None:
    """None leaves the choice to `list_candidates`."""
    if models is None:
        return None
    names = [name.strip() for name in models.split(",")] if isinstance(models, str) else models
    if not isinstance(names, Collection) or not len(names) or any(str(name) not in FAMILIES for name in names):
        raise InputError(f"models must be None or a list from {', '.join(FAMILIES)}, not {models!r}.")
    return [name for name in FAMILIES if name in names]


def list_candidates(families: list[str] | None, job: Job, seed: int) -> list[Candidate]:
    """The baseline, then each family in its settings for this job."""
    if families is None:
        families = [name for name in FAMILIES if name != "boosting" or job.affordable_rounds >= _FEWEST_ROUNDS]
    candidates = {(BASELINE, ""): Candidate(BASELINE, "one answer for every row", None)}
    for name in families:
        family = FAMILIES[name]
        for setting in family.settings[: job.effort.n_settings]:
            described, parameters = family.adapt(job, *setting)
            learner = (family.classifier if job.n_classes else family.regressor)(random_state=seed, **parameters)
            candidates[name, described] = Candidate(family.title, described, learner)
    return list(candidates.values())
