"""Classes' means, and the covariance within them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.moments.centred import dense_rows
from briskit._engines.moments.cross import CrossProducts, column_means, cross_products
from briskit._engines.moments.operands import across, down
from briskit._engines.moments.products import product
from briskit._engines.moments.spectrum import pseudo_inverse_root
from briskit._errors import InputError

_CELLS_IN_CACHE = 1 << 16

Divide = Callable[[np.ndarray], np.ndarray]  # rows times the pseudo-inverse of a covariance


class Within(NamedTuple):
    means: np.ndarray  # (classes, columns)
    covariance: np.ndarray


def rows_by_class(codes: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    order = codes.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")  # a radix sort, up to 16 bits
    ends = counts.cumsum().tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def within_classes(matrix: Any, members: list[np.ndarray], shares: np.ndarray, shrinkage: Any = None) -> Within:
    """The covariance is the mean of the classes' own, each shrunk, under `shares`."""
    n_rows, n_columns = matrix.shape
    if n_rows < n_columns * len(members) and n_columns > 64 and shrinkage != "auto":  # a square for each is too slow
        return _in_batches(matrix, members, shares, shrinkage)
    means, covariance = np.empty((len(members), n_columns)), np.zeros((n_columns, n_columns))
    for mean, rows, share in zip(means, members, shares.tolist(), strict=True):
        sums = cross_products(matrix, rows=rows)
        mean[:] = sums.mean
        own = shrunk(matrix, rows, sums, shrinkage) if shrinkage else sums.scatter
        own *= share / sums.weight
        covariance += own
    return Within(means, covariance)


def _in_batches(matrix: Any, members: list[np.ndarray], shares: np.ndarray, shrinkage: float | None) -> Within:
    """Small classes share a product, in batches of about twice as many rows as there are columns."""
    n_columns = matrix.shape[1]
    means, covariance = np.empty((len(members), n_columns)), np.zeros((n_columns, n_columns))
    batches = np.cumsum([len(rows) for rows in members]) // (2 * n_columns)
    for batch in np.split(np.arange(len(members)), np.flatnonzero(np.diff(batches)) + 1):
        means[batch], residuals = _residuals(matrix, [members[at] for at in batch], shares[batch])
        covariance += product(down(residuals))
    return Within(means, _towards_a_sphere(covariance, shrinkage or 0, 1))


def _residuals(matrix: Any, members: list[np.ndarray], shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means, and the rows' distances from them, scaled so that their cross-products are the covariance."""
    means, residuals = (
        np.array([column_means(matrix, rows=rows) for rows in members]),
        dense_rows(matrix, np.concatenate(members)),
    )
    parts = np.split(residuals, np.cumsum([len(rows) for rows in members[:-1]], dtype=int))
    for part, mean, share in zip(parts, means, shares, strict=True):
        part -= mean
        part *= np.sqrt(share / len(part))
    return means, residuals


def shrunk(matrix: Any, rows: np.ndarray, sums: CrossProducts, shrinkage: Any) -> np.ndarray:
    """The scatter of these rows, moved in place by a share, or by "auto": Ledoit and Wolf's, on scaled columns."""
    if shrinkage != "auto":
        return _towards_a_sphere(sums.scatter, shrinkage, 1)
    n_rows, squares = len(rows), sums.scatter.diagonal()
    variances = np.where(squares > 0, squares / n_rows, 1)
    fourth_powers = 0.0
    for chunk in row_ranges(n_rows, len(variances), _CELLS_IN_CACHE):
        distances = dense_rows(matrix, rows[chunk])
        distances -= sums.mean
        fourth_powers += np.square(np.square(distances, out=distances) @ (1 / variances)).sum()
    norm = (1 / variances) @ np.square(sums.scatter / n_rows) @ (1 / variances)  # of the correlations, squared
    noise, distance = (fourth_powers / n_rows - norm) / n_rows, norm - np.count_nonzero(squares) ** 2 / len(squares)
    return _towards_a_sphere(sums.scatter, np.clip(noise / distance, 0, 1) if distance > 0 else 0, variances)


def _towards_a_sphere(scatter: np.ndarray, share: float, units: Any) -> np.ndarray:
    sphere = (scatter.diagonal() / units).mean() * units
    scatter *= 1 - share
    scatter.ravel()[:: len(scatter) + 1] += share * sphere
    return scatter


def whitening(covariance: np.ndarray, least: float) -> np.ndarray:
    """Columns that turn the covariance into the identity, without the directions whose correlation's eigenvalue is
    at most `least`."""
    deviations = _deviations(covariance.diagonal())
    return pseudo_inverse_root(covariance / deviations / deviations[:, None], least) / deviations[:, None]


def wide_division(matrix: Any, members: list[np.ndarray], least: float) -> tuple[np.ndarray, Divide]:
    """The means, and division by the pooled covariance as `whitening` would do it, through the products of rows."""
    counts = np.array([len(rows) for rows in members])
    means, residuals = _residuals(matrix, members, counts / counts.sum())
    deviations = _deviations(np.einsum("ij,ij->j", residuals, residuals))
    residuals /= deviations
    products = product(across(residuals))
    for start, count in zip(counts.cumsum() - counts, counts, strict=True):
        # A class's residuals add up to zero. Lifting that eigenvalue changes no answer, but allows a Cholesky factor.
        products[start : start + count, start : start + count] += 1 / count
    root = pseudo_inverse_root(products, least)

    def divide(vectors: np.ndarray) -> np.ndarray:
        return (vectors / deviations) @ residuals.T @ root @ root.T @ root @ root.T @ residuals / deviations

    return means, divide


def _deviations(variances: np.ndarray) -> np.ndarray:
    if not variances.any():
        raise InputError("No column varies within any class, so there is no covariance to go by. Add rows or columns.")
    return np.sqrt(np.where(variances > 0, variances, 1))
