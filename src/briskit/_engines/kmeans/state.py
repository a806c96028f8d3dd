"""What the kernels share, and the terms.

A *pass* takes the rows a *block* at a time. Blocks are dealt in turn to *parts*, which depend on the table's shape
alone; a part is one task, and has its own sums. A hand *lists* the rows of its block that need work, and measures them
a *panel* of 32 at a time, a row to a lane.
"""

from typing import Any

from briskit._runtime.crew import Crew
from briskit._runtime.jit import inlined
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import Float32s, Floats, Int32s, Int64s, Routine, Struct

LIST_PADDING = 3 * PANEL  # to fill the last panel, and to look one ahead


class Job(Struct):
    # The rows: an array in C order as doubles or singles, or CSR with its values as doubles.
    n_rows: int
    n_columns: int
    doubles: Floats
    singles: Float32s
    row_starts: Int64s
    columns: Int32s
    weights: Floats  # none if all are 1
    has_gaps: bool

    # The centres, and the forms in which they are laid out for the screen or for sparse rows.
    n_centres: int
    centres: Floats
    origin: Floats
    screened: Float32s
    grid: Int32s
    reaches: Float32s  # the longest centre of each group on the grid
    by_column: Floats
    lengths: Floats  # squared, each as the sum of a pair

    block: int  # its rows
    n_parts: int
    first_block: int  # of those that the call under way covers
    end_block: int
    is_backwards: bool  # every other pass over a large table starts with the parts that are still in cache
    is_faulty: bool  # some distance was not finite

    labels: Int32s
    slack: Float32s  # by row: how much nearer its centre is than any other, at least
    drifts: Floats  # by cluster: how much of that the centres' last moves can have used up

    # A line of `tallies` has the cluster's weighted sum of each column, then its weight; with gaps, its second half
    # has each column's weight of known cells.
    line: int
    tallies: Floats  # (part, cluster, line)
    wear: Floats  # (part, cluster, 2): the size and the weight of all that was taken out again
    priors: Floats  # by cluster: the weight that its centre already stands for
    means: Floats
    masses: Floats
    moves: Floats  # squared
    is_worn: bool
    has_empty: bool

    # Seeding. The first centres are seeds that `closest` has yet to take in, and the others are candidates.
    n_seeds: int
    closest: Floats  # each row's squared distance from its nearest seed, whose number may be in `labels`
    has_closest: bool
    newest: int  # seed
    shelters: Floats  # by seed: no centre can take a row of it whose `closest` is within this
    stretch: int  # its rows
    n_trials: int
    potentials: Floats  # (stretch, trial)

    children: Int32s  # of each centre in a tree of splits: the next split, or the complement of a label
    out: Floats
    short_out: Float32s
    totals: Floats  # (part, cluster, lane)


class Hand(Struct):
    crew: Crew
    number: int
    lead: Routine
    job: Job
    task: Routine  # only to find its address

    first_row: int  # of its block, from which `listed` counts
    listed: Int32s
    end: int  # of the list
    found: Int32s  # for each listed row, its nearest centre
    margins: Float32s  # and its slack
    spare: Int32s

    tile: Floats  # (column, lane)
    short_tile: Float32s
    grid_tile: Int32s
    squares: Floats  # (centre, lane)
    sums: Floats  # the same, added up over some panels

    measure: Routine  # fills `squares` for the panel at this place in the list
    screen: Routine  # fills `found` and `margins` for that panel; returns a mask of the lanes that it is unsure of
    finer_screen: Routine  # if there is one
    add: Routine  # so many listed rows to the tallies of `clusters`, times `sign`
    part: int
    clusters: Int32s
    sign: float


@inlined
def blocks_of(job: Job, part: int) -> Any:
    return range(job.first_block + part, job.end_block, job.n_parts)


@inlined
def part_of(job: Job, task: int) -> int:
    return job.n_parts - 1 - task if job.is_backwards else task


@inlined
def enter(hand: Hand, block: int) -> int:
    """Returns the block's number of rows."""
    hand.first_row = block * hand.job.block
    return min(hand.job.block, hand.job.n_rows - hand.first_row)


@inlined
def list_all(hand: Hand, count: int) -> None:
    listed = hand.listed
    for row in range(count):
        listed[row] = row
    end_list(hand, count)


@inlined
def end_list(hand: Hand, end: int) -> None:
    """The last row stands in for those that the list lacks."""
    listed, hand.end = hand.listed, end
    last = listed[end - 1]
    for at in range(2 * PANEL):
        listed[end + at] = last


@inlined
def lanes_below(count: int) -> int:
    """A mask of the first lanes of a panel."""
    return (1 << min(count, PANEL)) - 1
