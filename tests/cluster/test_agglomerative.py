import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform
from sklearn import cluster as theirs
from sklearn.datasets import load_iris, make_blobs
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.neighbors import kneighbors_graph

import briskit
from briskit.cluster import AgglomerativeClustering
from briskit.metrics import pairwise_distances
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

every_linkage = pytest.mark.parametrize("linkage", ["ward", "complete", "average", "single"])
any_metric_linkage = pytest.mark.parametrize("linkage", ["complete", "average", "single"])


def matrix_of(X, linkage, **parameters):
    return AgglomerativeClustering(1, linkage=linkage, **parameters).fit(X).linkage_matrix_


def assert_like_scikit_learn(X, **parameters):
    found = AgglomerativeClustering(**parameters).fit(X)
    expected = theirs.AgglomerativeClustering(compute_distances=True, **parameters).fit(X)
    n_merges = len(expected.children_)
    np.testing.assert_array_equal(found.children_[:n_merges], np.sort(expected.children_))
    np.testing.assert_allclose(found.distances_[:n_merges], expected.distances_, rtol=1e-9)
    for name in ("n_clusters_", "n_leaves_", "n_connected_components_"):
        assert getattr(found, name) == getattr(expected, name)
    if parameters["linkage"] == "single" and {"metric", "connectivity"} & parameters.keys():
        assert adjusted_rand_score(found.labels_, expected.labels_) == 1
    else:
        np.testing.assert_array_equal(found.labels_, expected.labels_)


@every_linkage
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("table", ["separated", "overlapping", "letter"])
def test_the_linkage_matrix_is_that_of_scipy_even_among_ties(table, dtype, linkage, request):
    if table == "letter":
        n_rows = 4200 if linkage == "ward" else 2000  # too many to fall back on stored distances
        X = pl.read_csv(request.getfixturevalue("data_dir") / "letter.csv").drop("letter")[:n_rows].to_numpy()
    else:
        X = make_blobs(700, 10, centers=5, cluster_std=0.5 if table == "separated" else 8, random_state=0)[0]
    X = X.astype(dtype)
    np.testing.assert_allclose(matrix_of(X, linkage), hierarchy.linkage(X, linkage), rtol=1e-12)


@every_linkage
def test_labels_and_cuts_are_those_of_scikit_learn(linkage):
    X = make_blobs(150, random_state=0)[0]
    for n_clusters in (1, 2, 7, 150):
        assert_like_scikit_learn(X, n_clusters=n_clusters, linkage=linkage)
    for threshold in (0, matrix_of(X, linkage)[20, 2], 1e9):
        assert_like_scikit_learn(X, n_clusters=None, distance_threshold=threshold, linkage=linkage)


