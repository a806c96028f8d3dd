"""A first screen for many centres: 16-bit integers, of which some processors multiply twice as many as of float32.

Each row, and each group of centres, is stretched to a radius R and rounded. Rounding moves a point by at most half a
cell's diagonal, so twice a product over d columns is wrong by less than 2 √d |x| |c| / R, for the longest centre c.
Where that leaves many rows unsure, a hand goes over to the float32 screen.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from briskit._engines.distance.screen import add_products
from briskit._engines.kmeans import screen
from briskit._engines.kmeans.dense import FORMS, Form, fill_tile
from briskit._engines.kmeans.screen import GROUP, TINY, conclude, rank
from briskit._engines.kmeans.state import Hand
from briskit._engines.kmeans.vectors import as_singles
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, LanesType, fused, has_feature, splat_of, square_root, vector_of
from briskit._runtime.structs import Int32s, primitive, tail

IS_FAST = has_feature("avx512vnni")
LEAST_CENTRES, LEAST_COLUMNS = 17, 12  # with fewer, rounding the rows costs more than it saves
_RADIUS = 32_000
_ROUNDER = 1.5 * 2**23  # adding it to a float32 leaves the nearest integer in the lowest bits

_floats, _integers = splat_of(types.float32, PANEL), splat_of(types.int32, PANEL)


@primitive
def _paired(typing: Any, first: Any, second: Any) -> Any:
    """The lowest 16 bits of each float32, side by side in an int32."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        words = vector_of(ir.IntType(32), PANEL)
        low, high = (builder.bitcast(each, words) for each in args)
        return builder.or_(builder.and_(low, words(0xFFFF)), builder.shl(high, words(16)))

    return LanesType(types.int32, PANEL)(first, second), emit


@routine
def lay_out(hand: Hand, group: int) -> int:
    """The float32 screen's layout, and from that (group, pair of columns, centre)."""
    screen.lay_out(hand, group)
    job, n_columns, n_pairs = hand.job, hand.job.n_columns, (hand.job.n_columns + 1) >> 1
    cells, grid = tail(job.screened, group * GROUP * (n_columns + 1)), tail(job.grid, group * GROUP * n_pairs)
    longest = 0.0
    for member in range(min(GROUP, job.n_centres - group * GROUP)):
        longest = max(longest, abs(cells[n_columns * GROUP + member]))
    job.reaches[group] = math.sqrt(longest + TINY)
    gain = _RADIUS / (2 * job.reaches[group])
    for pair in range(n_pairs):
        for at in range(2 * pair * GROUP, (2 * pair + 1) * GROUP):
            second = cells[at + GROUP] if 2 * pair + 1 < n_columns else 0.0
            grid[at - pair * GROUP] = round(cells[at] * gain) & 0xFFFF | round(second * gain) << 16
    return 0


@inlined
def _products(tile: Int32s, group: Int32s, n_pairs: int) -> Any:
    a = b = c = d = e = f = g = h = _integers(0)
    for pair in range(n_pairs):
        cells, at = load_panel(tile, pair * PANEL), pair * GROUP
        a, b = add_products(a, cells, group[at]), add_products(b, cells, group[at + 1])
        c, d = add_products(c, cells, group[at + 2]), add_products(d, cells, group[at + 3])
        e, f = add_products(e, cells, group[at + 4]), add_products(f, cells, group[at + 5])
        g, h = add_products(g, cells, group[at + 6]), add_products(h, cells, group[at + 7])
    return a, b, c, d, e, f, g, h


def _screen_of(form: Form) -> Any:
    source = form.source

    def screen_on_grid(hand: Hand, first: int) -> int:
        job, tile, pairs, lengths = hand.job, hand.short_tile, hand.grid_tile, _floats(0.0)
        n_columns, n_pairs = job.n_columns, (job.n_columns + 1) >> 1
        fill_tile(hand, first, source(job), n_columns, tile, job.origin)
        for at in range(0, n_columns * PANEL, PANEL):
            lengths = fused(load_panel(tile, at), load_panel(tile, at), lengths)
        sizes = square_root(lengths + TINY)
        gains = _RADIUS / sizes
        for at in range(0, n_pairs * PANEL, PANEL):
            one, other = load_panel(tile, 2 * at), load_panel(tile, 2 * at + PANEL)
            store(pairs, at, _paired(fused(one, gains, _ROUNDER), fused(other, gains, _ROUNDER)))
        best, second, nearest, longest = _floats(np.inf), _floats(np.inf), _integers(0), 0.0
        for centre in range(0, job.n_centres, GROUP):
            products, reach = _products(pairs, tail(job.grid, centre * n_pairs), n_pairs), job.reaches[centre // GROUP]
            units, longest = sizes * (reach * (2 / _RADIUS**2)), max(longest, reach)
            own = tail(job.screened, centre * (n_columns + 1) + n_columns * GROUP)
            for member in range(GROUP):
                scores = fused(as_singles(products[member]), units, own[member])
                best, second, nearest = rank(scores, centre + member, best, second, nearest)
        doubt = sizes * (longest * math.sqrt(n_columns) * (2.01 / _RADIUS))
        return conclude(hand, first, lengths, best + doubt, second - doubt, nearest) ^ (1 << PANEL) - 1

    return form.compiled(screen_on_grid)


SCREENS = {form: _screen_of(form) for form in FORMS if not form.few}
