"""The four classes that scikit-learn also has."""

import numpy as np
import polars.selectors as cs
import pytest
import sklearn.naive_bayes
from scipy import sparse, stats
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import cross_val_score

import briskit
from briskit import InputError, naive_bayes
from briskit.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

NAMES = ["GaussianNB", "MultinomialNB", "BernoulliNB", "CategoricalNB"]
METHODS = ["predict_joint_log_proba", "predict_log_proba", "predict_proba"]


def counts(rows=400, columns=11, classes=3, seed=0):
    draw = np.random.default_rng(seed)
    y = draw.integers(classes, size=rows)
    return draw.poisson(draw.uniform(0.3, 3, (classes, columns))[y]), y, draw.uniform(0.1, 2, rows)


def assert_alike(ours, theirs, X, rtol=1e-10):
    for name in vars(theirs):
        if name.endswith("_") and name not in ("classes_", "epsilon_", "n_features_in_"):
            for found, expected in zip(getattr(ours, name), getattr(theirs, name), strict=True):
                np.testing.assert_allclose(found, expected, rtol=rtol, err_msg=name)
    for method in METHODS:
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), rtol=rtol, atol=1e-10)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("GaussianNB", {"var_smoothing": 0}),
        ("GaussianNB", {"var_smoothing": 0, "priors": [0.1, 0.2, 0.7]}),
        ("MultinomialNB", {}),
        ("MultinomialNB", {"alpha": np.linspace(0.1, 2, 11), "fit_prior": False}),
        ("BernoulliNB", {"alpha": 0.3, "class_prior": [0.5, 0.3, 0.2]}),
        ("BernoulliNB", {"binarize": 1.0}),
        ("CategoricalNB", {}),
        ("CategoricalNB", {"alpha": 2.5, "min_categories": 15}),
        ("CategoricalNB", {"min_categories": np.arange(11) * 2}),
    ],
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_model_and_its_answers_are_those_of_scikit_learn(name, parameters, is_weighted):
    X, y, weights = counts()
    ours, theirs = (
        getattr(module, name)(**parameters).fit(X, y, weights if is_weighted else None)
        for module in (naive_bayes, sklearn.naive_bayes)
    )
    assert_alike(ours, theirs, X)


@pytest.mark.parametrize("name", NAMES)
def test_many_blocks_agree_with_scikit_learn_and_give_the_same_bits_for_any_threads_and_layout(name):
    X, y, weights = counts(30_000, 21, 9)
    parameters = {"var_smoothing": 0} if name == "GaussianNB" else {}
    cls = getattr(naive_bayes, name)
    model = cls(**parameters).fit(X, y, weights)
    assert_alike(model, getattr(sklearn.naive_bayes, name)(**parameters).fit(X, y, weights), X[:500])
    expected, other = model.predict_proba(X), np.asfortranarray(X, np.float32)
    with briskit.threads(1):
        np.testing.assert_array_equal(cls(**parameters).fit(other, y, weights).predict_proba(other), expected)
    np.testing.assert_array_equal(model.predict_proba(X[-1:]), expected[-1:])


@pytest.mark.parametrize("cls", [MultinomialNB, BernoulliNB])
def test_a_large_sparse_matrix_gives_the_model_of_its_dense_twin(cls):
    X, y, weights = counts(30_000, 21, 4)
    matrix = sparse.csr_array(X)
    assert_alike(cls().fit(matrix, y, weights), cls().fit(X, y, weights), matrix)


@pytest.mark.parametrize("cls", [MultinomialNB, BernoulliNB])
@pytest.mark.parametrize("columns", [[2, 0, 1, 0], [2, 2, 1, 0]], ids=["unsorted", "repeated"])
def test_entries_may_come_in_any_order_and_repeated_ones_add_up(cls, columns):
    matrix = sparse.csr_array(([1, 2, 3, 4], columns, [0, 2, 4]), shape=(2, 3))
    assert_alike(cls().fit(matrix, [0, 1]), cls().fit(matrix.toarray(), [0, 1]), matrix)
    np.testing.assert_array_equal(matrix.toarray().sum(axis=1), [3, 7])


@pytest.mark.parametrize("name", NAMES)
def test_batches_add_up_to_one_fit_also_through_a_file(name, tmp_path):
    X, y, weights = counts()
    order = np.lexsort([X[:, 0], y])  # so that classes and categories first appear in late batches
    cls, labels = getattr(naive_bayes, name), np.array(["c", "a", "b"])[y]
    model = cls()
    for rows in np.array_split(order, [1, 30, 200]):
        model.partial_fit(X[rows], labels[rows], classes=["a", "b", "c"], sample_weight=weights[rows])
        assert np.isfinite(model.predict_proba(X)).all()
        briskit.save(model, tmp_path / "model.brisk")
        model = briskit.load(tmp_path / "model.brisk")
    assert_alike(model, cls().fit(X, labels, weights), X)


