import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.ensemble
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import briskit
from briskit import ensemble, naive_bayes
from briskit._runtime import serial_blas
from briskit.tree import DecisionTreeClassifier
from tests._members.twins import table
from tests.contracts.subjects import answers

CLASSIFIERS = [
    ("line", LogisticRegression()),
    ("gone", "drop"),
    ("bayes", GaussianNB()),
    ("near", KNeighborsClassifier()),
]
REGRESSORS = [("line", Ridge()), ("gone", "drop"), ("near", KNeighborsRegressor())]
LINE = LogisticRegression(tol=1e-10)


@pytest.fixture(autouse=True)
def one_thread_for_blas():
    """On these small tables its threads only slow scikit-learn's members down."""
    with serial_blas():
        yield


def assert_alike(name, members, X, y, **parameters):
    ours, theirs = (getattr(module, name)(members, **parameters).fit(X, y) for module in (ensemble, sklearn.ensemble))
    found, expected = answers(ours, X), answers(theirs, X)
    assert found.keys() == expected.keys()
    for method in found:
        np.testing.assert_allclose(found[method], expected[method], 1e-7, 1e-9, err_msg=method)
    assert list(ours.named_estimators_) == list(theirs.named_estimators_)
    if parameters.get("flatten_transform", True):
        assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"weights": [1, 9, 1, 2]},
        {"voting": "soft", "weights": [3, 9, 1, 2]},
        {"voting": "soft", "flatten_transform": False},
    ],
    ids=str,
)
def test_a_vote_is_that_of_scikit_learn(n_classes, parameters):
    X, y = table(n_classes=n_classes, rows=120)
    assert_alike("VotingClassifier", CLASSIFIERS, X, 7 - 2 * y, **parameters)


def test_regressors_are_combined_as_by_scikit_learn():
    X, y = table(n_classes=0, rows=120)
    assert_alike("VotingRegressor", REGRESSORS, X, y, weights=[1, 5, 2])
    assert_alike("StackingRegressor", REGRESSORS, X, y)
    assert_alike("StackingRegressor", REGRESSORS, pd.DataFrame(X, columns=list("abcdef")), y, passthrough=True, cv=3)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("parameters", [{}, {"stack_method": "predict"}, {"passthrough": True, "cv": 3}], ids=str)
def test_a_stack_is_that_of_scikit_learn(n_classes, parameters):
    X, y = table(n_classes=n_classes, rows=120)
    members = [*CLASSIFIERS[1:], ("margin", RidgeClassifier())]
    assert_alike("StackingClassifier", members, X, 7 - 2 * y, final_estimator=LINE, **parameters)


def test_members_that_were_fitted_beforehand_are_taken_as_they_are():
    (X, y), (other_X, other_y) = table(), table(seed=1)
    fitted = [("bayes", GaussianNB().fit(other_X, other_y + 5))]
    assert_alike("StackingClassifier", fitted, X, y + 5, final_estimator=LINE, cv="prefit")
    for voting in ("hard", "soft"):
        vote = ensemble.VotingClassifier([("bayes", FrozenEstimator(fitted[0][1]))], voting=voting).fit(X, y + 5)
        np.testing.assert_array_equal(vote.predict(X), fitted[0][1].predict(X))


def test_a_member_that_was_fitted_on_the_columns_in_another_order_still_finds_them():
    X, y = table()
    frame = pl.DataFrame(X)
    member = naive_bayes.GaussianNB().fit(frame[:, ::-1], y)
    stack = ensemble.StackingClassifier([("bayes", member)], cv="prefit").fit(frame, y)
    np.testing.assert_array_equal(stack.transform(frame), member.predict_proba(frame))


class Memory(ClassifierMixin, BaseEstimator):
    """Says whether it has seen a row's first cell."""

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), X.copy()
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.seen_[:, 0]).astype(int)


def test_the_final_estimator_sees_only_answers_for_rows_and_groups_that_the_members_did_not():
    X, y = table(n_classes=2)
    stack = ensemble.StackingClassifier([("memory", Memory())], Memory())
    assert not stack.fit(X, y).final_estimator_.seen_.any()
    assert stack.transform(X).all()
    X[:, 0] = groups = np.arange(len(y)) % 20
    assert stack.fit(X, y).final_estimator_.seen_.all()
    assert not stack.set_params(cv=GroupKFold(4)).fit(X, y, groups=groups).final_estimator_.seen_.any()


