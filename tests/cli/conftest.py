import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from briskit.cli import main

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session")
def penguin_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.brisk"
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["fit", str(PENGUINS), "--target", "species", "--out", str(path)])
    return path


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, penguin_model):
    """Runs a command line in a folder that holds penguins.csv and model.brisk, which predicts its species."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")  # or --threads would set it for the tests that follow
    shutil.copy(PENGUINS, tmp_path)
    shutil.copy(penguin_model, tmp_path)

    def run(line, *more):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([*line.split(), *map(str, more)])
        return Run(exit.value.code, *capsys.readouterr())

    return run
