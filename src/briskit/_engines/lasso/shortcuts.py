"""Two ways to skip many sweeps when columns are correlated. Each proposes coefficients."""

from math import sqrt
from typing import Any

import numpy as np

from briskit._engines.lasso.sweeps import dot
from briskit._runtime.jit import kernel, routine
from briskit._runtime.structs import Floats, entry, size, tail

_DAMPING = 1e-12  # with it, columns that depend on each other give a long step that ends where one of them drops out
_MOST_CELLS = 1 << 31  # that one walk may read, so that Ctrl-C is not kept waiting


def extrapolate(history: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Anderson's guess at where the sweeps are heading (Bertrand and Massias, 2021).

    It is the blend of the last iterates whose steps come closest to cancelling.
    """
    steps = history[1:] - history[:-1]
    products = (steps * norms) @ steps.T
    products += _DAMPING * products.trace() * np.eye(len(steps))
    blend = np.linalg.solve(products, np.ones(len(steps)))
    return blend / blend.sum() @ history[1:]


def newton(hessian: np.ndarray, downhill: np.ndarray, coef: np.ndarray, keeps_signs: bool) -> np.ndarray:
    """The least point of the quadratic that the objective is for as long as no coefficient changes its sign.

    One that reaches zero on the way stays there, and the others go on. All arguments are overwritten.
    """
    hessian.reshape(-1)[:: len(coef) + 1] *= 1 + _DAMPING
    factor = np.ascontiguousarray(np.linalg.cholesky(hessian, upper=True))
    entry(_walk)(factor, downhill, coef, keeps_signs, 1 + _MOST_CELLS // factor.size, np.empty(len(coef)))
    return coef


@kernel
def _walk(factor: Floats, downhill: Floats, coef: Floats, keeps_signs: bool, most_legs: int, step: Floats) -> None:
    n = size(coef)
    for _ in range(most_legs):
        _solve(factor, downhill, step)
        reach, blocker = 1.0, -1
        for at in range(n):
            if keeps_signs and coef[at] * step[at] < 0 and -coef[at] / step[at] < reach:
                reach, blocker = -coef[at] / step[at], at
        for at in range(n):
            moved = coef[at] + reach * step[at]
            coef[at] = 0.0 if keeps_signs and moved * coef[at] < 0 else moved
            downhill[at] *= 1 - reach
        if blocker < 0:
            return
        coef[blocker] = downhill[blocker] = 0.0
        _drop(factor, blocker, n)


@routine
def _solve(factor: Any, given: Any, found: Any) -> None:
    """R'R found = given, for the upper triangle R."""
    n = size(given)
    for at in range(n):
        found[at] = given[at]
    for row in range(n):
        cells = tail(factor, row * n)
        found[row] = known = found[row] / cells[row]
        for at in range(row + 1, n):
            found[at] -= known * cells[at]
    for row in range(n - 1, -1, -1):
        rest = dot(tail(factor, row * n + row + 1), tail(found, row + 1), n - row - 1)
        found[row] = (found[row] - rest) / factor[row * n + row]


@routine
def _drop(factor: Any, gone: int, n: int) -> None:
    """Cut one variable loose from the others, by rotating its row of R into those below."""
    spare = tail(factor, gone * n)
    for row in range(gone):
        factor[row * n + gone] = 0.0
    for row in range(gone + 1, n):
        cells = tail(factor, row * n)
        length = sqrt(cells[row] ** 2 + spare[row] ** 2)
        cosine, sine = cells[row] / length, spare[row] / length
        for at in range(row, n):
            cells[at], spare[at] = cosine * cells[at] + sine * spare[at], cosine * spare[at] - sine * cells[at]
        spare[row] = 0.0
