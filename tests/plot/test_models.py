import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression, lasso_path
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from briskit import AutoRegressor, InputError, plot
from briskit.cluster import AgglomerativeClustering
from briskit.ensemble import HistGradientBoostingClassifier
from briskit.feature_selection import RFE
from briskit.inspection import contributions
from briskit.resampling import ResampledClassifier
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.plot.drawn import curves, draw, legend_of, names_on, notes

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 4))
SIGNAL = X @ [3, -2, 1, 0.5]
TWO, THREE = np.where(SIGNAL > 0, "yes", "no"), np.array(["a", "b", "c"])[np.digitize(SIGNAL, [-1, 2])]
FLATS = {"town": ["Ayr", "Bath", "Bath", None] * 6, "rooms": [1, 2, 3] * 8, "lift": ["no"] * 12 + ["yes"] * 12}
RENTS = np.tile([100, 300, 300, 200], 6) + np.tile([10, 20, 30], 8) + np.repeat([0, 2], 12)


def bars(ax):
    return dict(zip(names_on(ax.yaxis), (bar.get_width() for bar in ax.patches), strict=True))


def steps(ax):
    """Where each arrow starts and ends."""
    return np.array([arrow.get_xy()[[0, 2], 0] for arrow in ax.patches])


def test_importances_are_sorted_and_named_whatever_holds_them():
    for source in ({"p": 1, "q": np.nan, "r": 3}, pd.Series([1, None, 3], list("pqr"))):
        assert list(bars(draw(plot.plot_importances, source, top=2)).items()) == [("r", 3), ("p", 1)]
    towns = pd.DataFrame({"town": ["Ayr", "Bath", "Cork"]})
    pipeline = make_pipeline(OneHotEncoder(), DecisionTreeRegressor()).fit(towns, [0, 1, 0])
    assert bars(draw(plot.plot_importances, pipeline, top=1)) == {"town_Bath": 1}
    why = contributions(DecisionTreeClassifier().fit(X, THREE), X)
    assert bars(draw(plot.plot_importances, why))["x1"] == pytest.approx(abs(why.values[:, 1]).mean())


def test_the_learner_and_its_columns_names_are_found_inside_whatever_holds_it():
    search = GridSearchCV(DecisionTreeRegressor(), {"max_depth": [1]}, cv=2)
    nested = make_pipeline(FunctionTransformer(np.negative), make_pipeline(StandardScaler(), search))
    model = TransformedTargetRegressor(nested).fit(pd.DataFrame(X, columns=list("abcd")), X[:, 2])
    assert bars(draw(plot.plot_importances, model, top=1)) == {"c": 1}
    clustering = make_pipeline(StandardScaler(), AgglomerativeClustering(3)).fit(X)
    assert sorted(notes(draw(plot.plot_dendrogram, clustering))) == ["cluster 0", "cluster 1", "cluster 2"]


def test_resampling_and_elimination_are_looked_into():
    frame, y, tree = pd.DataFrame(X, columns=list("abcd")), X[:, 2] > 1, DecisionTreeClassifier()
    for model in (ResampledClassifier(tree), RFE(tree), make_pipeline(RFE(tree), ResampledClassifier(tree))):
        assert bars(draw(plot.plot_importances, model.fit(frame, y), top=1)) == {"c": 1}


def test_an_auto_estimator_shows_its_winner_by_the_tables_own_columns():
    days = np.datetime64("2024-01-01") + RANDOM.integers(0, 700, 120)
    table = pl.DataFrame({"same": [1] * 120, "day": days, "noise": X[:, 0]})
    model = AutoRegressor(effort="quick", models="boosting").fit(table, 9.0 * np.is_busday(days))
    found = bars(draw(plot.plot_importances, model))
    assert found["day"] > 0.9 and found["same"] == 0 and sum(found.values()) == pytest.approx(1)
    assert curves(draw(plot.plot_loss_curve, model))[0].get_ydata()[-1] < 1


def test_columns_without_effect_share_a_step():
    ax = draw(plot.plot_contributions, DecisionTreeRegressor(max_depth=1).fit(X, SIGNAL), X)
    assert names_on(ax.yaxis)[2:] == ["3 other columns", "This row"]


def test_a_bad_cell_is_named_by_its_row_in_the_whole_table():
    model = DecisionTreeRegressor().fit(pl.DataFrame(FLATS), RENTS)
    flats = pl.DataFrame(FLATS | {"rooms": ["1"] * 23 + ["many"]})
    with pytest.raises(InputError, match="Row 24 of column 'rooms'"):
        draw(plot.plot_contributions, model, flats, 23)
    with pytest.raises(InputError, match="Row 24 of column 'rooms'"):
        draw(plot.plot_partial_dependence, model, flats, "town", sample_weight=np.arange(24) % 2)


