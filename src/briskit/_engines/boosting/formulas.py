"""Each loss with its gradient and hessian in the raw prediction, for one block of rows at a time.

Losses leave out constant terms, as scikit-learn's do. Where the hessian is zero or undefined it is given as one, and
the leaves' values come from a line search instead.
"""

from typing import Any

from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, exp, float_lanes, larger, log, smaller, total, where
from briskit._runtime.structs import Bytes, Floats, Routine, Struct, call, size, tail

BLOCK = 256  # rows; floats are summed block by block, so that the number of threads changes nothing

# What a row is to the current round. Only those in the bag shape its trees.
IN_BAG, OUT_OF_BAG, HELD_OUT, PADDING = range(4)
N_ROLES = 3


class Rows(Struct):
    """All rows of a fit, padded to whole blocks."""

    y: Floats
    weights: Floats  # or empty
    roles: Bytes
    raw: Floats  # (channels, rows)
    n_channels: int
    bag_weight: float
    parameter: float  # the quantile, or where Huber's loss turns linear
    normalisers: Floats  # the softmax's log of the sum of e^raw, as of the last measuring
    given: Floats  # a user's gradients and hessians, as (2, channels, rows)
    block_losses: Floats  # (blocks, roles)


class Block(Struct):
    """One thread's results for one block, before weights."""

    rows: Rows
    channel: int
    wants_losses: bool  # otherwise, gradients and hessians
    losses: Floats
    gradients: Floats
    hessians: Floats
    evaluate: Routine  # one of those below; takes the block's first row
    measure: Routine


@inlined
def _inputs(block: Block, row: int) -> tuple[Any, Any]:
    rows = block.rows
    return load(rows.y, row), load(rows.raw, block.channel * size(rows.y) + row)


@inlined
def _outputs(block: Block, i: int, loss: Any, gradient: Any, hessian: Any) -> None:
    store(block.losses, i, loss)
    store(block.gradients, i, gradient)
    store(block.hessians, i, hessian)


@inlined
def _exp(x: Any) -> Any:
    """Levels off far short of overflow, and of the slow numbers near zero."""
    return exp(larger(smaller(x, 300.0), -300.0))


@routine
def squared_error(block: Block, first: int) -> int:
    for i in range(0, BLOCK, WIDTH):
        y, raw = _inputs(block, first + i)
        _outputs(block, i, 0.5 * (raw - y) * (raw - y), raw - y, 1.0)
    return 0


@routine
def pinball(block: Block, first: int) -> int:
    """A row that is met exactly pulls neither way. Otherwise a common value at the quantile could stop all learning."""
    quantile = block.rows.parameter
    for i in range(0, BLOCK, WIDTH):
        y, raw = _inputs(block, first + i)
        slope = where(raw > y, 1 - quantile, where(raw < y, -quantile, 0.0))
        _outputs(block, i, slope * (raw - y), slope, 1.0)
    return 0


@routine
def huber(block: Block, first: int) -> int:
    delta = block.rows.parameter
    for i in range(0, BLOCK, WIDTH):
        y, raw = _inputs(block, first + i)
        slope = larger(smaller(raw - y, delta), -delta)
        _outputs(block, i, slope * (raw - y - 0.5 * slope), slope, 1.0)
    return 0


@routine
def poisson(block: Block, first: int) -> int:
    for i in range(0, BLOCK, WIDTH):
        y, raw = _inputs(block, first + i)
        mean = _exp(raw)
        _outputs(block, i, mean - y * raw, mean - y, mean)
    return 0


@routine
def gamma(block: Block, first: int) -> int:
    for i in range(0, BLOCK, WIDTH):
        y, raw = _inputs(block, first + i)
        ratio = y * _exp(0.0 - raw)
        _outputs(block, i, raw + ratio, 1.0 - ratio, ratio)
    return 0


@routine
def exponential(block: Block, first: int) -> int:
    for i in range(0, BLOCK, WIDTH):
        y, raw = _inputs(block, first + i)
        sign = 1.0 - 2.0 * y
        loss = _exp(sign * raw)
        _outputs(block, i, loss, sign * loss, loss)
    return 0


