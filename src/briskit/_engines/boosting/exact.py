"""Growing each round's trees as exact regression trees on the negative gradient. The table is ranked only once."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.boosting.formulas import IN_BAG, Derivatives, derive_all, measure_all
from briskit._engines.boosting.leaves import Steps, refit_leaves, take_steps
from briskit._engines.boosting.objective import Objective
from briskit._engines.trees.grower import TreeGrower
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.recipe import Recipe, Targets, Training
from briskit._engines.trees.tree import Tree
from briskit._runtime import run_tasks

_CELLS_WORTH_THREADS = 10_000
_CELLS_WORTH_WATCHING = 1_000_000


class ExactGrower:
    """With several classes, threads grow whole trees side by side."""

    def __init__(
        self, X: Any, n_levels: NDArray[np.int64], objective: Objective, recipe: Recipe, steps: Steps, n_threads: int
    ) -> None:
        self.objective, self._steps = objective, steps
        self._by_rows = X if isinstance(X, np.ndarray) else X.tocsr()
        training = Training(X, n_levels, Targets(np.zeros((objective.n_rows, 1))))
        n_growers = min(objective.loss.n_channels, n_threads) if X.size > _CELLS_WORTH_THREADS else 1
        self._n_threads = n_threads // n_growers
        first = TreeGrower(training, recipe, n_threads, threads_for_a_tree=self._n_threads)
        self._growers = [first, *(first.twin() for _ in range(n_growers - 1))]
        self._stop = first.job.stop if n_growers > 1 and X.size > _CELLS_WORTH_WATCHING else None
        self._derivatives = [
            Derivatives(
                block=objective.new_block(),
                gradients=np.empty_like(objective.rows.y),
                hessians=np.empty_like(objective.rows.y),
            )
            for _ in self._growers
        ]

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def measure_blocks(self) -> None:
        measure_all(self._derivatives[0].block)

    def grow_round(self, seeds: list[int]) -> list[Tree]:
        objective, steps, n_channels = self.objective, self._steps, len(seeds)
        weights = objective.weights
        if objective.has_riders:
            weights = (objective.roles == IN_BAG) * (1.0 if weights is None else weights)

        def grow_one(channel: int, worker: int) -> Tree:
            derivatives = self._derivatives[worker]
            derivatives.block.channel = channel
            derive_all(derivatives)
            gradients, hessians = derivatives.gradients[: objective.n_rows], derivatives.hessians[: objective.n_rows]
            tree = self._growers[worker].regress(-gradients, weights, seeds[channel])
            if self._stop is not None and self._stop[0]:  # the tree is not whole, and nobody waits for it
                return tree
            leaves = Predictor([tree]).leaves(self._by_rows, self._n_threads)[:, 0]
            if objective.loss.searches_leaves:
                return refit_leaves(tree, leaves, objective, steps, channel)
            slopes, curvatures = (
                np.bincount(leaves, each if weights is None else each * weights, tree.n_nodes)
                for each in (gradients, hessians)
            )
            values = np.divide(-slopes, curvatures + steps.l2, out=np.zeros(tree.n_nodes), where=curvatures > 0)
            return take_steps(tree, values, leaves, objective, steps, channel)

        return run_tasks(grow_one, n_channels, len(self._growers), stop=self._stop)
