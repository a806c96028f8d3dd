import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import briskit
from briskit import InputError
from briskit.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from briskit.tree import DecisionTreeRegressor

REGRESSORS = [HistGradientBoostingRegressor, GradientBoostingRegressor]
CLASSIFIERS = [HistGradientBoostingClassifier, GradientBoostingClassifier]


def each(classes):
    return pytest.mark.parametrize("cls", classes, ids=lambda cls: cls.__name__)


def make(cls, rounds=20, stops=None, **settings):
    if "Hist" in cls.__name__:
        settings |= {"max_iter": rounds, "early_stopping": bool(stops), "n_iter_no_change": stops or 10}
    else:
        settings |= {"n_estimators": rounds, "n_iter_no_change": stops}
    return cls(**{"random_state": 0} | settings)


def numbers(rows=800, seed=0):
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(rows, 4))
    return X, X[:, 0] + np.sin(3 * X[:, 1]) + draw.normal(0, 0.5, rows)


def mixed(rows=800, n_levels=12, seed=0):
    (X, y), draw = numbers(rows, seed), np.random.default_rng(seed + 1)
    levels = draw.integers(n_levels, size=rows)
    X[::7, 1] = np.nan
    towns = [f"t{level}" if level else None for level in levels]
    return pl.DataFrame(X).with_columns(town=pl.Series(towns)), y + np.random.default_rng(9).normal(size=n_levels)[
        levels
    ]


def target(cls, y, cuts=(-1, 1)):
    return np.digitize(y, cuts) if cls in CLASSIFIERS else y


