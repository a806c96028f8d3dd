"""Which columns a node may cut: those that the interaction constraints allow, and of them a random share."""

from math import ceil

from briskit._engines.boosting.state import NO_NODE, Growth, Hand
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lanes import where
from briskit._runtime.random import child_seed, random_below
from briskit._runtime.structs import size, tail


@routine
def allow(leader: Hand, _: int) -> int:
    g = leader.growth
    marks, candidates, columns = g.marks, g.candidates, g.bins.columns
    for side in range(1 + (g.sibling != NO_NODE)):
        index, n_candidates = where(side, g.sibling, g.node), 0
        _mark_allowed(g, index)
        for column in range(g.bins.n_columns):
            candidates[n_candidates] = column
            n_candidates += marks[column]
        seed = child_seed(g.seed, index)
        for kept in range(n_candidates - 1, ceil(g.limits.share_to_try * n_candidates) - 1, -1):
            dropped = random_below(seed, kept, kept + 1)
            marks[candidates[dropped]], candidates[dropped] = 0, candidates[kept]
        for feature in range(g.bins.n_features):
            g.allowed[side * size(columns) + feature] = marks[columns[feature]]
    return 0


@inlined
def _mark_allowed(g: Growth, index: int) -> None:
    marks, path, n_columns, n_used = g.marks, g.candidates, g.bins.n_columns, 0
    for column in range(n_columns):
        marks[column] = 0
    while index:
        index = g.nodes[index].parent
        column = path[n_used] = g.bins.columns[g.cuts[index].feature]
        n_used, marks[column] = n_used + 1 - marks[column], 1
    if n_used == g.limits.most_columns_on_a_path:
        return
    for start in range(0, size(g.limits.allowed_sets), n_columns):
        members, holds_path = tail(g.limits.allowed_sets, start), 1
        for used in range(n_used):
            holds_path &= members[path[used]]
        for column in range(n_columns * holds_path):
            marks[column] |= members[column]
