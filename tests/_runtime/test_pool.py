import threading
import time

import numpy as np
import pytest

from briskit._runtime import count_threads, heed_stop, pool, progress_to, run_tasks, threads


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(pool, "_usable_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 8), (-1, 8), (-2, 7), (-99, 1), (3, 3), (99, 8)])
def test_n_jobs_caps_the_cores(eight_cores, n_jobs, expected):
    assert count_threads(n_jobs) == expected


def test_the_lowest_cap_holds(eight_cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4,2")
    with threads(6):
        assert count_threads() == 4
        with threads(2):
            assert count_threads(3) == 2
        assert count_threads(3) == 3


@pytest.mark.parametrize("stop", [None, np.zeros(1, np.int64)])
def test_results_come_in_order_and_workers_never_share_a_number(stop):
    locks = [threading.Lock() for _ in range(5)]

    def task(index, worker):
        assert locks[worker].acquire(blocking=False)
        time.sleep(0.001 * (index % 3))
        locks[worker].release()
        return index * index

    assert run_tasks(task, 40, 5, stop=stop) == [index * index for index in range(40)]


def test_one_failure_stops_the_running_tasks_and_skips_the_rest():
    stop, started = np.zeros(1, np.int64), []

    def task(index, _):
        started.append(index)
        if index == 1:
            raise KeyError(index)
        while not stop[0]:
            time.sleep(0.001)

    with pytest.raises(KeyError):
        run_tasks(task, 100, 2, stop=stop)
    assert sorted(started) == [0, 1]


@pytest.mark.parametrize(("n_threads", "is_watched"), [(1, False), (2, False), (2, True)])
def test_a_failure_also_stops_the_tasks_of_other_tasks_and_no_later_ones(n_threads, is_watched):
    has_begun, n_ended = threading.Event(), []

    def inner(*_):
        has_begun.set()
        for _ in range(2000):
            heed_stop()
            time.sleep(0.001)
        n_ended.append(1)

    def outer(index, _):
        if index and has_begun.wait(10):
            raise KeyError(index)
        run_tasks(inner, 3, n_threads, stop=np.zeros(1, np.int64) if is_watched else None)

    with pytest.raises(KeyError):
        run_tasks(outer, 2, 2, stop=np.zeros(1, np.int64))
    assert not n_ended
    assert pool.executor().submit(heed_stop).result() is None


def test_progress_arrives_on_the_calling_thread():
    reports = []
    with progress_to(lambda *report: reports.append((threading.get_ident(), *report))):
        run_tasks(lambda *_: None, 9, 3, stop=np.zeros(1, np.int64), label="Work")
    assert reports[-1] == (threading.get_ident(), "Work", 9, 9)
