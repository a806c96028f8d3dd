"""Workloads, sections of them, and the tables that several families share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from benchmarks.samples import Sample
from benchmarks.tables import Flights, Form, Generated, Real, Table
from benchmarks.trial import Job, Measure

INTELEX, SKLEARN = "scikit-learn-intelex", "scikit-learn"
LIGHTGBM, XGBOOST = "LightGBM", "XGBoost"
WEKA = "Weka"
FAISS, SCIPY, PYKDTREE, SKGLM, GLUM = "faiss-cpu", "SciPy", "pykdtree", "skglm", "glum"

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
    job: Job | None = None  # with one, `learner` is only a label

    @property
    def is_transformer(self) -> bool:
        return isinstance(self.table, Sample) and not self.job

    @property
    def estimator(self) -> str:
        if isinstance(self.table, Sample):
            return self.learner
        return self.learner + ("Classifier" if self.table.is_classification else "Regressor")

    @property
    def label(self) -> str:
        if self.job:
            return f"{self.table.name}, {self.learner}"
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
    quality: str = "quality"  # what its jobs' figure of quality is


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


def contest(label: str, job: Job, sample: Sample, peers: Iterable[str], **parameters: Any) -> Workload:
    """Work that `job` spells out for each library."""
    return Workload(label, sample, tuple(parameters.items()), tuple(peers), "array", None, 1, job)


ADULT = Real("adult.csv.gz", "class", is_classification=True)
CALIFORNIA = Real("california_housing.csv.gz", "median_house_value", is_classification=False)
DIAMONDS = Real("diamonds.csv.gz", "price", is_classification=False)
LETTER = Real("letter.csv", "letter", is_classification=True)
FLIGHTS = Flights("nycflights13", "arr_delay", is_classification=True)
WITH_TEXT = (ADULT, CALIFORNIA, DIAMONDS)
MEDIUM = Generated(100_000, 30, classes=2)
SPARSE = [Generated(20_000, 2000, classes, density=0.01) for classes in (2, 0)]
