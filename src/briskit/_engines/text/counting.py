"""From documents to the cells of a sparse matrix, a block of documents at a time.

To learn, each thread cuts its blocks into terms and numbers them in a lexicon of its own. The lexicons are merged in
the order of the blocks, which numbers the terms as one thread would have. The caller then gives each term a column
or none, and every block sorts and counts its columns. With a known lexicon, a block takes all steps at once.
"""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.text.cutting import Cutter
from briskit._engines.text.lexicon import Lexicon, lengthened
from briskit._engines.text.weighting import Weighting
from briskit._runtime import count_threads, run_tasks
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Int32s, Int64s, entry, size

_TERMS_A_BLOCK = 1 << 16  # roughly; a block's arrays then stay in the cache
_CHARACTERS_A_WORD = 6


class Block(NamedTuple):
    numbers: np.ndarray  # of every term of some documents, in order; -1 for an unknown one
    offsets: np.ndarray  # of the documents
    reader: int = 0  # whose numbers they are


class Rows(NamedTuple):
    """Some rows of a CSR matrix."""

    values: np.ndarray
    columns: np.ndarray
    offsets: np.ndarray


class Tally:
    """For each term: the last document that held it, how many did, and how often it occurred."""

    def __init__(self) -> None:
        self._cells, self._n_documents = np.zeros(0, np.int64), 0

    def add(self, block: Block, n_terms: int) -> None:
        if len(self._cells) < 3 * n_terms:
            self._cells = lengthened(self._cells, max(3 * n_terms, 2 * len(self._cells)))
        entry(_tally)(block.numbers, block.offsets, self._n_documents, self._cells)
        self._n_documents += len(block.offsets) - 1

    def counts(self, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
        """Of documents, and of occurrences."""
        return self._cells[1 : 3 * n_terms : 3], self._cells[2 : 3 * n_terms : 3]


class Corpus(NamedTuple):
    """Training documents as numbers. Terms are numbered in the order of their first occurrence."""

    blocks: list[Block]
    terms_of_readers: list[np.ndarray]  # the term that each of a reader's own numbers stands for
    document_counts: np.ndarray
    term_counts: np.ndarray

    @property
    def n_documents(self) -> int:
        return sum(len(block.offsets) - 1 for block in self.blocks)

    def rows(self, column_of_term: np.ndarray) -> list[Rows]:
        """Uses up the blocks, so that memory never holds both them and the counts."""
        columns = [column_of_term[terms] for terms in self.terms_of_readers]
        waiting = dict(enumerate(self.blocks))
        self.blocks.clear()

        def count_one(index: int, worker: int) -> Rows:
            block = waiting.pop(index)
            return count_block(block, columns[block.reader])

        return _each(count_one, len(waiting))


def learn_terms(documents: list[str], cutter: Cutter) -> tuple[Lexicon, Corpus]:
    parts = _parts(documents, cutter)
    n_readers = min(count_threads(), len(parts))
    lexicons, tallies = [Lexicon() for _ in range(n_readers)], [Tally() for _ in range(n_readers)]

    def read(index: int, reader: int) -> tuple[Block, slice]:
        lexicon, n_known = lexicons[reader], len(lexicons[reader])
        terms, offsets = cutter.cut(documents[parts[index]])
        block = Block(lexicon.add(terms), offsets, reader)
        tallies[reader].add(block, len(lexicon))
        return block, slice(n_known, len(lexicon))

    results = run_tasks(read, len(parts), n_readers)
    blocks = [block for block, _ in results]
    if n_readers == 1:
        n_terms = len(lexicons[0])
        return lexicons[0], Corpus(blocks, [np.arange(n_terms)], *tallies[0].counts(n_terms))

    spans, sizes = [lexicon.spans() for lexicon in lexicons], list(map(len, lexicons))
    lexicons.clear()  # their slots are the larger part of them
    merged = Lexicon(min(sum(sizes), 2 * max(sizes)))
    terms_of_readers = [np.empty(n_terms, np.int32) for n_terms in sizes]
    for block, new in results:
        terms_of_readers[block.reader][new] = merged.add(spans[block.reader].take(new))
    totals = np.zeros((2, len(merged)), np.int64)
    for terms, tally in zip(terms_of_readers, tallies, strict=True):
        for total, counts in zip(totals, tally.counts(len(terms)), strict=True):
            np.add.at(total, terms, counts)
    return merged, Corpus(blocks, terms_of_readers, totals[0], totals[1])


def count_known(documents: list[str], cutter: Cutter, lexicon: Lexicon, column_of_term: np.ndarray) -> list[Rows]:
    def count(some: list[str]) -> Rows:
        terms, offsets = cutter.cut(some)
        return count_block(Block(lexicon.find(terms), offsets), column_of_term)

    if len(documents) == 1:
        return [count(documents)]
    parts = _parts(documents, cutter)
    return _each(lambda index, worker: count(documents[parts[index]]), len(parts))


def count_block(block: Block, column_of_term: np.ndarray) -> Rows:
    """One vectorised sort of (row, column) pairs orders all rows, and brings the repeats of a term together."""
    pairs, offsets = np.empty(len(block.numbers), np.int64), np.zeros(len(block.offsets), np.int64)
    pairs = pairs[: entry(_list_pairs)(block.numbers, block.offsets, column_of_term, pairs, offsets)]
    pairs.sort()
    counts, columns = np.empty(len(pairs), np.int32), np.empty(len(pairs), np.int32)
    n_cells = entry(_count_repeats)(pairs, counts, columns, offsets)
    return Rows(counts[:n_cells].copy(), columns[:n_cells].copy(), offsets)


def stack(parts: list[Rows], dtype: Any, is_binary: bool, weighting: Weighting | None) -> Rows:
    """All rows, with their final values. Uses up `parts`."""
    if len(parts) == 1 and len(parts[0].columns) < 2**31:
        counts, columns, offsets = parts.pop()
        values = np.ones(len(counts), dtype) if is_binary else counts.astype(dtype)
        if weighting is not None:
            weighting.apply(values, columns, offsets)
        return Rows(values, columns, offsets.astype(np.int32))
    first_cells = list(accumulate((len(part.columns) for part in parts), initial=0))
    first_rows = list(accumulate((len(part.offsets) - 1 for part in parts), initial=0))
    n_cells = first_cells[-1]
    index_type = np.int32 if n_cells < 2**31 else np.int64
    whole = Rows(np.empty(n_cells, dtype), np.empty(n_cells, index_type), np.zeros(first_rows[-1] + 1, index_type))
    waiting = dict(enumerate(parts))
    parts.clear()

    def place(index: int, worker: int) -> None:
        part, cells = waiting.pop(index), slice(first_cells[index], first_cells[index + 1])
        whole.values[cells] = 1 if is_binary else part.values
        whole.columns[cells] = part.columns
        whole.offsets[first_rows[index] + 1 : first_rows[index + 1] + 1] = part.offsets[1:] + cells.start
        if weighting is not None:
            weighting.apply(whole.values[cells], part.columns, part.offsets)

    _each(place, len(waiting))
    return whole


def _each(task: Callable[[int, int], Any], n_blocks: int) -> list[Any]:
    return run_tasks(task, n_blocks, count_threads() if n_blocks > 1 else 1)


def _parts(documents: list[str], cutter: Cutter) -> list[slice]:
    """At least one, and none that splits a document."""
    if not documents:
        return [slice(None)]
    n_sizes = min(cutter.sizes[1] - cutter.sizes[0] + 1, 64)
    n_characters = _TERMS_A_BLOCK * (_CHARACTERS_A_WORD if cutter.unit == "word" else 1) // n_sizes
    ends = np.cumsum(np.fromiter(map(len, documents), np.int64, len(documents)) + 1)
    cuts = {0, *ends.searchsorted(np.arange(n_characters, ends[-1], n_characters)).tolist(), len(documents)}
    return [slice(*pair) for pair in pairwise(sorted(cuts))]


@kernel
def _tally(numbers: Int32s, offsets: Int64s, n_earlier: int, cells: Int64s) -> None:
    for row in range(1, size(offsets)):
        for place in range(offsets[row - 1], offsets[row]):
            cell = 3 * numbers[place]
            if cell >= 0:
                cells[cell + 1] += cells[cell] != n_earlier + row
                cells[cell + 2] += 1
                cells[cell] = n_earlier + row


@kernel
def _list_pairs(numbers: Int32s, offsets: Int64s, column_of_term: Int32s, pairs: Int64s, pair_offsets: Int64s) -> int:
    n_pairs = 0
    for row in range(1, size(offsets)):
        for place in range(offsets[row - 1], offsets[row]):
            column = column_of_term[numbers[place]] if numbers[place] >= 0 else -1
            pairs[n_pairs] = row << 32 | column
            n_pairs += column >= 0
        pair_offsets[row] = n_pairs
    return n_pairs


@kernel
def _count_repeats(pairs: Int64s, counts: Int32s, columns: Int32s, offsets: Int64s) -> int:
    """Turns `offsets` from those of pairs into those of cells."""
    n_cells = start = count = before = 0
    for row in range(1, size(offsets)):
        for place in range(start, offsets[row]):
            is_new = pairs[place] != before
            n_cells += is_new
            count, before = 1 if is_new else count + 1, pairs[place]
            counts[n_cells - 1], columns[n_cells - 1] = count, before & 0xFFFFFFFF
        start, offsets[row] = offsets[row], n_cells
    return n_cells
