import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import briskit
from tests.io.model_file.stand_ins import Centre

ARRAY = np.random.default_rng(0).normal(size=(12, 4))
PANDAS = pd.DataFrame(ARRAY, columns=list("abcd"))
POLARS = pl.DataFrame(ARRAY, schema=list("abcd"))


def assert_same_transform(loaded, model, X):
    expected = model.transform(X)
    assert type(loaded.transform(X)) is type(expected)
    np.testing.assert_array_equal(loaded.transform(X), expected)
    np.testing.assert_array_equal(loaded.get_feature_names_out(), model.get_feature_names_out())


@pytest.mark.parametrize("remainder", ["drop", "passthrough", Centre()], ids=str)
@pytest.mark.parametrize(
    ("X", "columns"),
    [
        (ARRAY, [2, 0]),
        (ARRAY, slice(1, 3)),
        (ARRAY, np.array([True, False, True, False])),
        (PANDAS, ["c", "a"]),
        (PANDAS, PANDAS.columns[:2]),
        (PANDAS, slice("a", "b")),
        (PANDAS, make_column_selector("a|c")),
        (PANDAS, []),
        (POLARS, ["c", "a"]),
        (POLARS, lambda frame: frame.columns[:2]),
    ],
)
def test_a_fitted_column_transformer_gives_the_same_columns(reload, X, columns, remainder):
    members = [("centre", Centre(), columns), ("keep", "passthrough", [1]), ("none", "drop", [0])]
    model = ColumnTransformer(members, remainder=remainder, transformer_weights={"centre": 2}).fit(X)
    loaded = reload(model)
    assert_same_transform(loaded, model, X[3:] if X is ARRAY else X[3:][list("dcba")])
    assert "centre" in loaded._repr_html_()
    assert loaded.output_indices_ == model.output_indices_
    assert_same_transform(clone(loaded).fit(X), model, X)
    assert_same_transform(reload(loaded), model, X)


def test_a_column_transformer_that_keeps_nothing_loads(reload):
    assert reload(ColumnTransformer([("none", "drop", [0])]).fit(ARRAY)).transform(ARRAY).shape == (12, 0)


def test_sparse_output_stays_sparse(reload):
    X = sparse.eye_array(8, format="csr")
    loaded = reload(ColumnTransformer([("keep", "passthrough", [0, 5])]).fit(X))
    np.testing.assert_array_equal(loaded.transform(X).toarray(), np.eye(8)[:, [0, 5]])


@pytest.mark.parametrize(("output", "X"), [("pandas", PANDAS), ("polars", POLARS)])
def test_nested_composites_keep_the_kind_of_their_output(reload, output, X):
    by_name = ColumnTransformer([("inner", make_pipeline(Centre()), ["b"])], remainder="passthrough")
    union = FeatureUnion([("named", by_name), ("all", Centre()), ("raw", "passthrough"), ("none", "drop")])
    model = Pipeline([("first", Centre()), ("skip", "passthrough"), ("union", union)])
    model.set_output(transform=output).fit(X)
    assert_same_transform(reload(model), model, X)


def test_an_unfitted_composite_stays_unfitted(reload):
    model = make_pipeline(ColumnTransformer([("centre", Centre(note=(1, 2)), [0])]), Centre())
    loaded = reload(model)
    assert repr(loaded) == repr(model)
    with pytest.raises(NotFittedError):
        loaded.transform(ARRAY)


def test_the_cache_of_a_pipeline_is_left_out(reload, path):
    assert reload(make_pipeline(Centre(), memory="private-folder")).memory is None
    assert b"private-folder" not in path.read_bytes()


def test_a_function_that_prediction_needs_is_refused(path):
    with pytest.raises(briskit.InputError, match=r"\.func: it is the callable exp.*joblib"):
        briskit.save(make_pipeline(FunctionTransformer(np.exp), Centre()).fit(ARRAY), path)


class Child(Centre):
    pass


@pytest.mark.parametrize("foreign", [StandardScaler(), Child(), type("Centre", (Centre,), {})()])
def test_a_foreign_member_is_refused_by_name(path, foreign):
    with pytest.raises(briskit.InputError, match=rf"Pipeline\.steps\[1\].*{type(foreign).__name__}.*joblib"):
        briskit.save(make_pipeline(Centre(), foreign).fit(ARRAY), path)
    assert not path.exists()
