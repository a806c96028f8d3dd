import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import scipy.linalg  # noqa: F401  # so that both libraries are loaded
from threadpoolctl import threadpool_info, threadpool_limits

from briskit._runtime import serial_blas
from tests.contracts.interrupting import posix_only


def limits():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, "blas"):
        yield


def test_the_limit_holds_inside_nested_blocks_and_comes_back_after_an_error():
    with pytest.raises(ZeroDivisionError), serial_blas():
        with serial_blas():
            assert limits() == {1}
        assert limits() == {1}
        raise ZeroDivisionError
    assert limits() == {2}
    with serial_blas(needed=False):
        assert limits() == {2}


def hold(entered, may_leave):
    with serial_blas():
        entered.set()
        may_leave.wait(30)
        return limits()


def test_the_last_thread_to_leave_restores_the_limit():
    entered, may_leave = Event(), Event()
    with ThreadPoolExecutor(1) as pool:
        with serial_blas():
            other = pool.submit(hold, entered, may_leave)
            entered.wait(30)
        may_leave.set()
        assert other.result() == {1}
    assert limits() == {2}


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_is_not_held_by_a_thread_that_it_does_not_have():
    entered, may_leave = Event(), Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(hold, entered, may_leave)
        entered.wait(30)
        with multiprocessing.get_context("fork").Pool(1) as children:
            in_child = children.apply_async(limits).get(timeout=60)
        may_leave.set()
    assert in_child == {2}
