"""Weka's ARFF: declared attributes, then dense or sparse rows."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from briskit._errors import InputError
from briskit._table import Column, Kind, parse_columns
from briskit._table.cells import unnamed
from briskit._table.values import quote
from briskit.io._layout import MAX_COLUMNS, clean_names
from briskit.io._text import open_text, read_lines

_BLOCK_CELLS = 1 << 19
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_UP_TO_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%])*+""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_VALUE = re.compile(rf"""\s*+((?:[0-9]++ ++)?(?:{_QUOTED})|[^,\t'"][^,\t]*+|) *+(?:[,\t]|(\Z))""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_DAY_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_JAVA_TIME_FIELDS = {"HH": "%H", "H": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p", "Z": "%z"}
_JAVA_DATE_FIELDS = _JAVA_DAY_FIELDS | _JAVA_TIME_FIELDS

_Lines = Iterator[tuple[int, str]]


class _Attribute(NamedTuple):
    column: Column
    left_out: str | None  # what a sparse row means by not listing it


def read_blocks(path: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    """The table with its declared types: Float64, Enum, Datetime or String."""
    with open_text(path, encoding) as text:
        stripped = (_without_comment(line) for line in read_lines(text, path))
        lines = ((number, line) for number, line in enumerate(stripped, 1) if line)
        attributes = _read_header(lines, path)
        columns = [attribute.column for attribute in attributes]
        n_rows = 0
        while block := list(islice(lines, _BLOCK_CELLS // len(columns))):
            yield _typed(
                [_row(line, attributes, f"Line {number} of {path}") for number, line in block], columns, n_rows
            )
            n_rows += len(block)


def _without_comment(line: str) -> str:
    match = _UP_TO_COMMENT.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def _read_header(lines: _Lines, path: Path) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        where = f"Line {number} of {path}"
        if line.lower() == "@data" and attributes:
            clean_names((attribute.column.name for attribute in attributes), path)
            return attributes
        if match := _ATTRIBUTE.fullmatch(line):
            attributes.append(_attribute(clean_names([_unquote(match[1])], path)[0], match[2], where))
        elif not line.lower().startswith("@relation"):
            raise InputError(f"{where} should declare an ARFF attribute, but is {quote(line)}.")
        if len(attributes) > MAX_COLUMNS:
            raise InputError(f"{path} has more columns than the limit of {MAX_COLUMNS:,}.")
    raise InputError(f"{path} is empty or cut off: it has no @data line.")


def _attribute(name: str, declared: str, where: str) -> _Attribute:
    if declared.startswith("{") and declared.endswith("}"):
        levels = tuple(dict.fromkeys(map(_unquote, _split(declared[1:-1], where))))
        return _Attribute(Column(name, Kind.CATEGORY, levels=levels), levels[0])
    word, *rest = declared.split(maxsplit=1)
    match word.lower():
        case "numeric" | "real" | "integer":
            return _Attribute(Column(name, Kind.NUMBER), "0")
        case "string":
            return _Attribute(Column(name, Kind.TEXT), None)
        case "date":
            return _Attribute(Column(name, Kind.DATE, date_format=_strftime(_unquote(rest[0])) if rest else None), None)
    raise InputError(f"{where} declares the type {quote(word)}. Numeric, nominal, string and date can be read.")


def _strftime(java_format: str) -> str:
    return re.sub(
        r"'([^']*)'|([A-Za-z])\2*", lambda field: field[1] or _JAVA_DATE_FIELDS.get(field[0], field[0]), java_format
    )


def _split(line: str, where: str) -> list[str]:
    """The values, each still in its quotes."""
    values, position = [], 0
    while match := _VALUE.match(line, position):
        values.append(match[1].rstrip())
        if match[2] is not None:
            return values
        position = match.end()
    raise InputError(f"{where} has a quote that is not closed, or text after a closing quote.")


def _unquote(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])


def _row(line: str, attributes: list[_Attribute], where: str) -> list[str | None]:
    row = [attribute.left_out for attribute in attributes]
    listed: dict[int, str] = {}
    if line.startswith("{") and line.endswith("}"):
        for entry in filter(None, _split(line[1:-1], where)):
            index, _, value = entry.partition(" ")
            if not (index.isdecimal() and len(index) < 10 and int(index) < len(row) and value):
                raise InputError(f"{where} has the entry {quote(entry)}, not a column's index and a value.")
            listed[int(index)] = value.strip()
    else:
        listed = dict(enumerate(_split(line, where)))
        if len(listed) != len(row):
            raise InputError(f"{where} has {len(listed)} values for {len(row)} attributes. Is it cut off?")
    for position, value in listed.items():
        row[position] = None if value in ("?", "") else _unquote(value)
    return row


def _typed(rows: list[list[str | None]], columns: list[Column], first_row: int) -> pl.DataFrame:
    text = pl.DataFrame(rows, {column.name: pl.String for column in columns}, orient="row")
    typed = parse_columns(text, [column for column in columns if column.kind is not Kind.CATEGORY], first_row=first_row)
    return pl.DataFrame(
        {
            column.name: _nominal(unnamed(text[column.name]), column, first_row)
            if column.kind is Kind.CATEGORY
            else typed[column.name]
            for column in columns
        }
    )


def _nominal(text: pl.Series, column: Column, first_row: int) -> pl.Series:
    values = text.cast(pl.Enum(column.levels), strict=False)
    if len(undeclared := (values.is_null() & text.is_not_null()).arg_true()):
        raise InputError(
            f"Row {first_row + undeclared[0] + 1} of column {column.name!r} holds {quote(text[undeclared[0]])}, "
            "which its @attribute line does not list."
        )
    return values
