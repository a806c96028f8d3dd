"""The terms that have a column, and the counting of them in documents."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import compress, count, repeat
from typing import Any

import numpy as np

from briskit._engines.text.alphabet import alphabetical_order
from briskit._engines.text.counting import Block, Corpus, Rows, Tally, count_block, count_known, learn_terms
from briskit._engines.text.cutting import Cutter
from briskit._engines.text.lexicon import Lexicon
from briskit._errors import InputError
from briskit.feature_extraction._analysis import Step

# The kernels' terms stay bytes until somebody asks for them. A user's function may give any hashable values.
Terms = Lexicon | list[Any]

_TERMS_A_BLOCK = 1 << 16


class NoTermsError(InputError):
    """The vocabulary would be empty."""


class Vocabulary:
    """Terms in the order in which they were met, and the column of each."""

    def __init__(self, terms: Terms, columns: np.ndarray) -> None:
        self._terms, self.columns = terms, columns

    @classmethod
    def given(cls, vocabulary: Any) -> "Vocabulary":
        """From a mapping of terms to columns, or terms in the order of their columns."""
        if not isinstance(vocabulary, Mapping):
            listed = sorted(vocabulary) if isinstance(vocabulary, set | frozenset) else list(vocabulary)
            vocabulary = dict(zip(listed, count()))
            if len(vocabulary) < len(listed):
                repeated = next(term for column, term in enumerate(listed) if vocabulary[term] != column)
                raise InputError(f"Duplicate term in vocabulary: {repeated!r}.")
        if not vocabulary:
            raise InputError("An empty vocabulary was given. Leave it out to learn one.")
        if missing := set(range(len(vocabulary))).difference(vocabulary.values()):
            raise InputError(
                f"Vocabulary of size {len(vocabulary)} doesn't contain index {min(missing)}. "
                "Give each term a column of its own, from 0 up."
            )
        return cls(list(vocabulary), np.fromiter(vocabulary.values(), np.int32))

    def __len__(self) -> int:
        return len(self.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self._terms, self.columns)

    @cached_property
    def terms(self) -> list[Any]:
        return self._terms.terms() if isinstance(self._terms, Lexicon) else self._terms

    @cached_property
    def mapping(self) -> dict[Any, int]:
        """For the user, who may change it. Counting never reads it."""
        return dict(zip(self.terms, self.columns.tolist(), strict=True))

    def was_resized(self) -> bool:
        return "mapping" in vars(self) and len(self.mapping) != len(self)

    def names(self) -> np.ndarray:
        names = np.empty(len(self), object)
        names[self.columns] = np.fromiter(self.terms, object, len(self))
        return names

    def count(self, documents: list[Any], cut: Cutter | Step) -> list[Rows]:
        if isinstance(cut, Cutter):
            return count_known(documents, cut, *self._for_kernels)
        number_of = self._numbers.get
        blocks = _blocks(documents, cut, lambda terms: map(number_of, terms, repeat(-1)))
        return [count_block(block, self.columns) for block in blocks]

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        return dict(zip(self.terms, count()))

    @cached_property
    def _for_kernels(self) -> tuple[Lexicon, np.ndarray]:
        if isinstance(self._terms, Lexicon):
            return self._terms, self.columns
        is_text = [isinstance(term, str) for term in self._terms]
        return Lexicon.of(compress(self._terms, is_text)), self.columns[is_text]


def learn(
    documents: list[Any], cut: Cutter | Step, choose: Callable[[Corpus, Callable[[np.ndarray], np.ndarray]], np.ndarray]
) -> tuple[Vocabulary, list[Rows], np.ndarray]:
    """The vocabulary, the documents' counts, and for each column the number of documents that have it.

    `choose` names the term of each column. It gets the corpus, and a function that sorts terms alphabetically.
    """
    terms, corpus = learn_terms(documents, cut) if isinstance(cut, Cutter) else _learn_in_python(documents, cut)
    if not len(terms):
        raise NoTermsError(
            "The documents give an empty vocabulary. They may hold only stop words, or only words of one letter, "
            r"which token_pattern=r'\w+' keeps."
        )
    chosen = choose(corpus, partial(_sorted, terms))
    column_of_term = np.full(len(terms), -1, np.int32)
    column_of_term[chosen] = np.arange(len(chosen))
    is_kept = column_of_term >= 0
    if len(chosen) < len(terms):
        terms = Lexicon.of(terms.spans().take(is_kept)) if isinstance(terms, Lexicon) else [*compress(terms, is_kept)]
    return Vocabulary(terms, column_of_term[is_kept]), corpus.rows(column_of_term), corpus.document_counts[chosen]


def _sorted(terms: Terms, numbers: np.ndarray) -> np.ndarray:
    if isinstance(terms, Lexicon):
        return numbers[alphabetical_order(terms.spans().take(numbers))]
    return np.array(sorted(numbers.tolist(), key=terms.__getitem__), np.intp)


def _learn_in_python(documents: list[Any], analyze: Step) -> tuple[list[Any], Corpus]:
    numbers: dict[Any, int] = defaultdict(count().__next__)
    blocks, tally = list(_blocks(documents, analyze, partial(map, numbers.__getitem__))), Tally()
    for block in blocks:
        tally.add(block, len(numbers))
    return list(numbers), Corpus(blocks, [np.arange(len(numbers))], *tally.counts(len(numbers)))


def _blocks(documents: list[Any], analyze: Step, number: Callable[[Any], Iterable[int]]) -> Iterator[Block]:
    numbers: list[int] = []
    offsets = [0]
    for document in documents:
        if len(numbers) >= _TERMS_A_BLOCK:
            yield Block(np.fromiter(numbers, np.int32, len(numbers)), np.array(offsets, np.int64))
            numbers, offsets = [], [0]
        numbers += number(analyze(document))
        offsets.append(len(numbers))
    yield Block(np.fromiter(numbers, np.int32, len(numbers)), np.array(offsets, np.int64))
