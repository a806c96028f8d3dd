"""KMeans, MiniBatchKMeans and BisectingKMeans, against the textbook and against scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import cluster as theirs
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

import briskit
from briskit import InputError
from briskit.cluster import BisectingKMeans, KMeans, MiniBatchKMeans, k_means, kmeans_plusplus
from tests.cluster.textbook import blobs, lloyd, squares, with_gaps
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

family = pytest.mark.parametrize("cls", [KMeans, MiniBatchKMeans, BisectingKMeans])
both_types = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def assert_lloyd(X, start, n_rounds, weights=None, table=None):
    model = KMeans(len(start), init=start, max_iter=n_rounds, tol=0).fit(
        X if table is None else table, sample_weight=weights
    )
    centres, labels = lloyd(X, start, n_rounds, weights)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centres, rtol=1e-10, atol=1e-12)
    inertia = (squares(X, centres).min(axis=1) * (1 if weights is None else weights)).sum()
    assert model.inertia_ == pytest.approx(inertia, rel=1e-10)
    return model


@both_types
@pytest.mark.parametrize("spread", [6, 0.7], ids=["separated", "overlapping"])
@pytest.mark.parametrize(("n_columns", "n_clusters"), [(4, 8), (32, 12)])
def test_the_labels_are_those_of_lloyd(dtype, spread, n_columns, n_clusters):
    X = blobs(3000, n_columns, n_clusters, spread)[0].astype(dtype)
    assert_lloyd(X, X[:n_clusters], 25)


@both_types
def test_the_labels_are_those_of_lloyd_on_letter(dtype, data_dir):
    X = pl.read_csv(data_dir / "letter.csv").drop("letter").to_numpy(order="c").astype(dtype)
    assert_lloyd(X, X[:26], 12)  # whole numbers, so the first round has many ties


def test_weights_gaps_and_sparse_rows_give_the_labels_of_lloyd():
    X, weights = blobs(1500, 11, 6, 1)[0], np.random.default_rng(0).random(1500)
    assert_lloyd(X, X[:6], 20, weights)
    assert_lloyd(with_gaps(X, 0.3), X[:6], 20, weights)
    X[np.abs(X) < 1.2] = 0
    assert_lloyd(X, X[:10] + 0.01 * weights[:10, None], 20, weights, sparse.csr_array(X))


@family
@pytest.mark.parametrize(("low", "dtype"), [(10_000, np.float32), (1.7e9, np.float64)])
@pytest.mark.parametrize("outlier", [[], [1e15]], ids=["alone", "with an outlier"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_large_numbers_one_apart_are_told_apart(cls, low, dtype, outlier, form):
    X = form(np.array([low, low + 1] * 200 + outlier, dtype)[:, None])
    model = cls(2 + len(outlier), init="k-means++", random_state=0)
    model.set_params(**{"reassignment_ratio": 0} if cls is MiniBatchKMeans else {}).fit(X)
    first, second = model.predict(X)[:2]
    assert model.labels_[:400].tolist() == [first, second] * 200
    assert model.transform(X)[:2, [first, second]].tolist() == [[0, 1], [1, 0]]
    assert model.inertia_ == 0


@pytest.mark.parametrize("init", ["k-means++", "random", "canopy"])
@pytest.mark.parametrize("values", [[0, 1] * 3, [0.1, 14.62] * 1000, [7.3] * 5], ids=["0 and 1", "inexact", "constant"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_too_few_different_rows_stop_the_fit_at_once_with_a_warning(init, values, form):
    X = form(np.array(values, float)[:, None])
    with pytest.warns(ConvergenceWarning, match=rf"distinct clusters \({len(set(values))}\)"):
        model = KMeans(3, init=init, tol=0, random_state=0).fit(X)
    assert set(model.cluster_centers_.ravel()) == set(values)
    assert model.inertia_ == 0
    assert model.n_iter_ <= 3


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
def test_bisecting_splits_copies_of_a_row_only_when_nothing_else_is_left(strategy):
    X = np.array([0.1] * 50 + [8, 9])[:, None]
    assert len(set(BisectingKMeans(3, bisecting_strategy=strategy, random_state=0).fit_predict(X))) == 3
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)"):
        model = BisectingKMeans(6, bisecting_strategy=strategy, random_state=0).fit(X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert model.inertia_ < 1e-25


def test_an_empty_cluster_takes_the_farthest_row():
    model = KMeans(3, init=[[0], [10], [1000]]).fit([[0], [1], [10], [11], [30]])
    assert model.cluster_centers_.ravel().tolist() == [0.5, 10.5, 30]


def test_whole_weights_are_repeated_rows():
    X, weights = blobs(300, 3, 4, 1)[0], np.arange(300) % 3
    weighted, repeated = (
        KMeans(4, init=X[:4]).fit(X, sample_weight=weights),
        KMeans(4, init=X[:4]).fit(X.repeat(weights, 0)),
    )
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, rtol=1e-12)
    np.testing.assert_array_equal(weighted.labels_, weighted.predict(X))
    assert weighted.score(X, sample_weight=weights) == pytest.approx(-repeated.inertia_)


@pytest.mark.parametrize(
    ("cls", "parameters"),
    [
        (KMeans, {}),
        (KMeans, {"init": "random"}),
        (KMeans, {"n_init": 4, "tol": 0.01}),
        (MiniBatchKMeans, {"batch_size": 100}),
        (MiniBatchKMeans, {"init": "random", "batch_size": 50, "tol": 0.01, "reassignment_ratio": 0.3}),
        (MiniBatchKMeans, {"max_no_improvement": None, "max_iter": 3}),
        (BisectingKMeans, {}),
        (BisectingKMeans, {"init": "k-means++", "n_init": 2, "bisecting_strategy": "largest_cluster"}),
    ],
)
@pytest.mark.parametrize("variant", ["plain", "weighted", "sparse"])
def test_a_seed_gives_the_clusters_of_scikit_learn(cls, parameters, variant):
    X = blobs(700, 6, 5, 2)[0]
    weights = np.random.default_rng(0).random(700) if variant == "weighted" else None
    X = sparse.csr_matrix(X * (np.abs(X) > 0.5)) if variant == "sparse" else X
    ours, expected = (
        each(7, random_state=3, **parameters).fit(X, sample_weight=weights)
        for each in (cls, getattr(theirs, cls.__name__))
    )
    np.testing.assert_array_equal(ours.labels_, expected.labels_)
    np.testing.assert_array_equal(ours.predict(X * 1.1), expected.predict(X * 1.1))
    np.testing.assert_allclose(ours.transform(X), expected.transform(X), atol=1e-6)  # theirs come from products
    assert (ours.inertia_, ours.score(X)) == pytest.approx((expected.inertia_, expected.score(X)))
    assert [getattr(ours, name, 0) for name in ("n_iter_", "n_steps_")] == [
        getattr(expected, name, 0) for name in ("n_iter_", "n_steps_")
    ]


def test_the_functions_give_what_those_of_scikit_learn_do():
    X, weights = blobs(20_000, 3, 9, 4)[0], np.arange(20_000) % 3
    given = {"sample_weight": weights, "random_state": 1}
    for ours, expected in [
        (kmeans_plusplus(X, 9, n_local_trials=3, **given), theirs.kmeans_plusplus(X, 9, n_local_trials=3, **given)),
        (k_means(X, 9, return_n_iter=True, random_state=1), theirs.k_means(X, 9, return_n_iter=True, random_state=1)),
    ]:
        for pair in zip(ours, expected, strict=True):
            np.testing.assert_allclose(*pair)


def test_batches_give_the_centres_of_scikit_learn_and_go_on_after_a_model_file(tmp_path):
    X, weights = blobs(900, 5, 4, 3)[0], np.random.default_rng(0).random(900)
    ours, expected = (
        each(4, random_state=0, compute_labels=False) for each in (MiniBatchKMeans, theirs.MiniBatchKMeans)
    )
    for batch in np.split(np.arange(900), [300, 301, 600]):
        briskit.save(ours.partial_fit(X[batch], sample_weight=weights[batch]), tmp_path / "model")
        ours = briskit.load(tmp_path / "model")
        expected.partial_fit(X[batch], sample_weight=weights[batch])
    np.testing.assert_allclose(ours.cluster_centers_, expected.cluster_centers_)
    assert (ours.n_steps_, hasattr(ours, "labels_")) == (4, False)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_batch_is_labelled_by_the_centres_that_it_leaves(form):
    model = MiniBatchKMeans(9, reassignment_ratio=0.8, random_state=0)  # so that centres also jump
    for X in np.split(blobs(3000, 20, 4, 1)[0], 3):
        expected = squares(X, model.partial_fit(form(X)).cluster_centers_)
        np.testing.assert_array_equal(model.labels_, expected.argmin(axis=1))
        assert model.inertia_ == pytest.approx(expected.min(axis=1).sum())


@family
@pytest.mark.parametrize("init", ["k-means++", "canopy"])
def test_groups_are_found_through_gaps(cls, init):
    X, groups = blobs(600, 10, 4, 8)
    X = np.column_stack([with_gaps(X, 0.15), np.full(600, np.nan)])
    model = cls(4, init=init, n_init=3, random_state=0).fit(X)
    assert adjusted_rand_score(groups, model.labels_) > 0.99
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_allclose(model.transform(X) ** 2, squares(X, model.cluster_centers_))


def test_canopies_start_better_than_random_rows():
    X, _ = blobs(2000, 8, 15, 5)
    canopy, random = (
        np.mean([KMeans(15, init=init, n_init=1, random_state=seed).fit(X).inertia_ for seed in range(5)])
        for init in ("canopy", "random")
    )
    assert canopy < 1.1 * X.size < random  # each cell adds 1 around the true centres


@family
def test_the_unit_of_the_table_does_not_matter(cls):
    X = blobs(500, 4, 3, 1)[0] / 8
    np.testing.assert_array_equal(
        cls(5, random_state=0).fit_predict(X * 2.0**-60), cls(5, random_state=0).fit_predict(X)
    )


@family
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_threads_change_no_bit_of_a_table_that_they_share(cls, form):
    X, weights = form(blobs(20_000, 12, 9, 0.8)[0]), np.random.default_rng(0).random(20_000)
    model = cls(20, max_iter=8, random_state=0)
    with briskit.threads(1):
        expected = model.fit(X, sample_weight=weights).cluster_centers_.tolist(), model.inertia_
    assert (model.fit(X, sample_weight=weights).cluster_centers_.tolist(), model.inertia_) == expected


def test_a_few_sparse_rows_get_the_bits_of_a_batch():
    X = sparse.random_array((300, 2000), density=0.01, format="csr", rng=0)
    model = KMeans(11, random_state=0).fit(X)
    np.testing.assert_array_equal(model.transform(X[:3]), model.transform(X)[:3])
    np.testing.assert_allclose(
        model.transform(X[:3]) ** 2, squares(X[:3].toarray(), model.cluster_centers_), rtol=1e-12
    )


def test_centres_may_be_given_by_name_or_by_a_function_and_edited_afterwards(capsys):
    frame = pd.DataFrame({"a": [0, 1, 8, 9], "b": [5, 5, 0, 0]})
    model = KMeans(2, init=frame[["b", "a"]][::3], verbose=1).fit(frame)
    assert (model.cluster_centers_.tolist(), model.n_iter_) == ([[0.5, 5], [8.5, 0]], 2)
    assert "inertia 2.0" in capsys.readouterr().out
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    assert model.predict(frame).tolist() == [1, 1, 0, 0]
    assert KMeans(2, init=lambda X, k, random_state: X[:-3:-1]).fit_predict(frame).tolist() == [1, 1, 0, 0]


def test_a_search_scores_by_inertia():
    search = GridSearchCV(KMeans(random_state=0), {"n_clusters": [2, 6]}, cv=2, error_score="raise")
    assert search.fit(load_iris().data[np.argsort(np.arange(150) % 50)]).best_params_ == {"n_clusters": 6}


@pytest.mark.parametrize(
    ("parameters", "X", "cause"),
    [
        ({"n_clusters": 3}, [[0], [1]], "n_samples=2 should be >= n_clusters=3"),
        ({"init": [[0]]}, [[0], [1]], r"\(1, 1\), does not match 2 clusters"),
        ({"init": [[0, 1], [2, 3]]}, [[0], [1]], "init do not fit the table"),
        ({"init": [[0], [np.nan]]}, [[0], [1]], "init hold NaN"),
        ({}, [[0], [1e200], [-1e200]], "beyond float64"),
        ({}, sparse.csr_array([[0], [np.nan], [1]]), "row 2 .* sparse matrix takes no gaps"),
    ],
)
def test_a_fault_is_named(parameters, X, cause):
    with pytest.raises(InputError, match=cause):
        KMeans(**{"n_clusters": 2} | parameters).fit(X)


@family
def test_an_infinity_among_many_queries_is_located(cls):
    X = blobs(9000, 12, 3, 3)[0]
    model = cls(9, random_state=0).fit(X[:500])
    X[8000, 3] = np.inf
    for method in (model.predict, model.transform, model.score):
        with pytest.raises(InputError, match="infinity in row 8001 of column 'x3'"):
            method(X)


@posix_only
def test_ctrl_c_ends_a_single_long_pass():
    X = np.random.default_rng(0).random((300_000, 64), np.float32)
    KMeans(20, init="random", n_init=1, max_iter=2).fit(X[:20_000])
    assert_ctrl_c_ends(lambda: KMeans(30_000, init=X[:30_000]).fit(X), after=0.3)
