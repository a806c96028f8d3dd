"""How a document becomes terms: each step as a Python function, and the kernels' `Cutter` that does the same.

The functions are the definition, and what a subclass or a callable parameter replaces. Where nothing from the
tokenizer on is replaced, the cutter runs in their place.
"""

import re
import warnings
from collections.abc import Callable, Collection, Iterable
from functools import cache, lru_cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, strip_accents_ascii, strip_accents_unicode

from briskit._engines.text.characters import HAN_CLASS, JOINERS, marks
from briskit._engines.text.cutting import Cutter
from briskit._engines.text.lexicon import Lexicon
from briskit._errors import InputError
from briskit.feature_extraction._chinese import is_unspaced_chinese, word_spacer
from briskit.feature_extraction._documents import are_text, as_list, require_text, with_gaps_empty

Step = Callable[[Any], Any]

DEFAULT_PATTERN = r"(?u)\b\w\w+\b"
# The patterns that the kernels know, without their "(?u)", and the shortest word that each takes.
_SHORTEST_WORD = {r"\b\w\w+\b": 2, r"\w\w+": 2, r"\w{2,}": 2, r"\b\w+\b": 1, r"\w+": 1, r"\w{1,}": 1}
_STRIPPERS = {"ascii": strip_accents_ascii, "unicode": strip_accents_unicode}
_NGRAM_STEPS = frozenset({"_word_ngrams", "_char_ngrams", "_char_wb_ngrams"})
_STEPS = ("decode", "build_preprocessor", "build_tokenizer", "build_analyzer", *_NGRAM_STEPS)
_steps_of = attrgetter(*_STEPS)


class Analysis:
    """The part of a vectorizer that reads one document."""

    input: str
    encoding: str
    decode_error: str
    strip_accents: Any
    lowercase: bool
    preprocessor: Step | None
    tokenizer: Step | None
    stop_words: Any
    token_pattern: str | None
    ngram_range: tuple[int, int]
    analyzer: Any
    segment: str | None

    def decode(self, doc: Any) -> Any:
        """The text of a document, which is read first if `input` says that it is a file or a file's name."""
        content = Path(doc).read_bytes() if self.input == "filename" else doc.read() if self.input == "file" else doc
        if not isinstance(content, bytes):
            return content
        try:
            return content.decode(self.encoding, self.decode_error)
        except UnicodeDecodeError as error:
            source = f"The file {doc}" if self.input == "filename" else "A document"
            error.add_note(f"{source} is not in {self.encoding}. Set encoding, or decode_error='replace'.")
            raise

    def build_preprocessor(self) -> Step:
        """The function that lowers a text's case and strips its accents."""
        if self.preprocessor is not None:
            return self.preprocessor
        strip = _STRIPPERS[self.strip_accents] if isinstance(self.strip_accents, str) else self.strip_accents
        return _chained(str.lower if self.lowercase else None, strip)

    def build_tokenizer(self) -> Step:
        """The function that splits a text into words."""
        if self.tokenizer is not None:
            return self.tokenizer
        if self.token_pattern is None:
            raise InputError("token_pattern is None, and there is no tokenizer. Give one of the two.")
        is_default = self.token_pattern == DEFAULT_PATTERN
        pattern = _whole_words(self._is_chinese) if is_default else re.compile(self.token_pattern)
        if pattern.groups > 1:
            raise InputError("More than 1 capturing group in token pattern. Write the others as (?:...).")
        return _chained(_spaced if self._is_chinese else None, pattern.findall)

    def get_stop_words(self) -> frozenset[str] | None:
        """The words that are dropped."""
        if isinstance(self.stop_words, str):
            if self.stop_words != "english":
                raise InputError(f"{self.stop_words!r} is not a built-in stop list. Give a list of words.")
            return ENGLISH_STOP_WORDS
        return None if self.stop_words is None else frozenset(self.stop_words)

    def build_analyzer(self) -> Step:
        """The function from a document to its terms."""
        if callable(self.analyzer):
            return _chained(self.decode, self.analyzer)
        return _chained(self.decode, self.build_preprocessor(), self._build_splitter())

    def _build_splitter(self) -> Step:
        if self.analyzer == "word":
            return _chained(self.build_tokenizer(), partial(self._word_ngrams, stop_words=self.get_stop_words()))
        return {"char": self._char_ngrams, "char_wb": self._char_wb_ngrams}[self.analyzer]

    # These three keep scikit-learn's names, since subclasses in the wild call them.

    def _word_ngrams(self, tokens: Iterable[str], stop_words: Any = None) -> Iterable[str]:
        least, most = self.ngram_range
        if stop_words:
            tokens = [token for token in tokens if token not in stop_words]
        if most == 1:
            return tokens
        words = list(tokens)
        terms = [] if least else [""] * (len(words) + 1)
        for n in range(max(least, 1), min(most, len(words)) + 1):
            terms += words if n == 1 else map(" ".join, zip(*[words[skip:] for skip in range(n)], strict=False))
        return terms

    def _char_ngrams(self, text: str) -> list[str]:
        return _slices(re.sub(r"\s\s+", " ", text), *self.ngram_range)

    def _char_wb_ngrams(self, text: str) -> list[str]:
        least, most = self.ngram_range
        return [term for word in text.split() for term in _slices(f" {word} ", min(least, len(word) + 2), most)]

    @property
    def _is_chinese(self) -> bool:
        return getattr(self, "segment_", self.segment) == "chinese"

    def _replaced(self) -> Collection[str]:
        """The steps that a subclass or the instance has its own version of."""
        if _steps_of(type(self)) == _steps_of(Analysis) and vars(self).keys().isdisjoint(_STEPS):
            return ()  # asking name by name would be a tenth of the time for one document
        return [
            name for name in _STEPS if getattr(getattr(self, name), "__func__", None) is not getattr(Analysis, name)
        ]

    def _read(self, raw_documents: Any) -> tuple[list[Any], Cutter | Step]:
        """The documents, and what turns each into its terms. The first documents that it sees settle `segment_`."""
        documents, replaced = as_list(raw_documents), self._replaced()
        is_text = self.input == "content" and are_text(documents)
        if self.input == "content" and not is_text:
            documents = with_gaps_empty(documents)
        if callable(self.analyzer) or "build_analyzer" in replaced:
            self._settle_segment([])
            return documents, self.build_analyzer()

        if not is_text or "decode" in replaced:
            documents, is_text = list(map(self.decode, documents)), False
        is_custom = self.preprocessor is not None or "build_preprocessor" in replaced
        tokenizes = self.tokenizer is None and "build_tokenizer" not in replaced
        if not is_text and not is_custom and (tokenizes or self.lowercase):
            require_text(documents)
        if is_preprocessed := bool(is_custom or self.strip_accents):
            documents = list(map(self.build_preprocessor(), documents))
        self._settle_segment(documents if tokenizes and self.token_pattern == DEFAULT_PATTERN else [])

        lowercase = self.lowercase and not is_preprocessed
        is_built_in = tokenizes and _NGRAM_STEPS.isdisjoint(replaced)
        if not is_built_in or (cutter := self._cutter(lowercase)) is None:
            return documents, _chained(str.lower if lowercase else None, self._build_splitter())
        if is_preprocessed and not are_text(documents):
            require_text(documents, " after preprocessing")
        return list(map(word_spacer(), documents)) if self._is_chinese else documents, cutter

    def _settle_segment(self, texts: list[Any]) -> None:
        if "segment_" not in vars(self):
            is_wanted = self.analyzer == "word" and self.tokenizer is None and self.segment is not None
            is_chinese = is_wanted and (self.segment == "chinese" or is_unspaced_chinese(texts))
            self.segment_ = "chinese" if is_chinese else None

    def _cutter(self, lowercase: bool) -> Cutter | None:
        stop_words = self.get_stop_words() if self.analyzer == "word" else None
        dropped = frozenset(stop_words) if stop_words else None
        return _cutter_for(self.analyzer, *self.ngram_range, lowercase, self.token_pattern, self._is_chinese, dropped)

    def _warn_of_idle_parameters(self) -> None:
        is_set = {
            "preprocessor": self.preprocessor is not None,
            "ngram_range": tuple(self.ngram_range) != (1, 1),
            "stop_words": self.stop_words is not None,
            "token_pattern": self.token_pattern not in (None, DEFAULT_PATTERN),
            "tokenizer": self.tokenizer is not None,
            "segment": self.segment == "chinese",
        }
        if callable(self.analyzer):
            idle, reason = list(is_set), "'analyzer' is callable"
        elif self.analyzer != "word":
            idle, reason = ["stop_words", "token_pattern", "tokenizer", "segment"], "'analyzer' != 'word'"
        else:
            idle, reason = ["token_pattern", "segment"] * is_set["tokenizer"], "'tokenizer' is not None"
        for name in filter(is_set.get, idle):
            warnings.warn(f"The parameter {name!r} will not be used since {reason}", stacklevel=2)

    def _warn_of_broken_stop_words(self) -> None:
        """A stop word such as "don't" never matches, since the documents' "don't" has become "don"."""
        if self.analyzer != "word" or not (stop_words := self.get_stop_words()):
            return
        try:
            split = _chained(self.build_preprocessor(), self.build_tokenizer())
            strays = {token for word in stop_words for token in split(word) if token not in stop_words}
        except Exception:  # a user's function need not take a bare word
            return
        if strays:
            warnings.warn(
                f"Your stop_words may be inconsistent with your preprocessing: they split into {sorted(strays)}, "
                "which are not stop words.",
                stacklevel=2,
            )


