import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import briskit
from briskit import InputError
from briskit.impute import MissingIndicator, SimpleImputer
from tests.preprocessing.peers import assert_alike, assert_same_fit, both, numbers, pair, settings, thinned

STRATEGIES = ["mean", "median", "most_frequent", "constant"]
BOTH = [True, False]
WORDS = np.array(["tea", "ale", "gin", np.nan], object)


def gappy(rows):
    """The first column is full and the fourth empty."""
    X = numbers(rows, 6, gaps=0.2)
    X[:, 0], X[:, 3] = np.arange(rows) % 5, np.nan
    return X


def words(rows):
    return WORDS[np.random.default_rng(0).integers(4, size=(rows, 3))]


def compare(cls, parameters, X):
    ours, theirs = pair(cls, **parameters)
    assert both(ours, theirs, lambda model: model.fit_transform(X)) is not None
    assert_same_fit(ours, theirs)
    for rows in (X, X[:2]):
        both(ours, theirs, lambda model, rows=rows: model.transform(rows))


@settings(strategy=[*STRATEGIES, lambda values: values.sum()], add_indicator=BOTH, keep_empty_features=BOTH)
@pytest.mark.parametrize("rows", [40, 33_000])
def test_numbers_are_filled_as_by_scikit_learn(parameters, rows):
    for X in (gappy(rows), pd.DataFrame(gappy(rows), columns=list("abcdef"))):
        compare(SimpleImputer, parameters, X)


@settings(strategy=STRATEGIES, add_indicator=BOTH, missing_values=[-1], fill_value=[7])
@pytest.mark.parametrize("dtype", [np.int16, np.float64])
def test_a_marker_among_numbers_is_filled_as_by_scikit_learn(parameters, dtype):
    compare(SimpleImputer, parameters, np.nan_to_num(gappy(60), nan=-1).astype(dtype))


@settings(strategy=STRATEGIES, add_indicator=BOTH, missing_values=[np.nan, -1])
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_input_is_filled_as_by_scikit_learn_and_left_alone(parameters, layout):
    dense = np.nan_to_num(thinned(numbers(60, 6, gaps=0.2)), nan=parameters["missing_values"])
    X = layout(dense)
    compare(SimpleImputer, parameters, X)
    np.testing.assert_array_equal(X.toarray(), dense)


@settings(strategy=STRATEGIES[2:], add_indicator=BOTH, missing_values=[np.nan, "gin"])
@pytest.mark.parametrize("rows", [8, 2000])
def test_text_is_filled_as_by_scikit_learn(parameters, rows):
    X = words(rows)
    if parameters["missing_values"] == "gin":
        X[pd.isna(X)] = "rum"
    unshared = np.array([[word and word[:1] + word[1:] if word == word else word for word in row] for row in X], object)
    frame = pd.DataFrame(X, columns=list("abc")).astype({"b": "category"}).assign(d=gappy(rows)[:, 1])
    for table in (X, unshared, frame.fillna({"d": 1.0}) if parameters["missing_values"] == "gin" else frame):
        compare(SimpleImputer, parameters, table)


@settings(features=["missing-only", "all"], sparse=["auto", True, False])
def test_the_indicator_equals_scikit_learns(parameters):
    for X in (gappy(40), gappy(5000), pd.DataFrame(gappy(5000)), sparse.csr_array(thinned(gappy(40))), words(90)):
        compare(MissingIndicator, parameters, X)


@pytest.mark.parametrize("copies", [1, 400])
@pytest.mark.parametrize(
    "library",
    [
        pl.DataFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns, dtype=object),
        lambda columns: pd.DataFrame(columns).convert_dtypes().astype(object),
    ],
)
def test_each_librarys_gap_is_missing(library, copies):
    X = library({"drink": ["tea", None, None] * copies, "cups": [None, 2, 2] * copies})
    filled = SimpleImputer(strategy="most_frequent", add_indicator=True).fit_transform(X)
    assert filled.tolist() == [["tea", 2, False, True], ["tea", 2, True, False], ["tea", 2, True, False]] * copies
    assert MissingIndicator().fit_transform(X).tolist() == filled[:, 2:].tolist()


def test_a_new_gap_is_named():
    model = MissingIndicator().fit(pl.DataFrame({"p": [None, 1.0], "q": [1.0, 2.0]}))
    with pytest.raises(InputError, match=r"\['q'\] have missing values in transform"):
        model.transform(pl.DataFrame({"p": [1.0], "q": [None]}))


@pytest.mark.filterwarnings("ignore:Skipping")
def test_inverse_transform_puts_the_gaps_back_even_in_a_single_row():
    X = gappy(40)
    model = SimpleImputer(add_indicator=True).fit(X)
    for rows in (X, *np.split(X[:8], 8)):
        assert_alike(model.inverse_transform(model.transform(rows)), rows)


def test_the_mean_of_text_is_refused_by_name():
    with pytest.raises(InputError, match=r"mean strategy with non-numeric data.*'drink' holds 'tea'"):
        SimpleImputer().fit(pl.DataFrame({"drink": ["tea", None]}))


def test_a_fraction_is_not_cut_off_to_fit_integers():
    model = SimpleImputer(missing_values=-1, strategy="constant", fill_value=0.5)
    assert model.fit_transform([[-1], [2]]).tolist() == [[0.5], [2]]


def test_without_copy_an_array_is_filled_in_place():
    X = numbers(30, gaps=0.2)
    assert SimpleImputer(copy=False).fit_transform(X) is X
    assert not np.isnan(X).any()


@pytest.mark.parametrize(
    ("model", "X"),
    [
        (SimpleImputer(strategy=np.max, add_indicator=True), numbers(30, gaps=0.2)),
        (SimpleImputer(strategy="most_frequent", missing_values=pd.NA, add_indicator=True), words(40)),
        (SimpleImputer(strategy="constant", fill_value=np.float32(2)), numbers(30, gaps=0.2)),
    ],
)
def test_functions_text_and_flags_come_back_from_a_model_file(model, X, tmp_path):
    briskit.save(model.fit(X), tmp_path / "model.brisk")
    loaded = briskit.load(tmp_path / "model.brisk")
    assert_same_fit(loaded, model)
    assert_alike(loaded.transform(X), model.transform(X))


def test_categories_that_are_numbers_stay_numbers():
    compare(SimpleImputer, {"strategy": "most_frequent"}, pd.DataFrame({"rooms": pd.Categorical([1, None, 2, 2])}))


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas])
@pytest.mark.parametrize(("strategy", "fill"), [("constant", 0), ("most_frequent", 1)])
def test_booleans_with_gaps_are_filled_as_numbers(convert, strategy, fill):
    X = convert(pd.DataFrame({"paid": pd.array([True, None, True, False], "boolean"), "rent": 0.5}))
    filled = SimpleImputer(strategy=strategy).fit_transform(X)
    assert filled.dtype == np.float64 and filled[:, 0].tolist() == [1, fill, 1, 0]
