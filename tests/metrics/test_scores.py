"""Our scores against scikit-learn's: the same bits on usual input, and its very behaviour on any other."""

import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as theirs

from briskit import metrics as ours

OF_NUMBERS = ["mean_squared_error", "root_mean_squared_error", "mean_absolute_error", "r2_score"]
RATIOS = ["precision_score", "recall_score", "f1_score"]
OF_LABELS = ["accuracy_score", "balanced_accuracy_score", *RATIOS]
OF_SCORES = ["log_loss", "roc_auc_score", "average_precision_score"]
LABELS = [
    np.array([0, 1, 2, 3]),
    np.array([-1.0, 1.0, 7.0, 1e6]),
    np.array(["no", "yes", "zu", "ä"]),
    np.array(["no", "yes", "zu", "ä"], object),
]


def cases(seed):
    """Names and arguments that need no help from scikit-learn."""
    draw = np.random.default_rng(seed)
    n_rows, labels, form = draw.integers(40, 700), LABELS[seed % 4], [np.asarray, pd.Series, list][seed % 3]
    truth = draw.normal(50, 9, n_rows)
    for name in OF_NUMBERS:
        yield name, form(truth if seed % 2 else truth.astype(int)), truth + draw.normal(size=n_rows), {}
    for n_classes in (2, 4):
        codes, guesses = draw.integers(n_classes, size=(2, n_rows))
        y, shares = form(labels[codes]), draw.integers(0, 9 if seed % 2 else 10**6, (n_rows, n_classes)) + 1e-30
        shares /= shares.sum(axis=1, keepdims=True)
        for name in OF_LABELS[:2]:
            yield name, y, labels[guesses], {}
        for name in RATIOS:
            yield name, y, labels[guesses], {"average": draw.choice(["macro", "micro", "weighted"])}
        yield "log_loss", y, shares, {}
        if n_classes == 2:
            yield RATIOS[seed % 3], y, labels[guesses], {"pos_label": labels[seed % 2]}
            yield "log_loss", y, shares[:, 1], {}
            yield "roc_auc_score", y, shares[:, 1], {}
            yield "average_precision_score", y, shares[:, 1], {"pos_label": labels[seed % 2]}
        else:
            yield "roc_auc_score", y, shares, {"multi_class": "ovr", "average": ["macro", "weighted"][seed % 2]}


@pytest.mark.parametrize("seed", range(8))
def test_usual_input_gets_the_bits_of_scikit_learn_without_calling_it(seed):
    for name, y, answers, options in cases(seed):
        alone = getattr(ours, name).__wrapped__
        assert alone(y, answers, **options) == getattr(theirs, name)(y, answers, **options), (name, options)
        options["sample_weight"] = np.random.default_rng(seed).random(len(y)).round(1)
        expected = getattr(theirs, name)(y, answers, **options)
        assert alone(y, answers, **options) == pytest.approx(expected, rel=1e-14), (name, options)


def test_each_logarithm_rounds_as_in_scikit_learn():
    chances = np.random.default_rng(0).random((300, 2))
    assert [ours.log_loss([0, 1], each) for each in chances] == [theirs.log_loss([0, 1], each) for each in chances]


def behaviour(function, *args, **kwargs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = np.asarray(function(*args, **kwargs)).tolist()
        except Exception as error:
            result = str(error)
    return repr(result), {each.category for each in caught if each.category is not RuntimeWarning}


ODD_PAIRS = [
    ([0, 1, 1], [0, 1]),
    ([], []),
    ([1], [1]),
    ([1, 1, 1], [1, 1, 1]),
    ([0, 1, 1], [0, 0, 0]),
    ([0, 0, 1], [0, 2, 1]),
    ([0, 1, 2], [0.2, 0.5, 0.9]),
    ([0, 1, 1], [0.2, np.nan, 0.9]),
    ([0, 1, 1], [0.2, np.inf, 1.5]),
    ([0, 1, 1], [0.0, 0.0, 1.0]),
    ([0.5, 1, 1], [1, 0, 1]),
    (["a", "b", "a"], [0, 1, 0]),
    (["a", "b", "a"], ["a", "b", "b"]),
    (np.array([0, 1, 0], object), [0, 1, 1]),
    ([True, False, True], [1, 0, 0]),
    ([[0, 1], [1, 1], [1, 0]], [[0, 1], [1, 0], [1, 0]]),
    ([0, 1, 1], [[0.5, 0.1], [0.2, 0.8], [0.3, 0.7]]),
    (np.float32([0, 1, 1]), np.float32([0.1, 0.7, 0.3])),
    (pl.Series([0, 1, None]), [0, 1, 1]),
    (pl.Series(["a", "b", "b"]), pd.Series(["a", "a", "b"], dtype="category")),
]
ODD_OPTIONS = [
    {"sample_weight": [0, 0, 0]},
    {"sample_weight": [1, 0, 0]},
    {"sample_weight": [1, -1, 3]},
    {"sample_weight": [1, 2]},
    {"normalize": False},
    {"adjusted": True},
    {"multioutput": "raw_values"},
    {"average": None},
    {"average": "senseless"},
    {"average": "macro", "pos_label": 0},
    {"average": "macro", "labels": [1]},
    {"pos_label": 5},
    {"zero_division": 1},
    {"zero_division": np.nan},
    {"max_fpr": 0.5},
]


@pytest.mark.parametrize("name", OF_NUMBERS + OF_LABELS + OF_SCORES)
def test_any_other_input_gets_its_result_error_or_warning(name):
    function, namesake = getattr(ours, name), getattr(theirs, name)
    taken, wanted = (inspect.signature(each).parameters for each in (function, namesake))
    assert [(p.name, p.kind, p.default) for p in taken.values()] == [
        (p.name, p.kind, p.default) for p in wanted.values()
    ]
    assert pickle.loads(pickle.dumps(function)) is function
    for pair in ODD_PAIRS:
        assert behaviour(function, *pair) == behaviour(namesake, *pair), pair
    for options in (each for each in ODD_OPTIONS if each.keys() <= taken.keys()):
        for pair in ([0, 1, 1], [0, 0, 1]), ([0, 1, 1], [0, 0, 0]):
            assert behaviour(function, *pair, **options) == behaviour(namesake, *pair, **options), options
