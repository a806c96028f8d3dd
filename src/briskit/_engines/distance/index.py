"""The driver: training rows under a metric, and the questions that can be put to them.

Queries go in blocks, a block to a thread, so memory never grows with queries times rows. Queries of `None` are the
training rows themselves, each of which passes over its own position.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from briskit._engines.distance.given import Given
from briskit._engines.distance.kd_tree import Tree
from briskit._engines.distance.keeping import ROW_BITS, Search, empty_heaps, start_nearest, start_within
from briskit._engines.distance.metrics import Metric, as_floats
from briskit._engines.distance.ordering import kd_order
from briskit._engines.distance.routes import Routes
from briskit._engines.distance.screen import GROUP, Screen
from briskit._engines.distance.sparse import SparseRows
from briskit._engines.distance.tiles import Tiles
from briskit._runtime import count_threads, run_tasks
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import entry

Result = TypeVar("Result")
Block = slice | np.ndarray

_CYCLES_FOR_THREADS, _CYCLES_OF_BLOCK, _CYCLES_OF_TASK = 2e6, 3e6, 1e8
_MOST_CELLS, _MOST_PAIRS = 1 << 20, 1 << 17  # of any array that a block needs
_MOST_QUERIES = 3072
_QUERIES_OF_BLOCK = {Tiles: 96, Screen: 240, Tree: _MOST_QUERIES, SparseRows: 240, Given: _MOST_QUERIES}
_COLUMNS_TO_MIRROR = 24  # with fewer, working a distance out is faster than copying it across the diagonal


class Found(NamedTuple):
    """The neighbours of a run of queries, end to end, each one's in the order of the rows."""

    block: slice
    queries: np.ndarray  # counted from the block's first
    rows: np.ndarray
    distances: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.queries, minlength=self.block.stop - self.block.start)

    def nearest_first(self) -> np.ndarray:
        """The order by query, distance and row, several times faster than by `np.lexsort`."""
        by_distance, ranks = self.distances.argsort(), np.zeros(len(self.rows), np.int64)
        rising = self.distances[by_distance]
        ranks[by_distance[1:]] = np.cumsum(rising[1:] > rising[:-1])
        return _stable_order(self.queries * len(ranks) + ranks)


