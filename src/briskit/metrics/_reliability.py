"""How often the positive class occurs among rows of about the same predicted probability."""

from typing import NamedTuple, Self

import numpy as np

from briskit._errors import InputError

_Z = 1.959963984540054  # 95% of a normal distribution lies within it


class Reliability(NamedTuple):
    """A value for each bin that holds rows. `low` and `high` bound Wilson's 95% interval for `observed`."""

    predicted: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, is_positive: np.ndarray, chances: np.ndarray, weights: np.ndarray | None, n_bins: int, strategy: str
    ) -> Self:
        """The bins are those of scikit-learn's `calibration_curve`, which has neither weights nor intervals."""
        if chances.min() < -1e-6 or chances.max() > 1 + 1e-6:
            raise InputError(
                f"Calibration needs probabilities, but the scores run from {chances.min():.3g} to {chances.max():.3g}. "
                "Use predict_proba."
            )
        edges = np.linspace(0, 1, n_bins + 1)[1:-1]
        if strategy == "quantile":
            edges = np.quantile(chances, edges, weights=weights, method="linear" if weights is None else "inverted_cdf")
        bins = np.searchsorted(edges, chances)
        weights = np.ones(len(bins)) if weights is None else weights / weights.max()
        sums = np.array([np.bincount(bins, weights * factor) for factor in (1, chances, is_positive, weights)])
        totals, predicted, observed, squares = sums[:, sums[0] > 0]
        predicted, observed = predicted / totals, observed / totals
        doubt = _Z**2 * squares / totals**2  # over Kish's effective number of rows
        middle, half = observed + doubt / 2, np.sqrt(doubt * observed * (1 - observed) + doubt**2 / 4)
        return cls(predicted, observed, (middle - half) / (1 + doubt), (middle + half) / (1 + doubt), totals)

    @property
    def error(self) -> float:
        """The expected calibration error: how far a row's bin lies from the diagonal, on average."""
        return float(np.average(abs(self.observed - self.predicted), weights=self.weights))
