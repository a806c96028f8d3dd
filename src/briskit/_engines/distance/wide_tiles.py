"""Tiles of four queries, for rows so long that a panel leaves the nearest cache: each load then serves twice as many.

They take the steps of `tiles` in the same order, and so give the same bits. The width must be whole panels.
"""

from typing import Any

from briskit._engines.distance import folds
from briskit._engines.distance.keeping import Search
from briskit._engines.distance.tiles import Fold
from briskit._runtime.jit import routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, panel_of
from briskit._runtime.structs import tail

MANY_COLUMNS = 128


def _measure_of(step: Any) -> Any:
    def measure_four(search: Search, first_row: int) -> int:
        n_columns, last = search.n_columns, search.n_queries - 1
        for first in range(0, search.n_queries, 4):
            second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
            for at in range(0, search.width, PANEL):
                panel = tail(search.panels, (first_row + at) * n_columns)
                a = b = c = d = panel_of(0.0)
                for column in range(n_columns):
                    cells, queries = load_panel(panel, column * PANEL), tail(search.queries, column)
                    a = step(a, cells, queries[first * n_columns], column, search)
                    b = step(b, cells, queries[second * n_columns], column, search)
                    c = step(c, cells, queries[third * n_columns], column, search)
                    d = step(d, cells, queries[fourth * n_columns], column, search)
                store(search.tile, first * search.stride + at, a)
                store(search.tile, second * search.stride + at, b)
                store(search.tile, third * search.stride + at, c)
                store(search.tile, fourth * search.stride + at, d)
        return 0

    return routine(folds.named(measure_four, step))


WIDE_MEASURES = {Fold.SQUARES: _measure_of(folds.square), Fold.PRODUCTS: _measure_of(folds.product)}
