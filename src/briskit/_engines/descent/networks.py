"""Training a multilayer perceptron: by epochs of small batches, or by L-BFGS on all rows at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import optimize

from briskit._engines.descent.backpropagation import ROWS_OF_TASK, Hand, Network, take_band, take_rows, train
from briskit._engines.descent.losses import Loss
from briskit._engines.descent.table import Table
from briskit._engines.descent.vectors import dot, padded
from briskit._runtime import heed_stop, serial_blas
from briskit._runtime.crew import helping, lead, new_crew
from briskit._runtime.structs import aligned, entry

FULL_BATCH = 8 * ROWS_OF_TASK  # the rows that L-BFGS's gradient takes at a time
_CELLS_OF_BAND = 2400
_WORK_OF_CALL = 1 << 30  # multiply-adds between looks at Ctrl-C
_WORK_OF_HAND, _WORK_OF_CREW = 60_000, 4_000_000  # the least for a thread in each batch, and in all

Layers = tuple[list[np.ndarray], list[np.ndarray]]  # coefficients and intercepts


@dataclass
class Optimiser:
    """What it remembers lasts from one `partial_fit` to the next."""

    rule: int
    rate: float
    momentum: float
    beta_2: float = 0.0
    epsilon: float = 0.0
    n_updates: int = 0
    memory: np.ndarray | None = None


class Trainer:
    """`y` holds each row's class for a softmax, and otherwise its target for each output."""

    def __init__(
        self, table: Table, y: np.ndarray, loss: Loss, layers: Layers, activation: int, alpha: float, batch_size: int
    ) -> None:
        self._table, self._y, self._loss, self._batch_size = table, y, loss, batch_size
        self._sizes = sizes = [table.n_columns, *map(len, layers[1])]
        self._starts = [0, *accumulate((given + 1) * padded(made) for given, made in pairwise(sizes))]
        back_starts = [0, 0, *accumulate(made * padded(given) for given, made in pairwise(sizes[1:]))]
        widths = [0 if table.is_sparse else padded(sizes[0]), *map(padded, sizes[1:])]
        unit_starts, bands = [0, *accumulate(batch_size * width for width in widths)], _bands(sizes)
        self._net = net = Network(n_layers=len(sizes), activation=activation, alpha=alpha, bands=bands)
        net.sizes, net.starts, net.transposed_starts, net.unit_starts = map(
            np.array, (sizes, self._starts, back_starts, unit_starts)
        )
        net.weights, net.gradient = aligned(2 * self._starts[-1], np.float64).reshape(2, -1)
        net.units, net.deltas = aligned(2 * unit_starts[-1], np.float64).reshape(2, -1)
        net.transposed = aligned(back_starts[-1], np.float64)
        net.losses, net.penalties = np.zeros(-(-batch_size // ROWS_OF_TASK)), np.zeros(len(bands))
        if y.ndim == 2:
            net.targets = y
        self._back_starts = back_starts
        self._work_of_row = self._starts[-1] - (sizes[0] - table.row_length) * widths[1]
        self._work_of_batch = batch_size * self._work_of_row + 20 * self._starts[-1]
        self.set_layers(layers)

    def layers(self, flat: np.ndarray | None = None) -> Layers:
        """Copies."""
        blocks = self._blocks(self._net.weights if flat is None else flat)
        return [block[:-1].copy() for block in blocks], [block[-1].copy() for block in blocks]

    def set_layers(self, layers: Layers) -> None:
        for block, coef, intercept in zip(self._blocks(self._net.weights), *layers, strict=True):
            block[:-1], block[-1] = coef, intercept
        self._transpose()

    @contextmanager
    def at_work(self, n_rows: int) -> Iterator[None]:
        """Have threads ready for about so many rows."""
        is_long = n_rows / self._batch_size * self._work_of_batch >= _WORK_OF_CREW
        n_hands = max(1, min(self._table.n_threads, int(self._work_of_batch // _WORK_OF_HAND))) if is_long else 1
        crew = new_crew(n_hands)
        self._leader, *helpers = (self._hand(crew, number) for number in range(n_hands))
        with helping(helpers):
            yield

    def epoch(self, rows: np.ndarray, optimiser: Optimiser) -> tuple[float, float]:
        """The means over the batches of the loss and of the penalty, each as it was before the batch's update."""
        net = self._net
        if "velocities" not in vars(net):
            memory = aligned(2 * self._starts[-1], np.float64).reshape(2, -1)
            memory[:] = 0 if optimiser.memory is None else optimiser.memory
            net.velocities, net.squares = optimiser.memory = memory
            net.momentum, net.beta_2, net.epsilon = optimiser.momentum, optimiser.beta_2, optimiser.epsilon
        net.rule, net.rate, net.n_updates = optimiser.rule, optimiser.rate, optimiser.n_updates
        loss, penalty = self._run(rows)
        optimiser.n_updates = net.n_updates
        return loss / len(rows), penalty / len(rows)

    def minimise(self, tol: float, most_steps: int, most_calls: int) -> tuple[Any, float, float]:
        """SciPy's result, and the loss and the penalty there."""
        net, rows = self._net, self._table.rows
        total, places = self._table.total_weight(rows), np.arange(self._starts[-1])
        blocks = self._blocks(places)
        places = np.concatenate([block[:-1].ravel() for block in blocks] + [block[-1] for block in blocks])
        n_coefficients = len(places) - sum(self._sizes[1:])

        def measure(values: np.ndarray) -> tuple[float, np.ndarray]:
            net.weights[places], net.gradient[:] = values, 0
            self._transpose()
            loss, gradient, coefficients = self._run(rows)[0], net.gradient[places], values[:n_coefficients]
            gradient[:n_coefficients] += net.alpha * coefficients
            return (loss + net.alpha / 2 * dot(coefficients, coefficients)) / total, gradient / total

        options = {"maxiter": most_steps, "maxfun": most_calls, "gtol": tol}
        with serial_blas():
            result = optimize.minimize(measure, net.weights[places], method="L-BFGS-B", jac=True, options=options)
        net.weights[places] = result.x
        penalty = net.alpha / 2 * dot(result.x[:n_coefficients], result.x[:n_coefficients]) / total
        return result, result.fun - penalty, penalty

    def _run(self, rows: np.ndarray) -> tuple[float, float]:
        step, loss, penalty = self._batch_size * int(1 + _WORK_OF_CALL // self._work_of_batch), 0.0, 0.0
        for first in range(0, len(rows), step):
            heed_stop()
            part = entry(train)(self._leader, rows[first : first + step], self._batch_size)
            loss, penalty = loss + part[0], penalty + part[1]
        return loss, penalty

    def _blocks(self, flat: np.ndarray) -> list[np.ndarray]:
        shapes = zip(pairwise(self._starts), pairwise(self._sizes), strict=True)
        return [flat[start:end].reshape(given + 1, -1)[:, :made] for (start, end), (given, made) in shapes]

    def _transpose(self) -> None:
        """After weights were set from outside. The kernel transposes each band that it updates itself."""
        later_blocks = self._blocks(self._net.weights)[1:]
        for block, (start, end) in zip(later_blocks, pairwise(self._back_starts[1:]), strict=True):
            self._net.transposed[start:end].reshape(block.shape[1], -1)[:, : len(block) - 1] = block[:-1].T

    def _hand(self, crew: Any, number: int) -> Hand:
        table, stride = self._table, padded(self._sizes[-1])
        judge = self._loss.judge(ROWS_OF_TASK, n_channels=self._sizes[-1], stride=stride, y=self._y, unit=1.0)
        judge.scores = aligned((ROWS_OF_TASK + 1) * stride, np.float64)
        if table.weights is not None:
            judge.weights = table.weights
        tile = table.tile(self._sizes[1], True, 0, padded(self._sizes[1]))
        hand = Hand(crew=crew, number=number, network=self._net, tile=tile, judge=judge)
        hand.take_rows, hand.take_band, hand.lead = take_rows, take_band, lead if crew.n_hands > 1 else None
        return hand


def _bands(sizes: Sequence[int]) -> np.ndarray:
    bands = []
    for layer, (given, made) in enumerate(pairwise(sizes)):
        height = 24 * max(1, _CELLS_OF_BAND // (24 * padded(made)), given // (24 * 64))
        bands += [(layer, first, min(height, given - first)) for first in range(0, given, height)]
    return np.array(bands)
