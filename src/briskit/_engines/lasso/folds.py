"""Cross-validating paths."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import Numbers
from briskit._engines.lasso.problem import Outcome, Problem, Rule
from briskit._engines.lasso.routes import Regression
from briskit._engines.moments.cross import CrossProducts
from briskit._engines.moments.projection import project
from briskit._runtime import count_threads, run_tasks, serial_blas, threads

Fold = tuple[np.ndarray, np.ndarray]  # the positions of the training rows, and of the test rows

_COLUMNS_FOR_THREADS = 200  # on fewer, the sweeps take less time than passing the GIL
_SPARE_CELLS = 1 << 25


class CrossValidation(Regression):
    """Of a single target. On covariances, folds that partition the rows share one pass with the whole table."""

    def __init__(
        self,
        table: Any,
        target: np.ndarray,
        weights: np.ndarray | None,
        folds: Sequence[Fold],
        *,
        centred: bool,
        positive: bool,
    ) -> None:
        super().__init__(table, target[:, None], weights, centred=centred, positive=positive, is_path=True)
        self._folds = folds
        has_room = 3 * len(folds) * self._n_columns**2 <= max(_SPARE_CELLS, table.size)
        self._summaries = (
            self._summarise() if self._uses_covariances and has_room and _are_parts(folds, len(target)) else None
        )

    def errors(self, grids: np.ndarray, l1_ratios: Sequence[float], rule: Rule) -> tuple[np.ndarray, list[Outcome]]:
        """Mean squared errors by l1 ratio, alpha and fold, and every solve's outcome."""
        n_threads, n_folds = count_threads(), len(self._folds)
        n_at_once = 1 if self._uses_covariances and self._n_columns < _COLUMNS_FOR_THREADS else min(n_threads, n_folds)
        stop = np.zeros(1, np.int64) if n_at_once > 1 else None
        errors = np.empty((*grids.shape, n_folds))

        def work(fold: int, _: int) -> list[Outcome]:
            with threads(n_threads // n_at_once), serial_blas():
                return self._try_fold(fold, grids, l1_ratios, rule, errors[..., fold])

        by_fold = run_tasks(work, n_folds, n_at_once, stop=stop, label="Folds")
        return errors, [outcome for outcomes in by_fold for outcome in outcomes]

    def _summarise(self) -> list[tuple[CrossProducts, CrossProducts]]:
        """A fold trains on the parts before its own and those after it. Subtracting its own would lose digits."""
        parts = [self._products_of(test) for _, test in self._folds]
        after = nothing = self._products_of(np.empty(0, np.intp))
        *others, self._products = accumulate(parts, CrossProducts.merged, initial=nothing)
        for at in reversed(range(len(parts))):
            others[at], after = others[at].merged(after), after.merged(parts[at])
        return list(zip(others, parts, strict=True))

    def _try_fold(
        self, fold: int, grids: np.ndarray, l1_ratios: Sequence[float], rule: Rule, errors: np.ndarray
    ) -> list[Outcome]:
        (train, test), outcomes = self._folds[fold], []
        if self._uses_covariances:
            of_train, of_test = self._summaries[fold] if self._summaries else map(self._products_of, (train, test))
            new_problem, judge = partial(self._from_products, of_train), partial(_judge_on_products, of_test)
        else:
            weights = np.ones(len(self._targets)) if self._weights is None else self._weights
            new_problem = partial(self._from_rows, np.bincount(train, weights[train], len(weights)))
            rows = self._by_rows.rows(test) if isinstance(self._by_rows, Numbers) else self._by_rows[test]
            judge = partial(_judge_on_rows, rows, self._targets[test, 0], weights[test])

        def steps(problem: Problem, grid: np.ndarray, l1_ratio: float) -> Iterator[np.ndarray]:
            for outcome in problem.path(grid.tolist(), l1_ratio, rule):
                outcomes.append(outcome)
                yield problem.coef

        for at, l1_ratio in enumerate(l1_ratios):
            problem = new_problem(0)
            errors[at] = judge(problem, steps(problem, grids[at], l1_ratio))
        return outcomes


def _judge_on_rows(
    rows: Any, target: np.ndarray, weights: np.ndarray, problem: Problem, path: Iterator[np.ndarray]
) -> np.ndarray:
    residuals = (project(rows, coef[None], np.array([problem.intercept]))[:, 0] - target for coef in path)
    return np.array([(each**2 * weights).sum() for each in residuals]) / weights.sum()


def _judge_on_products(test: CrossProducts, problem: Problem, path: Iterator[np.ndarray]) -> np.ndarray:
    """The variance of the residuals, plus the square of their mean."""
    coef = np.array([-each for each in path])
    factors = np.column_stack([coef, np.ones(len(coef))])
    origin = 0.0 if problem.target_mean is None else np.append(problem.means, problem.target_mean)
    variances = (factors @ test.scatter * factors).sum(axis=1) / test.weight
    return variances.clip(0) + (factors @ (test.mean - origin)) ** 2


def _are_parts(folds: Sequence[Fold], n_rows: int) -> bool:
    """Whether each row is tested once, and trains in every other fold."""

    def are_all_rows(*parts: np.ndarray) -> bool:
        is_met = np.zeros(n_rows, bool)
        for part in parts:
            is_met[part] = True
        return sum(map(len, parts)) == n_rows and bool(is_met.all())

    return are_all_rows(*(test for _, test in folds)) and all(are_all_rows(*fold) for fold in folds)
