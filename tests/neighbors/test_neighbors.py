"""The estimators, beside scikit-learn's where that is a safe oracle."""

import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sklearn.neighbors
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import briskit
from briskit import InputError, neighbors
from briskit._engines.distance.given import Given
from briskit.neighbors import (
    KDTree,
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestNeighbors,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
)
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only
from tests.contracts.subjects import mixed

DRAW = np.random.default_rng(0)
X, QUERIES = DRAW.normal(size=(300, 3)), DRAW.normal(size=(40, 3)) / 2
LABELS, TARGETS = np.array(["a", "b", "c"])[DRAW.integers(3, size=(300, 2))], DRAW.normal(size=(300, 2))
ALGORITHMS = ["auto", "kd_tree", "ball_tree", "brute"]


def assert_alike(ours, theirs):
    if isinstance(theirs, tuple | list) or (theirs.dtype == object and theirs.ndim):
        for one, other in zip(ours, theirs, strict=True):
            assert_alike(one, other)
    elif sparse.issparse(theirs):
        assert type(ours) is type(theirs)
        assert_alike(ours.toarray(), theirs.toarray())
    elif theirs.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, 1e-12, 1e-13, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def both(action):
    assert_alike(action(neighbors), action(sklearn.neighbors))


@parametrize_with_checks([NearestNeighbors()])
def test_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: 1 / (1 + distances**2)])
@pytest.mark.parametrize("outputs", [0, slice(2)])
@pytest.mark.parametrize(("kind", "reach"), [("KNeighbors", 6), ("RadiusNeighbors", 2.0)])
def test_votes_and_means_are_those_of_scikit_learn(weights, outputs, kind, reach):
    for queries in (QUERIES, None):

        def classify(module, queries=queries):
            model = getattr(module, f"{kind}Classifier")(reach, weights=weights).fit(X, LABELS[:, outputs])
            return model.predict(queries), model.predict_proba(queries)

        def regress(module, queries=queries):
            return (
                getattr(module, f"{kind}Regressor")(reach, weights=weights).fit(X, TARGETS[:, outputs]).predict(queries)
            )

        both(classify)
        both(regress)


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("include_self", [False, True, "auto"])
def test_graphs_are_those_of_scikit_learn(mode, include_self):
    both(lambda module: module.kneighbors_graph(X, 4, mode=mode, p=1, include_self=include_self))
    both(lambda module: module.radius_neighbors_graph(X, 0.5, mode=mode, include_self=include_self))


def test_searches_are_those_of_scikit_learn():
    both(lambda module: module.NearestNeighbors().fit(X).radius_neighbors(QUERIES, 0.4, sort_results=True))
    both(lambda module: module.KDTree(X, metric="chebyshev").query(QUERIES, 3))
    radii = np.linspace(0, 1, 40)
    both(lambda module: module.KDTree(X, p=3).query_radius(QUERIES, radii, True, sort_results=True))
    both(lambda module: module.KDTree(X).query_radius(QUERIES, 0.5, count_only=True))
    both(lambda module: pickle.loads(pickle.dumps(module.KDTree(X))).query(QUERIES, return_distance=False))
    both(lambda module: module.KDTree(X).kernel_density(QUERIES, 0.3, "tophat"))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_tie_goes_to_the_earlier_row_and_k_is_a_prefix_of_k_plus_one(algorithm):
    for rows in ([[-1], [1]], [[1], [-1]]):
        assert KNeighborsClassifier(1, algorithm=algorithm).fit(rows, ["z", "a"]).predict([[0]]) == ["z"]
    model = NearestNeighbors(algorithm=algorithm).fit(X.round())
    expected = cdist(QUERIES.round(), X.round()).argsort(axis=1, kind="stable")
    for k in (1, 2, 7, 8, 300):
        np.testing.assert_array_equal(model.kneighbors(QUERIES.round(), k)[1], expected[:, :k])


@pytest.mark.parametrize("model", [KNeighborsRegressor(4), RadiusNeighborsRegressor(9)], ids=str)
def test_by_distance_only_exact_matches_vote(model):
    model.set_params(weights="distance").fit([[0], [1e-150], [0], [3]], [10, 1000, 20, 1000])
    assert model.predict([[0]]) == [15]


