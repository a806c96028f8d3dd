"""Scores of each column against the target, by analysis of variance, chi-square and correlation.

In a dense table, a column with gaps is scored on the rows that it has.
"""

from typing import Any

import numpy as np
from scipy import special

from briskit._engines.dependence.by_class import analyse_variance, chi_square, totals_by_class
from briskit._engines.dependence.correlation import Correlations, correlations_with
from briskit._engines.moments.products import NotFiniteError
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, check_choices
from briskit._runtime import serial_blas
from briskit._table import count_rows, encode_labels
from briskit._table.cells import unique_with_codes
from briskit._table.quantities import refuse_non_finite
from briskit._table.tables import is_sparse
from briskit._table.targets import only_output, refuse_other_length, target_outputs
from briskit.feature_selection._reading import read_numbers, read_target

Tested = tuple[np.ndarray, np.ndarray]  # for each column a score, and its p-value

_PERFECT_FIT = 1 - 1e-15  # an R² that only rounding keeps from one


def f_classif(X: Any, y: Any) -> Tested:
    """Each column's F: the variance of its class means, over its variance within the classes.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns)
    y : array-like of shape (rows,)
        The classes.

    Returns
    -------
    f_statistic, p_values : ndarray of shape (columns,)
        NaN for a constant column.

    Examples
    --------
    >>> f_classif([[1, 5], [2, 7], [7, 5], [8, 7]], ["a", "a", "b", "b"])[0]
    array([72.,  0.])
    """
    _, matrix = read_numbers(X, "f_classif")
    [classes, *_], codes = encode_labels(_with_whole_labels(y), "f_classif")
    codes = only_output(y, codes, matrix.shape[0], "f_classif")
    if len(classes) == len(codes) > 1:
        raise InputError(
            f"f_classif compares classes, but each of the {len(codes):,} rows has a y of its own. If y is a quantity, "
            "use f_regression."
        )
    statistic, between, within = analyse_variance(matrix, codes, len(classes))
    return statistic, special.fdtrc(between, within, statistic)


def _with_whole_labels(y: Any) -> Any:
    """Groups may be named by fractions, as doses are."""
    first, *others = target_outputs(y, "f_classif")
    if others or first.typed is None or first.typed.dtype.kind != "f" or not np.isfinite(first.typed).all():
        return y
    return unique_with_codes(first.typed)[1]


def chi2(X: Any, y: Any) -> Tested:
    """Each column's chi-square: how far the classes' shares of its total are from their shares of the rows.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns)
        Counts, or other amounts that are not negative.
    y : array-like of shape (rows,) or (rows, labels)
        The classes, or a column of zeros and ones for each label.

    Returns
    -------
    chi2, p_values : ndarray of shape (columns,)
        NaN for a column of zeros.

    Examples
    --------
    >>> chi2([[4, 1], [4, 1], [0, 1], [0, 1]], ["spam", "spam", "ham", "ham"])[0]
    array([8., 0.])
    """
    schema, matrix = read_numbers(X, "chi2", checked=False)
    y = y.toarray() if is_sparse(y) else y
    classes, codes = encode_labels(y, "chi2")
    if len(classes) == 1:
        found = totals_by_class(matrix, only_output(y, codes, matrix.shape[0], "chi2"), len(classes[0]))
    else:
        refuse_other_length(matrix.shape[0], len(codes))
        refuse_non_finite(matrix, schema, "chi2 with several labels a row")
        found = totals_by_class(matrix, np.zeros(len(codes), np.int32), 1)
    if found is None:
        refuse_non_finite(matrix, schema, "chi2", takes_gaps=True)
        row, column = (each[0] for each in (matrix < 0).nonzero())
        raise InputError(
            f"Input X must be non-negative for chi2, but row {row + 1} of column {schema.columns[column].name!r} holds "
            f"{matrix[row, column]} (rows count from 1). Use f_classif, or put a MinMaxScaler first."
        )
    totals, shares = found if len(classes) == 1 else _totals_by_label(matrix, classes, codes)
    statistic, freedom = chi_square(totals, shares, found[0].sum(axis=0))
    return statistic, special.chdtrc(freedom, statistic)


