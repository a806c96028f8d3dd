"""Compiling every kernel of the association engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.association import ranks
from briskit._runtime.structs import entry

_KERNELS = (ranks._number_in_order, ranks._correlate)


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in _KERNELS]
