import os
import subprocess
import sys

import pytest

PROGRAM = """
from briskit._engines.trees.bootstrap import Bootstrap
from briskit._runtime import on_first_compile
on_first_compile(lambda: print("compiling"))
print(Bootstrap(5, 40).counts(0).sum())
"""


def start(cache, program=PROGRAM):
    environment = os.environ | {"BRISKIT_CACHE_DIR": str(cache)}
    return subprocess.Popen([sys.executable, "-c", program], env=environment, stdout=subprocess.PIPE, text=True)


def printed(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return output.split()


@pytest.mark.parametrize("damage", [lambda content: content[:900], lambda content: content[:-9] + bytes(9)])
def test_a_damaged_entry_is_a_miss_and_is_mended(tmp_path, damage):
    assert printed(start(tmp_path)) == ["compiling", "40"]
    [entry] = tmp_path.glob("*/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert printed(start(tmp_path)) == ["compiling", "40"]
    assert printed(start(tmp_path)) == ["40"]


def test_with_nowhere_to_write_kernels_still_run(tmp_path):
    (tmp_path / "file").touch()
    assert printed(start(tmp_path / "file" / "cache")) == ["compiling", "40"]


def test_processes_may_race_to_fill_one_cache(tmp_path):
    assert [printed(process)[-1] for process in [start(tmp_path) for _ in range(4)]] == ["40"] * 4
    assert printed(start(tmp_path)) == ["40"]


def test_warming_up_compiles_every_kernel(tmp_path):
    cache = os.environ.get("BRISKIT_EMPTY_CACHE", tmp_path)  # CI keeps the kernels for the other tests
    program = """
import gc, numba
from briskit.workflows.warmup import warm_up
warm_up()
kernels = [each for each in gc.get_objects() if isinstance(each, numba.core.dispatcher.Dispatcher)]
ours = [each for each in kernels if each.py_func.__module__.startswith("briskit")]
print(len(ours), *(each.__name__ for each in ours if not each.overloads))
"""
    count, *left_out = printed(start(cache, program))
    assert int(count) > 30 and not left_out
