"""Which form of the problem suits a table."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.columns.entries import by_columns
from briskit._engines.lasso.dense import DenseProblem, TooManyMembersError
from briskit._engines.lasso.problem import CovarianceProblem, Outcome, Problem, Rule, require_finite
from briskit._engines.lasso.sparse import SparseProblem
from briskit._engines.moments.cross import CrossProducts, cross_products

_TALL = 4  # rows a column
_CELLS_OF_ENTRY, _CELLS_OF_PYTHON = 10, 50_000  # what a sweep of sparse columns costs, in covariances
_FEW_COLUMNS, _FEW_COLUMNS_FOR_PATH = 400, 2048  # whose products take less time than working sets would


class Regression:
    """A dense table or a canonical CSR or CSC matrix, with its targets (rows, outputs) and the rows' weights.

    Its problems raise `NotFiniteError` on a cell that is not finite, or too large to be squared.
    """

    def __init__(
        self,
        table: Any,
        targets: np.ndarray,
        weights: np.ndarray | None,
        *,
        centred: bool,
        positive: bool,
        is_path: bool,
    ) -> None:
        self._table, self._targets, self._weights = table, targets, weights
        self._is_centred, self._is_positive, self._is_sparse = centred, positive, sparse.issparse(table)
        n_rows, self._n_columns = table.shape
        self._is_tall = n_rows >= _TALL * self._n_columns and not self._is_sparse
        are_few = self._n_columns <= min(_FEW_COLUMNS_FOR_PATH if is_path else _FEW_COLUMNS, max(2 * n_rows, 100))
        if self._is_sparse:
            are_few &= self._n_columns**2 <= _CELLS_OF_ENTRY * table.nnz + _CELLS_OF_PYTHON
        self._uses_covariances = are_few or (is_path and self._is_tall)

    def problem(self, output: int = 0) -> Problem:
        if self._uses_covariances:
            return self._from_products(self._products, output)
        return self._from_rows(self._weights, output)

    def fit(self, output: int, l1: float, l2: float, rule: Rule, start: np.ndarray | None) -> tuple[Problem, Outcome]:
        problem = self.problem(output)
        try:
            if start is not None:
                problem.start_from(start)
            return problem, problem.solve(l1, l2, rule)
        except TooManyMembersError:
            self._uses_covariances = True
        del problem  # with its copies
        return self.fit(output, l1, l2, rule, start)

    @cached_property
    def _by_rows(self) -> Any:
        return self._table.tocsr() if self._is_sparse else self._table

    @cached_property
    def _by_columns(self) -> Any:
        return by_columns(self._table)

    @cached_property
    def _products(self) -> CrossProducts:
        return self._products_of(None)

    def _products_of(self, rows: np.ndarray | None) -> CrossProducts:
        return cross_products(self._by_rows, self._targets, self._weights, rows)

    def _from_products(self, products: CrossProducts, output: int) -> Problem:
        n, at = self._n_columns, self._n_columns + output
        means = (products.scatter if self._is_centred else products.about_zero()) / products.weight
        if not self._is_centred:
            require_finite(means.diagonal())
        problem = CovarianceProblem(means[:n, :n], means[at, :n], means[at, at], self._is_positive)
        problem.means, problem.target_mean = products.mean[:n], products.mean[at] if self._is_centred else None
        return problem

    def _from_rows(self, weights: np.ndarray | None, output: int) -> Problem:
        given = (self._targets[:, output], weights, self._is_centred, self._is_positive)
        if self._is_sparse:
            return SparseProblem(self._by_columns, *given)
        return DenseProblem(self._table, *given, self._n_columns // _TALL if self._is_tall else self._n_columns)
