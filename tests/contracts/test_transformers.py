"""The contracts as they apply to transformers, whether of tables, documents or dicts."""

import copy
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import briskit
from tests.contracts.subjects import RANDOM_START, TRANSFORMERS, blank, each, namesake, quick
from tests.io.model_file.stand_ins import spoiling

WORDS = np.array(["red", "green", "blue", "salt", "pepper", "oil", "north", "south"])
OF_TABLES = [cls for cls in TRANSFORMERS if get_tags(blank(cls)).input_tags.two_d_array]
# By class name: the checks of scikit-learn that it fails, each with a reason that a user would accept.
EXPECTED_FAILURES = {
    **dict.fromkeys(("KMeans", "MiniBatchKMeans", "BisectingKMeans"), RANDOM_START),
}
COSTLY = {
    "KNNImputer",
    "RFE",
    "RFECV",
    "SelectFromModel",
    "SequentialFeatureSelector",
}  # these take to threads on far fewer rows

# A warning about a small sample is no concern of these tests.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def sample(cls, rows=120):
    """Input of the kind that the class's tags ask for, and labels."""
    draw, takes = np.random.default_rng(0), get_tags(blank(cls)).input_tags
    y = draw.integers(2, size=rows)
    if takes.dict:
        return [{"word": str(word), "size": draw.normal()} for word in draw.choice(WORDS, rows)], y
    if not takes.two_d_array:
        return [" ".join(words) for words in draw.choice(WORDS, (rows, 5)).tolist()], y
    X = draw.integers(1, 9, (rows, 4)) / 4
    if takes.allow_nan:
        X[::7, 1] = np.nan
    return X, y


def named(cls, rows=120):
    X, y = sample(cls, rows)
    return (pl.DataFrame(X, schema=["p", "q [m]", "Q [m]", "^s.*$"]) if cls in OF_TABLES else X), y


def dense(output):
    return output.toarray() if sparse.issparse(output) else np.asarray(output)


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    np.testing.assert_array_equal(dense(actual), dense(expected), strict=True)


def reload(model, folder):
    briskit.save(model, folder / "model.brisk")
    return briskit.load(folder / "model.brisk")


@parametrize_with_checks(
    [quick(cls) for cls in TRANSFORMERS],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator).__name__, {}),
)
def test_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@each([cls for cls in TRANSFORMERS if namesake(cls)])
def test_public_methods_and_fitted_attributes_are_those_of_scikit_learn(cls):
    X, y = named(cls)
    if cls in OF_TABLES and not get_tags(blank(namesake(cls))).input_tags.allow_nan:
        X = X.fill_nan(1)
    ours, theirs = (quick(each).fit(X, y) for each in (cls, namesake(cls)))
    public = [name for name in dir(theirs) if name[0] != "_" and hasattr(theirs, name)]
    wanted = [name for name in public if name.endswith("_") or inspect.ismethod(getattr(theirs, name))]
    assert [name for name in wanted if not hasattr(ours, name)] == []
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()


@each(TRANSFORMERS)
def test_pickle_and_joblib_keep_the_output_and_a_clone_forgets_it(cls, tmp_path):
    X, y = named(cls)
    model = quick(cls).fit(X, y)
    expected = model.transform(X)
    assert_same(pickle.loads(pickle.dumps(model)).transform(X), expected)
    joblib.dump(model, tmp_path / "model")
    assert_same(joblib.load(tmp_path / "model", mmap_mode="r").transform(X), expected)
    with pytest.raises(NotFittedError):
        clone(model).transform(X)


@each(TRANSFORMERS)
def test_each_new_column_has_a_name_of_its_own(cls):
    X, y = named(cls)
    model = quick(cls).fit(X, y)
    names = model.get_feature_names_out()
    assert names.dtype == object
    assert len(set(names)) == len(names) == model.transform(X).shape[1]


@each([cls for cls in OF_TABLES if cls.__name__ != "TfidfTransformer"])  # whose output is always sparse
@pytest.mark.parametrize("library", [pd, pl], ids=lambda library: library.__name__)
def test_set_output_gives_a_named_frame(cls, library):
    X, y = named(cls)
    model = quick(cls, sparse_output=False, encode="ordinal")
    expected = clone(model).fit_transform(X, y)
    frame = model.set_output(transform=library.__name__).fit_transform(X, y)
    assert isinstance(frame, library.DataFrame)
    assert list(frame.columns) == model.get_feature_names_out().tolist()
    np.testing.assert_array_equal(frame.to_numpy(), expected)


