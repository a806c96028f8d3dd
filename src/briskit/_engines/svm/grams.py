"""Kernel values between fixed *points* and any *sources*, on all threads.

Points and sources are rows of one kind: float64 in C order, canonical CSR, or row numbers in a given matrix.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.distance.panels import pack
from briskit._engines.distance.sparse import SparseRows
from briskit._engines.distance.tiles import Formula
from briskit._engines.svm.curves import Curve, Meter, measure, padded
from briskit._engines.svm.sums import SOURCES_IN_TILE, Terms, add_rows, sum_over_panels
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import Floats, Int64s, entry, on_cache_line, size, tail

Result = TypeVar("Result")

# Work is counted in columns of one dense kernel value.
_COST_OF_CURVE, _COST_OF_SPARSE, COST_OF_LOOKUP = 24, 200, 50
_WORK_OF_TASK = 1 << 25  # about half a millisecond
_WORK_OF_CELL = 256  # of the cells by which `in_parallel` judges
_VALUES_IN_CACHE = 1 << 17
_MOST_PARTIAL_SUMS = 16
_NO_OFFSET = np.zeros(1)
_ROUNDING_OF_FLOAT32 = 1e-6
_ROWS_OF_STRIP = 64


class Given(NamedTuple):
    """In place of a curve: its values between all rows, float64 in C order."""

    matrix: np.ndarray
    bytes_of_cache: int = 0  # that it takes up


Similarity: TypeAlias = Curve | Given


def quickest_form(points: Any) -> Any:
    """Sparse rows that are a quarter full are little larger when dense, and several times quicker."""
    is_full = not isinstance(points, np.ndarray) and 4 * points.nnz >= points.shape[0] * points.shape[1]
    return points.toarray() if is_full else points


def symmetric(values: np.ndarray) -> np.ndarray:
    """Only the symmetric part of a kernel matrix is in the objective, and any other can send the solver in circles."""
    values, n_rows = np.ascontiguousarray(values, np.float64), len(values)
    slack = _ROUNDING_OF_FLOAT32 * float(np.abs(values.diagonal()).max())

    def work(part: slice) -> int:
        return entry(_count_lopsided)(values, n_rows, part.start, part.stop, slack)

    if any(in_pieces(work, n_rows, n_rows * COST_OF_LOOKUP, _ROWS_OF_STRIP, _ROWS_OF_STRIP)):
        return np.add(values, values.T, order="C") / 2
    return values


def gram_of(similarity: Similarity, points: Any) -> "GivenGram | DenseGram | SparseGram":
    if isinstance(similarity, Given):
        return GivenGram(similarity, points)
    return DenseGram(similarity, points) if isinstance(points, np.ndarray) else SparseGram(similarity, points)


def cost_of(similarity: Similarity, points: Any) -> int:
    """Of one kernel value."""
    if isinstance(similarity, Given):
        return COST_OF_LOOKUP
    return points.shape[1] + _COST_OF_CURVE if isinstance(points, np.ndarray) else _COST_OF_SPARSE


def diagonal_of(similarity: Similarity, points: Any) -> np.ndarray:
    """Each point's kernel value with itself."""
    if isinstance(similarity, Given):
        return similarity.matrix[points, points]
    n_rows = points.shape[0]
    if similarity.name == "rbf":
        return np.ones(n_rows)
    values = np.zeros(padded(n_rows))
    is_dense = isinstance(points, np.ndarray)
    values[:n_rows] = np.einsum("ij,ij->i", points, points) if is_dense else points.multiply(points).sum(axis=1)
    similarity.bend(values, n_rows)
    return values[:n_rows]


