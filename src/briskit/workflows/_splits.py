"""Dividing rows into parts, so that no score profits from the order of a file or from copied rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

Split = tuple[np.ndarray, np.ndarray]

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, with bits in no pattern: 2**64 over the golden ratio
_CHANCE_TWINS = 0.1
_MOST_ROWS_FOR_EACH_DISTINCT = 5


def split_rows(groups: np.ndarray, classes: np.ndarray | None, n_parts: int, seed: int) -> list[Split]:
    """Training and test rows for each part. A group stays whole, and each class is spread evenly.

    Groups are shuffled, sorted by their rarest class and dealt out in turn. Unlike scikit-learn's stratified splitters,
    that takes classes of any size, one row included, and is quick for a million groups.
    """
    groups = _in_order_of_appearance(groups)
    n_groups = int(groups.max()) + 1
    order = np.random.default_rng(seed).permutation(n_groups)
    if classes is not None:
        classes = _in_order_of_appearance(classes)
        rarity = np.bincount(classes).argsort(kind="stable").argsort()
        strata = np.full(n_groups, len(rarity), dtype=np.int16)
        np.minimum.at(strata, groups, rarity[classes].astype(np.int16))
        order = order[strata[order].argsort(kind="stable")]
    parts = np.empty(n_groups, dtype=np.intp)
    # The first part, which may be the one held out, is dealt to last: the very rarest rows are needed to learn from.
    parts[order] = np.arange(1, n_groups + 1) % n_parts
    return list(PredefinedSplit(parts[groups]).split())


def _in_order_of_appearance(codes: np.ndarray) -> np.ndarray:
    """So that neither the type nor the spelling of a label changes the parts."""
    _, first_rows, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return first_rows.argsort().argsort()[inverse]


def group_copies(matrix: np.ndarray, texts: Mapping[int, Any] | None = None) -> np.ndarray:
    """A group for each row, shared only by copies: a model that has seen one of them knows the others by heart.

    Rows may also be equal just because their values are common. New rows will repeat those too, so they stay apart:
    where chance explains a twin, and in a table that is mostly repeats.
    """
    if texts:  # each stands for two columns, since it takes several words to agree by chance
        matrix = np.column_stack([matrix, *[each.rank("dense").to_numpy() for each in texts.values()] * 2])
    alone = np.arange(len(matrix))
    _, first_rows, kinds, counts = np.unique(
        _hash_rows(matrix), return_index=True, return_inverse=True, return_counts=True
    )
    if len(counts) == len(matrix) or len(counts) * _MOST_ROWS_FOR_EACH_DISTINCT < len(matrix):
        return alone
    repeated = np.flatnonzero(counts > 1)
    twins_by_chance = np.full(len(repeated), float(len(matrix)))  # if the columns were independent
    for values in matrix.T:
        distinct, frequencies = np.unique(values, return_counts=True)
        twins_by_chance *= frequencies[np.searchsorted(distinct, values[first_rows[repeated]])] / len(matrix)
    is_copied = np.zeros(len(counts), dtype=bool)
    is_copied[repeated] = twins_by_chance < _CHANCE_TWINS
    return np.where(is_copied[kinds], first_rows[kinds], alone)


def _hash_rows(matrix: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(matrix), dtype=np.uint64)
    for values in matrix.T:
        plain = values.astype(np.float64) + 0.0  # one zero,
        plain[np.isnan(plain)] = np.inf  # and one kind of gap
        hashes ^= plain.view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MIXER
    return hashes
