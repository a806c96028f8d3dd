"""Shared work gives the scores and the models of separate fits, and really is shared."""

import random
import tracemalloc
import weakref
import zlib
from copy import deepcopy

import numpy as np
import polars as pl
import pytest
import sklearn.tree
from scipy import sparse
from sklearn import clone, config_context
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import make_scorer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

import briskit
from briskit import ensemble, linear_model, metrics, naive_bayes, neighbors, svm, tree
from briskit._engines.boosting import bins
from briskit._engines.descent.sums import Sums
from briskit._engines.distance.index import Index
from briskit._engines.moments.centred import CentredDense
from briskit._engines.svm.grams import DenseGram
from briskit._engines.trees import columns, grower
from briskit._sharing import StandIn, sharing_of
from briskit._table import schema
from briskit.decomposition import PCA
from briskit.model_selection import GridSearchCV, KFold
from briskit.model_selection._stages import bytes_of
from briskit.preprocessing import MinMaxScaler, StandardScaler, TargetEncoder
from tests.contracts.subjects import CLASSES
from tests.model_selection.searches import assert_same_results, both, count_calls, table

LIMITS = {"max_depth": [1, 2, 4, None], "min_samples_split": [2, 7, 0.3], "ccp_alpha": [0.0, 0.004, 0.03]}
OF_TREES = {"min_samples_leaf": [1, 4], "max_features": [2, None], "max_leaf_nodes": [None, 6]}
CLASS_TREES = OF_TREES | {"criterion": ["gini", "entropy"], "class_weight": [None, "balanced"]}
NUMBER_TREES = OF_TREES | {"criterion": ["squared_error", "absolute_error"]}
SIZES = {"n_estimators": [1, 3, 6]}
BINNED = {"min_samples_leaf": [3, 9], "early_stopping": [False, True], "subsample": [0.7, 1.0], "max_bins": [9, 255]}
EXACT = {"learning_rate": [0.1, 1.0], "n_iter_no_change": [None, 1], "subsample": [0.7, 1.0]}
NEAREST = {"n_neighbors": [1, 2, 3, 8, 25, 70], "weights": ["uniform", "distance", np.exp]}
ALPHAS = {"alpha": [1e-3, 0.02, 0.3, 5]}
# For each class: values that it can share, and others.
FAMILIES = {
    tree.DecisionTreeClassifier: (LIMITS, CLASS_TREES | {"max_p_value": [0.2, 1.0]}),
    tree.DecisionTreeRegressor: (LIMITS, NUMBER_TREES | {"min_impurity_decrease": [0.0, 0.01]}),
    tree.ExtraTreeClassifier: (LIMITS, CLASS_TREES),
    tree.ExtraTreeRegressor: (LIMITS, NUMBER_TREES),
    ensemble.RandomForestClassifier: (LIMITS | SIZES, CLASS_TREES | {"class_weight": [None, "balanced_subsample"]}),
    ensemble.RandomForestRegressor: (LIMITS | SIZES, NUMBER_TREES | {"oob_score": [False, True]}),
    ensemble.ExtraTreesClassifier: (LIMITS | SIZES, CLASS_TREES),
    ensemble.ExtraTreesRegressor: (LIMITS | SIZES, NUMBER_TREES),
    ensemble.HistGradientBoostingClassifier: ({"max_iter": [1, 4, 14]}, BINNED),
    ensemble.HistGradientBoostingRegressor: ({"max_iter": [1, 4, 14]}, BINNED),
    ensemble.GradientBoostingClassifier: (SIZES, EXACT),
    ensemble.GradientBoostingRegressor: (SIZES, EXACT),
    ensemble.AdaBoostClassifier: (SIZES, {"learning_rate": [0.3, 1.0]}),
    ensemble.AdaBoostRegressor: (SIZES, {"loss": ["linear", "square"]}),
    ensemble.BaggingClassifier: (SIZES, {"max_features": [0.6, 1.0]}),
    ensemble.BaggingRegressor: (SIZES, {"max_features": [0.6, 1.0]}),
    neighbors.KNeighborsClassifier: (NEAREST, {"p": [1, 2]}),
    neighbors.KNeighborsRegressor: (NEAREST, {"metric": ["chebyshev", "cosine"]}),
    linear_model.Ridge: (
        {"alpha": [0, 1e-3, 2, [40.0], 300.0]},
        {"fit_intercept": [True, False], "positive": [True, False]},
    ),
    linear_model.Lasso: (ALPHAS, {"fit_intercept": [True, False], "max_iter": [2, 1000]}),
    linear_model.ElasticNet: (ALPHAS | {"l1_ratio": [0.0, 0.4, 1.0]}, {"positive": [True, False]}),
    linear_model.LogisticRegression: (
        {"C": [0.01, 0.5, 30, np.inf], "l1_ratio": [0.0, 0.5, 1.0]},
        {"class_weight": [None, "balanced"], "solver": ["lbfgs", "liblinear"], "max_iter": [1, 100]},
    ),
    naive_bayes.GaussianNB: ({"var_smoothing": [1e-9, 0.1, 3]}, {}),
    naive_bayes.MixedNB: ({"var_smoothing": [1e-9, 0.1], "alpha": [0.1, 3]}, {}),
    naive_bayes.MultinomialNB: (ALPHAS | {"fit_prior": [True, False]}, {}),
    naive_bayes.CategoricalNB: (ALPHAS, {"min_categories": [None, 9]}),
    naive_bayes.BernoulliNB: (ALPHAS, {"binarize": [0.0, 0.5]}),
    svm.SVC: ({"C": [0.1, 2, 50], "class_weight": [None, "balanced"]}, {"gamma": ["scale", 0.1]}),
    svm.SVR: ({"C": [0.1, 2, 50], "epsilon": [0.0, 0.3]}, {"kernel": ["rbf", "linear"]}),
}
WARM = (linear_model.Lasso, linear_model.ElasticNet, linear_model.LogisticRegression)
each_family = pytest.mark.parametrize("cls", FAMILIES, ids=lambda cls: cls.__name__)


