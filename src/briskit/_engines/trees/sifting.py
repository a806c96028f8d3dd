"""Sifting 256 rows at once through small trees, a byte for each row.

A cell is first replaced by its rank among the trees' own thresholds on its column, so every later comparison is exact
though it takes one byte. The bytes of 256 rows are a *strip*. Then all rows meet every split of a tree, in preorder:
four instructions a split, for a register full of rows, cost far less than following each row's path. Visiting all
splits without branching is the idea of QuickScorer (Lucchese and others, 2015).

A lone row takes the same steps *across* the trees, with a byte for each tree.
"""

from typing import Annotated, Any

import numpy as np

from briskit._engines.trees.walking import place_of
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, load_strip, store, take
from briskit._runtime.lanes import (
    STRIP,
    WIDTH,
    bits,
    count_bits,
    int64_lanes,
    lane_of,
    larger,
    smaller,
    strip_of,
    to_int32,
    where,
)
from briskit._runtime.structs import (
    Bytes,
    Float32s,
    Floats,
    Int32s,
    Int64s,
    Routine,
    Struct,
    aligned,
    call,
    prefetch,
    size,
    start_of,
    tail,
)

TOP = 255  # of a byte
TREES_IN_A_RUN = 64

_COLUMNS_AHEAD = 16


def _record(*names: str) -> np.dtype:
    return np.dtype([(name, "i8") for name in names])


# A column that the trees use. Its thresholds are a search tree of `depth` levels at `start` in `keys`, with eight keys
# in a node. A category has depth 0, and its rank is 1 + its level, at most `last_rank`; or 0 for a gap.
COLUMN = _record("column", "depth", "start", "last_rank", "first_strip", "end_strip")
# How ranks become one strip. Numbers: the rank less `start`, clipped to a byte, or `gap`. Categories: the byte at
# `start` + rank in `level_bits`, which has a bit for each of eight splits.
SOURCE = _record("start", "gap")
# A split: rows go right if their byte in the strip at `at`, masked, is above `limit`. See `_move` for the rest.
TEST = np.dtype([("at", "i4"), ("mask", "u1"), ("limit", "u1"), ("left_leaves", "u1"), ("advance", "u1")])
TREE = _record("index", "first_test", "end_test", "first_leaf")
# Trees in a row that add to the same channel.
RUN = _record("channel", "first_tree", "end_tree")

Columns = Annotated[Any, COLUMN]
Sources = Annotated[Any, SOURCE]
Tests = Annotated[Any, TEST]
Trees = Annotated[Any, TREE]
Runs = Annotated[Any, RUN]


class Mesh(Struct):
    """The trees, which all threads read."""

    columns: Columns
    keys: Floats
    sources: Sources
    level_bits: Bytes
    zeros: Bytes  # by strip, the byte of the number 0
    tests: Tests
    trees: Trees
    runs: Runs
    n_channels: int
    leaf_values: Floats
    leaf_nodes: Int32s
    # The tests again, as (splits of the largest tree, trees): their strips' numbers, and a table for each other field.
    strips_across: Int32s
    tests_across: Bytes


class Sifting(Struct):
    """What one thread works on."""

    mesh: Mesh
    totals: Floats  # (rows, channels), to add the leaves' values to; or empty
    leaves: Int32s  # (rows, trees), to fill; or empty
    first_row: int
    strips: Bytes  # for a lone row: one byte for each strip, then one for each test
    cells: Floats
    ranks: Int32s
    reached: Bytes  # a strip of leaves for each tree of a run
    sift_strips: Routine
    sift_across: Routine


def new_sifting(n_bytes: int) -> Sifting:
    work = Sifting(sift_strips=sift_strips, sift_across=sift_across)
    work.strips, work.reached = aligned(n_bytes, np.uint8), aligned(TREES_IN_A_RUN * STRIP, np.uint8)
    work.cells, work.ranks = aligned(STRIP, np.float64), aligned(STRIP, np.int32)
    return work


