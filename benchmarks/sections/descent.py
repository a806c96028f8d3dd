"""Logistic regression, linear SVMs, stochastic gradient descent and networks."""

import warnings
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import special

from benchmarks.libraries import Library
from benchmarks.samples import Sample
from benchmarks.sections import linear
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import GLUM, INTELEX, SKGLM, SKLEARN, Section, Workload, contest

MEDIUM = Sample("50kx100-2class", 50_000, linear.correlated, (100, 2))
MEDIUM_CLASSES = Sample("50kx100-5class", 50_000, linear.correlated, (100, 5))
NARROW = Sample("50kx10-regression", 50_000, linear.correlated, (10, 0))
IMAGES = Sample("10kx784-10class", 10_000, linear.correlated, (784, 10))
FEW_TEXTS = Sample("4kx50k-text-2class", 4000, linear.text_like, (50_000, 2))


def _calls(model: Any, X: Any, y: np.ndarray, quality: Any) -> Calls:
    def fit() -> None:
        with warnings.catch_warnings(action="ignore"):  # a peer that stops short shows it in its objective
            model.fit(X, y)

    return Calls(fit, None, partial(model.predict, X[:1]), lambda: float(quality()))


def _scores(model: Any, X: Any) -> np.ndarray:
    return X @ np.atleast_2d(model.coef_).T + model.intercept_


def _log_loss(scores: np.ndarray, y: np.ndarray) -> float:
    return -special.log_softmax(scores if scores.shape[1] > 1 else scores * [0, 1], axis=1)[np.arange(len(y)), y].sum()


def _errors(model: Any, X: Any, y: np.ndarray) -> np.ndarray:
    """By how much each score misses its target or its margin."""
    scores = _scores(model, X)
    if not hasattr(model, "classes_"):
        return np.abs(scores - y[:, None])
    return (1 - scores * (2 * (y[:, None] == model.classes_[-scores.shape[1] :]) - 1)).clip(0)


def logistic(library: Library, X: Any, y: np.ndarray, threads: int, l1_ratio: float, solver: str) -> Calls:
    """Only scikit-learn is told the `solver`, which is its fastest for the workload."""
    if library.name == GLUM:
        model = import_module("glum").GeneralizedLinearRegressor(family="binomial", alpha=1 / len(y), l1_ratio=l1_ratio)
    elif library.name == SKGLM:
        model = import_module("skglm").SparseLogisticRegression(alpha=1 / len(y), l1_ratio=l1_ratio)
    else:
        given = {"solver": solver} if library.name == SKLEARN else {}
        model = library.build("linear_model.LogisticRegression", {"l1_ratio": l1_ratio, **given})

    def objective() -> float:
        penalty = l1_ratio * np.abs(model.coef_).sum() + (1 - l1_ratio) * np.square(model.coef_).sum() / 2
        return _log_loss(_scores(model, X), y) + penalty

    return _calls(model, X, y, objective)


def machine(library: Library, X: Any, y: np.ndarray, threads: int, name: str, loss: str) -> Calls:
    model = library.build(f"svm.{name}", {"loss": loss, "random_state": 0})

    def objective() -> float:
        squares = np.square(model.coef_).sum() + np.square(model.intercept_).sum()
        return (_errors(model, X, y) ** (1 + loss.startswith("squared"))).sum() + squares / 2

    return _calls(model, X, y, objective)


def stochastic(library: Library, X: Any, y: np.ndarray, threads: int, name: str, **parameters: Any) -> Calls:
    model = library.build(f"linear_model.{name}", {"tol": None, "random_state": 0, **parameters})
    library.set_threads(model, threads)

    def objective() -> float:
        if model.loss == "log_loss":
            loss = _log_loss(_scores(model, X), y)
        else:
            loss = _errors(model, X, y).sum() if model.loss == "hinge" else np.square(_errors(model, X, y)).sum() / 2
        return loss / len(y) + model.alpha * np.square(model.coef_).sum() / 2

    return _calls(model, X, y, objective)


def network(library: Library, X: Any, y: np.ndarray, threads: int, name: str, **parameters: Any) -> Calls:
    model = library.build(f"neural_network.{name}", {"random_state": 0, "n_iter_no_change": np.inf, **parameters})
    return _calls(model, X, y, lambda: model.loss_)


