import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import briskit
from briskit import AutoClusterer
from briskit.workflows.clustering import _methods
from briskit.workflows.clustering._axes import CategoryAxis, NumberAxis
from briskit.workflows.clustering._reference import Reference
from briskit.workflows.clustering._valleys import without_valleys

ROWS = 400
METHODS = ["kmeans", "hierarchical", "dbscan"]


def frame(X, **more):
    return pl.DataFrame({f"x{at}": each for at, each in enumerate(np.transpose(X))} | more)


def levels(codes):
    return np.char.add("level ", codes.astype(str))


def noise_levels(draw):
    return {f"c{at}": levels(draw.integers(count, size=ROWS)) for at, count in enumerate([2, 2, 3, 5])}


def blobs(draw):
    groups = draw.integers(3, size=ROWS)
    return np.array([[0, 0, 0], [8, 0, 6], [0, 8, 8]])[groups] + draw.normal(size=(ROWS, 3)), groups


def with_gaps(draw, X):
    return np.where(draw.random(X.shape) < 0.1, np.nan, X)


def with_outliers(X):
    return np.vstack([[[1e9, 0, 0], [0, -1e4, 0], [500, 500, 500], [900, 900, 900]], X[4:]])


def uses(model):
    return {column.name: column.used or column.left_out for column in model.result_.columns}


WITHOUT_CLUSTERS = {
    "one blob": lambda draw: draw.normal(size=(ROWS, 2)),
    "one column": lambda draw: draw.normal(size=(ROWS, 1)),
    "a wide blob": lambda draw: draw.normal(size=(ROWS, 30)),
    "correlated": lambda draw: draw.normal(size=(ROWS, 5)) @ draw.normal(size=(5, 5)),
    "uniform": lambda draw: draw.random((ROWS, 2)),
    "skewed": lambda draw: draw.lognormal(0, 1.5, (ROWS, 4)),
    "many zeros": lambda draw: draw.lognormal(4, 1, (ROWS, 3)) * (draw.random((ROWS, 3)) < [0.2, 0.5, 0.8]),
    "counts": lambda draw: draw.poisson([0.5, 3, 20], (ROWS, 3)),
    "ratings": lambda draw: (draw.normal(3, 1, (ROWS, 6)) + draw.normal(size=(ROWS, 1))).round().clip(1, 5),
    "categories": lambda draw: pl.DataFrame(noise_levels(draw)),
    "a blob with categories": lambda draw: frame(draw.normal(size=(ROWS, 2)), **noise_levels(draw)),
    "gaps": lambda draw: with_gaps(draw, draw.normal(size=(ROWS, 3)) + draw.normal(size=(ROWS, 1))),
    "outliers": lambda draw: with_outliers(draw.normal(size=(ROWS, 3))),
}
AROUND_BLOBS = {
    "plain": lambda draw, X: X,
    "other units": lambda draw, X: X * [1e-9, 1, 1e9] + [0, 1e9, 0],
    "money": lambda draw, X: np.exp(X / 2),
    "categories": lambda draw, X: frame(X, **noise_levels(draw)),
    "noise": lambda draw, X: np.hstack([X, draw.normal(size=(ROWS, 6))]),
    "gaps": with_gaps,
    "outliers": lambda draw, X: with_outliers(X),
}


@pytest.mark.parametrize("name", WITHOUT_CLUSTERS)
def test_a_table_without_clusters_is_said_to_have_none(name):
    result = AutoClusterer().fit(WITHOUT_CLUSTERS[name](np.random.default_rng(0))).result_
    assert (result.structure.verdict, result.structure.best_k) == ("none", None)
    assert "no cluster structure" in result.summary
    assert min(cluster.size for cluster in result.clusters if cluster.label >= 0) > 10


@pytest.mark.parametrize("name", AROUND_BLOBS)
def test_three_groups_are_found_whatever_surrounds_them(name):
    X, groups = blobs(draw := np.random.default_rng(0))
    model = AutoClusterer().fit(AROUND_BLOBS[name](draw, X))
    assert (model.result_.structure.verdict, model.n_clusters_) == ("clear", 3)
    assert adjusted_rand_score(groups, model.labels_) > 0.9


