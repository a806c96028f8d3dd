"""Splitting a learner's error into what it always gets wrong, and what depends on its training rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from briskit._engines.trees.bootstrap import Bootstrap
from briskit._errors import InputError
from briskit._members.lessons import Lesson
from briskit._members.reading import learn_reading
from briskit._members.template import Template, having
from briskit._members.trainer import Course
from briskit._members.tree_jury import jury_of
from briskit._members.tree_trainer import trainer_for
from briskit._parameters import N_JOBS, NONE, RANDOM_STATE, check_choices, one_of, whole
from briskit._runtime import count_threads
from briskit._table import count_rows, encode_labels, numeric_targets
from briskit._table.targets import refuse_other_length
from briskit.tree._cart import MOST_SEEDS

_CHOICES = {
    "estimator": (having("fit", "predict"),),
    "loss": (one_of("squared_error", "zero_one"), NONE),
    "n_rounds": (whole(2),),
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
}
_MEMBERS_OF_A_THREAD = 8  # in memory at once


@dataclass(frozen=True, eq=False)
class BiasVariance:
    """Means over the test rows, with `loss = bias + net_variance`.

    Attributes
    ----------
    loss : float
        The mean loss of the models that were fitted on bootstrap samples.
    bias : float
        The loss of their main prediction; for squared error, the squared bias. It includes the noise in `y_test`.
    variance : float
        The models' mean loss against their main prediction.
    net_variance : float
        What variance adds to the loss. For squared error that is all of it. Under 0-1 loss, straying from a wrong
        main prediction can be right, so it is less, and may be negative.
    main_prediction : ndarray of shape (rows,)
        The models' mean, or their commonest label.
    row_bias, row_variance : ndarray of shape (rows,)
    """

    loss: float
    bias: float
    variance: float
    net_variance: float
    main_prediction: np.ndarray = field(repr=False)
    row_bias: np.ndarray = field(repr=False)
    row_variance: np.ndarray = field(repr=False)


def bias_variance(
    estimator: Any,
    X_train: Any,
    y_train: Any,
    X_test: Any,
    y_test: Any,
    *,
    loss: str | None = None,
    n_rounds: int = 100,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> BiasVariance:
    """Fit copies of an estimator on bootstrap samples, and split their loss on test rows into bias and variance.

    Parameters
    ----------
    estimator : estimator
        Any classifier, regressor or pipeline. It is not changed.
    X_train, y_train, X_test, y_test
        Tables of any kind that it takes, and one target.
    loss : {"squared_error", "zero_one"} or None
        By default 0-1 loss for a classifier, and otherwise squared error.
    n_rounds : int
        The number of samples.
    random_state : int, RandomState or None
        Draws the samples, and seeds the copies, whose own randomness thus counts as variance.
    n_jobs : int or None
        Caps the threads for briskit's estimators. For those of other libraries, it is the number of joblib's workers.

    Returns
    -------
    BiasVariance

    References
    ----------
    P. Domingos, "A Unified Bias-Variance Decomposition", 2000.

    Examples
    --------
    >>> from briskit.datasets import make_friedman1
    >>> from briskit.tree import DecisionTreeRegressor
    >>> X, y = make_friedman1(600, random_state=0)
    >>> rows = X[:400], y[:400], X[400:], y[400:]
    >>> stump, deep = (bias_variance(DecisionTreeRegressor(max_depth=depth), *rows) for depth in (1, None))
    >>> stump.bias > deep.bias, stump.variance < deep.variance
    (True, True)
    """
    owner = "bias_variance"
    check_choices(_CHOICES, locals().__getitem__, owner)
    template = Template(estimator)
    reading, X = learn_reading(X_train, owner, unwrapping_for=template)
    labels, y = _read(y_train, count_rows(X), loss == "zero_one" or (loss is None and is_classifier(estimator)))
    test_labels, truth = _read(y_test, count_rows(X_test), labels is not None)
    trainer = trainer_for(Course(template, reading, X, y, labels, n_jobs=n_jobs), repeats_rows=True)
    seeds = check_random_state(random_state).randint(MOST_SEEDS, size=n_rounds).tolist()
    bootstrap, step = Bootstrap(len(y), len(y)), _MEMBERS_OF_A_THREAD * count_threads(n_jobs)

    def predict(seeds: list[int]) -> np.ndarray:
        members = trainer.fit_all(len(seeds), lambda at: Lesson(seeds[at], draws=bootstrap.counts(seeds[at])))
        jury = jury_of(members, None, trainer.reading)
        return jury.scores(X_test, "predict", n_jobs) if labels is None else jury.votes(X_test, labels, np.ones(step))

    batches = (predict(seeds[at : at + step]) for at in range(0, n_rounds, step))
    if labels is None or test_labels is None:
        predictions = np.hstack(list(batches))
        main, variances = predictions.mean(axis=1), predictions.var(axis=1)
        biases = np.square(main - truth)
        return _summary(biases + variances, biases, variances, main)
    shares = sum(batches, np.zeros(1)) / n_rounds
    positions = {label: at for at, label in enumerate(labels.tolist())}
    truth = np.array([positions.get(label, -1) for label in test_labels.tolist()])[truth]
    if truth.max() < 0:
        raise InputError(f"y_test has none of the labels in y_train: {test_labels[:3]} against {labels[:3]}.")
    main, losses = shares.argmax(axis=1), 1 - shares[np.arange(len(truth)), truth] * (truth >= 0)
    return _summary(losses, (main != truth).astype(np.float64), 1 - shares.max(axis=1), labels[main])


def _read(y: Any, n_rows: int, are_labels: bool) -> tuple[np.ndarray | None, np.ndarray]:
    classes, values = encode_labels(y, "bias_variance") if are_labels else ([], numeric_targets(y, "bias_variance"))
    refuse_other_length(n_rows, len(values))
    if values.shape[1] > 1:
        raise InputError(f"bias_variance takes one target, and y has {values.shape[1]}. Pass one column at a time.")
    return classes[0] if classes else None, values[:, 0]


def _summary(losses: np.ndarray, biases: np.ndarray, variances: np.ndarray, main: np.ndarray) -> BiasVariance:
    loss, bias, variance = (float(each.mean()) for each in (losses, biases, variances))
    return BiasVariance(loss, bias, variance, float((losses - biases).mean()), main, biases, variances)
