"""ID3 and C4.5 from start to end: grow, cut back, prune."""

import numpy as np
from numpy.typing import NDArray

from briskit._engines.multiway.growth import grow, prune
from briskit._engines.multiway.state import NO_SPLIT, PLANNED, Growth
from briskit._engines.multiway.tree import MultiwayTree
from briskit._engines.multiway.workspace import Method, Workspace
from briskit._engines.trees.recipe import Loss, Training
from briskit._engines.trees.stopping import passing_nodes

_FEWER_ERRORS = 1e-3


def grow_multiway(training: Training, method: Method, n_threads: int) -> MultiwayTree:
    """`training` is dense, and has one output and no row without weight."""
    space = Workspace(training, method, n_threads)
    space.run(grow, NO_SPLIT, searches=True)
    tree = _tree_of(space.leader, training)
    if method.stopping:
        tree = tree.cut_back(passing_nodes(tree.summary(), method.stopping, Loss.ENTROPY))
    if method.is_c45:
        errors = tree.errors()
        tree = tree.cut_back(tree.sum_over_leaves(errors) < errors - _FEWER_ERRORS)
    if method.confidence:
        space.leader.plan, space.leader.children = _plan_of(tree), tree.children
        space.run(prune, 0)
        space.run(grow, 0)  # for the weights that the nodes have after raising
        tree = _tree_of(space.leader, training)
    return tree


def _plan_of(tree: MultiwayTree) -> NDArray[np.void]:
    plan = np.zeros(tree.n_nodes, PLANNED)
    plan["column"], plan["branch"], plan["threshold"] = tree.columns, tree.branches, tree.thresholds
    plan["first"], plan["end"] = tree.child_starts[:-1], tree.child_starts[1:]
    return plan


def _tree_of(g: Growth, training: Training) -> MultiwayTree:
    grown, n_weights = g.grown[: g.n_grown], g.n_class_weights
    return MultiwayTree(
        grown["parent"].copy(),
        grown["branch"].copy(),
        grown["column"].copy(),
        grown["threshold"].copy(),
        np.append(grown["first_class"], n_weights),
        g.classes[:n_weights].copy(),
        g.class_weights[:n_weights].copy(),
        training.targets.n_classes[0],
        training.n_levels,
    )
