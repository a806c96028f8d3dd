"""Contract 7: one message and exit 2 for bad input, and output that is safe for a terminal or a pipe."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import briskit
from briskit._runtime.progress import announce_compile
from briskit.workflows import fitting, warmup

COMMAND = [sys.executable, "-m", "briskit"]


@pytest.fixture
def bad_files(run):
    table, model = Path("penguins.csv").read_bytes(), Path("model.brisk").read_bytes()
    contents = {
        "empty.csv": b"",
        "binary.csv": bytes(range(256)) * 20,
        "cut.csv": table[: table.index(b"Gentoo") + 13],
        "cut.csv.gz": gzip.compress(table)[:900],
        "adelie.csv": table[: table.index(b"Gentoo")],
        "renamed.csv": table.replace(b"island", b"islands", 1),
        "cut.brisk": model[:-99],
        "flipped.brisk": model[:-99] + bytes([model[-99] ^ 1]) + model[-98:],
    }
    for name, content in contents.items():
        Path(name).write_bytes(content)
    briskit.save(briskit.AutoRegressor(), "unfitted.brisk")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit penguins.csv --target Specie", "Did you mean 'species'"),
        ("fit penguins.csv --target species --drop yaer", "Did you mean 'year'"),
        ("fit penguins.csv --target species --drop species", "is the target"),
        ("fit penguins.csv --target species --kind year", "COL=KIND"),
        ("fit penguins.csv --target species --kind year=numeric", "not a kind"),
        ("fit penguins.csv --target species --task regression", "'Adelie'"),
        ("fit penguins.csv --target species --positive Adelie", "3 classes"),
        ("fit penguins.csv --target species --metric best", "not a metric"),
        ("fit penguins.csv --target species --date-format dd/mm", "%d/%m/%Y"),
        ("fit penguins.csv --target species --out ./penguins.csv", "is an input"),
        ("fit penguins.csv --target species --out nowhere/model.brisk", "folder does not exist"),
        ("fit absent.csv --target species", "absent.csv"),
        ("fit empty.csv --target species", "is empty"),
        ("fit binary.csv --target species", "binary file"),
        ("fit cut.csv --target species", "cut off"),
        ("fit cut.csv.gz --target species", "cut-off"),
        ("fit adelie.csv --target species", "only one class, 'Adelie'"),
        ("predict model.brisk renamed.csv", "missing the column 'island'"),
        ("predict model.brisk penguins.csv --keep sexe", "Did you mean 'sex'"),
        ("predict model.brisk penguins.csv --out penguins.csv", "is an input"),
        ("predict model.brisk penguins.csv --out model.brisk", "is an input"),
        ("predict model.brisk penguins.csv --out out.xlsx", "end its name with .csv"),
        ("predict cut.brisk penguins.csv", "cut off"),
        ("predict penguins.csv model.brisk", "not a briskit model file"),
        ("evaluate model.brisk penguins.csv --target island", "No label in 'island'"),
        ("show flipped.brisk", "damaged"),
        ("show unfitted.brisk", "not fitted"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(run, bad_files, line, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert err.startswith("Error: ")
    assert err.count("\n") == 1
    assert cause in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_users_text_does_not_act_on_the_terminal(run, monkeypatch):
    name, label = "[/red] :smile: \x1b[2J", "[link=x]\x1b]0;title\x07\x9b\u202e!"
    pl.DataFrame({name: [0, 1] * 15, "y": [label, "b"] * 15}).write_parquet("table.parquet")
    fitted = run("fit table.parquet --target y")
    assert r"[/red] :smile: \u001b[2J" in fitted.out
    assert label in run("predict table.brisk table.parquet").out  # a pipe gets the data as it is
    outputs = [fitted, run("show table.brisk --json"), run("predict table.brisk penguins.csv")]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    outputs.append(run("predict table.brisk table.parquet --proba --keep", name))
    for _, out, err in outputs:
        assert out + err
        assert (out + err).replace("\n", "").isprintable()


def test_ctrl_c_ends_quietly_and_leaves_no_model_file(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "save", interrupt)
    status, out, err = run("fit penguins.csv --target sex")
    assert (status, out) == (130, "")
    assert err.splitlines()[-1].startswith("Refitting")
    assert sorted(os.listdir()) == ["model.brisk", "penguins.csv"]


def test_compiling_is_announced_once(run, monkeypatch, tmp_path):
    def compile_twice():
        announce_compile()
        announce_compile()
        return tmp_path

    monkeypatch.setattr(warmup, "warm_up", compile_twice)
    result = run("warmup --json")
    assert result.json() == {"cache": str(tmp_path)}
    assert result.err.count("Compiling") == 1


def test_a_new_process_predicts_from_the_file_alone_and_a_closed_pipe_ends_it_quietly(run):
    pl.concat([pl.read_csv("penguins.csv", infer_schema=False)] * 300).write_csv("long.csv")
    command = [*COMMAND, "predict", "model.brisk", "long.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert [process.stdout.readline(), process.stdout.readline()] == [b"prediction\n", b"Adelie\n"]
        process.stdout.close()
        assert [line for line in process.stderr if not line.startswith(b"Compiling")] == []
    assert process.returncode == 141


@pytest.mark.parametrize(("line", "expected"), [("fit --help", "--target"), ("--version", briskit.__version__)])
def test_help_imports_no_heavy_library(line, expected):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *line.split()], capture_output=True, text=True
    )
    assert expected in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numba", "sklearn", "polars", "scipy"})
