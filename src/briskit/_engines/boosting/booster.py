"""Gradient boosting (Friedman, 2001): each round fits trees to the gradient of the loss, and steps along them."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from briskit._engines.boosting.objective import Losses, Objective
from briskit._engines.trees.tree import Tree


class Grower(Protocol):
    objective: Objective

    def running(self) -> AbstractContextManager[object]:
        """The other methods are called inside this block."""

    def measure_blocks(self) -> None:
        """Fill the objective's `block_losses`."""

    def grow_round(self, seeds: list[int]) -> list[Tree]:
        """A tree for each channel, on the rows in the bag. Their values join the raw predictions of all rows."""


class Round(NamedTuple):
    trees: list[Tree]
    losses: Losses  # after them


def boost(grower: Grower, rounds: range, seed: int) -> Generator[Round, None, None]:
    """First a round with no trees, for the losses at the start. The caller decides when to stop, and closes this."""
    objective = grower.objective
    # Drawn in order, so that a fit which is carried on gets the seeds that a longer one would have.
    seeds = _seeds(seed, 1 + objective.loss.n_channels)
    with grower.running():
        for number, (bag_seed, *tree_seeds) in zip(rounds, islice(seeds, rounds.start, None), strict=False):
            objective.start_round(bag_seed)
            if number == rounds.start:
                yield Round([], objective.measure(grower.measure_blocks))
            trees = grower.grow_round(tree_seeds)
            yield Round(trees, objective.measure(grower.measure_blocks))


def _seeds(seed: int, n_for_a_round: int) -> Iterator[list[int]]:
    generator = np.random.default_rng(seed)
    while True:
        yield from generator.integers(2**31, size=(128, n_for_a_round)).tolist()
