"""How far the classes differ in each column: Fisher's F and Pearson's chi-square, with their degrees of freedom.

A `matrix` is an array of floats with NaN for a gap, or canonical CSR without gaps. `codes` are int32.
"""

from typing import Any

import numpy as np

from briskit._engines.bayes.summaries import Rows, class_sums
from briskit._engines.columns.moments import group_moments, sparse_moments

_ROUNDING = 1e-14  # of a sparse column's sum of squares


def analyse_variance(matrix: Any, codes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """F, and its degrees of freedom between and within the classes."""
    if isinstance(matrix, np.ndarray):
        by_class, _ = group_moments(matrix, codes, n_classes)
        counts, overall = by_class.weight, by_class.pooled()
        between = np.nansum(counts * np.square(by_class.mean - overall.mean), axis=0)
        within = np.nansum(counts * by_class.variance, axis=0)
    else:
        rows, overall = Rows(codes, np.ones(len(codes)), n_classes), sparse_moments(matrix)
        counts, total = rows.class_weights()[:, None], overall.weight * overall.variance
        means = class_sums(matrix, rows, -np.inf, np.inf)[0] / counts
        between = np.minimum((counts * np.square(means - overall.mean)).sum(axis=0), total)
        within = np.where(total - between > _ROUNDING * total, total - between, 0)
    n_present = np.count_nonzero(counts, axis=0)
    freedom_between, freedom_within = n_present - 1, overall.weight - n_present
    with np.errstate(all="ignore"):
        return (between / freedom_between) / (within / freedom_within), freedom_between, freedom_within


def totals_by_class(matrix: Any, codes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Each class's sum of each column, and its share of the column's rows. None if a cell is negative or infinite."""
    rows, largest = Rows(codes, np.ones(len(codes)), n_classes), float(np.finfo(np.float64).max)
    totals, is_sound = class_sums(matrix, rows, 0, largest)
    counts = rows.class_weights()[:, None]
    if not is_sound and isinstance(matrix, np.ndarray):
        is_known = matrix == matrix
        totals, is_sound = class_sums(np.where(is_known, matrix, 0), rows, 0, largest)
        counts, _ = class_sums(is_known, rows, 0, 1)
    return (totals, counts / np.maximum(counts.sum(axis=0), 1)) if is_sound else None


def chi_square(totals: np.ndarray, shares: np.ndarray, overall: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (class, column) `totals`, against the classes' `shares` of the `overall` ones. NaN for a column of zeros."""
    expected = shares * overall
    with np.errstate(invalid="ignore"):
        terms = np.square(totals - expected) / expected
    return terms.sum(axis=0, where=shares > 0), np.count_nonzero(shares, axis=0) - 1
