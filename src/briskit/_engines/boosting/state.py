"""What the kernels that grow a tree on bins share.

A *feature* is a column as bytes, its *slots*: 0 for a gap, then the bins in order. Up to eight features form a *group*,
one to each vector lane. A histogram holds a *cell* for each slot and lane, and a cell is a pair of integers: the sum of
the rows' gradients, and the sum of their hessians with the count of rows in its low bits. One vector addition adds a
row to a cell. Sums are exact, so a histogram is its parent's less its sibling's, and threads may add in any order.

The rows are cut into *shards*, each with its own list that is kept in order of leaf. A shard is one thread's task, and
small enough to stay in cache. Rows that are not in the bag are *riders*, which are routed but not counted.
"""

from typing import Annotated, Any

import numpy as np

from briskit._engines.boosting.formulas import Block, Rows
from briskit._engines.trees.state import Nodes
from briskit._runtime.crew import Crew
from briskit._runtime.lanes import WIDTH
from briskit._runtime.structs import Bytes, Floats, Int32s, Int64s, Routine, Struct

MOST_SLOTS = 256
SLOT = 2 * WIDTH  # the integers in one slot of a group
GROUPS_IN_A_PANEL = 4  # a row's slots in these lie side by side, and are added in one go
CELL_BITS = 11  # of a cell's number within its group
MASK_WORDS = MOST_SLOTS // 64
NO_NODE = NO_HISTOGRAM = -1

# How a cut sends rows left: the slots up to it, without or with the gaps; or a set of slots.
GAPS_RIGHT, GAPS_LEFT, LOWEST_LEVELS, HIGHEST_LEVELS = range(4)

# `first` is its first feature and `cells` its start in a histogram. Row r has its slots at `bytes + r * stride`.
GROUP = np.dtype([(name, "i8") for name in ("first", "n_lanes", "n_slots", "cells", "levelled", "bytes", "stride")])
# `sums` and `counts` are a node's cell. Values and scores are in the cells' units. The right child follows `left`.
NODE = np.dtype(
    [
        (name, "i8")
        for name in ("parent", "left", "depth", "sums", "counts", "squares", "mass", "histogram", "size", "place")
    ]
    + [(name, "f8") for name in ("value", "lower", "upper", "score", "gain")]
)
# The best cut of a node, and the cell of its left side. Among equal scores the lowest `rank` wins.
CUT = np.dtype(
    [("score", "f8")] + [(name, "i8") for name in ("rank", "feature", "slot", "way", "sums", "counts", "has_gaps")]
)

Groups = Annotated[Any, GROUP]
NodeRecords = Annotated[Any, NODE]
Cuts = Annotated[Any, CUT]


class Bins(Struct):
    """The table as slots, which all trees read."""

    n_rows: int
    n_columns: int
    n_features: int
    groups: Groups
    n_cells: int  # the integers in a histogram, which ends in a spare slot for rare levels
    n_entries: int  # the additions that all rows take
    # By feature, with eight more to spare.
    columns: Int64s
    ranks: Int64s  # its place in the order of the columns, times eight, plus its lane
    n_levels: Int64s
    edge_starts: Int64s
    edges: Floats  # for each slot after the gaps', the greatest value or the level in it; the last is infinite
    # A dense table, twice: with a row's groups side by side, and feature by feature.
    by_row: Bytes
    by_feature: Bytes
    # A column of too many levels for a byte makes several features, which come last. Only one has a row's level,
    # so they are left out of those two, and the row's cell is listed instead.
    n_plain: int  # the other features
    n_wide: int  # columns
    wide_places: Int64s  # for each of their features: its column's place among those
    wide_cells: Int32s  # (wide columns, rows)
    # A sparse table: each stored value's group and cell as CSR, and its slot as CSC. The rest are in the zero slot.
    is_sparse: bool
    row_starts: Int64s
    row_cells: Int32s
    feature_starts: Int64s
    feature_ends: Int64s
    feature_rows: Int32s
    zero_slots: Int64s


