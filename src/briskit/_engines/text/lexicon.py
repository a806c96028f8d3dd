"""A hash table that numbers terms in the order in which it first meets them.

A slot is two integers: the term's key, and its number beside the place of its spelling. A term of up to seven bytes
is its own key, so finding it takes one cache line. A longer one has a hash for a key, and its spelling is compared.
"""

from collections.abc import Iterable
from itertools import repeat
from secrets import randbits
from typing import Any

import numpy as np

from briskit._engines.text.characters import END
from briskit._engines.text.spans import PADDING, Spans, eight_bytes, spans_of
from briskit._errors import InputError
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.random import child_seed
from briskit._runtime.structs import Bytes, Int32s, Int64s, entry, prefetch, size, start_of

MOST_BYTES = 2**32  # of all spellings, each with its `END`
_NUMBER_BITS = 31
_MANY_TERMS = 1 << 18  # from here on, fresh memory costs more than moving the slots once more
_AHEAD = 16  # terms whose slots are on their way from memory
_SALT = randbits(62)  # so that no text is slow in every process; no result depends on it


class Lexicon:
    def __init__(self, room: int = 256) -> None:
        room = 1 << max(room, 1).bit_length()
        self._slots = np.zeros(4 * room, np.int64)  # at most half of them fill
        self._bounds = np.zeros(room + 1, np.int64)
        self._spellings = np.zeros(8 * room + PADDING, np.uint8)
        self._count = np.zeros(1, np.int64)

    @classmethod
    def of(cls, terms: Iterable[str] | Spans) -> "Lexicon":
        spans = terms if isinstance(terms, Spans) else spans_of(terms)
        lexicon = cls(len(spans.starts))
        lexicon.add(spans)
        return lexicon

    def __len__(self) -> int:
        return int(self._count[0])

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the spellings, since slots hold for one process."""
        text, starts, stops = self.spans()
        return Lexicon.of, (Spans(text[: self._bounds[len(self)] + PADDING], starts, stops),)

    def spans(self) -> Spans:
        bounds = self._bounds[: len(self) + 1]
        return Spans(self._spellings, bounds[:-1], bounds[1:] - 1)

    def terms(self) -> list[str]:
        spellings = self._spellings[: self._bounds[len(self)]].tobytes().split(bytes([END]))[:-1]
        return list(map(bytes.decode, spellings, repeat("utf-8"), repeat("surrogatepass")))

    def find(self, terms: Spans) -> np.ndarray:
        """Each term's number, or -1."""
        numbers = np.empty(len(terms.starts), np.int32)
        entry(_find)(*terms, _keys(terms), _SALT, self._slots, self._spellings, numbers)
        return numbers

    def add(self, terms: Spans) -> np.ndarray:
        """Each term's number. One that is new gets the next."""
        keys, numbers, done = _keys(terms), np.empty(len(terms.starts), np.int32), 0
        while True:
            table = (self._slots, self._spellings, self._bounds, self._count)
            done += entry(_add)(*terms.take(slice(done, None)), keys[done:], _SALT, *table, numbers[done:])
            if done == len(numbers):
                return numbers
            self._make_room(int(terms.stops[done] - terms.starts[done]))

    def _make_room(self, length: int) -> None:
        if len(self) == len(self._bounds) - 1:
            slots = np.zeros((4 if len(self) < _MANY_TERMS else 2) * len(self._slots), np.int64)
            entry(_move)(self._slots, _SALT, slots)
            self._slots, self._bounds = slots, lengthened(self._bounds, len(slots) // 4 + 1)
            return
        needed = int(self._bounds[len(self)]) + length + 1
        if needed > MOST_BYTES:
            raise InputError(
                f"The distinct terms take more than {MOST_BYTES:,} bytes, which is the limit. "
                "Narrow ngram_range, give a vocabulary, or use HashingVectorizer."
            )
        self._spellings = lengthened(self._spellings, min(4 * needed, MOST_BYTES) + PADDING)


def lengthened(array: np.ndarray, length: int) -> np.ndarray:
    """With zeros at the end, which take no memory until they are written."""
    longer = np.zeros(length, array.dtype)
    longer[: len(array)] = array
    return longer


def _keys(terms: Spans) -> np.ndarray:
    keys = np.empty(len(terms.starts), np.int64)
    entry(_make_keys)(*terms, _SALT, keys)
    return keys


@inlined
def _first_bytes(text: Bytes, start: int, count: int) -> int:
    return eight_bytes(text, start) & ((1 << 8 * count) - 1)


@kernel
def _make_keys(text: Bytes, starts: Int64s, stops: Int64s, salt: int, keys: Int64s) -> None:
    """A short term's key is positive and a long one's negative, which leaves zero for an empty slot."""
    for term in range(size(keys)):
        at, stop = starts[term], stops[term]
        if stop - at < 8:
            keys[term] = _first_bytes(text, at, stop - at) | (stop - at + 1) << 56
            continue
        key = salt + stop - at
        while at < stop - 8:
            key = child_seed(key ^ eight_bytes(text, at), 0)
            at += 8
        keys[term] = child_seed(key ^ eight_bytes(text, stop - 8), 0) | -1 << 63


@inlined
def _home(slots: Int64s, key: int, salt: int) -> int:
    return child_seed(key ^ salt, 0) & (size(slots) - 2)


@inlined
def _is_spelled(text: Bytes, at: int, stop: int, spellings: Bytes, place: int) -> bool:
    """A shorter spelling differs at its `END` at the latest, so nothing past the padding is read."""
    while stop - at >= 8:
        if eight_bytes(text, at) != eight_bytes(spellings, place):
            return False
        at, place = at + 8, place + 8
    rest = stop - at
    return _first_bytes(text, at, rest) == _first_bytes(spellings, place, rest) and spellings[place + rest] == END


@inlined
def _slot_of(
    text: Bytes, start: int, stop: int, keys: Int64s, term: int, salt: int, slots: Int64s, spellings: Bytes
) -> int:
    """The slot that holds the term, or the empty one where it belongs."""
    prefetch(start_of(slots) + 8 * _home(slots, keys[min(term + _AHEAD, size(keys) - 1)], salt))
    key = keys[term]
    slot = _home(slots, key, salt)
    while slots[slot]:
        if slots[slot] == key and (
            key > 0 or _is_spelled(text, start, stop, spellings, slots[slot + 1] >> _NUMBER_BITS)
        ):
            break
        slot = (slot + 2) & (size(slots) - 2)
    return slot


@kernel
def _find(
    text: Bytes,
    starts: Int64s,
    stops: Int64s,
    keys: Int64s,
    salt: int,
    slots: Int64s,
    spellings: Bytes,
    numbers: Int32s,
) -> None:
    for term in range(size(keys)):
        slot = _slot_of(text, starts[term], stops[term], keys, term, salt, slots, spellings)
        numbers[term] = slots[slot + 1] & ((1 << _NUMBER_BITS) - 1) if slots[slot] else -1


@kernel
def _add(
    text: Bytes,
    starts: Int64s,
    stops: Int64s,
    keys: Int64s,
    salt: int,
    slots: Int64s,
    spellings: Bytes,
    bounds: Int64s,
    count: Int64s,
    numbers: Int32s,
) -> int:
    """Returns how many terms it dealt with before it ran out of room."""
    for term in range(size(keys)):
        start, length = starts[term], stops[term] - starts[term]
        slot = _slot_of(text, start, start + length, keys, term, salt, slots, spellings)
        if not slots[slot]:
            number = count[0]
            place = bounds[number]
            if number + 1 == size(bounds) or place + length + 1 + PADDING > size(spellings):
                return term
            for byte in range(length):
                spellings[place + byte] = text[start + byte]
            spellings[place + length] = END
            slots[slot], slots[slot + 1] = keys[term], place << _NUMBER_BITS | number
            bounds[number + 1], count[0] = place + length + 1, number + 1
        numbers[term] = slots[slot + 1] & ((1 << _NUMBER_BITS) - 1)
    return size(keys)


@kernel
def _move(old: Int64s, salt: int, slots: Int64s) -> None:
    for source in range(0, size(old), 2):
        if old[source]:
            slot = _home(slots, old[source], salt)
            while slots[slot]:
                slot = (slot + 2) & (size(slots) - 2)
            slots[slot], slots[slot + 1] = old[source], old[source + 1]
