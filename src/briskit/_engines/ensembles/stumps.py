"""One stump after another for two classes, as AdaBoost asks: only the weights change, so each column is sorted once.

A round runs down the sorted rows, eight orderings at a time, and scores every cut. Masses, gains and ties are those of
the tree engine, so a stump is the one that it would grow.
"""

from math import frexp, inf, nan

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.recipe import Loss, Recipe
from briskit._engines.trees.routing import between, value_at
from briskit._engines.trees.state import (
    CATEGORICAL,
    FLAG_BITS,
    FULL_MASS,
    GAPS_FIRST,
    GAPS_GO_LEFT,
    NO_GAIN,
    PERFECT_GAIN,
    PLAIN,
    SPLIT,
    STATISTICS,
    WITH_GAPS,
    Columns,
    Nodes,
)
from briskit._engines.trees.tree import Tree
from briskit._runtime import run_tasks
from briskit._runtime.jit import kernel, routine
from briskit._runtime.lane_memory import gather, load, store, take
from briskit._runtime.lanes import WIDTH, float_lanes, int64_lanes, larger, mask_of, smaller, to_float, where
from briskit._runtime.random import random_below
from briskit._runtime.structs import Bytes, Floats, Int32s, Int64s, Struct, entry, size, tail

_CELLS_WORTH_THREADS = 600_000
_ROUNDER = 1.5 * 2.0**52  # adding it drops a float's fraction


class _Search(Struct):
    columns: Columns
    labels: Bytes
    masses: Int64s  # by row, negative for the first class
    mass: int
    second_mass: int
    # A lane is one ordering of a column, and a group is eight lanes. A column with gaps has them last, and then first.
    first_lanes: Int64s  # by column
    lane_columns: Int64s
    lane_variants: Int64s
    rows: Int32s  # by group, place and lane
    cuts: Bytes  # by group and place: a bit for each lane whose next row has another value
    gains: Floats  # these two by lane, of its best cut
    places: Int64s
    column_order: Int64s
    tree: Nodes


def suits_stumps(columns: Columns, recipe: Recipe) -> bool:
    """Whether `StumpGrower` can follow the recipe, given two classes."""
    is_default = recipe == Recipe(Loss.GINI, columns.n_columns, max_depth=1)
    has_only_numbers = not columns.is_sparse and CATEGORICAL not in columns.kinds
    return is_default and has_only_numbers and bool(_count_lanes(columns).any())


def _count_lanes(columns: Columns) -> NDArray[np.int64]:
    return (columns.kinds == PLAIN) + 2 * (columns.kinds == WITH_GAPS).astype(np.int64)


