"""Drawing the rows that a tree of a forest learns from."""

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.state import SAMPLE, Samples
from briskit._runtime.jit import kernel
from briskit._runtime.random import child_seed, random_below, random_share
from briskit._runtime.structs import Floats, Int32s, Struct, size

_STREAM = -9  # of the tree's seed; its root node takes others


class _Draw(Struct):
    n_draws: int
    cumulative: Floats
    guide: Int32s
    counts: Int32s
    rows: Int32s
    labels: Int32s
    samples: Samples


class Bootstrap:
    """`n_draws` draws with replacement, each row's chance in proportion to its weight."""

    def __init__(self, n_rows: int, n_draws: int, weights: NDArray[np.float64] | None = None) -> None:
        self.n_rows, self.n_draws = n_rows, n_draws
        self._chances = {}
        if weights is not None and weights.min() < weights.max():
            cumulative = np.cumsum(weights / weights.max())
            cumulative /= cumulative[-1]
            # A guide table (Chen and Asau, 1974) starts each search a step or two from its row.
            guide = np.searchsorted(cumulative, np.arange(n_rows) / n_rows).astype(np.int32)
            self._chances = {"cumulative": cumulative, "guide": guide}

    def counts(self, seed: int) -> NDArray[np.int32]:
        """How often each row is drawn."""
        draw = self._new_draw()
        _draw(draw, seed, 0)
        return draw.counts

    def fill(
        self, samples: NDArray[np.void], rows: NDArray[np.int32], labels: NDArray[np.int32], seed: int, mass: int
    ) -> int:
        """List those of `rows` that are drawn in `samples`, each draw adding `mass`, and return their number."""
        assert samples.dtype == SAMPLE and len(samples) > self.n_rows
        return _draw(self._new_draw(samples=samples, rows=rows, labels=labels), seed, mass)

    def _new_draw(self, **fields: np.ndarray) -> _Draw:
        return _Draw(n_draws=self.n_draws, counts=np.zeros(self.n_rows, np.int32), **self._chances, **fields)


@kernel
def _draw(draw: _Draw, seed: int, mass: int) -> int:
    counts, cumulative, samples, rows, labels = draw.counts, draw.cumulative, draw.samples, draw.rows, draw.labels
    seed, n_samples = child_seed(seed, _STREAM), 0
    for number in range(draw.n_draws):
        row = random_below(seed, number, size(counts))
        if size(cumulative):
            share, row = random_share(seed, number), draw.guide[row]
            while cumulative[row] <= share:
                row += 1
        counts[row] += 1
    for i in range(size(labels)):
        sample, row = samples[n_samples], rows[i]
        sample.row, sample.label, sample.mass = row, labels[i], counts[row] * mass
        n_samples += counts[row] > 0
    return n_samples
