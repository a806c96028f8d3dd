"""What learners share across subsets of columns, held against their own fits on those columns."""

import numpy as np
import pytest
from sklearn import clone

from briskit._column_sharing import column_sharing_of
from briskit.linear_model import LinearRegression, LogisticRegression, Ridge
from briskit.neighbors import KNeighborsClassifier, KNeighborsRegressor

STEPS = [([], True), ([2], True), ([1, 2, 4], True), ([0, 1, 2, 3, 4, 5], False), ([0, 1, 3, 4, 5], False)]


def table(rows, n_classes):
    draw = np.random.default_rng(rows)
    X = draw.normal(size=(rows, 6)) + draw.normal(size=(rows, 1))
    y = X[:, 0] - X[:, 2] + draw.normal(size=rows)
    X = X.round(1) * [1, 1e3, 1, 1e-3, 0, 1] + [0, 0, 50, 0, 0, 0]  # with ties, other scales, and a constant
    return X, np.digitize(y, np.linspace(-1, 1, n_classes - 1)) if n_classes else y


def answer_pairs(model, X, y, steps):
    """Of each candidate that is not passed over, what is shared and what is fitted alone."""
    (training, tests), y = np.split(X, [len(X) * 3 // 4]), y[: len(X) * 3 // 4]
    trials = column_sharing_of(model)(clone(model), training, y, tests)
    for chosen, adds in steps:
        chosen = np.array(chosen, np.int64)
        candidates = np.setdiff1d(np.arange(X.shape[1]), chosen) if adds else chosen
        for at, result in trials.try_each(chosen, candidates, adds):
            columns = np.setxor1d(chosen, candidates[at])
            alone = clone(model).fit(training[:, columns], y)
            for method in ("predict", "predict_proba", "decision_function"):
                if hasattr(model, method):
                    yield method, trials.answer(result, method), getattr(alone, method)(tests[:, columns])


@pytest.mark.parametrize("rows", [45, 900])
@pytest.mark.parametrize(
    "model", [LinearRegression(), LinearRegression(fit_intercept=False), Ridge(30), Ridge(fit_intercept=False)], ids=str
)
def test_least_squares_predicts_as_if_fitted_alone(model, rows):
    pairs = list(answer_pairs(model, *table(rows, 0), STEPS))
    assert len(pairs) == 25
    for _, shared, alone in pairs:
        np.testing.assert_allclose(shared, alone, atol=1e-8)


def test_least_squares_passes_over_columns_that_follow_from_others():
    X, y = table(100, 0)
    X[:, 5] = X[:, 1] + 2
    assert len(list(answer_pairs(LinearRegression(), X, y, [([1], True), ([1, 5], True), ([0, 1, 5], False)]))) == 4


@pytest.mark.parametrize(("rows", "n_classes"), [(90, 2), (900, 2), (400, 4)])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"C": np.inf}, {"C": 0.01, "class_weight": "balanced"}, {"solver": "liblinear"}, {"fit_intercept": False}],
    ids=str,
)
def test_logistic_regression_reaches_the_optimum_of_each_subset(parameters, rows, n_classes):
    pairs = list(answer_pairs(LogisticRegression(tol=1e-10, **parameters), *table(rows, n_classes), STEPS))
    assert len(pairs) == 3 * 25
    for method, shared, alone in pairs:
        if method == "predict":
            assert (shared == alone).mean() > 0.99 or len(set(alone)) == 1  # which balanced weights leave to rounding
        else:
            np.testing.assert_allclose(shared, alone, atol=1e-4)


def test_logistic_regression_passes_over_columns_that_separate_the_classes():
    X, _ = table(100, 2)
    pairs = answer_pairs(LogisticRegression(C=np.inf), X, X[:, 0] > 0, [([], True)])
    assert len(list(pairs)) == 3 * 5


@pytest.mark.parametrize("rows", [60, 1500])
@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(),
        KNeighborsClassifier(40, weights="distance"),
        KNeighborsRegressor(1),
        KNeighborsRegressor(9),
    ],
    ids=str,
)
def test_neighbours_are_the_very_same_despite_ties(model, rows):
    X, y = table(rows, 3)
    X[:, 1], X[:, 3] = X[:, 1] / 1e3, X[:, 3] > 0
    pairs = list(answer_pairs(model, X, y, [*STEPS[:3], ([4], True), ([0, 1, 2, 5], True)]))
    assert len(pairs) == 21 * (1 + hasattr(model, "predict_proba"))
    for _, shared, alone in pairs:
        np.testing.assert_array_equal(shared, alone)
