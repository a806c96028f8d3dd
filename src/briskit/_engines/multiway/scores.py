"""Information gain and gain ratio, and the choice of a column by them.

With f(x) = x log x, the entropy of some weights, times their sum, is f(sum) less the sum of their f. So when a cell
joins a side, only the terms of its own class change, and the logarithms of eight cells can be taken at once.
"""

import math
from math import inf
from typing import Any

from briskit._engines.multiway.cells import ranks_at
from briskit._engines.multiway.state import NO_SPLIT, TOLERANCE, Growth
from briskit._engines.multiway.values import CLOSE
from briskit._engines.trees.state import CATEGORICAL
from briskit._runtime.crew import share
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load, store, take
from briskit._runtime.lanes import (
    WIDTH,
    bits,
    count_bits,
    float_lanes,
    int32_lanes,
    lane_numbers,
    larger,
    largest,
    log,
    mask_of,
    smaller,
    smallest,
    total,
    where,
)
from briskit._runtime.structs import call, is_set, tail

_LOG_2 = math.log(2)
_CELLS_WORTH_THREADS = 500
_NEARLY_THE_MEAN = 1e-3
_SHARE_OF_A_SIDE, _ENOUGH_FOR_A_SIDE = 0.1, 25.0


@inlined
def _f(weights: Any) -> Any:
    return where(weights < TOLERANCE, 0.0, weights * log(weights))


@inlined
def _f_of_one(weight: float) -> float:
    return weight * math.log(weight) if weight >= TOLERANCE else 0.0


@routine
def choose(g: Growth, _: int) -> int:
    """ID3 takes the highest gain; C4.5 the highest gain ratio among the columns whose gain is at least the mean."""
    node, rules, scores, n_columns = g.node, g.rules, g.node.scores, g.columns.n_columns
    n_tasks = (n_columns + rules.columns_in_task - 1) // rules.columns_in_task
    share(g, g.score_columns, n_tasks, node.n_rows * n_columns > _CELLS_WORTH_THREADS)
    chosen, best, least_gain = NO_SPLIT, -1.0, -inf
    if rules.is_c45:
        gains, count = 0.0, 0
        for column in range(n_columns):
            counts = scores[column].is_possible & rules.counts_in_mean[column]
            gains, count = gains + where(counts, scores[column].gain, 0.0), count + counts
        best, least_gain = 0.0, where(count, gains / count - _NEARLY_THE_MEAN, inf)
    for column in range(n_columns):
        score = scores[column]
        merit = where(rules.is_c45, score.ratio, score.gain)
        if score.is_possible & (score.gain >= least_gain) & (merit - best > rules.tie):
            chosen, best = column, merit
    return chosen


@routine
def score_columns(g: Growth, task: int) -> int:
    """A row's ranks lie together, so a few columns are fetched in one pass."""
    node, rules, gathered, n_rows = g.node, g.rules, g.gathered, g.node.n_rows
    first, line = task * rules.columns_in_task, n_rows + WIDTH
    count = smaller(rules.columns_in_task, g.columns.n_columns - first)
    for i in range(0, n_rows, WIDTH):
        for offset in range(count):
            store(gathered, offset * line + i, ranks_at(g, first + offset, i))
    for column in range(first, first + count):
        keys, n_values = tail(gathered, (column - first) * line), rules.n_values[column]
        lows, highs = int32_lanes(n_values), int32_lanes(0)
        for i in range(0, n_rows, WIDTH):
            ranks = where(lane_numbers() < n_rows - i, load(keys, i), n_values)
            lows, highs = smaller(ranks, lows), larger(where(ranks < n_values, ranks, 0), highs)
        g.keys, g.lowest, node.scores[column].is_possible = keys, smallest(lows), 0
        if largest(highs) > g.lowest and not is_set(g.stop):
            g.n_cells = call(g.tabulate, g, largest(highs) - g.lowest + 1)
            for channel in range(0, node.n_channels, WIDTH):
                store(g.sums, channel, 0.0)
                store(g.latest_keys, channel, -1)
            call(g.score_levels if g.columns.kinds[column] == CATEGORICAL else g.score_cuts, g, column)
    return 0


@inlined
def _record(g: Growth, column: int, gain: float, known: float, of_branches: float) -> None:
    """`gain` is in nats times weight. The rows with a gap count as one more branch in the split's own information."""
    score, weight = g.node.scores[column], g.node.weight
    information = _f_of_one(weight) - of_branches - _f_of_one(weight - known)
    score.gain, score.ratio = gain / (_LOG_2 * weight), where(information > TOLERANCE, gain / information, 0.0)
    score.is_possible = 1


