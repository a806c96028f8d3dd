import pickle
import random
import re
import sys
from collections import Counter

import numpy as np
import pytest

from briskit import InputError
from briskit._engines.text import counting, lexicon
from briskit._engines.text.alphabet import alphabetical_order
from briskit._engines.text.characters import SPACE, WORD, kinds
from briskit._engines.text.cutting import Cutter
from briskit._engines.text.lexicon import Lexicon
from briskit._engines.text.spans import spans_of


def random_terms(count):
    """Many share their start, or differ only by zero bytes at the end."""
    draw = random.Random(0)
    starts = ["", "", "abcdefgh", "x" * 150]
    return [draw.choice(starts) + "".join(draw.choices("\0ab\xff\uffff😀", k=draw.randrange(9))) for _ in range(count)]


@pytest.mark.parametrize(("kind", "pattern"), [(WORD, r"\w"), (SPACE, r"\s")])
def test_every_character_is_of_the_kind_that_re_says(kind, pattern):
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    assert np.flatnonzero(kinds() & kind).tolist() == list(map(ord, re.findall(pattern, everything)))


def test_a_lexicon_numbers_terms_as_a_dict_does():
    terms, numbers, table = random_terms(30_000), {}, Lexicon()
    expected = [numbers.setdefault(term, len(numbers)) for term in terms[:20_000]]
    assert table.add(spans_of(terms[:20_000])).tolist() == expected
    for each in (table, pickle.loads(pickle.dumps(table))):
        assert each.terms() == list(numbers)
        assert each.find(spans_of(terms)).tolist() == [numbers.get(term, -1) for term in terms]


def test_long_terms_with_one_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(lexicon, "_keys", lambda terms: np.full(len(terms.starts), -7))
    terms = ["abcdefghij", "abcdefgh", "abcdefghik", "abcdefghijklmnopqrstuvwx", "abcdefghi"]
    assert Lexicon().add(spans_of(terms * 2)).tolist() == [0, 1, 2, 3, 4] * 2


def test_a_lexicon_refuses_to_pass_its_limit(monkeypatch):
    monkeypatch.setattr(lexicon, "MOST_BYTES", 10_000)
    with pytest.raises(InputError, match="10,000 bytes, which is the limit"):
        Lexicon().add(spans_of(random_terms(1000)))


def test_terms_sort_as_python_sorts_them():
    terms = list(dict.fromkeys(random_terms(20_000)))
    assert [terms[at] for at in alphabetical_order(spans_of(terms))] == sorted(terms)


@pytest.mark.parametrize("n_threads", [1, 2, 5])
def test_any_number_of_threads_counts_as_a_counter_does(n_threads, monkeypatch):
    monkeypatch.setattr(counting, "count_threads", lambda: n_threads)
    monkeypatch.setattr(counting, "_TERMS_A_BLOCK", 200)
    draw = np.random.default_rng(0)
    documents = [[f"w{rank}" for rank in draw.zipf(1.3, draw.integers(30))] for _ in range(3000)]
    table, corpus = counting.learn_terms(list(map(" ".join, documents)), Cutter("word", (1, 1)))
    totals = Counter(word for words in documents for word in words)
    assert list(zip(table.terms(), corpus.term_counts, strict=True)) == list(totals.items())
    holders = Counter(word for words in documents for word in set(words))
    assert corpus.document_counts.tolist() == [holders[word] for word in totals]
    values, columns, offsets = counting.stack(corpus.rows(np.arange(len(table), dtype=np.int32)), int, False, None)
    names = np.array(table.terms())[columns]
    for words, start, stop in zip(documents, offsets[:-1], offsets[1:], strict=True):
        assert dict(zip(names[start:stop], values[start:stop], strict=True)) == Counter(words)
