"""SVC and SVR."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, make_blobs, make_classification, make_friedman1

from benchmarks.libraries import Library
from benchmarks.samples import Data, Sample, bundled, letter
from benchmarks.sections.linear import text_like
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import INTELEX, SKLEARN, Section, Workload, contest


def generated(rows: int, draw: np.random.Generator, columns: int, classes: int) -> Data:
    if not classes:
        return make_friedman1(rows, columns, noise=1, random_state=0)
    return make_classification(rows, columns, n_informative=15, n_classes=classes, flip_y=0.03, random_state=0)


def far_apart(rows: int, draw: np.random.Generator, columns: int) -> Data:
    return make_blobs(rows, columns, centers=2, random_state=0)


def fit_and_predict(
    library: Library, X: Any, y: np.ndarray, threads: int, estimator: str, dtype: str, **parameters: Any
) -> Calls:
    """It fits two thirds of the rows and predicts the rest. A table of under a thousand serves whole for both."""
    X = X.astype(dtype) if sparse.issparse(X) else np.ascontiguousarray(X, dtype)
    cut = len(y) * 2 // 3
    X, y, queries = (X, y, X) if len(y) < 1000 else (X[:cut], y[:cut], X[cut:])
    model, query = library.build(f"svm.{estimator}", parameters), queries[:1]
    return Calls(
        lambda: model.fit(X, y),
        lambda: model.predict(queries),
        lambda: model.predict(query),
        lambda: dual_objective(model, X, y),
    )


def dual_objective(model: Any, X: Any, y: np.ndarray) -> float:
    """Summed over the pairs of classes. The coefficients of each add up to zero, so its intercept drops out."""
    vectors, coefficients = X[model.support_], sparse.csr_array(model.dual_coef_, dtype=float).toarray()
    if not hasattr(model, "classes_"):
        own = coefficients[0]
        return float(own @ (y[model.support_] - model.predict(vectors) / 2) - model.epsilon * np.abs(own).sum())
    shape, model.decision_function_shape = model.decision_function_shape, "ovo"
    decisions = model.decision_function(vectors).reshape(vectors.shape[0], -1)
    model.decision_function_shape = shape
    members = [np.flatnonzero(y[model.support_] == label) for label in model.classes_]
    squares = 0.0
    for pair, (first, second) in enumerate(combinations(range(len(members)), 2)):
        sides = (second - 1, members[first]), (first, members[second])
        squares += abs(sum(coefficients[line, rows] @ decisions[rows, pair] for line, rows in sides))
    return float(np.abs(coefficients).sum() - squares / 2)


def machine(estimator: str, sample: Sample, *peers: str, dtype: str = "float64", **parameters: Any) -> Workload:
    label = ", ".join([estimator, *(f"{key}={value}" for key, value in parameters.items()), dtype])
    return contest(label, fit_and_predict, sample, peers, estimator=estimator, dtype=dtype, **parameters)


def _generated(name: str, rows: int, columns: int, classes: int) -> Sample:
    return Sample(name, rows * 3 // 2, generated, (columns, classes))


LETTER = Sample("letter", 20_000, letter, file="letter.csv")
IRIS = Sample("iris", 150, bundled, (load_iris,))
UNSCALED = Sample("breast_cancer", 569, bundled, (load_breast_cancer,))
MEDIUM, MEDIUM_TARGET = _generated("4kx30-2class", 4000, 30, 2), _generated("4kx30-regression", 4000, 30, 0)
TEXT = Sample("4kx20k-text-2class", 6000, text_like, (20_000, 2))
_TYPES = ("float64", "float32")

_LARGE = [
    machine(estimator, sample, INTELEX, dtype=dtype)
    for estimator, sample in [
        ("SVC", _generated("20kx30-2class", 20_000, 30, 2)),
        ("SVR", _generated("20kx30-regression", 20_000, 30, 0)),
        ("SVC", LETTER),
    ]
    for dtype in _TYPES
]
_SMALL = [machine(estimator, IRIS, SKLEARN, dtype=dtype) for estimator in ("SVC", "SVR") for dtype in _TYPES]
_REAL = [machine("SVC", LETTER, SKLEARN)]
_MANY_CLASSES = machine("SVC", _generated("2kx30-100class", 2000, 30, 100), SKLEARN)
_OTHERS = [
    machine("SVC", MEDIUM, SKLEARN, INTELEX, C=100),
    machine("SVR", MEDIUM_TARGET, SKLEARN, INTELEX, C=100),
    machine("SVC", MEDIUM, SKLEARN, INTELEX, kernel="linear"),
    machine("SVC", MEDIUM, SKLEARN, INTELEX, kernel="poly"),
    machine("SVC", UNSCALED, SKLEARN, kernel="linear"),
    machine("SVC", _generated("4kx500-2class", 4000, 500, 2), SKLEARN, INTELEX),
    machine("SVC", Sample("3kx200-far-apart", 4500, far_apart, (200,)), SKLEARN),
    _MANY_CLASSES,
    machine("SVC", TEXT, INTELEX),
    machine("SVC", TEXT, INTELEX, kernel="linear"),
]


def _section(name: str, title: str, measure: Measure, workloads: list[Workload], *goal: Any) -> Section:
    """With a peer and a ratio as its `goal`, it counts towards the headline."""
    against, target = goal or (None, 2)
    return Section(
        f"svm-{name}", f"SVC and SVR: {title}", measure, workloads, against, target, bool(goal), "dual objective"
    )


SECTIONS = [
    _section("fit", "fit", Measure.FIT, _LARGE, INTELEX, 2),
    _section("predict", "predict", Measure.BATCH, _LARGE, INTELEX, 2),
    _section("small-fit", "fit of a small table", Measure.FIT, _SMALL, SKLEARN, 3),
    _section("small-predict", "predict a small table", Measure.BATCH, _SMALL, SKLEARN, 3),
    _section("row", "one row", Measure.ONE_ROW, [*_SMALL, *_REAL, *_OTHERS[:2], _MANY_CLASSES], SKLEARN, 3),
    _section("others-fit", "fit of other shapes", Measure.FIT, _OTHERS),
    _section("others-predict", "predict other shapes", Measure.BATCH, _OTHERS),
]
