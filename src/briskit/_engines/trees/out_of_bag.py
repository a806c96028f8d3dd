"""Judging each tree of a forest on the rows that its bootstrap sample missed (Breiman, 2001)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.recipe import Targets
from briskit._engines.trees.routes import has_gaps
from briskit._engines.trees.tree import Tree
from briskit._runtime import run_tasks

RowsOfTree = Callable[[int], NDArray[np.intp]]

_CELLS_AT_ONCE = 1 << 21


def mean_values(trees: Sequence[Tree], X: Any, unseen_rows: RowsOfTree, n_threads: int) -> NDArray[np.float64]:
    """Each row's mean value over the trees that did not see it; NaN if all did."""
    totals, counts = np.zeros((X.shape[0], trees[0].n_channels)), np.zeros((X.shape[0], 1))
    for first in range(0, len(trees), n_threads):  # added in order, whatever the number of threads

        def predict(offset: int, _: int, first: int = first) -> tuple[np.ndarray, np.ndarray]:
            rows = unseen_rows(first + offset)
            return rows, Predictor([trees[first + offset]]).mean_values(X[rows], n_jobs=1)

        for rows, values in run_tasks(predict, min(n_threads, len(trees) - first), n_threads):
            totals[rows] += values
            counts[rows] += 1
    return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)


def permutation_losses(
    trees: Sequence[Tree], seeds: Sequence[int], X: Any, targets: Targets, unseen_rows: RowsOfTree, n_threads: int
) -> NDArray[np.float64]:
    """How much shuffling each column raises each tree's error, as (trees with unseen rows, columns).

    The error is the share of wrong labels, or the mean squared error.
    """
    stop, n_columns, gaps = np.zeros(1, np.int64), X.shape[1], has_gaps(X if isinstance(X, np.ndarray) else X.data)

    def measure(index: int, _: int) -> NDArray[np.float64] | None:
        tree, random = trees[index], np.random.default_rng(seeds[index])
        rows = random.permutation(unseen_rows(index))
        if not len(rows):
            return None
        (predictor, used), answers = Predictor([tree]).narrowed, _answers(tree, targets)
        increases, donors = np.zeros(n_columns), random.permutation(rows)

        def cells(chosen: np.ndarray) -> np.ndarray:
            found = X[np.ix_(chosen, used)]
            return np.ascontiguousarray(found if isinstance(found, np.ndarray) else found.toarray(), np.float64)

        def errors(block: np.ndarray, y: np.ndarray) -> np.ndarray:
            predictor.walk(block, gaps, leaves := np.empty((len(block), 1), np.int32))
            found = answers[leaves[:, 0]]
            return (found != y if targets.n_classes else np.square(found - y)).sum(axis=1)

        step = max(1, _CELLS_AT_ONCE // len(used))
        for start in range(0, len(rows), step):
            own, y = cells(rows[start : start + step]), targets.y[rows[start : start + step]]
            shuffled, block = cells(donors[start : start + step]).T.copy(), own.copy()
            before, differs = errors(block, y), shuffled != own.T
            for place, column in enumerate(used):
                if stop[0]:
                    return None
                changed = np.flatnonzero(differs[place])
                if 4 * len(changed) > len(block):
                    block[:, place] = shuffled[place]
                    increases[column] += (errors(block, y) - before).sum()
                    block[:, place] = own[:, place]
                elif len(changed):  # in a column that is mostly one value, few rows can change their way
                    few = own[changed]
                    few[:, place] = shuffled[place, changed]
                    increases[column] += (errors(few, y[changed]) - before[changed]).sum()
        return increases / targets.y[rows].size

    measured = run_tasks(measure, len(trees), n_threads, stop=stop, label="Shuffling columns")
    return np.array([each for each in measured if each is not None]).reshape(-1, n_columns)


def _answers(tree: Tree, targets: Targets) -> np.ndarray:
    """What each node predicts, as (nodes, outputs)."""
    values = tree.dense_values()
    if not targets.n_classes:
        return values
    return np.column_stack([shares.argmax(axis=1) for shares in np.split(values, np.cumsum(targets.n_classes)[:-1], 1)])
