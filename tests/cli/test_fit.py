import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import briskit


def write(name, targets, **options):
    """A table whose column x determines the target y."""
    order = {target: position for position, target in enumerate(dict.fromkeys(targets))}
    x = [order[target] + row / 1024 for row, target in enumerate(targets)]
    pl.DataFrame({"x": x, "y": targets}).write_csv(name, **options)


def test_fit_tells_how_it_read_chose_and_scored_and_show_repeats_it(run):
    status, out, err = run("fit penguins.csv --target body_mass_g --drop year")
    assert status == 0
    for part in ("2 with no target", "category, 3 levels", "dropped, as asked", "baseline", "held-out", "RMSE"):
        assert part in out
    assert out.endswith("saved as penguins.brisk\n")
    assert "Cross-validating" in err
    shown = run("show penguins.brisk").out
    assert shown[shown.index("Leaderboard") :] in out


@pytest.mark.parametrize(
    ("target", "auto"),
    [("sex", briskit.AutoClassifier), ("year", briskit.AutoClassifier), ("bill_depth_mm", briskit.AutoRegressor)],
)
def test_python_and_the_command_line_give_the_same_model(run, target, auto):
    summary = run("fit penguins.csv --seed 3 --threads 1 --json --target", target).json()
    table = briskit.read_table("penguins.csv")
    model = auto(random_state=3).fit(table.drop(target), table[target])
    assert summary["leaderboard"] == model.leaderboard_.to_dicts()
    assert summary["holdout"]["scores"] == model.holdout_.scores
    predictions = [row["prediction"] for row in run("predict penguins.brisk penguins.csv --json").json()]
    assert predictions == model.predict(table).tolist()


def test_a_model_file_that_was_not_named_never_replaces_one(run):
    write("small.csv", ["a", "b"] * 5)
    Path("small.brisk").write_text("mine")
    assert run("fit small.csv --target y --json").json()["model_file"] == "small-2.brisk"
    assert Path("small.brisk").read_text() == "mine"
    assert run("fit small.csv --target y --out small.brisk").status == 0
    assert briskit.load("small.brisk").classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("targets", "options", "task"),
    [
        (["0", "1"], "", "classification"),
        (["1", "2", "3"], "", "classification"),
        (["1", "2", "3"], "--task regression", "regression"),
        (["1", "2", "3"], "--metric mae", "regression"),
        (["1", "2", "3"], "--kind y=number", "regression"),
        (["0.5", "1.5", "2.5"], "", "regression"),
        (["0.5", "1.5", "2.5"], "--task classification", "classification"),
        (["$1,000.00 ", "$5.00 ", "$20.00 "], "", "regression"),
        (list(map(str, range(12))), "", "regression"),
        (list(map(str, range(12))), "--metric accuracy", "classification"),
        ([f"{code:03}" for code in range(12)], "", "classification"),
    ],
)
def test_the_task_follows_the_options_else_the_target(run, targets, options, task):
    write("table.csv", targets * 4)
    assert run(f"fit table.csv --target y --json {options}").json()["task"] == task


@pytest.mark.parametrize(
    "labels", [["01", "02"], ["TRUE", "FALSE"], ["1.0", "0.0"], ["+1", "-1"], ["2", "10"], ["да", "нет"]]
)
def test_labels_come_back_as_the_training_file_spells_them(run, labels):
    write("table.csv", labels * 15)
    run("fit table.csv --target y")
    header, *rows = run("predict table.brisk table.csv --proba").out.splitlines()
    assert [row.split(",")[0] for row in rows] == labels * 15
    assert set(header.split(",")) == {"prediction", *(f"probability_{label}" for label in labels)}


def test_an_error_value_among_numbered_classes_is_no_class(run):
    write("table.csv", ["0", "1"] * 10 + ["#DIV/0!", "-"])
    summary = run("fit table.csv --target y --json").json()
    assert (summary["classes"], summary["rows_left_out"]) == (["0", "1"], {"no target": 2})


def test_options_overrule_the_guesses_about_a_file(run):
    lines = ["zone:când:y", *(f"{row % 3}:0{1 + row % 9}/02/2024:{'ab'[row % 3 == 1]}" for row in range(30))]
    Path("odd.csv").write_text("\n".join(lines), encoding="cp852")
    options = "--sep : --encoding cp852 --date-format %d/%m/%Y --kind zone=category --positive A"
    summary = run(f"fit odd.csv --target y --json {options}").json()
    assert {column["name"]: column["read_as"] for column in summary["columns"]} == {
        "zone": "category, 3 levels",
        "când": "date, day first",
    }
    assert summary["positive"] == "a"
    assert run("evaluate odd.brisk odd.csv --sep : --encoding cp852 --json").json()["scores"]["accuracy"] == 1


def test_a_sheet_is_chosen_by_name(run):
    import xlsxwriter

    with xlsxwriter.Workbook("book.xlsx") as book:
        pl.DataFrame({"other": [1, 2]}).write_excel(book, "First")
        pl.DataFrame({"x": np.arange(30) % 2, "y": np.arange(30) % 2}).write_excel(book, "Second")
    assert run("fit book.xlsx --target y --sheet Second --json").json()["classes"] == ["0", "1"]
    assert run("predict book.brisk book.xlsx --sheet 2").out.split() == ["prediction", *"01" * 15]


def test_adult_reaches_a_held_out_auc_of_ninety_two_percent(run, data_dir):
    assert run("fit --target class --json", data_dir / "adult.csv.gz").json()["holdout"]["scores"]["auc"] >= 0.92


def test_a_winning_booster_is_shown_and_scores_the_same_in_a_new_process(run):
    X = np.random.default_rng(0).normal(size=(1500, 6))
    pl.DataFrame(X).with_columns(y=X.sum(axis=1)).write_csv("sums.csv")
    assert run("fit sums.csv --target y --json").json()["leaderboard"][0]["model"] == "boosting"
    assert "rate 0.07" in run("show sums.brisk").out
    line = "evaluate sums.brisk sums.csv --json"
    done = subprocess.run([sys.executable, "-m", "briskit", *line.split()], capture_output=True, check=True)
    assert json.loads(done.stdout) == run(line).json()
    assert json.loads(done.stdout)["scores"]["r2"] > 0.95


def test_small_real_tables_beat_the_baseline(run, data_dir):
    tables = {entry["file"]: entry["target"] for entry in json.loads((data_dir / "manifest.json").read_text())}
    tables |= {"weka/soybean.arff": "class", "weka/vote.arff": "Class"}
    for name in ("titanic.csv", "boston.csv", "airbnb_dc.csv", "weka/soybean.arff", "weka/vote.arff"):
        summary = run("fit --json --target", tables[name], data_dir / name).json()
        scores, baseline = (summary["holdout"][side][summary["metric"]] for side in ("scores", "baseline"))
        assert scores < 0.9 * baseline, name


def test_a_header_in_another_letter_case_gives_the_same_model(run):
    header, rows = Path("penguins.csv").read_text().split("\n", 1)
    Path("capitals.csv").write_text(f"{header.upper()}\n{rows}")
    usual, capitals = (
        run(f"fit {name}.csv --target species --drop year --json").json() for name in ("penguins", "capitals")
    )
    assert capitals["target"] == "SPECIES"
    assert capitals["holdout"] == usual["holdout"]
