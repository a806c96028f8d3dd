"""Drawing the rows that a tree of a forest learns from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.state import Growth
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
    growth: Growth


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

    def fill(self, growth: Growth, rows: NDArray[np.int32], labels: NDArray[np.int32], seed: int, mass: int) -> int:
        """Give `growth` those of `rows` that are drawn, each draw adding `mass`, and return their number."""
        return _draw(self._new_draw(growth=growth, rows=rows, labels=labels), seed, mass)

    def _new_draw(self, **fields: Any) -> _Draw:
        return _Draw(n_draws=self.n_draws, counts=np.zeros(self.n_rows, np.int32), **self._chances, **fields)


@kernel
def _draw(draw: _Draw, seed: int, mass: int) -> int:
    counts, cumulative, rows, labels = draw.counts, draw.cumulative, draw.rows, draw.labels
    seed, n_samples = child_seed(seed, _STREAM), 0
    for number in range(draw.n_draws):
        row = random_below(seed, number, size(counts))
        if size(cumulative):
            share, row = random_share(seed, number), draw.guide[row]
            while cumulative[row] <= share:
                row += 1
        counts[row] += 1
    if size(rows):
        drawn_rows, drawn_labels, masses = draw.growth.rows, draw.growth.labels, draw.growth.masses
        for i in range(size(rows)):
            count = counts[rows[i]]
            drawn_rows[n_samples], drawn_labels[n_samples], masses[n_samples] = rows[i], labels[i], count * mass
            n_samples += count > 0
    return n_samples
