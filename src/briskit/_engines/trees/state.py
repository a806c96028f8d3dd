"""What the kernels that grow a tree share.

Every criterion is scored from sums over a node's rows, one sum for each *channel*. With class labels a row adds its
weight to its class's channel. With numeric targets it adds its weight to channel 0, and its weighted targets to the
channels after it. What a row adds beyond its weight comes from a *stream*, an array with an entry for each row.

The sums are integers, so they are exact and no order of adding changes a bit. A weight in these units is a *mass*.

Columns are searched eight at a time, one to each vector lane. A search sorts the rows into *slots*, and the cut after
each slot is a candidate split.
"""

from typing import Annotated, Any

import numpy as np

from briskit._runtime.structs import Bytes, Float32s, Floats, Int32s, Int64s, Routine, Struct

FULL_MASS = 2.0**62  # no channel's total passes this

# A gain is rounded to a whole number, this being all of the node's loss. Rounding noise then cannot break a tie.
PERFECT_GAIN = 2.0**36
NO_GAIN = -1.0

MOST_SLOTS = 720
TILE_ROWS = 1024

# The low bits of `SPLIT["column"]`; the column itself is above them.
GAPS_GO_LEFT, IS_CATEGORICAL, HAS_MANY_LEVELS, FLAG_BITS = 1, 2, 4, 3
LEVELS_IN_MASK = 63

# Nodes are in preorder: the left child is next, the right one `right` places on. A leaf has a NaN threshold and
# `right` 0, so a row that reaches it stays. A split on up to 63 levels keeps their bit mask where the threshold was.
SPLIT = np.dtype([("threshold", "f8"), ("column", "i4"), ("right", "i4")])
STATISTICS = np.dtype([("weight", "f8"), ("impurity", "f8"), ("n_rows", "i4")])

ENTRY = np.dtype([("value", "f8"), ("item", "i8")])
# A node still to be grown. `parent` is set for a right child; `lower` and `upper` bound its value. `constant` has
# a bit for each of the first 63 columns that an ancestor found to hold one value.
FRAME = np.dtype(
    [(name, "i8") for name in ("start", "end", "depth", "seed", "parent", "constant")]
    + [("lower", "f8"), ("upper", "f8")]
)
# One way to order a column, and at most how much any of its cuts can gain.
ORDERING = np.dtype([("column", "i8"), ("variant", "i8"), ("priority", "i8"), ("bound", "f8")])

Splits = Annotated[Any, SPLIT]
Statistics = Annotated[Any, STATISTICS]
Entries = Annotated[Any, ENTRY]
Frames = Annotated[Any, FRAME]
Orderings = Annotated[Any, ORDERING]

# The variants of a numeric column. Those of a categorical one are ways to sort its levels; see `categories`.
GAPS_LAST, GAPS_FIRST = 0, 1
HALVINGS = 4
PLAIN, WITH_GAPS, CATEGORICAL, CONSTANT = 0, 1, 2, 4


class Columns(Struct):
    """The training table, which all trees read."""

    n_columns: int
    kinds: Bytes
    has_gaps: bool
    is_sparse: bool
    # Dense values, in whichever precision they came. For a sparse table, `doubles` are the CSC data.
    doubles: Floats
    singles: Float32s
    row_stride: int
    column_stride: int
    sparse_rows: Int32s
    sparse_starts: Int64s
    by_value: Int32s  # for each column, the places of its entries in order of value, gaps last
    row_starts: Int64s  # with `row_columns`, the table as CSR without its values
    row_columns: Int32s
    # Each value's place among its column's distinct values, in as few bytes as it takes. All ones is a gap.
    ranks: Bytes
    rank_gap: int
    rank_width: int
    n_distinct: Int32s
    # Categorical columns, one after another. A gap is one more level, the last.
    codes: Int32s
    code_starts: Int64s
    most_levels: int


class Rules(Struct):
    """The targets, the criterion and the limits, which all trees read."""

    targets: Floats
    target_unit: float
    n_targets: int
    n_classes: int
    impurity_unit: float
    logarithmic: bool
    needs_positive_mean: bool
    max_depth: int
    min_rows_to_split: int
    min_leaf_rows: int
    min_leaf_share: float  # of the total weight
    min_decrease: float
    max_leaves: int
    columns_to_try: int
    most_variants: int
    most_rows_to_count: int
    is_plain: bool  # squared loss, and no cut is forbidden
    directions: Floats  # of monotonic constraints
    keep_inner_values: bool