@every_linkage
@pytest.mark.parametrize("table", ["grid", "copies", "equidistant", "ever nearer", "iris", "two rows", "ages"])
def test_each_cluster_merges_once_and_a_cut_gives_exactly_k_clusters(table, linkage):
    X = {
        "grid": np.argwhere(np.ones((17, 19))),
        "copies": np.tile([[0.1], [0.2], [0.3]], (90, 1)),
        "equidistant": np.eye(100),
        "ever nearer": np.sqrt(np.arange(300))[:, None],  # one chain through all rows
        "iris": load_iris().data,
        "two rows": np.eye(2),
        "ages": np.random.default_rng(0).integers(18, 30, (600, 1)),
    }[table]
    matrix = matrix_of(X, linkage)
    assert hierarchy.is_valid_linkage(matrix) and hierarchy.is_monotonic(matrix) and matrix[-1, 3] == len(X)
    np.testing.assert_allclose(matrix, hierarchy.linkage(X, linkage), rtol=1e-12)
    for k in {1, 2, len(X) // 2, len(X)}:
        assert set(AgglomerativeClustering(k, linkage=linkage).fit_predict(X)) == set(range(k))


def test_whichever_way_ties_go_in_a_large_table_the_merges_of_ward_add_up_to_the_sum_of_squares():
    X = np.argwhere(np.ones((70, 70)))
    matrix = matrix_of(X, "ward")
    assert hierarchy.is_valid_linkage(matrix)
    assert (matrix[:, 2] ** 2).sum() / 2 == pytest.approx(len(X) * X.var(axis=0).sum())


@pytest.mark.parametrize("linkage", ["ward", "complete", "average"])
@pytest.mark.parametrize("table", ["blobs", "tight", "outliers", "bits"])
def test_many_columns(table, linkage):
    draw = np.random.default_rng(0)
    X = make_blobs(555, 129, cluster_std=0.004 if table == "tight" else 8, random_state=0)[0]
    X[:4] *= 1000 if table == "outliers" else 1
    X = (draw.random(X.shape) < 0.1) * 1.0 if table == "bits" else X
    np.testing.assert_allclose(matrix_of(X, linkage), hierarchy.linkage(X, linkage), rtol=1e-10)


@every_linkage
def test_large_numbers_keep_their_small_differences_and_units_do_not_matter(linkage):
    X = np.random.default_rng(0).integers(1 << 20, size=(200, 2)) / 1024
    expected = matrix_of(X, linkage)[:, 2]
    far_apart = matrix_of(np.vstack([X, X + 1.7e12, [[1e30, 0]]]), linkage)[:-2, 2]
    np.testing.assert_allclose(far_apart, np.repeat(expected, 2), rtol=1e-12)
    for unit in (1e-200, 1e200):
        np.testing.assert_allclose(matrix_of(X * unit, linkage)[:, 2] / unit, expected, rtol=1e-10)
    assert matrix_of(np.float32([[10_000], [10_001]]), linkage)[0, 2] == 1


@any_metric_linkage
@pytest.mark.parametrize(
    "metric",
    ["manhattan", "chebyshev", "sqeuclidean", "cosine", "seuclidean", "mahalanobis", "haversine", "canberra", "gower"],
)
def test_other_metrics(metric, linkage):
    X = np.random.default_rng(0).normal(size=(70, 2))
    expected = hierarchy.linkage(squareform(pairwise_distances(X, metric=metric), checks=False), linkage)
    np.testing.assert_allclose(matrix_of(X, linkage, metric=metric)[:, 2], expected[:, 2], rtol=1e-10)
    along_all = matrix_of(X, linkage, metric=metric, connectivity=np.ones((70, 70)))
    np.testing.assert_allclose(along_all[:, 2], expected[:, 2], rtol=1e-10)


@any_metric_linkage
def test_precomputed_distances_and_functions(linkage):
    X = make_blobs(60, random_state=0)[0]
    assert_like_scikit_learn(np.triu(cdist(X, X)).astype(np.float32), metric="precomputed", linkage=linkage)
    assert_like_scikit_learn(-np.exp(-cdist(X, X)), metric="precomputed", linkage=linkage)  # negated similarities
    assert_like_scikit_learn(X, metric=manhattan_distances, linkage=linkage)
    expected = matrix_of(X, linkage, metric="manhattan")
    for metric in (lambda a, b: abs(a - b).sum(), lambda table: cdist(table, table, "cityblock")):
        for connectivity in (None, np.ones((60, 60))):
            np.testing.assert_allclose(matrix_of(X, linkage, metric=metric, connectivity=connectivity), expected)


@any_metric_linkage
def test_sets_are_linked_as_the_rows_that_mark_their_members(linkage):
    X = np.random.default_rng(0).random((40, 30)) < 0.4
    expected = hierarchy.linkage(X, linkage, "jaccard")[:, 2]
    for table in (X, [set(np.flatnonzero(row).tolist()) for row in X]):
        np.testing.assert_allclose(matrix_of(table, linkage, metric="jaccard")[:, 2], expected)
    np.testing.assert_allclose(
        matrix_of(X, "single", metric="jaccard", connectivity=np.ones((40, 40)))[:, 2],
        hierarchy.linkage(X, "single", "jaccard")[:, 2],
    )


def test_gower_takes_a_raw_frame_and_says_when_rows_share_no_column():
    frame = pd.DataFrame({"town": ["Ayr", "Ayr", "Rye", "Rye"], "age": [30, None, 60, 61]})
    model = AgglomerativeClustering(metric="gower", linkage="average")
    assert adjusted_rand_score(model.fit_predict(frame), [0, 0, 1, 1]) == 1
    frame.loc[3, "town"] = None
    with pytest.raises(briskit.InputError, match="no column has a value in both"):
        model.fit(frame)


@every_linkage
def test_a_connectivity_gives_the_tree_of_scikit_learn(linkage):
    X = np.random.default_rng(0).normal(size=(300, 3))
    graph = kneighbors_graph(X, 5)
    for connectivity in (graph, graph.toarray(), partial(kneighbors_graph, n_neighbors=5), grid_to_graph(15, 20)):
        assert_like_scikit_learn(X, n_clusters=6, connectivity=connectivity, linkage=linkage)
    assert_like_scikit_learn(X, n_clusters=None, distance_threshold=1.1, connectivity=graph, linkage=linkage)
    if linkage != "single":  # scikit-learn's stops early
        assert_like_scikit_learn(X, n_clusters=120, connectivity=graph, linkage=linkage)


@every_linkage
def test_the_components_of_a_connectivity_are_joined_at_their_nearest_rows(linkage):
    X = np.random.default_rng(0).normal(size=(40, 3))
    tables = [(X, "euclidean")] + [(cdist(X, X), "precomputed")] * (linkage != "ward")
    for table, metric in tables:
        with pytest.warns(UserWarning, match="number of connected components"):
            assert_like_scikit_learn(table, connectivity=kneighbors_graph(X, 1), linkage=linkage, metric=metric)
    with pytest.warns(UserWarning, match="is 40"):
        np.testing.assert_allclose(matrix_of(X, linkage, connectivity=sparse.eye_array(40)), matrix_of(X, linkage))


def test_a_cached_hierarchy_serves_another_cut_and_a_model_file_leaves_the_graph_out(tmp_path):
    X = make_blobs(60, random_state=0)[0]
    for k in (2, 3):
        model = AgglomerativeClustering(k, memory=str(tmp_path), connectivity=kneighbors_graph(X, 20)).fit(X)
    assert (len(list(tmp_path.rglob("output.pkl"))), model.n_clusters_) == (1, 3)
    briskit.save(model, tmp_path / "model.brisk")
    np.testing.assert_array_equal(briskit.load(tmp_path / "model.brisk").linkage_matrix_, model.linkage_matrix_)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"distance_threshold": 1}, "Exactly one of"),
        ({"n_clusters": None, "distance_threshold": 1, "compute_full_tree": False}, "compute_full_tree"),
        ({"metric": "cosine"}, "Ward linkage needs Euclidean"),
        ({"n_clusters": 5}, "X has 4 sample"),
        ({"connectivity": np.ones((3, 3))}, "Wrong shape"),
    ],
)
def test_faults_are_named(parameters, cause):
    with pytest.raises(briskit.InputError, match=cause):
        AgglomerativeClustering(**parameters).fit(np.eye(4))


def test_a_linkage_that_will_not_fit_is_refused_before_it_starts():
    with pytest.raises(briskit.InputError, match=r"Average linkage of 2,000,000 rows needs 16,000\.\d GB.*Ward"):
        matrix_of(np.zeros((2_000_000, 1)), "average")


@every_linkage
def test_threads_change_no_bit_and_ward_and_single_take_linear_memory(linkage):
    X = np.random.default_rng(0).normal(size=(4000, 5))
    with briskit.threads(1):
        expected = matrix_of(X, linkage)
    tracemalloc.start()
    try:
        np.testing.assert_array_equal(matrix_of(X, linkage), expected)
        assert tracemalloc.get_traced_memory()[1] < len(X) * (500 if linkage in ("ward", "single") else 5 * len(X))
    finally:
        tracemalloc.stop()


@posix_only
def test_ctrl_c_ends_a_fit():
    X = np.random.default_rng(0).normal(size=(200_000, 4))
    matrix_of(X[:8000], "ward")
    assert_ctrl_c_ends(lambda: matrix_of(X, "ward"), after=0.2)
