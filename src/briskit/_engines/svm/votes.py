"""From the decision values of all pairs of classes, (row, pair), to one class or a score for each."""

import numpy as np

from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, Int64s, entry, size, tail


def winners(decisions: np.ndarray, n_classes: int, breaks_ties: bool) -> np.ndarray:
    """The class with the most votes. A tie goes to the first, or else to the one with the best score."""
    found = np.empty(len(decisions), np.int64)
    entry(_vote)(decisions, breaks_ties, np.empty(n_classes), np.empty(0), found)
    return found


def class_scores(decisions: np.ndarray, n_classes: int) -> np.ndarray:
    """A class's votes, plus the sum of its decision values squeezed to within a third of a vote."""
    scores = np.empty((len(decisions), n_classes))
    entry(_vote)(decisions, True, np.empty(n_classes), scores, np.empty(len(decisions), np.int64))
    return scores


@kernel
def _vote(decisions: Floats, adds_margins: bool, votes: Floats, scores: Floats, found: Int64s) -> None:
    n_classes = size(votes)
    for row in range(size(found)):
        values = tail(decisions, row * n_classes * (n_classes - 1) // 2)
        for own in range(n_classes):
            votes[own] = 0.0
        rest = values
        for own in range(n_classes - 1):
            n_later, n_won = n_classes - 1 - own, 0
            for at in range(n_later):
                n_won += rest[at] > 0
                votes[own + 1 + at] += not rest[at] > 0
            votes[own], rest = votes[own] + n_won, tail(rest, n_later)
        for own in range(n_classes if adds_margins else 0):
            margin, pair = 0.0, own - 1
            for earlier in range(own):
                margin -= values[pair]
                pair += n_classes - 2 - earlier
            for at in range(n_classes - 1 - own):
                margin += values[pair + 1 + at]
            votes[own] += margin / (3 * (abs(margin) + 1))
        best = 0
        for own in range(n_classes):
            best = own if votes[own] > votes[best] else best
            if size(scores):
                scores[row * n_classes + own] = votes[own]
        found[row] = best
