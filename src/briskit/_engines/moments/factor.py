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
_HARMLESS = 1e-10  # a change of the fit, beside the target's length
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
    order, upper = np.arange(width), np.empty((0, 0))
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        floors = roundings @ np.abs(mix)
        upper = _extended(upper, order[:n_columns], products, np.maximum(lengths, floors / _CLEAR))
        kept, rest = order[: len(upper)], order[len(upper) :]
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
            solution = _shortest(solution, null, roundings[:n_columns], first_lengths[n_columns:])
    unexplained = (np.square(lengths[rest]) - np.vecdot(along.T, along.T))[n_null:]
    return Factor(whole[:, :n_columns], whole[:, n_columns:], unexplained, inverse, solution.T, is_determined)


def _shortest(solution: np.ndarray, null: np.ndarray, roundings: np.ndarray, target_lengths: np.ndarray) -> np.ndarray:
    """Dependences hold only to rounding. Where moving along them would spoil the fit, length is on scaled columns."""
    room = int(lapack.dgels_lwork(*null.shape, solution.shape[1])[0])
    moves = null @ lapack.dgels(null, solution, lwork=room)[1][: null.shape[1]]
    is_harmful = roundings @ np.abs(moves) > roundings @ np.abs(solution) / _CLEAR + _HARMLESS * target_lengths
    if is_harmful.any():
        units = (roundings + (roundings == 0))[:, None]
        scaled = null @ lapack.dgels(null * units, solution * units, lwork=room)[1][: null.shape[1]]
        moves = np.where(is_harmful, scaled, moves)
    return solution - moves


def _extended(upper: np.ndarray, order: np.ndarray, products: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`upper` factors the first columns in `order`. Add those of which all before leave a clear share of `lengths`.

    They move up in `order`. None that is settled gives up its place: a remainder that took it would be less accurate.
    """
    n_kept, others = len(upper), order[len(upper) :].copy()
    if not len(others):
        return upper
    along, lengths = _divided(upper, products[order[:n_kept]][:, others], transposed=True), lengths[others]
    lengths += lengths == 0
    left = (products[others][:, others] - along.T @ along) / lengths / lengths[:, None]
    if left.diagonal().max() <= _CLEAR**2:  # LAPACK takes any first pivot
        return upper
    corner, pivots, rank, _ = lapack.dpstrf(left.T, tol=_CLEAR**2)
    order[n_kept:], chosen = others[pivots - 1], pivots[:rank] - 1
    extended = np.zeros((n_kept + rank, n_kept + rank))
    extended[:n_kept, :n_kept], extended[:n_kept, n_kept:] = upper, along[:, chosen]
    extended[n_kept:, n_kept:] = np.triu(corner[:rank, :rank]) * lengths[chosen]
    return extended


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
    totals = np.zeros(n_mixed)
    for rows in row_ranges(len(problem.targets), n_mixed, _CELLS_OF_CHUNK):
        part = table.part(rows)
        columns = part.times(factors)
        columns[:, n_mixed - len(target_means) :] += problem.targets[rows] - target_means
        weighed = columns if problem.weights is None else columns * problem.weights[rows, None]
        with_all[:n_columns] += part.transposed_times(weighed)
        among += CentredDense(columns, None).transposed_times(weighed)
        totals += np.einsum("ij->j", weighed)
    if problem.has_intercept:  # what rounding left of the means must not pass for a column
        among -= np.outer(totals, totals) / (len(problem.targets) if problem.weights is None else problem.weights.sum())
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
