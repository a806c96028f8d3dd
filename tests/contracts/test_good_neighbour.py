"""Contract 5: safe beside other threads and processes, and quick to stop."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only
from tests.contracts.subjects import (
    COMPOSITES,
    ESTIMATORS,
    NUMERIC,
    TREES,
    WORKFLOWS,
    answers,
    assert_same,
    each,
    numbers,
    quick,
    target_for,
)


def table_for(cls):
    return numbers(cls, 300 if cls in WORKFLOWS else 3000 if cls in NUMERIC + COMPOSITES else 20_000)


def fit_and_answer(cls):
    X, y = table_for(cls)
    return answers(quick(cls).fit(X, y), X)


@each(ESTIMATORS)
def test_several_python_threads_can_fit_and_share_a_model(cls):
    X, y = table_for(cls)
    shared = quick(cls).fit(X, y)
    with ThreadPoolExecutor(6) as pool:
        jobs = [pool.submit(answers, shared, X) for _ in range(3)] + [
            pool.submit(fit_and_answer, cls) for _ in range(3)
        ]
    expected = answers(shared, X)
    for job in jobs:
        assert_same(job.result(), expected)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@each(ESTIMATORS)
def test_a_forked_child_can_fit_after_its_parent_did(cls):
    expected = fit_and_answer(cls)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(fit_and_answer, [cls]).get(timeout=60), expected)  # a deadlock, not a time limit


def test_joblib_workers_get_the_same_answers():
    in_workers = joblib.Parallel(n_jobs=2)(joblib.delayed(fit_and_answer)(cls) for cls in ESTIMATORS)
    for cls, found in zip(ESTIMATORS, in_workers, strict=True):
        assert_same(found, fit_and_answer(cls))


@pytest.fixture(scope="module")
def noise():
    """Trees on noise grow until every row is alone, so any fit on this takes many seconds."""
    return np.random.default_rng(0).random((2_000_000, 20), np.float32)


@posix_only
@each([cls for cls in TREES + WORKFLOWS if cls.__name__ != "C45Classifier"])  # C4.5 does not split noise
def test_ctrl_c_ends_a_long_fit_and_the_next_one_is_sound(cls, noise):
    """What makes other learners slow differs, so each has this test beside its others."""
    expected = fit_and_answer(cls)
    y = target_for(cls, np.random.default_rng(1).random(len(noise)))
    model = quick(cls, max_features=1.0, max_leaf_nodes=None, max_depth=None, min_samples_leaf=1)
    model.fit(noise[:300], y[:300])
    assert_ctrl_c_ends(lambda: model.fit(noise, y), after=2)
    assert_same(fit_and_answer(cls), expected)
