"""The steps that differ for a sparse table.

Its histogram is far larger than the cache, and a row touches it anywhere. So a node's stored values are first dealt
into a bucket for each group, and each group is then added up in the fastest cache, as a dense one is.
"""

import numpy as np
from numpy.typing import NDArray

from briskit._engines.boosting.formulas import BLOCK
from briskit._engines.boosting.histograms import clear
from briskit._engines.boosting.shards import ROWS_AHEAD, range_of
from briskit._engines.boosting.state import CELL_BITS, SLOT, Growth, Hand
from briskit._runtime.jit import routine
from briskit._runtime.lane_memory import add_pair
from briskit._runtime.lanes import WIDTH, smaller
from briskit._runtime.structs import prefetch, size, start_of, tail


def make_buckets(g: Growth) -> None:
    """One for each shard and group, with room for all its values."""
    bins, n_groups = g.bins, len(g.bins.groups)
    shard_of_block: NDArray[np.int64] = np.empty_like(g.shard_blocks)
    shard_of_block[g.shard_blocks] = np.repeat(np.arange(g.n_shards), np.diff(g.shard_starts))
    stored_in_block = np.diff(np.append(bins.row_starts[:-1:BLOCK], bins.n_entries))
    buckets = np.repeat(shard_of_block * n_groups, stored_in_block) + (bins.row_cells >> CELL_BITS)
    sizes = np.bincount(buckets, minlength=g.n_shards * n_groups)
    g.bucket_starts = np.cumsum(sizes) - sizes
    g.bucket_ends, g.buckets = g.bucket_starts.copy(), np.empty(bins.n_entries, np.int64)


@routine
def deal_shard(hand: Hand, shard: int) -> int:
    g = hand.growth
    own, starts, row_cells, lists, buckets = (
        range_of(g, shard, g.node),
        g.bins.row_starts,
        g.bins.row_cells,
        g.lists,
        g.buckets,
    )
    n_groups = size(g.bins.groups)
    ends = tail(g.bucket_ends, shard * n_groups)
    for group in range(n_groups):
        ends[group] = g.bucket_starts[shard * n_groups + group]
    for i in range(own[0], own[1]):
        row = lists[i]
        prefetch(start_of(starts) + lists[i + ROWS_AHEAD] * 8)
        prefetch(start_of(row_cells) + starts[smaller(lists[i + ROWS_AHEAD // 4], g.bins.n_rows)] * 4)
        for entry in range(starts[row], starts[row + 1]):
            group, cell = row_cells[entry] >> CELL_BITS, row_cells[entry] % (1 << CELL_BITS)
            place = ends[group]
            prefetch(start_of(buckets) + (place + WIDTH) * 8)
            buckets[place], ends[group] = row << CELL_BITS | cell, place + 1
    return 0


@routine
def add_buckets(hand: Hand, index: int) -> int:
    """Add up a group's cells in `hand.scanned`. Returns the lanes that store enough rows to have a cut."""
    g, cells, stored, lanes = hand.growth, hand.scanned, hand.stored, 0
    group, node, buckets, pairs = g.bins.groups[index], g.nodes[g.node], g.buckets, g.pairs
    clear(cells, group.n_slots * SLOT)
    clear(stored, SLOT)
    for bucket in range(index, size(g.bucket_ends), size(g.bins.groups)):
        for place in range(g.bucket_starts[bucket], g.bucket_ends[bucket]):
            row, cell = buckets[place] >> CELL_BITS, buckets[place] % (1 << CELL_BITS)
            add_pair(cells, 2 * cell, pairs, 2 * row)
            add_pair(stored, 2 * (cell % WIDTH), pairs, 2 * row)
    for lane in range(group.n_lanes):
        zeros = tail(cells, g.bins.zero_slots[group.first + lane] * SLOT + 2 * lane)
        zeros[0] += node.sums - stored[2 * lane]
        zeros[1] += node.counts - stored[2 * lane + 1]
        lanes |= (stored[2 * lane + 1] & ((1 << g.limits.count_bits) - 1) >= g.limits.min_leaf_rows) << lane
    return lanes


@routine
def scatter(leader: Hand, is_writing: int) -> int:
    """Spread out the slots of the feature being cut, or wipe them again."""
    g = leader.growth
    bins, feature = g.bins, g.cuts[g.node].feature
    for entry in range(bins.feature_starts[feature], bins.feature_ends[feature]):
        g.scattered[bins.feature_rows[entry]] = (bins.by_feature[entry] ^ bins.zero_slots[feature]) * is_writing
    return 0
