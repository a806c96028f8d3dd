"""Growing a tree, or a forest of them: the part that runs in Python."""

from collections.abc import Callable, Sequence
from math import frexp, ldexp
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.bootstrap import Bootstrap
from briskit._engines.trees.growth import grow_best_first, grow_depth_first
from briskit._engines.trees.pruning import finished
from briskit._engines.trees.recipe import Recipe, Targets, Training
from briskit._engines.trees.spares import keep_as_spare, spare_or_new_growth
from briskit._engines.trees.state import Growth
from briskit._engines.trees.tree import Tree
from briskit._engines.trees.workspace import Job, as_numbers, make_room, new_growth, plan, root_frame
from briskit._runtime import run_tasks

Weights = NDArray[np.float64]

_MASS_BITS = 62
_WHOLE_SUBTREE = 2**62
_CELLS_WORTH_THREADS = 30_000  # rows x columns tried x trees
_STEPS_WORTH_WATCHING = 200_000_000  # a fit of fewer ends before Ctrl-C would matter
_CELLS_OF_A_BRIEF_NODE = 2_000_000
_MOST_WAVES = 12


def grow_tree(training: Training, recipe: Recipe, seed: int, n_threads: int) -> Tree:
    """One tree on all rows."""
    grower = TreeGrower(training, recipe, n_threads, threads_for_a_tree=n_threads)
    pieces = grower.pieces(training.weights, seed)
    grower.retire()
    return finished(Tree.join(pieces), recipe)


class TreeGrower:
    """Grows one tree after another on a table that is prepared once."""

    def __init__(
        self, training: Training, recipe: Recipe, n_threads: int, *, threads_for_a_tree: int, twin_of: Job | None = None
    ) -> None:
        self._training, self.job = training, plan(training, recipe, n_threads, twin_of and twin_of.columns)
        self.job = job = self.job._replace(stop=twin_of.stop) if twin_of else self.job
        n_threads, self._stop = _threads_for(job, 1, 1 if recipe.max_leaves else threads_for_a_tree)
        first = spare_or_new_growth(job)
        self._workers = [first, *(new_growth(job, rows_of=first) for _ in range(n_threads - 1))]

    def retire(self) -> None:
        """After its last tree, which must be whole."""
        keep_as_spare(self._workers.pop(0), self.job)

    def twin(self) -> "TreeGrower":
        """Another that can run beside this one, and stops with it."""
        return TreeGrower(self._training, self.job.recipe, 1, threads_for_a_tree=len(self._workers), twin_of=self.job)

    def regress(self, y: NDArray[np.float64], weights: Weights | None, seed: int) -> Tree:
        """A tree for another numeric target."""
        job = self.job
        job.rules.targets, job.rules.target_unit = as_numbers(Targets(y[:, None]))
        return self.grow(weights, seed)

    def relabel(self, rows: np.ndarray, labels: np.ndarray) -> None:
        """From now on, learn these classes from only these rows."""
        order = np.argsort(labels.astype(np.uint16), kind="stable")
        self.job = self.job._replace(rows=rows[order], labels=labels[order])

    def unwatched(self) -> "TreeGrower":
        """For a caller that takes Ctrl-C itself, and raises the job's stop flag."""
        self._stop = None
        return self

    def grow(self, weights: Weights | None, seed: int) -> Tree:
        """If the job is stopped meanwhile, the tree is not whole."""
        pieces = self.pieces(weights, seed)
        return next(iter(pieces.values())) if self.job.stop[0] else finished(Tree.join(pieces), self.job.recipe)

    def pieces(self, weights: Weights | None, seed: int) -> dict[str, Tree]:
        """The top of the tree is split wave by wave, until there are enough subtrees to share among the threads."""
        job, workers, first, n_threads = self.job, self._workers, self._workers[0], len(self._workers)
        n_rows = _list_rows(first, job, weights)
        root = root_frame(n_rows, seed)
        if n_threads == 1:
            return {"": run_tasks(lambda *_: _grow_whole(first, job, root), 1, 1, stop=self._stop)[0]}

        for worker in workers:
            worker.weight_unit, worker.total_weight = first.weight_unit, first.total_weight
        waiting, pieces = {"": root}, {}  # by path from the root: "0" is left and "1" right

        def grow_pieces(paths: Sequence[str], node_budget: int) -> None:
            def grow_piece(index: int, worker: int) -> None:
                g, path = workers[worker], paths[index]
                pieces[path] = _grow(g, job, waiting.pop(path), node_budget)
                waiting.update(zip((path + "1", path + "0"), g.frames[: g.n_frames].copy(), strict=False))

            is_small = self._training.X.size * max(1, job.rules.n_targets) < _CELLS_OF_A_BRIEF_NODE
            run_tasks(grow_piece, len(paths), n_threads, stop=None if is_small and node_budget == 1 else self._stop)

        def rows_in(path: str) -> int:
            return int(waiting[path]["end"] - waiting[path]["start"])

        for _ in range(_MOST_WAVES):
            grow_pieces([path for path in waiting if rows_in(path) > n_rows / (1.5 * n_threads)], node_budget=1)
        grow_pieces(sorted(waiting, key=rows_in, reverse=True), _WHOLE_SUBTREE)
        return pieces


