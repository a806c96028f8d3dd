"""What the rows at or above each score hold. Every curve of a ranking follows from that."""

from typing import NamedTuple, Self

import numpy as np

from briskit._errors import InputError


class Tally(NamedTuple):
    """For falling `thresholds`, from infinity on: the weight of the positive rows taken, and that of the others."""

    thresholds: np.ndarray
    hits: np.ndarray
    misses: np.ndarray

    @classmethod
    def of(cls, is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> Self:
        """Rows of one score are taken together, so their order is of no account."""
        if weights is None:
            falling = np.sort(scores)[::-1]  # two sorts of values take a third of the time of one sort of rows
            lasts = _last_of_each(falling)
            places = np.searchsorted(-falling[lasts], np.sort(-scores[is_positive]))
            hits = np.bincount(places, minlength=len(lasts)).cumsum()
            misses = lasts + 1 - hits
        else:
            order = np.argsort(scores)[::-1]
            order = order[weights[order] > 0]
            falling, weights, is_positive = scores[order], weights[order], is_positive[order]
            lasts = _last_of_each(falling)
            hits, misses = np.cumsum(weights * is_positive)[lasts], np.cumsum(weights * ~is_positive)[lasts]
        if not (hits[-1] and misses[-1]):
            raise InputError(f"sample_weight is zero for every {'negative' if hits[-1] else 'positive'} row.")
        return cls(np.append(np.inf, falling[lasts]), np.append(0.0, hits), np.append(0.0, misses))

    @property
    def prevalence(self) -> float:
        return float(self.hits[-1] / (self.hits[-1] + self.misses[-1]))

    @property
    def shares(self) -> np.ndarray:
        taken = self.hits + self.misses
        return taken / taken[-1]

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def false_positive_rate(self) -> np.ndarray:
        return self.misses / self.misses[-1]

    @property
    def precision(self) -> np.ndarray:
        """Where no row is taken yet, it is that of the first rows."""
        precision = self.hits[1:] / (self.hits[1:] + self.misses[1:])
        return np.append(precision[0], precision)

    def gain_at(self, shares: np.ndarray) -> np.ndarray:
        """A share that ends among tied rows gets what a random draw from them gives on average."""
        return np.interp(shares, self.shares, self.recall)


def _last_of_each(ordered: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
