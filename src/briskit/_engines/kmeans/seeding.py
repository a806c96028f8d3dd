"""Rows to start from. The random numbers are used as scikit-learn uses them, so a seed keeps its clusters."""

import math
from typing import Any

import numpy as np

from briskit._engines.kmeans.answers import distances
from briskit._engines.kmeans.passes import Passes, rounded_up
from briskit._engines.kmeans.rows import NotFinite, Rows
from briskit._engines.kmeans.state import Hand, blocks_of, end_list, enter, lanes_below, list_all, part_of
from briskit._engines.kmeans.vectors import as_labels
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load, load_panel, store, store_where, take
from briskit._runtime.lanes import (
    PANEL,
    WIDTH,
    bits,
    count_bits,
    float_lanes,
    fused,
    lane_numbers,
    panel_mask_of,
    panel_of,
    partitioned,
    smaller,
    total,
    where,
)
from briskit._runtime.structs import Floats, Int64s, call, entry, on_cache_line, size, tail

_MOST_STRETCHES = 512
_CELLS_OF_WAITING_SEEDS = 32
_LEAST_COLUMNS_TO_SKIP, _LEAST_SHARE_TO_SKIP, _ROWS_OF_POLL = 12, 0.2, 256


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
    chosen = np.empty(n_seeds, np.int64)
    chosen[:1] = rows.at_shares(random.random_sample(1))
    if n_seeds == 1:
        return chosen
    with _Trials(rows, n_seeds, n_trials) as trials:
        winner = trials.best(chosen[:0], chosen[:1])
        for seed, shares in enumerate(random.random_sample((n_seeds - 1, n_trials)), start=1):
            candidates = trials.draw(winner, shares)
            winner = trials.best(chosen[:seed], candidates)
            chosen[seed] = candidates[winner]
    return chosen


