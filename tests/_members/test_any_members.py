"""What holds for every composite, whatever its members are."""

import pickle
import threading
import warnings
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.linear_model
import sklearn.tree
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import briskit
from briskit._members import running
from briskit.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier, VotingClassifier
from briskit.feature_extraction.text import CountVectorizer
from briskit.linear_model import LogisticRegression, SGDClassifier
from briskit.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from briskit.naive_bayes import MixedNB, MultinomialNB
from briskit.neural_network import MLPClassifier
from briskit.preprocessing import TableEncoder
from briskit.svm import SVC
from briskit.tree import DecisionTreeClassifier
from tests._members.twins import table
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only
from tests.contracts.subjects import answers, assert_same

WRAPS = {
    "bagging": lambda member, **more: BaggingClassifier(member, 4, random_state=0, **more),
    "voting": lambda member, **more: VotingClassifier([("one", member), ("two", member)], voting="soft", **more),
    "stacking": lambda member, **more: StackingClassifier([("one", member)], cv=3, **more),
    "rest": OneVsRestClassifier,
    "pairs": OneVsOneClassifier,
    "code": lambda member, **more: OutputCodeClassifier(member, ternary=True, random_state=0, **more),
}
each_wrap = pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)


@each_wrap
@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"])
def test_a_frame_reaches_another_librarys_member_whole_and_is_matched_by_name(wrap, kind):
    frame, y = table("frame")
    member = make_pipeline(TableEncoder(), sklearn.tree.DecisionTreeClassifier(max_depth=4, random_state=0))
    model = wrap(member).fit(kind(frame.to_dict(as_series=False)), y)
    shuffled = frame.select(pl.lit("x").alias("note"), *reversed(frame.columns))
    assert_same(answers(model, kind(shuffled.to_dict(as_series=False))), answers(model, frame))
    assert model.score(frame, y) > 0.55


@each_wrap
def test_a_frame_of_numbers_is_matched_by_name_for_a_member_that_cannot(wrap):
    X, y = table()
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = wrap(sklearn.linear_model.LogisticRegression()).fit(frame, y)
    for found, expected in zip(
        *(answers(model, each).values() for each in (frame[list("fedcba")], frame)), strict=True
    ):
        np.testing.assert_allclose(found, expected, 1e-12, 1e-12)
    with pytest.raises(ValueError, match=r"(?s)missing.*\bc\b"):
        model.predict(frame.drop(columns="c"))


def test_a_column_that_no_member_uses_may_be_absent():
    frame, y = table("frame")
    member = make_pipeline(ColumnTransformer([("kept", "passthrough", ["b", "c"])]), LogisticRegression())
    model = WRAPS["voting"](member).fit(frame.to_pandas(), y)
    np.testing.assert_array_equal(model.predict(frame.to_pandas()[["b", "c"]]), model.predict(frame.to_pandas()))


@pytest.mark.parametrize("name", ["voting", "stacking", "rest", "pairs", "code"])
@pytest.mark.parametrize("kind", [list, pd.Series, np.array])
def test_documents_pass_through(name, kind, tmp_path):
    texts, y = kind(["red wine", "green tea", "salt fish"] * 6), ["drink", "brew", "food"] * 6
    model = WRAPS[name](make_pipeline(CountVectorizer(), MultinomialNB())).fit(texts, y)
    briskit.save(model, tmp_path / "model")
    assert briskit.load(tmp_path / "model").predict(["more tea", "fish"]).tolist() == ["brew", "food"]


@pytest.mark.usefixtures("side_by_side")
@each_wrap
@pytest.mark.parametrize("member", [LogisticRegression(), MixedNB()], ids=["linear", "bayes"])
def test_members_side_by_side_give_the_bits_of_members_in_turn_and_go_into_a_file(wrap, member, tmp_path):
    X, y = table(n_classes=4)
    X, y = pl.DataFrame(X), np.array(list("wxyz"))[y]
    with briskit.threads(1):
        expected = answers(wrap(member).fit(X, y), X)
    model = wrap(member).fit(X, y)
    briskit.save(model, tmp_path / "model")
    for each in (model, briskit.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_same(answers(each, X), expected)


@each_wrap
def test_joblibs_workers_give_the_same_members(wrap):
    X, y = table(rows=2100)
    member = sklearn.tree.DecisionTreeClassifier(max_depth=2, random_state=0)
    with joblib.parallel_config("threading"):
        assert_same(answers(wrap(member, n_jobs=2).fit(X, y), X), answers(wrap(member).fit(X, y), X))


def test_a_member_of_another_library_is_refused_at_save(tmp_path):
    model = WRAPS["bagging"](sklearn.tree.DecisionTreeClassifier()).fit(*table())
    with pytest.raises(briskit.InputError, match="joblib"):
        briskit.save(model, tmp_path / "model")


@pytest.mark.parametrize("name", ["voting", "stacking", "rest", "pairs", "code"])
def test_a_row_of_weight_zero_has_no_influence(name):
    X, y = table()
    weights = np.arange(len(y)) % 3
    moved = np.where(weights[:, None], X, 1e6), np.where(weights, y, 0)
    fitted = (
        WRAPS[name](DecisionTreeClassifier(random_state=0)).fit(*rows, sample_weight=weights)
        for rows in ((X, y), moved)
    )
    assert_same(*(answers(model, X) for model in fitted))


class Listener(ClassifierMixin, BaseEstimator):
    """Its table's only column is each row's number, so it can tell whether metadata was cut to its rows."""

    def fit(self, X, y, tags=None):
        self.classes_, self.heard_ = np.unique(y), np.array_equal(tags, X[:, 0])
        return self

    def predict_proba(self, X, tilt=0):
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_)) + tilt

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


