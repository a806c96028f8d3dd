"""Scores that see any kind of dependence: each column's mutual information with the target."""

from typing import Any

import numpy as np

from briskit._engines.columns.entries import by_columns
from briskit._engines.columns.numbers import in_parallel
from briskit._engines.dependence.information import (
    Labels,
    Line,
    Neighbourhoods,
    jitter,
    of_labels,
    of_sparse_labels,
)
from briskit._errors import InputError
from briskit._estimator import borrowed_random
from briskit._parameters import BOOLEAN, N_JOBS, RANDOM_STATE, Choice, check_choices, one_of, whole
from briskit._runtime import capped, threads
from briskit._table import Matrix, Schema, encode_labels
from briskit._table.quantities import refuse_non_finite
from briskit._table.schema import stated_categories
from briskit._table.tables import is_sparse
from briskit._table.targets import only_output
from briskit.feature_selection._reading import read_any, read_target

_CHOICES = {
    "discrete_features": (one_of("auto"), BOOLEAN, Choice("a mask, positions or names", lambda x: np.ndim(x) == 1)),
    "n_neighbors": (whole(1),),
    "copy": (BOOLEAN,),
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
}
_ROWS_FOR_THREADS = 2000  # on fewer, threads would only pass the GIL around
_ROWS_TO_SPLIT = 1 << 20  # from here on the threads share each column, so that Ctrl-C waits for none


def mutual_info_classif(
    X: Any,
    y: Any,
    *,
    discrete_features: Any = "auto",
    n_neighbors: int = 3,
    copy: bool = True,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """What each column tells of the class, in nats: 0 if they are independent.

    A column of numbers with gaps is scored on the rows that it has, times their share. In a discrete column a gap is
    one more value.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns)
        It may hold categories, which are always discrete.
    y : array-like of shape (rows,)
    discrete_features : "auto", bool or array-like, default="auto"
        The columns whose values are mere labels: all or none, a mask, positions or names. By default a sparse matrix's
        columns are, and a table's categories, which then lose what chance alone would score: otherwise a column of
        identifiers would beat all others.
    n_neighbors : int, default=3
        More make the estimate for numbers steadier, and more biased.
    copy : bool, default=True
        No effect: `X` is never changed.
    random_state : int or RandomState, optional
        For the trace of noise that parts equal numbers.
    n_jobs : int, optional
        The most threads to use.

    Returns
    -------
    ndarray of shape (columns,)

    References
    ----------
    Ross (2014). Mutual information between discrete and continuous data sets.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> mutual_info_classif(X, ["no", "no", "yes", "yes"], discrete_features=True).round(3)
    array([0.693, 0.   ])
    """
    owner = "mutual_info_classif"
    check_choices(_CHOICES, locals().get, owner)
    schema, matrix = read_any(X, owner)
    target = Labels.of(only_output(y, encode_labels(y, owner)[1], matrix.shape[0], owner))
    with capped(n_jobs):
        return _score(schema, matrix, target, discrete_features, n_neighbors, borrowed_random(random_state))


def mutual_info_regression(
    X: Any,
    y: Any,
    *,
    discrete_features: Any = "auto",
    n_neighbors: int = 3,
    copy: bool = True,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """What each column tells of a quantity, in nats. The parameters are those of `mutual_info_classif`.

    Returns
    -------
    ndarray of shape (columns,)

    References
    ----------
    Kraskov, Stögbauer and Grassberger (2004). Estimating mutual information.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> (mutual_info_regression(X, X[:, 0] ** 2, random_state=0) > 0.1).tolist()
    [True, False]
    """
    owner = "mutual_info_regression"
    check_choices(_CHOICES, locals().get, owner)
    schema, matrix = read_any(X, owner)
    target = read_target(y, matrix.shape[0], owner)
    with capped(n_jobs):
        return _score(schema, matrix, target, discrete_features, n_neighbors, borrowed_random(random_state))


def _score(
    schema: Schema, matrix: Matrix, target: Labels | np.ndarray, stated: Any, k: int, draw: np.random.RandomState
) -> np.ndarray:
    n_rows, n_columns = matrix.shape
    is_discrete = _discrete_columns(stated, schema, is_sparse(matrix))
    if is_sparse(matrix):
        refuse_non_finite(matrix, schema, "mutual information of a sparse matrix")
        matrix = by_columns(matrix)
        if isinstance(target, Labels):
            return of_sparse_labels(matrix, target).clip(0)
    noise, places = draw.standard_normal((n_rows, np.count_nonzero(~is_discrete))), np.cumsum(~is_discrete) - 1
    if not isinstance(target, Labels):
        target = jitter(target, draw.standard_normal(n_rows))
    line = None if isinstance(target, Labels) or not is_discrete.any() else Line.of(target)
    is_charged = (schema.n_levels > 0) & isinstance(stated, str)
    shuffled = draw.permutation(n_rows) if is_charged.any() else None
    near = Neighbourhoods.of(k, n_rows)

    def of_discrete(labels: Labels) -> tuple[float, int]:
        if isinstance(target, Labels):
            return of_labels(labels, target), n_rows
        assert line is not None
        return near.of_line_and_labels(line, labels)

    def of_column(position: int) -> float:
        values = _column(matrix, position)
        if is_discrete[position]:
            labels = Labels.of(values)
            found, n_used = of_discrete(labels)
            if not is_charged[position]:
                return found
            return (found - max(0, of_discrete(labels._replace(codes=labels.codes[shuffled]))[0])) * n_used / n_rows
        own = Line.of(jitter(values, noise[:, places[position]]))
        found, _ = near.of_line_and_labels(own, target) if isinstance(target, Labels) else near.of_numbers(own, target)
        return found * (len(own.rows) / n_rows)

    def on_one_thread(position: int) -> float:
        with threads(1):
            return of_column(position)

    if n_columns > 1 and _ROWS_FOR_THREADS <= n_rows < _ROWS_TO_SPLIT:
        return np.clip(in_parallel(on_one_thread, range(n_columns), 32 * n_rows * n_columns), 0, None)
    return np.clip(list(map(of_column, range(n_columns))), 0, None)


def _column(matrix: Matrix, position: int) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return matrix[:, position]
    values, entries = np.zeros(matrix.shape[0]), slice(*matrix.indptr[position : position + 2])
    values[matrix.indices[entries]] = matrix.data[entries]
    return values


def _discrete_columns(stated: Any, schema: Schema, is_of_sparse: bool) -> np.ndarray:
    is_discrete = schema.n_levels > 0
    if np.ndim(stated) == 0:
        is_discrete |= is_of_sparse if isinstance(stated, str) else stated
    else:
        listed, names = np.asarray(stated), None if schema.names is None else schema.names.tolist()
        if listed.dtype.kind == "i":
            listed = np.where(listed < 0, listed + schema.n_columns, listed)
        try:
            is_discrete[list(stated_categories(listed, schema.n_columns, names))] = True
        except InputError as error:
            raise InputError(str(error).replace("categorical_features", "discrete_features")) from None
    if is_of_sparse and not is_discrete.all():
        raise InputError(
            "A sparse matrix can't have continuous features. Leave discrete_features out, or make X dense."
        )
    return is_discrete
