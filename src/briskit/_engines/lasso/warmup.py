"""Compiling every kernel of the lasso."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.lasso import shortcuts, sweeps, working_sets
from briskit._runtime.structs import entry

_KERNELS = (
    *(sweeps.sweep, sweeps.measure_gap, sweeps.adopt, sweeps.consider, sweeps.follow_path, shortcuts._walk),
    *(
        working_sets._add_rows,
        working_sets._copy_columns,
        working_sets._describe_entries,
        working_sets._dot_entries,
        working_sets._weigh_entries,
    ),
)


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in _KERNELS]
