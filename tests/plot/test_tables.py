import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from briskit import InputError, plot
from briskit.plot._axes import spread
from tests.plot.drawn import curves, draw, legend_of, names_on, notes

RANDOM = np.random.default_rng(0)
NUMBERS = RANDOM.normal(size=(90, 4)) @ RANDOM.normal(size=(4, 4))
LIBRARIES = [pl.DataFrame, pd.DataFrame, lambda columns: pd.DataFrame(columns).convert_dtypes(), pa.table]


@pytest.mark.parametrize("frame", LIBRARIES)
def test_each_class_gets_its_points_and_its_line_and_gaps_are_left_out(frame):
    (x, y), kinds = NUMBERS[:, :2].T, ["b", "a", None] * 30
    ax = draw(plot.plot_scatter, frame({"kind": kinds, "x": [None, *x[1:].tolist()], "y": y}), "kind")
    for start, points, line in zip((1, 3, 2), ax.collections, curves(ax), strict=True):
        np.testing.assert_array_equal(points.get_offsets(), NUMBERS[start::3, :2])
        fitted = np.polyval(np.polyfit(x[start::3], y[start::3], 1), line.get_xdata())
        np.testing.assert_allclose(line.get_ydata(), fitted)
    assert [label.split()[0] for label in legend_of(ax)] == ["a", "b", "(missing)"]
    assert f"{np.corrcoef(x[1::3], y[1::3])[0, 1]:.2f}".lstrip("-") in legend_of(ax)[0]
    assert len({points.get_paths()[0].vertices.tobytes() for points in ax.collections}) == 3
    assert ax.get_title() == "89 rows; 1 left out for gaps"


def test_a_sample_keeps_rare_classes_and_the_extremes_and_its_line_rests_on_all_rows():
    X, y = RANDOM.normal(size=(40_000, 2)), np.arange(40_000) < 20
    ax = draw(plot.plot_scatter, X, y, line="all")
    common, rare = (points.get_offsets() for points in ax.collections)
    assert len(rare) == 20 and len(common) < 5300
    assert (common.min(axis=0) == X.min(axis=0)).all() and (common.max(axis=0) == X.max(axis=0)).all()
    assert f"{len(common) + 20:,} of 40,000 rows drawn" in ax.get_title()
    np.testing.assert_allclose(ax.lines[0].get_ydata(), np.polyval(np.polyfit(*X.T, 1), ax.lines[0].get_xdata()))
    assert draw(plot.plot_scatter, X).collections[0].get_array().sum() == len(X)


def test_dates_and_written_amounts_are_placed():
    days = [datetime.date(1970, 1, day) for day in (2, 3, 5)]
    ax = draw(plot.plot_scatter, pl.DataFrame({"day": days, "price": ["$1,200", "$900", "$5"]}))
    assert ax.collections[0].get_offsets().tolist() == [[1, 1200], [2, 900], [4, 5]]


def test_residuals_are_actual_less_predicted_with_their_means():
    predicted = np.repeat([1.0, 2.0, 3.0], 30)
    actual = predicted + NUMBERS[:, 0]
    ax = draw(plot.plot_residuals, pl.Series(actual), predicted)
    np.testing.assert_allclose(ax.collections[0].get_offsets().T, [predicted, NUMBERS[:, 0]])
    np.testing.assert_allclose(curves(ax)[0].get_data(), [[1, 2, 3], NUMBERS[:, 0].reshape(3, 30).mean(axis=1)])
    ax = draw(plot.plot_residuals, [1, 2, 6], [1, 2, 3], kind="actual")
    assert ax.collections[0].get_offsets().tolist() == [[1, 1], [2, 2], [3, 6]]
    assert ax.get_title() == "RMSE 1.73; mean error +1.00; R² 0.357"


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("frame", LIBRARIES)
def test_each_pair_of_columns_stands_once_with_its_correlation(frame, method):
    columns = dict(zip("abcd", NUMBERS.T.tolist(), strict=True))
    columns["b"][:9] = [None] * 9
    ax = draw(plot.plot_correlation_matrix, frame(columns | {"town": ["x", "y"] * 45, "one": [1] * 90}), method=method)
    expected = pd.DataFrame(columns).corr(method).loc[names_on(ax.yaxis), names_on(ax.xaxis)]
    cells = ax.collections[0].get_array()
    assert cells.count() == 6
    np.testing.assert_allclose(cells.filled(0), np.tril(expected))
    assert "2 left out" in ax.get_title()


