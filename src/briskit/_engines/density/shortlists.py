"""Sure lower bounds, which rule rows and whole boxes out before anything is measured."""

from briskit._engines.density.state import Walk, box_at, panel_at
from briskit._engines.distance.screen import add_products
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, bits, larger, lowest_bit, where
from briskit._runtime.structs import Floats, call, tail


@inlined
def within_limit(walk: Walk, query: int) -> int:
    """The lanes of one query in the tile."""
    values = load_panel(walk.search.tile, query * PANEL)
    return bits(where(values == values, values, walk.undefined) <= walk.limit)


@routine
def near_box(walk: Walk, lows: Floats, highs: Floats, box: Floats, box_highs: Floats) -> int:
    """Which of 32 boxes come within the radius of one box. With all lows and highs exchanged: which lie wholly within.

    The metric's own fold measures the gaps between them, so rounding cannot make a bound pass a distance.
    """
    search = walk.search
    for at in range(0, search.n_columns * PANEL, PANEL):
        gaps = larger(load_panel(lows, at) - box_highs[at], box[at] - load_panel(highs, at))
        store(walk.gaps, at, larger(gaps, 0.0))
    search.queries, search.n_queries, search.panels = walk.origin, 1, walk.gaps
    call(search.measure, search, 0)
    return within_limit(walk, 0)


@routine
def by_box(walk: Walk, lanes: int) -> int:
    points, box = panel_at(walk.sources, walk.source), box_at(walk.rows, walk.target)
    return lanes & near_box(walk, points, points, box, tail(box, walk.rows.n_columns * PANEL))


@routine
def by_grid(walk: Walk, lanes: int) -> int:
    """By the 16-bit products of the distance engine's screen, four rows at a time. Boxes fail among many columns."""
    last, reach, wanted = (walk.rows.n_columns + 1) // 2 * PANEL, walk.grid_reach, walk.wanted
    sources = tail(walk.sources.cells, walk.source * (last + PANEL))
    targets, passing = tail(walk.rows.cells, walk.target * (last + PANEL)), 0
    while lanes:
        w, lanes = _next(lanes)
        x, lanes = _next(lanes)
        y, lanes = _next(lanes)
        z, lanes = _next(lanes)
        a = b = c = d = load_panel(targets, last)
        for at in range(0, last, PANEL):
            cells = load_panel(targets, at)
            a, b = add_products(a, cells, sources[at + w]), add_products(b, cells, sources[at + x])
            c, d = add_products(c, cells, sources[at + y]), add_products(d, cells, sources[at + z])
        for lane, scores in ((w, a), (x, b), (y, c), (z, d)):
            passing |= (bits(scores >= -sources[last + lane] - reach) & wanted != 0) << lane
    return passing


@inlined
def _next(lanes: int) -> tuple[int, int]:
    """The lowest lane, or the last if there is none, and the others."""
    return lowest_bit(lanes | 1 << PANEL - 1), lanes & lanes - 1
