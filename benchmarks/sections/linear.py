"""Least squares, ridge and projections, and the samples that all linear models share."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.libraries import Library
from benchmarks.samples import Data, Sample
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import INTELEX, SKLEARN, Section, Workload, contest

_FACTORS = 20


def correlated(rows: int, draw: np.random.Generator, columns: int, classes: int = 0) -> Data:
    """Twenty hidden factors of falling strength make half of the variance. Up to 50 columns matter to the target."""
    loadings = draw.normal(size=(_FACTORS, columns)) * 0.85 ** np.arange(_FACTORS)[:, None]
    loadings /= np.sqrt(np.square(loadings).sum(axis=0).mean())
    X, means = draw.standard_normal((rows, columns)), draw.normal(size=columns)
    for block in np.array_split(X, max(1, X.size >> 16)):
        block += draw.standard_normal((len(block), _FACTORS)) @ loadings + means
    return X, _target(X, draw, draw.permutation(columns)[: min(50, max(3, columns // 4))], classes)


def text_like(rows: int, draw: np.random.Generator, columns: int, classes: int = 0) -> Data:
    """TF-IDF rows of unit length. Of 60 words drawn by Zipf's law, a third are shifted by one of twenty topics."""
    words = (10 * (columns / 10 + 1) ** draw.random((rows, 60)) - 10).astype(np.int32)
    topics = (_FACTORS * draw.random((rows, 1)) ** 2).astype(np.int32)
    words[:, :20] = (words[:, :20] + 100 * topics) % columns
    starts = np.arange(0, words.size + 1, 60, dtype=np.int32)
    X = sparse.csr_matrix((np.ones(words.size), words.ravel(), starts), shape=(rows, columns))
    X.sum_duplicates()
    X.data *= (1 + np.log((1 + rows) / (1 + np.bincount(X.indices, minlength=columns))))[X.indices]
    X.data /= np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])).repeat(np.diff(X.indptr))
    return X, _target(X, draw, draw.permutation(columns // 10)[: columns // 100], classes)


def _target(X: Any, draw: np.random.Generator, used: np.ndarray, classes: int) -> np.ndarray:
    """A number of which the columns explain 80%, or classes drawn from a logistic model."""
    truth = np.zeros((X.shape[1], max(1, classes)))
    truth[used] = draw.normal(size=(len(used), truth.shape[1]))
    scores = X @ truth
    scores = 2 * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    if classes:
        return (scores + draw.gumbel(size=scores.shape)).argmax(axis=1)
    return 3 + scores[:, 0] + draw.normal(size=len(scores))


def _samples(task: str, classes: int) -> tuple[Sample, ...]:
    return (
        Sample(f"500kx100-{task}", 500_000, correlated, (100, classes)),
        Sample(f"2kx5k-{task}", 2000, correlated, (5000, classes)),
        Sample(f"100kx50k-text-{task}", 100_000, text_like, (50_000, classes)),
        Sample(f"300x10-{task}", 300, correlated, (10, classes)),
    )


TALL, WIDE, TEXT, SMALL = _samples("regression", 0)
TALL_BINARY, WIDE_BINARY, TEXT_BINARY, SMALL_BINARY = _samples("2class", 2)
TALL_CLASSES, WIDE_CLASSES, TEXT_CLASSES, SMALL_CLASSES = _samples("5class", 5)


def regress(library: Library, X: Any, y: np.ndarray, threads: int, name: str) -> Calls:
    model = library.build(f"linear_model.{name}", {})

    def objective() -> float:
        alpha = getattr(model, "alpha_", getattr(model, "alpha", 0))
        return float(np.square(X @ model.coef_ + model.intercept_ - y).sum() + alpha * np.square(model.coef_).sum())

    return Calls(partial(model.fit, X, y), partial(model.predict, X), partial(model.predict, X[:1]), objective)


def decompose(library: Library, X: Any, y: np.ndarray, threads: int, n_components: int) -> Calls:
    model = library.build("decomposition.PCA", {"n_components": n_components, "random_state": 0})

    def unexplained() -> float:
        return float(1 - model.explained_variance_ratio_.sum())

    return Calls(partial(model.fit, X), partial(model.transform, X), partial(model.transform, X[:1]), unexplained)


def discriminate(library: Library, X: Any, y: np.ndarray, threads: int) -> Calls:
    model = library.build("discriminant_analysis.LinearDiscriminantAnalysis", {})

    def loss() -> float:
        return float(-model.predict_log_proba(X)[np.arange(len(y)), y].mean())

    return Calls(partial(model.fit, X, y), partial(model.predict, X), partial(model.predict, X[:1]), loss)


def _regression(name: str, sample: Sample, *peers: str) -> Workload:
    return contest(name, regress, sample, (SKLEARN, *peers), name=name)


def _pca(n_components: int, sample: Sample, *peers: str) -> Workload:
    return contest(f"PCA({n_components})", decompose, sample, (SKLEARN, *peers), n_components=n_components)


def _lda(sample: Sample) -> Workload:
    return contest("LinearDiscriminantAnalysis", discriminate, sample, (SKLEARN,))


_LINES = ("LinearRegression", "Ridge")
_TALL = [*(_regression(name, TALL, INTELEX) for name in _LINES), _pca(10, TALL, INTELEX), _lda(TALL_CLASSES)]
_WIDE = [_regression("LinearRegression", WIDE), _regression("Ridge", WIDE, INTELEX), _pca(10, WIDE), _lda(WIDE_CLASSES)]
_TEXT = [*(_regression(name, TEXT) for name in _LINES), _pca(10, TEXT)]
_SMALL = [*(_regression(name, SMALL) for name in (*_LINES, "RidgeCV")), _pca(5, SMALL), _lda(SMALL_CLASSES)]
_CHOOSING = [_regression("RidgeCV", sample) for sample in (TALL, WIDE)]

_section = partial(Section, quality="loss")
SECTIONS = [
    _section("moments-fit", "Least squares and projections: fit", Measure.FIT, _TALL + _WIDE + _TEXT, None, 2, True),
    _section("moments-small", "The same on a few hundred rows", Measure.FIT, _SMALL, SKLEARN, 3, True),
    _section("moments-row", "Least squares and projections: one row", Measure.ONE_ROW, _TALL + _TEXT, SKLEARN, 3, True),
    _section("moments-batch", "Least squares and projections: all rows", Measure.BATCH, _TALL + _TEXT, None, 2),
    _section("moments-cv", "RidgeCV, leaving out each row: fit", Measure.FIT, _CHOOSING, SKLEARN, 2),
]