@pytest.mark.parametrize("name", NAMES)
def test_a_refused_batch_leaves_the_model_as_it_was(name):
    X, y, _ = counts()
    model = getattr(naive_bayes, name)()
    with pytest.raises(InputError, match="first call"):
        model.partial_fit(X, y)
    expected = model.partial_fit(X, y, classes=[0, 1, 2]).predict_proba(X)
    with pytest.raises(InputError, match=r"\[3\]"):
        model.partial_fit(X, y + 1)
    with pytest.raises(InputError, match="not the same"):
        model.partial_fit(X, y, classes=[0, 1, 2, 3])
    for method in (lambda table: model.partial_fit(table, y), model.predict):
        for bad, word in ((np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")):
            with pytest.raises(InputError, match=f"{word} in row 8 of column 'x10'"):
                method(np.where(np.arange(X.size).reshape(X.shape) == 87, bad, X))
    np.testing.assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.parametrize("smoothing", [1e-9, 0.1])
@pytest.mark.parametrize(("factor", "shift"), [(1e8, 0), (1e-8, 0), (1, 1e9)])
def test_the_unit_of_a_column_does_not_matter(smoothing, factor, shift):
    X, y = load_wine(return_X_y=True)
    changed = X.copy()
    changed[:, 4] = X[:, 4] * factor + shift
    found, expected = (GaussianNB(var_smoothing=smoothing).fit(each, y).predict_proba(each) for each in (changed, X))
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_smoothing_adds_a_share_of_each_columns_variance():
    X, y = load_wine(return_X_y=True)
    model = GaussianNB(var_smoothing=0.25).fit(X, y)
    for code in range(3):
        spread = np.sqrt(X[y == code].var(axis=0) + 0.25 * X.var(axis=0))
        expected = stats.norm(X[y == code].mean(axis=0), spread).logpdf(X).sum(axis=1) + np.log(np.mean(y == code))
        np.testing.assert_allclose(model.predict_joint_log_proba(X)[:, code], expected)


@pytest.mark.parametrize("smoothing", [1e-9, 0])
def test_a_column_that_is_constant_within_a_class_gives_finite_probabilities(smoothing):
    X, y = np.r_[[14.62] * 3, np.linspace(14, 15, 8)][:, None], [0] * 3 + [1] * 8
    model = GaussianNB(var_smoothing=smoothing).fit(X, y)
    assert model.var_[0, 0] == pytest.approx(X.var() / 100)
    np.testing.assert_allclose(model.predict_proba([[14.62], [14.9]]), [[0.8, 0.2], [0, 1]], atol=0.05)


def test_pixels_that_are_blank_in_one_class_do_not_rule_it_out():
    X, y = load_digits(return_X_y=True)
    ours, theirs = (cross_val_score(cls(), X, y).mean() for cls in (GaussianNB, sklearn.naive_bayes.GaussianNB))
    assert ours > theirs + 0.02


def test_rare_indicators_do_not_swamp_the_other_columns_whatever_their_unit(data_dir):
    table = briskit.read_table(data_dir / "adult.csv.gz")[:8000]
    X, y = table[:, :-1].to_dummies(~cs.numeric()).to_numpy().astype(float), table[:, -1].to_numpy()
    ours, theirs = (cls().fit(X[::2], y[::2]) for cls in (GaussianNB, sklearn.naive_bayes.GaussianNB))
    for measure, lead in [(accuracy_score, -0.02), (balanced_accuracy_score, 0.1)]:
        assert measure(y[1::2], ours.predict(X[1::2])) > measure(y[1::2], theirs.predict(X[1::2])) + lead
    changed = (X - 0.3) * np.geomspace(1e8, 1e-8, X.shape[1])
    found = GaussianNB().fit(changed[::2], y[::2]).predict_proba(changed)
    np.testing.assert_allclose(found, ours.predict_proba(X), atol=1e-9)


def test_no_deviation_is_below_a_sixth_of_the_step_of_a_coarse_column():
    X, y = np.zeros((200, 1)), np.arange(200) // 100
    X[99:150] = 3
    expected = [[(3 / 6) ** 2], [X[100:].var()]]
    np.testing.assert_allclose(GaussianNB().fit(X, y).var_, expected)
    batches = GaussianNB().partial_fit(X[X[:, 0] > 0], y[X[:, 0] > 0], [0, 1])  # neither batch shows the step
    np.testing.assert_allclose(batches.partial_fit(X[X[:, 0] == 0], y[X[:, 0] == 0]).var_, expected)


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_measurements_get_the_textbook_variances(load):
    X, y = load(return_X_y=True)
    np.testing.assert_allclose(GaussianNB().fit(X, y).var_, [X[y == code].var(axis=0) for code in range(3)], rtol=1e-6)


def test_a_constant_column_has_no_say_whatever_it_holds_later():
    X, y = load_wine(return_X_y=True)
    model = GaussianNB().fit(np.c_[X, np.full(len(X), 14.62)], y)
    np.testing.assert_allclose(model.predict_proba(np.c_[X, X[:, 0] * 1e9]), GaussianNB().fit(X, y).predict_proba(X))
    np.testing.assert_allclose(GaussianNB().fit(np.ones((4, 2)), [0, 1, 1, 1]).predict_proba([[2, 3]]), [[0.25, 0.75]])


def test_a_row_beyond_float64_gets_the_priors_and_such_a_column_is_refused():
    X, y = np.array([[0.0], [1], [2], [4]]), [0, 1, 1, 1]
    np.testing.assert_allclose(GaussianNB().fit(X, y).predict_proba([[1e200]]), [[0.25, 0.75]])
    for factor in (1e200, 1e-200):
        with pytest.raises(InputError, match="variance of column 'x0'"):
            GaussianNB().fit(X * factor, y)


@pytest.mark.parametrize("cls", [MultinomialNB, BernoulliNB, CategoricalNB])
def test_without_smoothing_the_answers_are_the_limit_of_little(cls):
    X, y = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 1, 1, 0]]), [0, 0, 1, 1]
    asked = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 1]])
    expected = getattr(sklearn.naive_bayes, cls.__name__)(alpha=1e-9)
    expected.set_params(**{"min_categories": 2} if cls is CategoricalNB else {}).fit(X, y)
    np.testing.assert_allclose(cls(alpha=0).fit(X, y).predict_proba(asked), expected.predict_proba(asked), atol=1e-5)
    with pytest.warns(UserWarning, match="alpha too small"):
        assert np.isfinite(np.hstack(cls(alpha=0, force_alpha=False).fit(X, y).feature_log_prob_)).all()


