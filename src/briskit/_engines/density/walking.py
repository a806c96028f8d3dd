"""Taking a leaf of queries through the tree, and measuring one leaf against another."""

from briskit._engines.density.shortlists import near_box, within_limit
from briskit._engines.density.state import LEVEL_BITS, Leaves, Walk, box_at, panel_at
from briskit._engines.distance.keeping import first_lanes
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lanes import PANEL, lowest_bit
from briskit._runtime.structs import call, size, tail


@routine
def walk_outwards(walk: Walk) -> None:
    """For queries that are the rows: their own leaf first, since nearby rows settle most questions."""
    walk.level, walk.inside[0] = 0, 0
    call(walk.visit, walk, walk.leaf)
    for level in range(size(walk.rows.firsts)):
        own = walk.leaf >> LEVEL_BITS * level
        walk_down(walk, level, own // PANEL, ~(1 << own % PANEL))


@routine
def walk_down(walk: Walk, top: int, node: int, children: int) -> None:
    """Through some children of a node."""
    level, is_new = top, True
    while level <= top and walk.open_lanes:
        if is_new:
            walk.unvisited[level], is_new = _open(walk, level, node) & (children if level == top else -1), False
        waiting = walk.unvisited[level]
        if not waiting:
            level, node = level + 1, node // PANEL
            continue
        child = node * PANEL + lowest_bit(waiting)
        walk.unvisited[level], walk.level = waiting & waiting - 1, level
        if call(walk.visit, walk, child):
            level, node, is_new = level - 1, child, True


@inlined
def _open(walk: Walk, level: int, node: int) -> int:
    """The children within reach."""
    rows, side = walk.rows, walk.rows.n_columns * PANEL
    present, walk.inside[level] = first_lanes(rows.n_children[level] - node * PANEL), 0
    if not walk.has_boxes:
        return present
    lows, box = tail(rows.boxes, (rows.firsts[level] + node) * 2 * side), box_at(walk.queries, walk.leaf)
    if size(walk.child_weights) and not rows.has_gaps:
        walk.inside[level] = near_box(walk, tail(lows, side), lows, tail(box, side), box)
    return present & near_box(walk, lows, tail(lows, side), box, tail(box, side))


@routine
def find_hits(walk: Walk, sources: Leaves, source: int, lanes: int, target: int, wanted: int) -> int:
    """Measure some lanes of one leaf against the wanted ones of a leaf of rows. Returns those that have `hits`."""
    if not (lanes and wanted):
        return 0
    if walk.shortlist:
        walk.sources, walk.source, walk.target, walk.wanted = sources, source, target, wanted
        lanes &= call(walk.shortlist, walk, lanes)
        if not lanes:
            return 0
    search, panel, n_columns = walk.search, panel_at(sources, source), sources.n_columns
    points, waiting, n_queries = walk.points, lanes, 0
    while waiting:
        lane = lowest_bit(waiting)
        for column in range(n_columns):
            points[n_queries * n_columns + column] = panel[column * PANEL + lane]
        waiting, n_queries = waiting & waiting - 1, n_queries + 1
    search.queries, search.n_queries, search.panels = points, n_queries, walk.rows.panels
    call(search.measure, search, target * PANEL)
    found = 0
    for query in range(n_queries):
        lane, hits = lowest_bit(lanes), within_limit(walk, query) & wanted
        walk.hits[lane], found, lanes = hits, found | (hits != 0) << lane, lanes & lanes - 1
    return found
