"""The candidates that are tried, and how much work goes into them."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from briskit._errors import InputError
from briskit.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor

BASELINE = "baseline"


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


class Family(NamedTuple):
    title: str
    classifier: type
    regressor: type


# The simplest comes first, and wins a tie.
FAMILIES = {
    "tree": Family("decision tree", DecisionTreeClassifier, DecisionTreeRegressor),
    "forest": Family("random forest", RandomForestClassifier, RandomForestRegressor),
    "extra_trees": Family("extra trees", ExtraTreesClassifier, ExtraTreesRegressor),
}
# The fewest rows in a leaf and the share of columns tried at a split, most promising first. Large leaves give smooth
# probabilities on noisy tables; leaves of one row win where the columns determine the target.
_FOREST_SETTINGS = [(3, 0.33), (1, 0.33), (10, 0.5), (3, 0.7), (25, 0.33)]
_EXTRA_TREES_SETTINGS = [(2, 0.7), (1, 0.5), (8, 0.7), (3, 1.0), (20, 1.0)]
_WIDE = 64  # past this many columns, the number tried grows only with their square root
# A regression tree meets no pure node to stop at, so on a large table its leaves are enlarged to bound the model.
_MOST_LEAVES = 25_000
# A lone tree has no averaging to steady it, so its leaves grow with the table: these times the root of the row count.
_TREE_LEAVES = [0.5, 0.1, 1.5, 0.0, 4.0]


class Candidate(NamedTuple):
    """A learner with its settings, unfitted. The baseline has none."""

    name: str
    settings: str
    learner: Any


def find_families(models: object) -> list[str]:
    if models is None:
        return list(FAMILIES)
    names = [name.strip() for name in models.split(",")] if isinstance(models, str) else models
    if not isinstance(names, Collection) or not len(names) or any(str(name) not in FAMILIES for name in names):
        raise InputError(f"models must be None or a list from {', '.join(FAMILIES)}, not {models!r}.")
    return [name for name in FAMILIES if name in names]


def list_candidates(
    families: list[str], effort: Effort, shape: tuple[int, int], classify: bool, seed: int, n_jobs: int | None
) -> list[Candidate]:
    """The baseline, then each family in its settings for a table of this shape."""
    candidates = {(BASELINE, ""): Candidate(BASELINE, "one answer for every row", None)}
    n_rows, n_columns = shape
    for name in families:
        family = FAMILIES[name]
        for index in range(effort.n_settings):
            parameters: dict[str, Any] = {"random_state": seed}
            if name == "tree":
                leaf = max(1, round(_TREE_LEAVES[index] * math.sqrt(n_rows)))
                settings = f"leaves of {leaf}+ rows"
            else:
                leaf, share = (_FOREST_SETTINGS if name == "forest" else _EXTRA_TREES_SETTINGS)[index]
                leaf += 0 if classify else n_rows // _MOST_LEAVES
                tried = math.ceil(share * min(n_columns, math.sqrt(_WIDE * n_columns)))
                parameters |= {"n_estimators": effort.n_trees, "max_features": tried, "n_jobs": n_jobs}
                settings = f"leaves of {leaf}+ rows, {tried} column{'s' * (tried > 1)} a split"
            learner = (family.classifier if classify else family.regressor)(min_samples_leaf=leaf, **parameters)
            candidates[name, settings] = Candidate(family.title, settings, learner)
    return list(candidates.values())
