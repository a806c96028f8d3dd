"""Exact Shapley values of trees, in the path-dependent game of TreeSHAP (Lundberg et al., 2020).

A column's Shapley value is the integral, over t from 0 to 1, of how much knowing it changes the expected prediction
when every other column is known with probability t (Owen, 1972). With at most d different columns on a path that is a
polynomial of degree below d, which Gauss-Legendre quadrature integrates exactly from d / 2 points. So a tree costs
nodes x d / 2 steps a row, and each step only mixes values by probabilities, which is stable at any depth.
"""

from functools import cache
from math import ceil, sqrt
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.special import roots_legendre

from briskit._engines.trees import soft_splits
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.sides import MASK_BITS
from briskit._engines.trees.soft_splits import MOST_CHANNELS_AT_ONCE, OUTLINE, STEP, SUBTREE, Sweep
from briskit._engines.trees.used_columns import Narrowed
from briskit._runtime import count_threads, run_tasks
from briskit._runtime.lanes import WIDTH
from briskit._runtime.structs import aligned

_SCRATCH_CELLS = 1 << 21  # of each thread, unless eight rows need more
_CELLS_IN_A_BLOCK = 1 << 16
# A step is one point, node, channel and vector of rows: about a nanosecond.
_STEPS_FOR_A_NODE = 4
_STEPS_WORTH_THREADS = 1 << 19
_STEPS_IN_A_BLOCK = 1 << 23
_STEPS_TO_WAIT_FOR = 1 << 26  # past this, a block must listen for Ctrl-C

_explainers: WeakKeyDictionary[Predictor, "Explainer"] = WeakKeyDictionary()


def explainer_of(predictor: Predictor, *, is_mean: bool, is_pair: bool) -> "Explainer":
    """One that lasts as long as the predictor does."""
    if (explainer := _explainers.get(predictor)) is None:
        explainer = _explainers[predictor] = Explainer(predictor, is_mean=is_mean, is_pair=is_pair)
    return explainer


