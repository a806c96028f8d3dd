"""Weighted sums of kernel values, which both fitting and predicting come down to.

A *term* adds its weight times one source's kernel value to one output. Every route adds the terms in their order, so a
row gets the same bits alone as in any batch.
"""

from typing import NamedTuple

import numpy as np

from briskit._engines.svm.curves import Meter, measure, measure_unbent
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, fused, panel_of
from briskit._runtime.structs import Floats, Int64s, call, entry, on_cache_line, size, tail

SOURCES_IN_TILE = 64


class Terms(NamedTuple):
    sources: np.ndarray
    outputs: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_one_output(cls, sources: np.ndarray, weights: np.ndarray) -> "Terms":
        return cls(sources, np.zeros(len(sources), np.int64), weights)


def sum_over_panels(
    meter: Meter, points: np.ndarray, terms: Terms, offsets: np.ndarray, panels: np.ndarray, out: np.ndarray
) -> None:
    """`out[row, output]` for the rows in the panels. The terms are sorted by source, which is one of the `points`."""
    scratch = on_cache_line((SOURCES_IN_TILE + len(offsets)) * PANEL, np.float64)
    entry(_sum_over_panels)(meter, points, *terms, offsets, panels, scratch, out)


@kernel
def _sum_over_panels(
    meter: Meter,
    points: Floats,
    sources: Int64s,
    outputs: Int64s,
    weights: Floats,
    offsets: Floats,
    panels: Floats,
    tile: Floats,
    out: Floats,
) -> None:
    n_columns, n_outputs, sums = meter.search.n_columns, size(offsets), tail(tile, SOURCES_IN_TILE * PANEL)
    n_points, n_rows = size(points) // n_columns, size(out) // n_outputs
    for first_row in range(0, n_rows, PANEL):
        for each in range(n_outputs):
            store(sums, each * PANEL, panel_of(offsets[each]))
        term, panel = 0, tail(panels, first_row * n_columns)
        for first in range(0, n_points, SOURCES_IN_TILE):
            count = min(SOURCES_IN_TILE, n_points - first)
            measure_unbent(meter, tail(points, first * n_columns), count, panel, PANEL, tile)
            if n_outputs == 1 and size(sources) == n_points:
                meter.weights, meter.sums = tail(weights, first), sums
                call(meter.bend_and_add, meter, count)
                continue
            call(meter.bend, meter, count * PANEL)
            while term < size(sources) and sources[term] < first + count:
                at, values = outputs[term] * PANEL, load_panel(tile, (sources[term] - first) * PANEL)
                store(sums, at, fused(values, weights[term], load_panel(sums, at)))
                term += 1
        for first in range(0, n_outputs, SOURCES_IN_TILE):  # a tile at a time, which stays in cache
            for lane in range(min(PANEL, n_rows - first_row)):
                for each in range(first, min(first + SOURCES_IN_TILE, n_outputs)):
                    out[(first_row + lane) * n_outputs + each] = sums[each * PANEL + lane]


@inlined
def _sum_row(values: Floats, sources: Int64s, outputs: Int64s, weights: Floats, offsets: Floats, out: Floats) -> None:
    for each in range(size(offsets)):
        out[each] = offsets[each]
    output, total = 0, out[0]  # it stays in a register until the output changes
    for term in range(size(sources)):
        if outputs[term] != output:
            out[output] = total
            output = outputs[term]
            total = out[output]
        total = fused(values[sources[term]], weights[term], total)
    out[output] = total


@kernel
def sum_one_by_one(
    meter: Meter,
    queries: Floats,
    sources: Int64s,
    outputs: Int64s,
    weights: Floats,
    offsets: Floats,
    panels: Floats,
    tile: Floats,
    out: Floats,
) -> None:
    """`out[query, output]`, for too few queries to fill the lanes. Here the panels hold the sources."""
    n_columns = meter.search.n_columns
    for query in range(size(queries) // n_columns):
        measure(meter, tail(queries, query * n_columns), 1, panels, size(tile), tile)
        _sum_row(tile, sources, outputs, weights, offsets, tail(out, query * size(offsets)))


@kernel
def sum_along_rows(
    table: Floats, stride: int, sources: Int64s, outputs: Int64s, weights: Floats, offsets: Floats, out: Floats
) -> None:
    """`out[query, output]`, from `table[query, source]`."""
    for query in range(size(out) // size(offsets)):
        _sum_row(tail(table, query * stride), sources, outputs, weights, offsets, tail(out, query * size(offsets)))


@kernel
def add_rows(
    table: Floats, stride: int, sources: Int64s, outputs: Int64s, weights: Floats, first: int, last: int, out: Floats
) -> None:
    """`out[output, first:last] += weight * table[source, first:last]`."""
    for term in range(size(sources)):
        row, sums = tail(table, sources[term] * stride + first), tail(out, outputs[term] * stride + first)
        weight = weights[term]
        for at in range(last - first):
            sums[at] += row[at] * weight
