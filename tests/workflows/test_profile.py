import doctest
import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import briskit
from briskit import profile_table
from briskit.decomposition import bartlett_sphericity, kmo
from briskit.workflows.profiling import table as driver
from briskit.workflows.source import Source


def by_name(profile):
    return {column.name: column for column in profile.columns}


def leaks(profile):
    return {each.column: each.leak for each in profile.target.predictors if each.leak}


def topics(profile):
    return {finding.topic: finding.columns for finding in profile.findings}


def test_the_example_runs():
    outcome = doctest.testmod(driver)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e9, 1), (0, 1e-200), (0, 1e300)])
def test_spread_and_outliers_are_numpys_at_any_scale(shift, scale):
    plain = np.random.default_rng(0).lognormal(size=501) - 2
    cells = np.append(plain * scale + shift, [np.nan, np.inf, -np.inf])
    (column,) = profile_table(cells[:, None]).columns
    assert (column.gaps, column.infinite, column.distinct) == (1, 2, 503)
    expected = [*np.quantile(plain, [0, 0.25, 0.5, 0.75, 1]), plain.mean()]
    *places, deviation = asdict(column.spread).values()
    np.testing.assert_allclose((np.array(places) - shift) / scale, expected, atol=1e-6)
    assert deviation / scale == pytest.approx(plain.std(ddof=1))
    reach = stats.iqr(plain)
    assert column.outliers.above == (plain > expected[3] + 1.5 * reach).sum() > 0
    assert column.outliers.far == (plain > expected[3] + 3 * reach).sum() > 0


def test_every_kind_of_column_is_described_alike_in_any_library():
    columns = {
        "id": [f"A{row}" for row in range(39)] + ["A0"],
        "^price.*$": [f"${row},000" for row in range(1, 40)] + [None],
        "town": ["Ayr", "ayr", "Bath", "NA"] * 10,
        "day": [f"2024-01-{1 + row % 20:02}" for row in range(40)],
        "note": [f"this is the note that row {row} has" for row in range(40)],
        "lift": [True, False, False, False] * 10,
        "nothing": [None] * 40,
    }
    profile = profile_table(pl.DataFrame(columns))
    assert profile == profile_table(pd.DataFrame(columns))
    found = [(each.kind, each.gaps, each.distinct) for each in profile.columns]
    assert found == [
        ("identifier", 0, 39),
        ("number", 1, 39),
        ("category", 10, 2),
        ("date", 0, 20),
        ("text", 0, 40),
        ("number", 0, 2),
        ("category", 40, 0),
    ]
    assert [(level.value, level.rows) for level in by_name(profile)["town"].commonest] == [("Ayr", 20), ("Bath", 10)]
    assert by_name(profile)["^price.*$"].spread.median == 20_000
    assert topics(profile)["empty"] == ("nothing",)


@pytest.mark.parametrize("seed", range(4))
def test_duplicates_are_counted_as_pandas_counts_them(seed):
    draw = np.random.default_rng(seed)
    cells = draw.choice([0.0, -0.0, 1, 2, np.nan, -np.nan], (300, 2 + 4 * seed))[draw.integers(300, size=400)]
    frame = pd.DataFrame(cells).add_prefix("x").assign(town=draw.choice(["Ayr", "Bath"], 400))
    assert profile_table(frame).duplicate_rows == frame.duplicated().sum() > 0
    profile = profile_table(frame.assign(id=draw.permutation(400)))
    assert (profile.duplicate_rows, profile.duplicate_rows_apart_from_identifiers) == (0, frame.duplicated().sum())


def test_integers_that_a_float_cannot_tell_apart_stay_apart():
    profile = profile_table(pl.DataFrame({"code": [2**60, 2**60 + 1, 2**60 + 1]}))
    assert (profile.columns[0].distinct, profile.duplicate_rows) == (2, 1)


def test_repeats_are_found_through_gaps_and_other_names_but_not_through_one_outlier():
    draw = np.random.default_rng(0)
    size, other, town = draw.lognormal(size=500), draw.normal(size=(2, 500)), draw.integers(6, size=500)
    other[:, 0] = 1e9
    noisy = np.where(draw.random(500) < 0.7, np.nan, -np.log(size) + draw.normal(0, 0.1, 500))
    table = {"size": size, "a": other[0], "b": other[1], "again": size, "noisy": noisy}
    table |= {"town": np.array(list("uvwxyz"))[town], "code": np.array([4, 0, 9, 2, 7, 1])[town], "land": town < 3}
    table |= {"rare": np.arange(500) == 7, "also_rare": np.where(np.arange(500) == 7, 5, 0)}
    repeats = profile_table(pl.DataFrame(table)).repeats
    assert [(each.column, each.of, each.relation) for each in repeats] == [
        ("again", "size", "copy"),
        ("noisy", "size", "correlated"),
        ("code", "town", "recoded"),
    ]
    assert repeats[1].strength == pytest.approx(stats.spearmanr(size, noisy, nan_policy="omit").statistic)


def test_columns_that_differ_outside_the_sample_are_no_copies(monkeypatch):
    monkeypatch.setattr(driver, "_MOST_ROWS_COMPARED", 50)
    values = np.random.default_rng(0).normal(size=5000)
    profile = profile_table(pl.DataFrame({"a": values, "b": np.append(values[:-1], 0)}))
    assert (profile.rows_compared, profile.repeats[0].relation) == (50, "correlated")