@pytest.mark.parametrize("model", [KNeighborsRegressor(3), RadiusNeighborsRegressor(9)], ids=str)
def test_infinite_weights_from_a_function_outvote_all_others(model):
    model.set_params(weights=lambda distances: 1 / distances).fit([[0], [0], [3]], [10, 20, 45])
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(model.predict([[0], [2]]), [15, 30])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["braycurtis", "dice", "sokalmichener", "yule"])
def test_the_other_metrics_of_scikit_learn_give_its_distances(metric):
    rows = np.vstack([X, np.zeros((2, 3))]) if metric == "braycurtis" else X.reshape(-1, 15) > 0
    both(lambda module: module.NearestNeighbors(metric=metric).fit(rows).kneighbors(rows)[0])


@pytest.mark.parametrize(("name", "options"), [("euclidean", {}), ("manhattan", {}), ("minkowski", {"p": 3})])
def test_a_metric_can_be_an_object_of_scikit_learn(name, options):
    metric = DistanceMetric.get_metric(name, **options)
    expected = sklearn.neighbors.KDTree(X, metric=metric).query(QUERIES, 5)
    assert_alike(KNeighborsRegressor(metric=metric).fit(X, TARGETS).kneighbors(QUERIES), expected)
    assert_alike(KDTree(X, metric=metric).query(QUERIES, 5), expected)


def test_a_function_may_put_rows_infinitely_far():
    model = NearestNeighbors(metric=lambda a, b: np.inf if a[0] != b[0] else 0).fit([[1], [0]])
    assert model.kneighbors([[0]], 2)[0].tolist() == [[0, np.inf]]


def test_sorted_within_a_radius_ties_go_by_row():
    distances = cdist(QUERIES.round(), X.round())
    found = NearestNeighbors().fit(X.round()).radius_neighbors(QUERIES.round(), 1.5, sort_results=True)[1]
    for rows, each in zip(found, distances, strict=True):
        np.testing.assert_array_equal(rows, each.argsort(kind="stable")[: (each <= 1.5).sum()])


def test_a_large_graph_is_searched_in_few_blocks(monkeypatch):
    n_rows, feed, blocks = 100_000, Given.feed, []
    monkeypatch.setattr(Given, "feed", lambda *args: blocks.append(feed(*args)))
    following = np.roll(np.arange(n_rows), -1)
    ring = sparse.csr_array((np.ones(n_rows), following, np.arange(n_rows + 1)))
    model = NearestNeighbors(metric="precomputed").fit(ring)
    np.testing.assert_array_equal(model.kneighbors(n_neighbors=1)[1][:, 0], following)
    assert len(blocks) < 100


def test_a_graph_in_a_format_that_confuses_zeros_is_refused():
    with pytest.raises(InputError, match="'bsr' format cannot tell a distance of zero"):
        NearestNeighbors(metric="precomputed").fit(sparse.bsr_array(cdist(X[:4], X[:4])))


def test_a_query_that_shares_no_column_with_any_row_still_gets_an_answer():
    model = KNeighborsRegressor(2, weights="distance", metric="nan_euclidean")
    model.fit([[1, np.nan], [np.nan, 2], [np.nan, 5]], [10, 20, 30])
    assert model.predict([[np.nan, np.nan], [3, np.nan]]).tolist() == [15, 10]


def test_a_query_without_neighbours_is_named_labelled_or_nan():
    rows, far = [[0], [1], [2]], [[0], [50]]
    with pytest.raises(InputError, match=r"No neighbors .* row 2 .*outlier_label"):
        RadiusNeighborsClassifier().fit(rows, list("abb")).predict(far)
    model = RadiusNeighborsClassifier(0.5, outlier_label="most_frequent").fit(rows, list("abb"))
    assert model.predict_proba(far).tolist() == [[1, 0], [0, 1]]
    assert model.set_params(outlier_label="none").fit(rows, list("abb")).predict(far).tolist() == ["a", "none"]
    with pytest.warns(UserWarning, match="not in training classes"):
        assert model.predict_proba(far).tolist() == [[1, 0], [0, 0]]
    with pytest.warns(UserWarning, match="no neighbors"):
        np.testing.assert_array_equal(RadiusNeighborsRegressor().fit(rows, [1, 2, 3]).predict(far), [1.5, np.nan])


