"""CSV and its relatives.

Python's csv module defines how a file is read, since it can tell a short row from one with empty cells, and on which
line. Polars, many times faster, takes each block that is so regular that the two cannot disagree.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import clevercsv
import polars as pl

from briskit._errors import InputError
from briskit.io._layout import HEAD_ROWS, Header, find_header, without_footer
from briskit.io._text import MAX_LINE, open_text, read_line, read_lines

_BLOCK_CHARACTERS = 1 << 22
_SNIFFED_CHARACTERS = 1 << 15
_WIDEST_FOR_POLARS = 2000  # the pattern of a regular block grows with the number of columns
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?\s*')  # a first line that Excel understands
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|"}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a]")


class _Dialect(NamedTuple):
    separator: str
    quoted: bool = True

    def reader(self, lines: Iterable[str]) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.separator, quoting=quoting, skipinitialspace=True, strict=True)


def read_blocks(path: Path, sep: str | None, encoding: str | None) -> Iterator[pl.DataFrame]:
    """The table as text, in one or more blocks."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    with open_text(path, encoding) as text:
        head = _read_block(text, path)
        if _is_binary(head[:10_000]):
            raise InputError(
                f"{path} is a binary file, not a table, or needs its encoding given (encoding, --encoding)."
            )
        lines = io.StringIO(head)
        n_lines = 0
        if hint := _SEPARATOR_HINT.fullmatch(head.partition("\n")[0]):
            sep, n_lines = sep or hint[1], 1
            lines.readline()
        start = lines.tell()
        dialect = _sniff(head[start : start + _SNIFFED_CHARACTERS], sep)
        records = _head_records(dialect, lines)
        if not records and head[start:]:
            lines.seek(start)
            next(_records(dialect.reader(lines), n_lines, path))  # raises what stopped the first record
        header = find_header(records, path)

        lines.seek(start)
        reader = dialect.reader(lines)
        width = len(next(islice(reader, header.row, None)))
        body = _Body(path, dialect, header, width, n_lines + reader.line_num)
        yield from without_footer(body.blocks(lines.read(), text), path)


def _is_binary(sample: str) -> bool:
    """Text may hold a stray NUL, but not one control character in twenty."""
    return 20 * len(_CONTROL_CHARACTER.findall(sample)) > len(sample)


def _read_block(text: TextIO, path: Path) -> str:
    return text.read(_BLOCK_CHARACTERS) + read_line(text, path)


def _head_records(dialect: _Dialect, lines: Iterable[str]) -> list[list[str]]:
    """The first records, up to any fault, which is reported when the body is read."""
    records = []
    with suppress(csv.Error):
        for record in islice(dialect.reader(lines), HEAD_ROWS):
            records.append(record)
    return records


def _sniff(sample: str, sep: str | None) -> _Dialect:
    """By CleverCSV, since the sniffer of the csv module is misled by titles and by decimal commas."""
    if sep is not None:
        sep = _SEPARATOR_NAMES.get(sep.lower(), sep)
        if len(sep) != 1 or sep in '"\r\n':
            raise InputError(f"The separator must be one character, such as ',' or ';', or the word tab; not {sep!r}.")
    found = clevercsv.Sniffer().sniff(sample.replace("\0", ""), list(sep or ",;\t|"))
    separator = sep or (found and found.delimiter) or ","
    if separator == "," != sep:  # "Weight, kg;Price, EUR" over "1,5;2,5" fits both, but nobody means the comma
        widths = {len(record) for record in _head_records(_Dialect(";"), re.findall(".*,.*", sample)[:20])}
        separator = ";" if len(widths) == 1 and widths != {1} else ","
    has_bare_quotes = found is not None and found.quotechar != '"' and '"' in sample
    return _Dialect(separator, quoted=not (separator == "\t" and has_bare_quotes))  # many TSV files know no quoting


