import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from briskit import InputError, plot
from briskit.plot._lines import thinned
from tests.plot.drawn import curves, draw, legend_of, names_on, notes

RANDOM = np.random.default_rng(0)
CHANCES = RANDOM.integers(1, 40, 300) / 40.5
IS_YES, WEIGHTS = RANDOM.random(300) < CHANCES**2, RANDOM.integers(0, 3, 300)
ANSWERS = pl.Series(np.where(IS_YES, "yes", "no"))
BOTH = np.column_stack([1 - CHANCES, CHANCES])


def test_columns_that_pandas_numbered_are_read_in_order():
    classes = sorted(map(str, range(11)))
    ax = draw(plot.plot_roc_curve, classes, pd.DataFrame(np.eye(11)), pos_label="2")
    assert legend_of(ax) == ["AUC 1.000"]


@pytest.mark.parametrize("prefix", ["", "probability_"])
def test_columns_that_bear_the_classes_names_are_read_by_name(prefix):
    scores = pl.DataFrame({f"{prefix}yes": CHANCES, f"{prefix}no": 1 - CHANCES})
    assert legend_of(draw(plot.plot_roc_curve, ANSWERS, scores)) == [
        f"AUC {metrics.roc_auc_score(IS_YES, CHANCES):.3f}"
    ]


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_roc_and_precision_recall_are_scikit_learns(weights):
    ax = draw(plot.plot_roc_curve, ANSWERS, BOTH, sample_weight=weights)
    expected = metrics.roc_curve(IS_YES, CHANCES, sample_weight=weights, drop_intermediate=False)
    np.testing.assert_allclose(curves(ax)[0].get_data(), expected[:2])
    assert legend_of(ax) == [f"AUC {metrics.roc_auc_score(IS_YES, CHANCES, sample_weight=weights):.3f}"]

    ax = draw(plot.plot_precision_recall_curve, ANSWERS, CHANCES, sample_weight=weights)
    recall, precision = curves(ax)[0].get_data()
    expected = metrics.precision_recall_curve(IS_YES, CHANCES, sample_weight=weights)
    np.testing.assert_allclose([precision[2::2], recall[2::2]], np.array(expected[:2])[:, -2::-1])
    area = metrics.average_precision_score(IS_YES, CHANCES, sample_weight=weights)
    assert np.trapezoid(precision, recall) == pytest.approx(area)
    assert legend_of(ax) == [f"AP {area:.3f}"]
    assert ax.lines[-1].get_ydata()[0] == pytest.approx(np.average(IS_YES, weights=weights))


def test_the_positive_label_picks_its_own_column():
    ax = draw(plot.plot_roc_curve, ANSWERS, BOTH[:, ::-1], labels=["yes", "no"], pos_label="no")
    expected = metrics.roc_curve(~IS_YES, 1 - CHANCES, drop_intermediate=False)
    np.testing.assert_allclose(curves(ax)[0].get_data(), expected[:2])
    assert "“no”" in ax.get_title()


def test_gain_and_lift_count_the_top_rows():
    y, scores = np.arange(400) % 5 == 0, RANDOM.permutation(400)
    found = y[np.argsort(-scores)].cumsum()
    ax = draw(plot.plot_cumulative_gain_curve, y, scores)
    np.testing.assert_allclose(curves(ax)[0].get_xydata()[1:].T, [np.arange(1, 401) / 400, found / 80])
    assert ax.lines[-1].get_xydata().tolist() == [[0, 0], [0.2, 1], [1, 1]]
    ax = draw(plot.plot_lift_curve, y, scores)
    np.testing.assert_allclose(curves(ax)[0].get_ydata(), (found / np.arange(1, 401) / 0.2)[3:])
    assert legend_of(ax) == [f"{found[39] / 8:.1f}×"]


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration_has_scikit_learns_bins(strategy):
    ax = draw(plot.plot_calibration_curve, ANSWERS, CHANCES, n_bins=6, strategy=strategy)
    expected = calibration_curve(IS_YES, CHANCES, n_bins=6, strategy=strategy)
    np.testing.assert_allclose(curves(ax)[0].get_data(), expected[::-1])


def test_calibration_has_wilsons_intervals_and_takes_weights_of_any_scale():
    y, chances = [1, 0, 0, 0, 1, 1, 1, 0], [0.1] * 4 + [0.9] * 4
    ax = draw(plot.plot_calibration_curve, y, chances, sample_weight=[1e-9] * 7 + [0])
    expected = [binomtest(hits, n).proportion_ci(method="wilson") for hits, n in ((1, 4), (3, 3))]
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 1], expected)
    assert legend_of(ax)[0] == f"off by {(4 * 15 + 3 * 10) / 7:.1f} points"


