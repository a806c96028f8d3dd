"""Compiling every kernel of the density engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.density import borders, counting, graphs, joining, sets, shortlists
from briskit._engines.density.state import Walk
from briskit._runtime.structs import entry

_KERNELS = (counting._count, joining._join, joining._summarise, borders._label, graphs._expand, sets.flatten)
_VISITS = (counting._visit, joining._visit, borders._visit)


def compilations() -> list[Callable[[], Any]]:
    return [
        *(partial(entry, kernel) for kernel in _KERNELS),
        *(partial(Walk, visit=each) for each in _VISITS),
        *(partial(Walk, shortlist=each) for each in (shortlists.by_box, shortlists.by_grid)),
    ]
