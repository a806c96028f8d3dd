"""Excel workbooks. A sheet is loaded whole: the format allows nothing else."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal

import fastexcel
import polars as pl

from briskit._errors import InputError
from briskit.io._layout import HEAD_ROWS, find_header, without_footer

MAX_UNPACKED_BYTES = 1 << 31
MAX_CELLS = 100_000_000

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})([0-9]{1,9})"')


def read_blocks(path: Path, sheet: str | int | None) -> Iterator[pl.DataFrame]:
    """The sheet's table. A column keeps its type if all its cells have the same, and is text otherwise."""
    try:
        if zipfile.is_zipfile(path):
            _refuse_oversized(path)
        workbook = fastexcel.read_excel(path.read_bytes())
        table = _read_sheet(workbook, _choose_sheet(workbook, sheet, path), path)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError(
            f"{path} cannot be read as a workbook: it is cut off, damaged, locked with a password, or another kind of "
            "binary file."
        ) from None
    yield from without_footer([table], path)


def _refuse_oversized(path: Path) -> None:
    """A small file can unpack to a huge one, and one far-off cell makes the reader allocate the whole grid."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB. Save it as CSV."
            )
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as member:
                    last = _LAST_CELL.search(member.read(4096))
                width = sum((letter - 64) * 26**place for place, letter in enumerate(last[1][::-1])) if last else 0
                if last and width * int(last[2]) > MAX_CELLS:
                    raise InputError(
                        f"A sheet of {path} reaches to cell {(last[1] + last[2]).decode()}, past the limit of "
                        f"{MAX_CELLS:,} cells. Delete what lies outside the table, or save it as CSV."
                    )


def _choose_sheet(workbook: fastexcel.ExcelReader, sheet: str | int | None, path: Path) -> str:
    names = workbook.sheet_names
    if sheet is None:
        shown = [workbook.load_sheet(name, header_row=None, n_rows=1) for name in names] if names[1:] else []
        shown = [each for each in shown if each.visible == "visible" and each.total_height]
        # Sheets of notes have one column. Between two tables, a guess could train on the wrong one.
        tables = [each.name for each in shown if each.width > 1 and each.total_height > 1] or [
            each.name for each in shown
        ]
        if len(tables) > 1:
            raise InputError(f"{path} has tables on the sheets {_listed(tables)}. Say which to read (sheet, --sheet).")
        return (tables or names)[0]
    for name in names:
        if name.casefold() == str(sheet).casefold() and isinstance(sheet, str):
            return name
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(f"{path} has no sheet {sheet!r}. Give one of {_listed(names)}, or its number, counted from 1.")


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _read_sheet(workbook: fastexcel.ExcelReader, sheet: str, path: Path) -> pl.DataFrame:
    def load(skip_rows: int, dtype: Literal["string", "float"] | None) -> pl.DataFrame:
        cells = workbook.load_sheet(sheet, header_row=None, skip_rows=skip_rows, schema_sample_rows=None, dtypes=dtype)
        return cells.to_polars()

    text = load(0, "string")
    header = find_header(text.head(HEAD_ROWS).fill_null("").rows(), path)
    text = text.slice(header.row + 1)
    if not text.height:
        return text
    typed = load(header.row + 1, None)
    numbers = cache(lambda: load(header.row + 1, "float"))
    names = {at: f"column_{at + 1}" for at, column in enumerate(text) if column.count()} | header.names
    columns = {}
    for at, name in sorted(names.items()):
        column, spelled = typed.to_series(at), text.to_series(at)
        if column.dtype in (pl.Null, pl.String) or column.count() < spelled.count():  # typing drops words such as NA
            column = spelled
            if (rounded := spelled.cast(pl.Float64, strict=False)).count():  # as text, numbers have 9 decimals
                exact = numbers().to_series(at)
                column = exact.cast(pl.String).zip_with((exact != rounded).fill_null(False), spelled)
        elif column.dtype.is_float() and ((column.abs() < 2**53) & (column == column.round())).all():
            column = column.cast(pl.Int64)  # a workbook has no integers of its own
        columns[name] = column
    return pl.DataFrame(columns)
