"""Progress, Ctrl-C, the time limit, and resuming from a checkpoint."""

import json
import multiprocessing
import os
import signal
from itertools import count
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import fbeta_score, make_scorer

from briskit import InputError
from briskit._runtime import progress_to
from briskit.ensemble import RandomForestClassifier
from briskit.linear_model import Lasso
from briskit.model_selection import GridSearchCV, KFold, RandomizedSearchCV, _checkpoint, _progress, _schedule
from briskit.model_selection._fingerprint import fingerprint
from briskit.svm import SVC
from briskit.tree import DecisionTreeClassifier
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only
from tests.model_selection.searches import assert_same_results, count_calls, table

X, Y = table()
TREE = DecisionTreeClassifier(random_state=0)
GRID = {"max_depth": [1, 4], "min_samples_leaf": [1, 3, 9]}  # three groups of two, on three folds


def new_search(**options):
    return GridSearchCV(**{"estimator": TREE, "param_grid": GRID, "cv": 3} | options)


def ending_at(monkeypatch, fit_number, end):
    fits, original = count(1), DecisionTreeClassifier.fit
    monkeypatch.setattr(
        DecisionTreeClassifier, "fit", lambda *args: end() if next(fits) == fit_number else original(*args)
    )


def press_ctrl_c():
    raise KeyboardInterrupt


def test_ctrl_c_leaves_the_finished_candidates_and_the_best_so_far(monkeypatch):
    expected, search = new_search(param_grid=GRID | {"min_samples_leaf": [1, 3]}).fit(X, Y), new_search()
    ending_at(monkeypatch, 8, press_ctrl_c)
    with pytest.raises(KeyboardInterrupt, match="4 finished candidates"):
        search.fit(X, Y)
    assert_same_results(search, expected)
    assert (search.best_params_, search.is_complete_, expected.is_complete_) == (expected.best_params_, False, True)
    with pytest.raises(NotFittedError, match="best_params_"):
        search.predict(X)


@posix_only
def test_ctrl_c_ends_a_long_shared_fit():
    noise, search = np.random.default_rng(0).random((60_000, 10)), new_search(estimator=RandomForestClassifier(3))
    search.fit(X, Y).set_params(param_grid={"n_estimators": [3000, 9000]})
    assert_ctrl_c_ends(lambda: search.fit(noise, noise[::-1, 0] > 0.5), after=0.2)
    assert not hasattr(search, "cv_results_")


def test_past_the_time_limit_a_search_ends_with_its_first_result_and_refits():
    search = new_search(time_limit=1e-9).fit(X, Y)
    assert search.cv_results_["params"] == [{"max_depth": depth, "min_samples_leaf": 1} for depth in (1, 4)]
    assert (search.is_complete_, search.best_estimator_.get_depth()) == (False, search.best_params_["max_depth"])
    with pytest.warns(UserWarning), pytest.warns(Warning, match="3 fits failed"):
        assert new_search(param_grid={"max_depth": [0, 2]}, time_limit=1e-9).fit(X, Y).best_params_ == {"max_depth": 2}


@pytest.mark.parametrize(
    ("estimator", "name", "n_finished"),
    [(SVC(), "C", 8), (DecisionTreeClassifier(max_leaf_nodes=5), "max_depth", 1), (Lasso(tol=0.1), "alpha", 1)],
)
def test_candidates_that_share_little_do_not_hold_up_the_first_result(estimator, name, n_finished):
    search = new_search(estimator=estimator, param_grid={name: range(1, 30)}, time_limit=1e-9).fit(X, Y)
    assert len(search.cv_results_["params"]) == n_finished


def test_a_long_shared_fit_is_in_the_checkpoint_before_the_next_begins(monkeypatch, tmp_path):
    path, n_kept, fit = tmp_path / "scores", [], DecisionTreeClassifier.fit

    def long_fit(*args):
        n_kept.append(len(json.loads(path.read_bytes().splitlines()[1])["outcomes"]))
        return fit(*args)

    monkeypatch.setattr(DecisionTreeClassifier, "fit", long_fit)
    monkeypatch.setattr(_checkpoint, "perf_counter", lambda: 60.0 * len(n_kept))
    new_search(checkpoint=path, refit=False).fit(X, Y)
    assert n_kept == list(range(0, 18, 2))


