"""AdaBoost, Bagging, Voting, Stacking, and the reductions to two classes."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from benchmarks.libraries import LIBRARIES, Library
from benchmarks.samples import Data, Sample, letter
from benchmarks.sections.svm import generated
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import INTELEX, SKLEARN, Section, Workload, contest

# By a label: the estimator, and its parameters.
MEMBERS: dict[str, tuple[str, dict[str, Any]]] = {
    "tree": ("tree.DecisionTreeClassifier", {"random_state": 0}),
    "forest": ("ensemble.RandomForestClassifier", {"n_estimators": 20, "random_state": 0}),
    "logistic": ("linear_model.LogisticRegression", {"max_iter": 1000}),
    "linear SVM": ("svm.LinearSVC", {"random_state": 0}),
    "neighbours": ("neighbors.KNeighborsClassifier", {}),
}


def real(rows: int, draw: np.random.Generator, path: Path, target: str) -> Data:
    """Shuffled, with its text."""
    polars = import_module("polars")
    frame = polars.read_csv(path, null_values="NA").drop_nulls().sample(fraction=1, shuffle=True, seed=0)[:rows]
    X, y = frame.drop(target), frame[target]
    return X, (y if y.dtype.is_numeric() else y.rank("dense")).to_numpy()


def _as_codes(frame: Any) -> np.ndarray:
    codes = (column.rank("dense") for column in frame if not column.dtype.is_numeric())
    return frame.with_columns(codes).cast(float).to_numpy(order="c")


def fit_and_predict(
    library: Library,
    X: Any,
    y: np.ndarray,
    threads: int,
    kind: str,
    members: tuple[str, ...],
    theirs: bool,
    **more: Any,
) -> Calls:
    """It fits two thirds of the rows and predicts the rest. With `theirs`, both sides have scikit-learn's members."""
    maker = LIBRARIES[SKLEARN] if theirs else library
    built = [(label, maker.build(*MEMBERS[label])) for label in members]
    if built:
        more |= {"estimators": built} if "Voting" in kind or "Stacking" in kind else {"estimator": built[0][1]}
    model = (LIBRARIES[SKLEARN] if library.name == INTELEX else library).build(kind, more)
    # A forest keeps the cores busy by itself; scikit-learn's other members need joblib's workers for that.
    by_members = library.name == INTELEX or any("forest" in label for label in members)
    for each in [member for _, member in built] if by_members else [model]:
        library.set_threads(each, threads)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    X = X if isinstance(X, np.ndarray) or library.package == "briskit" else _as_codes(X)
    cut = len(y) * 2 // 3
    queries = X[cut:]

    def error() -> float:
        predicted = model.predict(queries)
        return float(
            np.mean(predicted != y[cut:]) if is_classifier(model) else np.mean((predicted - y[cut:]) ** 2) ** 0.5
        )

    fit, query = partial(model.fit, X[:cut], y[:cut]), queries[:1]
    return Calls(fit, lambda: model.predict(queries), lambda: model.predict(query), error)


def ensemble(
    kind: str, sample: Sample, *members: str, theirs: bool = False, intelex: bool = False, **more: Any
) -> Workload:
    module = "multiclass" if kind.startswith(("OneVs", "OutputCode")) else "ensemble"
    label = ", ".join([kind, *members, *(f"{key}={value}" for key, value in more.items())])
    peers = [INTELEX] * intelex + [SKLEARN]
    label += ", scikit-learn's members" * theirs
    return contest(
        label, fit_and_predict, sample, peers, kind=f"{module}.{kind}", members=members, theirs=theirs, **more
    )


def _generated(rows: int, classes: int) -> Sample:
    name = f"{rows // 1000}k" if rows >= 1000 else str(rows)
    return Sample(
        f"{name}x30-{f'{classes}class' if classes else 'regression'}", rows * 3 // 2, generated, (30, classes)
    )


TWO, NUMBERS = _generated(100_000, 2), _generated(100_000, 0)
TEN, FEW = _generated(20_000, 10), _generated(300, 2)
LETTER = Sample("letter", 20_000, letter, file="letter.csv")
ADULT_TEXT = Sample("adult with its text", 45_000, real, ("class",), file="adult.csv.gz")
DIAMONDS_TEXT = Sample("diamonds with its text", 54_000, real, ("price",), file="diamonds.csv.gz")

_OF_TREES = [
    ensemble("AdaBoostClassifier", TWO, n_estimators=10),
    ensemble("AdaBoostRegressor", NUMBERS, n_estimators=6),
    ensemble("BaggingClassifier", TWO, n_estimators=4),
    ensemble("BaggingRegressor", NUMBERS, n_estimators=4),
]
_OF_TREES_ELSEWHERE = [
    ensemble("AdaBoostClassifier", ADULT_TEXT),
    ensemble("AdaBoostRegressor", DIAMONDS_TEXT),
    ensemble("BaggingClassifier", FEW),
    ensemble("BaggingClassifier", LETTER),
]
_OF_OURS = [
    ensemble("VotingClassifier", TEN, "forest", "logistic", "neighbours", voting="soft", intelex=True),
    ensemble("StackingClassifier", _generated(5000, 2), "forest", "logistic", intelex=True),
    ensemble("OneVsRestClassifier", TEN, "logistic", intelex=True),
    ensemble("OneVsOneClassifier", LETTER, "linear SVM"),
    ensemble("OutputCodeClassifier", LETTER, "tree"),
]
_OF_THEIRS = [
    ensemble(f"{kind}Classifier", _generated(2000, 10), "tree", theirs=True) for kind in ("Bagging", "OneVsOne")
]
_OURS = _OF_TREES + _OF_TREES_ELSEWHERE + _OF_OURS
_ERROR = "held-out error"

SECTIONS = [
    Section("ensemble-fit", "AdaBoost and Bagging of trees", Measure.FIT, _OF_TREES, SKLEARN, 10, True, _ERROR),
    Section(
        "ensemble-other", "The same on small and real tables", Measure.FIT, _OF_TREES_ELSEWHERE, None, 2, quality=_ERROR
    ),
    Section("ensemble-mixed", "Voting, Stacking and many classes", Measure.FIT, _OF_OURS, None, 2, quality=_ERROR),
    Section("ensemble-batch", "Batch prediction", Measure.BATCH, _OURS, None, 2, quality=_ERROR),
    Section("ensemble-one-row", "One-row prediction", Measure.ONE_ROW, _OURS, None, 2, quality=_ERROR),
    Section(
        "ensemble-foreign", "Fit around scikit-learn's members", Measure.FIT, _OF_THEIRS, SKLEARN, 1, quality=_ERROR
    ),
    Section(
        "ensemble-foreign-batch", "Batch prediction by the same", Measure.BATCH, _OF_THEIRS, SKLEARN, 1, quality=_ERROR
    ),
]
