"""Compiling every kernel of the dependence engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.dependence import information, ranks, sums
from briskit._runtime.structs import entry

_KERNELS = (
    ranks._number_in_order,
    ranks._correlate,
    sums._add_to_sums,
    information._compare_all,
    information._measure_radii,
    information._add_up_crowding,
)


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in _KERNELS]
