"""Compiling every kernel of the donors engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.donors import between, gaps
from briskit._runtime.structs import entry


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in (gaps._sift_donors, between._blend_doubles, between._blend_singles)]
