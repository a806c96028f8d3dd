import subprocess
import sys
from pathlib import Path

from tests.cli.conftest import PENGUINS


def test_the_report_has_columns_target_and_verdict(run):
    done = run("profile penguins.csv --target SPECIES")
    assert done.status == 0
    lines = [" ".join(line.split()) for line in done.out.splitlines()]
    assert lines[0] == "344 rows, 8 columns, no duplicate rows"
    assert "body_mass_g 2 (0.6%) 94 2,700 4,050 6,300 4,202 802 0" in lines
    assert "Target species: Adelie 44%, Gentoo 36%, Chinstrap 20%" in lines
    assert "- The rows are sorted by the target. Shuffle them before any split." in lines


def test_json_holds_the_whole_profile(run):
    result = run("profile penguins.csv --json --kind year=category").json()
    assert result["columns"][-1]["commonest"][0] == {"value": "2009", "rows": 120}
    assert (result["target"], result["pca"]["rows"]) == (None, 342)


def test_an_unknown_target_gets_a_suggestion(run):
    done = run("profile penguins.csv --target specie")
    assert done.status == 2
    assert "Did you mean 'species'" in done.err


def test_names_and_levels_reach_the_terminal_as_plain_text(run):
    Path("odd.csv").write_text("[red]a\x1b[2J,b\n" + "x\x1b[2J,1\n" + "y,2\n" * 400)
    done = run("profile odd.csv --target b")
    assert "[red]a" in done.out
    assert "\x1b" not in done.out


def test_it_imports_neither_numba_nor_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "briskit", "profile", PENGUINS, "--target", "sex"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}.isdisjoint({"numba", "sklearn"})
