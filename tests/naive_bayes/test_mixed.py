import re
from math import log
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import briskit
from briskit.naive_bayes import GaussianNB, MixedNB
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

ROOT = Path(__file__).parents[2]


def table(rows=300):
    draw = np.random.default_rng(0)
    y = draw.integers(3, size=rows)
    columns = {
        "town": np.array(["Cork", "Ayr", "Bath", "Ely", "Derry"])[y + draw.integers(3, size=rows)].tolist(),
        **{f"size {at}": draw.normal(y * at / 9, 1 + y).tolist() for at in range(9)},
        "lift": (draw.random(rows) < 0.2 + 0.3 * y).tolist(),
        "zone": (10 * draw.binomial(3, 0.2 + 0.2 * y)).tolist(),
    }
    for values in columns.values():
        for row in draw.choice(rows, rows // 10):
            values[row] = None
    return pl.DataFrame(columns), y, draw.integers(1, 4, rows)


def textbook_joint(frame, y, code, categories, alpha):
    joint = np.full(len(y), log(np.mean(y == code)))
    for column in frame:
        own = column.filter(y == code).drop_nulls().to_list()
        if column.name in categories:
            total = len(own) + alpha * column.drop_nulls().n_unique()
            joint += [0 if cell is None else log((own.count(cell) + alpha) / total) for cell in column]
        else:
            joint += np.nan_to_num(stats.norm(np.mean(own), np.std(own)).logpdf(column.to_numpy()))
    return joint


def test_it_equals_the_textbook_with_gaps_left_out_and_weights_as_repeats():
    frame, y, weights = table()
    model = MixedNB(alpha=0.5, var_smoothing=0, categorical_features=["zone"]).fit(frame, y, weights)
    repeated = np.repeat(np.arange(len(y)), weights)
    for code in range(3):
        expected = textbook_joint(frame[repeated], y[repeated], code, ("town", "lift", "zone"), 0.5)
        np.testing.assert_allclose(model.predict_joint_log_proba(frame[repeated])[:, code], expected)
    assert [levels.tolist() for levels in model.categories_[1:]] == [["False", "True"], ["0", "10", "20", "30"]]


def test_the_weather_table_gives_the_odds_of_its_counts(data_dir):
    days = briskit.read_table(data_dir / "weka" / "weather.nominal.arff")
    model = MixedNB(alpha=0).fit(days.drop("play"), days["play"])
    day = pl.DataFrame({"outlook": "sunny", "temperature": "cool", "humidity": "high", "windy": True})
    no, yes = 3 / 5 * 1 / 5 * 4 / 5 * 3 / 5 * 5 / 14, 2 / 9 * 3 / 9 * 3 / 9 * 3 / 9 * 9 / 14
    assert model.predict_proba(day)[0, 0] == pytest.approx(no / (no + yes))


def test_a_row_of_gaps_gets_the_priors():
    frame, y, _ = table()
    gaps = pl.DataFrame(dict.fromkeys(frame.columns, (None,)))
    np.testing.assert_allclose(MixedNB().fit(frame, y).predict_proba(gaps), [np.bincount(y) / len(y)])


def test_a_class_without_values_in_a_column_takes_those_of_all():
    model = MixedNB(var_smoothing=0).fit([[1.0], [3], [5], [7], [np.nan]], list("aabbc"))
    np.testing.assert_allclose([model.theta_[:, 0], model.var_[:, 0]], [[2, 6, 4], [1, 1, 5]])


def test_numbers_alone_give_gaussian_naive_bayes_and_an_array_of_truth_values_is_counted():
    X, y = np.random.default_rng(0).normal(size=(100, 3)), np.arange(100) % 2
    np.testing.assert_array_equal(MixedNB().fit(X, y).predict_proba(X), GaussianNB().fit(X, y).predict_proba(X))
    as_array, as_frame = (MixedNB().fit(each, y).predict_proba(each) for each in (X > 0, pl.DataFrame(X > 0)))
    np.testing.assert_array_equal(as_array, as_frame)


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, lambda columns: pd.DataFrame(columns).convert_dtypes()])
@pytest.mark.parametrize("empty_at_first", ["town", "size 3", "lift", "zone"])
def test_batches_may_bring_new_levels_and_fill_empty_columns(kind, empty_at_first):
    frame, y, weights = table()
    is_gap = frame[empty_at_first].is_null().to_numpy()
    order = np.lexsort([-frame["zone"].fill_null(0).to_numpy(), y, ~is_gap])
    model = MixedNB(categorical_features=["zone"])
    for at, rows in enumerate(np.array_split(order, [3, is_gap.sum(), 40, 150])):
        columns = frame[rows].select(frame.columns[:: (-1) ** at]).to_dict(as_series=False)
        model.partial_fit(kind(columns), y[rows], [0, 1, 2], weights[rows])
    whole = MixedNB(categorical_features=["zone"]).fit(frame, y, weights)
    np.testing.assert_array_equal(model.is_categorical_, whole.is_categorical_)
    np.testing.assert_allclose(model.predict_joint_log_proba(frame), whole.predict_joint_log_proba(frame))


def test_a_level_that_only_rows_without_weight_hold_is_not_learned():
    model = MixedNB().fit(pl.DataFrame({"town": ["Ayr", "Bath", "Cork"]}), [0, 1, 1], [1, 1, 0])
    model.partial_fit(pl.DataFrame({"town": ["ayr", "Derry", "Ely"]}), [0, 1, 1], sample_weight=[1, 0, 1])
    assert model.categories_[0].tolist() == ["Ayr", "Bath", "Ely"]
    np.testing.assert_array_equal(model.category_count_[0], [[2, 0, 0], [0, 1, 1]])


@posix_only
def test_ctrl_c_ends_a_long_prediction():
    X = np.random.default_rng(0).normal(size=(1000, 500))
    model = MixedNB().fit(X, np.arange(1000) % 250)
    model.predict(X[:1])
    many = np.broadcast_to(X[0].astype(np.float32), (200_000, 500))
    assert_ctrl_c_ends(lambda: model.predict(many), after=0.3)


def test_the_examples_in_the_manual_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    found = {}
    for program in re.findall(r"```python\n(.*?)```", Path("docs/naive-bayes.md").read_text("utf-8"), re.DOTALL):
        exec(program, found)
    assert found["model"].score(found["X"], found["y"]) > 0.95
    np.testing.assert_allclose(found["streamed"].predict_proba(found["X"]), found["model"].predict_proba(found["X"]))
