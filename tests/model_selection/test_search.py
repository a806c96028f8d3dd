"""The searches as scikit-learn documents them, around our estimators and others."""

import os
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.linear_model
import sklearn.model_selection
import sklearn.svm
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.callback import ScoringMonitor
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.metrics import f1_score, get_scorer, make_scorer, max_error
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline, make_pipeline

import briskit
from briskit import InputError, metrics
from briskit.decomposition import PCA
from briskit.feature_extraction.text import CountVectorizer
from briskit.linear_model import LogisticRegression, Ridge
from briskit.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV, _schedule
from briskit.model_selection._scoring import METRICS
from briskit.naive_bayes import GaussianNB, MultinomialNB
from briskit.neighbors import KNeighborsClassifier, KNeighborsRegressor
from briskit.preprocessing import StandardScaler
from briskit.svm import SVC
from briskit.tree import DecisionTreeClassifier
from tests.model_selection.searches import assert_same_results, both, table

X, Y = table()
TREE, DEPTHS = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 5]}
OF_NUMBERS = [name for name in METRICS if name.endswith(("error", "deviance", "r2", "variance"))]


@pytest.mark.parametrize("labels", [[0, 1], [1, 2], ["no", "yes"], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("model", [GaussianNB(), LogisticRegression()], ids=["probabilities", "decisions"])
def test_every_named_scorer_of_classes_equals_that_of_scikit_learn(labels, model):
    y = np.array(labels)[table(classes=len(labels))[1]]
    names, fold = [name for name in METRICS if name not in OF_NUMBERS], [(np.arange(50), np.arange(50, 90))]
    with pytest.warns() if labels[0] == "no" or len(labels) > 2 else np.errstate():
        found = GridSearchCV(model, {}, scoring=names, refit=False, cv=fold).fit(X, y).cv_results_
    fitted = model.fit(X[:50], y[:50])
    for name in names:
        try:
            expected = get_scorer(name)(fitted, X[50:], y[50:])
        except ValueError:
            expected = np.nan
        np.testing.assert_equal(found[f"mean_test_{name}"][0], expected, name)


def test_every_named_scorer_of_numbers_equals_that_of_scikit_learn():
    y = np.exp(table(classes=0)[1])
    assert_same_results(
        *both(KNeighborsRegressor(), {"n_neighbors": [2, 6]}, X, y, scoring=OF_NUMBERS, refit="r2", cv=2)
    )


def test_scorers_of_different_positive_classes_do_not_share_their_scores():
    def found(scoring):
        search = GridSearchCV(SVC(), {}, scoring=scoring, refit=False, cv=2).fit(X, 1 + (Y > 0))
        return search.cv_results_["mean_test_average_precision"]

    assert found(["roc_auc", "average_precision"]) == found({"average_precision": get_scorer("average_precision")})


def two_scores(model, X, y):
    return {"right": model.score(X, y), "leaves": model.get_n_leaves()}


MIXED = {"plain": "accuracy", "made": make_scorer(f1_score, average="macro"), "other": "adjusted_rand_score"}


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": MIXED, "refit": "made", "return_train_score": True},
        {"scoring": MIXED, "refit": "plain", "fit": {"sample_weight": np.arange(90) % 3}},
        {"scoring": two_scores, "refit": "leaves"},
        {"scoring": ("accuracy",), "refit": False},
        {"refit": lambda results: 1},
        {"cv": GroupKFold(3), "fit": {"groups": np.arange(90) % 7}},
        {"cv": [(Y > 0, Y < 2), ([5, 3, 70, 9, 9], [-1, 0])]},
    ],
)
def test_options_mean_what_they_do_in_scikit_learn(options):
    ours, theirs = both(TREE, [DEPTHS, {"criterion": ["entropy"], "max_features": [1, 1.0]}], X, Y, **options)
    assert_same_results(ours, theirs)
    for name in ("best_params_", "best_score_", "multimetric_", "n_splits_", "n_features_in_", "classes_"):
        np.testing.assert_equal(getattr(ours, name, None), getattr(theirs, name, None))
    assert repr(ours.scorer_) == repr(theirs.scorer_)
    if theirs.refit:
        assert ours.score(X, Y) == theirs.score(X, Y)
    else:
        assert not hasattr(ours, "predict")


GRAM = X @ X.T
TEXTS = [f"{'good' if label else 'bad'} word{row % 7} word{row % 3}" for row, label in enumerate(Y)]
PIPELINE = Pipeline([("scale", StandardScaler()), ("last", TREE)])


