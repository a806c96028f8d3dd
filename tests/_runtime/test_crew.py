import time

import numpy as np
import pytest

from briskit._runtime import crew
from briskit._runtime.jit import kernel, routine
from briskit._runtime.structs import Int64s, Routine, Struct


class Hand(Struct):
    crew: crew.Crew
    number: int
    lead: Routine
    count: Routine
    counts: Int64s
    n_done: int


@routine
def count(hand, task):
    hand.counts[task] += 1
    hand.n_done += 1
    return 0


@kernel
def run_steps(leader, n_steps, n_tasks):
    """Returns how often a step ended with one of its tasks undone, or done twice."""
    n_wrong = 0
    for _ in range(n_steps):
        expected = leader.counts[0] + 1
        crew.share(leader, leader.count, n_tasks, True)
        for task in range(n_tasks):
            n_wrong += leader.counts[task] != expected
    return n_wrong


def hands_of(n_hands):
    team, counts = crew.new_crew(n_hands), np.zeros(50, np.int64)
    return [Hand(crew=team, number=number, lead=crew.lead, count=count, counts=counts) for number in range(n_hands)]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BRISKIT_CACHE_DIR", str(tmp_path))  # its key does not cover this file


@pytest.mark.parametrize(("n_hands", "n_tasks"), [(2, 2), (2, 7), (5, 3), (8, 50)])
def test_each_task_runs_once_and_before_its_step_ends(n_hands, n_tasks):
    hands = hands_of(n_hands)
    with crew.helping(hands[1:]):
        assert run_steps(hands[0], 20_000, n_tasks) == 0
        time.sleep(0.02)  # the helpers go to sleep, and must come back
        before, n_steps = hands[0].n_done + sum(hand.n_done for hand in hands[1:]), 0
        helped = sum(hand.n_done for hand in hands[1:])
        while sum(hand.n_done for hand in hands[1:]) == helped and n_steps < 10**8:
            assert run_steps(hands[0], 1000, n_tasks) == 0
            n_steps += 1000
    assert n_steps < 10**8
    assert sum(hand.n_done for hand in hands) == before + n_steps * n_tasks == (20_000 + n_steps) * n_tasks


def test_a_leader_whose_helpers_never_come_does_their_work():
    leader = hands_of(4)[0]
    assert run_steps(leader, 100, 9) == 0
    assert leader.n_done == 900
