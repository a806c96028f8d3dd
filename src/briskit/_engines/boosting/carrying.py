"""The next root's histogram from the last tree's leaves, without reading a row.

Under squared error with no weights, a leaf's step adds the same number to the gradient of each of its rows. So it adds
that number times the count to each cell of the leaf's histogram, and the root's is the sum of those. That saves two
fifths of a tree's additions. The rows' own integers get the same number, so all sums stay exact.
"""

from briskit._engines.boosting.histograms import cells_in
from briskit._engines.boosting.state import SLOT, Hand
from briskit._runtime.jit import routine
from briskit._runtime.lane_memory import load, store, unzipped, zipped
from briskit._runtime.lanes import WIDTH, int64_lanes
from briskit._runtime.structs import size

_MOST_SWELLING = 1.99  # the scales leave room for twice the gradients that they were chosen for


@routine
def note_steps(leader: Hand, _: int) -> int:
    """Before the rows are moved. Leaves `n_carried` at zero if the next gradients must be found afresh."""
    g = leader.growth
    g.swelling *= 1 + g.limits.learning_rate  # at most; being afresh that often also keeps all digits as they shrink
    g.n_carried, g.carried_sums, g.carried_squares = 0, 0, float(g.nodes[0].squares)
    if g.swelling > _MOST_SWELLING or g.n_nodes == 1:
        return 0
    for index in range(g.n_nodes):
        leaf = g.nodes[index]
        if leaf.left == 0:
            step = g.steps[leaf.histogram] = int(g.tree.values[g.tree.value_starts[leaf.place]] * g.scales[0])
            g.n_carried, g.carried_sums = g.n_carried + 1, g.carried_sums + leaf.sums + step * leaf.mass
            g.carried_squares += step * (2.0 * leaf.sums + float(step) * leaf.mass) * g.square_scale
    return 0


@routine
def carry(hand: Hand, index: int) -> int:
    """Histograms are taken from the end of the pool and none is given back, so the leaves have the last ones."""
    g, cells = hand.growth, hand.scanned
    group, count_mask, end = g.bins.groups[index], (1 << g.limits.count_bits) - 1, size(g.free_histograms)
    for histogram in range(end - 1, end - 1 - g.n_carried, -1):  # the first is where the root's goes
        leaf, step, kept = cells_in(g, histogram, group), g.steps[histogram], int64_lanes(-(histogram < end - 1))
        for i in range(0, group.n_slots * SLOT, SLOT):
            sums, counts = unzipped(load(leaf, i), load(leaf, i + WIDTH))
            low, high = zipped(sums + (counts & count_mask) * step, counts)
            store(cells, i, low + (load(cells, i) & kept))
            store(cells, i + WIDTH, high + (load(cells, i + WIDTH) & kept))
    return -1
