"""Files of format 1, kept for good: every later release must open them and give the answers recorded here.

They were fitted on examples/penguins.csv, with the `tag` column that `penguins` adds. Never write them again.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import briskit

FILES = Path(__file__).parent / "format_1"


def penguins():
    table = briskit.read_table(Path(__file__).parents[3] / "examples" / "penguins.csv").drop_nulls("body_mass_g")
    return table.with_columns(tag=pl.format("tag {}", pl.col("body_mass_g") // 25))  # a column of many levels


def answers(model, table):
    found = {"predict": np.asarray(model.predict(table).tolist())}
    scores = "decision_function" if hasattr(model, "decision_function") else "predict_proba"  # exp differs by machine
    for method in (scores, "predict_quantiles"):
        if hasattr(model, method):
            found[method] = getattr(model, method)(table)
    return found


@pytest.mark.parametrize(
    "name", ["auto_classifier", "auto_regressor", "binned_boosting", "exact_boosting", "forest", "pipeline", "tree"]
)
def test_a_file_of_format_1_still_gives_its_answers(name):
    found = answers(briskit.load(FILES / f"{name}.brisk"), penguins()[::7])
    with np.load(FILES / f"{name}.npz") as recorded:
        assert found.keys() == set(recorded)
        for method, values in found.items():
            np.testing.assert_array_equal(values, recorded[method])
