"""Inputs on which tree learners are known to go wrong."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import briskit
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor

LARGEST = np.finfo(np.float64).max


def same_shape(one, other):
    return all(
        np.array_equal(getattr(one.tree_, name), getattr(other.tree_, name)) for name in ("feature", "threshold")
    )


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    X = random.normal(size=(700, 5))
    return X, X[:, 0] * X[:, 1] + random.normal(size=700)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
@pytest.mark.parametrize(
    "pair",
    [
        (1 + 2**-52, 1 + 2**-51),
        (np.nextafter(LARGEST, 0), LARGEST),
        (-LARGEST, LARGEST),
        (-LARGEST, np.nextafter(-LARGEST, 0)),
        (0, 5e-324),
        (-5e-324, 0),
        (0, 1e-7),
        (20180131, 20180132),
    ],
)
def test_any_two_values_are_split(pair, form, splitter):
    X = form(np.array(pair, np.float64)[:, None])
    assert DecisionTreeClassifier(splitter=splitter, random_state=0).fit(X, [0, 1]).predict(X).tolist() == [0, 1]


def test_minus_zero_is_zero():
    assert DecisionTreeClassifier().fit([[-0.0], [0.0]], [0, 1]).get_n_leaves() == 1


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1, 1e9), (1e200, 0), (1e-200, 0), (-3, 7)])
@pytest.mark.filterwarnings("error")
def test_scaling_or_shifting_the_target_keeps_the_tree(table, scale, shift):
    X, y = table
    plain, moved = (DecisionTreeRegressor(random_state=0).fit(X, target) for target in (y, y * scale + shift))
    assert same_shape(plain, moved)
    np.testing.assert_array_equal(moved.predict(X), y * scale + shift)
    if 1e-150 < abs(scale) < 1e150:  # beyond, the variance is not a float
        np.testing.assert_allclose(moved.feature_importances_, plain.feature_importances_, rtol=1e-5)


def test_one_far_outlier_does_not_blur_the_rest(table):
    X, y = table
    y[0] = 1e18
    np.testing.assert_array_equal(DecisionTreeRegressor().fit(X, y).predict(X), y)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_a_split_on_being_missing(splitter):
    model = DecisionTreeClassifier(splitter=splitter).fit([[5], [5], [5], [np.nan], [np.nan]], [0, 0, 0, 1, 1])
    assert model.predict([[5], [np.nan], [-9], [9]]).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize(("weights", "expected"), [([1, 1, 1], 0), ([1, 1, 5], 1)])
def test_a_gap_first_met_at_prediction_follows_the_heavier_child(weights, expected):
    assert DecisionTreeClassifier().fit([[1], [2], [3]], [0, 0, 1], weights).predict([[np.nan]]) == expected


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(criterion="entropy", max_features=2),
        DecisionTreeRegressor(),
        DecisionTreeRegressor(splitter="random"),
        DecisionTreeRegressor(criterion="absolute_error"),
    ],
)
def test_weights_are_repeated_rows_and_zero_weight_has_no_influence(table, model):
    X, y = table[0], table[1].round()
    weights = np.random.default_rng(1).integers(4, size=len(y))
    repeated = briskit.clone(model).set_params(random_state=0).fit(X.repeat(weights, axis=0), y.repeat(weights))
    X[weights == 0] = 1e6
    assert same_shape(briskit.clone(model).set_params(random_state=0).fit(X, y, weights), repeated)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_a_deep_tree_cut_back_is_the_shallow_one(table, splitter):
    deep, shallow = (
        DecisionTreeRegressor(max_depth=depth, max_features=2, splitter=splitter, random_state=4).fit(*table).tree_
        for depth in (None, 4)
    )
    top = deep.compute_node_depths() <= 4
    np.testing.assert_array_equal(deep.threshold[top], shallow.threshold[shallow.compute_node_depths() <= 4])


def test_a_split_that_gains_nothing_by_itself_is_still_taken():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y


def test_a_tree_as_deep_as_it_has_rows(tmp_path):
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = DecisionTreeClassifier().fit(X, y)
    briskit.save(model, tmp_path / "deep.brisk")
    assert model.get_depth() == 2999
    np.testing.assert_array_equal(briskit.load(tmp_path / "deep.brisk").predict(X), y)


@pytest.mark.parametrize("n_rows", [65_535, 65_536, 70_000])
def test_rank_widths_meet_without_a_seam(n_rows):
    X = np.random.default_rng(0).permutation(n_rows)[:, None] + 1.7e15  # close enough to defeat the quick sort
    X[X.min() == X] = np.nan
    y = np.where(np.isnan(X[:, 0]), 2, X[:, 0] == np.nanmax(X))
    np.testing.assert_array_equal(DecisionTreeClassifier().fit(X, y).predict(X), y)


def test_unseen_categories_go_with_gaps_and_absent_ones_to_the_heavier_side():
    frame = pl.DataFrame({"c": ["a", "a", "a", "b", "b", None]})
    model = DecisionTreeClassifier().fit(frame, [0, 0, 0, 1, 1, 1], [2, 2, 2, 1, 1, 1])
    assert model.predict(pl.DataFrame({"c": ["b", "d", None, "a"]})).tolist() == [1, 1, 1, 0]
    assert model.tree_.left_categories == [("b",), None, None]
    without_gaps = DecisionTreeClassifier().fit(frame[:5], [0, 0, 0, 1, 1])
    assert without_gaps.predict(pl.DataFrame({"c": ["d", None]})).tolist() == [0, 0]


@pytest.mark.parametrize("n_levels", [62, 63, 64, 65, 700])
@pytest.mark.parametrize("extra", [{}, {"criterion": "absolute_error"}, {"max_leaf_nodes": 2}])
def test_one_split_parts_any_number_of_levels(n_levels, extra, tmp_path):
    random = np.random.default_rng(n_levels)
    codes, answers = random.permutation(np.arange(10 * n_levels) % n_levels), random.integers(2, size=n_levels)
    frame = pl.DataFrame({"c": [f"level {code}" for code in codes]})
    model = DecisionTreeRegressor(**extra).fit(frame, answers[codes])
    briskit.save(model, tmp_path / "levels.brisk")
    assert model.get_n_leaves() == 2
    for each in (model, briskit.load(tmp_path / "levels.brisk")):
        np.testing.assert_array_equal(each.predict(frame), answers[codes])


def test_many_classes_are_each_told_by_their_levels():
    codes = np.arange(600) % 12
    frame = pl.DataFrame({"c": [f"level {code}" for code in codes]})
    model = DecisionTreeClassifier().fit(frame, codes % 4)
    assert model.get_n_leaves() == 4 and model.score(frame, codes % 4) == 1


def test_an_identifier_is_never_split_on(table):
    X, y = table
    frame = pl.DataFrame(X).with_columns(id=pl.format("row {}", pl.int_range(pl.len())))
    assert DecisionTreeRegressor().fit(frame, y).feature_importances_[-1] == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_no_layout_or_precision_changes_the_answer(table, dtype):
    X, y = (table[0] * 100).round(), table[1]
    expected = DecisionTreeRegressor(random_state=0).fit(X, y).predict(X + 0.0)
    X = X.astype(dtype)
    for given in (np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1], sparse.csr_array(X)):
        np.testing.assert_array_equal(DecisionTreeRegressor(random_state=0).fit(given, y).predict(given), expected)


def test_threads_share_a_tree_without_changing_it():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.normal(size=(30_000, 4))).with_columns(c=random.choice(list("abcdefg"), 30_000))
    y = frame["column_0"].to_numpy() + (frame["c"] > "c").to_numpy() + random.normal(size=30_000)
    with briskit.threads(1):
        alone = DecisionTreeRegressor(random_state=0).fit(frame, y).tree_
    shared = DecisionTreeRegressor(random_state=0).fit(frame, y).tree_
    for name in ("threshold", "children_right", "value", "impurity"):
        np.testing.assert_array_equal(getattr(shared, name), getattr(alone, name))
    assert shared.left_categories == alone.left_categories


def test_the_tree_arrays_refuse_a_write_that_would_do_nothing(table):
    with pytest.raises(ValueError, match="read-only"):
        DecisionTreeRegressor().fit(*table).tree_.children_left[0] = -1


@pytest.mark.parametrize(
    ("model", "y", "weights", "message"),
    [
        (DecisionTreeRegressor(criterion="poisson"), [1, -1, 1], None, "negative"),
        (DecisionTreeRegressor(criterion="poisson"), [0, 0, 0], None, "not positive"),
        (DecisionTreeRegressor(), [1, 2], None, "X has 3 rows and y has 2"),
        (DecisionTreeRegressor(), [1, 2, 3], [1e308] * 3, "Rescale"),
        (DecisionTreeRegressor(monotonic_cst=[0, 1]), [1, 2, 3], None, "'c', whose categories have no order"),
        (DecisionTreeRegressor(monotonic_cst=[1]), [1, 2, 3], None, "X has 2 features"),
        (DecisionTreeClassifier(monotonic_cst=[1, 0]), [1, 2, 3], None, "multiclass"),
        (DecisionTreeClassifier(min_samples_leaf=1.0), [1, 2, 3], None, r"'min_samples_leaf'.*float in \(0, 1\)"),
    ],
)
def test_errors_name_the_cause(model, y, weights, message):
    with pytest.raises(ValueError, match=message):
        model.fit(pl.DataFrame({"x": [1, 2, 3], "c": list("abc")}), y, weights)


def test_a_quantity_given_to_a_classifier_is_refused():
    with pytest.raises(ValueError, match="10,001 classes"):
        DecisionTreeClassifier().fit(np.zeros((10_001, 1)), np.arange(10_001))
