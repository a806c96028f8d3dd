"""The rows of a fit with their current raw predictions, and the loss that judges those."""

from collections.abc import Callable
from math import isfinite, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from briskit._engines.boosting import formulas
from briskit._engines.boosting.formulas import BLOCK, HELD_OUT, IN_BAG, N_ROLES, OUT_OF_BAG, PADDING, Block, Rows
from briskit._engines.boosting.losses import Floats, Huber, Loss, Quantile, UsersLoss, Weights
from briskit._errors import InputError
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import where
from briskit._runtime.random import random_below
from briskit._runtime.structs import aligned, entry, size

_LEAST_HESSIAN = 1e-3
_MOST_REPEATS = 1e9


class Losses(NamedTuple):
    """Weighted means; NaN where there are no such rows."""

    training: float
    in_bag: float
    out_of_bag: float
    held_out: float


class Objective:
    """Held-out rows stay in the table and go down each tree with the others, so nothing is copied for them."""

    def __init__(
        self, loss: Loss, y: np.ndarray, weights: Weights, is_held_out: NDArray[np.bool_] | None, bag_share: float
    ) -> None:
        self.loss, n_rows = loss, len(y)
        self.n_rows, self.n_blocks = n_rows, -(-n_rows // BLOCK)
        length = self.n_blocks * BLOCK
        self.rows = rows = Rows(
            y=aligned(length, np.float64),
            roles=np.full(length, PADDING, np.uint8),
            raw=aligned(loss.n_channels * length, np.float64),
            n_channels=loss.n_channels,
            parameter=loss.quantile if isinstance(loss, Quantile) else 0.0,
            normalisers=aligned(length * (loss.n_channels > 1), np.float64),
            block_losses=np.zeros((self.n_blocks, N_ROLES)),
        )
        self.y, self.roles, self.raw = rows.y[:n_rows], rows.roles[:n_rows], rows.raw.reshape(-1, length)[:, :n_rows]
        self.y[:], self.roles[:] = y, IN_BAG
        self.weights: Weights = None
        if weights is not None:
            rows.weights = np.pad(weights, (0, length - n_rows))
            self.weights = rows.weights[:n_rows]
        self.training: Any = slice(None)  # picks the rows that are not held out
        if is_held_out is not None:
            self.roles[is_held_out], self.training = HELD_OUT, ~is_held_out
        self.n_training = int(np.count_nonzero(self.roles == IN_BAG))
        self.bag_share, self.has_riders = bag_share, bag_share < 1 or is_held_out is not None
        self._weigh_roles()
        self._last_raw: Floats | None = None

    def new_block(self) -> Block:
        block = Block(rows=self.rows, evaluate=self.loss.formula, measure=formulas.measure)
        block.losses, block.gradients, block.hessians = aligned(3 * BLOCK, np.float64).reshape(3, -1)
        return block

    def best_constant(self) -> Floats:
        """The best raw prediction for all training rows alike, as (channels,)."""
        if isinstance(self.loss, UsersLoss):  # it always sees all rows, so that it may hold data of its own for each
            weights = (self.roles != HELD_OUT) * (1.0 if self.weights is None else self.weights)
            return np.atleast_1d(self.loss.best_constant(self.y, weights))
        return np.atleast_1d(self.loss.best_constant(self.y[self.training], self.weights_of(self.training)))

    def weights_of(self, rows: Any) -> Weights:
        return None if self.weights is None else self.weights[rows]

    def row_weight(self) -> float:
        """What one observation weighs. Whole multiples of the least weight are repeated rows; others are importance."""
        if (weights := self.weights_of(self.training)) is None:
            return 1.0
        counts = weights / max(weights.min(), weights.max() / _MOST_REPEATS)
        is_repeated = np.allclose(counts, counts.round().clip(1), rtol=1e-12, atol=0)
        return float(weights.min() if is_repeated else np.average(weights, weights=weights))

    def least_hessian(self) -> float:
        """A leaf's least sum of hessians. It follows the units of the weights, and of y where those matter."""
        rows, weights = self.training, self.weights_of(self.training)
        is_users = isinstance(self.loss, UsersLoss)
        curvature = 4 * self._given[1][:, rows].mean() if is_users else self.loss.curvature(self.y[rows])
        return _LEAST_HESSIAN * min(1.0, curvature) * (1.0 if weights is None else weights.min())

    def start_round(self, seed: int) -> None:
        if self.bag_share < 1:
            _draw_bag(self.rows, self.n_training, max(1, int(self.bag_share * self.n_training)), seed)
            self._weigh_roles()
        if isinstance(self.loss, Huber):
            self.loss.adapt((self.y - self.raw[0])[self.training], self.weights_of(self.training))
            self.rows.parameter = self.loss.delta

    def measure(self, measure_blocks: Callable[[], None]) -> Losses:
        """This also readies the gradients, so it comes between any two rounds."""
        if isinstance(self.loss, UsersLoss):
            sums = np.bincount(self.roles, self._follow_users_loss(self.loss), N_ROLES).tolist()
        else:
            measure_blocks()
            sums = entry(formulas.sum_blocks)(self.rows)
        if not isfinite(sum(sums)):
            raise InputError("The loss has overflowed, so the fit diverges. Lower learning_rate.")
        pairs = zip([sums[IN_BAG] + sums[OUT_OF_BAG], *sums], self._role_weights, strict=True)
        return Losses(*[self.loss.factor * loss / weight if weight else nan for loss, weight in pairs])

    def _weigh_roles(self) -> None:
        if self.weights is None:
            totals = [int(np.count_nonzero(self.roles == role)) for role in range(N_ROLES)]
        else:
            totals = np.bincount(self.roles, self.weights, N_ROLES).tolist()
        self._role_weights, self.rows.bag_weight = [totals[IN_BAG] + totals[OUT_OF_BAG], *totals], float(totals[IN_BAG])

    def _follow_users_loss(self, loss: UsersLoss) -> Floats:
        """Each row's weighted change in loss since the start: its gradient, integrated by the trapezium rule."""
        gradients, hessians = loss.derivatives(self.y, self.raw)
        if not (np.isfinite(gradients).all() and np.isfinite(hessians).all()):
            raise InputError("The loss function returned NaN or infinity. Check it, or lower learning_rate.")
        if self._last_raw is None:
            if not hessians.max() > 0:
                raise InputError("The loss function returned no positive hessian. For a loss that has none, return 1.")
            self.rows.given = np.zeros((2, loss.n_channels, self.n_blocks * BLOCK))
            self._given, self._changes = self.rows.given[..., : self.n_rows], np.zeros(self.n_rows)
        else:
            self._changes += ((self._given[0] + gradients) * (self.raw - self._last_raw)).sum(axis=0) / 2
        self._given[0], self._given[1], self._last_raw = gradients, np.maximum(hessians, 0), self.raw.copy()
        return self._changes if self.weights is None else self._changes * self.weights


@kernel
def _draw_bag(rows: Rows, n_left: int, n_wanted: int, seed: int) -> None:
    """Exactly `n_wanted` of the `n_left` training rows, by selection sampling (Knuth's Algorithm S)."""
    roles = rows.roles
    for row in range(size(roles)):
        if roles[row] <= OUT_OF_BAG:
            is_drawn = random_below(seed, n_left, n_left) < n_wanted
            roles[row], n_left, n_wanted = where(is_drawn, IN_BAG, OUT_OF_BAG), n_left - 1, n_wanted - is_drawn