@pytest.mark.parametrize(
    ("estimator", "grid", "X", "y"),
    [
        (sklearn.svm.SVC(), {"C": [0.1, 3]}, pd.DataFrame(X, index=Y), pd.Series(Y, index=Y).astype(str)),
        (SVC(kernel="precomputed"), {"C": [0.1, 3]}, GRAM, Y),
        (make_pipeline(sklearn.svm.SVC(kernel="precomputed")), {"svc__C": [0.1, 3]}, GRAM, Y),
        (KernelDensity(), {"bandwidth": [0.5, 2]}, X, None),
        (make_pipeline(StandardScaler(), PCA()), {"pca__n_components": [1, 3]}, X, None),
        (
            make_pipeline(CountVectorizer(), MultinomialNB()),
            {"countvectorizer__ngram_range": [(1, 1), (1, 2)]},
            TEXTS,
            Y.tolist(),
        ),
        (PIPELINE, [{"last": [Ridge()], "last__alpha": [1, 9]}, {"scale": [None]}, {"verbose": [False]}], X, Y),
        (make_pipeline(make_pipeline(StandardScaler(), PCA()), TREE), {"pipeline__pca__n_components": [1, 3]}, X, Y),
        (
            GridSearchCV(TREE, DEPTHS, cv=2),
            {"estimator__criterion": ["gini", "entropy"]},
            pl.DataFrame(X),
            pl.Series(Y),
        ),
    ],
)
def test_any_estimator_and_any_data_will_do(estimator, grid, X, y):
    before = joblib.hash([estimator, grid])
    ours, theirs = both(estimator, grid, X, y)
    assert_same_results(ours, theirs)
    assert ours.score(X, y) == theirs.score(X, y)
    assert joblib.hash([estimator, grid]) == before


def test_a_seed_draws_the_candidates_of_scikit_learn():
    spaces = {"max_depth": stats.randint(1, 9), "ccp_alpha": stats.loguniform(1e-3, 0.1)}
    searches = (RandomizedSearchCV, sklearn.model_selection.RandomizedSearchCV)
    assert_same_results(*(search(TREE, spaces, n_iter=8, random_state=1, cv=2).fit(X, Y) for search in searches))


def test_metadata_goes_where_it_is_requested():
    with config_context(enable_metadata_routing=True):
        model = DecisionTreeClassifier(random_state=0).set_fit_request(sample_weight="learn")
        scoring = {"a": get_scorer("accuracy").set_score_request(sample_weight="judge"), "b": "f1_macro"}
        fit = {"learn": np.arange(90) % 4, "judge": np.arange(90) % 5, "groups": np.arange(90) % 7}
        for estimator, grid in (model, DEPTHS), (make_pipeline(PCA(), model), {"pca__n_components": [2, 3]}):
            ours, theirs = both(estimator, grid, X, Y, fit, scoring=scoring, refit="a", cv=GroupKFold(2))
            assert_same_results(ours, theirs)
            assert ours.score(X, Y, judge=fit["judge"]) != ours.score(X, Y)
        with pytest.raises(ValueError, match="sample_weight"):
            GridSearchCV(TREE, DEPTHS).fit(X, Y, sample_weight=fit["learn"])


def test_a_scorer_that_takes_no_weights_is_named():
    with pytest.warns(UserWarning, match="max_error.*does not support sample_weight"):
        GridSearchCV(Ridge(), {}, scoring=make_scorer(max_error)).fit(X, Y, sample_weight=np.ones(90))
    with pytest.warns(UserWarning, match="max_error.*does not support sample_weight"):
        GridSearchCV(Ridge(), {}, scoring="neg_max_error").fit(X, Y, sample_weight=np.ones(90))


def test_callbacks_see_the_tasks_that_they_see_in_scikit_learn():
    def logged(search):
        monitor = ScoringMonitor(scoring="accuracy")
        search(LogisticRegression(), {"C": [0.1, 1]}, cv=2).set_callbacks(monitor, tasks := Tasks()).fit(X, Y)
        return tasks.seen

    assert logged(GridSearchCV) == logged(sklearn.model_selection.GridSearchCV)


class Tasks:
    def setup(self, estimator, context):
        self.seen = []

    def on_fit_task_begin(self, estimator, context, *, X=None):
        self.seen.append((context.task_name, context.task_id, np.shape(X)))

    def on_fit_task_end(self, estimator, context):
        self.seen.append(context.task_name)

    def teardown(self, estimator, context):
        self.seen.append("over")


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [(TREE, {"max_depth": [-1, 1, 3]}), (make_pipeline(PCA(), TREE), {"pca__n_components": [99, 1, 3]})],
)
def test_a_candidate_that_fails_ranks_last_and_costs_the_others_nothing(estimator, grid):
    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(FitFailedWarning, match="5 fits failed"):
        results = GridSearchCV(estimator, grid).fit(X, Y).cv_results_
    assert results["rank_test_score"][0] == 3
    assert_same_results(*both(estimator, grid, X, Y, error_score=-7, return_train_score=True))
    with pytest.raises(InputError, match=r"max_depth|n_components"):
        GridSearchCV(estimator, grid, error_score="raise").fit(X, Y)


