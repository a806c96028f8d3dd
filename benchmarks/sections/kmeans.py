"""KMeans, MiniBatchKMeans and BisectingKMeans."""

from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_iris

from benchmarks.libraries import Library
from benchmarks.samples import Data, Sample, bundled, letter
from benchmarks.sections.linear import text_like
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import FAISS, INTELEX, SKLEARN, Section, Workload, contest

FIXED_ROUNDS = 30


def groups(rows: int, draw: np.random.Generator, columns: int, count: int, spread: float, dtype: str) -> Data:
    """Of deviation 1, around centres of deviation `spread`."""
    centres = draw.normal(0, spread, (count, columns))
    return (centres[draw.integers(count, size=rows)] + draw.normal(size=(rows, columns))).astype(dtype), None


def inertia(X: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> float:
    """In float64 for every library."""
    return float(np.square(X - centres.astype(np.float64)[labels]).sum())


def cluster(library: Library, X: Any, y: Any, threads: int, estimator: str, k: int, fixed: bool) -> Calls:
    """Fixed rounds start from the first rows."""
    if library.name == FAISS:
        return _by_faiss(X, k, fixed)
    rounds = {"init": X[:k].copy(), "max_iter": FIXED_ROUNDS, "tol": 0} if fixed else {}
    model, row = library.build(f"cluster.{estimator}", {"n_clusters": k, "random_state": 0, **rounds}), X[:1]
    return Calls(
        lambda: model.fit(X),
        lambda: model.predict(X),
        lambda: model.predict(row),
        lambda: model.inertia_ if sparse.issparse(X) else inertia(X, model.cluster_centers_, model.labels_),
    )


def _by_faiss(X: np.ndarray, k: int, fixed: bool) -> Calls:
    """It would otherwise fit a sample of 256 rows a cluster. Neither its float32 copy nor its labels are timed."""
    rounds = {"niter": FIXED_ROUNDS} if fixed else {}
    model = import_module("faiss").Kmeans(
        X.shape[1], k, min_points_per_centroid=1, max_points_per_centroid=len(X), **rounds
    )
    short = X.astype(np.float32)
    return Calls(
        lambda: model.train(short, init_centroids=short[:k] if fixed else None),
        quality=lambda: inertia(X, model.centroids, model.assign(short)[1]),
    )


def _work(estimator: str, sample: Sample, k: int, *peers: str, fixed: bool = False) -> Workload:
    label = f"{estimator}, k={k}" + f", {FIXED_ROUNDS} rounds" * fixed
    return contest(label, cluster, sample, peers, estimator=estimator, k=k, fixed=fixed)


def _table(shape: str, kind: str, dtype: str) -> tuple[Sample, int]:
    rows, columns, k, separated, overlapping = {"300kx32": (300_000, 32, 64, 3, 0.5), "2Mx4": (2_000_000, 4, 8, 8, 1)}[
        shape
    ]
    spread = separated if kind == "separated" else overlapping
    return Sample(f"{shape}-{kind}-{dtype}", rows, groups, (columns, k, spread, dtype)), k


_SHAPES = "300kx32", "2Mx4"
_TWO_KINDS = [
    _table(shape, *kind) for shape in _SHAPES for kind in (("separated", "float64"), ("overlapping", "float32"))
]
_LETTER = Sample("letter", 20_000, letter, file="letter.csv"), 26
_IRIS = Sample("iris", 150, bundled, (load_iris,)), 3
_TEXT = Sample("20kx50k-text", 20_000, text_like, (50_000, 20)), 20
_WIDE = Sample("10kx784-float32", 10_000, groups, (784, 10, 0.15, "float32")), 10
_MANY = Sample("30kx32-float32", 30_000, groups, (32, 300, 1, "float32")), 500
_RELATIVES = "MiniBatchKMeans", "BisectingKMeans"

_ROUNDS = [_work("KMeans", *table, SKLEARN, INTELEX, FAISS, fixed=True) for table in _TWO_KINDS]
_DEFAULTS = [_work("KMeans", *table, SKLEARN, INTELEX) for table in _TWO_KINDS]
_FAISS_DEFAULTS = [_work("KMeans", *table, FAISS) for table in _TWO_KINDS]
_LARGE_RELATIVES = [_work(name, *table, SKLEARN) for name in _RELATIVES for table in (_TWO_KINDS[1], _LETTER)]
_OTHERS = [
    *(_work("KMeans", *table, SKLEARN) for table in (_IRIS, _LETTER, _TEXT, _WIDE, _MANY)),
    *(_work(name, *table, SKLEARN) for name in _RELATIVES for table in (_TEXT, _WIDE)),
]


def _section(name: str, title: str, measure: Measure, workloads: list[Workload], in_headline: bool = False) -> Section:
    target = 3 if in_headline else 2
    return Section(f"kmeans-{name}", f"K-means: {title}", measure, workloads, None, target, in_headline, "inertia")


SECTIONS = [
    _section("rounds", "fixed rounds", Measure.FIT, _ROUNDS, in_headline=True),
    _section("defaults", "fit with defaults", Measure.FIT, _DEFAULTS, in_headline=True),
    _section("relatives", "mini-batch and bisecting", Measure.FIT, _LARGE_RELATIVES, in_headline=True),
    _section("faiss", "defaults against faiss's 25 rounds", Measure.FIT, _FAISS_DEFAULTS),
    _section("others", "fit of other shapes", Measure.FIT, _OTHERS),
    _section("predict", "predict", Measure.BATCH, _OTHERS[:5]),
    _section("row", "one row", Measure.ONE_ROW, _OTHERS[:5]),
]
