"""The lasso and the elastic net."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import KFold

from benchmarks.libraries import Library
from benchmarks.samples import Sample
from benchmarks.sections.linear import SMALL, TALL, TEXT, WIDE
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import GLUM, INTELEX, SKGLM, SKLEARN, Section, Workload, contest


def fit_one(library: Library, X: Any, y: np.ndarray, threads: int, l1_ratio: float, share: float) -> Calls:
    alpha = share * _least_empty_l1(X, y) / l1_ratio
    if library.name == GLUM:
        model = import_module("glum").GeneralizedLinearRegressor(alpha=alpha, l1_ratio=l1_ratio)
    else:
        home = {SKGLM: "skglm", INTELEX: "sklearnex.preview.linear_model"}.get(library.name)
        module = import_module(home or f"{library.package}.linear_model")
        model = module.Lasso(alpha) if l1_ratio == 1 else module.ElasticNet(alpha, l1_ratio=l1_ratio)

    def objective() -> float:
        coef = np.ravel(model.coef_)
        penalty = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * (coef @ coef) / 2
        return float(np.mean((y - X @ coef - model.intercept_) ** 2) / 2 + alpha * penalty)

    return Calls(partial(model.fit, X, y), None, partial(model.predict, X[:1]), objective)


def search(library: Library, X: Any, y: np.ndarray, threads: int, l1_ratio: float, alphas: int, eps: float) -> Calls:
    """On five folds of consecutive rows, and then on all."""
    grid = _least_empty_l1(X, y) / l1_ratio * np.geomspace(1, eps, alphas)
    if library.name == SKGLM:
        errors = np.empty((alphas, 5))
        return Calls(
            partial(_search_with_skglm, X, y, grid, l1_ratio, errors), quality=lambda: errors.mean(axis=1).min()
        )
    name, more = ("LassoCV", {}) if l1_ratio == 1 else ("ElasticNetCV", {"l1_ratio": l1_ratio})
    model = library.build(f"linear_model.{name}", {"alphas": grid, "n_jobs": threads, **more})
    return Calls(partial(model.fit, X, y), quality=lambda: model.mse_path_.mean(axis=1).min())


def _search_with_skglm(X: Any, y: np.ndarray, grid: np.ndarray, l1_ratio: float, errors: np.ndarray) -> None:
    """Each fold is laid out by columns once, and each fit starts from the last."""
    new_model = partial(import_module("skglm").ElasticNet, l1_ratio=l1_ratio, warm_start=True)
    for fold, (train, test) in enumerate(KFold().split(X)):
        model, held_out = new_model(), X[test]
        rows = X[train].tocsc() if sparse.issparse(X) else np.asfortranarray(X[train])
        for at, alpha in enumerate(grid):
            model.set_params(alpha=alpha).fit(rows, y[train])
            errors[at, fold] = np.mean((held_out @ model.coef_ + model.intercept_ - y[test]) ** 2)
    new_model(grid[errors.mean(axis=1).argmin()]).fit(X, y)


def _least_empty_l1(X: Any, y: np.ndarray) -> float:
    return float(np.abs(X.T @ (y - y.mean())).max() / len(y))


def _fit(sample: Sample, l1_ratio: float, share: float, *peers: str) -> Workload:
    label = f"{'Lasso' if l1_ratio == 1 else 'ElasticNet'}, {share:.0%} of the largest alpha"
    return contest(label, fit_one, sample, peers, l1_ratio=l1_ratio, share=share)


def _search(sample: Sample, l1_ratio: float, alphas: int, eps: float, *peers: str) -> Workload:
    label = f"{'LassoCV' if l1_ratio == 1 else 'ElasticNetCV'}, {alphas} alphas down to {eps:g}"
    return contest(label, search, sample, peers, l1_ratio=l1_ratio, alphas=alphas, eps=eps)


_FITS = [
    _fit(TALL, 1, 0.01, SKLEARN, INTELEX, GLUM),
    _fit(TALL, 0.5, 0.01, INTELEX),
    _fit(WIDE, 1, 0.05, SKLEARN, SKGLM),
    _fit(WIDE, 0.5, 0.02, SKLEARN, SKGLM),
    _fit(TEXT, 1, 0.03, SKLEARN, SKGLM),
]
_SEARCHES = [
    _search(TALL, 0.5, 100, 0.001, SKLEARN),
    _search(WIDE, 1, 10, 0.03, SKLEARN, SKGLM),
    _search(TEXT, 1, 10, 0.01, SKGLM),
]
_SMALL, _SMALL_SEARCH = [_fit(SMALL, 1, 0.01, SKLEARN)], [_search(SMALL, 1, 100, 0.001, SKLEARN)]
_section = partial(Section, in_headline=True, quality="objective")
_ERROR = "held-out error"

SECTIONS = [
    _section("lasso-fit", "Lasso and elastic net: fit", Measure.FIT, _FITS, None, 2),
    _section(
        "lasso-search", "Lasso and elastic net: cross-validation", Measure.FIT, _SEARCHES, None, 2, quality=_ERROR
    ),
    _section("lasso-small", "Lasso: fit on 300 rows", Measure.FIT, _SMALL, SKLEARN, 3),
    _section("lasso-small-search", "LassoCV: fit on 300 rows", Measure.FIT, _SMALL_SEARCH, SKLEARN, 3, quality=_ERROR),
    _section("lasso-row", "Lasso: one row", Measure.ONE_ROW, _SMALL, SKLEARN, 3),
]
