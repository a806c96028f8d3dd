import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import clone, config_context, linear_model, neighbors, pipeline, preprocessing
from sklearn import feature_selection as theirs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, KFold, cross_val_score

import briskit
from briskit.feature_selection import RFE, RFECV, SelectFromModel, SequentialFeatureSelector
from briskit.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge, SGDRegressor
from briskit.neighbors import KNeighborsClassifier, KNeighborsRegressor
from briskit.preprocessing import StandardScaler
from briskit.tree import DecisionTreeClassifier
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only


def table(rows=120):
    draw = np.random.default_rng(0)
    X = draw.normal(size=(rows, 6)) + 0.5 * draw.normal(size=(rows, 1))
    return X, X @ [0, 2, 0.1, -1, 0, 0.5] + draw.normal(size=rows)


def labels(y, n_classes):
    return np.array(["low", "mid", "top"])[np.digitize(y, [0, 2][: n_classes - 1])] if n_classes else y


BACKWARD = {"direction": "backward"}


@pytest.mark.parametrize(
    ("ours", "peer", "n_classes", "options"),
    [
        (LinearRegression(), linear_model.LinearRegression(), 0, {"tol": 0.001}),
        (LinearRegression(), linear_model.LinearRegression(), 0, {"tol": 0.001} | BACKWARD),
        (Ridge(20), linear_model.Ridge(20), 0, {"n_features_to_select": 0.7} | BACKWARD),
        (Ridge(20), linear_model.Ridge(20), 0, {"scoring": "neg_mean_absolute_error", "n_features_to_select": 0.7}),
        (LogisticRegression(), linear_model.LogisticRegression(tol=1e-9), 2, {"scoring": "roc_auc"}),
        (LogisticRegression(), linear_model.LogisticRegression(tol=1e-9), 3, {"n_features_to_select": 4} | BACKWARD),
        (KNeighborsRegressor(), neighbors.KNeighborsRegressor(), 0, BACKWARD),
        (
            pipeline.make_pipeline(StandardScaler(), KNeighborsClassifier()),
            pipeline.make_pipeline(preprocessing.StandardScaler(), neighbors.KNeighborsClassifier()),
            2,
            {},
        ),
    ],
    ids=["least squares", "least squares back", "ridge back", "ridge", "logistic", "softmax", "neighbours", "scaled"],
)
def test_sequential_selection_takes_the_columns_that_scikit_learn_takes(ours, peer, n_classes, options):
    X, y = table()
    y, options = labels(y, n_classes), {"cv": 2} | options
    found = SequentialFeatureSelector(ours, **options).fit(X, y)
    np.testing.assert_array_equal(found.support_, theirs.SequentialFeatureSelector(peer, **options).fit(X, y).support_)
    last = cross_val_score(peer, found.transform(X), y, cv=2, scoring=options.get("scoring")).mean()
    assert found.step_scores_[-1] == pytest.approx(last)


@pytest.mark.parametrize("learner", [Ridge(), LogisticRegression(), KNeighborsClassifier()], ids=str)
def test_learners_that_share_are_not_fitted_for_each_candidate_but_their_subclasses_are(learner, monkeypatch):
    (X, y), fits, fit = table(), [], type(learner).fit
    monkeypatch.setattr(type(learner), "fit", lambda *given: fits.append(1) or fit(*given))
    shared = SequentialFeatureSelector(pipeline.make_pipeline(StandardScaler(), learner)).fit(X, y > 0)
    assert len(fits) <= 5
    subclass = type("Subclass", (type(learner),), {})
    alone = SequentialFeatureSelector(pipeline.make_pipeline(StandardScaler(), subclass())).fit(X, y > 0)
    assert len(fits) >= 5 * (6 + 5 + 4)
    np.testing.assert_array_equal(shared.order_, alone.order_)
    np.testing.assert_allclose(shared.step_scores_, alone.step_scores_)


@pytest.mark.parametrize("learner", [LinearRegression(), LogisticRegression(), KNeighborsRegressor()], ids=str)
def test_of_two_equal_columns_the_first_is_taken_on_any_threads_and_memory(learner):
    X, y = table(3000)
    X[:, 4], selector = X[:, 1], SequentialFeatureSelector(learner)
    expected = clone(selector).fit(X, y > 0)
    with briskit.threads(1), config_context(working_memory=0):
        found = selector.fit(X, y > 0)
    assert found.order_[0] == 1
    np.testing.assert_array_equal(found.step_scores_, expected.step_scores_)


