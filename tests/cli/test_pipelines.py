"""A pipeline that was fitted on a typed frame gives the same answers for that frame's file."""

import io
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer as by_column
from sklearn.pipeline import make_pipeline, make_union

import briskit
from briskit.feature_extraction.text import TfidfVectorizer
from briskit.impute import MissingIndicator, SimpleImputer
from briskit.preprocessing import GroupAggregator, OneHotEncoder, StandardScaler, TableEncoder, TargetEncoder
from briskit.tree import DecisionTreeRegressor

ROWS = 60
_draw = np.random.default_rng(0)
_VALUES = {
    "rooms": [1, 2, 3],
    "share": [0.5, 1000.0, np.nan],
    "paid": [True, False],
    "code": [2**60 + 1, 2**60 + 2],
    "day": [datetime(2024, 1, 13) + timedelta(days) for days in range(3)],
    "town": ["Ayr", " Bath", None],
    "country": ["NA", "US", "DE"],
    "job": ["cook", "nurse", "?"],
    "note": ["too damp", "very dry"],
}
X = pd.DataFrame(
    {name: [values[at] for at in _draw.integers(len(values), size=ROWS)] for name, values in _VALUES.items()}
)
y = _draw.normal(size=ROWS)


def one_hot():
    return OneHotEncoder(handle_unknown="ignore")


def mode(**parameters):
    return SimpleImputer(strategy="most_frequent", **parameters)


STEPS = {
    **{name: [by_column((one_hot(), [name]))] for name in _VALUES},
    "imputed": [by_column((make_pipeline(mode(), one_hot()), ["town", "rooms", "country"]))],
    "imputed for the learner": [by_column((mode(), ["town", "country"]))],
    "marked gaps": [by_column((make_pipeline(mode(missing_values="?"), one_hot()), ["job"]))],
    "flags": [by_column((MissingIndicator(), ["town", "share"]), (MissingIndicator(missing_values=3), ["rooms"]))],
    "target": [by_column((TargetEncoder(), ["rooms"]))],
    "groups": [GroupAggregator("rooms", "share")],
    "scaled": [by_column((StandardScaler(), ["paid", "day"]))],
    "passed on": [by_column((StandardScaler(), ["share"]), ("passthrough", ["rooms"])), by_column((one_hot(), [1]))],
    "united": [by_column((make_pipeline(make_union(StandardScaler(), "passthrough"), one_hot()), ["rooms"]))],
    "sparse": [by_column((TfidfVectorizer(), "note"), ("passthrough", ["rooms"]), sparse_threshold=1)],
    "table": [TableEncoder()],
}


def saved(*steps, table=X):
    model = make_pipeline(*steps, DecisionTreeRegressor(random_state=0)).fit(table, y)
    briskit.save(model, "pipeline.brisk")
    return model


def predictions(run, file, options=""):
    status, out, err = run(f"predict pipeline.brisk {file} {options}")
    assert status == 0, err
    return pl.read_csv(io.StringIO(out))


@pytest.mark.parametrize("case", STEPS)
def test_a_file_gives_the_answers_of_the_frame(run, case):
    expected = saved(*STEPS[case]).predict(X)
    assert len(set(expected)) > 1
    X.to_csv("plain.csv", index=False)
    X.to_csv("other.csv", index=False, na_rep="NULL", date_format="%d %b %Y", float_format="{:,.2f}".format)
    X.to_parquet("typed.parquet")
    for file in ("plain.csv", "other.csv", "typed.parquet"):
        np.testing.assert_array_equal(predictions(run, file)["prediction"], expected, file)


def test_an_array_is_matched_by_position(run):
    table = X[["rooms", "share"]]
    table.to_csv("new.csv", index=False)
    expected = saved(one_hot(), table=table.to_numpy()).predict(table.to_numpy())
    np.testing.assert_array_equal(predictions(run, "new.csv")["prediction"], expected)


def test_reasons_and_scores_read_the_file_in_the_same_way(run):
    model = saved(*STEPS["rooms"])
    X.assign(y=model.predict(X)).to_csv("new.csv", index=False)
    found = predictions(run, "new.csv", "--explain")
    np.testing.assert_allclose(found["reason_1_effect"], model.predict(X) - y.mean())
    assert found["reason_1_value"].to_list() == X["rooms"].tolist()
    assert run("evaluate pipeline.brisk new.csv --target y --json").json()["scores"]["rmse"] == 0


def test_a_new_number_is_unknown_and_a_word_among_numbers_is_refused(run):
    model = saved(*STEPS["rooms"])
    X.assign(rooms=7).to_csv("new.csv", index=False)
    np.testing.assert_array_equal(predictions(run, "new.csv")["prediction"], model.predict(X.assign(rooms=7)))
    X.assign(rooms="two").to_csv("new.csv", index=False)
    status, _, err = run("predict pipeline.brisk new.csv")
    assert status == 2 and "Row 1 of column 'rooms' holds 'two'" in err
