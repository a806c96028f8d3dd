from datetime import datetime, timedelta
from itertools import product

import matplotlib.figure
import numpy as np
import polars as pl
import pytest
import sklearn.ensemble
import sklearn.inspection
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import briskit
from briskit import AutoClassifier, AutoRegressor, InputError, ensemble
from briskit.ensemble import RandomForestClassifier, RandomForestRegressor
from briskit.inspection import PartialDependenceDisplay, _partial_dependence, partial_dependence
from briskit.tree import DecisionTreeRegressor
from tests.inspection.twins import LIBRARIES, classes_of, expected_value, flats, numbers


def assert_same_results(ours, theirs, atol=1e-12):
    assert ours.keys() == theirs.keys()
    for grid, expected in zip(ours.grid_values, theirs.grid_values, strict=True):
        np.testing.assert_allclose(grid, expected, rtol=0, atol=atol)
    for key in ours.keys() - {"grid_values"}:
        np.testing.assert_allclose(ours[key], theirs[key], rtol=0, atol=atol, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {"features": [1], "grid_resolution": 70, "kind": "both"},
        {"features": (2, 0), "grid_resolution": 4, "percentiles": (0, 0.7), "sample_weight": np.arange(300) % 3},
        {"features": [3, 1], "custom_values": {1: [0.5, -9]}, "kind": "individual"},
    ],
)
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (RandomForestClassifier(4), 2),
        (RandomForestClassifier(4), 3),
        (RandomForestRegressor(4), 0),
        (ensemble.HistGradientBoostingClassifier(max_iter=4), 3),
        (LogisticRegression(), 2),
        (LinearSVC(), 3),
        (Ridge(), 0),
    ],
)
def test_brute_force_gives_the_results_of_scikit_learn(model, n_classes, options):
    X, y = numbers()
    X[:, 3] = X[:, 3].round()
    model = clone(model).fit(X, classes_of(y, n_classes) if n_classes else np.column_stack([y, X[:, 1]]))
    theirs = sklearn.inspection.partial_dependence(model, X, method="brute", **options)
    assert_same_results(partial_dependence(model, X, method="brute", **options), theirs)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("RandomForestRegressor", {"n_estimators": 2, "bootstrap": False, "max_depth": 2}),
        ("GradientBoostingRegressor", {"n_estimators": 3, "max_depth": 2}),
        ("GradientBoostingClassifier", {"n_estimators": 3, "max_depth": 2}),
        ("HistGradientBoostingClassifier", {"max_iter": 3, "max_depth": 2}),
    ],
)
def test_by_default_our_model_gives_what_its_namesake_gives_in_scikit_learn(name, parameters):
    X, y = numbers(1000)
    X = X.round()
    ours, theirs = (getattr(module, name)(**parameters) for module in (ensemble, sklearn.ensemble))
    y = y > 0.5 if is_classifier(ours) else y
    expected = sklearn.inspection.partial_dependence(theirs.fit(X, y), X, [0, 1])
    assert_same_results(partial_dependence(ours.fit(X, y), X, [0, 1]), expected, atol=1e-5)
    assert_same_results(partial_dependence(theirs, X, [0, 1]), expected)


@pytest.mark.parametrize("features", [["size"], ["street"], ["town", "rooms"]])
@pytest.mark.parametrize(
    "model", [RandomForestRegressor(2, max_depth=6), ensemble.HistGradientBoostingClassifier(max_iter=2)]
)
def test_recursion_is_the_weighted_traversal(model, features):
    X, y = flats()
    model = clone(model).fit(X, classes_of(y, 3) if is_classifier(model) else y)
    result, trees = partial_dependence(model, X, features, method="recursion"), model._predictor().trees
    known, expected = {X.columns.index(name) for name in features}, []
    for point in product(*result.grid_values):
        [row] = model._encode(pl.DataFrame([X.row(0, named=True) | dict(zip(features, point, strict=True))]))
        expected.append(sum(expected_value(tree, row, known) for tree in trees) / (1 if is_classifier(model) else 2))
    np.testing.assert_allclose(result.average.reshape(-1, len(expected)), np.transpose(expected), atol=1e-12)


