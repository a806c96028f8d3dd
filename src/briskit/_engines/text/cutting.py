"""Cutting documents into terms: first into words or characters, and those into n-grams.

`offsets` group spans as a sparse matrix's `indptr` groups cells: group g holds spans `offsets[g]` to `offsets[g + 1]`.
"""

from typing import NamedTuple

import numpy as np

from briskit._engines.text.characters import END, HAN, JOINER, MARK, SPACE, WORD, kinds
from briskit._engines.text.lexicon import Lexicon
from briskit._engines.text.spans import PADDING, Spans, packed
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.structs import Bytes, Int64s, entry, size

_BLANK = ord(" ")
_NOTHING = np.empty(0, np.int64)


class Cutter(NamedTuple):
    unit: str  # "word", "char", or "char_wb" for the characters of each word with a blank on either side
    sizes: tuple[int, int]  # of the n-grams, from 1 up
    lowercase: bool = False
    shortest_word: int = 2
    keeps_marks: bool = True
    keeps_lone_han: bool = False  # whatever `shortest_word` is
    stop_words: Lexicon | None = None

    def cut(self, documents: list[str]) -> tuple[Spans, np.ndarray]:
        """The terms in order, and the documents' offsets into them."""
        text = packed(map(str.lower, documents) if self.lowercase else documents)
        offsets = np.zeros(len(documents) + 1, np.int64)
        if self.unit == "word":
            words, offsets = self._words(text, offsets)
            return (words, offsets) if self.sizes == (1, 1) else self._ngrams(_joined(words), offsets)
        room = 2 * len(text)  # a word of one letter gains two blanks and loses one
        characters = Spans(np.empty(room, np.uint8), np.empty(room, np.int64), np.empty(room, np.int64))
        if self.unit == "char":
            entry(_find_characters)(text, kinds(), *characters, offsets)
            return self._ngrams(characters, offsets)
        word_offsets = np.zeros(len(text) // 2, np.int64)
        n_words = entry(_find_characters_of_words)(text, kinds(), *characters, word_offsets, offsets)
        terms, word_offsets = self._ngrams(characters, word_offsets[: n_words + 1])
        return terms, word_offsets[offsets]

    def _words(self, text: np.ndarray, offsets: np.ndarray) -> tuple[Spans, np.ndarray]:
        starts, stops = np.empty(len(text) // 2, np.int64), np.empty(len(text) // 2, np.int64)
        inside = WORD | MARK | JOINER if self.keeps_marks else WORD
        n_words = entry(_find_words)(
            text, kinds(), inside, self.shortest_word, HAN * self.keeps_lone_han, starts, stops, offsets
        )
        words = Spans(text, starts[:n_words], stops[:n_words])
        if self.stop_words is None:
            return words, offsets
        kept = np.flatnonzero(self.stop_words.find(words) < 0)
        return words.take(kept), kept.searchsorted(offsets)

    def _ngrams(self, units: Spans, offsets: np.ndarray) -> tuple[Spans, np.ndarray]:
        least, most = (min(n, len(units.text)) for n in self.sizes)
        given = (units.starts, units.stops, offsets, least, most, self.unit == "char_wb")
        term_offsets = np.zeros(len(offsets), np.int64)
        n_terms = entry(_list_ngrams)(*given, _NOTHING, _NOTHING, term_offsets)
        starts, stops = np.empty(n_terms, np.int64), np.empty(n_terms, np.int64)
        entry(_list_ngrams)(*given, starts, stops, term_offsets)
        return Spans(units.text, starts, stops), term_offsets


def _joined(words: Spans) -> Spans:
    """The words with one blank between them, so that every n-gram is one range of bytes."""
    joined = np.empty(len(words.text), np.uint8)
    entry(_join)(*words, joined)
    return Spans(joined, words.starts, words.stops)


@inlined
def _character(text: Bytes, at: int, kinds: Bytes) -> tuple[int, int]:
    """The kind of the character that starts at `at`, and where the next one starts."""
    lead = text[at]
    if lead < 0x80:
        return kinds[lead], at + 1
    if lead == END:
        return 0, at + 1
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & (0x7F >> width)
    for following in range(at + 1, at + width):
        point = point << 6 | text[following] & 0x3F
    return kinds[point], at + width


@kernel
def _find_words(
    text: Bytes, kinds: Bytes, inside: int, shortest: int, lone: int, starts: Int64s, stops: Int64s, offsets: Int64s
) -> int:
    """A word starts with a word character, goes on with any kind in `inside`, and does not end in a joiner."""
    at = n_words = 0
    for document in range(1, size(offsets)):
        while text[at] != END:
            start = at
            first, at = _character(text, at, kinds)
            if not first & WORD:
                continue
            stop, length = at, 1
            while True:
                kind, following = _character(text, at, kinds)
                if not kind & inside:
                    break
                at = following
                if kind != JOINER:
                    stop, length = at, length + 1
            starts[n_words], stops[n_words] = start, stop
            n_words += (length >= shortest) | (first & lone != 0)
        at += 1
        offsets[document] = n_words
    return n_words


@kernel
def _join(text: Bytes, starts: Int64s, stops: Int64s, joined: Bytes) -> None:
    """Moves `starts` and `stops` along with the words."""
    end = 0
    for word in range(size(starts)):
        at, stop = starts[word], stops[word]
        starts[word] = end
        while at < stop:
            joined[end] = text[at]
            at, end = at + 1, end + 1
        stops[word] = end
        joined[end] = _BLANK
        end += 1


@inlined
def _append(text: Bytes, at: int, stop: int, copy: Bytes, starts: Int64s, stops: Int64s, unit: int) -> None:
    """Make `text[at:stop]` the next unit of `copy`, or a blank if that range is empty."""
    end = stops[unit - 1] if unit else 0
    copy[end] = _BLANK
    for byte in range(min(stop - at, 4)):
        copy[end + byte] = text[at + byte]
    starts[unit], stops[unit] = end, end + max(stop - at, 1)


@kernel
def _find_characters(text: Bytes, kinds: Bytes, copy: Bytes, starts: Int64s, stops: Int64s, offsets: Int64s) -> None:
    """Two or more white spaces in a row become one blank. A single one stays what it is."""
    at = n_units = 0
    for document in range(1, size(offsets)):
        before = 0
        while text[at] != END:
            kind, following = _character(text, at, kinds)
            repeats = kind & before & SPACE != 0
            n_units -= repeats
            _append(text, at, at if repeats else following, copy, starts, stops, n_units)
            at, before, n_units = following, kind, n_units + 1
        at += 1
        offsets[document] = n_units


@kernel
def _find_characters_of_words(
    text: Bytes, kinds: Bytes, copy: Bytes, starts: Int64s, stops: Int64s, word_offsets: Int64s, offsets: Int64s
) -> int:
    """Here a word is whatever stands between white spaces. `offsets` count words, and `word_offsets` characters."""
    n_units = n_words = document = at = 0
    in_word = False
    while at < size(text) - PADDING:
        kind, following = _character(text, at, kinds)
        is_letter = text[at] != END and not kind & SPACE
        if is_letter != in_word:
            _append(text, at, at, copy, starts, stops, n_units)
            n_units += 1
            if in_word:
                n_words += 1
                word_offsets[n_words] = n_units
        if is_letter:
            _append(text, at, following, copy, starts, stops, n_units)
            n_units += 1
        elif text[at] == END:
            document += 1
            offsets[document] = n_words
        at, in_word = following, is_letter
    return n_words


@kernel
def _list_ngrams(
    starts: Int64s,
    stops: Int64s,
    offsets: Int64s,
    least: int,
    most: int,
    keeps_short: bool,
    term_starts: Int64s,
    term_stops: Int64s,
    term_offsets: Int64s,
) -> int:
    """Each group's runs of `least` to `most` units. Given no room for them, it only counts."""
    n_terms = 0
    for group in range(1, size(offsets)):
        first = offsets[group - 1]
        length = offsets[group] - first
        for n in range(min(least, length) if keeps_short else least, min(most, length) + 1):
            if size(term_starts):
                for place in range(length - n + 1):
                    term_starts[n_terms + place] = starts[first + place]
                    term_stops[n_terms + place] = stops[first + place + n - 1]
            n_terms += length - n + 1
        term_offsets[group] = n_terms
    return n_terms
