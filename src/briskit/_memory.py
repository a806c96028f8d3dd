"""Refusing work that will not fit in memory, before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from briskit._errors import InputError

_SURELY_FITS = 1 << 24  # asking would take longer than such work
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For versions 2 and 1 of Linux's control groups: the limit, the use, and the part of it that is only a cache of files.
_ACCOUNTS = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def refuse_beyond_memory(n_bytes: int, work: str, advice: str) -> None:
    """`work` is the subject of a sentence, such as "Average linkage of 90,000 rows". `advice` is a whole one."""
    if n_bytes < _SURELY_FITS:
        return
    available = min([psutil.virtual_memory().available, *_room_in_containers()])
    if n_bytes > available:
        raise InputError(
            f"{work} needs {n_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB are available. {advice}"
        )


def _room_in_containers() -> Iterator[int]:
    """Under the limit of this process's control group, and of each above it. psutil sees only the whole machine."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller in _ACCOUNTS:
            limit, used, cached = _ACCOUNTS[controller]
            own = PurePosixPath(path.lstrip("/"))
            for folder in (_GROUPS / controller / group for group in (own, *own.parents)):
                with suppress(OSError, ValueError):  # a group that is hidden from here, or whose limit is "max"
                    room = int((folder / limit).read_text()) - int((folder / used).read_text())
                    counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield max(room + int(counts.get(cached, 0)), 0)
