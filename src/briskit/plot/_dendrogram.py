"""The merges of a hierarchical clustering, as a tree that lies on its side so that names can be read."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.cluster.hierarchy import is_valid_linkage

from briskit._errors import InputError
from briskit._look import BLUE, GREY, axes_or_new, color_of
from briskit._parameters import NONE, whole
from briskit._table.wording import counted
from briskit.inspection._arguments import check
from briskit.plot._axes import REFERENCE, as_names, check_top, finish, height_for, note, room_for
from briskit.plot._columns import name_of, one_column
from briskit.plot._models import learner_of


def plot_dendrogram(
    estimator: Any,
    *,
    row_names: Any = None,
    n_clusters: int | None = None,
    top: int | None = 30,
    ax: Axes | None = None,
) -> Axes:
    """The last merges of a hierarchical clustering, with the clusters of its cut in colour.

    Parameters
    ----------
    estimator : fitted AgglomerativeClustering, a pipeline that ends in one, or a linkage matrix in SciPy's form
    row_names : array-like of shape (rows,), optional
        For branches that are single rows. By default their positions.
    n_clusters : int, optional
        Where to cut. By default as the estimator did, and then the clusters carry its labels.
    top : int or None, default=30
        The most branches. One that stands for several rows says how many.
    ax : Axes, optional
    """
    estimator = learner_of(estimator) if hasattr(estimator, "fit") else estimator
    owner, merges = "plot_dendrogram", _read_merges(estimator)
    n_rows = len(merges) + 1
    check(owner, "n_clusters", n_clusters, whole(1, n_rows), NONE)
    check_top(owner, top, least=2)
    labels = getattr(estimator, "labels_", None) if n_clusters is None else None
    n_clusters = n_clusters or getattr(estimator, "n_clusters_", 1)
    names = None if row_names is None else one_column(row_names, "row_names", n_rows, owner).distinct
    tree = _Tree(merges, min(top or n_rows, n_rows), n_clusters)

    def name(node: int) -> str:
        if node >= n_rows:
            return counted(int(merges[node - n_rows, 3]), "row")
        return f"row {node}" if names is None else name_of(names.values[names.codes[node]])

    n_branches = len(tree.leaves)
    ax = axes_or_new(ax, height=height_for(n_branches) * 0.85 if n_branches <= 100 else 7)
    room = room_for(ax.yaxis, n_branches)
    segments, colors = tree.segments()
    look: Any = {"linewidth": np.clip(room / 2, 0.5, 1.5), "rasterized": n_branches > 2000, "capstyle": "projecting"}
    ax.add_collection(LineCollection(segments, colors=colors, **look))
    ax.set(xlim=(0, 1.03 * tree.heights.max() or 1), ylim=(n_branches * 1.01 - 0.5, -0.5 - 0.01 * n_branches))
    if room >= 5:
        as_names(ax.yaxis, list(map(name, tree.leaves)), are_distinct=False)
    else:
        ax.set_yticks([], [])
    title = counted(n_rows, "row") + (f" in {n_clusters:,} clusters" if n_clusters > 1 else "")
    title += f"; the last {counted(n_branches - 1, 'merge')}" if n_branches < n_rows else ""
    if tree.roots:
        cut = (tree.heights[-n_clusters] + tree.heights[1 - n_clusters]) / 2
        ax.axvline(cut, **REFERENCE)
        for root, is_clear in zip(
            tree.roots, np.diff(tree.places[tree.roots], prepend=-np.inf) * room > 8, strict=True
        ):
            if labels is not None and is_clear:
                note(ax, f"cluster {labels[tree.some_row(root)]}", (cut, tree.places[root]), (3, 1), va="bottom")
    return finish(ax, title, "Distance at which they merge", "", grid="x")


def _read_merges(estimator: Any) -> np.ndarray:
    if hasattr(estimator, "fit"):
        if not hasattr(estimator, "linkage_matrix_"):
            raise InputError(
                f"This {type(estimator).__name__} has no linkage_matrix_. Fit briskit's AgglomerativeClustering."
            )
        estimator = estimator.linkage_matrix_
    try:
        is_valid_linkage(merges := np.asarray(estimator, np.float64), throw=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"plot_dendrogram takes a fitted clustering or a linkage matrix. {error}") from None
    return merges


class _Tree:
    """The top of the hierarchy. Nodes are numbered as in SciPy: the rows, then one for each merge.

    SciPy's own layout recurses, so a long chain of single rows stops it.
    """

    def __init__(self, merges: np.ndarray, n_branches: int, n_clusters: int) -> None:
        n_rows = self._n_rows = len(merges) + 1
        self._children = merges[:, :2].astype(int).tolist()
        self._first_drawn, first_above_cut = 2 * n_rows - n_branches, 2 * n_rows - n_clusters
        self.heights, self.places = np.append(np.zeros(n_rows), merges[:, 2]), np.zeros(2 * n_rows - 1)
        self.leaves: list[int] = []
        self.roots: list[int] = []  # of the clusters, from the top down, if the cut is among the merges drawn
        self._colors: dict[int, str] = {}
        shows_cut = 1 < n_clusters <= n_branches
        waiting = [(2 * n_rows - 2, GREY if n_clusters > 1 else BLUE)]
        while waiting:
            node, color = waiting.pop()
            if shows_cut and color == GREY and node < first_above_cut:
                color = color_of(len(self.roots))
                self.roots.append(node)
            self._colors[node] = color
            if node < self._first_drawn:
                self.places[node] = len(self.leaves)
                self.leaves.append(node)
            else:
                waiting += [(child, color) for child in reversed(self._children[node - n_rows])]
        for node in self._merges_drawn():
            self.places[node] = self.places[self._children[node - n_rows]].sum() / 2

    def _merges_drawn(self) -> range:
        return range(self._first_drawn, len(self.places))

    def segments(self) -> tuple[Any, list[str]]:
        """An elbow from each child to its parent. A branch that is not opened runs on to distance zero."""
        parents = np.repeat(self._merges_drawn(), 2)
        children = np.ravel(self._children[self._first_drawn - self._n_rows :])
        starts = np.where(children < self._first_drawn, 0, self.heights[children])
        across = np.column_stack([starts, self.heights[parents], self.heights[parents]])
        down = self.places[np.column_stack([children, children, parents])]
        return np.dstack([across, down]), [self._colors[child] for child in children.tolist()]

    def some_row(self, node: int) -> int:
        while node >= self._n_rows:
            node = min(self._children[node - self._n_rows])
        return node
