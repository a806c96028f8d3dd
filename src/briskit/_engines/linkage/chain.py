"""The chain of nearest neighbours (Benzécri, 1982; Müllner, 2011).

It goes from a cluster to its nearest, and on, until two are each other's nearest. Those are merged, and the rest of the
chain stays valid, since a merged cluster is no nearer to a third than both of its parts were. Ties go to the cluster
before, and then to the lowest slot, as in SciPy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines.linkage.measuring import leading, run_to_the_end
from briskit._engines.linkage.state import FAILED, Hand, Work
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.structs import call, entry


def follow_chain(work: Work, own_fields: Callable[[], dict[str, Any]] = dict, **routines: Any) -> None:
    """Fill in the work's pairs and heights, in no order."""
    work.chain, work.is_chained = np.empty(work.n_rows, np.int32), np.zeros(work.n_rows, np.uint8)
    with leading(work, own_fields, **routines) as leader:
        run_to_the_end(entry(_follow), leader)


@kernel
def _follow(leader: Hand, n_steps: int) -> int:
    work = leader.work
    for _ in range(n_steps):
        if work.n_merges == work.n_rows - 1:
            break
        while not work.sizes[work.first_slot]:
            work.first_slot += 1
        if not work.depth:
            _extend(work, work.first_slot)
        last, before = work.chain[work.depth - 1], work.chain[work.depth - 2] if work.depth > 1 else -1
        nearest = call(leader.find_nearest, leader, before)
        if nearest == FAILED:
            return FAILED
        if not work.is_chained[nearest]:  # any but the one before is on it only by rounding
            _extend(work, nearest)
            continue
        low, high = min(last, before), max(last, before)
        work.pairs[2 * work.n_merges], work.pairs[2 * work.n_merges + 1] = low, high
        call(leader.merge, leader, work.n_merges)
        work.sizes[low], work.sizes[high] = 0.0, work.sizes[low] + work.sizes[high]
        work.is_chained[low] = work.is_chained[high] = False
        work.depth, work.n_merges = work.depth - 2, work.n_merges + 1
    return 0


@inlined
def _extend(work: Work, slot: int) -> None:
    work.chain[work.depth], work.is_chained[slot] = slot, True
    work.depth += 1
