"""Passing over panels by the distance engine's 16-bit grid.

One query against all centroids is bound by reading them, and on the grid they take a quarter of the bytes.
"""

import numpy as np

from briskit._engines.distance.screen import Screen, add_products, round_rows
from briskit._engines.distance.tiles import Fold, Formula
from briskit._engines.linkage.state import Work, cells_at
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load, load_panel, store
from briskit._runtime.lanes import PANEL, WIDTH, bits, signed_to_float, square_root
from briskit._runtime.structs import aligned


def set_grid(work: Work, points: np.ndarray) -> None:
    work.grid = grid = Screen(points, Formula(Fold.SQUARES), PANEL).grid
    work.cells, work.n_cells, work.scores = grid.cells, grid.n_pairs + 1, aligned(work.width, np.int32)
    padded = -(-work.n_columns // WIDTH) * WIDTH
    work.unrounded, work.rounded = aligned(padded, np.float64), aligned(padded, np.int32)


@routine
def put_on_grid(work: Work, slot: int) -> None:
    """A cluster whose centroid is the query."""
    cells = cells_at(work, work.places[slot])
    round_rows(work.grid, work.query, work.singles, PANEL, work.unrounded, work.rounded, cells)


@inlined
def may_be_under_bar(work: Work, first: int) -> bool:
    """Whether the cost of a merge with the query could be, for any cluster of this panel."""
    query, panel, last = cells_at(work, work.places[work.slot]), cells_at(work, first), (work.n_cells - 1) * PANEL
    scores, passing = load_panel(panel, last), 0
    for at in range(0, last, PANEL):
        scores = add_products(scores, load_panel(panel, at), query[at])
    store(work.scores, first, scores)
    for at in range(first, first + PANEL, WIDTH):
        reach = square_root((load(work.marks, at) + work.inverse_size) * work.bar) * work.grid.gain + work.grid.diagonal
        passing |= bits((signed_to_float(load(work.scores, at)) + query[last]) * -2.0 <= reach * reach)
    return passing != 0
