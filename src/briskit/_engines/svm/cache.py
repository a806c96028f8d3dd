"""Rows of the kernel matrix that are kept between rounds, where reading them beats computing them again."""

from typing import Any

import numpy as np

from briskit._engines.svm.curves import Curve, padded
from briskit._engines.svm.grams import Given, GivenGram, Similarity, cost_of, gram_of, new_table

_COST_WORTH_KEEPING = 100


def is_costly(similarity: Similarity, points: Any) -> bool:
    return cost_of(similarity, points) > _COST_WORTH_KEEPING


def is_worth_keeping(similarity: Similarity, points: Any) -> bool:
    """Linear sources add up to a single row, so their sums need no kernel values."""
    return is_costly(similarity, points) and isinstance(similarity, Curve) and similarity.name != "linear"


class RowCache:
    """Rows that are not free make way, since they seldom move again.

    Dropping the least recently used would miss every time, as the rounds go through the free rows in turn.
    """

    def __init__(self, similarity: Similarity, points: Any, n_bytes: int) -> None:
        self._similarity, self._points, n_rows = similarity, points, points.shape[0]
        self._gram: Any = None
        self.n_slots = min(n_bytes // (8 * padded(n_rows)), n_rows) if is_worth_keeping(similarity, points) else 0
        self._table = new_table(self.n_slots, n_rows)
        self._slots, self._owners = np.full(n_rows, -1), np.empty(0, np.int64)

    def square(self, rows: np.ndarray, table: np.ndarray) -> None:
        """Fill `table` with the kernel values among these rows."""
        slots, points = self._slots[rows], self._points[rows]
        table[:, len(rows) :] = 0
        known, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        if len(known):
            GivenGram(Given(self._table), rows).fill(slots[known], table, known)
        if len(missing):
            gram_of(self._similarity, points).fill(points[missing] if len(known) else points, table, missing)

    def sums(self, rows: np.ndarray, weights: np.ndarray, is_free: np.ndarray) -> np.ndarray:
        """For every point, the weighted sum of its kernel values with these rows."""
        self._gram = self._gram or gram_of(self._similarity, self._points)
        if not self.n_slots:
            return self._gram.sums(self._points[rows], weights)
        self._admit(rows, is_free)
        is_kept = self._slots[rows] >= 0
        kept = GivenGram(Given(self._table), np.arange(len(is_free))).sums(self._slots[rows[is_kept]], weights[is_kept])
        return kept if is_kept.all() else kept + self._gram.sums(self._points[rows[~is_kept]], weights[~is_kept])

    def _admit(self, rows: np.ndarray, is_free: np.ndarray) -> None:
        missing = rows[self._slots[rows] < 0]
        missing = missing[np.argsort(~is_free[missing], kind="stable")]
        n_used = len(self._owners)
        unused = np.arange(n_used, min(n_used + len(missing), self.n_slots))
        is_idle = ~is_free
        is_idle[rows] = False
        taken = np.flatnonzero(is_idle[self._owners])[: max(np.count_nonzero(is_free[missing]) - len(unused), 0)]
        self._slots[self._owners[taken]] = -1
        slots = np.concatenate([unused, taken])
        admitted = missing[: len(slots)]
        self._owners = np.concatenate([self._owners, unused])
        self._slots[admitted], self._owners[slots] = slots, admitted
        if len(slots):
            self._gram.fill(self._points[admitted], self._table, slots)
