import pytest

import briskit
from briskit.io.model_file._classes import MODULE_OF_CLASS
from tests.io.model_file.stand_ins import Centre


@pytest.fixture(autouse=True)
def list_the_stand_in(monkeypatch):
    monkeypatch.setitem(MODULE_OF_CLASS, "Centre", Centre.__module__)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.brisk"


@pytest.fixture
def reload(path):
    def save_and_load(model):
        briskit.save(model, path)
        return briskit.load(path)

    return save_and_load
