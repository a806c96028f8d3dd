"""The memory and the threads of one fit."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log
from statistics import NormalDist

import numpy as np

from briskit._engines.multiway import cells, rows, scores, values
from briskit._engines.multiway.state import (
    BRANCH,
    FRAME,
    GROWN,
    MOST_DIGIT_BITS,
    MOST_SLOTS,
    SCORE,
    TOLERANCE,
    Growth,
    Node,
    Rules,
)
from briskit._engines.trees.columns import prepare_columns
from briskit._engines.trees.recipe import Stopping, Training
from briskit._engines.trees.stopping import as_row_counts
from briskit._runtime import run_tasks
from briskit._runtime.crew import helping, lead, new_crew
from briskit._runtime.lanes import WIDTH
from briskit._runtime.structs import aligned

_CELLS_WORTH_THREADS = 30_000
_STEPS_WORTH_WATCHING = 50_000_000  # rows x columns x the depth, which may be as large as the rows
_MOST_COLUMNS_IN_TASK = 4
_MANY_LEVELS = 0.3  # of the rows
_ROUNDING = 1e-12
# C4.5 soon stops splitting. ID3 goes on, and without a floor the parts of rows would multiply out of bounds.
_LEAST_PART_IN_ID3 = 0.1 - 1e-9
_ALONE = new_crew(1)  # nothing writes to a crew of one


@dataclass(frozen=True)
class Method:
    """ID3, or with `is_c45` C4.5."""

    is_c45: bool = False
    min_leaf: int = 1
    max_depth: int | None = None
    stopping: Stopping | None = None
    confidence: float | None = None  # of error-based pruning, if there is any
    raises: bool = True
    n_classes: int = 2  # those that a type declares count too


class Workspace:
    def __init__(self, training: Training, method: Method, n_threads: int) -> None:
        n_rows, n_columns = training.X.shape
        n_threads = min(n_threads, n_columns) if n_rows * n_columns > _CELLS_WORTH_THREADS else 1
        weights = np.ones(n_rows) if training.weights is None else training.weights
        self._weights = np.maximum(weights * as_row_counts(weights.sum(), n_rows), rows.LEAST_WEIGHT)
        columns = prepare_columns(training.X, training.n_levels, ranked=True, n_threads=n_threads)
        rules = _rules(training, method, self._weights.sum())
        rules.n_values = np.where(training.n_levels, training.n_levels, columns.n_distinct).astype(np.int64)
        rules.value_starts = np.zeros(n_columns + 1, np.int64)
        (rules.n_values * (training.n_levels == 0)).cumsum(out=rules.value_starts[1:])
        rules.values, rules.close_ranks = np.empty(rules.value_starts[-1]), np.zeros(n_columns, np.int64)
        rules.row_weights, rules.least_part = self._weights, 0.0 if method.is_c45 else _LEAST_PART_IN_ID3
        rules.columns_in_task = min(_MOST_COLUMNS_IN_TASK, max(1, n_columns // (3 * n_threads)))

        [n_classes], self._stop = training.targets.n_classes, aligned(1, np.int64)
        self._is_long = n_rows * n_columns * n_rows > _STEPS_WORTH_WATCHING
        node = Node(channels=np.zeros(n_rows + WIDTH, np.int32), scores=np.zeros(n_columns, SCORE))
        node.classes, node.totals = np.empty(n_classes, np.int32), np.empty(n_classes)
        node.channel_of = np.full(n_classes, -1, np.int32)
        crew = new_crew(n_threads) if n_threads > 1 else _ALONE
        shared = {"crew": crew, "stop": self._stop, "columns": columns, "rules": rules, "node": node}
        self.leader, *self._helpers = (Growth(number=number, **shared) for number in range(n_threads))
        most_levels = int(training.n_levels.max())
        for g in (self.leader, *self._helpers):
            _equip_for_scoring(g, n_rows, n_classes, most_levels)
        _equip_for_leading(self.leader, n_rows, n_classes, most_levels)

    def run(self, loop: Callable[[Growth], bool], first_plan: int, *, searches: bool = False) -> None:
        """One of the loops over nodes, from the root with all the rows."""
        g, n_rows = self.leader, len(self._weights)
        g.rows[:n_rows], g.weights[:n_rows] = np.arange(n_rows), self._weights
        root = np.zeros((), FRAME)
        root["end"], root["top"], root["plan"] = n_rows, n_rows, first_plan
        g.frames[0] = root
        g.n_frames, g.n_grown, g.n_class_weights = 1, 0, 0

        def to_the_end(*_: int) -> None:
            while not loop(g):
                _make_room(g, n_rows)

        with helping(self._helpers if searches else []):
            run_tasks(to_the_end, 1, 1, stop=self._stop if self._is_long else None)


def _rules(training: Training, method: Method, weight: float) -> Rules:
    # The gain of a column with very many levels would lift the mean out of the others' reach.
    has_few_levels = training.n_levels < max(_MANY_LEVELS * weight - TOLERANCE, 1)
    rules = Rules(
        labels=np.ascontiguousarray(training.targets.y[:, 0], np.int32),
        is_c45=method.is_c45,
        tie=TOLERANCE if method.is_c45 else _ROUNDING,
        min_leaf=float(min(method.min_leaf, 1e300)),
        max_depth=min(method.max_depth or 2**62, 2**62),
        n_classes=method.n_classes,
        counts_in_mean=(has_few_levels | ~has_few_levels.any()).astype(np.uint8),
    )
    if method.confidence:
        rules.log_confidence, rules.deviations = log(method.confidence), -NormalDist().inv_cdf(method.confidence)
        rules.raises = method.raises
    return rules


def _equip_for_scoring(g: Growth, n_rows: int, n_classes: int, most_levels: int) -> None:
    line = n_rows + WIDTH
    g.gathered, g.items = np.empty(g.rules.columns_in_task * line, np.int32), np.zeros(2 * line, np.int64)
    g.earlier, g.reached = g.items.view(np.float64).reshape(2, -1)
    g.counts, g.slots = np.empty(1 << MOST_DIGIT_BITS, np.int32), np.zeros(min(4 * line, MOST_SLOTS) + WIDTH)
    g.cell_keys, g.cell_channels = np.zeros((2, line + 1), np.int32)
    g.cell_weights, g.latest_keys = np.zeros(line), aligned(n_classes + WIDTH, np.int32)
    g.sums, g.level_sums = aligned(2 * (n_classes + WIDTH), np.float64).reshape(2, -1)
    g.tabulate, g.sort = cells.tabulate, cells.sort
    if most_levels:
        g.score_levels = scores.score_levels
    if len(g.rules.values):
        g.score_cuts = scores.score_cuts


def _equip_for_leading(g: Growth, n_rows: int, n_classes: int, most_levels: int) -> None:
    g.rows, g.weights = np.zeros(n_rows + WIDTH, np.int32), np.zeros(n_rows + WIDTH)
    g.branches = np.empty(min(most_levels, n_rows) + 3, BRANCH)
    g.frames, g.grown = np.zeros(len(g.branches) + 64, FRAME), np.zeros(n_rows // 4 + 16, GROWN)
    g.classes, g.class_weights = np.empty(n_rows + n_classes, np.int32), np.empty(n_rows + n_classes)
    g.score_columns, g.choose, g.lead = scores.score_columns, scores.choose, lead if g.crew.n_hands > 1 else None
    g.enter, g.tally, g.part = rows.enter, rows.tally, rows.part
    if most_levels:
        g.part_by_level = rows.part_by_level
    if len(g.rules.values):
        g.list_values, g.place_threshold, g.part_at_cut = values.list_values, values.place_threshold, rows.part_at_cut


def _make_room(g: Growth, n_rows: int) -> None:
    """Lengthen whichever buffers may be too short for one more node."""
    needs = {
        ("rows", "weights"): int(g.frames["top"][g.n_frames - 1]) + n_rows + WIDTH,
        ("frames",): g.n_frames + len(g.branches),
        ("grown",): g.n_grown + 1,
        ("classes", "class_weights"): g.n_class_weights + len(g.node.classes),
    }
    for names, needed in needs.items():
        for name in names:
            if len(full := getattr(g, name)) < needed:
                longer = np.zeros(2 * needed, full.dtype)
                longer.view(np.uint8)[: full.nbytes] = full.view(np.uint8)
                setattr(g, name, longer)
