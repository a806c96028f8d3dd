"""Compiling every kernel of the distance engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.distance import given, kd_tree, keeping, kernel_sums, ordering, panels, screen, sparse, tiles
from briskit._runtime.structs import entry

_KERNELS = (
    *(panels.transpose, keeping.empty_heaps, tiles._fill, tiles._scan, screen.round_rows, screen._screen),
    *(ordering._order, kd_tree._enclose, kd_tree._walk, sparse._measure_sizes, sparse._measure_all),
    *(given._sift_block, given._offer_entries, kernel_sums._add_up),
)


def compilations() -> list[Callable[[], Any]]:
    measures = [*tiles.MEASURES.values(), *tiles.WIDE_MEASURES.values(), *kd_tree.MEASURES.values()]
    return [partial(entry, kernel) for kernel in _KERNELS] + [
        partial(keeping.Search, measure=each) for each in measures
    ]
