import inspect

import numpy as np
import polars as pl
import pytest
import sklearn.inspection
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import briskit
from briskit import AutoClassifier, AutoRegressor, InputError, ensemble, inspection
from briskit._engines.trees import detours
from briskit.ensemble import RandomForestClassifier, RandomForestRegressor
from briskit.inspection import _permutation, permutation_importance
from briskit.tree import DecisionTreeRegressor
from tests.inspection.twins import LIBRARIES, classes_of, flats, numbers


def assert_as_scikit_learn(model, X, y, plain_X=None, **options):
    """Its function shuffles a copy of the table and predicts. Every bit must agree."""
    options = {"random_state": 3, "n_repeats": 2} | options
    ours = permutation_importance(model, X, y, **options)
    theirs = sklearn.inspection.permutation_importance(model, X if plain_X is None else plain_X, y, **options)
    np.testing.assert_equal(ours, theirs)
    assert all(each.importances.any() for each in ([ours] if "importances" in ours else ours.values()))


@pytest.mark.parametrize(
    "name", ["permutation_importance", "partial_dependence", "PartialDependenceDisplay.from_estimator"]
)
def test_the_signature_is_that_of_scikit_learn(name):
    def parameters(owner):
        for part in name.split("."):
            owner = getattr(owner, part)
        return [(each.name, each.kind, each.default) for each in inspect.signature(owner).parameters.values()]

    assert parameters(inspection) == parameters(sklearn.inspection)


@pytest.mark.parametrize(
    ("model", "n_classes", "scoring"),
    [
        (RandomForestClassifier(6), 2, None),
        (RandomForestClassifier(6), 2, ["roc_auc", "neg_log_loss", "balanced_accuracy"]),
        (RandomForestClassifier(6), 2, {"f1": make_scorer(f1_score, pos_label="low"), "hits": "accuracy"}),
        (RandomForestClassifier(6, min_samples_leaf=4), 4, "neg_log_loss"),
        (RandomForestRegressor(6), 0, None),
        (DecisionTreeRegressor(), 0, "neg_mean_absolute_error"),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), 3, ("neg_log_loss", "accuracy")),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), 2, "roc_auc"),
        (ensemble.GradientBoostingRegressor(n_estimators=5), 0, None),
        (AutoClassifier(effort="quick", models=["forest"]), 3, ["neg_log_loss", "accuracy"]),
        (AutoClassifier(effort="quick", models=["boosting"]), 2, None),
        (AutoRegressor(effort="quick", models=["tree"]), 0, None),
    ],
)
def test_our_models_get_the_very_scores_of_the_plain_route(model, n_classes, scoring):
    (X, y), (new, new_y) = flats(), flats(seed=1)
    y, new_y = (classes_of(each, n_classes) if n_classes else each for each in (y, new_y))
    model = clone(model).fit(X.insert_column(1, pl.Series("constant", [1] * len(y))), y)
    new = new.select(*reversed(new.columns), constant=1, extra=pl.col("size"))
    assert_as_scikit_learn(model, new, new_y, new.to_pandas(), scoring=scoring)


@pytest.mark.parametrize("options", [{"n_repeats": 1}, {"n_repeats": 70}, {"max_samples": 0.4}, {"max_samples": 50}])
@pytest.mark.parametrize("model", [RandomForestRegressor(4), Ridge()])
def test_repeats_subsamples_weights_and_several_outputs(model, options):
    X, y = numbers(columns=3)
    y = np.column_stack([y, X[:, 1]])
    assert_as_scikit_learn(clone(model).fit(X, y), X, y, sample_weight=np.arange(len(y)) % 3, **options)


def test_neither_threads_nor_a_tight_budget_change_a_bit(monkeypatch):
    X, y = numbers(3000, 7)
    model = RandomForestRegressor(8).fit(X, y)
    assert_as_scikit_learn(model, X, y)
    monkeypatch.setattr(detours, "_CELLS_IN_A_RESULT", 2 * len(X))
    monkeypatch.setattr(_permutation, "_MOST_DONORS_KEPT", 0)
    with briskit.threads(1):
        assert_as_scikit_learn(model, X, y, n_repeats=5)


