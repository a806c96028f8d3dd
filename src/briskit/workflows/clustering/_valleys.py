"""Valleys in one column: filling them in, and how much they part its values."""

import numpy as np
from scipy.optimize import isotonic_regression

_PILE = 0.1  # of the rows, on a column's least or greatest value
_MOST_VALUES = 4000
_CUTS = 3


def without_valleys(ordered: np.ndarray) -> np.ndarray:
    """Sorted values with one peak that are near these, and have their mean and deviation.

    The steps between values must shrink up to the peak and grow after it, which is Grenander's estimate. A pile at an
    end, such as the zeros of those who bought nothing, stays. So does any value that would not move past its neighbour.
    """
    if len(ordered) < 3:
        return ordered
    start, stop = ordered.searchsorted(ordered[0], "right"), ordered.searchsorted(ordered[-1])
    start, stop = start * (start >= _PILE * len(ordered)), stop if stop <= (1 - _PILE) * len(ordered) else len(ordered)
    values = ordered[start:stop]
    if len(values) < 3 or values[0] == values[-1]:
        return ordered
    window = max(2, len(values) // 5)
    peak = int((values[window:] - values[:-window]).argmin()) + window // 2
    steps = np.diff(values)
    steps = np.append(isotonic_regression(steps[:peak], increasing=False).x, isotonic_regression(steps[peak:]).x)
    smooth = np.append(0, steps.cumsum()) + values[0]

    distinct, codes = np.unique(values, return_inverse=True)
    between = np.diff(distinct)
    resolution = np.minimum(np.append(between, np.inf), np.append(np.inf, between))[codes]
    moved = np.where(np.abs(smooth - values) > resolution, smooth, values)
    moved = np.sort(np.concatenate([ordered[:start], moved, ordered[stop:]]))
    return np.asarray((moved - moved.mean()) * (ordered.std() / moved.std()) + ordered.mean())


def parting(ordered: np.ndarray) -> float:
    """How many times tighter the values are, cut into two to four groups, than without valleys. 1 if that is chance."""
    ordered = ordered[:: len(ordered) // _MOST_VALUES + 1]
    if ordered[0] == ordered[-1]:
        return 1.0
    ratio = float(np.max(_errors_after_cuts(without_valleys(ordered)) / _errors_after_cuts(ordered)))
    return ratio if ratio >= 1.15 + 3 / len(ordered) ** 0.5 else 1.0


def _errors_after_cuts(ordered: np.ndarray) -> np.ndarray:
    """The sum of squares that is left after each cut in turn, every one the best that there is."""
    total = float(len(ordered) * ordered.var())
    parts, gains = [(*_best_cut(ordered), ordered)], []
    for _ in range(_CUTS):
        gain, cut, part = parts.pop(int(np.argmax([each[0] for each in parts])))
        gains.append(gain)
        parts += [(*_best_cut(half), half) for half in (part[:cut], part[cut:])]
    return np.asarray(np.maximum(total - np.cumsum(gains), 1e-3 * total))


def _best_cut(ordered: np.ndarray) -> tuple[float, int]:
    """What it takes from the sum of squares, and its place."""
    if len(ordered) < 2:
        return 0.0, 0
    before = np.arange(1, len(ordered))
    gains = np.cumsum(ordered[:-1] - ordered.mean()) ** 2 * len(ordered) / (before * before[::-1])
    return float(gains.max()), int(gains.argmax()) + 1
