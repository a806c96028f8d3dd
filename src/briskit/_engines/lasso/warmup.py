"""Compiling every kernel of the lasso."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.lasso import dense, shortcuts, sparse, sweeps
from briskit._runtime.structs import entry

_KERNELS = (
    *(sweeps.sweep, sweeps.measure_gap, sweeps.adopt, sweeps.consider, sweeps.follow_path, shortcuts._walk),
    *(dense._add_rows, dense._copy_columns, dense._dot_columns),
    *(sparse._describe_entries, sparse._dot_entries, sparse._weigh_entries),
)


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in _KERNELS]
