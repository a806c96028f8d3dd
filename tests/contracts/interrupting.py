"""Pressing Ctrl-C in a test."""

import os
import signal
import threading
import time
from contextlib import contextmanager

import pytest

import briskit

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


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


def assert_ctrl_c_ends(work, after=0.5):
    """`work` has its kernels compiled, and would take far more than `after` seconds of processor time."""
    threads = 2
    moment = time.process_time() + after
    with briskit.threads(threads), pytest.raises(KeyboardInterrupt), ctrl_c_at(moment):
        work()
    time.sleep(0.1)  # a kernel left running would show in the next check
    assert time.process_time() - moment < threads * 1.0
    before = time.process_time()
    time.sleep(0.1)
    assert time.process_time() - before < 0.03