def raw_of(model, X):
    return model.decision_function(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize(
    ("cls", "settings", "loss"),
    [
        (HistGradientBoostingRegressor, {}, lambda *pair, **w: metrics.mean_squared_error(*pair, **w) / 2),
        (HistGradientBoostingRegressor, {"loss": "absolute_error"}, metrics.mean_absolute_error),
        (GradientBoostingRegressor, {"loss": "quantile", "alpha": 0.5}, metrics.mean_pinball_loss),
        (HistGradientBoostingClassifier, {"max_features": 0.5}, metrics.log_loss),
        (GradientBoostingClassifier, {}, metrics.log_loss),
    ],
)
@pytest.mark.parametrize("n_levels", [12, 100, 600])
def test_the_loss_curve_is_the_loss_of_the_staged_predictions(cls, settings, loss, n_levels):
    """So the rows that a fit routes by their bins, out of the bag too, go where prediction sends them."""
    frame, y = mixed(12_000, n_levels)
    y, weights = target(cls, y), np.random.default_rng(0).random(len(y))
    model = make(cls, 6, subsample=0.5, **settings).fit(frame, y, weights)
    stages = list(model.staged_predict_proba(frame) if cls in CLASSIFIERS else model.staged_predict(frame))
    np.testing.assert_allclose(model.loss_curve_[1:], [loss(y, stage, sample_weight=weights) for stage in stages])
    np.testing.assert_array_equal(
        stages[-1], model.predict_proba(frame) if cls in CLASSIFIERS else model.predict(frame)
    )


@pytest.mark.parametrize("container", [pl.DataFrame, sparse.csr_array, np.asarray])
def test_given_validation_rows_are_scored_and_have_no_other_say(container):
    (X, y), (X_val, y_val) = numbers(), numbers(300, seed=1)
    X_val[::5, 0] = np.nan
    labels, labels_val = (np.array(["no", "yes"])[(each > 0) * 1] for each in (y, y_val))
    model = HistGradientBoostingClassifier(random_state=0).fit(
        container(X), labels, X_val=container(X_val), y_val=labels_val
    )
    assert model.n_iter_ < 100
    expected = [-metrics.log_loss(labels_val, stage) for stage in model.staged_predict_proba(X_val)]
    np.testing.assert_allclose(model.validation_score_[1:], expected)
    alone = HistGradientBoostingClassifier(max_iter=model.n_iter_).fit(X, labels)
    np.testing.assert_array_equal(model.predict_proba(X_val), alone.predict_proba(X_val))


def test_a_scorer_sees_the_users_own_rows_and_labels():
    frame, y = mixed()
    frame, labels, weights = frame.to_pandas(), np.where(y > 0, "up", "down"), np.arange(len(y)) % 3
    seen = []

    def scorer(model, X, y, sample_weight):
        assert (labels[X.index] == y).all()
        np.testing.assert_array_equal(sample_weight, weights[X.index])
        np.testing.assert_array_equal(model.predict_proba(X), model.predict_proba(X.copy()))
        seen.append(model.score(X, y))
        return seen[-1]

    model = make(HistGradientBoostingClassifier, 100, stops=3, scoring=scorer).fit(frame, labels, weights)
    assert model.n_iter_ < 100
    assert (model.train_score_.tolist(), model.validation_score_.tolist()) == (seen[::2], seen[1::2])


@each(CLASSIFIERS)
def test_early_stopping_works_in_a_fold_of_a_pipeline_with_a_class_of_one_row(cls):
    X, y = numbers()
    labels = np.where(np.arange(len(y)) == 0, 2, y > 0)
    pipeline = make_pipeline(StandardScaler(), make(cls, 500, stops=5))
    assert len(pipeline.fit(X, labels)[-1].loss_curve_) < 300
    with pytest.warns(UserWarning, match="least populated"):
        assert cross_val_score(pipeline, X, labels, cv=3, error_score="raise").min() > 0.75


@each(REGRESSORS)
@pytest.mark.parametrize(("scale", "shift"), [(2.0**-30, 0), (2.0**200, 0), (1, 1e9)])
def test_the_units_of_y_change_neither_the_trees_nor_when_they_stop(cls, scale, shift):
    frame, y = mixed()
    plain, moved = (make(cls, 40, stops=5).fit(frame, each) for each in (y, y * scale + shift))
    np.testing.assert_allclose((moved.predict(frame) - shift) / scale, plain.predict(frame), atol=1e-5)


@each(REGRESSORS + CLASSIFIERS)
def test_the_units_of_the_weights_change_nothing(cls):
    frame, y = mixed()
    y, weights = target(cls, y), np.random.default_rng(0).uniform(0.1, 1, len(y))
    expected = raw_of(make(cls).fit(frame, y, weights), frame)
    for scale in (2.0**-60, 2.0**60):
        np.testing.assert_allclose(raw_of(make(cls).fit(frame, y, weights * scale), frame), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("cls", "loss"),
    [(cls, loss) for cls in REGRESSORS for loss in ("squared_error", "absolute_error")]
    + [(cls, "log_loss") for cls in CLASSIFIERS],
)
def test_weights_are_repeated_rows_bins_and_unseen_gaps_included(cls, loss):
    frame, y = mixed(900)
    y, counts = target(cls, y), np.random.default_rng(0).integers(0, 4, len(y))
    model, rows = make(cls, 5, loss=loss, min_samples_leaf=1, max_depth=3), np.repeat(np.arange(len(y)), counts)
    new = mixed(seed=3)[0].with_columns(pl.when(pl.col("column_2") > 0).then(pl.col("column_0")))
    expected = raw_of(model.fit(frame[rows], y[rows]), new)
    np.testing.assert_allclose(raw_of(model.fit(frame, y, counts), new), expected, atol=1e-9)


@each(CLASSIFIERS)
@pytest.mark.parametrize("rate", [0.1, 1.0])
def test_a_hundred_small_classes_have_a_falling_loss(cls, rate):
    draw, y = np.random.default_rng(0), np.repeat(np.arange(100), 16)
    X = draw.normal(size=(100, 4))[y] + draw.normal(size=(len(y), 4))
    model = make(cls, 10, learning_rate=rate).fit(X, y)
    assert (np.diff(model.loss_curve_) < 0).all()
    assert np.abs(model.decision_function(X)).max() < 50


@pytest.mark.parametrize(
    ("cls", "loss"),
    [(cls, loss) for cls in REGRESSORS for loss in ("squared_error", "absolute_error")]
    + [(cls, "log_loss") for cls in CLASSIFIERS],
)
def test_monotonic_constraints_hold_for_every_row(cls, loss):
    X, y = numbers()
    frame, y = pd.DataFrame(X, columns=list("abcd")), target(cls, y, [0])
    model = make(cls, 30, loss=loss, monotonic_cst={"b": -1, "c": 1}, l2_regularization=1).fit(frame, y)
    for name, direction in (("b", -1), ("c", 1)):
        curves = np.array([raw_of(model, frame.assign(**{name: value})) for value in np.linspace(-3, 3, 40)])
        assert (np.diff(curves, axis=0) * direction).min() >= 0
        assert np.ptp(curves, axis=0).max() > 0


@each(REGRESSORS)
def test_a_quantile_covers_its_share_even_where_most_targets_are_equal(cls):
    X, y = numbers(6000)
    settings = {"quantile" if "Hist" in cls.__name__ else "alpha": 0.8}
    model = make(cls, 60, loss="quantile", max_depth=3, **settings).fit(X[:3000], y[:3000])
    assert np.mean(y[3000:] <= model.predict(X[3000:])) == pytest.approx(0.8, abs=0.03)
    amounts = np.where(X[:, 0] > 1, 10.0, 0.0)
    assert np.abs(make(cls, 60, loss="absolute_error").fit(X, amounts).predict(X) - amounts).mean() < 0.1


@each(REGRESSORS)
def test_l2_shrinks_a_leaf_by_its_share_of_the_hessians(cls):
    X, y = np.repeat([[0.0], [1.0]], 30, axis=0), np.repeat([-1.0, 1.0], 30)
    assert make(cls, 1, learning_rate=1, l2_regularization=10).fit(X, y).predict([[1]]) == pytest.approx(30 / 40)


@each(REGRESSORS)
def test_being_missing_is_a_split_and_a_new_gap_joins_the_heavier_side(cls):
    model = make(cls, 1, learning_rate=1, min_samples_leaf=1)
    X = np.array([[5], [5], [5], [np.nan], [np.nan]])
    np.testing.assert_allclose(model.fit(X, [0, 0, 0, 1, 1]).predict([[5], [1e9], [np.nan]]), [0, 0, 1], atol=1e-12)
    X = np.array([[0.0], [0], [0], [1], [1]])
    assert model.fit(X, X[:, 0]).predict([[np.nan]]) == pytest.approx(0)
    assert model.fit(X, X[:, 0], [1, 1, 1, 2, 2]).predict([[np.nan]]) == pytest.approx(1)


def test_a_thousand_levels_are_learned_and_as_many_of_noise_are_not():
    frame, y = mixed(40_000, 1000)
    frame = frame.with_columns(noise=pl.Series(np.random.default_rng(5).integers(1000, size=len(y))).cast(str) + "x")
    model = make(HistGradientBoostingRegressor, 100).fit(frame[:30_000], y[:30_000])
    assert metrics.mean_squared_error(y[30_000:], model.predict(frame[30_000:])) < 0.45  # the towns alone add 1
    assert model.feature_importances_[-1] < 0.01


def test_stated_categories_are_split_by_subset():
    codes = np.arange(400) % 10
    model = make(HistGradientBoostingRegressor, 1, learning_rate=1, max_depth=1, categorical_features=[0])
    np.testing.assert_allclose(model.fit(codes[:, None], codes % 2).predict(codes[:, None]), codes % 2, atol=1e-12)
    assert model.is_categorical_.tolist() == [True]


@each(REGRESSORS + CLASSIFIERS)
def test_a_warm_start_ends_where_one_fit_would(cls, tmp_path):
    frame, y = mixed()
    y, settings = target(cls, y), {"subsample": 0.7, "max_features": 0.6, "stops": 50}
    briskit.save(make(cls, 7, warm_start=True, **settings).fit(frame, y), tmp_path / "model.brisk")
    model = briskit.load(tmp_path / "model.brisk").set_params(**make(cls, 15, warm_start=True, **settings).get_params())
    whole = make(cls, 15, **settings).fit(frame, y)
    np.testing.assert_array_equal(raw_of(model.fit(frame, y), frame), raw_of(whole, frame))
    np.testing.assert_array_equal(model.validation_loss_curve_, whole.validation_loss_curve_)
    with pytest.raises(InputError, match="15 rounds done"):
        model.set_params(**make(cls, 3, warm_start=True).get_params()).fit(frame, y)


@each(REGRESSORS)
def test_an_early_stopped_model_with_its_own_loss_is_saved_bit_for_bit(cls, tmp_path):
    frame, y = mixed()
    model = make(cls, 500, stops=3, loss=lambda y, raw: (np.tanh(raw - y), 1.0)).fit(frame, y)
    assert len(model.loss_curve_) < 400
    briskit.save(model, tmp_path / "model.brisk")
    loaded = briskit.load(tmp_path / "model.brisk")
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))
    with pytest.raises(InputError, match="Set it again"):
        loaded.fit(frame, y)


