import gc
import pickle
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from math import comb

import numpy as np
import polars as pl
import pytest
import sklearn.ensemble
from scipy import sparse
from scipy.special import expit
from sklearn import preprocessing as pre
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union

import briskit
from briskit import AutoClassifier, AutoRegressor, InputError, ensemble
from briskit._engines.trees import shapley
from briskit._engines.trees.state import HAS_MANY_LEVELS
from briskit.ensemble import RandomForestClassifier, RandomForestRegressor
from briskit.feature_extraction.text import TfidfVectorizer
from briskit.inspection import contributions
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.contracts.interrupting import ctrl_c_at, posix_only
from tests.inspection.twins import LIBRARIES, classes_of, flats, numbers, shapley_values


def total(why):
    return why.baseline + why.values.sum(axis=1)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("model", "n_classes", "method"),
    [
        (DecisionTreeRegressor(max_depth=7), 0, "predict"),
        (DecisionTreeRegressor(max_depth=4, criterion="absolute_error"), 0, "predict"),
        (DecisionTreeClassifier(), 2, "predict_proba"),
        (RandomForestClassifier(3, min_samples_leaf=8), 4, "predict_proba"),
        (ensemble.ExtraTreesRegressor(3, max_leaf_nodes=20), 0, "predict"),
        (ensemble.HistGradientBoostingRegressor(max_iter=4, subsample=0.7), 0, "predict"),
        (ensemble.HistGradientBoostingClassifier(max_iter=4), 2, "decision_function"),
        (ensemble.GradientBoostingClassifier(n_estimators=3), 3, "decision_function"),
    ],
)
def test_values_are_the_shapley_values_and_add_up(model, n_classes, method):
    X, y = flats(1000)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = clone(model).set_params(random_state=0).fit(X, classes_of(y, n_classes) if n_classes else y, weights)
    new = pl.concat([flats(seed=1)[0].head(7), X.clear(1), X.head(1).with_columns(town=pl.lit("Unseen"))])
    why, trees = contributions(model, new), model._predictor().trees
    expected = np.array([shapley_values(trees, row) for row in model._encode(new)])
    expected /= 1 if "Boosting" in type(model).__name__ else len(trees)
    assert_close(why.values, expected[:, :, 0] if expected.shape[2] == 1 else expected)
    assert_close(total(why), getattr(model, method)(new))
    assert why.columns == X.columns


def test_the_table_of_these_tests_has_splits_on_many_levels():
    [tree] = DecisionTreeRegressor(max_depth=7).fit(*flats())._predictor().trees
    assert (tree.splits["column"] & HAS_MANY_LEVELS).any()


def test_an_example_small_enough_to_work_out_on_paper():
    """The mean is 25, 45 given fever, 50 given a cough and 90 given both. Fever adds 20 if first and 40 if second."""
    signs = pl.DataFrame({"fever": [0, 0, 1, 1], "cough": [0, 1, 0, 1]})
    why = contributions(DecisionTreeRegressor().fit(signs, [0, 10, 0, 90]), signs[3])
    assert (why.baseline, why.values[0].tolist()) == (25, pytest.approx([30, 35]))


