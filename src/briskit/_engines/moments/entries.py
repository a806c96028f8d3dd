"""Products with a canonical CSR matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from briskit._engines.columns.numbers import in_parallel
from briskit._engines.moments.tiles import read, write
from briskit._runtime.jit import kernel
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, float_lanes, fused
from briskit._runtime.structs import Floats, Int32s, Int64s, aligned, entry, size, start_of, tail

_ENTRIES_OF_PART, _MOST_PARTS = 1 << 16, 8
_UNWEIGHTED = np.empty(0)


class Entries(NamedTuple):
    """A matrix's arrays in the kernels' types."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    n_columns: int

    @classmethod
    def of(cls, matrix: Any, values: np.ndarray | None = None) -> Self:
        """`values` take the place of a CSR matrix's own."""
        if isinstance(matrix, cls):
            return matrix
        starts, columns = np.ascontiguousarray(matrix.indptr, np.int64), np.ascontiguousarray(matrix.indices, np.int32)
        values = np.ascontiguousarray(matrix.data if values is None else values, np.float64)
        return cls(starts, columns, values, matrix.shape[1])

    def part(self, rows: slice) -> Self:
        starts = self.starts[rows.start : rows.stop + 1]
        entries = slice(starts[0], starts[-1])
        return self._replace(starts=starts - starts[0], columns=self.columns[entries], values=self.values[entries])

    def each_part(self, work: Callable[[int, int], Any], n_cells: int = 0) -> list[Any]:
        """`work(first row, stop)` for ranges with equal entries, few enough that each can keep `n_cells` sums."""
        n_entries, n_rows = len(self.values), len(self.starts) - 1
        n_parts = min(_MOST_PARTS, n_entries // max(_ENTRIES_OF_PART, 16 * n_cells))
        if n_parts < 2:
            return [work(0, n_rows)]
        n_parts = 1 << n_parts.bit_length() - 1
        cuts = [*self.starts.searchsorted(np.arange(n_parts) * n_entries // n_parts).tolist(), n_rows]
        return in_parallel(lambda part: work(cuts[part], cuts[part + 1]), range(n_parts), n_entries)


def times(matrix: Any, factors: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """`matrix @ factors.T + offsets`, with the bits that a dense table gets."""
    entries, n_outputs = Entries.of(matrix), len(factors)
    result = np.empty((len(entries.starts) - 1, n_outputs))
    if n_outputs < 3 or len(entries.values) < entries.n_columns:
        multiply, factors = entry(_times), np.ascontiguousarray(factors)
    else:
        multiply, factors = entry(_times_lanes), _padded(factors.T)
    entries.each_part(lambda first, stop: multiply(first, stop, *entries, factors, offsets, result))
    return result


def transposed_times(matrix: Any, factors: np.ndarray) -> np.ndarray:
    """`matrix.T @ factors`, for (rows, outputs) of them."""
    entries, n_outputs = Entries.of(matrix), factors.shape[1]
    factors = np.ascontiguousarray(factors) if n_outputs == 1 else _padded(factors)

    def add(first: int, stop: int) -> np.ndarray:
        sums = _zeros(entries.n_columns, factors.shape[1])
        entry(_add_rows)(first, stop, *entries, factors, sums)
        return sums

    return _sum(entries.each_part(add, entries.n_columns))[:, :n_outputs]


def scatter_times(entries: Entries, factors: np.ndarray, offsets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """`(weights * times(entries, factors, offsets)).T @ matrix`, adding each row while it is still in cache."""
    by_row, n_outputs = _UNWEIGHTED if weights is None else weights, len(factors)
    if n_outputs > 1:
        factors, offsets = _padded(factors.T), _padded(offsets[None])

    def add(first: int, stop: int) -> np.ndarray:
        sums = _zeros(entries.n_columns, offsets.size)
        entry(_add_scaled_rows)(first, stop, *entries, by_row, np.ascontiguousarray(factors), offsets, sums)
        return sums

    return _sum(entries.each_part(add, entries.n_columns * (1 + offsets.size // WIDTH)))[:, :n_outputs].T


def products(entries: Entries, weights: np.ndarray | None) -> np.ndarray:
    """`matrix.T @ (weights * matrix)`, dense."""
    by_row = _UNWEIGHTED if weights is None else np.ascontiguousarray(weights)

    def add(first: int, stop: int) -> np.ndarray:
        sums = np.zeros((entries.n_columns,) * 2)
        entry(_add_pairs)(first, stop, *entries, by_row, sums)
        return sums

    upper = _sum(entries.each_part(add, entries.n_columns**2 // 16))
    return upper + np.triu(upper, 1).T


def _sum(parts: list[np.ndarray]) -> np.ndarray:
    for part in parts[1:]:
        parts[0] += part
    return parts[0]


def _zeros(n_rows: int, width: int) -> np.ndarray:
    """Eight lanes that are met at random should cost one cache line, not two."""
    return aligned(n_rows * width, np.float64).reshape(n_rows, width)


def _padded(matrix: np.ndarray) -> np.ndarray:
    padded = _zeros(len(matrix), -(-matrix.shape[1] // WIDTH) * WIDTH)
    padded[:, : matrix.shape[1]] = matrix
    return padded


@kernel
def _times(
    first: int,
    stop: int,
    starts: Int64s,
    columns: Int32s,
    values: Floats,
    n_columns: int,
    factors: Floats,
    offsets: Floats,
    result: Floats,
) -> None:
    for row in range(first, stop):
        for output in range(size(offsets)):
            total = 0.0
            for at in range(starts[row], starts[row + 1]):
                total = fused(values[at], factors[output * n_columns + columns[at]], total)
            result[row * size(offsets) + output] = total + offsets[output]


@kernel
def _times_lanes(
    first: int,
    stop: int,
    starts: Int64s,
    columns: Int32s,
    values: Floats,
    n_columns: int,
    factors: Floats,
    offsets: Floats,
    result: Floats,
) -> None:
    """`factors` are (columns, outputs), padded to whole lanes."""
    width, n_outputs = size(factors) // n_columns, size(offsets)
    for row in range(first, stop):
        for output in range(0, n_outputs, WIDTH):
            totals = float_lanes(0.0)
            for at in range(starts[row], starts[row + 1]):
                totals = fused(values[at], load(factors, columns[at] * width + output), totals)
            totals += read(start_of(offsets) + output * 8, n_outputs - output, False)
            write(start_of(tail(result, row * n_outputs + output)), n_outputs - output, False, totals)


@kernel
def _add_rows(
    first: int,
    stop: int,
    starts: Int64s,
    columns: Int32s,
    values: Floats,
    n_columns: int,
    factors: Floats,
    sums: Floats,
) -> None:
    """Add each row, times its factors, to `sums`: one factor, or whole lanes of them."""
    width = size(sums) // n_columns
    for row in range(first, stop):
        if width == 1:
            factor = factors[row]
            for at in range(starts[row], starts[row + 1]):
                sums[columns[at]] += values[at] * factor
        else:
            for output in range(0, width, WIDTH):
                lanes = load(factors, row * width + output)
                for at in range(starts[row], starts[row + 1]):
                    place = columns[at] * width + output
                    store(sums, place, fused(values[at], lanes, load(sums, place)))


@kernel
def _add_scaled_rows(
    first: int,
    stop: int,
    starts: Int64s,
    columns: Int32s,
    values: Floats,
    n_columns: int,
    weights: Floats,
    factors: Floats,
    offsets: Floats,
    sums: Floats,
) -> None:
    width = size(offsets)
    for row in range(first, stop):
        weight, start, end = weights[row] if size(weights) else 1.0, starts[row], starts[row + 1]
        if width == 1:
            even, odd = offsets[0], 0.0  # two sums, so that each waits for half as many additions
            for at in range(start, end):
                even, odd = odd, even + values[at] * factors[columns[at]]
            total = (even + odd) * weight
            for at in range(start, end):
                sums[columns[at]] += values[at] * total
        else:
            for output in range(0, width, WIDTH):
                totals = load(offsets, output)
                for at in range(start, end):
                    totals = fused(values[at], load(factors, columns[at] * width + output), totals)
                totals = totals * weight
                for at in range(start, end):
                    place = columns[at] * width + output
                    store(sums, place, fused(values[at], totals, load(sums, place)))


@kernel
def _add_pairs(
    first: int,
    stop: int,
    starts: Int64s,
    columns: Int32s,
    values: Floats,
    n_columns: int,
    weights: Floats,
    sums: Floats,
) -> None:
    """To the upper triangle, as a row's columns rise."""
    for row in range(first, stop):
        weight, end = weights[row] if size(weights) else 1.0, starts[row + 1]
        for at in range(starts[row], end):
            factor, line = weight * values[at], tail(sums, columns[at] * n_columns)
            for other in range(at, end):
                line[columns[other]] += factor * values[other]
