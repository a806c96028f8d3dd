"""Finding the table in a grid of cells, as CSV files and worksheets hold it: titles, header, empty rows, totals."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import polars as pl

from briskit._errors import InputError
from briskit._table.cells import unnamed
from briskit._table.numbers import parse_number
from briskit._table.values import NUMBER_GAPS, quote

HEAD_ROWS = 200  # the header is looked for among these
MAX_COLUMNS = 100_000

_TOTAL = r"(?i)^\s*(?:(?:grand )?totals?|sum|summe|gesamt|合计|合計|总计|итого):?\s*$"


class Header(NamedTuple):
    """The index of the header's row, and the name of each column by its position."""

    row: int
    names: dict[int, str]


def find_header(head: Sequence[Sequence[str]], path: Path) -> Header:
    """The first row that spans the table. Rows above it are titles; columns with no name and no cells are margins."""
    filled = [{position for position, cell in enumerate(row) if cell.strip()} for row in head]
    used = set().union(*filled)
    if not used:
        raise InputError(f"{path} is empty.")
    if len(used) > MAX_COLUMNS:
        raise InputError(f"{path} has {len(used):,} columns, more than the limit of {MAX_COLUMNS:,}.")
    row = _below_details(head, _header_row(head, filled))
    kept = sorted(set().union(*filled[row:]))
    _refuse_data_as_header(head[row], head[row + 1 :], path, below_title=any(filled[:row]))
    names = [
        head[row][position] if position in filled[row] else f"column_{count}" for count, position in enumerate(kept, 1)
    ]
    return Header(row, dict(zip(kept, clean_names(names, path), strict=True)))


def _header_row(head: Sequence[Sequence[str]], filled: list[set[int]]) -> int:
    lengths = Counter(len(row) for row, cells in zip(head, filled, strict=True) if cells)
    usual = max(lengths, key=lambda length: (lengths[length], length))  # an overlong row is a fault, not the header
    widest = max(len(cells) for row, cells in zip(head, filled, strict=True) if len(row) == usual)
    for row, cells in enumerate(filled):
        if len(cells) >= widest:
            return row
        following = next((other for other in filled[row + 1 :] if not other or len(other) == widest), None)
        lacks_only_row_labels = following and cells == following - {min(following)}
        # A header may leave a few columns unnamed, but then no empty row sets it apart from the table.
        if following and (2 * len(cells) > widest or lacks_only_row_labels):
            return row
    raise AssertionError("one row is the widest")


def _below_details(head: Sequence[Sequence[str]], row: int) -> int:
    """The header's row, where what was found is only an export's details, as wide as a narrow table.

    The header is then a later row of words, set apart by an empty row or another width, with numbers under it.
    """
    for later in range(row + 1, min(row + 10, len(head) - 1)):
        above, names = head[later - 1], head[later]
        if any(_number(cell) is not None for cell in names):
            break
        set_apart = not any(map(str.strip, above)) or len(above) < len(names)
        if set_apart and all(map(_is_filled, names)) and _columns_of_numbers(names, head[later + 1 :]):
            return later
    return row


def _is_filled(cell: str) -> bool:
    return cell.strip().casefold() not in NUMBER_GAPS


def _columns_of_numbers(header: Sequence[str], body: Sequence[Sequence[str]]) -> list[str]:
    """The cells of `header` under which the first rows hold only numbers."""
    names = []
    for position, name in enumerate(header):
        cells = [row[position] for row in body[:20] if position < len(row) and _is_filled(row[position])]
        if _is_filled(name) and cells and all(_number(cell) is not None for cell in cells):
            names.append(name)
    return names


def clean_names(names: Iterable[str], path: Path) -> list[str]:
    """Names without stray spaces or line breaks. Refuses one that is repeated."""
    cleaned = [unicodedata.normalize("NFC", name.strip()) for name in names]
    for name, count in Counter(cleaned).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns named {quote(name)}. Give each column its own name.")
    return cleaned


def _number(cell: str) -> float | None:
    written = parse_number(cell.strip(), ".") or parse_number(cell.strip(), ",")
    return written.value if written else None


def _refuse_data_as_header(header: Sequence[str], body: Sequence[Sequence[str]], path: Path, below_title: bool) -> None:
    """A row is data if it has a number over every column of numbers, unless those count up as years and indices do."""
    names = _columns_of_numbers(header, body)
    numbers = [number for number in map(_number, names) if number is not None]
    if len(numbers) < len(names):
        return
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    if len(numbers) >= 3:
        count_up = min(steps) > 0 and (len(steps) == 1 or len(numbers) >= 10)
    else:
        count_up = not below_title and (numbers == [0] or steps == {1})
    if numbers and not count_up:
        raise InputError(
            f"{path} has no header: its first full row holds data ({quote(', '.join(header))}). "
            "Add a row of column names above it."
        )


def is_empty_row(frame: pl.DataFrame) -> pl.Series:
    """True for each row that holds nothing but spaces."""
    empty = pl.repeat(True, frame.height, eager=True)
    for column in map(unnamed, frame):
        empty &= column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()
        if not empty.any():
            break
    return empty


def without_footer(blocks: Iterable[pl.DataFrame], path: Path) -> Iterator[pl.DataFrame]:
    """The blocks without the empty rows below the table. Refuses a table that ends in a row of totals."""
    n_empty = n_rows = n_totals = 0
    last_row = None
    for block in blocks:
        filled = (~is_empty_row(block)).arg_true()
        end = filled[-1] + 1 if len(filled) else 0
        while end and n_empty:  # they were inside the table after all
            yield block.clear(min(n_empty, 10_000))
            n_empty -= min(n_empty, 10_000)
        yield block.head(end)
        n_empty += block.height - end
        if end:
            n_rows += end
            n_totals += int(unnamed(block.to_series()).cast(pl.String).str.contains(_TOTAL).sum())
            last_row = block.slice(end - 1, 1).select(pl.all().cast(pl.String)).row(0)
    if last_row and n_rows > 2 and n_totals <= 1:
        label, *others = [cell for cell in last_row if cell and cell.strip()]
        if pl.Series([label]).str.contains(_TOTAL).item() and others and None not in map(_number, others):
            raise InputError(f"{path} ends with a row of totals ({quote(label)}), which is not data. Delete that row.")
