"""The contracts as they apply to clusterers. One that transforms is also held to those of transformers."""

import inspect
import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

import briskit
from briskit.preprocessing import StandardScaler
from tests.contracts.interrupting import posix_only
from tests.contracts.subjects import (
    CLUSTERERS,
    RANDOM_START,
    TRANSFORMERS,
    answers,
    assert_same,
    blank,
    each,
    namesake,
    quick,
)
from tests.io.model_file.stand_ins import spoiling

pytestmark = pytest.mark.usefixtures("few_trials")

PREDICTING = [cls for cls in CLUSTERERS if hasattr(cls, "predict")]
WEIGHTED = [cls for cls in CLUSTERERS if has_fit_parameter(cls, "sample_weight")]
TAKE_SPARSE = [cls for cls in CLUSTERERS if get_tags(blank(cls)).input_tags.sparse]
# By class name: the checks of scikit-learn that it fails, each with a reason that a user would accept.
EXPECTED_FAILURES = {
    "ISODATA": RANDOM_START,
    "KernelKMeans": RANDOM_START,
}
# By class name: enough rows for its work to be shared among threads, if that is not 4,000.
ROWS_FOR_THREADS = {}


def blobs(rows=120):
    """Three round groups with a deviation of 0.1, at least 2 apart, in numbers that float32 holds; and the groups."""
    draw = np.random.default_rng(0)
    groups = draw.integers(3, size=rows)
    X = np.array([[0, 0, 0, 0], [2, 0, 1, 0], [0, 3, 0, -1]])[groups] + draw.normal(0, 0.1, (rows, 4))
    return X.astype(np.float32).astype(np.float64), groups


def named(rows=120):
    return pl.DataFrame(blobs(rows)[0], schema=["p", "q [m]", "Q [m]", "^s.*$"])


def for_blobs(cls, **parameters):
    return quick(cls, **{"n_clusters": 3} | parameters)


def outcome(model, X):
    return {"labels_": model.labels_} | answers(model, X)


def fit_and_answer(cls, X=None, **weights):
    X = blobs()[0] if X is None else X
    return outcome(for_blobs(cls).fit(X, **weights), X)


@parametrize_with_checks(
    [quick(cls) for cls in CLUSTERERS if cls not in TRANSFORMERS],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator).__name__, {}),
)
def test_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@each([cls for cls in CLUSTERERS if namesake(cls)])
def test_public_methods_and_fitted_attributes_are_those_of_scikit_learn(cls):
    ours, theirs = (for_blobs(each).fit(named()) for each in (cls, namesake(cls)))
    public = [name for name in dir(theirs) if name[0] != "_" and hasattr(theirs, name)]
    wanted = [name for name in public if name.endswith("_") or inspect.ismethod(getattr(theirs, name))]
    assert [name for name in wanted if not hasattr(ours, name)] == []
    for name in wanted:
        if isinstance(value := getattr(theirs, name), np.ndarray):
            assert (getattr(ours, name).shape, getattr(ours, name).dtype) == (value.shape, value.dtype), name


@each(CLUSTERERS)
def test_plain_groups_are_found_at_the_end_of_a_pipeline(cls):
    X, groups = blobs()
    labels = make_pipeline(StandardScaler(with_std=False), for_blobs(cls)).fit_predict(X)
    assert adjusted_rand_score(groups, labels) == 1


@each(CLUSTERERS)
def test_the_kind_and_layout_of_a_table_do_not_matter_and_it_is_left_alone(cls):
    X, _ = blobs()
    columns, read_only = named().to_dict(as_series=False), X.copy()
    read_only.flags.writeable = False
    expected = fit_and_answer(cls)
    frames = pl.DataFrame(columns), pd.DataFrame(columns), pd.DataFrame(columns).convert_dtypes(), pa.table(columns)
    for table in (X, *frames, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], read_only, X.tolist()):
        assert_same(fit_and_answer(cls, table), expected)
    np.testing.assert_array_equal(fit_and_answer(cls, X.astype(np.float32))["labels_"], expected["labels_"])
    np.testing.assert_array_equal(X, read_only)


@each(PREDICTING)
def test_columns_match_by_name_and_a_row_is_placed_alone_as_in_a_batch(cls):
    X = named()
    model = for_blobs(cls).fit(X)
    expected = answers(model, X)
    np.testing.assert_array_equal(expected["predict"], model.labels_)
    assert_same(answers(model, pl.DataFrame([pl.Series("note", ["x"] * len(X)), *X.get_columns()[::-1]])), expected)
    assert_same(answers(model, X[7:8]), {method: values[7:8] for method, values in expected.items()})
    with pytest.raises(briskit.InputError, match="missing the column 'p'"):
        model.predict(X[:, 1:])


@each(TAKE_SPARSE)
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_a_sparse_matrix_gets_the_labels_of_its_dense_twin_and_is_left_alone(cls, layout):
    X, _ = blobs()
    X[np.abs(X) < 0.1] = 0
    matrix = layout(X)
    found, expected = fit_and_answer(cls, matrix), fit_and_answer(cls, X)
    for method, values in expected.items():
        np.testing.assert_allclose(found[method], values, rtol=1e-9, atol=1e-9)
    np.testing.assert_array_equal(matrix.toarray(), X)