class Explainer:
    """Explains the sum of the trees' values, or their mean. `baseline` is what that is expected to be, by channel.

    `is_pair` says that there are two channels with a constant sum, so that the effects on one mirror the other's.
    """

    def __init__(self, predictor: Predictor, *, is_mean: bool, is_pair: bool) -> None:
        self._model = model = Narrowed(predictor)
        self._divisor, self._is_pair = len(model.trees) if is_mean else 1, is_pair
        self._outlines = outlines = np.zeros(len(model.trees), OUTLINE)
        totals = np.zeros(model.n_channels)
        soft_splits.outline_trees(self._bare_sweep(model.n_nodes.max() // 2, result=totals))
        self.baseline = totals / self._divisor

        outlines["first_channel"] |= is_pair
        counts, rule_of_tree = np.unique(outlines["n_columns"], return_inverse=True)
        rules = [_rule(count) for count in counts.tolist()]
        lengths = np.array([rule.shape[1] for rule in rules])
        outlines["n_points"], outlines["first_point"] = (
            lengths[rule_of_tree],
            (lengths.cumsum() - lengths)[rule_of_tree],
        )
        self._points, self._weights = np.hstack([*rules, np.ones((2, WIDTH))])  # whole vectors are read

        n_channels = outlines["end_channel"] - outlines["first_channel"]
        self._steps = int((model.n_nodes * (outlines["n_points"] * n_channels + _STEPS_FOR_A_NODE)).sum())
        self._depth = int(outlines["depth"].max())
        stack = (self._depth + 1) * WIDTH * WIDTH
        self._channels_at_once = max(1, min(int(n_channels.max()), MOST_CHANNELS_AT_ONCE, _SCRATCH_CELLS // stack))
        cells = stack * (self._channels_at_once + 1) + len(model.used) * (model.n_channels + 1) * WIDTH
        self._most_vectors = max(1, min(MASK_BITS // WIDTH, _SCRATCH_CELLS // cells))
        self._idle: list[Sweep] = []

    def effects(self, X: Any, n_jobs: int | None) -> NDArray[np.float64]:
        """The Shapley values, as (rows, columns, channels), for a float array or a CSR matrix."""
        result = np.zeros((*X.shape, self._model.n_channels))
        if X.shape[0] <= WIDTH and self._steps < _STEPS_TO_WAIT_FOR:
            self._explain_few(X, result)
        else:
            self._explain_many(X, result, n_jobs)
        return result

    def _explain_few(self, X: Any, result: NDArray[np.float64]) -> None:
        """Setting up a sweep would take as long as running it, so it is kept for the next call."""
        try:
            sweep = self._idle.pop()
        except IndexError:
            sweep = self._new_sweep(1, np.zeros(1, np.int64))
        self._explain(sweep, X, slice(None), result)
        self._idle.append(sweep)

    def _explain_many(self, X: Any, result: NDArray[np.float64], n_jobs: int | None) -> None:
        n_vectors = -(-X.shape[0] // WIDTH)
        n_threads = count_threads(n_jobs) if n_vectors * self._steps > _STEPS_WORTH_THREADS else 1
        for_each_thread = -(-n_vectors // n_threads)
        in_tile = min(self._most_vectors, for_each_thread)
        in_block = min(
            for_each_thread, _STEPS_IN_A_BLOCK // self._steps, _CELLS_IN_A_BLOCK // (len(self._model.used) * WIDTH)
        )
        block_rows = max(1, in_block // in_tile) * in_tile * WIDTH
        stop, sweeps = np.zeros(1, np.int64), dict[int, Sweep]()

        def explain_block(index: int, worker: int) -> None:
            if worker not in sweeps:
                sweeps[worker] = self._new_sweep(in_tile, stop)
            self._explain(sweeps[worker], X, slice(index * block_rows, (index + 1) * block_rows), result)

        is_long = in_tile * self._steps >= _STEPS_TO_WAIT_FOR
        run_tasks(explain_block, -(-X.shape[0] // block_rows), n_threads, stop=stop if is_long else None)

    def _explain(self, sweep: Sweep, X: Any, rows: slice, result: NDArray[np.float64]) -> None:
        part = result[rows]
        sweep.rows, sweep.result, sweep.n_all_columns = self._model.block(X, rows), part, X.shape[1]
        sweep.sweep_tree = soft_splits.sweep_for_row if len(part) == 1 else soft_splits.sweep_for_tile
        soft_splits.explain_rows(sweep, len(part))
        del sweep.rows, sweep.result
        if self._is_pair:
            part[:, :, 0] -= part[:, :, 1]

    def _bare_sweep(self, depth: int, **fields: Any) -> Sweep:
        model = self._model
        return Sweep(
            trees=model.addresses,
            outlines=self._outlines,
            n_channels=model.n_channels,
            latest=np.full(len(model.used), -1, np.int32),
            path=np.zeros(depth + 1, STEP),
            **fields,
        )

    def _new_sweep(self, n_vectors: int, stop: NDArray[np.int64]) -> Sweep:
        model, n_places, tile = self._model, self._depth + 1, n_vectors * WIDTH
        first_tile = (1 + n_places * self._channels_at_once) * WIDTH
        return self._bare_sweep(
            self._depth,
            points=self._points,
            weights=self._weights,
            stop=stop,
            used=model.used,
            divisor=float(self._divisor),
            n_vectors=n_vectors,
            channels_at_once=self._channels_at_once,
            cells=aligned(len(model.used) * tile, np.float64),
            effects=aligned(len(model.used) * model.n_channels * tile, np.float64),
            known=aligned(n_places * WIDTH, np.float64),
            slopes=aligned(n_places * WIDTH, np.float64),
            reach=aligned(n_places * tile * WIDTH, np.float64),
            subtrees=np.zeros(n_places, SUBTREE),
            expected=aligned(first_tile + n_places * self._channels_at_once * tile * WIDTH, np.float64),
            first_tile=first_tile,
        )


@cache
def _rule(n_columns: int) -> NDArray[np.float64]:
    """The points in (0, 1), above their weights, that integrate over paths with this many different columns.

    The error of n points falls as exp(-2 n^2 / d) (bound the polynomial on a Bernstein ellipse). So on very long paths
    it is far below rounding well before n reaches d / 2.
    """
    if not n_columns:
        return np.zeros((2, 0))
    points, weights = roots_legendre(ceil(min(n_columns / 2, sqrt(24 * n_columns))))
    return np.array([points + 1, weights]) / 2
