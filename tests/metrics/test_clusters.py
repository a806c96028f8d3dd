import doctest
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics as theirs
from sklearn.datasets import make_blobs

import briskit
from briskit.metrics import (
    _clusters,
    calinski_harabasz_score,
    davies_bouldin_score,
    pairwise_distances,
    silhouette_samples,
    silhouette_score,
)
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

SCORES = [silhouette_score, calinski_harabasz_score, davies_bouldin_score]


def from_matrix(distances, labels):
    np.fill_diagonal(distances, 0)
    return theirs.silhouette_samples(distances, labels, metric="precomputed")


def test_the_examples_run():
    outcome = doctest.testmod(_clusters)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("seed", range(12))
def test_silhouettes_are_right_for_clusters_of_any_sizes(seed):
    draw = np.random.default_rng(seed)
    sizes = draw.choice(
        [[1, 2, 3, 9], [1, 31, 32, 64], [5, 96, 160, 500]][seed % 3], draw.integers(2, [150, 30, 7][seed % 3])
    )
    labels = draw.permutation(np.repeat(np.arange(len(sizes) + 1), [*sizes, 2]))
    X = draw.normal(size=(len(labels), draw.choice([1, 5, 20, 130]))) + labels[:, None] % 3
    np.testing.assert_allclose(silhouette_samples(X, labels), from_matrix(cdist(X, X), labels), atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("table", ["separated", "overlapping", "letter"])
def test_all_scores_are_those_of_scikit_learn_in_float64(table, dtype, request):
    if table == "letter":
        frame = pl.read_csv(request.getfixturevalue("data_dir") / "letter.csv")[:1500]
        X, labels = frame.drop("letter").to_numpy().astype(dtype), frame["letter"]
    else:
        X, labels = make_blobs(1000, 6, centers=5, cluster_std=0.5 if table == "separated" else 8, random_state=0)
        X = X.astype(dtype)
    for score in SCORES:
        expected = getattr(theirs, score.__name__)(X.astype(np.float64), np.asarray(labels))
        assert score(X, labels) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *((name, {}) for name in ("manhattan", "chebyshev", "sqeuclidean", "cosine", "correlation", "seuclidean")),
        *((name, {}) for name in ("mahalanobis", "hamming", "nan_euclidean", "canberra", "haversine")),
        ("minkowski", {"p": 3}),
        (lambda a, b: abs(a - b).sum() ** 0.5, {}),
    ],
)
def test_silhouettes_under_other_metrics(metric, options):
    draw = np.random.default_rng(0)
    X, labels = draw.normal(size=(70, 2 if metric == "haversine" else 4)).round(1), draw.integers(3, size=70)
    if metric == "cosine":
        X[[3, 9]] = 0
    expected = theirs.silhouette_samples(X, labels, metric=metric, **options)
    np.testing.assert_allclose(silhouette_samples(X, labels, metric=metric, **options), expected, atol=1e-8)


def test_sparse_and_precomputed_input_and_a_sample():
    X, labels = sparse.random_array((300, 40), density=0.2, format="csr", rng=0), np.arange(300) % 7 / 2
    matrix = cdist(X.toarray(), X.toarray())
    for score in SCORES:
        assert score(X, labels) == pytest.approx(getattr(theirs, score.__name__)(X.toarray(), labels * 2))
    for table, metric in ((X, "cosine"), (matrix, "precomputed"), (sparse.csr_array(matrix), "precomputed")):
        for sample in ({}, {"sample_size": 100, "random_state": 3}):
            expected = theirs.silhouette_score(table, (labels * 2).astype(int), metric=metric, **sample)
            assert silhouette_score(table, labels, metric=metric, n_jobs=2, **sample) == pytest.approx(expected)


def test_distances_in_a_format_that_drops_zeros_are_scored():
    X, labels = np.array([[0.0], [0], [1], [5], [7]]), [0, 0, 0, 1, 1]
    found = silhouette_samples(sparse.dok_array(cdist(X, X)), labels, metric="precomputed")
    np.testing.assert_allclose(found, theirs.silhouette_samples(X, labels))


