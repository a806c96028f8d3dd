"""One problem for each pair of classes, laid out as LIBSVM does. Regression is a pair whose second class is empty.

Rows are sorted by class. Each meets every other class once, so its coefficients form a column, with a line for each
other class. Small problems are solved whole, one after another inside a kernel, which computes only the rows of the
kernel matrix that it comes to need.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.svm import smo
from briskit._engines.svm.block import Block, intercept_of
from briskit._engines.svm.cache import is_costly, is_worth_keeping
from briskit._engines.svm.curves import Curve, padded
from briskit._engines.svm.decomposition import Decomposition, Dual, needs_whole_cache
from briskit._engines.svm.grams import Given, Similarity, cells_and_places, diagonal_of, gram_of, new_table
from briskit._engines.svm.workspace import Settings, Workspace
from briskit._reuse import reusable
from briskit._runtime import count_threads, heed_stop, report_progress, run_tasks, threads
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, Int64s, call, entry, size

_MOST_ROWS_SOLVED_WHOLE = 2048
_MOST_CELLS_SOLVED_WHOLE = 1 << 17  # computing one row at a time is quick only while the points stay in cache
_MOST_ROWS_COMPUTED_WHOLE = 6000  # up to here, the rounds would come to need most of the values anyway
_MOST_ROWS_SHARED = 1024
_ROWS_FOR_THREADS = 3000
_MOST_ROWS_FOR_ONE_THREAD = 1 << 14  # beyond that, all threads share a problem well, and see a Ctrl-C sooner
_TASKS_FOR_EACH_THREAD = 16
_LABEL = "Solving pairs of classes"


class Problems(NamedTuple):
    similarity: Similarity
    points: Any
    diagonal: np.ndarray
    starts: np.ndarray  # of each class, and the end
    targets: np.ndarray  # like the bounds, as in the first class of a pair; the second has them mirrored
    lows: np.ndarray
    highs: np.ndarray


class Solution(NamedTuple):
    coefficients: np.ndarray  # (other class, row)
    values: np.ndarray  # like the coefficients, or empty: the row's decision value in that pair
    intercepts: np.ndarray
    n_steps: np.ndarray
    statuses: np.ndarray  # those of `smo`


@lru_cache(4)
def pairs_of(n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's first and second class, and the pair for each (class, line)."""
    firsts, seconds = (np.ascontiguousarray(each, np.int64) for each in np.triu_indices(n_classes, 1))
    numbers = np.empty((n_classes, n_classes - 1), np.int64)
    numbers[firsts, seconds - 1] = numbers[seconds, firsts] = np.arange(len(firsts))
    return firsts, seconds, numbers


@reusable
def prepared_for_many(curve: Curve, points: Any, is_reused: bool, cache_bytes: int) -> tuple[Similarity, Any, Any]:
    """`prepared` for many fits. A cheap kernel is computed whole too, while it is so small that looking a value up is
    quicker than computing it, and that the solver takes the same steps either way.
    """
    n_rows = points.shape[0]
    if is_costly(curve, points) or n_rows > _MOST_ROWS_SHARED or 8 * n_rows * padded(n_rows) > cache_bytes:
        return prepared(curve, points, is_reused, cache_bytes)
    return _computed_whole(curve, points), np.arange(n_rows), diagonal_of(curve, points)


def _computed_whole(similarity: Similarity, points: Any) -> Given:
    n_rows = points.shape[0]
    matrix = new_table(n_rows, n_rows)
    gram_of(similarity, points).fill(points, matrix, np.arange(n_rows))
    return Given(matrix, matrix.nbytes)


def prepared(similarity: Similarity, points: Any, is_reused: bool, cache_bytes: int) -> tuple[Similarity, Any, Any]:
    """With the diagonal. A costly kernel that fits in the cache is computed whole, if it is small or reused."""
    n_rows = points.shape[0]
    is_small = n_rows <= _MOST_ROWS_COMPUTED_WHOLE and is_worth_keeping(similarity, points)
    if (is_small or (is_reused and is_costly(similarity, points))) and 8 * n_rows * padded(n_rows) <= cache_bytes:
        similarity, points = _computed_whole(similarity, points), np.arange(n_rows)
    return similarity, points, diagonal_of(similarity, points)


def solve_pairs(problems: Problems, settings: Settings, keeps_values: bool = False) -> Solution:
    firsts, seconds, _ = pairs_of(len(problems.starts) - 1)
    shape, counts = (len(problems.starts) - 2, len(problems.targets)), problems.starts[1:] - problems.starts[:-1]
    values = np.zeros(shape if keeps_values else 0)
    solution = Solution(np.zeros(shape), values, np.zeros(len(firsts)), *np.zeros((2, len(firsts)), np.int64))
    sizes = counts[firsts] + counts[seconds]
    if isinstance(problems.similarity, Given):
        settings = settings._replace(cache_bytes=settings.cache_bytes - problems.similarity.bytes_of_cache)
    is_small = sizes <= _most_rows_solved_whole(problems)
    small = is_small.nonzero()[0]
    if len(small):
        _solve_small(problems, settings, solution, small, max(int(sizes[small].max()), 1))
    if len(small) < len(sizes):
        _solve_large(problems, settings, solution, np.flatnonzero(~is_small))
    return solution


