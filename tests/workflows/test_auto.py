"""AutoClassifier and AutoRegressor, from the outside. The shared contracts cover what every estimator does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import briskit
from briskit import AutoClassifier, AutoRegressor, InputError
from briskit._runtime import progress_to
from briskit.ensemble import ExtraTreesClassifier, RandomForestClassifier
from briskit.tree import DecisionTreeClassifier
from briskit.workflows.summary import summarize


def classifier(**parameters):
    return AutoClassifier(**{"effort": "quick"} | parameters)


def regressor(**parameters):
    return AutoRegressor(**{"effort": "quick"} | parameters)


def learnable(rows=200, seed=0):
    X = np.random.default_rng(seed).normal(size=(rows, 3))
    return X, (X[:, 0] > 0).astype(int)


def noise(rows, seed=0):
    draw = np.random.default_rng(seed)
    return draw.normal(size=(rows, 4)), draw.integers(2, size=rows)


def test_unusable_columns_are_named_with_the_reason_and_not_needed_later():
    X, y = learnable(60)
    frame = pl.DataFrame(
        {
            "customer_id": range(1000, 1060),
            "No": range(1, 61),
            "size": X[:, 0],
            "joined": ["2024-01-31"] * 60,
            "country": ["UK"] * 60,
            "blank": pl.Series([None] * 60, dtype=pl.String),
            "flagged": ["x", None] * 30,
        }
    )
    model = classifier().fit(frame, y)
    assert model.columns_left_out_ == {
        "customer_id": "identifies rows",
        "No": "numbers the rows",
        "joined": "is the same in every row",
        "country": "is the same in every row",
        "blank": "has no values",
    }
    assert [column.name for column in model.schema_.columns] == frame.columns
    np.testing.assert_array_equal(model.predict_proba(frame["flagged", "size"]), model.predict_proba(frame))
    assert "No" not in classifier(kinds={"No": "number"}).fit(frame, y).columns_left_out_


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_a_table_without_names_keeps_its_width_when_a_column_is_left_out(wrap):
    X, y = learnable()
    X = np.column_stack([np.ones(len(X)), X])
    model = classifier().fit(wrap(X), y)
    assert len(model.columns_left_out_) == 1
    assert model.score(wrap(X), y) == model.score(X, y) > 0.95
    with pytest.raises(InputError, match=r"3 features.*expecting 4"):
        model.predict(X[:, 1:])


def test_rows_without_a_target_are_counted_and_change_nothing():
    X, y = learnable()
    labels = np.array(["no", "yes"], dtype=object)[y]
    labels[:4] = None, "", " NA ", np.nan
    model = classifier().fit(X, labels)
    assert model.rows_left_out_ == {"no target": 4}
    np.testing.assert_array_equal(model.predict_proba(X), classifier().fit(X[4:], labels[4:]).predict_proba(X))


def test_a_message_counts_the_rows_that_were_left_out():
    X, y = learnable()
    X[41, 1] = np.inf
    with pytest.raises(InputError, match=r"row 42\b"):
        classifier().fit(X, np.where(np.arange(len(y)) < 10, np.nan, y))


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pd.Categorical])
def test_labels_that_differ_by_case_or_spaces_are_one_class_in_the_commonest_spelling(wrap):
    X, y = learnable()
    labels = ["Not sold" if code else "Sold" for code in y]
    sloppy = [f" {label.upper()}".replace("T S", "T  S") if row % 5 == 0 else label for row, label in enumerate(labels)]
    model = classifier().fit(X, wrap(sloppy))
    assert model.classes_.tolist() == ["Not sold", "Sold"]
    assert model.score(X, sloppy) == model.score(X, labels) > 0.95


def test_a_target_written_as_money_is_a_number():
    X, _ = learnable()
    prices = np.round(1000 + 200 * X[:, 0])
    written = [f"${price:,.2f} " for price in prices]
    np.testing.assert_array_equal(regressor().fit(X, written).predict(X), regressor().fit(X, prices).predict(X))


def test_the_target_and_the_columns_of_a_raw_table_settle_their_decimal_mark_together():
    areas = np.arange(900, 1500, 10)
    raw = pl.DataFrame({"area": [f"{area:,}".replace(",", ".") for area in areas]})
    model = regressor().fit(raw, pl.Series("price", [f"{area},5" for area in areas]))
    assert model.predict(pl.DataFrame({"area": [1400]})) == pytest.approx(1400, abs=50)


@pytest.mark.parametrize(
    ("labels", "given", "positive"),
    [(["yes", "no"], None, "yes"), ([1, 0], None, "1"), (["fine", "broken"], None, "broken"), ([1, 0], "0", "0")],
)
def test_the_positive_class_is_the_given_one_else_yes_else_the_rarer(labels, given, positive):
    X, _ = learnable()
    y = np.array(labels)[(X[:, 0] > 1).astype(int)]
    assert summarize(classifier(pos_label=given).fit(X, y))["positive"] == positive


def test_random_labels_score_at_chance_beside_a_near_unique_category():
    draw = np.random.default_rng(0)
    frame = pl.DataFrame({"code": [f"c{code}" for code in draw.integers(2500, size=3000)], "x": draw.random(3000)})
    model = classifier(metric="auc", kinds={"code": "category"}).fit(frame, draw.random(3000) < 0.2)
    assert model.leaderboard_["score"].max() < 0.56
    assert model.holdout_.scores["auc"] == pytest.approx(0.5, abs=0.08)


def test_copied_rows_do_not_make_noise_look_learnable():
    X, y = noise(500)
    model = classifier(metric="auc").fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert model.leaderboard_["score"].max() < 0.6
    assert model.holdout_.scores["auc"] < 0.65


def test_rows_that_repeat_because_values_are_few_are_learned_from():
    X = np.random.default_rng(0).integers(2, size=(300, 3))
    assert classifier().fit(X, X.sum(axis=1) % 2).holdout_.scores["accuracy"] == 1


def test_groups_stay_on_one_side_of_every_split():
    X, y = noise(150)
    X, y, groups = np.repeat(X, 4, axis=0), np.repeat(y, 4), np.repeat([f"p{number}" for number in range(150)], 4)
    X += np.random.default_rng(1).normal(0, 1e-3, X.shape)
    assert classifier(metric="auc").fit(X, y).holdout_.scores["auc"] > 0.9
    assert classifier(metric="auc").fit(X, y, groups=groups).holdout_.scores["auc"] < 0.7


def test_a_table_sorted_by_its_target_is_scored_fairly():
    X, _ = learnable(300)
    X = X[X[:, 0].argsort()]
    assert regressor().fit(X, X[:, 0]).holdout_.scores["r2"] > 0.9
    assert classifier().fit(X, np.arange(300) // 100).holdout_.scores["accuracy"] > 0.9


def test_the_held_out_rows_reach_no_fit_but_the_last(monkeypatch):
    X, y = learnable()
    seen, fit = [], DecisionTreeClassifier.fit

    def spy(self, X, y, sample_weight=None):
        seen.append(set(X[:, 1]))
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(DecisionTreeClassifier, "fit", spy)
    model = classifier(models=["tree"]).fit(X, y)
    assert len(seen[-1]) == 200
    assert len(seen[-1].difference(*seen[:-1])) == model.holdout_.rows == 40


@pytest.mark.parametrize("metric", ["log_loss", "auc", "f1", "balanced_accuracy"])
@pytest.mark.filterwarnings("error")
def test_a_class_of_one_row_keeps_its_column_of_probabilities(metric):
    X, y = learnable()
    labels = np.array(["a", "c"])[y]
    labels[7] = "b"
    model = classifier(metric=metric).fit(X, labels)
    probabilities = model.predict_proba(X)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert probabilities.min() > 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.leaderboard_["error"].is_null().all()
    assert model.holdout_.scores["accuracy"] > 0.9


@pytest.mark.parametrize("rows", [5, 9, 19, 20])
@pytest.mark.filterwarnings("error")
def test_tiny_tables_fit_and_hold_rows_out_only_from_twenty_on(rows):
    X, _ = learnable(rows)
    for model in (AutoClassifier().fit(X, np.arange(rows) % 2), AutoRegressor().fit(X, X[:, 0])):
        assert (model.holdout_ is None) == (rows < 20)
        assert len(model.predict(X)) == rows


def broken(*_, **__):
    raise RuntimeError("out of order")


@pytest.mark.parametrize(
    ("method", "fault", "cause"),
    [("fit", broken, "out of order"), ("predict_proba", lambda self, X: np.full((len(X), 2), np.nan), "NaN")],
)
def test_a_failing_candidate_ranks_last_and_all_failing_raises_the_cause(monkeypatch, method, fault, cause):
    monkeypatch.setattr(RandomForestClassifier, method, fault)
    last = classifier(metric="accuracy").fit(*learnable()).leaderboard_.row(-1, named=True)
    assert (last["model"], last["score"]) == ("random forest", None)
    assert cause in last["error"]
    monkeypatch.setattr(ExtraTreesClassifier, method, broken)
    with pytest.raises(InputError, match=f"random forest.*{cause}"):
        classifier(models=["forest", "extra_trees"]).fit(*learnable())


@pytest.mark.parametrize(("metric", "centre"), [("rmse", np.mean), ("mae", np.median)])
def test_a_winning_baseline_says_so_and_is_saved(tmp_path, metric, centre):
    X, _ = noise(601)
    y = np.random.default_rng(1).exponential(size=601)
    briskit.save(regressor(metric=metric, models=["tree"]).fit(X, y), tmp_path / "model.brisk")
    model = briskit.load(tmp_path / "model.brisk")
    assert model.leaderboard_["model"][0] == "baseline"
    assert model.predict(X[:3]) == pytest.approx([centre(y)] * 3)
    assert "No learner beat the baseline" in summarize(model)["notes"][0]


def test_weights_count_in_the_fit_and_in_the_scores():
    X, y = noise(600)
    model = classifier(models=["tree"]).fit(X, y, sample_weight=np.where(y, 9.0, 1.0))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.9, abs=0.05)
    assert model.holdout_.baseline["accuracy"] == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(("metric", "descending"), [("log_loss", False), ("AUC", True), ("f1", True)])
def test_the_leaderboard_is_best_first_in_the_kind_of_frame_that_came_in(metric, descending):
    X, y = learnable()
    leaderboard = classifier(metric=metric).fit(pd.DataFrame(X), y).leaderboard_
    assert isinstance(leaderboard, pd.DataFrame)
    assert leaderboard["score"].tolist() == sorted(leaderboard["score"], reverse=descending)
    assert leaderboard["model"].iloc[-1] == "baseline"


def test_more_effort_tries_more_candidates_and_progress_runs_to_its_end():
    counts = []
    for effort in ("quick", "normal", "thorough"):
        reports = []
        with progress_to(lambda label, done, total, reports=reports: reports.append((done, total))):
            counts.append(len(AutoClassifier(effort=effort, models="tree").fit(*learnable()).leaderboard_))
        assert reports == sorted(reports)
        assert reports[-1][0] == reports[-1][1]
    assert counts == [2, 4, 5]


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"time_limit": 60}, {}, "time_limit=60 is not supported"),
        ({}, {"times": range(200)}, "times is not supported"),
        ({"models": ["linear"]}, {}, "tree, forest, extra_trees"),
        ({"metric": "rmse"}, {}, "is for regression"),
        ({"metric": "acuracy"}, {}, "Did you mean 'accuracy'"),
        ({"pos_label": 2}, {}, "the classes '0' and '1'"),
        ({}, {"groups": [7] * 200}, "one group"),
        ({}, {"groups": [1, 2, None, 3] * 50}, "no value in row 3"),
        ({}, {"y": ["a", "A "] * 100}, "only one class"),
        ({}, {"y": [f"n{row}" for row in range(200)]}, "200 different values"),
        ({}, {"y": [None] * 198 + ["a", "b"]}, "198 have no value"),
        ({}, {"X": np.ones((200, 2))}, "No column is left"),
        ({}, {"X": sparse.eye_array(200)}, "not a sparse matrix"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(parameters, arguments, message):
    X, y = learnable()
    with pytest.raises(InputError, match=message):
        classifier(**parameters).fit(**{"X": X, "y": y} | arguments)
