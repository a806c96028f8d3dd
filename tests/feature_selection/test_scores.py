import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import feature_selection as theirs

import briskit
from briskit import feature_selection as ours
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

FORMS = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, pd.DataFrame, pl.DataFrame]
TESTS = ["f_classif", "chi2", "f_regression", "pearson_scores", "spearman_scores"]


def counts(rows=300):
    draw = np.random.default_rng(0)
    y = draw.integers(3, size=rows)
    return draw.poisson(0.5 + np.outer(y, [0, 0.1, 0.5, 0, 2])).astype(float), y


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["f_classif", "chi2", "f_regression", "r_regression"])
@pytest.mark.parametrize("rows", [40, 5000])
def test_scores_and_p_values_are_those_of_scikit_learn(name, form, rows):
    X, y = counts(rows)
    np.testing.assert_allclose(getattr(ours, name)(form(X), y), getattr(theirs, name)(X, y), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{"center": False}, {"force_finite": False}, {}], ids=str)
def test_regression_scores_take_their_options(form, options):
    X, y = counts()
    X[:, 0] = 0
    for name in ("f_regression", "r_regression"):
        np.testing.assert_allclose(getattr(ours, name)(form(X), y, **options), getattr(theirs, name)(X, y, **options))


def test_chi2_takes_several_labels_a_row_and_f_classif_groups_named_by_fractions():
    X, y = counts()
    labels = np.column_stack([y == 0, y > 0, X[:, 2] > 1]).astype(int)
    for form in (np.asarray, sparse.csr_array):
        np.testing.assert_allclose(ours.chi2(form(X), form(labels)), theirs.chi2(X, labels))
    np.testing.assert_allclose(ours.f_classif(X, y / 4), theirs.f_classif(X, y / 4))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("name", "peer"), [("pearson_scores", stats.pearsonr), ("spearman_scores", stats.spearmanr)])
def test_correlations_are_scipys_without_their_sign(name, peer, form):
    X, y = counts()
    expected = np.abs([tuple(peer(column, -y)) for column in X.T]).T
    np.testing.assert_allclose(getattr(ours, name)(form(X), -y), expected)


@pytest.mark.parametrize("name", TESTS)
def test_a_column_with_gaps_is_scored_on_the_rows_that_it_has(name):
    (X, y), score = counts(), getattr(ours, name)
    X[::3, 1], X[y == 2, 2] = np.nan, np.nan
    expected = [score(column[column == column, None], y[column == column]) for column in X.T]
    expected = np.hstack(expected)
    if name.endswith("_scores"):
        expected[0] *= np.sqrt((X == X).mean(axis=0))
    np.testing.assert_allclose(score(X, y), expected)


@pytest.mark.parametrize("score", [ours.pearson_scores, ours.spearman_scores])
def test_a_few_lucky_rows_do_not_beat_a_real_column(score):
    real, noise = np.random.default_rng(0).normal(size=(2, 300))
    X = np.column_stack([real, np.where(np.arange(300) < 3, real + noise, np.nan)])
    assert score(X, real + noise)[0].argmax() == 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["f_classif", "f_regression"])
def test_neither_origin_nor_unit_changes_a_score_and_a_constant_gets_none(name, form):
    (X, y), score = counts(), getattr(ours, name)
    np.testing.assert_allclose(score(form(X + 1.7e9), y)[0], score(X * 1e-12, y)[0], rtol=1e-4)
    assert not score(form(np.full((len(y), 1), 14.62)), y)[0] > 0


@pytest.mark.parametrize("name", [*TESTS, "mutual_info_classif", "mutual_info_regression"])
def test_faults_are_located(name):
    (X, y), score = counts(), getattr(ours, name)
    with pytest.raises(briskit.InputError, match="300 rows and y has 299"):
        score(X, y[1:])
    for fault, form, word in [(np.inf, np.asarray, "infinity"), (np.nan, sparse.csr_array, "NaN")]:
        X[41, 2] = fault
        with pytest.raises(briskit.InputError, match=f"{word} in row 42 of column 'x2'"):
            score(form(X), y)