def churn(rows=2000):
    draw = np.random.default_rng(0)
    cause = draw.normal(size=rows)
    left = cause + draw.normal(0, 1.5, rows) > 1.5
    shops = np.char.add("shop ", draw.integers(rows // 3, size=rows).astype(str))
    return draw, left, pl.DataFrame({"left": left, "cause": cause, "noise": draw.normal(size=rows), "shop": shops})


def test_honest_columns_raise_no_alarm_and_many_levels_do_not_flatter():
    _, left, table = churn()
    profile = profile_table(table, "left")
    scores = {each.column: each.score for each in profile.target.predictors}
    assert not leaks(profile)
    assert scores["cause"] == pytest.approx(roc_auc_score(left, table["cause"]))
    assert max(scores["noise"], scores["shop"]) < 0.55


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda draw, left: np.where(left, "closed", "open"), "likely"),
        (lambda draw, left: np.where(left, draw.random(len(left)), np.nan), "likely"),
        (lambda draw, left: left ^ (draw.random(len(left)) < 0.03), "possible"),
        (lambda draw, left: np.where(left & (draw.random(len(left)) < 0.4), "too dear", ""), "possible"),
        (lambda draw, left: left * (draw.random(len(left)) < 0.4) * draw.random(len(left)), "possible"),
    ],
    ids=["recoded", "gaps", "noisy copy", "reason for some", "refund for some"],
)
def test_a_column_made_from_the_target_is_named(make, expected):
    draw, left, table = churn()
    assert leaks(profile_table(table.with_columns(later=make(draw, left)), "left")) == {"later": expected}


def test_a_leak_about_a_class_that_the_sample_would_miss_is_found(monkeypatch):
    monkeypatch.setattr(driver, "_MOST_ROWS_COMPARED", 100)
    fraud = np.arange(10_000) % 1000 == 7
    assert leaks(profile_table(pl.DataFrame({"fraud": fraud, "blocked": fraud * 2}), "fraud")) == {"blocked": "likely"}


def test_a_quantity_is_given_away_by_its_logarithm_and_by_the_numbers_of_sorted_rows():
    price = np.sort(np.random.default_rng(0).lognormal(size=60))
    profile = profile_table(pl.DataFrame({"id": range(60), "log": np.log(price), "price": price}), "price")
    assert leaks(profile) == {"id": "likely", "log": "likely"}
    assert profile.target.is_sorted


def test_the_real_tables_leaks_are_found_and_no_others(data_dir):
    for entry in json.loads((data_dir / "manifest.json").read_text()):
        profile = driver.profile_file(Source(data_dir / entry["file"], encoding=entry["encoding"]), entry["target"])
        assert list(leaks(profile)) == entry["drop"], entry["file"]


def test_pca_is_judged_on_complete_rows_and_without_columns_that_follow_from_others():
    draw = np.random.default_rng(0)
    X = (draw.normal(size=(400, 1)) + draw.normal(size=(400, 5))) * [1, 1e-9, 1e9, 1, 1] + [0, 0, 0, 1e6, 0]
    X[:20, 0] = np.nan
    pca = profile_table(np.column_stack([X, X[:, 0] + X[:, 4]])).pca
    assert (pca.suits, pca.rows, pca.left_out) == (True, 380, {"x5": "follows from other columns"})
    assert pca.kmo_per_column == pytest.approx(kmo(X[20:]).per_column)
    assert pca.bartlett_statistic == pytest.approx(bartlett_sphericity(X[20:]).statistic)
    assert "150 rows" in profile_table(X[:120]).pca.verdict
    assert not profile_table(draw.normal(size=(400, 5))).pca.suits


def test_columns_that_go_in_pairs_are_not_said_to_share_little():
    draw = np.random.default_rng(0)
    pca = profile_table(draw.normal(size=(400, 2)).repeat(2, axis=1) + draw.normal(0, 0.2, (400, 4))).pca
    assert pca.kmo < 0.6
    assert pca.verdict.startswith("Only to compress")


def test_kmo_and_bartlett_are_the_published_ones(data_dir):
    pca = profile_table(briskit.read_table(data_dir / "bfi.csv")[:, 1:26]).pca
    assert (pca.rows, round(pca.kmo, 6), round(pca.bartlett_statistic, 2)) == (2436, 0.848645, 18146.07)


def test_a_column_that_fit_would_refuse_is_a_finding():
    table = pl.DataFrame({"day": ["01/02/2024", "03/04/2024"] * 20, "days": [999, 999, *range(38)]})
    assert topics(profile_table(table)) == {"unreadable": ("day",), "placeholder": ("days",)}
    assert profile_table(table, date_format="%d/%m/%Y").columns[0].kind == "date"
    dirty = profile_table(pl.DataFrame({"age": ["about 30", *map(str, range(60, 20, -1))]}))
    assert (topics(dirty), dirty.columns[0].gaps, dirty.columns[0].spread.max) == ({"unreadable": ("age",)}, 1, 60)


@pytest.mark.parametrize(
    "cells", [[[1.0]], [[np.nan, np.nan]], [[np.inf, 1], [-np.inf, 2]], [[-1e308, 0], [1e308, 1]] * 9]
)
@pytest.mark.filterwarnings("error")
def test_a_degenerate_table_gives_valid_json(cells):
    assert json.loads(json.dumps(asdict(profile_table(np.array(cells))), allow_nan=False))["rows"] == len(cells)


@pytest.mark.parametrize(("target", "cause"), [("same", "fewer than two"), ("id", "identifier"), ("sane", "'same'")])
def test_a_target_that_cannot_be_one_is_refused(target, cause):
    with pytest.raises(briskit.InputError, match=cause):
        profile_table(pl.DataFrame({"id": range(30), "same": [1] * 30}), target)


def test_the_number_of_threads_changes_nothing():
    X = np.random.default_rng(0).normal(size=(120_000, 6))
    with briskit.threads(1):
        expected = profile_table(X, "x0")
    assert profile_table(X, "x0") == expected
