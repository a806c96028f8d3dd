"""The bytes of a model file: a preamble, a JSON description, raw arrays, and a checksum of all three."""

import json
import math
import os
import re
import struct
import sys
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from briskit._atomic import replacing
from briskit._errors import InputError

SIGNATURE = b"\x89BRISK\r\n"  # as in PNG, the odd bytes show up a transfer in text mode
FORMAT_VERSION = 1

_PREAMBLE = struct.Struct("<8sIQQ")  # signature, format version, size of the file, size of the description
_CHECKSUM = struct.Struct("<I")
_RAW_DTYPE = re.compile(r"[<|]([biufcSU][1-9]\d*|[mM]8(\[\w+\])?)")  # little-endian, and no pointers


class _Layout(NamedTuple):
    dtype: str
    shape: Sequence[int]
    order: str  # kept, since the last bit of a matrix product can depend on it

    @classmethod
    def of(cls, array: np.ndarray) -> "_Layout":
        return cls(array.dtype.newbyteorder("<").str, array.shape, "F" if np.isfortran(array) else "C")

    def count_bytes(self) -> int:
        if not _RAW_DTYPE.fullmatch(self.dtype) or not all(type(side) is int and side >= 0 for side in self.shape):
            raise ValueError("an array has an impossible type or shape")
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


def is_raw(dtype: np.dtype) -> bool:
    """Whether the bytes of such an array are all there is to it."""
    return dtype.kind in "biufcSUmM"


def write_container(path: str | os.PathLike[str], description: dict[str, Any], arrays: list[np.ndarray]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        checksum = 0
        for piece in _pieces(description, arrays):
            file.write(piece)
            checksum = zlib.crc32(piece, checksum)
        file.write(_CHECKSUM.pack(checksum))


def _pieces(description: dict[str, Any], arrays: list[np.ndarray]) -> Iterator[bytes | memoryview]:
    layouts = [_Layout.of(array) for array in arrays]
    description = description | {"arrays": [layout._asdict() for layout in layouts]}
    text = json.dumps(description, allow_nan=False, separators=(",", ":")).encode("ascii")
    yield _PREAMBLE.pack(SIGNATURE, FORMAT_VERSION, _file_size(len(text), layouts), len(text))
    yield text
    for array, layout in zip(arrays, layouts, strict=True):
        yield _bytes_of(array.astype(layout.dtype, copy=False))


def read_container(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[int, np.ndarray]]:
    """The description, and the arrays by their number. Never allocates more for arrays than the file's size."""
    name = os.fspath(path)
    try:
        with open(name, "rb") as file:
            return _read_body(file, _read_preamble(file, name))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model file {name}: {error.strerror}. Check the path.") from error
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{name} is damaged: its content is not what was saved. Copy it again, or save the model again."
        ) from error


def _read_preamble(file: BinaryIO, name: str) -> bytes:
    preamble = file.read(_PREAMBLE.size)
    actual_size = os.fstat(file.fileno()).st_size
    if not preamble:
        raise InputError(f"{name} is empty, so it is not a briskit model file. Save the model again.")
    if not SIGNATURE.startswith(preamble[: len(SIGNATURE)]):
        raise InputError(
            f"{name} is not a briskit model file, or its start is damaged. "
            "Name a file that `briskit fit` or `briskit.save` wrote."
        )
    if len(preamble) == _PREAMBLE.size:
        _, version, size, _ = _PREAMBLE.unpack(preamble)
        if version > FORMAT_VERSION:
            raise InputError(
                f"{name} is in model file format {version}, which is newer than this briskit's "
                f"format {FORMAT_VERSION}. Upgrade briskit to read it."
            )
        if actual_size > size or version == 0:
            raise ValueError("the preamble does not fit the file")
        if actual_size == size:
            return preamble
    raise InputError(
        f"{name} is damaged: it is cut off after {actual_size:,} bytes. Copy it again, or save the model again."
    )


def _read_body(file: BinaryIO, preamble: bytes) -> tuple[dict[str, Any], dict[int, np.ndarray]]:
    _, _, size, text_size = _PREAMBLE.unpack(preamble)
    if text_size > size:
        raise ValueError("the description is longer than the file")
    text = file.read(text_size)
    description = json.loads(text)
    layouts = [_Layout(**layout) for layout in description["arrays"]]
    if _file_size(text_size, layouts) != size:
        raise ValueError("the arrays do not add up to the file")

    checksum = zlib.crc32(text, zlib.crc32(preamble))
    arrays = {}
    for number, layout in enumerate(layouts):
        array = np.empty(layout.shape, layout.dtype, order="F" if layout.order == "F" else "C")
        content = _bytes_of(array)
        file.readinto(content)  # type: ignore[attr-defined]
        checksum = zlib.crc32(content, checksum)
        _check_elements(array)
        arrays[number] = array.astype(array.dtype.newbyteorder("="), copy=False)
    if file.read() != _CHECKSUM.pack(checksum):
        raise ValueError("the checksum does not match")
    return description, arrays


def _check_elements(array: np.ndarray) -> None:
    """Any bits make a number, but NumPy and Numba trust that a truth value or a character is in range."""
    if array.dtype.kind in "bU":
        unit, largest = ("u1", 1) if array.dtype.kind == "b" else ("<u4", sys.maxunicode)
        if array.ravel("A").view(unit).max(initial=0) > largest:
            raise ValueError("an array holds impossible values")


def _file_size(text_size: int, layouts: list[_Layout]) -> int:
    return _PREAMBLE.size + text_size + sum(layout.count_bytes() for layout in layouts) + _CHECKSUM.size


def _bytes_of(array: np.ndarray) -> memoryview:
    """The elements in the array's own order: a view, unless the array has holes."""
    return array.ravel("A").view(np.uint8).data
