"""Newton steps on a *face* of the box: all free coefficients go to their joint optimum, and the others stay.

This is the inner loop of an active-set method (Scheinberg, 2006), and its cost does not depend on how badly the kernel
matrix is conditioned. One free row, the *anchor*, moves against the sum of the others, which keeps the total at zero.
The others' curvature is factored as U'DU, with U unit upper triangular. A coefficient that meets its limit leaves the
factor, and the step goes on without it. A pivot of zero marks a row that has left.
"""

import numpy as np

from briskit._engines.svm.block import MOST_FREE, Block, is_free, limit, move, row_of
from briskit._engines.svm.curves import whole_panels
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, fused, panel_of, total
from briskit._runtime.structs import Floats, tail

# Just above rounding. Along a flat direction the step is then vast, and ends at the first limit.
_RIDGE = 1e-13
_MOST_WORK = 1 << 28
_SMALLEST_FACE = 64


@inlined
def cost_of_newton(n_free: int, width: int) -> int:
    """In rows visited by steps in pairs."""
    return n_free * (n_free * n_free // 24 + 3 * n_free + width // 2 + 200)


@routine
def descend(block: Block, _: int) -> int:
    stop_at, needs_anchor = block.work + _MOST_WORK, True
    while needs_anchor and block.work < stop_at:
        count = _list_face(block) - 1
        if count < 1:
            break
        block.work += cost_of_newton(count, block.width)
        _factor(block, count)
        needs_anchor = False
        while block.work < stop_at:
            _solve(block, count)
            blocked = _advance(block, count)
            block.work += count * (count // 2 + 100)
            if not 0 <= blocked < count:
                needs_anchor = blocked == count
                break
            _remove(block, count, blocked)
        # Far more free rows than the kernel has rank stop one anchor after another. Small faces thin them out cheaply.
        block.most_free = max(count // 2, _SMALLEST_FACE) if needs_anchor else min(2 * block.most_free, MOST_FREE)
        for at in range(count + 1):
            row = block.face[at]
            _add(block.residuals, row_of(block, row), block.starts[at] - block.coefficients[row], 0, block.width)
    return 0


@inlined
def _add(sums: Floats, values: Floats, weight: float, first: int, width: int) -> None:
    """From the panel that holds `first` on."""
    for at in range(first & -PANEL, width, PANEL):
        store(sums, at, fused(load_panel(values, at), weight, load_panel(sums, at)))


@inlined
def _list_face(block: Block) -> int:
    """The free rows, up to `most_free`, and last as the anchor the one that is furthest from its limits."""
    face, count, anchor, most_room = block.face, 0, 0, 0.0
    for row in range(block.n_rows):
        if count < block.most_free and is_free(block, row):
            value = block.coefficients[row]
            room = min(limit(block, row, True) - value, value - limit(block, row, False))
            if room > most_room:
                anchor, most_room = count, room
            face[count] = row
            count += 1
    if count:
        face[anchor], face[count - 1] = face[count - 1], face[anchor]
    for at in range(count):
        block.starts[at] = block.coefficients[face[at]]
    return count


@inlined
def _factor(block: Block, count: int) -> None:
    """Row by row, with the diagonal and all before it as zeros. Also sets the slopes."""
    face, factor, pivots, across, stride = block.face, block.factor, block.pivots, block.anchor_row, whole_panels(count)
    anchor, values = face[count], row_of(block, face[count])
    for at in range(count + 1):
        across[at] = values[face[at]]
    for at in range(count):
        row, line, first = face[at], tail(factor, at * stride), at & -PANEL
        values = row_of(block, row)
        block.slopes[at] = block.residuals[row] + block.to_rise[row] - (block.residuals[anchor] + block.to_rise[anchor])
        for other in range(first, stride):
            line[other] = 0.0
            if other < count:
                line[other] = (values[face[other]] - across[at]) - (across[other] - across[count])
        line[at] += _RIDGE * (abs(values[row]) + abs(across[count]))
        for above in range(at):
            block.spare[above] = -factor[above * stride + at] * pivots[above]
        for start in range(first, stride, PANEL):
            cells = load_panel(line, start)
            for above in range(at):
                cells = fused(load_panel(factor, above * stride + start), block.spare[above], cells)
            store(line, start, cells)
        pivots[at] = abs(line[at])  # where a kernel is not positive definite; overstated curvature still descends
        scale = 1 / pivots[at] if pivots[at] else 0.0
        for other in range(first, stride):
            line[other] = line[other] * scale if other > at else 0.0


@inlined
def _solve(block: Block, count: int) -> None:
    """The Newton direction, the anchor's included."""
    direction, stride, others = block.direction, whole_panels(count), 0.0
    for at in range(stride):
        direction[at] = block.slopes[at] if at < count else 0.0
    for at in range(count):
        if block.pivots[at]:
            _add(direction, tail(block.factor, at * stride), -direction[at], at, stride)
    for at in range(count - 1, -1, -1):
        value = 0.0
        if block.pivots[at]:
            products = panel_of(0.0)
            for start in range(at & -PANEL, stride, PANEL):
                products = fused(load_panel(block.factor, at * stride + start), load_panel(direction, start), products)
            value = direction[at] / block.pivots[at] - total(products)
        direction[at] = value
        others += value
    direction[count] = -others


@inlined
def _advance(block: Block, count: int) -> int:
    """Go as far as the limits allow. Returns the place of the row that stopped it, or -1."""
    direction, share, blocked = block.direction, 1.0, -1
    if not abs(direction[count]) < np.inf:
        return -1
    for at in range(count + 1):
        if direction[at]:
            row = block.face[at]
            allowed = (limit(block, row, direction[at] > 0) - block.coefficients[row]) / direction[at]
            if not is_free(block, row):  # it arrived together with another
                return at
            if allowed < share:
                share, blocked = allowed, at
    for at in range(count + 1):
        if share * direction[at]:
            move(block, block.face[at], share * direction[at])
        if at < count:
            block.newton_gain += share * (1 - share / 2) * direction[at] * block.slopes[at]
            block.slopes[at] *= 1 - share
    return blocked


@inlined
def _remove(block: Block, count: int, leaving: int) -> None:
    """Its part of the factor is rotated into the rows below (Gentleman, 1973)."""
    pivots, stride = block.pivots, whole_panels(count)
    rest, weight = tail(block.factor, leaving * stride), pivots[leaving]
    pivots[leaving] = 0.0
    for at in range(leaving + 1, count):
        line, cell = tail(block.factor, at * stride), rest[at]
        rest[at] = 0.0
        if pivots[at]:
            pivot = pivots[at] + weight * cell * cell
            kept, taken = pivots[at] / pivot, weight * cell / pivot
            pivots[at], weight = pivot, weight * kept
            for start in range(at & -PANEL, stride, PANEL):
                own, other = load_panel(line, start), load_panel(rest, start)
                store(line, start, fused(own, kept, other * taken))
                store(rest, start, fused(own, -cell, other))
