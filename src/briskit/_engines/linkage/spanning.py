"""Single linkage, from a minimum spanning tree that grows by its nearest row (Prim, 1957; Müllner, 2011).

Sorted by height, a row's edge may as well go to the row added before it: by then both ends are in the same cluster.
"""

from collections.abc import Callable

import numpy as np

from briskit._engines.distance.index import Index
from briskit._engines.linkage.measuring import (
    UndefinedDistanceError,
    heights_of,
    leading,
    new_work,
    run_to_the_end,
    set_source,
)
from briskit._engines.linkage.state import FAILED, PART, Hand, Work, ask_for, give_up, places_of, share_parts
from briskit._runtime.jit import kernel, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, bits, lowest_bit, panel_of, smaller, smallest
from briskit._runtime.structs import call, entry


def span(source: Index | np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows and their heights, in no order."""
    work = _start(n_rows)
    with leading(work, set_source(work, source), task=_lower) as leader:
        run_to_the_end(entry(_grow), leader)
    return work.pairs, heights_of(work, source)


def span_row_by_row(
    distances_of: Callable[[int, np.ndarray], np.ndarray], n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The same, where only Python can measure from a row to some others."""
    work = _start(n_rows)
    with leading(work, task=_lower) as leader:
        for _ in range(n_rows - 1):
            work.values[: work.n_places] = distances_of(work.slot, work.slots[: work.n_places])
            if entry(_grow)(leader, 1) == FAILED:
                raise UndefinedDistanceError
    return work.pairs, work.heights


def _start(n_rows: int) -> Work:
    work = new_work(n_rows)
    work.marks[0], work.marks[1:n_rows] = np.nan, np.inf
    return work


@kernel
def _grow(leader: Hand, n_steps: int) -> int:
    work = leader.work
    if not work.n_merges:
        ask_for(work, 0)
    for merge in range(work.n_merges, min(work.n_merges + n_steps, work.n_rows - 1)):
        best = 0
        for part in range(share_parts(leader)):
            best = part if work.least[part] < work.least[best] else best
        if work.least[best] == np.inf:
            return FAILED
        place = best * PART
        while not bits(load_panel(work.marks, place) == work.least[best]):
            place += PANEL
        place += lowest_bit(bits(load_panel(work.marks, place) == work.least[best]))
        work.pairs[2 * merge], work.pairs[2 * merge + 1] = work.slot, work.slots[place]
        work.heights[merge], work.n_merges = work.least[best], merge + 1
        ask_for(work, work.slots[place])
        give_up(work, place)
    return 0


@routine
def _lower(hand: Hand, part: int) -> int:
    """Bring the part's distances from the tree up to date with its newest row. A gap stays NaN."""
    if hand.measure:
        call(hand.measure, hand, part)
    values, marks, least = hand.work.values, hand.work.marks, panel_of(np.inf)
    for place in places_of(hand.work, part):
        nearest = smaller(load_panel(values, place), load_panel(marks, place))
        store(marks, place, nearest)
        least = smaller(nearest, least)
    hand.work.least[part] = smallest(least)
    return 0
