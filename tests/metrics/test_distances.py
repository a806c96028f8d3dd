"""Each metric against SciPy, scikit-learn or its definition, as a matrix and as a search."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics
from scipy import sparse
from scipy.spatial.distance import cdist

import briskit
from briskit import InputError
from briskit.metrics import pairwise_distances
from briskit.neighbors import KDTree, NearestNeighbors

DRAW = np.random.default_rng(0)
ROWS, QUERIES = (DRAW.normal(size=(n, 9)) * (DRAW.random((n, 9)) < 0.7) * np.arange(1, 10) for n in (75, 13))
WEIGHTS = np.arange(9.0)
SPARSE_TOO = [
    *((name, {}) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "hamming", "jaccard")),
    *(("minkowski", {"p": p}) for p in (0.5, 1.5, 3, 12)),
    *(("minkowski", {"p": p, "w": WEIGHTS}) for p in (1, 2, 3, np.inf)),
    ("seuclidean", {"V": WEIGHTS + 1}),
]
DENSE_ONLY = [
    ("correlation", {}),
    ("mahalanobis", {"VI": np.linalg.inv(np.cov(ROWS.T))}),
    ("canberra", {}),
    ("matching", {}),
    ("hamming", {"w": WEIGHTS}),
]


def assert_gives(expected, queries, rows, metric, **options):
    np.testing.assert_allclose(pairwise_distances(queries, rows, metric, **options), expected, 1e-12, 1e-14)
    model = NearestNeighbors(metric=metric, p=None, metric_params=options).fit(rows)
    distances, found = model.kneighbors(queries, 3)
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :3], 1e-12, 1e-14)
    np.testing.assert_allclose(np.take_along_axis(expected, found, 1), distances, 1e-12, 1e-14)
    radius = np.nanmedian(expected) * (1 + 1e-9)
    np.testing.assert_array_equal(model.radius_neighbors_graph(queries, radius).toarray(), expected <= radius)
    return model


@pytest.mark.parametrize(("metric", "options"), SPARSE_TOO + DENSE_ONLY)
def test_arrays_get_the_distances_of_scipy(metric, options):
    assert_gives(cdist(QUERIES, ROWS, metric, **options), QUERIES, ROWS, metric, **options)


@pytest.mark.parametrize(("metric", "options"), SPARSE_TOO)
def test_sparse_rows_do_too_in_any_mix_with_arrays(metric, options):
    expected = cdist(QUERIES, ROWS, metric, **options)
    assert_gives(expected, sparse.csr_array(QUERIES), sparse.csc_matrix(ROWS), metric, **options)
    assert_gives(expected, QUERIES, sparse.csr_array(ROWS), metric, **options)
    assert_gives(expected, sparse.coo_array(QUERIES), ROWS, metric, **options)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_scales_and_covariances_are_learned_from_the_training_rows_alone(form):
    assert_gives(cdist(QUERIES, ROWS, "seuclidean", V=ROWS.var(axis=0, ddof=1)), QUERIES, form(ROWS), "seuclidean")
    expected = cdist(QUERIES, ROWS, "mahalanobis", VI=np.linalg.inv(np.cov(ROWS.T)))
    assert_gives(expected, form(QUERIES), ROWS, "mahalanobis")
    units = np.geomspace(1e-9, 1e9, 9)
    assert_gives(expected, QUERIES * units, ROWS * units, "mahalanobis")


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "seuclidean", "chebyshev"])
def test_wide_sparse_queries_beside_dense_rows_are_never_all_dense(metric):
    queries, rows = sparse.random_array((1000, 10_000), density=0.001, format="csr", rng=0), DRAW.random((3, 10_000))
    options = {"V": rows.var(axis=0, ddof=1)} if metric == "seuclidean" else {}
    assert_gives(cdist(queries[:9].toarray(), rows, metric, **options), queries[:9], rows, metric)
    tracemalloc.start()
    try:
        pairwise_distances(queries, rows, metric, n_jobs=1)
        assert tracemalloc.get_traced_memory()[1] < 1000 * 10_000 * 8 / 4
    finally:
        tracemalloc.stop()


def test_frames_match_by_name_where_they_can_and_else_by_position():
    rows, expected = pd.DataFrame(ROWS[:, :2], columns=["lat", "lon"]), cdist(QUERIES[:, :2], ROWS[:, :2])
    for queries in (
        pd.DataFrame(QUERIES[:, [1, 2, 0]], columns=["lon", "height", "lat"]),
        pl.DataFrame(QUERIES[:, :2], ["latitude", "longitude"]),
        pd.DataFrame(QUERIES[:, :2], columns=["angle", "angle"]),
    ):
        np.testing.assert_allclose(pairwise_distances(queries, rows), expected)
        np.testing.assert_allclose(KDTree(rows).query(queries)[0][:, 0], expected.min(axis=1))
    np.testing.assert_allclose(pairwise_distances(rows, queries), expected.T)
    with pytest.raises(InputError, match="missing the column 'lon'"):
        pairwise_distances(rows[["lat"]], rows)


def test_gaps_are_passed_over_as_by_scikit_learn():
    rows, queries = np.where(ROWS == 0, np.nan, ROWS), np.where(QUERIES == 0, np.nan, QUERIES)
    rows[3] = np.nan
    assert_gives(sklearn.metrics.pairwise_distances(queries, rows, "nan_euclidean"), queries, rows, "nan_euclidean")


def test_haversine_is_that_of_scikit_learn():
    rows, queries = ROWS[:, :2] / 9, QUERIES[:, :2] / 9
    assert_gives(sklearn.metrics.pairwise_distances(queries, rows, "haversine"), queries, rows, "haversine")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_gower_follows_its_definition(frame, tmp_path):
    rows = frame({"age": [20, 60, None, 30], "town": ["Ayr", "Bath", "Ayr", None], "lift": [True, False, True, True]})
    queries = frame({"lift": [True, False], "town": ["Ely", None], "age": [30, 1000]})
    expected = np.array([[1.25 / 3, 2.75 / 3, 1 / 2, 0], [1, 1 / 2, 1, 1]])
    briskit.save(assert_gives(expected, queries, rows, "gower"), tmp_path / "model")
    assert briskit.load(tmp_path / "model").kneighbors(queries, 2)[1].tolist() == [[3, 0], [1, 0]]


def test_gower_can_be_told_which_numbers_are_categories():
    found = pairwise_distances([[1, 1], [2, 2], [5, 5]], metric="gower", categorical_features=[0])
    np.testing.assert_allclose(found[0], [0, 1.25 / 2, 1])


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_hamming_compares_strings_by_character(container):
    rows, queries = ["karolin", "kathrin", "kerstin", "käthe 😀"], ["kathrin", "käthrin"]
    expected = np.array([[sum(map(str.__ne__, query, row)) / 7 for row in rows] for query in queries])
    assert_gives(expected, container(queries), container(rows), "hamming")


def test_strings_can_be_queried_as_the_only_column_of_a_frame():
    assert pairwise_distances(pl.DataFrame({"word": ["ab", "cb"]}), ["ab"], "hamming").tolist() == [[0], [0.5]]


def test_hamming_compares_text_columns_by_value():
    rows = pl.DataFrame({"sky": ["sun", "rain", "sun"], "wind": ["weak", "weak", "strong"]})
    assert_gives(np.array([[0.5, 0.5, 1]]), pl.DataFrame({"sky": ["fog"], "wind": ["weak"]}), rows, "hamming")


def test_jaccard_compares_sets_and_counts_new_members(tmp_path):
    rows, queries = [{"a", "b"}, {"b", 3}, set(), frozenset("abc")], [{"a", "y", "z"}, set(), {3}]
    expected = np.array([[len(q ^ row) / max(len(q | row), 1) for row in rows] for q in queries])
    briskit.save(assert_gives(expected, queries, rows, "jaccard"), tmp_path / "model")
    assert briskit.load(tmp_path / "model").kneighbors(queries, 1)[1].tolist() == [[0], [2], [1]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("base", "dtype"), [(10_000, np.float32), (1.7e9, np.float64)])
def test_large_numbers_one_apart_are_one_apart_even_beside_an_outlier(form, base, dtype):
    rows = np.array([[base + 3, 1], [base + 1, 1], [-1e15, 1], [base + 2, 1]], dtype)
    query = form(np.array([[base, 1]], dtype))
    assert pairwise_distances(query, form(rows))[0, [0, 1, 3]].tolist() == [3, 1, 2]
    assert np.array(NearestNeighbors().fit(form(rows)).kneighbors(query, 3)).tolist() == [[[1, 2, 3]], [[1, 3, 0]]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-250, 1e250])
def test_units_whose_squares_leave_float64_change_nothing(form, unit):
    for metric, options, factor in (("euclidean", {}, unit), ("minkowski", {"p": 30}, unit), ("cosine", {}, 1)):
        found = pairwise_distances(form(QUERIES * unit), form(ROWS * unit), metric, **options)
        np.testing.assert_allclose(found / factor, cdist(QUERIES, ROWS, metric, **options), 1e-12, 1e-14)


def test_a_high_power_keeps_small_differences_between_large_numbers():
    found = pairwise_distances([[1.7e9]], [[1.7e9 + 1], [1.7e9 + 3]], "minkowski", p=50)
    np.testing.assert_allclose(found, [[1, 3]])


def test_one_huge_row_among_three_leaves_the_others_apart():
    assert pairwise_distances([[1], [1e300], [3]])[0, 2] == 2


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_variances_beyond_float64_give_the_right_distances_or_are_refused(unit):
    found, expected = (pairwise_distances(rows, metric="mahalanobis") for rows in (ROWS * unit, ROWS))
    np.testing.assert_allclose(found, expected)
    for form in (np.asarray, sparse.csr_array):
        with pytest.raises(InputError, match="variance is beyond float64"):
            pairwise_distances(form(ROWS * unit), metric="seuclidean")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_constant_column_is_left_out_of_standardised_distances(form):
    found = pairwise_distances(form(np.c_[ROWS, np.full(75, 14.62), np.zeros(75)]), metric="seuclidean")
    np.testing.assert_allclose(found, cdist(ROWS, ROWS, "seuclidean", V=ROWS.var(axis=0, ddof=1)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_cosine_keeps_small_angles_and_puts_a_row_of_zeros_at_distance_one(form):
    rows = form(np.array([[1, 2e-9], [1, 1e-9], [0, 0], [-1, 0]]))
    distances, found = NearestNeighbors(metric="cosine").fit(rows).kneighbors(form(np.array([[1.0, 0], [0, 0]])), 4)
    np.testing.assert_allclose(distances, [[5e-19, 2e-18, 1, 2], [1, 1, 1, 1]], 1e-12)
    assert found.tolist() == [[1, 0, 2, 3], [0, 1, 2, 3]]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "mahalanobis"])
def test_a_table_against_itself_is_symmetric_and_of_the_type_that_scikit_learn_gives(metric):
    X = DRAW.normal(size=(700, 5)).astype(np.float32)
    found, expected = (
        measure(X, metric=metric) for measure in (pairwise_distances, sklearn.metrics.pairwise_distances)
    )
    np.testing.assert_allclose(found, expected, atol=1e-5, strict=True)
    np.testing.assert_array_equal(found, found.T)


@pytest.mark.parametrize(
    ("X", "metric", "options", "message"),
    [
        (pl.DataFrame({"a": [1, 2, 4, 9], "b": [3, 5, 9, 19]}), "mahalanobis", {}, "singular.*'b' follows from"),
        (pl.DataFrame({"a": [1, 2, 4], "b": [0.1] * 3}), "mahalanobis", {}, "singular.*'b' is constant"),
        (ROWS[:5], "mahalanobis", {}, "9 columns is singular on 5 rows"),
        (ROWS, "mahalanobis", {"VI": -np.eye(9)}, "not positive semi-definite"),
        (sparse.csr_array(ROWS), "mahalanobis", {}, "not valid for sparse"),
        (pl.DataFrame({"a": [1, 2], "town": ["Ayr", "Ely"]}), "euclidean", {}, "'town' holds 'Ayr'.*TableEncoder"),
        ([[1, 2], [3, np.inf]], "gower", {}, "infinity in row 2 of column 'x1'"),
        ([[1, 2], [np.nan, 3]], "cosine", {}, "NaN in row 2 of column 'x0'"),
        (["abc", "ab"], "hamming", {}, "equal length.*row 2, 'ab'"),
        ([{1}, [2]], "jaccard", {}, "sets here, but row 2"),
        (ROWS, "euclidian", {}, "Did you mean 'euclidean'"),
        (ROWS, "seuclidean", {"V": WEIGHTS}, r"V\[0\] is 0"),
        (ROWS, "minkowski", {"w": [1, 2]}, r"w must .* shape \(9,\)"),
        (ROWS, "minkowski", {"p": 0}, "above 0 for p"),
        (ROWS, "haversine", {}, "2 columns"),
    ],
)
def test_a_message_names_the_cause(X, metric, options, message):
    with pytest.raises(InputError, match=message):
        pairwise_distances(X, metric=metric, **options)