class _Trials(Passes):
    """A pass over a large table waits for memory, so it reads as little as it can.

    Narrow rows are measured against the first seeds again, which costs less than keeping their distances. A wide row
    is passed over if every new centre is more than twice as far from the row's seed as the row is.
    """

    def __init__(self, rows: Rows, n_seeds: int, n_trials: int) -> None:
        n_columns, room = rows.shape[1], rounded_up(len(rows), PANEL)
        self._may_skip = rows.outgrows_cache and n_columns >= _LEAST_COLUMNS_TO_SKIP and not rows.has_gaps
        self._most_waiting = _CELLS_OF_WAITING_SEEDS // n_columns if rows.outgrows_cache and not self._may_skip else 0
        super().__init__(rows, np.zeros((min(self._most_waiting + 1, n_seeds) + n_trials, n_columns)), n_seeds)
        job, self._closest = self.job, on_cache_line(room, np.float64)
        job.stretch = min(PANEL << (len(rows) // (PANEL * _MOST_STRETCHES)).bit_length(), job.block)
        job.n_trials, job.potentials = n_trials, np.empty((-(-room // job.stretch), n_trials))
        for hand in self.hands:
            hand.sums = on_cache_line((n_trials + 1) * PANEL, np.float64)
        if rows.weights is not None:
            job.weights = np.concatenate([rows.weights, np.zeros(room - len(rows))])
        if self._may_skip:
            job.labels = np.zeros(room, np.int32)

    def best(self, seeds: np.ndarray, candidates: np.ndarray) -> int:
        """Which candidate would leave the least potential. Each call has one more seed."""
        job, is_kept = self.job, len(seeds) > self._most_waiting
        fresh = seeds[-1:] if job.has_closest else seeds
        self.aim(self.rows.as_centres(np.concatenate([fresh, candidates])))
        if not job.has_closest:
            job.n_seeds, job.closest = len(fresh), self._closest[: None if is_kept else 0]
        else:
            job.n_seeds, job.newest = 1, len(seeds) - 1
        self.run(_try_on_some if self._may_skip and job.has_closest and self._shelter(seeds) else _try_on_all)
        job.has_closest = is_kept
        return int(job.potentials[:, : len(candidates)].sum(axis=0).argmin())

    def draw(self, winner: int, shares: np.ndarray) -> np.ndarray:
        """The rows at these shares of the potential that a candidate of the last pass leaves."""
        drawn = np.empty(len(shares), np.int64)
        if not entry(_draw)(self.hands[0], winner, shares, drawn):
            raise NotFinite
        return drawn

    def _shelter(self, seeds: np.ndarray) -> bool:
        """Work out which rows no centre can take, and return whether they are worth passing over."""
        job, polled = self.job, slice(0, len(self.rows), 1 + len(self.rows) // _ROWS_OF_POLL)
        apart = distances(Rows(self.rows.as_centres(seeds)), self.centres).min(axis=1)
        job.shelters = np.square(apart / 2.000001)
        return bool((job.closest[polled] <= job.shelters[job.labels[polled]]).mean() > _LEAST_SHARE_TO_SKIP)


@inlined
def _closest(hand: Hand, first: int, count: int) -> Any:
    """Of a measured panel of rows in their order, over all seeds; zero beyond the `count` rows."""
    job, row = hand.job, hand.first_row + first
    if job.has_closest:
        closest = load_panel(job.closest, row)
    else:
        closest = where(panel_mask_of(lanes_below(count - first)), panel_of(np.inf), 0.0)
    for seed in range(job.n_seeds):
        closest = smaller(load_panel(hand.squares, seed * PANEL), closest)
    return closest


@inlined
def _add_terms(hand: Hand, closest: Any, weights: Any) -> None:
    """To each candidate's sums."""
    squares, sums = tail(hand.squares, hand.job.n_seeds * PANEL), hand.sums
    for at in range(0, (hand.job.n_centres - hand.job.n_seeds) * PANEL, PANEL):
        store(sums, at, fused(smaller(load_panel(squares, at), closest), weights, load_panel(sums, at)))


@inlined
def _clear_sums(hand: Hand) -> None:
    for trial in range(hand.job.n_trials):
        store(hand.sums, trial * PANEL, panel_of(0.0))


@inlined
def _note_potentials(hand: Hand, start: int, others: float) -> None:
    """Of the stretch that starts here: the sums, and the terms of its other rows."""
    job = hand.job
    potentials = tail(job.potentials, (hand.first_row + start) // job.stretch * job.n_trials)
    for trial in range(job.n_trials):
        potentials[trial] = others + total(load_panel(hand.sums, trial * PANEL))


@routine
def _try_on_all(hand: Hand, task: int) -> int:
    job = hand.job
    for block in blocks_of(job, part_of(job, task)):
        count = enter(hand, block)
        list_all(hand, count)
        for start in range(0, count, job.stretch):
            _clear_sums(hand)
            for first in range(start, min(start + job.stretch, count), PANEL):
                call(hand.measure, hand, first)
                row, closest = hand.first_row + first, _closest(hand, first, count)
                if size(job.labels) and job.has_closest:
                    is_taken = closest < load_panel(job.closest, row)
                    store_where(job.labels, row, as_labels(panel_of(job.newest)), bits(is_taken))
                if size(job.closest):
                    store(job.closest, row, closest)
                _add_terms(hand, closest, load_panel(job.weights, row) if size(job.weights) else panel_of(1.0))
            _note_potentials(hand, start, 0.0)
    return 0


@routine
def _try_on_some(hand: Hand, task: int) -> int:
    """Only the rows outside their seeds' shelters are measured."""
    job, listed, squares, shares = hand.job, hand.listed, hand.squares, tail(hand.sums, hand.job.n_trials * PANEL)
    for block in blocks_of(job, part_of(job, task)):
        count = enter(hand, block)
        closest, labels = tail(job.closest, hand.first_row), tail(job.labels, hand.first_row)
        weights = tail(job.weights, min(hand.first_row, size(job.weights)))
        for start in range(0, count, job.stretch):
            n_listed, sheltered = 0, float_lanes(0.0)
            for at in range(start, min(start + job.stretch, count), WIDTH):
                is_out = load(closest, at) > take(job.shelters, labels, at, 1)
                terms = where(is_out, 0.0, load(closest, at))
                sheltered += terms * load(weights, at) if size(weights) else terms
                store(listed, n_listed, partitioned(lane_numbers() + at, bits(is_out)))
                n_listed += count_bits(bits(is_out))
            _clear_sums(hand)
            if n_listed:
                end_list(hand, n_listed)
            for first in range(0, n_listed, PANEL):
                call(hand.measure, hand, first)
                for lane in range(PANEL):
                    row = listed[first + lane]
                    labels[row] = where(squares[lane] < closest[row], job.newest, labels[row])
                    squares[lane] = closest[row] = smaller(squares[lane], closest[row])
                    shares[lane] = weights[row] if size(weights) else 1.0
                is_listed = panel_mask_of(lanes_below(n_listed - first))
                _add_terms(hand, load_panel(squares, 0), where(is_listed, load_panel(shares, 0), 0.0))
            _note_potentials(hand, start, total(sheltered))
    return 0


@kernel
def _draw(hand: Hand, winner: int, shares: Floats, drawn: Int64s) -> bool:
    """Returns whether the potential is finite. Only the drawn rows' own stretches are measured."""
    job, stride, terms = hand.job, hand.job.n_trials, hand.sums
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
                store(
                    terms,
                    0,
                    smaller(load_panel(hand.squares, (job.n_seeds + winner) * PANEL), _closest(hand, at, count)),
                )
            row, term = hand.first_row + at, terms[at % PANEL]
            if term > 0:
                drawn[trial] = row
                left -= term * job.weights[row] if size(job.weights) else term
                if left <= 0:
                    break
    return whole < np.inf
