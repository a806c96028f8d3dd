"""Contract 2: tables are taken as they are."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.contracts.subjects import (
    COMPOSITES,
    ESTIMATORS,
    LEARNERS,
    NUMERIC,
    answers,
    assert_same,
    blank,
    each,
    mixed,
    numbers,
    quick,
    weighing,
)


def in_another_order(towns):
    return pd.CategoricalDtype([9, 3, 1, 6, 0] if 9 in towns else ["Derry", "Ely", "Ayr", "Cork", "Bath"])


FRAME_KINDS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categories": lambda columns: pd.DataFrame(columns).astype({"town": in_another_order(columns["town"])}),
    "pandas with an index": lambda columns: pd.DataFrame(columns, index=np.arange(len(columns["town"]))[::-1]),
    "polars categories": lambda columns: pl.DataFrame(columns).cast({pl.String: pl.Categorical}),
    "arrow": pa.table,
}
TAKE_SPARSE = [cls for cls in ESTIMATORS if get_tags(blank(cls)).input_tags.sparse]


@pytest.fixture(scope="module", params=ESTIMATORS, ids=lambda cls: cls.__name__)
def fitted(request):
    """A model of a mixed table, that table, and the model's answers on it."""
    columns, y = mixed(request.param)
    frame = pl.DataFrame(columns)
    model = quick(request.param).fit(frame, y)
    return model, frame, answers(model, frame)


def needs_categories(model):
    if type(model) in NUMERIC:
        pytest.skip("it takes only numbers")


def rows_of(expected, rows):
    return {method: values[rows] for method, values in expected.items()}


def test_text_categories_and_gaps_need_no_preparation(fitted):
    model, frame, _ = fitted
    _, y = mixed(type(model))
    is_crude = type(model).__name__ in ("BernoulliNB", "MultinomialNB")  # they see only presence, or proportions
    assert model.score(frame, y) > (0.5 if is_crude else 0.8)
    assert model.feature_names_in_.tolist() == frame.columns


@pytest.mark.parametrize("kind", FRAME_KINDS)
def test_every_kind_of_frame_gets_the_same_answers(fitted, kind):
    model, frame, expected = fitted
    assert_same(answers(model, FRAME_KINDS[kind](frame.to_dict(as_series=False))), expected)


@pytest.mark.parametrize("kind", FRAME_KINDS)
def test_every_kind_of_frame_gives_the_same_model(fitted, kind):
    model, frame, expected = fitted
    columns, y = mixed(type(model))
    found = answers(quick(type(model)).fit(FRAME_KINDS[kind](columns), y), frame)
    if kind == "pandas categories" and type(model).__name__ in ("ID3Classifier", "C45Classifier"):
        # Their branches keep the declared order, in which the parts of a row with a gap are then added.
        np.testing.assert_array_max_ulp(found.pop("predict_proba"), expected["predict_proba"], 4)
        expected = {"predict": expected["predict"]}
    assert_same(found, expected)


def test_columns_match_by_name_and_extra_ones_are_ignored(fitted):
    model, frame, expected = fitted
    shuffled = frame.select(pl.lit("x").alias("Town"), *reversed(frame.columns), pl.lit(np.inf).alias("note"))
    assert_same(answers(model, shuffled), expected)


def test_categories_match_by_value(fitted):
    needs_categories(fitted[0])
    model, frame, expected = fitted
    in_cork = (frame["town"] == "Cork").fill_null(False)
    only_cork = frame.filter(in_cork).to_pandas().astype({"town": "category"})
    assert_same(answers(model, only_cork), rows_of(expected, in_cork.to_numpy()))


def test_an_unseen_category_is_treated_as_a_gap(fitted):
    needs_categories(fitted[0])
    model, frame, _ = fitted
    unseen, gap = (frame.with_columns(town=pl.lit(town, pl.String)) for town in ("Ely", None))
    assert_same(answers(model, unseen), answers(model, gap))


def test_a_row_scores_alone_as_in_a_batch(fitted):
    model, frame, expected = fitted
    with_gaps = np.flatnonzero(frame.select(pl.any_horizontal(pl.all().is_null())).to_series())
    for row in [0, 1, *with_gaps.tolist()]:
        alone = pd.DataFrame([frame.row(row, named=True)])  # typed from this row alone
        assert_same(answers(model, alone), rows_of(expected, [row]))


@each(ESTIMATORS)
def test_inputs_are_never_changed(cls):
    X, y = numbers(cls)
    if cls not in NUMERIC:
        X[::7, 0] = np.nan
    frame = pd.DataFrame(mixed(cls, len(y))[0])
    weights = np.arange(len(y)) % 3.0
    for table in (X, np.asfortranarray(X, np.float32), frame):
        given = table.copy(), y.copy(), weights.copy()
        answers(quick(cls, class_weight="balanced").fit(given[0], given[1], **weighing(cls, given[2])), given[0])
        for after, before in zip(given, (table, y, weights), strict=True):
            pd.testing.assert_frame_equal(pd.DataFrame(after), pd.DataFrame(before), check_exact=True)


@each(LEARNERS)
def test_the_layout_of_an_array_does_not_matter(cls):
    X, y = numbers(cls)
    X = X.astype(np.float32).astype(np.float64)
    expected = answers(quick(cls).fit(X, y), X)
    read_only = X.copy()
    read_only.flags.writeable = False
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for table in (np.asfortranarray(X), strided, read_only, X.astype(">f8"), X.astype(np.float32), X.tolist()):
        assert_same(answers(quick(cls).fit(table, y), table), expected)


@each(TAKE_SPARSE)
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_a_sparse_matrix_gets_the_answers_of_its_dense_twin_and_is_left_alone(cls, layout):
    X, y = numbers(cls)
    X[np.abs(X) < 0.7] = 0
    matrix = layout(X)
    model = quick(cls).fit(matrix, y)
    if cls in NUMERIC:  # sums run in another order
        for found, expected in zip(answers(model, matrix).values(), answers(model, X).values(), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)
    else:
        assert_same(answers(model, matrix), answers(model, X))
    np.testing.assert_array_equal(matrix.toarray(), X)


@each(TAKE_SPARSE)
@pytest.mark.filterwarnings("ignore:Solver terminated early")
def test_a_sparse_matrix_is_never_made_dense(cls):
    rows, columns = 20_000, 10_000
    X = sparse.random_array((rows, columns), density=1e-4, format="csr", rng=0)
    _, y = numbers(cls, rows)
    model = quick(cls, max_depth=3, n_estimators=2, radius=0.1, cv=2)  # without folds, RidgeCV needs a dense square
    if (cls in COMPOSITES or cls.__name__ == "ResampledClassifier") and hasattr(model, "estimator"):
        model.set_params(
            estimator=quick(DecisionTreeClassifier if is_classifier(model) else DecisionTreeRegressor, max_depth=3)
        )
    if cls.__name__ in ("SVC", "SVR"):
        model.set_params(max_iter=600)  # a few rounds, each of which measures against every row
    answers(model.fit(X[:500], y[:500]), X[:500])  # compiling allocates too
    tracemalloc.start()
    try:
        answers(model.fit(X, y), X[:1000] if cls in NUMERIC else X)  # some take each query to every training row
        assert tracemalloc.get_traced_memory()[1] < rows * columns / 4  # far less than a byte a cell
    finally:
        tracemalloc.stop()
