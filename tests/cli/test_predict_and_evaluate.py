import io
from pathlib import Path

import polars as pl
import pytest
from sklearn import metrics

import briskit
from briskit.tree import DecisionTreeClassifier
from briskit.workflows import source


@pytest.fixture
def raw(run):
    return pl.read_csv("penguins.csv", infer_schema=False)


def test_batches_change_nothing(run, monkeypatch):
    commands = ["predict model.brisk penguins.csv --proba --keep sex", "evaluate model.brisk penguins.csv --json"]
    whole = [run(command).out for command in commands]
    monkeypatch.setattr(source, "_BATCH_ROWS", 7)
    assert [run(command).out for command in commands] == whole
    assert len(whole[0].splitlines()) == 345


def test_a_fault_in_a_later_batch_is_given_its_row_in_the_file(run, raw, monkeypatch):
    monkeypatch.setattr(source, "_BATCH_ROWS", 50)
    raw.with_columns(raw["body_mass_g"].scatter(222, "heavy")).write_csv("new.csv")
    status, _, err = run("predict model.brisk new.csv --out out.csv")
    assert status == 2
    assert "Row 223 of column 'body_mass_g' holds 'heavy'" in err
    assert not Path("out.csv").exists()


def test_kept_columns_keep_their_spelling_and_columns_may_come_in_any_order(run, raw):
    codes = [f"{row:05}" for row in range(raw.height)]
    raw.select(*reversed(raw.columns[1:]), code=pl.Series(codes)).write_csv("new.csv", separator=";")
    out = pl.read_csv(io.StringIO(run("predict model.brisk new.csv --keep code --keep sex").out), infer_schema=False)
    assert out.columns == ["code", "sex", "prediction"]
    assert (out["code"].to_list(), out["sex"].to_list()) == (codes, raw["sex"].to_list())
    assert out["prediction"].to_list() == briskit.load("model.brisk").predict(raw).tolist()


def test_a_header_in_another_letter_case_is_matched_unless_that_is_ambiguous(run, raw):
    raw.rename(str.upper).write_csv("upper.csv")
    for command in ("predict", "evaluate"):
        assert run(f"{command} model.brisk upper.csv") == run(f"{command} model.brisk penguins.csv")
    raw.rename(str.upper).with_columns(Sex=pl.lit("male")).write_csv("twice.csv")
    assert "missing the column 'sex'" in run("predict model.brisk twice.csv").err


def test_a_file_gets_the_rows_and_standard_output_nothing(run):
    assert run("predict model.brisk penguins.csv --proba --out out.parquet").out == ""
    assert pl.read_parquet("out.parquet").to_dicts() == run("predict model.brisk penguins.csv --proba --json").json()
    assert run("predict model.brisk penguins.csv --out out.tsv --json").json() == {"rows": 344, "out": "out.tsv"}


def test_evaluate_agrees_with_scikit_learn_and_tells_of_odd_labels(run, raw):
    model = briskit.load("model.brisk")
    shuffled = raw.with_columns(pl.col("species").shuffle(0))
    shuffled.with_columns(pl.col("species").str.to_uppercase()).write_csv("new.csv")
    scores = run("evaluate model.brisk new.csv --json").json()["scores"]
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(shuffled["species"], model.predict_proba(raw)))

    truth = pl.Series("truth", [None, "Emperor", "Emperor", *model.predict(raw)[3:]])
    raw.drop("species").with_columns(truth).write_csv("new.csv")
    result = run("evaluate model.brisk new.csv --target truth --json").json()
    assert (result["rows"], result["rows_left_out"]) == (343, {"no target": 1})
    assert result["scores"]["accuracy"] == 341 / 343
    assert "never seen: 2" in run("evaluate model.brisk new.csv --target truth").out


def test_a_model_saved_from_python_serves_too(run):
    table = briskit.read_table("penguins.csv")
    tree = DecisionTreeClassifier(max_depth=2).fit(table.drop("species"), table["species"])
    briskit.save(tree, "tree.brisk")
    assert run("predict tree.brisk penguins.csv").out.split()[1:] == tree.predict(table).tolist()
    scores = run("evaluate tree.brisk penguins.csv --target species --json").json()["scores"]
    assert scores["accuracy"] == pytest.approx(tree.score(table, table["species"]))
    assert "DecisionTreeClassifier(max_depth=2)" in run("show tree.brisk").out
    assert "--target" in run("evaluate tree.brisk penguins.csv").err


def test_a_file_with_decimal_commas_gives_the_same_results(run, tmp_path):
    rows = "size;rent\n" + "".join(f"{step + 0.5};{1000 + 20 * step:,}\n" for step in range(40))
    (tmp_path / "point.csv").write_text(rows)
    (tmp_path / "comma.csv").write_text(rows.translate(str.maketrans(".,", ",.")))
    assert run("fit point.csv --target rent").status == 0
    for command in ("predict", "evaluate"):
        clean, other = (run(f"{command} point.brisk {name} --json").json() for name in ("point.csv", "comma.csv"))
        assert other == clean


def test_a_last_row_that_fits_both_decimal_marks_is_read_like_the_others(run, tmp_path, monkeypatch):
    monkeypatch.setattr("briskit.workflows.source._BATCH_ROWS", 4)
    (tmp_path / "train.csv").write_text("size,kind\n" + "".join(f"{n}.5,{'ab'[n > 20]}\n" for n in range(40)))
    (tmp_path / "new.csv").write_text("size;note\n" + "1,5;x\n" * 4 + "1,250;x\n")
    assert run("fit train.csv --target kind").status == 0
    assert run("predict train.brisk new.csv").out.split() == ["prediction", *"aaaaa"]


def test_names_are_never_taken_for_patterns(run, tmp_path):
    def results(*names):
        cells = [
            f"{step % 7}.5,{'uv'[step % 2]},{step % 3},{'' if step == 5 else step % 7 * 9},k" for step in range(40)
        ]
        (tmp_path / "t.csv").write_text("\n".join([",".join(names), *cells, ""]))
        assert run("fit t.csv --out t.brisk --target", names[3], "--drop", names[2]).status == 0
        keep = [word for name in names for word in ("--keep", name)]
        for suffix in ("csv", "parquet", "jsonl"):
            assert run(f"predict t.brisk t.csv --out out.{suffix}", *keep).status == 0
        header, *rows = (tmp_path / "out.csv").read_text().splitlines()
        assert header.split(",") == [*names, "prediction"]
        return rows, run("evaluate t.brisk t.csv --json").json()["scores"]

    assert results("^a.*$", "*", "^.*$", "^y$", "ab") == results(*"abcde")
