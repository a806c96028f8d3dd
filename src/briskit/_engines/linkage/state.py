"""The terms that the linkages share.

A cluster lives in the *slot* of its highest row, so a merge of two slots keeps the higher. Each step measures one row
or cluster, the *query*, against all others. Those lie at *places* in panels, in the order of their slots, and a crew
shares them out in *parts*. Where a method has no more use for a place, it closes the gaps from time to time.
"""

from math import nan

from briskit._engines.distance.keeping import Search
from briskit._engines.distance.screen import Grid
from briskit._runtime.crew import Crew, share
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import Bytes, Float32s, Floats, Int32s, Int64s, Routine, Struct, size, tail

PART = 512
FAILED = -1  # no finite distance is left
_CELLS_FOR_THREADS = 24_000


class Centroids(Struct):
    """Each is an offset from its slot's row, so that large numbers keep their small differences."""

    n_columns: int
    points: Floats
    offsets: Floats
    sizes: Floats


class Work(Struct):
    n_rows: int
    n_merges: int
    pairs: Int32s  # of each merge: a slot of either cluster
    heights: Floats
    sizes: Floats  # by slot; 0 once it is merged away

    n_columns: int
    panels: Floats
    doubles: Floats  # or a matrix of distances, of which the upper triangle counts
    singles: Float32s
    takes_root: bool
    undefined: float  # the value that stands for NaN
    slot: int  # of the query
    query: Floats
    values: Floats  # by place

    n_places: int
    n_gaps: int
    slots: Int32s  # by place
    places: Int32s  # by slot
    marks: Floats  # by place, and NaN in a gap: the distance from the spanning tree, or Ward's 1 / size
    least: Floats  # by part

    # The chain of nearest neighbours.
    chain: Int32s
    depth: int
    is_chained: Bytes
    first_slot: int  # none before it is left

    # Ward's. A node is a row, or a merge's cluster counted on from the rows.
    centroids: Centroids
    centre: Floats
    inverse_size: float  # of the query
    nodes: Int32s  # by slot
    children: Int32s  # two nodes for each merge
    node_sizes: Floats
    frames: Int64s
    results: Floats
    is_in_doubt: bool  # whether a tie was decided otherwise than in SciPy's arithmetic
    slack: float  # what rounding may add to the root of a cost
    bar: float  # only a cost up to this can be the least. Threads lower it at once, as any of their values will do

    # Ward's in many columns.
    grid: Grid
    n_cells: int  # of a place; none without a grid
    cells: Int32s
    scores: Int32s  # by place
    unrounded: Floats  # scratch for one row
    rounded: Int32s

    # Of linkage by lines. A line is one cluster's distances to all slots.
    method: int
    width: int
    lines: Floats
    line_of: Int32s  # by slot; -1 for none
    n_seen: Int32s  # by slot: the merges that its line knows of
    free_lines: Int32s
    n_free: int
    pair_sizes: Floats
    living: Int64s  # for each panel of slots, its lanes


class Hand(Struct):
    crew: Crew
    number: int
    lead: Routine
    work: Work
    search: Search
    measure: Routine  # of a part: fills in `values`
    task: Routine  # of a part: a method's own work on it
    find_nearest: Routine  # of the chain's last cluster. The one before it, which is the argument or -1, wins a tie
    merge: Routine  # of the last pair. It also finds their height


@inlined
def share_parts(leader: Hand) -> int:
    """Run the task on all parts, and return their number."""
    work = leader.work
    n_parts = (work.n_places + PART - 1) // PART
    share(leader, leader.task, n_parts, work.n_places * (work.n_columns + 8) > _CELLS_FOR_THREADS)
    return n_parts


@inlined
def places_of(work: Work, part: int) -> range:
    """The first of each of its panels."""
    return range(part * PART, min((part + 1) * PART, work.n_places), PANEL)


@inlined
def lane_at(work: Work, place: int) -> Floats:
    """Its cells, a panel apart."""
    return tail(work.panels, place // PANEL * PANEL * work.n_columns + place % PANEL * (work.n_columns > 0))


@inlined
def cells_at(work: Work, place: int) -> Int32s:
    """The same on the grid."""
    return tail(work.cells, place // PANEL * PANEL * work.n_cells + place % PANEL * (work.n_cells > 0))


@routine
def ask_for(work: Work, slot: int) -> None:
    work.slot, lane = slot, lane_at(work, work.places[slot])
    for column in range(work.n_columns):
        work.query[column] = lane[column * PANEL]


@routine
def give_up(work: Work, place: int) -> None:
    work.marks[place], work.n_gaps = nan, work.n_gaps + 1
    if work.n_gaps < PANEL + work.n_places // 16:
        return
    marks, n_kept = work.marks, 0
    for old in range(work.n_places):
        if marks[old] == marks[old]:
            source, target, slot = lane_at(work, old), lane_at(work, n_kept), work.slots[old]
            for at in range(0, work.n_columns * PANEL, PANEL):
                target[at] = source[at]
            for at in range(0, work.n_cells * PANEL, PANEL):
                cells_at(work, n_kept)[at] = cells_at(work, old)[at]
            marks[n_kept], work.slots[n_kept], work.places[slot] = marks[old], slot, n_kept
            n_kept += 1
    for gap in range(n_kept, min(n_kept + PANEL, size(marks))):
        marks[gap] = nan
    work.n_places, work.n_gaps = n_kept, 0