def test_a_candidate_that_scores_nan_ranks_last_and_if_all_do_it_raises():
    X, y = table()
    X[:, 0] += 100

    def scoring(model, X, y):
        return np.nan if X.max() > 50 else model.score(X, y)

    assert SequentialFeatureSelector(Ridge(), scoring=scoring).fit(X, y).order_.tolist() == [1, 3, 5]
    with pytest.raises(briskit.InputError, match="Every column scored NaN"):
        SequentialFeatureSelector(Ridge(), scoring=scoring).fit(X + 100, y)
    with (
        pytest.raises(briskit.InputError, match="n_neighbors = 100"),
        pytest.warns(UserWarning, match="Scoring failed"),
    ):
        SequentialFeatureSelector(KNeighborsRegressor(100)).fit(X[:, :2], y)
    with pytest.raises(briskit.InputError, match="too large"):
        SequentialFeatureSelector(LogisticRegression()).fit(X * 1e200, y > 0)


@pytest.mark.parametrize("selector", [SequentialFeatureSelector, RFECV])
def test_groups_and_weights_reach_the_folds_and_fits(selector):
    (X, y), groups = table(), np.arange(120) % 7
    y[::2], weights = 9 * X[::2, 0], np.arange(120) % 2
    listed = selector(Ridge(), cv=GroupKFold(3).split(X, y, groups)).fit(X, y)
    np.testing.assert_array_equal(
        selector(Ridge(), cv=GroupKFold(3)).fit(X, y, groups=groups).support_, listed.support_
    )
    with pytest.raises(briskit.InputError, match="enable_metadata_routing"):
        selector(Ridge()).fit(X, y, sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=True)
        scorer = briskit.metrics.get_scorer("r2").set_score_request(sample_weight=True)
        routed = selector(ridge, cv=GroupKFold(3), scoring=scorer).fit(X, y, sample_weight=weights, groups=groups)
    assert (listed.support_[0], routed.support_[0], routed.support_[1]) == (True, False, True)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X).add_prefix("c")])
@pytest.mark.parametrize("options", [{}, {"step": 2, "n_features_to_select": 1}, {"step": 0.5}], ids=str)
@pytest.mark.filterwarnings("error")
def test_elimination_ranks_and_predicts_as_in_scikit_learn(form, options):
    X, y = table()
    X, y, peer = form(X), labels(y, 3), linear_model.LogisticRegression(tol=1e-9)
    expected = theirs.RFE(peer, **options).fit(X, y)
    for learner in (LogisticRegression(tol=1e-9), peer):
        found = RFE(learner, **options).fit(X, y)
        np.testing.assert_array_equal(found.ranking_, expected.ranking_)
        np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-5)
        np.testing.assert_array_equal(found.estimator_.predict(found.transform(X)), found.predict(X))


@pytest.mark.parametrize("selector", [RFE, RFECV])
def test_elimination_predicts_by_name_also_from_a_file(selector, tmp_path):
    X, y = table()
    frame = pl.DataFrame(X).with_columns(town=pl.Series(np.where(y > 0, "Ayr", "Bath")))
    briskit.save(selector(DecisionTreeClassifier()).fit(frame, labels(y, 2)), tmp_path / "model.brisk")
    loaded = briskit.load(tmp_path / "model.brisk")
    np.testing.assert_array_equal(loaded.predict(frame[:, ::-1].to_pandas().assign(extra=0)), labels(y, 2))
    assert loaded.classes_.tolist() == ["low", "mid"]


