"""Columns that say what another column says."""

from collections.abc import Iterator, Sequence

import numpy as np

from briskit._engines.columns.numbers import in_parallel
from briskit._table import Kind
from briskit._table.readings import Reading
from briskit.workflows.profiling._scores import mid_ranks
from briskit.workflows.profiling.results import Repeat

MOST_COLUMNS = 2000  # the work grows with the square of their number

_STRONG = 0.95
_FEWEST_ROWS = 10  # that differ from the commonest value: fewer agree by chance
_MOST_LEVELS = 1000
_ALIKE_PRINTS = 0.6
_CANDIDATES = 5


def find_repeats(readings: Sequence[Reading], rows: np.ndarray) -> tuple[Repeat, ...]:
    """For each column that varies, the earlier one that it repeats best. Only copies are checked beyond `rows`."""
    sample = in_parallel(lambda each: each.take(rows), readings, len(rows) * len(readings))
    found = {repeat.column: repeat for repeat in _copies(readings, sample)}
    if len(readings) <= MOST_COLUMNS:
        others = [each for each in sample if each.name not in found and each.keys is None]
        for repeat in (*_correlated([each for each in others if each.kind is not Kind.CATEGORY]), *_recoded(others)):
            found.setdefault(repeat.column, repeat)
    return tuple(found[each.name] for each in readings if each.name in found)


def _copies(readings: Sequence[Reading], sample: Sequence[Reading]) -> Iterator[Repeat]:
    originals: dict[int, list[Reading]] = {}
    for reading, part in zip(readings, sample, strict=True):
        cells = np.fmin(part.identity, np.inf) + 0.0  # one kind of gap, and one zero
        alike = originals.setdefault(hash((reading.column.levels, cells.tobytes())), [])
        if same := [each for each in alike if np.array_equal(each.identity, reading.identity, equal_nan=True)]:
            yield Repeat(reading.name, same[0].name, "copy", 1.0)
        else:
            alike.append(reading)


def _correlated(sample: Sequence[Reading]) -> Iterator[Repeat]:
    """By ranks, so that a logarithm is found and a shared outlier is not. Each pair is judged on the rows it shares."""
    if len(sample) < 2:
        return
    ranks = np.array(in_parallel(lambda each: mid_ranks(each.values), sample, 8 * len(sample) * len(sample[0].values)))
    coverage = np.mean(ranks == ranks, axis=1)
    # With gaps at the middle rank, a correlation shrinks by up to the root of the two columns' coverage.
    hints = _cosines(np.nan_to_num(ranks - 0.5)) / np.sqrt(np.outer(coverage, coverage).clip(1e-9))
    for later, candidates in _candidates(hints, 0.8 * _STRONG):
        strengths = [_rank_correlation(ranks[later], ranks[at]) for at in candidates]
        best = int(np.abs(strengths).argmax())
        if abs(strengths[best]) >= _STRONG:
            yield Repeat(sample[later].name, sample[candidates[best]].name, "correlated", strengths[best])


def _rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Of two columns' ranks, which the shared rows need anew if there are gaps."""
    shared = (one == one) & (other == other)
    if not shared.all():
        if shared.sum() < max(_FEWEST_ROWS, min((one == one).sum(), (other == other).sum()) / 2):
            return 0.0
        one, other = mid_ranks(one[shared]), mid_ranks(other[shared])
    # A value that nearly all rows have is in the first row or in one of the next few.
    if min(np.count_nonzero(each != value) for each in (one, other) for value in each[:_FEWEST_ROWS]) < _FEWEST_ROWS:
        return 0.0
    return round(float(_cosines(np.array([one, other]) - 0.5)[0, 1]), 12)


def _recoded(sample: Sequence[Reading]) -> Iterator[Repeat]:
    """Pairs whose values stand for each other, of which one at least is a category.

    Each row gets a random number, and each level the scaled sum of its rows' numbers. Columns that group the rows alike
    then have like prints, whatever their levels are called, so one product of matrices finds the pairs worth a table.
    """
    if not any(each.kind is Kind.CATEGORY for each in sample):
        return
    coded = [(each, np.unique(each.values, return_inverse=True)[1]) for each in sample]
    coded = [(each, codes) for each, codes in coded if 0 < codes.max() < min(_MOST_LEVELS, len(codes) / 4)]
    if len(coded) < 2:
        return
    noise = np.random.default_rng(0).normal(size=len(coded[0][1]))
    noise -= noise.mean()
    hints = _cosines(np.array([(np.bincount(codes, noise) / np.bincount(codes))[codes] for _, codes in coded]))
    is_category = np.array([each.kind is Kind.CATEGORY for each, _ in coded])
    for later, candidates in _candidates(hints * (is_category | is_category[:, None]), _ALIKE_PRINTS):
        strengths = [_agreement(coded[later][1], coded[at][1]) for at in candidates]
        best = int(np.argmax(strengths))
        if strengths[best] >= _STRONG:
            yield Repeat(coded[later][0].name, coded[candidates[best]][0].name, "recoded", strengths[best])


def _agreement(one: np.ndarray, other: np.ndarray) -> float:
    """Goodman and Kruskal's lambda, in its weaker direction."""
    width = other.max() + 1
    table = np.bincount(one * width + other, minlength=(one.max() + 1) * width).reshape(-1, width)
    wrong_alone = len(one) - np.array([table.sum(axis=0).max(), table.sum(axis=1).max()])
    wrong_if_told = len(one) - np.array([table.max(axis=1).sum(), table.max(axis=0).sum()])
    return 0.0 if wrong_alone.min() < _FEWEST_ROWS else float(1 - (wrong_if_told / wrong_alone).max())


def _cosines(vectors: np.ndarray) -> np.ndarray:
    products = vectors @ vectors.T
    lengths = np.sqrt(products.diagonal()).clip(1e-100)
    return np.asarray(products / lengths / lengths[:, None])


def _candidates(hints: np.ndarray, least: float) -> Iterator[tuple[int, list[int]]]:
    """Each column that has strong hints about earlier columns, and the likeliest of those."""
    sizes = np.tril(np.abs(hints).round(9), -1)
    for later in np.flatnonzero(sizes.max(axis=1) >= least).tolist():
        likeliest = np.argsort(-sizes[later], kind="stable")[:_CANDIDATES]
        yield later, likeliest[sizes[later, likeliest] >= least].tolist()
