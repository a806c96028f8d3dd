"""What the kernels that grow and prune a tree share.

A node's rows lie side by side in one list, with their weights. A split sorts them by branch and puts those with a gap
last. A child of a split without gaps is then a piece of that list. Any other child is copied to the *top* of the list
when its turn comes, together with its share of each row that has a gap.

A column is scored from *cells*: weights that have a rank and a class, in order of rank. A node's classes are numbered
afresh as *channels*, so a deep node costs the same however many classes there are.
"""

from typing import Annotated, Any

import numpy as np

from briskit._engines.trees.state import Columns
from briskit._runtime.crew import Crew
from briskit._runtime.structs import Bytes, Floats, Int32s, Int64s, Routine, Struct

TOLERANCE = 1e-6  # J48 takes weights and gains that are closer than this as equal
NO_SPLIT = -1  # in place of a column, or of a node of the plan
MOST_DIGIT_BITS, MOST_SLOTS, COPIES = 11, 1 << 16, 4


def _record(integers: str, floats: str) -> np.dtype:
    return np.dtype([(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()])


# A node that waits for its turn. Its rows are those from `start` to `end`, and a `share` of each from `gap_start` to
# `gap_end`. `owner` is its parent in the tree or, in pruning, the frame to whose `errors` it adds its own.
FRAME = _record(
    "start end gap_start gap_end top branch is_heaviest depth owner plan stage heaviest",
    "share errors as_leaf as_branch",
)
# The best split of a column. On a number, it lies between the ranks `below` and `above`.
SCORE = _record("is_possible below above", "gain ratio")
BRANCH = _record("level end", "weight")
GROWN = _record("parent branch column first_class", "threshold")
# A split that is known already. `first` and `end` delimit its `Growth.children`.
PLANNED = _record("column branch first end", "threshold")

Frames = Annotated[Any, FRAME]
Scores = Annotated[Any, SCORE]
Branches = Annotated[Any, BRANCH]
Grown = Annotated[Any, GROWN]
Plan = Annotated[Any, PLANNED]


class Rules(Struct):
    labels: Int32s
    n_values: Int64s  # of each column: its levels, or its distinct numbers. Any other rank is a gap
    values: Floats  # the distinct numbers of each column, in order, from its place in `value_starts`
    value_starts: Int64s
    close_ranks: Int64s  # for each column: values that are too close to be parted are at most so many ranks apart
    row_weights: Floats
    least_part: float  # a smaller part of a row is not shared out again, but follows the heaviest branch
    is_c45: bool
    tie: float  # a gain must be this much higher to be better
    min_leaf: float
    max_depth: int
    n_classes: int
    counts_in_mean: Bytes  # for each column
    columns_in_task: int
    log_confidence: float
    deviations: float  # the normal quantile of that confidence
    raises: bool


class Node(Struct):
    """The node whose turn it is."""

    rows: Int32s  # these three have an item for each row, and eight more that are safe to read
    weights: Floats
    channels: Int32s
    start: int
    n_rows: int
    top: int
    depth: int
    plan: int

    n_channels: int
    classes: Int32s  # these two by channel
    totals: Floats
    channel_of: Int32s  # by class; -1 between nodes
    weight: float
    errors: float  # the weight outside the heaviest class

    scores: Scores
    column: int
    threshold: float
    cut: int  # the ranks up to it take branch 0
    heaviest: int  # its child in the plan that gets the most weight


class Growth(Struct):
    """One thread's memory. All threads score columns; only the first has the fields from `rows` on."""

    crew: Crew
    number: int
    lead: Routine
    stop: Int64s
    columns: Columns
    rules: Rules
    node: Node

    gathered: Int32s  # the node's ranks in a few columns
    keys: Int32s  # those of one column
    lowest: int
    items: Int64s  # two halves, between which sorting moves (key, place) pairs
    in_order: Int64s
    counts: Int32s
    slots: Floats  # all zero between columns
    n_cells: int
    cell_keys: Int32s
    cell_channels: Int32s
    cell_weights: Floats
    earlier: Floats  # these two are the memory of `items`
    reached: Floats
    sums: Floats  # these three by channel
    level_sums: Floats
    latest_keys: Int32s

    rows: Int32s
    weights: Floats
    branches: Branches
    frames: Frames
    n_frames: int
    owner: int  # these two are for the frames of a node's children
    stage: int
    grown: Grown
    n_grown: int
    classes: Int32s
    class_weights: Floats
    n_class_weights: int
    plan: Plan
    children: Int64s

    list_values: Routine
    place_threshold: Routine
    score_columns: Routine
    tabulate: Routine
    sort: Routine
    score_cuts: Routine
    score_levels: Routine
    choose: Routine
    enter: Routine
    tally: Routine
    part: Routine
    part_at_cut: Routine
    part_by_level: Routine