def _chained(*steps: Step | None) -> Step:
    """One step after another, in a form that can be pickled."""
    given = [step for step in steps if step is not None]
    return given[0] if len(given) == 1 else partial(_apply, given)


def _apply(steps: list[Step], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


def _spaced(text: str) -> str:
    return word_spacer()(text)


def _slices(text: str, least: int, most: int) -> list[str]:
    return [text[at : at + n] for n in range(least, min(most, len(text)) + 1) for at in range(len(text) - n + 1)]


@cache
def _whole_words(keeps_lone_han: bool) -> re.Pattern[str]:
    """The default pattern as it is meant. `re` counts no mark as part of a word, and so breaks at each vowel sign."""
    # Ruling out ASCII first spares most words a walk through the long list of marks.
    rest = rf"(?:\w+|(?![\x00-\x7f])[{JOINERS}]*+[\w{marks()}])"
    return re.compile(rf"\w{rest}+" + rf"|(?=\w){HAN_CLASS}" * keeps_lone_han)


@lru_cache(maxsize=16)
def _cutter_for(
    unit: str, least: int, most: int, lowercase: bool, pattern: str | None, is_chinese: bool, stop_words: Any
) -> Cutter | None:
    """None if the kernels do not know such terms."""
    sizes = int(least), int(most)
    if not 1 <= least <= most:
        return None
    if unit in ("char", "char_wb"):
        return Cutter(unit, sizes, lowercase)
    if unit != "word" or not (shortest := _SHORTEST_WORD.get(str(pattern).removeprefix("(?u)"))):
        return None
    is_default = pattern == DEFAULT_PATTERN
    dropped = Lexicon.of(word for word in stop_words if isinstance(word, str)) if stop_words else None
    return Cutter("word", sizes, lowercase, shortest, is_default, is_default and is_chinese, dropped)
