"""The table that a job reads, and where its output may go."""

import os
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from briskit._errors import InputError, nearest_names
from briskit._runtime import progress_to, report_progress
from briskit.io.reading import read_batches, read_raw

_BATCH_ROWS = 65_536
_BATCH_CELLS = 1 << 21


@dataclass(frozen=True)
class Source:
    """A table's file, and the options that overrule guesses about its format."""

    path: Path
    sep: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def read(self) -> pl.DataFrame:
        return read_raw(self.path, sep=self.sep, encoding=self.encoding, sheet=self.sheet)

    def batches(self, model: Any, label: str) -> Iterator[tuple[int, pl.DataFrame]]:
        """Each batch with the count of rows before it. The more columns and classes, the fewer rows."""
        width = getattr(model, "n_features_in_", 1) + len(getattr(model, "classes_", ()))
        size = max(1, min(_BATCH_ROWS, _BATCH_CELLS // width))
        done = 0
        batches = read_batches(self.path, sep=self.sep, encoding=self.encoding, sheet=self.sheet, batch_rows=size)
        for batch in _without_short_end(batches):
            with progress_to(lambda *_: None):
                yield done, batch
            done += batch.height
            report_progress(label, done, 0)

    def find_column(self, name: str, names: Sequence[str], purpose: str) -> str:
        """`name` as the reader spells it, in another letter case if only one column fits."""
        for spelling in (name, unicodedata.normalize("NFC", name.strip())):
            if spelling in names:
                return spelling
        if len(in_other_case := [other for other in names if other.casefold() == spelling.casefold()]) == 1:
            return in_other_case[0]
        if near := nearest_names(name, names):
            advice = f"Did you mean {' or '.join(map(repr, near))}?"
        else:
            advice = f"Its columns are {', '.join(map(repr, names[:20]))}{', ...' if names[20:] else '.'}"
        raise InputError(f"{self.path} has no column {name!r} {purpose}. {advice}")

    def find_kinds(self, kinds: Mapping[str, str] | None, names: Sequence[str]) -> dict[str, str]:
        return {self.find_column(name, names, "to give a kind"): kind for name, kind in (kinds or {}).items()}

    def find_dropped(self, drop: Sequence[str], names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(self.find_column(name, names, "to drop") for name in drop))


def _without_short_end(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The last rows join the batch before them: alone, they may be too few to show the file's decimal mark."""
    held = next(batches)
    for batch in batches:
        if batch.height < held.height:
            held = pl.concat([held, batch])
        else:
            yield held
            held = batch
    yield held


def check_output(out: Path, inputs: Sequence[Path], option: str = "--out") -> None:
    """Before the work, so that none is lost to a mistyped folder."""
    if out.is_dir():
        raise InputError(f"Cannot write {out}: it is a folder. Name a file.")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"Cannot write {out}: it is an input of this command. Name another file with {option}.")
    if not out.exists() and not os.access(out.parent, os.W_OK):
        cause = "its folder is read-only" if out.parent.is_dir() else "its folder does not exist"
        raise InputError(f"Cannot write {out}: {cause}. Name another place with {option}.")


def names_after(table: Path, suffix: str, tag: str = "") -> Iterator[Path]:
    """churn.brisk, churn-2.brisk and so on, in the current folder. `tag` follows the table's name."""
    stem = Path(table.stem if table.suffix.lower() == ".gz" else table.name).stem + tag
    return (Path(f"{stem}{suffix}" if number == 1 else f"{stem}-{number}{suffix}") for number in count(1))


def write_as_new(write: Callable[[Path], object], names: Iterator[Path]) -> Path:
    """Write under the first of `names` that no file has."""
    for path in names:
        with suppress(FileExistsError):
            path.open("x").close()  # claims the name, even against another run
            break
    try:
        write(path)
    except BaseException:
        path.unlink()
        raise
    return path
