"""The first step: the weight within each row's radius.

A row stops counting once it has enough, and a box that lies wholly within the radius counts at once.
"""

import numpy as np

from briskit._engines.density.leaves import Layout, by_place, by_row
from briskit._engines.density.state import Walk, slot_of
from briskit._engines.density.walking import find_hits, walk_outwards
from briskit._engines.distance.keeping import first_lanes
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, bits, count_bits, lowest_bit, panel_mask_of, panel_of, total, where
from briskit._runtime.structs import entry, size, tail


def weigh_neighbours(layout: Layout, enough: float, weights: np.ndarray | None) -> np.ndarray:
    """Exact below `enough`. A row of weight zero gets zero."""
    placed = by_place(layout.rows, np.ones(layout.rows.n_rows) if weights is None else weights, 0)
    fields = {"child_weights": layout.by_child(placed.sum(axis=1), np.add), "totals": np.empty_like(placed)}
    if weights is not None:
        fields["weights"], enough = placed, enough if weights.min() >= 0 else np.inf  # or a total could fall again
    layout.walks(layout.rows, visit=_visit, enough=enough, **fields)(entry(_count))
    return by_row(layout.rows, fields["totals"])


@kernel
def _count(walk: Walk, start: int, end: int) -> None:
    for leaf in range(start, end):
        own = load_panel(walk.weights, leaf * PANEL) if size(walk.weights) else panel_of(1.0)
        store(walk.totals, leaf * PANEL, own)
        walk.leaf, walk.open_lanes = leaf, _present(walk, leaf) & ~bits(own == 0.0)
        walk_outwards(walk)


@inlined
def _present(walk: Walk, leaf: int) -> int:
    return first_lanes(walk.rows.n_rows - leaf * PANEL)


@routine
def _visit(walk: Walk, child: int) -> int:
    totals = tail(walk.totals, walk.leaf * PANEL)
    if walk.inside[walk.level] >> child % PANEL & 1:
        weight = walk.child_weights[slot_of(walk, child)]
        store(totals, 0, load_panel(totals, 0) + where(panel_mask_of(walk.open_lanes), weight, 0.0))
        walk.open_lanes &= bits(load_panel(totals, 0) < walk.enough)
        return 0
    if walk.level:
        return 1
    found = find_hits(walk, walk.rows, walk.leaf, walk.open_lanes, child, _present(walk, child))
    while found:
        lane, found = lowest_bit(found), found & found - 1
        hits = walk.hits[lane] & ~((child == walk.leaf) << lane)  # a row has counted itself, whatever the metric says
        if size(walk.weights):
            totals[lane] += total(where(panel_mask_of(hits), load_panel(walk.weights, child * PANEL), 0.0))
        else:
            totals[lane] += count_bits(hits)
        walk.open_lanes ^= (totals[lane] >= walk.enough) << lane
    return 0
