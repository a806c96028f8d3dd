"""DBSCAN, hierarchical clustering, and the scores that judge clusters."""

from importlib import import_module
from typing import Any

import numpy as np
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph

from benchmarks.libraries import Library
from benchmarks.samples import Data, Sample, bundled, letter
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import INTELEX, SKLEARN, Section, Workload, contest

FASTCLUSTER = "fastcluster"
_LINKAGES = ("single", "ward", "complete", "average")


def blobs(rows: int, draw: np.random.Generator, columns: int, deviation: float) -> Data:
    """Ten, with centres from -10 to 10 in each column."""
    return make_blobs(rows, columns, centers=10, cluster_std=deviation, random_state=0)


def copies(rows: int, draw: np.random.Generator) -> Data:
    """Of 81 distinct rows."""
    return draw.integers(3, size=(rows, 4)).astype(float), None


def by_density(library: Library, X: Any, y: Any, threads: int, dtype: str, **parameters: Any) -> Calls:
    X, model = X.astype(dtype), library.build("cluster.DBSCAN", parameters | {"n_jobs": threads})
    if parameters.get("metric") == "precomputed":
        X = pairwise_distances(X)
    return Calls(lambda: model.fit(X), quality=lambda: len(model.core_sample_indices_))


def by_linkage(library: Library, X: Any, y: Any, threads: int, dtype: str, neighbours: int, **parameters: Any) -> Calls:
    X, linkage, heights = X.astype(dtype), parameters["linkage"], []
    if library.name == FASTCLUSTER:  # the faster of its two functions, where both have the method
        link = getattr(import_module(FASTCLUSTER), "linkage_vector" if linkage in ("single", "ward") else "linkage")
        return Calls(lambda: heights.append(link(X, linkage)[:, 2]), quality=lambda: float(heights[-1].sum()))
    if neighbours:
        parameters["connectivity"] = kneighbors_graph(X, neighbours)
    model = library.build("cluster.AgglomerativeClustering", parameters | {"compute_distances": True})
    return Calls(lambda: model.fit(X), quality=lambda: float(model.distances_.sum()))


def judge(library: Library, X: Any, y: Any, threads: int, score: str, dtype: str) -> Calls:
    X, function, found = X.astype(dtype), getattr(import_module(f"{library.package}.metrics"), score), []
    return Calls(lambda: found.append(function(X, y)), quality=lambda: found[-1])


def dbscan(sample: Sample, eps: float, *peers: str, dtype: str = "float64", **parameters: Any) -> Workload:
    label = ", ".join([f"DBSCAN, eps={eps}", *(f"{key}={value}" for key, value in parameters.items()), dtype])
    return contest(label, by_density, sample, peers, dtype=dtype, eps=eps, **parameters)


def linked(
    sample: Sample, linkage: str, peer: str, dtype: str = "float64", neighbours: int = 0, **more: Any
) -> Workload:
    label = ", ".join(
        [f"{linkage} linkage", *more.values(), *[f"along {neighbours} neighbours"] * bool(neighbours), dtype]
    )
    return contest(label, by_linkage, sample, [peer], dtype=dtype, neighbours=neighbours, linkage=linkage, **more)


def scored(sample: Sample, score: str, dtype: str = "float64") -> Workload:
    return contest(f"{score}, {dtype}", judge, sample, [SKLEARN], score=score, dtype=dtype)


LETTER, IRIS = Sample("letter", 20_000, letter, file="letter.csv"), Sample("iris", 150, bundled, (load_iris,))
SEPARATED_3 = Sample("100kx3-separated", 100_000, blobs, (3, 0.5))
OVERLAPPING_3 = Sample("100kx3-overlapping", 100_000, blobs, (3, 4))
SEPARATED_20 = Sample("50kx20-separated", 50_000, blobs, (20, 1))
OVERLAPPING_20 = Sample("50kx20-overlapping", 50_000, blobs, (20, 6))
SEPARATED_10 = Sample("20kx10-separated", 20_000, blobs, (10, 1))
OVERLAPPING_10 = Sample("20kx10-overlapping", 20_000, blobs, (10, 6))
PLANE, LONG = Sample("1Mx2-blobs", 1_000_000, blobs, (2, 1)), Sample("1Mx20-blobs", 1_000_000, blobs, (20, 3))
WIDE, COPIES = Sample("3kx384-blobs", 3000, blobs, (384, 6)), Sample("6kx4-copies", 6000, copies)
SMALL = Sample("3kx10-overlapping", 3000, blobs, (10, 6))

_DENSE = [
    dbscan(sample, eps, SKLEARN, INTELEX, dtype=dtype)
    for sample, eps, dtype in [
        (SEPARATED_3, 0.12, "float64"),
        (OVERLAPPING_3, 0.6, "float32"),
        (SEPARATED_20, 4, "float64"),
        (OVERLAPPING_20, 24, "float64"),
        (OVERLAPPING_20, 24, "float32"),
    ]
]
_OTHER_DENSE = [
    dbscan(PLANE, 1),
    dbscan(PLANE, 1, min_samples=20_000),
    dbscan(LETTER, 3, SKLEARN, INTELEX),
    dbscan(IRIS, 0.5, SKLEARN),
    dbscan(SMALL, 50, SKLEARN, metric="manhattan"),
    dbscan(SMALL, 20, SKLEARN, metric="precomputed"),
    dbscan(WIDE, 0.47, SKLEARN, metric="cosine", dtype="float32"),
    dbscan(COPIES, 0.5, SKLEARN),
]
_LINKED = [linked(OVERLAPPING_10, linkage, FASTCLUSTER) for linkage in _LINKAGES]
_LINKED += [linked(SEPARATED_10, linkage, FASTCLUSTER, "float32") for linkage in _LINKAGES]
_OTHER_LINKED = [
    linked(IRIS, "ward", SKLEARN),
    linked(WIDE, "ward", SKLEARN),
    linked(WIDE, "average", SKLEARN, metric="cosine"),
    linked(COPIES, "average", SKLEARN),
    linked(SMALL, "average", SKLEARN, metric="cosine"),
    linked(SMALL, "single", SKLEARN, metric="canberra"),
    linked(SMALL, "ward", SKLEARN, neighbours=10),
]
_OTHER_SCORES = [
    scored(LETTER, "silhouette_score", "float32"),
    scored(IRIS, "silhouette_score"),
    scored(LONG, "calinski_harabasz_score"),
    scored(LONG, "davies_bouldin_score"),
]


def _section(name: str, title: str, workloads: list[Workload], quality: str, target: float | None = None) -> Section:
    """With a target of its own, it counts towards the headline."""
    return Section(name, title, Measure.FIT, workloads, None, target or 2, bool(target), quality)


SECTIONS = [
    _section("dbscan-fit", "DBSCAN", _DENSE, "cores", 3),
    _section("dbscan-others", "DBSCAN: other shapes and metrics", _OTHER_DENSE, "cores"),
    _section("linkage-fit", "Linkage", _LINKED, "sum of heights", 2),
    _section("linkage-others", "Linkage: other shapes and metrics", _OTHER_LINKED, "sum of heights"),
    _section("judging-silhouette", "Silhouette", [scored(OVERLAPPING_20, "silhouette_score")], "score", 5),
    _section("judging-others", "Scores of clusters: other shapes", _OTHER_SCORES, "score"),
]
