"""Turning a recipe into what the kernels read: the rules, one thread's memory, and the routines that the job needs."""

from math import frexp, inf, ldexp, log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees import (
    buckets,
    categories,
    constraints,
    growth,
    medians,
    random_cuts,
    refinement,
    routing,
    scores,
    sorting,
    sparse,
    summaries,
    sweep,
)
from briskit._engines.trees.columns import prepare_columns
from briskit._engines.trees.recipe import Loss, Recipe, Targets, Training
from briskit._engines.trees.state import (
    CATEGORICAL,
    ENTRY,
    FRAME,
    MOST_SLOTS,
    ORDERING,
    SPLIT,
    STATISTICS,
    TILE_ROWS,
    Batch,
    Best,
    Columns,
    Growth,
    Node,
    Nodes,
    Rules,
)
from briskit._runtime.lanes import WIDTH
from briskit._runtime.structs import aligned

_UNLIMITED = 2**62
_FIRST_NODES, _FIRST_FRAMES = 1 << 16, 128  # these buffers double when they are full


class Job(NamedTuple):
    """All that the threads of one fit share."""

    columns: Columns
    rules: Rules
    recipe: Recipe
    rows: NDArray[np.int32]  # in order of class
    labels: NDArray[np.int32]  # of those rows
    n_channels: int
    routines: dict[str, Any]
    stop: NDArray[np.int64]


def plan(training: Training, recipe: Recipe, n_threads: int, columns: Columns | None = None) -> Job:
    """`columns` are those of an earlier job on the same table."""
    columns = columns or prepare_columns(training.X, training.n_levels, ranked=recipe.uses_ranks, n_threads=n_threads)
    targets = training.targets
    n_rows, n_outputs = targets.y.shape

    rules = Rules(
        impurity_unit=(1 / log(2) if recipe.loss is Loss.ENTROPY else 1) / n_outputs,
        target_unit=1.0,
        logarithmic=recipe.loss in (Loss.ENTROPY, Loss.POISSON),
        needs_positive_mean=recipe.loss is Loss.POISSON,
        max_depth=min(recipe.max_depth or _UNLIMITED, _UNLIMITED),
        max_leaves=min(recipe.max_leaves or _UNLIMITED, _UNLIMITED),
        min_rows_to_split=min(max(recipe.min_rows_to_split, 2 * recipe.min_leaf_rows), _UNLIMITED),
        min_leaf_rows=min(recipe.min_leaf_rows, n_rows),
        min_leaf_share=recipe.min_leaf_share,
        min_decrease=recipe.min_decrease,
        columns_to_try=min(recipe.columns_to_try, columns.n_columns),
        most_variants=32 if recipe.exact else 1,
        most_rows_to_count=64 if recipe.exact else 24,
        keep_inner_values=recipe.keeps_inner_values,
    )
    if recipe.directions is not None:
        rules.directions = recipe.directions
    if len(targets.n_classes) == 1 and recipe.directions is None:
        rules.n_classes, rows = targets.n_classes[0], np.argsort(targets.y[:, 0].astype(np.uint16), kind="stable")
        labels = targets.y[rows, 0].astype(np.int32)
    else:
        rules.targets, rules.target_unit = as_numbers(targets)
        rules.n_targets, rows, labels = targets.n_channels, np.arange(n_rows), np.zeros(n_rows, np.int32)
    return Job(
        columns,
        rules,
        recipe,
        rows.astype(np.int32),
        labels,
        targets.n_channels,
        _routines(columns, rules, recipe),
        aligned(1, np.int64),
    )


def as_numbers(targets: Targets) -> tuple[NDArray[np.float64], float]:
    """One row for each channel, and the unit that they are in. Classes become indicators."""
    if targets.n_classes:
        indicators = [
            codes == label for codes, n in zip(targets.y.T, targets.n_classes, strict=True) for label in range(n)
        ]
        return np.array(indicators, np.float64), 1.0
    numbers = np.ascontiguousarray(targets.y.T, np.float64)
    exponent = frexp(max(numbers.max(), -numbers.min()))[1] - 1
    if abs(exponent) < 64:
        return numbers, 1.0
    return np.ldexp(numbers, -exponent), ldexp(1.0, exponent)  # exact, and keeps sums of squares in range


