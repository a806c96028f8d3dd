"""Each loss with its slope and curvature in the scores, for one tile of rows.

For two classes the targets are -1 and 1; for more, the index of the class. With several channels the curvature of a
row is the matrix diag(c) - c c' / sum(c), of which only c is given.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.descent.vectors import first_lanes, padded
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, absolute, exp, float_lanes, fused, larger, largest, log, smaller, total, where
from briskit._runtime.structs import Floats, Int64s, Routine, Struct, aligned, call, size, tail

RIGID = 1e300  # the stiffness of a loss with a kink
_FLATTEST = 1e-20  # keeps a Newton step finite, however sure a model is


class Judge(Struct):
    """One thread's loss. Its arrays are (count, stride), apart from `targets` and `shares` where those go by row."""

    stiffness: float
    bound: float
    epsilon: float
    is_one_sided: bool
    offsets: Floats  # (all rows, channels), for `widest_margin`

    y: Floats  # of all rows
    weights: Floats  # or empty
    unit: float  # the share of a row of weight one

    rows: Int64s
    n_channels: int
    stride: int
    scores: Floats
    targets: Floats
    shares: Floats
    slopes: Floats  # this and what follows are multiplied by the shares
    curvatures: Floats
    loss: float
    spare: Floats
    run: Routine  # one of those below; takes the count of rows


@inlined
def judge_rows(judge: Judge, rows: Any, count: int) -> float:
    """The loss of the first `count` of `rows`, whose scores are in place."""
    targets, shares, y, weights, unit = judge.targets, judge.shares, judge.y, judge.weights, judge.unit
    for i in range(count):
        targets[i], shares[i] = y[rows[i]], unit * weights[rows[i]] if size(weights) else unit
    store(shares, count, 0.0)
    store(judge.scores, count * judge.stride, 0.0)
    judge.rows = rows
    call(judge.run, judge, count)
    return judge.loss


@inlined
def tame_exp(x: Any) -> Any:
    """Levels off far short of overflow, and of the slow numbers near zero."""
    return exp(larger(smaller(x, 300.0), -300.0))


@routine
def logistic(judge: Judge, count: int) -> int:
    """Works with the less likely class, whose probability keeps its digits however sure the model is."""
    losses = float_lanes(0.0)
    for i in range(0, count * judge.stride, WIDTH):
        sign, share = load(judge.targets, i), load(judge.shares, i)
        margin = sign * load(judge.scores, i)
        odds = tame_exp(smaller(margin, 0.0 - margin))
        greater = 1.0 / (1.0 + odds)
        losses = fused(share, log(1.0 + odds) - smaller(0.0, margin), losses)
        store(judge.slopes, i, (0.0 - sign) * share * where(margin > 0.0, odds * greater, greater))
        store(judge.curvatures, i, share * larger(odds * greater * greater, _FLATTEST))
    judge.loss = total(losses)
    return 0


@inlined
def piecewise_slope(judge: Judge, score: Any, target: Any) -> Any:
    """Zero within `epsilon` of the target, then rising with `stiffness` up to `bound`."""
    excess = larger(score - target - judge.epsilon, 0.0) + smaller(score - target + judge.epsilon, 0.0)
    slope = larger(smaller(excess * judge.stiffness, judge.bound), -judge.bound)
    return where(target > 0.0, smaller(slope, 0.0), larger(slope, 0.0)) if judge.is_one_sided else slope


@routine
def piecewise(judge: Judge, count: int) -> int:
    """Every loss that is flat, then square, then straight: see `Loss.named`."""
    losses, slack = float_lanes(0.0), 0.5 / judge.stiffness
    for i in range(0, count * judge.stride, WIDTH):
        score, target, share = load(judge.scores, i), load(judge.targets, i), load(judge.shares, i)
        slope = piecewise_slope(judge, score, target)
        steepness = absolute(slope)
        losses = fused(share, slope * (score - target) - steepness * (judge.epsilon + slack * steepness), losses)
        store(judge.slopes, i, share * slope)
        store(judge.curvatures, i, where((steepness > 0.0) & (steepness < judge.bound), share * judge.stiffness, 0.0))
    judge.loss = total(losses)
    return 0


@routine
def poisson(judge: Judge, count: int) -> int:
    """Half the deviance."""
    losses = float_lanes(0.0)
    for i in range(0, count * judge.stride, WIDTH):
        score, target, share = load(judge.scores, i), load(judge.targets, i), load(judge.shares, i)
        mean = tame_exp(score)
        losses = fused(share, target * (log(larger(target, 1e-300)) - score) + mean - target, losses)
        store(judge.slopes, i, share * (mean - target))
        store(judge.curvatures, i, share * mean)
    judge.loss = total(losses)
    return 0


