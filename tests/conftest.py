import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real tables, which are not part of the project."""
    if not (folder := os.environ.get("BRISKIT_DATA")):
        pytest.skip("BRISKIT_DATA does not name a folder of real tables")
    assert Path(folder).is_dir(), f"BRISKIT_DATA names {folder}, which is not a folder"
    return Path(folder).resolve()


@pytest.fixture
def few_trials(monkeypatch):
    """Shortens AutoClusterer's test for clusters, where its verdict is beside the point."""
    monkeypatch.setattr("briskit.workflows.clustering._structure._DRAWS", (2,))
    monkeypatch.setattr("briskit.workflows.clustering._structure.USUAL_KS", range(2, 5))