def _logistic(sample: Sample, l1_ratio: float, solver: str, *peers: str) -> Workload:
    label = f"LogisticRegression, {'L1' if l1_ratio else 'L2'}"
    return contest(label, logistic, sample, peers, l1_ratio=l1_ratio, solver=solver)


def _machine(sample: Sample, loss: str = "squared_hinge") -> Workload:
    name = "LinearSVC" if "hinge" in loss else "LinearSVR"
    return contest(f"{name}, {loss}", machine, sample, [SKLEARN], name=name, loss=loss)


def _stochastic(sample: Sample, loss: str, epochs: int) -> Workload:
    name = "SGDRegressor" if loss == "squared_error" else "SGDClassifier"
    return contest(
        f"{name}, {loss}, {epochs} epochs", stochastic, sample, [SKLEARN], name=name, loss=loss, max_iter=epochs
    )


def _network(sample: Sample, sizes: tuple[int, ...], solver: str, steps: int) -> Workload:
    name = "MLPRegressor" if "regression" in sample.name else "MLPClassifier"
    label = f"{name} {'x'.join(map(str, sizes))}, {solver}, {steps} {'steps' if solver == 'lbfgs' else 'epochs'}"
    return contest(
        label, network, sample, [SKLEARN], name=name, hidden_layer_sizes=sizes, solver=solver, max_iter=steps
    )


_LOGISTIC = [
    _logistic(linear.TALL_BINARY, 0, "newton-cholesky", SKLEARN, INTELEX, GLUM),
    _logistic(linear.TALL_BINARY, 1, "liblinear", GLUM),
    _logistic(MEDIUM_CLASSES, 0, "lbfgs", SKLEARN, INTELEX),
    _logistic(linear.WIDE_BINARY, 0, "lbfgs", SKLEARN, INTELEX),
    _logistic(linear.WIDE_BINARY, 1, "liblinear", SKLEARN),
    _logistic(linear.TEXT_BINARY, 0, "newton-cg", SKLEARN),
    _logistic(linear.TEXT_BINARY, 1, "liblinear", SKLEARN, SKGLM),
]
_MACHINES = [
    *map(_machine, (linear.TALL_BINARY, linear.WIDE_BINARY, linear.TEXT_BINARY)),
    _machine(MEDIUM, "hinge"),
    _machine(linear.TEXT_BINARY, "hinge"),
    _machine(linear.TEXT, "epsilon_insensitive"),
]
_STOCHASTIC = [
    _stochastic(linear.TALL_BINARY, "hinge", 5),
    _stochastic(linear.TALL, "squared_error", 5),
    _stochastic(linear.WIDE_BINARY, "hinge", 20),
    _stochastic(linear.TEXT_BINARY, "log_loss", 10),
    _stochastic(linear.TEXT_CLASSES, "hinge", 5),
]
_NETWORKS = [
    _network(MEDIUM, (100,), "adam", 5),
    _network(NARROW, (64, 64), "sgd", 5),
    _network(NARROW, (50,), "lbfgs", 20),
    _network(IMAGES, (256, 128), "adam", 3),
    _network(linear.TALL_BINARY, (100,), "adam", 1),
    _network(linear.WIDE_BINARY, (100,), "adam", 5),
    _network(FEW_TEXTS, (100,), "adam", 1),
]
_SMALL = [
    _logistic(linear.SMALL_BINARY, 0, "lbfgs", SKLEARN),
    _logistic(linear.SMALL_CLASSES, 0, "lbfgs", SKLEARN),
    _machine(linear.SMALL_BINARY),
    _stochastic(linear.SMALL_BINARY, "hinge", 50),
    _network(linear.SMALL_BINARY, (100,), "adam", 200),
]
_section = partial(Section, in_headline=True, quality="objective")

SECTIONS = [
    _section("logistic-fit", "Logistic regression: fit", Measure.FIT, _LOGISTIC, None, 2),
    _section("linear-svm-fit", "Linear SVMs: fit", Measure.FIT, _MACHINES, None, 2),
    _section("sgd-fit", "Stochastic gradient descent: fit", Measure.FIT, _STOCHASTIC, SKLEARN, 2),
    _section("network-fit", "Networks: fit", Measure.FIT, _NETWORKS, SKLEARN, 2, quality="loss"),
    _section("descent-small", "Descent: fit on 300 rows", Measure.FIT, _SMALL, SKLEARN, 3),
    _section("descent-row", "Descent: one row", Measure.ONE_ROW, _SMALL, SKLEARN, 3),
]
