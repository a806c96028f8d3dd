"""Writing a file so that a reader finds the old one or the whole new one, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from briskit._errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it over `path` if the block succeeds."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {target}: it is a folder. Name a file.")
    if target.exists() and not target.is_file():
        yield target  # a pipe or a device is written to, never replaced
        return

    target = target.resolve()  # a link keeps pointing at the file
    temporary = target.with_name(f".briskit-{secrets.token_hex(8)}{target.suffix}")
    try:
        temporary.touch(exist_ok=False)
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise InputError(f"Cannot write {os.fspath(path)}: {cause}. Choose another place.") from error
    try:
        if target.exists():
            shutil.copymode(target, temporary)  # before the content arrives, so a private file is never readable
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())  # or a power cut could leave the new name on missing content
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