def test_permutations_get_their_spread():
    found = permutation_importance(LinearRegression().fit(X, SIGNAL), X, SIGNAL, n_repeats=3, random_state=0)
    ax = draw(plot.plot_importances, found, feature_names=pl.DataFrame(X, schema=list("abcd")))
    assert bars(ax) == dict(zip("abcd", found.importances_mean, strict=True))
    np.testing.assert_allclose(np.diff(ax.collections[0].get_segments(), axis=1)[:, 0, 0], 2 * found.importances_std)


def test_contributions_lead_from_the_mean_to_the_prediction():
    model = DecisionTreeRegressor().fit(pl.DataFrame(FLATS), RENTS)
    ax = draw(plot.plot_contributions, model, pd.DataFrame(FLATS).assign(id=7).iloc[:, ::-1], -1)
    assert names_on(ax.yaxis) == ["Mean prediction", "town = (missing)", "rooms = 3", "lift = yes", "This row"]
    np.testing.assert_allclose(steps(ax), [[246, 221], [221, 231], [231, 232]])
    assert notes(ax) == ["−25.0", "+10.0", "+1.0", "246.0", "232.0"]


def test_the_other_columns_share_a_step_and_the_class_is_the_predicted_or_the_chosen_one():
    tree = DecisionTreeClassifier(max_depth=2).fit(X, THREE)
    ax = draw(plot.plot_contributions, tree, scipy.sparse.csr_array(X), 5, top=1)
    assert names_on(ax.yaxis)[2] == "3 other columns"
    assert steps(ax)[-1, 1] == pytest.approx(tree.predict_proba(X)[5].max())
    assert ax.get_xlabel() == f"Probability of “{tree.predict(X)[5]}”"
    booster = HistGradientBoostingClassifier(max_iter=3).fit(X, TWO)
    ax = draw(plot.plot_contributions, booster, X, target="no")
    assert steps(ax)[-1, 1] == pytest.approx(-booster.decision_function(X)[0])


@pytest.mark.parametrize(("y", "target", "columns"), [(TWO, None, [1]), (TWO, "no", [0]), (THREE, None, [0, 1, 2])])
def test_partial_dependence_is_the_weighted_mean_probability(y, target, columns):
    model, weights = LogisticRegression().fit(X, y), np.arange(120) % 3
    ax = draw(plot.plot_partial_dependence, model, X, 1, target=target, grid_resolution=4, sample_weight=weights)
    tables = [np.where(np.arange(4) == 1, value, X) for value in curves(ax)[0].get_xdata()]
    expected = np.array([np.average(model.predict_proba(table), axis=0, weights=weights) for table in tables])
    np.testing.assert_allclose([line.get_ydata() for line in curves(ax)], expected[:, columns].T)


def test_single_rows_and_surfaces():
    model = LinearRegression().fit(X, SIGNAL)
    ax = draw(plot.plot_partial_dependence, model, X, 0, kind="both", subsample=30, grid_resolution=3)
    rows, [mean] = np.array(ax.collections[0].get_segments()), curves(ax)
    assert len(rows) == 30 and "30 of 120 rows" in ax.get_title()
    np.testing.assert_allclose(rows.mean(axis=0), mean.get_xydata())
    contours = draw(plot.plot_partial_dependence, model, X, (0, 1), grid_resolution=4).collections[0]
    at_zero = partial_dependence(model, X, (0, 1), custom_values={0: [0.0], 1: [0.0]}).average.item()
    heights = contours.get_paths()[3].vertices @ [3, -2] + at_zero
    np.testing.assert_allclose([heights.min(), heights.max()], contours.levels[3:5], atol=1e-9)


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame, pa.table])
def test_partial_dependence_on_categories(frame):
    flats = frame(FLATS)
    model = DecisionTreeRegressor().fit(flats, RENTS)
    ax = draw(plot.plot_partial_dependence, model, flats, "town")
    assert names_on(ax.yaxis) == ["Bath", "(missing)", "Ayr"]
    assert curves(ax)[0].get_xdata() == pytest.approx([321, 221, 121])
    assert names_on(draw(plot.plot_partial_dependence, model, flats, "town", top=1).yaxis) == ["Bath"]
    ax = draw(plot.plot_partial_dependence, model, flats, ("town", "rooms"))
    assert legend_of(ax) == ["Ayr", "Bath", "(missing)"]
    np.testing.assert_allclose(curves(ax)[1].get_data(), [[1, 2, 3], [311, 321, 331]])
    ax = draw(plot.plot_partial_dependence, model, flats, ("town", "lift"))
    np.testing.assert_allclose(ax.collections[0].get_array(), [[120, 320, 220], [122, 322, 222]])


