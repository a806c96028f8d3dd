"""Choosing columns, SMOTE, and imputing from neighbours. scikit-learn-intelex has none of them."""

import timeit
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import cross_val_score

from benchmarks import samples
from benchmarks.libraries import Library
from benchmarks.samples import Data, Sample
from benchmarks.sections.linear import correlated, text_like
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import SKLEARN, Section, Workload, contest

IMBLEARN = "imbalanced-learn"
SECONDS_OF_POLLING = 0.01  # joblib looks for its workers' results this often, so no shorter work gains by them


def few_matter(rows: int, draw: np.random.Generator, columns: int, classes: int = 0) -> Data:
    """Every fourth column matters, each a little less than the last."""
    X = draw.normal(size=(rows, columns)) + 0.5 * draw.normal(size=(rows, 1))
    signal = X[:, ::4] @ (-0.85) ** np.arange(len(X[0, ::4])) + 0.3 * draw.normal(size=rows)
    return X, np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes)) if classes else signal


def with_gaps(rows: int, draw: np.random.Generator, columns: int, share: float) -> Data:
    """The whole table takes the place of a target."""
    whole, _ = correlated(rows, draw, columns)
    return np.where(draw.random(whole.shape) < share, np.nan, whole), whole


def unbalanced(rows: int, draw: np.random.Generator, columns: int, share: float, library: str = "") -> Data:
    X, signal = correlated(rows, draw, columns)
    y = (signal > np.quantile(signal, 1 - share)).astype(int)
    return (import_module(library).DataFrame(X).add_prefix("x") if library else X), y


def mammography(rows: int, draw: np.random.Generator, path: Path) -> Data:
    table = import_module("polars").read_csv(path).to_numpy(order="c")
    table = table[draw.permutation(len(table))[:rows]]  # the file has long runs of one class
    return table[:, :-1].copy(), table[:, -1].astype(int)


def _on_fastest_workers(library: Library, threads: int, trial: Callable[[], object]) -> tuple[Callable[[], Any], str]:
    """A context for the peer's `n_jobs`, in whichever way does a piece of the work soonest, and that way's name."""
    if library.name != SKLEARN:
        return nullcontext, ""
    ways = {"serial": ("sequential", 1), "threads": ("threading", threads), "processes": ("loky", threads)}
    seconds: dict[str, float] = {}
    for way, (backend, n_jobs) in ways.items():
        if way == "serial" or (threads > 1 and seconds["serial"] > SECONDS_OF_POLLING):
            with parallel_config(backend, n_jobs=n_jobs):
                seconds[way] = min(timeit.repeat(trial, number=1, repeat=3))
    way = min(seconds, key=seconds.__getitem__)
    return partial(parallel_config, ways[way][0], n_jobs=ways[way][1]), way


def select(library: Library, X: Any, y: Any, threads: int, name: str, by: str = "", **parameters: Any) -> Calls:
    """`by` names a score function, or a learner of the same library."""
    if "." in by:
        parameters["estimator"] = library.build(by, {})
    elif by:
        parameters["score_func"] = getattr(import_module(f"{library.package}.feature_selection"), by)
    selector, workers, way = library.build(f"feature_selection.{name}", parameters), nullcontext, ""
    if name == "SequentialFeatureSelector":
        subset = X[:, : selector.n_features_to_select] if selector.direction == "forward" else X[:, 1:]
        workers, way = _on_fastest_workers(library, threads, partial(cross_val_score, selector.estimator, subset, y))
    elif name == "RFECV":
        workers, way = _on_fastest_workers(library, threads, partial(selector.fit, X, y))
    elif "." in by and library.name == SKLEARN:
        way = "serial"

    def fit() -> object:
        with workers():
            return selector.fit_transform(X, y)

    def checksum() -> float:
        return float(np.square(selector.get_support(indices=True)).sum())

    return Calls(fit, partial(selector.transform, X), partial(selector.transform, X[:1]), checksum, way=way)


def inform(library: Library, X: Any, y: Any, threads: int, name: str) -> Calls:
    score, found = getattr(import_module(f"{library.package}.feature_selection"), name), []
    workers, way = _on_fastest_workers(library, threads, partial(score, X[:, : 2 * threads], y))

    def call() -> None:
        with workers():
            found[:] = score(X, y, random_state=0)

    return Calls(call, quality=lambda: float(sum(found)), way=way)


def impute(library: Library, X: Any, whole: Any, threads: int) -> Calls:
    imputer, found, has_gaps = library.build("impute.KNNImputer", {}), [X], np.isnan(X)

    def fill() -> None:
        found[0] = imputer.fit_transform(X)

    one_row = partial(imputer.transform, X[has_gaps.any(axis=1)][:1])
    return Calls(fill, None, one_row, lambda: float(np.sqrt(np.square(found[0] - whole)[has_gaps].mean())))


class Keeper(ClassifierMixin, BaseEstimator):
    """Learns nothing, so that only the resampling is timed."""

    def fit(self, X: Any, y: Any) -> "Keeper":
        self.X_ = X
        return self

    def predict(self, X: Any) -> Any:
        raise NotImplementedError


def smote(library: Library, X: Any, y: Any, threads: int) -> Calls:
    if library.name == IMBLEARN:
        sampler, keeper = import_module("imblearn.over_sampling").SMOTE(random_state=0), Keeper()
        return Calls(lambda: keeper.fit(*sampler.fit_resample(X, y)), quality=lambda: _size(keeper.X_))
    model = library.build(
        "resampling.ResampledClassifier", {"estimator": Keeper(), "method": "smote", "random_state": 0}
    )
    return Calls(partial(model.fit, X, y), quality=lambda: _size(model.estimator_.X_))


def _size(table: Any) -> float:
    return float(np.abs(np.asarray(table)).mean())


