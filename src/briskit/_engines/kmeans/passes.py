"""Passes over the rows against a set of centres: the memory, the routines and the threads that they need."""

from functools import cache
from typing import Any, Self

import numpy as np

from briskit._engines.distance.panels import middle_of, sample_of
from briskit._engines.kmeans import dense, grid, plane, screen, sparse
from briskit._engines.kmeans.rows import NotFinite, Rows
from briskit._engines.kmeans.state import LIST_PADDING, Hand, Job
from briskit._runtime import count_threads
from briskit._runtime.crew import helping, lead, new_crew, share
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import PANEL, WIDTH
from briskit._runtime.structs import aligned, entry, on_cache_line

# Work is counted in cells of a row measured against one centre, some fifty to the nanosecond.
_WORK_OF_HAND, _WORK_OF_CREW, _WORK_OF_BLOCK, _WORK_OF_CALL = 1 << 19, 1 << 24, 1 << 26, 1 << 32
_WORK_OF_ENTRY = 8  # in a sparse row
_LEAST_BLOCK, _MOST_BLOCK = 512, 4096
_LEAST_PARTS, _MOST_PARTS = 8, 32
_CELLS_FOR_THREADS = 1 << 13
_NO_CREW = new_crew(1)


def rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


class Passes:
    """Inside a `with` block its helpers wait for tasks, if about `n_passes` will be worth their start.

    Only passes that `seek_nearest` can use the screen.
    """

    def __init__(self, rows: Rows, centres: np.ndarray, n_passes: int = 1, seek_nearest: bool = False) -> None:
        (n_rows, n_columns), n_centres = rows.shape, len(centres)
        n_cells = n_columns if rows.is_dense else _WORK_OF_ENTRY * rows.matrix.nnz // n_rows
        work_of_row = (n_cells + 4) * (n_centres + 8)
        block = min(max(n_rows // 16, _LEAST_BLOCK), _MOST_BLOCK, 2 * n_rows, _WORK_OF_BLOCK // work_of_row)
        block = max(1 << block.bit_length() >> 1, PANEL)
        self._n_blocks = -(-n_rows // block)
        self.n_parts = min(self._n_blocks, max(min(n_rows // (4 * n_centres), _MOST_PARTS), _LEAST_PARTS))
        self._blocks_of_call = max(_WORK_OF_CALL // (work_of_row * block * self.n_parts), 1) * self.n_parts
        self.job = Job(n_rows=n_rows, n_columns=n_columns, n_centres=n_centres, block=block, n_parts=self.n_parts)
        self.point_at(rows)
        self.form: Any = dense.Form.of(rows.matrix, rows.has_gaps) if rows.is_dense else None
        self._lay_out: Any = None
        self._routines = self._prepare(centres, n_passes, seek_nearest)
        work = n_rows * work_of_row + (0 if rows.is_dense else _WORK_OF_ENTRY * centres.size)
        n_hands = min(count_threads(), self.n_parts, work // _WORK_OF_HAND) if work * n_passes > _WORK_OF_CREW else 1
        crew = new_crew(n_hands) if n_hands > 1 else _NO_CREW
        self.hands = [self._hand(crew, number, block, n_centres) for number in range(max(n_hands, 1))]
        self.aim(centres)

    def __enter__(self) -> Self:
        self._helping = helping(self.hands[1:]) if len(self.hands) > 1 else None
        if self._helping:
            self._helping.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        if self._helping:
            self._helping.__exit__(*error)

    def point_at(self, rows: Rows) -> None:
        """Rows of the same kind and shape as the first."""
        self.rows, job, matrix = rows, self.job, rows.matrix
        if not rows.is_dense:
            job.doubles = np.ascontiguousarray(matrix.data, np.float64)
            job.row_starts = np.ascontiguousarray(matrix.indptr, np.int64)
            job.columns = np.ascontiguousarray(matrix.indices, np.int32)
        elif matrix.itemsize == 8:
            job.doubles = matrix
        else:
            job.singles = matrix
        if rows.weights is not None:
            job.weights = rows.weights
        job.has_gaps = rows.has_gaps

    def aim(self, centres: np.ndarray) -> None:
        """At float64 centres in C order, no more than there were at first."""
        self.centres = self.job.centres = centres
        self.job.n_centres, self._is_laid_out = len(centres), False

    def run(self, task: Any) -> None:
        """`task` on each part, in calls short enough for Ctrl-C."""
        job = self.job
        if self._lay_out and not self._is_laid_out:
            self.share(self._lay_out, -(-len(self.centres) // (screen.GROUP if self.rows.is_dense else WIDTH)))
            self._is_laid_out = True
        for first in range(0, self._n_blocks, self._blocks_of_call):
            end = min(first + self._blocks_of_call, self._n_blocks)
            entry(_run)(self.hands[0], _address(task), self.n_parts, True, first, end)
        if self.rows.outgrows_cache:
            job.is_backwards = not job.is_backwards
        if job.is_faulty:
            raise NotFinite

    def share(self, task: Any, n_tasks: int) -> None:
        """For work on the centres."""
        entry(_run)(self.hands[0], _address(task), n_tasks, self.centres.size > _CELLS_FOR_THREADS, 0, 0)

    def inertia(self, squares: np.ndarray | None = None) -> float:
        return float(self.inertias(squares).sum())

    def inertias(self, squares: np.ndarray | None = None) -> np.ndarray:
        """By the job's labels, the weighted sum of the rows' squared distances, which go into `squares`."""
        totals = self.job.totals = aligned(self.n_parts * len(self.centres) * WIDTH, np.float64)
        self.job.out = totals[:0] if squares is None else squares
        self.run(dense.OWN_SQUARES[self.form] if self.rows.is_dense else sparse.own_squares)
        return totals.reshape(self.n_parts, -1, WIDTH).sum(axis=0).sum(axis=1)

    def _prepare(self, centres: np.ndarray, n_passes: int, seek_nearest: bool) -> dict[str, Any]:
        """Room to lay the centres out in, and the routines that read it."""
        rows, job, (n_centres, n_columns) = self.rows, self.job, centres.shape
        if not rows.is_dense:
            self._lay_out, job.lengths = sparse.lay_out, np.empty(2 * n_centres)
            if n_centres > 2 and rows.matrix.nnz > 2 * n_columns:
                job.by_column = on_cache_line(rounded_up(n_centres, WIDTH) * (n_columns + WIDTH), np.float64)
            return {"measure": sparse.measure}
        routines = {"measure": dense.MEASURES[self.form]}
        is_worth_it = len(rows) > 4 * PANEL and rows.matrix.size * n_centres * n_passes > _WORK_OF_HAND
        if not (seek_nearest and is_worth_it) or rows.has_gaps or n_columns > screen.MOST_COLUMNS:
            return routines
        if n_centres == 2 and n_columns >= plane.LEAST_COLUMNS:
            self._lay_out, routines["screen"] = plane.lay_out, plane.SCREENS[self.form]
            job.origin, job.screened = np.empty(n_columns), on_cache_line(plane.room_for(n_columns), np.float32)
        elif n_centres > 3:
            self._lay_out, routines["screen"] = screen.lay_out, screen.SCREENS[self.form]
            largest = np.finfo(rows.matrix.dtype).max  # the rows' own type must hold the origin
            job.origin = (
                middle_of(sample_of(centres, 16)).clip(-largest, largest).astype(rows.matrix.dtype).astype(float)
            )
            job.screened = np.empty(rounded_up(n_centres, screen.GROUP) * (n_columns + 1), np.float32)
            if grid.IS_FAST and n_centres >= grid.LEAST_CENTRES and n_columns >= grid.LEAST_COLUMNS:
                routines |= {"screen": grid.SCREENS[self.form], "finer_screen": routines["screen"]}
                self._lay_out, job.reaches = grid.lay_out, np.empty(n_centres, np.float32)
                job.grid = np.empty(len(job.screened), np.int32)
        return routines

    def _hand(self, crew: Any, number: int, block: int, n_centres: int) -> Hand:
        hand = Hand(crew=crew, job=self.job, **self._routines)
        if crew is not _NO_CREW:
            hand.number, hand.lead = number, lead
        room = 2 * (block + LIST_PADDING)
        n_cells = rounded_up(self.rows.shape[1], WIDTH) * PANEL if self.rows.is_dense else PANEL
        words = on_cache_line(2 * room + n_cells + rounded_up(n_centres, WIDTH) * PANEL, np.float64)
        lists = words[: 2 * room].view(np.int32)
        hand.listed, hand.found, hand.spare = lists[:room], lists[room : 2 * room], lists[2 * room : 3 * room]
        hand.margins = lists[3 * room :].view(np.float32)
        hand.tile, hand.squares = words[2 * room : 2 * room + n_cells], words[2 * room + n_cells :]
        if "screen" in self._routines:
            hand.short_tile, hand.grid_tile = hand.tile.view(np.float32), hand.tile.view(np.int32)[n_cells:]
        return hand


@cache
def _address(task: Any) -> int:
    """Setting a field of a struct would take as long as a small table's whole pass."""
    return entry(_task_of)(Hand(task=task))


@kernel
def _task_of(hand: Hand) -> int:
    return hand.task


@kernel
def _run(leader: Hand, task: int, n_tasks: int, is_worth_threads: bool, first_block: int, end_block: int) -> None:
    leader.job.first_block, leader.job.end_block = first_block, end_block
    share(leader, task, n_tasks, is_worth_threads)
