"""Contract 5: safe beside other threads and processes, and quick to stop."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import joblib
import numpy as np
import pytest

import briskit
from tests.contracts.subjects import ESTIMATORS, WORKFLOWS, answers, assert_same, each, numbers, quick, target_for

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def table_for(cls):
    return numbers(cls, 300 if cls in WORKFLOWS else 20_000)  # enough for a learner to use its pool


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


@contextmanager
def ctrl_c_at(processor_time):
    """The clock is the process's processor time, which a busy machine does not stretch."""
    left = threading.Event()

    def watch():
        while not left.wait(0.01):
            if time.process_time() >= processor_time:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                return

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        left.set()
        watcher.join()
        signal.signal(signal.SIGINT, handler)


@pytest.fixture(scope="module")
def noise():
    """Trees on noise grow until every row is alone, so any fit on this takes many seconds."""
    return np.random.default_rng(0).random((2_000_000, 20), np.float32)


@posix_only
@each(ESTIMATORS)
def test_ctrl_c_ends_a_long_fit_and_the_next_one_is_sound(cls, noise):
    expected = fit_and_answer(cls)
    y = target_for(cls, np.random.default_rng(1).random(len(noise)))
    model = quick(cls, max_features=1.0, max_leaf_nodes=None, max_depth=None, min_samples_leaf=1)
    model.fit(noise[:300], y[:300])
    threads = 2
    moment = time.process_time() + 2
    with briskit.threads(threads), pytest.raises(KeyboardInterrupt), ctrl_c_at(moment):
        model.fit(noise, y)
    time.sleep(0.1)  # a kernel left running would show in the next check
    assert time.process_time() - moment < threads * 1.0
    before = time.process_time()
    time.sleep(0.1)
    assert time.process_time() - before < 0.03
    assert_same(fit_and_answer(cls), expected)
