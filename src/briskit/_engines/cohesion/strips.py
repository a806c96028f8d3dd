"""The silhouette's sums over dense rows, with each distance measured once and used for both of its rows.

Rows are sorted by cluster and cut into *strips*. A strip is measured against itself and all later rows. That gives its
own rows their sums over those clusters, and each later row its sums over the strip's. Strips are cut by the shape
alone and merged in order, so the bits do not depend on the threads.
"""

from typing import Any

import numpy as np

from briskit._engines.distance.index import Index
from briskit._engines.distance.keeping import Search, first_lanes
from briskit._engines.distance.panels import pack
from briskit._engines.distance.tiles import measure_for
from briskit._runtime import count_threads, report_progress, run_tasks
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, panel_mask_of, panel_of, square_root, total, where
from briskit._runtime.structs import Floats, Int32s, Int64s, Struct, call, entry, on_cache_line, size, tail

_GROUP = 8  # queries in a tile
_CELLS_IN_CACHE, _MOST_PANELS = 4096, 8
_MOST_ROWS, _CYCLES_OF_STRIP, _CYCLES_FOR_THREADS = 512, 3e8, 2e6


class Strip(Struct):
    search: Search
    points: Floats
    labels: Int32s
    bounds: Int64s  # where each cluster starts, and the last one ends
    takes_root: bool
    undefined: float  # the value that stands for NaN
    start: int
    end: int

    # For the strip's own rows, counted from its first.
    running: Floats  # the sum over the cluster that the tiles have reached
    first_sums: Floats  # over the strip's first cluster, from the strip on
    own_sums: Floats
    nearest: Floats  # the least mean distance to any other cluster that starts after the first

    # For later rows, also counted from the strip's first.
    to_first: Floats  # the sum over the strip's first cluster, if that ends within the strip
    to_last: Floats  # the sum over a cluster that goes on after the strip
    to_others: Floats  # the least mean distance to a cluster in between


