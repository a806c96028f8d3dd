"""Contract 6: every estimator goes into a model file and comes back the same."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import briskit
from tests.contracts.subjects import (
    ESTIMATORS,
    LEARNERS,
    TREES,
    answers,
    assert_same,
    blank,
    each,
    mixed,
    numbers,
    quick,
)
from tests.io.model_file.stand_ins import spoiling


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.brisk"


def reload(model, path):
    briskit.save(model, path)
    return briskit.load(path)


@each(ESTIMATORS)
def test_an_unfitted_estimator_keeps_its_parameters(cls, path):
    model = quick(cls, class_weight={0: 2.5, 1: np.float32(1)}, max_depth=np.int64(3))
    loaded = reload(model, path)
    assert type(loaded) is cls
    assert repr(loaded.get_params()) == repr(model.get_params())  # neither a member nor NaN equals its copy
    with pytest.raises(NotFittedError):
        answers(loaded, numbers(cls)[0])


@each(ESTIMATORS)
def test_answers_and_fitted_attributes_come_back_bit_for_bit(cls, path):
    columns, y = mixed(cls)
    frame = pl.DataFrame(columns)
    model = quick(cls, bootstrap=True, oob_score=True, n_estimators=30).fit(frame, y)
    loaded = reload(model, path)
    nudged = frame.with_columns(pl.col("size") + 0.01)
    assert_same(answers(loaded, nudged), answers(model, nudged))
    for name in dir(model):
        if name.endswith("_") and name[0] != "_" and hasattr(model, name):
            value, loaded_value = getattr(model, name), getattr(loaded, name)
            if name == "estimators_":
                for member, loaded_member in zip(np.ravel(value), np.ravel(loaded_value), strict=True):
                    assert_same(answers(loaded_member, nudged), answers(member, nudged))
            elif isinstance(value, np.ndarray | int | float | str):
                np.testing.assert_array_equal(loaded_value, value, err_msg=name, strict=True)


@each(ESTIMATORS)
def test_saving_a_loaded_model_gives_the_same_file(cls, path):
    loaded = reload(quick(cls).fit(*numbers(cls)), path)
    first = path.read_bytes()
    briskit.save(loaded, path)
    assert path.read_bytes() == first


@each(TREES)
def test_rows_one_step_from_a_threshold_stay_on_their_side(cls, path):
    X = 1 + np.arange(60.0)[:, None] * 2**-52
    model = quick(cls).fit(X, np.arange(60) % 2)
    assert_same(answers(reload(model, path), X), answers(model, X))


@each([cls for cls in LEARNERS if is_classifier(blank(cls))])
@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "ja", "はい"]),
        np.array(["no", "ja", "はい"], object),
        np.array([False, True, True]),
        np.array([-1, 7, 100], np.int8),
        np.array([0, 2**63, 2**64 - 1], np.uint64),
        np.array([1, 2, 5], np.float32),
        np.array(["2020-01-01", "2021-06-30", "2024-02-29"], "M8[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(cls, labels, path):
    X, codes = numbers(cls)
    model = quick(cls).fit(X, labels[codes])
    loaded = reload(model, path)
    assert loaded.predict(X).dtype == labels.dtype
    assert_same(answers(loaded, X), answers(model, X))


@each(LEARNERS)
def test_a_pipeline_that_picks_columns_comes_back(cls, path):
    columns, y = mixed(cls)
    frame = pd.DataFrame(columns)
    pick = ColumnTransformer([("keep", "passthrough", ["town", "size"])]).set_output(transform="pandas")
    model = make_pipeline(pick, quick(cls)).fit(frame, y)
    assert_same(answers(reload(model, path), frame), answers(model, frame))


@each([cls for cls in TREES if "oob_score" in blank(cls).get_params()])
def test_a_scoring_function_is_not_needed_to_predict(cls, path):
    model = quick(cls, bootstrap=True, n_estimators=30, oob_score=lambda y, predicted: 0.25).fit(*numbers(cls))
    loaded = reload(model, path)
    assert (loaded.oob_score, loaded.oob_score_) == (True, 0.25)


@each(ESTIMATORS)
def test_a_wrong_file_with_a_right_checksum_is_refused_or_predicts(cls, path):
    """With NUMBA_BOUNDSCHECK=1 this also shows that no index from a file goes unchecked into a kernel."""
    columns, y = mixed(cls, 60)
    frame = pl.DataFrame(columns)
    briskit.save(quick(cls, n_estimators=2, max_depth=3).fit(frame, y), path)
    refused = 0
    for _ in spoiling(path):
        try:
            assert len(briskit.load(path).predict(frame)) == len(frame)
        except briskit.InputError:
            refused += 1
    assert refused > 20


def test_a_joblib_file_is_not_unpickled(path):
    joblib.dump(quick(LEARNERS[0]), path)
    with pytest.raises(briskit.InputError, match="not a briskit model file"):
        briskit.load(path)