class Node(Struct):
    """The node being grown."""

    rows: Int32s  # these three have an item for each row, and at least eight more that are safe to read
    labels: Int32s
    masses: Int64s
    spare: int  # where the children's rows go, in the arrays of `Growth`
    entries: Entries
    words: Int64s  # the same memory
    streams: Int64s  # stream s of row i is at s * stream_length + i
    n_rows: int
    seed: int
    constant: int
    lower: float
    upper: float
    mass: int
    impurity: float
    loss: float  # the impurity in the units of a gain; 0 in a pure node
    n_values: int
    n_weights: int  # the first channels, which add up to the mass
    first_target: int
    end_target: int
    n_channels: int
    target_scale: float
    target_floor: float
    has_row_losses: bool
    channel_of: Int64s  # by label
    totals: Int64s
    means: Floats


class Batch(Struct):
    """The orderings being searched, one to a lane."""

    n_lanes: int
    live: int  # a bit for each lane that may hold more than one value
    columns: Int64s
    variants: Int64s
    priority: int  # of lane 0: among equal gains the earliest drawn wins
    priority_step: int
    categorical: int  # a bit for each lane
    ordered: int  # those of them that `order_levels` has seen to
    target: int
    aimed: Int64s  # by channel: all ones, or zero
    level_copies: Int64s
    slot_levels: Int32s
    trust: Floats  # the share of a lane's gain that counts
    positions: Int32s  # for each lane, each level's place in its order
    ordered_levels: Int32s
    n_present: Int64s
    swept_column: int
    thresholds: Floats
    n_loaded: int
    row_step: int
    keys: Int32s  # these three by loaded row and lane
    slots: Int32s
    values: Floats
    sums: Int64s  # by slot, channel and lane; all zero between searches
    stride: int  # of a slot in `sums`
    n_slots: int
    left_gains: Floats  # these three by slot and lane
    right_gains: Floats
    left_masses: Int64s


class Best(Struct):
    """The best split found so far."""

    gain: float
    priority: int
    column: int
    variant: int
    slot: int
    left_mass: int
    threshold: float
    last_left_rank: int
    route: int  # the routine that sends the rows to the children
    flags: int
    has_gaps: bool
    levels: Int32s
    n_levels: int


class Nodes(Struct):
    """A tree's arrays, as `tree.Tree` describes them."""

    splits: Splits
    statistics: Statistics
    value_starts: Int32s
    value_channels: Int32s
    values: Floats
    level_starts: Int32s
    levels: Int32s
    n_nodes: int


class Growth(Struct):
    """All that one thread needs to grow trees."""

    columns: Columns
    rules: Rules
    node: Node
    batch: Batch
    best: Best
    tree: Nodes
    stop: Int64s

    # These three have two halves. A node's rows lie in the half that the parity of its depth picks, class by class,
    # and move to the other at a split.
    rows: Int32s
    labels: Int32s
    masses: Int64s
    entries: Entries
    words: Int64s
    streams: Int64s
    stream_length: int
    weight_unit: float
    total_weight: float

    frames: Frames
    n_frames: int
    node_budget: int
    decrease: float  # in impurity, by the last split
    frontier: Entries
    n_frontier: int
    n_leaves: int
    next_frame: int

    unsettled: Int32s  # nodes whose threshold is still a pair of rows
    n_unsettled: int

    column_order: Int64s
    swaps: Int64s
    level_masses: Int64s
    level_targets: Int64s
    level_moments: Floats
    levels_seen: Int64s
    doubtful: Orderings
    n_doubtful: int
    carried: Int64s
    remainder: Int64s
    sort_stack: Int64s
    digit_counts: Int32s
    n_stamps: int
    stamps: Int64s
    places: Int32s
    sides: Bytes
    target_ranks: Int32s
    sorted_targets: Floats
    fenwick: Entries
    cut_gains: Floats
    n_entries: int
    first_cut: int
    n_distinct: int

    grow_node: Routine
    summarise: Routine
    constrain: Routine
    find_split: Routine
    survey: Routine
    aim: Routine
    assess: Routine
    order_levels: Routine
    order_slots: Routine
    load_levels: Routine
    keep_levels: Routine
    search: Routine
    load_rows: Routine
    count_rows: Routine
    bucket_rows: Routine
    add_rows: Routine
    add_row_losses: Routine
    note_doubts: Routine
    refine: Routine
    collect: Routine
    draw_cut: Routine
    sort: Routine
    sweep: Routine
    fill_slots: Routine
    measure_cuts: Routine
    score: Routine
    restrict: Routine
    choose: Routine
    route_by_rank: Routine
    settle: Routine
    route_by_value: Routine
    route_by_level: Routine
    bound_children: Routine