def sums_by_strips(
    index: Index, labels: np.ndarray, order: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sum of distances within its cluster, and its least mean distance to another, in any common unit."""
    metric, points = index.metric, index.placed(index.rows.take(order, axis=0))
    (n_rows, n_columns), panels = points.shape, pack(points)
    labels, bounds, cost = labels[order], np.append(0, ends), n_rows * (n_columns + 10) / 8
    n_threads, step = 1, _MOST_ROWS
    if n_rows * cost > _CYCLES_FOR_THREADS:
        n_threads, step = (
            count_threads(),
            min(step, (int(min(_CYCLES_OF_STRIP / cost, n_rows / 8)) // PANEL + 1) * PANEL),
        )

    def new_strip() -> Strip:
        search = Search(stride=min(max(_CELLS_IN_CACHE // n_columns // PANEL, 1), _MOST_PANELS) * PANEL)
        metric.formula.set_on(search, points, panels)
        search.tile = on_cache_line(_GROUP * search.stride + PANEL, np.float64)
        search.measure = measure_for(metric.formula.fold, n_columns)
        strip = Strip(search=search, points=points, labels=labels, bounds=bounds, takes_root=metric.root == 2)
        strip.undefined = metric.to_value(metric.undefined)
        strip.running, strip.first_sums, strip.own_sums, strip.nearest = np.empty((4, step))
        strip.to_first, strip.to_last, strip.to_others = on_cache_line(3 * panels[:, 0].size, np.float64).reshape(3, -1)
        return strip

    def measure(task: int, _: int) -> None:
        strips[task].start, strips[task].end = wave[task], min(wave[task] + step, n_rows)
        entry(_sum_strip)(strips[task])

    starts, sums = range(0, n_rows, step), _Sums(labels, bounds)
    strips = [new_strip() for _ in starts[: 1 if n_threads == 1 else 2 * n_threads]]
    for first in range(0, len(starts), len(strips)):
        wave = starts[first : first + len(strips)]
        run_tasks(measure, len(wave), n_threads)
        for strip in strips[: len(wave)]:
            sums.add(strip)
        report_progress("Silhouette", n_rows**2 - (n_rows - strip.end) ** 2, n_rows**2)
    results = np.empty((2, n_rows))
    results[:, order] = sums.own, sums.nearest
    return results[0], results[1]


class _Sums:
    """What the strips so far have found."""

    def __init__(self, labels: np.ndarray, bounds: np.ndarray) -> None:
        self._labels, self._bounds = labels, bounds
        self.own, self.nearest = np.empty(len(labels)), np.full(len(labels), np.inf)
        self._open = np.zeros(len(labels))  # each row's sum over the cluster that the last strip left unfinished

    def add(self, strip: Strip) -> None:
        start, end, first = strip.start, strip.end, self._labels[strip.start]
        first_start, first_end = self._bounds[first : first + 2]
        later, n_own = slice(end - start, len(self._labels) - start), end - start
        self._open[start:end] += strip.first_sums[:n_own]
        self.own[start:end] = np.where(self._labels[start:end] == first, self._open[start:end], strip.own_sums[:n_own])
        self._lower(slice(start, end), strip.nearest[:n_own])
        if first_end <= end:
            self._open[end:] += strip.to_first[later]
            self._lower(slice(first_end, None), self._open[first_end:] / (first_end - first_start))
            self._lower(slice(end, None), strip.to_others[later])
            self._open[end:] = 0
        self._open[end:] += strip.to_last[later]

    def _lower(self, rows: slice, means: np.ndarray) -> None:
        np.minimum(self.nearest[rows], means, out=self.nearest[rows])


@inlined
def lesser(one: Any, other: Any) -> Any:
    """As `np.minimum`, it keeps NaN."""
    return where(one == one, where(one < other, one, other), one)


@kernel
def _sum_strip(strip: Strip) -> None:
    search, labels, bounds, start = strip.search, strip.labels, strip.bounds, strip.start
    n_rows = bounds[size(bounds) - 1]
    for query in range(strip.end - start):
        strip.running[query], strip.nearest[query] = 0.0, np.inf
    for first_row in range(start, n_rows, search.stride):
        search.width = min(search.stride, (n_rows - first_row + PANEL - 1) // PANEL * PANEL)
        sums = tail(strip.to_last, first_row - start)
        for at in range(0, search.width, PANEL):
            store(sums, at, panel_of(0.0))
            store(strip.to_others, first_row - start + at, panel_of(np.inf))
        for group in range(start, strip.end, _GROUP):
            search.queries, search.n_queries = (
                tail(strip.points, group * search.n_columns),
                min(_GROUP, strip.end - group),
            )
            call(search.measure, search, first_row)
            for query in range(group, group + search.n_queries):
                values = tail(search.tile, (query - group) * search.stride)
                if first_row <= query < first_row + search.width:
                    values[query - first_row] = 0.0
                _finish(strip, values, sums)
                _add_along(strip, query, values, first_row, min(first_row + search.width, n_rows))
                if query + 1 == bounds[labels[query] + 1]:
                    _close(strip, labels[query], first_row - start)


@inlined
def _finish(strip: Strip, values: Floats, sums: Floats) -> None:
    """Turn a query's values into distances, and add each to its row's sum."""
    undefined, takes_root = strip.undefined, strip.takes_root
    for at in range(0, strip.search.width, PANEL):
        lanes = load_panel(values, at)
        lanes = where(lanes == lanes, lanes, undefined)
        if takes_root:
            lanes = square_root(lanes)
        store(values, at, lanes)
        store(sums, at, load_panel(sums, at) + lanes)


@inlined
def _add_along(strip: Strip, query: int, distances: Floats, first_row: int, last_row: int) -> None:
    """Add a query's distances to its sums, cluster by cluster."""
    labels, bounds, own, start = strip.labels, strip.bounds, query - strip.start, first_row
    summed = strip.running[own]
    for cluster in range(labels[first_row], labels[last_row - 1] + 1):
        end, lanes = min(bounds[cluster + 1], last_row), panel_of(0.0)
        for at in range(start - first_row, end - first_row, PANEL):
            lanes += where(panel_mask_of(first_lanes(end - first_row - at)), load_panel(distances, at), 0.0)
        summed, start = summed + total(lanes), end
        if end == bounds[cluster + 1]:
            if cluster == labels[strip.start]:
                strip.first_sums[own] = summed
            elif cluster == labels[query]:
                strip.own_sums[own] = summed
            else:
                strip.nearest[own] = lesser(summed / (end - bounds[cluster]), strip.nearest[own])
            summed = 0.0
    strip.running[own] = summed


@routine
def _close(strip: Strip, cluster: int, first: int) -> None:
    """The queries of a cluster are done: move the sums of the tile's rows out of the way of the next."""
    share = 1 / (strip.bounds[cluster + 1] - strip.bounds[cluster])
    for at in range(first, first + strip.search.width, PANEL):
        sums = load_panel(strip.to_last, at)
        if cluster == strip.labels[strip.start]:
            store(strip.to_first, at, sums)
        else:
            store(strip.to_others, at, lesser(sums * share, load_panel(strip.to_others, at)))
        store(strip.to_last, at, panel_of(0.0))
