"""Putting TableEncoder's output together, in blocks of rows that stay in the cache."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._table_estimator import sparse_result
from briskit.preprocessing._one_hot import ones_at
from briskit.preprocessing._table_inputs import Input
from briskit.preprocessing._table_plan import Plan

_BLOCK_CELLS = 1 << 18


class Layout:
    """The plan's groups side by side, then the words. `crossed`, if given, stands in for the plan's statistics."""

    def __init__(self, plan: Plan, inputs: Sequence[Input]) -> None:
        ends = [0, *accumulate(len(list(group.labels(inputs))) for group in plan.groups)]
        self.plan, self.width = plan, ends[-1]
        pairs = zip(plan.groups, pairwise(ends), strict=True)
        self.spans = [(group, start, stop) for group, (start, stop) in pairs if start < stop]
        self.n_filled = sum(  # the most cells of a row that are not zero
            len(group.inputs) if group is plan.indicators else stop - start for group, start, stop in self.spans
        )

    def dense(self, matrix: np.ndarray, crossed: np.ndarray | None, words: list[Any]) -> np.ndarray:
        n_rows, first = len(matrix), self.width
        out = np.empty((n_rows, first + sum(tfidf.shape[1] for tfidf in words)))

        def fill(rows: slice) -> None:
            for group, start, stop in self.spans:
                self._write(group, matrix, crossed, rows, out[rows, start:stop])
            out[rows, self.width :] = 0

        in_parallel(fill, row_ranges(n_rows, out.shape[1], _BLOCK_CELLS), out.size)
        for tfidf in words:
            out[np.repeat(np.arange(n_rows), np.diff(tfidf.indptr)), first + tfidf.indices] = tfidf.data
            first += tfidf.shape[1]
        return out

    def sparse(self, matrix: np.ndarray, crossed: np.ndarray | None, words: list[Any]) -> Any:
        def make(group: Any, width: int, rows: slice) -> Any:
            if group is self.plan.indicators:
                return ones_at(group.places(matrix[rows]), width, np.float64, is_sparse=True)
            cells = np.empty((rows.stop - rows.start, width))
            self._write(group, matrix, crossed, rows, cells)
            return sparse.csr_array(cells)

        def make_block(rows: slice) -> Any:
            parts = [make(group, stop - start, rows) for group, start, stop in self.spans]
            return sparse.hstack([*parts, *(tfidf[rows] for tfidf in words)], format="csr")

        ranges = row_ranges(len(matrix), self.n_filled, _BLOCK_CELLS)
        blocks = in_parallel(make_block, ranges, len(matrix) * self.n_filled)
        return sparse_result("csr", sparse.vstack(blocks, format="csr"))

    def _write(self, group: Any, matrix: np.ndarray, crossed: np.ndarray | None, rows: slice, out: np.ndarray) -> None:
        if crossed is not None and group is self.plan.statistics:
            out[:] = crossed[rows]
        else:
            group.write(matrix[rows], out)
