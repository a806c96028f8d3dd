"""Nearest neighbours, as a column is added. A query's distances over the chosen columns serve all candidates.

The rows lie in a kd-tree's order over those columns, so each panel has a small box. A column can only add to a
distance, so a candidate passes over each panel that is already too far. Rows that could be kept are measured again with
the columns in their order, which gives the distance engine's own bits.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.distance.folds import square
from briskit._engines.distance.keeping import NO_ROW, Search, empty_heaps, limit_of, offer, start_nearest, worst_row
from briskit._engines.distance.ordering import kd_order
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, bits, fused, larger, lowest_bit, panel_of, smaller, smallest, where
from briskit._runtime.structs import Floats, Int64s, Struct, entry, on_cache_line, size, tail

Found = tuple[np.ndarray, np.ndarray]  # squared distances and rows, nearest first

_MARGIN = 1 + 1e-12  # for adding the same squares in another order
_MOST_NEIGHBORS, _MOST_HEAPS = 1 << 20, 2048  # of all queries for a run of candidates; in a task


class _Trial(Struct):
    search: Search  # with a heap for each query and candidate
    columns: Floats  # (column, place), in whole panels. The places that fill the last are infinitely far.
    rows: Int64s  # the row in each place
    chosen: Int64s
    boxes: Floats  # (chosen column, low or high, panel)
    query: Floats
    lows: Floats  # for each panel, a distance over the chosen columns that none of its rows is below
    partial: Floats  # each place's distance over them, in the panels that are
    measured: Int64s  # a bit each
    firsts: Int64s  # the panels with the least lows
    n_firsts: int
    n_wanted: int  # of those; more may tie
    hits: Int64s
    values: Floats  # room for one panel


class NeighborTrials:
    def __init__(self, X: np.ndarray, tests: np.ndarray, k: int) -> None:
        self._columns, self._tests, self._k = np.ascontiguousarray(X.T), np.ascontiguousarray(tests), k

    def try_each(self, chosen: np.ndarray, candidates: np.ndarray, adds: bool) -> Iterator[tuple[int, Found]]:
        """The neighbours of the test rows. It passes over every step backward."""
        for part in row_ranges(len(candidates) * adds, len(self._tests) * self._k, _MOST_NEIGHBORS):
            if len(chosen):
                found = zip(*self._beside(chosen, candidates[part]), strict=True)
            else:
                found = in_parallel(self._alone, candidates[part].tolist(), 64 * len(self._tests))  # type: ignore[assignment]
            yield from enumerate(found, part.start)

    def _alone(self, column: int) -> Found:
        """On a line, sorting does all."""
        cells, queries, k = self._columns[column], self._tests[:, column].copy(), self._k
        rows = cells.argsort()
        rising = cells.take(rows)
        if (is_repeat := rising[k:] == rising[:-k]).any():  # of equal rows only the first k can be neighbours
            ranks = np.append(0, (rising[1:] > rising[:-1]).cumsum())
            rows = (np.sort(ranks << 32 | rows) & NO_ROW - 1)[np.append(np.ones(k, bool), ~is_repeat)]
            rising = cells.take(rows)
        search, places = start_nearest(len(queries), len(cells), k), queries.argsort()
        entry(_search_line)(search, rising, rows, queries.take(places))
        found = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        entry(empty_heaps)(search, places, *found)
        return found

    def _beside(self, chosen: np.ndarray, candidates: np.ndarray) -> Found:
        n_rows, shape = self._columns.shape[1], (len(candidates), len(self._tests), self._k)
        n_panels, order = -(-n_rows // PANEL), kd_order(np.ascontiguousarray(self._columns[chosen].T), None)
        n_runs, order = -(-n_panels // PANEL), np.append(order, np.full(-n_rows % PANEL, order[-1], np.int64))
        columns = on_cache_line(len(self._columns) * len(order), np.float64).reshape(-1, len(order))
        for column in np.append(chosen, candidates).tolist():
            self._columns[column].take(order, out=columns[column], mode="clip")
        boxes, panels = np.full((len(chosen), 2, n_runs * PANEL), np.inf), columns[chosen].reshape(-1, n_panels, PANEL)
        boxes[:, 0, :n_panels], boxes[:, 1, :n_panels] = panels.min(axis=2), panels.max(axis=2)
        columns[:, n_rows:] = np.inf
        n_wanted = min(6 + int(n_panels ** (1 / (len(chosen) + 1))), PANEL - 4)  # about as many as hold the neighbours
        values, rows = np.empty(shape), np.empty(shape, np.int64)
        queries = kd_order(self._tests.take(chosen, axis=1), None)  # so that each finds the last one's panels in cache

        def search_block(part: slice) -> None:
            places = np.add.outer(queries[part], np.arange(shape[0]) * shape[1]).ravel()
            search = start_nearest(len(places), n_rows, self._k)
            trial = _Trial(search=search, columns=columns, rows=order, chosen=chosen, boxes=boxes, n_wanted=n_wanted)
            trial.partial, trial.lows, trial.values = (
                on_cache_line(count * PANEL, np.float64) for count in (n_panels, n_runs, 1)
            )
            trial.measured, trial.firsts, trial.hits = (np.empty(count, np.int64) for count in (n_runs, PANEL, PANEL))
            entry(_search_all)(trial, self._tests.take(queries[part], axis=0), len(self._columns), candidates)
            entry(empty_heaps)(search, places, values, rows)

        in_parallel(search_block, row_ranges(shape[1], shape[0], _MOST_HEAPS), 32 * shape[0] * shape[1])
        return values, rows


@kernel
def _search_line(search: Search, rising: Floats, rows: Int64s, queries: Floats) -> None:
    """The queries rise too. Each takes the nearer of the next rows on its two sides, while that could be kept."""
    above = 0
    for query in range(size(queries)):
        while above < size(rising) and rising[above] < queries[query]:
            above += 1
        left, right = above - 1, above
        while left >= 0 or right < size(rising):
            on_left = queries[query] - rising[left] if left >= 0 else np.inf
            on_right = rising[right] - queries[query] if right < size(rising) else np.inf
            distance, goes_left = smaller(on_left, on_right), on_left < on_right
            if distance * distance > limit_of(search, query):
                break
            offer(search, query, rows[where(goes_left, left, right)], distance * distance)
            left, right = left - goes_left, right + 1 - goes_left


@kernel
def _search_all(trial: _Trial, queries: Floats, n_columns: int, candidates: Int64s) -> None:
    for query in range(size(queries) // n_columns):
        trial.query = tail(queries, query * n_columns)
        _bound_panels(trial)
        for at in range(size(candidates)):
            _search_with(trial, candidates[at], query * size(candidates) + at)


@inlined
def _add_column(trial: _Trial, sums: Any, column: int, first: int) -> Any:
    return square(sums, load_panel(trial.columns, column * size(trial.partial) + first), trial.query[column], 0, 0)


@inlined
def _ranked(trial: _Trial, lanes: Any, count: int) -> float:
    """The least of the lanes that `count` of them do not pass, or infinity."""
    store(trial.values, 0, lanes)
    counts = panel_of(0.0)
    for lane in range(PANEL):
        counts = where(lanes >= trial.values[lane], counts + 1.0, counts)
    return smallest(where(counts >= float(count), lanes, np.inf))


@routine
def _bound_panels(trial: _Trial) -> None:
    """By their boxes. The few nearest are then measured."""
    length, least = size(trial.lows), panel_of(np.inf)
    for run in range(size(trial.measured)):
        sums, trial.measured[run] = panel_of(0.0), 0
        for at in range(size(trial.chosen)):
            box, cell = tail(trial.boxes, 2 * at * length + run * PANEL), trial.query[trial.chosen[at]]
            gap = larger(larger(load_panel(box, 0) - cell, cell - load_panel(box, length)), 0.0)
            sums = fused(gap, gap, sums)
        store(trial.lows, run * PANEL, sums)
        least = smaller(sums, least)
    bar, trial.n_firsts = smaller(_ranked(trial, least, trial.n_wanted), 1e300), 0
    for run in range(size(trial.measured)):
        panels = bits(load_panel(trial.lows, run * PANEL) <= bar)
        _measure(trial, run, panels)
        while panels != 0 and trial.n_firsts < PANEL:
            trial.firsts[trial.n_firsts] = (run * PANEL + lowest_bit(panels)) * PANEL
            trial.n_firsts += 1
            panels &= panels - 1


@routine
def _measure(trial: _Trial, run: int, panels: int) -> None:
    trial.measured[run] |= panels
    while panels:
        panel, sums = run * PANEL + lowest_bit(panels), panel_of(0.0)
        panels &= panels - 1
        for at in range(size(trial.chosen)):
            sums = _add_column(trial, sums, trial.chosen[at], panel * PANEL)
        store(trial.partial, panel * PANEL, sums)
        trial.lows[panel] = smallest(sums)


@routine
def _search_with(trial: _Trial, column: int, heap: int) -> None:
    """The first bar is the k-th least of each lane's least in the nearest panels: k rows do not pass it."""
    search, least = trial.search, panel_of(np.inf)
    for at in range(trial.n_firsts):
        first = trial.firsts[at]
        least = smaller(_add_column(trial, load_panel(trial.partial, first), column, first), least)
    bar = smaller(_ranked(trial, least, search.k) * _MARGIN, 1e300)
    for run in range(size(trial.measured)):
        panels, n_hits = bits(load_panel(trial.lows, run * PANEL) <= bar), 0
        if panels & ~trial.measured[run]:
            _measure(trial, run, panels & ~trial.measured[run])
        while panels:
            first = (run * PANEL + lowest_bit(panels)) * PANEL
            panels &= panels - 1
            trial.hits[n_hits] = first
            n_hits += bits(_add_column(trial, load_panel(trial.partial, first), column, first) <= bar) != 0
        for at in range(n_hits):
            first = trial.hits[at]
            sums, is_earlier = _in_order(trial, column, first), load_panel(trial.rows, first) < worst_row(search, heap)
            limit = limit_of(search, heap)
            waiting = bits((sums < limit) | ((sums == limit) & is_earlier)) & bits(sums <= bar)
            while waiting:
                lane = lowest_bit(waiting)
                waiting &= waiting - 1
                offer(search, heap, trial.rows[first + lane], trial.values[lane])
            bar = smaller(limit_of(search, heap) * _MARGIN, bar)


@inlined
def _in_order(trial: _Trial, column: int, first: int) -> Any:
    """A panel's distances, which are also left in `values`."""
    sums, pending = panel_of(0.0), column
    for at in range(size(trial.chosen)):  # the greater of the two waits, as in one pass of a bubble sort
        sums = _add_column(trial, sums, min(pending, trial.chosen[at]), first)
        pending = max(pending, trial.chosen[at])
    sums = _add_column(trial, sums, pending, first)
    store(trial.values, 0, sums)
    return sums