def test_a_users_loss_gets_all_rows_in_order_even_when_some_are_held_out():
    X, y = numbers()

    def loss(given, raw):
        np.testing.assert_array_equal(given, y)
        raw -= given
        return raw, 1

    assert make(HistGradientBoostingRegressor, stops=3, loss=loss, subsample=0.5).fit(X, y).score(X, y) > 0.6


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, raw: raw - y, "two arrays"),
        (lambda y, raw: ((raw - y)[:, None], 1), "shape"),
        (lambda y, raw: (raw * np.nan, 1), "NaN"),
        (lambda y, raw: (raw - y, 0), "no positive hessian"),
    ],
)
def test_a_faulty_loss_is_named_and_leaves_the_model_as_it_was(loss, message):
    X, y = numbers()
    model = make(HistGradientBoostingRegressor).fit(X, y)
    expected = model.predict(X)
    with pytest.raises(InputError, match=message):
        model.set_params(loss=loss).fit(X[:, :2], y)
    np.testing.assert_array_equal(model.predict(X), expected)


@each(REGRESSORS)
def test_what_cannot_be_fitted_is_refused_with_the_cure(cls):
    X, y = numbers()
    with pytest.raises(InputError, match="Lower learning_rate"):
        make(cls, 200, learning_rate=1000).fit(X, y)
    with pytest.raises(InputError, match="Rescale"):
        make(cls).fit(X, y * 1e200)
    with pytest.raises(InputError, match="one target"):
        make(cls).fit(X, np.c_[y, y])