@routine
def softmax(judge: Judge, count: int) -> int:
    """Short loops over the rows, one after the other, let the processor work on several rows at once."""
    scores, odds, spare, n_channels, stride = (
        judge.scores,
        judge.curvatures,
        judge.spare,
        judge.n_channels,
        judge.stride,
    )
    loss, logs = 0.0, float_lanes(0.0)
    for i in range(count):
        tops = float_lanes(-inf)
        for k in range(0, n_channels, WIDTH):
            tops = larger(where(first_lanes(n_channels - k), load(scores, i * stride + k), -inf), tops)
        spare[i] = largest(tops)
        loss += judge.shares[i] * (spare[i] - scores[i * stride + int(judge.targets[i])])
    for i in range(count):
        sums = float_lanes(0.0)
        for k in range(0, n_channels, WIDTH):
            lanes = where(first_lanes(n_channels - k), exp(larger(load(scores, i * stride + k) - spare[i], -46.0)), 0.0)
            store(odds, i * stride + k, lanes)
            sums += lanes
        spare[i] = total(sums)
    for i in range(count):
        factor = judge.shares[i] / spare[i]
        for at in range(i * stride, (i + 1) * stride, WIDTH):
            store(judge.slopes, at, load(odds, at) * factor)
            store(odds, at, load(odds, at) * factor)
        judge.slopes[i * stride + int(judge.targets[i])] -= judge.shares[i]
    store(spare, count, 1.0)
    for i in range(0, count, WIDTH):
        logs = fused(load(judge.shares, i), log(load(spare, i)), logs)
    judge.loss = loss + total(logs)
    return 0


@routine
def widest_margin(judge: Judge, count: int) -> int:
    """Crammer and Singer's: the highest of score plus offset, less the own score. Its corners are rounded.

    The slopes are a projection onto the simplex, by Michelot's (1986) method.
    """
    n_channels, give, loss = judge.n_channels, 1 / judge.stiffness, 0.0
    for i in range(count):
        scores, offsets = tail(judge.scores, i * judge.stride), tail(judge.offsets, judge.rows[i] * n_channels)
        heights, share, own, top = tail(judge.slopes, i * judge.stride), judge.shares[i], int(judge.targets[i]), -inf
        for k in range(n_channels):
            heights[k] = scores[k] + offsets[k]
            top = larger(heights[k], top)
        level, n_above = -give, 0
        for _ in range(n_channels):
            mass, n_before, n_above = -give, n_above, 0
            for k in range(n_channels):
                if heights[k] - top > level:
                    mass, n_above = mass + (heights[k] - top), n_above + 1
            level = mass / n_above
            if n_above == n_before:
                break
        loss += share * (top - scores[own] - 0.5 * give)
        for k in range(n_channels):
            part = larger(heights[k] - top - level, 0.0) / give
            loss += share * part * (heights[k] - top - 0.5 * give * part)
            heights[k] = share * (part - (k == own))
            judge.curvatures[i * judge.stride + k] = share * judge.stiffness if part > 0 and n_above > 1 else 0.0
    judge.loss = loss
    return 0


class Loss(NamedTuple):
    formula: Any
    stiffness: float = 1.0
    bound: float = inf
    epsilon: float = 0.0
    is_one_sided: bool = False  # a score beyond its target costs nothing

    @classmethod
    def named(cls, name: str, epsilon: float = 0.0) -> "Loss":
        """The perceptron's loss is the hinge with targets next to zero."""
        return {
            "log_loss": cls(logistic),
            "hinge": cls(piecewise, RIGID, 1.0, is_one_sided=True),
            "perceptron": cls(piecewise, RIGID, 1.0, is_one_sided=True),
            "squared_hinge": cls(piecewise, 2.0, is_one_sided=True),
            "modified_huber": cls(piecewise, 2.0, 4.0, is_one_sided=True),
            "squared_error": cls(piecewise),
            "huber": cls(piecewise, 1.0, epsilon),
            "epsilon_insensitive": cls(piecewise, RIGID, 1.0, epsilon),
            "squared_epsilon_insensitive": cls(piecewise, 2.0, inf, epsilon),
        }[name]

    @property
    def has_flat_parts(self) -> bool:
        return self.formula is piecewise or self.formula is widest_margin

    def judge(self, n_rows: int, **fields: Any) -> Judge:
        """For tiles of up to `n_rows`. The caller gives it `scores` and `slopes`."""
        judge = Judge(stiffness=self.stiffness, bound=self.bound, epsilon=self.epsilon, run=self.formula, **fields)
        judge.is_one_sided, length = self.is_one_sided, padded(n_rows * judge.stride) + WIDTH
        judge.targets, judge.shares, judge.curvatures, judge.spare = aligned(4 * length, np.float64).reshape(4, -1)
        return judge
