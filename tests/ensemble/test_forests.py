import numpy as np
import polars as pl
import pytest
import sklearn.ensemble
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score

import briskit
from briskit.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from briskit.tree import DecisionTreeClassifier

FORESTS = [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 5))
    return X, np.digitize(2 * X[:, 0] + X[:, 1] + random.normal(size=600), [-1, 1])


def values(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def walk(tree, row):
    node = 0
    while tree.children_left[node] > 0:
        value = row[tree.feature[node]]
        if value is None or value != value:
            goes_left = tree.missing_go_to_left[node]
        else:
            goes_left = value in tree.left_categories[node] if isinstance(value, str) else value <= tree.threshold[node]
        node = tree.children_left[node] if goes_left else tree.children_right[node]
    return node


@pytest.mark.parametrize("forest", FORESTS)
@pytest.mark.parametrize("mixed", [False, True])
def test_a_prediction_is_the_mean_of_plain_walks_in_any_batch(table, forest, mixed):
    X, y = table
    frame = pl.DataFrame(X)
    if mixed:
        frame = frame.with_columns(
            few=pl.when(pl.col("column_2") < 1).then(pl.format("f{}", pl.col("column_0").round())),
            many=pl.format("m{}", (pl.col("column_1") * 20).round()),
            column_0=pl.when(pl.col("column_3") < 1).then("column_0"),
        )
    model = forest(7, min_samples_leaf=2, random_state=0).fit(frame, y)
    leaves = np.array([[walk(member.tree_, row) for member in model] for row in frame.rows()])
    np.testing.assert_array_equal(model.apply(frame), leaves)
    expected = np.mean([member.tree_.value[own, 0] for member, own in zip(model, leaves.T, strict=True)], axis=0)
    np.testing.assert_allclose(values(model, frame), expected.squeeze())
    for start, end in ((3, 4), (10, 90), (0, 513)):
        np.testing.assert_array_equal(values(model, frame[start:end]), values(model, frame)[start:end])
    paths, starts = model.decision_path(frame)
    assert paths[np.arange(600)[:, None], leaves + starts[:-1]].toarray().all()


@pytest.mark.parametrize("forest", FORESTS)
def test_each_tree_is_made_of_the_rows_that_it_drew(forest):
    """On nodes large enough for buckets and a sampled range, with gaps, ties and heavy tails."""
    random = np.random.default_rng(0)
    X = random.standard_t(1, size=(9000, 4))
    y = (X[:, 0] > 0.3) + (X[:, 1] > 9) * 1 + (random.random(9000) < 0.1)
    X[:, 2], X[random.random(X.shape) < 0.1] = X[:, 2].round(), np.nan
    model = forest(3, bootstrap=True, random_state=0).fit(X, y)
    for member, rows in zip(model, model.estimators_samples_, strict=True):
        assert len(rows) == 9000
        np.testing.assert_array_equal(
            member.decision_path(X[rows]).sum(axis=0).A1, member.tree_.weighted_n_node_samples
        )
        assert member.score(X[rows], y[rows]) > 0.99


@pytest.mark.parametrize("case", ["heavy tail", "coordinates"])
def test_buckets_cost_no_accuracy(case):
    random = np.random.default_rng(0)
    if case == "heavy tail":
        X = random.lognormal(size=(24_000, 1))
        y = X[:, 0] ** 3
    else:
        towns = random.uniform([32, -124], [42, -114], size=(12, 2))
        X = towns[random.integers(12, size=24_000)] + random.normal(size=(24_000, 2)) * 0.02
        y = np.sin(X * 150).sum(axis=1) + random.normal(size=24_000) * 0.1
    ours, theirs = (
        np.abs(forest(30, n_jobs=-1, random_state=0).fit(X[::2], y[::2]).predict(X[1::2]) - y[1::2])
        for forest in (RandomForestRegressor, sklearn.ensemble.RandomForestRegressor)
    )
    inside = X[1::2, 0] < np.quantile(X[:, 0], 0.999)  # beyond, the error is that of a handful of rows
    assert ours[inside].mean() < 1.05 * theirs[inside].mean()


@pytest.mark.parametrize("forest", [RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize("n_levels", [60, 1000, 10**6])
def test_a_many_level_column_of_noise_does_not_wreck_the_model(forest, n_levels):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 4))
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=6000) > 0
    plain = pl.DataFrame(X)
    noisy = plain.with_columns(pl.Series("id", [f"c{code}" for code in random.integers(n_levels, size=6000)]))
    without, with_noise = (
        roc_auc_score(y[3000:], forest(random_state=0).fit(frame[:3000], y[:3000]).predict_proba(frame[3000:])[:, 1])
        for frame in (plain, noisy)
    )
    assert with_noise > without - 0.01