def cells_and_places(similarity: Similarity, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A matrix, and each point's row in it."""
    return (similarity.matrix, points) if isinstance(similarity, Given) else (points, np.arange(len(points)))


def new_table(n_sources: int, n_points: int) -> np.ndarray:
    """Room for kernel values, whose rows are whole panels."""
    return on_cache_line(n_sources * padded(n_points), np.float64).reshape(n_sources, padded(n_points))


def in_pieces(work: Callable[[slice], Result], count: int, cost: int, step: int = 1, most: int = 0) -> list[Result]:
    """`work` on slices of `count` items that each have this `cost`. A slice is a multiple of `step` long."""
    length = max(min(_WORK_OF_TASK // max(cost, 1), most or count) // step, 1) * step
    return in_parallel(work, row_ranges(count, 1, length), count * cost // _WORK_OF_CELL)


class DenseGram:
    def __init__(self, curve: Curve, points: np.ndarray) -> None:
        self._curve, self._panels, self._cost = curve, pack(points), cost_of(curve, points)
        self._points, (self._n_rows, self._n_columns) = points, points.shape

    def fill(self, sources: np.ndarray, table: np.ndarray, slots: np.ndarray) -> None:
        """`table[slots[source], point]`. If the sources are the points themselves, each pair is measured once."""
        mirrors = sources is self._points and bool((slots == np.arange(len(slots))).all())

        def work(part: slice) -> None:
            meter, tile = self._curve.meter(self._n_columns), new_table(SOURCES_IN_TILE, PANEL)
            entry(_fill)(meter, sources[part], self._panels, tile, table, slots[part], self._n_rows * mirrors)

        in_pieces(work, len(sources), self._n_rows * self._cost, PANEL)

    def sums(self, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each point, the weighted sum of its kernel values with the sources."""
        if self._curve.name == "linear":
            sources, weights = np.einsum("i,ij->j", weights, sources)[None], np.ones(1)
        terms, out = Terms.of_one_output(np.arange(len(sources)), weights), np.empty(self._n_rows)

        def work(part: slice) -> None:
            panels = self._panels[part.start // PANEL :]
            sum_over_panels(self._curve.meter(self._n_columns), sources, terms, _NO_OFFSET, panels, out[part])

        in_pieces(work, self._n_rows, len(sources) * self._cost, PANEL)
        return out


class SparseGram:
    """It has the methods of `DenseGram`."""

    def __init__(self, curve: Curve, points: Any) -> None:
        self._curve, self._points, self._n_rows = curve, points, points.shape[0]
        self._rows = SparseRows(points, Formula(curve.fold))
        self.sources_at_once = max(_VALUES_IN_CACHE // max(self._n_rows, 1), 8)

    def values(self, sources: Any) -> np.ndarray:
        """(source, point), on the calling thread."""
        count = sources.shape[0] * self._n_rows
        values = np.empty(padded(count))
        self._rows.fill(sources, values)
        values[count:] = 0
        self._curve.bend(values, count)
        return values[:count].reshape(sources.shape[0], self._n_rows)

    def fill(self, sources: Any, table: np.ndarray, slots: np.ndarray) -> None:
        def work(part: slice) -> None:
            table[slots[part], : self._n_rows] = self.values(sources[part])

        in_pieces(work, len(slots), self._n_rows * _COST_OF_SPARSE, self.sources_at_once)

    def sums(self, sources: Any, weights: np.ndarray) -> np.ndarray:
        if self._curve.name == "linear":
            return self._points @ (sources.T @ weights)
        parts = row_ranges(len(weights), 1, self.sources_at_once)

        def work(first: int) -> np.ndarray:
            out = np.zeros(self._n_rows)
            for part in parts[first : first + share]:
                terms = Terms.of_one_output(np.arange(part.stop - part.start), weights[part])
                entry(add_rows)(self.values(sources[part]), self._n_rows, *terms, 0, self._n_rows, out)
            return out

        # In waves, so that few partial sums wait in memory. Their order is fixed, whatever the threads.
        share, total = 2, np.zeros(self._n_rows)
        for wave in row_ranges(len(parts), 1, share * _MOST_PARTIAL_SUMS):
            total += sum(in_parallel(work, range(wave.start, wave.stop, share), len(weights) * self._n_rows))
        return total


class GivenGram:
    """It has the methods of `DenseGram`."""

    def __init__(self, given: Given, points: np.ndarray) -> None:
        self._matrix, self._points = given.matrix, points

    def fill(self, sources: np.ndarray, table: np.ndarray, slots: np.ndarray) -> None:
        def work(part: slice) -> None:
            stride = self._matrix.shape[1]
            entry(_pick_rows)(self._matrix, stride, sources[part], self._points, table, table.shape[1], slots[part])

        in_pieces(work, len(sources), len(self._points) * COST_OF_LOOKUP)

    def sums(self, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        terms, out = Terms.of_one_output(sources, weights), np.zeros(self._matrix.shape[1])

        def work(part: slice) -> None:
            entry(add_rows)(self._matrix, len(out), *terms, part.start, part.stop, out)

        in_pieces(work, len(out), len(sources) * COST_OF_LOOKUP, 16 * PANEL)
        return out[self._points]


@kernel
def _fill(
    meter: Meter, sources: Floats, panels: Floats, tile: Floats, table: Floats, slots: Int64s, n_mirrored: int
) -> None:
    n_columns = meter.search.n_columns
    width = size(panels) // n_columns
    for first in range(0, size(slots), SOURCES_IN_TILE):
        count = min(SOURCES_IN_TILE, size(slots) - first)
        for at in range(slots[first] if n_mirrored else 0, width, PANEL):
            measure(meter, tail(sources, first * n_columns), count, tail(panels, at * n_columns), PANEL, tile)
            for source in range(count):
                store(table, slots[first + source] * width + at, load_panel(tile, source * PANEL))
            for lane in range(min(PANEL, n_mirrored - at)):
                line = tail(table, (at + lane) * width + slots[first])
                for source in range(count):
                    line[source] = tile[source * PANEL + lane]


@kernel
def _pick_rows(
    matrix: Floats, stride: int, sources: Int64s, columns: Int64s, table: Floats, width: int, slots: Int64s
) -> None:
    for at in range(size(sources)):
        row, out = tail(matrix, sources[at] * stride), tail(table, slots[at] * width)
        for place in range(size(columns)):
            out[place] = row[columns[place]]


@kernel
def _count_lopsided(matrix: Floats, n_rows: int, first: int, last: int, slack: float) -> int:
    """Cells of a strip of rows, from the diagonal on, that differ from their mirror images."""
    count, strip = 0, tail(matrix, first * n_rows)
    for other in range(first, n_rows):
        line, column = tail(matrix, other * n_rows + first), tail(strip, other)
        for at in range(last - first):
            count += abs(line[at] - column[at * n_rows]) > slack
    return count
