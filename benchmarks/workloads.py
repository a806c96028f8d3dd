"""What is measured: sections of workloads, one line each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchmarks.startup import STARTUP_SHAPE
from benchmarks.tables import Form, Generated, Real, Table
from benchmarks.trial import Measure

INTELEX, SKLEARN = "scikit-learn-intelex", "scikit-learn"


@dataclass(frozen=True)
class Workload:
    learner: str  # the estimator's module and name, without Classifier or Regressor
    table: Table
    parameters: tuple[tuple[str, Any], ...]
    peers: tuple[str, ...]
    form: Form
    rows: int | None
    seeds: int

    @property
    def estimator(self) -> str:
        return self.learner + ("Classifier" if self.table.is_classification else "Regressor")

    @property
    def label(self) -> str:
        parts = [self.table.name, self.learner.rpartition(".")[2]]
        parts += [f"{value} trees" if key == "n_estimators" else f"{key}={value}" for key, value in self.parameters]
        parts += [f"{self.rows} rows"] * bool(self.rows) + [f"{self.seeds} seeds"] * (self.seeds > 1)
        parts += {"array": [], "raw": ["as it is"]}.get(self.form, [self.form])
        return ", ".join(parts)


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    measure: Measure
    workloads: list[Workload]
    against: str | None = None  # the peer that the ratio is to; otherwise the best one
    target: float | None = None  # the least ratio of the peer's figure to briskit's
    in_headline: bool = False


def work(
    learner: str,
    table: Table,
    peers: Iterable[str],
    *,
    form: Form = "array",
    rows: int | None = None,
    seeds: int = 1,
    **parameters: Any,
) -> Workload:
    given = tuple((key, value) for key, value in parameters.items() if value is not None)
    return Workload(learner, table, given, tuple(peers), form, rows, seeds)


class Effort(NamedTuple):
    """How much forest a table gets, so that the whole run fits in about a quarter of an hour on two cores."""

    trees: int
    trees_beside_sklearn: int  # its exact forest is by far the slowest
    seeds: int
    share_for_100_trees: float | None = None  # `max_samples`, where 100 trees on all rows would take minutes


ADULT = Real("adult.csv.gz", "class", is_classification=True)
CALIFORNIA = Real("california_housing.csv.gz", "median_house_value", is_classification=False)
DIAMONDS = Real("diamonds.csv.gz", "price", is_classification=False)
LETTER = Real("letter.csv", "letter", is_classification=True)
WITH_TEXT = (ADULT, CALIFORNIA, DIAMONDS)
MEDIUM = Generated(100_000, 30, classes=2)
SPARSE = [Generated(20_000, 2000, classes, density=0.01) for classes in (2, 0)]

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