def _routines(columns: Columns, rules: Rules, recipe: Recipe) -> dict[str, Any]:
    """Only these are compiled, so a first fit pays for nothing that it does not use."""
    chosen: dict[str, Any] = {
        "grow_node": growth.grow_node,
        "find_split": growth.find_split,
        "summarise": summaries.summarise_classes if rules.n_classes else summaries.summarise_numbers,
        "score": scores.score_logarithmic if rules.logarithmic else scores.score_squared,
        "choose": scores.choose,
    }
    if columns.is_sparse or recipe.loss is Loss.ABSOLUTE_ERROR:
        chosen.update(
            search=sweep.search_sorted,
            sweep=sweep.sweep,
            collect=sweep.collect_dense,
            sort=sorting.sort_entries,
            route_by_value=routing.route_by_value,
        )
        if columns.is_sparse:
            chosen.update(survey=sparse.survey_rows, collect=sparse.collect_sparse, route_by_value=sparse.route_sparse)
        if recipe.random_cuts:
            chosen.update(draw_cut=random_cuts.draw_cut)
    elif recipe.random_cuts:
        chosen.update(
            search=random_cuts.search_random, load_rows=random_cuts.load_values, route_by_value=routing.route_by_value
        )
    else:
        chosen.update(
            search=buckets.search_buckets,
            load_rows=buckets.load_ranks,
            count_rows=buckets.search_by_counting,
            bucket_rows=buckets.search_by_range,
            add_rows=buckets.add_rows,
            route_by_rank=routing.route_by_rank,
            settle=routing.settle_thresholds,
        )
        if recipe.exact:
            chosen.update(
                sweep=sweep.sweep,
                collect=refinement.collect_by_rank,
                add_row_losses=refinement.add_row_losses,
                note_doubts=refinement.note_doubts,
                refine=refinement.refine,
            )
    if recipe.loss is Loss.ABSOLUTE_ERROR:
        chosen.update(
            summarise=medians.summarise_medians, measure_cuts=medians.measure_cuts, score=medians.score_measured
        )
    if "sweep" in chosen:
        chosen.update(fill_slots=sweep.fill_slots)
    if columns.most_levels:
        chosen.update(
            aim=categories.aim,
            keep_levels=categories.keep_levels,
            route_by_level=categories.route_by_level,
            sort=sorting.sort_entries,
        )
        if recipe.uses_ranks:
            chosen.update(order_slots=categories.order_slots)
        if not recipe.uses_ranks or columns.most_levels > buckets.FEWEST_SLOTS:
            chosen.update(order_levels=categories.order_levels, load_levels=categories.load_levels)
        if columns.n_distinct[columns.kinds == CATEGORICAL].max() > categories.MOST_LEVELS_ON_TRUST + 1:
            chosen.update(assess=categories.assess)
    if recipe.directions is not None:
        chosen.update(constrain=constraints.clip_value, bound_children=constraints.bound_children)
    if recipe.min_leaf_rows > 1 or recipe.min_leaf_share or rules.needs_positive_mean or "constrain" in chosen:
        chosen.update(restrict=constraints.restrict)
    rules.is_plain = chosen["score"] is scores.score_squared and "restrict" not in chosen
    return chosen


