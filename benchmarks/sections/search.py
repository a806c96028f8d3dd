"""Grid searches and cross-validation, against scikit-learn's around the fastest peer's estimator."""

import os
import warnings
from functools import partial
from importlib import import_module
from time import perf_counter
from timeit import repeat
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from benchmarks.libraries import FASTEST_IN_SEARCH, LIBRARIES, THREADS, Library
from benchmarks.samples import Data, Sample, bundled
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import INTELEX, LIGHTGBM, SKLEARN, XGBOOST, Section, contest

N_FOLDS = 5
# A shorter trial would judge parallel work by what it costs to hand out the table, and by its last idle worker.
FEWEST_TRIED, TRIAL_SECONDS = 4 * THREADS, 2.0
NEAR_TIE, FINAL_SECONDS = 1.3, 6.0  # ways within so many times the best meet again, in a trial of this length
GOLDEN_SHARE = (5**0.5 - 1) / 2  # steps of this cover a grid evenly, and in step with none of its parameters
HOPELESS = 3  # times the best so far, for a single fit
SCALER = ("preprocessing.StandardScaler", {})


class Grid(NamedTuple):
    """Each step is an estimator's name and its values. The learner's `fixed` parameters are the same for all."""

    steps: list[tuple[str, dict[str, Any]]]
    peers: tuple[str, ...]
    target: float
    fixed: dict[str, Any]

    def build(self, library: Library, n_jobs: int | None) -> tuple[Any, dict[str, list[Any]]]:
        *first, (learner, values) = self.steps
        is_preview = library.name == INTELEX and learner.endswith("Lasso")
        model = library.build("preview." * is_preview + learner, self.fixed)
        if n_jobs and "n_jobs" in model.get_params() and "Logistic" not in learner:  # where it is deprecated
            model.set_params(n_jobs=n_jobs)
        if library.name in (LIGHTGBM, XGBOOST):
            values = {name.replace("max_iter", "n_estimators"): each for name, each in values.items()}
        if not first:
            return model, values
        steps = [(str(at), _transformer(library, name)) for at, (name, _) in enumerate(first)]
        grid = {f"{at}__{key}": each for at, (_, own) in enumerate(self.steps) for key, each in own.items()}
        return Pipeline([*steps, (str(len(first)), model)]), grid


def _transformer(library: Library, name: str) -> Any:
    """scikit-learn-intelex has no scaler."""
    return (LIBRARIES[SKLEARN] if library.name == INTELEX and name == SCALER[0] else library).build(name, {})


_PEERS, _SEEDED, _ALPHAS = (INTELEX, SKLEARN), {"random_state": 0}, {"alpha": list(np.logspace(-3, 3, 50))}
_NEAREST = {"n_neighbors": list(range(1, 31)), "weights": ["uniform", "distance"]}
_LIMITS = {"max_depth": list(range(2, 16)), "min_samples_split": [2, 5, 10, 20]}
_SIZES = {"n_estimators": [50, 100, 150, 200], "max_depth": [5, 10, 15, None]}
_ROUNDS = {"max_iter": [50, 100, 150, 200, 250], "learning_rate": [0.03, 0.1, 0.3]}
_AXES = ("decomposition.PCA", {"n_components": [5, 10, 15, 20, 25]})
_LOGISTIC = ("linear_model.LogisticRegression", {"C": list(np.logspace(-3, 2, 10))})
GRIDS = {
    "knn": Grid([SCALER, ("neighbors.KNeighborsClassifier", _NEAREST)], _PEERS, 30, {}),
    "tree": Grid([("tree.DecisionTreeClassifier", _LIMITS)], (SKLEARN,), 50, _SEEDED),
    "forest": Grid([("ensemble.RandomForestClassifier", _SIZES)], _PEERS, 20, _SEEDED),
    "boosting": Grid(
        [("ensemble.HistGradientBoostingClassifier", _ROUNDS)],
        (LIGHTGBM, XGBOOST, SKLEARN),
        5,
        _SEEDED | {"max_iter": 100, "early_stopping": False},
    ),
    "ridge": Grid([SCALER, ("linear_model.Ridge", _ALPHAS)], _PEERS, 20, {}),
    "lasso": Grid([SCALER, ("linear_model.Lasso", _ALPHAS)], _PEERS, 20, {}),
    "logistic": Grid([SCALER, _AXES, _LOGISTIC], _PEERS, 10, {}),
    "svc": Grid([("svm.SVC", {"C": [0.1, 1, 10, 100, 1000], "gamma": [1e-4, 1e-3, 1e-2, 0.1]})], _PEERS, 4, {}),
}


def generated(rows: int, draw: np.random.Generator, classes: int) -> Data:
    if not classes:
        return make_regression(rows, 30, n_informative=15, noise=30, random_state=0)
    return make_classification(rows, 30, n_informative=15, n_classes=classes, flip_y=0.03, random_state=0)


