"""The Auto estimators on dates and free text."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.inspection import permutation_importance as their_permutation_importance
from sklearn.linear_model import Ridge

import briskit
from briskit import AutoClassifier, AutoRegressor
from briskit.inspection import contributions, partial_dependence, permutation_importance
from briskit.preprocessing._free_text import Vocabulary
from briskit.workflows._words import _ridge
from briskit.workflows.predicting import predict_file
from briskit.workflows.source import Source
from briskit.workflows.summary import summarize


def orders(rows=400, seed=0):
    """A weekend adds 10 to the delay, and the word "fragile" 20."""
    draw = np.random.default_rng(seed)
    days = np.datetime64("2023-01-01") + draw.integers(700, size=rows)
    is_fragile = draw.random(rows) < 0.5
    words = [" ".join(f"word{at}" for at in each) for each in draw.integers(300, size=(rows, 7))]
    X = pl.DataFrame(
        {
            "order_id": draw.permutation(rows),
            "note": [
                f"{text} {'fragile' if each else 'regular'}" for text, each in zip(words, is_fragile, strict=True)
            ],
            "depot": draw.choice(["north", "south"], rows),
            "placed": days.astype(str),
        }
    )
    return X, 10.0 * ~np.is_busday(days) + 20 * is_fragile


@pytest.fixture(scope="module")
def model():
    return AutoRegressor(effort="quick").fit(*orders())


def test_a_weekday_and_a_word_are_learned_and_the_summary_says_how(model):
    assert model.columns_left_out_ == {"order_id": "identifies rows"}
    assert model.score(*orders(seed=1)) > 0.95
    notes = " ".join(summarize(model)["notes"])
    assert "Dates ('placed')" in notes and "text in 'note'" in notes and "each fold" in notes


@pytest.mark.parametrize("n_classes", [2, 4])
def test_free_text_alone_is_enough_for_classes(n_classes):
    draw = np.random.default_rng(0)
    y = draw.integers(n_classes, size=600)
    X = pl.DataFrame({"text": [" ".join(f"w{at}" for at in 40 * label + draw.integers(60, size=8)) for label in y]})
    model = AutoClassifier(effort="quick").fit(X, y)
    assert model.holdout_.scores["accuracy"] > 0.9
    assert contributions(model, X).values.shape[:2] == (600, 1)


def test_a_vocabulary_sees_only_the_training_side_of_each_split(monkeypatch):
    seen, learn = [], Vocabulary.learn
    monkeypatch.setattr(Vocabulary, "learn", lambda texts, most: seen.append(len(texts)) or learn(texts, most))
    AutoRegressor(effort="quick", models=["tree"]).fit(*orders(300))
    assert seen == [160, 160, 160, 240, 300]


def test_random_labels_stay_at_chance_though_every_text_has_words_of_its_own():
    draw = np.random.default_rng(0)
    X = orders(2000)[0].with_columns(note=pl.format("{} own{} own{}", "note", "order_id", pl.col("order_id") // 2))
    model = AutoClassifier(effort="quick", metric="auc", models=["forest"]).fit(X, draw.random(2000) < 0.2)
    assert (model.leaderboard_["score"] - 0.5).abs().max() < 0.07


def test_copies_are_told_by_their_text_and_not_by_its_length():
    X, y = orders(100)
    X = pl.concat([X, X[:10]])[["note"]]
    assert AutoRegressor(effort="quick", models=["tree"]).fit(X, np.append(y, y[:10]))._n_copies == 10


def test_a_row_is_predicted_alone_as_in_a_batch_and_from_a_model_file(model, tmp_path):
    X, _ = orders(60, seed=1)
    X[0, "note"], X[1, "placed"] = None, None
    briskit.save(model, tmp_path / "model.brisk")
    loaded = briskit.load(tmp_path / "model.brisk")
    np.testing.assert_array_equal([loaded.predict(X[row].to_pandas())[0] for row in range(60)], model.predict(X))
    assert summarize(loaded) == summarize(model)


def test_parts_and_words_add_up_to_the_users_columns(model):
    X, y = orders(100, seed=1)
    why = contributions(model, X)
    assert why.columns == X.columns
    np.testing.assert_allclose(why.baseline + why.values.sum(axis=1), model.predict(X), atol=1e-9)
    for name, effect in (("note", 20 * (y >= 20)), ("placed", y % 20)):
        assert np.corrcoef(why.values[:, X.columns.index(name)], effect)[0, 1] > 0.95


def test_importance_and_dependence_change_whole_dates_and_texts(model):
    X, y = orders(100, seed=1)
    ours, theirs = (
        each(model, X.to_pandas(), y, random_state=0).importances
        for each in (permutation_importance, their_permutation_importance)
    )
    np.testing.assert_allclose(ours, theirs)
    assert ours.mean(axis=1).argsort()[-2:].tolist() == [3, 1]
    friday, saturday = partial_dependence(
        model, X, "placed", custom_values={"placed": ["2024-03-01", "2024-03-02"]}
    ).average[0]
    assert saturday - friday == pytest.approx(10, abs=2)
    assert set(partial_dependence(model, X[:5], "note").grid_values[0]) == set(X["note"][:5])


def test_reasons_quote_the_cells_of_the_file(model, tmp_path):
    X, _ = orders(20, seed=1)
    briskit.save(model, tmp_path / "model.brisk")
    X.write_csv(tmp_path / "new.csv")
    [found] = predict_file(tmp_path / "model.brisk", Source(tmp_path / "new.csv"), explain=True)
    assert found["reason_1_value"].to_list() == X["note"].to_list()
    assert found["reason_2_value"].to_list() == X["placed"].to_list()


def test_the_scores_of_words_are_those_of_a_ridge_regression():
    draw = np.random.default_rng(0)
    X, targets, weights = sparse.random(200, 50, 0.1, "csr", rng=0), draw.normal(size=(200, 3)), draw.random(200)
    expected = Ridge(fit_intercept=False).fit(X.toarray(), targets, weights).coef_.T
    np.testing.assert_allclose(_ridge(X, targets, weights[:, None]), expected, atol=1e-7)
