"""JSON Lines: one object a line, one column a key."""

import json
from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from briskit._errors import InputError
from briskit.io._layout import clean_names
from briskit.io._text import open_text, read_lines

MAX_KEYS = 10_000
_BLOCK_CELLS = 1 << 19


def read_blocks(path: Path, encoding: str | None, *, same_columns: bool) -> Iterator[pl.DataFrame]:
    """The table as text. Any object may bring a new key, so blocks with the `same_columns` cost a pass of their own."""
    keys: dict[str, Any] = {}

    def records() -> Iterator[dict[str, Any]]:
        for record in _records(path, encoding):
            keys.update(record)
            if len(keys) > MAX_KEYS:
                raise InputError(f"{path} has more than the limit of {MAX_KEYS:,} different keys.")
            yield record

    if same_columns:
        deque(records(), maxlen=0)
    block = []
    for record in records():
        block.append(record)
        if len(block) * len(keys) >= _BLOCK_CELLS:
            yield _as_frame(block, keys, path)
            block = []
    if not keys:
        raise InputError(f"{path} is empty.")
    if block:
        yield _as_frame(block, keys, path)


def _as_frame(block: list[dict[str, Any]], keys: Collection[str], path: Path) -> pl.DataFrame:
    schema = dict.fromkeys(clean_names(keys, path), pl.String)
    try:
        return pl.DataFrame([_texts([record.get(key) for record in block]) for key in keys], schema, orient="col")
    except (TypeError, UnicodeError):
        raise InputError(f"{path} holds a \\u escape that is half of a character. Remove it.") from None


def _records(path: Path, encoding: str | None) -> Iterator[dict[str, Any]]:
    with open_text(path, encoding) as text:
        for number, line in enumerate(read_lines(text, path), 1):
            if line.isspace():
                continue
            if line.lstrip().startswith("["):
                raise InputError(
                    f"Line {number} of {path} starts a JSON array. JSON Lines has one object on each line."
                )
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                cause = "is not valid JSON" if line.endswith("\n") else "is cut off"
                raise InputError(f"Line {number} of {path} {cause}: {getattr(error, 'msg', error)}.") from None
            if not isinstance(record, dict):
                raise InputError(f"Line {number} of {path} is not a JSON object.")
            yield record


def _texts(values: list[Any]) -> list[str | None]:
    types = set(map(type, values))
    if types <= {int, float}:
        return list(map(repr, values))
    return values if types <= {str, type(None)} and "" not in values else list(map(_text, values))


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    return repr(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)
