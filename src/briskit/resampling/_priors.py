"""Moving probabilities from the class shares of a resampled table back to the true ones."""

import numpy as np
from scipy import optimize, special

_FARTHEST = 5  # from the guess, on a log scale. Probabilities of just 0 and 1 would drive a factor on for ever.


def reweighed(probabilities: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Each class's times its factor, and each row's adding up to one again."""
    products = probabilities * factors
    return np.asarray(products / products.sum(axis=1, keepdims=True))


def fitted_factors(probabilities: np.ndarray, codes: np.ndarray, weights: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The factors under which each class's probabilities add up to its weight among these held-out rows.

    They are also the likeliest, and are drawn towards a `guess` where the rows are few.
    """
    weights = weights / weights.mean()
    totals, start = np.bincount(codes, weights, len(guess)), np.log(guess)

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        factors = special.softmax(logs)
        sums = np.einsum("ij,j->i", probabilities, factors)
        value = (weights * np.log(sums)).sum() - (totals * np.log(factors)).sum() + np.square(logs - start).sum() / 2
        return value, np.einsum("i,ij->j", weights / sums, probabilities) * factors - totals + logs - start

    bounds = np.column_stack([start - _FARTHEST, start + _FARTHEST])
    return np.exp(optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x)