@each_wrap
def test_metadata_goes_to_members_that_request_it_and_only_with_routing(wrap):
    X, y = np.arange(30.0)[:, None], np.arange(30) % 3
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        wrap(Listener()).fit(X, y, tags=X[:, 0])
    with config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            wrap(Listener()).fit(X, y, tags=X[:, 0])
        model = wrap(Listener().set_fit_request(tags="numbers")).fit(X, y, numbers=X[:, 0])
    assert all(member.heard_ for member in model.estimators_)


def test_metadata_reaches_the_members_of_a_bag_at_prediction():
    X, y = np.arange(30.0)[:, None], np.arange(30) % 2
    with config_context(enable_metadata_routing=True):
        bag = WRAPS["bagging"](Listener().set_predict_proba_request(tilt=True)).fit(X, y)
        np.testing.assert_array_equal(bag.predict_proba(X, tilt=1), 1.5)


@pytest.mark.parametrize("name", ["stacking", "rest", "pairs", "code"])
def test_a_precomputed_kernel_is_cut_both_ways(name):
    (X, y), (queries, _) = table(rows=90), table(rows=40, seed=1)
    by_kernel = WRAPS[name](SVC(kernel="precomputed", tol=1e-9)).fit(X @ X.T, y)
    by_rows = WRAPS[name](SVC(kernel="linear", tol=1e-9)).fit(X, y)
    np.testing.assert_array_equal(by_kernel.predict(queries @ X.T), by_rows.predict(queries))


@each_wrap
def test_the_fault_of_a_member_comes_through(wrap):
    frame, y = table("frame")
    with pytest.raises(briskit.InputError, match=r"(?s)'d'.*TableEncoder"):
        wrap(LogisticRegression()).fit(frame, y)


@pytest.fixture
def side_by_side(monkeypatch):
    monkeypatch.setattr(running, "_SECONDS_WORTH_THREADS", 0)
    monkeypatch.setattr(running, "_BUSY", np.inf)


@pytest.mark.usefixtures("side_by_side")
@pytest.mark.parametrize("name", ["stacking", "rest", "pairs"])
def test_numpys_global_seed_decides_unseeded_members_on_any_threads(name):
    X, y = table(n_classes=8, rows=1000)

    def fitted(seed, n_threads):
        np.random.seed(seed)
        with briskit.threads(n_threads):
            return WRAPS[name](DecisionTreeClassifier(max_features=1, max_depth=4)).fit(X, y)

    model = fitted(0, 2)
    assert all(type(member.random_state) is int for member in model.estimators_)
    assert_same(answers(model, X), answers(fitted(0, 1), X))
    assert not np.array_equal(model.predict(X), fitted(1, 2).predict(X))


@pytest.mark.usefixtures("side_by_side")
@each_wrap
def test_code_that_is_not_ours_stays_on_the_calling_thread(wrap):
    threads = set()

    def kernel(one, other):
        threads.add(threading.get_ident())
        return one @ other.T

    for member in SVC(kernel=kernel), make_pipeline(FunctionTransformer(lambda X: kernel(X, np.eye(6))), MixedNB()):
        wrap(member).fit(*table(rows=60))
    assert threads == {threading.get_ident()}


@pytest.mark.parametrize("kind", [AdaBoostClassifier, BaggingClassifier])
def test_a_regressor_is_refused_where_labels_are_counted(kind):
    with pytest.raises(briskit.InputError, match="Ridge is a regressor"):
        kind(sklearn.linear_model.Ridge()).fit(*table())


@posix_only
@pytest.mark.usefixtures("side_by_side")
@pytest.mark.parametrize(
    "member",
    [SGDClassifier(max_iter=10**6, tol=None), MLPClassifier(8, max_iter=10**6, n_iter_no_change=10**6)],
    ids=type,
)
def test_ctrl_c_reaches_members_on_other_threads(member):
    X, y = table(n_classes=2, rows=2000)
    with warnings.catch_warnings(action="ignore"):
        sklearn.clone(member).set_params(max_iter=1).fit(X, y)
    jobs = [list, *(partial(sklearn.clone(member).fit, X, y) for _ in range(3))]
    assert_ctrl_c_ends(lambda: running.run_jobs(jobs.__getitem__, None, 4, are_ours=True), after=0.05)


@posix_only
@pytest.mark.parametrize(
    "model", [BaggingClassifier(n_estimators=5000), AdaBoostClassifier(n_estimators=100_000)], ids=type
)
def test_ctrl_c_ends_a_long_fit(model):
    X, y = table(n_classes=2, rows=30_000)
    sklearn.clone(model).set_params(n_estimators=2).fit(X[:3000], y[:3000])
    assert_ctrl_c_ends(lambda: model.fit(X, y), after=0.1)


def test_the_manual_runs(monkeypatch):
    root = Path(__file__).parents[2]
    monkeypatch.chdir(root)
    blocks = (root / "docs" / "ensembles.md").read_text(encoding="utf-8").split("```python\n")[1:]
    scope = {}
    for block in blocks:
        exec(block.partition("```")[0], scope)
    assert scope["bag"].oob_score_ > 0.9
    assert scope["bagged"].variance < scope["alone"].variance