@pytest.mark.parametrize("options", [{}, {"step": 2, "min_features_to_select": 3, "scoring": "neg_max_error"}], ids=str)
def test_elimination_by_cross_validation_has_the_results_of_scikit_learn(options):
    X, y = table()
    found, expected = RFECV(Ridge(), **options).fit(X, y), theirs.RFECV(linear_model.Ridge(), **options).fit(X, y)
    assert list(found.cv_results_) == list(expected.cv_results_)
    for key, values in expected.cv_results_.items():
        np.testing.assert_allclose(found.cv_results_[key], values, err_msg=key)
    np.testing.assert_array_equal(found.ranking_, expected.ranking_)
    assert found.score(X, y) == pytest.approx(expected.score(X, y))


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (Lasso(0.2), {}),
        (LogisticRegression(l1_ratio=1, C=0.05), {}),
        (LogisticRegression(), {"norm_order": np.inf, "threshold": "0.5 * median"}),
        (DecisionTreeClassifier(random_state=0), {"max_features": lambda X: X.shape[1] - 2, "threshold": -np.inf}),
        (pipeline.make_pipeline(StandardScaler(), Ridge()), {"importance_getter": "named_steps.ridge.coef_"}),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_model_chooses_as_in_scikit_learn(learner, options):
    X, y = table()
    y = np.digitize(y, [0, 2])
    found, expected = (each(learner, **options).fit(X, y) for each in (SelectFromModel, theirs.SelectFromModel))
    assert 0 < found.get_support().sum() < 6
    np.testing.assert_array_equal(found.transform(X), expected.transform(X))
    assert found.threshold_ == expected.threshold_


def test_a_prefitted_model_needs_no_fit_and_finds_its_columns_by_name():
    X, y = table()
    frame = pl.DataFrame(X)
    selector = SelectFromModel(Ridge().fit(frame, y), prefit=True, max_features=1)
    np.testing.assert_array_equal(selector.transform(frame[:, ::-1]), X[:, [1]])
    assert selector.fit(frame[:, ::-1]).get_feature_names_out().tolist() == ["column_1"]
    with pytest.raises(NotFittedError, match="prefit"):
        SelectFromModel(Ridge(), prefit=True).transform(X)


def test_batches_add_up():
    (X, y), learner = table(), SGDRegressor(random_state=0)
    selector = SelectFromModel(learner).partial_fit(X[:60], y[:60]).partial_fit(X[60:], y[60:])
    np.testing.assert_array_equal(
        selector.estimator_.coef_, learner.partial_fit(X[:60], y[:60]).partial_fit(X[60:], y[60:]).coef_
    )
    assert not hasattr(SelectFromModel(Ridge()), "partial_fit")


@pytest.mark.parametrize("selector", [SelectFromModel, RFE, RFECV, SequentialFeatureSelector])
def test_a_tree_chooses_among_text_and_a_linear_model_names_what_it_cannot_take(selector):
    X, y = table()
    frame = pd.DataFrame({"noise": X[:, 0], "town": np.where(y > 0, "Ayr", "Bath"), "more noise": X[:, 4]})
    assert selector(DecisionTreeClassifier()).fit(frame, y > 0).get_feature_names_out().tolist() == ["town"]
    with pytest.raises(briskit.InputError, match=r"'town'.*TableEncoder"):
        selector(Ridge()).fit(frame, y)
    frame["town"] = np.where(np.arange(120) == 41, np.nan, 1)
    with pytest.raises(briskit.InputError, match="NaN in row 42 of column 'town'"):
        selector(Ridge()).fit(frame, y)


@pytest.mark.parametrize(
    "selector",
    [
        SequentialFeatureSelector(Ridge(), cv=KFold(3), scoring=lambda model, X, y: model.score(X, y)),
        RFECV(Ridge(), cv=KFold(3), importance_getter=lambda model: model.coef_),
        SelectFromModel(Ridge(), max_features=lambda X: 1, importance_getter=lambda model: model.coef_),
    ],
    ids=type,
)
def test_functions_and_splitters_do_not_prevent_saving(selector, tmp_path):
    X, y = table()
    briskit.save(selector.fit(X, y), tmp_path / "model.brisk")
    np.testing.assert_array_equal(briskit.load(tmp_path / "model.brisk").transform(X), selector.transform(X))


@posix_only
@pytest.mark.parametrize("learner", [LogisticRegression(), KNeighborsClassifier()], ids=str)
def test_ctrl_c_ends_a_long_selection(learner):
    X = np.random.default_rng(0).random((3000, 300))
    SequentialFeatureSelector(learner).fit(X[:50, :2], X[:50, 2] > 0.5)
    assert_ctrl_c_ends(lambda: SequentialFeatureSelector(learner).fit(X, X[:, 0] > 0.5), after=0.2)
