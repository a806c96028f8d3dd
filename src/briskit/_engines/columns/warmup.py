"""Compiling every kernel of the column engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.columns import bins, cellwise, entries, groups, hashing, moments, products, spreading
from briskit._runtime.structs import entry

_KERNELS = (
    *(bins._look_up, cellwise._change_doubles, cellwise._change_singles, groups._add_values, groups._count_labels),
    *(entries._count_before, entries._move, entries._repeats),
    *(hashing._number, moments._add_entries, moments._add_to_groups, moments._add_to_moments, moments._widen),
    *(products._multiply_entries, products._multiply_rows, spreading._close_ranks),
)


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in _KERNELS]