@kernel
def sift_dense(
    work: Sifting,
    mesh: Mesh,
    doubles: Floats,
    singles: Float32s,
    row_stride: int,
    column_stride: int,
    first_row: int,
    end_row: int,
    totals: Floats,
    leaves: Int32s,
) -> None:
    """The table is in one of `doubles` and `singles`. The results have only the given rows."""
    cells, work.mesh, work.totals, work.leaves = work.cells, mesh, totals, leaves
    address, cell_bytes = (start_of(singles), 4) if size(singles) else (start_of(doubles), 8)
    for first in range(first_row, end_row, STRIP):
        n_rows, work.first_row = smaller(end_row - first, STRIP), first - first_row
        for place in range(size(mesh.columns)):
            column = mesh.columns[place]
            start = first * row_stride + column.column * column_stride
            if size(singles):
                for row in range(n_rows):
                    cells[row] = singles[start + row * row_stride]
            else:
                for row in range(n_rows):
                    cells[row] = doubles[start + row * row_stride]
            # In a wide table no processor foresees these reads. Neighbouring columns share the rows to ask for.
            ahead = mesh.columns[smaller(place + _COLUMNS_AHEAD, size(mesh.columns) - 1)].column * column_stride
            for row in range(first + (place & 3), first + n_rows, 4):
                prefetch(address + (ahead + row * row_stride) * cell_bytes)
            if column.depth:
                _put_numbers(work, column, n_rows)
            else:
                _put_levels(work, column, n_rows)
        call(work.sift_strips, work, n_rows)