def test_draws_follow_the_weights(table):
    weights = np.arange(600) % 4
    model = RandomForestRegressor(max_depth=1, random_state=0).fit(*table, weights)
    drawn = np.bincount(weights[np.concatenate(model.estimators_samples_)])
    np.testing.assert_allclose(drawn / drawn.sum(), [0, 1 / 6, 2 / 6, 3 / 6], rtol=0.03)


@pytest.mark.parametrize(("max_samples", "expected"), [(50, 50), (0.25, 150), (1.5, 900)])
def test_max_samples_counts_the_draws(table, max_samples, expected):
    model = RandomForestClassifier(2, max_samples=max_samples).fit(*table)
    assert [member.tree_.weighted_n_node_samples[0] for member in model] == [expected] * 2


@pytest.mark.parametrize("forest", FORESTS)
def test_a_row_of_weight_zero_has_no_influence(table, forest):
    (X, y), weights = table, np.arange(600) % 3
    model = forest(30, bootstrap=True, oob_score=True, random_state=0)
    without = briskit.clone(model).fit(X[weights > 0], y[weights > 0], weights[weights > 0])
    model.fit(np.where(weights[:, None] > 0, X, 1e9), y, weights)
    np.testing.assert_array_equal(values(model, X), values(without, X))
    assert model.oob_score_ == without.oob_score_


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_balanced_classes_weigh_the_same(table, class_weight):
    X, y = table[0], table[0][:, 0] > 1
    roots = [
        member.tree_.value[0, 0]
        for member in RandomForestClassifier(class_weight=class_weight, random_state=0).fit(X, y)
    ]
    np.testing.assert_allclose(np.mean(roots, axis=0), 0.5, atol=0.01 if class_weight == "balanced" else 1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_out_of_bag_rows_are_scored_by_the_trees_that_missed_them(table, form):
    X, y = table
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        model = RandomForestRegressor(3, oob_score=True, random_state=0).fit(form(X), y)
    missed = np.array([~np.isin(np.arange(600), rows) for rows in model.estimators_samples_])
    scored = missed.any(axis=0)
    expected = np.average([member.predict(X[scored]) for member in model], axis=0, weights=missed[:, scored])
    assert np.isnan(model.oob_prediction_[~scored]).all() and not scored.all()
    np.testing.assert_allclose(model.oob_prediction_[scored], expected)
    assert model.oob_score_ == pytest.approx(r2_score(y[scored], expected))


@pytest.mark.parametrize("multilabel", [False, True])
def test_out_of_bag_classes_agree_with_scikit_learn(table, multilabel):
    X, y = table
    y = np.column_stack([y > 0, y > 1]).astype(int) if multilabel else y
    ours = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    theirs, reseeded = (
        sklearn.ensemble.RandomForestClassifier(oob_score=True, random_state=s).fit(X, y) for s in (0, 1)
    )
    distances = [
        np.abs(each.oob_decision_function_ - theirs.oob_decision_function_).mean() for each in (ours, reseeded)
    ]
    assert distances[0] < 1.1 * distances[1]
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.03)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)


def test_the_out_of_bag_metric_may_be_the_users(table):
    X, y = table
    model = RandomForestClassifier(oob_score=balanced_accuracy_score, random_state=0).fit(X, y)
    assert model.oob_score_ == balanced_accuracy_score(y, model.oob_decision_function_.argmax(axis=1))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_shuffling_a_column_costs_twice_the_variance_that_it_explains(form):
    X = np.random.default_rng(0).normal(size=(4000, 3))
    model = RandomForestRegressor(20, oob_importances=True, random_state=0).fit(form(X), X @ [2, 1, 0])
    np.testing.assert_allclose(model.oob_importances_, [8, 2, 0], rtol=0.08, atol=0.01)
    assert (model.oob_importances_std_ > 0).all()


