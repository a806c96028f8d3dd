"""The tasks that give rows their nearest centres, and move centres to their rows, for any kind of table.

After Hamerly (2010), a row is measured again only once the centres have moved far enough to use up its slack; and only
a row that changes its cluster changes the tallies.
"""

import math

import numpy as np

from briskit._engines.kmeans.screen import rank
from briskit._engines.kmeans.state import (
    LIST_PADDING,
    Hand,
    Job,
    blocks_of,
    end_list,
    enter,
    lanes_below,
    list_all,
    part_of,
)
from briskit._engines.kmeans.vectors import as_doubles, as_labels, as_singles, first_cells
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, load_panel, store, store_where, take
from briskit._runtime.lanes import (
    PANEL,
    WIDTH,
    absolute,
    bits,
    count_bits,
    float_lanes,
    fused,
    lane_numbers,
    lowest_bit,
    panel_of,
    partitioned,
    smaller,
    square_root,
    total,
    where,
)
from briskit._runtime.structs import Floats, call, size, tail

# Slack is float32, and always rounded down.
_SHRINK, _LEAST_SLACK, _MOST_SLACK = 1 - 2.0**-22, 1e-37, 1e38
_GROW = 1 + 1e-9  # more than float64 can be wrong by in a distance
_ROWS_FOR_EACH_UNSURE = 8
_MOST_WEAR = 1e4  # times what is left in a tally, whose last four digits may then be lost


@routine
def _decide(hand: Hand, first: int) -> None:
    """The nearest centres of a panel, in float64."""
    call(hand.measure, hand, first)
    best, second, nearest = load_panel(hand.squares, 0), panel_of(np.inf), panel_of(0.0)
    for centre in range(1, hand.job.n_centres):
        best, second, nearest = rank(load_panel(hand.squares, centre * PANEL), centre, best, second, nearest)
    if bits(best < np.inf) != lanes_below(PANEL):
        hand.job.is_faulty = True
    store(hand.found, first, as_labels(nearest))
    if size(hand.job.slack):
        lower, upper = as_singles(smaller(second, _MOST_SLACK)), as_singles(best + _LEAST_SLACK)
        store(hand.margins, first, square_root(lower) * _SHRINK**2 - square_root(upper))


@routine
def _find(hand: Hand, count: int) -> None:
    """Fill `found` and `margins` for the listed rows. Those that the screen is unsure of go on a second list."""
    start, end, listed = 0, count, hand.listed
    if hand.screen:
        start = end = hand.job.block + LIST_PADDING
        for first in range(0, count, PANEL):
            unsure = call(hand.screen, hand, first) & lanes_below(count - first)
            while unsure:
                hand.spare[end - start], listed[end] = first + lowest_bit(unsure), listed[first + lowest_bit(unsure)]
                end += 1
                unsure &= unsure - 1
        if end > start:
            end_list(hand, end)
        if hand.finer_screen and (end - start) * _ROWS_FOR_EACH_UNSURE > count + 4 * PANEL:
            hand.screen = hand.finer_screen
    for first in range(start, end, PANEL):
        _decide(hand, first)
    for at in range(start, end if hand.screen else 0):
        hand.found[hand.spare[at - start]], hand.margins[hand.spare[at - start]] = hand.found[at], hand.margins[at]


@routine
def place(hand: Hand, task: int) -> int:
    """Measure every row."""
    job, hand.part = hand.job, part_of(hand.job, task)
    for block in blocks_of(job, hand.part):
        count = enter(hand, block)
        list_all(hand, count)
        _find(hand, count)
        for at in range(0, count, PANEL):
            store_where(job.labels, hand.first_row + at, load_panel(hand.found, at), lanes_below(count - at))
            if size(job.slack):
                store(job.slack, hand.first_row + at, load_panel(hand.margins, at))
        if hand.add:
            hand.clusters, hand.sign = hand.found, 1.0
            call(hand.add, hand, count)
    return 0