def _selecting(name: str, sample: Sample, by: str = "", **parameters: Any) -> Workload:
    label = ", ".join(filter(None, [name, by.rpartition(".")[2], parameters.get("direction")]))
    return contest(label, select, sample, [SKLEARN], name=name, by=by, **parameters)


def _few(rows: int, columns: int, classes: int = 0) -> Sample:
    name = f"{rows if rows < 1000 else f'{rows // 1000}k'}x{columns}-{f'{classes}class' if classes else 'regression'}"
    return Sample(name, rows, few_matter, (columns, classes))


_LOGISTIC, _sequential = "linear_model.LogisticRegression", partial(_selecting, "SequentialFeatureSelector")
TEXT = Sample("50kx20k-text-5class", 50_000, text_like, (20_000, 5))

_FORWARD = [
    _sequential(_few(400, 12), "linear_model.LinearRegression", n_features_to_select=3),
    _sequential(_few(20_000, 24), "linear_model.LinearRegression", n_features_to_select=6),
    _sequential(_few(20_000, 24), "linear_model.Ridge", n_features_to_select=6),
    _sequential(_few(400, 12, 2), _LOGISTIC, n_features_to_select=3),
    _sequential(_few(20_000, 20, 2), _LOGISTIC, n_features_to_select=5),
    _sequential(_few(5000, 16, 4), _LOGISTIC, n_features_to_select=4),
    _sequential(_few(400, 12, 2), "neighbors.KNeighborsClassifier", n_features_to_select=3),
    _sequential(_few(5000, 20, 2), "neighbors.KNeighborsClassifier", n_features_to_select=5),
    _sequential(_few(20_000, 12), "neighbors.KNeighborsRegressor", n_features_to_select=3),
]
_WRAPPERS = [
    _sequential(_few(5000, 16), "linear_model.Ridge", n_features_to_select=4, direction="backward"),
    _sequential(_few(2000, 12, 2), _LOGISTIC, n_features_to_select=3, direction="backward"),
    _sequential(_few(2000, 12, 2), "neighbors.KNeighborsClassifier", n_features_to_select=3, direction="backward"),
    _sequential(_few(2000, 12), "tree.DecisionTreeRegressor", n_features_to_select=3),
    _selecting("RFE", _few(50_000, 40, 2), _LOGISTIC, n_features_to_select=10),
    _selecting("RFE", _few(400, 12), "linear_model.Ridge"),
    _selecting("RFECV", _few(5000, 16), "linear_model.LinearRegression", min_features_to_select=4),
    _selecting("SelectFromModel", _few(200_000, 40, 2), _LOGISTIC),
]
_FILTERS = [
    _selecting("VarianceThreshold", Sample("500kx20-numbers-pandas", 500_000, samples.numbers, (20, 0, "pandas"))),
    _selecting("SelectKBest", _few(200_000, 40, 2), "f_classif"),
    _selecting("SelectKBest", _few(200_000, 40), "f_regression"),
    _selecting("SelectKBest", _few(400, 12, 2), "f_classif"),
    _selecting("SelectPercentile", TEXT, "chi2"),
    _selecting("SelectPercentile", TEXT, "f_classif", percentile=75),
]
_INFORMATION = [
    contest(name, inform, sample, [SKLEARN], name=name)
    for name, sample in [
        ("mutual_info_classif", _few(50_000, 20, 4)),
        ("mutual_info_classif", _few(400, 12, 2)),
        ("mutual_info_classif", Sample("letter", 20_000, samples.letter, file="letter.csv")),
        ("mutual_info_regression", _few(50_000, 20)),
        ("mutual_info_regression", _few(400, 12)),
    ]
]
_IMPUTING = [
    contest("KNNImputer", impute, sample, [SKLEARN])
    for sample in [
        Sample("400x12-gaps", 400, with_gaps, (12, 0.1)),
        Sample("8kx20-gaps", 8000, with_gaps, (20, 0.1)),
        Sample("2kx400-gaps", 2000, with_gaps, (400, 0.02)),
    ]
]
_SMOTE = [
    contest("SMOTE", smote, sample, [IMBLEARN])
    for sample in [
        Sample("mammography", 11_183, mammography, file="mammography.csv"),
        Sample("500x10-unbalanced", 500, unbalanced, (10, 0.1)),
        Sample("200kx30-unbalanced", 200_000, unbalanced, (30, 0.1)),
        Sample("100kx20-unbalanced-pandas", 100_000, unbalanced, (20, 0.1, "pandas")),
        Sample("5kx30-unbalanced-pandas", 5000, unbalanced, (30, 0.1, "pandas")),
    ]
]
_section = partial(Section, against=SKLEARN, quality="checksum of the kept columns")

SECTIONS = [
    _section("select-forward", "Forward selection", Measure.FIT, _FORWARD, target=10, in_headline=True),
    _section("select-wrappers", "Other selection by a model", Measure.FIT, _WRAPPERS, target=2),
    _section("select-filters", "Filters: fit and transform", Measure.FIT, _FILTERS, target=2),
    _section("select-row", "Filters: one row", Measure.ONE_ROW, _FILTERS, target=2),
    Section("select-information", "Mutual information", Measure.FIT, _INFORMATION, SKLEARN, 5, True, "sum of scores"),
    Section("select-impute", "KNNImputer: fit and transform", Measure.FIT, _IMPUTING, SKLEARN, 5, True, "RMSE"),
    Section("select-impute-row", "KNNImputer: one row", Measure.ONE_ROW, _IMPUTING, SKLEARN, 2, quality="RMSE"),
    Section("select-smote", "SMOTE", Measure.FIT, _SMOTE, IMBLEARN, 3, True, "mean size of a cell"),
]
