"""Boosting as a family of the Auto estimators."""

import numpy as np
import polars as pl
import pytest

import briskit
from briskit import AutoClassifier, AutoRegressor
from briskit.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from briskit.workflows._examples import Examples
from briskit.workflows._portfolio import EFFORTS, Job, list_candidates
from briskit.workflows._stopping import with_best_rounds

pytestmark = pytest.mark.filterwarnings("error")


def smooth(rows, seed=0):
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(rows, 6))
    return X, X.sum(axis=1) + draw.normal(0, 0.3, rows)


def rounds_for(X, y, groups, weights=None):
    booster = HistGradientBoostingRegressor(max_iter=150, min_samples_leaf=2, early_stopping=False, random_state=0)
    return with_best_rounds(booster, Examples(X, y, weights, 0), groups, seed=0).max_iter


def boosters(families, n_columns, n_classes):
    candidates = list_candidates(families, Job(10_000, n_columns, n_classes, "log_loss", EFFORTS["normal"], None), 0)
    return [candidate.learner for candidate in candidates if candidate.name == "boosting"]


@pytest.mark.parametrize(("auto", "cuts"), [(AutoRegressor, None), (AutoClassifier, [0]), (AutoClassifier, [-1, 1])])
def test_a_winning_booster_is_the_same_on_one_thread_and_after_loading(tmp_path, auto, cuts):
    X, y = smooth(2500)
    frame = pl.DataFrame(X).with_columns(pl.Series("sign", np.where(X[:, 0] > 0, "plus", "minus")))
    y = y if cuts is None else np.digitize(y, cuts)
    model = auto(effort="quick").fit(frame, y)
    assert model.leaderboard_["model"][0] == "boosting"
    briskit.save(auto(effort="quick", n_jobs=1).fit(frame, y), tmp_path / "model.brisk")
    np.testing.assert_array_equal(briskit.load(tmp_path / "model.brisk")._answer(frame), model._answer(frame))


def test_noise_gets_few_rounds_even_where_the_rows_of_a_group_give_each_other_away():
    X, _ = smooth(200)
    X, y = np.repeat(X, 5, axis=0), np.repeat(np.random.default_rng(1).normal(size=200), 5)
    assert rounds_for(X, y, np.arange(1000)) > 50
    assert rounds_for(X, y, np.arange(1000) // 5) < 10


def test_weights_count_in_finding_the_rounds():
    X, y = smooth(2000)
    is_noise = np.arange(2000) < 200
    y = np.where(is_noise, np.random.default_rng(1).normal(size=2000), y)
    assert rounds_for(X, y, np.arange(2000), np.where(is_noise, 1e4, 1.0)) < 10 < rounds_for(X, y, np.arange(2000))


def test_rounds_are_found_without_the_held_out_rows_and_the_last_fit_learns_from_all(monkeypatch):
    X, y = smooth(200)
    seen, fit = [], HistGradientBoostingClassifier.fit

    def spy(self, X, y, sample_weight=None, **watched):
        seen.append({*X[:, 0], *watched.get("X_val", X)[:, 0]})
        return fit(self, X, y, sample_weight, **watched)

    monkeypatch.setattr(HistGradientBoostingClassifier, "fit", spy)
    model = AutoClassifier(effort="quick", models=["boosting"]).fit(X, y > 0)
    assert [round(len(rows), -1) for rows in seen] == [110] * 6 + [160] * 2 + [200] * 2
    assert len(seen[-1].difference(*seen[:-2])) == model.holdout_.rows
    assert not model._selection.predictor.learner.do_early_stopping_


@pytest.mark.parametrize(
    ("labels", "groups"),
    [
        ([0, 1, 0, 1, 0], None),
        ([0, 0, 0, 0, 1], None),
        ([0, 1] * 15 + list(range(2, 10)), None),
        ([0, 1] * 10, [0] * 10 + [1] * 10),
        ([0, 0, 1, 1, 2, 2, 3, 3] * 2, [0, 0, 1, 1, 2, 2, 3, 3] * 2),
    ],
)
def test_tiny_tables_lone_rows_of_a_class_and_few_groups_fail_no_booster(labels, groups):
    X, _ = smooth(len(labels))
    model = AutoClassifier(models=["boosting"]).fit(X, labels, groups=groups)
    assert model.leaderboard_["error"].is_null().all()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_for_the_absolute_error_a_booster_learns_the_median():
    X, y = smooth(2000)
    spoilt = y + 100 * (np.random.default_rng(1).random(2000) < 0.1)
    model = AutoRegressor(metric="mae", effort="quick", models=["boosting"]).fit(X, spoilt)
    assert np.median(np.abs(model.predict(X) - y)) < 1


@pytest.mark.parametrize(("n_columns", "n_classes"), [(10, 0), (10, 26), (10, 100), (640, 10)])
def test_a_boosters_work_is_bounded_whatever_the_classes_and_columns(n_columns, n_classes):
    found = boosters(None, n_columns, n_classes)
    assert len(found) == 3
    assert all(booster.max_iter * max(n_classes, 1) * max(n_columns, 64) <= 2000 * 64 for booster in found)


@pytest.mark.parametrize(("n_columns", "n_classes"), [(10, 101), (10, 1000), (5000, 2)])
def test_where_too_few_rounds_are_affordable_boosting_runs_only_if_it_is_named(n_columns, n_classes):
    assert not boosters(None, n_columns, n_classes)
    assert [booster.max_iter for booster in boosters(["forest", "boosting"], n_columns, n_classes)] == [20] * 3
