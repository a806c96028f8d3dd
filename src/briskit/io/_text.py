"""Text files, gzipped or not, in any encoding."""

import gzip
import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from briskit._errors import InputError

MAX_LINE = 1 << 24  # characters

_SAMPLE_BYTES = 1 << 22
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CODE_PAGES = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "gb18030", "cp932", "cp949", "big5"]  # of spreadsheets
_LEAST_CONFIDENCE = 0.04  # tables have few words, so right guesses score low too; wrong ones stay near 0


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """The file as text with every line end as \\n. Faults met while reading it become InputErrors."""
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            encoding = encoding or _detect_encoding(stream.read(_SAMPLE_BYTES + 1), path)
            stream.seek(0)
            try:
                text = io.TextIOWrapper(stream, encoding)
            except LookupError:
                raise InputError(f"{encoding!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from None
            with text:
                if text.read(1) != "\N{BYTE ORDER MARK}":
                    text.seek(0)
                yield text
        except UnicodeError as error:
            raise InputError(
                f"{path} is not {encoding} text throughout ({getattr(error, 'reason', error)}). "
                "Unless it is cut off, give its encoding (encoding, --encoding), such as cp1252."
            ) from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is a cut-off or damaged gzip file ({error}). Get a whole copy.") from None


def _detect_encoding(sample: bytes, path: Path) -> str:
    guess = chardet.detect(
        sample, max_bytes=_SAMPLE_BYTES, include_encodings=_UNICODE + _CODE_PAGES, compat_names=False
    )
    encoding = guess["encoding"]
    if encoding is None:
        raise InputError(
            f"{path} is a binary file, not a table. If it is text in a rare encoding, give that (encoding, --encoding)."
        )
    if encoding in _UNICODE or guess["confidence"] >= _LEAST_CONFIDENCE:
        return "utf-8" if encoding == "ascii" else encoding
    warnings.warn(
        f"{path} is not UTF-8, and has too few words to show its encoding. It was read as Western European (cp1252). "
        "If it is in another language, give its encoding (encoding, --encoding), such as cp1250 or gb18030.",
        stacklevel=2,
    )
    return "cp1252"


def read_line(text: TextIO, path: Path) -> str:
    line = text.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise InputError(f"{path} has a line longer than the limit of {MAX_LINE:,} characters. Is it a table?")
    return line


def read_lines(text: TextIO, path: Path) -> Iterator[str]:
    return iter(lambda: read_line(text, path), "")