def test_groups_in_one_column_are_not_lost_among_the_others():
    draw = np.random.default_rng(0)
    groups = draw.integers(2, size=ROWS)
    labels = AutoClusterer().fit_predict(draw.normal(size=(ROWS, 8)) + np.outer(groups, [8] + [0] * 7))
    assert adjusted_rand_score(groups, labels) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_two_classes_in_a_few_answers_are_found_along_the_line_between_them(seed):
    draw = np.random.default_rng(seed)
    groups = draw.integers(2, size=ROWS)
    model = AutoClusterer().fit(levels(groups[:, None] ^ (draw.random((ROWS, 6)) < 0.1)))
    assert model.result_.structure.best_k == 2
    assert adjusted_rand_score(groups, model.labels_) > 0.9


def test_a_value_that_stands_for_a_gap_makes_no_cluster(tmp_path):
    X, groups = blobs(draw := np.random.default_rng(0))
    coded = np.where(np.isnan(gapped := with_gaps(draw, X)), -999, X)
    briskit.save(model := AutoClusterer(3).fit(coded), tmp_path / "model.brisk")
    assert adjusted_rand_score(groups, model.labels_) > 0.9
    assert model.result_.clusters == AutoClusterer(3).fit(gapped).result_.clusters
    assert "-999 in 'x0'" in model.result_.notes[-1]
    np.testing.assert_array_equal(briskit.load(tmp_path / "model.brisk").predict(coded), model.labels_)
    stated = AutoClusterer(2, kinds={"x0": "number"}).fit(coded[:, :1])
    assert stated.profiles_[1].typical["x0"] == -999


def test_categories_alone_can_show_clusters():
    draw = np.random.default_rng(0)
    groups = draw.integers(4, size=ROWS)
    answers = {
        f"q{at}": levels(np.where(draw.random(ROWS) < 0.85, groups, draw.integers(4, size=ROWS))) for at in range(6)
    }
    assert adjusted_rand_score(groups, AutoClusterer().fit_predict(pl.DataFrame(answers))) > 0.95


def test_a_category_does_not_split_dense_regions():
    X, groups = blobs(draw := np.random.default_rng(0))
    plans = levels(np.where(draw.random(ROWS) < 0.6, groups, draw.integers(3, size=ROWS)))
    assert AutoClusterer(method="dbscan").fit(frame(X, plan=plans)).n_clusters_ == 3


def test_more_than_ten_clusters_are_counted():
    X = np.repeat(np.eye(13), 30, axis=0) + np.random.default_rng(0).normal(0, 0.05, (390, 13))
    assert AutoClusterer().fit(X).n_clusters_ == 13


def test_columns_that_cannot_show_clusters_are_left_out_with_a_reason():
    X, groups = blobs(draw := np.random.default_rng(0))
    table = frame(
        X[:, :1],
        id=draw.permutation(ROWS),
        account_no=draw.choice(10**6, ROWS, replace=False),
        zip=draw.integers(10_000, 99_999, ROWS),
        note=[f"this is the note that row {row} has" for row in range(ROWS)],
        shop=levels(draw.integers(150, size=ROWS)),
        sparse=np.where(draw.random(ROWS) < 0.8, np.nan, X[:, 1]),
        again=X[:, 0] * 2.2,
        coin=draw.integers(2, size=ROWS),
        plan=levels(groups),
        band=levels(np.digitize(X[:, 0], [0, 8])),
        spend=draw.lognormal(size=ROWS),
        day=np.datetime64("2024-01-01") + draw.integers(300, size=ROWS),
    )
    model = AutoClusterer().fit(table)
    assert uses(model) == {
        "x0": "scaled, and stretched for its valleys",
        "id": "identifies rows",
        "account_no": "identifies rows",
        "zip": "is a code, not a quantity",
        "note": "is free text",
        "shop": "has too many levels",
        "sparse": "is mostly gaps",
        "again": "repeats x0",
        "coin": "has few values, and goes with no other column",
        "plan": "as a category",
        "band": "follows from x0",
        "spend": "on a log scale",
        "day": "scaled",
    }
    np.testing.assert_array_equal(model.predict(table["x0", "plan", "spend", "day"]), model.labels_)
    assert uses(AutoClusterer(kinds={"zip": "number"}).fit(table))["zip"] == "scaled"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("most_rows", [150, 10_000])