@routine
def binomial(block: Block, first: int) -> int:
    """Works with the less likely class, whose probability keeps its digits however sure the model is."""
    for i in range(0, BLOCK, WIDTH):
        y, raw = _inputs(block, first + i)
        odds = _exp(smaller(raw, 0.0 - raw))
        if block.wants_losses:
            store(block.losses, i, log(1.0 + odds) + (larger(raw, 0.0) - y * raw))
        else:
            lesser = odds / (1.0 + odds)
            store(block.gradients, i, where(raw > 0.0, 1.0 - y - lesser, lesser - y))
            store(block.hessians, i, lesser * (1.0 - lesser))
    return 0


@routine
def multinomial(block: Block, first: int) -> int:
    """Measuring leaves each row's normaliser behind, and the next round's trees all take their gradients from that."""
    rows = block.rows
    for i in range(0, BLOCK, WIDTH):
        y, raw = _inputs(block, first + i)
        if block.wants_losses:
            scores, top, own, spread = tail(rows.raw, first + i), raw, raw, float_lanes(0.0)
            for channel in range(rows.n_channels):
                raw = load(scores, channel * size(rows.y))
                top, own = larger(top, raw), where(y == channel, raw, own)
            for channel in range(rows.n_channels):
                spread += _exp(load(scores, channel * size(rows.y)) - top)
            normaliser = top + log(spread)
            store(rows.normalisers, first + i, normaliser)
            store(block.losses, i, normaliser - own)
        else:
            share = _exp(raw - load(rows.normalisers, first + i))
            store(block.gradients, i, where(y == block.channel, share - 1.0, share))
            store(block.hessians, i, share * (1.0 - share))
    return 0


@routine
def given(block: Block, first: int) -> int:
    rows = block.rows
    gradients = tail(rows.given, block.channel * size(rows.y) + first)
    for i in range(0, BLOCK, WIDTH):
        _outputs(block, i, 0.0, load(gradients, i), load(gradients, size(rows.raw) + i))
    return 0


@routine
def measure(block: Block, index: int) -> int:
    """The weighted loss of a block's rows in each role."""
    rows, first, block.wants_losses = block.rows, index * BLOCK, True
    call(block.evaluate, block, first)
    in_bag = out_of_bag = held_out = float_lanes(0.0)
    for i in range(0, BLOCK, WIDTH):
        loss, role = load(block.losses, i), load(rows.roles, first + i)
        if size(rows.weights):
            loss = loss * load(rows.weights, first + i)
        in_bag += where(role == IN_BAG, loss, 0.0)
        out_of_bag += where(role == OUT_OF_BAG, loss, 0.0)
        held_out += where(role == HELD_OUT, loss, 0.0)
    sums, block.wants_losses = tail(rows.block_losses, index * N_ROLES), False
    sums[IN_BAG], sums[OUT_OF_BAG], sums[HELD_OUT] = total(in_bag), total(out_of_bag), total(held_out)
    return 0


@kernel
def measure_all(block: Block) -> None:
    for index in range(size(block.rows.y) // BLOCK):
        call(block.measure, block, index)


@kernel
def sum_blocks(rows: Rows) -> tuple[float, float, float]:
    in_bag = out_of_bag = held_out = 0.0
    for at in range(0, size(rows.block_losses), N_ROLES):
        sums = tail(rows.block_losses, at)
        in_bag, out_of_bag, held_out = in_bag + sums[IN_BAG], out_of_bag + sums[OUT_OF_BAG], held_out + sums[HELD_OUT]
    return in_bag, out_of_bag, held_out


class Derivatives(Struct):
    block: Block
    gradients: Floats
    hessians: Floats


@kernel
def derive_all(derivatives: Derivatives) -> None:
    block = derivatives.block
    for first in range(0, size(block.rows.y), BLOCK):
        call(block.evaluate, block, first)
        for i in range(0, BLOCK, WIDTH):
            store(derivatives.gradients, first + i, load(block.gradients, i))
            store(derivatives.hessians, first + i, load(block.hessians, i))
