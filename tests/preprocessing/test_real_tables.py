"""TableEncoder and a plain linear model, with no settings, on real tables as each library reads them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import briskit
from briskit.preprocessing import TableEncoder, _free_text

# AUC for two classes, accuracy for more, and R2 for a quantity.
LEAST = {"sms_spam.csv": 0.985, "sms_spam_latin1.csv": 0.985, "waimai_10k.csv": 0.94}
LEAST_BY_TASK = {"binary": 0.7, "multiclass": 0.7, "regression": 0.2}
READERS = {
    "briskit": lambda path, entry: briskit.read_table(path),
    "pandas": lambda path, entry: pd.read_csv(path, sep=entry["sep"], encoding=entry["encoding"]),
    "polars": lambda path, entry: pl.read_csv(
        path, separator=entry["sep"], encoding=entry["encoding"].replace("utf-8", "utf8"), infer_schema_length=None
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore:Some cells do not fit their column")


def held_out_score(data_dir, entry, reader):
    table = READERS[reader](data_dir / entry["file"], entry)
    X = table[[name for name in table.columns if name not in (entry["target"], *entry["drop"])]]
    y = briskit.read_table(data_dir / entry["file"])[entry["target"]]  # the learner needs $160.00 as a number
    is_quantity, rows, y = entry["task"] == "regression", np.flatnonzero(y.is_not_null()), y.to_numpy()
    train, test = train_test_split(rows, random_state=0, stratify=None if is_quantity else y[rows])
    take = X.take if reader == "pandas" else X.__getitem__
    model = make_pipeline(TableEncoder(), Ridge() if is_quantity else LogisticRegression()).fit(take(train), y[train])
    if entry["task"] == "binary":
        return roc_auc_score(y[test], model.decision_function(take(test)))
    return model.score(take(test), y[test])


@pytest.fixture
def manifest(data_dir):
    return {entry["file"]: entry for entry in json.loads((data_dir / "manifest.json").read_text())}


@pytest.mark.parametrize("reader", READERS)
def test_every_table_is_learned_unaided(data_dir, manifest, reader):
    assert manifest.keys() >= LEAST.keys()
    for name, entry in manifest.items():
        assert held_out_score(data_dir, entry, reader) >= LEAST.get(name, LEAST_BY_TASK[entry["task"]]), name


@pytest.mark.parametrize("has_extra", [True, False])
def test_chinese_reviews_are_learned_with_and_without_the_extra(data_dir, manifest, monkeypatch, has_extra):
    if has_extra:
        pytest.importorskip("rjieba")
    monkeypatch.setattr(_free_text, "can_segment", lambda: has_extra)
    assert held_out_score(data_dir, manifest["waimai_10k.csv"], "briskit") >= LEAST["waimai_10k.csv"]
