"""What a new process pays before its first answer: imports, and compiling kernels or loading them from the cache."""

import os
import subprocess
import sys
from functools import cache
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

STARTUP_SHAPE = (200, 5)
FIT_AND_PREDICT = """
import numpy as np
from briskit.{module} import {name}
X = np.random.default_rng(0).normal(size={shape})
{name}().fit(X, (X[:, 0] + X[:, 1] > 0).astype(int)).predict(X)
"""


class Start(NamedTuple):
    cold: float
    warm: float
    imported: float  # `import sklearn.ensemble`, timed in turn with the warm runs

    @property
    def compiling(self) -> float:
        return self.cold - self.warm


@cache
def start_seconds(estimator: str) -> Start:
    module, _, name = estimator.rpartition(".")
    program = FIT_AND_PREDICT.format(module=module, name=name, shape=STARTUP_SHAPE)
    with TemporaryDirectory() as empty:
        cold = _process_seconds(program, BRISKIT_CACHE_DIR=empty)
        turns = [
            (_process_seconds(program, BRISKIT_CACHE_DIR=empty), _process_seconds("import sklearn.ensemble"))
            for _ in range(3)
        ]
    return Start(cold, *map(median, zip(*turns, strict=True)))


def _process_seconds(program: str, **variables: str) -> float:
    start = perf_counter()
    subprocess.run([sys.executable, "-c", program], env=os.environ | variables, check=True)
    return perf_counter() - start