def test_shuffling_the_only_useful_column_leaves_a_coin_toss(table):
    X = table[0]
    model = RandomForestClassifier(max_features=None, oob_importances=True, random_state=0).fit(X, X[:, 3] > 0)
    np.testing.assert_allclose(model.oob_importances_, [0, 0, 0, 0.5, 0], atol=0.02)


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_quantiles_are_those_of_the_rows_that_share_leaves(table, n_outputs, tmp_path):
    random, X, levels = np.random.default_rng(1), table[0], [0, 0.1, 0.5, 0.83, 1]
    y, weights = X[:, :n_outputs] + random.normal(size=(600, n_outputs)), random.uniform(0.5, 2, 600)
    model = RandomForestRegressor(9, min_samples_leaf=4, keep_targets=True).fit(X, y.squeeze(), weights)
    queries, expected = random.normal(size=(25, 5)), []
    for leaves in model.apply(queries):
        shared = (model.apply(X) == leaves) * weights[:, None]
        expected.append(
            np.quantile(y, levels, axis=0, weights=(shared / shared.sum(0)).sum(1), method="inverted_cdf").T
        )
    briskit.save(model, tmp_path / "quantiles.brisk")
    for each in (model, briskit.load(tmp_path / "quantiles.brisk")):
        np.testing.assert_array_equal(each.predict_quantiles(queries, levels), np.squeeze(expected))
    np.testing.assert_array_equal(model.predict_quantiles(queries, 0.5), np.squeeze(expected)[..., 2])


def test_quantile_intervals_cover_what_they_promise():
    random = np.random.default_rng(0)
    X = random.uniform(size=(8000, 2))
    y = X[:, 0] + random.normal(size=8000) * X[:, 1]
    model = ExtraTreesRegressor(min_samples_leaf=20, keep_targets=True, random_state=0).fit(X[:4000], y[:4000])
    low, high = model.predict_quantiles(X[4000:], [0.1, 0.9]).T
    assert ((low <= y[4000:]) & (y[4000:] <= high)).mean() == pytest.approx(0.8, abs=0.03)


def test_quantiles_must_be_asked_for_at_fit(table):
    with pytest.raises(ValueError, match="keep_targets=True"):
        RandomForestRegressor(2).fit(*table).predict_quantiles(table[0])


@pytest.mark.parametrize("forest", FORESTS)
def test_a_warm_start_grows_the_forest_that_one_fit_would(table, forest):
    X, y = table
    grown = forest(4, warm_start=True, random_state=1).fit(X, y).set_params(n_estimators=9).fit(X, y)
    np.testing.assert_array_equal(values(grown, X), values(forest(9, random_state=1).fit(X, y), X))
    with pytest.raises(ValueError, match="at least the 9 trees"):
        grown.set_params(n_estimators=5).fit(X, y)


def test_a_warm_start_refuses_other_classes(table):
    model = RandomForestClassifier(2, warm_start=True).fit(*table).set_params(n_estimators=4)
    with pytest.raises(ValueError, match="same outputs and classes"):
        model.fit(table[0], table[1] + 1)


def test_prediction_follows_an_edited_list_of_trees(table):
    X, y = table
    model = RandomForestRegressor(9, random_state=1).fit(X, y)
    del model.estimators_[4:]
    np.testing.assert_array_equal(model.predict(X), RandomForestRegressor(4, random_state=1).fit(X, y).predict(X))
    model.estimators_ += RandomForestRegressor(1).fit(np.hstack([X, X]), y).estimators_
    with pytest.raises(ValueError, match="grown on the forest's columns"):
        model.predict(X)


def test_a_wide_sparse_table_is_never_made_dense():
    random = np.random.default_rng(0)
    y = np.arange(3000) % 2
    columns = np.column_stack([y * 2_999_999, random.integers(3_000_000, size=(3000, 3))])
    X = sparse.csr_array((np.ones(columns.size), (np.arange(3000).repeat(4), columns.ravel())))
    assert RandomForestClassifier(2, max_features=None, random_state=0).fit(X, y).score(X, y) == 1


