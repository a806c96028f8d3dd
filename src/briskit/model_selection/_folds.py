"""The rows that each fold trains and tests on."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv

from briskit._errors import InputError
from briskit._table import count_rows, numeric_targets
from briskit._table.tables import is_sparse
from briskit.metrics._usual import UnusualError, as_plain, coded

_DEFAULT_FOLDS = 5
_MOST_LISTED = 20  # folds whose training rows are kept. Those of leave-one-out would take the square of the rows.


class Fold(NamedTuple):
    test: np.ndarray
    listed: np.ndarray | None  # the training rows, unless they are all the others, in order
    n_rows: int

    @property
    def train(self) -> np.ndarray:
        if self.listed is not None:
            return self.listed
        is_other = np.ones(self.n_rows, np.bool_)
        is_other[self.test] = False
        return is_other.nonzero()[0]


def by_rows(X: Any, y: Any) -> tuple[Any, Any]:
    """Both in a form that rows can be taken of."""
    X, y = (_by_rows(each) for each in (X, y))
    if X is None:
        raise InputError("X is None. Give a table, or another collection with an item for each row.")
    if y is not None and count_rows(X) != count_rows(y):
        raise InputError(
            f"Found inconsistent numbers of samples: X has {count_rows(X)} rows and y has {count_rows(y)}."
        )
    return X, y


def _by_rows(table: Any) -> Any:
    if table is None or type(table) is np.ndarray:
        return table
    if is_sparse(table):
        return table.tocsr()
    return table if hasattr(table, "__getitem__") or hasattr(table, "iloc") else np.asarray(table)


def make_folds(cv: Any, estimator: Any, X: Any, y: Any, **keywords: Any) -> list[Fold]:
    """Those that scikit-learn makes of `cv`. The `keywords`, such as `groups`, are for a splitter."""
    n_rows, classifies = count_rows(X), is_classifier(estimator)
    if (cv is None or isinstance(cv, Integral)) and all(value is None for value in keywords.values()):
        n_folds = _DEFAULT_FOLDS if cv is None else int(cv)
        numbers = _by_class(y, n_folds) if classifies and y is not None else _in_runs(n_rows, n_folds)
        if numbers is not None:
            return [Fold((numbers == fold).nonzero()[0], None, n_rows) for fold in range(n_folds)]
    folds = []
    for number, split in enumerate(check_cv(cv, y, classifier=classifies).split(X, y, **keywords), start=1):
        train, test = (_positions(rows, n_rows, number) for rows in split)
        others = Fold(test, None, n_rows)
        folds.append(
            others if number > _MOST_LISTED and np.array_equal(train, others.train) else Fold(test, train, n_rows)
        )
    if not folds:
        raise InputError("cv gave no folds. A generator is used up by one search, so pass a list or a splitter.")
    return folds


def _in_runs(n_rows: int, n_folds: int) -> np.ndarray | None:
    """Each row's fold, as by `KFold`. None where that refuses."""
    return np.sort(np.arange(n_rows) % n_folds) if 2 <= n_folds <= n_rows else None


def _by_class(y: Any, n_folds: int) -> np.ndarray | None:
    """Each row's fold, as by `StratifiedKFold`. None where that warns, refuses or is not used.

    The classes line up in order of appearance and are dealt to the folds in turn. Each then gives every fold as many
    rows as were dealt to it, in one run.
    """
    try:
        _, codes = coded(as_plain(y))
    except UnusualError:
        if isinstance(y, np.ndarray) and y.dtype.kind == "f":
            numeric_targets(y, "cv")  # to say where a gap is
        return None
    counts = np.bincount(codes)
    if not 2 <= n_folds <= counts.min():
        return None
    order = codes.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")
    starts = counts.cumsum() - counts
    by_appearance, dealt_before = order[starts].argsort(), np.empty_like(counts)
    dealt_before[by_appearance] = counts[by_appearance].cumsum() - counts[by_appearance]
    dealt = (np.arange(len(codes)) + (dealt_before - starts).repeat(counts)) % n_folds
    numbers = np.empty(len(codes), np.intp)
    numbers[order] = np.sort(np.arange(len(counts)).repeat(counts) * n_folds + dealt) % n_folds
    return numbers


def _positions(rows: Any, n_rows: int, number: int) -> np.ndarray:
    rows = np.asarray(rows)
    if rows.dtype.kind == "i" and rows.ndim == 1 and len(rows) and rows.min() >= 0 and rows.max() < n_rows:
        return rows
    try:
        return np.arange(n_rows)[rows if rows.size else slice(0)]
    except IndexError as error:
        raise InputError(f"Fold {number} of cv does not fit the {n_rows} rows of X: {error}.") from None
