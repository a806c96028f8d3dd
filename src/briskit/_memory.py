"""Refusing work that will not fit in memory, before it starts."""

import psutil

from briskit._errors import InputError


def refuse_beyond_memory(n_bytes: int, work: str, advice: str) -> None:
    """`work` is the subject of a sentence, such as "Average linkage of 90,000 rows". `advice` is a whole one."""
    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise InputError(
            f"{work} needs {n_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB are available. {advice}"
        )