@pytest.mark.parametrize("library", LIBRARIES)
def test_any_model_gets_its_own_kind_of_frame_and_the_users_is_unchanged(library):
    frame, y = flats()
    frame = frame.fill_null(0).fill_null("?")
    X, before = LIBRARIES[library](frame), LIBRARIES[library](frame.clone())
    prepare = make_column_transformer((OneHotEncoder(), ["town", "street"]), (StandardScaler(), ["size"]))
    model = make_pipeline(prepare, Ridge()).fit(X, y)

    def score(model, table, y):
        assert type(table) is type(X)
        return model.score(table, y)

    options = {"random_state": 0, "n_repeats": 2, "max_samples": 0.9}
    ours = permutation_importance(model, X, pl.Series(y), scoring=score, **options)
    theirs = sklearn.inspection.permutation_importance(model, frame.to_pandas(), y, **options)
    np.testing.assert_allclose(ours.importances, theirs.importances, atol=1e-12)
    assert X.equals(before)


def test_a_model_that_was_fitted_on_an_array_gets_one_in_place_of_a_polars_frame():
    X, y = numbers()
    model = make_pipeline(FunctionTransformer(lambda X: X[:, :3].clip(-1, 1), validate=False), Ridge()).fit(X, y)
    assert_as_scikit_learn(model, pl.DataFrame(X), y)


def test_trees_without_a_split_give_no_column_any_importance():
    X, y = numbers()
    assert not permutation_importance(RandomForestRegressor(2).fit(X, y * 0), X, y).importances.any()


def test_a_scorer_that_reads_the_table_sees_it_shuffled():
    X, y = numbers()
    model = RandomForestRegressor(3).fit(X, y)
    assert_as_scikit_learn(model, X, y, scoring=lambda model, X, y: {"own": X[:, 4] @ y, "r2": model.score(X, y)})


@pytest.mark.parametrize("model", [ensemble.GradientBoostingRegressor(n_estimators=4), AutoRegressor(effort="quick")])
def test_a_scorer_may_ask_about_other_tables_and_change_the_one_it_gets(model):
    def scores(model, X, y):
        as_given, reversed_rows = model.score(X, y), model.score(X[::-1], y)
        X["extra"], size = 1, X["size"].copy()
        X["size"] = -size
        changed, X["size"] = model.score(X, y), size
        return {"as given": as_given, "reversed": reversed_rows, "changed": changed}

    X, y = flats()
    assert_as_scikit_learn(clone(model).fit(X, y), X.with_columns(extra=1).to_pandas(), y, scoring=scores)


def test_models_that_answer_in_their_own_way_are_asked():
    class Mirrored(RandomForestRegressor):
        def predict(self, X):
            return super().predict(X[:, ::-1])

    X, y = numbers()
    assert_as_scikit_learn(Mirrored(3).fit(X[:, ::-1], y), X, y)
    assert_as_scikit_learn(ensemble.GradientBoostingRegressor(n_estimators=3, init=LinearRegression()).fit(X, y), X, y)
    assert_as_scikit_learn(KMeans(2, random_state=0).fit(X), X.tolist(), None, n_jobs=2)


@pytest.mark.parametrize("model", [RandomForestRegressor(4), sklearn.ensemble.RandomForestRegressor(2)])
def test_sparse_input_scores_as_dense_input(model):
    X, y = numbers()
    X[np.abs(X) < 0.6] = X[:, 3] = 0
    assert_as_scikit_learn(clone(model).fit(X, y), sparse.csr_array(X), y, X, max_samples=0.8)


@pytest.mark.parametrize("name", ["n_repeats", "max_samples", "random_state", "scoring"])
def test_a_bad_option_is_named(name):
    X, y = numbers()
    with pytest.raises(ValueError, match=name):
        permutation_importance(Ridge().fit(X, y), X, y, **{name: -1})


def test_more_samples_than_rows_are_refused():
    X, y = numbers()
    with pytest.raises(InputError, match="301 of 300"):
        permutation_importance(Ridge().fit(X, y), X, y, max_samples=301)