def test_a_score_that_fails_warns_and_ranks_last():
    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(UserWarning, match="(?s)Scoring failed.*= 80"):
        results = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [80, 3, 5]}).fit(X, Y).cv_results_
    assert results["rank_test_score"][0] == 3


def test_if_all_fail_the_first_cause_is_given():
    with pytest.raises(InputError, match=r"All the 10 fits failed, the first with .*'max_depth'.* Got -1"):
        GridSearchCV(TREE, {"max_depth": [-1, -2]}).fit(X, Y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_grid": {"depth": [1]}}, "Invalid parameter 'depth'"),
        ({"param_grid": []}, "no candidates"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": metrics.accuracy_score}, "make_scorer"),
        ({"scoring": lambda *_: "high"}, "must return a number"),
        ({"scoring": ["accuracy", "f1_macro"]}, "refit must be.*'accuracy', 'f1_macro'"),
        ({"scoring": two_scores}, "refit must be.*'right'"),
        ({"cv": iter(())}, "no folds"),
        ({"cv": [([0, 1], [90])]}, "Fold 1 of cv does not fit the 90 rows"),
        ({"time_limit": 0}, "time_limit"),
    ],
)
def test_a_fault_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        GridSearchCV(**{"estimator": TREE, "param_grid": DEPTHS} | options).fit(X, Y)


class Whereabouts(BaseEstimator):
    def fit(self, X, y):
        return self

    def score(self, X, y):
        return os.getpid()


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_give_the_same_results(backend, monkeypatch):
    pipeline = make_pipeline(StandardScaler(), sklearn.linear_model.RidgeClassifier())
    with joblib.parallel_config(backend):
        grid = {"ridgeclassifier__alpha": np.geomspace(1, 1000, 17)}
        found = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(X, Y)
        is_elsewhere = GridSearchCV(Whereabouts(), {}, n_jobs=2).fit(X, Y).best_score_ != os.getpid()
    assert_same_results(found, GridSearchCV(pipeline, grid, cv=2).fit(X, Y))
    assert is_elsewhere == (backend != "threading")


def test_our_estimators_go_to_workers_only_in_a_long_search_that_leaves_cores_idle(monkeypatch):
    def places():
        search = GridSearchCV(TREE, DEPTHS, scoring=pid_of_scorer, n_jobs=2).fit(X, Y)
        return [search.cv_results_[f"split{fold}_test_score"][0] == os.getpid() for fold in range(5)]

    monkeypatch.setattr(_schedule, "_BUSY_ENOUGH", np.inf)
    with joblib.parallel_config("multiprocessing"):
        monkeypatch.setattr(_schedule, "_SECONDS_WORTH_WORKERS", np.inf)
        assert places() == [True] * 5
        monkeypatch.setattr(_schedule, "_SECONDS_WORTH_WORKERS", 0)
        assert places() == [True] + [False] * 4


def pid_of_scorer(model, X, y):
    return os.getpid()


def test_a_search_goes_into_a_model_file_without_its_code(tmp_path):
    spaces = [{"last__max_depth": stats.randint(1, 9)}, {"last": [GaussianNB()]}]
    options = {"scoring": MIXED, "refit": "made", "cv": KFold(3), "checkpoint": tmp_path / "scores"}
    search = RandomizedSearchCV(PIPELINE, spaces, random_state=0, **options).fit(pl.DataFrame(X), Y)
    briskit.save(search, tmp_path / "search.brisk")
    for loaded in briskit.load(tmp_path / "search.brisk"), pickle.loads(pickle.dumps(search)):
        assert_same_results(loaded, search)
        np.testing.assert_array_equal(loaded.predict_proba(X), search.predict_proba(X))
        assert (loaded.best_score_, repr(loaded.best_params_)) == (search.best_score_, repr(search.best_params_))
        assert loaded.feature_names_in_.tolist() == search.feature_names_in_.tolist()
    loaded = briskit.load(tmp_path / "search.brisk")
    assert (loaded.cv, loaded.checkpoint) == (3, None)
    with pytest.raises(InputError, match="does not hold the function given as scoring"):
        loaded.score(X, Y)
    assert loaded.set_params(scoring=MIXED).score(X, Y) == search.score(X, Y)


def test_a_search_that_fails_leaves_nothing_of_an_earlier_one():
    search = GridSearchCV(TREE, DEPTHS).fit(X, Y)
    with pytest.raises(InputError):
        search.fit(X, Y[1:])
    with pytest.raises(NotFittedError):
        search.predict(X)
