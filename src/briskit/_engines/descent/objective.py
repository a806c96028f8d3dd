"""What is minimised: the mean loss, plus l1 |w| + l2 w^2 / 2 summed over the weights."""

from math import isfinite, sqrt
from typing import NamedTuple

import numpy as np

from briskit._engines.descent.sums import Sums
from briskit._engines.descent.vectors import dot

_SUFFICIENT = 1e-4  # Armijo's share of the promised fall
_LEVEL = 0.1  # a line search ends where the slope is this share of the first
_MOST_TRIALS = 60


class Point(NamedTuple):
    weights: np.ndarray
    value: float
    gradient: np.ndarray  # without the L1 penalty's


class Objective:
    def __init__(self, sums: Sums, l1: float, l2: float, intercept_scale: float | None = None) -> None:
        """With an `intercept_scale`, the intercept is penalised like the weight of a column that holds that value."""
        self.sums, self.is_penalised = sums, bool(l1 or l2)
        self.l1, self.l2 = self._by_weight(l1) if l1 else None, self._by_weight(l2)
        self.has_free_intercept = sums.has_intercept and intercept_scale is None
        if intercept_scale is not None:
            self.l2[sums.table.n_columns, : sums.n_channels] = l2 / intercept_scale**2
        if intercept_scale is not None and self.l1 is not None:
            self.l1[sums.table.n_columns, : sums.n_channels] = l1 / intercept_scale

    def _by_weight(self, strength: float) -> np.ndarray:
        strengths = np.zeros(self.sums.shape)
        strengths[: self.sums.table.n_columns, : self.sums.n_channels] = strength
        return strengths

    def at(self, weights: np.ndarray) -> Point:
        loss, gradient = self.sums.measure(weights)
        pulls = self.l2 * weights
        gradient += pulls
        return Point(weights, loss + dot(pulls, weights) / 2 + self.l1_cost(weights), gradient)

    def l1_cost(self, weights: np.ndarray) -> float:
        return 0.0 if self.l1 is None else dot(self.l1, np.abs(weights))

    def _l1_slope(self, weights: np.ndarray, step: np.ndarray, place: float) -> float:
        return 0.0 if self.l1 is None else dot(self.l1 * np.sign(weights + place * step), step)

    def steepest(self, point: Point) -> float:
        """The largest entry of the smallest subgradient."""
        if self.l1 is None:
            return float(np.abs(point.gradient).max())
        slopes = np.abs(point.gradient + self.l1 * np.sign(point.weights))
        return float((slopes - self.l1 * (point.weights == 0)).max())

    def gap(self, point: Point) -> float:
        """How far the objective can be above its least value, if an L2 penalty bends it in every weight."""
        return dot(point.gradient, point.gradient / np.where(self.l2 > 0, self.l2, 1)) / 2

    def slope(self, point: Point, step: np.ndarray) -> float:
        """Along `step`. For the L1 penalty, that of the chord over the whole step."""
        if self.l1 is None:
            return dot(point.gradient, step)
        return dot(point.gradient, step) + dot(self.l1, np.abs(point.weights + step) - np.abs(point.weights))

    def search(self, start: Point, step: np.ndarray, slope: float, longest: float) -> tuple[Point, float]:
        """A point near the lowest on the line, and how many steps away it lies. `start` was the last to be measured.

        The whole step is tried on the table. Any other length is then found from the two sets of scores alone.
        """
        self.sums.start_line()
        end = self.at(start.weights + step)
        end_slope, has_fallen = dot(end.gradient, step), end.value <= start.value + _SUFFICIENT * slope
        if has_fallen and (self.l1 is not None or abs(end_slope) <= -2 * _LEVEL * slope):
            return end, 1.0
        pulls = self.l2 * step
        penalty, rise, bend = (
            dot(self.l2 * start.weights, start.weights) / 2,
            dot(pulls, start.weights),
            dot(pulls, step),
        )
        low, low_slope, high, high_slope = 0.0, slope, np.inf, np.inf
        place, place_slope = 1.0, end_slope + self._l1_slope(start.weights, step, 1.0)
        for _ in range(_MOST_TRIALS):
            if has_fallen and place_slope < 0:
                low, low_slope = place, place_slope
            else:
                high, high_slope = place, place_slope
            if low >= longest:
                break
            place = min(_next_place(low, low_slope, high, high_slope), longest)
            loss, loss_slope = self.sums.along_line(place)
            value = loss + penalty + place * (rise + place * bend / 2)
            place_slope = loss_slope + rise + place * bend + self._l1_slope(start.weights, step, place)
            if self.l1 is not None:
                value += self.l1_cost(start.weights + place * step)
            has_fallen = value <= start.value + _SUFFICIENT * place * slope
            if has_fallen and (abs(place_slope) <= -_LEVEL * slope or high - low < 1e-6 * low):
                low = place
                break
        return self.at(start.weights + low * step), low


def _next_place(low: float, low_slope: float, high: float, high_slope: float) -> float:
    """Where the slope would be zero if it were straight, but not too near either end."""
    if high == np.inf:
        return 2 * low
    if high < 0.1 and low < high / 10:  # a step from where the loss is straight can be too long by any factor
        return sqrt(low * high) if low else max(high * high, high * 1e-4)
    share = low_slope / (low_slope - high_slope) if isfinite(high_slope) and high_slope > 0 else 0.25
    return low + (high - low) * min(max(share, 0.1), 0.8)
