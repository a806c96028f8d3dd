"""The terms that the kernels over dense rows share.

Rows lie in the order of a kd-tree, and a row's *place* is its position there. A *leaf* is 32 places, so any set of its
rows is one word of *lanes*. A node has up to 32 *children*, which at level 0 are leaves; child `i` of a level belongs
to its node `i // 32`. A *walk* takes one leaf of queries through the tree, and visits each child within its reach.
"""

from briskit._engines.distance.keeping import Search
from briskit._runtime.jit import inlined
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import Floats, Int32s, Int64s, Routine, Struct, tail

LEVEL_BITS = 5


class Leaves(Struct):
    n_rows: int
    n_columns: int
    order: Int32s  # the row in each place
    panels: Floats
    boxes: Floats  # (node, low or high, column, child)
    has_gaps: bool  # then boxes bound the distances only from below
    firsts: Int64s  # each level's first node
    n_children: Int64s  # in each whole level
    cells: Int32s  # on the screen's grid, if that is used: (leaf, pair of columns or last the starting sums, lane)


class Walk(Struct):
    """One thread's."""

    rows: Leaves
    queries: Leaves
    has_boxes: bool  # whether they bound this metric
    limit: float  # the largest value within the radius
    undefined: float  # the value that stands for NaN
    grid_reach: int  # half the square of a distance on the grid that no row within the radius passes
    visit: Routine  # of a child at `level`. Returns whether to go into it
    shortlist: Routine  # of some lanes of `source`. Returns those that may have a neighbour in `target`

    leaf: int  # of the queries
    open_lanes: int  # its rows that still have a question. The walk ends with the last
    level: int
    unvisited: Int64s  # at each level
    inside: Int64s  # at each level, the children that are wholly within the radius of all queries, if counting

    sources: Leaves
    source: int
    target: int
    wanted: int  # the target's lanes that matter
    hits: Int64s  # for each lane of the source, the target's lanes within its radius

    search: Search  # its measure works on the scratch below
    points: Floats
    origin: Floats
    gaps: Floats

    # Counting. `weights` is by place, and empty if all are one.
    weights: Floats
    child_weights: Floats
    totals: Floats
    enough: float

    # Joining and labelling. Lanes are by leaf.
    cores: Int64s
    joined: Int64s  # lanes that are known to share a set with the leaf's first core
    parents: Int32s
    lows: Int32s  # by child: the least set, or the least label, among its cores
    highs: Int32s
    labels: Int32s
    asking: Int64s
    answers: Int32s


@inlined
def slot_of(walk: Walk, child: int) -> int:
    """Where an array by child has this one of the walk's level."""
    return walk.rows.firsts[walk.level] * PANEL + child


@inlined
def panel_at(leaves: Leaves, leaf: int) -> Floats:
    return tail(leaves.panels, leaf * PANEL * leaves.n_columns)


@inlined
def box_at(leaves: Leaves, leaf: int) -> Floats:
    """Its lows and then its highs, a panel apart."""
    return tail(leaves.boxes, leaf // PANEL * 2 * PANEL * leaves.n_columns + leaf % PANEL)
