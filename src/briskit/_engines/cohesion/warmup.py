"""Compiling every kernel of the cohesion engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.cohesion import centroids, silhouette, strips
from briskit._runtime.structs import entry

_KERNELS = (strips._sum_strip, silhouette._sum_by_cluster, centroids._add_offsets, centroids._measure_squares)


def compilations() -> list[Callable[[], Any]]:
    return [partial(entry, kernel) for kernel in _KERNELS]
