"""Coordinate descent on |y - X w|^2 / 2 + l1 |w| + l2 w^2 / 2, after Friedman, Hastie and Tibshirani (2010).

A column's *slope* is its product with the residuals. Moving a coefficient subtracts a multiple of its column from the
*state*, which comes in three forms:

- GRAM: the columns are those of X'X, and the state is the slopes themselves.
- DENSE: the columns are centred, and the state is the residuals.
- SPARSE: the columns are not centred. The centred residuals are the state plus `shift` times a constant unit vector,
  on which each column has the coordinate in `offsets`.
"""

from typing import Any

from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load
from briskit._runtime.lanes import WIDTH, float_lanes, larger, smaller, total
from briskit._runtime.random import random_below
from briskit._runtime.structs import Floats, Int32s, Int64s, Struct, size, tail

GRAM, DENSE, SPARSE = range(3)
DEPTH = 6  # of the history
_DUST = 1e-12  # a pull that exceeds l1 by only this share leaves a coefficient at zero
_STALLED = 1e-13  # a step of this relative size in the fitted values is rounding


class Descent(Struct):
    form: int
    values: Floats
    rows: Int32s  # of sparse values
    state: Floats
    saved_state: Floats
    shift: float
    target_squares: float

    # By column. Only the members' entries are used.
    starts: Int64s
    norms: Floats  # squared
    offsets: Floats
    first_slopes: Floats  # at w = 0, in the GRAM form
    slopes: Floats  # as last seen
    coef: Floats
    earlier_coef: Floats  # at the penalty before this one

    # By member: the columns that are swept.
    members: Int64s
    order: Int64s  # in which a sweep meets them
    proposal: Floats
    history: Floats  # the coefficients after each of the last DEPTH sweeps

    l1: float
    l2: float
    positive: bool
    step_tolerance: float
    gap_tolerance: float
    gap: float
    n_sweeps: int


@kernel
def sweep(descent: Descent, n_sweeps: int) -> bool:
    """Minimise along each member in turn, up to `n_sweeps` times. Returns whether both tolerances are met."""
    members, coef, l1 = descent.members, descent.coef, descent.l1
    if descent.n_sweeps:  # one fixed order is slow on columns that share a factor, and extrapolation needs a steady one
        _shuffle(descent.order, descent.n_sweeps)
    may_measure = True
    for to_go in range(n_sweeps - 1, -1, -1):
        record = tail(descent.history, (DEPTH - 1 - to_go % DEPTH) * size(members))
        top_step, top_coef, top_change, top_share = 0.0, 0.0, 0.0, descent.target_squares
        for turn in range(size(members)):
            at = descent.order[turn]
            column = members[at]
            old, norm = coef[column], descent.norms[column]
            pull = _slope(descent, column) + old * norm
            shrunk = larger(pull - l1, 0.0) + (0.0 if descent.positive else smaller(pull + l1, 0.0))
            new = shrunk / (norm + descent.l2) if norm > 0 and abs(shrunk) > _DUST * l1 else 0.0
            record[at] = new
            if new != old:
                _move(descent, column, new)
                top_step, top_change = larger(top_step, abs(new - old)), larger(top_change, (new - old) ** 2 * norm)
            top_coef, top_share = larger(top_coef, abs(new)), larger(top_share, new * new * norm)
        descent.n_sweeps += 1
        has_stalled = top_change <= _STALLED**2 * top_share
        if has_stalled or (may_measure and top_step <= descent.step_tolerance * top_coef):
            if measure_gap(descent) <= descent.gap_tolerance or has_stalled:
                return True
            may_measure = descent.form == GRAM  # otherwise it costs half a sweep
    return False


@kernel
def measure_gap(descent: Descent) -> float:
    """A bound on how far the objective is above its least value over the members: the duality gap.

    The dual point is the residuals, shrunk until no slope exceeds l1. Without l1 they need no shrinking; without any
    penalty there is no such bound, and the gains of one step along each member stand in for it.
    """
    l1, l2 = descent.l1, descent.l2
    steepest, l1_norm, squares, work, gains = l1, 0.0, 0.0, 0.0, 0.0
    for at in range(size(descent.members)):
        column = descent.members[at]
        coef, norm = descent.coef[column], descent.norms[column]
        slope = _slope(descent, column) - l2 * coef if norm > 0 else 0.0
        steepest = larger(steepest, slope if descent.positive else abs(slope))
        l1_norm, squares, work = l1_norm + abs(coef), squares + coef * coef, work + coef * slope
        if norm > 0 and (slope > 0 or coef > 0 or not descent.positive):
            gains += slope * slope / (l2 if l2 > 0 else norm)
    if l1 > 0:
        share = l1 / steepest
        descent.gap = larger((_loss(descent) + l2 * squares) * (1 - share) ** 2 / 2 + l1 * l1_norm - share * work, 0.0)
    else:
        descent.gap = gains / 2
    return descent.gap


