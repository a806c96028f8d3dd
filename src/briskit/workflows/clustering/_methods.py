"""The three ways to find clusters among points. Each ends in anchors, which then place every row."""

import numpy as np

from briskit._table.readings import sample_rows
from briskit.cluster import DBSCAN, AgglomerativeClustering, KMeans, k_distances, suggest_eps
from briskit.cluster._base import NOISE
from briskit.workflows.clustering._anchors import Anchors

TITLES = {"kmeans": "k-means", "hierarchical": "Ward's linkage", "dbscan": "DBSCAN"}
MOST_ROWS = 10_000  # that a hierarchy or DBSCAN is built on, and that k-means tries its starts on

_STARTS = 10
_CENTRES_FOR_GAPS = 30
_NARROWINGS = (1, 0.85, 0.7, 0.6, 0.5, 0.4)
_TOUCHING = 1e-3  # the radius for a table in which every row has many copies
_SMALLEST_CLUSTER, _MOST_NOISE = 0.01, 0.3


def by_kmeans(points: np.ndarray, k: int, seed: int) -> Anchors:
    model = KMeans(k, n_init=_STARTS, random_state=seed).fit(_sample(points, seed))
    if len(points) > MOST_ROWS:
        model = KMeans(k, init=model.cluster_centers_, n_init=1, random_state=seed).fit(points)
    return Anchors(model.cluster_centers_, np.arange(k))


def by_hierarchy(points: np.ndarray, k: int, seed: int) -> Anchors:
    sample = _without_gaps(_sample(points, seed), seed)
    return Anchors(sample, AgglomerativeClustering(k).fit(sample).labels_)


def by_density(points: np.ndarray, has_structure: bool, seed: int) -> Anchors:
    """The radius at the knee often joins clusters that touch. Where there are several, it narrows to part them."""
    sample = _without_gaps(_sample(points, seed), seed)
    min_samples = min(max(5, len(sample) // 200), 20, max(2, len(sample) // 4))
    knee = suggest_eps(sample, min_samples) if k_distances(sample, min_samples)[-1] else _TOUCHING
    first = None
    for narrowing in _NARROWINGS if has_structure else _NARROWINGS[:1]:
        model = DBSCAN(knee * narrowing, min_samples=min_samples).fit(sample)
        sizes = np.bincount(model.labels_ + 1, minlength=2)
        is_large = sizes[1:] >= min(sizes[1:].max(), max(2 * min_samples, _SMALLEST_CLUSTER * len(sample)))
        cores = model.core_sample_indices_[is_large[model.labels_[model.core_sample_indices_]]]
        anchors = Anchors(sample[cores], model.labels_[cores], model.eps)
        first = first or anchors
        if sizes[1:][is_large].sum() < (1 - _MOST_NOISE) * len(sample):
            break
        if is_large.sum() > 1:
            return anchors
    assert first is not None
    return first


def _sample(points: np.ndarray, seed: int) -> np.ndarray:
    return np.asarray(points[sample_rows(len(points), MOST_ROWS, seed)])


def _without_gaps(points: np.ndarray, seed: int) -> np.ndarray:
    """A gap gets the value of the nearest of many centres. The mean would lie between clusters, and bridge them."""
    if not (gaps := np.isnan(points)).any():
        return points
    k = min(_CENTRES_FOR_GAPS, max(1, count_distinct(points) // 10))
    model = KMeans(k, random_state=seed).fit(points)
    return np.where(gaps, model.cluster_centers_[model.labels_], points)


def count_distinct(points: np.ndarray) -> int:
    return len(set(map(bytes, np.nan_to_num(points) + 0.0)))


def largest_first(anchors: Anchors, labels: np.ndarray) -> tuple[Anchors, np.ndarray]:
    """Both, with clusters numbered from 0 by falling size. One that no row has joined is gone."""
    sizes = np.bincount(labels + 1, minlength=anchors.clusters.max() + 2)[1:]
    numbers = np.append(np.argsort(-sizes, kind="stable").argsort(), NOISE)
    kept = sizes[anchors.clusters] > 0
    return Anchors(anchors.points[kept], numbers[anchors.clusters[kept]], anchors.reach), numbers[labels]