@each(TAKE_SPARSE)
def test_a_sparse_matrix_is_never_made_dense(cls):
    X = sparse.random_array((1500, 200_000), density=1e-5, format="csr", rng=0)
    fit_and_answer(cls, X[:100])  # compiling allocates too
    tracemalloc.start()
    try:
        fit_and_answer(cls, X)
        assert tracemalloc.get_traced_memory()[1] < X.shape[0] * X.shape[1] / 2  # less than a byte a cell
    finally:
        tracemalloc.stop()


@each(CLUSTERERS)
def test_the_number_of_threads_changes_nothing(cls):
    draw = np.random.default_rng(0)
    X = draw.normal(size=(ROWS_FOR_THREADS.get(cls.__name__, 4000), 4))
    weights = {"sample_weight": draw.random(len(X)) + 0.5} if cls in WEIGHTED else {}  # their sum depends on its order
    with briskit.threads(1):
        expected = fit_and_answer(cls, X, **weights)
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(lambda _: fit_and_answer(cls, X, **weights), range(2)):
            assert_same(found, expected)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit_after_its_parent_did():
    expected = [fit_and_answer(cls) for cls in CLUSTERERS]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.map_async(fit_and_answer, CLUSTERERS).get(timeout=60)  # a deadlock, not a time limit
    for pair in zip(found, expected, strict=True):
        assert_same(*pair)


@each(CLUSTERERS)
def test_a_second_fit_forgets_the_first_and_the_global_generator_is_left_alone(cls):
    X, _ = blobs()
    before = joblib.hash(np.random.get_state())
    refitted = for_blobs(cls).fit(named(50)[:, :2])
    answers(refitted, named(5))
    assert_same(outcome(refitted.fit(X), X), fit_and_answer(cls))
    assert not hasattr(refitted, "feature_names_in_")
    assert joblib.hash(np.random.get_state()) == before


@each(CLUSTERERS)
def test_pickle_joblib_and_a_model_file_keep_all_that_was_learned_and_a_clone_forgets_it(cls, tmp_path):
    X, path = named(), tmp_path / "model.brisk"
    model = for_blobs(cls).fit(X)
    expected = outcome(model, X[::-1])
    joblib.dump(model, tmp_path / "model")
    briskit.save(model, path)
    first, loaded = path.read_bytes(), briskit.load(path)
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", mmap_mode="r"), loaded):
        assert_same(outcome(copy, X[::-1]), expected)
    for name in dir(model):
        if name.endswith("_") and name[0] != "_" and isinstance(getattr(model, name, None), np.ndarray | int | float):
            np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), err_msg=name, strict=True)
    briskit.save(loaded, path)
    assert path.read_bytes() == first
    briskit.save(clone(model), path)
    assert briskit.load(path).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        check_is_fitted(briskit.load(path))


@each(CLUSTERERS)
def test_a_wrong_file_with_a_right_checksum_is_refused_or_predicts(cls, tmp_path):
    X, path = named(30), tmp_path / "model.brisk"
    briskit.save(for_blobs(cls).fit(X), path)
    refused = 0
    for _ in spoiling(path):
        try:
            assert all(len(values) == len(X) for values in answers(briskit.load(path), X).values())
        except (briskit.InputError, NotFittedError):
            refused += 1
    assert refused > 20


@each(CLUSTERERS)
@pytest.mark.parametrize(("cell", "cause"), [(np.inf, "infinity"), ("Ayr", "TableEncoder"), (None, "Imputer")])
def test_a_cell_that_it_cannot_take_is_located(cls, cell, cause):
    if cell is None and get_tags(blank(cls)).input_tags.allow_nan:
        pytest.skip("it takes gaps")
    if cls is briskit.AutoClusterer and isinstance(cell, str):
        cause = "kind"  # it takes text, but not a word among numbers
    columns = named().to_dict(as_series=False)
    columns["p"] = [str(value) if isinstance(cell, str) else value for value in columns["p"]]
    columns["p"][41] = cell
    with pytest.raises(briskit.InputError, match=rf"(?s)(?=.*'p')(?=.*\b42\b)(?=.*{cause})"):
        for_blobs(cls).fit(pl.DataFrame(columns))


@each(CLUSTERERS)
def test_a_senseless_value_of_any_parameter_is_refused_by_name(cls):
    for name in blank(cls).get_params().keys() - {"memory"}:  # which may be any path
        with pytest.raises(ValueError, match=name):
            for_blobs(cls, **{name: "senseless"}).fit(blobs()[0])


@each(WEIGHTED)
def test_impossible_weights_are_named(cls):
    for weights in (np.full(120, np.nan), np.ones(119)):
        with pytest.raises(briskit.InputError, match="sample_weight"):
            for_blobs(cls).fit(blobs()[0], sample_weight=weights)


@each(WEIGHTED)
def test_a_row_of_zero_weight_has_no_influence(cls):
    X, _ = blobs()
    weights, moved = np.arange(len(X)) % 4.0, X.copy()
    moved[weights == 0] = 1e6
    found, expected = (outcome(for_blobs(cls).fit(table, sample_weight=weights), X) for table in (moved, X))
    for each_outcome in (found, expected):
        each_outcome["labels_"] = each_outcome["labels_"][weights > 0]
    assert_same(found, expected)
