"""Standard errors of a maximum of the likelihood, from the inverse of the Hessian there."""

import numpy as np
from scipy import linalg

from briskit._engines.descent.hessians import DAMPING, assemble
from briskit._engines.descent.sums import Sums
from briskit._runtime import serial_blas

_MOST_WEIGHTS, _MOST_CYCLES, _MOST_PASSES = 2000, 4e9, 100
_LEAST_PIVOT = 1e-11  # the share of a column's square that the others must leave unexplained


def is_affordable(sums: Sums) -> bool:
    """Either quick, or not much slower than the fit."""
    of_row = sums.cycles_of_hessian_row(is_whole=True)
    is_quick = len(sums.rows) * of_row <= _MOST_CYCLES or of_row <= _MOST_PASSES * sums.cycles_of_row
    return is_quick and sums.n_channels * sums.table.n_columns <= _MOST_WEIGHTS


def standard_errors(sums: Sums) -> np.ndarray | None:
    """At the weights last measured, with any intercept first; None if the Hessian is singular.

    Of several channels, they are those of each later one's difference from the first.
    """
    table, length = sums.table, sums.table.n_columns + 1
    terms = np.roll(np.arange(length), 1)[1 - sums.has_intercept :]
    kept = (np.arange(sums.n_channels > 1, sums.n_channels)[:, None] * length + terms).ravel()
    hessian = assemble(sums, sums.rows, np.zeros(sums.shape), True, table.total_weight(sums.rows))[0][
        np.ix_(kept, kept)
    ]
    np.fill_diagonal(hessian, hessian.diagonal() / (1 + DAMPING))
    with serial_blas(len(kept) > 64):
        factor, failure = linalg.lapack.dpotrf(hessian)
        if failure or (factor.diagonal() ** 2 < _LEAST_PIVOT * hessian.diagonal()).any():
            return None
        roots = linalg.lapack.dtrtri(factor)[0].reshape(-1, len(terms), len(kept))  # of the covariance
    if table.centre is not None:
        roots[:, 0] -= np.einsum("j,kjl->kl", table.centre[: length - 1], roots[:, 1:])
    return np.sqrt(np.square(roots).sum(axis=2))