def _most_rows_solved_whole(problems: Problems) -> int:
    if isinstance(problems.similarity, Given):
        return _MOST_ROWS_SOLVED_WHOLE
    if not isinstance(problems.points, np.ndarray):
        return 0
    return min(_MOST_ROWS_SOLVED_WHOLE, _MOST_CELLS_SOLVED_WHOLE // problems.points.shape[1])


def _solve_large(problems: Problems, settings: Settings, solution: Solution, pairs: np.ndarray) -> None:
    """A thread for each problem, if there are enough of them and none needs the cache. Else all share each in turn."""
    firsts, seconds, _ = pairs_of(len(problems.starts) - 1)
    starts, n_threads = problems.starts, count_threads()
    most_rows = int(np.sort(np.diff(starts))[-2:].sum())
    takes_turns = most_rows > _MOST_ROWS_FOR_ONE_THREAD or needs_whole_cache(
        problems.similarity, problems.points, most_rows
    )
    n_at_once = 1 if takes_turns or len(pairs) < 2 * n_threads else n_threads

    def solve_pair(pair: int) -> None:
        first, second = firsts[pair], seconds[pair]
        sides = [np.arange(starts[own], starts[own + 1]) for own in (first, second)]
        rows, lengths = np.concatenate(sides), [len(side) for side in sides]
        lines, signs = np.repeat([second - 1, first], lengths), np.repeat([1.0, -1.0], lengths)
        lows, highs = np.sort([signs * problems.lows[rows], signs * problems.highs[rows]], axis=0)
        points = problems.points if len(rows) == starts[-1] else problems.points[rows]
        targets = signs * problems.targets[rows]
        solver = Decomposition(problems.similarity, points, settings, n_at_once)
        dual = Dual(points, np.zeros(len(rows)), targets.copy(), lows, highs, problems.diagonal[rows])
        solution.intercepts[pair], solution.n_steps[pair] = solver.solve(dual), solver.n_steps
        solution.statuses[pair] = smo.OUT_OF_STEPS if solver.is_out_of_steps else smo.SOLVED
        solution.coefficients[lines, rows] = dual.coefficients
        if solution.values.size:
            solution.values[lines, rows] = targets - dual.residuals + solution.intercepts[pair]

    def solve_alone(index: int, _: int) -> None:
        with threads(1), np.errstate(all="ignore"):
            solve_pair(pairs[index])

    if n_at_once > 1:
        run_tasks(solve_alone, len(pairs), n_threads, stop=np.zeros(1, np.int64), label=_LABEL)
        return
    for done, pair in enumerate(pairs, start=1):
        with np.errstate(all="ignore"):  # an overflow shows in the intercept
            solve_pair(pair)
        report_progress(_LABEL, done, len(pairs))


def _solve_small(problems: Problems, settings: Settings, solution: Solution, pairs: np.ndarray, most_rows: int) -> None:
    n_threads = min(count_threads(), len(pairs)) if len(pairs) * most_rows >= _ROWS_FOR_THREADS else 1
    n_tasks = 1 if n_threads == 1 else min(len(pairs), n_threads * _TASKS_FOR_EACH_THREAD)
    firsts, seconds, _ = pairs_of(len(problems.starts) - 1)
    similarity, workspaces = problems.similarity, dict[int, Workspace]()
    points, places = cells_and_places(similarity, problems.points)

    def work(task: int, worker: int) -> None:
        if worker not in workspaces:
            table_bytes = settings.cache_bytes // n_threads
            workspaces[worker] = Workspace(similarity, points.shape[1], most_rows, table_bytes, settings)
        block = workspaces[worker].block
        waiting = pairs[task * len(pairs) // n_tasks : (task + 1) * len(pairs) // n_tasks]
        while len(waiting):
            heed_stop()
            n_done = entry(_solve_in_turn)(block, points, places, *problems[2:], firsts, seconds, waiting, *solution)
            waiting = waiting[n_done:]

    run_tasks(work, n_tasks, n_threads, stop=np.zeros(1, np.int64) if n_threads > 1 else None, label=_LABEL)


@kernel
def _solve_in_turn(
    block: Block,
    points: Floats,
    places: Int64s,
    diagonal: Floats,
    starts: Int64s,
    targets: Floats,
    lows: Floats,
    highs: Floats,
    firsts: Int64s,
    seconds: Int64s,
    pairs: Int64s,
    coefficients: Floats,
    values: Floats,
    intercepts: Floats,
    n_steps: Int64s,
    statuses: Int64s,
) -> int:
    """Returns how many pairs it has finished when it pauses. A block with rows is one that was left unfinished."""
    block.points, work = points, 0
    for n_done in range(size(pairs)):
        pair = pairs[n_done]
        first, second = firsts[pair], seconds[pair]
        n_first = starts[first + 1] - starts[first]
        count, shift = n_first + starts[second + 1] - starts[second], starts[second] - n_first
        is_new, block.n_rows = not block.n_rows, count
        if is_new:
            for at in range(count):
                row, sign = (starts[first] + at, 1.0) if at < n_first else (shift + at, -1.0)
                block.lows[at], block.highs[at] = (lows[row], highs[row]) if sign > 0 else (-highs[row], -lows[row])
                block.coefficients[at], block.residuals[at] = 0.0, sign * targets[row]
                block.diagonal[at], block.members[at] = diagonal[row], places[row]
        statuses[pair] = call(block.solve, block, is_new) if count else smo.SOLVED
        if statuses[pair] == smo.PAUSED:
            return n_done
        intercept = intercept_of(count, block.coefficients, block.residuals, block.lows, block.highs, block.epsilon)
        intercepts[pair], n_steps[pair], block.n_rows = intercept, block.n_steps if count else 0, 0
        for at in range(count):
            row, sign, line = (starts[first] + at, 1.0, second - 1) if at < n_first else (shift + at, -1.0, first)
            coefficients[line * size(targets) + row] = block.coefficients[at]
            if size(values):
                values[line * size(targets) + row] = sign * targets[row] - block.residuals[at] + intercept
        work += block.work + count * block.stride
        if work > smo.WORK_BETWEEN_PAUSES:
            return n_done + 1
    return size(pairs)