@routine
def revisit(hand: Hand, task: int) -> int:
    """Measure the rows whose slack is used up."""
    job, hand.part = hand.job, part_of(hand.job, task)
    listed, found, margins, left, drifts = hand.listed, hand.found, hand.margins, hand.spare, job.drifts
    for block in blocks_of(job, hand.part):
        count, n_listed, n_moved = enter(hand, block), 0, 0
        labels, slack = tail(job.labels, hand.first_row), tail(job.slack, hand.first_row)
        for at in range(0, count, WIDTH):
            used = float_lanes(drifts[0]) if size(drifts) == 2 else take(drifts, labels, at, 1)  # two lose alike
            rest = (as_doubles(load(slack, at)) - used) * _SHRINK
            store(slack, at, as_singles(rest))
            due = ~bits(rest > _LEAST_SLACK) & lanes_below(min(count - at, WIDTH))
            store(listed, n_listed, partitioned(lane_numbers() + at, due))
            n_listed += count_bits(due)
        if not n_listed:
            continue
        end_list(hand, n_listed)
        _find(hand, n_listed)
        for at in range(n_listed):
            row, label = listed[at], found[at]
            slack[row] = margins[at]
            if label != labels[row]:
                listed[n_moved], found[n_moved], left[n_moved], labels[row] = row, label, labels[row], label
                n_moved += 1
        if hand.add:
            hand.clusters, hand.sign = found, 1.0
            call(hand.add, hand, n_moved)
            hand.clusters, hand.sign = left, -1.0
            call(hand.add, hand, n_moved)
    return 0


@routine
def recount(hand: Hand, part: int) -> int:
    """Add every row to the tallies, by its label."""
    hand.part, hand.sign = part, 1.0
    for block in blocks_of(hand.job, part):
        count = enter(hand, block)
        list_all(hand, count)
        hand.clusters = tail(hand.job.labels, hand.first_row)
        call(hand.add, hand, count)
    return 0


@inlined
def _merged(job: Job, at: int) -> Floats:
    """Eight sums, over the parts in order."""
    sums = float_lanes(0.0)
    for place in range(at, size(job.tallies), job.n_centres * job.line):
        sums += load(job.tallies, place)
    return sums


@routine
def average(hand: Hand, cluster: int) -> int:
    """The cluster's mean, mass and move. A centre keeps its cell in a column where its rows have none."""
    job, n_columns = hand.job, hand.job.n_columns
    mass = taken_size = taken_mass = 0.0
    for at in range(cluster, size(job.wear) // 2, job.n_centres):
        mass += job.tallies[at * job.line + n_columns]
        taken_size, taken_mass = taken_size + job.wear[2 * at], taken_mass + job.wear[2 * at + 1]
    prior = job.priors[cluster] if size(job.priors) else 0.0
    sizes = move = float_lanes(0.0)
    for column in range(0, n_columns, WIDTH):
        count, at = min(WIDTH, n_columns - column), cluster * n_columns + column
        old, sums, known = (
            first_cells(job.centres, at, count, 0.0),
            _merged(job, cluster * job.line + column),
            float_lanes(mass),
        )
        if job.has_gaps:
            known = _merged(job, cluster * job.line + (job.line >> 1) + column)
            sums = sums * (mass / known)
        is_cell = lane_numbers() < count
        new = where(is_cell & (known > 0), fused(old, prior, sums) / (prior + mass), old)
        store_where(job.means, at, new, lanes_below(count))
        move, sizes = fused(new - old, new - old, move), sizes + where(is_cell, absolute(sums), 0.0)
    job.masses[cluster], job.moves[cluster] = mass, total(move)
    if taken_mass > _MOST_WEAR * mass or taken_size > _MOST_WEAR * total(sizes):
        job.is_worn = True
    if mass <= 0:
        job.has_empty = True
    return 0


@kernel
def adopt_means(job: Job) -> float:
    """They trade places with the centres. Returns the sum of the squared moves.

    A row loses slack by the move of its own centre, and by the longest of any other.
    """
    job.centres, job.means, moves, drifts = job.means, job.centres, job.moves, job.drifts
    longest = second = shift = 0.0
    for cluster in range(size(moves)):
        longest, second = max(longest, moves[cluster]), max(second, min(longest, moves[cluster]))
        shift += moves[cluster]
    for cluster in range(size(moves)):
        other = second if moves[cluster] == longest else longest
        drifts[cluster] = (math.sqrt(moves[cluster]) + math.sqrt(other)) * _GROW
    return shift