def one_hot_ridge():
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["town", "street"])), Ridge())


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "model", [RandomForestRegressor(3), AutoRegressor(effort="quick", models=["tree"]), one_hot_ridge()]
)
def test_text_integers_and_gaps_need_no_preparation(model, library):
    (X, y), convert = flats(), LIBRARIES[library]
    model = clone(model).fit(convert(X), y)
    result = partial_dependence(model, convert(X), ["town", "rooms"], method="brute", kind="both")
    np.testing.assert_equal(result.grid_values[0].tolist(), ["Ayr", "Bath", "Cork", "Derry", None])
    np.testing.assert_equal(result.grid_values[1], [1, 2, 3, 4, 5, np.nan])
    for (i, town), (j, rooms) in product([(0, "Ayr"), (3, "Derry"), (4, None)], [(1, 2), (5, None)]):
        changed = X.with_columns(town=pl.lit(town, pl.String), rooms=pl.lit(rooms, pl.Int64))
        np.testing.assert_array_equal(result.individual[0, :, i, j], model.predict(convert(changed)))
    np.testing.assert_allclose(result.average, result.individual.mean(axis=1))


def test_gaps_do_not_move_the_grid_and_integers_get_one_of_floats():
    X, y = numbers()
    model, counts = DecisionTreeRegressor().fit(X, y), (X * 100).astype(int)
    with_gaps = np.vstack([X, np.full_like(X, np.nan)])
    assert_same_results(partial_dependence(model, with_gaps, [0]), partial_dependence(model, X, [0]))
    ridge = Ridge().fit(counts, y)
    expected = sklearn.inspection.partial_dependence(ridge, counts.astype(float), [0])
    for table in (counts, counts.astype(object), counts.tolist()):
        assert_same_results(partial_dependence(ridge, table, [0]), expected)


def test_an_auto_estimator_reads_raw_text_and_ignores_what_it_left_out():
    raw = pl.DataFrame({"same": ["k"] * 200, "rent": [f"${10 * step:,}" for step in range(200)]})
    model = AutoClassifier(effort="quick", models=["tree"]).fit(raw, ["cheap"] * 100 + ["dear"] * 100)
    result = partial_dependence(model, raw, "rent", percentiles=(0, 1), grid_resolution=2)
    assert result.grid_values[0].tolist() == [0, 1990]
    np.testing.assert_allclose(result.average[0], model.predict_proba(raw[[0, 199]])[:, 1])
    np.testing.assert_allclose(partial_dependence(model, raw, "same").average, model.predict_proba(raw)[:, 1].mean())


@pytest.mark.parametrize("model", [AutoRegressor(effort="quick", models=["boosting"]), RandomForestRegressor(3)])
def test_chosen_categories_may_be_many_unseen_or_spelled_otherwise(model):
    X, y = flats()
    model, streets = clone(model).fit(X, y), [f"S{number}" for number in range(75)]
    result = partial_dependence(model, X[:30], "street", custom_values={"street": streets}, kind="individual")
    expected = [model.predict(X[:30].with_columns(street=pl.lit(street))) for street in streets]
    np.testing.assert_array_equal(result.individual[0].T, expected)
    assert len(np.unique(expected, axis=0)) > 1


def test_stated_categories_get_each_of_their_values():
    X, y = numbers()
    X[:, 0] = np.arange(len(X)) % 9
    model = ensemble.HistGradientBoostingRegressor(max_iter=3, categorical_features=[0]).fit(X, y + X[:, 0] % 2)
    options = {"method": "brute", "grid_resolution": 3}
    expected = sklearn.inspection.partial_dependence(model, X, [0], categorical_features=[0], **options)
    assert_same_results(partial_dependence(model, X, [0], **options), expected)
    named = {"categorical_features": ["a"], "feature_names": list("abcde")}
    assert len(partial_dependence(Ridge().fit(X, y), X, "a", **named, **options).grid_values[0]) == 9


def test_dates_get_a_grid_of_dates():
    days = [datetime(2024, 1, 1) + timedelta(day) for day in range(201)]
    X = pl.DataFrame({"day": days})
    model = DecisionTreeRegressor().fit(X, np.arange(201.0))
    for table in (X, X.select(pl.col("day").dt.to_string("%F"))):
        result = partial_dependence(model, table, "day", percentiles=(0, 1), grid_resolution=3)
        assert (result.grid_values[0].tolist(), result.average.tolist()) == (days[::100], [[0, 100, 200]])


