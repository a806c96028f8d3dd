"""Writing a table that arrives in batches, in flat memory."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from briskit._atomic import replacing
from briskit._errors import InputError

# The second argument needs only a `write` method that takes bytes, except for Parquet.
Writer = Callable[[Iterable[pl.DataFrame], Any], None]

# A spreadsheet runs a cell that starts like this. A sign before nothing but a number can do no harm.
_FORMULA = r"^(?:\s*[-+=@]|[\t\r])"
_SIGNED_NUMBER = r"^ *[-+][0-9.,' %\p{Sc}]*(?:[0-9][eE][-+]?[0-9]+)?\s*$"
_TEXT = (pl.selectors.string() | pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String)
_IS_FORMULA = _TEXT.str.contains(_FORMULA) & ~_TEXT.str.contains(_SIGNED_NUMBER)


def write_delimited(batches: Iterable[pl.DataFrame], file: Any, separator: str = ",") -> None:
    for number, batch in enumerate(batches):
        if number == 0:
            header = pl.DataFrame([batch.columns], orient="row")
            file.write(_as_delimited(header, separator))
        file.write(_as_delimited(batch, separator))


def _as_delimited(batch: pl.DataFrame, separator: str) -> bytes:
    batch = _printable(batch)
    batch = batch.with_columns(pl.when(_IS_FORMULA).then(_TEXT.str.replace("^", "'")).otherwise(_TEXT).name.keep())
    return batch.write_csv(include_header=False, separator=separator).encode()


def _printable(batch: pl.DataFrame) -> pl.DataFrame:
    """Text for the types of a kept Parquet column that only Parquet can hold."""
    return batch.with_columns(pl.selectors.duration().dt.to_string("iso"), pl.selectors.binary().bin.encode("hex"))


def write_json_lines(batches: Iterable[pl.DataFrame], file: Any) -> None:
    for batch in batches:
        file.write(_printable(batch).write_ndjson().encode())


def write_json(batches: Iterable[pl.DataFrame], file: Any) -> None:
    """One array of objects."""
    for number, batch in enumerate(batches):
        file.write(b",\n" if number else b"[\n")
        file.write(_printable(batch).write_ndjson().rstrip("\n").replace("\n", ",\n").encode())
    file.write(b"\n]\n")


def write_parquet(batches: Iterable[pl.DataFrame], file: Any) -> None:
    """Polars cannot append to a Parquet file, but it can stream many into one."""
    with TemporaryDirectory(prefix="briskit-") as folder:
        parts = []
        for number, batch in enumerate(batches):
            parts.append(Path(folder, f"{number}.parquet"))
            batch.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(file)


_WRITERS: dict[str, Writer] = {
    "": write_delimited,
    ".csv": write_delimited,
    ".txt": write_delimited,
    ".tsv": partial(write_delimited, separator="\t"),
    ".jsonl": write_json_lines,
    ".ndjson": write_json_lines,
    ".json": write_json,
    ".parquet": write_parquet,
}


def find_writer(path: Path) -> Writer:
    writer = _WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"Cannot write {path}: end its name with .csv, .tsv, .parquet, .jsonl or .json.")
    return writer


def count_formulas(table: pl.DataFrame, path: Path) -> int:
    """The cells, and names, that get a leading ' in that file."""
    if find_writer(path) in (write_json, write_json_lines, write_parquet):
        return 0
    parts = table, pl.DataFrame({"names": table.columns})
    return sum(count for part in parts for row in part.select(_IS_FORMULA.sum()).rows() for count in row)


def write_table(batches: Iterable[pl.DataFrame], path: Path) -> int:
    """Write in the format that the suffix names, all or nothing. Returns the count of rows."""
    writer = find_writer(path)
    heights = []

    def counted(batch: pl.DataFrame) -> pl.DataFrame:
        heights.append(batch.height)
        return batch

    with replacing(path) as temporary, temporary.open("wb") as file:
        writer(map(counted, batches), file)
    return sum(heights)