def seeded(cls, random_state=3, **parameters):
    return cls(**parameters, **{"random_state": random_state} if hasattr(cls(), "random_state") else {})


def table_for(cls, draw, may_be_raw):
    X, y = table(classes=draw.choice([2, 3]) * is_classifier(cls()), seed=draw.randrange(99))
    tags = get_tags(cls()).input_tags
    X = np.abs(X).round() if tags.positive_only else X
    form = draw.choice(["array", "frame", "sparse"]) if may_be_raw else "array"
    if form == "frame":
        X = pl.DataFrame(X)
        if tags.allow_nan:
            X = X.with_columns(column_3=pl.col("column_3").round().cast(str), column_0=X[:, 0].scatter([4, 40], None))
    return sparse.csr_array(X) if form == "sparse" and tags.sparse else X, y


def test_every_class_that_shares_is_tried_here():
    assert {cls for cls in CLASSES if "_sharing" in vars(cls)} == {*FAMILIES, PCA}


@each_family
@pytest.mark.parametrize("seed", range(2))
def test_scores_equal_those_of_separate_fits_on_random_grids_and_pipelines(cls, seed):
    draw, (shared, others) = random.Random(f"{cls.__name__}{seed}"), FAMILIES[cls]
    grid = {name: draw.sample(values, 2 + (len(shared) == 1)) for name, values in shared.items()}
    for name in draw.sample(sorted(grid), max(0, len(grid) - 2)):
        grid[name] = grid[name][:1]
    grid |= {name: others[name] for name in draw.sample(sorted(others), min(1, len(others)))}
    estimator, weights = seeded(cls, draw.choice([3, np.random.RandomState(3)])), "sample_weight"
    is_piped = seed % 2 and not get_tags(estimator).input_tags.positive_only
    X, y = table_for(cls, draw, may_be_raw=not is_piped)
    if is_piped:
        estimator = Pipeline([("scale", StandardScaler()), ("turn", PCA(4)), ("last", estimator)])
        name, values = draw.choice([("scale", [MinMaxScaler(), "passthrough"]), ("turn__n_components", [2, 0.99])])
        grid, weights = {f"last__{key}": each for key, each in grid.items()} | {name: values}, "last__sample_weight"
    is_weighted = has_fit_parameter(cls, "sample_weight") and draw.random() < 0.5
    fit = {weights: np.random.default_rng(seed).integers(0, 4, len(y))} if is_weighted else {}
    smooth = "neg_log_loss" if hasattr(cls(), "predict_proba") else None
    scoring = smooth if cls in WARM or not is_classifier(cls()) else draw.choice([None, smooth, "f1_macro"])
    searches = both(estimator, grid, X, y, fit, cv=2, scoring=scoring, return_train_score=draw.random() < 0.3)
    if cls not in WARM:
        assert_same_results(*searches, tolerance=1e-14 * is_weighted)
        return
    # Both stop within `tol` of the optimum, so a warm start is held to that: no farther off than a lone fit, or `tol`.
    estimator.set_params(**{"last__tol" if is_piped else "tol": 1e-10})
    searches.append(both(estimator, grid, X, y, fit, cv=2, scoring=scoring)[1])
    ours, alone, exact = (np.array([each.cv_results_[f"split{at}_test_score"] for at in (0, 1)]) for each in searches)
    assert (np.abs(ours - exact) <= np.maximum(np.abs(alone - exact), 1e-4)).all()