@pytest.mark.parametrize("depth", [9, 60, 400])
def test_a_chain_of_different_columns_is_exact_at_any_depth(depth):
    """Only the row without any 1 scores. The shares of its path are (depth - k) / (depth - k + 1)."""
    X, y = np.eye(depth + 1, depth), np.arange(depth + 1) == depth
    model = DecisionTreeRegressor(random_state=0).fit(X, y.astype(float))
    assert model.get_depth() == depth
    why, order = contributions(model, X[[depth, 0, depth // 2]]), model.tree_.feature[model.tree_.feature >= 0]
    assert_close(total(why), np.array([1.0, 0, 0]))
    for k in (0, depth // 2, depth - 1):
        # By the number of other columns that are known, the sum over such subsets, times a common denominator.
        sums, denominator = [1], depth - k + 1
        for other in set(range(depth)) - {k}:
            stays, all_ = depth - other, depth - other + 1
            sums = [a * stays + b * all_ for a, b in zip([*sums, 0], [0, *sums], strict=True)]
            denominator *= all_
        exact = sum(Fraction(each, depth * comb(depth - 1, size)) for size, each in enumerate(sums)) / denominator
        assert why.values[0, order[k]] == pytest.approx(float(exact), rel=1e-11)


def test_deep_trees_on_sparse_input_add_up_and_match_dense_input():
    X = sparse.random_array((900, 400), density=0.02, format="csr", rng=0)
    X.data[::50] = np.nan
    model = RandomForestClassifier(3, random_state=0).fit(X, np.random.default_rng(0).integers(3, size=900))
    assert max(tree.get_depth() for tree in model) > 100
    why = contributions(model, X[:70].tocsc())
    assert_close(total(why), model.predict_proba(X[:70]))
    np.testing.assert_array_equal(why.values, contributions(model, X[:70].toarray()).values)


def test_a_row_gets_the_same_bits_in_any_batch_and_on_any_threads(monkeypatch):
    X, y = numbers(2000, 24)
    model = RandomForestClassifier(4, random_state=0).fit(X, np.digitize(y, np.linspace(-2, 2, 40)))
    whole = contributions(model, X[:300]).values
    assert_close(total(contributions(model, X[:300])), model.predict_proba(X[:300]))
    with briskit.threads(1):
        np.testing.assert_array_equal(contributions(model, np.asfortranarray(X[:300], np.float32)).values, whole)
    batches = [slice(start, start + length) for start, length in enumerate([1, 1, 1, 3, 8, 9, 65, 130] * 2)]
    with ThreadPoolExecutor(4) as pool:
        for rows, why in zip(batches, pool.map(lambda rows: contributions(model, X[rows]), batches), strict=True):
            np.testing.assert_array_equal(why.values, whole[rows])
    monkeypatch.setattr(shapley, "_SCRATCH_CELLS", 1)
    np.testing.assert_array_equal(contributions(pickle.loads(pickle.dumps(model)), X[:20]).values, whole[:20])


@pytest.mark.parametrize("library", LIBRARIES)
def test_columns_are_matched_by_name_in_any_frame(library):
    X, y = flats()
    model = RandomForestRegressor(3).fit(X, y)
    why = contributions(model, LIBRARIES[library](X.select(pl.lit(1).alias("extra"), *reversed(X.columns))))
    assert why.columns == X.columns
    np.testing.assert_array_equal(why.values, contributions(model, X).values)


def test_several_outputs():
    X, y = numbers()
    regressor = RandomForestRegressor(3).fit(X, np.column_stack([y, X[:, 3]]))
    assert_close(total(contributions(regressor, X)), regressor.predict(X))
    classifier = RandomForestClassifier(3).fit(X, np.column_stack([classes_of(y, 2), classes_of(X[:, 3], 3)]))
    why = contributions(classifier, X)
    for values, baseline, shares in zip(why.values, why.baseline, classifier.predict_proba(X), strict=True):
        assert_close(baseline + values.sum(axis=1), shares)


@pytest.mark.parametrize("cls", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_tree_without_a_split_has_only_a_baseline(cls):
    X, _ = numbers()
    why = contributions(cls().fit(X, np.ones(len(X))), X)
    assert why.values.shape == (*X.shape, *[1] * is_classifier(cls()))
    assert not why.values.any() and why.baseline == 1


def test_a_log_link_is_named():
    X, y = numbers()
    model = ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=5).fit(X, np.exp(y))
    why = contributions(model, X)
    assert why.unit == "log of target"
    assert_close(total(why), np.log(model.predict(X)))


def test_a_refit_or_a_slice_of_the_trees_is_followed_and_no_model_is_kept_alive():
    X, y = numbers()
    model = RandomForestRegressor(4)
    for target in (y, -y):
        assert_close(total(contributions(model.fit(X, target), X[:2])), model.predict(X[:2]))
    model.estimators_ = model.estimators_[:2]
    assert_close(total(contributions(model, X[:2])), model.predict(X[:2]))
    predictor = weakref.ref(model._predictor())
    del model
    gc.collect()
    assert predictor() is None


@pytest.mark.parametrize("family", ["tree", "forest"])
def test_an_auto_estimator_is_explained_in_all_its_columns(family):
    X, y = flats()
    X = X.insert_column(1, pl.Series("constant", ["k"] * len(y)))
    for cls, target, method in ((AutoClassifier, classes_of(y, 3), "predict_proba"), (AutoRegressor, y, "predict")):
        model = cls(effort="quick", models=[family]).fit(X, target)
        why = contributions(model, X.drop("constant"))
        assert why.columns == X.columns
        assert not why.values[:, 1].any() and why.values[:, 4].any()
        assert_close(total(why), getattr(model, method)(X))
        np.testing.assert_array_equal(why.classes, getattr(model, "classes_", None))


def test_an_auto_classifier_that_chose_boosting_is_explained_in_log_odds():
    X, y = flats()
    model = AutoClassifier(effort="quick", models=["boosting"]).fit(X, classes_of(y, 2))
    why = contributions(model, X)
    assert (why.unit, why.classes.tolist()) == ("log-odds", ["low", "mid"])
    assert_close((expit(total(why)) * len(y) + 0.5) / (len(y) + 1), model.predict_proba(X)[:, 1])


def test_an_auto_estimator_whose_baseline_won_has_no_effects():
    X = np.arange(60.0).reshape(-1, 1) % 2
    model = AutoClassifier(effort="quick", models=["tree"]).fit(X, ["a", "a", "b", "b", "b", "b"] * 10)
    model._selection = model._selection._replace(predictor=model._selection.predictor._replace(learner=None))
    why = contributions(model, X)
    assert not why.values.any()
    assert_close(total(why), model.predict_proba(X))


def test_a_search_is_explained_by_its_best_model():
    X, y = numbers()
    search = GridSearchCV(make_pipeline(DecisionTreeRegressor()), {"decisiontreeregressor__max_depth": [1, 4]}, cv=2)
    assert_close(total(contributions(search.fit(X, y), X)), search.predict(X))
    with pytest.raises(InputError, match="refit=True"):
        contributions(clone(search).set_params(refit=False).fit(X, y), X)


TEXT, NUMBERS = ["town", "street"], ["rooms", "size"]


@pytest.mark.parametrize("matters", ["size", "town", "rooms", "street"])
@pytest.mark.parametrize(
    "members",
    [
        [(pre.OneHotEncoder(drop="first", max_categories=30), TEXT), (pre.StandardScaler(), NUMBERS)],
        [(pre.OrdinalEncoder(), [4, 2]), ("drop", "empty"), (pre.FunctionTransformer(np.exp), ["size"])],
        [
            (SimpleImputer(add_indicator=True), make_column_selector(dtype_include="number")),
            (pre.TargetEncoder(), np.array([False, False, True, False, True])),
            (pre.Normalizer(), []),
        ],
        [
            (make_pipeline(SimpleImputer(), make_union(pre.KBinsDiscretizer(3), pre.SplineTransformer())), NUMBERS),
            (pre.OrdinalEncoder(), slice("town", "town")),
            (pre.OneHotEncoder(), slice(4, None)),
        ],
    ],
)
@pytest.mark.filterwarnings("ignore:Skipping features")
def test_a_pipeline_credits_the_column_that_its_own_were_made_from(members, matters):
    X = flats()[0].insert_column(0, pl.Series("empty", [None] * 400, pl.Float64)).to_pandas()
    y = {"size": X["size"] > 0, "town": X["town"] == "Cork", "rooms": X["rooms"] > 3, "street": X["street"] > "s4"}
    named = [(f"step{at}", *member) for at, member in enumerate(members)]
    prepare = ColumnTransformer(named, remainder="passthrough")
    model = make_pipeline(prepare, "passthrough", DecisionTreeClassifier(max_depth=2)).fit(X, y[matters])
    why = contributions(model, X)
    assert why.columns == list(X.columns)
    assert why.columns[np.abs(why.values).sum(axis=(0, 2)).argmax()] == matters
    assert_close(total(why), model.predict_proba(X))


def test_a_member_with_one_column_is_traced_whatever_it_does():
    X = pl.DataFrame({"size": [1, 2] * 10, "spare": range(20), "note": ["too damp", "too damp", "dry", "dry"] * 5})
    y = X["size"] + 10 * (X["note"] == "dry").cast(int)
    prepare = ColumnTransformer([("words", TfidfVectorizer(), "note"), ("size", pre.PolynomialFeatures(), ["size"])])
    why = contributions(make_pipeline(prepare, DecisionTreeRegressor()).fit(X, y), X)
    assert_close(why.values, np.column_stack([X["size"] - 1.5, np.zeros(20), y - X["size"] - 5]))


def test_scaling_and_selecting_columns_changes_no_value():
    X, _ = numbers()
    tree = DecisionTreeRegressor(max_depth=2)
    model = make_pipeline(pre.MaxAbsScaler(), SelectKBest(f_regression, k=2), tree).fit(X, X[:, 1] + X[:, 4])
    expected = np.zeros_like(X)
    expected[:, [1, 4]] = contributions(clone(tree).fit(X[:, [1, 4]], X[:, 1] + X[:, 4]), X[:, [1, 4]]).values
    assert_close(contributions(model, X).values, expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(PCA(), DecisionTreeRegressor()), "PCA may mix columns"),
        (make_pipeline(pre.Normalizer(), DecisionTreeRegressor()), "Normalizer may mix columns"),
        (make_pipeline(pre.FunctionTransformer(np.fliplr), DecisionTreeRegressor()), "may mix columns"),
        (make_pipeline(pre.StandardScaler(), LinearRegression()), "not sklearn's LinearRegression"),
        (sklearn.ensemble.RandomForestRegressor(2), "not sklearn's RandomForestRegressor"),
        (ensemble.GradientBoostingRegressor(n_estimators=2, init=LinearRegression()), "init=None"),
    ],
)
def test_what_cannot_be_explained_is_refused(model, message):
    X, y = numbers()
    with pytest.raises(NotFittedError):
        contributions(model, X)
    with pytest.raises(InputError, match=message):
        contributions(clone(model).fit(X, y), X)
    with pytest.raises(InputError, match="fitted model and then a table"):
        contributions(X, model)


@posix_only
@pytest.mark.parametrize("n_trees", [1, 2000])
def test_ctrl_c_ends_a_long_explanation(n_trees):
    X, y = numbers(20_000, 20)
    model = RandomForestRegressor(1, max_features=2).fit(X, y)
    contributions(model, X[:1])
    model.estimators_ = model.estimators_ * n_trees
    moment = time.process_time() + (0.2 if n_trees == 1 else 2)
    with briskit.threads(2), pytest.raises(KeyboardInterrupt), ctrl_c_at(moment):
        contributions(model, np.tile(X, (10, 1)))
    time.sleep(0.1)  # a kernel left running would show in the next check
    assert time.process_time() - moment < 2 * 1.0
