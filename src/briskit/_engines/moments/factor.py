"""An orthogonal factorisation of a tall table, from cross-products alone.

Cross-products square a table's condition, so they settle only the columns that are clearly independent. Each other
column is replaced by what those leave of it, which is measured anew from the rows, until it is either independent too
or mere rounding. That is block Gram-Schmidt with reorthogonalisation, whose vectors are never stored; applied to the
targets, it is iterative refinement. Most tables need no second pass.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.moments.centred import CentredDense, CentredSparse, centred
from briskit._engines.moments.cross import CrossProducts
from briskit._engines.moments.problem import Problem
from briskit._engines.moments.triangular import cholesky, inverse_root, solved

_CLEAR = 1e-2  # the least share of a column's length that the others may leave, if it is to be settled
_MOST_INFLATION = 1e3  # of a coefficient's variance, and so of its rounding, before the solution is refined
_PRECISION = {8: 4 * float(np.finfo(np.float64).eps), 4: float(np.finfo(np.float32).eps) / 2}  # by the bytes of a cell
_MOST_ROUNDS = 12  # each shortens a column a hundredfold at least
_CELLS_OF_CHUNK = 1 << 21


class Factor(NamedTuple):
    """With X the weighted, centred table and Y its targets: X = Q `root`, and Y = Q `reached` + the residuals."""

    root: np.ndarray  # (rank, columns)
    reached: np.ndarray  # (rank, outputs)
    unexplained: np.ndarray  # each target's sum of squared residuals, as a difference of products
    inverse: np.ndarray  # Q = X `inverse`
    coefficients: np.ndarray  # (outputs, columns), the shortest that fit best
    is_determined: np.ndarray | None  # whether all best fits share the intercept, and each coefficient; None if all do


def factored(problem: Problem, sums: CrossProducts, products: np.ndarray) -> Factor:
    """`products` are those of `sums`, about zero if there is no intercept."""
    # Rounding is relative to a column's values, not to their spread.
    sizes = np.sqrt(sums.scatter.diagonal() + sums.weight * np.square(sums.mean))
    roundings = _PRECISION[problem.matrix.dtype.itemsize] * sizes
    return _if_clear(products, roundings[: problem.n_columns]) or _by_rounds(problem, sums, products, roundings)


def _if_clear(products: np.ndarray, roundings: np.ndarray) -> Factor | None:
    n_columns, squares = len(roundings), products.diagonal()
    if (lower := cholesky(products[:n_columns, :n_columns])) is None:
        return None
    inverse, variances = inverse_root(lower)
    reached = inverse.T @ products[:n_columns, n_columns:]
    unexplained = squares[n_columns:] - np.vecdot(reached.T, reached.T)
    inflations = variances * (squares[:n_columns] + np.square(roundings / _CLEAR**2))
    if not inflations.max() < _MOST_INFLATION:
        return None
    return Factor(lower.T, reached, unexplained, inverse, solved(lower, products[:n_columns, n_columns:]).T, None)


def _by_rounds(problem: Problem, sums: CrossProducts, products: np.ndarray, roundings: np.ndarray) -> Factor:
    n_columns, width, products = problem.n_columns, len(products), products.copy()
    lengths = first_lengths = np.sqrt(np.abs(products.diagonal()))
    mix, unmix = np.eye(width), np.eye(width)  # the present columns are the table's and the targets times `mix`
    is_mixed, table, origin = np.arange(width) >= n_columns, None, sums.mean * problem.has_intercept
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        floors = roundings @ np.abs(mix)
        kept, rest, upper = _independent(products, np.maximum(lengths, floors / _CLEAR)[:n_columns])
        n_null, along = n_columns - len(kept), _divided(upper, products[kept][:, rest], transposed=True)
        slopes, is_open = _divided(upper, along), (lengths * _CLEAR > floors)[rest]
        if not (rounds_left and (is_open[:n_null].any() or (table is None and _is_rough(upper, lengths[kept])))):
            break
        opened, slopes = rest[is_open], slopes[:, is_open]
        mix[:, opened] -= mix[:, kept] @ slopes
        unmix[kept] += slopes @ unmix[opened]
        is_mixed[opened] = True
        table = table or centred(problem.matrix, problem.weights, origin[:n_columns] if problem.has_intercept else None)
        _measure(problem, table, origin[n_columns:], mix, is_mixed.nonzero()[0], products)
        lengths = np.sqrt(np.abs(products.diagonal()))

    whole, basis = upper @ unmix[kept] + along @ unmix[rest], mix[:n_columns, kept]
    inverse, ends = _divided(upper, basis.T, transposed=True).T, basis @ slopes - mix[:n_columns, rest]
    null, solution, is_determined = ends[:, :n_null], ends[:, n_null:], None
    if n_null:
        floors = floors[rest[:n_null]]
        is_determined = _are_determined(null, floors, inverse, sums.mean[:n_columns], sums.weight)
        # Rounding must not pass for a part in a dependence: in a column of tiny values, it would be a large number.
        null[kept] *= np.abs(null[kept]) * first_lengths[kept, None] > floors
        if solution.size:
            room = int(lapack.dgels_lwork(*null.shape, solution.shape[1])[0])
            solution = solution - null @ lapack.dgels(null, solution, lwork=room)[1][:n_null]
    unexplained = (np.square(lengths[rest]) - np.vecdot(along.T, along.T))[n_null:]
    return Factor(whole[:, :n_columns], whole[:, n_columns:], unexplained, inverse, solution.T, is_determined)


def _independent(products: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Columns of which those before them leave a clear share of `lengths`, the rest, and the former's factor."""
    n_columns, lengths = len(lengths), lengths + (lengths == 0)
    scaled = products[:n_columns, :n_columns] / lengths / lengths[:, None]
    upper, pivots, rank, _ = lapack.dpstrf(scaled.T, tol=_CLEAR**2)
    rank *= scaled.diagonal().max() > _CLEAR**2  # LAPACK takes any first pivot
    order = np.arange(len(products))
    order[:n_columns] = pivots - 1
    return order[:rank], order[rank:], np.triu(upper[:rank, :rank]) * lengths[order[:rank]]


