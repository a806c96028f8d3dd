"""Pieces of text as the kernels see them: ranges of UTF-8 bytes, which sort as their code points do."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from briskit._engines.text.characters import END
from briskit._runtime.structs import address_in, primitive

PADDING = 8  # after every text, so that `eight_bytes` may start at any of its bytes


class Spans(NamedTuple):
    text: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    def take(self, chosen: Any) -> "Spans":
        return Spans(self.text, self.starts[chosen], self.stops[chosen])


def packed(strings: Iterable[str]) -> np.ndarray:
    """The strings in UTF-8, each followed by `END`, and then the padding."""
    encoded = map(str.encode, strings, repeat("utf-8"), repeat("surrogatepass"))
    return np.frombuffer(bytes([END]).join([*encoded, bytes(PADDING)]), np.uint8)


def spans_of(strings: Iterable[str]) -> Spans:
    text = packed(strings)
    stops = np.flatnonzero(text == END)
    return Spans(text, np.append(0, stops + 1)[:-1], stops)


@primitive
def eight_bytes(typing: Any, text: Any, start: Any) -> Any:
    """`text[start : start + 8]` as one integer, with the first byte lowest."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        address = address_in(context, builder, text, args[0], args[1], count=8)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.int64(text, types.int64), emit
