"""Numbering the distinct items of an array by their bits."""

from types import SimpleNamespace

import numpy as np

from briskit._runtime.jit import kernel
from briskit._runtime.structs import Int32s, Int64s, entry, size

_MIXER = 0x9E3779B97F4A7C15 - 2**64  # 2^64 over the golden ratio, as a signed word
_CAPACITIES = (1 << 11, 1 << 17)  # a small table stays in cache, and one that overflows does so early


def number_items(items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row where each distinct item first stands, and each row's index among those. Not for objects."""
    numbered = _number_words(_as_words(items), (*_CAPACITIES, len(items)))
    assert numbered is not None
    return numbered


def number_objects(objects: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """`number_items` by identity, without touching an object. None unless the objects are much repeated."""
    capacities = [min(capacity, len(objects) // 4) for capacity in _CAPACITIES]
    return _number_words(_as_words(addresses(objects)), capacities)


def addresses(objects: np.ndarray) -> np.ndarray:
    """`id` of each object, as a view of the array's own pointers."""
    layout = {key: objects.__array_interface__[key] for key in ("shape", "strides", "data", "version")}
    return np.asarray(SimpleNamespace(__array_interface__=layout | {"typestr": np.dtype(np.uintp).str}, owner=objects))


def _as_words(items: np.ndarray) -> np.ndarray:
    kind, n_words = items.dtype.kind, max(1, -(-items.itemsize // 8))
    wide = {"U": f"U{2 * n_words}", "S": f"S{8 * n_words}", "f": "f8", "b": "i8", "i": "i8", "u": "u8"}.get(kind)
    return np.ascontiguousarray(items, wide).view(np.int64).reshape(len(items), -1)


def _number_words(words: np.ndarray, capacities: list[int] | tuple[int, ...]) -> tuple[np.ndarray, np.ndarray] | None:
    n_rows, width = words.shape
    codes = np.empty(n_rows, np.int64)
    for capacity in (min(capacity, n_rows) for capacity in capacities):
        slots = np.full(2 << capacity.bit_length(), -1, np.int32)
        firsts, keys = np.empty(capacity, np.int64), np.empty(capacity * width, np.int64)
        count = entry(_number)(words, width, slots, keys, firsts, codes)
        if count >= 0:
            return firsts[:count], codes
    return None


@kernel
def _number(words: Int64s, width: int, slots: Int32s, keys: Int64s, firsts: Int64s, codes: Int64s) -> int:
    """Open addressing. Returns the number of distinct rows, or -1 if `firsts` is too short for them."""
    count, mask = 0, size(slots) - 1
    for row in range(size(codes)):
        start = row * width
        mixed, word = 0, 0
        while word < width:
            mixed = (mixed ^ words[start + word]) * _MIXER
            mixed ^= mixed >> 32
            word += 1
        slot = (mixed * _MIXER >> 32) & mask
        while True:
            code = slots[slot]
            if code < 0:
                if count == size(firsts):
                    return -1
                for word in range(width):
                    keys[count * width + word] = words[start + word]
                code = count
                slots[slot], firsts[code] = code, row
                count += 1
                break
            word = 0
            while word < width and keys[code * width + word] == words[start + word]:
                word += 1
            if word == width:
                break
            slot = (slot + 1) & mask
        codes[row] = code
    return count
