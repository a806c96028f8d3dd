"""Single trees and forests."""

from typing import NamedTuple

from benchmarks.startup import STARTUP_SHAPE
from benchmarks.tables import Generated, Table
from benchmarks.trial import Measure
from benchmarks.workloads import (
    ADULT,
    CALIFORNIA,
    DIAMONDS,
    INTELEX,
    LETTER,
    MEDIUM,
    SKLEARN,
    SPARSE,
    WITH_TEXT,
    Section,
    work,
)


class Effort(NamedTuple):
    """How much forest a table gets, so that the whole run fits in about a quarter of an hour on two cores."""

    trees: int
    trees_beside_sklearn: int  # its exact forest is by far the slowest
    seeds: int
    share_for_100_trees: float | None = None  # `max_samples`, where 100 trees on all rows would take minutes


EFFORT: dict[Table, Effort] = {
    MEDIUM: Effort(100, 20, seeds=2),
    Generated(100_000, 30, classes=10): Effort(100, 20, seeds=2),
    Generated(100_000, 30, classes=0): Effort(100, 10, seeds=2),
    Generated(1_000_000, 20, classes=2): Effort(10, 4, seeds=2, share_for_100_trees=0.05),
    Generated(1_000_000, 20, classes=10): Effort(10, 4, seeds=2, share_for_100_trees=0.05),
    Generated(1_000_000, 20, classes=0): Effort(10, 2, seeds=2, share_for_100_trees=0.05),
    Generated(5000, 500, classes=2): Effort(100, 100, seeds=3),
    Generated(5000, 500, classes=10): Effort(100, 100, seeds=2),
    Generated(5000, 500, classes=0): Effort(100, 10, seeds=2),
    ADULT: Effort(100, 100, seeds=5),
    CALIFORNIA: Effort(100, 100, seeds=3),
    DIAMONDS: Effort(100, 100, seeds=3),
    LETTER: Effort(100, 100, seeds=10),
}

FOREST, EXTRA_TREES, TREE = "ensemble.RandomForest", "ensemble.ExtraTrees", "tree.DecisionTree"
BOTH = (INTELEX, SKLEARN)


def _peers(effort: Effort) -> tuple[str, ...]:
    return BOTH if effort.trees == effort.trees_beside_sklearn else (INTELEX,)


_FORESTS = [work(FOREST, table, _peers(effort), n_estimators=effort.trees) for table, effort in EFFORT.items()]
_TREES = [work(TREE, table, [SKLEARN]) for table in EFFORT]
_HUNDRED_TREES = [
    work(FOREST, table, _peers(effort), n_estimators=100, max_samples=effort.share_for_100_trees)
    for table, effort in EFFORT.items()
]
_SMALL = [
    *(work(FOREST, table, BOTH, rows=300, n_estimators=100) for table in EFFORT if "1M" not in table.name),
    *(work(TREE, table, [SKLEARN], rows=300) for table in EFFORT if "1M" not in table.name),
    *(work(FOREST, table, BOTH, form="raw", rows=300, n_estimators=100) for table in WITH_TEXT),
    *(work(TREE, table, [SKLEARN], form="raw", rows=300) for table in WITH_TEXT),
]
_BESIDE_SKLEARN = [work(FOREST, table, [SKLEARN], n_estimators=e.trees_beside_sklearn) for table, e in EFFORT.items()]
_OVER_SEEDS = [
    work(FOREST, table, [SKLEARN], seeds=e.seeds, n_estimators=e.trees_beside_sklearn) for table, e in EFFORT.items()
]
_OVER_SEEDS += [work(FOREST, t, [SKLEARN], form="raw", seeds=EFFORT[t].seeds, n_estimators=100) for t in WITH_TEXT]
_EXTRA_TREES = [work(EXTRA_TREES, table, BOTH, n_estimators=50) for table in (MEDIUM, ADULT, DIAMONDS, LETTER)]
_OTHER_INPUTS = [
    *(work(FOREST, MEDIUM, [INTELEX], form=form, n_estimators=20) for form in ("pandas", "polars")),
    *(work(FOREST, table, BOTH, form="raw", n_estimators=100) for table in WITH_TEXT),
    *(work(TREE, table, [SKLEARN], form="raw") for table in WITH_TEXT),
    *(work(FOREST, table, [SKLEARN], n_estimators=10 if table.classes else 2) for table in SPARSE),
]
_FIRST_USES = [
    work(learner, Generated(*STARTUP_SHAPE, classes), [])
    for learner in (TREE, FOREST, EXTRA_TREES)
    for classes in (2, 0)
]


SECTIONS = [
    Section("forest-fit", "Forest fit", Measure.FIT, _FORESTS, INTELEX, 4, in_headline=True),
    Section("tree-fit", "One exact tree", Measure.FIT, _TREES, SKLEARN, 8, in_headline=True),
    Section("batch", "Batch prediction", Measure.BATCH, _FORESTS, INTELEX, 2, in_headline=True),
    Section("one-row", "One-row prediction", Measure.ONE_ROW, _HUNDRED_TREES, INTELEX, 4, in_headline=True),
    Section("small-fit", "Fit on a few hundred rows", Measure.FIT, _SMALL, SKLEARN, 1),
    Section("error", "Held-out error, mean over seeds", Measure.ERROR, _OVER_SEEDS, SKLEARN, 1 / 1.01),
    Section("memory", "Peak memory of a fit", Measure.MEMORY, _BESIDE_SKLEARN + _TREES, SKLEARN, 1),
    Section("size", "Saved forest against a pickle", Measure.SIZE, _BESIDE_SKLEARN, SKLEARN, 4),
    Section("extra-trees", "Extra trees fit", Measure.FIT, _EXTRA_TREES),
    Section("inputs-fit", "Fit on frames and sparse input", Measure.FIT, _OTHER_INPUTS),
    Section("inputs-batch", "Batch prediction from the same", Measure.BATCH, _OTHER_INPUTS),
    Section("start", "First fit and prediction in a new process", Measure.START, _FIRST_USES),
]