class StumpGrower:
    """`columns` are ranked, and `labels` hold both 0 and 1."""

    def __init__(self, columns: Columns, labels: np.ndarray, n_threads: int) -> None:
        n_rows, counts = len(labels), _count_lanes(columns)
        self._n_groups = n_groups = -(-int(counts.sum()) // WIDTH)
        self._n_threads = n_threads if n_rows * n_groups * WIDTH > _CELLS_WORTH_THREADS else 1
        first_lanes, owners = np.append(0, np.cumsum(counts)), np.repeat(np.arange(columns.n_columns), counts)
        variants = np.arange(len(owners)) - first_lanes[owners]
        self._search = search = _Search(columns=columns, labels=labels.astype(np.uint8), first_lanes=first_lanes)
        search.lane_columns, search.lane_variants = (np.resize(each, n_groups * WIDTH) for each in (owners, variants))
        search.rows, search.cuts = np.empty(n_groups * n_rows * WIDTH, np.int32), np.zeros(n_groups * n_rows, np.uint8)
        search.gains, search.places = np.empty(n_groups * WIDTH), np.empty(n_groups * WIDTH, np.int64)
        search.masses, search.column_order = np.empty(n_rows, np.int64), np.empty(columns.n_columns, np.int64)
        search.tree = Nodes(
            splits=np.zeros(3, SPLIT),
            statistics=np.zeros(3, STATISTICS),
            value_starts=np.zeros(4, np.int32),
            value_channels=np.zeros(4, np.int32),
            values=np.zeros(4),
            n_nodes=3,
        )
        scratch = np.empty((min(self._n_threads, n_groups), (WIDTH + 1) * n_rows + 3), np.int32)
        sort = entry(_sort_group)
        run_tasks(lambda group, worker: sort(search, group, scratch[worker]), n_groups, self._n_threads)

    def grow(self, weights: NDArray[np.float64], seed: int) -> tuple[Tree, NDArray[np.uint8]]:
        """The best stump for weights that are all above zero, and the class that it gives each row."""
        search, score, answers = self._search, entry(_score_group), np.empty(len(weights), np.uint8)
        scale = FULL_MASS / 2.0 ** frexp(weights.sum())[1]
        entry(_weigh)(search, weights, scale)
        run_tasks(lambda group, _: score(search, group), self._n_groups, self._n_threads)
        entry(_split)(search, seed, 1 / scale, answers)
        return Tree.copy_of(search.tree, n_channels=2, has_levels=False), answers


@kernel
def _sort_group(search: _Search, group: int, scratch: Int32s) -> None:
    """A counting sort by rank."""
    columns, n_rows = search.columns, size(search.labels)
    keys, counts, gap = scratch, tail(scratch, n_rows * WIDTH), columns.rank_gap
    rows, cuts = tail(search.rows, group * n_rows * WIDTH), tail(search.cuts, group * n_rows)
    chosen, stride = load(search.lane_columns, group * WIDTH), columns.n_columns * columns.rank_width
    last_keys = gather(columns.n_distinct, chosen, WIDTH) + 1
    gap_keys = where(load(search.lane_variants, group * WIDTH) == GAPS_FIRST, 0, last_keys)
    for row in range(n_rows):
        ranks = gather(tail(columns.ranks, row * stride), chosen * columns.rank_width, WIDTH) & gap
        store(keys, row * WIDTH, where(ranks == gap, gap_keys, ranks + 1))
    for lane in range(WIDTH):
        n_keys, place = columns.n_distinct[search.lane_columns[group * WIDTH + lane]] + 2, 0
        for key in range(n_keys):
            counts[key] = 0
        for row in range(n_rows):
            counts[keys[row * WIDTH + lane]] += 1
        for key in range(n_keys):
            counts[key], place = place, place + counts[key]
            if place:
                cuts[place - 1] |= 1 << lane
        for row in range(n_rows):
            key = keys[row * WIDTH + lane]
            rows[counts[key] * WIDTH + lane] = row
            counts[key] += 1


@kernel
def _weigh(search: _Search, weights: Floats, scale: float) -> None:
    masses, labels, total, second = search.masses, search.labels, 0, 0
    for row in range(size(weights)):
        mass = int(larger(weights[row] * scale, 1.0))
        masses[row] = where(labels[row] > 0, mass, -mass)
        total, second = total + mass, second + mass * labels[row]
    search.mass, search.second_mass = total, second


@kernel
def _score_group(search: _Search, group: int) -> None:
    masses, mass, n_rows, share = search.masses, search.mass, size(search.labels), search.second_mass / search.mass
    rows, cuts = tail(search.rows, group * n_rows * WIDTH), tail(search.cuts, group * n_rows)
    scale = PERFECT_GAIN / (share * ((mass - search.second_mass) / mass))
    left = second = top_place = int64_lanes(0)
    top = float_lanes(NO_GAIN)
    for place in range(n_rows - 1):
        signed = take(masses, rows, place * WIDTH, 1)
        left, second = left + larger(signed, 0 - signed), second + larger(signed, 0)
        excess = to_float(second) - to_float(left) * share
        gain = excess * excess / (to_float(left) * to_float(mass - left)) * scale + _ROUNDER
        is_better = mask_of(cuts[place]) & (gain > top)
        top, top_place = where(is_better, gain, top), where(is_better, place, top_place)
    store(search.gains, group * WIDTH, top)
    store(search.places, group * WIDTH, top_place)


@kernel
def _split(search: _Search, seed: int, weight_unit: float, answers: Bytes) -> None:
    """Among equal gains the column drawn first wins."""
    columns, order, masses, n_rows = search.columns, search.column_order, search.masses, size(answers)
    for column in range(columns.n_columns):
        order[column] = column
    best, top = 0, NO_GAIN
    for n_drawn in range(columns.n_columns):
        pick = n_drawn + random_below(seed, n_drawn, columns.n_columns - n_drawn)
        column, order[pick] = order[pick], order[n_drawn]
        for lane in range(search.first_lanes[column], search.first_lanes[column + 1]):
            if search.gains[lane] > top:
                best, top = lane, search.gains[lane]

    rows, n_left = tail(search.rows, best // WIDTH * n_rows * WIDTH + best % WIDTH), search.places[best] + 1
    left = second = 0
    for place in range(n_left):
        signed = masses[rows[place * WIDTH]]
        left, second = left + abs(signed), second + larger(signed, 0)
    tree, right = search.tree, search.mass - left
    _describe(tree, 0, search.mass, search.second_mass, n_rows, weight_unit)
    tree.value_starts[1] = 0
    on_the_left = _describe(tree, 1, left, second, n_left, weight_unit)
    on_the_right = _describe(tree, 2, right, search.second_mass - second, n_rows - n_left, weight_unit)
    for place in range(n_rows):
        answers[rows[place * WIDTH]] = where(place < n_left, on_the_left, on_the_right)

    column, root = search.lane_columns[best], tree.splits[0]
    below, above = (
        value_at(columns, rows[(n_left - 1) * WIDTH], column),
        value_at(columns, rows[n_left * WIDTH], column),
    )
    gaps_go_left = where(columns.kinds[column] == WITH_GAPS, search.lane_variants[best] == GAPS_FIRST, left > right)
    root.threshold, root.right = between(larger(below, -inf), smaller(above, inf)), 2
    root.column = column << FLAG_BITS | gaps_go_left * GAPS_GO_LEFT


@routine
def _describe(tree: Nodes, node: int, mass: int, second: int, n_rows: int, weight_unit: float) -> int:
    """Write the node as a leaf, and return its class."""
    at, impurity, statistics = tree.value_starts[node], 0.0, tree.statistics[node]
    for label in range(2):
        own = where(label > 0, second, mass - second)
        if own:
            tree.value_channels[at], tree.values[at] = label, own / mass
            at, impurity = at + 1, impurity + own / mass * ((mass - own) * (1 / mass))
    statistics.weight, statistics.impurity, statistics.n_rows = mass * weight_unit, impurity, n_rows
    tree.value_starts[node + 1], tree.splits[node].threshold = at, nan
    return int(second / mass > (mass - second) / mass)