def test_a_resumed_search_repeats_no_fit_of_a_group_that_was_cut_short(monkeypatch, tmp_path):
    search = new_search(estimator=SVC(), param_grid={"C": [1, 2, 3, 4]}, refit=False)
    expected, fits, fit = clone(search).fit(X, Y), [], SVC.fit
    monkeypatch.setattr(SVC, "fit", lambda *args: fits.append(1) or (press_ctrl_c() if len(fits) == 7 else fit(*args)))
    with pytest.raises(KeyboardInterrupt):
        search.set_params(checkpoint=tmp_path / "scores").fit(X, Y)
    assert_same_results(search.fit(X, Y), expected)
    assert len(fits) == 12 + 1


def test_the_time_limit_ends_a_search_midway_and_a_checkpoint_carries_it_on(monkeypatch, tmp_path):
    expected, fits = new_search().fit(X, Y), count_calls(monkeypatch, DecisionTreeClassifier, "fit")
    monkeypatch.setattr(_schedule, "perf_counter", lambda: np.inf if len(fits) > 6 else 0)
    search = new_search(time_limit=60, checkpoint=tmp_path / "scores", refit=False).fit(X, Y)
    assert (len(search.cv_results_["params"]), len(fits)) == (4, 7)
    assert_same_results(search.set_params(time_limit=None).fit(X, Y), expected)
    assert len(fits) == 7 + 3
    assert_same_results(search.fit(X, Y), expected)
    assert len(fits) == 7 + 3


@pytest.mark.filterwarnings("error")
def test_the_time_limit_holds_with_workers():
    with joblib.parallel_config("threading"):
        grid = {"random_state": range(50)}
        search = new_search(estimator=DummyClassifier(), param_grid=grid, n_jobs=2, time_limit=1e-9).fit(X, Y)
    assert 1 <= len(search.cv_results_["params"]) < 50


