"""With our trees as members the table is prepared once and the engine answers in one pass. Nothing else may change."""

from dataclasses import fields

import numpy as np
import pytest
import sklearn.model_selection

import briskit
from briskit._members import tree_trainer
from briskit._members.tree_jury import EncodingJury, TreeJury
from briskit.ensemble import AdaBoostClassifier, AdaBoostRegressor, BaggingClassifier, BaggingRegressor
from briskit.model_selection import GridSearchCV
from briskit.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from briskit.tree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from tests._members.twins import PlainClassifier, PlainRegressor, table
from tests.contracts.subjects import answers, assert_same

SETTINGS = [
    {"criterion": "entropy"},
    {"max_depth": 1},
    {"max_depth": None},
    {"min_samples_split": 60},
    {"min_samples_leaf": 0.1},
    {"min_weight_fraction_leaf": 0.1},
    {"max_features": "sqrt"},
    {"max_leaf_nodes": 5},
    {"min_impurity_decrease": 0.02},
    {"ccp_alpha": 0.02},
    {"monotonic_cst": [1, 0, 0, 0, 0, 0]},
    {"random_state": np.random.RandomState(3)},
    {"splitter": "random"},
    {"min_impurity_split": 0.4},
    {"max_p_value": 1e-4},
    {"class_weight": "balanced"},
]
SOME = {"n_estimators": 4, "random_state": 0}
ENSEMBLES = {
    "boosted classes": lambda member: AdaBoostClassifier(member, **SOME),
    "boosted numbers": lambda member: AdaBoostRegressor(member, **SOME),
    "bagged classes": lambda member: BaggingClassifier(member, oob_score=True, **SOME),
    "bagged numbers": lambda member: BaggingRegressor(member, oob_score=True, **SOME),
    "patches of classes": lambda member: BaggingClassifier(member, max_samples=0.7, bootstrap_features=True, **SOME),
    "patches of numbers": lambda member: BaggingRegressor(member, max_features=4, oob_score=True, **SOME),
    "classes against the rest": OneVsRestClassifier,
    "classes in pairs": OneVsOneClassifier,
    "classes by a code": lambda member: OutputCodeClassifier(member, ternary=True, random_state=0),
}
RESULTS = ("estimator_weights_", "estimator_errors_", "oob_score_", "oob_prediction_", "oob_decision_function_")

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")


def assert_both_ways_agree(name, setting, form, weighted=False, n_classes=3):
    classifies = "classes" in name
    (X, y), (queries, _) = (table(form, n_classes * classifies, seed=seed) for seed in (0, 1))
    weights = {"sample_weight": np.random.default_rng(0).integers(3, size=len(y)) / 2} if weighted else {}
    kinds = (DecisionTreeClassifier, PlainClassifier) if classifies else (DecisionTreeRegressor, PlainRegressor)
    members = (kind(**{"max_depth": 4, "random_state": 1} | setting) for kind in kinds)
    fast, general = (ENSEMBLES[name](member).fit(X, y, **weights) for member in members)
    assert isinstance(fast._jury(), TreeJury)
    assert not isinstance(general._jury(), TreeJury)
    tolerance = 1e-9 * (name == "boosted numbers")  # one way adds a row twice, and the other doubles it
    for ours, other in zip(fast.estimators_, general.estimators_, strict=True):
        for array in ("feature", "threshold", "missing_go_to_left", "value", "weighted_n_node_samples"):
            np.testing.assert_allclose(getattr(ours.tree_, array), getattr(other.tree_, array), tolerance, 0)
    for result in (name for name in RESULTS if hasattr(general, name)):
        np.testing.assert_allclose(getattr(fast, result), getattr(general, result), tolerance, 0)
    for method in ("predict", "predict_proba", "decision_function", "code_distances"):
        for rows in (
            (queries, queries[:1], queries) if hasattr(general, method) else ()
        ):  # a second use takes a new route
            np.testing.assert_allclose(getattr(fast, method)(rows), getattr(general, method)(rows), tolerance, 0)
    if hasattr(general, "staged_predict"):
        np.testing.assert_allclose(*(list(each.staged_predict(queries)) for each in (fast, general)), tolerance, 0)