@kernel
def sift_few(work: Sifting, mesh: Mesh, cells: Floats, n_rows: int, totals: Floats) -> None:
    """Rows in C order, one by one."""
    work.mesh, work.totals = mesh, totals
    for row in range(n_rows):
        own, work.first_row = tail(cells, row * (size(cells) // n_rows)), row
        for place in range(size(mesh.columns)):
            _put(mesh, mesh.columns[place], own[mesh.columns[place].column], work.strips, 1)
        call(work.sift_across, work, 1)


@kernel
def sift_sparse(
    work: Sifting,
    mesh: Mesh,
    places: Int32s,
    starts: Int64s,
    columns: Int32s,
    values: Floats,
    one_by_one: bool,
    totals: Floats,
    leaves: Int32s,
) -> None:
    """CSR rows without categories. Strips start as those of zeros, so only the stored cells are ranked."""
    strips, zeros, work.mesh, work.totals, work.leaves = work.strips, mesh.zeros, mesh, totals, leaves
    width = where(one_by_one, 1, STRIP)
    for first in range(0, size(starts) - 1, width):
        n_rows, work.first_row = smaller(size(starts) - 1 - first, width), first
        if one_by_one:
            for index in range(size(zeros)):
                strips[index] = zeros[index]
        else:
            for index in range(size(zeros)):
                store(strips, index * STRIP, strip_of(zeros[index]))
        for row in range(n_rows):
            for at in range(starts[first + row] - starts[0], starts[first + row + 1] - starts[0]):
                place = place_of(places, columns[at])
                if place:
                    _put(mesh, mesh.columns[place - 1], values[at], tail(strips, row), width)
        call(work.sift_across if one_by_one else work.sift_strips, work, n_rows)


@inlined
def _put(mesh: Mesh, column: Any, value: float, strips: Bytes, width: int) -> None:
    """Write one cell's byte in each strip of its column."""
    rank, start = 0 if column.depth else _rank_level(value, column.last_rank), column.start
    for level in range(column.depth):
        rank, start = _descend(tail(mesh.keys, start), rank, value), start + (WIDTH << 3 * level)
    for index in range(column.first_strip, column.end_strip):
        source = mesh.sources[index]
        if column.depth:
            strips[index * width] = _byte(value, rank - source.start, source.gap)
        else:
            strips[index * width] = mesh.level_bits[source.start + rank]


@inlined
def _descend(keys: Floats, node: int, value: float) -> int:
    return node * WIDTH + count_bits(bits(load(keys, node * WIDTH) < value))


@inlined
def _rank_level(value: float, last_rank: int) -> int:
    return int(smaller(larger(value + 1, 0.0), float(last_rank)))


@inlined
def _put_levels(work: Sifting, column: Any, n_rows: int) -> None:
    """`_put` for all of `cells`."""
    mesh, cells, ranks, last_rank = work.mesh, work.cells, work.ranks, column.last_rank
    for row in range(n_rows):
        ranks[row] = _rank_level(cells[row], last_rank)
    for index in range(column.first_strip, column.end_strip):
        strip, level_bits = tail(work.strips, index * STRIP), tail(mesh.level_bits, mesh.sources[index].start)
        for row in range(n_rows):
            strip[row] = level_bits[ranks[row]]


@inlined
def _put_numbers(work: Sifting, column: Any, n_rows: int) -> None:
    """`_put` for all of `cells`. They descend the search tree together, so that no step waits for the one before."""
    keys, sources, cells, ranks = work.mesh.keys, work.mesh.sources, work.cells, work.ranks
    top, start = load(keys, column.start), column.start + WIDTH
    for row in range(0, n_rows, WIDTH):  # all rows meet the same keys at the top, of which the last is infinite
        values, count = load(cells, row), int64_lanes(0)
        for key in range(WIDTH - 1):
            count = where(values > lane_of(top, key), count + 1, count)
        store(ranks, row, to_int32(count))
    for level in range(1, column.depth):
        layer, start = tail(keys, start), start + (WIDTH << 3 * level)
        for row in range(n_rows):
            ranks[row] = _descend(layer, ranks[row], cells[row])
    for index in range(column.first_strip, column.end_strip):
        strip, first_rank, gap = tail(work.strips, index * STRIP), sources[index].start, sources[index].gap
        for row in range(STRIP):
            strip[row] = _byte(cells[row], ranks[row] - first_rank, gap)


@inlined
def _byte(value: float, rank: int, gap: int) -> int:
    return where(value == value, smaller(larger(rank, 0), TOP), gap)


@routine
def sift_strips(work: Sifting, n_rows: int) -> int:
    """From strips to results."""
    mesh, reached, sums, totals, leaves = work.mesh, work.reached, work.cells, work.totals, work.leaves
    trees, values, n_channels, first_row = mesh.trees, mesh.leaf_values, mesh.n_channels, work.first_row
    tests, strips = mesh.tests, work.strips
    for index in range(size(mesh.runs)):
        run = mesh.runs[index]
        first, n_trees = run.first_tree, run.end_tree - run.first_tree
        for i in range(n_trees):
            leaf = strip_of(0)
            for at in range(trees[first + i].first_test, trees[first + i].end_test):
                test = tests[at]
                leaf = _move(leaf, load_strip(strips, test.at) & test.mask > test.limit, test.left_leaves, test.advance)
            store(reached, i * STRIP, leaf)
        if size(leaves):
            for i in range(n_trees):
                nodes, at = tail(mesh.leaf_nodes, trees[first + i].first_leaf), trees[first + i].index
                for row in range(n_rows):
                    leaves[(first_row + row) * size(trees) + at] = nodes[reached[i * STRIP + row]]
            continue
        at = first_row * n_channels + run.channel
        for row in range(n_rows):
            sums[row] = totals[at + row * n_channels]
        for row in range(0, n_rows, WIDTH):
            total = load(sums, row)
            for i in range(n_trees):
                total += take(tail(values, trees[first + i].first_leaf), reached, i * STRIP + row, 1)
            store(sums, row, total)
        for row in range(n_rows):
            totals[at + row * n_channels] = sums[row]
    return 0


@routine
def sift_across(work: Sifting, _: int) -> int:
    """From one row's bytes to its totals."""
    mesh, strips, reached = work.mesh, work.strips, work.reached
    totals = tail(work.totals, work.first_row * mesh.n_channels)
    trees, values, sources, tests = mesh.trees, mesh.leaf_values, mesh.strips_across, mesh.tests_across
    n_tests, seen = size(sources), tail(strips, size(mesh.sources))
    for index in range(n_tests):
        seen[index] = strips[sources[index]]
    masks, limits = tests, tail(tests, n_tests)
    left_leaves, advances = tail(tests, 2 * n_tests), tail(tests, 3 * n_tests)
    first = end = 0  # the trees whose leaves are in `reached`
    for index in range(size(mesh.runs)):
        run = mesh.runs[index]
        if run.end_tree > end:
            leaf, first, end = strip_of(0), run.first_tree, run.first_tree + STRIP
            for at in range(first, n_tests, size(trees)):
                goes_right = load_strip(seen, at) & load_strip(masks, at) > load_strip(limits, at)
                leaf = _move(leaf, goes_right, load_strip(left_leaves, at), load_strip(advances, at))
            store(reached, 0, leaf)
        total = totals[run.channel]
        for tree in range(run.first_tree, run.end_tree):
            total += values[trees[tree].first_leaf + reached[tree - first]]
        totals[run.channel] = total
    return 0


@inlined
def _move(leaf: Any, goes_right: Any, left_leaves: Any, advance: Any) -> Any:
    """Pass one split. After a tree's last, `leaf` counts the tree's leaves from the left.

    Until then it is the first leaf below the node reached, less that of the split at hand, modulo 256. That is 0 for
    rows at this split and more than `left_leaves` for all others, so a maximum moves only the right ones.
    """
    return where(goes_right, larger(leaf, left_leaves), leaf) - advance