def _trial_seconds(model: Any, values: dict[str, Any], n_workers: int | None, n_fits: int, X: Any, y: Any) -> float:
    """For a search of so many candidates, spread over the grid, on the first fold."""
    candidates, rows, cut = model_selection.ParameterGrid(values), np.arange(len(y)), len(y) // N_FOLDS
    places = np.arange(1, n_fits + 1) * GOLDEN_SHARE % 1 * len(candidates)
    tried = [{name: [value] for name, value in candidates[int(place)].items()} for place in places]
    options = {"cv": [(rows[cut:], rows[:cut])], "n_jobs": n_workers, "refit": False, "error_score": "raise"}
    start = perf_counter()
    model_selection.GridSearchCV(model, tried, **options).fit(X, y)
    return perf_counter() - start


def _final_seconds(search: Any, n_fits: int, n_in_all: int, X: Any, y: Any) -> float:
    """For the whole search, if it has no more than so many fits. Then its best time of up to three counts."""
    if n_fits < n_in_all:
        return _trial_seconds(search.estimator, search.param_grid, search.n_jobs, n_fits, X, y)
    return min(repeat(lambda: search.fit(X, y), number=1, repeat=min(3, n_fits // n_in_all)))


def fastest_search(grid: Grid, X: Any, y: np.ndarray) -> tuple[Any, str]:
    """scikit-learn's search in whichever way wins a trial.

    Serial, each fit has every core. Parallel, each worker has one, and has already imported and used the estimator.
    """
    ways, seconds, fastest_fit, n_fits = {}, {}, np.inf, 0
    for library in (LIBRARIES[name] for name in grid.peers if LIBRARIES[name].is_installed):
        for n_workers, n_jobs in (None, THREADS), (THREADS, 1):
            model, values = grid.build(library, n_jobs)
            with library.doing_its_own_work():
                _trial_seconds(model, values, None, 1, X[:200], y[:200])
            if n_workers:
                _trial_seconds(model, values, n_workers, FEWEST_TRIED, X[:200], y[:200])
            else:
                one_fit = _trial_seconds(model, values, None, 1, X, y)
                if one_fit > HOPELESS * (fastest_fit := min(fastest_fit, one_fit)):
                    break
                n_in_all = N_FOLDS * len(model_selection.ParameterGrid(values))
                n_fits = n_fits or int(np.clip(TRIAL_SECONDS / one_fit, FEWEST_TRIED, n_in_all))
            way = f"{library.name}, {'parallel' if n_workers else 'serial'}"
            ways[way] = model_selection.GridSearchCV(model, values, cv=N_FOLDS, n_jobs=n_workers)
            seconds[way] = _trial_seconds(model, values, n_workers, n_fits, X, y)
    least = min(seconds.values())
    close, n_final = [way for way in ways if seconds[way] < NEAR_TIE * least], int(n_fits * FINAL_SECONDS / least)
    if len(close) > 1 and n_final > n_fits:
        seconds = {way: _final_seconds(ways[way], n_final, n_in_all, X, y) for way in close}
    winner = min(seconds, key=seconds.__getitem__)
    return ways[winner], winner


def search(library: Library, X: Any, y: np.ndarray, threads: int, grid: str) -> Calls:
    if library.name == FASTEST_IN_SEARCH:
        warnings.simplefilter("ignore")  # or a peer would be timed for printing them
        os.environ["PYTHONWARNINGS"] = "ignore"  # in the processes that joblib starts
        chosen, way = fastest_search(GRIDS[grid], X, y)
    else:
        ours = import_module("briskit.model_selection").GridSearchCV
        chosen, way = ours(*GRIDS[grid].build(library, None), cv=N_FOLDS), ""

    return Calls(lambda: chosen.fit(X, y), quality=lambda: chosen.best_score_, way=way)


def cross_validation(library: Library, X: Any, y: np.ndarray, threads: int, estimator: str) -> Calls:
    warnings.simplefilter("ignore", ConvergenceWarning)
    score = partial(
        import_module(f"{library.package}.model_selection").cross_val_score, library.build(estimator, {}), X, y
    )
    return Calls(score, quality=lambda: score().mean())


def _section(name: str, grid: Grid) -> Section:
    classes = 0 if name in ("ridge", "lasso") else 2
    samples = [
        Sample(f"{size}x30-{'2class' if classes else 'regression'}", rows, generated, (classes,))
        for size, rows in (("500", 500), ("20k", 20_000))
    ]
    label = " + ".join(step.rpartition(".")[2] for step, _ in grid.steps)
    workloads = [contest(label, search, sample, [FASTEST_IN_SEARCH], grid=name) for sample in samples]
    return Section(
        f"search-{name}", f"Grid search: {name}", Measure.FIT, workloads, None, grid.target, quality="best score"
    )


_PLAIN = [
    contest(
        name.rpartition(".")[2], cross_validation, Sample("iris", 150, bundled, (load_iris,)), [SKLEARN], estimator=name
    )
    for name in (
        "neighbors.KNeighborsClassifier",
        "linear_model.LogisticRegression",
        "svm.SVC",
        "tree.DecisionTreeClassifier",
    )
]
SECTIONS = [
    *(_section(name, grid) for name, grid in GRIDS.items()),
    Section("search-plain", "cross_val_score", Measure.FIT, _PLAIN, SKLEARN, 5, quality="accuracy"),
]