def test_of_many_columns_the_most_correlated_stand_side_by_side():
    X = RANDOM.normal(size=(100, 300))
    X[:, [200, 250]] = X[:, [5, 9]] * [-1, 1] + X[:, [0, 1]] / 9
    ax = draw(plot.plot_correlation_matrix, X, top=4)
    order = names_on(ax.xaxis)[:1] + names_on(ax.yaxis)
    assert {frozenset(order[:2]), frozenset(order[2:])} == {frozenset({"x5", "x200"}), frozenset({"x9", "x250"})}


def test_a_repeated_name_has_the_same_number_on_both_axes():
    ax = draw(plot.plot_correlation_matrix, pd.DataFrame(NUMBERS, columns=list("abac")), reorder=False)
    assert (names_on(ax.xaxis), names_on(ax.yaxis)) == (["a #1", "b", "a #2"], ["b", "a #2", "c"])


def test_the_scree_plot_has_the_shares_of_the_eigenvalues():
    X = np.vstack([np.diag(np.sqrt([6, 3, 1])), -np.diag(np.sqrt([6, 3, 1]))])
    ax = draw(plot.plot_scree, PCA().fit(X))
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], [0.6, 0.3, 0.1])
    np.testing.assert_allclose(curves(ax)[0].get_ydata(), [0.6, 0.9, 1])
    assert ax.get_title() == "2 components explain 90% of the variance"
    assert draw(plot.plot_scree, PCA(1).fit(X)).get_title() == "The first component explains 60% of the variance"


@pytest.mark.parametrize("whiten", [False, True])
def test_a_point_times_an_arrow_gives_back_the_cell(whiten):
    X = pl.DataFrame(NUMBERS[:, :2] @ RANDOM.normal(size=(2, 3)), schema=list("abc"))
    model = make_pipeline(StandardScaler(), PCA(2, whiten=whiten)).fit(X)
    ax = draw(plot.plot_biplot, model, X, components=(1, 0))
    tips = {text.get_text(): text.xy for text in ax.texts}
    products = ax.collections[0].get_offsets().data @ np.array([tips[name] for name in "abc"]).T
    np.testing.assert_allclose(products / products.std(), scale(X.to_numpy()))
    assert ax.get_aspect() == 1 and ax.get_xlabel().startswith("Component 2")
    assert not notes(draw(plot.plot_biplot, model, X, top=0))


def test_crowded_labels_move_apart_in_order_and_others_stay():
    np.testing.assert_allclose(spread(np.array([5.0, 0.1, 5.2, 0, 9]), 1, 0, 10), [4.6, 1, 5.6, 0, 9])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: draw(plot.plot_scatter, NUMBERS), "draws two columns"),
        (lambda: draw(plot.plot_scatter, NUMBERS, features=("x0", "x11")), "missing the column 'x11'"),
        (lambda: draw(plot.plot_scatter, NUMBERS, features=(0, 4)), "no column 4"),
        (lambda: draw(plot.plot_scatter, NUMBERS[:, :2], [0, 1]), "each of 90 rows"),
        (lambda: draw(plot.plot_scatter, NUMBERS[:, :2], NUMBERS[:, 2]), "must hold classes"),
        (lambda: draw(plot.plot_scatter, [[1, np.nan], [np.nan, 2]]), "No row has a value in both"),
        (lambda: draw(plot.plot_scatter, pl.DataFrame({"a": [1], "town": ["Ayr"]})), "'town' holds 'Ayr'"),
        (lambda: draw(plot.plot_scatter, pd.DataFrame(NUMBERS, columns=list("abac")), features="ab"), "two columns"),
        (lambda: draw(plot.plot_scatter, pd.DataFrame([[1, 2]], columns=["a", "a"]), "a"), "2 columns named 'a'"),
        (lambda: draw(plot.plot_correlation_matrix, np.ones((5, 3))), "two columns of numbers that vary"),
        (lambda: draw(plot.plot_correlation_matrix, np.ones((2, 5001))), "takes up to 5,000"),
        (lambda: draw(plot.plot_scree, StandardScaler().fit(NUMBERS)), "Give a fitted PCA"),
        (lambda: draw(plot.plot_biplot, PCA(1).fit(NUMBERS), NUMBERS), "components of the 1 fitted"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
