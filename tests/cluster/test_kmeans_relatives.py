"""KernelKMeans, Canopy, ISODATA and choose_k."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn import metrics
from sklearn.datasets import load_iris, load_wine, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import briskit
from briskit import InputError
from briskit.cluster import ISODATA, Canopy, KernelKMeans, choose_k
from tests.cluster.textbook import blobs, squares, with_gaps


@pytest.mark.parametrize("seed", range(3))
def test_a_kernel_parts_rings_and_places_new_rows(seed):
    X, rings = make_circles(600, factor=0.3, noise=0.05, random_state=seed)
    model = KernelKMeans(2, random_state=seed).fit(X[:400])
    assert adjusted_rand_score(rings, [*model.labels_, *model.predict(X[400:])]) == 1


def test_kernel_k_means_ends_at_a_fixed_point_of_lloyd_among_the_kernels_own_features():
    X, weights = blobs(300, 2, 4, 1.5)[0], np.random.default_rng(0).random(300)
    model = KernelKMeans(5, kernel="poly", degree=2, gamma=1, coef0=0, random_state=0).fit(X, sample_weight=weights)
    features = np.column_stack([X**2, 2**0.5 * X.prod(axis=1)])
    centres = [np.average(features[model.labels_ == c], 0, weights[model.labels_ == c]) for c in range(5)]
    np.testing.assert_array_equal(squares(features, centres).argmin(axis=1), model.labels_)
    assert model.inertia_ == pytest.approx(squares(features, centres).min(axis=1) @ weights)


@pytest.mark.parametrize(("name", "kernel"), [("rbf", rbf_kernel), ("poly", polynomial_kernel)])
def test_a_precomputed_kernel_gives_the_same_clusters(name, kernel, tmp_path):
    (X, queries), weights = np.split(blobs(300, 3, 4, 1)[0], [200]), np.arange(200) % 3
    direct = KernelKMeans(4, kernel=name, gamma=0.2, random_state=0).fit(X, sample_weight=weights)
    given = KernelKMeans(4, kernel="precomputed", random_state=0).fit(kernel(X, gamma=0.2), sample_weight=weights)
    briskit.save(given, tmp_path / "model")
    assert adjusted_rand_score(given.labels_, direct.labels_) == 1
    found = briskit.load(tmp_path / "model").predict(kernel(queries, X, gamma=0.2))
    assert adjusted_rand_score(found, direct.predict(sparse.csr_array(queries))) == 1


def test_a_kernel_tells_large_numbers_apart_and_warns_of_too_few_different_rows():
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        model = KernelKMeans(3, random_state=0).fit(1.7e9 + np.arange(20)[:, None] % 2)
    assert (adjusted_rand_score(np.arange(20) % 2, model.labels_), model.inertia_, model.n_iter_) == (1, 0, 1)


@pytest.mark.parametrize(
    ("parameters", "X", "cause"),
    [
        ({}, np.zeros((2_000_000, 1)), r"2,000,000 rows needs 32,000\.0 GB"),
        ({"kernel": "precomputed"}, np.ones((3, 4)), "square"),
        ({"kernel": "poly", "degree": 400, "gamma": 1}, np.arange(9.0)[:, None], "beyond float64"),
    ],
)
def test_a_kernel_that_cannot_be_held_is_refused(parameters, X, cause):
    with pytest.raises(InputError, match=cause):
        KernelKMeans(2, **parameters).fit(X)


@pytest.mark.parametrize("tight", [0, 1, 2, 50])
def test_canopies_are_those_of_the_paper(tight):
    X = blobs(900, 3, 4, 2)[0].round()  # with copies, and rows exactly on the rim
    apart, left, centres = cdist(X, X), np.arange(len(X)), []
    while len(left):
        centres.append(left[0])
        left = left[apart[left[0], left] > tight]
    model = Canopy(tight, tight + 1).fit(X)
    assert model.center_indices_.tolist() == centres
    np.testing.assert_array_equal(model.labels_, apart[:, centres].argmin(axis=1))
    np.testing.assert_array_equal(model.canopies(X).toarray(), apart[:, centres] <= tight + 1)


@pytest.mark.parametrize("n_columns", [2, 100])
def test_default_canopies_are_few_and_hold_every_row(n_columns):
    X = with_gaps(np.random.default_rng(0).normal(size=(2000, n_columns)), 0.02)
    model = Canopy().fit(X)
    assert 1 < model.n_clusters_ < len(X) / 5
    assert model.canopies(X).sum(axis=1).min() >= 1


def test_a_canopy_narrower_than_its_core_is_refused():
    with pytest.raises(InputError, match="tight=2 is above loose=1"):
        Canopy(2, 1).fit([[0], [1]])


@pytest.mark.parametrize(("n_columns", "n_groups", "spread"), [(2, 3, 15), (8, 20, 6), (40, 5, 1.5), (10, 1, 1)])
@pytest.mark.parametrize("initial", [None, 1, 30])
def test_isodata_finds_the_number_of_groups_from_any_start(n_columns, n_groups, spread, initial):
    X, groups = blobs(2000, n_columns, n_groups, spread)
    model = ISODATA(initial, random_state=0).fit(X)
    assert model.n_clusters_ == n_groups
    assert adjusted_rand_score(groups, model.labels_) > 0.99


@pytest.mark.parametrize("shape", [(40, 2), (150, 1), (150, 6), (12_000, 2)], ids=str)
def test_isodata_leaves_one_bell_whole(shape):
    assert ISODATA(random_state=0).fit(np.random.default_rng(0).normal(size=shape)).n_clusters_ == 1


def test_isodata_finds_many_close_groups_and_the_three_wines():
    draw = np.random.default_rng(0)
    assert (
        ISODATA(random_state=0).fit(8 * draw.integers(6, size=(4000, 2)) + draw.normal(size=(4000, 2))).n_clusters_
        == 36
    )
    X, wines = load_wine(return_X_y=True)
    assert adjusted_rand_score(wines, ISODATA(random_state=0).fit_predict(X / X.std(axis=0))) > 0.85


@pytest.mark.parametrize("far", [150, 1e6])
@pytest.mark.parametrize("max_std", [None, 1.5])
def test_a_few_outliers_do_not_lead_isodata_astray(far, max_std):
    X, groups = blobs(900, 5, 4, 8)
    X = np.vstack([X, np.full((2, 5), far) * [[1], [-2]]])
    model = ISODATA(max_std=max_std, random_state=0).fit(X)
    assert adjusted_rand_score(groups, model.labels_[:-2]) > 0.99
    np.testing.assert_array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == pytest.approx(squares(X, model.cluster_centers_).min(axis=1).sum())


@pytest.mark.parametrize("seed", range(5))
def test_isodata_ends_within_its_limits(seed):
    X = np.random.default_rng(seed).lognormal(size=(500, 2))
    model = ISODATA(max_std=0.6, min_distance=1.2, min_size=15, max_clusters=12, random_state=seed).fit(X)
    assert 1 < model.n_clusters_ <= 12
    assert np.bincount(model.labels_).min() >= 15
    assert pdist(model.cluster_centers_).min() >= 1.2
    np.testing.assert_array_equal(model.labels_, squares(X, model.cluster_centers_).argmin(axis=1))


def test_isodata_takes_gaps_and_says_when_it_is_cut_short():
    X, groups = blobs(600, 8, 4, 8)
    assert adjusted_rand_score(groups, ISODATA(random_state=0).fit_predict(with_gaps(X, 0.1))) > 0.99
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert ISODATA(1, max_iter=1).fit(X).n_clusters_ == 1


def test_the_figures_for_iris_are_the_known_ones():
    frame = load_iris(as_frame=True).data
    choice = briskit.metrics.choose_k(frame)
    np.testing.assert_allclose(choice.sse[:3], [681.371, 152.348, 78.851], atol=1e-3)
    np.testing.assert_allclose(choice.silhouette[:3], [np.nan, 0.6810, 0.5528], atol=1e-4)
    np.testing.assert_allclose(choice.calinski_harabasz[:3], [np.nan, 513.92, 561.63], atol=1e-2)
    assert (choice.best_k, choice.elbow, choice.n_sampled) == (2, 3, 150)
    assert isinstance(choice.table, pd.DataFrame)
    assert list(choice.table["k"]) == list(range(1, 11))
    np.testing.assert_array_equal(choice.model.predict(frame[frame.columns[::-1]]), choice.model.labels_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: pl.DataFrame(with_gaps(X, 0.05))])
def test_a_sample_chooses_k_and_all_rows_give_the_errors(form):
    X, groups = blobs(3000, 8, 6, 6)
    choice = choose_k(form(X), range(2, 10), n_init=3, sample_size=400)
    assert (choice.best_k, choice.elbow, choice.n_sampled) == (6, 6, 400)
    assert adjusted_rand_score(groups, choice.model.labels_) > 0.99
    assert choice.sse[4] == pytest.approx(-choice.model.score(form(X)))
    if form is np.asarray:
        assert choice.calinski_harabasz[4] == pytest.approx(metrics.calinski_harabasz_score(X, groups))


@pytest.mark.filterwarnings("error")
def test_k_is_chosen_for_tables_of_few_different_rows():
    assert (choose_k([[5]] * 9).best_k, choose_k([[0], [1]] * 9).best_k, choose_k([[3]]).elbow) == (1, 2, None)


@pytest.mark.parametrize("ks", [5, [], [0, 2], [2.5], [2, 99]], ids=str)
def test_impossible_numbers_of_clusters_are_refused(ks):
    with pytest.raises(InputError, match="ks "):
        choose_k(np.eye(6), ks)
