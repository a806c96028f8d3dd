"""Compiling every kernel of the moments engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.moments import cross, entries, products, projection
from briskit._runtime.structs import entry

_KERNELS = (
    *(cross._cross_few, cross._guess_means, cross._move_to_mean, products._multiply),
    *(projection._project_lanes, projection._project_rows),
    *(entries._add_pairs, entries._add_rows, entries._add_scaled_rows, entries._times, entries._times_lanes),
)


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in _KERNELS]
