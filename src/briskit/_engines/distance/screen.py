"""A faster route to the same Euclidean neighbours: 16-bit integers propose, and float64 decides.

Rows are centred, drawn into a ball if they lie outside it, and rounded to a grid. Drawing in brings no two points
further apart, and rounding moves each by at most half a cell's diagonal, so a distance on the grid, less one diagonal,
is a sure lower bound. Integer arithmetic is exact, and a processor does four times as much of it as of float64.

A query keeps the rows that the grid puts within two diagonals of its k-th nearest, and measures only those. If that
proves nothing, or there are too many of them, it is *unsettled* and takes the plain route.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.distance.folds import scaled_square
from briskit._engines.distance.keeping import NO_ROW, UNDEFINED, Search, limit_of, offer
from briskit._engines.distance.panels import by_type, cell, middle_of, sample_of
from briskit._engines.distance.tiles import HAS_AVX512, Formula
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, load_of, store, take
from briskit._runtime.lanes import (
    WIDTH,
    LanesType,
    bits,
    count_bits,
    emit_cast,
    emit_intrinsic,
    float_lanes,
    fused,
    lane_of,
    larger,
    lowest_bit,
    smaller,
    to_int32,
    total,
    vector_of,
    where,
)
from briskit._runtime.structs import (
    Float32s,
    Floats,
    Int32s,
    Int64s,
    Struct,
    entry,
    on_cache_line,
    primitive,
    size,
    tail,
)

GROUP = 6  # queries in a tile
# Rows in a tile. Its sums fill 24 of the 32 registers of AVX-512, or 12 of the 16 of AVX2.
_LANES = 64 if HAS_AVX512 else 16
_RADIUS = 32_000  # so that no product of two rows leaves int32
_SAMPLE = 256
_ROUNDER = 1.5 * 2**52  # adding it and taking it away rounds to the nearest integer
_LOWEST, _HIGHEST = -(2**31) + 1, 2**31 - 1
_SPARE_CANDIDATES = 120
_ROWS_OF_HEAD_START = 2048

_load_lanes = load_of(_LANES)


class Grid(Struct):
    centre: Floats
    gains: Floats  # cells for each unit of a column
    gain: float  # cells for each unit of distance
    diagonal: float
    n_pairs: int  # of columns: two int16 share an int32
    doubles: Floats
    singles: Float32s
    cells: Int32s  # (tile, pair or last the rows' starting sums, lane)


class Proposal(Struct):
    """A row's score for a query is their product less half its squared length, so the nearest has the highest."""

    search: Search
    grid: Grid
    cells: Int32s  # of the queries, laid out as the rows' are
    bars: Int32s  # the score that a row needs
    scores: Int32s
    room: int  # for each query's candidates
    counts: Int64s  # of candidates; -1 if the query is unsettled
    candidates: Int32s
    candidate_scores: Int32s


