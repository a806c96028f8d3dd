"""What boosting needs to know of each loss besides its formula: where to start, and how far a leaf may step."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from briskit._engines.boosting import formulas
from briskit._errors import InputError

Floats = NDArray[np.float64]
Weights = Floats | None

_LEAST_SHARE = float(np.finfo(np.float64).eps)  # of a class that has no weight
_MOST_DOUBLINGS = 400


class Loss:
    formula: ClassVar[Any]
    searches_leaves: ClassVar[bool] = False  # a leaf's value is the best constant for its residuals, not a Newton step
    is_logarithmic: bool = False  # the raw prediction is the logarithm of a mean or of odds
    n_channels: int = 1
    factor: float = 1.0  # of the loss to its formula

    def best_constant(self, y: Floats, weights: Weights) -> Any:
        """The raw prediction, one number or one for each channel, that has the least loss on these rows."""
        raise NotImplementedError

    def curvature(self, y: Floats) -> float:
        """The scale of a row's hessian, where that depends on the units of y."""
        return 1.0


class SquaredError(Loss):
    formula = staticmethod(formulas.squared_error)

    def best_constant(self, y: Floats, weights: Weights) -> float:
        return np.average(y, weights=weights)


@dataclass
class Quantile(Loss):
    quantile: float
    factor: float = 1.0  # 2 makes the median's loss the absolute error

    formula = staticmethod(formulas.pinball)
    searches_leaves = True

    def best_constant(self, y: Floats, weights: Weights) -> float:
        return sum(quantile_range(y, weights, self.quantile)) / 2


@dataclass
class Huber(Loss):
    """Squared up to `delta`, which each round sets to a quantile of the absolute residuals (Friedman, 2001)."""

    quantile: float
    delta: float = 0.0

    formula = staticmethod(formulas.huber)
    searches_leaves = True

    def adapt(self, residuals: Floats, weights: Weights) -> None:
        sizes = np.abs(residuals)
        self.delta = quantile_range(sizes, weights, self.quantile)[0]

    def best_constant(self, y: Floats, weights: Weights) -> float:
        """One step from the median."""
        median = quantile_range(y, weights, 0.5)[0]
        return median + np.average(np.clip(y - median, -self.delta, self.delta), weights=weights)


class Gamma(Loss):
    formula = staticmethod(formulas.gamma)
    is_logarithmic = True

    def best_constant(self, y: Floats, weights: Weights) -> float:
        return np.log(np.average(y, weights=weights) or _LEAST_SHARE)


class Poisson(Gamma):
    formula = staticmethod(formulas.poisson)

    def curvature(self, y: Floats) -> float:
        return float(y.mean())


class Binomial(Loss):
    formula = staticmethod(formulas.binomial)
    is_logarithmic = True

    def best_constant(self, y: Floats, weights: Weights) -> float:
        return np.diff(_log_shares(y, weights, 2))[0]


class Exponential(Binomial):
    formula = staticmethod(formulas.exponential)

    def best_constant(self, y: Floats, weights: Weights) -> float:
        return super().best_constant(y, weights) / 2


@dataclass
class Multinomial(Loss):
    n_channels: int

    formula = staticmethod(formulas.multinomial)
    is_logarithmic = True

    def best_constant(self, y: Floats, weights: Weights) -> Floats:
        logs = _log_shares(y, weights, self.n_channels)
        return logs - logs.mean()


@dataclass
class UsersLoss(Loss):
    """`function(y, raw)` returns the gradient and the hessian. `y` holds class numbers if `n_classes` is not zero."""

    function: Callable[[Any, Any], Any]
    n_classes: int

    formula = staticmethod(formulas.given)

    def __post_init__(self) -> None:
        self.n_channels = self.n_classes if self.n_classes > 2 else 1
        self.is_logarithmic = self.n_classes > 0

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        """`raw` and the results are (channels, rows). The function gets copies, which it may write to."""
        given = raw[0].copy() if self.n_channels == 1 else raw.T.copy()
        result = self.function(y.astype(np.intp if self.n_classes else np.float64), given)
        try:
            gradient, hessian = (np.asarray(part, np.float64) for part in result)
        except (TypeError, ValueError) as error:
            raise InputError(f"The loss function must return two arrays, gradient and hessian: {error}.") from None
        if gradient.shape != given.shape or hessian.shape not in (given.shape, ()):
            raise InputError(
                f"The loss function returned a gradient of shape {gradient.shape} and a hessian of shape "
                f"{hessian.shape}. Both must have the shape of the raw prediction, {given.shape}."
            )
        return np.atleast_2d(gradient.T), np.broadcast_to(hessian.T, raw.shape)

    def best_constant(self, y: Floats, weights: Weights) -> Any:
        """Where the gradients cancel, or zero if they never do. Many classes start from their shares."""
        from scipy.optimize import brentq  # slow to import

        if self.n_channels > 1:
            return Multinomial(self.n_channels).best_constant(y, weights)

        def slope(constant: float) -> float:
            with np.errstate(all="ignore"):
                return np.average(self.derivatives(y, np.full((1, len(y)), constant))[0][0], weights=weights)

        at_zero = slope(0.0)
        near, far = 0.0, -np.sign(at_zero)
        for _ in range(_MOST_DOUBLINGS):
            if not (at_zero and np.isfinite(at_far := slope(far))):
                break
            if np.sign(at_far) == -np.sign(at_zero):
                return brentq(slope, near, far, xtol=abs(far) * 1e-15, disp=False)
            near, far = far, 2 * far
        return 0.0


def _log_shares(y: Floats, weights: Weights, n_classes: int) -> Floats:
    totals = np.bincount(y.astype(np.intp), weights, n_classes)
    return np.log(np.maximum(totals / totals.sum(), _LEAST_SHARE))


def quantile_range(values: Floats, weights: Weights, quantile: float) -> tuple[float, float]:
    """The least and the greatest number with the lowest pinball loss. Weights count as repeated rows."""
    last = len(values) - 1
    if weights is None:
        places = [max(ceil(quantile * len(values)) - 1, 0), min(floor(quantile * len(values)), last)]
        low, high = np.partition(values, places[0])[places[0] :], places[1] > places[0]
        return low[0], low[1:].min() if high else low[0]
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    share = quantile * running[-1]
    return values[order[running.searchsorted(share)]], values[order[min(running.searchsorted(share, "right"), last)]]
