"""Boosting and inspection."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from benchmarks.sections.trees import EFFORT, FOREST
from benchmarks.startup import STARTUP_SHAPE
from benchmarks.tables import Generated, Table
from benchmarks.trial import Measure
from benchmarks.workloads import (
    ADULT,
    CALIFORNIA,
    DIAMONDS,
    FLIGHTS,
    LETTER,
    LIGHTGBM,
    MEDIUM,
    SKLEARN,
    SPARSE,
    WITH_TEXT,
    XGBOOST,
    Section,
    Workload,
    work,
)


class Rounds(NamedTuple):
    """How much boosting a table gets, so that its sections fit in about twelve minutes on two cores."""

    binned: int
    seeds: int
    exact: int | None = None  # scikit-learn's exact booster takes over a second a tree on 100,000 rows


ROUNDS: dict[Table, Rounds] = {
    MEDIUM: Rounds(100, seeds=3, exact=5),
    Generated(100_000, 30, classes=10): Rounds(100, seeds=2),
    Generated(100_000, 30, classes=0): Rounds(100, seeds=3, exact=5),
    Generated(1_000_000, 20, classes=2): Rounds(100, seeds=2),
    Generated(1_000_000, 20, classes=10): Rounds(10, seeds=2),
    Generated(1_000_000, 20, classes=0): Rounds(100, seeds=2),
    Generated(5000, 500, classes=2): Rounds(100, seeds=3, exact=10),
    Generated(5000, 500, classes=10): Rounds(10, seeds=2),
    Generated(5000, 500, classes=0): Rounds(100, seeds=2),
    ADULT: Rounds(100, seeds=5, exact=100),
    CALIFORNIA: Rounds(100, seeds=5, exact=100),
    DIAMONDS: Rounds(100, seeds=5, exact=100),
    LETTER: Rounds(100, seeds=6, exact=10),
    FLIGHTS: Rounds(100, seeds=3),
}

BINNED, EXACT = "ensemble.HistGradientBoosting", "ensemble.GradientBoosting"
BOOSTERS = (SKLEARN, LIGHTGBM, XGBOOST)
MIXED = (*WITH_TEXT, FLIGHTS)


def boost(table: Table, peers: Iterable[str] = BOOSTERS, **options: Any) -> Workload:
    usual = {"form": "declared" if table in MIXED else "array", "max_iter": ROUNDS.get(table, Rounds(100, 1)).binned}
    return work(BINNED, table, peers, **usual | options, early_stopping=False)


_BOOSTED = [boost(table) for table in ROUNDS]
_FROM_STRINGS = [boost(table, form="strings") for table in MIXED]
_BOOSTED_INPUTS = _FROM_STRINGS + [boost(table, [LIGHTGBM, XGBOOST], max_iter=20) for table in SPARSE]
_BOOSTED_SMALL = [boost(table, rows=300) for table in (MEDIUM, Generated(5000, 500, classes=2), *WITH_TEXT, LETTER)]
_BESIDE_LIGHTGBM = [boost(table, [LIGHTGBM]) for table in ROUNDS]
_LOSSES = [boost(table, [LIGHTGBM], seeds=rounds.seeds) for table, rounds in ROUNDS.items()]
_TWO_AT_ONCE = [boost(table, []) for table in (MEDIUM, ADULT, LETTER)]
_EXACT = [
    work(EXACT, table, [SKLEARN], form="filled" if table == CALIFORNIA else "array", n_estimators=rounds.exact)
    for table, rounds in ROUNDS.items()
    if rounds.exact
]
_FIRST_BOOSTS = [work(learner, Generated(*STARTUP_SHAPE, n), []) for learner in (BINNED, EXACT) for n in (2, 0)]
_PERMUTED = [
    work(FOREST, t, [SKLEARN], n_estimators=EFFORT[t].trees_beside_sklearn) for t in (MEDIUM, ADULT, DIAMONDS, LETTER)
]

SECTIONS = [
    Section("boosting-fit", "Boosting: fit", Measure.FIT, _BOOSTED, None, 2.5, in_headline=True),
    Section("boosting-batch", "Boosting: batch prediction", Measure.BATCH, _BOOSTED, None, 2, in_headline=True),
    Section("boosting-row", "Boosting: one row", Measure.ONE_ROW, _BOOSTED + _FROM_STRINGS, None, 4, in_headline=True),
    Section("boosting-loss", "Boosting: held-out loss, mean over seeds", Measure.LOSS, _LOSSES, LIGHTGBM, 1 / 1.01),
    Section("boosting-memory", "Boosting: peak memory of a fit", Measure.MEMORY, _BESIDE_LIGHTGBM, LIGHTGBM, 1),
    Section("boosting-small", "Boosting: fit on a few hundred rows", Measure.FIT, _BOOSTED_SMALL, None, 2),
    Section("boosting-inputs-fit", "Boosting: fit on frames and sparse input", Measure.FIT, _BOOSTED_INPUTS, None, 2),
    Section("boosting-inputs-batch", "Boosting: prediction from the same", Measure.BATCH, _BOOSTED_INPUTS, None, 2),
    Section("boosting-exact", "Boosting: fit with exact trees", Measure.FIT, _EXACT, SKLEARN, 2),
    Section("boosting-two-fits", "Boosting: two fits at once", Measure.TWO_THREADS, _TWO_AT_ONCE),
    Section("boosting-start", "Boosting: first fit and prediction in a new process", Measure.START, _FIRST_BOOSTS),
    Section("inspection-shap", "Contributions", Measure.CONTRIBUTIONS, _BESIDE_LIGHTGBM, LIGHTGBM, 2, in_headline=True),
    Section(
        "inspection-permute", "Permutation importance", Measure.PERMUTATION, _PERMUTED, SKLEARN, 5, in_headline=True
    ),
]