class Limits(Struct):
    max_leaves: int
    max_depth: int
    min_leaf_rows: int
    min_hessian: float
    l2: float
    learning_rate: float
    longest_step: float  # before the learning rate
    directions: Floats  # of monotonic constraints, by feature
    share_to_try: float
    most_columns_on_a_path: int
    allowed_sets: Bytes  # (sets, columns): the columns on a path must all be in one set
    rows_worth_keeping: int  # a smaller node's histogram is quicker to add up again than to store
    rows_worth_merging: int  # for a larger node, threads take rows rather than groups
    carries_root: bool
    count_bits: int
    mass_scale: float
    row_weight: float  # of one independent observation


class Growth(Struct):
    """One tree in the making. Only its crew's leader writes here, tasks' own shards apart."""

    bins: Bins
    limits: Limits
    rows: Rows
    stop: Int64s
    hands: Int64s  # their addresses
    n_shards: int
    shard_starts: Int64s  # in `shard_blocks`
    shard_blocks: Int64s
    has_riders: bool
    lists: Int32s
    ranges: Int32s  # (shards, nodes, 4): the start and end in `lists` of the node's rows, then of its riders
    shard_sums: Int64s  # eight for each shard
    pairs: Int64s  # the cell that each row adds
    block_sizes: Floats  # (blocks, 3): the sums of the absolute gradients, the hessians and the squared gradients
    leaf_of_row: Int32s  # if this is not empty, it is filled, and the raw predictions are left alone

    scales: Floats  # (channels, 2): from gradients and hessians to the integers of a cell
    histograms: Int64s
    free_histograms: Int64s
    nodes: NodeRecords
    cuts: Cuts
    masks: Int64s  # for each node, the slots that a cut of levels sends left
    frontier: Int64s  # a heap of the leaves that can be split
    allowed: Bytes  # (2, features): which the node and its sibling may cut; empty if all
    candidates: Int64s
    marks: Bytes
    goes_left: Bytes  # by slot
    scattered: Bytes  # a wide feature's slots by row, or a sparse one's, each XOR the zero slot
    buckets: Int64s  # a sparse node's rows and cells, by shard and group
    bucket_starts: Int64s
    bucket_ends: Int64s
    tree: Nodes

    channel: int
    seed: int
    l2: float
    min_hessian: float
    square_scale: float  # from the square of a cell's sum to `squares`
    value_unit: float
    # See `carrying`.
    steps: Int64s  # by histogram
    swelling: float
    n_carried: int  # leaves
    carried_sums: int
    carried_squares: float

    part: int  # of the rows to measure
    n_parts: int

    # The current step.
    step: int
    node: int
    sibling: int
    small: int  # the child with fewer rows
    parent_histogram: int
    is_merged: bool
    n_nodes: int
    n_frontier: int
    n_free: int


class Hand(Struct):
    """One thread of a crew: its scratch, its findings, and the routines that it may be asked to run."""

    crew: Crew
    number: int
    growth: Growth
    block: Block
    spare_rows: Int32s
    partial: Int64s  # a whole histogram
    scratch: Int64s  # one group's
    stored: Int64s  # one slot's

    # The scan at hand.
    scanned: Int64s
    group: int
    n_lanes: int
    n_slots: int
    lanes: int
    way: int
    level_keys: Int64s
    orders: Int64s  # (lanes, slots): the levels by their mean step
    n_ordered: Int64s
    ordered_cells: Int64s
    chance: Floats  # by slot and lane of those: the part of a score that noise alone would reach

    added_in_step: int
    searched_in_step: int
    cuts: Cuts  # for the node and its sibling
    masks: Int64s

    lead: Routine
    measure_rows: Routine
    start_tree: Routine
    start_shard: Routine
    finish_shard: Routine
    write_tree: Routine
    split: Routine
    split_shard: Routine
    weigh_shard: Routine
    square_shard: Routine
    spread_wide: Routine
    scatter: Routine
    search: Routine
    allow: Routine
    add_shard: Routine
    add_lanes: Routine
    add_wide: Routine
    merge: Routine
    note_steps: Routine
    carry: Routine
    search_group: Routine
    scan: Routine
    scan_levels: Routine
