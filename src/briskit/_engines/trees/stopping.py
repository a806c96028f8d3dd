"""Pre-pruning, for trees with any number of branches.

No node's split depends on what grows elsewhere. So cutting a grown tree at the splits that fail a test gives the very
tree that stopping there would, and one function serves every way of growing.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import chdtrc

from briskit._engines.trees.recipe import Loss, Stopping
from briskit._engines.trees.tree import Tree

Floats = NDArray[np.float64]


class Summary(NamedTuple):
    """A tree's nodes, each after its parent. The root is its own parent, and `weights` count as rows."""

    parents: NDArray[np.intp]
    weights: Floats
    impurities: Floats
    values: Floats  # (nodes, channels)

    def decreases(self) -> Floats:
        """How much each node's split lowers the impurity, times the node's share of the weight."""
        losses = self.weights / self.weights[0] * self.impurities
        return np.maximum(losses - self.sum_over_children(losses), 0) * (self.n_children() > 0)

    def n_children(self) -> NDArray[np.intp]:
        return np.bincount(self.parents[1:], minlength=len(self.parents))

    def sum_over_children(self, numbers: np.ndarray) -> Floats:
        n_nodes = len(self.parents)
        links = (np.ones(n_nodes - 1), (self.parents[1:], np.arange(1, n_nodes)))
        return sparse.coo_array(links, (n_nodes, n_nodes)).tocsr() @ numbers


def as_row_counts(total_weight: float, n_rows: int) -> float:
    """The factor that makes weights count as rows. Only those that average below one, as a booster's do, need any."""
    return max(1.0, n_rows / total_weight)


def passing_nodes(nodes: Summary, stopping: Stopping, loss: Loss) -> NDArray[np.bool_]:
    """Those whose split, if they have one, may stay."""
    passes = nodes.impurities > stopping.min_impurity
    if stopping.max_p_value < 1:
        is_of_classes = loss in (Loss.GINI, Loss.ENTROPY)
        statistics, degrees = _pearson_test(nodes) if is_of_classes else _score_test(nodes, loss)
        passes &= chdtrc(degrees, statistics) <= stopping.max_p_value
    return passes


def _pearson_test(nodes: Summary) -> tuple[Floats, NDArray[np.intp]]:
    """Of the table of branches by classes (Quinlan, 1986). The statistics of several outputs add up."""
    observed = nodes.values * nodes.weights[:, None]
    totals, shares = nodes.sum_over_children(observed), nodes.weights / nodes.weights[nodes.parents]
    expected = totals[nodes.parents] * shares[:, None]
    excess = observed - expected
    terms = excess * np.divide(excess, expected, out=np.zeros_like(excess), where=expected > 0)
    n_outputs = round(nodes.values[0].sum())  # each one's shares add up to one
    degrees = (nodes.n_children() - 1) * (np.count_nonzero(totals, axis=1) - n_outputs)
    return nodes.sum_over_children(terms.sum(axis=1)), degrees


def _score_test(nodes: Summary, loss: Loss) -> tuple[Floats, NDArray[np.intp]]:
    """The rows times the share of the loss that goes: for a target of zeros and ones, Pearson's statistic again."""
    n_outputs, decreases = nodes.values.shape[1], nodes.decreases()
    statistics = nodes.weights[0] * np.divide(decreases, nodes.impurities, out=decreases, where=nodes.impurities > 0)
    scale = 2 if loss is Loss.ABSOLUTE_ERROR else 1  # from the likelihood ratio of Laplace's distribution
    return statistics * scale * n_outputs, (nodes.n_children() - 1) * n_outputs


def stop_early(tree: Tree, stopping: Stopping, loss: Loss) -> Tree:
    tree, weights = tree.with_inner_values(), tree.statistics["weight"]
    weights = weights * as_row_counts(weights[0], tree.statistics["n_rows"][0])
    nodes = Summary(tree.parents(), weights, tree.statistics["impurity"], tree.dense_values())
    is_inner = tree.is_inner & passing_nodes(nodes, stopping, loss)
    if stopping.max_leaves:
        is_inner = _best_first(tree, is_inner, nodes.decreases(), stopping.max_leaves - 1)
    return tree.cut_back(is_inner)


def _best_first(tree: Tree, is_allowed: NDArray[np.bool_], decreases: Floats, n_splits: int) -> NDArray[np.bool_]:
    is_taken, frontier = np.zeros_like(is_allowed), [(0.0, 0)] * int(is_allowed[0])
    while frontier and n_splits:
        _, node = heappop(frontier)
        is_taken[node], n_splits = True, n_splits - 1
        for child in (node + 1, node + int(tree.splits["right"][node])):
            if is_allowed[child]:
                heappush(frontier, (-decreases[child], child))
    return is_taken
