"""Minimal cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984, chapter 3)."""

from math import inf
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.recipe import Recipe
from briskit._engines.trees.stopping import stop_early
from briskit._engines.trees.tree import Tree
from briskit._runtime.jit import kernel, routine
from briskit._runtime.lanes import larger, smaller
from briskit._runtime.structs import Floats, Int64s, Struct, size

# `risk` is the node's weighted impurity as a leaf, and `branch_risk` that of the leaves now below it. `alpha` is the
# price of a leaf at which the two cost the same, and `weakest` the least alpha in the branch.
_BRANCH = np.dtype(
    [("parent", "i8"), ("right", "i8")]
    + [(name, "f8") for name in ("risk", "branch_risk", "n_leaves", "alpha", "weakest")]
)


class _Pruning(Struct):
    branches: Annotated[Any, _BRANCH]
    collapsed: Int64s
    alphas: Floats
    impurities: Floats


class PruningPath(NamedTuple):
    """Step 0 is the whole tree. Each later step turns the node `collapsed` into a leaf."""

    alphas: NDArray[np.float64]
    impurities: NDArray[np.float64]
    collapsed: NDArray[np.int64]


def finished(tree: Tree, recipe: Recipe) -> Tree:
    """A grown tree, after all the pruning that its recipe asks for."""
    return prune(stop_early(tree, recipe.stopping, recipe.loss) if recipe.stopping else tree, recipe.prune_alpha)


def prune(tree: Tree, alpha: float) -> Tree:
    if alpha == 0:
        return tree
    is_inner = tree.is_inner
    is_inner[pruning_path(tree, alpha).collapsed[1:]] = False
    return tree.cut_back(is_inner)


def pruning_path(tree: Tree, last_alpha: float = inf) -> PruningPath:
    branches, weights = np.zeros(tree.n_nodes, _BRANCH), tree.statistics["weight"]
    branches["right"], branches["risk"] = tree.splits["right"], tree.statistics["impurity"] * (weights / weights[0])
    path = PruningPath(np.zeros(tree.n_nodes), np.zeros(tree.n_nodes), np.zeros(tree.n_nodes, np.int64))
    n_steps = _cut_weakest_links(_Pruning(branches=branches, **path._asdict()), float(last_alpha))
    return PruningPath(path.alphas[:n_steps], path.impurities[:n_steps], path.collapsed[:n_steps])


@routine
def _update(pruning: _Pruning, index: int) -> None:
    branch = pruning.branches[index]
    branch.branch_risk, branch.n_leaves, branch.weakest = branch.risk, 1, inf
    if branch.right:
        left, right = pruning.branches[index + 1], pruning.branches[index + branch.right]
        left.parent = right.parent = index
        branch.branch_risk, branch.n_leaves = left.branch_risk + right.branch_risk, left.n_leaves + right.n_leaves
        branch.alpha = larger((branch.risk - branch.branch_risk) / (branch.n_leaves - 1), 0.0)
        branch.weakest = smaller(branch.alpha, smaller(left.weakest, right.weakest))


@kernel
def _cut_weakest_links(pruning: _Pruning, last_alpha: float) -> int:
    """Each step goes down to the weakest link and back up, so it costs the depth of the tree and not its size."""
    branches = pruning.branches
    for index in range(size(branches) - 1, -1, -1):
        _update(pruning, index)
    pruning.impurities[0], n_steps = branches[0].branch_risk, 1
    while branches[0].right and branches[0].weakest <= last_alpha:
        index, alpha = 0, branches[0].weakest
        while branches[index].alpha > alpha:
            index += 1 if branches[index + 1].weakest <= alpha else branches[index].right
        branches[index].right = 0
        pruning.collapsed[n_steps], pruning.alphas[n_steps] = index, larger(alpha, pruning.alphas[n_steps - 1])
        _update(pruning, index)
        while index:
            index = branches[index].parent
            _update(pruning, index)
        pruning.impurities[n_steps] = branches[0].branch_risk
        n_steps += 1
    return n_steps
