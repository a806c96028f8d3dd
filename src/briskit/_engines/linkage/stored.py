"""Complete, average and Ward linkage, by the updates of Lance and Williams (1967).

Only a merged cluster keeps its *line* of distances; a single row's is measured when the chain reaches it. A merge does
not touch the other lines, which would miss the cache in each. Instead a line catches up with the merges when it is next
read, by the same steps in the same order.
"""

import numpy as np

from briskit._engines.distance.index import Index
from briskit._engines.linkage.chain import follow_chain
from briskit._engines.linkage.measuring import heights_of, new_work, set_source
from briskit._engines.linkage.state import FAILED, Hand, Work, ask_for, share_parts
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, bits, larger, lowest_bit, panel_mask_of, smallest, square_root, where
from briskit._runtime.structs import Floats, call, on_cache_line, size, tail

_COMPLETE, _AVERAGE, _WARD = range(3)
_METHODS = {"complete": _COMPLETE, "average": _AVERAGE, "ward": _WARD}
_DEPTH_WITH_LINES = 32  # single rows further down the chain give theirs back


def bytes_of_lines(n_rows: int) -> int:
    """At most. Fewer are touched unless all rows pair off first."""
    return 8 * _count_lines(n_rows) * (n_rows + PANEL)


def _count_lines(n_rows: int) -> int:
    return min(n_rows // 2 + _DEPTH_WITH_LINES + 1, n_rows)


def merge_by_lines(source: Index | np.ndarray, n_rows: int, method: str) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows and their heights, in no order."""
    work = _start(n_rows, method)
    work.n_free, work.line_of = _count_lines(n_rows), np.full(n_rows, -1, np.int32)
    work.lines = on_cache_line(work.n_free * work.width, np.float64)
    work.free_lines = np.arange(work.n_free, dtype=np.int32)[::-1].copy()
    follow_chain(work, set_source(work, source), task=_measure, find_nearest=_find_nearest, merge=_merge)
    return work.pairs, heights_of(work, source)


def merge_in_matrix(index: Index, method: str) -> tuple[np.ndarray, np.ndarray]:
    """The same with every line measured at the start, which is faster where a distance is dear."""
    work, matrix = _start(index.n_rows, method), index.matrix(None, np.float64)
    matrix.resize(matrix.size + PANEL, refcheck=False)  # a line's last panel reaches into the next line
    work.lines, work.width = np.fmin(matrix, np.inf, out=matrix), index.n_rows
    work.line_of, work.free_lines = np.arange(index.n_rows, dtype=np.int32), np.empty(index.n_rows, np.int32)
    follow_chain(work, find_nearest=_find_nearest, merge=_merge)
    return work.pairs, work.heights


def _start(n_rows: int, method: str) -> Work:
    work = new_work(n_rows)
    work.method, work.pair_sizes, work.n_seen = _METHODS[method], np.empty((n_rows - 1, 2)), np.zeros(n_rows, np.int32)
    work.living = (1 << np.minimum(n_rows - np.arange(0, n_rows, PANEL), PANEL)) - 1
    return work


@routine
def _measure(hand: Hand, part: int) -> int:
    return call(hand.measure, hand, part)


@inlined
def ward_step(low: float, high: float, between: float, low_size: float, high_size: float, own: float) -> float:
    """The distance of a cluster of size `own` to a merged one, from those to its parts. It rounds as in SciPy."""
    share = 1 / (low_size + high_size + own)
    square = (own + low_size) * share * low * low + (own + high_size) * share * high * high
    return square_root(larger(square - own * share * between * between, 0.0))


@inlined
def _combined(work: Work, method: int, low: float, high: float, merge: int, own: float) -> float:
    """The same for any of the linkages. Also of lanes. A loop reads the `method` once, and is compiled for each."""
    if method == _COMPLETE:
        return larger(low, high)
    low_size, high_size = work.pair_sizes[2 * merge], work.pair_sizes[2 * merge + 1]
    if method == _WARD:
        return ward_step(low, high, work.heights[merge], low_size, high_size, own)
    return (low * low_size + high * high_size) / (low_size + high_size)


@routine
def _line(leader: Hand, slot: int) -> Floats:
    """Up to date."""
    work = leader.work
    if work.line_of[slot] < 0:
        work.n_free -= 1
        work.line_of[slot], work.n_seen[slot] = work.free_lines[work.n_free], 0
        work.values = tail(work.lines, work.line_of[slot] * work.width)
        ask_for(work, slot)
        share_parts(leader)
    line, pairs, own = tail(work.lines, work.line_of[slot] * work.width), work.pairs, work.sizes[slot]
    method = work.method
    for merge in range(work.n_seen[slot], work.n_merges):
        low, high = pairs[2 * merge], pairs[2 * merge + 1]
        line[high] = _combined(work, method, line[low], line[high], merge, own)
    work.n_seen[slot] = work.n_merges
    return line


@inlined
def _release(work: Work, slot: int) -> None:
    work.free_lines[work.n_free], work.line_of[slot] = work.line_of[slot], -1
    work.n_free += 1


@routine
def _find_nearest(leader: Hand, before: int) -> int:
    work, living = leader.work, leader.work.living
    if work.depth > _DEPTH_WITH_LINES and leader.measure:
        deep = work.chain[work.depth - 1 - _DEPTH_WITH_LINES]
        if work.sizes[deep] == 1 and work.line_of[deep] >= 0:
            _release(work, deep)
    slot = work.chain[work.depth - 1]
    line = _line(leader, slot)
    line[slot], nearest, least = np.inf, before, line[before] if before >= 0 else np.inf
    for panel in range(work.first_slot // PANEL, size(living)):
        if bits(load_panel(line, panel * PANEL) < least) & living[panel]:
            distances = where(panel_mask_of(living[panel]), load_panel(line, panel * PANEL), np.inf)
            least = smallest(distances)
            nearest = panel * PANEL + lowest_bit(bits(distances == least))
    return nearest if least < np.inf else FAILED


@routine
def _merge(leader: Hand, merge: int) -> int:
    work = leader.work
    low, high = work.pairs[2 * merge], work.pairs[2 * merge + 1]
    gone, kept, low_size, high_size = _line(leader, low), _line(leader, high), work.sizes[low], work.sizes[high]
    work.heights[merge], work.pair_sizes[2 * merge], work.pair_sizes[2 * merge + 1] = kept[low], low_size, high_size
    work.living[low // PANEL] ^= 1 << low % PANEL
    method = work.method
    for at in range(work.first_slot // PANEL * PANEL, work.width, PANEL):
        old = load_panel(kept, at)
        new = _combined(work, method, load_panel(gone, at), old, merge, load_panel(work.sizes, at))
        store(kept, at, where(panel_mask_of(work.living[at // PANEL]), new, old))
    work.n_seen[high] = merge + 1
    _release(work, low)
    return 0