@pytest.mark.usefixtures("few_trials")
def test_a_saved_model_gives_the_training_rows_their_clusters(method, most_rows, monkeypatch, tmp_path):
    monkeypatch.setattr(_methods, "MOST_ROWS", most_rows)
    X, groups = blobs(draw := np.random.default_rng(1))
    X = with_outliers(with_gaps(draw, X))
    X[9] = np.nan
    table = frame(X, plan=np.where(np.arange(ROWS) == 9, "", levels(groups % 2)))
    model = AutoClusterer(method=method).fit(table)
    briskit.save(model, tmp_path / "model.brisk")
    loaded = briskit.load(tmp_path / "model.brisk")
    assert loaded.result_ == model.result_
    assert (model.n_clusters_, model.labels_[9]) == (3, -1)
    is_placed = model.labels_ >= 0
    assert is_placed.mean() > (0.75 if method == "dbscan" else 0.99)
    assert adjusted_rand_score(groups[is_placed], model.labels_[is_placed]) > 0.9
    assert sorted(np.bincount(model.labels_ + 1)[1:], reverse=True) == [each.size for each in model.profiles_][:3]
    np.testing.assert_array_equal(loaded.predict(table), model.labels_)
    assert [loaded.predict(table[row : row + 1])[0] for row in range(20)] == model.labels_[:20].tolist()
    assert loaded.predict(table[20:21].with_columns(plan=pl.lit("new"))).shape == (1,)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("X", [[[0], [1]], [[0, 5], [1, np.nan], [9, 2]], [[0]] * 20 + [[1]] * 20, [["a"], ["b"]] * 15])
def test_a_tiny_or_plain_table_is_clustered(X, method):
    model = AutoClusterer(method=method).fit(X)
    assert model.result_.structure.verdict in (None, "none")
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(
    ("model", "X", "cause"),
    [
        (AutoClusterer(3), [[0], [1]] * 20, "only 2 rows differ"),
        (AutoClusterer(3, "dbscan"), [[0], [1]], "own number"),
        (AutoClusterer(), pl.DataFrame({"id": range(30), "same": [1] * 30}), "No column is left"),
        (AutoClusterer(), np.random.default_rng(0).normal(size=(3, 2001)), "limit is 2,000"),
    ],
)
def test_what_cannot_be_clustered_is_refused(model, X, cause):
    with pytest.raises(briskit.InputError, match=cause):
        model.fit(X)


def test_a_reference_table_keeps_shares_gaps_and_correlations():
    draw = np.random.default_rng(0)
    cloud = draw.normal(size=(3, 2000)) + draw.normal(size=2000)
    places = [np.where(draw.random(2000) < 0.1, np.nan, cloud[0]), np.exp(cloud[1] / 2), np.digitize(cloud[2], [0, 1])]
    number = NumberAxis(-99, 99, 0, 0, 1)
    drawn = Reference([number, number, CategoryAxis((0, 1, 2), (0.5, 0.25, 0.25), 1)], places, draw).draw()
    np.testing.assert_array_equal(np.isnan(drawn[0]), np.isnan(places[0]))
    np.testing.assert_array_equal(np.bincount(drawn[2]), np.bincount(places[2]))
    assert stats.ks_2samp(drawn[1], places[1]).statistic < 0.03
    np.testing.assert_allclose(np.corrcoef(np.nan_to_num(drawn)), np.corrcoef(np.nan_to_num(places)), atol=0.06)


def test_a_valley_is_filled_in():
    values = np.sort(np.random.default_rng(0).normal([-4, 4] * 1000))
    filled = without_valleys(values)
    assert (filled.mean(), filled.std()) == pytest.approx((values.mean(), values.std()))
    assert (abs(values) < 1).mean() < 0.01 < 0.1 < (abs(filled) < 1).mean()


def test_the_real_customers_fall_into_the_known_segments(data_dir):
    mall = briskit.read_table(data_dir / "mall_customers.csv")
    model = AutoClusterer().fit(mall.drop("Age"))
    assert (model.result_.structure.verdict, model.n_clusters_) == ("clear", 5)
    assert AutoClusterer().fit(mall).n_clusters_ == 6
    wholesale = briskit.read_table(data_dir / "wholesale_customers.csv")
    result = AutoClusterer().fit(wholesale).result_
    assert (result.structure.verdict, result.k) == ("weak", 2)
    labels = AutoClusterer(2).fit_predict(wholesale.drop("Channel"))
    assert ((labels == 1) == (wholesale["Channel"] == 2).to_numpy()).mean() > 0.8
