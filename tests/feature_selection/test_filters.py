from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import feature_selection as theirs

import briskit
from briskit import feature_selection as ours
from briskit.feature_selection import CorrelationFilter, MissingThreshold, SelectKBest, VarianceThreshold

COLUMNS = {
    "town": ["Ayr", "Bath", None, "Ayr", "Cork", "Ayr"],
    "metres": [1.5, 2.0, None, 4.0, 8.0, 3.0],
    "country": ["UK"] * 6,
    "centimetres": [150, 200, 310, 400, 800, 300],
    "seen": [date(2024, 1, day) for day in (9, 2, 30, 4, 5, 6)],
    "note": [None, "?", None, "late", None, "NA"],
}
each_frame = pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])


@pytest.mark.parametrize(
    ("name", "parameter", "values"),
    [
        ("SelectKBest", "k", [0, 1, 5, 12, "all"]),
        ("SelectPercentile", "percentile", [0, 1, 10, 25, 33.3, 50, 75, 99, 100]),
        *((name, "alpha", [0.001, 0.05, 0.5]) for name in ("SelectFpr", "SelectFdr", "SelectFwe")),
    ],
)
def test_tied_and_undefined_scores_are_settled_as_in_scikit_learn(name, parameter, values):
    draw, X = np.random.default_rng(0), np.zeros((2, 13))
    for levels in (3, 8, 1000):
        scores = np.where(draw.random(13) < 0.1, np.nan, draw.integers(levels, size=13) / levels)
        found = scores, (1 - scores) ** 6
        models = [getattr(each, name)(lambda X, y, found=found: found).fit(X, [0, 1]) for each in (ours, theirs)]
        for value in values:  # without fitting again
            np.testing.assert_array_equal(*(model.set_params(**{parameter: value}).get_support() for model in models))


@each_frame
@pytest.mark.parametrize(
    ("selector", "dropped"),
    [(VarianceThreshold(), ["country", "note"]), (MissingThreshold(), ["note"]), (CorrelationFilter(), ["metres"])],
    ids=str,
)
def test_text_dates_and_gaps_pass_through_as_they_are(selector, dropped, kind):
    kept = [name for name in COLUMNS if name not in dropped]
    selector.set_output(transform="default").fit(kind(COLUMNS))
    assert selector.get_feature_names_out().tolist() == kept
    row = selector.transform(kind(COLUMNS))[1]
    assert [value.date() if hasattr(value, "date") else value for value in row] == [COLUMNS[name][1] for name in kept]
    assert selector.set_output(transform="polars").transform(kind(COLUMNS)).equals(pl.DataFrame(COLUMNS)[kept])


def test_a_pandas_frame_keeps_its_types_and_index_and_is_left_alone():
    frame = pd.DataFrame({0: pd.Categorical([3, 5, 3]), 1: pd.array([1, None, 2], "Int8")}, index=[7, 5, 6])
    kept = VarianceThreshold().set_output(transform="pandas").fit_transform(frame)
    assert frame.columns.tolist() == [0, 1]
    pd.testing.assert_frame_equal(kept, frame.set_axis(["x0", "x1"], axis=1))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.coo_array])
def test_variances_and_the_way_back_are_those_of_scikit_learn(form):
    X = np.random.default_rng(0).poisson([0, 0.1, 1, 5], (50, 4))
    models = [each.VarianceThreshold(0.5).fit(form(X)) for each in (ours, theirs)]
    np.testing.assert_allclose(*(model.variances_ for model in models))
    for outputs in (
        kept := [model.transform(form(X)) for model in models],
        [model.inverse_transform(kept[0]) for model in models],
    ):
        assert type(outputs[0]) is type(outputs[1])
        np.testing.assert_array_equal(*(sparse.csr_array(each).toarray() for each in outputs), strict=True)


def test_a_constant_is_dropped_and_a_faint_signal_kept():
    X = np.column_stack([np.full(1000, 14.62), np.arange(1000) * 1e-15, np.full(1000, np.nan)])
    assert VarianceThreshold().fit(X).get_support().tolist() == [False, True, False]
    with pytest.raises(briskit.InputError, match="variance threshold"):
        VarianceThreshold(1).fit(X)


def test_every_dropped_column_has_a_stand_in_and_no_kept_pair_repeats():
    X = np.random.default_rng(0).normal(size=(300, 40)).cumsum(axis=1) * (-1) ** np.arange(40)
    model, matrix = CorrelationFilter(0.9).fit(X), np.corrcoef(X.T)
    kept, dropped = model.get_support(indices=True), np.flatnonzero(~model.get_support())
    assert 3 < len(kept) < 20
    assert abs(np.triu(matrix[np.ix_(kept, kept)], 1)).max() < 0.9
    assert set(model.repeats_[dropped]) <= set(kept)
    np.testing.assert_allclose(model.correlations_[dropped], matrix[dropped, model.repeats_[dropped]])
    assert abs(model.correlations_[dropped]).min() >= 0.9


def test_ranks_find_a_column_beside_its_logarithm():
    x = np.random.default_rng(0).normal(0, 3, 200)
    X = np.column_stack([x, np.exp(x)])
    assert [CorrelationFilter(method=each).fit(X).repeats_[1] for each in ("pearson", "spearman")] == [-1, 0]


def test_too_many_columns_to_correlate_are_refused_at_once():
    with pytest.raises(briskit.InputError, match=r"1,000,000 columns.*SelectKBest"):
        CorrelationFilter().fit(sparse.eye_array(3, 1_000_000))


@pytest.mark.parametrize(
    "score", [ours.chi2, ours.spearman_scores, partial(ours.mutual_info_classif, random_state=0), theirs.f_classif]
)
def test_no_score_function_prevents_saving_and_a_built_in_one_comes_back(score, tmp_path):
    X = np.random.default_rng(0).random((60, 4))
    model = SelectKBest(score, k=1).fit(X, X[:, 2] > 0.5)
    briskit.save(model, tmp_path / "model.brisk")
    loaded = briskit.load(tmp_path / "model.brisk")
    assert loaded.get_support(indices=True).tolist() == [2]
    assert loaded.score_func is (score if score in (ours.chi2, ours.spearman_scores) else True)


def test_what_a_score_function_must_give():
    X, y = np.eye(4), [0, 0, 1, 1]
    with pytest.raises(briskit.InputError, match="p-values"):
        ours.SelectFdr(ours.mutual_info_classif).fit(X, y)
    with pytest.raises(briskit.InputError, match="each of 4 columns"):
        SelectKBest(lambda X, y: np.ones(3)).fit(X, y)
    with pytest.warns(UserWarning, match="k=10 is greater"):
        assert SelectKBest().fit_transform(X, y).shape == (4, 4)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8])
def test_a_sparse_matrix_keeps_its_cells_and_their_type(form, dtype):
    draw = np.random.default_rng(0)
    X = (draw.integers(100, size=(4000, 70)) * (draw.random((4000, 70)) < np.linspace(0.9, 0.3, 70))).astype(dtype)
    X[:, [0, 30, 31, 69]], X[-3:] = 0, 0
    kept = ours.VarianceThreshold().fit_transform(form(X))
    assert (kept.format, isinstance(kept, sparse.sparray)) == ("csr", form is sparse.csr_array)
    np.testing.assert_array_equal(kept.toarray(), X[:, X.any(axis=0)], strict=True)