def test_a_score_that_does_not_suit_the_table_points_to_one_that_does():
    X, y = counts()
    with pytest.raises(briskit.InputError, match="use f_regression"):
        ours.f_classif(X, np.arange(300) / 7)
    X[41, 2] = -1
    for form in (np.asarray, sparse.csr_array):
        with pytest.raises(briskit.InputError, match=r"row 42 of column 'x2' holds -1.*f_classif"):
            ours.chi2(form(X), y)


def dependent(rows):
    draw = np.random.default_rng(1)
    X = draw.normal(size=(rows, 5))
    X[:, 3:] = X[:, 3:].round()
    return X, X[:, 0] ** 2 + X[:, 3] + draw.normal(0, 0.5, rows)


@pytest.mark.parametrize("name", ["mutual_info_classif", "mutual_info_regression"])
@pytest.mark.parametrize(
    ("rows", "options"),
    [(2500, {}), (300, {"n_neighbors": 1}), (300, {"n_neighbors": 9}), (300, {"discrete_features": [-1]})],
    ids=str,
)
def test_mutual_information_is_that_of_scikit_learn_from_the_same_seed(name, rows, options):
    X, y = dependent(rows)
    X[:, 4] = X[:, 3] > 0
    y = np.append(np.digitize(y[1:], [0, 1]), 7) if name.endswith("classif") else y  # with a class of one row
    expected = getattr(theirs, name)(X, y, random_state=0, **options)
    np.testing.assert_allclose(getattr(ours, name)(X, y, random_state=0, **options), expected, atol=1e-9)


def test_sparse_columns_are_labels():
    X, y = counts()
    X[:, 0], X[:, 3] = 0, np.arange(300)
    expected = theirs.mutual_info_classif(sparse.csr_array(X), y)
    np.testing.assert_allclose(ours.mutual_info_classif(sparse.csr_array(X), y), expected, atol=1e-12)
    np.testing.assert_allclose(ours.mutual_info_classif(X, y, discrete_features=True), expected, atol=1e-12)
    np.testing.assert_array_equal(
        ours.mutual_info_regression(sparse.csr_array(X), y, random_state=0),
        ours.mutual_info_regression(X, y, discrete_features=True, random_state=0),
    )


def test_correlated_normals_have_their_known_information_at_any_origin_and_unit():
    x, noise = np.random.default_rng(0).normal(size=(2, 4000))
    X = np.column_stack([x, x + 1e12, x * 1e-200, np.where(np.arange(4000) % 2, x, np.nan), 0 * x])
    found = ours.mutual_info_regression(X, 0.8 * x + 0.6 * noise, random_state=0)
    np.testing.assert_allclose(found, -np.log(0.6) * np.array([1, 1, 1, 0.5, 0]), atol=0.03)


@pytest.mark.parametrize("name", ["mutual_info_classif", "mutual_info_regression"])
def test_text_is_scored_and_an_identifier_earns_nothing(name):
    draw = np.random.default_rng(0)
    town = draw.integers(3, size=600)
    frame = pl.DataFrame(
        {
            "town": np.array(["Ayr", "Bath", "Cork"])[town],
            "customer": [f"c{number}" for number in draw.integers(5000, size=600)],
            "noise": draw.normal(size=600),
        }
    )
    y = town + draw.normal(0, 0.5, 600)
    found = getattr(ours, name)(frame, y > 1 if name.endswith("classif") else y, random_state=0)
    assert found[0] > 0.3
    assert found[1:].max() < 0.05


def test_threads_change_no_bit_of_mutual_information():
    X, y = dependent(3000)
    found = [ours.mutual_info_regression(X, y, random_state=0, n_jobs=n_jobs) for n_jobs in (1, None)]
    np.testing.assert_array_equal(*found)


@posix_only
def test_ctrl_c_ends_mutual_information():
    X = np.random.default_rng(0).random((30_000, 200), np.float32)
    ours.mutual_info_regression(X[:, :1], X[:, 1])
    assert_ctrl_c_ends(lambda: ours.mutual_info_regression(X, X[:, 0]), after=0.3)


def test_a_perfect_fit_is_not_left_to_rounding():
    y = np.random.default_rng(0).normal(size=50)
    assert np.isinf(ours.f_regression(np.outer(y, np.arange(1, 9) / -7), y, force_finite=False)[0]).all()
