"""An orthogonal factorisation of a tall table, from cross-products alone.

Cross-products square a table's condition, so they settle only the columns that are clearly independent. Each other
column is replaced by what those leave of it, which is measured anew from the rows, until it is either independent too
or mere rounding. That is block Gram-Schmidt with reorthogonalisation, whose vectors are never stored; applied to the
targets, it is iterative refinement. Most tables need no second pass.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.moments.centred import CentredDense, CentredSparse, centred
from briskit._engines.moments.cross import CrossProducts
from briskit._engines.moments.operands import down
from briskit._engines.moments.problem import Problem
from briskit._engines.moments.products import product
from briskit._engines.moments.spectrum import cholesky, inverse_root, solved

_CLEAR = 1e-2  # the least share of a column's length that the others may leave, if it is to be settled
_MOST_INFLATION = 1e3  # of a coefficient's variance, and so of its rounding, before the solution is refined
_LEAST_UNEXPLAINED = 1e-7  # of a target's squares, that a difference of products gives well enough
_PRECISION = {8: 4 * float(np.finfo(np.float64).eps), 4: float(np.finfo(np.float32).eps) / 2}  # by the bytes of a cell
_MOST_ROUNDS = 12  # each shortens a column a hundredfold at least
_CELLS_OF_CHUNK = 1 << 21


class Factor(NamedTuple):
    """With X the weighted, centred table and Y its targets: X = Q `root`, and Y = Q `reached` + the residuals."""

    root: np.ndarray  # (rank, columns)
    reached: np.ndarray  # (rank, outputs)
    unexplained: np.ndarray  # each target's sum of squared residuals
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
    if not inflations.max() < _MOST_INFLATION or (unexplained < _LEAST_UNEXPLAINED * squares[n_columns:]).any():
        return None
    return Factor(lower.T, reached, unexplained, inverse, solved(lower, products[:n_columns, n_columns:]).T, None)


def _by_rounds(problem: Problem, sums: CrossProducts, products: np.ndarray, roundings: np.ndarray) -> Factor:
    n_columns, width, products = problem.n_columns, len(products), products.copy()
    lengths = first_lengths = np.sqrt(products.diagonal().clip(0))
    mix, unmix = np.eye(width), np.eye(width)  # the present columns are the table's and the targets times `mix`
    is_target, is_mixed, table = np.arange(width) >= n_columns, np.zeros(width, bool), None
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        floors = roundings @ np.abs(mix)
        kept, upper = _independent(products[:n_columns, :n_columns], np.maximum(lengths, floors / _CLEAR)[:n_columns])
        rest = np.setdiff1d(np.arange(width), kept)
        along = solve_triangular(upper, products[kept][:, rest], trans="T")
        slopes, left = solve_triangular(upper, along), (lengths[rest] ** 2 - np.vecdot(along.T, along.T)).clip(0)

        is_open = lengths[rest] * _CLEAR > floors[rest]
        if not is_open[~is_target[rest]].any():
            is_rough = not is_mixed.any() and (lengths[kept] ** 2 * _variances(upper) > _MOST_INFLATION).any()
            is_open &= is_rough | (left < _LEAST_UNEXPLAINED * lengths[rest] ** 2)
        if not (is_open.any() and rounds_left):
            break
        mix[:, rest[is_open]] -= mix[:, kept] @ slopes[:, is_open]
        unmix[kept] += slopes[:, is_open] @ unmix[rest[is_open]]
        is_mixed[rest[is_open]] = is_mixed[n_columns:] = True
        origin = sums.mean * problem.has_intercept
        table = table or centred(problem.matrix, problem.weights, origin[:n_columns] if problem.has_intercept else None)
        _measure(problem, table, origin[n_columns:], mix, np.flatnonzero(is_mixed), products)
        lengths = np.sqrt(products.diagonal().clip(0))

    coordinates = np.empty((len(kept), width))
    coordinates[:, kept], coordinates[:, rest] = upper, along
    root, reached = np.hsplit(coordinates @ unmix, [n_columns])
    inverse = solve_triangular(upper, mix[:n_columns, kept].T, trans="T").T
    n_null = n_columns - len(kept)
    null, solution = np.hsplit(mix[:n_columns, kept] @ slopes - mix[:n_columns, rest], [n_null])
    is_determined = None
    if n_null:
        floors = floors[rest[:n_null]]
        is_determined = _are_determined(null, floors, inverse, sums.mean[:n_columns], sums.weight)
        # Rounding must not pass for a part in a dependence: in a column of tiny values, it would be a large number.
        null[kept] *= np.abs(null[kept]) * first_lengths[kept, None] > floors
        orthonormal, triangle = qr(null, mode="economic")
        solution = solution - null @ solve_triangular(triangle, orthonormal.T @ solution)
    return Factor(root, reached, left[n_null:], inverse, solution.T, is_determined)


def _variances(upper: np.ndarray) -> np.ndarray:
    return inverse_root(upper.T)[1] if len(upper) else np.empty(0)


def _independent(products: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns of which those before them leave a clear share of `lengths`, and their Cholesky factor."""
    lengths = np.where(lengths > 0, lengths, 1)
    scaled = products / lengths / lengths[:, None]
    upper, order, rank, _ = lapack.dpstrf(scaled.T, tol=_CLEAR**2)
    rank *= scaled.diagonal().max() > _CLEAR**2  # LAPACK takes any first pivot
    kept = order[:rank] - 1
    return kept, np.triu(upper[:rank, :rank]) * lengths[kept]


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
        among += product(down(columns), down(weighed))
    with_all[mixed] = among
    products[:, mixed], products[mixed] = with_all, with_all.T


def _are_determined(
    null: np.ndarray, floors: np.ndarray, inverse: np.ndarray, mean: np.ndarray, weight: float
) -> np.ndarray:
    """The intercept and then each coefficient: whether no dependence moves it by more than rounding could."""
    moves = np.abs(np.vstack([mean @ null, null]))
    reaches = np.linalg.norm(np.vstack([mean @ inverse, inverse]), axis=1)
    reaches[0] += weight**-0.5
    return (moves <= np.outer(reaches, floors)).all(axis=1)
