"""Compiling every kernel of the subsets engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.subsets import logistic, neighbors
from briskit._runtime.structs import entry


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in (logistic._measure_all, neighbors._search_line, neighbors._search_all)]