class Index:
    """Rows and queries are arrays of floats or canonical CSR, in any mix. `given` replaces the metric's fold."""

    def __init__(self, rows: Any, metric: Metric, algorithm: str = "auto", given: Given | None = None) -> None:
        self.rows, self.metric, self._algorithm, self._given = rows, metric, algorithm, given
        self.n_rows, self._is_dense = rows.shape[0], isinstance(rows, np.ndarray)
        self.has_tiles = self._is_dense and given is None

    @cached_property
    def routes(self) -> Routes:
        return Routes(self.metric.place(self.rows), self.metric.formula, self._algorithm)

    @cached_property
    def _sparse_rows(self) -> SparseRows:
        return SparseRows(self.metric.place(self.rows), self.metric.formula, self.metric.has_unit_rows)

    def nearest(self, queries: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and positions of each query's `k` nearest rows, nearest first."""
        n_queries = self.n_rows if queries is None else queries.shape[0]
        values, rows = np.empty((n_queries, k)), np.empty((n_queries, k), np.int64)

        def search_all(route: Any, cost: float, chosen: np.ndarray | None) -> list[np.ndarray]:
            """Returns the queries that the route left unsettled."""

            def search_block(part: slice) -> np.ndarray | None:
                block = part if chosen is None else chosen[part]
                search, places = start_nearest(part.stop - part.start, self.n_rows, k), _positions(block)
                unsettled = self._feed(route, search, queries, block)
                entry(empty_heaps)(search, places, values, rows)
                return places[unsettled] if type(route) is Screen and len(unsettled) else None

            most = min(self._queries_of_block(route, cost, queries), _MOST_CELLS // k)
            left = _in_blocks(search_block, n_queries if chosen is None else len(chosen), cost, most)
            return [each for each in left if each is not None]

        route, cost = self._choose(n_queries, k=k)
        if unsettled := search_all(route, cost, self._by_place(route, queries)):
            left = np.concatenate(unsettled)
            search_all(*self.routes.choose_again(len(left), k), left)
        return self.metric.distances(values), rows

    def within(self, queries: Any, radii: np.ndarray, use: Callable[[Found], Result]) -> list[Result]:
        """`use` of the rows at no more than each query's radius, for one run of queries after another."""
        limits = self.metric.limits(radii)
        route, cost = self._choose(len(radii), limit=float(limits.min()))
        latest_room = [512]  # for each query: a guess that passes from one block to the next

        def search_block(whole: slice) -> list[Result]:
            results, start, room = [], whole.start, latest_room[0]
            while start < whole.stop:
                n_queries = min(whole.stop - start, max(1, _MOST_PAIRS // room))
                block = slice(start, start + n_queries)
                search, pairs, values = start_within(self.n_rows, limits[block], max(room, _MOST_PAIRS))
                self._feed(route, search, queries, block)
                latest_room[0] = room = min(2 * search.n_found // n_queries + 1, self.n_rows)
                if search.n_found <= len(pairs):
                    results.append(use(self._found(route, block, pairs[: search.n_found], values, radii[block])))
                    start = block.stop
            return results

        most = self._queries_of_block(route, cost, queries)
        return [result for results in _in_blocks(search_block, len(radii), cost, most) for result in results]

    def _found(self, route: Any, block: slice, pairs: np.ndarray, values: np.ndarray, radii: np.ndarray) -> Found:
        if type(route) is Tree:  # only a tree finds a query's rows out of order
            order = _stable_order(pairs)
        else:
            order = (pairs >> ROW_BITS).astype(np.uint16).argsort(kind="stable")  # which, for 16 bits, just counts
        pairs, distances = pairs[order], self.metric.distances(values[order])
        if not (is_within := distances <= radii[pairs >> ROW_BITS]).all():
            pairs, distances = pairs[is_within], distances[is_within]
        return Found(block, pairs >> ROW_BITS, pairs & (1 << ROW_BITS) - 1, distances)

    def each_block(self, queries: Any, use: Callable[[slice, np.ndarray], Result], extra: float = 0) -> list[Result]:
        """`use(block, values)` of the fold's values between a run of queries and all rows.

        `values` is flat, with a panel to spare. `extra` is the cycles that `use` spends on each.
        """
        route, cost = (self.routes.tiles, self.routes.tiles_cost) if self.has_tiles else self._choose(0)

        def work(block: slice) -> Result:
            values = np.empty((block.stop - block.start) * self.n_rows + PANEL)
            route.fill(queries[block] if route is self._given else self.placed(queries[block]), values)
            return use(block, values)

        return _in_blocks(work, queries.shape[0], cost + extra * self.n_rows, self._queries_of_matrix(queries))

    def matrix(self, queries: Any, dtype: Any) -> np.ndarray:
        """The distances from each query to all rows. Here a row does not pass over itself."""
        matrix = np.empty((self.n_rows if queries is None else queries.shape[0], self.n_rows), dtype)

        def keep(block: slice, values: np.ndarray) -> None:
            matrix[block].ravel()[:] = self.metric.distances(values[: matrix[block].size])

        def mirror(block: slice) -> None:
            first_row = block.start // PANEL * PANEL
            values = np.empty((block.stop - block.start, self.n_rows - first_row))
            self.routes.tiles.fill(self.placed(self.rows[block]), values, first_row)
            distances = self.metric.distances(values)
            matrix[block, block.start :] = distances[:, block.start - first_row :]
            matrix[block.stop :, block] = distances[:, block.stop - first_row :].T

        if queries is None and self.has_tiles and self.rows.shape[1] >= _COLUMNS_TO_MIRROR:
            self.routes.tiles  # noqa: B018  # built before the threads need it
            most = min(self._queries_of_matrix(self.rows), max(self.n_rows // 16, 8 * GROUP))
            _in_blocks(mirror, self.n_rows, self.routes.tiles_cost, most)
        else:
            self.each_block(self.rows if queries is None else queries, keep, extra=2)
        return matrix

    def _queries_of_block(self, route: Any, cost: float, queries: Any) -> int:
        """As many as suit the route's use of the cache, or more if the Python around them would outweigh them."""
        most = max(_QUERIES_OF_BLOCK[type(route)], min(int(_CYCLES_OF_BLOCK / (cost + 1)), _MOST_QUERIES))
        if type(route) is Given and not route.is_graph(self.rows if queries is None else queries):
            most = min(most, _MOST_CELLS // self.n_rows)
        return min(most, self._room_to_spread(queries))

    def _queries_of_matrix(self, queries: Any) -> int:
        """Every block reads all rows, so wide ones get more queries, though no more values than they have cells."""
        least = max(2 * GROUP, min(self.rows.shape[1], _QUERIES_OF_BLOCK[Tiles]) if self.has_tiles else 0)
        return min(max(_MOST_CELLS // 4 // self.n_rows, least), self._room_to_spread(queries))

    def _room_to_spread(self, queries: Any) -> Any:
        """How many queries may be made dense at once."""
        return max(_MOST_CELLS // queries.shape[1], GROUP) if self._is_dense and sparse.issparse(queries) else np.inf

    def _choose(self, n_queries: int, **question: Any) -> tuple[Any, float]:
        if self._given:
            return self._given, self._given.cost
        if self._is_dense:
            return self.routes.choose(n_queries, **question)
        return self._sparse_rows, 3.0 * self.n_rows + self.rows.nnz / 8

    def _by_place(self, route: Any, queries: Any) -> np.ndarray | None:
        """An order in which one query finds in cache the leaves that the last one needed."""
        if type(route) is not Tree:
            return None
        if queries is None:
            return route.order
        if self.rows.size < _MOST_CELLS // 8 or queries.shape[0] < 1024 or not isinstance(queries, np.ndarray):
            return None
        return kd_order(self.placed(queries), self.metric.formula.scales)

    def _feed(self, route: Any, search: Search, queries: Any, block: Block) -> Any:
        if queries is None:
            search.own_rows, queries = _positions(block), self.rows
        if isinstance(block, np.ndarray) and isinstance(queries, np.ndarray) and queries.flags.c_contiguous:
            queries = queries.take(block, axis=0)  # several times faster than indexing
        elif not isinstance(block, slice) or block.stop - block.start < queries.shape[0]:
            queries = queries[block]
        return route.feed(search, queries if route is self._given else self.placed(queries))

    def placed(self, queries: Any) -> Any:
        """As the metric's fold takes them. A row whose distances are undefined has NaN."""
        if isinstance(queries, np.ndarray) != self._is_dense:
            queries = queries.toarray() if self._is_dense else sparse.csr_array(queries)
        return as_floats((self.metric.place_queries or self.metric.place)(queries))


def _positions(block: Block) -> np.ndarray:
    return np.arange(block.start, block.stop, dtype=np.int64) if isinstance(block, slice) else block.astype(np.int64)


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Each key takes its position into its low bits, if there is room, since sorting numbers beats sorting indices."""
    n_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + n_bits > 63:
        return keys.argsort(kind="stable")
    return np.sort(keys << n_bits | np.arange(len(keys))) & (1 << n_bits) - 1


def _in_blocks(work: Callable[[slice], Result], n_queries: int, cost: float, most: int) -> list[Result]:
    """Blocks short enough for Ctrl-C, and as many for each thread."""
    n_threads = count_threads() if n_queries * cost > _CYCLES_FOR_THREADS and n_queries > 1 else 1
    most = max(1, min(most, max(int(_CYCLES_OF_TASK / (cost + 1)), GROUP)))
    if n_threads == 1 and n_queries <= most:
        return [work(slice(0, n_queries))]
    step = -(-n_queries // (-(-n_queries // (most * n_threads)) * n_threads))
    step += -step % GROUP * (step > GROUP)
    return run_tasks(
        lambda index, _: work(slice(index * step, min((index + 1) * step, n_queries))), -(-n_queries // step), n_threads
    )