@routine
def score_levels(g: Growth, column: int) -> int:
    """A branch for each level, of which two must be heavy enough."""
    keys, channels, weights, n_cells = g.cell_keys, g.cell_channels, g.cell_weights, g.n_cells
    in_class, in_level, sums, level_sums, latest_keys = g.earlier, g.reached, g.sums, g.level_sums, g.latest_keys
    known, so_far, previous = 0.0, 0.0, -1
    for i in range(n_cells):  # the weight that came before each cell: in its level, and in its class there
        key, channel, weight = keys[i], channels[i], weights[i]
        in_class[i], in_level[i] = (
            where(latest_keys[channel] == key, level_sums[channel], 0.0),
            where(previous == key, so_far, 0.0),
        )
        level_sums[channel], so_far = in_class[i] + weight, in_level[i] + weight
        latest_keys[channel] = previous = key
        sums[channel], known = sums[channel] + weight, known + weight

    of_cells = of_branches = of_classes = float_lanes(0.0)
    least, n_heavy = g.rules.min_leaf - TOLERANCE, 0
    for i in range(0, n_cells, WIDTH):
        is_cell = lane_numbers() < n_cells - i
        added, cell, level = where(is_cell, load(weights, i), 0.0), load(in_class, i), load(in_level, i)
        of_cells += where(is_cell, _f(cell + added) - _f(cell), 0.0)
        of_branches += where(is_cell, _f(level + added) - _f(level), 0.0)
        n_heavy += count_bits(bits((level <= least) & (level + added > least)))
    if n_heavy >= 2:
        for channel in range(0, g.node.n_channels, WIDTH):
            of_classes += _f(load(sums, channel))
        gain = _f_of_one(known) - total(of_classes) - total(of_branches) + total(of_cells)
        _record(g, column, gain, known, total(of_branches))
    return 0


@routine
def score_cuts(g: Growth, column: int) -> int:
    """The cut of the highest gain. C4.5 asks more weight of each side, and charges for the number of cuts it tried."""
    keys, channels, weights, n_cells = g.cell_keys, g.cell_channels, g.cell_weights, g.n_cells
    changes, sides, sums, rules, known = g.earlier, g.reached, g.sums, g.rules, 0.0
    for i in range(n_cells):
        channel, weight = channels[i], weights[i]
        before, known = sums[channel], known + weight
        sums[channel], changes[i], sides[i] = before + weight, before, known
    least, wanted = rules.min_leaf, _SHARE_OF_A_SIDE * known / rules.n_classes
    if rules.is_c45 and wanted - least >= TOLERANCE:
        least = smaller(wanted, _ENOUGH_FOR_A_SIDE)

    n_cuts, close_ranks = 0, rules.close_ranks[column]
    values = tail(rules.values, rules.value_starts[column] + g.lowest)
    store(keys, n_cells, 0)  # what is read beyond the cells
    for i in range(0, n_cells, WIDTH):
        before, whole, left = load(changes, i), take(sums, channels, i, 1), load(sides, i)
        after = before + load(weights, i)
        store(changes, i, _f(after) - _f(before) + (_f(whole - after) - _f(whole - before)))
        steps = load(keys, i + 1) - load(keys, i)
        cuts = bits((lane_numbers() < n_cells - i) & (steps > 0) & (smaller(left, known - left) > least - TOLERANCE))
        if close_ranks and cuts & bits(steps <= close_ranks):
            cuts &= bits(take(values, keys, i, 1) + CLOSE < take(values, keys, i + 1, 1))
        store(sides, i, where(mask_of(cuts), _f(left) + _f(known - left), inf))
        n_cuts += count_bits(cuts)

    tie = rules.tie * _LOG_2 * g.node.weight
    running, best, to_beat = _f_of_one(known), -1, where(rules.is_c45, tie, -inf)
    for i in range(n_cells):
        running += changes[i]
        if running - sides[i] > to_beat:
            best, to_beat = i, running - sides[i] + tie
    if best >= 0:
        gain = to_beat - tie - math.log(n_cuts) * rules.is_c45
        if gain >= tie or not rules.is_c45:
            _record(g, column, gain, known, sides[best])
            g.node.scores[column].below, g.node.scores[column].above = g.lowest + keys[best], g.lowest + keys[best + 1]
    return 0
