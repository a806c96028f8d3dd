"""Which rows each member of a bagged ensemble learns from."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.bootstrap import Bootstrap
from briskit._errors import InputError
from briskit._parameters import whole
from briskit.tree._examples import MOST_ROWS

_MOST_DRAWS = 100_000_000  # beyond one for each row


class Sampling(NamedTuple):
    """With a member's seed, this gives back the rows that it learned from. `n_draws` is None if nothing is drawn."""

    n_rows: int
    n_draws: int | None
    weights: NDArray[np.float64] | None

    @classmethod
    def drawing(cls, max_samples: int | float | None, n_rows: int, weights: NDArray[np.float64] | None) -> Self:
        """`max_samples` is a count, a share of the total weight, or None for one draw for each row that has weight."""
        if max_samples is None:
            return cls(n_rows, n_rows if weights is None else int(np.count_nonzero(weights)), weights)
        total = n_rows if weights is None else weights.sum()
        n_draws = max_samples if isinstance(max_samples, Integral) else max(1, max_samples * total)
        if n_draws > n_rows + _MOST_DRAWS:
            raise InputError(f"max_samples={max_samples} asks for {n_draws:g} draws a member. Give a smaller count.")
        if n_draws < 10 and not isinstance(max_samples, Integral):
            message = f"max_samples={max_samples} of a total weight of {total:g} is only {int(n_draws)} rows a member."
            warnings.warn(f"{message} Give a count instead.", stacklevel=4)
        return cls(n_rows, int(n_draws), weights)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `_asdict`, for a state from a file."""
        n_rows, n_draws, weights = sampling = cls(**state)
        if not whole(1, MOST_ROWS).allows(n_rows) or not (
            n_draws is None or whole(1, n_rows + _MOST_DRAWS).allows(n_draws)
        ):
            raise ValueError("the sample sizes are out of range")
        if weights is not None:
            is_vector = weights.shape == (n_rows,) and weights.dtype == np.float64
            if not (is_vector and weights.min() >= 0 and 0 < weights.sum() < np.inf):
                raise ValueError("the row weights are out of range")
        return sampling

    def rows(self) -> NDArray[np.intp]:
        """Those that can be drawn."""
        return np.arange(self.n_rows) if self.weights is None else np.flatnonzero(self.weights)

    def bootstrap(self) -> Bootstrap | None:
        if self.n_draws is None:
            return None
        weights = None if self.weights is None else self.weights[self.weights > 0]
        return Bootstrap(self.n_rows if weights is None else len(weights), self.n_draws, weights)

    def scored_rows(self, values: NDArray[np.float64]) -> NDArray[np.intp]:
        """Those that have weight and out-of-bag `values`. It warns of rows that lack the latter."""
        rows = self.rows()
        scored = rows[~np.isnan(values[rows, 0])]
        if n_unscored := len(rows) - len(scored):
            message = f"Some inputs do not have OOB scores: every member saw {n_unscored} of the rows."
            warnings.warn(f"{message} They are NaN, and left out of oob_score_. Raise n_estimators.", stacklevel=4)
        return scored
