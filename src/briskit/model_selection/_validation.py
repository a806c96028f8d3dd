"""Cross-validating one estimator."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NONE, instance_of, one_of
from briskit._table import count_rows
from briskit.model_selection._candidates import fresh
from briskit.model_selection._record import as_arrays, report_failures
from briskit.model_selection._request import Request, check_arguments
from briskit.model_selection._scoring import ONE_SCORING, SCORING

PARAMS = (NONE, instance_of("a dict", dict))

_METHODS = one_of("predict", "predict_proba", "predict_log_proba", "decision_function")


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: Any = np.nan,
) -> dict[str, Any]:
    """Fit an estimator on each fold's training rows, and score it on the others.

    Parameters
    ----------
    estimator : estimator
        Any, from any library.
    X, y : table, array, sparse matrix or list
    groups : array-like of shape (rows,), optional
        For a splitter such as `GroupKFold`.
    scoring, cv, n_jobs, verbose, pre_dispatch, error_score
        As for `GridSearchCV`.
    params : dict, optional
        Keywords for `fit`. Those with an item for each row are cut down to the training rows.
    return_train_score, return_estimator, return_indices : bool, default=False
        Add the keys "train_score", "estimator" and "indices".

    Returns
    -------
    dict
        "fit_time", "score_time" and "test_score", each with an item for each fold. With several scorers, their names
        take the place of "score".

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> from briskit.naive_bayes import GaussianNB
    >>> sorted(cross_validate(GaussianNB(), *load_iris(return_X_y=True), scoring=["accuracy", "f1_macro"]))
    ['fit_time', 'score_time', 'test_accuracy', 'test_f1_macro']
    """
    arguments = dict(locals())
    flags = dict.fromkeys(("return_train_score", "return_estimator", "return_indices"), (BOOLEAN,))
    check_arguments("cross_validate", arguments, scoring=SCORING, params=PARAMS, **flags)
    request = Request("cross_validate", arguments)
    assert request.scoring is not None
    outcomes = request.outcomes(scores_training=return_train_score, keep=_the_estimator if return_estimator else None)
    report_failures(outcomes, error_score)
    results: dict[str, Any] = as_arrays(outcomes, request.scoring, 1 + return_train_score, error_score)
    if return_estimator:
        results["estimator"] = [fresh(estimator, {}) if each.error else each.kept for each in outcomes]
    if return_indices:
        trains, tests = zip(*((fold.train, fold.test) for fold in request.folds), strict=True)
        results["indices"] = {"train": trains, "test": tests}
    return results


def _the_estimator(estimator: Any, test_rows: Callable[[], Any]) -> Any:
    return estimator


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    error_score: Any = np.nan,
) -> np.ndarray:
    """The "test_score" of `cross_validate`, for one scorer: a number for each fold.

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> from briskit.neighbors import KNeighborsClassifier
    >>> cross_val_score(KNeighborsClassifier(), *load_iris(return_X_y=True)).round(2).tolist()
    [0.97, 1.0, 0.93, 0.97, 1.0]
    """
    arguments = dict(locals())
    check_arguments("cross_val_score", arguments, scoring=ONE_SCORING, params=PARAMS)
    request = Request("cross_val_score", arguments)
    outcomes = request.outcomes()
    report_failures(outcomes, error_score)
    return only_score(request, outcomes, 1, error_score)["test_score"]


def only_score(request: Request, outcomes: Any, n_parts: int, error_score: Any) -> dict[str, np.ndarray]:
    assert request.scoring is not None
    arrays = as_arrays(outcomes, request.scoring, n_parts, error_score)
    if "test_score" not in arrays:
        raise InputError("scoring must return a number here, but it returned a dict. Use cross_validate for several.")
    return arrays


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Each row's answer from the fit that did not see it. Every row must be tested in exactly one fold.

    Parameters
    ----------
    method : {"predict", "predict_proba", "predict_log_proba", "decision_function"}, default="predict"
        The last three have a column for each of the sorted classes of all rows. A class that a fold's training rows
        lack gets a probability of 0 there, or the lowest float as its score.

    The others are those of `cross_validate`.

    Examples
    --------
    >>> from briskit.neighbors import KNeighborsRegressor
    >>> cross_val_predict(KNeighborsRegressor(1), [[0], [1], [3], [9]], [10, 20, 30, 40], cv=4).tolist()
    [20.0, 10.0, 20.0, 30.0]
    """
    arguments = dict(locals())
    check_arguments("cross_val_predict", arguments, params=PARAMS, method=(_METHODS,))
    request = Request("cross_val_predict", arguments)
    tested, n_rows = np.concatenate([fold.test for fold in request.folds]), count_rows(request.X)
    if len(tested) != n_rows or not np.bincount(tested, minlength=n_rows).all():
        raise InputError("cross_val_predict only works for partitions: cv must test every row exactly once.")
    n_classes = None
    if method != "predict" and y is not None:
        request.y, n_classes = _as_codes(request.y)
    answers = [outcome.kept for outcome in request.outcomes(keep=partial(_answers, method, n_classes))]
    places = np.empty(n_rows, np.intp)
    places[tested] = np.arange(n_rows)
    if sparse.issparse(answers[0]):
        return sparse.vstack(answers, format="csr")[places].asformat(answers[0].format)
    if n_classes is not None and isinstance(answers[0], list):
        return [np.concatenate(of_output)[places] for of_output in zip(*answers, strict=True)]
    return np.concatenate(answers)[places]


def _as_codes(y: Any) -> tuple[np.ndarray, list[int]]:
    """Labels as positions among the sorted classes, and the number of those for each output."""
    labels = y.toarray() if sparse.issparse(y) else np.asarray(y)
    found = [np.unique(column, return_inverse=True) for column in labels.reshape(len(labels), -1).T]
    return np.stack([codes for _, codes in found], axis=1).reshape(labels.shape), [len(each) for each, _ in found]


def _answers(method: str, n_classes: list[int] | None, estimator: Any, test_rows: Callable[[], Any]) -> Any:
    answers = getattr(estimator, method)(test_rows())
    if n_classes is None:
        return answers
    if isinstance(answers, list):
        return [_widened(*each, method) for each in zip(answers, estimator.classes_, n_classes, strict=True)]
    return answers if len(n_classes) > 1 else _widened(answers, estimator.classes_, n_classes[0], method)


def _widened(answers: np.ndarray, known: np.ndarray, n_classes: int, method: str) -> np.ndarray:
    """With a column for every class, given those `known` to the fold."""
    if len(known) == n_classes:
        return answers
    lack = f"A training fold has {len(known)} of the {n_classes} classes"
    if method == "decision_function" and (len(known) <= 2 or answers.shape[1] != len(known)):
        raise InputError(f"{lack}, and its decision_function has no column for each. Use stratified folds.")
    warnings.warn(f"{lack}, and so rules out the others. Use stratified folds.", RuntimeWarning, stacklevel=2)
    ruled_out = 0 if method == "predict_proba" else np.finfo(answers.dtype).min
    wide = np.full((len(answers), n_classes), ruled_out, answers.dtype)
    wide[:, known] = answers
    return wide
