import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import decomposition as theirs
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

import briskit
from briskit import InputError
from briskit._engines.moments.axes import leading_axes
from briskit.decomposition import PCA
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only
from tests.linear_model.tables import words

SPECTRA = ("explained_variance_", "explained_variance_ratio_", "singular_values_", "noise_variance_", "mean_")


def table(rows, columns, rank=6, noise=0.3):
    draw = np.random.default_rng(0)
    signal = draw.normal(size=(rows, rank)) * np.arange(rank, 0, -1) @ draw.normal(size=(rank, columns))
    return signal + noise * draw.normal(size=(rows, columns)) + draw.normal(0, 5, columns)


def assert_orthonormal(rows):
    np.testing.assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-9)


@pytest.mark.parametrize("shape", [(200, 8), (1500, 40), (30, 30), (20, 70), (400, 300), (300, 400)], ids=str)
@pytest.mark.parametrize("wanted", [None, 0, 3, 0.9])
def test_components_are_those_of_a_full_decomposition(shape, wanted):
    X = table(*shape)
    expected = theirs.PCA(wanted, svd_solver="full").fit(X)
    for given in (X, sparse.csr_array(X))[: 1 + (X.size < 10**5)]:
        found, n_real = PCA(wanted, svd_solver="full").fit(given), min(expected.n_components_, len(X) - 1)
        for name in (*SPECTRA, "n_components_", "n_samples_"):
            np.testing.assert_allclose(getattr(found, name), getattr(expected, name), 1e-7, 1e-9, err_msg=name)
        np.testing.assert_allclose(found.components_[:n_real], expected.components_[:n_real], atol=1e-6)
        np.testing.assert_allclose(found.transform(given), expected.transform(X), atol=1e-6)
        assert_orthonormal(found.components_)


@pytest.mark.parametrize("shape", [(1500, 1400), (1400, 1500), (900, 600), (600, 900)], ids=str)
def test_a_few_components_of_a_large_table_are_exact_and_the_same_on_one_thread(shape):
    X = table(*shape) if shape[0] > 1000 else words(*shape)[0]
    assert leading_axes(X, 3, 0) is not None
    found, expected = PCA(3).fit(X), theirs.PCA(3, svd_solver="arpack").fit(X)
    for name in (*SPECTRA, "components_"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), 1e-8, 1e-7, err_msg=name)
    with briskit.threads(1), threadpool_limits(1):
        np.testing.assert_array_equal(PCA(3).fit(X).components_, found.components_)


def test_every_copy_of_a_repeated_variance_is_found():
    counts = np.repeat([9, 4, 1], [20, 300, 480])
    X = sparse.eye_array(800, format="csr")[np.arange(800).repeat(counts)]
    expected = np.linalg.eigvalsh(np.diag(counts) - np.outer(counts, counts) / counts.sum())[::-1]
    np.testing.assert_allclose(PCA(25).fit(X).singular_values_ ** 2, expected[:25], rtol=1e-9)


@pytest.mark.parametrize("shape", [(5000, 4500), (4500, 5000), (700, 800)], ids=str)
def test_a_large_sparse_table_has_no_variance_beyond_its_rank(shape):
    X = words(4, shape[1])[0][np.arange(shape[0]) % 4]
    model = PCA(5, whiten=True).fit(X)
    np.testing.assert_allclose(model.transform(X).var(axis=0, ddof=1), [1, 1, 1, 0, 0], atol=1e-12)
    assert_orthonormal(model.components_)


def test_a_share_that_is_only_just_reached_is_not_exceeded():
    X = load_iris().data
    shares = PCA().fit(X).explained_variance_ratio_.cumsum()[:-1]
    assert [PCA(share).fit(X).n_components_ for share in shares] == [2, 3, 4]


def test_a_share_of_a_large_sparse_table_takes_the_fewest_components():
    X = words(2200, 2100)[0] @ sparse.diags_array(0.95 ** np.arange(2100))
    ratios = PCA(0.97).fit(X).explained_variance_ratio_
    assert len(ratios) > 16
    assert ratios[:-1].sum() <= 0.97 < ratios.sum()
    np.testing.assert_allclose(ratios, theirs.PCA(len(ratios)).fit(X).explained_variance_ratio_)


