"""Reading whole columns by their settled description."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from briskit._errors import InputError
from briskit._table.cells import Cells
from briskit._table.column import Column, Kind
from briskit._table.dates import DAY_FIRST, MONTH_FIRST
from briskit._table.numbers import is_sign, other_mark
from briskit._table.settling import as_respelled
from briskit._table.tables import as_table
from briskit._table.values import TEXT_GAPS, spell

if TYPE_CHECKING:
    import polars as pl


_Result = TypeVar("_Result")
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what Python strips, which is more than Polars does


def in_any_spelling(
    read: Callable[[Sequence[Column]], _Result], columns: Sequence[Column], cells: Sequence[Cells]
) -> _Result:
    """`read` by the saved columns or, if the cells do not fit those, by the spelling that the cells show."""
    try:
        return read(columns)
    except InputError:
        respelled = as_respelled(columns, cells)
        if respelled == list(columns):
            raise
    return read(respelled)


def encode_cells(cells: Cells, column: Column, first_row: int = 0) -> np.ndarray:
    """`column.encode` of every cell, as an array of any numeric type."""
    if column.kind is Kind.DATE:
        return _seconds(_moments(cells, column, first_row))
    if column.kind is Kind.NUMBER:
        if cells.typed is not None and cells.typed.dtype.kind != "M":
            return _seconds(cells.typed.astype("m8[us]")) if cells.typed.dtype.kind == "m" else cells.typed
        if not column.strays and (text := _without_ornaments(cells, column)) is not None:
            return (text if column.decimal == "." else text.str.replace(",", ".", literal=True)).cast(float).to_numpy()
    if column.kind is Kind.TEXT:
        return read_texts(cells).str.len_chars().replace(0, None).cast(float).to_numpy()
    if column.code_table is not None and cells.typed is not None and cells.typed.dtype.kind in "iuf":
        return _look_up(cells.typed.astype(np.float64), column.code_table)
    return cells.map(column.quick_encode, np.float64, column.unreadable, first_row)


def _look_up(numbers: np.ndarray, table: np.ndarray) -> np.ndarray:
    indices = np.fmin(np.abs(numbers), len(table) - 1).astype(np.intp)
    return np.where(indices == numbers, table.take(indices), np.nan)


def _without_ornaments(cells: Cells, column: Column) -> pl.Series | None:
    if (text := cells.bare_numbers(column.decimal)) is not None or not is_sign(column.unit):
        return text
    if (text := cells.amounts(column.decimal, column.unit)) is None:
        return None
    return text.str.replace_many([*filter(None, [column.unit]), other_mark(column.decimal), " "], [""])


def _moments(cells: Cells, column: Column, first_row: int) -> np.ndarray:
    if cells.typed is not None and cells.typed.dtype.kind == "M":
        return cells.typed.astype("M8[us]")
    if not column.strays and column.date_format in (None, DAY_FIRST, MONTH_FIRST) and cells.iso_moments is not None:
        return cells.iso_moments
    return cells.map(column.microseconds, "M8[us]", column.unreadable, first_row)


def _seconds(microseconds: np.ndarray) -> np.ndarray:
    return np.where(np.isnat(microseconds), np.nan, microseconds.view(np.int64) / 1e6)


def parse_columns(frame: Any, columns: Sequence[Column], *, first_row: int = 0) -> pl.DataFrame:
    """Read `frame`, raw text or typed and of any library, by saved columns, which are matched by name.

    The types depend on the kinds alone: Float64 for numbers, Datetime for dates, Categorical for categories, String
    for the rest. Gaps are null. A known level gets its saved spelling; an unseen one keeps its own.
    `first_row` is the number of rows that came before this batch, for messages.
    """
    import polars as pl

    table = as_table(frame)
    cells = [table.cells(position) for position in table.find([column.name for column in columns])]

    def parse(columns: Sequence[Column]) -> pl.DataFrame:
        pairs = zip(cells, columns, strict=True)
        return pl.DataFrame({column.name: _parse(each, column, first_row) for each, column in pairs})

    return in_any_spelling(parse, columns, cells)


def _parse(cells: Cells, column: Column, first_row: int) -> pl.Series:
    import polars as pl

    if column.kind is Kind.NUMBER:
        return pl.Series(encode_cells(cells, column, first_row).astype(np.float64, copy=False), nan_to_null=True)
    if column.kind is Kind.DATE:
        return pl.Series(_moments(cells, column, first_row))
    if column.kind is Kind.CATEGORY:
        values, codes = cells.distinct
        return pl.Series([_level(spell(value), column) for value in values], dtype=pl.Categorical).gather(codes)
    return _spellings(cells).replace("", None)


def read_texts(cells: Cells) -> pl.Series:
    """A column of free text, in which a gap is the empty text and an accent has one encoding."""
    texts = _spellings(cells).fill_null("")
    beyond_ascii = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()  # normalizing is slow
    texts = texts.scatter(beyond_ascii, texts.gather(beyond_ascii).str.normalize("NFC"))
    return texts.set(texts.is_in(list(TEXT_GAPS)), "")


def _spellings(cells: Cells) -> pl.Series:
    import polars as pl

    if cells.text is not None:
        return cells.text.str.strip_chars(_SPACES)
    values, codes = cells.distinct
    texts = [spell(value) for value in values]
    try:
        return pl.Series(texts, dtype=pl.String).gather(codes)
    except UnicodeEncodeError:  # half of an emoji that was cut in two
        return pl.Series([text.encode(errors="replace").decode() for text in texts]).gather(codes)


def _level(spelling: str, column: Column) -> str | None:
    index = column.find_level(spelling)
    if index is not None:
        return column.levels[index]
    return None if spelling in TEXT_GAPS else spelling