def _records(reader: Any, lines_before: int, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its first line."""
    line = lines_before + 1
    try:
        for record in reader:
            yield line, record
            line = lines_before + reader.line_num + 1
    except csv.Error as error:
        if "expected after" in str(error):
            cause = 'has text after a closing quote. Inside quotes, write a quote twice ("")'
        else:
            cause = "opens a quote that is never closed. The file is cut off, or that quote is stray"
        raise InputError(f"Line {line} of {path} {cause}.") from None


class _Body:
    """The rows below the header."""

    def __init__(self, path: Path, dialect: _Dialect, header: Header, width: int, n_lines: int) -> None:
        self.path, self.dialect, self.width, self.n_lines = path, dialect, width, n_lines
        self.names = {position: name for position, name in header.names.items() if position < width}
        self.schema = dict.fromkeys(self.names.values(), pl.String)
        self.least_width = max(self.names) + 1

    def blocks(self, first: str, text: TextIO) -> Iterator[pl.DataFrame]:
        for block in chain([first], iter(lambda: _read_block(text, self.path), "")):
            yield self._by_polars(block) if self._is_regular(block) else self._by_records(block, text)

    def _is_regular(self, block: str) -> bool:
        separator = self.dialect.separator
        if not (1 < self.width == len(self.names) <= _WIDEST_FOR_POLARS and separator in ",;\t|"):
            return False
        cell = rf'(?:[^"\n{separator} \x{{feff}}][^"\n{separator}]*)?'
        if self.dialect.quoted:
            cell = rf'(?:"(?:[^"]|"")*"|{cell})'
        pattern = rf"\A(?:(?:{cell}[{separator}]){{{self.width - 1}}}{cell}\n)+\z"
        return bool(pl.Series([block]).str.contains(pattern).item())

    def _by_polars(self, block: str) -> pl.DataFrame:
        self.n_lines += block.count("\n")
        # Polars looks for signs of compression in the first bytes and skips empty first rows, so it gets a header.
        header = self.dialect.separator.join(f"c{position}" for position in range(self.width))
        frame = pl.read_csv(f"{header}\n{block}".encode(), separator=self.dialect.separator, infer_schema=False)
        return self._named(frame)

    def _by_records(self, block: str, text: TextIO) -> pl.DataFrame:
        """A quoted cell may run on past the block, into `text`."""
        n_block_lines = block.count("\n") + (not block.endswith("\n"))
        reader = self.dialect.reader(chain(io.StringIO(block), read_lines(text, self.path)))
        rows = []
        has_margin = len(self.names) < self.width
        for line, record in _records(reader, self.n_lines, self.path) if block else ():
            is_last = reader.line_num >= n_block_lines
            if len(record) == self.width and not has_margin:
                rows.append(record)
            elif len(record) > 1 or any(map(str.strip, record)) or self.width == 1:
                rows.append(self._fit(record, line, ends_abruptly=is_last and not block.endswith("\n")))
            if is_last:
                break
        self.n_lines += reader.line_num
        if not rows:
            return pl.DataFrame(schema=self.schema)
        return self._named(pl.DataFrame(list(zip(*rows, strict=True)), schema=self.schema, orient="col"))

    def _fit(self, record: list[str], line: int, ends_abruptly: bool) -> list[str]:
        """The named cells of a record whose other cells, or missing ones, hold nothing."""
        filled = [position for position, cell in enumerate(record) if cell.strip()]
        if not filled:
            return [""] * len(self.names)
        if len(record) >= self.least_width and all(position in self.names for position in filled):
            return [record[position] for position in self.names]
        if len(record) < self.width and ends_abruptly:
            raise InputError(f"{self.path} is cut off: its last line, {line}, has {len(record)} of {self.width} cells.")
        if len(record) == self.width:
            raise InputError(f"Line {line} of {self.path} has a value in a column that has no name. Name that column.")
        raise InputError(
            f"Line {line} of {self.path} has {len(record)} cell{'s' if record[1:] else ''}, but the header has "
            f"{self.width}. Correct that line or, if {self.dialect.separator!r} is not the separator, "
            "give it (sep, --sep)."
        )

    def _named(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.select(pl.all().replace("", None))
        frame.columns = list(self.schema)
        return frame