def test_precomputed_distances_and_a_function_give_the_neighbours_of_the_metric():
    expected = NearestNeighbors(metric="manhattan").fit(X[:60]).kneighbors(QUERIES)
    given = NearestNeighbors(metric="precomputed").fit(cdist(X[:60], X[:60], "cityblock"))
    assert_alike(given.kneighbors(cdist(QUERIES, X[:60], "cityblock")), expected)
    graph = NearestNeighbors(p=1).fit(X[:60]).kneighbors_graph(QUERIES, 6, "distance")
    assert_alike(given.kneighbors(graph), expected)
    with pytest.raises(InputError, match="row 1 of the precomputed graph has only 6"):
        given.kneighbors(graph, 7)
    by_function = NearestNeighbors(metric=lambda a, b, unit: abs(a - b).sum() * unit, metric_params={"unit": 1})
    assert_alike(by_function.fit(X[:60]).kneighbors(QUERIES), expected)
    scores = [
        cross_val_score(KNeighborsClassifier(metric=metric), table, LABELS[:, 0])
        for metric, table in (("precomputed", cdist(X, X)), ("euclidean", X))
    ]
    assert_alike(*scores)


def test_gower_learns_a_table_of_text_and_gaps_as_it_is():
    columns, y = mixed(briskit.ensemble.RandomForestClassifier, 300)
    assert cross_val_score(KNeighborsClassifier(metric="gower"), pl.DataFrame(columns), y).mean() > 0.8


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_changing_the_training_table_afterwards_changes_nothing(form, tmp_path):
    rows = form(X)
    model = NearestNeighbors(metric="cosine").fit(rows)
    rows *= -1
    briskit.save(model, tmp_path / "model")
    for each in (model, briskit.load(tmp_path / "model")):
        np.testing.assert_array_equal(each.kneighbors(X, 1)[1][:, 0], np.arange(len(X)))


def test_too_many_neighbours_are_refused_with_both_numbers():
    model = KNeighborsClassifier().fit(X[:4], LABELS[:4, 0])
    with pytest.raises(InputError, match="n_neighbors = 5, n_samples_fit = 4"):
        model.predict(QUERIES)
    with pytest.raises(InputError, match="no row is its own neighbour"):
        model.kneighbors(n_neighbors=4)
    with pytest.raises(InputError, match="k must be an int"):
        KDTree(X).query(X, 0)


@pytest.mark.parametrize("model", [KNeighborsRegressor(metric="hamming"), RadiusNeighborsRegressor(99)], ids=str)
def test_memory_does_not_grow_with_queries_times_rows(model):
    rows = DRAW.normal(size=(3000, 2))
    model.fit(rows, rows[:, 0]).predict(rows[:9])
    tracemalloc.start()
    try:
        with briskit.threads(1):
            model.predict(rows)
        assert tracemalloc.get_traced_memory()[1] < 3000 * 3000 * 8 / 4
    finally:
        tracemalloc.stop()


@posix_only
def test_ctrl_c_ends_a_long_search():
    rows = DRAW.random((300_000, 20))
    model = NearestNeighbors(algorithm="brute", p=1).fit(rows)
    model.kneighbors(rows[:9])
    assert_ctrl_c_ends(model.kneighbors, after=0.2)


def test_on_letter_the_neighbours_are_those_of_a_float64_search(data_dir):
    table = pl.read_csv(data_dir / "letter.csv").drop("letter").to_numpy().astype(np.float32)
    rows, queries = table[:15_000], table[-300:]
    expected = cdist(queries, rows).argsort(axis=1, kind="stable")[:, :5]
    for algorithm in ("brute", "kd_tree"):
        np.testing.assert_array_equal(NearestNeighbors(algorithm=algorithm).fit(rows).kneighbors(queries)[1], expected)


def test_the_example_in_the_manual_runs(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    found = {}
    exec(re.findall(r"```python\n(.*?)```", Path("docs/neighbors.md").read_text("utf-8"), re.DOTALL)[0], found)
    assert found["rows"][0, 0] == 0 and found["model"].score(None, found["y"]) > 0.95


@pytest.mark.parametrize("shape", [(60,), (60, 2)])
def test_a_mean_of_many_neighbours_has_the_same_bits_alone_as_in_a_batch(shape):
    draw = np.random.default_rng(0)
    X, y = draw.normal(size=(60, 3)), draw.normal(size=shape)
    model = KNeighborsRegressor(40).fit(X, y)
    np.testing.assert_array_equal(model.predict(X[:9]), np.concatenate([model.predict(row[None]) for row in X[:9]]))