def search_until_killed(path, is_in_mid_write):
    def kill():
        os.kill(os.getpid(), signal.SIGKILL)

    patch, writes, write_bytes = pytest.MonkeyPatch(), count(1), Path.write_bytes
    patch.setattr(_checkpoint, "perf_counter", count(step=1000).__next__)
    patch.setattr(_checkpoint, "_MOST_SHARE_OF_TIME", 10)

    def write_half(file, content):
        write_bytes(file, content[: len(content) // 2])
        kill()

    if is_in_mid_write:
        patch.setattr(Path, "write_bytes", lambda *args: (write_half if next(writes) == 10 else write_bytes)(*args))
    else:
        ending_at(patch, 5, kill)
    new_search(checkpoint=path).fit(X, Y)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("is_in_mid_write", [False, True])
def test_a_killed_search_resumes_where_it_stopped(is_in_mid_write, tmp_path, monkeypatch):
    expected, path = new_search().fit(X, Y), tmp_path / "scores"
    child = multiprocessing.get_context("fork").Process(target=search_until_killed, args=(path, is_in_mid_write))
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    fits = count_calls(monkeypatch, DecisionTreeClassifier, "fit")
    assert_same_results(new_search(checkpoint=str(path)).fit(X, Y), expected)
    assert len(fits) == 9 - 4 + 1


def test_folds_and_candidates_drawn_without_a_seed_are_drawn_again(tmp_path):
    def search():
        options = {"cv": KFold(3, shuffle=True), "checkpoint": tmp_path / "scores"}
        return RandomizedSearchCV(TREE, {"ccp_alpha": stats.uniform(0, 0.1)}, **options).fit(X, Y)

    assert_same_results(search(), search())


@pytest.mark.parametrize(
    ("options", "fit", "words"),
    [
        ({}, {"X": np.where(np.arange(X.size).reshape(X.shape) == 77, 0.123, X)}, "other data"),
        ({}, {"y": Y[::-1]}, "other data"),
        ({}, {"sample_weight": np.arange(90)}, "other weights"),
        ({"param_grid": GRID | {"max_depth": [1, 5]}}, {}, "another grid"),
        ({"estimator": DecisionTreeClassifier(random_state=1)}, {}, "another estimator"),
        ({"cv": KFold(3)}, {}, "other folds"),
        ({"scoring": "f1_macro"}, {}, "other scoring"),
        ({"return_train_score": True}, {}, "other scoring"),
    ],
)
def test_a_checkpoint_of_another_search_is_refused_and_kept(options, fit, words, tmp_path):
    path = tmp_path / "scores"
    new_search(checkpoint=path).fit(X, Y)
    before = path.read_bytes()
    with pytest.raises(InputError, match=f"scores was made with {words}.*Delete it"):
        new_search(checkpoint=path, **options).fit(**{"X": X, "y": Y} | fit)
    assert path.read_bytes() == before


def test_a_damaged_checkpoint_or_another_file_is_refused_and_kept(tmp_path):
    path = tmp_path / "scores"
    search = new_search(checkpoint=path).fit(X, Y)
    whole = path.read_bytes()
    heading, body = whole.splitlines()
    strange = body.replace(b'"outcomes":[[0,', b'"outcomes":[[6,')
    contents = [whole[:length] for length in (5, 27, 60, 200, len(whole) - 2)]
    contents += [whole[:at] + b"~" + whole[at + 1 :] for at in range(0, len(whole), 53)]
    contents += [b"a,b\n1,2\n", heading[:28] + _checkpoint._checksum(strange) + b"\n" + strange]
    for content in contents:
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"scores is .*damaged\. Delete it"):
            search.fit(X, Y)
        assert path.read_bytes() == content
    for content in b"", whole.replace(b"\n", b"\r\n"):
        path.write_bytes(content)
        assert search.fit(X, Y).is_complete_
    for place, cause in (tmp_path, "Cannot read"), (tmp_path / "no" / "scores", "folder does not exist"):
        with pytest.raises(InputError, match=cause):
            new_search(checkpoint=place).fit(X, Y)


def test_a_fingerprint_follows_content_and_not_identity():
    def values():
        frames = [pd.DataFrame({name: [cell, None]}) for name, cell in (("a", "x"), ("b", "x"), ("a", "y"), ("a", 1))]
        scorers = [make_scorer(fbeta_score, beta=beta) for beta in (1, 2)]
        closures = map(lambda k: lambda x: x * k, (1, 2))
        others = [pl.DataFrame({"a": [1.5]}), pl.Series([1.5]), sparse.eye(2), sparse.eye(2, k=1), ["a", "b"], ["ab"]]
        return [
            *frames,
            *scorers,
            *closures,
            *others,
            lambda x: x,
            lambda x: -x,
            1,
            1.0,
            np.random.RandomState(0),
            {2, 1},
        ]

    first, second = ([fingerprint(value) for value in values()] for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)
    assert fingerprint(X) == fingerprint(np.asfortranarray(X))


@pytest.mark.parametrize(
    "form",
    [
        pd.Categorical,
        lambda values: pl.Series(values).to_arrow(),
        lambda values: pd.DataFrame({"cell": [values]}),
        lambda values: FrozenEstimator(DummyClassifier().fit(values, values)),
    ],
)
def test_a_fingerprint_sees_what_a_repr_leaves_out(form):
    values = np.arange(2000) % 3
    other = np.where(np.arange(2000) == 1000, 0, values)
    assert fingerprint(form(values)) == fingerprint(form(values.copy())) != fingerprint(form(other))


def test_a_long_search_shows_progress_where_somebody_watches(monkeypatch, capsys):
    monkeypatch.setattr(_progress, "perf_counter", count().__next__)
    reports = []
    with progress_to(lambda *report: reports.append(report)):
        new_search().fit(X, Y)
    assert reports[0] == ("Searching", 1, 18)
    assert reports[-1] == ("Searching", 18, 18)
    assert capsys.readouterr() == ("", "")

    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    new_search().fit(X, Y)
    lines = capsys.readouterr().err.split("\r")
    assert lines[7].strip() == "Searching: 9 of 18 fits in 0:00:16, about 0:00:16 left"
    assert not lines[-2].strip()

    new_search(verbose=2).fit(X, Y)
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], len(lines)) == ("6 candidates on 3 folds: 18 fits", 19)
    assert lines[1].startswith("fold 1 of 3, max_depth=1, min_samples_leaf=1: test score 0.")