def new_growth(job: Job, rows_of: Growth | None = None) -> Growth:
    """One thread's memory. Threads that grow parts of one tree share the rows `rows_of` the first."""
    columns, rules, recipe, n_rows = job.columns, job.rules, job.recipe, len(job.labels)
    counts_rows = rules.min_leaf_rows > 1
    n_streams = rules.n_targets + counts_rows + 1
    n_channels = max(rules.n_classes, 1) + n_streams + 1
    n_levels, n_nodes = columns.most_levels, min(2 * n_rows, _FIRST_NODES)
    node = Node(channel_of=aligned(n_channels, np.int64), totals=aligned(n_channels, np.int64))
    node.means, node.target_scale = aligned(n_channels, np.float64), 1.0
    if rules.n_targets:
        node.n_weights, node.first_target, node.end_target = 1, 1, 1 + rules.n_targets
        node.n_channels = node.end_target + counts_rows
    batch = Batch(sums=aligned(MOST_SLOTS * n_channels * WIDTH, np.int64))
    batch.columns, batch.variants, batch.n_present = aligned(3 * WIDTH, np.int64).reshape(3, -1)
    batch.trust, batch.thresholds = aligned(2 * WIDTH, np.float64).reshape(2, -1)
    batch.left_gains, batch.right_gains = aligned(2 * MOST_SLOTS * WIDTH, np.float64).reshape(2, -1)
    batch.left_masses = aligned(MOST_SLOTS * WIDTH, np.int64)
    if recipe.random_cuts:
        batch.values = aligned(min(n_rows, random_cuts.MOST_LOADED) * WIDTH, np.float64)
    else:
        batch.keys, batch.slots = aligned(2 * TILE_ROWS * WIDTH, np.int32).reshape(2, -1)
    n_values = n_nodes // 2 + 2 * job.n_channels
    tree = Nodes(
        splits=np.empty(n_nodes, SPLIT),
        statistics=np.empty(n_nodes, STATISTICS),
        value_starts=np.zeros(n_nodes, np.int32),
        value_channels=np.empty(n_values, np.int32),
        values=np.empty(n_values),
    )
    g = Growth(
        columns=columns, rules=rules, node=node, batch=batch, best=Best(), tree=tree, stop=job.stop, **job.routines
    )
    if rows_of is None:
        g.rows, g.labels = np.zeros((2, 2 * n_rows + WIDTH), np.int32)
        g.masses, g.entries = np.empty(2 * n_rows + WIDTH, np.int64), np.empty(n_rows, ENTRY)
        g.streams = np.empty(n_streams * n_rows + WIDTH, np.int64)
        if counts_rows:
            g.streams[rules.n_targets * n_rows :][:n_rows] = 1
    else:
        for name in ("rows", "labels", "masses", "entries", "streams"):
            setattr(g, name, getattr(rows_of, name))
    g.stream_length, g.words = n_rows, g.entries.view(np.int64)
    g.frames = np.empty(_FIRST_FRAMES, FRAME)
    g.column_order, g.swaps = aligned(2 * columns.n_columns, np.int64).reshape(2, -1)
    g.column_order[:] = np.arange(columns.n_columns)
    g.carried, g.remainder = aligned(2 * n_channels, np.int64).reshape(2, -1)
    g.unsettled = aligned(256, np.int32)
    g.sort_stack = aligned(2 * 64, np.int64)
    if "refine" in job.routines:
        g.digit_counts = aligned(refinement.MOST_DIGITS, np.int32)
        g.doubtful = np.empty(columns.n_columns * (rules.most_variants if n_levels else 2) + WIDTH, ORDERING)
    if recipe.max_leaves:
        g.frontier = np.empty(n_rows, ENTRY)
    if n_levels:
        batch.positions, batch.ordered_levels = aligned(2 * WIDTH * n_levels, np.int32).reshape(2, -1)
        g.level_masses, g.level_targets, g.levels_seen = aligned(3 * n_levels, np.int64).reshape(3, -1)
        batch.slot_levels, batch.level_copies = aligned(MOST_SLOTS, np.int32), aligned(MOST_SLOTS, np.int64)
        g.level_moments = aligned(3 * n_levels, np.float64)
        batch.aimed = aligned(n_channels, np.int64)
        g.best.levels = aligned(n_levels, np.int32)
        tree.level_starts, tree.levels = np.zeros(n_nodes, np.int32), np.empty(n_nodes + n_levels, np.int32)
    if columns.is_sparse:
        g.stamps = np.zeros(columns.n_columns, np.int64)
        g.places, g.sides = np.zeros(n_rows, np.int32), np.empty(n_rows + WIDTH, np.uint8)
    if recipe.loss is Loss.ABSOLUTE_ERROR:
        g.target_ranks, g.sorted_targets = np.empty(rules.targets.shape, np.int32), np.empty(rules.targets.shape)
        g.fenwick, g.cut_gains = np.empty(n_rows + 1, ENTRY), np.empty(n_rows)
    return g


def make_room(g: Growth, job: Job) -> None:
    """Double whichever buffers are too short for one more node."""
    tree, n_levels = g.tree, job.columns.most_levels
    needs = [
        (g, ["frames"], g.n_frames + 2),
        (tree, ["splits", "statistics", "value_starts", *["level_starts"] * bool(n_levels)], tree.n_nodes + 2),
        (tree, ["values", "value_channels"], int(tree.value_starts[tree.n_nodes]) + 2 * job.n_channels),
    ]
    if n_levels:
        needs.append((tree, ["levels"], int(tree.level_starts[tree.n_nodes]) + n_levels))
    for struct, names, needed in needs:
        if needed >= 2**31 - 1:
            raise MemoryError("This tree is too large. Limit it with max_depth or min_samples_leaf.")
        for name in names:
            if len(full := getattr(struct, name)) < needed:
                longer = np.empty(min(2 * len(full), 2**31 - 1), full.dtype)
                longer.view(np.uint8)[: full.nbytes] = full.view(np.uint8)
                setattr(struct, name, longer)


def root_frame(n_samples: int, seed: int) -> NDArray[np.void]:
    return np.array((0, n_samples, 0, seed, -1, 0, -inf, inf), FRAME)
