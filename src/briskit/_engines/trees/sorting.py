"""Sorting inside a kernel, where NumPy's is out of reach."""

from math import nan

from briskit._engines.trees.state import Growth
from briskit._runtime.jit import routine
from briskit._runtime.random import random_below

_SHORT_RUN = 12


@routine
def sort_entries(g: Growth, count: int) -> int:
    """Sort the node's first `count` entries by value: quicksort without branches, then insertion within short runs."""
    entries, stack = g.node.entries, g.sort_stack
    in_order = 1
    while in_order < count and entries[in_order - 1].value <= entries[in_order].value:
        in_order += 1
    if in_order >= count:
        return 0
    start, end, n_stacked, n_pivots = 0, count, 0, 0
    while end - start > _SHORT_RUN or n_stacked:
        if end - start <= _SHORT_RUN:
            n_stacked -= 2
            start, end = stack[n_stacked], stack[n_stacked + 1]
            continue
        n_pivots += 1
        pivot = entries[start + random_below(count, n_pivots, end - start)].value
        # Rows below the pivot go first. If there are none, those equal to it do, and are done: ties cost one pass.
        middle, tie = start, nan
        while middle == start:
            for i in range(start, end):
                value, item = entries[i].value, entries[i].item
                entries[i].value, entries[i].item = entries[middle].value, entries[middle].item
                entries[middle].value, entries[middle].item = value, item
                middle += (value < pivot) | (value == tie)
            found_ties, tie = tie == pivot, pivot
        if found_ties:
            start = middle
        elif middle - start < end - middle:  # the longer part waits, which bounds the stack
            stack[n_stacked], stack[n_stacked + 1], end, n_stacked = middle, end, middle, n_stacked + 2
        else:
            stack[n_stacked], stack[n_stacked + 1], start, n_stacked = start, middle, middle, n_stacked + 2
    for i in range(1, count):
        value, item, at = entries[i].value, entries[i].item, i
        while at and entries[at - 1].value > value:
            entries[at].value, entries[at].item = entries[at - 1].value, entries[at - 1].item
            at -= 1
        entries[at].value, entries[at].item = value, item
    return 0
