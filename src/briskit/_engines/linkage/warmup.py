"""Compiling every kernel of the linkage engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.linkage import chain, constrained, dendrogram, measuring, spanning, stored, ward
from briskit._engines.linkage.state import Hand
from briskit._runtime.crew import helping, lead, new_crew
from briskit._runtime.structs import entry

_KERNELS = (spanning._grow, chain._follow, constrained._start, constrained._merge_edges, dendrogram._number)
_ROUTINES = (
    *(lead, measuring._by_tiles, measuring._euclidean, measuring._from_matrix, spanning._lower),
    *(ward._scan, ward._scan_by_grid, ward._find_nearest, ward._merge),
    *(stored._measure, stored._find_nearest, stored._merge),
)


def compilations() -> list[Callable[[], Any]]:
    return [*(partial(entry, each) for each in _KERNELS), *(partial(Hand, task=each) for each in _ROUTINES), _serve]


def _serve() -> None:
    with helping([Hand(crew=new_crew(2), number=1)]):
        pass
