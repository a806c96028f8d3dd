"""The second step: sets of cores that are joined by chains of neighbours.

Cores are joined within each leaf, then within each node, level by level upwards. By then a dense region's leaves and
nodes are each one set, and two that are in the same set are passed over, however many pairs they hold.
"""

import numpy as np

from briskit._engines.density.leaves import Layout, by_place, by_row, lanes_of
from briskit._engines.density.sets import flatten, root_of, unite
from briskit._engines.density.state import LEVEL_BITS, Walk, slot_of
from briskit._engines.density.walking import find_hits, walk_down
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lanes import PANEL, lowest_bit
from briskit._runtime.structs import Int32s, entry

_WITHIN_LEAVES = -1
_LOWEST, _HIGHEST = -1, 2**31 - 1


def join_cores(layout: Layout, is_core: np.ndarray) -> np.ndarray:
    """A number below the count of rows for each, which two cores share if they are joined."""
    cores = lanes_of(by_place(layout.rows, is_core, False))
    parents = np.arange(len(cores) * PANEL, dtype=np.int32)
    leaf_lows, leaf_highs = np.zeros((2, len(cores)), np.int32)
    lows, highs = layout.by_child(leaf_lows, np.minimum), layout.by_child(leaf_highs, np.maximum)
    fields = {"cores": cores, "joined": np.zeros_like(cores), "parents": parents, "lows": lows, "highs": highs}
    run = layout.walks(layout.rows, visit=_visit, **fields)
    for level in range(_WITHIN_LEAVES, len(layout.rows.firsts)):
        if level > 0:
            run(entry(_summarise), leaf_lows, leaf_highs)
            lows[:], highs[:] = layout.by_child(leaf_lows, np.minimum), layout.by_child(leaf_highs, np.maximum)
        run(entry(_join), level)
    entry(flatten)(parents)
    return by_row(layout.rows, parents)


@kernel
def _summarise(walk: Walk, start: int, end: int, lows: Int32s, highs: Int32s) -> None:
    """Low equals high if a leaf's cores are one set, and is above it if there are none."""
    for leaf in range(start, end):
        lows[leaf], highs[leaf] = _HIGHEST, _LOWEST
        if walk.cores[leaf]:
            root = _first_root(walk, leaf)
            lows[leaf], highs[leaf] = (_LOWEST, _HIGHEST) if _outsiders(walk, leaf, root) else (root, root)


@kernel
def _join(walk: Walk, start: int, end: int, level: int) -> None:
    """Each leaf meets the children before its own in its node of this level."""
    for leaf in range(start, end):
        walk.leaf, walk.open_lanes = leaf, walk.cores[leaf]
        if level == _WITHIN_LEAVES:
            _join_within(walk, leaf)
        else:
            own = leaf >> LEVEL_BITS * level
            walk_down(walk, level, own // PANEL, (1 << own % PANEL) - 1)


@inlined
def _join_within(walk: Walk, leaf: int) -> None:
    left = walk.cores[leaf]
    found = find_hits(walk, walk.rows, leaf, left, leaf, left)
    while left:
        first = lowest_bit(left)
        members = waiting = 1 << first
        while waiting:
            lane = lowest_bit(waiting)
            walk.parents[leaf * PANEL + lane] = leaf * PANEL + first
            reached = walk.hits[lane] & ~members if found >> lane & 1 else 0
            members, waiting = members | reached, waiting & waiting - 1 | reached
        walk.joined[leaf], left = walk.joined[leaf] or members, left & ~members


@routine
def _visit(walk: Walk, child: int) -> int:
    leaf, cores = walk.leaf, walk.cores
    root = _first_root(walk, leaf)
    if walk.level:
        low, high = walk.lows[slot_of(walk, child)], walk.highs[slot_of(walk, child)]
        is_same_set = low == high and root_of(walk.parents, low) == root and not _outsiders(walk, leaf, root)
        return low <= high and not is_same_set
    if cores[child] and _first_root(walk, child) != root:
        _link(walk, leaf, cores[leaf], child, cores[child])
    elif cores[child]:
        own, others = _outsiders(walk, leaf, root), _outsiders(walk, child, root)
        _link(walk, leaf, own, child, cores[child])
        _link(walk, child, others, leaf, cores[leaf] & ~own)
    return 0


@inlined
def _first_root(walk: Walk, leaf: int) -> int:
    return root_of(walk.parents, leaf * PANEL + lowest_bit(walk.cores[leaf]))


@routine
def _outsiders(walk: Walk, leaf: int, root: int) -> int:
    """The cores that are not yet in the set of the leaf's first, which has this root."""
    joined = walk.joined[leaf]
    waiting = walk.cores[leaf] & ~joined
    while waiting:
        lane, waiting = lowest_bit(waiting), waiting & waiting - 1
        if root_of(walk.parents, leaf * PANEL + lane) == root:
            walk.joined[leaf] = joined = joined | 1 << lane  # if another thread's lanes are lost, they are found again
    return walk.cores[leaf] & ~joined


@routine
def _link(walk: Walk, source: int, lanes: int, target: int, wanted: int) -> None:
    found = find_hits(walk, walk.rows, source, lanes, target, wanted)
    joined = walk.joined[target]
    while found:
        lane, found = lowest_bit(found), found & found - 1
        hits = walk.hits[lane]
        if hits & joined:  # one of them stands for all
            hits = hits & ~joined | joined & -joined
        while hits:
            unite(walk.parents, source * PANEL + lane, target * PANEL + lowest_bit(hits))
            hits &= hits - 1
