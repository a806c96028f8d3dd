"""The dual problem, and a *block*: a part of it that one thread solves inside a kernel.

Classification and regression share one form. With a coefficient b for each row, between its `low` and its `high`,

    minimise  b·Kb / 2 - targets·b + epsilon sum(|b|)   where   sum(b) = 0.

A class has targets of +1 and lows of zero, or -1 and highs of zero, and no epsilon. A row's *residual* is its target
less its value of Kb. With epsilon counted in, that gives its two *scores*: the gain for each unit that its coefficient
rises, and the loss for each unit that it falls. The *gap* is the best such gain less the least such loss; at zero, no
pair of rows can do better by trading. A coefficient is *free* if it is at neither bound nor zero, and then its two
scores are equal.
"""

import numpy as np

from briskit._engines.svm.curves import Meter, whole_panels
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lanes import larger, smaller
from briskit._runtime.structs import Float32s, Floats, Int32s, Int64s, Routine, Struct, call, size, tail

MOST_FREE = 1024  # for a Newton step
ROUNDING = 8 * float(np.finfo(np.float64).eps)
_SNAP = 1e-13


class Block(Struct):
    """Its vectors are `width` long; the rows from `n_rows` on cannot move."""

    n_rows: int
    width: int
    epsilon: float
    tolerance: float
    most_steps: int
    solve: Routine
    descend: Routine

    coefficients: Floats
    residuals: Floats
    lows: Floats
    highs: Floats
    diagonal: Floats
    to_rise: Floats  # what turns a residual into a score; infinite at a bound
    to_fall: Floats
    n_steps: int
    work: int  # in rows visited
    newton_at: int  # the work at which a Newton step is next considered
    newton_ended: int
    pairs_gain: float  # in the objective, since then
    newton_gain: float
    newton_leads: bool

    # Rows of the kernel matrix lie in the slots of a table. Those that are missing take the slots in turn.
    table: Floats
    n_slots: int
    slots: Int64s  # for each row, or -1
    owners: Int64s  # for each slot, or -1
    next_slot: int
    last_slot: int
    fetch_row: Routine  # into `last_slot`; without one, the table has every row, in order
    meter: Meter
    points: Floats  # or a given matrix
    singles: Float32s  # empty: packing reads these or the points
    stride: int
    members: Int64s  # for each row, its place among the points
    order: Int32s  # the same, as the panels want it
    panels: Floats
    is_packed: bool

    # For Newton steps; see `faces`.
    most_free: int
    face: Int64s
    factor: Floats
    pivots: Floats
    slopes: Floats
    direction: Floats
    starts: Floats
    anchor_row: Floats
    spare: Floats


@inlined
def begin(block: Block) -> None:
    """Once the first `n_rows` of the members, coefficients, residuals, bounds and diagonal are in place."""
    block.width = whole_panels(block.n_rows)
    for row in range(block.width):
        if row >= block.n_rows:
            block.coefficients[row] = block.residuals[row] = block.lows[row] = block.highs[row] = 0.0
            block.diagonal[row] = 0.0
        _set_scores(block, row)
        block.slots[row], block.owners[row] = -1 if block.fetch_row else row, -1
    block.n_slots, block.next_slot, block.last_slot = min(size(block.table) // block.width, block.width), 0, -1
    block.is_packed, block.most_free = False, MOST_FREE
    block.n_steps = block.work = block.newton_ended = 0
    block.newton_at, block.pairs_gain, block.newton_leads = block.n_rows * block.width, 0.0, False


@inlined
def to_scores(coefficient: float, low: float, high: float, epsilon: float) -> tuple[float, float]:
    rise = epsilon if coefficient < 0 else -epsilon if coefficient < high else -np.inf
    fall = -epsilon if coefficient > 0 else epsilon if coefficient > low else np.inf
    return rise, fall


@inlined
def _set_scores(block: Block, row: int) -> None:
    scores = to_scores(block.coefficients[row], block.lows[row], block.highs[row], block.epsilon)
    block.to_rise[row], block.to_fall[row] = scores


@inlined
def is_free(block: Block, row: int) -> bool:
    return (block.to_rise[row] == block.to_fall[row]) & (block.coefficients[row] != 0)


@inlined
def limit(block: Block, row: int, rises: bool) -> float:
    """Where a moving coefficient must stop: at its bound, or at zero, where epsilon changes its score."""
    if rises:
        return 0.0 if block.coefficients[row] < 0 else block.highs[row]
    return 0.0 if block.coefficients[row] > 0 else block.lows[row]


@inlined
def move(block: Block, row: int, amount: float) -> None:
    """A coefficient that only rounding would keep from its limit goes there: being free would pin the intercept."""
    start, end = block.coefficients[row], limit(block, row, amount > 0)
    arrives = abs(end - start) - abs(amount) <= _SNAP * (abs(start) + abs(amount))
    block.coefficients[row] = end if arrives else start + amount
    _set_scores(block, row)


@inlined
def row_of(block: Block, row: int) -> Floats:
    """Of the kernel matrix. It stays valid while one more is fetched."""
    if block.slots[row] >= 0:
        block.last_slot = block.slots[row]
    else:
        slot = (block.next_slot + (block.next_slot == block.last_slot)) % block.n_slots
        if block.owners[slot] >= 0:
            block.slots[block.owners[slot]] = -1
        block.slots[row], block.owners[slot] = slot, row
        block.last_slot, block.next_slot = slot, (slot + 1) % block.n_slots
        call(block.fetch_row, block, row)
    return tail(block.table, block.last_slot * block.width)


@kernel
def score_rows(
    coefficients: Floats,
    residuals: Floats,
    lows: Floats,
    highs: Floats,
    epsilon: float,
    rising: Floats,
    falling: Floats,
) -> None:
    for row in range(size(coefficients)):
        rise, fall = to_scores(coefficients[row], lows[row], highs[row], epsilon)
        rising[row], falling[row] = residuals[row] + rise, residuals[row] + fall


@kernel
def intercept_of(
    n_rows: int, coefficients: Floats, residuals: Floats, lows: Floats, highs: Floats, epsilon: float
) -> float:
    """The free rows' mean score, or else the middle of what the others allow. NaN after an overflow."""
    highest, lowest, total, n_free = -np.inf, np.inf, 0.0, 0
    for row in range(n_rows):
        if not abs(residuals[row]) < np.inf:
            return np.nan
        rise, fall = to_scores(coefficients[row], lows[row], highs[row], epsilon)
        highest, lowest = larger(highest, residuals[row] + rise), smaller(lowest, residuals[row] + fall)
        if rise == fall and coefficients[row] != 0:
            total, n_free = total + (residuals[row] + rise), n_free + 1
    if n_free:
        return total / n_free
    if highest == -np.inf:  # a class has no rows
        return lowest if lowest < np.inf else 0.0
    return (highest + lowest) / 2 if lowest < np.inf else highest


@kernel
def noise_of(n_rows: int, coefficients: Floats, diagonal: Floats) -> float:
    """About how far rounding may have carried a residual."""
    most = 0.0
    for row in range(n_rows):
        most = larger(abs(coefficients[row] * diagonal[row]), most)
    return ROUNDING * most