@each_family
@pytest.mark.filterwarnings("ignore")
def test_shared_models_and_their_stand_ins_equal_those_fitted_alone(cls, tmp_path):
    draw, (shared, others) = random.Random(cls.__name__), FAMILIES[cls]
    X, y = table_for(cls, draw, may_be_raw=False)
    fixed = {
        name: values[-1] for name, values in others.items() if name in ("subsample", "early_stopping", "criterion")
    }
    candidates = [seeded(cls, **fixed, **{name: draw.choice(each) for name, each in shared.items()}) for _ in range(6)]
    fits = sharing_of(cls()).fit_together(deepcopy(candidates), X, y)
    queries, n_shared = X[::2] + 0.05, 0

    def saved(model):
        briskit.save(model, tmp_path / "model")
        return (tmp_path / "model").read_bytes()

    for at, fitted in fits:
        alone, n_shared = candidates[at].fit(X, y), n_shared + 1
        real = fitted.estimator() if isinstance(fitted, StandIn) else fitted
        assert vars(real).keys() == vars(alone).keys()
        for method in {"predict", "predict_proba"} & {*filter(lambda name: hasattr(alone, name), dir(alone))}:
            found = fitted.answer(method, queries) if isinstance(fitted, StandIn) else getattr(real, method)(queries)
            np.testing.assert_array_equal(
                found, getattr(alone if cls not in WARM else real, method)(queries), strict=True
            )
        if cls in WARM:
            np.testing.assert_allclose(real.coef_, alone.coef_, atol=1e-3)
        elif not callable(getattr(alone, "weights", None)):
            assert saved(real) == saved(alone)
    assert n_shared >= 2


@pytest.mark.parametrize("n_levels", [5, 70])
def test_a_forest_cut_back_keeps_its_splits_on_categories_and_gaps(n_levels, tmp_path):
    X, y = table(400, classes=2)
    towns = np.random.default_rng(0).integers(n_levels, size=400) // (1 + y)
    frame = pl.DataFrame({"town": towns.astype(str), "size": np.where(X[:, 2] > 1, np.nan, X[:, 1])})

    def digest(model, X, y):
        briskit.save(model, tmp_path / "model")
        return zlib.crc32((tmp_path / "model").read_bytes()[:-4] + model.predict_proba(X).tobytes())

    grid = {"max_depth": [2, None], "n_estimators": [1, 3], "ccp_alpha": [0.0, 0.01]}
    assert_same_results(*both(ensemble.RandomForestClassifier(random_state=0), grid, frame, y, scoring=digest, cv=2))


def test_a_large_tree_grown_on_threads_cuts_back_to_the_shallow_ones():
    grid = {"max_depth": [3, 9, None], "min_samples_split": [2, 300]}
    assert_same_results(*both(tree.DecisionTreeRegressor(random_state=0), grid, *table(9000, 8, 0), cv=2))


@pytest.mark.parametrize("cls", [tree.DecisionTreeClassifier, neighbors.KNeighborsClassifier, linear_model.Ridge])
def test_several_outputs_share_too(cls):
    X, y = table(classes=2)
    [(name, values), *_] = FAMILIES[cls][0].items()
    assert_same_results(*both(seeded(cls), {name: values[:3]}, X, np.column_stack([y, X[:, 3] > 0])))


