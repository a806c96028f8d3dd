"""What kind each Unicode character is, as a table for kernels and as patterns for `re`."""

import sys
import unicodedata
from functools import cache

import numpy as np

WORD, MARK, JOINER, SPACE, HAN = 1, 2, 4, 8, 16  # bits; the first is `\w` and the fourth is `\s`

JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_HAN_RANGES = ((0x3007, 0x3007), (0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
HAN_CLASS = "[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in _HAN_RANGES) + "]"

# UTF-8 never uses this byte, so it can end a document or a term that holds any characters at all.
END = 0xFF


@cache
def marks() -> str:
    """Vowel signs, accents and the like. Variation selectors are left out: they only choose how an emoji looks."""
    candidates = map(chr, [*range(0xFE00), *range(0xFE10, 0x20000)])
    return "".join([each for each in candidates if unicodedata.category(each) in ("Mn", "Mc")])


@cache
def kinds() -> np.ndarray:
    """The bits of each code point."""
    characters = np.arange(sys.maxunicode + 1, dtype=np.uint32).view("U1")
    table = np.zeros(len(characters), np.uint8)
    table[np.strings.isalnum(characters)] = WORD
    table[np.strings.isspace(characters)] = SPACE
    for members, kind in (("_", WORD), (marks(), MARK), (JOINERS, JOINER)):
        table[list(map(ord, members))] |= kind
    for first, last in _HAN_RANGES:
        table[first : last + 1] |= HAN
    return table
