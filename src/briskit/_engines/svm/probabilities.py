"""Probabilities from decision values.

Each pair gets a sigmoid, fitted to the decision values of held-out rows (Platt, 1999; Lin, Lin and Weng, 2007), and the
pairs' odds are reconciled by the second method of Wu, Lin and Weng (2004). Neither step promises that the class with
the most votes comes out on top. Where it does not, it shares equally with those above it, and gets a hair more.
"""

import math

import numpy as np

from briskit._engines.svm.pairs import Problems, pairs_of, solve_pairs
from briskit._engines.svm.workspace import Settings
from briskit._runtime import count_threads, run_tasks
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.structs import Floats, Int64s, entry, size, tail

N_FOLDS = 5
_FLATTEST = -1e-6  # a sigmoid never turns round: on noise, held-out decisions tend to point the wrong way
_SUREST = 1e-7
_HAIR = 1e-7
_MOST_ROUNDS = 100
_VALUES_FOR_THREADS = 5000


def fit_sigmoids(problems: Problems, settings: Settings, weights: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
    """(slope or shift, pair). The first class's probability is 1 / (1 + exp(slope * decision + shift)).

    Rows are dealt to the folds class by class, in the order of `shuffled`. One that is held out stays in the problem
    with no room to move, so the solver keeps its decision value up to date with the others. A pair with an empty
    class gets a slope of zero.
    """
    starts, n_classes = problems.starts, len(problems.starts) - 1
    folds = np.empty(len(weights), np.int64)
    folds[np.lexsort((shuffled, np.arange(n_classes).repeat(np.diff(starts))))] = np.arange(len(weights)) % N_FOLDS
    values = np.empty((n_classes - 1, len(weights)))
    for fold in range(N_FOLDS):
        is_held_out = folds == fold
        without = problems._replace(highs=np.where(is_held_out, 0.0, problems.highs))
        np.copyto(values, solve_pairs(without, settings, keeps_values=True).values, where=is_held_out)

    firsts = pairs_of(n_classes)[0]
    sigmoids = np.zeros((2, len(firsts)))

    def fit_class(first: int, _: int) -> None:
        entry(_fit_later_pairs)(values, weights, starts, first, int(np.searchsorted(firsts, first)), *sigmoids)

    run_tasks(fit_class, n_classes - 1, count_threads() if values.size > _VALUES_FOR_THREADS else 1)
    return sigmoids


def probabilities(decisions: np.ndarray, sigmoids: np.ndarray, winners: np.ndarray, n_classes: int) -> np.ndarray:
    """(row, class), in which each row's winner is the most probable."""
    out, (firsts, seconds, pairs) = np.zeros((len(decisions), n_classes)), pairs_of(n_classes)
    if sigmoids[0].all() or (has_rows := sigmoids[0, pairs].any(axis=1)).all():
        entry(_reconcile)(decisions, *sigmoids, winners, np.empty(n_classes**2), np.empty(n_classes), out)
        return out
    kept, places = np.flatnonzero(has_rows[firsts] & has_rows[seconds]), np.maximum(has_rows.cumsum() - 1, 0)
    out[:, has_rows] = probabilities(decisions.take(kept, 1), sigmoids.take(kept, 1), places[winners], has_rows.sum())
    return out


@routine
def _loss(
    values: Floats, weights: Floats, count: int, target: float, slope: float, shift: float
) -> tuple[float, float, float, float, float, float]:
    """Of one class's rows: the log loss, its derivatives by slope and shift, and its three second derivatives."""
    loss = by_slope = by_shift = twice_by_slope = by_both = twice_by_shift = 0.0
    for row in range(count):
        value, weight = values[row], weights[row]
        x = slope * value + shift
        decay = math.exp(-abs(x))
        loss += weight * ((target if x > 0 else target - 1) * x + math.log1p(decay))
        error, bend = weight * (target - (decay if x > 0 else 1.0) / (1 + decay)), weight * decay / (1 + decay) ** 2
        by_slope, by_shift = by_slope + error * value, by_shift + error
        twice_by_slope, by_both = twice_by_slope + bend * value * value, by_both + bend * value
        twice_by_shift += bend
    return loss, by_slope, by_shift, twice_by_slope, by_both, twice_by_shift


@kernel
def _fit_later_pairs(
    values: Floats, weights: Floats, starts: Int64s, first: int, pair: int, slopes: Floats, shifts: Floats
) -> None:
    """Newton's method with halved steps, from the best flat sigmoid. The loss is convex."""
    for second in range(first + 1, size(starts) - 1):
        n_ones, n_others = starts[first + 1] - starts[first], starts[second + 1] - starts[second]
        ones = tail(values, (second - 1) * size(weights) + starts[first]), tail(weights, starts[first])
        others = tail(values, first * size(weights) + starts[second]), tail(weights, starts[second])
        high, low = (n_ones + 1) / (n_ones + 2), 1 / (n_others + 2)  # Laplace's rule, in place of 1 and 0
        slope, shift, least, slope_step, shift_step = _FLATTEST, 0.0, np.inf, 0.0, 0.0
        is_flat = True
        for _ in range(_MOST_ROUNDS if n_ones and n_others else 0):
            a = _loss(ones[0], ones[1], n_ones, high, slope + slope_step, shift + shift_step)
            b = _loss(others[0], others[1], n_others, low, slope + slope_step, shift + shift_step)
            if not a[0] + b[0] <= least:
                slope_step, shift_step = slope_step / 2, shift_step / 2
                continue
            slope, shift, least = slope + slope_step, shift + shift_step, a[0] + b[0]
            by_slope, by_shift, by_both, twice_by_shift = a[1] + b[1], a[2] + b[2], a[4] + b[4], a[5] + b[5]
            if is_flat and by_shift * by_shift > 1e-10 * least * twice_by_shift:
                slope_step, shift_step = 0.0, -by_shift / twice_by_shift
                continue
            lean, spread = by_slope - by_shift * by_both / twice_by_shift, a[3] + b[3] - by_both**2 / twice_by_shift
            if not spread > 1e-12 * (a[3] + b[3]) or (is_flat and lean <= 0):
                break
            slope_step, is_flat = -lean / spread, False
            shift_step = -(by_shift + by_both * slope_step) / twice_by_shift
            if -(by_slope * slope_step + by_shift * shift_step) < 1e-10 * least:
                break
        if n_ones and n_others:
            slopes[pair], shifts[pair] = min(slope, _FLATTEST), shift
        pair += 1


@kernel
def _reconcile(
    decisions: Floats, slopes: Floats, shifts: Floats, winners: Int64s, matrix: Floats, products: Floats, out: Floats
) -> None:
    n_classes = size(products)
    for row in range(size(winners)):
        shares, pair = tail(out, row * n_classes), 0
        for own in range(n_classes):
            matrix[own * n_classes + own] = 0.0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                odds = math.exp(slopes[pair] * decisions[row * size(slopes) + pair] + shifts[pair])
                wins = min(max(1 / (1 + odds), _SUREST), 1 - _SUREST)
                matrix[first * n_classes + first] += (1 - wins) * (1 - wins)
                matrix[second * n_classes + second] += wins * wins
                matrix[first * n_classes + second] = matrix[second * n_classes + first] = -wins * (1 - wins)
                shares[first], shares[second] = wins, 1 - wins  # the answer, if there is no other pair
                pair += 1
        if n_classes > 2:
            _minimise(matrix, products, shares)
        _put_on_top(shares, n_classes, winners[row])


@inlined
def _minimise(matrix: Floats, products: Floats, shares: Floats) -> None:
    """shares·matrix·shares, where they add up to one, a class at a time. Then all `products` equal that minimum."""
    n_classes = size(products)
    for own in range(n_classes):
        shares[own] = products[own] = 0.0
    mass = form = 0.0  # shares and products are scaled to a `mass` of one only at the end
    for sweep in range(10 * _MOST_ROUNDS):
        worst = 0.0
        for own in range(n_classes):
            line = tail(matrix, own * n_classes)
            step = (form / mass - products[own]) / line[own] if sweep else 1.0
            shares[own], mass = shares[own] + step, mass + step
            form += step * (step * line[own] + 2 * products[own])
            for other in range(n_classes):
                products[other] += step * line[other]
            worst = max(worst, abs(step))
        if worst < 1e-7 * mass:
            break
    for own in range(n_classes):
        shares[own] = max(shares[own] / mass, _SUREST**2)


@inlined
def _put_on_top(shares: Floats, n_classes: int, winner: int) -> None:
    """The nearest such shares, by least squares or entropy. Those that are levelled keep their order."""
    level, is_beaten = shares[winner], False
    for own in range(n_classes):
        is_beaten |= own != winner and shares[own] >= level
    for _ in range(n_classes if is_beaten else 0):  # it rises to the mean of the winner and all above the level
        pooled, count = 0.0, 0
        for own in range(n_classes):
            if own == winner or shares[own] >= level:
                pooled, count = pooled + shares[own], count + 1
        if not pooled / count > level:
            break
        level = pooled / count
    mass = 0.0
    for own in range(n_classes):
        if is_beaten and (own == winner or shares[own] >= level):
            shares[own] = level * (1 + _HAIR * (shares[own] + 2 * (own == winner)))
        mass += shares[own]
    for own in range(n_classes):
        shares[own] /= mass
