"""Text files, gzipped or not, in any encoding."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from briskit._errors import InputError

MAX_LINE = 1 << 24  # characters

_SAMPLE_BYTES = 1 << 22
# Unicode, and the code pages that spreadsheets save. Given the choice, the detector takes a lone é or £ for Cyrillic
# or Chinese, so those are candidates only where bytes above ASCII come in runs.
_WESTERN = ["utf_8", "utf_16", "utf_32", "cp1252"]
_OTHER_SCRIPTS = ["cp1251", "gb18030", "cp932", "cp949", "big5"]
_RUN = re.compile(rb"[\x80-\xff]{3}|(?<![a-zA-Z])[\x80-\xff]{2}")


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """The file as text with every line end as \\n. Faults met while reading it become InputErrors."""
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            encoding = encoding or _detect_encoding(stream.read(_SAMPLE_BYTES), path)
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
    if (end := sample.rfind(b"\n")) > 0:  # end on a whole character, in units of two or four bytes too
        sample = sample[: end - end % 4 if b"\0" in sample[end - 1 : end + 2] else end]
    candidates = _WESTERN + _OTHER_SCRIPTS if not sample.isascii() and _RUN.search(sample) else _WESTERN
    matches = from_bytes(sample, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False)
    # Bytes that are valid UTF-8 are UTF-8, however unlikely the text.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None:
        raise InputError(
            f"{path} is a binary file, not a table. If it is text in a rare encoding, give that (encoding, --encoding)."
        )
    return "utf-8" if "utf_8" in match.could_be_from_charset else match.encoding.replace("_", "-")


def read_line(text: TextIO, path: Path) -> str:
    line = text.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise InputError(f"{path} has a line longer than the limit of {MAX_LINE:,} characters. Is it a table?")
    return line


def read_lines(text: TextIO, path: Path) -> Iterator[str]:
    return iter(lambda: read_line(text, path), "")
