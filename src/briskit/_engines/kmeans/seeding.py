"""Rows to start from. The random numbers are used as scikit-learn uses them, so a seed keeps its clusters."""

import math

import numpy as np

from briskit._engines.kmeans.passes import Passes, rounded_up
from briskit._engines.kmeans.rows import NotFinite, Rows
from briskit._engines.kmeans.state import Hand, blocks_of, enter, lanes_below, list_all, part_of
from briskit._runtime.jit import kernel, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, fused, panel_mask_of, panel_of, smaller, total, where
from briskit._runtime.structs import Floats, Int64s, call, entry, on_cache_line, size, tail

_MOST_STRETCHES = 512


def at_random(rows: Rows, n_seeds: int, random: np.random.RandomState) -> np.ndarray:
    """Positions drawn by weight, all different unless there are too few."""
    chosen = list(dict.fromkeys(rows.at_shares(random.random_sample(n_seeds)).tolist()))
    while len(chosen) < min(n_seeds, len(rows)):
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights.copy()
        weights[chosen] = 0
        more = Rows(rows.matrix, weights).at_shares(random.random_sample(n_seeds - len(chosen)))
        chosen += dict.fromkeys(more.tolist())
    return np.resize(chosen, n_seeds)


def spread_out(rows: Rows, n_seeds: int, random: np.random.RandomState, n_trials: int | None = None) -> np.ndarray:
    """Positions by greedy k-means++ (Arthur and Vassilvitskii, 2007).

    Candidates for the next seed are drawn by their weight times their squared distance from the nearest seed so far.
    The sum of those terms is the *potential*, and the candidate that lowers it most wins. One pass takes in the last
    winner and tries all the new candidates.
    """
    n_trials = n_trials or 2 + int(math.log(n_seeds))
    chosen, tried = np.empty(n_seeds, np.int64), np.empty(1 + n_trials, np.int64)
    tried[:] = chosen[0] = rows.at_shares(random.random_sample(1))[0]
    if n_seeds == 1:
        return chosen
    with Passes(rows, rows.as_centres(tried), n_seeds) as passes:
        job, room = passes.job, rounded_up(len(rows), PANEL)
        job.stretch = min(PANEL << (len(rows) // (PANEL * _MOST_STRETCHES)).bit_length(), job.block)
        job.closest, job.potentials = on_cache_line(room, np.float64), np.empty((-(-room // job.stretch), len(tried)))
        for hand in passes.hands:
            hand.sums = on_cache_line(len(tried) * PANEL, np.float64)
        if rows.weights is not None:
            job.weights = np.concatenate([rows.weights, np.zeros(room - len(rows))])
        passes.aim(passes.centres[:1])
        passes.run(_try_candidates)
        winner = 0
        for seed, shares in enumerate(random.random_sample((n_seeds - 1, n_trials)), start=1):
            tried[0] = tried[winner]
            if not entry(_draw)(passes.hands[0], winner, shares, tried[1:]):
                raise NotFinite
            passes.aim(rows.as_centres(tried))
            passes.run(_try_candidates)
            winner = 1 + int(job.potentials.sum(axis=0)[1:].argmin())
            chosen[seed] = tried[winner]
    return chosen


@routine
def _try_candidates(hand: Hand, task: int) -> int:
    """The first centre is a seed, and if it is alone the very first. Each gets the potential that it would leave."""
    job, squares, sums = hand.job, hand.squares, hand.sums
    n_centres, stride, is_weighted = (
        job.n_centres,
        size(job.potentials) // -(-job.n_rows // job.stretch),
        size(job.weights),
    )
    for block in blocks_of(job, part_of(job, task)):
        count = enter(hand, block)
        list_all(hand, count)
        for start in range(0, count, job.stretch):
            for centre in range(n_centres):
                store(sums, centre * PANEL, panel_of(0.0))
            for first in range(start, min(start + job.stretch, count), PANEL):
                call(hand.measure, hand, first)
                row = hand.first_row + first
                if n_centres == 1:
                    closest = where(panel_mask_of(lanes_below(count - first)), load_panel(squares, 0), 0.0)
                else:
                    closest = smaller(load_panel(squares, 0), load_panel(job.closest, row))
                store(job.closest, row, closest)
                weights = load_panel(job.weights, row) if is_weighted else panel_of(1.0)
                for at in range(0 if n_centres == 1 else PANEL, n_centres * PANEL, PANEL):
                    store(sums, at, fused(smaller(load_panel(squares, at), closest), weights, load_panel(sums, at)))
            potentials = tail(job.potentials, (hand.first_row + start) // job.stretch * stride)
            for centre in range(n_centres):
                potentials[centre] = total(load_panel(sums, centre * PANEL))
    return 0


@kernel
def _draw(hand: Hand, winner: int, shares: Floats, drawn: Int64s) -> bool:
    """The rows at these shares of the winner's potential, if that is finite. Only their own stretches are measured."""
    job, stride = hand.job, size(shares) + 1
    potentials, whole = tail(job.potentials, winner), 0.0
    for at in range(0, size(potentials), stride):
        whole += potentials[at]
    for trial in range(size(shares)):
        left, stretch = shares[trial] * whole, 0
        while left > potentials[stretch * stride] and (stretch + 1) * stride < size(potentials):
            left -= potentials[stretch * stride]
            stretch += 1
        hand.first_row = drawn[trial] = stretch * job.stretch
        count = min(job.stretch, job.n_rows - hand.first_row)
        list_all(hand, count)
        for at in range(count):
            if at % PANEL == 0:
                call(hand.measure, hand, at)
            row = hand.first_row + at
            term = min(job.closest[row], hand.squares[winner * PANEL + at % PANEL])
            if term > 0:
                drawn[trial] = row
                left -= term * job.weights[row] if size(job.weights) else term
                if left <= 0:
                    break
    return whole < np.inf
