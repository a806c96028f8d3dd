"""Reading a table from a file: CSV and TSV, Parquet, Excel, JSON Lines, ARFF."""

import os
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from pathlib import Path

import polars as pl

from briskit._errors import InputError
from briskit._table import Column, Kind, parse_columns, settle_columns
from briskit._table.cells import PolarsCells, unnamed
from briskit._table.declared import declared_levels
from briskit._table.numbers import SECONDS, TRUTH_VALUE
from briskit._table.settling import is_identifier_name, warn_of_strays
from briskit._table.tables import as_table
from briskit.io import _arff, _delimited, _json_lines, _parquet, _workbook
from briskit.io._layout import is_empty_row


class _Format(Enum):
    DELIMITED = auto()
    JSON_LINES = auto()
    ARFF = auto()
    PARQUET = auto()
    WORKBOOK = auto()


_BATCH_CELLS = 1 << 22
_BY_FIRST_BYTES = {b"PAR1": _Format.PARQUET, b"PK\x03\x04": _Format.WORKBOOK, b"\xd0\xcf\x11\xe0": _Format.WORKBOOK}
_BY_SUFFIX = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _Format.JSON_LINES),
    ".arff": _Format.ARFF,
    ".parquet": _Format.PARQUET,
    ".xlsx": _Format.WORKBOOK,
}


def read_table(
    path: str | os.PathLike[str],
    *,
    kinds: Mapping[str, Kind | str] | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    sheet: str | int | None = None,
) -> pl.DataFrame:
    """Read a table from a file and settle what each column holds.

    Parameters
    ----------
    path : str or path
        CSV, TSV, JSON Lines or ARFF (each also gzipped), Parquet, or an Excel workbook.
    kinds : dict, optional
        From a column's name to "number", "category", "date", "text" or "identifier". Overrules the guess.
    sep : str, optional
        The separator of a CSV file. By default the most fitting of comma, semicolon, tab and bar.
    encoding : str, optional
        The encoding of a text file. Detected by default.
    date_format : str, optional
        In strftime's codes. Needed where the dates do not show whether the day or the month comes first.
    sheet : str or int, optional
        A sheet's name, or its number counted from 1. Needed where several sheets hold tables.

    Returns
    -------
    polars.DataFrame
        Numbers have numeric types, categories are Categorical, dates Date or Datetime, texts String, gaps null.
        Categories that the file declares, as ARFF does, are an Enum of them all, in their order.

    Raises
    ------
    InputError
        If the file is no whole table, or could be read in two ways. The message names the place and the way out.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "rents.csv")
    ...     _ = path.write_text("postcode;rent\\n01234;1.250,50 EUR\\n20003;980,00 EUR\\n")
    ...     read_table(path).rows()
    [('01234', 1250.5), ('20003', 980.0)]
    """
    raw = read_raw(path, sep=sep, encoding=encoding, sheet=sheet)
    cells = as_table(raw)
    columns = settle_columns(cells, kinds=kinds, date_format=date_format)
    triples = zip(parse_columns(cells, columns), raw, columns, strict=True)
    table = pl.DataFrame(
        {column.name: _natural_type(unnamed(parsed), unnamed(text), column) for parsed, text, column in triples}
    )
    warn_of_strays(columns)
    if raw.width > 1 and _format_of(Path(path).expanduser()) in (_Format.DELIMITED, _Format.WORKBOOK):
        return table.filter(~is_empty_row(raw))
    return table


def read_raw(
    path: str | os.PathLike[str], *, sep: str | None = None, encoding: str | None = None, sheet: str | int | None = None
) -> pl.DataFrame:
    """The table with the cells of text formats still text, as spelled. Typed formats keep their types.

    A row of empty cells inside the table stays, so that results line up with the rows of a spreadsheet. Empty rows
    below the table are left out, and so are blank lines, unless the table has one column.
    """
    return pl.concat(_blocks(Path(path).expanduser(), sep, encoding, sheet, None), how="diagonal")


def read_batches(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    batch_rows: int = 65_536,
) -> Iterator[pl.DataFrame]:
    """The rows of `read_raw`, `batch_rows` at a time or fewer if they are wide, in flat memory except for workbooks.

    A fault far into the file is raised when the reading gets there.
    """
    if batch_rows < 1:
        raise InputError(f"batch_rows must be at least 1, not {batch_rows}.")
    pending = None
    for block in _blocks(Path(path).expanduser(), sep, encoding, sheet, batch_rows):
        pending = block if pending is None else pl.concat([pending, block])
        size = min(batch_rows, max(1, _BATCH_CELLS // block.width))
        while pending.height >= size:
            yield pending.head(size)
            pending = pending.slice(size)
    if pending is not None and pending.height:
        yield pending


def _blocks(
    path: Path, sep: str | None, encoding: str | None, sheet: str | int | None, block_rows: int | None
) -> Iterator[pl.DataFrame]:
    """At least one block, none without rows. An option that the format has no use for is ignored."""
    has_rows = False
    try:
        match _format_of(path):
            case _Format.DELIMITED:
                blocks = _delimited.read_blocks(path, sep, encoding)
            case _Format.JSON_LINES:
                blocks = _json_lines.read_blocks(path, encoding, same_columns=block_rows is not None)
            case _Format.ARFF:
                blocks = _arff.read_blocks(path, encoding)
            case _Format.PARQUET:
                blocks = _parquet.read_blocks(path, block_rows)
            case _Format.WORKBOOK:
                blocks = _workbook.read_blocks(path, sheet)
        for block in blocks:
            if block.height:
                has_rows = True
                yield block
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    if not has_rows:
        raise InputError(f"{path} has a header but no rows.")


def _format_of(path: Path) -> _Format:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or device'}. Give the path of a file.")
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError(f"{path} is empty.")
    if start[:4] in _BY_FIRST_BYTES and not (start.isascii() and start.decode().isprintable()):  # a column named PAR1
        return _BY_FIRST_BYTES[start[:4]]
    return _BY_SUFFIX.get(Path(path.name.lower().removesuffix(".gz")).suffix, _Format.DELIMITED)


def _natural_type(parsed: pl.Series, raw: pl.Series, column: Column) -> pl.Series:
    """With the whole column in sight, it can have a narrower type than any batch of its kind may need."""
    if column.kind is Kind.DATE:
        if raw.dtype == pl.Datetime and getattr(raw.dtype, "time_zone", None):
            return raw
        return parsed.dt.date() if (parsed == parsed.dt.truncate("1d")).all() else parsed
    if column.kind is Kind.IDENTIFIER and is_identifier_name(column.name):
        digits = parsed.str.strip_suffix(".0")
        integers = digits.cast(pl.Int64, strict=False)
        return integers if integers.cast(pl.String).equals(digits) else parsed
    if column.kind is Kind.CATEGORY and (declared := declared_levels(PolarsCells("", raw))):
        return parsed.cast(pl.String).cast(pl.Enum(declared))
    if column.kind is not Kind.NUMBER:
        return parsed
    if column.unit == TRUTH_VALUE:
        return parsed.cast(pl.Boolean)
    if is_identifier_name(column.name):
        return parsed  # as integers it would be taken for an identifier again
    if raw.dtype.is_numeric() or column.unit == SECONDS:
        return raw.fill_nan(None) if raw.dtype.is_float() else raw
    is_whole = (parsed.abs() < 2**53).all() and (parsed == parsed.round()).all()
    return parsed.cast(pl.Int64) if is_whole and not column.unit else parsed
