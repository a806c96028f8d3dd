import doctest
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster as theirs
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import RadiusNeighborsTransformer, kneighbors_graph
from sklearn.pipeline import make_pipeline

import briskit
from briskit.cluster import DBSCAN, _eps, dbscan, k_distances, suggest_eps
from briskit.metrics import pairwise_distances
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only


def assert_same_clusters(found, expected):
    np.testing.assert_array_equal(found.core_sample_indices_, expected.core_sample_indices_)
    np.testing.assert_array_equal(found.labels_, expected.labels_)


def from_matrix(distances, eps, min_samples, weights=None):
    distances = np.nan_to_num(distances, nan=1e9)
    np.fill_diagonal(distances, 0)
    return theirs.DBSCAN(eps, min_samples=min_samples, metric="precomputed").fit(distances, sample_weight=weights)


def placed(model, distances):
    """The lowest label among the cores within eps."""
    cores = model.core_sample_indices_
    lowest = np.where(distances[:, cores] <= model.eps, model.labels_[cores], 10**9).min(axis=1, initial=10**9)
    return np.where(lowest == 10**9, -1, lowest)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "spread", "eps"),
    [(40_000, 2, 0.5, 0.02), (6000, 3, 4, 1.2), (3000, 20, 1, 4.4), (3000, 20, 6, 27), (4000, 16, "letter", 3)],
)
def test_labels_and_cores_are_those_of_scikit_learn(n_rows, n_columns, spread, eps, dtype, request):
    if spread == "letter":
        X = pl.read_csv(request.getfixturevalue("data_dir") / "letter.csv").drop("letter")[:n_rows].to_numpy()
    else:
        X = make_blobs(n_rows, n_columns, centers=10, cluster_std=spread, random_state=0)[0]
    X = X.astype(dtype)
    found, expected = DBSCAN(eps).fit(X), theirs.DBSCAN(eps).fit(X.astype(np.float64))
    assert 0.1 < len(expected.core_sample_indices_) / n_rows < 0.9
    assert_same_clusters(found, expected)
    np.testing.assert_array_equal(found.components_, expected.components_.astype(dtype), strict=True)
    np.testing.assert_array_equal(found.predict(X), found.labels_)


@pytest.mark.parametrize("seed", range(16))
def test_any_radius_count_and_weights_on_tables_with_ties(seed):
    draw = np.random.default_rng(seed)
    n_rows, n_columns = draw.choice([1, 31, 33, 300, 1100]), draw.choice([1, 2, 3, 9])
    X, queries = draw.normal(0, 4, (2, n_rows, n_columns)).round(seed % 2)
    X += 12 * draw.integers(2, size=X.shape[:1])[:, None]
    weights = [None, draw.integers(1, 4, n_rows), draw.choice([-1, 1, 2, 2], n_rows)][seed % 3]
    distances = pairwise_distances(X)
    for share in (0.01, 0.1, 0.6):
        eps, min_samples = (
            np.quantile(distances, share, method="lower") or 0.5,
            int(draw.random() * 2 * share * n_rows) + 1,
        )
        model = DBSCAN(eps, min_samples=min_samples).fit(X, sample_weight=weights)
        assert_same_clusters(model, from_matrix(distances, eps, min_samples, weights))
        np.testing.assert_array_equal(model.predict(queries), placed(model, pairwise_distances(queries, X)))


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *((name, {}) for name in ("manhattan", "chebyshev", "sqeuclidean", "cosine", "correlation", "seuclidean")),
        *((name, {}) for name in ("mahalanobis", "hamming", "jaccard", "nan_euclidean", "gower", "canberra")),
        ("haversine", {}),
        ("minkowski", {"p": 3}),
    ],
)
def test_other_metrics_with_a_radius_that_is_one_of_the_distances(metric, options):
    draw = np.random.default_rng(0)
    X = draw.normal(size=(660, 2 if metric == "haversine" else 8)).round(0 if metric in ("hamming", "jaccard") else 2)
    if metric in ("cosine", "correlation"):
        X[[3, 9, 650]] = 0
    if metric in ("nan_euclidean", "gower"):
        X[draw.random(X.shape) < np.geomspace(0.001, 0.5, 8)] = X[5] = np.nan
    X, queries = X[:600], X[600:]
    distances = pairwise_distances(X, X.copy(), metric=metric, **options)
    for eps in np.quantile(distances[distances > 0], [0.004, 0.6], method="lower"):
        model = DBSCAN(eps, metric=metric, metric_params=options).fit(X)
        assert_same_clusters(model, from_matrix(distances, eps, 5))
        expected = placed(model, pairwise_distances(queries, X, metric=metric, **options))
        np.testing.assert_array_equal(model.predict(queries), expected)


