"""From raw predictions to probabilities. NumPy is slow along rows of a few numbers, and slower still for one row."""

from math import exp

import numpy as np

from briskit._runtime.jit import kernel
from briskit._runtime.lanes import larger, where
from briskit._runtime.structs import Floats, entry, size


def probabilities(raw: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """From float64 in C order, which it may overwrite: a column for each class, or the log odds over `scale`."""
    if raw.shape[1] > 1:
        entry(softmax)(raw, raw.shape[1])
        return raw
    entry(logistic)(raw, scale, pairs := np.empty((len(raw), 2)))
    return pairs


@kernel
def logistic(raw: Floats, scale: float, pairs: Floats) -> None:
    """The probabilities of two classes whose log odds are `scale * raw`. The smaller one keeps all its digits."""
    for row in range(size(raw)):
        odds = exp(-abs(scale * raw[row]))
        likelier, other = 1 / (1 + odds), odds / (1 + odds)
        pairs[2 * row] = where(raw[row] > 0, other, likelier)
        pairs[2 * row + 1] = where(raw[row] > 0, likelier, other)


@kernel
def softmax(raw: Floats, n_classes: int) -> None:
    """In place, on (rows, classes)."""
    for first in range(0, size(raw), n_classes):
        top, total = raw[first], 0.0
        for at in range(first, first + n_classes):
            top = larger(top, raw[at])
        for at in range(first, first + n_classes):
            raw[at] = exp(raw[at] - top)
            total += raw[at]
        for at in range(first, first + n_classes):
            raw[at] /= total
