"""The numbers behind the ranks: which of them may be parted, and the threshold that does it."""

from briskit._engines.multiway.cells import ranks_at
from briskit._engines.multiway.state import TOLERANCE, Growth
from briskit._engines.trees.routing import between, value_at
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import store
from briskit._runtime.lanes import WIDTH, larger, where
from briskit._runtime.structs import is_set, tail

CLOSE = 1e-5  # release 8 does not cut between numbers that are at most this far apart
_MOST_IN_A_RUN = 0.05 + 1e-9  # of a column's weight


@routine
def list_values(g: Growth, column: int) -> int:
    """At the root: fill in the column's values, and for C4.5 the length of its longest run of close ones.

    A run that holds much of the column shows that its scale is too small for `CLOSE`. Then no values count as close.
    """
    node, rules, ranks, weights = g.node, g.rules, g.gathered, g.cell_weights
    first = rules.value_starts[column]
    values, n_values = tail(rules.values, first), rules.value_starts[column + 1] - first
    if n_values < 2 or is_set(g.stop):
        return 0
    for i in range(0, node.n_rows, WIDTH):
        store(ranks, i, ranks_at(g, column, i))
        store(weights, i, 0.0)
    for row in range(node.n_rows):
        if ranks[row] < n_values:
            values[ranks[row]] = value_at(g.columns, row, column) + 0.0  # -0.0 becomes 0.0
            weights[ranks[row]] += node.weights[row]

    known, run, heaviest, steps, most_steps = weights[0], weights[0], 0.0, 0, 0
    for rank in range(1, n_values * rules.is_c45):
        is_close = values[rank - 1] + CLOSE >= values[rank]
        run, steps, known = run * is_close + weights[rank], (steps + 1) * is_close, known + weights[rank]
        heaviest, most_steps = larger(run * is_close, heaviest), larger(steps, most_steps)
    rules.close_ranks[column] = where(heaviest <= _MOST_IN_A_RUN * known, most_steps, 0)
    return 0


@inlined
def last_rank_up_to(g: Growth, column: int, bound: float, rank: int, n_ranks: int) -> int:
    """Among `n_ranks` from `rank` on, of which the first is within the bound."""
    values = tail(g.rules.values, g.rules.value_starts[column])
    while n_ranks > 1:
        rank += where(values[rank + n_ranks // 2] <= bound, n_ranks // 2, 0)
        n_ranks -= n_ranks // 2
    return rank


@routine
def place_threshold(g: Growth, column: int) -> int:
    """ID3's is halfway across the best cut. C4.5's is the largest value up to there in the whole training column."""
    node, score, values = g.node, g.node.scores[column], tail(g.rules.values, g.rules.value_starts[column])
    below, above = values[score.below], values[score.above]
    node.cut, node.threshold = score.below, between(below, above)
    if g.rules.is_c45:
        slack = TOLERANCE * where(above - below > CLOSE, 1.0, above - below)  # 0.2 is halfway between 0.1 and 0.3
        node.threshold = values[last_rank_up_to(g, column, node.threshold + slack, node.cut, score.above - node.cut)]
    return 0
