"""Compiling the kernel of the donors engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.donors import gaps
from briskit._runtime.structs import entry


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, gaps._sift_donors)]