def test_subsamples_have_their_stated_size_and_differ_between_rounds():
    X, y = numbers()
    model = make(GradientBoostingRegressor, subsample=0.3).fit(X, y)
    assert {member.tree_.n_node_samples[0] for member in model.estimators_[:, 0]} == {240}
    assert len({member.tree_.threshold[0] for member in model.estimators_[:, 0]}) > 15
    np.testing.assert_allclose(model.oob_improvement_[1:], -np.diff(model.oob_scores_))
    np.testing.assert_allclose(0.3 * model.train_score_ + 0.7 * model.oob_scores_, 2 * model.loss_curve_[1:])


def test_each_node_draws_its_share_of_the_columns():
    X, _ = numbers()
    model = make(HistGradientBoostingRegressor, 400, max_depth=1, learning_rate=1e-9, max_features=0.5).fit(X, X[:, 0])
    assert np.mean([tree.columns[0] == 0 for tree in model._trees]) == pytest.approx(0.5, abs=0.08)


def test_an_initial_estimator_is_where_the_trees_start(tmp_path):
    X, y = numbers()
    model = make(GradientBoostingRegressor, init=LinearRegression()).fit(X, y)
    expected = LinearRegression().fit(X, y).predict(X) + 0.1 * sum(tree.predict(X) for tree in model.estimators_[:, 0])
    np.testing.assert_allclose(model.predict(X), expected)
    model = make(GradientBoostingClassifier, init=LogisticRegression(), learning_rate=0).fit(X, y > 0)
    np.testing.assert_allclose(model.predict_proba(X), LogisticRegression().fit(X, y > 0).predict_proba(X))
    briskit.save(
        model := make(GradientBoostingRegressor, init=DecisionTreeRegressor(max_depth=2)).fit(X, y),
        tmp_path / "m.brisk",
    )
    np.testing.assert_array_equal(briskit.load(tmp_path / "m.brisk").predict(X), model.predict(X))


def test_a_monitor_sees_each_round_and_can_stop_the_fit():
    X, y = numbers()
    model = make(GradientBoostingRegressor).fit(
        X, y, monitor=lambda at, so_far, _: len(so_far.train_score_) == at + 1 == 4
    )
    assert (model.n_estimators_, model.apply(X).shape) == (4, (len(X), 4))