def test_each_region_holds_the_points_of_its_class_and_bears_its_name():
    model = NearestCentroid().fit(X[:, :2], THREE)
    ax = draw(plot.plot_decision_boundary, model, X[:, :2], THREE, grid_resolution=100)
    is_clear = np.diff(np.sort(np.linalg.norm(X[:, None, :2] - model.centroids_, axis=2)))[:, 0] > 0.1
    for label, region in zip("abc", ax.collections[:3], strict=True):
        is_inside = region.get_paths()[0].contains_points(X[is_clear, :2])
        assert (is_inside == (model.predict(X[is_clear, :2]) == label)).all()
    assert model.predict([text.xy for text in ax.texts]).tolist() == notes(ax) == legend_of(ax) == list("abc")


def test_a_target_that_is_a_column_of_the_table_does_not_reach_the_model():
    table = pd.DataFrame({"kind": THREE, "a": X[:, 0], "b": X[:, 1]})
    model = NearestCentroid().fit(table[["a", "b"]], THREE)
    ax = draw(plot.plot_decision_boundary, model, table, "kind", grid_resolution=40)
    assert model.predict(pd.DataFrame([text.xy for text in ax.texts], columns=["a", "b"])).tolist() == list("abc")


def test_a_cluster_does_not_get_the_colour_of_the_class_with_its_number():
    model = KMeans(2, random_state=0).fit(X[:, :2])
    for y, n_colors in ((None, 2), (np.arange(120) % 2, 1)):
        regions = draw(plot.plot_decision_boundary, model, X[:, :2], y, grid_resolution=20).collections[:2]
        assert len({tuple(region.get_facecolor()[0]) for region in regions}) == n_colors


def test_a_second_scatter_keeps_each_correlation_with_its_class_and_all_points_in_view():
    ax = draw(plot.plot_scatter, [[0, 0], [1, 1], [2, 2]], ["up"] * 3)
    ax.plot([0, 1], [0, 1], label="mine")
    plot.plot_scatter([[0, 9], [1, 8], [2, 7]], ["down"] * 3, ax=ax)
    assert legend_of(ax) == ["up (r = 1.00)", "mine", "down (r = −1.00)"]
    assert ax.get_ylim()[1] > 9


def test_the_commonest_error_is_that_of_all_rows():
    ax = draw(plot.plot_confusion_matrix, list("abcdefgg"), list("bbcdefaa"), labels=list("abcdef"))
    assert ax.get_title().endswith("“g” taken for “a”")


def test_a_model_that_insists_on_float32_gets_it():
    narrow = X[:, :2].astype(np.float32)
    ax = draw(plot.plot_decision_boundary, KMeans(2, random_state=0).fit(narrow), narrow, grid_resolution=20)
    assert notes(ax) == ["0", "1"]


def test_a_column_of_nearly_all_zeros_is_drawn_from_end_to_end():
    amounts = np.append(np.zeros(500), np.arange(1.0, 6))[:, None]
    model = LinearRegression().fit(amounts, 2 * amounts[:, 0])
    [line] = curves(draw(plot.plot_partial_dependence, model, amounts, 0, grid_resolution=3))
    np.testing.assert_allclose(line.get_data(), [[0, 2.5, 5], [0, 5, 10]], atol=1e-12)


