import warnings

import numpy as np
import pytest
from scipy import optimize
from sklearn import clone
from sklearn import svm as theirs
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning

from briskit import InputError
from briskit.svm import LinearSVC, LinearSVR
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only
from tests.linear_model.test_logistic import table

pytestmark = pytest.mark.filterwarnings("error")

SHAPES = {
    "small": (150, 6, 2),
    "classes": (200, 5, 4),
    "wide": (60, 700, 2),
    "wide classes": (60, 700, 3),
    "sparse": (500, 2000, 2, 0.01),
    "sparse classes": (300, 1000, 3, 0.02),
}
KINDS = [{}, {"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}]


def objective(model, X, y, weights=1.0):
    coef = np.atleast_2d(model.coef_)
    scores, intercept = X @ coef.T + model.intercept_, np.ravel(model.intercept_) / model.intercept_scaling
    lines = np.append(coef, intercept)
    penalty = np.abs(lines).sum() if getattr(model, "penalty", "") == "l1" else lines @ lines / 2
    if hasattr(model, "epsilon"):
        losses = (np.abs(scores - y[:, None]) - model.epsilon).clip(0)
    else:
        is_own = y[:, None] == model.classes_
        if model.multi_class != "ovr":
            scores, penalty = (scores, penalty) if len(coef) > 1 else (scores * [-0.5, 0.5], penalty / 2)
            return model.C * (weights * ((scores + ~is_own).max(axis=1) - scores[is_own])).sum() + penalty
        losses = (1 - scores * (2 * is_own[:, -len(coef) :] - 1)).clip(0)
    return model.C * (weights * (losses ** (1 + model.loss.startswith("squared"))).sum(axis=1)).sum() + penalty


def peer_of(model, X, y, weights=None, **changes):
    peer = getattr(theirs, type(model).__name__)(**model.get_params() | {"random_state": 0} | changes)
    with warnings.catch_warnings(action="ignore"):
        return peer.fit(X, y, weights)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_classifiers_objective_is_no_worse_than_liblinears(shape, kind):
    X, y = table(*SHAPES[shape])
    weights = np.arange(len(y)) % 3 + 0.5
    model = LinearSVC(C=0.3, intercept_scaling=2, **kind).fit(X, y, weights)
    assert objective(model, X, y, weights) <= objective(peer_of(model, X, y, weights), X, y, weights) * (1 + 1e-5)


@pytest.mark.parametrize(
    "kind", [{}, {"epsilon": 0.5}, {"loss": "squared_epsilon_insensitive", "epsilon": 0.2}], ids=str
)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", ["small", "wide", "sparse"])
def test_a_regressors_objective_is_no_worse_than_liblinears(shape, fit_intercept, kind):
    X, codes = table(*SHAPES[shape])
    y = codes + np.random.default_rng(0).standard_t(3, len(codes))
    model = LinearSVR(fit_intercept=fit_intercept, **kind).fit(X, y)
    assert objective(model, X, y) <= objective(peer_of(model, X, y), X, y) * (1 + 1e-5)


@pytest.mark.parametrize("kind", [{}, {"multi_class": "crammer_singer"}], ids=str)
@pytest.mark.parametrize("shape", ["small", "classes", "sparse classes"])
def test_class_weights_mean_what_they_do_in_scikit_learn(shape, kind):
    X, y = table(*SHAPES[shape])
    model = LinearSVC(C=0.1, tol=1e-9, class_weight={0: 3, 1: 0.5}, **kind).fit(X, y)
    np.testing.assert_allclose(
        model.decision_function(X), peer_of(model, X, y, tol=1e-7).decision_function(X), atol=1e-3
    )


def test_the_least_absolute_line_of_a_tall_table_is_that_of_a_linear_program():
    draw = np.random.default_rng(0)
    X = draw.normal(size=(17_000, 2)) * [1, 1000]
    y = X @ [3, 0.002] + 5 + draw.laplace(size=len(X))
    least = -optimize.linprog(
        -y, A_eq=np.column_stack([X, np.ones(len(X))]).T, b_eq=np.zeros(3), bounds=(-1, 1), method="highs-ipm"
    ).fun
    assert np.abs(LinearSVR(C=100).fit(X, y).predict(X) - y).sum() == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_digits])
def test_unscaled_tables_converge_with_the_defaults(load, kind):
    X, y = (each[:250] for each in load(return_X_y=True))
    model = LinearSVC(**kind).fit(X, y)
    assert objective(model, X, y) <= objective(LinearSVC(**kind, tol=1e-7).fit(X, y), X, y) * (1 + 1e-4)


@pytest.mark.parametrize(
    "model", [LinearSVC(loss="hinge"), LinearSVC(multi_class="crammer_singer"), LinearSVR()], ids=str
)
def test_a_huge_column_and_a_far_target_do_not_stall_the_first_step(model):
    X, y = table(2000, 5)
    X[:, 4] = 2e7 + 1e7 * X[:, 4]
    y = y + 1000 * isinstance(model, LinearSVR)
    without = objective(clone(model).fit(X[:, :4], y), X[:, :4], y)
    assert objective(model.fit(X, y), X, y) < without


@pytest.mark.parametrize("kind", KINDS[:3], ids=str)
@pytest.mark.parametrize("n_rows", [4, 100])
def test_separable_rows_of_very_different_scales_converge(n_rows, kind):
    X = table(n_rows, 40)[0] * np.geomspace(1e-3, 1e6, 40)
    y = X[:, -1] - X[:, -3] > np.median(X[:, -1] - X[:, -3])
    assert LinearSVC(C=100, **kind).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_targets_unit_changes_nothing_if_c_follows_it(unit):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    expected = LinearSVR(tol=1e-8).fit(X, y)
    found = LinearSVR(C=unit).fit(X, y * unit)
    assert objective(found, X, y * unit) / unit**2 == pytest.approx(objective(expected, X, y), rel=1e-4)


def test_a_fit_that_stops_short_says_so():
    for shape in ("small", "wide"):
        with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
            LinearSVC(loss="hinge", max_iter=1).fit(*table(*SHAPES[shape]))


def test_the_hinge_takes_no_l1_penalty():
    with pytest.raises(InputError, match="squared_hinge"):
        LinearSVC("l1", "hinge").fit([[0], [1]], [0, 1])


@posix_only
def test_ctrl_c_ends_a_long_fit():
    X, y = table(1500, 2500, 3)
    X += 100
    with warnings.catch_warnings(action="ignore"):
        LinearSVC(max_iter=1).fit(X, y)
    assert_ctrl_c_ends(lambda: LinearSVC(max_iter=10**6).fit(X, y))