@pytest.mark.parametrize("copies", [1, 20, 5000])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_float32_rows_far_from_zero_are_centred_before_any_product(copies, form):
    X = form(np.tile(np.float32([[10001, 10000], [10000, 10001]]), (copies, 1)))
    model = PCA(1).fit(X)
    np.testing.assert_allclose(model.components_, [[0.5**0.5, -(0.5**0.5)]])
    np.testing.assert_allclose(model.transform(X)[:2], np.float32([[0.5**0.5], [-(0.5**0.5)]]), strict=True)


@pytest.mark.parametrize("shape", [(200, 10), (10, 40)], ids=str)
def test_whitening_gives_unit_variance_and_zeros_beyond_the_rank(shape):
    X = table(*shape, rank=3, noise=0)
    model = PCA(whiten=True).fit(X)
    np.testing.assert_allclose(model.transform(X).var(axis=0, ddof=1), [1] * 3 + [0] * 7, atol=1e-12)
    assert not model.transform(X + 1)[:, 3:].any()
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-11)
    assert_orthonormal(model.components_)


@pytest.mark.parametrize("shape", [(500, 5), (5, 30)], ids=str)
def test_a_column_of_huge_values_leaves_the_small_components_exact(shape):
    X = table(*shape)
    X[:, 0] *= 1e8
    np.testing.assert_allclose(PCA(4).fit(X).singular_values_, np.linalg.svdvals(X - X.mean(axis=0))[:4], rtol=1e-6)


def test_signs_do_not_depend_on_the_order_of_the_rows():
    X = stats.zscore(table(100, 2))  # the two numbers of each component are equal but for rounding
    for seed in range(20):
        assert (PCA().fit(np.random.default_rng(seed).permutation(X)).components_[:, 0] > 0).all()


def test_loadings_of_standardised_columns_are_correlations():
    X = stats.zscore(table(100, 5), ddof=1)
    model = PCA(2)
    correlations = np.corrcoef(X.T, model.fit_transform(X).T)[:5, 5:]
    np.testing.assert_allclose(model.loadings_, correlations)


@pytest.mark.parametrize("wanted", [0, 3, 8])
@pytest.mark.parametrize("whiten", [False, True])
def test_the_likelihood_is_that_of_the_normal_model_whether_or_not_it_whitens(wanted, whiten):
    X = table(100, 8)
    model, covariance = PCA(wanted, whiten=whiten).fit(X), theirs.PCA(wanted, svd_solver="full").fit(X).get_covariance()
    np.testing.assert_allclose(model.get_covariance(), covariance, atol=1e-10)
    np.testing.assert_allclose(model.get_precision() @ covariance, np.eye(8), atol=1e-10)
    np.testing.assert_allclose(model.score_samples(X), stats.multivariate_normal(X.mean(axis=0), covariance).logpdf(X))


@pytest.mark.parametrize(("rows", "rank", "noise"), [(300, 4, 0.3), (40, 6, 3), (30, 9, 6), (100, 1, 9), (50, 3, 0)])
def test_the_most_probable_count_is_that_of_scikit_learn(rows, rank, noise):
    X = table(rows, 12, rank, noise)
    assert PCA("mle").fit(X).n_components_ == (theirs.PCA("mle").fit(X).n_components_ if noise else rank)


@pytest.mark.parametrize("wanted", [None, 1, 0.5])
@pytest.mark.parametrize("shape", [(5, 3), (3, 5)], ids=str)
def test_a_constant_table_has_no_variance_to_explain(wanted, shape):
    model = PCA(wanted, whiten=True).fit(np.full(shape, 14.62))
    assert not model.explained_variance_ratio_.any()
    assert not model.transform(np.ones(shape)).any()


@pytest.mark.parametrize(
    ("wanted", "X", "cause"),
    [
        (4, table(3, 9), "between 0 and .*=3"),
        ("mle", table(3, 9), "as many rows"),
        (None, [[1, 2]], "1 sample"),
        (None, sparse.eye_array(30_000), "smaller count"),
        (1, [[1, 2], [np.nan, 3], [0, 1]], "NaN in row 2 of column 'x0'"),
        (1, [[1, 2, 3], [0, np.inf, 3]], "infinity in row 2 of column 'x1'"),
    ],
)
def test_what_cannot_be_done_is_refused(wanted, X, cause):
    with pytest.raises(InputError, match=cause):
        PCA(wanted).fit(X)


@posix_only
def test_ctrl_c_ends_a_long_search():
    PCA(1).fit(words(900, 600)[0])
    X = words(100_000, 20_000)[0]
    assert_ctrl_c_ends(lambda: PCA(200).fit(X))
