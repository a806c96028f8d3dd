"""Contract 4: the same seed gives the same bits on any number of threads."""

import os
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import polars as pl

import briskit
from tests.contracts.subjects import (
    COMPOSITES,
    ESTIMATORS,
    NUMERIC,
    WORKFLOWS,
    answers,
    assert_same,
    each,
    mixed,
    numbers,
    quick,
    weighing,
)


@each(ESTIMATORS)
def test_the_number_of_threads_changes_nothing(cls):
    rows = (
        1500 if cls in WORKFLOWS else 4000 if cls in NUMERIC + COMPOSITES else 40_000
    )  # small inputs stay on one thread
    X, y = numbers(cls, rows)
    if cls not in NUMERIC:
        X[::11, 1] = np.nan
    frame = pl.DataFrame(X).with_columns(town=pl.Series(mixed(cls, rows)[0]["town"]))
    weights = np.random.default_rng(0).random(rows)  # fractions, whose sum depends on its order

    def outcome(n_jobs=None):
        model = quick(cls, n_jobs=n_jobs, min_samples_leaf=3).fit(frame, y, **weighing(cls, weights))
        return answers(model, frame) | {"importances": getattr(model, "feature_importances_", None)}

    with briskit.threads(1):
        expected = outcome()
    assert_same(outcome(), expected)
    with briskit.threads(3):
        assert_same(outcome(n_jobs=3), expected)


def digest_of_all_answers():
    digests = []
    for cls in ESTIMATORS:
        columns, y = mixed(cls)
        found = answers(quick(cls).fit(pl.DataFrame(columns), y), pl.DataFrame(columns))
        digests.append(f"{cls.__name__}:{joblib.hash([values.tolist() for values in found.values()])}")
    return digests


def test_another_process_gets_the_same_bits():
    program = f"from {__name__} import digest_of_all_answers; print(*digest_of_all_answers())"
    variables = os.environ | {"PYTHONHASHSEED": "7", "OMP_NUM_THREADS": "1"}
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", program], cwd=root, env=variables, capture_output=True, text=True)
    assert done.stdout.split() == digest_of_all_answers(), done.stderr


@each(ESTIMATORS)
def test_a_second_fit_forgets_the_first_and_the_global_generator_is_left_alone(cls):
    X, y = numbers(cls)
    columns, other_y = mixed(cls)
    before = joblib.hash(np.random.get_state())
    refitted = quick(cls).fit(pl.DataFrame(columns), other_y).fit(X, y)
    assert_same(answers(refitted, X), answers(quick(cls).fit(X, y), X))
    assert not hasattr(refitted, "feature_names_in_")
    assert joblib.hash(np.random.get_state()) == before
