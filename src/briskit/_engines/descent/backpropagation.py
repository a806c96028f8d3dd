"""The kernels that train a network. A crew shares each batch in two stages, neither of which merges any sums.

First each task takes some rows forward through the layers and their errors back. Then each takes a band of one layer's
weights, finds its gradient over the whole batch and, while that is in cache, updates it.
"""

from math import sqrt

from briskit._engines.descent.layers import activate, pass_back
from briskit._engines.descent.losses import Judge, judge_rows
from briskit._engines.descent.products import multiply, set_factors
from briskit._engines.descent.tiles import Tile, add_up_rows, expect
from briskit._engines.descent.vectors import round_up
from briskit._runtime.crew import Crew, share
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, absolute, float_lanes, fused, smaller, square_root, total, where
from briskit._runtime.structs import Floats, Int64s, Routine, Struct, call, size, tail

ROWS_OF_TASK = 36
NO_UPDATE, MOMENTUM, NESTEROV, ADAM = range(4)
_TINY = 1e-150  # what fades below it becomes zero, before it reaches the slow numbers


class Network(Struct):
    """Layer 0 is the input. Each layer's rows are padded to whole vectors."""

    n_layers: int
    sizes: Int64s
    activation: int
    alpha: float
    targets: Floats  # (all rows, outputs), unless the judge takes one class for each row

    starts: Int64s  # of each layer's weights to the next, with the intercepts as a last row
    weights: Floats
    gradient: Floats
    transposed_starts: Int64s
    transposed: Floats  # the weights after the first layer's, for the way back
    bands: Int64s  # (layer, first row, rows)

    rule: int
    rate: float
    momentum: float  # or Adam's beta 1
    beta_2: float
    epsilon: float
    n_updates: int
    velocities: Floats
    squares: Floats

    rows: Int64s  # begins with the batch
    count: int
    step: float  # the rate, after Adam's correction
    unit: float  # one over the batch's weight
    unit_starts: Int64s
    units: Floats  # each layer's (batch, size)
    deltas: Floats
    losses: Floats  # by task of the first stage
    penalties: Floats  # by band


class Hand(Struct):
    crew: Crew
    number: int
    lead: Routine
    network: Network
    tile: Tile
    judge: Judge
    take_rows: Routine
    take_band: Routine


@kernel
def train(leader: Hand, rows: Int64s, batch_size: int) -> tuple[float, float]:
    """The sums over the batches of their weighted loss and their penalty, each per weight and times its rows.

    Without an update, the gradient and the weighted loss are just added up.
    """
    net, tile, row_weights, loss, penalty = leader.network, leader.tile, leader.judge.weights, 0.0, 0.0
    for first in range(0, size(rows), batch_size):
        net.rows, net.count = tail(rows, first), smaller(size(rows) - first, batch_size)
        weight = 0.0
        for i in range(net.count):
            weight += row_weights[net.rows[i]] if size(row_weights) else 1.0
        net.unit, net.step, net.n_updates = 1 / weight, net.rate, net.n_updates + 1
        if net.rule == ADAM:
            net.step *= sqrt(1 - net.beta_2 ** float(net.n_updates)) / (1 - net.momentum ** float(net.n_updates))
        n_tasks = (net.count + ROWS_OF_TASK - 1) // ROWS_OF_TASK
        share(leader, leader.take_rows, n_tasks, True)
        if size(tile.starts):  # a sparse batch's gradient is scattered
            tile.rows, tile.count, tile.sums, tile.slopes = (
                net.rows,
                net.count,
                net.gradient,
                tail(net.deltas, net.unit_starts[1]),
            )
            call(tile.backward, tile, 0)
        share(leader, leader.take_band, size(net.penalties), True)
        factor = 1.0 if net.rule == NO_UPDATE else net.count / weight
        for task in range(n_tasks):
            loss += factor * net.losses[task]
        for band in range(size(net.penalties)):
            penalty += factor * net.alpha / 2 * net.penalties[band]
    return loss, penalty


@inlined
def _place(net: Network, layer: int, row: int) -> int:
    return net.unit_starts[layer] + row * round_up(net.sizes[layer])