@pytest.mark.parametrize("shape", [(40, 70), (3000, 30)])
def test_ridge_and_pca_share_the_same_bits_on_wide_and_long_tables(shape):
    grid = {"pca__n_components": [3, 20], "ridge__alpha": [0.1, 1, 10]}
    assert_same_results(*both(make_pipeline(PCA(), linear_model.Ridge()), grid, *table(*shape, classes=0), cv=2))
    assert_same_results(*both(linear_model.Ridge(), {"alpha": [0.1, 1, 10]}, *table(*shape, classes=0), cv=2))


def search(estimator, grid, X, y, **options):
    return GridSearchCV(estimator, grid, cv=3, refit=False, error_score="raise", **options).fit(X, y)


@pytest.mark.parametrize("scoring", [None, make_scorer(metrics.accuracy_score)])
def test_one_tree_serves_all_limits_and_one_conversion_and_ranking_all_trees(monkeypatch, scoring):
    X, y = table()
    grown, ranked = count_calls(monkeypatch, grower, "TreeGrower"), count_calls(monkeypatch, columns, "rank_columns")
    settled = count_calls(monkeypatch, schema, "settle_for_learner")
    frame, grid = (
        pl.DataFrame(X).with_columns(sign=pl.Series(X[:, 0] > 0).cast(str)),
        LIMITS | {"min_samples_leaf": [1, 3]},
    )
    search(tree.DecisionTreeClassifier(), grid, frame, y, scoring=scoring)
    assert (len(grown), len(ranked), len(settled)) == (2 * 3, 3, 3)


def test_a_forest_grows_each_tree_once_and_no_deeper_than_it_is_needed(monkeypatch):
    grown = count_calls(monkeypatch, grower, "_grow_whole")
    grid = [{"n_estimators": [2, 4], "max_depth": [2, 9]}, {"n_estimators": [7], "max_depth": [1, 3]}]
    search(ensemble.RandomForestClassifier(), grid, *table())
    assert [job.recipe.max_depth for _, job, _ in grown] == 3 * ([9] * 4 + [3] * 3)
    monkeypatch.undo()
    assert_same_results(*both(ensemble.RandomForestClassifier(random_state=np.random.RandomState(0)), grid, *table()))


def test_a_booster_is_binned_once_a_fold_and_fitted_once_a_rate(monkeypatch):
    cls = ensemble.HistGradientBoostingRegressor
    binned, fitted = count_calls(monkeypatch, bins, "_fill_dense"), count_calls(monkeypatch, cls, "_boost")
    search(cls(), {"max_iter": [2, 5], "learning_rate": [0.1, 0.3]}, *table(classes=0))
    assert (len(binned), len(fitted)) == (3, 2 * 3)


def test_each_prefix_is_fitted_once_a_fold_and_one_query_serves_every_k(monkeypatch):
    scaled, turned = count_calls(monkeypatch, StandardScaler, "partial_fit"), count_calls(monkeypatch, PCA, "_fit")
    queries, crossed = (
        count_calls(monkeypatch, Index, "nearest"),
        count_calls(monkeypatch, CentredDense, "row_products"),
    )
    pipeline = Pipeline([("scale", StandardScaler()), ("turn", PCA()), ("last", neighbors.KNeighborsClassifier())])
    grid = {"last__n_neighbors": [1, 4], "last__weights": ["uniform", "distance"], "last__p": [1, 2]}
    search(pipeline, grid | {"turn__n_components": [2, 3]}, *table(30, 40))
    assert (len(scaled), len(turned), len(crossed), len(queries)) == (3, 2 * 3, 3, 2 * 2 * 3)


@pytest.mark.parametrize(
    "cls", [linear_model.Ridge, linear_model.Lasso, linear_model.LogisticRegression, naive_bayes.GaussianNB]
)
def test_no_candidate_along_a_path_is_fitted_alone(cls, monkeypatch):
    alone, [name, *_] = count_calls(monkeypatch, cls, "fit"), FAMILIES[cls][0]
    search(cls(), {name: np.geomspace(1e-3, 1e2, 70)}, *table())
    assert not alone


