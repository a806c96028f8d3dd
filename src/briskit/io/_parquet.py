"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from briskit._errors import InputError


def read_blocks(path: Path, block_rows: int | None) -> Iterator[pl.DataFrame]:
    """The table with its own types, but lists and structs as JSON text. One block if `block_rows` is None."""
    try:
        table = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        nested = [(at, name) for at, (name, dtype) in enumerate(table.collect_schema().items()) if dtype.is_nested()]
        table = table.with_columns(_as_json(pl.nth(at)).alias(name) for at, name in nested)
        if block_rows is None:
            yield table.collect()
        else:
            yield from table.collect_batches(chunk_size=block_rows)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(f"{path} cannot be read as Parquet: it is cut off or damaged. Get a whole copy.") from None


def _as_json(column: pl.Expr) -> pl.Expr:
    wrapped = pl.struct(v=column).struct.json_encode()  # Polars encodes structs only
    return pl.when(column.is_not_null()).then(wrapped.str.strip_prefix('{"v":').str.strip_suffix("}"))
