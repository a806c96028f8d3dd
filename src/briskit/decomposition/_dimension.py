"""How many principal components to keep, from the falling sums of squares along all of them."""

import numpy as np
from scipy import special

from briskit._engines.moments.spectrum import ROUNDING


def enough_for(share: float, squares: np.ndarray, total: float | None = None) -> int:
    """The fewest that explain more than `share` of `total`, by default their sum, beyond rounding; or else all."""
    sums = squares.cumsum()
    return min(int(sums.searchsorted((share + ROUNDING) * (total or sums[-1]), "right")) + 1, len(squares))


def most_probable(n_rows: int, squares: np.ndarray) -> int:
    """The count with the most evidence under probabilistic PCA, by Minka's (2000) Laplace approximation."""
    size, rank = len(squares), int(np.count_nonzero(squares))
    if rank < size or size == 1:  # noise of variance zero explains the rest perfectly
        return rank
    variances, counts = squares / (n_rows - 1), np.arange(1, size)
    noises = variances[::-1].cumsum()[::-1][1:] / (size - counts)
    halves = (size - counts + 1) / 2
    prior = np.cumsum(special.gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    likelihood = -n_rows / 2 * (np.log(variances).cumsum()[:-1] + (size - counts) * np.log(noises))
    n_angles = size * counts - counts * (counts + 1) / 2

    with np.errstate(divide="ignore", invalid="ignore"):  # equal variances leave the evidence undefined
        gaps = np.cumsum([np.log(variances[at] - variances[at + 1 :]).sum() for at in counts - 1])
        among_kept = np.cumsum([np.log(1 / variances[at] - 1 / variances[:at]).sum() for at in counts - 1])
        with_noise = np.array([np.log(1 / noise - 1 / variances[:at]).sum() for at, noise in enumerate(noises, 1)])
        curvature = gaps + among_kept + (size - counts) * with_noise + n_angles * np.log(n_rows)
    evidence = prior + likelihood + ((n_angles + counts) * np.log(2 * np.pi) - curvature - counts * np.log(n_rows)) / 2
    return 1 + int(np.where(np.isfinite(evidence), evidence, -np.inf).argmax())