@pytest.mark.parametrize(("columns", "classes"), [(90, 3), (70, 2), (7, 3)])
def test_one_kernel_matrix_serves_every_c(monkeypatch, columns, classes):
    X, y = table(150, columns, classes)
    grid = {"C": [0.1, 30], "kernel": ["rbf", "poly", "linear"]}

    def sum_of_all(model, X, y):
        return model.decision_function(X).sum() + model.predict_proba(X)[:, 0].sum()

    assert_same_results(*both(svm.SVC(probability=True, random_state=0), grid, X, y, scoring=sum_of_all, cv=2))
    filled = count_calls(monkeypatch, DenseGram, "fill")
    search(svm.SVC(), {"C": [0.1, 1, 10], "gamma": [0.01, 0.1]}, X, y)
    assert len(filled) == 2 * 3


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_warm_starts_reach_the_optimum_on_unscaled_and_nearly_separable_tables(load, l1_ratio):
    X, y = load(return_X_y=True)
    candidates = [linear_model.LogisticRegression(C=C, l1_ratio=l1_ratio) for C in np.geomspace(1e-3, 1e3, 25)]

    def objective(model):
        penalty = np.abs(model.coef_).sum() if l1_ratio else np.square(model.coef_).sum() / 2
        return penalty - model.C * model.predict_log_proba(X)[np.arange(len(y)), y].sum()

    found = [model for _, model in sharing_of(candidates[0]).fit_together(candidates, X, y)]
    assert len(found) == 25
    for model in found[::3]:
        assert objective(model) <= objective(clone(model).set_params(tol=1e-10).fit(X, y)) * (1 + 1e-6)


@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 0.0), (3, 0.0), (2, 1.0)])
def test_a_path_on_a_long_table_reuses_hessians_and_keeps_the_scores(monkeypatch, classes, l1_ratio):
    X, y = table(9000, 6, classes)
    model, grid = linear_model.LogisticRegression(l1_ratio=l1_ratio), {"C": np.geomspace(1e-3, 1e3, 9)}
    assert_same_results(*both(model, grid, X, y, scoring="neg_log_loss", cv=2), tolerance=model.tol)
    hessians = count_calls(monkeypatch, Sums, "hessian")
    search(model, grid, X, y)
    assert len(hessians) < 3 * 12


class Contrary(tree.DecisionTreeClassifier):
    def predict(self, X):
        return 2 - super().predict(X)


class HalfHearted(linear_model.Ridge):
    def fit(self, X, y):
        return super().fit(X[::2], y[::2])


@pytest.mark.parametrize(
    ("model", "grid"), [(Contrary(random_state=0), {"max_depth": [1, 3]}), (HalfHearted(), ALPHAS)]
)
def test_a_subclass_is_never_bypassed(model, grid):
    assert_same_results(*both(model, grid, *table()))


def test_a_scorer_gets_a_real_pipeline_with_the_parameters_that_were_asked_for():
    seen = []
    pipeline = make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(3))
    grid = {"randomforestclassifier__max_depth": [1, 2]}
    search(pipeline, grid, *table(), scoring=lambda model, X, y: seen.append(model) or model.score(X, y))
    assert [(model[-1].max_depth, model[-1].random_state, model[-1][2].get_depth()) for model in seen] == 3 * [
        (1, None, 1),
        (2, None, 2),
    ]
    assert all(type(model) is Pipeline and type(clone(model)[-1]) is ensemble.RandomForestClassifier for model in seen)


def test_without_a_seed_each_search_draws_anew_from_the_global_generator():
    def scores():
        return search(tree.ExtraTreeRegressor(), {"max_depth": [3, 4]}, *table(classes=0)).cv_results_[
            "mean_test_score"
        ]

    np.random.seed(0)
    first, second = scores(), scores()
    np.random.seed(0)
    assert first.tolist() == scores().tolist() != second.tolist()


@each_family
def test_the_targets_of_a_validation_fold_never_reach_its_models(cls):
    X, y = table_for(cls, random.Random(0), may_be_raw=False)
    [(name, values), *_], rows = FAMILIES[cls][0].items(), np.arange(len(y))
    quick = {"n_estimators": 3} if hasattr(cls(), "n_estimators") else {}

    def answers(X, y):
        folds, probe = [(rows[:60], rows[60:])], lambda model, *_: float(model.predict(X[:60]) @ rows[:60])
        found = GridSearchCV(seeded(cls, **quick), {name: values[:2]}, cv=folds, scoring=probe, refit=False).fit(X, y)
        return found.cv_results_["mean_test_score"].tolist()

    assert answers(X, y) == answers(np.vstack([X[:60], X[60:] * 9]), np.append(y[:60], y[60:][::-1]))


