"""Growing each round's trees on bins: the memory, the threads and the routines that a fit needs."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from math import frexp, gcd, ldexp
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.boosting import allowing, carrying, cuts, histograms, leafwise, shards, sparse, writing
from briskit._engines.boosting.bins import Binning, bin_table
from briskit._engines.boosting.formulas import BLOCK, HELD_OUT
from briskit._engines.boosting.leaves import Steps, refit_leaves
from briskit._engines.boosting.losses import SquaredError
from briskit._engines.boosting.objective import Objective
from briskit._engines.boosting.state import CUT, MASK_WORDS, MOST_SLOTS, NODE, SLOT, Bins, Growth, Hand, Limits
from briskit._engines.trees.state import SPLIT, STATISTICS, Nodes
from briskit._engines.trees.tree import Tree
from briskit._runtime import crew, run_tasks
from briskit._runtime.lanes import WIDTH
from briskit._runtime.structs import aligned, entry

_UNLIMITED = 2**40
_ROWS_IN_A_SHARD = 1 << 15
_BLOCKS_IN_A_TURN, _MOST_TURNS = 16, 8
_MOST_RANGES = 1 << 20  # shards x leaves
_ADDITIONS_FOR_A_THREAD = 40_000  # in one pass over the table
_ADDITIONS_FOR_A_CREW = 4_000_000  # from here on, sharing one tree is about as efficient as growing several at once
_STEPS_WORTH_WATCHING = 2_000_000_000  # a tree of fewer is grown before Ctrl-C would matter
_HISTOGRAM_BYTES = 1 << 26  # may always be kept; a larger table may keep as much as it takes itself


@dataclass(frozen=True)
class BinnedRecipe:
    max_bins: int
    max_leaves: int | None
    max_depth: int | None
    min_leaf_rows: int
    share_to_try: float  # of the columns, at each node
    most_columns_on_a_path: int | None
    allowed_sets: NDArray[np.bool_] | None  # (sets, columns): the columns on a path must all be in one set


class BinnedGrower:
    """With many classes, threads grow whole trees side by side. Otherwise they form crews, each of which shares one."""

    def __init__(
        self,
        X: Any,
        n_levels: NDArray[np.int64],
        objective: Objective,
        recipe: BinnedRecipe,
        steps: Steps,
        seed: int,
        n_threads: int,
    ) -> None:
        self.objective, self._steps, self._has_levels = objective, steps, bool(n_levels.any())
        min_leaf_rows = min(recipe.min_leaf_rows, objective.n_rows)
        binning = Binning(recipe.max_bins, min_leaf_rows, min(cuts.LEAST_LEVEL_ROWS, min_leaf_rows), seed)
        bins = bin_table(X, n_levels, objective.weights, objective.roles != HELD_OUT, binning, n_threads)
        n_crews, n_hands = _deal_threads(bins, objective.loss.n_channels, n_threads)
        self._limits = limits = _limits_of(recipe, steps, objective, bins)
        if _is_worth_carrying(objective, limits, bins):
            limits.rows_worth_keeping, limits.carries_root = 0, True
        scales, stop = np.zeros((objective.loss.n_channels, 2)), aligned(1, np.int64)
        self._crews = [
            _new_crew(_new_growth(bins, limits, objective, n_hands, scales, stop), objective, n_hands)
            for _ in range(n_crews)
        ]
        most_steps = (bins.n_entries + 4 * bins.n_rows) * limits.max_leaves + bins.n_cells * limits.max_leaves * 4
        self._stop = stop if most_steps > _STEPS_WORTH_WATCHING else None

    def running(self) -> AbstractContextManager[None]:
        return crew.helping([hand for hands in self._crews for hand in hands[1:]])

    def measure_blocks(self) -> None:
        crews, n_crews = self._crews, len(self._crews)
        run_tasks(lambda part, worker: entry(leafwise.measure)(crews[worker][0], part, n_crews), n_crews, n_crews)

    def grow_round(self, seeds: list[int]) -> list[Tree]:
        objective = self.objective
        if not self._limits.min_hessian:
            self._limits.min_hessian = objective.least_hessian()

        def grow_one(channel: int, worker: int) -> Tree:
            leader = self._crews[worker][0]
            entry(leafwise.grow)(leader, channel, seeds[channel])
            return Tree.copy_of(leader.growth.tree, len(seeds), self._has_levels)

        trees = run_tasks(grow_one, len(seeds), len(self._crews), stop=self._stop)
        if objective.loss.searches_leaves:
            return [refit_leaves(trees[0], self._crews[0][0].growth.leaf_of_row, objective, self._steps, 0)]
        return trees


def _deal_threads(bins: Bins, n_channels: int, n_threads: int) -> tuple[int, int]:
    """The number of crews, and of hands in each."""
    additions = bins.n_entries + 4 * bins.n_rows + 8 * bins.n_cells
    n_threads = max(1, min(n_threads, additions * n_channels // _ADDITIONS_FOR_A_THREAD))
    n_crews = min(n_channels, n_threads)
    if additions > _ADDITIONS_FOR_A_CREW and n_channels < 4 * n_threads:  # no crew is to be idle in the last wave
        n_crews = gcd(n_channels, n_threads)
    return n_crews, n_threads // n_crews


def _is_worth_carrying(objective: Objective, limits: Limits, bins: Bins) -> bool:
    """Every leaf then keeps a histogram, and each tree reads them all."""
    is_possible = isinstance(objective.loss, SquaredError) and objective.weights is None and objective.bag_share == 1
    n_cells = limits.max_leaves * bins.n_cells
    is_small = n_cells < bins.n_entries and 8 * n_cells < _HISTOGRAM_BYTES
    return is_possible and is_small and limits.learning_rate < 0.5 and not bins.is_sparse


def _deal_blocks(n_blocks: int, n_hands: int, max_leaves: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each shard starts in a list of blocks, and that list. Each hand's shards follow each other.

    The hands take turns along the table, so that each has its part of a node even if the table is sorted. Turns are
    long, or the processor's fetching ahead would take cache lines from the next hand.
    """
    per_hand = max(1, min(-(-n_blocks * BLOCK // (_ROWS_IN_A_SHARD * n_hands)), _MOST_RANGES // (max_leaves * n_hands)))
    n_turns = per_hand * max(1, min(_MOST_TURNS, n_blocks // (_BLOCKS_IN_A_TURN * n_hands)) // per_hand)
    turns, hands = np.divmod(np.arange(n_blocks) * n_turns * n_hands // n_blocks, n_hands)
    shards = hands * per_hand + turns * per_hand // n_turns
    return np.append(0, np.bincount(shards, minlength=n_hands * per_hand).cumsum()), np.argsort(shards, kind="stable")


def _limits_of(recipe: BinnedRecipe, steps: Steps, objective: Objective, bins: Bins) -> Limits:
    max_depth = min(recipe.max_depth or _UNLIMITED, _UNLIMITED)
    most_leaves = min(objective.n_training // recipe.min_leaf_rows, 2 ** min(max_depth, 40))
    directions = np.zeros(bins.n_columns) if steps.directions is None else steps.directions
    limits = Limits(
        max_leaves=max(1, min(recipe.max_leaves or _UNLIMITED, most_leaves)),
        max_depth=max_depth,
        min_leaf_rows=min(recipe.min_leaf_rows, bins.n_rows),
        l2=steps.l2,
        row_weight=objective.row_weight(),
        learning_rate=steps.rate,
        longest_step=steps.longest,
        directions=directions[bins.columns],
        share_to_try=recipe.share_to_try,
        most_columns_on_a_path=recipe.most_columns_on_a_path or _UNLIMITED,
        rows_worth_keeping=_rows_for(bins.n_cells * (0.08 if bins.is_sparse else 0.6), bins),
        count_bits=objective.n_training.bit_length(),
        mass_scale=1.0 if objective.weights is None else ldexp(1.0, 61 - frexp(objective.weights.sum())[1]),
    )
    if recipe.allowed_sets is not None or recipe.most_columns_on_a_path or recipe.share_to_try < 1:
        sets = np.ones(bins.n_columns) if recipe.allowed_sets is None else recipe.allowed_sets
        limits.allowed_sets = np.ascontiguousarray(sets, np.uint8)
    return limits


def _new_growth(
    bins: Bins, limits: Limits, objective: Objective, n_hands: int, scales: np.ndarray, stop: np.ndarray
) -> Growth:
    """The largest arrays here are only as large as a tree may ever need, and cost nothing until it does."""
    n_nodes, length, is_sparse = 2 * limits.max_leaves - 1, objective.n_blocks * BLOCK, bins.is_sparse
    shard_starts, shard_blocks = _deal_blocks(objective.n_blocks, n_hands, limits.max_leaves)
    n_shards = len(shard_starts) - 1
    if is_sparse or bins.n_wide:
        limits.rows_worth_merging = 0
    elif n_shards > n_hands or len(bins.groups) <= 4 * n_hands:
        limits.rows_worth_merging = _rows_for(bins.n_cells * 2 * n_hands, bins)
    else:
        limits.rows_worth_merging = _UNLIMITED
    affordable = max(_HISTOGRAM_BYTES, 2 * bins.n_entries) // (8 * bins.n_cells)
    n_histograms = min(limits.max_leaves, bins.n_rows // max(limits.rows_worth_keeping, 1) + 1, max(affordable, 4))
    g = Growth(
        bins=bins,
        limits=limits,
        rows=objective.rows,
        stop=stop,
        n_shards=n_shards,
        shard_starts=shard_starts,
        shard_blocks=shard_blocks,
        has_riders=objective.has_riders,
        lists=aligned(length + shards.ROWS_AHEAD, np.int32),
        ranges=aligned(n_shards * n_nodes * 4, np.int32),
        shard_sums=aligned(n_shards * WIDTH, np.int64),
        pairs=aligned(2 * length, np.int64),
        block_sizes=np.zeros((objective.n_blocks, 3)),
        leaf_of_row=np.zeros(bins.n_rows * objective.loss.searches_leaves, np.int32),
        scales=scales,
        histograms=aligned(n_histograms * bins.n_cells, np.int64),
        free_histograms=np.zeros(n_histograms, np.int64),
        steps=np.zeros(n_histograms, np.int64),
        nodes=np.zeros(n_nodes, NODE),
        cuts=np.zeros(n_nodes, CUT),
        masks=np.zeros(n_nodes * MASK_WORDS, np.int64),
        frontier=np.zeros(n_nodes, np.int64),
        goes_left=aligned(MOST_SLOTS, np.uint8),
        scattered=np.zeros(bins.n_rows * (is_sparse or bins.n_wide > 0), np.uint8),
        tree=Nodes(
            splits=np.zeros(n_nodes, SPLIT),
            statistics=np.zeros(n_nodes, STATISTICS),
            value_starts=np.zeros(n_nodes + 1, np.int32),
            value_channels=np.zeros(limits.max_leaves, np.int32),
            values=np.zeros(limits.max_leaves),
            level_starts=np.zeros(n_nodes + 1, np.int32),
            levels=np.zeros(limits.max_leaves * min(bins.n_levels.max(), MOST_SLOTS // 2), np.int32),
        ),
    )
    if is_sparse:
        sparse.make_buckets(g)
    if "allowed_sets" in vars(limits):
        g.allowed, g.marks = np.zeros((2, len(bins.columns)), np.uint8), np.zeros(bins.n_columns, np.uint8)
        g.candidates = np.zeros(bins.n_columns + 1, np.int64)
    return g


def _new_crew(g: Growth, objective: Objective, n_hands: int) -> list[Hand]:
    """Only the routines that are plugged in are compiled."""
    is_sparse, has_levels = g.bins.is_sparse, g.bins.n_levels.any()
    may_merge = g.limits.rows_worth_merging <= g.bins.n_rows
    routines = {
        "lead": crew.lead if n_hands > 1 else None,
        "measure_rows": shards.measure_rows,
        "start_tree": leafwise.start_tree,
        "start_shard": shards.start_shard,
        "finish_shard": shards.finish_shard,
        "write_tree": writing.write_tree,
        "split": leafwise.split,
        "split_shard": shards.split_shard,
        "weigh_shard": None if objective.weights is None else shards.weigh_shard,
        "square_shard": shards.square_shard if has_levels else None,
        "spread_wide": shards.spread_wide if g.bins.n_wide else None,
        "scatter": sparse.scatter if is_sparse else None,
        "search": leafwise.search,
        "allow": allowing.allow if "allowed" in vars(g) else None,
        "add_shard": sparse.deal_shard if is_sparse else histograms.add_shard if may_merge else None,
        "add_lanes": None if is_sparse else histograms.add_lanes,
        "add_wide": histograms.add_wide if g.bins.n_wide else None,
        "merge": sparse.add_buckets if is_sparse else histograms.merge if may_merge else None,
        "note_steps": carrying.note_steps if g.limits.carries_root else None,
        "carry": carrying.carry if g.limits.carries_root else None,
        "search_group": histograms.search_group,
        "scan": cuts.scan,
        "scan_levels": cuts.scan_levels if has_levels else None,
    }
    team, hands = crew.new_crew(n_hands), []
    for number in range(n_hands):
        hand = Hand(crew=team, number=number, growth=g, block=objective.new_block(), **routines)
        hand.spare_rows = aligned(np.diff(g.shard_starts).max() * BLOCK + WIDTH, np.int32)
        hand.partial = aligned(g.bins.n_cells * (may_merge and not is_sparse), np.int64)
        hand.scratch, hand.stored = aligned(MOST_SLOTS * SLOT, np.int64), aligned(SLOT, np.int64)
        hand.cuts, hand.masks = aligned(2, CUT), aligned(2 * MASK_WORDS, np.int64)
        if has_levels:
            hand.level_keys, hand.n_ordered = aligned(MOST_SLOTS + WIDTH, np.int64), aligned(WIDTH, np.int64)
            hand.orders, hand.ordered_cells = aligned(2 * WIDTH * MOST_SLOTS, np.int64).reshape(2, -1)
            hand.chance = aligned(MOST_SLOTS // 2 * WIDTH, np.float64)
        hands.append(hand)
    g.hands = np.array([hand.address for hand in hands], np.int64)
    return hands


def _rows_for(n_additions: float, bins: Bins) -> int:
    """The number of rows that take so many additions."""
    return int(n_additions * bins.n_rows / max(bins.n_entries, 1))
