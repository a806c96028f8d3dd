"""What is measured: sections of workloads, one line each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.model_selection import KFold

from benchmarks import samples
from benchmarks.samples import Sample
from benchmarks.startup import STARTUP_SHAPE
from benchmarks.tables import Flights, Form, Generated, Real, Table
from benchmarks.trial import Measure

INTELEX, SKLEARN = "scikit-learn-intelex", "scikit-learn"
LIGHTGBM, XGBOOST = "LightGBM", "XGBoost"

_FORMS = {
    "raw": "as it is",
    "filled": "gaps filled",
    "declared": "categories declared",
    "strings": "frame with strings",
}


@dataclass(frozen=True)
class Workload:
    learner: str  # the estimator's module and name, without Classifier or Regressor
    table: Table | Sample
    parameters: tuple[tuple[str, Any], ...]
    peers: tuple[str, ...]
    form: Form
    rows: int | None
    seeds: int

    @property
    def is_transformer(self) -> bool:
        return isinstance(self.table, Sample)

    @property
    def estimator(self) -> str:
        if self.is_transformer:
            return self.learner
        return self.learner + ("Classifier" if self.table.is_classification else "Regressor")

    @property
    def label(self) -> str:
        parts = [self.table.name, self.learner.rpartition(".")[2]]
        for key, value in self.parameters:
            if key in ("n_estimators", "max_iter"):
                parts.append(f"{value} {'rounds' if 'Boosting' in self.learner else 'trees'}")
            elif key not in ("early_stopping", "cv"):
                parts.append(f"{key}={value}")
        parts += [f"{self.rows} rows"] * bool(self.rows) + [f"{self.seeds} seeds"] * (self.seeds > 1)
        parts += [_FORMS.get(self.form, self.form)] * (self.form != "array")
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
    table: Table | Sample,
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
FLIGHTS = Flights("nycflights13", "arr_delay", is_classification=True)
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

NUMBERS = Sample("1Mx20-numbers", 1_000_000, samples.numbers, (20,))
NUMBERS_FRAME = Sample("1Mx20-numbers-pandas", 1_000_000, samples.numbers, (20, 0, "pandas"))
NARROW = Sample("1Mx6-numbers", 1_000_000, samples.numbers, (6,))
GAPS = Sample("1Mx10-gaps", 1_000_000, samples.numbers, (10, 0.05))
GAPS_FRAME = Sample("1Mx10-gaps-pandas", 1_000_000, samples.numbers, (10, 0.05, "pandas"))
CODES = Sample("1Mx5-codes", 1_000_000, samples.categories)
STRINGS = Sample("1Mx5-strings-pandas", 1_000_000, samples.categories, ("pandas",))
MIXED_ROWS = Sample("1Mx12-mixed-pandas", 1_000_000, samples.mixed)
DOCUMENTS = Sample("200k-documents", 200_000, samples.documents)
MESSAGES = Sample("200k-sms_spam", 200_000, samples.real_documents, ("text",), "sms_spam.csv")
REVIEWS = Sample("200k-waimai", 200_000, samples.real_documents, ("review",), "waimai_10k.csv")
RECORDS = Sample("200k-records", 200_000, samples.records)

TFIDF = "feature_extraction.text.TfidfVectorizer"
FOLDS = KFold(5, shuffle=True, random_state=0)


def prepare(transformer: str, sample: Sample, **parameters: Any) -> Workload:
    return Workload(transformer, sample, tuple(parameters.items()), (SKLEARN,), "array", None, 1)


_TFIDF = [
    prepare(TFIDF, DOCUMENTS),
    prepare(TFIDF, DOCUMENTS, ngram_range=(1, 2)),
    prepare(TFIDF, MESSAGES),
    prepare(TFIDF, MESSAGES, ngram_range=(1, 2), stop_words="english", min_df=2),
    prepare(TFIDF, MESSAGES, analyzer="char_wb", ngram_range=(3, 3)),
    prepare(TFIDF, REVIEWS, analyzer="char", ngram_range=(1, 2)),
]
_WHOLE_TABLE = [prepare("preprocessing.TableEncoder", MIXED_ROWS)]
_STEPS = [
    prepare("preprocessing.StandardScaler", NUMBERS),
    prepare("preprocessing.StandardScaler", NUMBERS_FRAME),
    prepare("preprocessing.MinMaxScaler", NUMBERS),
    prepare("preprocessing.RobustScaler", NUMBERS),
    prepare("preprocessing.OneHotEncoder", STRINGS),
    prepare("preprocessing.OneHotEncoder", CODES),
    prepare("preprocessing.OrdinalEncoder", STRINGS),
    prepare("preprocessing.OrdinalEncoder", CODES),
    prepare("preprocessing.TargetEncoder", STRINGS, cv=FOLDS),
    prepare("impute.SimpleImputer", GAPS),
    prepare("impute.SimpleImputer", GAPS_FRAME, add_indicator=True),
    prepare("impute.SimpleImputer", GAPS, strategy="median"),
    prepare("impute.SimpleImputer", GAPS, strategy="most_frequent"),
]
_OTHER_STEPS = [
    prepare("impute.MissingIndicator", GAPS),
    prepare("preprocessing.KBinsDiscretizer", NARROW, strategy="uniform", subsample=None),
    prepare("preprocessing.KBinsDiscretizer", NARROW, encode="ordinal", subsample=None),
    prepare("preprocessing.PolynomialFeatures", NARROW),
    prepare("feature_extraction.text.CountVectorizer", DOCUMENTS),
    prepare("feature_extraction.DictVectorizer", RECORDS),
]
_OTHER_ROWS = [*_WHOLE_TABLE, _TFIDF[0], *_OTHER_STEPS]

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
    Section("prepare-tfidf", "TF-IDF: fit and transform", Measure.FIT, _TFIDF, SKLEARN, 3, in_headline=True),
    Section("prepare-tfidf-batch", "TF-IDF: transform", Measure.BATCH, _TFIDF, SKLEARN, 3, in_headline=True),
    Section(
        "prepare-table", "TableEncoder: fit and transform", Measure.FIT, _WHOLE_TABLE, SKLEARN, 3, in_headline=True
    ),
    Section("prepare-steps", "Single steps: fit and transform", Measure.FIT, _STEPS, SKLEARN, 2, in_headline=True),
    Section("prepare-steps-batch", "Single steps: transform", Measure.BATCH, _STEPS, SKLEARN, 2, in_headline=True),
    Section("prepare-steps-row", "Single steps: one row", Measure.ONE_ROW, _STEPS, SKLEARN, 3, in_headline=True),
    Section("prepare-others", "Other transformers: fit and transform", Measure.FIT, _OTHER_STEPS, SKLEARN, 2),
    Section("prepare-others-row", "Other transformers: one row", Measure.ONE_ROW, _OTHER_ROWS, SKLEARN, 2),
]
