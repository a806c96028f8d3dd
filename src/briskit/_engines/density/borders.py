"""The last step, which also places new rows: the lowest label among the cores within a row's radius."""

import numpy as np

from briskit._engines.density.leaves import NOISE, Layout, by_place, by_row, lanes_of
from briskit._engines.density.state import Leaves, Walk, slot_of
from briskit._engines.density.walking import find_hits, walk_down, walk_outwards
from briskit._runtime.jit import kernel, routine
from briskit._runtime.lane_memory import load_panel
from briskit._runtime.lanes import PANEL, bits, lowest_bit, panel_mask_of, smallest, where
from briskit._runtime.structs import entry, size, tail

_NO_LABEL = 2**31 - 1


class Borders:
    """Of a layout whose `labels` are `NOISE` for all but the cores."""

    def __init__(self, layout: Layout, labels: np.ndarray) -> None:
        placed = by_place(layout.rows, np.where(labels == NOISE, _NO_LABEL, labels).astype(np.int32), _NO_LABEL)
        self._layout, self._fields = layout, {"labels": placed, "lows": layout.by_child(placed.min(axis=1), np.minimum)}

    def of_rows(self, is_asking: np.ndarray) -> np.ndarray:
        """A row that does not ask gets `NOISE`."""
        return self._lowest_labels(self._layout.rows, is_asking)

    def of_points(self, points: np.ndarray) -> np.ndarray:
        return self._lowest_labels(self._layout.leaves_of(points), np.ones(len(points), bool))

    def _lowest_labels(self, queries: Leaves, is_asking: np.ndarray) -> np.ndarray:
        asking = lanes_of(by_place(queries, is_asking, False))
        answers = np.full(len(asking) * PANEL, _NO_LABEL, np.int32)
        run = self._layout.walks(queries, visit=_visit, asking=asking, answers=answers, **self._fields)
        run(entry(_label), queries is self._layout.rows)
        answers[answers == _NO_LABEL] = NOISE
        return by_row(queries, answers).astype(np.intp)


@kernel
def _label(walk: Walk, start: int, end: int, are_rows: bool) -> None:
    for leaf in range(start, end):
        walk.leaf, walk.open_lanes = leaf, walk.asking[leaf]
        if are_rows:
            walk_outwards(walk)
        else:
            walk_down(walk, size(walk.rows.firsts) - 1, 0, -1)


@routine
def _visit(walk: Walk, child: int) -> int:
    answers = tail(walk.answers, walk.leaf * PANEL)
    hopeful = walk.open_lanes & bits(load_panel(answers, 0) > walk.lows[slot_of(walk, child)])
    if walk.level or not hopeful:
        return hopeful
    labels = load_panel(walk.labels, child * PANEL)
    found = find_hits(walk, walk.queries, walk.leaf, hopeful, child, bits(labels < _NO_LABEL))
    while found:
        lane, found = lowest_bit(found), found & found - 1
        answers[lane] = min(answers[lane], smallest(where(panel_mask_of(walk.hits[lane]), labels, _NO_LABEL)))
    return 0
