"""SVC and SVR against LIBSVM, and against the conditions of optimality on every route through the solver."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import clone
from sklearn import svm as libsvm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris, make_classification
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

import briskit
from briskit import InputError
from briskit.svm import SVC, SVR
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only
from tests.contracts.subjects import answers, assert_same
from tests.svm.optimality import dense, judge, kernel_values

pytestmark = pytest.mark.filterwarnings("error")

KERNELS = {
    "rbf": {},
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "degree": 2, "coef0": 1.0, "gamma": "auto"},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.005},
}


def table(rows, classes, columns=6, density=1.0, seed=0):
    """No classes means regression."""
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(rows, columns))
    if density < 1:
        X *= draw.random(X.shape) < density
    signal = X @ draw.normal(size=columns) / np.sqrt(columns * density) + X[:, 0] * X[:, 1] + draw.normal(0, 0.3, rows)
    y = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes)) if classes else signal
    return sparse.csr_array(X) if density < 1 else X, y


def machine(classes, **parameters):
    return SVC(**parameters) if classes else SVR(**parameters)


def peer_of(model):
    return getattr(libsvm, type(model).__name__)(**model.get_params())


def decide(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("density", [1, 0.2])
def test_every_attribute_and_answer_is_that_of_libsvm(kernel, classes, density):
    X, y = table(260, classes, 20, density)
    X, y, queries = X[:200], y[:200], X[200:]
    ours = machine(classes, tol=1e-8, **KERNELS[kernel]).fit(X, y)
    theirs = peer_of(ours).fit(X, y)
    names = ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"] + ["coef_"] * (
        kernel == "linear"
    )
    for name in names:
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert (type(found), found.dtype, found.shape) == (type(expected), expected.dtype, expected.shape), name
        np.testing.assert_allclose(dense(found), dense(expected), atol=1e-3, err_msg=name)  # its cache is float32
    assert (ours.fit_status_, ours.shape_fit_, np.shape(ours.n_iter_)) == (0, X.shape, np.shape(theirs.n_iter_))
    assert hasattr(ours, "coef_") == (kernel == "linear")
    for options in [{}, {"break_ties": True}, {"break_ties": False, "decision_function_shape": "ovo"}][: classes or 1]:
        found, expected = (answers(each.set_params(**options), queries) for each in (ours, theirs))
        for method in expected:
            np.testing.assert_allclose(found[method], expected[method], atol=1e-4)


ROUTES = {
    "rounds": (2600, 2, 6, 1, {}),
    "rounds of regression": (2300, 0, 6, 1, {"C": 3}),
    "rounds of a linear kernel": (2300, 2, 6, 1, {"kernel": "linear", "C": 0.3}),
    "two slots": (2200, 2, 6, 1, {"cache_size": 0.001}),
    "small pairs": (1500, 7, 6, 1, {"C": 30}),
    "large pairs side by side": (4400, 4, 3, 1, {}),
    "wide, computed whole": (1101, 2, 140, 1, {}),
    "wide pairs, each in one round": (1650, 3, 90, 1, {"cache_size": 12}),
    "wide, with a cache": (2100, 2, 140, 1, {"cache_size": 30}),
    "wide, with a cache that overflows": (1500, 0, 90, 1, {"cache_size": 2}),
    "wide, shared by the pairs": (602, 4, 140, 1, {"kernel": "poly"}),
    "sparse, with a cache that overflows": (1500, 2, 50, 0.1, {"cache_size": 2}),
    "sparse and linear": (1500, 0, 50, 0.1, {"kernel": "linear", "cache_size": 2, "C": 0.1}),
    "sparse pairs side by side": (600, 4, 50, 0.1, {"cache_size": 1}),
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_reaches_the_objective_of_libsvm_with_the_same_bits_on_any_threads(route):
    rows, classes, columns, density, parameters = ROUTES[route]
    X, y = table(rows, classes, columns, density)
    model = machine(classes, **parameters).fit(X, y)
    verdict, peer = judge(model, X, y), peer_of(model).set_params(cache_size=200).fit(X, y)
    assert verdict.violation < model.tol
    assert verdict.objective > judge(peer, X, y).objective * (1 - 1e-6)  # being feasible, it cannot pass the optimum
    expected = decide(model, X)
    with briskit.threads(1):
        np.testing.assert_array_equal(decide(clone(model).fit(X, y), X), expected)
    for few in (slice(0, 1), slice(5, 12), slice(3, 70)):
        np.testing.assert_array_equal(decide(model, X[few]), expected[few])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_letter_has_the_objective_of_libsvm(data_dir, dtype):
    frame = pl.read_csv(data_dir / "letter.csv", n_rows=3000)
    X, y = frame.drop("letter").to_numpy().astype(dtype), frame["letter"].to_numpy()
    ours, theirs = judge(SVC().fit(X, y), X, y), judge(libsvm.SVC().fit(X, y), X, y)
    assert ours.violation < 1e-3
    assert ours.objective == pytest.approx(theirs.objective, rel=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_odd_problems_with_ties_and_weights_are_solved(seed):
    draw = np.random.default_rng(seed)
    rows, classes = int(draw.integers(6, 150)), int(draw.choice([0, 2, 3]))
    X = draw.integers(-2, 3, (rows, draw.integers(1, 5))).astype(float)
    y = draw.permutation(rows) % classes if classes else draw.integers(4, size=rows) / 2
    weights = draw.choice([0, 0.1, 1, 7], rows)
    weights[np.unique(y, return_index=True)[1]] = 1
    parameters = {"C": 10 ** draw.uniform(-3, 4), "tol": 1e-6, "cache_size": draw.choice([1e-6, 1])}
    parameters |= {"class_weight": {0: 2.5}} if classes else {"epsilon": draw.choice([0, 0.25])}
    model = machine(classes, **parameters, **list(KERNELS.values())[seed % 4]).fit(X, y, weights)
    assert judge(model, X, y, weights).violation < 1.1e-6


def test_unscaled_columns_take_few_steps_and_reach_the_optimum():
    X, y = load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear").fit(X, y)
    assert judge(model, X, y).violation < model.tol
    assert model.n_iter_[0] < 20_000  # steps in pairs alone take millions


@pytest.mark.parametrize("rows", [1000, 2000])
def test_far_more_free_rows_than_columns_do_not_stall_the_fit(rows):
    X, y = table(rows, 2, 10)
    model = SVC(kernel="linear", max_iter=200_000).fit(X * 1000, y)
    assert judge(model, X * 1000, y).violation < model.tol


def test_an_indefinite_kernel_on_unscaled_rows_does_not_stall_the_fit():
    draw = np.random.default_rng(0)
    X = draw.normal(30, 1, (100, 1))
    y = X[:, 0] + draw.normal(0, 5, 100) > 30
    weights = 10 ** draw.uniform(-4, 2, 100)
    model = SVC(kernel="poly", gamma=50, coef0=-1, C=0.001, tol=0.1, max_iter=1_000_000).fit(X, y, weights)
    assert judge(model, X, y, weights).violation < 2 * model.tol  # terms of 1e13 round in the judge as well


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("rows", [90, 2200])
def test_precomputed_and_callable_kernels_give_the_model_of_the_named_one(classes, rows):
    X, y = table(rows, classes)
    weights = np.arange(rows) % 50 / 50
    named = machine(classes, gamma=0.2, tol=1e-8).fit(X, y, weights)
    values = kernel_values(named, X, X)
    given = machine(classes, kernel="precomputed", tol=1e-8).fit(values, y, weights)
    called = machine(classes, kernel=lambda A, B: values[np.ix_(A, B)], tol=1e-8).fit(list(range(rows)), y, weights)
    assert (given.support_vectors_.shape, called.shape_fit_) == ((0, 0), (rows,))
    np.testing.assert_array_equal(given.support_, named.support_)
    for found in (decide(given, values[:40]), decide(called, list(range(40)))):
        np.testing.assert_allclose(found, decide(named, X[:40]), atol=1e-6)


@pytest.mark.parametrize("cells", [np.s_[:], np.s_[1, 98], np.s_[99, 97], np.s_[66, 63]], ids=str)
def test_a_lopsided_kernel_is_fitted_by_its_symmetric_part(cells):
    values, y = np.eye(100), np.arange(100) % 2
    values[cells] = np.random.default_rng(0).random((100, 100))[cells]
    model = SVC(kernel="precomputed", max_iter=100_000)  # as it stands, it might never end
    np.testing.assert_array_equal(
        model.fit(values, y).dual_coef_, clone(model).fit((values + values.T) / 2, y).dual_coef_
    )


def test_a_callable_kernel_takes_any_objects_and_is_refused_by_a_model_file(tmp_path):
    def letters_in_common(some, others):
        return [[len(set(one) & set(other)) for other in others] for one in some]

    model = SVC(kernel=letters_in_common).fit(["aab", "abc", "xyz", "zyw"], ["early", "early", "late", "late"])
    assert model.predict(["wax y", "cab"]).tolist() == ["late", "early"]
    with pytest.raises(InputError, match=r"letters_in_common.*joblib"):
        briskit.save(model, tmp_path / "model.brisk")


@pytest.mark.parametrize(
    ("X", "message"), [(np.ones((4, 3)), "square.*4x3"), (sparse.eye_array(4), "Sparse precomputed")]
)
def test_a_wrong_precomputed_kernel_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        SVC(kernel="precomputed").fit(X, [0, 1, 0, 1])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("low", [np.float32(10000), np.float64(1.7e9)], ids=str)
@pytest.mark.parametrize("outliers", [0, 1])
def test_large_numbers_that_differ_by_one_are_told_apart(kernel, form, low, outliers):
    y = np.array([0, 1] * 5 + [1] * outliers)
    X = np.zeros((len(y), 8), low.dtype)  # the empty columns keep it sparse
    X[:, 0] = low + y
    X[10:, 0] = 1e13
    classifier = SVC(kernel=kernel, gamma=1.0, C=100, tol=1e-8).fit(form(X), y)
    np.testing.assert_allclose(classifier.decision_function(form(X[:2])), [-1, 1], atol=1e-7)
    if kernel == "linear":
        assert (dense(classifier.coef_)[0, 0], *classifier.intercept_) == pytest.approx((2, -2 * float(low) - 1), 1e-9)
    targets = X[:, 0].astype(float) if kernel == "linear" else float(low) + y
    regressor = SVR(kernel=kernel, gamma=1.0, C=100, epsilon=0, tol=1e-8).fit(form(X), targets)
    np.testing.assert_allclose(regressor.predict(form(X[:2])) - float(low), [0, 1], atol=1e-6)


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("density", [1, 0.2])
def test_weights_count_as_repeated_rows(classes, density):
    X, y = table(60, classes, 20, density)
    weights = np.arange(60) % 3
    model = machine(classes, tol=1e-10, **({"class_weight": "balanced"} if classes else {}))
    repeated = np.arange(60).repeat(weights)
    expected = decide(clone(model).fit(X[repeated], y[repeated]), X)
    np.testing.assert_allclose(decide(model.fit(X, y, weights), X), expected, atol=1e-8)
    assert weights[model.support_].all()


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.2, 2: 5}])
def test_class_weights_are_those_of_libsvm(class_weight):
    X, y = (each[30:] for each in load_iris(return_X_y=True))
    ours = SVC(class_weight=class_weight, tol=1e-8).fit(X, y)
    theirs = peer_of(ours).fit(X, y)
    np.testing.assert_allclose(ours.class_weight_, theirs.class_weight_)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def test_a_wrong_class_weight_is_named_by_its_class():
    with pytest.raises(InputError, match=r"class 'b' the weight -1\.0"):
        SVC(class_weight={"b": -1}).fit([[0], [1], [2]], ["b", "a", "a"])


@pytest.mark.parametrize("absent", [[0], [1, 3]])
def test_a_class_without_weight_keeps_its_column_and_is_never_predicted(absent):
    X, y = table(120, 4)
    is_present = ~np.isin(y, absent)
    model = SVC(probability=True, random_state=0).fit(X, y, is_present)
    without = clone(model).fit(X[is_present], y[is_present])
    np.testing.assert_array_equal(model.predict(X), without.predict(X))
    np.testing.assert_allclose(model.predict_proba(X)[:, without.classes_], without.predict_proba(X), atol=1e-6)
    assert not model.predict_proba(X)[:, absent].any()


def test_too_few_and_too_many_classes_are_refused():
    with pytest.raises(InputError, match="1 class among the rows that have weight"):
        SVC().fit([[0], [1]], [0, 1], [1, 0])
    with pytest.raises(InputError, match=r"10,001 classes.*SVR"):
        SVC().fit(np.zeros((10_001, 1)), np.arange(10_001))


def test_very_many_pairs_get_the_votes_of_libsvm():
    X, y = table(800, 400, 3)
    np.testing.assert_array_equal(
        SVC(tol=1e-8).fit(X, y).predict(X[:20]), libsvm.SVC(tol=1e-8).fit(X, y).predict(X[:20])
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("density", [1, 0.1])
def test_a_tube_that_holds_every_target_leaves_no_support_vector(kernel, density, tmp_path):
    X, y = table(40, 0, density=density)
    briskit.save(SVR(kernel=kernel, epsilon=100).fit(X, y), tmp_path / "model.brisk")
    model = briskit.load(tmp_path / "model.brisk")
    assert model.support_vectors_.shape == (0, 6)
    for queries in (X, X[:1]):
        np.testing.assert_allclose(model.predict(queries), (y.min() + y.max()) / 2)


@pytest.mark.parametrize("rows", [100, 2200])
@pytest.mark.parametrize("limit", [0, 7])
def test_max_iter_ends_the_fit_with_a_warning(rows, limit):
    X, y = table(rows, 2)
    with pytest.warns(ConvergenceWarning, match=f"max_iter={limit}"):
        model = SVC(max_iter=limit).fit(X, y)
    assert (model.n_iter_.tolist(), model.fit_status_) == ([limit], 1)
    assert judge(model, X, y).violation > model.tol
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("rows", [100, 2200])
def test_a_tolerance_below_rounding_still_ends(rows):
    X, y = table(rows, 2, 3)
    assert judge(SVC(tol=1e-300).fit(X, y), X, y).violation < 1e-11


def test_an_infinite_c_gives_the_hard_margin():
    model = SVC(kernel="linear", C=np.inf).fit([[0, 0], [0, 5], [0.002, 1], [7, 7]], [0, 0, 1, 1])
    np.testing.assert_allclose(model.coef_, [[1000, 0]], atol=1)


@pytest.mark.parametrize("rows", [100, 2200])
@pytest.mark.parametrize(("scale", "C"), [(1e12, 1), (1, np.inf)])
def test_a_problem_beyond_float64_ends_and_says_so(rows, scale, C):
    X, y = table(rows, 2, 3)
    with pytest.raises((ConvergenceWarning, InputError), match="Scale the columns, or lower C"):
        SVC(kernel="linear", C=C).fit(X * scale, y)


@pytest.mark.parametrize("rows", [100, 2200])
@pytest.mark.parametrize("parameters", [{}, {"kernel": "poly", "gamma": 1}, {"kernel": "linear"}], ids=str)
def test_an_overflow_is_refused(rows, parameters):
    X, y = table(rows, 2)
    with pytest.raises(InputError, match="Scale the columns"):
        SVC(**parameters).fit(X * 1e200, y)


@pytest.mark.parametrize(("columns", "density"), [(6, 1), (90, 1), (90, 0.05)])
def test_memory_is_bounded_by_the_cache(columns, density):
    X, y = table(4000, 2, columns, density)
    SVC().fit(X[:2100], y[:2100])  # compiling allocates too
    tracemalloc.start()
    try:
        with briskit.threads(2):
            SVC(cache_size=4).fit(X, y).predict(X)
        assert (
            tracemalloc.get_traced_memory()[1] < (4 + 16 + 12) * 2**20
        )  # cache, block and copies; all values take 122
    finally:
        tracemalloc.stop()


@posix_only
@pytest.mark.parametrize(("rows", "classes"), [(200_000, 0), (60_000, 10), (100_000, 100)])
def test_ctrl_c_ends_a_long_fit_and_the_next_one_is_sound(rows, classes):
    draw = np.random.default_rng(0)
    X, y = draw.normal(size=(rows, 20)), draw.integers(classes or 9, size=rows)
    model = machine(classes, C=100)
    expected = decide(model.fit(X[:2100], y[:2100]), X[:50])
    assert_ctrl_c_ends(lambda: model.fit(X, y), after=0.3)
    np.testing.assert_array_equal(decide(model.fit(X[:2100], y[:2100]), X[:50]), expected)


@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("density", [1, 0.1])
def test_every_kind_of_model_comes_back_from_its_file(kernel, density, tmp_path):
    X, y = table(80, 3, 30, density)
    X = dense(X @ X.T) if kernel == "precomputed" else X
    model = SVC(kernel=kernel, probability=True, random_state=0).fit(X, y)
    briskit.save(model, tmp_path / "model.brisk")
    assert_same(answers(briskit.load(tmp_path / "model.brisk"), X), answers(model, X))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda cls: RFE(cls(kernel="linear", tol=1e-8), n_features_to_select=3),
        lambda cls: CalibratedClassifierCV(cls(tol=1e-8), cv=2),
        lambda cls: OneVsRestClassifier(cls(tol=1e-8)),
        lambda cls: BaggingClassifier(cls(gamma=0.1, tol=1e-8), 3, random_state=0),
        lambda cls: AdaBoostClassifier(cls(gamma=0.1, C=100, tol=1e-8), n_estimators=3),
        lambda cls: StackingClassifier([("svc", cls(tol=1e-8))], cv=2),
    ],
)
def test_composites_of_scikit_learn_get_the_same_answers(wrap):
    X, y = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)
    np.testing.assert_array_equal(wrap(SVC).fit(X, y).predict(X), wrap(libsvm.SVC).fit(X, y).predict(X))


def test_cross_validation_slices_a_precomputed_kernel_both_ways():
    X, y = load_iris(return_X_y=True)
    expected = cross_val_predict(SVC(kernel="linear"), X, y)
    np.testing.assert_array_equal(cross_val_predict(SVC(kernel="precomputed"), X @ X.T, y), expected)


def test_the_examples_of_the_manual_run():
    page = (Path(__file__).parents[2] / "docs" / "svm.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["model"].score(names["X"], names["y"]) > 0.95
