"""How a column's values become coordinates, in which a distance of 1 is about a standard deviation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges

_TAIL = 0.01  # of the rows at either end may be outliers; more are a group
_MARGIN = 0.25  # of the range of the others
_SKEWED = 1.0
_MOST_LEVELS = 20
_RARE = 0.01


@dataclass(frozen=True)
class NumberAxis:
    """A value is held between `low` and `high`, bent by asinh(value / `bend`) unless that is 0, shifted and scaled.

    asinh is a logarithm far from zero and a line near it, so zeros and refunds need no special care. A gap stays NaN.
    """

    low: float
    high: float
    bend: float
    centre: float
    scale: float

    @classmethod
    def learn(cls, ordered: np.ndarray, may_bend: bool) -> Self:
        """From sorted values without gaps. `scale` is 0 if all but a few are the same."""
        n_outer = count_outer(len(ordered))
        inner = ordered[n_outer : len(ordered) - n_outer]
        bend = _bend_for(inner) if may_bend and inner[0] < inner[-1] else 0.0
        ends = _bent(inner[[0, -1]], bend)
        ends += _MARGIN * (ends[1] - ends[0]) * np.array([-1, 1])
        with np.errstate(over="ignore"):
            low, high = (bend * np.sinh(ends) if bend else ends).clip(-1e300, 1e300).tolist()
        if inner[0] == inner[-1]:
            return cls(low, high, bend, low, 0.0)
        values = _bent(ordered.clip(low, high), bend)
        centre, size = float(values.mean()), float(values[-1] - values[0])
        return cls(low, high, bend, centre, size * float(np.std((values - centre) / size)))

    @property
    def width(self) -> int:
        return 1

    def place(self, values: np.ndarray) -> np.ndarray:
        return np.asarray((_bent(values.clip(self.low, self.high), self.bend) - self.centre) / self.scale)

    def spread(self, places: np.ndarray) -> np.ndarray:
        return places[:, None]


def count_outer(n_rows: int) -> int:
    """How many rows at one end may be outliers."""
    return max(int(_TAIL * n_rows), min(5, n_rows // 20))


def _bent(values: np.ndarray, bend: float) -> np.ndarray:
    return np.arcsinh(values / bend) if bend else values


def _bend_for(ordered: np.ndarray) -> float:
    """For a long upper tail that a logarithm shortens, the size below which values count as about zero. Else 0."""
    if (skewness := _skewness(ordered)) < _SKEWED or ordered[-1] <= 0:
        return 0.0
    # Bending sharply among values of both signs would part them into two groups.
    share = 0.5 if ordered[len(ordered) // 20] < 0 else 0.1
    bend = float(np.quantile(np.abs(ordered[ordered != 0]), share))
    return bend if abs(_skewness(_bent(ordered, bend))) < 0.75 * skewness else 0.0


def _skewness(ordered: np.ndarray) -> float:
    centred = (ordered - ordered.mean()) / (ordered[-1] - ordered[0])
    squares = centred * centred
    return float(np.mean(squares * centred) / np.mean(squares) ** 1.5)


@dataclass(frozen=True)
class CategoryAxis:
    """A flag of the size `weight` for each of `levels`, less its share. A gap or another level lies at the centre."""

    levels: tuple[int, ...]
    shares: tuple[float, ...]
    weight: float

    @classmethod
    def learn(cls, codes: np.ndarray) -> Self:
        """From the indices of levels, without gaps. The commonest come first, and rare ones are left out."""
        counts = np.bincount(codes.astype(np.intp))
        levels = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        levels = levels[counts[levels] >= _RARE * len(codes)]
        return cls(tuple(levels.tolist()), tuple((counts[levels] / counts[levels].sum()).tolist()), 1.0)

    @property
    def width(self) -> int:
        return len(self.levels)

    def place(self, codes: np.ndarray) -> np.ndarray:
        """Positions in `levels`; one past the last for the centre."""
        table = np.full(max(self.levels) + 2, self.width, np.int8)
        table[list(self.levels)] = range(self.width)
        return np.asarray(table[np.fmin(codes, len(table) - 1).astype(np.intp)])

    def spread(self, places: np.ndarray) -> np.ndarray:
        corners = np.vstack([np.eye(self.width) - self.shares, np.zeros(self.width)])
        return np.asarray((self.weight * corners).astype(np.float32).take(places, axis=0))


Axis = NumberAxis | CategoryAxis

LEVELS_APART = math.sqrt(2)  # two flags of weight 1 put their levels so far from each other


def spread_out(axes: Sequence[Axis], places: Sequence[np.ndarray]) -> np.ndarray:
    """Each row as a point, from each column's places."""
    parts = [axis.spread(each) for axis, each in zip(axes, places, strict=True)]
    return np.concatenate(parts, axis=1, out=np.empty((len(places[0]), sum(axis.width for axis in axes)), np.float32))


def as_points(axes: Sequence[Axis], columns: Sequence[np.ndarray]) -> np.ndarray:
    """Each row as a point, from each column's values."""
    points = np.empty((len(columns[0]), sum(axis.width for axis in axes)), np.float32)

    def fill(rows: slice) -> None:
        points[rows] = spread_out(
            axes, [axis.place(each[rows].astype(np.float64)) for axis, each in zip(axes, columns, strict=True)]
        )

    in_parallel(fill, row_ranges(*points.shape), points.size)
    return points


def count_held_in(axes: Sequence[Axis], columns: Sequence[np.ndarray]) -> int:
    """The rows that have a value beyond its axis."""
    is_beyond = np.zeros(len(columns[0]), bool)
    for axis, values in zip(axes, columns, strict=True):
        if isinstance(axis, NumberAxis):
            is_beyond |= (values < axis.low) | (values > axis.high)
    return int(is_beyond.sum())
