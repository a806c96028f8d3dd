"""Compiling every kernel ahead of time."""

from pathlib import Path

from briskit._engines.trees.warmup import compilations
from briskit._runtime import report_progress
from briskit._runtime.jit import cache_folder


def warm_up() -> Path:
    """Fill the cache, so that no later fit or prediction compiles anything, and return its folder."""
    steps = compilations()
    for done, step in enumerate(steps, start=1):
        step()
        report_progress("Compiling", done, len(steps))
    return cache_folder()