def test_bernoulli_takes_an_alpha_for_each_column():
    model = BernoulliNB(alpha=[1, 2, 0.5]).fit([[1, 0, 1], [1, 1, 0]], [0, 0])
    np.testing.assert_allclose(np.exp(model.feature_log_prob_), [[3 / 4, 3 / 6, 1.5 / 3]])


def test_a_category_beyond_those_known_is_no_evidence():
    X, y, _ = counts()
    beyond = np.c_[np.full(len(X), 1e30), X[:, 1:]]
    expected = CategoricalNB().fit(X[:, 1:], y).predict_proba(X[:, 1:])
    np.testing.assert_allclose(CategoricalNB().fit(X, y).predict_proba(beyond), expected)


def test_priors_that_are_set_after_the_fit_take_effect():
    X, y, _ = counts()
    normal, counting = GaussianNB().fit(X, y), BernoulliNB().fit(X, y)
    normal.class_prior_, counting.class_log_prior_ = np.array([0.0, 1, 0]), np.array([-1e9, 0, -1e9])
    assert {*normal.predict(X), *counting.predict(X)} == {1}


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (MultinomialNB(), [[1, 2], [0, -3]], "Negative values.*row 2 of column 'x1' holds -3"),
        (MultinomialNB(), sparse.csr_array([[1, 2], [0, -3]]), "row 2 of column 'x1' holds -3"),
        (MultinomialNB(), sparse.csr_array([[1, 2], [np.nan, 3]]), "NaN in row 2 of column 'x0'"),
        (MultinomialNB(), [[1e308, 1e308], [1, 1]], "more than float64"),
        (MultinomialNB(alpha=[1, 2, 3]), [[1, 2], [0, 3]], "alpha has 3 values"),
        (MultinomialNB(class_prior=[1.0]), [[1, 2], [0, 3]], "class_prior has 1"),
        (BernoulliNB(binarize=None), sparse.csr_array([[1, 2], [0, 1]]), "row 1 of column 'x1' holds 2"),
        (CategoricalNB(), [[1, 2], [-1, 3]], "Negative values.*row 2 of column 'x0'"),
        (CategoricalNB(), [[1, 20240131999], [0, 3]], "'x1'.*OrdinalEncoder"),
        (CategoricalNB(), [["sun", 2], ["rain", 3]], "MixedNB"),
        (CategoricalNB(min_categories=[3]), [[1, 2], [0, 3]], "min_categories should have shape"),
        (GaussianNB(priors=[0.5, 0.6]), [[1, 2], [0, 3]], "sum of the priors"),
        (GaussianNB(priors=[1.5, -0.5]), [[1, 2], [0, 3]], "'priors' parameter"),
    ],
)
def test_a_fault_is_named(model, X, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, [0, 1])