def _totals_by_label(matrix: Any, classes: list[np.ndarray], codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not all(set(values.tolist()) <= {0, 1} for values in classes):
        raise InputError("chi2 takes one column of classes as y, or a column of zeros and ones for each label.")
    flags = np.array([values[column] for values, column in zip(classes, codes.T, strict=True)], np.float64)
    with serial_blas():
        return flags @ matrix, flags.mean(axis=1, keepdims=True)


def r_regression(X: Any, y: Any, *, center: bool = True, force_finite: bool = True) -> np.ndarray:
    """Pearson's correlation of each column with the target.

    It has a sign, so a selector would drop the columns that fall as the target rises: select with `pearson_scores`.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns)
    y : array-like of shape (rows,)
    center : bool, default=True
        Whether the means are taken off first.
    force_finite : bool, default=True
        Whether a constant gets 0, and not NaN.

    Returns
    -------
    ndarray of shape (columns,)

    Examples
    --------
    >>> r_regression([[1, 6, 5], [2, 4, 5], [3, 2, 5]], [10, 20, 30]).round(9)
    array([ 1., -1.,  0.])
    """
    values = _correlate(X, y, "r_regression", center=center, force_finite=force_finite).values
    return np.nan_to_num(values) if force_finite else values


def f_regression(X: Any, y: Any, *, center: bool = True, force_finite: bool = True) -> Tested:
    """Each column's F, in a regression of the target on that column alone.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns)
    y : array-like of shape (rows,)
    center : bool, default=True
        Whether the line has an intercept.
    force_finite : bool, default=True
        Whether a constant gets 0 with a p-value of 1, and a perfect fit the largest float, and not NaN and infinity.

    Returns
    -------
    f_statistic, p_values : ndarray of shape (columns,)

    Examples
    --------
    >>> f_regression([[1], [2], [3], [4]], [1, 3, 2, 4])[0].round(2)
    array([3.56])
    """
    statistic, pvalues = _tested(_correlate(X, y, "f_regression", center=center, force_finite=force_finite), center)
    return (np.nan_to_num(statistic), np.nan_to_num(pvalues, nan=1)) if force_finite else (statistic, pvalues)


def pearson_scores(X: Any, y: Any) -> Tested:
    """The size of each column's linear correlation with the target, whatever its sign.

    A column with gaps gets that on the rows that it has, times the square root of their share.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns)
    y : array-like of shape (rows,)
        Numbers, or two classes as 0 and 1.

    Returns
    -------
    scores, p_values : ndarray of shape (columns,)
        From 0 to 1. A constant gets 0, with a p-value of 1.

    Examples
    --------
    >>> pearson_scores([[1, 8], [2, 4], [3, 2], [4, 1]], [1, 2, 3, 4])[0].round(2)
    array([1.  , 0.96])
    """
    return _sizes(_correlate(X, y, "pearson_scores"), count_rows(X))


def spearman_scores(X: Any, y: Any) -> Tested:
    """The size of each column's rank correlation with the target: 1 if one only rises, or only falls, with the other.

    Gaps lower it as in `pearson_scores`.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns)
    y : array-like of shape (rows,)
        Numbers, or two classes as 0 and 1.

    Returns
    -------
    scores, p_values : ndarray of shape (columns,)
        From 0 to 1. A constant gets 0, with a p-value of 1. The p-values come from Student's t.

    Examples
    --------
    >>> spearman_scores([[1, 8], [2, 4], [3, 2], [4, 1]], [1, 2, 3, 4])[0]
    array([1., 1.])
    """
    return _sizes(_correlate(X, y, "spearman_scores", by_rank=True), count_rows(X))


def _correlate(X: Any, y: Any, owner: str, by_rank: bool = False, **switches: bool) -> Correlations:
    check_choices(dict.fromkeys(switches, (BOOLEAN,)), switches.get, owner)
    schema, matrix = read_numbers(X, owner, checked=by_rank)
    target = read_target(y, matrix.shape[0], owner)
    try:
        return correlations_with(matrix, target, by_rank, switches.get("center", True))
    except NotFiniteError:
        refuse_non_finite(matrix, schema, owner, takes_gaps=True)
        raise


def _tested(found: Correlations, is_centred: bool = True) -> Tested:
    squares, freedom = np.square(found.values), found.counts - 1 - int(is_centred)
    with np.errstate(all="ignore"):
        statistic = squares / np.where(squares > _PERFECT_FIT, 0, 1 - squares) * freedom
    return statistic, special.fdtrc(1, freedom, statistic)


def _sizes(found: Correlations, n_rows: int) -> Tested:
    """A few rows often lie near a line, and two always do. So a column counts as if its gaps explained nothing."""
    sizes = np.where(found.counts > 2, np.nan_to_num(abs(found.values)) * np.sqrt(found.counts / n_rows), 0)
    return sizes, np.nan_to_num(_tested(found)[1], nan=1)
