"""The formulas of `kmo` and `bartlett_sphericity`, on centred cross-products. They need no kernel."""

from typing import NamedTuple

import numpy as np
from scipy import special


class SamplingAdequacy(NamedTuple):
    """What `kmo` finds. `per_column` is in the order of `columns`."""

    overall: float
    per_column: np.ndarray
    columns: list[str]


class Sphericity(NamedTuple):
    """What `bartlett_sphericity` finds."""

    statistic: float
    dof: int
    pvalue: float


def sampling_adequacy(products: np.ndarray, inverse: np.ndarray, names: list[str]) -> SamplingAdequacy:
    shared, paired = _squared_correlations(products), _squared_correlations(inverse)
    with np.errstate(invalid="ignore"):  # a column with no correlation at all has no measure
        return SamplingAdequacy(float(shared.sum() / (shared + paired).sum()), shared / (shared + paired), names)


def sphericity(log_determinant: float, n_rows: int, n_columns: int) -> Sphericity:
    """`log_determinant` is that of the correlations."""
    statistic = max(0.0, float(-(n_rows - 1 - (2 * n_columns + 5) / 6) * log_determinant))
    dof = n_columns * (n_columns - 1) // 2
    return Sphericity(statistic, dof, float(special.chdtrc(dof, statistic)))


def _squared_correlations(products: np.ndarray) -> np.ndarray:
    """Each column's sum of them, with all the others."""
    lengths = np.sqrt(products.diagonal())
    squares = np.square(products / lengths / lengths[:, None])
    np.fill_diagonal(squares, 0)
    return squares.sum(axis=1)