def test_a_member_that_memorises_random_labels_gets_no_trust():
    draw = np.random.default_rng(0)
    frame = pl.DataFrame({"x": draw.normal(size=1500), "id": draw.integers(1200, size=1500).astype(str)})
    y = draw.random(1500) < 0.2
    stack = ensemble.StackingClassifier([("tree", DecisionTreeClassifier(random_state=0))]).fit(frame[:1000], y[:1000])
    assert abs(stack.final_estimator_.coef_[0, 0]) < 0.5
    assert roc_auc_score(y[1000:], stack.predict_proba(frame[1000:])[:, 1]) == pytest.approx(0.5, abs=0.07)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("member", [DecisionTreeClassifier(), RidgeClassifier()], ids=type)
def test_a_class_of_one_row_keeps_its_column_in_every_fold(member):
    X, y = table(n_classes=2)
    y = y + 1
    y[0] = 0
    seen = ensemble.StackingClassifier([("only", member)], Memory()).fit(X, y).final_estimator_.seen_
    assert seen.shape == (len(y), 3)
    assert np.abs(seen).max() < 10
    assert np.mean(seen.argmax(axis=1) == y) > 0.6


def test_a_stack_of_several_labels_gives_the_probability_that_each_applies(tmp_path):
    X, _ = table()
    labels = (X[:, :3] > 0).astype(int)
    tree = DecisionTreeClassifier(random_state=0)
    briskit.save(ensemble.StackingClassifier([("tree", tree)], tree).fit(X, labels), tmp_path / "stack")
    stack = briskit.load(tmp_path / "stack")
    assert np.mean(stack.predict(X) == labels) > 0.95
    np.testing.assert_array_equal(stack.predict_proba(X) > 0.5, stack.predict(X))


@pytest.mark.parametrize("form", ["polars", "pandas", "arrow", "sparse"])
def test_passthrough_keeps_categories_and_sparseness(form):
    X, y = table("sparse" if form == "sparse" else "frame")
    X = X.to_pandas().set_axis(y) if form == "pandas" else X.to_arrow() if form == "arrow" else X
    stack = ensemble.StackingClassifier(
        [("stump", DecisionTreeClassifier(max_depth=1))], DecisionTreeClassifier(), passthrough=True
    ).fit(X, y)
    assert type(stack.transform(X)) is type(X)
    assert (stack.transform(X).shape, stack.score(X, y) > 0.7) == ((len(y), 9), True)
    if form != "sparse":
        assert stack.final_estimator_.feature_names_in_.tolist() == stack.get_feature_names_out().tolist()


@pytest.mark.parametrize("kind", [ensemble.VotingClassifier, ensemble.StackingClassifier])
def test_members_are_set_and_searched_by_name(kind):
    X, y = table(rows=120)
    members = [("tree", DecisionTreeClassifier(random_state=0)), ("bayes", GaussianNB())]
    search = GridSearchCV(kind(members), {"tree__max_depth": [2], "bayes": ["drop"]}, cv=2).fit(X, y)
    best = search.best_estimator_.set_output(transform="polars")
    assert (len(best.estimators_), best.named_estimators_.tree.get_depth()) == (1, 2)
    assert best.transform(X).columns == best.get_feature_names_out().tolist()
    assert best.predict(X).shape == y.shape
    assert members[0][1].max_depth is None


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (ensemble.VotingClassifier([("a", LINE), ("a", LINE)]), "not unique"),
        (ensemble.VotingClassifier([("a__b", LINE)]), "a__b"),
        (ensemble.VotingClassifier([("weights", LINE)]), "weights"),
        (ensemble.VotingClassifier([("a", "drop")]), "All estimators are dropped"),
        (ensemble.VotingClassifier([LINE]), "pairs"),
        (ensemble.VotingClassifier([("a", LogisticRegression)]), "instance"),
        (ensemble.VotingClassifier([("a", Ridge())]), "should be a classifier"),
        (ensemble.VotingClassifier([("a", LINE)], weights=[1, 2]), "2 weights, 1 estimators"),
        (ensemble.VotingClassifier([("a", LINE)], weights=[0]), "zero"),
        (ensemble.StackingClassifier([("a", LINE)], Ridge()), "final_estimator"),
        (ensemble.StackingClassifier([("a", LINE)], cv=ShuffleSplit()), "exactly once"),
        (ensemble.StackingClassifier([("a", RidgeClassifier())], stack_method="predict_proba"), "does not implement"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_in_the_members_is_named(model, cause):
    with pytest.raises(briskit.InputError, match=cause):
        model.fit(*table())