def test_the_power_of_minkowski_and_a_function_as_metric():
    X = make_blobs(80, random_state=0)[0]
    expected = theirs.DBSCAN(0.8, metric="manhattan").fit(X)
    assert_same_clusters(DBSCAN(0.8, metric="minkowski", p=1).fit(X), expected)
    assert_same_clusters(DBSCAN(0.8, metric=lambda a, b: abs(a - b).sum()).fit(X), expected)


def test_the_function_is_that_of_scikit_learn():
    X = make_blobs(80, random_state=0)[0]
    for given in ({}, {"eps": 0.8, "p": 1, "min_samples": 7, "sample_weight": np.arange(80) % 2 + 1}):
        np.testing.assert_equal(dbscan(X, **given), theirs.dbscan(X, **given))


def test_gower_takes_a_raw_frame_and_its_model_places_new_categories(tmp_path):
    frame = pd.DataFrame({"town": ["Ayr"] * 3 + ["Rye"] * 3 + ["Ely"], "age": [30, 31, None, 60, 61, 62, 45]})
    briskit.save(DBSCAN(0.1, min_samples=3, metric="gower").fit(frame), tmp_path / "model.brisk")
    model = briskit.load(tmp_path / "model.brisk")
    assert model.labels_.tolist() == [0, 0, 0, 1, 1, 1, -1]
    assert model.predict(pl.DataFrame({"age": [63, 63], "town": ["Rye", "Oban"]})).tolist() == [1, -1]


