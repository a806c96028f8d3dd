import io
from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import briskit
from briskit.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier, RandomForestClassifier
from briskit.inspection import contributions
from briskit.tree import DecisionTreeRegressor
from briskit.workflows import _reasons, source

REASONS = [f"reason_{rank}_{part}" for rank in (1, 2, 3) for part in ("column", "value", "effect")]


@pytest.fixture
def raw(run):
    return pl.read_csv("penguins.csv", infer_schema=False)


def reasons_of(row):
    return [tuple(row[name] for name in REASONS[at : at + 3]) for at in (0, 3, 6)]


@pytest.mark.parametrize(
    ("model", "unit"), [(RandomForestClassifier(5), "probability"), (HistGradientBoostingClassifier(), "log-odds")]
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_reasons_are_the_largest_effects_on_the_predicted_class(run, raw, model, unit, n_classes):
    table = briskit.read_table("penguins.csv")
    y = table["species"].cast(pl.String).replace({"Gentoo": "Adelie"} if n_classes == 2 else {"": ""})
    briskit.save(model.fit(table.drop("species"), y), "own.brisk")
    rows, why = run("predict own.brisk penguins.csv --explain --json").json(), contributions(model, table)
    assert list(rows[0]) == ["prediction", *REASONS, "effect_unit"]
    values = why.values if why.values.ndim == 3 else np.stack([-why.values, why.values], axis=2)
    for row, cells, effects in zip(rows, raw.iter_rows(named=True), values, strict=True):
        effects = dict(zip(why.columns, effects[:, why.classes.tolist().index(row["prediction"])], strict=True))
        leading = sorted(effects, key=lambda name: -abs(effects[name]))[:3]
        assert reasons_of(row) == [(name, cells[name], effects[name]) for name in leading]
        assert row["effect_unit"] == unit


def test_every_format_and_any_batches_hold_the_same_reasons(run, monkeypatch):
    command = "predict model.brisk penguins.csv --explain --proba --keep sex"
    expected = run(f"{command} --json").json()
    monkeypatch.setattr(source, "_BATCH_ROWS", 50)
    monkeypatch.setattr(_reasons, "_CELLS_AT_ONCE", 200)
    for suffix, read in {"parquet": pl.read_parquet, "jsonl": pl.read_ndjson}.items():
        assert run(f"{command} --out out.{suffix}").status == 0
        assert read(f"out.{suffix}").to_dicts() == expected
    schema = pl.read_parquet("out.parquet").schema
    assert pl.read_csv(io.StringIO(run(command).out), schema=schema).to_dicts() == expected


def test_columns_are_named_as_the_file_names_them(run, raw):
    raw.select(reversed(raw.columns)).rename(str.upper).write_csv("upper.csv")
    clean, upper = (run(f"predict model.brisk {name}.csv --explain --json").json() for name in ("penguins", "upper"))
    assert [reasons_of(row) for row in upper] == [
        [(name and name.upper(), value, effect) for name, value, effect in reasons_of(row)] for row in clean
    ]


def test_few_columns_give_few_reasons_and_formulas_stay_text(run):
    table = pl.DataFrame({"=sum": ["@cmd", "plain"], "^.*$": [1, 1], "reason_1_value": [2, 2]})
    briskit.save(DecisionTreeRegressor().fit(table, [0, 10]), "own.brisk")
    table.write_csv("new.csv")
    assert run("predict own.brisk new.csv --explain").out.splitlines()[1:] == [
        "0.0,'=sum,'@cmd,-5.0,,,,,,,target",
        "10.0,'=sum,plain,5.0,,,,,,,target",
    ]
    status, _, err = run("predict own.brisk new.csv --explain --keep reason_1_value")
    assert status == 2 and "'reason_1_value' cannot be kept" in err


@pytest.mark.parametrize(
    ("name", "cells", "spelled"),
    [("*", [1.5, float("nan")], ["1.5", None]), ("d", [date(2024, 1, 31), None], ["2024-01-31", None])],
)
def test_typed_cells_become_text_and_a_gap_can_be_a_reason(run, name, cells, spelled):
    table = pl.DataFrame({name: cells})
    briskit.save(DecisionTreeRegressor().fit(table, [0, 2]), "own.brisk")
    table.write_parquet("new.parquet")
    rows = run("predict own.brisk new.parquet --explain --json").json()
    assert [reasons_of(row)[0] for row in rows] == [(name, spelled[0], -1), (name, spelled[1], 1)]


def test_a_model_fitted_on_an_array_gets_the_names_in_the_file(run):
    X = np.array([[0.0, 0], [0, 1]])
    briskit.save(make_pipeline(FunctionTransformer(), DecisionTreeRegressor()).fit(X, [0, 2]), "own.brisk")
    pl.DataFrame({"x1": X[:, 0], "x0": X[:, 1]}).write_csv("new.csv")
    assert reasons_of(run("predict own.brisk new.csv --explain --json").json()[1])[0] == ("x0", "1.0", 1)


def test_a_model_with_one_answer_says_that_it_has_no_reasons(run):
    pl.DataFrame({"x": [1, 2] * 30, "y": ["a", "a", "b", "b"] * 15}).write_csv("noise.csv")
    assert run("fit noise.csv --target y --json").json()["leaderboard"][0]["model"] == "baseline"
    result = run("predict noise.brisk noise.csv --explain --json")
    assert {row[name] for row in result.json() for name in REASONS} == {None}
    assert "no reasons" in result.err


def test_a_model_that_cannot_be_explained_writes_nothing(run, tmp_path):
    table = pl.DataFrame({"x": [1.0, 2, 3]})
    model = GradientBoostingRegressor(n_estimators=1, init=DecisionTreeRegressor()).fit(table, [1, 2, 3])
    briskit.save(model, "own.brisk")
    table.write_csv("new.csv")
    status, _, err = run("predict own.brisk new.csv --explain --out out.csv")
    assert status == 2 and "init=None" in err
    assert not (tmp_path / "out.csv").exists()
