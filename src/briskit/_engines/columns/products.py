"""Products of columns: the terms of a polynomial, by degree and then in dictionary order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from math import comb
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import Numbers, float_type, in_parallel, row_ranges
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, Int64s, entry, size


@dataclass(frozen=True)
class Terms:
    """Every product of as many of `n_columns` columns as one of `degrees` says. Degree 0 is the constant 1."""

    n_columns: int
    degrees: tuple[int, ...]
    repeats: bool  # whether a column may be a factor more than once

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        choose = combinations_with_replacement if self.repeats else combinations
        for degree in self.degrees:
            yield from choose(range(self.n_columns), degree)

    def count(self, n_columns: int) -> int:
        return sum(self._count(n_columns, degree) for degree in self.degrees)

    def _count(self, n_columns: int, degree: int) -> int:
        return comb(n_columns + self.repeats * (degree - 1), degree) if degree else 1

    @cached_property
    def _recipe(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For all terms up to the top degree, the first factor and the term that is the rest; and the terms wanted."""
        columns = np.arange(self.n_columns)
        factors, rests, starts = [np.array([self.n_columns])], [np.array([0])], [0, 1]
        for _ in range(max(self.degrees)):
            skipped = factors[-1].searchsorted(columns, "left" if self.repeats else "right")
            lengths = len(factors[-1]) - skipped
            factors.append(columns.repeat(lengths))
            rests.append(np.arange(lengths.sum()) + (starts[-2] + skipped - lengths.cumsum() + lengths).repeat(lengths))
            starts.append(starts[-1] + len(factors[-1]))
        wanted = [np.arange(starts[degree], starts[degree + 1]) for degree in self.degrees]
        return np.concatenate(factors), np.concatenate(rests), np.concatenate(wanted)

    def of_dense(self, numbers: Numbers, order: Any) -> np.ndarray | None:
        """None if a cell is not finite."""
        factors, rests, wanted = self._recipe
        out = np.empty((numbers.shape[0], len(wanted)), float_type(numbers.dtype), order)
        is_direct = out.flags.c_contiguous and out.itemsize == 8

        def work(rows: slice) -> Any:
            products = out[rows] if is_direct else np.empty(out[rows].shape)
            cells, scratch = numbers.rows(rows).matrix(np.float64), np.ones(len(factors))
            n_odd = entry(_multiply_rows)(cells, self.n_columns, factors, rests, wanted, scratch, products)
            if not is_direct:
                out[rows] = products
            return n_odd

        ranges = row_ranges(len(out), len(wanted), 1 << 19 if is_direct else 1 << 16)
        return None if any(in_parallel(work, ranges, out.size)) else out

    def of_sparse(self, matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The three arrays of a CSR matrix, from a canonical one. Only products of stored entries are formed."""
        row_starts = matrix.indptr.astype(np.int64)
        lengths = np.diff(row_starts)
        rows_by_length = np.bincount(lengths)
        counts = [self.count(length) if n_rows else 0 for length, n_rows in enumerate(rows_by_length.tolist())]
        total = sum(count * n_rows for count, n_rows in zip(counts, rows_by_length.tolist(), strict=True))
        products, places = np.empty(total), np.empty(total, np.int64)
        starts = np.append(0, np.array(counts)[lengths].cumsum())
        values, columns = np.ascontiguousarray(matrix.data, np.float64), matrix.indices.astype(np.int64)
        degrees = np.array([degree for degree in self.degrees if self._count(len(counts) - 1, degree)], np.int64)
        ends = np.cumsum([self._count(self.n_columns, degree) for degree in degrees.tolist()], dtype=np.int64)
        later = self._terms_after(int(degrees.max(initial=0)))

        def work(rows: slice) -> None:
            part = slice(starts[rows.start], starts[rows.stop])
            bounds, picks = row_starts[rows.start : rows.stop + 1], np.empty(len(later) + 1, np.int64)
            entry(_multiply_entries)(
                values, columns, bounds, degrees, ends, 1 - self.repeats, later, picks, products[part], places[part]
            )

        if len(degrees):
            in_parallel(work, row_ranges(len(lengths), total // len(lengths)), total)
        return products.astype(matrix.dtype, copy=False), places, starts

    def _terms_after(self, top_degree: int) -> np.ndarray:
        """At [k, c], how many terms of degree k + 1 use only columns after c."""
        later = np.empty((top_degree, self.n_columns), np.int64)
        from_here = np.ones(self.n_columns, np.int64)  # terms of the degree at hand whose first factor is this column
        for row in later:
            row[:] = from_here[::-1].cumsum()[::-1] - from_here
            from_here = row + from_here * self.repeats
        return later


@kernel
def _multiply_rows(
    cells: Floats, width: int, factors: Int64s, rests: Int64s, wanted: Int64s, terms: Floats, out: Floats
) -> int:
    n_odd = 0
    for at in range(size(cells)):
        n_odd += not abs(cells[at]) < np.inf
    for row in range(size(cells) // width):
        for term in range(1, size(terms)):
            terms[term] = terms[rests[term]] * cells[row * width + factors[term]]
        for at in range(size(wanted)):
            out[row * size(wanted) + at] = terms[wanted[at]]
    return n_odd


@kernel
def _multiply_entries(
    values: Floats,
    columns: Int64s,
    bounds: Int64s,
    degrees: Int64s,
    ends: Int64s,
    gap: int,
    later: Int64s,
    picks: Int64s,
    products: Floats,
    places: Int64s,
) -> None:
    """`picks` runs like an odometer over a row's entries. A term's place is counted back from its degree's end."""
    width = size(later) // max(1, size(picks) - 1)
    count = 0
    for row in range(size(bounds) - 1):
        start, stop = bounds[row], bounds[row + 1]
        for which in range(size(degrees)):
            degree = degrees[which]
            if degree and start + gap * (degree - 1) >= stop:
                break
            wheel, picks[0] = 0, start
            while wheel >= 0:
                for after in range(wheel + 1, degree):
                    picks[after] = picks[after - 1] + gap
                product, place = 1.0, ends[which] - 1
                for factor in range(degree):
                    product *= values[picks[factor]]
                    place -= later[(degree - 1 - factor) * width + columns[picks[factor]]]
                products[count], places[count] = product, place
                count += 1
                wheel = degree - 1
                while wheel >= 0 and picks[wheel] + gap * (degree - 1 - wheel) == stop - 1:
                    wheel -= 1
                if wheel >= 0:
                    picks[wheel] += 1