@kernel
def adopt(descent: Descent) -> None:
    """Move to the proposal, and leave in its place the coefficients that were."""
    for at in range(size(descent.members)):
        column, new = descent.members[at], descent.proposal[at]
        descent.proposal[at] = descent.coef[column]
        if new != descent.coef[column]:
            _move(descent, column, new)


@kernel
def consider(descent: Descent) -> None:
    """Adopt the proposal if that lowers the objective. It may take coefficients to zero, but not past it."""
    members, coef, proposal = descent.members, descent.coef, descent.proposal
    state, saved_state, shift = descent.state, descent.saved_state, descent.shift
    rise = -_loss(descent) / 2
    for at in range(size(members)):
        old = coef[members[at]]
        new = proposal[at] if proposal[at] * old > 0 else 0.0
        proposal[at] = new
        rise += descent.l1 * (abs(new) - abs(old)) + descent.l2 * (new * new - old * old) / 2
    for at in range(size(state)):
        saved_state[at] = state[at]
    adopt(descent)
    if not rise + _loss(descent) / 2 <= 0:
        descent.shift = shift
        for at in range(size(state)):
            state[at] = saved_state[at]
        for at in range(size(members)):
            coef[members[at]] = proposal[at]


@kernel
def follow_path(descent: Descent, stride: float) -> None:
    """Carry on the last stretch of the path for `stride` times its length: between its kinks, a lasso's is straight."""
    for at in range(size(descent.members)):
        column = descent.members[at]
        coef = descent.coef[column]
        descent.proposal[at] = coef + stride * (coef - descent.earlier_coef[column])
        descent.earlier_coef[column] = coef
    if stride:
        consider(descent)


@routine
def _shuffle(order: Any, seed: int) -> None:
    for at in range(1, size(order)):
        other = random_below(seed, at, at + 1)
        order[at], order[other] = order[other], order[at]


@routine
def _slope(descent: Any, column: int) -> float:
    state, start = descent.state, descent.starts[column]
    if descent.form == GRAM:
        slope = state[column]
    elif descent.form == DENSE:
        slope = dot(tail(descent.values, start), state, size(state))
    else:
        slope = sparse_dot(descent.values, descent.rows, start, descent.starts[column + 1], state)
        slope += descent.offsets[column] * descent.shift
    descent.slopes[column] = slope
    return slope


@routine
def _move(descent: Any, column: int, new: float) -> None:
    state, start, step = descent.state, descent.starts[column], new - descent.coef[column]
    values = tail(descent.values, start)
    descent.coef[column] = new
    if descent.form == SPARSE:
        rows = tail(descent.rows, start)
        for at in range(descent.starts[column + 1] - start):
            state[rows[at]] -= step * values[at]
        descent.shift += step * descent.offsets[column]
    else:
        for at in range(size(state)):
            state[at] -= step * values[at]


@routine
def _loss(descent: Any) -> float:
    """The sum of the squared residuals."""
    state = descent.state
    if descent.form != GRAM:
        return dot(state, state, size(state)) - descent.shift**2
    loss = descent.target_squares
    for column in range(size(state)):
        loss -= descent.coef[column] * (descent.first_slopes[column] + state[column])
    return loss


@routine
def dot(one: Any, other: Any, length: int) -> float:
    first, second, n_in_lanes = float_lanes(0.0), float_lanes(0.0), length - length % (2 * WIDTH)
    for at in range(0, n_in_lanes, 2 * WIDTH):
        first += load(one, at) * load(other, at)
        second += load(one, at + WIDTH) * load(other, at + WIDTH)
    result = total(first + second)
    for at in range(n_in_lanes, length):
        result += one[at] * other[at]
    return result


@inlined
def sparse_dot(values: Any, rows: Any, start: int, stop: int, dense: Any) -> float:
    even, odd = 0.0, 0.0
    for at in range(start, stop - 1, 2):
        even += values[at] * dense[rows[at]]
        odd += values[at + 1] * dense[rows[at + 1]]
    return even + odd + (values[stop - 1] * dense[rows[stop - 1]] if (stop - start) & 1 else 0.0)
