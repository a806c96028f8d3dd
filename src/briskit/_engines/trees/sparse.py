"""Sparse columns in the sorted search. Only a node's non-zero values are sorted; one entry stands for all its zeros."""

from math import inf

from briskit._engines.trees.routing import move_rows
from briskit._engines.trees.state import GAPS_FIRST, Growth
from briskit._engines.trees.sweep import ALL_OTHER_ROWS
from briskit._runtime.jit import routine
from briskit._runtime.lane_memory import load
from briskit._runtime.lanes import WIDTH, bits, smaller, where
from briskit._runtime.structs import size

_STEPS_OF_A_LOOKUP = 16  # what a binary search costs, in steps of a scan


@routine
def survey_rows(g: Growth, _: int) -> int:
    """Note each row's place in the node. Where it pays, stamp the columns that the rows store, and return the stamp."""
    columns, rows, n_rows, places, stamps = g.columns, g.node.rows, g.node.n_rows, g.places, g.stamps
    for i in range(n_rows):
        places[rows[i]] = i
    n_stored = size(columns.doubles)
    cost_of_a_column = _STEPS_OF_A_LOOKUP + smaller(n_stored / columns.n_columns, n_rows * _STEPS_OF_A_LOOKUP)
    if 4 * n_rows * n_stored / size(places) > g.rules.columns_to_try * cost_of_a_column:
        return 0
    stamp = g.n_stamps = g.n_stamps + 1
    for i in range(n_rows):
        for at in range(columns.row_starts[rows[i]], columns.row_starts[rows[i] + 1]):
            stamps[columns.row_columns[at]] = stamp
    return stamp


@routine
def _stored_entries(g: Growth, column: int, variant: int) -> int:
    """Make an entry for each of the node's rows that the column stores: by scanning it, or by looking each row up."""
    node, columns = g.node, g.columns
    rows, entries, n_rows, places = node.rows, node.entries, node.n_rows, g.places
    stored, values, by_value = columns.sparse_rows, columns.doubles, columns.by_value
    start, end = columns.sparse_starts[column], columns.sparse_starts[column + 1]
    gap, n_entries = where(variant == GAPS_FIRST, -inf, inf), 0
    scan = end - start < n_rows * _STEPS_OF_A_LOOKUP
    for step in range(where(scan, end - start, n_rows)):
        if scan:
            at = by_value[start + step]
            i = smaller(places[stored[at]], n_rows - 1)  # stale unless the row is in this node
        else:
            at, i, length = start, step, end - start
            while length > 1:
                at += where(stored[at + (length >> 1)] <= rows[i], length >> 1, 0)
                length -= length >> 1
        entries[n_entries].value, entries[n_entries].item = where(values[at] == values[at], values[at], gap), i
        n_entries += rows[i] == stored[at]
        if n_entries == n_rows:
            break
    return n_entries


@routine
def collect_sparse(g: Growth, lane: int) -> int:
    node, remainder = g.node, g.remainder
    labels, masses, entries = node.labels, node.masses, node.entries
    n_entries = _stored_entries(g, g.batch.columns[lane], g.batch.variants[lane])
    if n_entries == 0 or n_entries == node.n_rows:
        return n_entries
    if g.measure_cuts:  # medians need every row
        for i in range(node.n_rows):
            g.sides[i] = 0
        for at in range(n_entries):
            g.sides[entries[at].item] = 1
        for i in range(node.n_rows):
            if not g.sides[i]:
                entries[n_entries].value, entries[n_entries].item = 0.0, i
                n_entries += 1
        return n_entries
    for channel in range(node.n_channels):
        remainder[channel] = where(channel < node.end_target, node.totals[channel], node.n_rows)
    for at in range(n_entries):
        remainder[node.channel_of[labels[entries[at].item]] // WIDTH] -= masses[entries[at].item]
    for channel in range(node.n_weights, node.n_channels):
        first, amount = (channel - node.n_weights) * g.stream_length, 0
        for at in range(n_entries):
            amount += node.streams[first + entries[at].item]
        remainder[channel] -= amount
    at = n_entries
    while at and entries[at - 1].value > 0:  # a scan leaves the entries in order; keep them so
        entries[at] = entries[at - 1]
        at -= 1
    entries[at].value, entries[at].item = 0.0, ALL_OTHER_ROWS
    return n_entries + 1


@routine
def route_sparse(g: Growth, _: int) -> int:
    node, best, sides = g.node, g.best, g.sides
    entries = node.entries
    zeros_go_left, best.has_gaps = best.threshold >= 0, False
    for i in range(node.n_rows):
        sides[i] = zeros_go_left
    for at in range(_stored_entries(g, best.column, best.variant)):
        value = entries[at].value
        sides[entries[at].item] = value <= best.threshold and value < inf
        best.has_gaps |= value == inf or value == -inf
    n_left = 0
    for i in range(0, node.n_rows, WIDTH):
        n_left = move_rows(g, i, n_left, bits(load(sides, i) > 0))
    return n_left
