"""ID3 and C4.5 from start to end: grow, settle the thresholds, cut back, prune."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from briskit._engines.multiway.growth import grow, prune
from briskit._engines.multiway.state import NO_SPLIT, PLANNED, Growth
from briskit._engines.multiway.tree import MultiwayTree
from briskit._engines.multiway.workspace import Method, Workspace
from briskit._engines.trees.recipe import Loss, Training
from briskit._engines.trees.stopping import passing_nodes

Floats = NDArray[np.float64]

_FEWER_ERRORS = 1e-3
_AS_GOOD_AS_HALFWAY = 0.5 + 1e-6  # 0.2 lies halfway between 0.1 and 0.3, whatever their rounding


def grow_multiway(training: Training, method: Method, n_threads: int) -> MultiwayTree:
    """`training` is dense, and has one output and no row without weight."""

    @cache
    def values_of(column: int) -> Floats:
        """By rank."""
        return np.unique(training.X[:, column]).astype(np.float64) + 0.0

    space = Workspace(training, method, n_threads)
    space.run(grow, NO_SPLIT, searches=True)
    tree, grown = _tree_of(space.leader, training), space.leader.grown
    for column, nodes in _cuts_by_column(tree):
        values = values_of(column)
        below, above = values[grown["below"][nodes]], values[grown["above"][nodes]]
        tree.thresholds[nodes] = _seen_value(values, below, above) if method.is_c45 else _halfway(below, above)

    if method.stopping:
        tree = tree.cut_back(passing_nodes(tree.summary(), method.stopping, Loss.ENTROPY))
    if method.is_c45:
        errors = tree.errors()
        tree = tree.cut_back(tree.sum_over_leaves(errors) < errors - _FEWER_ERRORS)
    if method.confidence:
        space.leader.plan, space.leader.children = _plan_of(tree, values_of), tree.children
        space.run(prune, 0)
        space.run(grow, 0)  # for the weights that the nodes have after raising
        tree = _tree_of(space.leader, training)
    return tree


def _halfway(below: Floats, above: Floats) -> Floats:
    middle = below / 2 + above / 2
    return np.where(middle < above, np.maximum(middle, below), below)


def _seen_value(values: Floats, below: Floats, above: Floats) -> Floats:
    """C4.5's threshold: the largest value in the whole training column that is at most halfway."""
    middle = below * (1 - _AS_GOOD_AS_HALFWAY) + above * _AS_GOOD_AS_HALFWAY
    return values[np.searchsorted(values, np.clip(middle, below, np.nextafter(above, below)), side="right") - 1]


def _cuts_by_column(tree: MultiwayTree) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each numeric column that is used, with the nodes that split on it."""
    nodes = np.flatnonzero(tree.is_cut)
    nodes = nodes[np.argsort(tree.columns[nodes], kind="stable")]
    columns, starts = np.unique(tree.columns[nodes], return_index=True)
    return zip(columns.tolist(), np.split(nodes, starts[1:]), strict=False)


def _plan_of(tree: MultiwayTree, values_of: Callable[[int], Floats]) -> NDArray[np.void]:
    plan = np.zeros(tree.n_nodes, PLANNED)
    plan["column"], plan["branch"], plan["threshold"] = tree.columns, tree.branches, tree.thresholds
    plan["first"], plan["end"] = tree.child_starts[:-1], tree.child_starts[1:]
    for column, nodes in _cuts_by_column(tree):
        plan["cut"][nodes] = np.searchsorted(values_of(column), tree.thresholds[nodes])
    return plan


def _tree_of(g: Growth, training: Training) -> MultiwayTree:
    grown, n_weights = g.grown[: g.n_grown], g.n_class_weights
    tree = MultiwayTree(
        grown["parent"].copy(),
        grown["branch"].copy(),
        grown["column"].copy(),
        grown["threshold"],
        np.append(grown["first_class"], n_weights),
        g.classes[:n_weights].copy(),
        g.class_weights[:n_weights].copy(),
        training.targets.n_classes[0],
        training.n_levels,
    )
    return replace(tree, thresholds=np.where(tree.is_cut, tree.thresholds, np.nan))