def grow_forest(
    training: Training,
    recipe: Recipe,
    seeds: Sequence[int],
    n_threads: int,
    *,
    bootstrap: Bootstrap | None = None,
    reweigh: Callable[[Weights], Weights | None] | None = None,
) -> list[Tree]:
    """A tree for each seed: on all rows, or on a `bootstrap` sample whose counts `reweigh` may turn into weights."""
    job, weights = plan(training, recipe, n_threads), training.weights
    n_threads, stop = _threads_for(job, len(seeds), n_threads)
    workers = [new_growth(job) for _ in range(min(n_threads, len(seeds)))]

    def grow_one(index: int, worker: int) -> Tree:
        g, seed = workers[worker], seeds[index]
        if bootstrap is None:
            n_samples = _list_rows(g, job, weights)
        elif reweigh is not None:
            n_samples = _list_rows(g, job, reweigh(bootstrap.counts(seed).astype(np.float64)))
        else:
            n_samples = bootstrap.fill(g, job.rows, job.labels, seed, 1 << _set_total_weight(g, bootstrap.n_draws))
        tree = _grow_whole(g, job, root_frame(n_samples, seed))
        return tree if job.stop[0] else finished(tree, recipe)

    return run_tasks(grow_one, len(seeds), n_threads, stop=stop, label="Growing trees")


def _threads_for(job: Job, n_trees: int, n_threads: int) -> tuple[int, NDArray[np.int64] | None]:
    """The threads worth using, and the stop flag if the fit is long enough to be watched."""
    cells = len(job.labels) * job.rules.columns_to_try * n_trees
    most_steps = (
        cells * min(len(job.labels), 16 * job.rules.max_depth) * job.n_channels
    )  # it may be as deep as it has rows
    return n_threads if cells > _CELLS_WORTH_THREADS else 1, job.stop if most_steps > _STEPS_WORTH_WATCHING else None


def _set_total_weight(g: Growth, total: float) -> int:
    """Return the power of two that turns weights into masses: the highest at which their sum still fits."""
    exponent = _MASS_BITS - frexp(total)[1]
    g.total_weight, g.weight_unit = total, ldexp(1.0, -exponent)
    return exponent


def _list_rows(g: Growth, job: Job, weights: Weights | None) -> int:
    """Make a sample of each row that has weight, and return their number."""
    masses: Any
    if weights is None:
        rows, labels, masses = job.rows, job.labels, np.int64(1) << _set_total_weight(g, len(job.rows))
    else:
        kept = weights[job.rows] > 0
        rows, labels = job.rows[kept], job.labels[kept]
        masses = np.maximum(np.ldexp(weights[rows], _set_total_weight(g, weights.sum())), 1)
    g.rows[: len(rows)], g.labels[: len(rows)], g.masses[: len(rows)] = rows, labels, masses
    return len(rows)


def _grow_whole(g: Growth, job: Job, root: NDArray[np.void]) -> Tree:
    tree = _grow(g, job, root, _WHOLE_SUBTREE)
    if job.recipe.max_leaves and not job.stop[0]:  # in order of growth, each left child just before its sibling
        right = np.arange(tree.n_nodes) + tree.splits["right"]
        tree = tree.rearranged(right - 1, right, tree.splits["right"] > 0)
    return tree


def _grow(g: Growth, job: Job, frame: NDArray[np.void], node_budget: int) -> Tree:
    nodes = g.tree
    g.frames[0] = frame
    g.frames["parent"][0] = -1
    g.n_frames, g.node_budget, nodes.n_nodes = 1, node_budget, 0
    g.next_frame, g.n_frontier, g.n_leaves = 0, 0, 1
    while not (grow_best_first if job.recipe.max_leaves else grow_depth_first)(g):
        make_room(g, job)
    return Tree.copy_of(nodes, job.n_channels, has_levels=job.columns.most_levels > 0)
