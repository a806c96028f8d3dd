"""The plain route: every query against every row, in tiles of two queries and 32 rows that stay in registers."""

from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.distance import folds
from briskit._engines.distance.folds import fold_of, named
from briskit._engines.distance.keeping import Search, first_lanes, sift_run
from briskit._engines.distance.panels import pack
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load_panel, store, store_where
from briskit._runtime.lanes import PANEL, has_feature, panel_of
from briskit._runtime.structs import Floats, call, entry, on_cache_line, tail

HAS_AVX512 = has_feature("avx512bw")
_CELLS_IN_CACHE = 4096
_MOST_PANELS = 8
MANY_COLUMNS = 128


def _measure_of(step: Any, count: Any = None, least_count: float = 0.0) -> Any:
    """A routine that fills the tile from `first_row` on with the fold of `step`, divided by that of `count`."""
    fold = fold_of(step)
    if count:
        totals, counts = fold, fold_of(count)

        def mean(search: Search, panel: Floats, first: Floats, second: Floats) -> Any:
            one, other = totals(search, panel, first, second)
            n_one, n_other = counts(search, panel, first, second)
            return one / (n_one + least_count), other / (n_other + least_count)

        fold = inlined(named(mean, step, count))

    def measure(search: Search, first_row: int) -> int:
        for query in range(0, search.n_queries, 2):
            partner = min(query + 1, search.n_queries - 1)
            first, second = _query(search, query), _query(search, partner)
            for at in range(0, search.width, PANEL):
                one, other = fold(search, tail(search.panels, (first_row + at) * search.n_columns), first, second)
                _put(search.tile, query * search.stride + at, one, search.width - at)
                _put(search.tile, partner * search.stride + at, other, search.width - at)
        return 0

    return routine(named(measure, step, count))


def _wide_measure_of(step: Any) -> Any:
    """The same bits from tiles of four queries, which share each load of a panel that outgrows the first cache."""

    def measure_by_fours(search: Search, first_row: int) -> int:
        for query in range(0, search.n_queries, 4):
            w, x, y, z = (
                _query(search, query),
                _query(search, query + 1),
                _query(search, query + 2),
                _query(search, query + 3),
            )
            for at in range(0, search.width, PANEL):
                panel = tail(search.panels, (first_row + at) * search.n_columns)
                a = b = c = d = panel_of(0.0)
                for column in range(search.n_columns):
                    cells = load_panel(panel, column * PANEL)
                    a, b = step(a, cells, w[column], column, search), step(b, cells, x[column], column, search)
                    c, d = step(c, cells, y[column], column, search), step(d, cells, z[column], column, search)
                for member, values in enumerate((a, b, c, d)):
                    place = min(query + member, search.n_queries - 1) * search.stride + at
                    _put(search.tile, place, values, search.width - at)
        return 0

    return routine(named(measure_by_fours, step))


@inlined
def _query(search: Search, query: int) -> Floats:
    """The last one fills the last group."""
    return tail(search.queries, min(query, search.n_queries - 1) * search.n_columns)


@inlined
def _put(tile: Floats, at: int, values: Any, count: int) -> None:
    if count >= PANEL:
        store(tile, at, values)
    else:
        store_where(tile, at, values, first_lanes(count))


class Fold(Enum):
    """What is computed between two rows."""

    SQUARES = auto()
    SCALED_SQUARES = auto()
    MAGNITUDES = auto()
    LARGEST = auto()
    SCALED_POWERS = auto()
    MISMATCHES = auto()
    MISMATCHES_OF_SETS = auto()
    MEAN_KNOWN_SQUARE = auto()
    MEAN_KNOWN_SHARE = auto()
    PRODUCTS = auto()


# The folds that only grow with each column's difference, so that a box bounds all rows in it.
GROWING_STEPS = {
    Fold.SQUARES: folds.square,
    Fold.SCALED_SQUARES: folds.scaled_square,
    Fold.MAGNITUDES: folds.magnitude,
    Fold.LARGEST: folds.largest_magnitude,
    Fold.SCALED_POWERS: folds.scaled_power,
}
MEASURES = {fold: _measure_of(step) for fold, step in GROWING_STEPS.items()} | {
    Fold.MISMATCHES: _measure_of(folds.mismatch),
    Fold.MISMATCHES_OF_SETS: _measure_of(folds.magnitude, folds.either, 1e-300),  # two empty sets are equal
    Fold.MEAN_KNOWN_SQUARE: _measure_of(folds.known_square, folds.known),
    Fold.MEAN_KNOWN_SHARE: _measure_of(folds.known_share, folds.known),
    Fold.PRODUCTS: _measure_of(folds.product),
}
WIDE_MEASURES = {Fold.SQUARES: _wide_measure_of(folds.square), Fold.PRODUCTS: _wide_measure_of(folds.product)}


def measure_for(fold: Fold, n_columns: int) -> Any:
    """Four queries' totals need 16 registers of AVX-512."""
    is_wide = n_columns >= MANY_COLUMNS and HAS_AVX512 and fold in WIDE_MEASURES
    return WIDE_MEASURES[fold] if is_wide else MEASURES[fold]


class Formula(NamedTuple):
    fold: Fold
    scales: np.ndarray | None = None  # of each column's differences
    power: float = 2

    def set_on(self, search: Search, queries: np.ndarray, panels: np.ndarray) -> None:
        search.queries, search.n_columns, search.panels, search.power = queries, queries.shape[1], panels, self.power
        if self.scales is not None:
            search.scales = self.scales


class Tiles:
    """Points and queries are in C order, and queries are float64."""

    def __init__(self, points: np.ndarray, formula: Formula) -> None:
        self._n_rows, self._formula, self._panels = len(points), formula, pack(points)
        self._stretch = (
            min(max(_CELLS_IN_CACHE // points.shape[1] // PANEL, 1), len(self._panels), _MOST_PANELS) * PANEL
        )

    def fill(self, queries: np.ndarray, out: np.ndarray, first_row: int = 0) -> None:
        """`out[query, row]` for all rows from `first_row` on, which is the first of a panel."""
        search = Search(n_queries=len(queries), n_rows=self._n_rows - first_row, stride=self._n_rows - first_row)
        entry(_fill)(self._prepared(search, queries, self._panels[first_row // PANEL :]), self._stretch, out)

    def feed(self, search: Search, queries: np.ndarray) -> None:
        """Offer the search every row that it could keep."""
        search.tile, search.stride = on_cache_line(len(queries) * self._stretch, np.float64), self._stretch
        entry(_scan)(self._prepared(search, queries, self._panels))

    def _prepared(self, search: Search, queries: np.ndarray, panels: np.ndarray) -> Search:
        self._formula.set_on(search, queries, panels)
        fold = self._formula.fold
        search.measure = measure_for(fold, queries.shape[1]) if len(queries) > 2 else MEASURES[fold]
        return search


@kernel
def _fill(search: Search, stretch: int, out: Floats) -> None:
    for first_row in range(0, search.n_rows, stretch):
        search.tile, search.width = tail(out, first_row), min(stretch, search.n_rows - first_row)
        call(search.measure, search, first_row)


@kernel
def _scan(search: Search) -> None:
    for first_row in range(0, search.n_rows, search.stride):
        search.width = min(search.stride, search.n_rows - first_row)
        call(search.measure, search, first_row)
        for query in range(search.n_queries):
            sift_run(search, query, tail(search.tile, query * search.stride), first_row, search.width)