@each(OF_TABLES)
@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table, lambda columns: pd.DataFrame(columns).convert_dtypes()])
def test_every_kind_of_frame_gives_the_same_output(cls, kind):
    X, y = named(cls)
    other = kind({column.name: column.to_numpy() for column in X})
    model = quick(cls).fit(X, y)
    assert_same(model.transform(other), model.transform(X))
    assert_same(quick(cls).fit(other, y).transform(X), model.transform(X))


@each(OF_TABLES)
def test_columns_match_by_name_and_a_missing_one_is_named(cls):
    X, y = named(cls)
    model = quick(cls).fit(X, y)
    shuffled = pl.DataFrame([pl.Series("note", ["x"] * len(X)), *reversed(X.get_columns())])
    assert_same(model.transform(shuffled), model.transform(X))
    with pytest.raises(briskit.InputError, match="missing the column 'p'"):
        model.transform(X[:, 1:])


@each(TRANSFORMERS)
def test_a_row_comes_out_alone_as_in_a_batch(cls):
    for X, y in (sample(cls), named(cls)):
        model = quick(cls).fit(X, y)
        batch = dense(model.transform(X))
        for row in (0, 1, 7):
            np.testing.assert_array_equal(dense(model.transform(X[row : row + 1])), batch[row : row + 1])


@each(TRANSFORMERS)
def test_input_is_never_changed(cls):
    X, y = sample(cls)
    given = copy.deepcopy(X)
    model = quick(cls)
    for output in (model.fit_transform(given, y), model.transform(given)):
        dense(output)[:] = 0  # nor through the output
    np.testing.assert_equal(given, X)


@each(TRANSFORMERS)
def test_threads_change_nothing(cls):
    X, y = sample(cls, 150_000 if cls in OF_TABLES and cls.__name__ not in COSTLY else 5000)
    if cls in OF_TABLES and not get_tags(blank(cls)).input_tags.categorical:
        X = X * np.random.default_rng(1).random(X.shape)  # fractions, whose sum depends on its order
    with briskit.threads(1):
        model = quick(cls)
        first, expected = model.fit_transform(X, y), model.transform(X)
    assert_same(quick(cls).fit_transform(X, y), first)
    with ThreadPoolExecutor(3) as pool:
        for output in pool.map(model.transform, [X] * 3):
            assert_same(output, expected)


@each(TRANSFORMERS)
def test_a_second_fit_forgets_the_first(cls):
    X, y = sample(cls)
    first = named(cls, 40)
    refitted = quick(cls).fit(*first)
    refitted.transform(first[0][:1])
    refitted.fit(X, y)
    for rows in (X, X[:1]):
        assert_same(refitted.transform(rows), quick(cls).fit(X, y).transform(rows))
    assert not hasattr(refitted, "feature_names_in_")


@each(TRANSFORMERS)
def test_a_model_file_gives_back_the_output_the_names_and_the_attributes(cls, tmp_path):
    X, y = named(cls)
    assert reload(quick(cls), tmp_path).get_params().keys() == blank(cls).get_params().keys()
    model = quick(cls).fit(X, y)
    loaded = reload(model, tmp_path)
    assert_same(loaded.transform(X), model.transform(X))
    assert loaded.get_feature_names_out().tolist() == model.get_feature_names_out().tolist()
    for name in dir(model):
        if name.endswith("_") and name[0] != "_" and hasattr(model, name):
            value, loaded_value = getattr(model, name), getattr(loaded, name)
            if isinstance(value, np.ndarray) and value.dtype == object:  # it may hold arrays
                np.testing.assert_equal(list(loaded_value), list(value), err_msg=name)
            elif isinstance(value, np.ndarray | int | float | str):
                np.testing.assert_equal(loaded_value, value, err_msg=name)
    first = (tmp_path / "model.brisk").read_bytes()
    reload(loaded, tmp_path)
    assert (tmp_path / "model.brisk").read_bytes() == first


@each(TRANSFORMERS)
def test_a_model_file_holds_it_inside_containers(cls, tmp_path):
    X, y = named(cls)
    member = ColumnTransformer([("only", quick(cls), X.columns[:3])]) if cls in OF_TABLES else quick(cls)
    model = make_pipeline(member).fit(X, y)
    assert_same(reload(model, tmp_path).transform(X), model.transform(X))


@each(TRANSFORMERS)
def test_a_wrong_file_with_a_right_checksum_is_refused_or_transforms(cls, tmp_path):
    X, y = named(cls, 30)
    path = tmp_path / "model.brisk"
    briskit.save(quick(cls).fit(X, y), path)
    refused = 0
    for _ in spoiling(path):
        try:
            assert briskit.load(path).transform(X).shape[0] == 30
        except (briskit.InputError, NotFittedError):
            refused += 1
    assert refused > 20
