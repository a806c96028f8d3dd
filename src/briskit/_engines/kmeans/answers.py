"""What fitted centres say of new rows. Each raises `NotFinite` for an infinity, or a gap that nobody announced."""

from typing import Any

import numpy as np

from briskit._engines.kmeans import assigning
from briskit._engines.kmeans.passes import Passes
from briskit._engines.kmeans.rows import Rows
from briskit._engines.kmeans.state import Hand, blocks_of, enter, lanes_below, list_all
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, bits, square_root
from briskit._runtime.structs import Floats, call, size, tail


def nearest(rows: Rows, centres: np.ndarray) -> np.ndarray:
    with Passes(rows, centres, seek_nearest=True) as passes:
        return _labels(passes, assigning.place)


def nearest_and_inertia(rows: Rows, centres: np.ndarray, squares: np.ndarray | None = None) -> tuple[np.ndarray, float]:
    """Each row's squared distance from its centre goes into `squares`."""
    with Passes(rows, centres, 2, seek_nearest=True) as passes:
        labels = _labels(passes, assigning.place)
        return labels, passes.inertia(squares)


def distances(rows: Rows, centres: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
    """(row, centre)."""
    out = np.empty((len(rows), len(centres)), dtype)
    with Passes(rows, centres, 4) as passes:
        setattr(passes.job, "out" if out.itemsize == 8 else "short_out", out)
        passes.run(_write_distances)
    return out


def descend(rows: Rows, centres: np.ndarray, children: np.ndarray) -> np.ndarray:
    """The labels from a tree, each of whose splits is a pair of `centres`: a row follows the nearer."""
    with Passes(rows, centres, 2) as passes:
        passes.job.children = children
        return _labels(passes, _descend)


def _labels(passes: Passes, task: object) -> np.ndarray:
    labels = passes.job.labels = np.empty(len(passes.rows), np.int32)
    passes.run(task)
    return labels


@inlined
def _measure_finite(hand: Hand, first: int) -> None:
    call(hand.measure, hand, first)
    if bits(load_panel(hand.squares, 0) < np.inf) != lanes_below(PANEL):
        hand.job.is_faulty = True


@routine
def _write_distances(hand: Hand, part: int) -> int:
    job, squares, n_centres = hand.job, hand.squares, hand.job.n_centres
    for block in blocks_of(job, part):
        count = enter(hand, block)
        list_all(hand, count)
        for first in range(0, count, PANEL):
            _measure_finite(hand, first)
            for at in range(0, n_centres * PANEL, PANEL):
                store(squares, at, square_root(load_panel(squares, at)))
            for lane in range(min(PANEL, count - first)):
                start, values = (hand.first_row + first + lane) * n_centres, tail(squares, lane)
                if size(job.out):
                    _copy_lane(values, n_centres, tail(job.out, start))
                else:
                    _copy_lane(values, n_centres, tail(job.short_out, start))
    return 0


@inlined
def _copy_lane(values: Floats, count: int, out: Any) -> None:
    for centre in range(count):
        out[centre] = values[centre * PANEL]


@routine
def _descend(hand: Hand, part: int) -> int:
    job, squares, children = hand.job, hand.squares, hand.job.children
    for block in blocks_of(job, part):
        count = enter(hand, block)
        list_all(hand, count)
        for first in range(0, count, PANEL):
            _measure_finite(hand, first)
            for lane in range(min(PANEL, count - first)):
                split = 0
                while split >= 0:
                    at = 2 * split * PANEL + lane
                    split = children[2 * split + (squares[at + PANEL] < squares[at])]
                job.labels[hand.first_row + first + lane] = ~split
    return 0
