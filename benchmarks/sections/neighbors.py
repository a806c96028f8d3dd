"""Distances and neighbours."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_classification

from benchmarks.libraries import ROUTES, Library, UnfairRunError
from benchmarks.samples import Data, Sample, bundled, letter
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import FAISS, INTELEX, PYKDTREE, SCIPY, SKLEARN, Section, contest

K = 5
CHECKED_QUERIES = 100


def classes(rows: int, draw: np.random.Generator, columns: int, dtype: str = "float64") -> Data:
    X, y = make_classification(rows, columns, n_informative=columns // 2, n_redundant=0, random_state=0)
    return X.astype(dtype), y


def normal(rows: int, draw: np.random.Generator, columns: int, dtype: str = "float64") -> Data:
    return draw.normal(size=(rows, columns)).astype(dtype), None


def flat(rows: int, draw: np.random.Generator, columns: int, filled: int) -> Data:
    """Rows that fill only a few dimensions, turned at random."""
    return draw.normal(size=(rows, filled)) @ draw.normal(size=(filled, columns)), None


def flags(rows: int, draw: np.random.Generator, columns: int) -> Data:
    return draw.random((rows, columns)) < 0.3, None


def with_gaps(rows: int, draw: np.random.Generator, columns: int) -> Data:
    X, y = classes(rows, draw, columns)
    return np.where(draw.random(X.shape) < 0.05, np.nan, X), y


def messages(rows: int, draw: np.random.Generator, path: Path) -> Data:
    texts = import_module("polars").read_csv(path)["text"][:rows].to_list()
    return import_module("sklearn.feature_extraction.text").TfidfVectorizer().fit_transform(texts), None


def _parted(X: Any, share: float) -> tuple[Any, Any]:
    """Training rows, and the last `share` of all as queries."""
    n_rows = round(X.shape[0] * (1 - share))
    return X[:n_rows], X[n_rows:]


def _options(metric: str, rows: Any, p: float | None) -> dict[str, Any]:
    """scikit-learn does not learn these."""
    if metric in ("seuclidean", "mahalanobis"):
        rows = rows.astype(np.float64)
        return {"V": rows.var(axis=0, ddof=1)} if metric == "seuclidean" else {"VI": np.linalg.inv(np.cov(rows.T))}
    return {} if p is None else {"p": p}


def _share_exact(library: Library, found: np.ndarray, queries: Any, rows: Any, metric: str, p: float | None) -> float:
    """Of the first queries, those whose neighbours are at the K least float64 distances."""
    queries, found = queries[:CHECKED_QUERIES], found[:CHECKED_QUERIES]
    if metric == "nan_euclidean" or sparse.issparse(rows):
        distances = import_module("sklearn.metrics").pairwise_distances(
            queries.astype(float), rows.astype(float), metric
        )
    else:
        distances = cdist(queries, rows, {"manhattan": "cityblock"}.get(metric, metric), **_options(metric, rows, p))
    least = np.sort(np.partition(distances, K, axis=1)[:, :K], axis=1)
    share = np.isclose(np.take_along_axis(distances, found.astype(np.intp), 1), least, 1e-11, 1e-14).all(axis=1).mean()
    if share < 1 and library.name == "briskit":
        raise UnfairRunError("its neighbours are not those of a float64 search")
    return float(share)


def search(
    library: Library, X: Any, y: Any, threads: int, share: float, metric: str = "euclidean", p: float | None = None
) -> Calls:
    """Fit, then find the neighbours of all queries."""
    (rows, queries), found = _parted(X, share), []

    def by_faiss() -> Any:
        faiss = import_module("faiss")
        index, both = (
            faiss.IndexFlatL2(rows.shape[1]),
            [np.ascontiguousarray(each, np.float32) for each in (rows, queries)],
        )
        if metric == "cosine":
            index, both = faiss.IndexFlatIP(rows.shape[1]), [each.copy() for each in both]
            list(map(faiss.normalize_L2, both))
        index.add(both[0])
        return index.search(both[1], K)

    def by_estimator() -> Any:
        settings = {"metric_params": options or None} if p is None else options
        model = library.build("neighbors.NearestNeighbors", {"metric": metric, "n_jobs": threads, **settings})
        return (
            model.set_params(algorithm="auto" if library.name == "briskit" else "brute")
            .fit(rows)
            .kneighbors(queries, K)
        )

    options, run = _options(metric, rows, p), by_faiss if library.name == FAISS else by_estimator
    return Calls(
        lambda: found.append(run()[1][:CHECKED_QUERIES].copy()),
        quality=lambda: _share_exact(library, found[-1], queries, rows, metric, p),
    )


def tree_search(library: Library, X: Any, y: Any, threads: int, share: float) -> Calls:
    """Build a tree, then find the neighbours of all queries."""
    (rows, queries), found = _parted(X, share), []

    def run() -> Any:
        if library.name == SCIPY:  # the faster of its two ways to build
            tree = import_module("scipy.spatial").KDTree(rows, balanced_tree=False, compact_nodes=False)
            return tree.query(queries, K, workers=threads)
        if library.name == INTELEX:
            model = library.build("neighbors.NearestNeighbors", {"algorithm": "kd_tree", "n_jobs": threads})
            return model.fit(rows).kneighbors(queries, K)
        return (
            import_module("briskit.neighbors" if library.name == "briskit" else "pykdtree.kdtree")
            .KDTree(rows)
            .query(queries, K)
        )

    return Calls(
        lambda: found.append(run()[1][:CHECKED_QUERIES].copy()),
        quality=lambda: _share_exact(library, found[-1], queries, rows, "euclidean", None),
    )


def by_route(library: Library, X: Any, y: Any, threads: int, share: float) -> Calls:
    (rows, queries), algorithm = _parted(X, share), library.name.partition(", ")[2] or "auto"
    model = library.build("neighbors.NearestNeighbors", {"algorithm": algorithm, "n_jobs": threads})
    return Calls(
        lambda: model.fit(rows).kneighbors(queries),
        quality=lambda: _share_exact(
            library, model.kneighbors(queries[:CHECKED_QUERIES])[1], queries, rows, "euclidean", None
        ),
    )


def classify(library: Library, X: Any, y: Any, threads: int, predicts_too: bool = False) -> Calls:
    model = library.build("neighbors.KNeighborsClassifier", {"n_jobs": threads})
    query = X[:1] + X[1:2] / 8
    fit = (lambda: model.fit(X, y).predict(X)) if predicts_too else partial(model.fit, X, y)
    return Calls(fit, one_row=partial(model.predict, query), quality=lambda: model.score(X[:500], y[:500]))


def by_radius(library: Library, X: Any, y: Any, threads: int, share: float, radius: float) -> Calls:
    (rows, queries), counts = _parted(X, share), []
    model = library.build("neighbors.NearestNeighbors", {"radius": radius, "n_jobs": threads})
    return Calls(
        lambda: counts.append(sum(map(len, model.fit(rows).radius_neighbors(queries)[1]))),
        quality=lambda: counts[-1] / queries.shape[0],
    )


def matrix(library: Library, X: Any, y: Any, threads: int, metric: str) -> Calls:
    measure = partial(import_module(f"{library.package}.metrics").pairwise_distances, metric=metric, n_jobs=threads)
    return Calls(partial(measure, *_parted(X, 0.5)), quality=lambda: float(measure(X[:200], X[-200:]).mean()))


def _tall(dtype: str) -> Sample:
    return Sample(f"100kx30-{dtype}", 110_000, classes, (30, dtype))


def _wide(dtype: str) -> Sample:
    return Sample(f"20kx300-{dtype}", 30_000, classes, (300, dtype))


def _letter(dtype: str) -> Sample:
    return Sample(f"letter-{dtype}", 20_000, letter, (dtype,), "letter.csv")


def _searches(*samples: tuple[Sample, float]) -> list[Any]:
    return [
        contest(
            f"{metric}, {round(sample.rows * share) // 1000}k queries",
            search,
            sample,
            (INTELEX, SKLEARN, FAISS),
            share=share,
            metric=metric,
        )
        for sample, share in samples
        for metric in ("euclidean", "cosine")
    ]


_SMALLER, _IRIS = Sample("20kx30", 22_000, classes, (30,)), Sample("iris", 150, bundled, (load_iris,))
_METRICS = [
    *(
        contest(metric, search, _SMALLER, [SKLEARN], share=1 / 11, metric=metric)
        for metric in ("manhattan", "chebyshev", "seuclidean")
    ),
    contest("mahalanobis", search, Sample("5kx30", 6000, classes, (30,)), [SKLEARN], share=1 / 6, metric="mahalanobis"),
    *(
        contest(f"minkowski, p={p}", search, _SMALLER, [SKLEARN], share=1 / 11, metric="minkowski", p=p)
        for p in (3, 1.5)
    ),
    *(
        contest(metric, search, Sample("20kx64-flags", 22_000, flags, (64,)), [SKLEARN], share=1 / 11, metric=metric)
        for metric in ("hamming", "jaccard")
    ),
    contest(
        "nan_euclidean",
        search,
        Sample("20kx30-gaps", 22_000, with_gaps, (30,)),
        [SKLEARN],
        share=1 / 11,
        metric="nan_euclidean",
    ),
    contest("manhattan", search, _letter("float64"), [SKLEARN], share=0.25, metric="manhattan"),
    contest(
        "cosine",
        search,
        Sample("sms_spam-tfidf", 5574, messages, (), "sms_spam.csv"),
        [SKLEARN],
        share=0.25,
        metric="cosine",
    ),
    *(
        contest(
            label,
            search,
            Sample("5kx30-float32", 6000, classes, (30, "float32")),
            [SKLEARN],
            share=1 / 6,
            metric=label.partition(",")[0],
            p=p,
        )
        for label, p in (
            *((name, None) for name in ("manhattan", "chebyshev", "seuclidean", "mahalanobis", "nan_euclidean")),
            ("minkowski, p=3", 3),
        )
    ),
    contest("chebyshev", search, _letter("float32"), [SKLEARN], share=0.25, metric="chebyshev"),
]
_TREES = [
    contest(
        f"{queries // 1000}k queries",
        tree_search,
        Sample(f"{rows // 1000}kx{columns}-{dtype}", rows + queries, normal, (columns, dtype)),
        (INTELEX, SCIPY, PYKDTREE),
        share=queries / (rows + queries),
    )
    for rows, columns, queries in ((500_000, 3, 10_000), (500_000, 3, 100_000), (100_000, 8, 10_000))
    for dtype in ("float64", "float32")
]
_BY_DIMENSION = [
    *(Sample(f"100kx{columns}-normal", 110_000, normal, (columns,)) for columns in (1, 3, 6, 8, 10, 15)),
    *(Sample(f"20kx{columns}-normal", 22_000, normal, (columns,)) for columns in (5, 30, 100)),
    *(
        Sample(f"100kx{columns}-flat-{filled}", 110_000, flat, (columns, filled))
        for columns, filled in ((30, 7), (100, 4))
    ),
]
_ROUTES = [contest("a tenth as many queries", by_route, sample, list(ROUTES), share=1 / 11) for sample in _BY_DIMENSION]
_ONE_QUERY = [
    contest("KNeighborsClassifier", classify, sample, [SKLEARN])
    for sample in (_IRIS, _letter("float64"), _tall("float64"), _tall("float32"), _wide("float64"))
]
_SMALL = [contest("KNeighborsClassifier", classify, _IRIS, [SKLEARN], predicts_too=True)]
_RADII = [
    contest("radius 0.1", by_radius, Sample("100kx3", 110_000, normal, (3,)), [SKLEARN], share=1 / 11, radius=0.1),
    contest("radius 9", by_radius, _SMALLER, [SKLEARN], share=1 / 11, radius=9.0),
]
_MATRICES = [
    contest(metric, matrix, Sample(f"4kx{columns}-twice", 8000, classes, (columns,)), [SKLEARN], metric=metric)
    for columns, metric in ((30, "euclidean"), (300, "euclidean"), (30, "cosine"), (30, "manhattan"))
]

_section = partial(Section, in_headline=True, quality="share exact")
SECTIONS = [
    _section(
        "knn-float64",
        "Neighbours in float64",
        Measure.FIT,
        _searches((_tall("float64"), 1 / 11), (_letter("float64"), 0.5)),
        None,
        4,
    ),
    _section(
        "knn-wide", "Neighbours in float64, 300 columns", Measure.FIT, _searches((_wide("float64"), 1 / 3)), None, 2
    ),
    _section(
        "knn-float32",
        "Neighbours in float32",
        Measure.FIT,
        _searches((_tall("float32"), 1 / 11), (_wide("float32"), 1 / 3), (_letter("float32"), 0.5)),
        None,
        2,
    ),
    _section("knn-metrics", "Neighbours by other metrics", Measure.FIT, _METRICS, SKLEARN, 4),
    _section("knn-tree", "kd-tree: build and query", Measure.FIT, _TREES, None, 2),
    _section("knn-row", "Neighbours: one query", Measure.ONE_ROW, _ONE_QUERY, SKLEARN, 3),
    _section("knn-small", "Neighbours: fit and predict on iris", Measure.FIT, _SMALL, SKLEARN, 3, quality="accuracy"),
    Section("knn-auto", "The automatic route", Measure.FIT, _ROUTES, None, 1 / 1.3, quality="share exact"),
    Section("knn-radius", "Neighbours within a radius", Measure.FIT, _RADII, SKLEARN, 2, quality="neighbours a query"),
    Section("knn-matrix", "Matrices of distances", Measure.FIT, _MATRICES, SKLEARN, 2, quality="mean distance"),
]
