"""Two checks of whether a table's columns share enough for principal components to sum them up."""

from typing import Any

import numpy as np

from briskit._engines.moments.by_columns import ByColumns
from briskit._engines.moments.factor import Factor
from briskit._engines.moments.problem import Problem
from briskit._errors import InputError
from briskit._runtime import serial_blas
from briskit._table.quantities import faults_named, learn_in_place
from briskit.decomposition._adequacy import SamplingAdequacy, Sphericity, sampling_adequacy, sphericity


def kmo(X: Any) -> SamplingAdequacy:
    """The Kaiser-Meyer-Olkin measure: how little of the columns' correlation belongs to single pairs.

    It is the sum of squared correlations, over that sum plus the sum of squared partial correlations (Kaiser and Rice,
    1974). Below 0.5 a table does not suit PCA; from 0.8 it suits it well.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns)
        With more rows than columns, no gaps, and no column that follows from others.

    Returns
    -------
    SamplingAdequacy
        With `overall`, `per_column` and `columns`.

    Examples
    --------
    >>> from briskit.datasets import load_wine
    >>> round(kmo(load_wine().data).overall, 2)
    0.78
    """
    with serial_blas():
        products, factor, names, _ = _read(X, "kmo")
        return sampling_adequacy(products, factor.inverse @ factor.inverse.T, names)


def bartlett_sphericity(X: Any) -> Sphericity:
    """Bartlett's (1951) test that normal columns are all uncorrelated. A small p-value speaks for PCA.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns)
        As for `kmo`.

    Returns
    -------
    Sphericity
        With the chi-square `statistic`, its `dof`, and `pvalue`.

    Examples
    --------
    >>> from briskit.datasets import load_wine
    >>> found = bartlett_sphericity(load_wine().data)
    >>> round(found.statistic), found.dof, found.pvalue < 0.001
    (1317, 78, True)
    """
    with serial_blas():
        products, factor, names, n_rows = _read(X, "bartlett_sphericity")
        log_determinant = 2 * np.linalg.slogdet(factor.root / np.sqrt(products.diagonal())).logabsdet
    return sphericity(log_determinant, n_rows, len(names))


def _read(X: Any, owner: str) -> tuple[np.ndarray, Factor, list[str], int]:
    """The centred cross-products, their factor, the columns' names and the number of rows."""
    schema, matrix = learn_in_place(X, owner)
    n_rows, n_columns = matrix.shape
    if not n_rows > n_columns > 1:
        raise InputError(f"{owner} needs two columns or more, and more rows than columns. X has {matrix.shape}.")
    with faults_named(matrix, schema, owner):
        route = ByColumns(Problem(matrix, np.empty((n_rows, 0)), None, True))
    names = list(schema._names)
    if len(constant := np.flatnonzero(route.products.diagonal() == 0)):
        raise InputError(f"The column {names[constant[0]]!r} is constant, so it has no correlations. Drop it.")
    if route.factor.is_determined is not None:
        tied = [repr(names[at]) for at in np.flatnonzero(~route.factor.is_determined[1:])]
        listed = ", ".join(tied[:10]) + (f" and {len(tied) - 10} more" if tied[10:] else "")
        raise InputError(f"Of the columns {listed}, one follows from the others, so {owner} is undefined. Drop it.")
    return route.products, route.factor, names, n_rows