@routine
def take_rows(hand: Hand, task: int) -> int:
    net, tile, judge, product, first = hand.network, hand.tile, hand.judge, hand.tile.product, task * ROWS_OF_TASK
    count, last = smaller(net.count - first, ROWS_OF_TASK), net.n_layers - 1
    tile.rows, tile.count, tile.weights = tail(net.rows, first), count, net.weights
    if not size(tile.starts):
        tile.room = tail(net.units, _place(net, 0, first))
        call(tile.copy, tile, 0)
    for layer in range(1, net.n_layers):
        out, stride = (
            judge.scores if layer == last else tail(net.units, _place(net, layer, first)),
            round_up(net.sizes[layer]),
        )
        if layer == 1:
            tile.scores = out
            call(tile.forward, tile, 0)
        else:
            weights, depth = tail(net.weights, net.starts[layer - 1]), net.sizes[layer - 1]
            set_factors(product, tail(net.units, _place(net, layer - 1, first)), round_up(depth), 1, weights, stride)
            multiply(product, tail(weights, depth * stride), 0, out, stride, (count, stride, depth))
        activate(out, count * stride * (layer < last), net.activation)
    judge.slopes = tail(net.deltas, _place(net, last, first))
    net.losses[task] = (
        _judge_outputs(net, judge, tile.rows, count) if size(net.targets) else judge_rows(judge, tile.rows, count)
    )
    for layer in range(last - 1, 0, -1):
        out, stride, depth = (
            tail(net.deltas, _place(net, layer, first)),
            round_up(net.sizes[layer]),
            net.sizes[layer + 1],
        )
        back = tail(net.transposed, net.transposed_starts[layer])
        set_factors(product, tail(net.deltas, _place(net, layer + 1, first)), round_up(depth), 1, back, stride)
        multiply(product, product.nothing, 0, out, stride, (count, stride, depth))
        pass_back(out, tail(net.units, _place(net, layer, first)), count * stride, net.activation)
    for at in range(first + net.count, smaller(first + net.count + count, size(net.rows))):
        expect(tile, tail(net.rows, at), 0)
    return 0


@inlined
def _judge_outputs(net: Network, judge: Judge, rows: Int64s, count: int) -> float:
    """Each output has a target of its own. The padding keeps its share of zero."""
    for i in range(count):
        for k in range(judge.n_channels):
            judge.targets[i * judge.stride + k] = net.targets[rows[i] * judge.n_channels + k]
            judge.shares[i * judge.stride + k] = judge.weights[rows[i]] if size(judge.weights) else 1.0
    call(judge.run, judge, count)
    return judge.loss


@routine
def take_band(hand: Hand, band: int) -> int:
    net, product = hand.network, hand.tile.product
    layer, first, count = net.bands[3 * band], net.bands[3 * band + 1], net.bands[3 * band + 2]
    stride, has_intercepts = round_up(net.sizes[layer + 1]), first + count == net.sizes[layer]
    start, deltas = net.starts[layer] + first * stride, tail(net.deltas, net.unit_starts[layer + 1])
    if layer or not size(hand.tile.starts):
        gradient = tail(net.gradient, start)
        set_factors(
            product, tail(net.units, net.unit_starts[layer] + first), 1, round_up(net.sizes[layer]), deltas, stride
        )
        multiply(product, gradient, stride, gradient, stride, (count, stride, net.count))
        if has_intercepts:
            add_up_rows(tail(gradient, count * stride), deltas, net.count, stride)
    if net.rule != NO_UPDATE:
        net.penalties[band] = _update(net, start, start + count * stride, start + (count + has_intercepts) * stride)
        if layer:
            _transpose(net, layer, first, count)
    return 0


@inlined
def _update(net: Network, start: int, intercepts: int, end: int) -> float:
    """Clears the gradient, and returns the sum of the squares of the weights that were."""
    weights, gradient, velocities, squares, sums = (
        net.weights,
        net.gradient,
        net.velocities,
        net.squares,
        float_lanes(0.0),
    )
    rule, step, unit, momentum, beta_2, epsilon = net.rule, net.step, net.unit, net.momentum, net.beta_2, net.epsilon
    for at in range(start, end, WIDTH):
        weight, slope = load(weights, at), load(gradient, at)
        if at < intercepts:
            slope, sums = fused(weight, net.alpha, slope), fused(weight, weight, sums)
        slope = slope * unit
        if rule == ADAM:
            velocity = fused(load(velocities, at), momentum, slope * (1 - momentum))
            square = fused(load(squares, at), beta_2, fused(slope * (1 - beta_2), slope, 1e-300))
            store(squares, at, square)
            weight = fused(velocity / (square_root(square) + epsilon), -step, weight)
        else:
            velocity = fused(load(velocities, at), momentum, slope * -step)
            weight += fused(velocity, momentum, slope * -step) if rule == NESTEROV else velocity
        store(velocities, at, where(absolute(velocity) < _TINY, 0.0, velocity))
        store(weights, at, where(absolute(weight) < _TINY, 0.0, weight))
        store(gradient, at, 0.0)
    return total(sums)


@inlined
def _transpose(net: Network, layer: int, first: int, count: int) -> None:
    weights, back = tail(net.weights, net.starts[layer]), tail(net.transposed, net.transposed_starts[layer])
    stride, pitch = round_up(net.sizes[layer + 1]), round_up(net.sizes[layer])
    for k in range(net.sizes[layer + 1]):
        for j in range(first, first + count):
            back[k * pitch + j] = weights[j * stride + k]