class Screen:
    def __init__(self, points: np.ndarray, formula: Formula, width: int = _LANES) -> None:
        """`feed` needs the default `width` of the grid's tiles."""
        n_columns = points.shape[1]
        scales = np.ones(n_columns) if formula.scales is None else formula.scales
        self._formula, sample = formula._replace(scales=scales), sample_of(points, _SAMPLE)
        centre = middle_of(sample)
        with np.errstate(over="ignore"):
            lengths = np.sort(np.linalg.norm((sample - centre) * scales, axis=1))
        reach = 3 * float(lengths[len(lengths) * 98 // 100])  # a few far outliers must not coarsen the grid
        gain = _RADIUS / reach if 0 < reach < np.inf else 1.0
        self.grid = Grid(centre=centre, gains=scales * gain, gain=gain)
        self.grid.doubles, self.grid.singles = by_type(points)
        self.grid.diagonal, self.grid.n_pairs = n_columns**0.5 + 1, -(-n_columns // 2)
        self.grid.cells = self.rounded(points, width)

    def resolves(self, limit: float) -> bool:
        """Whether the grid is fine enough to tell which rows are within this reduced radius."""
        return 20 * self.grid.diagonal < self.grid.gain * limit**0.5 < _RADIUS

    def feed(self, search: Search, queries: np.ndarray) -> np.ndarray:
        """Returns the positions of the unsettled queries. A search by radius has none."""
        self._formula.set_on(search, queries, queries)
        padded, room = -(-len(queries) // GROUP) * GROUP, (2 * search.k + _SPARE_CANDIDATES) // WIDTH * WIDTH
        counts = np.zeros(len(queries), np.int64)
        proposal = Proposal(search=search, grid=self.grid, cells=self.rounded(queries, GROUP), room=room)
        proposal.bars, proposal.scores = np.full(padded, _HIGHEST, np.int32), on_cache_line(GROUP * _LANES, np.int32)
        proposal.candidates, proposal.candidate_scores = np.zeros((2, len(queries) * room), np.int32)
        proposal.counts = counts
        entry(_screen)(proposal)
        return np.flatnonzero(counts < 0)

    def rounded(self, points: np.ndarray, width: int) -> np.ndarray:
        """Laid out as the grid's `cells`, in tiles of `width` rows."""
        shape = -(-len(points) // width), self.grid.n_pairs + 1, width
        cells = on_cache_line(math.prod(shape), np.int32).reshape(shape)
        cells[-1] = 0
        padded = -(-points.shape[1] // WIDTH) * WIDTH

        def work(part: slice) -> None:
            rows = by_type(points[part.start * width : part.stop * width])
            entry(round_rows)(self.grid, *rows, width, np.zeros(padded), np.empty(padded, np.int32), cells[part])

        in_parallel(work, row_ranges(shape[0], width * points.shape[1]), points.size)
        return cells


@kernel
def round_rows(
    grid: Grid, doubles: Floats, singles: Float32s, width: int, placed: Floats, whole: Int32s, cells: Int32s
) -> None:
    centre, gains, n_columns = grid.centre, grid.gains, size(grid.centre)
    for row in range((size(doubles) + size(singles)) // n_columns):
        for column in range(n_columns):
            offset = cell(doubles, singles, row * n_columns + column) - centre[column]
            placed[column] = smaller(larger(offset * gains[column], -_RADIUS), _RADIUS)
        squares = float_lanes(0.0)
        for at in range(0, size(placed), WIDTH):
            squares = fused(load(placed, at), load(placed, at), squares)
        length = total(squares)
        shrink = 1.0 if length <= _RADIUS**2 else _RADIUS / math.sqrt(length)
        squares = float_lanes(0.0)
        for at in range(0, size(placed), WIDTH):
            rounded = load(placed, at) * shrink + _ROUNDER - _ROUNDER
            squares = fused(rounded, rounded, squares)
            store(whole, at, to_int32(rounded))
        lane = tail(cells, row // width * width * (grid.n_pairs + 1) + row % width)
        for pair in range(grid.n_pairs):
            lane[pair * width] = whole[2 * pair] & 0xFFFF | whole[2 * pair + 1] << 16
        lane[grid.n_pairs * width] = -(int(total(squares)) >> 1)


@primitive
def add_products(typing: Any, sums: Any, pairs: Any, pair: Any) -> Any:
    """Each int32 holds two int16. To each lane of `sums`, add the dot product of that lane of `pairs` with `pair`."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        halves, words = (vector_of(ir.IntType(n_bits), 2 * sums.width) for n_bits in (16, 32))
        spread = emit_cast(context, builder, args[2], types.int64, pairs)
        products = builder.mul(*(builder.sext(builder.bitcast(each, halves), words) for each in (args[1], spread)))
        even, odd = (
            builder.shuffle_vector(products, products, args[0].type(list(range(first, 2 * sums.width, 2))))
            for first in (0, 1)
        )
        return builder.add(args[0], builder.add(even, odd))

    return sums(sums, pairs, types.int64), emit


@primitive
def _reaching(typing: Any, scores: Any, bar: Any) -> Any:
    """A mask that is empty if no score reaches the bar. Maxima come first, since masks are slow to combine."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        best, width = args[0], _LANES
        while width > max(_LANES // 4, WIDTH):
            width //= 2
            low, high = (
                builder.shuffle_vector(best, best, vector_of(ir.IntType(32), width)(list(range(first, first + width))))
                for first in (0, width)
            )
            best = emit_intrinsic(builder, "smax", low.type, low, high)
        return builder.icmp_signed(
            ">=", best, emit_cast(context, builder, args[1], types.int64, LanesType(types.int32, width))
        )

    return LanesType(types.boolean, max(_LANES // 4, WIDTH))(scores, types.int64), emit


@kernel
def _screen(proposal: Proposal) -> None:
    search, grid, bars = proposal.search, proposal.grid, proposal.bars
    n_pairs, n_queries = grid.n_pairs, search.n_queries
    for query in range(n_queries):
        bars[query] = _bar(proposal, query, grid.gain * math.sqrt(limit_of(search, query)) + grid.diagonal)
    for first in range(0, 0 if search.by_radius or 2 * search.k >= _LANES else n_queries, GROUP):
        _raise_bars(proposal, first)
    for first_row in range(0, search.n_rows, _LANES):
        rows = tail(grid.cells, first_row * (n_pairs + 1))
        for first in range(0, n_queries, GROUP):
            a, b, c, d, e, f = _score(rows, tail(proposal.cells, first * (n_pairs + 1)), n_pairs)
            if bits(
                _reaching(a, bars[first])
                | _reaching(b, bars[first + 1])
                | _reaching(c, bars[first + 2])
                | _reaching(d, bars[first + 3])
                | _reaching(e, bars[first + 4])
                | _reaching(f, bars[first + 5])
            ):
                for member, scores in enumerate((a, b, c, d, e, f)):
                    store(proposal.scores, member * _LANES, scores)
                _take_candidates(proposal, first, first_row)
    for query in range(n_queries):
        if proposal.counts[query] >= 0:
            _settle(proposal, query)


@inlined
def _score(rows: Int32s, group: Int32s, n_pairs: int) -> Any:
    a = b = c = d = e = f = _load_lanes(rows, n_pairs * _LANES)
    for pair in range(n_pairs):
        cells, at = _load_lanes(rows, pair * _LANES), pair * GROUP
        a, b = add_products(a, cells, group[at]), add_products(b, cells, group[at + 1])
        c, d = add_products(c, cells, group[at + 2]), add_products(d, cells, group[at + 3])
        e, f = add_products(e, cells, group[at + 4]), add_products(f, cells, group[at + 5])
    return a, b, c, d, e, f


@routine
def _raise_bars(proposal: Proposal, first: int) -> None:
    """A head start, since most candidates come early: the k-th highest of each lane's best score in a few tiles."""
    search, n_pairs, n_tiles = proposal.search, proposal.grid.n_pairs, proposal.search.n_rows // _LANES
    for at in range(GROUP * _LANES):
        proposal.scores[at] = _LOWEST
    for tile in range(0, n_tiles, max(n_tiles * _LANES // _ROWS_OF_HEAD_START, 6)):
        rows = tail(proposal.grid.cells, tile * _LANES * (n_pairs + 1))
        for member, scores in enumerate(_score(rows, tail(proposal.cells, first * (n_pairs + 1)), n_pairs)):
            store(proposal.scores, member * _LANES, larger(scores, _load_lanes(proposal.scores, member * _LANES)))
    for query in range(first, min(first + GROUP, search.n_queries)):
        best, enough, score = (
            tail(proposal.scores, (query - first) * _LANES),
            search.k + (size(search.own_rows) > 0),
            _LOWEST,
        )
        for lane in range(_LANES):
            score = larger(
                where(count_bits(bits(_load_lanes(best, 0) >= best[lane])) >= enough, best[lane], _LOWEST), score
            )
        _narrow(proposal, query, _square_of(proposal, query, score))


@inlined
def _square_of(proposal: Proposal, query: int, score: int) -> float:
    """The squared distance on the grid, rounded up."""
    return 2.0 * (_half_square(proposal, query) - score + 1)


@inlined
def _narrow(proposal: Proposal, query: int, square: float) -> None:
    """Given that k rows lie within this squared distance on the grid."""
    bar = _bar(proposal, query, math.sqrt(square) + 2 * proposal.grid.diagonal)
    proposal.bars[query] = larger(bar, proposal.bars[query])


@inlined
def _half_square(proposal: Proposal, query: int) -> int:
    """Half of the query's squared length on the grid, rounded down."""
    n_pairs = proposal.grid.n_pairs
    return -proposal.cells[query // GROUP * GROUP * (n_pairs + 1) + n_pairs * GROUP + query % GROUP]


@inlined
def _bar(proposal: Proposal, query: int, distance: float) -> int:
    """A score that every row within this distance on the grid has."""
    return int(larger(_half_square(proposal, query) - distance * distance / 2 - 1, _LOWEST))


@routine
def _take_candidates(proposal: Proposal, first: int, first_row: int) -> None:
    search = proposal.search
    for query in range(first, min(first + GROUP, search.n_queries)):
        scores = tail(proposal.scores, (query - first) * _LANES)
        passing = bits(_load_lanes(scores, 0) >= proposal.bars[query])
        while passing:
            lane = lowest_bit(passing)
            passing &= passing - 1
            if scores[lane] >= proposal.bars[query] and first_row + lane < search.n_rows:
                _add_candidate(proposal, query, first_row + lane, scores[lane])


@inlined
def _add_candidate(proposal: Proposal, query: int, row: int, score: int) -> None:
    search = proposal.search
    if proposal.counts[query] == proposal.room:
        if search.by_radius:
            _measure_candidates(proposal, query)
        else:
            _drop_beaten(proposal, query)
            if proposal.counts[query] > proposal.room * 3 // 4:
                proposal.counts[query], proposal.bars[query] = -1, _HIGHEST
                return
    at = query * proposal.room + proposal.counts[query]
    proposal.candidates[at], proposal.candidate_scores[at] = row, score
    proposal.counts[query] += 1
    if not search.by_radius:  # until the end, the heap holds distances on the grid
        offer(search, query, row, _square_of(proposal, query, score))
        _narrow(proposal, query, limit_of(search, query))


@routine
def _drop_beaten(proposal: Proposal, query: int) -> None:
    rows, scores = (
        tail(proposal.candidates, query * proposal.room),
        tail(proposal.candidate_scores, query * proposal.room),
    )
    n_kept, bar = 0, proposal.bars[query]
    for at in range(proposal.counts[query]):
        rows[n_kept], scores[n_kept] = rows[at], scores[at]
        n_kept += scores[at] >= bar
    proposal.counts[query] = n_kept


@routine
def _measure_candidates(proposal: Proposal, query: int) -> None:
    search, rows = proposal.search, tail(proposal.candidates, query * proposal.room)
    point, count = tail(search.queries, query * search.n_columns), proposal.counts[query]
    for at in range(count, -(-count // WIDTH) * WIDTH):
        rows[at] = rows[0]  # which is read anyway
    for first in range(0, count, WIDTH):
        values = float_lanes(0.0)
        for column in range(search.n_columns):
            if size(proposal.grid.doubles):
                cells = take(tail(proposal.grid.doubles, column), rows, first, search.n_columns)
            else:
                cells = take(tail(proposal.grid.singles, column), rows, first, search.n_columns)
            values = scaled_square(values, cells, point[column], column, search)
        for lane in range(min(WIDTH, count - first)):
            offer(search, query, rows[first + lane], smaller(lane_of(values, lane), UNDEFINED))
    proposal.counts[query] = 0


@inlined
def _settle(proposal: Proposal, query: int) -> None:
    search, grid = proposal.search, proposal.grid
    if not search.by_radius:
        _drop_beaten(proposal, query)
        for at in range(query * search.heap_size, query * search.heap_size + search.k):
            search.values[at], search.rows[at] = np.inf, NO_ROW
    _measure_candidates(proposal, query)
    if _bar(proposal, query, grid.gain * math.sqrt(limit_of(search, query)) + grid.diagonal) < proposal.bars[query]:
        proposal.counts[query] = -1  # a row that was passed over could be nearer