def _divided(upper: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    return lapack.dtrtrs(upper.T, right, lower=True, trans=not transposed)[0] if right.size else right


def _is_rough(upper: np.ndarray, lengths: np.ndarray) -> bool:
    return bool(len(upper)) and (inverse_root(upper.T)[1] * np.square(lengths)).max() > _MOST_INFLATION


def _measure(
    problem: Problem,
    table: CentredDense | CentredSparse,
    target_means: np.ndarray,
    mix: np.ndarray,
    mixed: np.ndarray,
    products: np.ndarray,
) -> None:
    """Renew the `products` of the `mixed` columns, among which the targets come last."""
    n_columns, n_mixed = problem.n_columns, len(mixed)
    factors = np.ascontiguousarray(mix[:n_columns, mixed].T)
    with_all, among = np.zeros((len(mix), n_mixed)), np.zeros((n_mixed, n_mixed))
    for rows in row_ranges(len(problem.targets), n_mixed, _CELLS_OF_CHUNK):
        part = table.part(rows)
        columns = part.times(factors)
        columns[:, n_mixed - len(target_means) :] += problem.targets[rows] - target_means
        weighed = columns if problem.weights is None else columns * problem.weights[rows, None]
        with_all[:n_columns] += part.transposed_times(weighed)
        among += CentredDense(columns, None).transposed_times(weighed)
    with_all[mixed] = among
    products[:, mixed], products[mixed] = with_all, with_all.T


def _are_determined(
    null: np.ndarray, floors: np.ndarray, inverse: np.ndarray, mean: np.ndarray, weight: float
) -> np.ndarray:
    """The intercept and then each coefficient: whether no dependence moves it by more than rounding could."""
    at_mean = mean @ inverse
    is_determined = np.empty(1 + len(mean), bool)
    is_determined[0] = (np.abs(mean @ null) <= (at_mean @ at_mean + 1 / weight) ** 0.5 * floors).all()
    is_determined[1:] = (np.abs(null) <= np.sqrt(np.vecdot(inverse, inverse))[:, None] * floors).all(axis=1)
    return is_determined
