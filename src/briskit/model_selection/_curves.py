"""Scores along one parameter, and along the number of training rows."""

import warnings
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from briskit._errors import InputError
from briskit._parameters import BOOLEAN, RANDOM_STATE, Choice, instance_of
from briskit._table import take_metadata, take_rows
from briskit.model_selection._candidates import fresh
from briskit.model_selection._folds import Fold
from briskit.model_selection._record import report_failures
from briskit.model_selection._request import Request, check_arguments, job_for
from briskit.model_selection._scoring import ONE_SCORING
from briskit.model_selection._units import Job, Outcome
from briskit.model_selection._validation import PARAMS, only_score

_VALUES = Choice(
    "a list of values", lambda value: not isinstance(value, str) and hasattr(value, "__len__") and len(value)
)
_SHARES = np.linspace(0.1, 1.0, 5)


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    error_score: Any = np.nan,
    params: dict[str, Any] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Training and test scores for each value of one parameter. The values share their work as in `GridSearchCV`.

    Parameters
    ----------
    param_name : str
    param_range : array-like

    The others are those of `cross_val_score`.

    Returns
    -------
    train_scores, test_scores : ndarray of shape (values, folds)

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> from briskit.tree import DecisionTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> train, test = validation_curve(DecisionTreeClassifier(), X, y, param_name="max_depth", param_range=[1, 9])
    >>> train.mean(axis=1).round(2).tolist(), test.shape
    ([0.67, 1.0], (2, 5))
    """
    arguments = dict(locals())
    own = {"param_name": (instance_of("a parameter's name", str),), "param_range": (_VALUES,)}
    check_arguments("validation_curve", arguments, scoring=ONE_SCORING, params=PARAMS, **own)
    request = Request("validation_curve", arguments)
    outcomes = request.outcomes([{param_name: value} for value in param_range], scores_training=True)
    report_failures(outcomes, error_score, needs_one=False)
    arrays, shape = only_score(request, outcomes, 2, error_score), (len(param_range), len(request.folds))
    return arrays["train_score"].reshape(shape), arrays["test_score"].reshape(shape)


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = _SHARES,
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: Any = np.nan,
    return_times: bool = False,
    params: dict[str, Any] | None = None,
) -> tuple[np.ndarray, ...]:
    """Training and test scores of fits on the first so many of each fold's training rows.

    Parameters
    ----------
    train_sizes : array-like
        Numbers of rows; or, as floats, shares of the first fold's training rows.
    exploit_incremental_learning : bool, default=False
        Add each further batch of rows by `partial_fit`.
    shuffle : bool, default=False
        Shuffle the training rows first, by `random_state`.
    return_times : bool, default=False

    The others are those of `cross_val_score`.

    Returns
    -------
    sizes : ndarray of shape (sizes,)
    train_scores, test_scores : ndarray of shape (sizes, folds)
    fit_times, score_times : ndarray of shape (sizes, folds)
        With `return_times`.

    Examples
    --------
    >>> from briskit.datasets import load_diabetes
    >>> from briskit.linear_model import Ridge
    >>> sizes, train, test = learning_curve(Ridge(), *load_diabetes(return_X_y=True), train_sizes=[50, 300])
    >>> sizes.tolist(), bool(test[1].mean() > test[0].mean())
    ([50, 300], True)
    """
    arguments, is_incremental = dict(locals()), exploit_incremental_learning
    own = dict.fromkeys(("exploit_incremental_learning", "shuffle", "return_times"), (BOOLEAN,))
    own["train_sizes"] = (_VALUES,)
    check_arguments("learning_curve", arguments, scoring=ONE_SCORING, params=PARAMS, random_state=RANDOM_STATE, **own)
    if is_incremental and not hasattr(estimator, "partial_fit"):
        raise InputError(f"exploit_incremental_learning needs partial_fit, which {type(estimator).__name__} lacks.")
    request = Request("learning_curve", arguments, "partial_fit" if is_incremental else "fit")
    draw = check_random_state(random_state) if shuffle else None
    folds = [fold._replace(listed=draw.permutation(fold.train) if draw else fold.train) for fold in request.folds]
    sizes = _counts_of_rows(np.asarray(train_sizes), len(folds[0].train))
    if is_incremental:
        job = job_for(request.X, request.y, request.scoring, request.routed, error_score)
        known = {"classes": np.unique(y)} if is_classifier(estimator) else {}
        tasks = (delayed(_in_batches)(job, fresh(estimator, {}), fold, sizes, known) for fold in folds)
        outcomes = [each for of_fold in Parallel(n_jobs, pre_dispatch=pre_dispatch or "all")(tasks) for each in of_fold]
    else:
        request.folds = [fold._replace(listed=fold.train[:size]) for fold in folds for size in sizes]
        outcomes = request.outcomes(scores_training=True)
        report_failures(outcomes, error_score)
    arrays, keys = (
        only_score(request, outcomes, 2, error_score),
        ("train_score", "test_score", "fit_time", "score_time"),
    )
    return sizes, *(arrays[key].reshape(len(folds), len(sizes)).T for key in keys[: 4 if return_times else 2])


def _counts_of_rows(given: np.ndarray, most: int) -> np.ndarray:
    are_shares = given.dtype.kind == "f"
    if given.dtype.kind not in "iuf" or not 0 < given.min() <= given.max() <= (1 if are_shares else most):
        raise InputError(f"train_sizes must be shares in (0, 1] or whole numbers of rows in (0, {most}], not {given}.")
    counts = np.unique((given * most).astype(int).clip(1) if are_shares else given)
    if len(counts) < len(given):
        message = f"train_sizes gives only {len(counts)} different numbers of rows, so its duplicates are left out."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return counts


def _in_batches(job: Job, estimator: Any, fold: Fold, sizes: np.ndarray, known: dict[str, Any]) -> list[Outcome]:
    def tables(rows: np.ndarray) -> list[Any]:
        return [take_rows(job.X, rows), None if job.y is None else take_rows(job.y, rows)]

    def score(rows: np.ndarray) -> dict[str, Any]:
        assert job.scoring is not None
        keywords = {name: take_metadata(each, fold.n_rows, rows) for name, each in job.score_keywords.items()}
        X, y = tables(rows)
        return job.scoring.of_estimator(estimator, X, y, keywords, {}, job.is_strict)

    outcomes, train = [], fold.train
    for first, end in zip([0, *sizes], sizes, strict=False):
        batch, start = train[first:end], perf_counter()
        given = tables(batch)[: 1 if job.y is None else 2]
        estimator.partial_fit(*given, **known, **take_metadata(job.fit_keywords, fold.n_rows, batch))
        fitted_at, scores = perf_counter(), [score(fold.test), score(train[:end])]
        outcomes.append(Outcome(scores, fitted_at - start, perf_counter() - fitted_at))
    return outcomes
