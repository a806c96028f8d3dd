"""Setting the work up for an index, and measuring the query against a part."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from briskit._engines.distance.index import Index
from briskit._engines.distance.keeping import Search
from briskit._engines.distance.panels import by_type, cell, pack
from briskit._engines.distance.tiles import MEASURES, Fold
from briskit._engines.linkage.state import FAILED, PART, Hand, Work, places_of
from briskit._runtime import count_threads, report_progress
from briskit._runtime.crew import helping, lead, new_crew
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, panel_of, square_root, where
from briskit._runtime.structs import Floats, aligned, call, tail

_CYCLES_OF_CALL, _CELLS_OF_HAND = 1e8, 16_000


class UndefinedDistanceError(Exception):
    """The hierarchy needs a distance that is NaN or infinite."""


def new_work(n_rows: int) -> Work:
    width = -(-n_rows // PANEL) * PANEL
    work = Work(n_rows=n_rows, n_places=n_rows, width=width, sizes=np.ones(width), undefined=np.inf)
    work.pairs, work.heights = np.empty((n_rows - 1, 2), np.int32), np.empty(n_rows - 1)
    work.slots, work.places = np.arange(n_rows, dtype=np.int32), np.arange(n_rows, dtype=np.int32)
    work.values, work.marks = aligned(width, np.float64), aligned(width, np.float64)
    work.least, work.marks[n_rows:] = aligned(-(-n_rows // PART), np.float64), np.nan
    return work


def set_points(work: Work, points: np.ndarray) -> None:
    work.n_columns, work.panels, work.query = points.shape[1], pack(points), aligned(points.shape[1], np.float64)


def set_source(work: Work, source: Index | np.ndarray) -> Callable[[], dict[str, Any]]:
    """Of an index with tiles, or a matrix in C order. Returns what makes the fields that a hand needs for it."""
    if isinstance(source, np.ndarray):
        work.doubles, work.singles = by_type(source)
        return lambda: {"measure": _from_matrix}
    metric = source.metric
    set_points(work, source.placed(source.rows))
    work.takes_root = metric.root == 2
    if np.isfinite(metric.undefined):
        work.undefined = metric.to_value(metric.undefined)
    if metric.formula.fold is Fold.SQUARES and work.takes_root:
        return lambda: {"measure": _euclidean}

    def fields() -> dict[str, Any]:
        search = Search(n_queries=1, measure=MEASURES[metric.formula.fold])
        metric.formula.set_on(search, work.query[None], work.panels)
        return {"measure": _by_tiles, "search": search}

    return fields


def heights_of(work: Work, source: Index | np.ndarray) -> np.ndarray:
    """As distances."""
    if isinstance(source, np.ndarray):
        return work.heights
    return (
        work.heights * source.metric.to_distance(np.ones(1))
        if work.takes_root
        else source.metric.distances(work.heights)
    )


@contextmanager
def leading(work: Work, own_fields: Callable[[], dict[str, Any]] = dict, **routines: Any) -> Iterator[Hand]:
    """The leader of a crew for the work."""
    crew = new_crew(max(min(count_threads(), work.n_rows * (work.n_columns + 8) // _CELLS_OF_HAND), 1))
    routines["lead"] = lead if crew.n_hands > 1 else None
    hands = [Hand(crew=crew, number=number, work=work, **own_fields(), **routines) for number in range(crew.n_hands)]
    with helping(hands[1:]):
        yield hands[0]


def run_to_the_end(kernel: Callable[[Hand, int], int], leader: Hand) -> None:
    """`kernel(leader, n_steps)`, in calls short enough for Ctrl-C."""
    work = leader.work
    n_steps = int(_CYCLES_OF_CALL / (work.n_rows * (work.n_columns + 40) / 4)) + 1
    while work.n_merges < work.n_rows - 1:
        if kernel(leader, n_steps) == FAILED:
            raise UndefinedDistanceError
        report_progress("Merging", work.n_merges, work.n_rows - 1)


@inlined
def squares_at(panels: Floats, query: Floats, n_columns: int, place: int) -> Any:
    """Each product is rounded before it is added, as in SciPy, so that the same distances tie."""
    panel, squares = tail(panels, place * n_columns), panel_of(0.0)
    for column in range(n_columns):
        difference = load_panel(panel, column * PANEL) - query[column]
        squares += difference * difference
    return squares


@routine
def _euclidean(hand: Hand, part: int) -> int:
    work = hand.work
    panels, query, n_columns, values = work.panels, work.query, work.n_columns, work.values
    for place in places_of(work, part):
        store(values, place, square_root(squares_at(panels, query, n_columns, place)))
    return 0


@routine
def _by_tiles(hand: Hand, part: int) -> int:
    work, search = hand.work, hand.search
    search.tile, search.width = tail(work.values, part * PART), min(PART, work.n_places - part * PART)
    call(search.measure, search, part * PART)
    for place in places_of(work, part):
        values = load_panel(work.values, place)
        values = where(values == values, values, work.undefined)
        store(work.values, place, square_root(values) if work.takes_root else values)
    return 0


@routine
def _from_matrix(hand: Hand, part: int) -> int:
    work = hand.work
    doubles, singles, values, slots, own, n_rows = (
        work.doubles,
        work.singles,
        work.values,
        work.slots,
        work.slot,
        work.n_rows,
    )
    for place in range(part * PART, min((part + 1) * PART, work.n_places)):
        values[place] = cell(doubles, singles, min(own, slots[place]) * n_rows + max(own, slots[place]))
    return 0