@pytest.mark.parametrize("n_threads", [2, 3, 7])
@pytest.mark.parametrize("kind", ["frame", "wide", "sparse", "classes"])
def test_any_number_of_threads_gives_the_same_bits(kind, n_threads, monkeypatch):
    monkeypatch.setattr("briskit._runtime.pool._usable_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    X, y = mixed(80_000, 300)
    if kind in ("wide", "sparse"):
        X = np.random.default_rng(0).poisson(0.2, (4000, 300))
        X, y = sparse.csr_array(X) if kind == "sparse" else X, X[:, ::30].sum(axis=1) + y[:4000]
    y, weights = np.digitize(y, [-1, 0, 1] if kind == "classes" else [1]), np.random.default_rng(0).random(len(y))
    models = [
        make(HistGradientBoostingClassifier, 5, 3, n_jobs=n, subsample=0.8, max_features=0.8) for n in (1, n_threads)
    ]
    one, many = (model.fit(X, y, weights) for model in models)
    np.testing.assert_array_equal(many.decision_function(X), one.decision_function(X))
    np.testing.assert_array_equal(many.loss_curve_, one.loss_curve_)


def test_the_programs_in_the_manual_run(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    stopped, own = {}, {}
    programs = re.findall(r"```python\n(.*?)```", Path("docs/boosting.md").read_text("utf-8"), re.DOTALL)
    for program, names in zip(programs, (stopped, own), strict=True):
        exec(program, names)
    assert stopped["model"].n_iter_ < 500
    X, y = own["load_diabetes"](return_X_y=True)
    plain = HistGradientBoostingRegressor().fit(X, y)
    assert np.maximum(y - own["model"].predict(X), 0).sum() < np.maximum(y - plain.predict(X), 0).sum()


def test_noise_in_some_rows_does_not_stop_the_others_levels_being_learned():
    draw = np.random.default_rng(0)
    levels, effects = draw.integers(20, size=5000), draw.normal(size=20)
    frame = pl.DataFrame({"level": [f"l{level}" for level in levels], "is_noisy": np.arange(5000) % 2})
    quiet, y = slice(0, None, 2), effects[levels] + draw.normal(0, 0.1, 5000)
    for noise in (np.eye(1, 5000, 1)[0] * 1000, np.arange(5000) % 2 * draw.normal(0, 10, 5000)):
        predicted = make(HistGradientBoostingRegressor, 100).fit(frame, y + noise).predict(frame)
        assert np.median(np.abs(predicted - effects[levels])[quiet]) < 0.03


def test_ten_thousand_levels_are_all_used():
    codes = np.arange(150_000)[:, None] % 10_000
    y = np.random.default_rng(0).normal(size=10_000)[codes[:, 0]]
    model = make(HistGradientBoostingRegressor, 30, learning_rate=0.5, max_leaf_nodes=100, categorical_features=[0])
    assert model.fit(codes, y).score(codes, y) > 0.95


def test_validation_weights_and_the_unit_of_counts_do_not_shape_the_trees():
    (frame, y), (X_val, y_val) = mixed(), mixed(seed=4)
    counts = np.random.default_rng(0).integers(1, 6, len(y))

    def predicted(weights, weights_val):
        model = make(HistGradientBoostingRegressor, stops=99)
        return model.fit(frame, y, weights, X_val=X_val, y_val=y_val, sample_weight_val=weights_val).predict(frame)

    expected = predicted(counts, None)
    np.testing.assert_allclose(predicted(counts, np.arange(len(y_val)) % 2 / 3), expected, atol=1e-9)
    np.testing.assert_allclose(predicted(counts * 0.3, None), expected, atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pl.DataFrame, np.float32])
def test_bins_take_infinities_also_after_loading(container, tmp_path):
    X, y = container(np.array([[-np.inf], [0], [1], [np.inf], [np.nan]])), np.arange(5.0)
    model = make(HistGradientBoostingRegressor, 1, learning_rate=1, min_samples_leaf=1, interaction_cst=[{0}])
    briskit.save(model.fit(X, y), tmp_path / "model.brisk")
    np.testing.assert_allclose(briskit.load(tmp_path / "model.brisk").predict(X), y, atol=1e-12)


def test_a_class_of_three_rows_is_among_those_held_out():
    X, y = numbers(2000)
    model = make(HistGradientBoostingClassifier, stops=3, scoring="roc_auc").fit(X, y >= np.sort(y)[-3])
    assert np.isfinite(model.validation_score_).all()


def test_a_warm_start_on_other_rows_is_judged_afresh_and_may_begin_to_subsample():
    X, y = numbers()
    model = make(GradientBoostingRegressor, 15, stops=5, warm_start=True).fit(X, y)
    model.set_params(n_estimators=200, subsample=0.8).fit(X, 5 * X[:, 2])
    assert model.score(X, 5 * X[:, 2]) > 0.9
    assert len(model.oob_scores_) == len(model.oob_improvement_) == model.n_estimators_