def test_verbose_progress_goes_to_standard_error(capsys):
    X = np.random.default_rng(0).normal(size=(3000, 8))
    RandomForestRegressor(verbose=1).fit(X, X[:, 0])
    printed = capsys.readouterr()
    assert not printed.out and printed.err.endswith("100 of 100\n")


@pytest.mark.parametrize("learner", [DecisionTreeClassifier, RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize(("n_levels", "n_rows", "n_classes"), [(1000, 10_000, 10), (200, 5000, 50)])
def test_a_many_level_column_that_tells_many_classes_is_used(learner, n_levels, n_rows, n_classes):
    random = np.random.default_rng(0)
    codes = random.integers(n_levels, size=2 * n_rows)
    frame = pl.DataFrame(random.normal(size=(2 * n_rows, 3))).with_columns(
        pl.Series("c", [f"c{code}" for code in codes])
    )
    y = random.integers(n_classes, size=n_levels)[codes]
    assert learner(random_state=0).fit(frame[:n_rows], y[:n_rows]).score(frame[n_rows:], y[n_rows:]) > 0.98


@pytest.mark.parametrize("model", [DecisionTreeClassifier(max_depth=4), RandomForestClassifier(30, min_samples_leaf=5)])
def test_weights_do_not_make_a_many_level_column_of_noise_look_good(model):
    random = np.random.default_rng(0)
    y = random.random(40_000) < 0.02
    plain = pl.DataFrame({"x": random.normal(size=40_000) + 1.8 * y})
    noisy = plain.with_columns(pl.Series("c", [f"c{code}" for code in random.integers(3000, size=40_000)]))
    model = briskit.clone(model).set_params(class_weight="balanced", random_state=0)
    without, with_noise = (
        roc_auc_score(y[20_000:], model.fit(frame[:20_000], y[:20_000]).predict_proba(frame[20_000:])[:, 1])
        for frame in (plain, noisy)
    )
    assert with_noise > without - 0.01
    assert model.feature_importances_[1] < 0.2


def test_weights_too_small_to_hold_still_count_as_rows():
    frame = pl.DataFrame({"c": [f"c{row % 20}" for row in range(500)]})
    model = ExtraTreesRegressor(3).fit(frame, np.arange(500) % 20, np.where(np.arange(500) % 2, 1e-300, 1e100))
    np.testing.assert_array_equal(model.predict(frame), np.arange(500) % 20)


def test_shuffling_a_mostly_zero_column_costs_twice_its_variance():
    X = sparse.random_array((6000, 3), density=0.05, data_sampler=lambda size: np.ones(size), rng=0)
    model = RandomForestRegressor(20, oob_importances=True, random_state=0).fit(X, X @ np.array([2, 0, 1]))
    np.testing.assert_allclose(model.oob_importances_, 2 * X.toarray().var(axis=0) * [4, 0, 1], rtol=0.1)


def test_forests_of_other_classes_cannot_be_merged(table):
    X, y = table
    model = RandomForestClassifier(2).fit(X, y)
    model.estimators_ += RandomForestClassifier(2).fit(X, y + 1).estimators_
    with pytest.raises(ValueError, match="categories and classes"):
        model.predict(X)


def test_a_model_that_could_not_be_loaded_is_not_saved(table, tmp_path):
    with pytest.raises(ValueError, match="'max_features' parameter"):
        briskit.save(RandomForestRegressor(2).fit(*table).set_params(max_features="auto"), tmp_path / "m.brisk")
    with pytest.raises(ValueError, match="Fit it afresh"):
        RandomForestRegressor(2, keep_targets=True, warm_start=True).fit(*table).set_params(n_estimators=3).fit(*table)


@pytest.mark.parametrize("n_rows", [900, 20_000, 300_000])
@pytest.mark.parametrize("n_odd", [1, 3, 7, 13])
@pytest.mark.parametrize("end", [1, -1])
def test_a_large_node_can_cut_off_any_few_rows_at_either_end(n_rows, n_odd, end):
    ranks = np.random.default_rng(0).permutation(n_rows)
    model = RandomForestClassifier(1, bootstrap=False, max_depth=1).fit(end * ranks[:, None], ranks < n_odd)
    assert model[0].tree_.n_node_samples.min() == n_odd