@pytest.mark.parametrize("keeps_pairs", [True, False])
def test_sparse_rows_and_precomputed_graphs_whether_or_not_the_neighbours_are_kept(keeps_pairs, monkeypatch):
    if not keeps_pairs:
        monkeypatch.setattr("briskit._engines.density.graphs._room_for_pairs", lambda index: 0)
    X, queries = np.split(make_blobs(400, centers=4, random_state=0)[0], [300])
    weights = np.random.default_rng(0).integers(1, 3, len(X))
    for table, metric in [
        (sparse.csr_array(X), "euclidean"),
        (kneighbors_graph(X, 6, mode="distance"), "precomputed"),  # which is not symmetric
        (cdist(X, X), "precomputed"),
    ]:
        model = DBSCAN(0.4, metric=metric).fit(table, sample_weight=weights)
        assert_same_clusters(model, theirs.DBSCAN(0.4, metric=metric).fit(table, sample_weight=weights))
    np.testing.assert_array_equal(model.predict(cdist(queries, X)), placed(model, cdist(queries, X)))
    chained = make_pipeline(RadiusNeighborsTransformer(radius=0.4), DBSCAN(0.4, metric="precomputed"))
    np.testing.assert_array_equal(chained.fit_predict(X), theirs.DBSCAN(0.4).fit_predict(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_radius_is_inclusive_a_row_counts_itself_and_large_numbers_keep_their_differences(form):
    for first, dtype in ((0, np.float64), (10_000, np.float32), (1.7e9, np.float64)):
        X = np.array([[first], [first + 1], [first + 2], [first + 4], [1e30]], dtype)
        model = DBSCAN(1, min_samples=3).fit(form(X))
        assert (model.labels_.tolist(), model.core_sample_indices_.tolist()) == ([0, 0, 0, -1, -1], [1])


def test_a_far_outlier_or_offset_does_not_blur_the_grid():
    X = np.random.default_rng(0).integers(4, size=(700, 8)).astype(float)
    X[0] = 1e15
    assert_same_clusters(DBSCAN(2).fit(X + 1.7e9), from_matrix(cdist(X, X), 2, 5))


@pytest.mark.parametrize("min_samples", [5, 150_000])
def test_a_radius_that_covers_all_rows_takes_linear_memory(min_samples):
    X = np.random.default_rng(0).random((200_000, 2))
    DBSCAN().fit(X[:100])
    tracemalloc.start()
    try:
        assert not DBSCAN(2, min_samples=min_samples).fit_predict(X).any()
        assert tracemalloc.get_traced_memory()[1] < 150 * len(X)
    finally:
        tracemalloc.stop()


def test_two_heaps_of_copies_just_apart():
    X = np.tile([[0.0, 0], [0, 1]], (100_000, 1))
    np.testing.assert_array_equal(DBSCAN(np.nextafter(1, 0)).fit_predict(X), X[:, 1])
    assert not DBSCAN(1).fit_predict(X).any()


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_a_row_of_weight_zero_is_no_bridge_and_fractions_add_up(metric):
    X = np.array([[0.0], [1], [2]])
    model = DBSCAN(1, min_samples=2, metric=metric)
    assert model.fit_predict(cdist(X, X) if metric == "precomputed" else X, sample_weight=[2, 0, 2]).tolist() == [
        0,
        0,
        1,
    ]
    assert not model.fit_predict(np.zeros((20, 20)), sample_weight=np.full(20, 0.1)).any()


def test_a_row_of_weight_zero_does_not_sway_a_learned_scale():
    X = np.array([[0.0], [1], [10], [11], [1e6]])
    model = DBSCAN(0.1, min_samples=2, metric="gower")
    assert model.fit_predict(X, sample_weight=[1, 1, 1, 1, 0]).tolist() == [0, 0, 1, 1, -1]


def test_without_cores_all_is_noise():
    model = DBSCAN().fit(np.eye(4))
    assert (model.components_.shape, model.predict(np.eye(4)).tolist()) == ((0, 4), [-1] * 4)


def test_the_examples_of_the_curve_run():
    outcome = doctest.testmod(_eps)
    assert outcome.attempted and not outcome.failed


def test_each_k_distance_is_the_radius_that_makes_one_more_core():
    X = make_blobs(200, random_state=0)[0]
    curve = k_distances(X, 4, metric="manhattan")
    for eps in curve[::40]:
        assert len(DBSCAN(eps, min_samples=4, metric="manhattan").fit(X).core_sample_indices_) == (curve <= eps).sum()


@pytest.mark.parametrize("seed", range(3))
def test_the_suggested_radius_finds_moons_among_noise_despite_a_far_outlier(seed):
    X, moons = make_moons(1000, noise=0.05, random_state=seed)
    X = np.vstack([X, np.random.default_rng(seed).uniform(-2, 3, (60, 2)), [[1e9, 0]]])
    labels = DBSCAN(suggest_eps(X)).fit_predict(X)
    assert adjusted_rand_score(moons, labels[:1000]) > 0.95
    assert (labels[1000:] == -1).mean() > 0.7


def test_a_curve_that_suggests_nothing_says_why():
    with pytest.raises(briskit.InputError, match="every row occurs 5 times"):
        suggest_eps(np.repeat(np.eye(3), 5, axis=0))
    with pytest.raises(briskit.InputError, match="only 3 rows"):
        suggest_eps(np.eye(3))


@posix_only
def test_ctrl_c_ends_a_fit():
    X = np.random.default_rng(0).normal(size=(150_000, 30))
    DBSCAN(metric="manhattan").fit(X[:100])
    assert_ctrl_c_ends(lambda: DBSCAN(10, metric="manhattan").fit(X), after=0.3)