@pytest.mark.parametrize("model", [RandomForestRegressor(3), Ridge()])
def test_sparse_input_one_thread_and_small_parts_give_the_same(model, monkeypatch):
    X, y = numbers(3000)
    X[np.abs(X) < 0.6] = 0
    model, options = (
        clone(model).fit(X, y),
        {"method": "brute", "grid_resolution": 5, "kind": "both", "sample_weight": y**2},
    )
    expected = partial_dependence(model, X, [4, 1], **options)
    monkeypatch.setattr(_partial_dependence, "_ANSWERS_AT_ONCE", 700)
    with briskit.threads(1):
        assert_same_results(partial_dependence(model, sparse.csr_array(X), [4, 1], **options), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "twon"}, "Did you mean 'town'"),
        ({"features": [-1]}, r"must be in \[0, 3\]"),
        ({"features": [0.5]}, "names or positions"),
        ({"features": [True, False]}, "mask of 2"),
        ({"features": []}, "empty"),
        ({"features": [0, 1, 2, 3], "grid_resolution": 300, "custom_values": {1: range(999)}}, "limit is"),
        ({"percentiles": (0.9, 0.1)}, "percentiles"),
        ({"grid_resolution": 1}, "grid_resolution"),
        ({"custom_values": {0: [[1.0]]}}, "one-dimensional"),
        ({"custom_values": {"size": ["large"]}}, "'size' does not fit"),
        ({"method": "recursion", "kind": "both"}, "'average'"),
        ({"method": "recursion", "sample_weight": np.ones(400)}, "sample_weight"),
        ({"response_method": "predict_proba"}, "regressors"),
    ],
)
def test_a_bad_option_is_named(options, message):
    X, y = flats()
    with pytest.raises(InputError, match=message):
        partial_dependence(DecisionTreeRegressor().fit(X, y), X, **{"features": "size"} | options)


def test_a_model_must_be_fitted_and_fit_the_method():
    X, y = numbers()
    with pytest.raises(NotFittedError):
        partial_dependence(RandomForestClassifier(), X, [0])
    with pytest.raises(InputError, match="method='brute'"):
        partial_dependence(RandomForestClassifier(2).fit(X, y > 0), X, [0], method="recursion")


def new_axes():
    return matplotlib.figure.Figure().subplots()


def test_the_plot_is_that_of_scikit_learn():
    X, y = numbers()
    model = RandomForestClassifier(3).fit(X, classes_of(y, 3))
    options = {"target": "mid", "kind": ["both", "average"], "grid_resolution": 5, "subsample": 3, "random_state": 0}
    ours, theirs = (
        cls.from_estimator(model, X, [1, (0, 2)], ax=new_axes(), **options)
        for cls in (PartialDependenceDisplay, sklearn.inspection.PartialDependenceDisplay)
    )
    for line, expected in zip(ours.lines_[0, 0], theirs.lines_[0, 0], strict=True):
        np.testing.assert_allclose(line.get_xydata(), expected.get_xydata(), atol=1e-12)
    assert ours.deciles.keys() == theirs.deciles.keys()
    np.testing.assert_allclose(ours.deciles[2], theirs.deciles[2])
    with pytest.raises(InputError, match="target must be specified"):
        PartialDependenceDisplay.from_estimator(model, X, [0], ax=new_axes())


@pytest.mark.parametrize("model", [DecisionTreeRegressor(), ensemble.GradientBoostingRegressor(n_estimators=3)])
def test_the_plot_takes_recursion_and_a_frame_with_text_and_gaps(model):
    X, y = flats()
    X = X.with_columns(pl.col("town").replace("Ayr", "$1^^$"))
    model, features = clone(model).fit(X, y), ["size", "town", ("size", "rooms")]
    display = PartialDependenceDisplay.from_estimator(model, X, features, method="recursion", ax=new_axes())
    display.figure_.draw_without_rendering()
    np.testing.assert_array_equal(display.lines_[0, 0].get_ydata(), partial_dependence(model, X, "size").average[0])
    bars = display.axes_[0, 1]
    assert [bar.get_height() for bar in bars.patches] == partial_dependence(model, X, "town").average[0].tolist()
    assert (bars.get_xlabel(), bars.get_xticklabels()[-1].get_text()) == ("town", "(missing)")