def test_every_parameter_of_a_tree_has_a_setting():
    assert {name for setting in SETTINGS for name in setting} == {each.name for each in fields(DecisionTreeClassifier)}


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: next(iter(setting)))
def test_every_parameter_of_the_members_is_honoured(setting):
    [(parameter, _)] = setting.items()
    for name in ENSEMBLES:
        if parameter == "monotonic_cst":
            if "patches" not in name:
                assert_both_ways_agree(name, setting, "array", n_classes=2)
        elif "classes" in name or parameter not in ("criterion", "class_weight"):
            assert_both_ways_agree(name, setting, "gaps")


@pytest.mark.parametrize("name", ENSEMBLES)
@pytest.mark.parametrize(("form", "weighted"), [("frame", False), ("sparse", False), ("frame", True)])
def test_both_ways_agree_on_every_kind_of_table(name, form, weighted):
    assert_both_ways_agree(name, {}, form, weighted)


@pytest.mark.parametrize("name", ENSEMBLES)
def test_the_table_is_prepared_once(name, monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("a member read the table by itself")

    calls, read = [], tree_trainer.read_examples
    monkeypatch.setattr(tree_trainer, "read_examples", lambda *given: calls.append(1) or read(*given))
    member = (DecisionTreeClassifier if "classes" in name else DecisionTreeRegressor)(max_depth=2)
    X, y = table("frame", 3 * ("classes" in name))
    for method in ("_read", "_encode"):
        monkeypatch.setattr(type(member), method, refuse)
    ENSEMBLES[name](member).fit(X, y).predict(X)
    assert calls == [1]


class PlainC45(C45Classifier):
    pass


@pytest.mark.parametrize("name", [name for name in ENSEMBLES if "classes" in name])
@pytest.mark.parametrize("setting", [{}, {"class_weight": "balanced", "max_depth": 3}], ids=str)
def test_c45_trees_on_a_table_that_is_read_once_are_the_same(name, setting):
    (X, y), (queries, _) = table("frame"), table("frame", seed=1)
    weights = {"sample_weight": np.arange(len(y)) % 3} if setting else {}
    fast, general = (ENSEMBLES[name](kind(**setting)).fit(X, y, **weights) for kind in (C45Classifier, PlainC45))
    assert isinstance(fast._jury(), EncodingJury)
    assert all(member._schema is fast._schema for member in fast.estimators_) or "patches" in name
    assert_same(answers(fast, queries), answers(general, queries))


@pytest.mark.parametrize("kind", [AdaBoostClassifier, AdaBoostRegressor])
def test_threads_that_share_a_round_change_nothing(kind):
    X, y = table(n_classes=2 * (kind is AdaBoostClassifier), rows=40_000)
    X = np.hstack([X, X[::-1]])
    with briskit.threads(1):
        expected = answers(kind(**SOME).fit(X, y), X)
    assert_same(answers(kind(**SOME).fit(X, y), X), expected)


def test_predictions_follow_members_that_are_sliced_pruned_or_reweighed():
    X, y = table()
    bag, boost = BaggingClassifier(**SOME).fit(X, y), AdaBoostClassifier(**SOME).fit(X, y)
    before, _ = bag.predict_proba(X), boost.predict(X)
    bag.estimators_ = bag.estimators_[:2]
    bag.predict(X)
    bag[0].prune(*table(seed=1))
    np.testing.assert_array_equal(bag.predict_proba(X), (bag[0].predict_proba(X) + bag[1].predict_proba(X)) / 2)
    assert not np.array_equal(bag.predict_proba(X), before)
    boost.estimator_weights_[1:] = 0
    np.testing.assert_array_equal(boost.predict(X), boost[0].predict(X))


@pytest.mark.parametrize("name", [name for name in ENSEMBLES if name.startswith(("boosted", "patches of classes"))])
def test_a_search_over_the_number_of_members_fits_once_for_each_fold(name, monkeypatch):
    X, y = table("gaps", 3 * ("classes" in name))
    model, grid = ENSEMBLES[name](None), {"n_estimators": [1, 5, 3]}
    expected = sklearn.model_selection.GridSearchCV(model, grid, cv=2).fit(X, y).cv_results_["mean_test_score"]
    calls, read = [], tree_trainer.read_examples
    monkeypatch.setattr(tree_trainer, "read_examples", lambda *given: calls.append(1) or read(*given))
    found = GridSearchCV(model, grid, cv=2, refit=False).fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(found, expected, 1e-12)
    assert len(calls) == 2
