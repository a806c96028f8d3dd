"""Compiling every kernel of the subsets engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.subsets import entries, logistic, neighbors
from briskit._runtime.structs import entry

_KERNELS = (
    *(entries._count, entries._move_wide, entries._move_narrow),
    *(logistic._measure_all, neighbors._search_line, neighbors._search_all),
)


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in _KERNELS]
