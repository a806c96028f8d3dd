"""Giving a grown tree's leaves their values, where those do not come straight from a histogram."""

from dataclasses import dataclass
from itertools import pairwise
from math import inf
from typing import Self

import numpy as np
from numpy.typing import NDArray

from briskit._engines.boosting.formulas import IN_BAG
from briskit._engines.boosting.losses import Floats, Loss
from briskit._engines.boosting.objective import Objective
from briskit._engines.trees.tree import Tree, starts_of

_ORDINARY_LOG_STEP = 4.0


@dataclass(frozen=True)
class Steps:
    """What holds a leaf's value back."""

    rate: float
    longest: float  # before the rate
    l2: float
    directions: Floats | None  # for each column: -1 falling, 0 free, 1 rising

    @classmethod
    def of(
        cls, loss: Loss, learning_rate: float, most_log_change: float, l2: float = 0.0, directions: Floats | None = None
    ) -> Self:
        """K classes all step at once, so each takes (K - 1) / K of its step (Friedman, 2001).

        Where the model is sure and wrong, the hessian vanishes and a Newton step is far too long. So on a logarithmic
        scale a tree changes no prediction by more than `most_log_change`, unless at this rate ordinary steps would.
        """
        rate = learning_rate * (1 - 1 / loss.n_channels if loss.n_channels > 1 else 1)
        longest = max(most_log_change / rate, _ORDINARY_LOG_STEP) if loss.is_logarithmic and rate else inf
        return cls(rate, longest, l2, directions)


def refit_leaves(tree: Tree, leaf_of_row: NDArray[np.int32], objective: Objective, steps: Steps, channel: int) -> Tree:
    """Give each leaf the best constant for its rows' residuals, and add it to their raw predictions."""
    rows = np.flatnonzero(objective.roles == IN_BAG)
    leaves = leaf_of_row[rows].astype(np.min_scalar_type(tree.n_nodes))
    rows = rows[np.argsort(leaves, kind="stable")]
    residuals, weights = (objective.y - objective.raw[channel])[rows], objective.weights_of(rows)
    values, is_leaf = np.zeros(tree.n_nodes), ~tree.is_inner
    values[is_leaf] = [
        objective.loss.best_constant(residuals[start:end], None if weights is None else weights[start:end])
        for start, end in pairwise(starts_of(np.bincount(leaves, minlength=tree.n_nodes)[is_leaf]).tolist())
    ]
    leaf_weights = tree.statistics["weight"]
    return take_steps(tree, values * (leaf_weights / (leaf_weights + steps.l2)), leaf_of_row, objective, steps, channel)


def take_steps(
    tree: Tree, values: Floats, leaf_of_row: NDArray[np.int32], objective: Objective, steps: Steps, channel: int
) -> Tree:
    """The tree with these `values`, one for each node, held back as `steps` says. They join the raw predictions."""
    longest, is_leaf = steps.longest, ~tree.is_inner
    values = values.clip(-longest, longest)
    if steps.directions is not None:
        values = _monotonic(tree, values, steps.directions)
    values *= steps.rate
    objective.raw[channel] += values.take(leaf_of_row)
    return tree.with_leaf_values(values[is_leaf], channel, objective.loss.n_channels)


def _monotonic(tree: Tree, values: Floats, directions: Floats) -> Floats:
    """From the root down, no leaf on one side of a constrained split may pass the midpoint of the two sides' means.

    If those are in the wrong order, the bound is the mean of both.
    """
    means = tree.with_leaf_values(values[~tree.is_inner], 0, 1).dense_values()[:, 0]
    lower, upper = np.full(tree.n_nodes, -inf), np.full(tree.n_nodes, inf)
    (left, right), direction = tree.children(), directions[tree.columns]
    for inner in tree.inner_nodes_by_depth():
        rise = means[right[inner]] - means[left[inner]]
        middle = np.where(rise * direction[inner] < 0, means[inner], means[left[inner]] + rise / 2).clip(
            lower[inner], upper[inner]
        )
        for child, rises in ((left[inner], -direction[inner]), (right[inner], direction[inner])):
            lower[child] = np.where(rises > 0, middle, lower[inner])
            upper[child] = np.where(rises < 0, middle, upper[inner])
    return values.clip(lower, upper)
