"""The memory of one thread's block, and the ways in which it comes by rows of the kernel matrix."""

from typing import NamedTuple

import numpy as np

from briskit._engines.distance.panels import transpose
from briskit._engines.svm import faces, smo
from briskit._engines.svm.block import MOST_FREE, Block
from briskit._engines.svm.curves import Curve, measure, padded
from briskit._engines.svm.grams import Similarity
from briskit._runtime.jit import kernel, routine
from briskit._runtime.structs import Floats, Int32s, Int64s, entry, on_cache_line, size, tail

_N_VECTORS, _N_LISTS = 13, 4


class Settings(NamedTuple):
    epsilon: float
    tolerance: float
    most_steps: int
    cache_bytes: int


class Workspace:
    """It belongs to the thread that made it. Memory that is never touched costs nothing.

    With a `similarity`, rows are computed or looked up when a step needs them, and kept in `table_bytes`. The kernel's
    points, or its given matrix, have `stride` columns. Without one, the caller fills the `table`.
    """

    def __init__(
        self, similarity: Similarity | None, stride: int, most_rows: int, table_bytes: int, settings: Settings
    ) -> None:
        block = self.block = Block(epsilon=settings.epsilon, tolerance=settings.tolerance, stride=stride)
        block.most_steps, block.solve, block.descend = settings.most_steps, smo.solve, faces.descend
        width, n_packed = padded(most_rows), 0
        if isinstance(similarity, Curve):
            block.meter, block.fetch_row, n_packed = similarity.meter(stride), _compute_row, stride * width
        elif similarity is not None:
            block.fetch_row = _look_up_row
        n_slots = width if similarity is None else min(max(table_bytes // (8 * width), 2), width)
        n_floats = _N_VECTORS * width + min(width, MOST_FREE) ** 2
        floats = on_cache_line(n_floats + n_packed + n_slots * width, np.float64)
        self.table = floats[n_floats + n_packed :]
        self._memory = floats[:n_floats], np.empty(_N_LISTS * width, np.int64), np.empty(width, np.int32)
        entry(_lay_out)(block, *self._memory, floats[n_floats : n_floats + n_packed], self.table)


@kernel
def _lay_out(block: Block, floats: Floats, integers: Int64s, order: Int32s, panels: Floats, table: Floats) -> None:
    """Doing this in Python would take as long as a small fit."""
    width = size(order)
    block.coefficients, block.residuals = floats, tail(floats, width)
    block.lows, block.highs, block.diagonal = tail(floats, 2 * width), tail(floats, 3 * width), tail(floats, 4 * width)
    block.to_rise, block.to_fall = tail(floats, 5 * width), tail(floats, 6 * width)
    block.pivots, block.slopes = tail(floats, 7 * width), tail(floats, 8 * width)
    block.direction, block.starts = tail(floats, 9 * width), tail(floats, 10 * width)
    block.anchor_row, block.spare = tail(floats, 11 * width), tail(floats, 12 * width)
    block.factor = tail(floats, _N_VECTORS * width)
    block.slots, block.owners = integers, tail(integers, width)
    block.members, block.face = tail(integers, 2 * width), tail(integers, 3 * width)
    block.order, block.panels, block.table = order, panels, table


@routine
def _compute_row(block: Block, row: int) -> int:
    panels = tail(block.panels, size(block.panels) - block.width * block.stride)
    if not block.is_packed:
        for at in range(block.width):
            block.order[at] = block.members[min(at, block.n_rows - 1)]
        transpose(block.points, block.singles, block.stride, block.order, panels)
        block.is_packed = True
    point, out = tail(block.points, block.members[row] * block.stride), tail(block.table, block.last_slot * block.width)
    measure(block.meter, point, 1, panels, block.width, out)
    return 0


@routine
def _look_up_row(block: Block, row: int) -> int:
    given, out = tail(block.points, block.members[row] * block.stride), tail(block.table, block.last_slot * block.width)
    for at in range(block.width):
        out[at] = given[block.members[at]] if at < block.n_rows else 0.0
    return 0
