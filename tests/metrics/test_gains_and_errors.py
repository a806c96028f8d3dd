import doctest
import re
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics

from briskit import InputError, metrics
from briskit.metrics import cumulative_gain_curve, lift_curve, mean_error

COLUMNS = [list, np.array, pd.Series, lambda values: pd.Series(values).convert_dtypes(), pl.Series, pa.array]
BITS, GUESSES, SCORES = [0, 0, 1, 1, 0, 1], [0, 1, 1, 1, 0, 1], [0.1, 0.4, 0.35, 0.8, 0.7, 0.4]


def ranked(seed):
    draw = np.random.default_rng(seed)
    return draw.random(60) < 0.3, draw.integers(-4, 5, 60) / 4, draw.integers(0, 4, 60)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_weighted", [False, True])
def test_gain_and_lift_agree_with_counting_the_rows_above_each_score(seed, is_weighted):
    y, scores, weights = ranked(seed)
    options = {"sample_weight": weights} if is_weighted else {}
    rows = np.repeat(np.arange(60), weights if is_weighted else 1)
    cuts = np.unique(scores[rows])[::-1]
    taken = scores[rows] >= cuts[:, None]
    shares, hits = taken.mean(axis=1), (taken & y[rows]).sum(axis=1)
    expected = [[0, *shares], [0, *hits / y[rows].sum()], [np.inf, *cuts]]
    np.testing.assert_allclose(cumulative_gain_curve(y, scores, **options), expected)
    lifts = hits / taken.sum(axis=1) / y[rows].mean()
    np.testing.assert_allclose(lift_curve(y, scores, **options), [shares, lifts, cuts])


def test_a_share_among_tied_rows_gets_the_mean_over_their_orders():
    y, scores = np.array([1, 0, 1, 1, 0]), np.array([3, 2, 2, 2, 1])
    orders = [list(order) for order in permutations(range(5)) if (np.diff(scores[list(order)]) <= 0).all()]
    _, gains, thresholds = cumulative_gain_curve(y, scores, shares=np.arange(1, 6) * 0.2)
    np.testing.assert_allclose(gains, np.mean([y[order].cumsum() / 3 for order in orders], axis=0))
    assert thresholds.tolist() == [3, 2, 2, 2, 1]
    assert lift_curve(y, np.zeros(5), shares=0.1)[1] == pytest.approx([1])


def test_rounding_in_a_share_does_not_reach_the_next_row():
    assert lift_curve([0, 1] * 5, -np.arange(10), shares=3 * 0.1)[2].tolist() == [-2]


def test_one_class_stands_against_all_the_others():
    _, gains, _ = cumulative_gain_curve(["a", "b", "c", "a"], [4, 3, 2, 1], pos_label="a")
    assert gains.tolist() == [0, 0.5, 0.5, 0.5, 1]


@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2), (False, True)])
def test_every_metric_of_classes_takes_any_two_labels_in_any_column(labels):
    categories = [lambda values: pd.Series(values, dtype="category")]
    if labels[0] == "no":
        categories += [lambda values: pl.Series(values, dtype=pl.Enum(["yes", "no"]))]
    for column in categories + COLUMNS:
        y, guesses = (column([labels[bit] for bit in bits]) for bits in (BITS, GUESSES))
        for name in ("roc_auc_score", "log_loss", "roc_curve", "precision_recall_curve"):
            expected = getattr(sklearn.metrics, name)(BITS, SCORES)
            np.testing.assert_equal(getattr(metrics, name)(y, pl.Series(SCORES)), expected)
        np.testing.assert_equal(lift_curve(y, pd.Series(SCORES)), lift_curve(BITS, SCORES))
        assert metrics.confusion_matrix(y, guesses).tolist() == [[2, 1], [0, 3]]
        assert metrics.accuracy_score(y, guesses) == pytest.approx(5 / 6)
    assert metrics.classification_report(y, guesses, output_dict=True)[str(labels[1])]["recall"] == 1
    scores = (metrics.precision_score, metrics.recall_score, metrics.f1_score)
    assert [score(y, guesses, pos_label=labels[1]) for score in scores] == pytest.approx([3 / 4, 1, 6 / 7])


@pytest.mark.parametrize("name", ["roc_curve", "precision_recall_curve"])
@pytest.mark.parametrize("drop_intermediate", [False, True])
def test_the_curves_keep_scikit_learns_options(name, drop_intermediate):
    y, scores, weights = ranked(0)
    options = {"pos_label": 0, "sample_weight": weights, "drop_intermediate": drop_intermediate}
    ours, theirs = (getattr(module, name)(y, scores + weights / 9, **options) for module in (metrics, sklearn.metrics))
    np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("column", COLUMNS)
def test_every_metric_of_numbers_takes_any_column(column):
    names = ["mean_error", "mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2_score"]
    found = [getattr(metrics, name)(column([10, 20, 30]), column([12.0, 15.0, 27.0])) for name in names]
    assert found == pytest.approx([2, 10 / 3, 38 / 3, (38 / 3) ** 0.5, 1 - 38 / 200])


def test_mean_error_weighs_rows_and_outputs():
    actual, predicted = pl.DataFrame({"a": [1, 2], "b": [10, 20]}), [[2, 10], [2, 12]]
    assert mean_error(actual, predicted, multioutput="raw_values").tolist() == [-0.5, 4]
    assert mean_error(actual, predicted, sample_weight=[1, 3], multioutput=[0, 2]) == 6
    assert mean_error(actual, predicted) == 1.75


def test_mean_error_keeps_small_errors_of_large_or_unsigned_numbers():
    assert mean_error(np.array([1], np.uint8), np.array([3], np.uint8)) == -2
    assert mean_error(np.full(1000, 1e15 + 0.125), np.full((1000, 1), 1e15)) == 0.125


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lift_curve(["a", "a"], [1, 2]), "only the class 'a'"),
        (lambda: lift_curve([1, 2, 3], [1, 2, 3]), "3 classes. Give pos_label"),
        (lambda: lift_curve(["n", "y"], [1, 2], pos_label=1), "pos_label=1 is not in y_true.*'n', 'y'"),
        (lambda: lift_curve(["n", None], [1, 2]), "y_true contains NaN in row 2"),
        (lambda: lift_curve([0, 1], pl.Series([0.5, None])), "y_score contains NaN in row 2"),
        (lambda: lift_curve([0, 1], np.eye(2)), "one column as y_score"),
        (lambda: lift_curve([0, 1], [1, 2, 3]), "y_true has 2 rows and y_score has 3"),
        (lambda: lift_curve([0, 1], [1, 2], sample_weight=[1, 0]), "zero for every positive row"),
        (lambda: lift_curve([0, 1], [1, 2], shares=[10]), "top tenth. Got 10"),
        (lambda: mean_error([], []), "y_true is empty"),
        (lambda: mean_error([1, 2], np.eye(2)), "1 outputs and y_pred has 2"),
        (lambda: mean_error([1], [1], multioutput="mean"), "multioutput must be"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    "name", ["cumulative_gain_curve", "lift_curve", "mean_error", "precision_recall_curve", "roc_curve"]
)
def test_the_docstring_has_an_example_that_runs(name):
    function = getattr(metrics, name)
    [example] = doctest.DocTestFinder().find(function, globs={name: function})
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def test_the_example_in_the_manual_gives_what_it_says():
    page, found = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text("utf-8"), {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], found)
    figures = np.hstack([found[name] for name in ("auc", "gains", "cutoffs", "lifts", "bias")])
    assert figures.round(2).tolist() == [0.76, 0.67, 0.7, 2.22, 2.0]
