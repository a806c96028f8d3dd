"""A faster route to the same labels: float32 products propose, and float64 decides wherever they could be wrong.

Rows and centres are taken from an origin among the centres, and a squared distance D is |x|² + |c|² - 2 x·c. Over d
columns its error is under (d + 4) (2 |x|² + 2 |c|²) / 2²⁴. Since |c|² is at most 2 |x|² + 2 D, that is bounded by the
row's own length and distance: a far outlier, or a centre out there, makes no other row less sure.
"""

from typing import Any

import numpy as np
from numba import types

from briskit._engines.distance.tiles import HAS_AVX512
from briskit._engines.kmeans.dense import FORMS, Form, fill_tile
from briskit._engines.kmeans.state import Hand
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load_of, store
from briskit._runtime.lanes import PANEL, bits, fused, larger, smaller, splat_of, square_root, where
from briskit._runtime.structs import Float32s, tail

GROUP = 8  # centres in a tile
MOST_COLUMNS = 4096  # beyond which the bound on the error leaves few rows sure
_LANES = PANEL if HAS_AVX512 else PANEL // 4  # whose sums fill half of the registers
_ERROR_OF_COLUMN = 6.5 * 2.0**-24
TINY, _HUGE = 1e-33, 1e36  # squares between these neither vanish nor overflow

_load, _floats, _integers = load_of(_LANES), splat_of(types.float32, _LANES), splat_of(types.int32, _LANES)


@routine
def lay_out(hand: Hand, group: int) -> int:
    """As (group, column or last the squared length, centre), with the cells times -2."""
    job, n_columns = hand.job, hand.job.n_columns
    for member in range(GROUP):
        centre, length = group * GROUP + member, 0.0
        lane = tail(job.screened, group * GROUP * (n_columns + 1) + member)
        cells = tail(job.centres, min(centre, job.n_centres - 1) * n_columns)
        for column in range(n_columns):
            offset = smaller(larger(cells[column] - job.origin[column], -1e19), 1e19)
            lane[column * GROUP] = -2 * offset
            length += offset * offset
        # One that only fills the group is never the nearest. One beyond float32 leaves every row unsure.
        lane[n_columns * GROUP] = np.inf if centre >= job.n_centres else length if length < _HUGE else -np.inf
    return 0


@inlined
def _scores(tile: Float32s, group: Float32s, n_columns: int) -> Any:
    lengths = tail(group, n_columns * GROUP)
    a, b, c, d = _floats(lengths[0]), _floats(lengths[1]), _floats(lengths[2]), _floats(lengths[3])
    e, f, g, h = _floats(lengths[4]), _floats(lengths[5]), _floats(lengths[6]), _floats(lengths[7])
    for column in range(n_columns):
        cells, at = _load(tile, column * PANEL), column * GROUP
        a, b = fused(cells, group[at], a), fused(cells, group[at + 1], b)
        c, d = fused(cells, group[at + 2], c), fused(cells, group[at + 3], d)
        e, f = fused(cells, group[at + 4], e), fused(cells, group[at + 5], f)
        g, h = fused(cells, group[at + 6], g), fused(cells, group[at + 7], h)
    return a, b, c, d, e, f, g, h


@inlined
def rank(scores: Any, centre: int, best: Any, second: Any, nearest: Any) -> Any:
    """Of equal scores the earlier stays the best, and so does a NaN."""
    return smaller(scores, best), smaller(larger(scores, best), second), where(scores < best, centre, nearest)


@inlined
def error_over(n_columns: int) -> float:
    """More than float32 can be wrong by in a product, as a share of the two lengths."""
    return (n_columns + 8) * _ERROR_OF_COLUMN


@inlined
def conclude(hand: Hand, first: int, lengths: Any, best: Any, second: Any, nearest: Any) -> int:
    """Given the rows' squared lengths, and their two least scores without those. Returns a mask of the sure lanes."""
    error = error_over(hand.job.n_columns)
    doubt = fused(lengths, error, TINY)
    upper, lower = (best + lengths + doubt) * (1 + 2 * error), (second + lengths - doubt) * (1 - 2 * error)
    margins = square_root(lower) - square_root(upper)  # NaN, if either is negative
    store(hand.found, first, nearest)
    store(hand.margins, first, margins)
    return bits((margins > 0) & (lengths < _HUGE))


def _screen_of(form: Form) -> Any:
    source, few = form.source, form.few

    def screen(hand: Hand, first: int) -> int:
        job, n_columns, unsure = hand.job, few or hand.job.n_columns, 0
        fill_tile(hand, first, source(job), n_columns, hand.short_tile, job.origin)
        for lane in range(0, PANEL, _LANES):
            tile, lengths = tail(hand.short_tile, lane), _floats(0.0)
            for column in range(n_columns):
                lengths = fused(_load(tile, column * PANEL), _load(tile, column * PANEL), lengths)
            best, second, nearest = _floats(np.inf), _floats(np.inf), _integers(0)
            for centre in range(0, job.n_centres, GROUP):
                scores = _scores(tile, tail(job.screened, centre * (n_columns + 1)), n_columns)
                for member in range(GROUP):
                    best, second, nearest = rank(scores[member], centre + member, best, second, nearest)
            unsure |= (conclude(hand, first + lane, lengths, best, second, nearest) ^ (1 << _LANES) - 1) << lane
        return unsure

    return form.compiled(screen)


SCREENS = {form: _screen_of(form) for form in FORMS}