def test_of_many_classes_the_weakest_are_named_and_all_are_drawn():
    y = np.arange(600) % 20
    scores = RANDOM.normal(size=(600, 21)) + (y[:, None] == np.arange(21)) * y[:, None] / 4
    ax = draw(plot.plot_roc_curve, y, scores, labels=range(21), top=3)
    areas = sorted((metrics.roc_auc_score(y == label, scores[:, label]), label) for label in range(20))
    assert legend_of(ax) == [*(f"{label} (AUC {area:.3f})" for area, label in areas[:3]), "17 other classes"]
    assert len(ax.collections[0].get_segments()) == 17


def test_lines_differ_by_more_than_colour_also_over_several_calls():
    ax = draw(plot.plot_calibration_curve, ANSWERS, dict.fromkeys("abc", CHANCES))
    plot.plot_calibration_curve(ANSWERS, dict.fromkeys("defg", CHANCES), ax=ax)
    looks = [(line.get_color(), line.get_marker()) for line in curves(ax)]
    assert [len(set(each)) for each in zip(*looks, strict=True)] == [7, 7]
    assert len(legend_of(ax)) == 8
    ax = draw(plot.plot_roc_curve, ANSWERS, dict.fromkeys("ab", CHANCES))
    assert [line.is_dashed() for line in curves(ax)] == [False, True]


def test_a_long_curve_is_thinned_without_losing_its_area_or_a_spike():
    y = RANDOM.random(50_000) < 0.3
    scores = RANDOM.normal(size=len(y)) + y
    [line] = curves(draw(plot.plot_roc_curve, y, scores))
    assert len(line.get_xdata()) <= 2400
    assert metrics.auc(*line.get_data()) == pytest.approx(metrics.roc_auc_score(y, scores), abs=1e-4)
    assert {scores.min(), scores.max(), scores[0], scores[-1]} <= set(thinned(np.arange(len(y)), scores)[1])


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_the_confusion_matrix_is_scikit_learns(normalize):
    actual, predicted = RANDOM.choice(["a", "b", "c"], 300), RANDOM.choice(["b", "c", "d"], 300)
    ax = draw(plot.plot_confusion_matrix, pl.Series(actual), predicted, normalize=normalize, sample_weight=WEIGHTS)
    expected = metrics.confusion_matrix(actual, predicted, normalize=normalize or "true", sample_weight=WEIGHTS)
    np.testing.assert_allclose(ax.collections[0].get_array(), expected)
    assert names_on(ax.xaxis) == names_on(ax.yaxis) == list("abcd")
    assert ax.yaxis_inverted()
    assert f"{metrics.accuracy_score(actual, predicted, sample_weight=WEIGHTS):.1%}" in ax.get_title()


def test_choosing_classes_leaves_their_shares_true():
    ax = draw(plot.plot_confusion_matrix, list("aabbbb"), list("aaabcc"), labels=["b", "z", "a"])
    assert notes(ax) == list("101000002")
    assert ax.collections[0].get_array()[0].tolist() == [0.25, 0, 0.25]


def test_a_hundred_classes_get_no_numbers_but_the_commonest_error():
    ax = draw(plot.plot_confusion_matrix, [*range(100), 7, 7, 3], [*range(100), 42, 42, 4])
    assert not notes(ax)
    assert "“7” taken for “42”" in ax.get_title()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (plot.plot_roc_curve, ([0, 1], np.eye(2, 3)), "3 columns.*labels=model.classes_"),
        (plot.plot_roc_curve, ([0, 1, 2], {"a": np.eye(3), "b": np.eye(3)}), "Give pos_label"),
        (plot.plot_roc_curve, ([0, 1], {}), "empty dict"),
        (plot.plot_lift_curve, ([0, 1], [0.5, np.nan]), "y_score contains NaN in row 2"),
        (plot.plot_calibration_curve, ([0, 1], [-2, 3]), "needs probabilities"),
        (plot.plot_confusion_matrix, ([0, 1], ["0", "1"]), "Give both one type"),
        (plot.plot_confusion_matrix, (np.arange(1001), np.arange(1001)), "1,001 classes"),
    ],
)
def test_errors_name_the_cause(function, arguments, message):
    with pytest.raises(InputError, match=message):
        draw(function, *arguments)
