"""Support vector regression."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from briskit._engines.svm.pairs import Problems, solve_pairs
from briskit._parameters import number
from briskit._table import row_weights
from briskit._table_estimator import require
from briskit.svm._kernel_machine import KernelMachine
from briskit.svm._shared import REGRESSING


@dataclass(eq=False, repr=False, kw_only=True)
class SVR(RegressorMixin, KernelMachine):
    """The flattest function that passes within `epsilon` of the targets, where each unit beyond that costs `C`.

    It follows Drucker, Burges, Kaufman, Smola and Vapnik (1997), "Support vector regression machines".

    Parameters
    ----------
    epsilon : float
        The size of error that costs nothing, in the units of `y`.

    The others, and the attributes, are those of `SVC`. `n_iter_` is a single number.

    Examples
    --------
    >>> from briskit.svm import SVR
    >>> model = SVR(kernel="linear", C=100, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    >>> model.coef_, model.predict([[3]])
    (array([[1.5]]), array([5.]))
    """

    _sharing = REGRESSING

    kernel: Any = "rbf"
    degree: int = 3
    gamma: Any = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    C: float = 1.0
    epsilon: float = 0.1
    shrinking: bool = True
    cache_size: float = 200
    verbose: int = False
    max_iter: int = -1

    _choices: ClassVar = KernelMachine._choices | {"epsilon": (number("[0, inf)"),)}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's weight multiplies `C`."""
        schema, matrix = self._read_rows(X)
        n_rows = matrix.shape[0]
        targets, weights = self._read_target(y, n_rows), row_weights(sample_weight, n_rows)
        rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
        bounds = np.full(n_rows, float(self.C)) if weights is None else float(self.C) * weights[rows]
        targets = targets[rows]
        middle = np.partition(targets, len(rows) // 2)[len(rows) // 2]  # far from it, residuals would lose digits

        similarity = self._similarity(matrix, rows, weights, is_reused=False)
        problems = Problems(*similarity, np.array([0, len(rows), len(rows)]), targets - middle, -bounds, bounds)
        solution = solve_pairs(problems, self._settings(self.epsilon))
        solution.intercepts[0] += middle
        self.n_iter_ = int(solution.n_steps[0])
        self._keep(schema, matrix, rows, problems, solution)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """With a precomputed kernel, `X` has a column for each training row."""
        return self._decide(X, np.ndarray.ravel)

    def _counts(self, by_class: np.ndarray) -> np.ndarray:
        return super()._counts(by_class[:1])

    def _revive(self) -> None:
        require(type(self.n_iter_) is int and np.shape(self.n_support_) == (1,))
        self._revive_machine(1, 1)