def test_random_labels_stay_at_chance_and_training_rows_are_scored_through_transform():
    draw = np.random.default_rng(0)
    X, y = draw.integers(600, size=(1500, 1)), (draw.random(1500) < 0.2).astype(int)
    pipeline = make_pipeline(TargetEncoder(random_state=0), neighbors.KNeighborsClassifier())
    grid = {"kneighborsclassifier__n_neighbors": [5, 30]}
    ours, theirs = both(pipeline, grid, X, y, scoring="roc_auc", return_train_score=True)
    assert_same_results(ours, theirs)
    assert ours.best_score_ == pytest.approx(0.5, abs=0.05)


def spoil(X):
    X *= -2
    X += 1
    return X


@pytest.mark.parametrize("step", [FunctionTransformer(spoil), StandardScaler(copy=False)])
@pytest.mark.parametrize("form", [np.array, lambda X: pl.DataFrame(X).to_pandas()])
def test_a_step_that_works_in_place_spoils_no_other_candidate(step, form):
    X, y = table(classes=0)
    pipeline = Pipeline([("first", MinMaxScaler()), ("second", step), ("third", PCA()), ("last", linear_model.Ridge())])
    grid = {
        "first": [MinMaxScaler(), None],
        "second": [step, "passthrough", clone(step)],
        "last__fit_intercept": [False],
    }
    given = form(X)
    assert_same_results(*both(pipeline, grid, given, y, refit=False))
    np.testing.assert_array_equal(given, X)


@pytest.mark.parametrize("cls", [ensemble.BaggingRegressor, ensemble.AdaBoostRegressor])
def test_a_member_that_works_in_place_spoils_no_other_candidate(cls):
    X, y = table(classes=0)
    model = cls(make_pipeline(StandardScaler(copy=False), linear_model.Ridge()), random_state=0)
    assert_same_results(*both(model, {"n_estimators": [1, 2], "random_state": [0, 1]}, X + 3, y, cv=2, refit=False))


@pytest.mark.parametrize("cls", [naive_bayes.MultinomialNB, linear_model.Lasso])
def test_a_candidate_is_let_go_once_it_is_scored(cls):
    X, alive, counts = sparse.eye_array(12, 140_000, format="csr"), weakref.WeakSet(), []
    search(
        cls(),
        {"alpha": range(1, 9)},
        X,
        np.arange(12) % 2,
        scoring=lambda model, *_: counts.append(alive.add(model) or len(alive)) or 0,
    )
    assert max(counts) <= 3


def test_a_vocabulary_and_compiled_trees_are_weighed_too():
    words = {f"word {number}": number for number in range(10_000)}
    foreign = sklearn.tree.DecisionTreeRegressor().fit(*table(500, classes=0))
    assert bytes_of(words) > 10_000 * 90
    assert bytes_of(foreign) > foreign.tree_.node_count * 64


def test_what_is_held_for_later_candidates_stays_within_working_memory():
    X, y = table(20_000, 12, classes=0)  # 2 MB
    pipeline = make_pipeline(StandardScaler(), linear_model.Ridge())

    def run(megabytes):
        with config_context(working_memory=megabytes):
            tracemalloc.start()
            found = GridSearchCV(pipeline, {"ridge__fit_intercept": [True, False]}, cv=KFold(20), refit=False).fit(X, y)
            peak = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
        return peak, found.cv_results_["mean_test_score"].tolist()

    (roomy, expected), (tight, scores) = run(1024), run(5)
    assert tight < 15 < 35 < roomy
    assert scores == expected


@pytest.mark.parametrize("cls", [ensemble.RandomForestClassifier, linear_model.Ridge, neighbors.KNeighborsClassifier])
def test_answers_are_the_same_without_room_to_keep_them(cls):
    [(name, values), *_] = FAMILIES[cls][0].items()
    with config_context(working_memory=0):
        assert_same_results(*both(seeded(cls), {name: values[1:3]}, *table(), cv=2))