class Recorder(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.tables_ = []
        return self

    def predict(self, X):
        self.tables_.append(X)
        return np.asarray(X["rooms"]) + np.asarray(X["floor"])


@pytest.mark.parametrize("frame", [pl.DataFrame, lambda columns: pd.DataFrame(columns, index=[0] * 24), pa.table])
def test_the_other_columns_are_held_at_their_median_or_commonest_value(frame):
    flats = frame(FLATS | {"floor": range(24), "area": [None] * 21 + [90.0, 10.0, 20.0]})
    model = Recorder().fit(flats, RENTS)
    draw(plot.plot_decision_boundary, model, flats, RENTS, features=("rooms", "floor"), grid_resolution=3)
    [table] = model.tables_
    assert type(table) is type(flats)
    assert [set(np.asarray(table[name])) for name in ("town", "area")] == [{"Bath"}, {20}]
    np.testing.assert_allclose(np.asarray(table["rooms"]), [0.9, 2, 3.1] * 3)


def test_a_boosters_losses_start_at_round_zero_and_others_at_epoch_one():
    options = {"early_stopping": True, "validation_fraction": 0.4, "min_samples_leaf": 2, "random_state": 0}
    model = HistGradientBoostingClassifier(max_iter=12, learning_rate=0.8, **options).fit(X, TWO)
    ax = draw(plot.plot_loss_curve, model)
    training, held_out = curves(ax)
    np.testing.assert_array_equal(training.get_data(), [range(model.n_iter_ + 1), model.loss_curve_])
    np.testing.assert_array_equal(held_out.get_ydata(), model.validation_loss_curve_)
    assert f"round {model.validation_loss_curve_.argmin()}:" in ax.get_title()
    ax = draw(plot.plot_loss_curve, {"slow": [9, 8], "fast": [9, 0.01]})
    assert curves(ax)[1].get_xydata().tolist() == [[1, 9], [2, 0.01]]
    assert (legend_of(ax), ax.get_yscale()) == (["slow", "fast"], "log")


def test_the_path_names_the_largest_coefficients_where_they_end():
    alphas, coefs, _ = lasso_path(X, SIGNAL, alphas=8)
    ax = draw(plot.plot_regularization_path, alphas, coefs[::-1], feature_names=list("dcba"), top=2, chosen=alphas[0])
    assert [(text.get_text(), text.xy[1]) for text in ax.texts] == [("a", coefs[0, -1]), ("b", coefs[1, -1])]
    np.testing.assert_array_equal(curves(ax)[1].get_data(), [alphas[::-1], coefs[1, ::-1]])
    assert ax.xaxis_inverted() and ax.get_xscale() == "log" and ax.get_title().startswith("0 of 4 columns")
    assert draw(plot.plot_regularization_path, [1, 0], [[0, 2]]).get_xscale() == "linear"


def test_curves_over_folds_skip_failures_and_mark_the_best():
    training, held_out = -np.ones((3, 2)), -np.array([[5, 7], [2, np.nan], [3, 4]])
    ax = draw(plot.plot_validation_curve, [100, 1, 0.01], training, held_out, param_name="C", negate_score=True)
    assert curves(ax)[1].get_xydata().tolist() == [[0.01, 3.5], [1, 2], [100, 6]]
    assert set(ax.collections[1].get_paths()[0].vertices[:, 1]) == {2, 3, 4, 5, 7}
    assert (ax.get_title(), ax.get_xscale()) == ("Best held out: 2.00 at C = 1", "log")
    ax = draw(plot.plot_validation_curve, [3, None, "sqrt"], training, held_out)
    assert names_on(ax.xaxis) == ["3", "None", "sqrt"] and ax.get_title().endswith("= None")
    ax = draw(plot.plot_learning_curve, np.array([10, 505, 1000]), training, held_out)
    assert (ax.get_title(), ax.get_xscale()) == ("Held out: −3.50 after training on 1,000 rows", "linear")


LINE = LinearRegression().fit(X, SIGNAL)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: draw(plot.plot_importances, LINE), "permutation_importance instead"),
        (lambda: draw(plot.plot_importances, [1, 2], feature_names=["a"]), "1 names for 2 columns"),
        (lambda: draw(plot.plot_importances, [1, 2], top=0), "'top' parameter"),
        (lambda: draw(plot.plot_contributions, LINE, X, 120), r"'row'.*\[-120, 119\]"),
        (lambda: draw(plot.plot_partial_dependence, LINE, X, [0, 1, 2]), "one column or a pair"),
        (lambda: draw(plot.plot_partial_dependence, LINE, X, [0, 1], kind="both"), "is for one column"),
        (lambda: draw(plot.plot_decision_boundary, LINE, X > 0, features=(0, 1)), "columns of numbers"),
        (lambda: draw(plot.plot_partial_dependence, SVC(decision_function_shape="ovo").fit(X, THREE), X[:2], 0), "ovr"),
        (lambda: draw(plot.plot_loss_curve, LINE), "has no loss_curve_"),
        (lambda: draw(plot.plot_regularization_path, [1, 2, 3], np.ones((3, 2))), "a column for each of alphas"),
        (lambda: draw(plot.plot_learning_curve, [1], [[1]], [[np.nan]]), "every fit failed"),
        (lambda: draw(plot.plot_validation_curve, [1, 2], [[1]], [[1]]), "each of 2 values"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