def test_gower_takes_a_raw_frame_and_names_a_row_that_shares_no_column():
    frame = pd.DataFrame({"town": ["Ayr", "Ayr", "Rye", "Rye", "Ely"], "age": [30, None, 41, 55, 18]})
    labels = [0, 0, 1, 1, 0]
    expected = from_matrix(pairwise_distances(frame, metric="gower"), labels)
    np.testing.assert_allclose(silhouette_samples(frame, labels, metric="gower"), expected)
    frame.loc[3, "town"] = None
    with pytest.raises(briskit.InputError, match=r"row 2 .* no column has a value in both"):
        silhouette_score(frame, labels, metric="gower")


@pytest.mark.parametrize("score", SCORES)
def test_large_numbers_keep_their_small_differences_and_units_do_not_matter(score):
    X, labels = np.array([[0.0], [1], [2], [7], [9], [10]]), [0, 0, 0, 1, 1, 1]
    for moved in (X + 1.7e9, (X + 10_000).astype(np.float32), X * 1e-12):
        assert score(moved, labels) == pytest.approx(score(X, labels), rel=1e-12)


@pytest.mark.parametrize("score", SCORES)
def test_a_column_of_large_numbers_does_not_swamp_the_zeros_of_sparse_rows(score):
    X, labels = np.random.default_rng(0).integers(2, size=(60, 5)) + np.array([1.7e9, 0, 0, 0, 0]), np.arange(60) % 3
    assert score(sparse.csr_array(X), labels) == pytest.approx(score(X, labels), rel=1e-5)


def test_rows_that_are_all_equal_score_as_in_scikit_learn():
    assert [score(np.full((6, 2), 14.62), [0, 0, 0, 1, 1, 2]) for score in SCORES] == [0, 1, 0]


@pytest.mark.parametrize("score", SCORES)
def test_faults_are_named(score):
    X = np.arange(8.0).reshape(4, 2)
    for table, labels, cause in [
        (X, [0, 0, 0, 0], "Number of labels is 1"),
        (X, [0, 1, 2, 3], "Number of labels is 4"),
        (X, [0, 1, 1], "X has 4 rows"),
        (np.where(X == 5, np.nan, X), [0, 0, 1, 1], "NaN in row 3"),
        (pl.DataFrame({"town": ["Ayr", "Rye", "Ely", "Ayr"]}), [0, 0, 1, 1], "TableEncoder"),
    ]:
        with pytest.raises(briskit.InputError, match=cause):
            score(table, labels)


def test_similarities_are_not_taken_for_distances():
    with pytest.raises(briskit.InputError, match="diagonal"):
        silhouette_score(np.eye(3), [0, 0, 1], metric="precomputed")


def test_a_matrix_of_distances_that_will_not_fit_is_refused():
    with pytest.raises(briskit.InputError, match=r"3,000,000 by 3,000,000 distances needs 72,000\.0 GB"):
        pairwise_distances(np.zeros((3_000_000, 1)))


def test_threads_change_no_bit_and_memory_is_linear_even_with_many_clusters():
    X, labels = np.random.default_rng(0).normal(size=(6000, 3)), np.maximum(np.arange(6000) // 2, 1000)
    with briskit.threads(1):
        expected = silhouette_samples(X, labels)
    tracemalloc.start()
    try:
        with briskit.threads(2):
            np.testing.assert_array_equal(silhouette_samples(X, labels), expected)
        assert tracemalloc.get_traced_memory()[1] < 500 * len(X)
    finally:
        tracemalloc.stop()


@posix_only
def test_ctrl_c_ends_a_silhouette():
    X, labels = np.random.default_rng(0).normal(size=(300_000, 4)), np.arange(300_000) % 3
    silhouette_score(X[:10], labels[:10])
    assert_ctrl_c_ends(lambda: silhouette_score(X, labels), after=0.2)
