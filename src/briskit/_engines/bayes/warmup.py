"""Compiling every kernel of naive Bayes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.bayes import coarse, likelihoods, summaries
from briskit._runtime.structs import entry

_KERNELS = (
    *(summaries._add_cells, summaries._add_entries, summaries._add_levels, coarse._note_values),
    *(likelihoods._add_levels, likelihoods._add_normals),
)


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in _KERNELS]
